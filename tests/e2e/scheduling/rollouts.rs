//! Staged rollouts of real Deployments.

use super::kit::*;
use crate::harness::*;
use crate::stock::{Federated, assert_says};

fn canary_first(more: &str) -> String {
    format!("rollout: {{stages: [{{name: canary, clusterSelector: {CANARY}}}], {more}}}")
}

fn images(tags: [&str; 3]) -> Value {
    json!(tags.map(|tag| format!("kiosk:{tag}")))
}

#[test]
fn a_bad_image_never_passes_the_canary() {
    let t = exclusive_with_pods();
    let kiosk = deployment(&t.hub, "kiosk", canary_first("timeout: 1h"));
    kiosk.wait_phase("Complete");
    let audit = t.cedar.audit();

    kiosk
        .set_image("kiosk:broken")
        .wait_code("birch", "RolloutWaiting");
    kiosk.wait_across(&t, IMAGE, images(["broken", "1", "1"]));
    assert_has(
        &kiosk.verb("rollout promote").failure(),
        "it is Progressing",
    );
    assert_has(
        &kiosk.verb("rollout status --timeout 1s").failure(),
        "timed out",
    );
    t.process.restart(&[]);
    kiosk.edit("rollout: {timeout: 1s}").wait_phase("Halted");
    assert_has(&kiosk.verb("rollout status").failure(), "ash");
    assert_has(&kiosk.verb("wait").failure(), "stalled");
    assert_eq!(condition(&kiosk.get(), "Ready")["reason"], "RolloutHalted");
    t.process
        .wait_metric("fedhub_rollouts{phase=\"Halted\"}", 1.0);
    assert_settled(&t);
    audit.assert_quiet();

    // Neither repairing a waiting cluster nor scaling it lets the change in.
    kiosk.copy_at(&t.birch).delete();
    kiosk.copy_at(&t.birch).appears();
    kiosk.edit("template: {spec: {replicas: 3}}");
    kiosk.wait_across(&t, "/spec/replicas", json!([3, 3, 3]));
    assert_eq!(kiosk.across(&t, IMAGE), images(["broken", "1", "1"]));

    kiosk.edit("rollout: {timeout: 1h}").wait_phase("Halted");
    assert_has(&kiosk.verb("rollout resume").success(), "trying again");
    kiosk.wait_phase("Progressing");
    t.process.kill();
    kiosk.restore();
    t.process.restart(&[]);
    kiosk.wait_code("birch", "RolloutWaiting");
    t.barrier();
    assert_eq!(kiosk.across(&t, IMAGE), images(["broken", "1", "1"]));

    kiosk.set_image("kiosk:2");
    assert_has(&kiosk.verb("rollout status").success(), "Complete");
    assert_eq!(kiosk.across(&t, IMAGE), images(["2", "2", "2"]));
    kiosk.ready();
}

#[test]
fn a_failure_in_a_later_stage_rolls_every_cluster_back_and_leaves_the_spec() {
    let t = exclusive_with_pods();
    let kiosk = deployment(
        &t.hub,
        "kiosk",
        canary_first("onFailure: Rollback, timeout: 1h"),
    );
    kiosk.wait_phase("Complete");
    let broken = pods_in(
        "cedar",
        "{containers: [{name: main, image: 'kiosk:broken'}]}",
    );

    kiosk.set_image("kiosk:2").edit(broken);
    kiosk.wait_across(&t, IMAGE, images(["2", "2", "broken"]));
    kiosk.wait_for("/status/rollout/stages/1/clusters/0/healthy", true);
    let spec = kiosk.edit("rollout: {timeout: 1s}").get()["spec"].take();
    kiosk.wait_phase("RolledBack");
    t.process.restart(&[]);
    kiosk.wait_across(&t, IMAGE, images(["1", "1", "1"]));

    let healthy = |it: &Value| {
        t.members()
            .iter()
            .all(|member| entry(it, member.name())["readyReplicas"] == 2)
    };
    let object = kiosk.wait(healthy);
    let ready = condition(&object, "Ready");
    assert_eq!(
        [&ready["status"], &ready["reason"]],
        ["False", "RolledBack"]
    );
    assert_says(ready, "cedar");
    assert_eq!(object["spec"], spec);
    assert_has(&kiosk.verb("rollout resume").failure(), "rollout undo");
    assert_settled(&t);

    // Only a new revision ends it.
    kiosk.edit("{template: {spec: {replicas: 1}}, rollout: {timeout: 1h}}");
    kiosk.wait_running(&t, [1, 1, 1]);
    kiosk.wait_phase("RolledBack");
    assert_eq!(kiosk.across(&t, IMAGE), images(["1", "1", "1"]));
    assert_has(&kiosk.verb("rollout undo").success(), "revision 1");
    let spec = kiosk.ready()["spec"].take();
    assert_eq!(spec["template"]["spec"]["replicas"], 1);
    assert!(spec["overrides"].is_null(), "{spec}");
}

#[test]
fn max_parallel_stops_a_stage_at_its_first_bad_cluster() {
    let t = shared_with_pods();
    let kiosk = deployment(
        &t.hub,
        "kiosk",
        "rollout: {stages: [{name: all, maxParallel: 25%}]}",
    );
    kiosk.wait_phase("Complete");

    kiosk
        .set_image("kiosk:broken")
        .wait_code("cedar", "RolloutWaiting");
    kiosk.wait_across(&t, IMAGE, images(["broken", "1", "1"]));
    t.barrier();
    assert_eq!(kiosk.across(&t, IMAGE), images(["broken", "1", "1"]));

    kiosk.edit("rollout: {stages: [{name: all, maxParallel: 2}]}");
    kiosk.wait_across(&t, IMAGE, images(["broken", "broken", "1"]));
    kiosk.verb("rollout undo").success();
    kiosk.ready();
    assert_eq!(kiosk.across(&t, IMAGE), images(["1", "1", "1"]));
}

#[test]
fn a_canary_with_no_replicas_does_not_vouch_for_an_image() {
    let t = shared_with_pods();
    prefer(
        &t.hub,
        "kiosk",
        "{totalReplicas: 2, clusters: {birch: {weight: 1}, cedar: {weight: 1}}}",
    );
    let kiosk = deployment(&t.hub, "kiosk", canary_first("timeout: 1h"));
    kiosk.wait_running(&t, [0, 1, 1]);
    kiosk.wait_phase("Complete");

    kiosk.set_image("kiosk:broken").wait_phase("Halted");
    t.barrier();
    assert_eq!(
        kiosk.across(&t, IMAGE).as_array().unwrap()[1..],
        ["kiosk:1", "kiosk:1"]
    );
}

#[test]
fn replicas_split_and_fail_over_in_the_midst_of_a_rollout() {
    let t = exclusive_with_pods();
    hasten_failover(&t);
    let preference = prefer(
        &t.hub,
        "kiosk",
        "{totalReplicas: 3, rebalance: true, failoverAfter: 1s}",
    );
    let kiosk = deployment(&t.hub, "kiosk", format!("
        rollout: {{stages: [{{name: canary, clusterSelector: {CANARY}}}, {{name: rest, manual: true}}]}}"));
    kiosk.wait_phase("Complete");
    kiosk.set_image("kiosk:2").wait_phase("AwaitingPromotion");

    preference.edit("totalReplicas: 6");
    kiosk.wait_running(&t, [2, 2, 2]);
    let outage = Outage::begin(&t, &t.cedar);
    kiosk.wait_running(&t, [3, 3, 2]);
    assert_eq!(kiosk.across(&t, IMAGE), images(["2", "1", "1"]));

    kiosk.wait_phase("AwaitingPromotion");
    kiosk.verb("rollout promote").success();
    kiosk.wait_across(&t, IMAGE, images(["2", "2", "1"]));
    outage.end();
    kiosk.wait_running(&t, [2, 2, 2]);
    kiosk.wait_phase("Complete");
    kiosk.wait_across(&t, IMAGE, images(["2", "2", "2"]));
}
