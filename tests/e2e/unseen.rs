//! What the hub cannot see or understand is never taken for a wish to delete.

use crate::harness::*;
use crate::stock::{
    CRD, Federated, PRICE, assert_nothing_deleted, assert_says, federate, is_labelled, price_list,
    reroute, wait_controller,
};

fn secret(t: &Test, name: &str) -> Object {
    let template = json!({ "stringData": { "pin": "1234" } });
    federate(&t.hub, "FederatedSecret", name, &["ash", "birch"], template).landed()
}

/// Stands in for the barrier while no namespaced type works.
fn cluster_scoped_barrier(t: &Test) {
    let (name, all) = (unique(&t.ns), ["ash", "birch", "cedar"]);
    federate(&t.hub, "FederatedClusterRole", &name, &all, json!({})).propagated();
}

#[test]
fn deleting_a_federated_crd_deletes_nothing_in_members() {
    let t = exclusive();
    let objects = [
        secret(&t, "pin"),
        price_list(&t.hub, "prices", &["ash"]).landed(),
        t.federated_namespace(),
    ];
    let audits = t.members().map(Kube::audit);
    let crd = |plural| t.hub.object(CRD, &format!("{plural}.types.kubefed.io"));

    crd("federatedsecrets").delete().disappears();
    t.barrier();
    t.process.kill();
    crd("federatedconfigmaps").delete();
    objects[1].wait(|it| it["metadata"]["deletionTimestamp"].is_string());
    t.process.restart(&[]);
    crd("federatedconfigmaps").disappears();
    crd("federatednamespaces").delete().disappears();
    cluster_scoped_barrier(&t);

    assert_nothing_deleted(&audits);
    assert!(
        objects
            .iter()
            .all(|it| is_labelled(&it.copy_at(&t.ash).get()))
    );
}

#[test]
fn an_invalid_spec_deletes_nothing() {
    let t = shared();
    let [lost, broken, inside] =
        ["lost", "broken", "inside"].map(|name| price_list(&t.hub, name, &["ash"]).landed());
    let audit = t.ash.audit();
    let malformed =
        "spec: {placement: {clusters: null, clusterSelector: {matchLabels: {'not a key': x}}}}";

    lost.patch(malformed).wait_reason("ComputePlacementFailed");
    broken.patch("spec: {placement: {clusters: [{name: birch}]}, template: {apiVersion: apps/v1}}");
    broken.wait_code("ash", "ComputeResourceFailed");
    t.barrier();
    t.federated_namespace()
        .patch(malformed)
        .wait_reason("ComputePlacementFailed");
    inside.wait_reason("ComputePlacementFailed");
    inside.wait_code("ash", "PlacementUnknown");
    t.barrier();

    audit.assert_quiet();
}

#[test]
fn a_member_that_cannot_be_listed_is_not_taken_for_empty() {
    let t = exclusive();
    let [kept, deleted] = ["kept", "deleted"].map(|name| secret(&t, name));
    let proxy = reroute(&t, &t.birch);
    let audit = t.birch.audit();
    proxy.intercept(|_, path| path.contains("/secrets").then_some(Fault::Status(403)));
    t.process.restart(&[]);

    assert_says(&kept.wait_code("birch", "CachedRetrievalFailed"), "secrets");
    deleted.delete().copy_at(&t.ash).disappears();
    deleted.wait_code("birch", "CachedRetrievalFailed");
    // Other types go on there.
    t.barrier();
    assert!(deleted.exists());

    proxy.intercept(|_, _| None);
    deleted.disappears();
    kept.propagated();
    assert!(!deleted.copy_at(&t.birch).exists());
    assert!(audit.writes_to("secrets", "kept").is_empty());
}

#[test]
fn federated_objects_that_cannot_be_listed_are_not_taken_for_gone() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let audits = t.members().map(Kube::audit);
    let proxy = Proxy::to(&t.hub);
    let kubeconfig = scratch_file(proxy.kubeconfig());

    for plural in ["federatedconfigmaps", "federatednamespaces"] {
        proxy.intercept(move |_, path| {
            path.contains(&format!("/{plural}?"))
                .then_some(Fault::Status(403))
        });
        t.process.restart(&["--kubeconfig", &kubeconfig]);
        let type_config = t.type_config("configmaps");
        type_config.wait(|it| {
            it["status"]["message"]
                .as_str()
                .is_some_and(|it| it.contains(plural))
        });
        wait_controller(&type_config, "NotRunning");
        cluster_scoped_barrier(&t);
    }
    proxy.intercept(|_, _| None);

    prices.reprice("4").copy_at(&t.ash).wait_for(PRICE, "4");
    assert_nothing_deleted(&audits);
}

#[test]
fn a_member_registered_under_a_second_name_keeps_its_copies() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let (copy, audit) = (prices.copy_at(&t.ash).get(), t.ash.audit());
    t.hub.system().join("alder", &t.ash);
    t.federated_namespace().wait_code("alder", "");
    price_list(&t.hub, "later", &["ash"]).landed();
    t.process.restart(&[]);
    t.barrier();

    // Moving it from one name to the other changes nothing either.
    prices.move_to(&["alder"]).propagated();
    assert_eq!(prices.copy_at(&t.ash).get(), copy);
    assert_nothing_deleted(&[audit]);
}

#[test]
fn a_move_that_breaks_the_object_keeps_its_last_copy() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let copy = prices.copy_at(&t.ash);
    for (path, code) in [
        ("/gone/key", "ApplyOverridesFailed"),
        ("/data/bad key", "CreationFailed"),
    ] {
        let broken =
            json!([{"clusterName": "birch", "clusterOverrides": [{"path": path, "value": "x"}]}]);
        prices.patch(
            json!({"spec": {"placement": {"clusters": [{"name": "birch"}]}, "overrides": broken}}),
        );
        prices.wait_code("birch", code);
        assert_says(&prices.wait_code("ash", "WaitingForRemoval"), "stays until");
        t.barrier();
        assert!(copy.exists());
    }
    prices.patch("spec: {overrides: null}").propagated();
    assert!(!copy.exists() && prices.copy_at(&t.birch).exists());
}
