//! FederatedTypeConfigs and the KubeFedConfig decide, live, what is propagated.

use fedhub_api::keys::{SYNC_FINALIZER, TYPE_CONFIG_FINALIZER};
use fedhub_api::{ApiResource, Scope};

use crate::harness::*;
use crate::stock::{
    CustomType, Federated, PRICE, assert_nothing_deleted, assert_says, federate, price_list,
    wait_controller,
};

#[test]
fn a_type_is_enabled_disabled_and_deleted_live() {
    let t = exclusive();
    let sprockets = CustomType::sprockets();
    sprockets.serve_in(&t.ash);
    let type_config = sprockets.enable_on(&t.hub);
    assert_says(
        &wait_controller(&type_config, "NotRunning"),
        "federatedsprockets",
    );
    sprockets.define_on(&t.hub);
    wait_controller(&type_config, "Running");
    assert_eq!(
        type_config.get()["metadata"]["finalizers"],
        json!([TYPE_CONFIG_FINALIZER])
    );
    let cog = federate(
        &t.hub,
        "FederatedSprocket",
        "cog",
        &["ash"],
        json!({ "teeth": 12 }),
    )
    .landed();
    let copy = cog.copy_at(&t.ash);

    type_config.patch("spec: {propagation: Disabled}");
    assert_says(&wait_controller(&type_config, "NotRunning"), "Disabled");
    let audit = t.ash.audit();
    cog.patch("spec: {template: {teeth: 13}}");
    t.barrier();
    audit.assert_quiet();

    type_config.patch("spec: {propagation: Enabled}");
    wait_controller(&type_config, "Running");
    copy.wait_for("/teeth", 13);

    let audit = t.ash.audit();
    type_config.delete().disappears();
    cog.delete();
    t.barrier();
    audit.assert_quiet();
    assert_eq!(cog.get()["metadata"]["finalizers"], json!([SYNC_FINALIZER]));

    sprockets.enable_on(&t.hub);
    cog.disappears();
    assert!(!copy.exists());
}

#[test]
fn names_come_from_the_type_config_and_the_spec_is_never_written() {
    let t = exclusive();
    let kind = |group, version, kind, plural| {
        ApiResource::new(group, version, kind, plural, Scope::Cluster)
    };
    let configs = CustomType::new(
        kind("notification.example.test", "v2beta2", "Config", "configs"),
        kind(
            "types.kubefed.io",
            "v1beta2",
            "FederatedNotificationConfig",
            "federatednotificationconfigs",
        ),
    );
    configs.serve_in(&t.ash);
    configs.define_on(&t.hub);
    configs.enable_on(&t.hub);

    let template = json!({ "metadata": { "creationTimestamp": null }, "spec": { "port": 25 } });
    let mail = federate(
        &t.hub,
        "FederatedNotificationConfig",
        "mail",
        &["ash"],
        template,
    );

    assert_eq!(mail.propagated()["metadata"]["generation"], 1);
    let copy = t.ash.object("Config", "mail");
    assert_eq!(copy.get()["spec"]["port"], 25);
    mail.delete().disappears();
    assert!(!copy.exists());
}

#[test]
fn a_cluster_scoped_type_needs_no_federated_namespace() {
    let t = shared();
    let rules = json!([{ "apiGroups": [""], "resources": ["pods"], "verbs": ["get"] }]);
    let template = json!({ "rules": rules });
    let name = format!("{}-reader", t.ns);
    let role = federate(&t.hub, "FederatedClusterRole", &name, &["ash"], template).landed();
    assert_eq!(role.copy_at(&t.ash).get()["rules"], rules);

    role.move_to(&["birch"]).propagated();
    assert!(!role.copy_at(&t.ash).exists() && role.copy_at(&t.birch).exists());

    role.delete().disappears();
    assert!(!role.copy_at(&t.birch).exists());
}

#[test]
fn the_push_reconciler_gate_and_the_namespace_type_stop_propagation() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let (config_maps, audits) = (t.type_config("configmaps"), t.members().map(Kube::audit));
    let gate = |state| {
        let gates = json!([{ "name": "PushReconciler", "configuration": state }]);
        t.config()
            .patch(json!({ "spec": { "featureGates": gates } }));
    };

    gate("Disabled");
    assert_says(
        &wait_controller(&config_maps, "NotRunning"),
        "PushReconciler",
    );
    prices.reprice("4");
    t.process.restart(&[]);
    // An answer to a later edit shows that the new process has been at work.
    let secrets = t.type_config("secrets");
    wait_controller(
        secrets.patch("spec: {statusCollection: Enabled}"),
        "NotRunning",
    );
    audits.iter().for_each(Audit::assert_quiet);
    gate("Enabled");
    prices.copy_at(&t.ash).wait_for(PRICE, "4");

    // A disabled namespace type still places what is in namespaces; a deleted one does not.
    let namespaces = t.type_config("namespaces");
    wait_controller(
        namespaces.patch("spec: {propagation: Disabled}"),
        "NotRunning",
    );
    prices.reprice("5").copy_at(&t.ash).wait_for(PRICE, "5");
    namespaces.delete().disappears();
    assert_says(&wait_controller(&config_maps, "NotRunning"), "namespaces");
    assert_nothing_deleted(&audits);
}

#[test]
fn a_namespaced_hub_keeps_to_its_own_namespace() {
    // Its own member, so that one audit log shows both sides.
    let cluster = fresh_cluster();
    cluster
        .fedhub(&["install", "--scope", "Namespaced"])
        .success();
    let (system, audit) = (cluster.system(), cluster.audit());
    system.join("home", &cluster);
    let outside = price_list(
        &cluster.federate_namespace("shop").kube,
        "prices",
        &["home"],
    );
    let role = federate(
        &cluster,
        "FederatedClusterRole",
        "reader",
        &["home"],
        json!({}),
    );
    let _hub = Hub::start(&cluster, &[]);

    let prices = price_list(&system, "prices", &["home"]).landed();
    assert!(prices.copy_at(&cluster).exists());
    for name in ["namespaces", "clusterroles.rbac.authorization.k8s.io"] {
        wait_controller(&system.object("FederatedTypeConfig", name), "NotRunning");
    }
    federate(
        &system,
        "FederatedNamespace",
        SYSTEM_NAMESPACE,
        &[],
        json!({}),
    );
    prices.copy_at(&cluster).disappears();

    assert!(!outside.copy_at(&cluster).exists() && !role.copy_at(&cluster).exists());
    let mut beyond = audit.requests();
    beyond.retain(|it| {
        let describes_cluster = ["", "nodes", "customresourcedefinitions"].contains(&&*it.resource)
            || it.uri == "/api/v1/namespaces/kube-system";
        it.user == HUB_USER
            && it.namespace != SYSTEM_NAMESPACE
            && (it.is_write() || !describes_cluster)
    });
    assert!(beyond.is_empty(), "{beyond:#?}");
}
