//! What stays behind, and for how long, when a whole namespace leaves a cluster.

use crate::harness::*;
use crate::stock::{Federated, is_labelled, on, price_list, workload};

/// A Deployment for every cluster, whose Pods read the ConfigMap `prices`.
fn kiosk(t: &Test, more: &str) -> Object {
    let mut template = workload(
        "Always",
        json!({"replicas": 1, "selector": {"matchLabels": {"app": "kiosk"}}}),
    );
    template["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "prices"}}]);
    let mut spec = more.into_value();
    (spec["template"], spec["placement"]) = (template, json!({"clusterSelector": {}}));
    t.hub
        .apply(json!({"kind": "FederatedDeployment", "metadata": {"name": "kiosk"}, "spec": spec}))
        .landed()
}

#[test]
fn an_orphaned_workload_keeps_what_it_needs() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &[]).landed();
    let kiosk = kiosk(&t, "{withDependencies: true, onDeselect: Orphan}");
    prices.wait(|it| entry(it, "birch")["kept"] == true);
    let audit = t.birch.audit();
    t.federated_namespace()
        .patch(json!({"spec": {"placement": on(&["ash", "cedar"])}}));
    for copy in [
        kiosk.copy_at(&t.birch),
        prices.copy_at(&t.birch),
        t.birch.object("Namespace", &t.ns),
    ] {
        copy.wait(|it| !is_labelled(it));
    }
    assert!(audit.deletions().is_empty());
}

#[test]
fn a_namespace_that_chooses_another_cluster_leaves_once_its_workloads_run_there() {
    let t = shared();
    let place = |excluded: &str| {
        let placement = json!({"clusters": on(&["ash", "birch"])["clusters"], "maxClusters": 1, "excludeClusters": [{"name": excluded}]});
        t.federated_namespace()
            .patch(json!({"spec": {"placement": placement}}));
    };
    // Neither runs Pods, and a Namespace that is deleted there stays terminating.
    t.federated_namespace().patch("spec: {onDeselect: Orphan}");
    place("birch");
    t.birch
        .object("Namespace", &t.ns)
        .wait(|it| !is_labelled(it));
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    let kiosk = kiosk(&t, "{}");

    place("ash");
    kiosk.wait_code("ash", "WaitingForRemoval");
    prices.wait(|it| entry(it, "ash")["neededBy"] == json!(["deployments.apps/kiosk"]));
    let arrived = kiosk.copy_at(&t.birch);
    let generation = arrived.appears()["metadata"]["generation"].take();
    t.barrier();
    assert!(kiosk.copy_at(&t.ash).exists() && prices.copy_at(&t.ash).exists());
    arrived.patch_status(json!({
        "observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
    }));
    kiosk.copy_at(&t.ash).disappears();
    prices.copy_at(&t.ash).disappears();
}
