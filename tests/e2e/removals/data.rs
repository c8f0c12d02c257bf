//! Whether data would go with a copy is asked of the member, and the brake sees every removal.

use super::{local_claim, wait_released};
use crate::harness::*;
use crate::scheduling::brake::{LOW_LIMIT, lists, wait_clear, wait_held};
use crate::scheduling::kit::{Scheduled, outwait_removals, prefer, say, workload};
use crate::stock::{
    CustomType, Federated, assert_nothing_deleted, assert_says, reroute_hub, wait_controller,
};

const EARLY: &str = "placement: {clusterSelector: {matchLabels: {ring: early}}}";

fn claim_templates() -> Value {
    let spec = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    json!([{ "metadata": { "name": "data" }, "spec": spec.into_value() }])
}

#[test]
fn a_mistyped_label_takes_neither_a_database_nor_its_namespace() {
    let t = exclusive();
    say(&t, "enable statefulsets.apps");
    let namespace = t.federated_namespace();
    let in_eu = "placement: {clusterSelector: {matchLabels: {region: eu}}}";
    namespace.edit(in_eu);
    namespace.copy_at(&t.birch).finalize_namespace();
    let mut spec = in_eu.into_value();
    spec["template"] = json!({ "spec": { "volumeClaimTemplates": claim_templates() } });
    let database = workload(&t.hub, "FederatedStatefulSet", "db", spec).landed();
    let volume = t.cedar.object("PersistentVolumeClaim", "data-db-0");
    volume.appears();
    let audits = [t.cedar.audit()];

    t.cluster("cedar").label("region", "ue");

    wait_held(&t, "cedar", &[database.clone(), namespace.clone()]);
    outwait_removals(&t);
    assert_nothing_deleted(&audits);

    // Even an approval does not take the claim, whose type is not enabled.
    say(&t, "approve cedar");
    database.copy_at(&t.cedar).disappears();
    wait_released(&namespace.copy_at(&t.cedar));
    assert_eq!(volume.get()["metadata"]["deletionTimestamp"], Value::Null);
}

#[test]
fn data_counts_although_the_template_has_none_under_the_new_labels() {
    let t = exclusive();
    say(&t, "enable statefulsets.apps");
    let patch =
        json!({ "op": "add", "path": "/spec/volumeClaimTemplates", "value": claim_templates() });
    let mut spec = EARLY.into_value();
    let selector = spec["placement"]["clusterSelector"].clone();
    spec["overrides"] = json!([{ "clusterSelector": selector, "clusterOverrides": [patch] }]);
    let database = workload(&t.hub, "FederatedStatefulSet", "db", spec).landed();
    let audits = t.members().map(Kube::audit);

    t.cluster("ash").label("ring", "erly");

    wait_held(&t, "ash", &[database]);
    assert_nothing_deleted(&audits);
}

#[test]
fn a_custom_resource_is_data_only_where_it_owns_a_claim() {
    let t = exclusive();
    let sprockets = CustomType::sprockets();
    sprockets.serve_in(&t.ash);
    sprockets.serve_in(&t.birch);
    sprockets.define_on(&t.hub);
    wait_controller(&sprockets.enable_on(&t.hub), "Running");
    let mut spec = EARLY.into_value();
    spec["template"] = json!({ "spec": { "teeth": 12 } });
    let body = json!({ "kind": "FederatedSprocket", "metadata": { "name": "db" }, "spec": spec });
    let database = t.hub.apply(body).landed();
    let uid = database.copy_at(&t.ash).uid();
    let owner =
        json!({ "apiVersion": "example.test/v1", "kind": "Sprocket", "name": "db", "uid": uid });
    local_claim(&t.ash, "data", json!([owner]));
    let audits = [t.ash.audit()];

    t.cluster("ash").label("ring", "erly");
    wait_held(&t, "ash", std::slice::from_ref(&database));
    t.cluster("ash").label("ring", "early");
    wait_clear(&t, "ash");
    assert_nothing_deleted(&audits);

    t.cluster("birch").label("ring", "erly");
    database.copy_at(&t.birch).disappears();
}

#[test]
fn no_removal_passes_the_brake_while_a_type_cannot_be_listed() {
    let t = exclusive();
    let proxy = reroute_hub(&t, &[]);
    let list = lists(&t, 1).remove(0);
    let audits = t.members().map(Kube::audit);
    proxy.intercept(|_, path| {
        path.contains("/federatedreplicasets?")
            .then_some(Fault::Status(403))
    });
    proxy.expire_watches();
    wait_controller(&t.type_config("replicasets.apps"), "NotRunning");

    t.cluster("ash").label("ring", "late");

    assert_says(&list.wait_code("ash", "RemovalHeld"), "cannot count");
    assert_nothing_deleted(&audits);
    proxy.intercept(|_, _| None);
    list.wait_holders(&t, &["birch"]);
}

fn deploy(t: &Test, name: &str, template: Value) -> Object {
    t.hub.apply(json!({
        "kind": "Deployable",
        "metadata": { "name": name },
        "spec": {
            "placement": { "deployerLabels": { "matchLabels": { "ring": "early" } } },
            "hybridtemplates": [{ "template": template }],
        },
    }))
}

#[track_caller]
fn wait_copy_held(deployable: &Object, cluster: &str) {
    let deployer = format!("{SYSTEM_NAMESPACE}/{cluster}");
    deployable.wait(|it| it["status"]["perDeployerStatus"][&deployer]["copies"][0]["held"] == true);
}

#[test]
fn editing_a_deployables_template_does_not_take_a_relabelling_past_the_brake() {
    let t = exclusive();
    let note = |text| json!({ "apiVersion": "v1", "kind": "ConfigMap", "data": { "text": text } });
    let names = ["one", "two", "three"];
    for name in names {
        deploy(&t, name, note("old")).wait_condition("Ready", "True");
    }
    let audits = t.members().map(Kube::audit);

    t.process.kill();
    t.cluster("ash").label("ring", "erly");
    let edited = names.map(|name| deploy(&t, name, note("new")));
    t.process.restart(&LOW_LIMIT);

    edited.iter().for_each(|it| wait_copy_held(it, "ash"));
    assert_nothing_deleted(&audits);
    let preview = t.hub.fedhub(&["diff", "--live", "-o", "json"]).stdout;
    let changes = &serde_json::from_str::<Value>(&preview).unwrap()["changes"];
    let said = |it: &Value| format!("{} {} {}", it["action"], it["cluster"], it["name"]);
    let said = Vec::from_iter(changes.as_array().unwrap().iter().map(said));
    assert_eq!(
        said,
        ["one", "three", "two"].map(|it| format!(r#""remove" "ash" "{it}""#))
    );
    say(&t, "approve ash");
    for name in names {
        t.ash.object("ConfigMap", name).disappears();
    }
}

#[test]
fn a_deployables_leftover_is_judged_by_what_the_member_has() {
    let t = exclusive();
    say(&t, "enable statefulsets.apps");
    let mut template = crate::stock::workload(
        "Always",
        json!({
            "selector": { "matchLabels": { "app": "kiosk" } },
            "volumeClaimTemplates": claim_templates(),
        }),
    );
    (template["apiVersion"], template["kind"]) = ("apps/v1".into(), "StatefulSet".into());
    let database = deploy(&t, "db", template);
    let deployer = format!("{SYSTEM_NAMESPACE}/ash");
    t.ash.object("StatefulSet", "db").appears();
    database.wait(|it| {
        it["status"]["perDeployerStatus"][&deployer]["copies"][0]["fingerprint"].is_string()
    });
    let audits = t.members().map(Kube::audit);

    t.cluster("ash").label("ring", "erly");

    wait_copy_held(&database, "ash");
    assert_nothing_deleted(&audits);
}

#[test]
fn a_namespace_with_data_keeps_its_one_cluster_through_a_mistyped_label() {
    let t = exclusive();
    say(&t, "enable statefulsets.apps");
    let name = format!("{}-one", t.ns);
    let spec = "placement: {clusterSelector: {matchLabels: {ring: early}}, maxClusters: 1}";
    let namespace = t.hub.create_namespace(&name).apply(json!({
        "kind": "FederatedNamespace",
        "metadata": { "name": name },
        "spec": spec.into_value(),
    }));
    let chosen = namespace.propagated()["status"]["schedule"]["chosen"].take();
    let cluster = chosen[0].as_str().unwrap();
    let claims = json!({ "template": { "spec": { "volumeClaimTemplates": claim_templates() } } });
    let database = workload(&namespace.kube, "FederatedStatefulSet", "db", claims).landed();

    t.cluster(cluster).label("ring", "erly");
    wait_held(&t, cluster, std::slice::from_ref(&database));
    outwait_removals(&t);
    assert_eq!(database.holders(&t), [cluster]);

    t.cluster(cluster).label("ring", "early");
    wait_clear(&t, cluster);
    database.propagated();
    assert_eq!(
        namespace.propagated()["status"]["schedule"]["chosen"],
        chosen
    );
    assert_eq!(database.holders(&t), [cluster]);
}

#[test]
fn a_split_database_keeps_its_shares_through_a_mistyped_label() {
    let t = exclusive();
    say(&t, "enable statefulsets.apps");
    let split =
        "{targetKind: FederatedStatefulSet, totalReplicas: 4, intersectWithClusterSelector: true}";
    prefer(&t.hub, "db", split);
    let mut spec = EARLY.into_value();
    spec["template"] = json!({ "spec": { "volumeClaimTemplates": claim_templates() } });
    let database = workload(&t.hub, "FederatedStatefulSet", "db", spec).landed();
    database.wait_across(&t, "/spec/replicas", json!([2, 2, null]));
    let audits = t.members().map(Kube::audit);

    t.cluster("ash").label("ring", "erly");
    wait_held(&t, "ash", std::slice::from_ref(&database));
    t.cluster("ash").label("ring", "early");
    wait_clear(&t, "ash");

    database.propagated();
    t.barrier();
    audits.iter().for_each(Audit::assert_quiet);
}
