//! Installing over CRDs that are there already.

use super::{CRD, fedhub_in, with_crds};
use crate::harness::*;

/// A namespaced CRD with two versions, of which `v2` is stored, and these fields in `spec`.
fn old_crd(cluster: &Kube, kind: &str, group: &str, fields: Value) -> Object {
    let spec = json!({ "type": "object", "properties": fields });
    let schema = json!({ "openAPIV3Schema": { "type": "object", "properties": { "spec": spec } } });
    let version =
        |name| json!({ "name": name, "served": true, "storage": name == "v2", "schema": schema });
    let plural = format!("{}s", kind.to_lowercase());
    let crd = cluster.create(json!({
        "kind": CRD,
        "metadata": { "name": format!("{plural}.{group}"), "labels": { "vendor": "acme" } },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": { "kind": kind, "plural": plural, "shortNames": [format!("{plural}-alias")] },
            "versions": [version("v1"), version("v2")],
        },
    }));
    crd.wait_condition("Established", "True");
    crd
}

fn enable(system: &Kube, kind: &str, group: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let type_ = |group, kind, plural| json!({ "group": group, "version": "v1", "kind": kind, "pluralName": plural, "scope": "Namespaced" });
    system.apply(json!({
        "kind": "FederatedTypeConfig",
        "metadata": { "name": "widgets.acme.example" },
        "spec": {
            "propagation": "Enabled",
            "targetType": type_("acme.example", "Widget", "widgets"),
            "federatedType": type_(group, kind, &plural),
        },
    }));
}

#[test]
fn a_custom_type_gains_our_fields_and_loses_none() {
    let system = with_crds();
    let open = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let fields = json!({
        "template": open,
        "placement": open,
        "overrides": { "type": "array", "items": open },
        "retainReplicas": { "type": "boolean" },
        "colour": { "type": "string" },
    });
    let crd = old_crd(&system, "Spread", "old.example", fields);
    let spec = json!({
        "colour": "red",
        "retainReplicas": true,
        "placement": { "clusters": [{ "name": "ash", "weight": 2 }] },
        // Admitted before the upgrade, which must not make the object impossible to change.
        "overrides": [{ "clusterName": "ash", "clusterOverrides": [{ "path": "/kind" }, { "path": "x" }] }],
    });
    let object =
        system.create(json!({ "kind": "Spread", "metadata": { "name": "one" }, "spec": spec }));
    enable(&system, "Spread", "old.example");

    let output = fedhub_in(&system, "install").success();

    assert!(output.contains("/spreads.old.example upgraded"), "{output}");
    object.wait_for("/status/observedGeneration", -1);
    assert_eq!(object.get()["spec"], spec);
    object.patch("{metadata: {finalizers: [old.example/hold]}, spec: {drift: Report}}");
    object.patch_status("observedGeneration: 2");
    assert_eq!(object.get()["spec"]["drift"], "Report");
    let crd = crd.get();
    assert_eq!(crd["metadata"]["labels"]["vendor"], "acme");
    assert_eq!(crd["spec"]["names"]["shortNames"], json!(["spreads-alias"]));
    assert_eq!(crd["status"]["storedVersions"], json!(["v2"]));
    let again = fedhub_in(&system, "install").success();
    assert!(again.contains("/spreads.old.example unchanged"), "{again}");
}

#[test]
fn a_type_config_cannot_have_an_unrelated_crd_rewritten() {
    let system = with_crds();
    let crd = old_crd(
        &system,
        "Ledger",
        "bank.example",
        json!({ "sum": { "type": "integer" } }),
    );
    let before = crd.get()["spec"].clone();
    enable(&system, "Ledger", "bank.example");

    let output = fedhub_in(&system, "install").success();

    assert!(output.contains("/ledgers.bank.example skipped"), "{output}");
    assert_eq!(crd.get()["spec"], before);
}

#[test]
fn deleting_the_category_in_a_namespace_reaches_nothing_outside_it() {
    let hub = fresh_cluster();
    hub.fedhub(&["install"]).success();
    for type_ in ["priorityclasses", "storageclasses"] {
        hub.fedhub(&["enable", type_]).success();
    }
    let shop = hub.create_namespace("shop");
    let wide = ["ClusterRole", "PriorityClass", "StorageClass"];
    for kind in wide.into_iter().chain(["ConfigMap"]) {
        shop.apply(format!(
            "{{kind: Federated{kind}, metadata: {{name: one}}, spec: {{template: {{}}}}}}"
        ));
    }
    let doomed = || {
        let args = [
            "delete",
            "fedhub",
            "--all",
            "--dry-run=server",
            "-o",
            "name",
        ];
        Vec::from_iter(shop.kubectl(&args).success().lines().map(str::to_owned))
    };
    let own = ["federatedconfigmap.types.kubefed.io/one"];
    assert_eq!(doomed(), own);

    // As an earlier release left them: ours, an enabled type's, and one whose type is gone.
    let earlier = [
        "clusteradoptions.coordination.ensure-stack.org",
        "federatedclusterroles.types.kubefed.io",
        "federatedpriorityclasses.types.kubefed.io",
        "federatedstorageclasses.types.kubefed.io",
    ];
    let crds = earlier.map(|name| hub.object(CRD, name));
    for crd in &crds {
        crd.patch("spec: {names: {categories: [acme, fedhub]}}");
    }
    let disabled = hub
        .system()
        .object("FederatedTypeConfig", "storageclasses.storage.k8s.io");
    disabled.delete().disappears();
    eventually("the earlier category", doomed, |all| all.len() == 4);

    hub.fedhub(&["install"]).success();
    eventually("the narrower category", doomed, |all| *all == own);
    for crd in &crds {
        assert_eq!(crd.get()["spec"]["names"]["categories"], json!(["acme"]));
    }
}

#[test]
fn a_name_that_is_taken_is_reported() {
    let cluster = fresh_cluster();
    let squatter = old_crd(&cluster, "Squatter", "types.kubefed.io", json!({}));
    squatter.patch("spec: {names: {shortNames: [fdeploy]}}");
    squatter.wait_for("/status/acceptedNames/shortNames/0", "fdeploy");

    let refusal = cluster.fedhub(&["install"]).failure();

    assert!(
        refusal.contains("\"fdeploy\" is already in use"),
        "{refusal}"
    );
}
