//! Operations that cannot be carried out, and so change nothing.

use super::evacuation::plan;
use super::fleet::{moves_of, workload};
use super::reload::{job, run};
use super::{Owned, ends, says};
use crate::harness::*;

#[test]
fn a_plan_with_a_move_that_cannot_be_made_changes_nothing() {
    let t = shared();
    let on_ash = "clusters: [{name: ash}]";
    let fine = workload(&t, "a-fine", on_ash, json!({}));
    workload(&t, "several", "clusterSelector: {}", json!({}));
    workload(
        &t,
        "picky",
        "{clusters: [{name: ash}], excludeClusters: [{name: birch}]}",
        json!({}),
    );
    workload(
        &t,
        "both",
        "{clusters: [{name: ash}, {name: birch}], maxClusters: 2}",
        json!({}),
    )
    .propagated();
    let claim = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    workload(&t, "store", on_ash, json!({ "volumes": claim }));
    let spec = workload(&t, "twin", on_ash, json!({})).get()["spec"].take();
    t.hub
        .apply(json!({"kind": "FederatedReplicaSet", "metadata": {"name": "twin"}, "spec": spec}));
    t.federated_namespace()
        .patch("spec: {placement: {clusters: [{name: ash}, {name: birch}]}}");

    for (name, destination, rest, reason) in [
        ("several", "birch", "{}", "FromRequired"),
        ("store", "birch", "{}", "HasVolumeClaims"),
        ("both", "birch", "from: ash", "AlreadyThere"),
        ("twin", "birch", "{}", "AmbiguousWorkload"),
        ("missing", "birch", "{}", "UnknownWorkload"),
        ("picky", "birch", "{}", "DestinationRefused"),
        ("picky", "cedar", "{}", "DestinationRefused"),
        ("picky", "elm", "{}", "UnknownDestination"),
        ("picky", "cedar/none", "{}", "UnknownNode"),
        ("picky", "birch", "from: cedar", "NotInCluster"),
        (
            "picky",
            "birch",
            "sequential-juggle-map: {default/web: ash}",
            "OtherNamespace",
        ),
        (
            "picky",
            "birch",
            "sequential-juggle-map: {web: ash}",
            "InvalidPlan",
        ),
    ] {
        let refused = plan(
            &t,
            &unique("refused"),
            &[("a-fine", "birch"), (name, destination)],
            rest,
        );
        let status = ends(&refused, "Failed");
        assert_eq!(status["conditions"][0]["reason"], reason, "{status:#}");
    }
    assert!(moves_of(&fine).is_empty());

    let consented = plan(
        &t,
        "consented",
        &[("store", "birch")],
        "allowDataLoss: true",
    );
    says(&consented, "not yet healthy in birch");
}

#[test]
fn a_move_leaves_the_destinations_own_object_alone() {
    let t = shared();
    let spec = super::deployment("web", 3);
    let theirs = t
        .birch
        .apply(json!({"kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}));
    let before = theirs.get();
    let web = workload(&t, "web", "clusters: [{name: ash}]", json!({}));
    let status = ends(&plan(&t, "clash", &[("web", "birch")], "{}"), "Failed");
    crate::stock::assert_says(&status["conditions"][0], "the hub does not manage");
    assert!(moves_of(&web).is_empty());
    assert_eq!(theirs.get(), before);
}

#[test]
fn what_cannot_be_done_touches_no_node() {
    let t = shared();
    let audit = t.cedar.audit();
    let tenant = run(&t.hub, "tenant", &["cedar/cedar-node-1"], "{}");
    assert_eq!(
        ends(&tenant, "Failed")["conditions"][0]["reason"],
        "NotInSystemNamespace"
    );

    let twins = [&t.ash, &t.birch]
        .map(|member| Owned(member.apply(json!({"kind": "Node", "metadata": {"name": t.ns}}))));
    let nodes = [&twins[0].name, "elm/a", "cedar/..", "cedar-node-1"];
    let mut refused = job("tool:1");
    refused["metadata"]["namespace"] = json!("missing");
    let reload = run(&t.hub.system(), &t.ns, &nodes, json!({ "job": refused }));
    let status = ends(&reload, "Failed");
    let reasons = status["failedNodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["reason"]);
    assert_eq!(
        Vec::from_iter(reasons),
        [
            "AmbiguousNode",
            "UnknownCluster",
            "InvalidName",
            "JobRefused"
        ]
    );
    assert!(
        audit
            .all_writes()
            .iter()
            .all(|write| write.resource != "nodes")
    );

    let refusal = t
        .hub
        .fedhub(&["reload", "cedar", "-l", "pool=none"])
        .failure();
    assert!(
        refusal.contains("no node of cedar is selected"),
        "{refusal}"
    );
    assert!(
        t.hub
            .fedhub(&["reload", "elm", "--all"])
            .failure()
            .contains("no cluster named")
    );
}
