use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::members::{EAGER, health_when};
use super::mock::{Mock, Reply, reply};
use crate::{Access, ApiError, Client, HealthReason, MemberClient, ProbeSettings, Registration};

fn namespace(code: u16, uid: &str) -> Option<Reply> {
    reply(code, json!({"metadata": {"uid": uid}}))
}

fn registered(server: &Mock, uid: Option<&str>) -> Access {
    let mut access = server.access();
    access.registration = Some(Registration {
        name: "ash".to_owned(),
        namespace: "hub".to_owned(),
        uid: uid.map(str::to_owned),
    });
    access
}

#[tokio::test]
async fn a_member_is_ready_only_as_the_cluster_on_record() {
    use HealthReason::{IdentityMismatch, IdentityUnknown, Ready};
    // The record; the answers for kube-system, whose UID is k, and for the hub's namespace.
    for (recorded, system, own, reason, found) in [
        (None, 200, 200, Ready, Some("k")),
        (None, 403, 200, Ready, Some("hub/h")),
        (None, 403, 403, IdentityUnknown, None),
        (None, 500, 200, IdentityUnknown, None),
        (Some("k"), 200, 403, Ready, Some("k")),
        (Some("x"), 200, 200, IdentityMismatch, Some("k")),
        (Some("k"), 403, 200, IdentityUnknown, None),
        (Some("hub/h"), 200, 200, Ready, Some("hub/h")),
        (Some("hub/x"), 403, 200, IdentityMismatch, Some("hub/h")),
        (Some("hub/h"), 200, 404, IdentityUnknown, None),
    ] {
        let server = Mock::start(move |seen| match seen.line.as_str() {
            "GET /api/v1/namespaces/kube-system" => namespace(system, "k"),
            "GET /api/v1/namespaces/hub" => namespace(own, "h"),
            _ => reply(200, "ok"),
        });
        let server = server.await;
        let access = registered(&server, recorded);
        let member = MemberClient::start("ash", Ok(access.clone()), EAGER);
        let health = health_when(&member, |_| true).await;
        let case = format!("{recorded:?} {system} {own}");
        assert_eq!(
            (health.reason, health.cluster_uid.as_deref()),
            (reason, found),
            "{case}"
        );
        let passes = reason == Ready || recorded.is_none();
        assert_eq!(Client::checked(&access).await.is_ok(), passes, "{case}");
    }
}

#[tokio::test]
async fn another_cluster_at_the_same_address_is_cut_off_whatever_the_threshold() {
    let replaced = Arc::new(AtomicBool::new(false));
    let is_replaced = replaced.clone();
    let server = Mock::start(move |_| match is_replaced.load(Ordering::SeqCst) {
        true => namespace(200, "new"),
        false => namespace(200, "old"),
    });
    let server = server.await;
    let settings = ProbeSettings {
        failure_threshold: u32::MAX,
        ..EAGER
    };
    let member = MemberClient::start("ash", Ok(registered(&server, Some("old"))), settings);
    health_when(&member, |health| health.ready).await;

    replaced.store(true, Ordering::SeqCst);
    health_when(&member, |health| {
        health.reason == HealthReason::IdentityMismatch
    })
    .await;
    assert_eq!(
        member.client().unwrap().get("/x").await,
        Err(ApiError::Down)
    );
}
