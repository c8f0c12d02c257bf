//! Which objects `fedhub approve` marks. Their status is written here, in place of a hub.

use fedhub_api::federated::Approval;
use fedhub_api::keys::APPROVAL_ANNOTATION;

use super::{fedhub_in, with_crds};
use crate::harness::*;

/// A hub of this scope, with two members whose names no other test uses.
fn hub(scope: &str) -> (Kube, [String; 2]) {
    let system = with_crds();
    fedhub_in(&system, &format!("install --scope {scope}")).success();
    let members = ["ash", "birch"].map(unique);
    for name in &members {
        let spec = json!({ "secretRef": { "name": name } });
        system
            .apply(json!({ "kind": "KubeFedCluster", "metadata": { "name": name }, "spec": spec }));
    }
    (system, members)
}

fn showing(within: &Kube, kind: &str, code: &str, clusters: &[&str]) -> Object {
    let object =
        within.apply(json!({ "kind": kind, "metadata": { "name": unique("it") }, "spec": {} }));
    let entries: Vec<_> = clusters
        .iter()
        .map(|name| json!({ "name": name, "status": code }))
        .collect();
    object.patch_status(json!({ "clusters": entries }));
    object
}

fn approved(object: &Object) -> Vec<String> {
    let metadata = &object.get()["metadata"];
    let annotation = metadata["annotations"][APPROVAL_ANNOTATION].as_str();
    Vec::from_iter(Approval::read(annotation, metadata["uid"].as_str().unwrap()).clusters)
}

#[test]
fn only_removals_held_for_that_cluster_are_approved() {
    let (system, [ash, birch]) = &hub("Cluster");
    let shop = with_crds();
    let secret = showing(&shop, "FederatedSecret", "RemovalHeld", &[ash, birch]);
    let role = showing(&shop, "FederatedClusterRole", "RemovalHeld", &[ash]);
    let elsewhere = showing(&shop, "FederatedJob", "RemovalHeld", &[birch]);
    let failed = showing(&shop, "FederatedJob", "UpdateFailed", &[ash]);
    let restored = json!({ "uid": "an-earlier-one", "clusters": [birch] });
    role.annotate(APPROVAL_ANNOTATION, restored.to_string());
    let lines = |done| {
        format!(
            "{done} removal from {ash}: FederatedClusterRole {}\n\
             {done} removal from {ash}: FederatedSecret {}/{}\n",
            role.name, shop.ns, secret.name
        )
    };

    let preview = fedhub_in(system, &format!("approve {ash} --dry-run")).success();
    assert_eq!(preview, lines("would approve"));
    assert!(approved(&secret).is_empty());

    assert_eq!(
        fedhub_in(system, &format!("approve {ash}")).success(),
        lines("approved")
    );
    assert_eq!([approved(&secret), approved(&role)], [[&**ash], [ash]]);
    assert!(approved(&elsewhere).is_empty() && approved(&failed).is_empty());

    fedhub_in(system, &format!("approve {birch}")).success();
    assert_eq!(approved(&secret), [&**ash, birch]);
}

#[test]
fn a_namespaced_hub_approves_only_its_own_namespace() {
    let (system, [ash, birch]) = &hub("Namespaced");
    let objects = [
        (system, "FederatedJob"),
        (&with_crds(), "FederatedJob"),
        (system, "FederatedClusterRole"),
    ]
    .map(|(within, kind)| showing(within, kind, "RemovalHeld", &[ash]));

    fedhub_in(system, &format!("approve {ash}")).success();

    assert_eq!(objects.map(|it| approved(&it).len()), [1, 0, 0]);
    let nothing = fedhub_in(system, &format!("approve {birch}")).success();
    assert_eq!(nothing, format!("no removal from {birch} is held\n"));
    let unknown = fedhub_in(system, "approve ../oak").failure();
    assert!(unknown.contains("no cluster named \"../oak\""), "{unknown}");
    let no_hub = fedhub_in(&with_crds(), "approve oak").failure();
    assert!(no_hub.contains("run `fedhub install`"), "{no_hub}");
}
