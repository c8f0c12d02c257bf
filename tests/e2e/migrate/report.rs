//! The report, and that the hub then does what it said.

use fedhub_api::keys::MANAGED_LABEL;
use fedhub_api::{ApiResource, FederatedTypeConfigSpec, Scope, Switch};

use super::simulation::*;
use super::wait_marked;
use crate::harness::*;
use crate::stock::{CRD, CustomType};

/// Adds a type whose names break the convention, as KubeSphere's do.
fn enable_notification_configs(kubefed: &KubeFed) {
    let kind = |group, version, kind, plural| {
        ApiResource::new(group, version, kind, plural, Scope::Cluster)
    };
    let mut spec = FederatedTypeConfigSpec::default();
    spec.propagation = Switch::Enabled;
    spec.target_type = kind("notification.example", "v2beta2", "Config", "configs");
    spec.federated_type = kind(
        "types.kubefed.io",
        "v1beta2",
        "FederatedNotificationConfig",
        "federatednotificationconfigs",
    );
    CustomType::new(spec.target_type.clone(), spec.federated_type.clone())
        .serve_in(&kubefed.member);
    kubefed.enable(&spec);
}

fn prefer_replicas(shop: &Kube) -> [Object; 2] {
    let kind = "ReplicaSchedulingPreference";
    let crd = shop.object(CRD, "replicaschedulingpreferences.scheduling.kubefed.io");
    let spec = json!({ "targetKind": "FederatedDeployment", "totalReplicas": 3, "clusters": { "gone": { "weight": -1 } } });
    let preference = json!({ "kind": kind, "metadata": { "name": "spare" }, "spec": spec });
    [crd, shop.create(preference)]
}

/// The member is reached, through a credential plugin, as someone who may only read ConfigMaps.
fn what_a_member_withholds_is_unchecked(kubefed: &KubeFed) {
    let rules = "[{apiGroups: [''], resources: [configmaps], verbs: [get, list]},
        {apiGroups: [''], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}]";
    let (mut kubeconfig, token) = limited_login(&kubefed.system, rules);
    let api_version = "client.authentication.k8s.io/v1";
    let status = json!({ "token": token });
    let credential = scratch_file(
        json!({ "apiVersion": api_version, "kind": "ExecCredential", "status": status }),
    );
    let exec = json!({ "apiVersion": api_version, "command": "cat", "args": [credential] });
    kubeconfig["users"][0]["user"] = json!({ "exec": exec });
    kubefed.system.join_with(MEMBER, &kubeconfig);

    let report = kubefed.report();
    assert_eq!(report["unchecked"].as_array().unwrap().len(), 1);
    assert_eq!(report["copies"], json!([]));
    let plugin = format!("--allow-credential-plugin=cat {credential}");
    let text = kubefed.migrate(&[&plugin]).success();
    for expected in [
        "east: cannot list secrets: Forbidden (403)",
        "east: cannot try the write to configmaps shop/noted: Forbidden (403)",
        "add --yes --accept-changes",
    ] {
        assert!(text.contains(expected), "{text}");
    }
    kubefed.system.join(MEMBER, &kubefed.member);
}

const EXPECTED: &str = r#"
    - {name: noted, resource: configmaps, outcome: Update, differences: [
        {op: add, path: /metadata/annotations/example.test~1team, to: fruit}]}
    - {name: web, resource: deployments.apps, outcome: Update, differences: [
        {op: replace, path: /spec/revisionHistoryLimit, from: 3, to: 10},
        {op: remove, path: /spec/template/spec/containers/0/env, from: [{name: OLD, value: x}]}]}
    - {name: key, resource: secrets, outcome: Update, differences: [
        {op: replace, path: /data/word}]}
    - {name: doomed, resource: configmaps, outcome: Delete}
    - {name: local, resource: configmaps, outcome: Adopt, differences: [
        {op: replace, path: /data/apple, from: '9', to: '3'}]}
    - {name: missing, resource: configmaps, outcome: Create}
    - {name: moved, resource: configmaps, outcome: RemovalHeld}
    - {name: frozen, resource: configmaps, outcome: Blocked, code: UpdateFailed}
    - {name: odd, resource: configmaps, outcome: Blocked, code: ApplyOverridesFailed}
    - {name: own, resource: configmaps, outcome: Blocked, code: ManagedLabelFalse}
    - {name: stray, resource: configmaps, outcome: Stray}"#;

#[test]
fn the_hub_does_what_the_report_said() {
    let cluster = fresh_cluster();
    let types = ["namespaces", "configmaps", "deployments.apps", "secrets"];
    let kubefed = KubeFed::install(&cluster, &cluster, "Cluster", &types);
    enable_notification_configs(&kubefed);
    let shop = kubefed.propagate("Namespace", "shop", json!({})).1.kube;
    let apples = json!({ "data": { "apple": "3" } });
    let price_list = |name| kubefed.propagate("ConfigMap", name, apples.clone());

    let noted = "{metadata: {annotations: {example.test/team: fruit}}, data: {apple: '3'}}";
    let (_, noted) = kubefed.propagate("ConfigMap", "noted", noted);
    let mut older = workload(1);
    older["spec"]["revisionHistoryLimit"] = 3.into();
    older["spec"]["template"]["spec"]["containers"][0]["env"] =
        "[{name: OLD, value: x}]".into_value();
    let web = kubefed.copy("Deployment", "web", &older);
    web.patch("{metadata: {labels: {theirs: kept}}, spec: {paused: true}}");
    kubefed.federated("FederatedDeployment", "web", &workload(1));
    let (key, _) = kubefed.propagate("Secret", "key", "stringData: {word: sesame}");
    key.patch("spec: {template: {stringData: {word: barley}}}");
    let doomed = price_list("doomed");
    doomed.0.delete();
    let (_, local) = price_list("local");
    local.label(MANAGED_LABEL, Value::Null);
    local.patch("data: {apple: '9'}");
    let missing = price_list("missing").1;
    missing.delete();
    let moved = price_list("moved");
    moved.0.patch("spec: {placement: {clusters: []}}");
    let frozen = price_list("frozen");
    frozen.1.patch("immutable: true");
    frozen.0.patch("spec: {template: {data: {apple: '4'}}}");
    let overrides = json!([{
        "clusterName": MEMBER,
        "clusterOverrides": [{ "path": "/kind", "value": "a" }, { "path": "data", "value": "a" }],
    }]);
    let odd = price_list("odd").0;
    odd.patch(json!({ "spec": { "overrides": overrides } }));
    price_list("own").1.label(MANAGED_LABEL, "false");
    let stray = kubefed.copy("ConfigMap", "stray", &apples);
    let mail = json!({ "metadata": { "creationTimestamp": null }, "spec": { "to": "ops" } });
    let mail_copy = kubefed.copy("Config", "mail", &mail);
    let mail = kubefed.federated("FederatedNotificationConfig", "mail", &mail);
    mail.patch("spec: {tier: gold}");
    let [preference_crd, preference] = prefer_replicas(&shop);
    let is_upgraded = || {
        preference_crd.get()["spec"]
            .to_string()
            .contains("failoverAfter")
    };
    assert!(!is_upgraded());
    let preferred = preference.get()["spec"].take();
    let left_alone = [&stray, &moved.1];
    let untouched = super::versions(&left_alone);
    what_a_member_withholds_is_unchecked(&kubefed);
    // A pause must hide nothing from the report.
    let config = kubefed.system.object("KubeFedConfig", "kubefed");
    config.annotate("fedhub.io/paused", "true");
    let [controller, ..] = kubefed.deploy("");

    let report = kubefed.report();

    let mut copies = report["copies"].clone();
    for copy in copies.as_array_mut().unwrap() {
        let copy = copy.as_object_mut().unwrap();
        assert_eq!(copy.remove("cluster").unwrap(), MEMBER);
        assert_eq!(copy.remove("namespace").unwrap(), "shop");
        assert_eq!(copy.remove("message").is_some(), copy.contains_key("code"));
    }
    assert_eq!(copies, EXPECTED.into_value(), "{report:#}");
    assert_eq!(report["unchangedCopies"], 2);
    assert_eq!(report["needsAcceptance"], true);
    let warnings = report["warnings"].as_array().unwrap();
    let reasons: Vec<_> = warnings.iter().map(|it| &it["reason"]).collect();
    assert_eq!(reasons, ["InvalidValue"; 3]);
    let demand = "the upgraded CRD would reject spec.clusters.gone.weight: must be at least 0";
    assert_eq!(warnings[2]["message"], demand);
    let yaml = kubefed.migrate(&["-o", "yaml"]).success();
    assert_eq!(yaml.as_str().into_value(), report);

    let refused = kubefed.migrate(&["--yes"]);
    let text = refused.stdout.clone();
    assert!(refused.failure().contains("add --accept-changes"));
    assert!(
        text.contains("~ /spec/revisionHistoryLimit: 3 -> 10"),
        "{text}"
    );
    assert!(
        text.contains("clusterOverrides[1].path: must match ^/"),
        "{text}"
    );
    for secret in ["sesame", "c2VzYW1l", "barley", "YmFybGV5"] {
        assert!(!text.contains(secret) && !yaml.contains(secret), "{text}");
    }
    assert_eq!(controller.get()["spec"]["replicas"], 2);

    let mut spec = web.get()["spec"].take();
    kubefed.migrate(&["--yes", "--accept-changes"]).success();
    assert!(is_upgraded());
    assert_eq!(preference.get()["spec"], preferred);
    config.annotate("fedhub.io/paused", Value::Null);
    let _hub = Hub::start(&cluster, &[]);

    spec["revisionHistoryLimit"] = 10.into();
    let container = spec["template"]["spec"]["containers"][0].as_object_mut();
    container.unwrap().remove("env");
    assert_eq!(wait_marked(&web)["spec"], spec);
    noted.wait_for("/metadata/annotations/example.test~1team", "fruit");
    local.wait_for("/data/apple", "3");
    missing.appears();
    doomed.1.disappears();
    moved.0.wait_code(MEMBER, "RemovalHeld");
    frozen.0.wait_code(MEMBER, "UpdateFailed");
    assert_eq!(frozen.1.get()["data"], apples["data"]);
    odd.wait_code(MEMBER, "ApplyOverridesFailed");
    assert_eq!(wait_marked(&mail_copy)["spec"]["to"], "ops");
    mail.patch("spec: {drift: Report}");
    let mail = mail.propagated();
    assert_eq!(
        [&mail["spec"]["tier"], &mail["spec"]["drift"]],
        ["gold", "Report"]
    );
    assert_eq!(super::versions(&left_alone), untouched);
    let again = json!({
        "kind": odd.kind,
        "metadata": { "name": "again" },
        "spec": { "overrides": overrides },
    });
    assert_eq!(shop.try_apply(again).unwrap_err().code, 422);
}
