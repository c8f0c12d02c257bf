//! Specs that make no sense, and CRDs that cannot hold the hub's decisions.

use super::kit::*;
use crate::harness::*;
use crate::stock::{CRD, Federated, PRICE, assert_says};

#[test]
fn a_senseless_field_is_named_and_touches_no_member() {
    let t = shared();
    let cases = [
        ("placement: {tolerations: [{value: a}]}", "tolerations"),
        ("placement: {spreadBy: region}", "maxClusters"),
        ("placement: {failoverAfter: 1s}", "maxClusters"),
        ("rollout: {stages: [{name: a}, {name: a}]}", "stages"),
        (
            "rollout: {stages: [{name: a, maxParallel: 0}]}",
            "maxParallel",
        ),
        (
            "rollout: {stages: [{name: a, maxParallel: lots}]}",
            "maxParallel",
        ),
    ];
    for (index, (fault, field)) in cases.into_iter().enumerate() {
        let prices = config_map(&t.hub, &format!("prices-{index}"), "{}").landed();
        prices.edit(merged(fault.into_value(), "template: {data: {apple: '4'}}"));
        let stalled = prices.wait_condition("Stalled", "True");
        assert_says(condition(&stalled, "Ready"), field);
        assert_eq!(prices.across(&t, PRICE), json!(["3", "3", "3"]));
        prices.delete().disappears();
    }
}

#[test]
fn a_preference_for_a_kind_without_replicas_moves_nothing() {
    let t = shared();
    let prices = config_map(&t.hub, "prices", placed(&["ash"])).landed();
    let audits = t.members().map(Kube::audit);

    let preference = prefer(
        &t.hub,
        "prices",
        "{targetKind: FederatedConfigMap, totalReplicas: 3}",
    );

    preference.wait_condition("Scheduled", "False");
    t.barrier();
    audits.iter().for_each(Audit::assert_quiet);
    prices.propagated();
}

/// Removes fields, given as `part/field`, from a CRD's schema.
fn prune(hub: &Kube, crd: &str, fields: &[&str]) {
    let remove = |field: &&str| {
        let field = field
            .replace('/', "/properties/")
            .replace("clusters/", "clusters/items/")
            .replace("conditions/", "conditions/items/");
        let path = format!("/spec/versions/0/schema/openAPIV3Schema/properties/{field}");
        json!({ "op": "remove", "path": path })
    };
    hub.object(CRD, crd)
        .patch(Value::from_iter(fields.iter().map(remove)));
}

#[test]
fn on_crds_like_kubefeds_a_split_works_quietly_and_a_taint_is_refused() {
    let t = exclusive_with_pods();
    prune(
        &t.hub,
        "kubefedclusters.core.kubefed.io",
        &["spec/taints", "status/capacity", "status/heldRemovals"],
    );
    for plural in ["federatednamespaces", "federateddeployments"] {
        let added = [
            "status/schedule",
            "status/placementHash",
            "status/clusters/health",
            "status/conditions/message",
        ];
        prune(&t.hub, &format!("{plural}.types.kubefed.io"), &added);
    }
    (t.hub
        .object(CRD, "replicaschedulingpreferences.scheduling.kubefed.io"))
    .patch("[{op: remove, path: /spec/versions/0/subresources}]");
    let preference = prefer(&t.hub, "kiosk", "{totalReplicas: 3, rebalance: true}");
    let kiosk = deployment(&t.hub, "kiosk", "{}");
    kiosk.wait_running(&t, [1, 1, 1]);
    preference.edit("clusters: {ash: {weight: 1}}");
    kiosk.wait_running(&t, [3, 0, 0]);
    assert!(kiosk.ready()["status"]["schedule"].is_null());

    assert_settled(&t);
    let audit = t.hub.audit();
    outwait_removals(&t);
    audit.assert_quiet();
    assert_has(
        &t.hub.fedhub(&["cordon", "ash"]).failure(),
        "fedhub install",
    );
}
