//! The numbers that a ReplicaSchedulingPreference gives.

use super::kit::*;
use crate::harness::*;
use crate::stock::{Federated, assert_says};

const REPLICAS: &str = "/spec/replicas";

fn fnv1(text: &str) -> u32 {
    (text.bytes()).fold(2_166_136_261, |hash: u32, byte| {
        hash.wrapping_mul(16_777_619) ^ u32::from(byte)
    })
}

#[test]
fn a_preference_supersedes_the_spec_without_editing_it_and_its_split_outlives_it() {
    let t = shared_with_pods();
    let preference = prefer(
        &t.hub,
        "kiosk",
        "
        totalReplicas: 6
        rebalance: true
        clusters: {ash: {weight: 1}, birch: {weight: 2}}",
    );
    let waiting = preference.wait_condition("Scheduled", "False");
    assert_says(condition(&waiting, "Scheduled"), "FederatedDeployment");

    let kiosk = deployment(
        &t.hub,
        "kiosk",
        "
        placement: {clusters: [{name: ash}]}
        overrides: [{clusterName: ash, clusterOverrides: [{path: /spec/replicas, value: 9}]}]",
    );
    kiosk.wait_running(&t, [2, 4, 0]);
    assert_eq!(kiosk.ready()["metadata"]["generation"], 1);
    assert_eq!(kiosk.across(&t, REPLICAS), json!([2, 4, 0]));
    let status = preference.wait_condition("Scheduled", "True")["status"].take();
    assert_eq!(status["clusters"][1]["target"], 4, "{status:#}");
    assert_says(
        &json!({ "message": status["clusters"][1]["reason"] }),
        "weight",
    );
    assert_has(&kiosk.verb("explain").success(), "replicas: 4");

    // A member cannot scale its own share.
    kiosk.copy_at(&t.birch).edit("replicas: 1");
    kiosk.wait_running(&t, [2, 4, 0]);

    preference.edit(
        "clusters: {ash: {maxReplicas: 1}, birch: {maxReplicas: 2}, cedar: {minReplicas: 1}}",
    );
    kiosk.wait_running(&t, [1, 2, 1]);
    preference.wait_condition("Scheduled", "False");

    preference.delete().disappears();
    kiosk.set_image("kiosk:2").ready();
    t.barrier();
    assert_eq!(kiosk.across(&t, REPLICAS), json!([1, 2, 1]));

    kiosk.move_to(&["birch"]).wait_holders(&t, &["birch"]);
    kiosk.wait_running(&t, [0, 2, 0]);
}

#[test]
fn ties_are_broken_by_kubefeds_hash_and_what_runs_stays_without_rebalance() {
    let t = shared_with_pods();
    let preference = prefer(&t.hub, "kiosk", "totalReplicas: 4");
    let kiosk = deployment(&t.hub, "kiosk", "{}");
    let hashes = t
        .members()
        .map(|it| fnv1(&format!("{}{}/kiosk", it.name(), t.ns)));
    let last = hashes.into_iter().max().unwrap();
    let split = hashes.map(|hash| if hash == last { 0 } else { 2 });
    kiosk.wait_running(&t, split);
    kiosk.ready();

    let audits = t.members().map(Kube::audit);
    preference.edit("clusters: {'*': {weight: 1}, ash: {weight: 9}}");
    preference.wait_for("/status/observedGeneration", 2);
    t.barrier();
    audits.iter().for_each(Audit::assert_quiet);

    preference.edit("rebalance: true");
    kiosk.wait_running(&t, [4, 0, 0]);
    preference.edit("totalReplicas: 0");
    kiosk.wait_running(&t, [0, 0, 0]);
}

#[test]
fn only_clusters_that_may_have_the_workload_get_a_share() {
    let t = shared_with_pods();
    let preference = prefer(&t.hub, "kiosk", "{totalReplicas: 6, rebalance: true}");
    let kiosk = deployment(
        &t.hub,
        "kiosk",
        "
        placement: {clusterSelector: {matchLabels: {region: eu}}, excludeClusters: [{name: ash}]}",
    );
    kiosk.wait_running(&t, [0, 3, 3]);

    preference.edit("intersectWithClusterSelector: true");
    kiosk.wait_running(&t, [0, 0, 6]);
    kiosk.wait_holders(&t, &["cedar"]);

    kiosk.edit("placement: {excludeClusters: null}");
    kiosk.wait_running(&t, [3, 0, 3]);

    t.federated_namespace().move_to(&["ash", "birch"]);
    kiosk.wait_running(&t, [6, 0, 0]);
}

#[test]
fn fair_leftovers_are_spread_and_neither_a_restart_nor_a_restore_moves_them() {
    let t = exclusive();
    let make = |index| {
        let name = format!("kiosk-{index:02}");
        let preference = prefer(
            &t.hub,
            &name,
            "{totalReplicas: 4, rounding: Fair, clusters: {'*': {weight: 1}}}",
        );
        // Paused, so that no Pod is made.
        (
            preference,
            deployment(&t.hub, &name, "template: {spec: {paused: true}}"),
        )
    };
    let all: Vec<_> = (0..60).map(make).collect();
    let split_of = |kiosk: &Object| -> [i64; 3] {
        kiosk.propagated();
        serde_json::from_value(kiosk.across(&t, REPLICAS)).unwrap()
    };
    let splits: Vec<_> = all.iter().map(|(_, kiosk)| split_of(kiosk)).collect();
    assert!(
        splits.iter().all(|it| it.iter().sum::<i64>() == 4),
        "{splits:?}"
    );
    let totals = [0, 1, 2].map(|index| splits.iter().map(|it| it[index]).sum::<i64>());
    assert!(totals.iter().all(|it| (65..=95).contains(it)), "{totals:?}");

    assert_settled(&t);

    let (preference, kiosk) = &all[0];
    preference.edit("totalReplicas: 5");
    let raised = eventually(
        "a fifth",
        || split_of(kiosk),
        |it| it.iter().sum::<i64>() == 5,
    );
    assert!((0..3).all(|it| raised[it] >= splits[0][it]), "{raised:?}");

    // One has lost its status, and the other its preference too.
    let (gone, orphaned) = &all[1];
    gone.delete();
    t.barrier();
    t.process.kill();
    kiosk.restore();
    orphaned.restore();
    t.process.restart(&[]);
    assert_eq!([split_of(kiosk), split_of(orphaned)], [raised, splits[1]]);
}
