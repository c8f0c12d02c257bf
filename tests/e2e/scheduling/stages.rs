//! The order of a rollout, with ConfigMaps, which are healthy once written.

use super::kit::*;
use crate::harness::*;
use crate::stock::{Federated, PRICE, assert_says};

/// `ash` with these settings, then `birch` with those, and `cedar` in the implicit stage.
#[track_caller]
fn staged(t: &Test, canary: &str, early: &str) -> Object {
    let prices = config_map(
        &t.hub,
        "prices",
        format!(
            "
        rollout:
          stages:
          - {{name: canary, clusterSelector: {CANARY}, {canary}}}
          - {{name: early, clusterSelector: {{matchLabels: {{ring: early}}}}, {early}}}"
        ),
    );
    prices.wait_phase("Complete");
    assert_eq!(prices.across(t, PRICE), json!(["3", "3", "3"]));
    prices
}

#[track_caller]
fn assert_prices(t: &Test, prices: &Object, expected: [&str; 3]) {
    prices.wait_across(t, PRICE, json!(expected));
    t.barrier();
    assert_eq!(prices.across(t, PRICE), json!(expected));
}

#[test]
fn a_manual_stage_waits_for_each_revision_and_its_clusters_keep_the_last() {
    let t = shared();
    let prices = staged(&t, "", "manual: true");
    assert_has(&prices.verb("rollout promote").failure(), "it is Complete");

    let waiting = prices.reprice("4").wait_phase("AwaitingPromotion");
    assert_eq!(waiting["stage"], "early");
    assert_prices(&t, &prices, ["4", "3", "3"]);
    assert_eq!(condition(&prices.get(), "Ready")["status"], "False");
    let table = prices.verb("rollout status --watch=false").success();
    assert_has(&table, "AwaitingPromotion");
    assert!(
        table
            .lines()
            .any(|it| it.starts_with("early") && it.contains("birch") && it.ends_with("waiting")),
        "{table}"
    );
    let report = prices.verb("rollout status -o json").success().into_value();
    assert_eq!(report["rollout"]["gate"], waiting["gate"]);
    assert_has(&prices.verb("explain").success(), "early");

    prices.copy_at(&t.birch).patch("data: {apple: '9'}");
    prices.copy_at(&t.cedar).delete();
    assert_prices(&t, &prices, ["4", "3", "3"]);

    prices
        .move_to(&["ash", "birch"])
        .wait_holders(&t, &["ash", "birch"]);
    prices.move_to(&["ash", "birch", "cedar"]);
    assert_prices(&t, &prices, ["4", "3", "3"]);

    assert_has(&prices.verb("rollout promote").success(), "to stage early");
    prices.wait_phase("Complete");
    assert_prices(&t, &prices, ["4", "4", "4"]);

    // The pass that is still on the object opens no later gate, even for the same content.
    prices.reprice("5").wait_phase("AwaitingPromotion");
    prices.verb("rollout promote").success();
    prices.wait_phase("Complete");
    prices.edit(
        "overrides: [{clusterName: cedar, clusterOverrides: [{path: /data/apple, value: '6'}]}]",
    );
    prices.wait_phase("AwaitingPromotion");
    assert_prices(&t, &prices, ["5", "5", "5"]);

    prices.edit("rollout: null").ready();
    assert_prices(&t, &prices, ["5", "5", "6"]);
    assert_has(&prices.verb("rollout status").failure(), "no spec.rollout");
}

#[test]
fn an_edit_starts_again_from_the_first_stage_and_a_soak_outlasts_a_restart() {
    let t = exclusive();
    let prices = staged(&t, "soak: 1h", "soak: 1h");
    let soaking_in = |stage: &str| {
        prices.wait(|it| is_current(it) && it["status"]["rollout"]["stage"] == stage);
        prices.wait_phase("Soaking")
    };

    prices.reprice("4");
    let before = soaking_in("canary");
    assert_settled(&t);
    assert_eq!(soaking_in("canary"), before);
    assert_has(&prices.verb("rollout promote").success(), "past the soak");
    soaking_in("early");
    assert_prices(&t, &prices, ["4", "4", "3"]);

    prices.reprice("5");
    soaking_in("canary");
    prices.copy_at(&t.birch).delete();
    assert_prices(&t, &prices, ["5", "4", "3"]);

    t.process.kill();
    prices.restore();
    t.process.restart(&[]);
    soaking_in("canary");
    prices.copy_at(&t.cedar).delete();
    assert_prices(&t, &prices, ["5", "4", "3"]);

    // No event follows this edit, so only timers can finish the rollout.
    let soak = |index| json!({ "op": "replace", "path": format!("/spec/rollout/stages/{index}/soak"), "value": "2s" });
    prices
        .patch(json!([soak(0), soak(1)]))
        .wait_phase("Complete");
    assert_prices(&t, &prices, ["5", "5", "5"]);
}

#[test]
fn a_paused_rollout_changes_no_further_cluster() {
    let t = shared();
    let prices = staged(&t, "", "");
    prices.annotate("fedhub.io/rollout-paused", "False");
    assert_has(&prices.verb("rollout resume").success(), "was not paused");
    prices.verb("rollout pause").success();

    prices.reprice("4").wait_phase("Paused");
    prices.copy_at(&t.ash).delete();
    assert_prices(&t, &prices, ["3", "3", "3"]);
    assert_has(&prices.verb("rollout promote").failure(), "rollout resume");

    assert_has(&prices.verb("rollout resume").success(), "resumed");
    prices.ready();
    assert_prices(&t, &prices, ["4", "4", "4"]);
}

#[test]
fn a_first_stage_without_a_cluster_halts_a_change_but_not_a_creation() {
    let t = shared();
    let misspelt =
        "rollout: {stages: [{name: canary, clusterSelector: {matchLabels: {ring: erly}}}]}";
    let prices = config_map(&t.hub, "prices", misspelt);
    prices.ready();

    assert_says(&prices.reprice("4").wait_phase("Halted"), "canary");
    assert_prices(&t, &prices, ["3", "3", "3"]);

    prices.edit(misspelt.replace("erly", "early")).ready();
    assert_prices(&t, &prices, ["4", "4", "4"]);
}

#[test]
fn stages_added_together_with_a_change_apply_to_it() {
    let t = shared();
    let prices = config_map(&t.hub, "prices", "{}").landed();

    prices.edit(format!("
        template: {{data: {{apple: '4'}}}}
        rollout: {{stages: [{{name: canary, clusterSelector: {CANARY}}}, {{name: rest, manual: true}}]}}"));
    prices.wait_phase("AwaitingPromotion");
    assert_prices(&t, &prices, ["4", "3", "3"]);

    prices.delete().disappears();
    assert!(prices.holders(&t).is_empty());
}

#[test]
fn a_member_that_is_down_is_passed_only_within_max_unreachable() {
    let t = exclusive();
    let prices = staged(&t, "", "");
    let assert_reached = |expected: [&str; 3], live: &[&Kube]| {
        prices.wait_across(&t, PRICE, json!(expected));
        t.barrier_on(live);
        assert_eq!(prices.across(&t, PRICE), json!(expected));
    };

    let outage = Outage::begin(&t, &t.birch).noticed();
    prices.reprice("4").wait_code("cedar", "RolloutWaiting");
    assert_reached(["4", "3", "3"], &[&t.ash, &t.cedar]);
    prices.edit("rollout: {maxUnreachable: 1}");
    assert_reached(["4", "3", "4"], &[&t.ash, &t.cedar]);
    outage.end();
    prices.ready();
    assert_prices(&t, &prices, ["4", "4", "4"]);
}

#[test]
fn a_burst_of_edits_and_crashes_lets_nothing_past_a_manual_stage() {
    let t = exclusive();
    let prices = staged(&t, "", "manual: true");
    prices.edit("rollout: {historyLimit: 1}");
    let audits = [&t.birch, &t.cedar].map(Kube::audit);

    for price in 10..25 {
        prices.reprice(&price.to_string());
        if price % 5 == 0 {
            t.process.restart(&[]);
        }
    }
    prices.wait_phase("AwaitingPromotion");
    assert_prices(&t, &prices, ["24", "3", "3"]);
    audits.iter().for_each(Audit::assert_quiet);

    prices.copy_at(&t.birch).delete();
    assert_prices(&t, &prices, ["24", "3", "3"]);
    let stored = || t.hub.list("ControllerRevision").len();
    eventually("the history to shrink", stored, |count| *count <= 3);
}
