//! `/scale`, and the preference's own autoscaler.

use fedhub_sandbox::{ClusterSpec, Load};

use super::kit::*;
use crate::harness::*;

/// Pods that each request a tenth of a core.
const REQUESTS: &str = "template: {spec: {template: {spec: {containers: [
    {name: main, image: 'kiosk:1', resources: {requests: {cpu: 100m, memory: 100Mi}}}]}}}}";

/// One Pod for each 50m, with no limit on the rate and this window for scaling down.
pub(super) fn autoscale(window: u32) -> Value {
    format!(
        "{{minReplicas: 2, maxReplicas: 12,
          metrics: [{{type: Resource, resource: {{name: cpu, target: {{type: Utilization, averageUtilization: 50}}}}}}],
          behavior: {{
            scaleUp: {{policies: [{{type: Pods, value: 100, periodSeconds: 1}}]}},
            scaleDown: {{stabilizationWindowSeconds: {window}}}}}}}"
    )
    .into_value()
}

#[track_caller]
fn scale(object: &Object, replicas: u32) {
    let (target, count) = (
        format!("{}/{}", object.kind, object.name),
        format!("--replicas={replicas}"),
    );
    let words = ["scale", &target, &count, "-n", &object.kube.ns];
    object.kube.kubectl(&words).success();
}

#[track_caller]
fn scale_of(object: &Object) -> Value {
    let path = format!("{}/scale", object.path());
    object.kube.request("GET", &path, Value::Null).unwrap()
}

/// For checking that the autoscalers, which read at least once a second, change nothing.
#[track_caller]
fn outwait_readings() {
    wait_past(
        fedhub_client::clock::now(),
        std::time::Duration::from_secs(2),
    );
}

#[test]
fn kubectl_scales_workloads_and_preferences_and_is_told_when_that_has_no_effect() {
    let t = shared();
    let web = deployment(&t.hub, "web", "template: {spec: {replicas: null}}");
    web.propagated();
    scale(&web, 3);
    web.wait_across(&t, "/spec/replicas", json!([3, 3, 3]));
    web.propagated();
    assert_eq!(scale_of(&web)["status"]["selector"], "app=web");

    let only_cedar = "{totalReplicas: 2, clusters: {cedar: {weight: 1}}}";
    let preference = prefer(&t.hub, "web", only_cedar);
    preference.wait_condition("Scheduled", "True");
    scale(&preference, 4);
    web.wait_across(&t, "/spec/replicas", json!([0, 0, 4]));
    preference.wait_for("/status/replicas", 4);
    assert_eq!(
        scale_of(&preference)["status"],
        json!({"replicas": 4, "selector": "app=web"})
    );
    assert!(condition(&web.get(), "ReplicasSuperseded").is_null());

    scale(&web, 9);
    let told = web.wait_condition("ReplicasSuperseded", "True");
    assert_has(
        &condition(&told, "ReplicasSuperseded").to_string(),
        "is now 9, which has no effect, since its ReplicaSchedulingPreference",
    );
    assert_has(
        &web.verb("explain").success(),
        "is now 9, which has no effect",
    );
    scale(&web, 3);
    web.wait(|it| condition(it, "ReplicasSuperseded").is_null());

    // No member of this world has a metrics API.
    preference.edit("{totalReplicas: null, autoscale: {maxReplicas: 9}}");
    let impaired = web.wait_condition("AutoscalingImpaired", "True");
    assert_has(
        &condition(&impaired, "AutoscalingImpaired").to_string(),
        "cedar does not serve metrics.k8s.io",
    );
    scale(&preference, 1);
    let told = preference.wait_condition("ReplicasSuperseded", "True");
    assert_eq!(told["status"]["totalReplicas"], 4);
    assert_eq!(web.across(&t, "/spec/replicas"), json!([0, 0, 4]));

    let neither = preference.try_patch("spec: {totalReplicas: null, autoscale: null}");
    assert_has(&neither.unwrap_err().message, "totalReplicas or autoscale");
}

#[test]
fn the_total_follows_the_load_and_falls_for_no_outage_restart_or_restore() {
    let t = exclusive_with_pods();
    let metrics = ServedMetrics::start(&t.members());
    let load = |millis| metrics.set_load(&t.ns, ("app", "web"), Load::total_cpu(millis));
    // With this tolerance each load has one answer, however the readings fall between the Pods' starts.
    let rules = |window| merged(autoscale(window), "behavior: {scaleUp: {tolerance: 0.05}}");
    let spec = |window| json!({"rounding": "Fair", "rebalance": true, "failoverAfter": "1h", "autoscale": rules(window)});
    load(140);
    let preference = prefer(&t.hub, "web", spec(0));
    let web = deployment(&t.hub, "web", REQUESTS);
    web.wait_running(&t, [1, 1, 1]);
    load(430);
    web.wait_running(&t, [3, 3, 3]);
    web.ready();
    preference.wait_for("/status/replicas", 9);
    t.process
        .wait_metric("fedhub_autoscalers{reason=\"Active\"}", 1.0);
    assert!(t.process.metric("fedhub_rescales_total{direction=\"up\"}") >= Some(2.0));
    let explained = web.verb("explain").success();
    assert_has(
        &explained,
        "autoscaled to 9, between 2 and 12, to keep cpu at 50% of requests",
    );
    assert_has(&explained, "to 9 replicas, since cpu was at");
    let listed = t.hub.kubectl(&["get", "rsp", "-n", &t.ns]).success();
    let row = Vec::from_iter(listed.lines().last().unwrap().split_whitespace());
    assert_eq!(row[2..6], ["9", "2", "12", "Active"]);

    // A preview has the autoscaled total, and new limits apply to it.
    let diff = |most| {
        let spec = merged(
            spec(0),
            json!({"targetKind": "FederatedDeployment", "autoscale": {"maxReplicas": most}}),
        );
        let file = scratch_file(json!({
            "apiVersion": "scheduling.kubefed.io/v1alpha1", "kind": "ReplicaSchedulingPreference",
            "metadata": {"name": "web", "namespace": t.ns}, "spec": spec,
        }));
        t.hub.fedhub(&["diff", "-f", &file]).stdout
    };
    assert!(!diff(20).contains("/spec/replicas"));
    assert_has(&diff(6), "/spec/replicas: 3 -> 2");

    let versions = || [&preference, &web].map(|it| it.get()["metadata"]["resourceVersion"].take());
    let before = versions();
    load(450);
    outwait_readings();
    assert_eq!(versions(), before);

    // A reading among stopping Pods misses their share of the load, and no window smooths it here.
    preference.edit("autoscale: {minReplicas: 6}");
    preference.wait(is_current);
    let outage = Outage::begin(&t, &t.birch).noticed();
    let held = preference.wait_condition("Autoscaling", "False");
    assert_has(&condition(&held, "Autoscaling").to_string(), "birch");
    load(280);
    outwait_readings();
    assert_eq!(preference.get()["status"]["totalReplicas"], 9);
    outage.end();
    web.wait_running(&t, [2, 2, 2]);

    preference.edit(spec(300));
    preference.wait(is_current);
    web.ready();
    preference.wait_for("/status/replicas", 6);
    t.process.kill();
    load(10);
    let (before, audits) = (versions(), t.members().map(Kube::audit));
    t.process.restart(&[]);
    outwait_readings();
    assert_eq!(versions(), before);
    audits.iter().for_each(Audit::assert_quiet);

    t.process.kill();
    preference.restore();
    web.restore();
    t.process.restart(&[]);
    preference.wait_for("/status/totalReplicas", 6);
    web.ready();
    assert_eq!(web.across(&t, "/spec/replicas"), json!([2, 2, 2]));
}

#[test]
fn an_applications_autoscaler_is_the_hubs_while_its_workload_is_split() {
    let t = shared();
    let labels = json!({"app": "web"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "kiosk:1"}]}});
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let shop = t.hub.apply(json!({
        "kind": "FederatedApplication",
        "metadata": {"name": "shop"},
        "spec": {"placement": {"clusters": [{"name": "cedar"}]}, "resources": [
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
             "spec": {"selector": {"matchLabels": labels}, "template": pod}},
            {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"},
             "spec": {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 7}},
        ]},
    }));
    let copy = t.cedar.object("HorizontalPodAutoscaler", "web");
    t.cedar
        .object("Deployment", "web")
        .wait_for("/status/readyReplicas", 3);

    let spec = "{targetKind: Deployment, totalReplicas: 1, intersectWithClusterSelector: true}";
    let preference = prefer(&t.hub, "web", spec);
    copy.disappears();
    let status = preference.wait_for("/status/autoscale/maxReplicas", 7)["status"].take();
    assert_eq!(
        (&status["totalReplicas"], &status["selector"]),
        (&json!(3), &json!("app=web"))
    );
    assert_has(
        &shop.ready()["status"]["autoscaling"].to_string(),
        "to 3, between 3 and 7",
    );

    preference.delete();
    copy.appears();
}

#[test]
fn an_older_crd_that_drops_the_new_status_fields_does_not_make_the_hub_loop() {
    let t = exclusive();
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties";
    let crd = "replicaschedulingpreferences.scheduling.kubefed.io";
    let crd = t.hub.object("CustomResourceDefinition", crd);
    crd.patch(json!([{"op": "remove", "path": format!("{fields}/totalReplicas")}]));
    let only_cedar = "{totalReplicas: 2, clusters: {cedar: {weight: 1}}}";
    let preference = prefer(&t.hub, "web", only_cedar);
    deployment(&t.hub, "web", json!({})).wait_running(&t, [0, 0, 2]);
    preference.wait(|it| it["status"]["replicas"] == 2 && it["status"]["totalReplicas"].is_null());
    let writes = || {
        let audit = t.hub.audit();
        t.barrier();
        audit.writes().len()
    };
    eventually("the hub to fall silent", writes, |count| *count == 0);
}

/// The hub's cluster has controllers too, so that it can run an autoscaler.
#[test]
fn kubernetes_own_autoscaler_gives_the_same_answers_and_can_scale_from_the_hub() {
    let start = |name| move || start_cluster(ClusterSpec::new(unique(name)).nodes(1));
    let (hub, member) = std::thread::scope(|scope| {
        let member = scope.spawn(start("member"));
        let hub = start("hub")();
        hub.fedhub(&["install"]).success();
        (hub, member.join().unwrap())
    });
    let metrics = ServedMetrics::start(&[&hub, &member]);
    hub.system().join("member", &member);
    let _process = Hub::start(&hub, &[]);
    hub.federate_namespace("shop").propagated();
    let (hub, member) = (hub.within("shop"), member.within("shop"));
    let autoscaler = |cluster: &Kube, target: &Object, spec: Value| {
        let target = json!({"apiVersion": target.get()["apiVersion"], "kind": target.kind, "name": target.name});
        cluster.apply(json!({
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": target["name"]},
            "spec": merged(spec, json!({"scaleTargetRef": target})),
        }));
    };

    // As KEDA does it. The controller takes up to 30 s to learn of the new kinds.
    let queue = "{maxReplicas: 9, metrics: [{type: External, external: {
        metric: {name: queue}, target: {type: AverageValue, averageValue: '10'}}}]}";
    metrics.set_external("shop", "queue", 40);
    autoscaler(
        &hub,
        &deployment(&hub, "direct", json!({})),
        queue.into_value(),
    );
    autoscaler(
        &hub,
        &prefer(&hub, "split", "totalReplicas: 1"),
        queue.into_value(),
    );
    deployment(&hub, "split", json!({}));

    let mut rules = autoscale(0);
    let memory = "{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 100Mi}}}";
    rules["metrics"]
        .as_array_mut()
        .unwrap()
        .push(memory.into_value());
    let set = |load| ["ours", "theirs"].map(|name| metrics.set_load("shop", ("app", name), load));
    set(Load::total_cpu(90));
    prefer(&hub, "ours", json!({"autoscale": rules}));
    deployment(&hub, "ours", REQUESTS);
    deployment(
        &hub,
        "theirs",
        merged(REQUESTS.into_value(), "retainReplicas: true"),
    )
    .propagated();
    autoscaler(&member, &member.object("Deployment", "theirs"), rules);
    let hungry = Load {
        memory_mib_each: 150,
        ..Load::total_cpu(100)
    };
    // The third is within the tolerance, and the last is below the minimum.
    let steps =
        [(90, 2), (390, 8), (430, 8), (240, 5)].map(|(cpu, count)| (Load::total_cpu(cpu), count));
    let mut previous = 0;
    for (load, count) in steps
        .into_iter()
        .chain([(hungry, 12), (Load::total_cpu(10), 2)])
    {
        set(load);
        if std::mem::replace(&mut previous, count) == count {
            outwait_readings();
        }
        for name in ["theirs", "ours"] {
            let copy = member.object("Deployment", name);
            copy.wait(|it| {
                it["spec"]["replicas"] == count && it["status"]["readyReplicas"] == count
            });
        }
    }

    for name in ["direct", "split"] {
        member
            .object("Deployment", name)
            .wait_for("/status/readyReplicas", 4);
    }
    assert_eq!(hub.list("Pod"), [] as [Value; 0]);
}
