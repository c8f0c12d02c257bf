//! Work leaving members that are down.

use fedhub_client::clock;
use std::time::Duration;

use super::kit::*;
use crate::harness::*;
use crate::stock::Federated;

const REPLICAS: &str = "/spec/replicas";
const SUSPENDED: &str = "fedhub_failover_suspended";

/// A workload that has chosen `ash`, and may choose `birch`.
#[track_caller]
fn single(t: &Test, kind: &str, name: &str, more: impl Document) -> Object {
    let placement = "placement: {clusters: [{name: ash}], maxClusters: 1, failoverAfter: 1s}";
    let object = workload(&t.hub, kind, name, merged(placement.into_value(), more)).landed();
    object.move_to(&["ash", "birch"]).propagated();
    assert_eq!(object.holders(t), ["ash"]);
    object
}

#[track_caller]
fn split(t: &Test, kind: &str, name: &str, failover_after: &str, more: impl Document) -> Object {
    let preference = json!({
        "targetKind": kind, "totalReplicas": 3, "rebalance": true, "rounding": "Fair",
        "failoverAfter": failover_after,
    });
    prefer(&t.hub, name, preference);
    let object = workload(&t.hub, kind, name, more).landed();
    object.wait_across(t, REPLICAS, json!([1, 1, 1]));
    object
}

fn replicas_in(members: &[&Kube], object: &Object) -> i64 {
    let count = |member| object.copy_at(member).find()?["spec"]["replicas"].as_i64();
    members.iter().copied().filter_map(count).sum()
}

#[test]
fn a_stopped_members_work_reappears_elsewhere_unless_it_has_data_there() {
    let t = exclusive_with_pods();
    hasten_failover(&t);
    say(&t, "enable statefulsets");
    let [stateless, stateful] = ["FederatedDeployment", "FederatedStatefulSet"];
    let claims = "
        template: {spec: {volumeClaimTemplates: [{
          metadata: {name: data},
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}";
    let mounted = "template: {spec: {template: {spec: {volumes: [
        {name: data, persistentVolumeClaim: {claimName: data}}]}}}}";
    let chosen = single(&t, stateless, "chosen", "{}");
    let ailing = single(
        &t,
        stateless,
        "ailing",
        pods_in(
            "birch",
            "{containers: [{name: main, image: 'kiosk:broken'}]}",
        ),
    );
    let reckless = single(
        &t,
        stateless,
        "reckless",
        merged(mounted.into_value(), "placement: {allowDataLoss: true}"),
    );
    let staying = [
        single(&t, stateless, "patient", "placement: {failoverAfter: 1h}"),
        single(&t, stateless, "pinned", "placement: {failoverAfter: null}"),
        single(&t, stateless, "mounted", mounted),
        single(&t, stateful, "stored", claims),
    ];
    let shared_out = [
        split(&t, stateless, "kiosk", "1s", "{}"),
        split(&t, stateful, "queue", "1s", "{}"),
    ];
    let keeping = [
        split(&t, stateless, "calm", "1h", "{}"),
        split(&t, stateful, "ledger", "1s", claims),
    ];
    let uids = shared_out.each_ref().map(|it| it.copy_at(&t.ash).uid());
    let rest = [&t.birch, &t.cedar];

    t.ash.stop();
    t.cluster("ash").wait_condition("Ready", "False");
    t.process.restart(&[]);

    chosen
        .copy_at(&t.birch)
        .wait_for("/status/readyReplicas", 2);
    reckless.copy_at(&t.birch).appears();
    ailing.copy_at(&t.birch).appears();
    for object in &shared_out {
        object.wait_for("/status/readyReplicas", 3);
        assert_eq!(replicas_in(&rest, object), 3);
    }
    t.process.restart(&[]);
    t.barrier_on(&rest);
    for object in &staying {
        assert!(!object.copy_at(&t.birch).exists(), "{object:?}");
    }
    assert_eq!(keeping.each_ref().map(|it| replicas_in(&rest, it)), [2, 2]);
    assert_has(&staying[3].verb("explain").success(), "allowDataLoss");
    assert_has(&keeping[1].get()["status"].to_string(), "allowDataLoss");

    t.ash.resume();
    chosen.wait_holders(&t, &["birch"]);
    for (object, uid) in shared_out.iter().zip(uids) {
        object.wait_running(&t, [1, 1, 1]);
        assert_eq!(object.copy_at(&t.ash).uid(), uid);
    }
    outwait_removals(&t);
    assert_eq!(ailing.holders(&t), ["ash", "birch"]);
    ailing.edit("overrides: null").wait_holders(&t, &["birch"]);
    for object in &staying {
        assert_eq!(object.holders(&t), ["ash"], "{object:?}");
    }
}

#[test]
fn nothing_moves_when_most_members_go_together_until_someone_says_so() {
    let t = exclusive_with_pods();
    hasten_failover(&t);
    let kind = "FederatedDeployment";
    let chosen = single(&t, kind, "chosen", "{}");
    let kiosk = split(&t, kind, "kiosk", "1s", "{}");
    kiosk.ready();
    let audit = t.birch.audit();
    let assert_suspended = || {
        for name in ["ash", "cedar"] {
            t.cluster(name).wait_condition("FailoverSuspended", "True");
        }
        t.process.wait_metric(SUSPENDED, 1.0);
        wait_past(clock::now(), PROBE_TIMEOUT + Duration::from_secs(2));
        t.barrier_on(&[&t.birch]);
    };

    let outages = [&t.ash, &t.cedar]
        .map(|it| Outage::begin(&t, it))
        .map(Outage::noticed);
    t.process.restart(&[]);
    assert_suspended();
    audit.assert_quiet();
    assert_has(&say(&t, "clusters --timeout 1s"), "`fedhub failover ash`");

    assert_has(
        &t.hub.fedhub(&["failover", "ash", "birch"]).failure(),
        "birch is Ready",
    );
    assert!(t.cluster("ash").get()["metadata"]["annotations"]["fedhub.io/failover"].is_null());
    say(&t, "failover ash");
    chosen
        .copy_at(&t.birch)
        .wait_for("/status/readyReplicas", 2);
    kiosk.copy_at(&t.birch).wait_for("/status/readyReplicas", 2);
    say(&t, "failover cedar");
    kiosk.copy_at(&t.birch).wait_for("/status/readyReplicas", 3);

    // An evacuation skips what has failed over, and its cordon keeps the replicas from returning.
    let evacuation = t.hub.fedhub(&["evacuate", "ash", "-n", &t.ns]);
    for name in ["chosen", "kiosk"] {
        assert_has(&evacuation.stderr, &format!("{name} has already left ash"));
    }
    assert_has(&evacuation.success(), "there is nothing to move");

    outages.into_iter().for_each(Outage::end);
    t.process.wait_metric(SUSPENDED, 0.0);
    kiosk.copy_at(&t.ash).wait_for(REPLICAS, 0);
    say(&t, &format!("evacuate ash --undo -n {}", t.ns));
    kiosk.wait_running(&t, [1, 1, 1]);
    chosen.wait_holders(&t, &["birch"]);

    // What was said of one outage does not hold for the next.
    let audit = t.birch.audit();
    let _outages = [&t.ash, &t.cedar]
        .map(|it| Outage::begin(&t, it))
        .map(Outage::noticed);
    assert_suspended();
    audit.assert_quiet();
    say(&t, "failover ash cedar");
    kiosk.copy_at(&t.birch).wait_for("/status/readyReplicas", 3);
}
