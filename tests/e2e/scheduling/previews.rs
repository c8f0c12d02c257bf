//! What `fedhub diff` says of a change to a split, a taint or a staged object.

use super::kit::*;
use crate::harness::*;
use crate::stock::Federated;

/// The difference that merging `change` into the object's spec would make.
#[track_caller]
fn diff(object: &Object, change: &str) -> String {
    let mut edited = object.get();
    edited["spec"] = merged(edited["spec"].take(), change);
    let output = object.kube.fedhub(&["diff", "-f", &scratch_file(edited)]);
    assert_eq!(output.code, Some(1), "{output:#?}");
    output.stdout + &output.stderr
}

#[test]
fn a_diff_shows_where_scheduling_would_end() {
    let t = exclusive_with_pods();
    let preference = prefer(&t.hub, "kiosk", "{totalReplicas: 3, rebalance: true}");
    let kiosk = deployment(&t.hub, "kiosk", "{}");
    let prices = config_map(&t.hub, "prices", format!(
        "rollout: {{stages: [{{name: canary, clusterSelector: {CANARY}}}, {{name: rest, manual: true}}]}}"
    )).landed();
    kiosk.wait_running(&t, [1, 1, 1]);
    kiosk.ready();
    prices.wait_phase("Complete");

    let split = diff(&preference, "clusters: {birch: {weight: 1}}");
    let counts = ["replicas: 1 -> 3", "replicas: 1 -> 0"].map(|line| split.matches(line).count());
    assert_eq!(counts, [1, 2], "{split}");

    let tainted = diff(&t.cluster("ash"), "taints: [{key: old, effect: NoExecute}]");
    assert_has(&tainted, "prices");
    assert_has(&tainted, "replicas: 1 -> 2");

    let staged = diff(&prices, "template: {data: {apple: '4'}}");
    for words in ["ash", "birch", "cedar", "canary"] {
        assert_has(&staged, words);
    }
}
