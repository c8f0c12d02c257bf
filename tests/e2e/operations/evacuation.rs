use super::fleet::{PodHistory, moves_of, replicas, workload};
use super::{Owned, ends, restore, sample, says, wait_event};
use crate::harness::*;

/// A plan whose keys are names in the test's namespace.
pub fn plan(t: &Test, name: &str, moves: &[(&str, &str)], rest: impl Document) -> Owned {
    let mut spec = rest.into_value();
    for (workload, destination) in moves {
        spec["sequential-juggle-map"][format!("{}/{workload}", t.ns)] = json!(destination);
    }
    Owned(
        t.hub
            .apply(json!({"kind": "EvacuationPlan", "metadata": {"name": name}, "spec": spec})),
    )
}

#[test]
fn ready_replicas_never_drop_whatever_the_placement() {
    let t = shared_with_pods();
    let on_ash = "{clusters: [{name: ash}]}";
    for kind in ["FederatedConfigMap", "FederatedService"] {
        let template = match kind {
            "FederatedService" => "spec: {selector: {app: listed}, ports: [{port: 80}]}",
            _ => "data: {a: b}",
        };
        let spec = json!({"placement": on_ash.into_value(), "template": template.into_value()});
        t.hub
            .apply(json!({"kind": kind, "metadata": {"name": "listed"}, "spec": spec}));
    }
    let rule = json!({"key": "kubernetes.io/os", "operator": "Exists"});
    let pod = json!({
        "volumes": [{"name": "settings", "configMap": {"name": "listed"}}],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}},
    });
    let listed = workload(&t, "listed", on_ash, pod.clone());
    listed.patch("spec: {overrides: [{clusterName: ash, clusterOverrides: [{path: /spec/replicas, value: 3}]}]}");
    let selected = workload(
        &t,
        "selected",
        "clusterSelector: {matchLabels: {ring: early}}",
        json!({}),
    );
    let split = workload(&t, "split", on_ash, json!({}));
    t.hub.apply(
        "
        kind: ReplicaSchedulingPreference
        metadata: {name: split}
        spec:
          targetKind: FederatedDeployment
          totalReplicas: 4
          clusters: {ash: {weight: 3}, birch: {weight: 1}}",
    );
    let staying = workload(&t, "staying", "clusters: [{name: cedar}]", json!({}));
    for (name, counts) in [
        ("listed", [Some(3), None, None]),
        ("selected", [Some(2), Some(2), None]),
        ("split", [Some(3), Some(1), Some(0)]),
    ] {
        replicas(&t, name, counts);
    }
    staying.wait_condition("Ready", "True");

    let history = PodHistory::start(&t);
    let moves = [
        ("listed", "birch-node-2"),
        ("selected", "birch"),
        ("split", "cedar"),
        ("staying", "cedar"),
    ];
    let order = [format!("{}/split", t.ns)];
    let away = plan(&t, "away", &moves, json!({"from": "ash", "order": order}));
    let status = ends(&away, "Completed");
    let entries = status["moves"].as_array().unwrap();
    assert_eq!(entries[0]["workload"], order[0]);
    assert_eq!(
        Vec::from_iter(entries.iter().map(|it| &it["phase"])),
        ["Completed", "Completed", "Completed", "Skipped"]
    );
    replicas(&t, "listed", [None, Some(3), None]);
    replicas(&t, "selected", [None, Some(4), None]);
    replicas(&t, "split", [None, Some(1), Some(3)]);
    let copy = t.birch.object("Deployment", "listed").get();
    let affinity = copy["spec"]["template"]["spec"]["affinity"].to_string();
    assert!(
        affinity.contains("kubernetes.io/os") && affinity.contains("birch-node-2"),
        "{affinity}"
    );
    assert!(
        t.birch.object("ConfigMap", "listed").exists()
            && t.birch.object("Service", "listed").exists()
    );
    wait_event(&away, "Moved");

    // Neither the plan nor the manifest has any further say.
    away.delete().disappears();
    workload(&t, "listed", on_ash, pod);
    let explained = t
        .hub
        .fedhub(&["explain", "deployment/listed", "-n", &t.ns])
        .success();
    assert!(explained.contains(&format!("{}/away", t.ns)), "{explained}");
    assert_eq!(moves_of(&listed), ["ash>birch"]);

    let back = plan(
        &t,
        "back",
        &[("selected", "ash"), ("split", "ash")],
        "undo: true",
    );
    ends(&back, "Completed");
    replicas(&t, "selected", [Some(2), Some(2), None]);
    replicas(&t, "split", [Some(3), Some(1), Some(0)]);
    assert!(moves_of(&selected).is_empty() && moves_of(&split).is_empty());

    let onward = plan(&t, "onward", &[("listed", "cedar")], "{}");
    ends(&onward, "Completed");
    assert_eq!(moves_of(&listed), ["ash>cedar"]);
    ends(&plan(&t, "home", &[("listed", "ash")], "{}"), "Completed");
    assert!(moves_of(&listed).is_empty());
    replicas(&t, "listed", [Some(3), None, None]);
    assert_eq!(
        ["listed", "selected", "split"].map(|app| history.fewest_ready(app)),
        [3, 4, 4]
    );

    restore(&onward);
    assert_eq!(ends(&onward, "Completed")["moves"][0]["to"], "cedar");
    assert!(moves_of(&listed).is_empty());
}

#[test]
fn a_move_that_does_not_become_healthy_is_undone_and_plans_queue() {
    let t = exclusive_with_pods();
    let web = workload(&t, "web", "clusters: [{name: ash}]", json!({}));
    let image = json!({"path": "/spec/template/spec/containers/0/image", "value": "app:broken"});
    web.patch(
        json!({"spec": {"overrides": [{"clusterName": "birch", "clusterOverrides": [image]}]}}),
    );
    replicas(&t, "web", [Some(2), None, None]);
    let (original, attempt) = (
        t.ash.object("Deployment", "web"),
        t.birch.object("Deployment", "web"),
    );
    let uid = original.uid();

    let stuck = plan(&t, "stuck", &[("web", "birch")], "{}");
    says(&stuck, "not yet healthy in birch");
    let next = plan(&t, "next", &[("web", "birch")], "{}");
    assert_eq!(
        says(&next, "waiting for the plan")["status"]["phase"],
        "Pending"
    );
    t.process.restart(&[]);
    t.barrier();
    assert_eq!(moves_of(&web), ["ash>birch"]);
    assert_eq!(next.get()["status"]["phase"], "Pending");

    stuck.delete().disappears();
    says(&next, "not yet healthy in birch");
    next.patch("spec: {timeout: 1s}");
    let status = ends(&next, "Failed");
    assert_eq!(status["conditions"][0]["reason"], "MoveUndone");
    assert!(moves_of(&web).is_empty());
    attempt.disappears();
    assert_eq!(original.uid(), uid);

    // An edit runs it again, and the hub that began it need not be the one to end it.
    next.patch("spec: {timeout: 5m}");
    says(&next, "not yet healthy in birch");
    t.process.kill();
    web.patch("spec: {overrides: null}");
    t.process.restart(&[]);
    ends(&next, "Completed");
    replicas(&t, "web", [None, Some(2), None]);

    t.cluster("birch").delete().disappears();
    original.appears();
    let listed = || t.hub.fedhub(&["moves", "-n", &t.ns]).success();
    eventually("the move to lapse", listed, |text| text.contains("Lapsed"));
    ends(&plan(&t, "again", &[("web", "cedar")], "{}"), "Completed");
    assert_eq!(moves_of(&web), ["ash>cedar"]);

    // A cluster that is down can be left too.
    t.cedar.stop();
    web.wait_code("cedar", "ClusterNotReady");
    let status = ends(&plan(&t, "rescue", &[("web", "ash")], "{}"), "Completed");
    assert!(
        status["moves"][0]["message"]
            .to_string()
            .contains("when that is ready again")
    );
    t.cedar.resume();
    t.cedar.object("Deployment", "web").disappears();
    assert_eq!(original.get()["status"]["readyReplicas"], 2);
}

#[test]
fn a_move_passes_a_waiting_rollout_and_keeps_its_dependencies_when_it_is_made_permanent() {
    let t = shared_with_pods();
    let prices = crate::stock::price_list(&t.hub, "prices", &["ash"]);
    let volumes = json!({"volumes": [{"name": "prices", "configMap": {"name": "prices"}}]});
    let web = workload(&t, "web", "clusters: [{name: ash}]", volumes);
    web.patch("spec: {rollout: {stages: [{name: all, manual: true}]}}");
    web.wait_for("/status/rollout/phase", "Complete");
    web.patch("spec: {template: {spec: {minReadySeconds: 1}}}");
    web.wait_for("/status/rollout/phase", "AwaitingPromotion");
    ends(&plan(&t, "leave", &[("web", "birch")], "{}"), "Completed");

    web.patch("{spec: {placement: {clusters: [{name: birch}]}, rollout: null}, metadata: {annotations: {fedhub.io/moves: null}}}");
    replicas(&t, "web", [None, Some(2), None]);
    t.barrier();
    let copy = t.birch.object("ConfigMap", &prices.name);
    assert!(copy.exists());
    web.delete();
    copy.disappears();
}

#[test]
fn the_sample_moves_the_sample_application_and_a_move_can_stay_in_its_cluster() {
    let t = shared_with_pods();
    let web = t.hub.apply(sample("deployment").replace("shop", &t.ns));
    web.patch("spec: {placement: {clusters: [{name: ash}, {name: birch}]}}");
    replicas(&t, "web", [Some(2), Some(4), None]);
    let plan = Owned(
        t.hub
            .apply(sample("operations/evacuationplan").replace("shop", &t.ns)),
    );
    ends(&plan, "Completed");
    replicas(&t, "web", [None, Some(6), None]);
    let wait_on = |node: &str| {
        let is_settled = |pods: &Vec<Value>| pods.iter().all(|pod| pod["spec"]["nodeName"] == node);
        eventually(node, || t.birch.list("Pod"), is_settled);
    };

    let map = json!({format!("{}/web", t.ns): "birch-node-2"});
    plan.patch(json!({"spec": {"from": null, "sequential-juggle-map": map}}));
    ends(&plan, "Completed");
    wait_on("birch-node-2");
    assert_eq!(moves_of(&web), ["ash>birch"]);
}

#[test]
fn replicas_that_a_member_has_scaled_move_too() {
    let t = shared_with_pods();
    let web = workload(&t, "web", "clusters: [{name: ash}]", json!({}));
    web.patch("spec: {retainReplicas: true}");
    replicas(&t, "web", [Some(2), None, None]);
    t.ash
        .object("Deployment", "web")
        .patch("spec: {replicas: 3}");
    web.wait_for("/status/readyReplicas", 3);
    ends(&plan(&t, "away", &[("web", "birch")], "{}"), "Completed");
    replicas(&t, "web", [None, Some(3), None]);
}
