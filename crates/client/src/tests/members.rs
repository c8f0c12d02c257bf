use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::mock::{Mock, Reply, Seen, reply};
use super::{BRIEF, resolve, soon};
use crate::{
    AccessError, ApiError, Health, HealthReason, MemberClient, MemberClients, ProbeSettings,
    Registration,
};

pub(super) const EAGER: ProbeSettings = ProbeSettings {
    period: Duration::from_millis(10),
    timeout: Duration::from_secs(20),
    failure_threshold: 3,
    success_threshold: 1,
};
const ONCE: ProbeSettings = ProbeSettings {
    period: Duration::from_secs(3600),
    ..EAGER
};

fn healthy(seen: &Seen) -> Option<Reply> {
    let node = |zone| {
        let labels =
            json!({"topology.kubernetes.io/zone": zone, "topology.kubernetes.io/region": "north"});
        json!({"metadata": {"labels": labels}})
    };
    match seen.line.as_str() {
        "GET /version" => reply(200, json!({"gitVersion": "v1.34.3"})),
        "GET /api/v1/nodes?limit=500" => reply(
            200,
            json!({"items": [node("b"), node("a"), node("b"), {"metadata": {}}]}),
        ),
        _ => reply(200, "ok"),
    }
}

pub(super) async fn health_when(member: &MemberClient, wanted: impl Fn(&Health) -> bool) -> Health {
    let mut health = member.health();
    let found = soon(health.wait_for(|health| health.as_ref().is_some_and(&wanted))).await;
    found.unwrap().clone().unwrap()
}

#[tokio::test]
async fn a_healthy_member_is_announced_once_with_its_facts() {
    let server = Mock::start(healthy).await;
    let member = MemberClient::start("ash", Ok(server.access()), EAGER);
    let mut announcements = member.health();
    assert_eq!(*announcements.borrow(), None);
    soon(announcements.changed()).await.unwrap();
    let health = announcements.borrow().clone().unwrap();
    assert!(health.ready);
    assert_eq!(health.kubernetes_version.unwrap(), "v1.34.3");
    assert_eq!(
        (health.zones, health.region),
        (vec!["a".into(), "b".into()], Some("north".into()))
    );

    let seen = server.until_seen(12).await;
    assert!(!announcements.has_changed().unwrap());
    assert_eq!(
        seen.iter()
            .filter(|seen| seen.line == "GET /version")
            .count(),
        1
    );

    drop(member);
    soon(announcements.changed()).await.unwrap_err();
}

#[tokio::test]
async fn each_kind_of_failure_has_its_reason() {
    let checks = "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed";
    for (path, code, reason, words) in [
        (
            "/readyz",
            500,
            HealthReason::NotReady,
            "failing checks: etcd",
        ),
        (
            "/readyz",
            401,
            HealthReason::Unauthorized,
            "rejects the credentials",
        ),
        (
            "/readyz",
            403,
            HealthReason::Forbidden,
            "may not read /readyz",
        ),
        (
            "/api",
            401,
            HealthReason::Unauthorized,
            "rejects the credentials",
        ),
        ("/api", 429, HealthReason::Ready, "ok"),
        ("/api/v1/nodes?limit=500", 403, HealthReason::Ready, "ok"),
    ] {
        let server = Mock::start(move |seen| {
            if seen.line.ends_with(path) {
                reply(code, checks)
            } else {
                healthy(seen)
            }
        })
        .await;
        let health = health_when(
            &MemberClient::start("ash", Ok(server.access()), ONCE),
            |_| true,
        )
        .await;
        assert!(
            health.reason == reason && health.message.contains(words),
            "{health:?}"
        );
    }

    let silent = Mock::start(|_| None).await;
    let untrusted = resolve(
        json!({"apiEndpoint": silent.port.address.to_string()}),
        "token",
        "t",
        &[],
    );
    for (access, timeout, reason) in [
        (Ok(silent.access()), BRIEF, HealthReason::NotReachable),
        (untrusted, ONCE.timeout, HealthReason::CertificateInvalid),
    ] {
        let member = MemberClient::start("ash", access, ProbeSettings { timeout, ..ONCE });
        assert_eq!(health_when(&member, |_| true).await.reason, reason);
    }
}

#[tokio::test]
async fn the_probe_marks_the_client_down_at_the_threshold_and_up_again() {
    let code = Arc::new(AtomicU16::new(200));
    let answer = code.clone();
    let server = Mock::start(move |_| reply(answer.load(Ordering::SeqCst), "")).await;
    let member = MemberClient::start("ash", Ok(server.access()), ONCE);
    let client = member.client().unwrap();
    health_when(&member, |health| health.ready).await;

    let before = server.seen().len();
    code.store(500, Ordering::SeqCst);
    member.set_probe_settings(EAGER);
    health_when(&member, |health| !health.ready).await;
    assert!(server.seen().len() >= before + 3);
    assert_eq!(client.get("/x").await, Err(ApiError::Down));

    code.store(200, Ordering::SeqCst);
    health_when(&member, |health| health.ready).await;
    client.get("/x").await.unwrap();
}

#[tokio::test]
async fn the_fleet_restarts_a_member_only_when_its_access_changes() {
    let server = Mock::start(healthy).await;
    let mut fleet = MemberClients::default();
    let rotated = resolve(server.spec(), "token", "new", &[]);
    let lost = |why| Err(AccessError::new(why));
    for access in [
        Ok(server.access()),
        rotated,
        lost("no Secret"),
        lost("no token"),
    ] {
        assert!(fleet.ensure("ash", access.clone(), ONCE).is_some());
        assert!(fleet.ensure("ash", access, EAGER).is_none());
    }

    fleet.remove("ash");
    let unusable = fleet.ensure("ash", lost("no token"), ONCE).unwrap();
    assert!(unusable.client().is_none());
    assert_eq!(
        *unusable.health().borrow(),
        Some(Health::new(HealthReason::ConfigMalformed, "no token"))
    );
}

#[tokio::test]
async fn members_that_start_together_are_not_probed_together() {
    let (server, mut fleet) = (Mock::start(|_| None).await, MemberClients::default());
    let (access, started) = (server.access(), tokio::time::Instant::now());
    for index in 0..31 {
        fleet.ensure(&index.to_string(), Ok(access.clone()), ONCE);
    }
    let probes = server.until_seen(31).await;
    assert!(probes[30].at - started >= Duration::from_millis(300));
}

#[test]
fn conditions_always_tell_readiness_and_keep_their_transition_times() {
    let mut conditions = Vec::new();
    for (now, reason, expected) in [
        (1, HealthReason::Ready, "Ready=True ClusterReady 1"),
        (2, HealthReason::Ready, "Ready=True ClusterReady 1"),
        (
            3,
            HealthReason::NotReachable,
            "Ready=False ClusterNotReachable 3, Offline=True ClusterNotReachable 3",
        ),
        (
            4,
            HealthReason::Unauthorized,
            "Ready=False ClusterUnauthorized 3, Offline=False ClusterReachable 4",
        ),
        (
            5,
            HealthReason::ConfigMalformed,
            "Ready=False ClusterConfigMalformed 3, ConfigMalformed=True ClusterConfigMalformed 5",
        ),
    ] {
        conditions =
            Health::new(reason, "why").conditions(&conditions, Timestamp::new(now, 500).unwrap());
        let summaries = conditions.iter().cloned().map(|condition| {
            assert_eq!(
                condition.last_probe_time.unwrap().0,
                Timestamp::from_second(now).unwrap()
            );
            let since = condition.last_transition_time.unwrap().0.as_second();
            format!(
                "{}={} {} {since}",
                condition.type_,
                condition.status,
                condition.reason.unwrap()
            )
        });
        assert_eq!(summaries.collect::<Vec<_>>().join(", "), expected);
    }
}

#[tokio::test]
async fn members_whose_uids_are_recorded_together_are_probed_in_turn() {
    const MEMBERS: u32 = 50;
    let server = Mock::start(|_| reply(200, json!({"metadata": {"uid": "u"}}))).await;
    let mut fleet = MemberClients::default();
    for uid in [None, Some("u")] {
        let began = tokio::time::Instant::now();
        let mut healths = Vec::new();
        for name in (0..MEMBERS).map(|it| it.to_string()) {
            let mut access = server.access();
            access.registration = uid.map(|uid| Registration {
                name: name.clone(),
                namespace: "hub".to_owned(),
                uid: Some(uid.to_owned()),
            });
            healths.push(fleet.ensure(&name, Ok(access), ONCE).unwrap().health());
        }
        for mut health in healths {
            let is_ready = |it: &Option<Health>| it.as_ref().is_some_and(|it| it.ready);
            soon(health.wait_for(is_ready)).await.unwrap();
        }
        assert!(began.elapsed() >= crate::member::STAGGER * (MEMBERS - 1));
    }
}
