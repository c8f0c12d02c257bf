//! Objects that come back from a backup before what they name, or while it is down.

use super::capacity::autoscaled;
use super::evacuation::plan;
use super::fleet::{moves_of, replicas, workload};
use super::reload::{is_cordoned, job, reboot, run};
use super::{ends, says};
use crate::harness::*;
use crate::stock::Federated;

/// Takes the objects away behind the hub's back, and returns their backups.
fn lose<const N: usize>(t: &Exclusive, objects: [&Object; N]) -> [Value; N] {
    t.process.kill();
    let backups = objects.map(|object| backup_of(object.get()));
    objects.into_iter().for_each(Object::erase);
    t.process.restart(&[]);
    backups
}

#[test]
fn restored_plans_wait_for_what_they_name_and_keep_their_order() {
    let t = exclusive_with_pods();
    let image = json!({"path": "/spec/template/spec/containers/0/image", "value": "app:broken"});
    let unfit =
        json!({"spec": {"overrides": [{"clusterName": "birch", "clusterOverrides": [image]}]}});
    let [(web, away), (cart, deleted), (till, hasty)] = ["web", "cart", "till"].map(|name| {
        let workload = workload(&t, name, "clusters: [{name: ash}]", json!({}));
        workload.patch(unfit.clone());
        (
            workload,
            plan(&t, &format!("a-{name}"), &[(name, "birch")], "from: ash"),
        )
    });
    for stuck in [&away, &deleted, &hasty] {
        says(stuck, "not yet healthy in birch");
    }
    let onward = plan(&t, "b-web", &[("web", "cedar")], "{}");
    says(&onward, "waiting for the plan");
    let (namespace, birch) = (t.federated_namespace(), t.cluster("birch"));
    let backups = lose(
        &t,
        [
            &onward, &away, &deleted, &hasty, &web, &cart, &till, &birch, &namespace,
        ],
    );
    let restore = |range: std::ops::Range<usize>| {
        for backup in &backups[range] {
            t.hub.create(backup.clone());
        }
    };

    restore(0..1);
    says(
        &onward,
        "restored in full: there is no such federated workload",
    );
    restore(1..7);
    says(&onward, "waiting for the plan");
    says(
        &away,
        r#"restored in full: no member or node is named "birch""#,
    );

    // Neither has found its move again, and yet neither leaves it half made.
    deleted.delete().disappears();
    hasty.patch("spec: {timeout: 1s}");
    ends(&hasty, "Failed");
    assert!(moves_of(&cart).is_empty() && moves_of(&till).is_empty());

    restore(7..8);
    says(
        &away,
        "restored in full: its move to birch is not in effect",
    );
    restore(8..9);
    says(&away, "not yet healthy in birch");
    web.patch("spec: {overrides: null}");
    ends(&away, "Completed");
    assert_eq!(ends(&onward, "Completed")["moves"][0]["from"], "birch");
    replicas(&t, "web", [None, None, Some(2)]);
}

#[test]
fn restored_runs_wait_for_their_member_and_reload_no_node_twice() {
    let t = exclusive_with_pods();
    let system = t.hub.system();
    let [first, second] = ["ash-node-1", "ash-node-2"].map(|name| t.ash.object("Node", name));
    let rebooting = run(
        &system,
        "rebooting",
        &["ash-node-1", "ash/ash-node-2"],
        "{}",
    );
    let mut suspended = job("tool:1");
    suspended["spec"]["suspend"] = true.into();
    let [working, deleted] = [1, 2].map(|number| {
        let node = format!("birch/birch-node-{number}");
        run(
            &system,
            &format!("job-{number}"),
            &[&node],
            json!({ "job": suspended }),
        )
    });
    says(&rebooting, "ash-node-1: drained; waiting");
    reboot(&first, "True");
    says(&rebooting, "ash-node-2: drained; waiting");
    says(&deleted, "waiting for the Job");
    let status = says(&working, "waiting for the Job")["status"].take();
    let jobs = t.birch.within("default");
    let job = jobs.object("Job", status["current"]["operationId"].as_str().unwrap());

    let [ash, runs @ ..] = lose(&t, [&t.cluster("ash"), &rebooting, &working, &deleted]);
    reboot(&second, "True");
    for backup in runs {
        t.hub.create(backup);
    }
    says(
        &rebooting,
        r#"restored in full: there is no member named "ash""#,
    );
    t.hub.create(ash);
    assert_eq!(ends(&rebooting, "Completed")["progress"], "2/2");
    assert!(!is_cordoned(&first) && !is_cordoned(&second));

    deleted.delete().disappears();
    assert!(!is_cordoned(&t.birch.object("Node", "birch-node-2")));
    says(
        &working,
        &format!("waiting for the Job default/{}", job.name),
    );
    job.patch("spec: {suspend: false}");
    ends(&working, "Completed");
    assert_eq!(jobs.list("Job"), [Value::Null; 0]);
}

#[test]
fn a_member_that_is_down_keeps_its_data_through_a_restore_and_its_count_through_an_evacuation() {
    let t = exclusive_with_pods();
    let web = autoscaled(&t, "web", [Some(3), Some(2), None]);
    web.wait_for("/status/readyReplicas", 5);
    let claim = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let placement = "{clusters: [{name: ash}], maxClusters: 1}";
    let store = workload(&t, "store", placement, json!({ "volumes": claim }));
    store.propagated();
    store.patch("spec: {placement: {clusters: null, clusterSelector: {}}}");
    store.propagated();

    t.ash.stop();
    web.wait_code("ash", "ClusterNotReady");
    let [backup] = lose(&t, [&store]);
    t.hub.create(backup);
    says(&store, "waiting for ash, which cannot be read");
    ends(
        &plan(&t, "rescue", &[("web", "birch")], "from: ash"),
        "Completed",
    );
    let rescued = t.birch.object("Deployment", "web").get();
    assert_eq!(rescued["spec"]["replicas"], 5);

    t.ash.resume();
    store.wait_for("/status/schedule/chosen", json!(["ash"]));
    t.barrier();
    for member in [&t.birch, &t.cedar] {
        assert!(!member.object("Deployment", "store").exists());
    }
}
