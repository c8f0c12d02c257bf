//! What the member client assumes about API servers, checked on a real one.

use fedhub_api::KubeFedClusterSpec;
use fedhub_client::{Access, Client, PatchKind, PluginPolicy, Resource, WatchEvent, WatchRequest};
use fedhub_sandbox::Login;
use futures::{StreamExt, TryStreamExt, stream};

use super::base64;
use crate::harness::*;

const MORE_THAN_A_PAGE: usize = 251;

fn connect(cluster: &Kube) -> Client {
    let kubeconfig = base64(cluster.hub_kubeconfig(Login::Certificate));
    let secret = serde_json::from_value(json!({ "data": { "kubeconfig": kubeconfig } })).unwrap();
    let access = Access::resolve(
        &KubeFedClusterSpec::default(),
        Some(&secret),
        &PluginPolicy::default(),
    );
    Client::for_member(&access.unwrap()).unwrap()
}

#[test]
fn the_client_pages_watches_and_reads_refusals() {
    let cluster = fresh_cluster();
    let client = connect(&cluster);
    let roles = Resource::new("rbac.authorization.k8s.io", "v1", "roles");
    let path = |name: &str| roles.object(Some("kube-system"), name);
    let apply = async |name: String, rules: Value| {
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "Role",
            "metadata": { "name": name, "labels": { "example.test/mine": "true" } },
            "rules": rules,
        });
        client
            .patch(&path(&name), PatchKind::Apply, role.to_string().into())
            .await
    };
    let roles_to_list =
        stream::iter(0..MORE_THAN_A_PAGE).map(|n| apply(format!("hub:{n}"), json!([])));
    block_on(roles_to_list.buffer_unordered(32).try_collect::<Vec<_>>()).unwrap();

    let mut events = client.watch(WatchRequest {
        path: roles.collection(None),
        label_selector: Some("example.test/mine=true".into()),
        metadata_only: true,
        ..WatchRequest::default()
    });
    let listed = events.by_ref().take(4).map(|event| format!("{event:?}"));
    assert_eq!(
        block_on(listed.collect::<Vec<_>>()),
        ["Listing", "Page(250)", "Page(1)", "Synced"]
    );

    let stale = json!({ "preconditions": { "uid": "another" } }).to_string();
    assert!(
        block_on(client.delete(&path("hub:0"), stale.into()))
            .unwrap_err()
            .is_conflict()
    );
    block_on(client.delete(&path("hub:0"), "{}".into())).unwrap();
    assert!(
        block_on(client.get_metadata(&path("hub:0")))
            .unwrap_err()
            .is_not_found()
    );
    let Some(WatchEvent::Removed(removed)) = block_on(events.next()) else {
        panic!("the deletion was not the next event");
    };
    assert!(removed.get().contains("PartialObjectMetadata") && removed.get().contains("hub:0"));

    let untypable = block_on(apply("odd".into(), json!([{ "unknown": 1 }]))).unwrap_err();
    assert_eq!(untypable.code(), Some(500));
    assert!(
        untypable.is_apply_refused() && !untypable.is_transient(),
        "{untypable}"
    );
    let invalid = block_on(apply(
        "odd".into(),
        json!([{ "apiGroups": [""], "resources": ["pods"] }]),
    ));
    assert_eq!(
        invalid.unwrap_err().redacted(),
        "Invalid (422) at rules[0].verbs"
    );
}
