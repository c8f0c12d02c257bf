//! `fedhub migrate`: replacing KubeFed under running Pods, and going back.

mod refusals;
mod report;
mod simulation;

use fedhub_api::keys::{HUB_ANNOTATION, SYNC_FINALIZER};
use fedhub_sandbox::ClusterSpec;

use self::simulation::*;
use crate::harness::*;

const TYPES: [&str; 6] = [
    "namespaces",
    "configmaps",
    "deployments.apps",
    "jobs.batch",
    "secrets",
    "services",
];

fn versions(objects: &[&Object]) -> Vec<Value> {
    let version = |object: &&Object| object.get()["metadata"]["resourceVersion"].take();
    objects.iter().map(version).collect()
}

fn wait_marked(copy: &Object) -> Value {
    copy.wait(|it| it["metadata"]["annotations"][HUB_ANNOTATION].is_string())
}

fn wait_yielding(hub: &Hub) {
    let yields = |(_, metrics): &(u16, String)| metrics.contains("\nfedhub_kubefed_running 1");
    eventually("the hub to yield", || hub.http_get("/metrics"), yields);
}

/// The UIDs of the ReplicaSets, and of the Pods of the Deployment.
fn workload_uids(shop: &Kube) -> Vec<Value> {
    let all = ["ReplicaSet", "Pod"]
        .iter()
        .flat_map(|kind| shop.list(kind));
    all.filter(|it| it["metadata"]["labels"]["app"] == "web")
        .map(|it| it["metadata"]["uid"].clone())
        .collect()
}

#[test]
fn a_takeover_replaces_nothing_and_can_be_undone() {
    let member = start_cluster(ClusterSpec::new(unique("pods")).nodes(1));
    let kubefed = KubeFed::install(&fresh_cluster(), &member, "Cluster", &TYPES);
    let mut template = workload(2);
    template["spec"]["minReadySeconds"] = 1.into();
    let shop = kubefed.propagate("Namespace", "shop", json!({}));
    let web = kubefed.propagate("Deployment", "web", template);
    let prices = kubefed.propagate("ConfigMap", "prices", "data: {apple: '3', pear: '4'}");
    let door = "spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}";
    let door = kubefed.propagate("Service", "door", door);
    let key = kubefed.propagate("Secret", "key", "stringData: {word: sesame}");
    let tally =
        "spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}";
    let tally = kubefed.propagate("Job", "tally", tally);
    let pairs = [&shop, &web, &prices, &door, &key, &tally];
    web.1.wait_for("/status/readyReplicas", 2);
    let essence = || {
        let of = |(federated, copy): &(Object, Object)| {
            let (federated, copy) = (federated.get(), copy.get());
            let uids = [&federated, &copy].map(|it| &it["metadata"]["uid"]);
            json!([uids, federated["spec"], copy["spec"], copy["data"]])
        };
        (pairs.map(of), workload_uids(&web.1.kube))
    };
    let before = essence();
    assert_eq!(before.1.len(), 3);
    let [controller, server, validating, mutating] = kubefed.deploy("");
    let leader = kubefed.lead("ConfigMap");
    let hub = Hub::spawn(&kubefed.system, &[]);
    wait_yielding(&hub);

    let watched = [&controller, &validating, &prices.0, &prices.1, &door.1];
    let untouched = versions(&watched);
    let report = kubefed.report();
    assert_eq!(report["copies"], json!([]));
    assert_eq!(report["unchecked"], json!([]));
    assert_eq!(report["warnings"], json!([]));
    assert_eq!(report["unchangedCopies"], pairs.len());
    let steps = report["steps"].as_array().unwrap();
    let mut actions: Vec<_> = steps.iter().map(|step| &step["action"]).collect();
    assert_eq!(
        actions.len(),
        2 + 1 + 2 + (1 + TYPES.len()) + (4 + TYPES.len())
    );
    actions.dedup();
    assert_eq!(
        actions,
        ["ScaleDown", "AwaitLock", "Delete", "Keep", "Upgrade"]
    );
    assert_eq!(versions(&watched), untouched);
    let config = kubefed.system.object("KubeFedConfig", "kubefed");
    assert!(config.get()["spec"]["syncController"].is_null());

    kubefed.migrate(&["--yes"]).success();

    let adoption = config.get()["spec"]["syncController"]["adoptResources"].take();
    assert_eq!(adoption, "Enabled");
    for setting in [
        config,
        kubefed.system.object("FederatedTypeConfig", "secrets"),
    ] {
        let annotations = setting.get()["metadata"]["annotations"].take();
        assert_eq!(annotations["kustomize.toolkit.fluxcd.io/prune"], "disabled");
    }

    drop(leader);
    assert_eq!(server.get()["spec"]["replicas"], 0);
    assert!(!validating.exists() && !mutating.exists());
    for (federated, copy) in pairs {
        wait_marked(copy);
        federated.propagated();
    }
    web.1
        .wait(|it| it["status"]["observedGeneration"] == it["metadata"]["generation"]);
    assert_eq!(essence(), before);
    // Only the types that KubeFed had are federated.
    assert_eq!(
        kubefed.system.list("FederatedTypeConfig").len(),
        TYPES.len()
    );

    (prices.0).patch("spec: {template: {data: {pear: null}}}");
    (web.0).patch("spec: {template: {spec: {minReadySeconds: null}}}");
    prices.1.wait_for("/data", json!({ "apple": "3" }));
    web.1.wait_for("/spec/minReadySeconds", Value::Null);

    let count = &controller.get()["metadata"]["annotations"]["fedhub.io/replicas-before-migration"];
    assert_eq!(count, "2");
    controller.patch("spec: {replicas: 2}");
    go_back_and_forth(&kubefed, &hub, &prices, &web);
    assert_eq!(workload_uids(&web.1.kube), before.1);
}

/// KubeFed runs again on what fedhub has left, and is then taken over once more.
fn go_back_and_forth(
    kubefed: &KubeFed,
    hub: &Hub,
    prices: &(Object, Object),
    web: &(Object, Object),
) {
    let _leader = kubefed.lead("ConfigMap");
    wait_yielding(hub);
    let audit = kubefed.member.audit();

    let template = json!({ "data": { "apple": "5", "plum": "6" } });
    (prices.0).patch(json!({ "spec": { "template": template } }));
    put_copy(&prices.1, &template);
    put_copy(&web.1, &workload(2));
    put_status(&prices.0);
    assert_eq!(prices.1.get()["data"], template["data"]);
    let (late, _) = kubefed.propagate("ConfigMap", "late", "data: {fig: '1'}");
    assert_eq!(
        web.0.get()["metadata"]["finalizers"],
        json!([SYNC_FINALIZER])
    );
    put(late.delete(), "", |mut object| {
        object["metadata"]["finalizers"] = json!([]);
        object
    });
    assert!(!late.exists());
    put_core_statuses(&kubefed.system);
    assert_eq!(audit.all_writes().len(), 0);

    prices.1.annotate(HUB_ANNOTATION, Value::Null);
    kubefed.migrate(&["--yes"]).success();
    wait_marked(&prices.1);
    (prices.0).patch("spec: {template: {data: {plum: null}}}");
    prices.1.wait_for("/data", json!({ "apple": "5" }));
}

fn put_core_statuses(system: &Kube) {
    let cluster = system.object("KubeFedCluster", MEMBER);
    put(&cluster, "/status", |mut cluster| {
        cluster["spec"]["proxyURL"] = "".into();
        cluster["status"] = "
            conditions:
            - type: Offline
              status: 'True'
              reason: ClusterNotReachable
              message: cluster is not reachable
              lastProbeTime: '2022-08-10T09:00:00Z'"
            .into_value();
        cluster
    });
    let type_config = system.object("FederatedTypeConfig", "configmaps");
    put(&type_config, "/status", |mut config| {
        config["status"] = "
            observedGeneration: 1
            propagationController: Running
            statusController: NotRunning"
            .into_value();
        config
    });
}
