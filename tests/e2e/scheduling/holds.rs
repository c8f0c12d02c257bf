//! What becomes of held removals when a change is undone or approved.

use fedhub_api::keys::{APPROVAL_ANNOTATION, MOVES_ANNOTATION};

use super::brake::{LOW_LIMIT, lists, wait_clear, wait_held};
use super::kit::*;
use crate::harness::*;
use crate::stock::{Federated, assert_nothing_deleted};

#[test]
fn undoing_a_held_change_returns_a_choice_to_where_it_was() {
    let t = exclusive();
    say(&t, "enable persistentvolumeclaims");
    let eu = "{clusterSelector: {matchLabels: {region: eu}}, maxClusters: 1}";
    say(&t, "cordon cedar");
    t.barrier_on(&[&t.ash]);
    let held = [
        claim(&t.hub, "data", eu).landed(),
        config_map(&t.hub, "prices", format!("placement: {eu}")).landed(),
    ];
    let [data, prices] = &held;
    say(&t, "uncordon cedar");
    let audit = t.ash.audit();

    t.cluster("ash").label("region", "ue");
    wait_held(&t, "ash", &held);
    prices.wait_holders(&t, &["ash", "cedar"]);
    assert_eq!(data.holders(&t), ["ash"]);
    t.cluster("ash").label("region", "eu");
    prices.wait_holders(&t, &["ash"]);
    data.wait_code("ash", "");
    wait_clear(&t, "ash");
    assert_nothing_deleted(&[audit]);

    t.cluster("ash").label("region", "us");
    wait_held(&t, "ash", &held);
    say(&t, "approve ash");
    data.copy_at(&t.cedar).appears();
}

#[test]
fn an_approval_lapses_if_the_change_is_undone_after_another_cluster_has_taken_the_place() {
    let t = exclusive();
    say(&t, "enable persistentvolumeclaims");
    let eu = "{clusterSelector: {matchLabels: {region: eu}}, maxClusters: 1}";
    say(&t, "cordon cedar");
    t.barrier_on(&[&t.ash]);
    let held = [claim(&t.hub, "data", eu).landed()];
    let [data] = &held;
    say(&t, "uncordon cedar");
    let audit = t.ash.audit();
    t.cluster("ash").label("region", "ue");
    wait_held(&t, "ash", &held);

    let outage = Outage::begin(&t, &t.ash).noticed();
    say(&t, "approve ash");
    data.copy_at(&t.cedar).appears();
    t.cluster("ash").label("region", "eu");
    data.wait(|it| it["metadata"]["annotations"][APPROVAL_ANNOTATION].is_null());
    outage.end();
    wait_held(&t, "ash", &held);
    assert_nothing_deleted(&[audit]);

    say(&t, "approve ash");
    data.wait_code("ash", "WaitingForRemoval");
}

#[test]
fn an_approval_lapses_if_the_change_is_undone_before_it_is_used() {
    let t = exclusive();
    t.process.restart(&LOW_LIMIT);
    let lists = lists(&t, 3);
    let audit = t.ash.audit();
    t.process.kill();
    for name in ["ash", "birch"] {
        t.cluster(name).label("ring", "late");
    }
    t.process.restart(&LOW_LIMIT);
    wait_held(&t, "ash", &lists);
    wait_held(&t, "birch", &lists);

    // It lapses in a member that is down, and beside another member's that still stands.
    t.process.kill();
    let [ash, _birch] = [&t.ash, &t.birch].map(|member| {
        say(&t, &format!("approve {}", member.name()));
        Outage::begin(&t, member)
    });
    t.cluster("ash").label("ring", "early");
    t.process.restart(&LOW_LIMIT);
    for list in &lists {
        list.wait_code("ash", "ClusterNotReady");
        let seen = list.get();
        let approval = seen["metadata"]["annotations"][APPROVAL_ANNOTATION].as_str();
        assert_eq!(approval.unwrap().into_value()["clusters"], json!(["birch"]));
    }
    ash.end();
    wait_clear(&t, "ash");

    t.cluster("ash").label("ring", "late");
    wait_held(&t, "ash", &lists);
    assert_nothing_deleted(&[audit]);
}

#[test]
fn what_an_evacuation_brought_to_a_cluster_is_held_there_too() {
    let t = exclusive();
    t.process.restart(&LOW_LIMIT);
    let mut held = lists(&t, 2);
    let kiosk = deployment(&t.hub, "kiosk", placed(&["cedar"])).landed();
    let moves = json!([{ "from": "cedar", "to": "ash", "arrived": true }]);
    kiosk
        .annotate(MOVES_ANNOTATION, moves.to_string())
        .copy_at(&t.ash)
        .appears();
    kiosk.wait_code("ash", "");
    held.push(kiosk.clone());
    let audit = t.ash.audit();

    say(&t, "taint ash old:NoExecute");
    wait_held(&t, "ash", &held);
    say(&t, "taint ash old-");
    kiosk.wait_code("ash", "");
    assert_nothing_deleted(&[audit]);
}

#[test]
fn a_deployables_held_copies_are_approved_by_cluster() {
    let t = exclusive();
    // The status is written here, in place of the hub.
    t.process.kill();
    let stall = t
        .hub
        .apply("{kind: Deployable, metadata: {name: stall}, spec: {}}");
    let deployer = |cluster: &str, held: bool| {
        let copies = json!([{ "resource": "configmaps", "name": "stall", "held": held }]);
        json!({ "phase": "", "cluster": cluster, "copies": copies })
    };
    let deployers = json!({ "a": deployer("(hub)", true), "b": deployer("ash", true), "c": deployer("birch", false) });
    stall.patch_status(json!({ "perDeployerStatus": deployers }));

    assert_has(&say(&t, "approve birch"), "no removal");
    for cluster in ["ash", "(hub)"] {
        assert_has(&say(&t, &format!("approve {cluster}")), "Deployable");
    }

    let annotations = stall.get()["metadata"]["annotations"].take();
    let approval = annotations[APPROVAL_ANNOTATION]
        .as_str()
        .unwrap()
        .into_value();
    assert_eq!(approval["clusters"], json!(["(hub)", "ash"]));
}
