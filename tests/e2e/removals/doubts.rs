//! An edit that looks like a mistake removes nothing until it is corrected or approved.

use crate::harness::*;
use crate::scheduling::kit::{Scheduled, assert_has, config_map, outwait_removals, say};
use crate::stock::{Federated, assert_nothing_deleted, assert_says, price_list};

fn in_region(region: &str) -> Value {
    let selector = json!({ "matchLabels": { "region": region } });
    json!({ "placement": { "clusterSelector": selector } })
}

#[test]
fn a_selector_typo_is_held_until_it_is_corrected() {
    let t = shared();
    let prices = config_map(&t.hub, "prices", in_region("eu")).landed();
    let audits = t.members().map(Kube::audit);

    prices.edit(in_region("ue"));

    for cluster in ["ash", "cedar"] {
        let entry = prices.wait_code(cluster, "RemovalHeld");
        assert_says(&entry, "a typo for region=eu?");
    }
    assert_has(&prices.verb("explain").success(), "a typo for region=eu?");
    prices.reprice("4").wait_code("ash", "RemovalHeld");
    prices.edit(in_region("eu")).propagated();
    assert_eq!(prices.holders(&t), ["ash", "cedar"]);
    for audit in &audits {
        let writes = audit.writes_to("configmaps", "prices");
        assert!(writes.iter().all(|it| it.verb != "delete"), "{writes:#?}");
    }

    prices.move_to(&[]).wait_holders(&t, &[]);
}

#[test]
fn a_misspelt_name_is_held_through_a_restart_until_it_is_approved() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    let audits = t.members().map(Kube::audit);

    prices.move_to(&["ash", "brich"]);

    let entry = prices.wait_code("birch", "RemovalHeld");
    assert_says(&entry, r#""brich" (a typo for "birch"?)"#);
    t.process.restart(&[]);
    outwait_removals(&t);
    assert_nothing_deleted(&audits);

    assert_has(&say(&t, "approve birch"), "prices");
    prices.wait_holders(&t, &["ash"]);
}

#[test]
fn a_typo_in_a_federated_namespace_holds_all_that_is_in_it() {
    let t = shared();
    let prices = config_map(&t.hub, "prices", "{}").landed();
    let namespace = t.federated_namespace();

    namespace.move_to(&["ash", "brich", "cedar"]);

    for object in [&namespace, &prices] {
        assert_says(&object.wait_code("birch", "RemovalHeld"), "a typo for");
    }
    namespace.move_to(&["ash", "birch", "cedar"]).propagated();
    prices.propagated();
    assert_eq!(prices.holders(&t), ["ash", "birch", "cedar"]);
}

#[test]
fn an_approval_does_not_cover_the_same_change_made_again_unseen() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    prices.move_to(&["ash", "brich"]);
    prices.wait_code("birch", "RemovalHeld");
    let audits = t.members().map(Kube::audit);

    t.process.kill();
    say(&t, "approve birch");
    prices.move_to(&["ash", "birch"]).move_to(&["ash", "brich"]);
    t.process.restart(&[]);

    prices.wait_code("birch", "RemovalHeld");
    outwait_removals(&t);
    assert_nothing_deleted(&audits);
}

#[test]
fn one_copy_and_its_namespace_outlast_a_cluster_that_is_registered_again() {
    let t = exclusive();
    let namespace = t.federated_namespace();
    let early = "placement: {clusterSelector: {matchLabels: {ring: early}}}";
    namespace.edit(early).propagated();
    let prices = config_map(&t.hub, "prices", early).landed();
    let audits = [t.ash.audit()];

    // With the hub down, the statuses still list the cluster when it is back.
    for is_running in [true, false] {
        if !is_running {
            t.process.kill();
        }
        t.cluster("ash").delete().disappears();
        let cluster = t.hub.system().join("ash", &t.ash);
        if !is_running {
            t.process.restart(&[]);
        }

        for object in [&prices, &namespace] {
            assert_says(&object.wait_code("ash", "RemovalHeld"), "no record");
        }
        outwait_removals(&t);
        assert_nothing_deleted(&audits);
        cluster.label("ring", "early");
        namespace.propagated();
        prices.propagated();
    }
}
