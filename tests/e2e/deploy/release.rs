//! A release's life on real clusters.

use fedhub_api::keys::{HUB_ANNOTATION, PAUSED_ANNOTATION};
use fedhub_sandbox::ClusterSpec;

use super::workout::{federate, workout};
use super::{CHART, CRD, helm_on, rights};
use crate::harness::*;

#[test]
fn from_an_empty_cluster_to_an_upgrade_and_an_uninstall() {
    let system = start_cluster(ClusterSpec::new(unique("helm")).nodes(2)).system();
    let install = format!("install fedhub {CHART} --create-namespace --wait");
    helm_on(&system, &install).success();
    assert_eq!(system.list("FederatedTypeConfig").len(), 10);
    let budget = system.object("PodDisruptionBudget", "fedhub");
    budget.wait_for("/status/currentHealthy", 2);
    budget.wait_for("/status/disruptionsAllowed", 1);

    let shop = system.federate_namespace("shop").kube;
    let hub = workout(&system, &shop);
    let (kept, copy) = federate(&shop, "ConfigMap", "{}");
    rights::check_hub(&system);
    rights::check_tenants(&system);

    let config = system.object("KubeFedConfig", "kubefed");
    config.patch("spec: {syncController: {adoptResources: Disabled}}");
    assert!(config.get()["metadata"]["annotations"][HUB_ANNOTATION].is_string());
    let jobs = system.object("FederatedTypeConfig", "jobs.batch");
    jobs.patch("spec: {propagation: Disabled}");
    let secrets = system.object("FederatedTypeConfig", "secrets");
    secrets.delete().disappears();
    let before = users_state(&system, &[&kept, &copy]);

    // The upgrade ends only if its new Pods are admitted.
    let namespace = system.object("Namespace", &system.ns);
    namespace.label("pod-security.kubernetes.io/enforce", "restricted");
    let upgrade = format!("upgrade fedhub {CHART} --set log.level=debug --wait");
    helm_on(&system, &upgrade).success();
    let deployment = system.object("Deployment", "fedhub");
    deployment.wait_for("/status/observedGeneration", 2);
    deployment.wait_for("/status/updatedReplicas", 2);
    assert_eq!(users_state(&system, &[&kept, &copy]), before);

    helm_on(&system, "uninstall fedhub").success();
    deployment.disappears();
    assert_eq!(users_state(&system, &[&kept, &copy]), before);

    drop(hub);
    config.delete();
    let notes = helm_on(&system, &format!("install fedhub {CHART}")).success();
    assert!(notes.contains("annotate kubefedconfig kubefed"), "{notes}");
    let annotations = config.get()["metadata"]["annotations"].take();
    assert_eq!(annotations[PAUSED_ANNOTATION], "true");
}

#[test]
fn a_namespaced_release_takes_over_from_fedhub_install() {
    let system = fresh_cluster().within("team");
    let install = ["--kubefed-namespace=team", "install", "--scope=Namespaced"];
    system.fedhub(&install).success();
    let before = users_state(&system, &[]);

    let install = format!("install fedhub {CHART}");
    let refusal = helm_on(&system, &install).failure();
    assert!(refusal.contains("--set scope=Namespaced"), "{refusal}");
    helm_on(&system, &format!("{install} --set scope=Namespaced")).success();
    assert_eq!(users_state(&system, &[]), before);

    workout(&system, &system);
    rights::assert_confined(&system);
}

#[test]
fn migrated_crds_keep_their_fields_and_fedhub_install_upgrades_them() {
    let system = fresh_cluster().system();
    system.fedhub(&["install"]).success();
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    let (vendors, ours) = (format!("{fields}/colour"), format!("{fields}/drift"));
    let crd = system.object(CRD, "federatedjobs.types.kubefed.io");
    let outdate = json!([{ "op": "remove", "path": ours }]);
    crd.patch(json!([{ "op": "add", "path": vendors, "value": { "type": "string" } }]));
    crd.patch(outdate.clone())
        .patch("metadata: {annotations: null}");
    system.fedhub(&["migrate", "--yes"]).success();

    let rule = r#"{"apiGroups":["acme.example"],"resources":["*"],"verbs":["watch"]}"#;
    let install = format!("install fedhub {CHART} --set-json rbac.extraRules=[{rule}]");
    // Helm 4 would replace the schema, and with it drop stored fields, were it not for the conflict.
    let refusal = helm_on(&system, &install).failure();
    assert!(refusal.contains(".spec.versions"), "{refusal}");
    helm_on(&system, &format!("{install} --skip-crds")).success();
    rights::wait_allowed(&system, &rights::account(&system), "watch a.acme.example");

    crd.patch(outdate);
    system.fedhub(&["install"]).success();
    helm_on(&system, &format!("upgrade fedhub {CHART}")).success();
    let crd = crd.get();
    assert!(crd.pointer(&vendors).and(crd.pointer(&ours)).is_some());
    let annotations = &crd["metadata"]["annotations"];
    assert_eq!(annotations["helm.sh/resource-policy"], "keep");
}

/// What no Helm command may change: the CRDs, the settings, the members and these objects.
fn users_state(system: &Kube, objects: &[&Object]) -> Vec<Value> {
    let kinds = [
        CRD,
        "KubeFedConfig",
        "FederatedTypeConfig",
        "KubeFedCluster",
    ];
    let listed = kinds.into_iter().flat_map(|kind| system.list(kind));
    let summary = |object: Value| {
        let fields = [
            "name",
            "uid",
            "generation",
            "annotations",
            "deletionTimestamp",
        ];
        json!(fields.map(|field| &object["metadata"][field]))
    };
    let named = objects.iter().map(|object| object.get());
    listed.chain(named).map(summary).collect()
}
