//! Members, and the hub's own API server, that are slow, lacking or away.

use crate::harness::*;
use crate::stock::{
    CustomType, Federated, PRICE, assert_nothing_deleted, assert_says, federate, price_list,
    reroute, workload,
};

/// More objects than a member is sent at once, so that a shared pool would be used up.
const BACKLOG: usize = 40;

/// Gives birch a backlog, and checks that ash and cedar are served while birch has not failed yet.
fn overtake_birch(t: &Test) -> Vec<Object> {
    let create = |_| price_list(&t.hub, &unique("prices"), &["ash", "birch"]);
    let backlog: Vec<_> = (0..BACKLOG).map(create).collect();
    for object in &backlog {
        object.wait_code("ash", "");
    }
    t.barrier_on(&[&t.ash, &t.cedar]);
    assert_eq!(
        condition(&t.cluster("birch").get(), "Ready")["status"],
        "True"
    );
    backlog
}

#[test]
fn a_frozen_member_delays_no_other() {
    let t = exclusive();
    t.birch.freeze();

    let backlog = overtake_birch(&t);
    backlog[BACKLOG - 1].wait_code("birch", "Pending");

    t.birch.resume();
    backlog.iter().for_each(|object| _ = object.propagated());
}

#[test]
fn a_throttling_member_delays_no_other() {
    let t = exclusive();
    let proxy = reroute(&t, &t.birch);
    proxy.intercept(|method, _| (method != "GET").then_some(Fault::RetryAfter(1)));

    let backlog = overtake_birch(&t);
    assert!(t.birch.list("ConfigMap").is_empty());

    proxy.intercept(|_, _| None);
    backlog.iter().for_each(|object| _ = object.propagated());
}

#[test]
fn a_member_that_lacks_the_api_fails_alone_and_catches_up() {
    let t = exclusive();
    let sprockets = CustomType::sprockets();
    sprockets.serve_in(&t.ash);
    sprockets.define_on(&t.hub);
    sprockets.enable_on(&t.hub);

    let template = json!({ "spec": { "teeth": 12 } });
    let cog = federate(
        &t.hub,
        "FederatedSprocket",
        "cog",
        &["ash", "birch"],
        template,
    );
    cog.copy_at(&t.ash).wait_for("/spec/teeth", 12);
    t.process.restart(&[]);
    cog.patch("spec: {template: {spec: {teeth: 13}}}");
    cog.copy_at(&t.ash).wait_for("/spec/teeth", 13);
    assert_says(
        &cog.wait_code("birch", "CachedRetrievalFailed"),
        "sprockets",
    );

    sprockets.serve_in(&t.birch);
    cog.copy_at(&t.birch).wait_for("/spec/teeth", 13);
    assert!(entry(&cog.propagated(), "cedar").is_null());
}

fn kiosk(t: &Test) -> Object {
    let spec = json!({ "replicas": 2, "selector": { "matchLabels": { "app": "kiosk" } } });
    let kiosk = federate(
        &t.hub,
        "FederatedDeployment",
        "kiosk",
        &[],
        workload("Always", spec),
    );
    kiosk.patch(
        "spec: {placement: {clusters: null, clusterSelector: {matchLabels: {ring: early}}}}",
    );
    kiosk.landed()
}

#[test]
fn a_disconnected_cluster_stops_counting_as_ready() {
    let t = exclusive();
    t.config().patch(
        "spec: {featureGates: [{name: RawResourceStatusCollection, configuration: Enabled}]}",
    );
    t.type_config("deployments.apps")
        .patch("spec: {statusCollection: Enabled}");
    let kiosk = kiosk(&t);
    let ready = |object: &Value, name| entry(object, name)["remoteStatus"]["readyReplicas"] == 2;
    let both_ready = |object: &Value| ready(object, "ash") && ready(object, "birch");
    for member in [&t.ash, &t.birch] {
        kiosk
            .copy_at(member)
            .patch_status("{replicas: 2, readyReplicas: 2}");
    }
    kiosk.wait(both_ready);

    t.birch.stop();
    t.cluster("birch").wait_condition("Ready", "False");
    assert!(kiosk.wait_code("birch", "ClusterNotReady")["remoteStatus"].is_null());
    assert!(ready(&kiosk.wait_condition("Propagation", "False"), "ash"));

    t.birch.resume();
    t.cluster("birch").wait_condition("Ready", "True");
    kiosk.wait(both_ready);
    kiosk.propagated();
}

#[test]
fn a_cluster_that_comes_back_is_updated_and_loses_nothing() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    let edits = [
        (prices, PRICE, json!("9")),
        (kiosk(&t), "/spec/replicas", json!(5)),
    ];
    let uids = || {
        edits
            .each_ref()
            .map(|(object, ..)| object.copy_at(&t.ash).uid())
    };
    let (before, audits) = (uids(), [t.ash.audit()]);

    t.ash.stop();
    t.cluster("ash").wait_condition("Ready", "False");
    for (object, path, value) in &edits {
        let patch = json!([{ "path": path, "value": value }]);
        object.patch(json!({ "spec": { "overrides": [{ "clusterName": "ash", "clusterOverrides": patch }] } }));
        object.wait_code("ash", "ClusterNotReady");
    }
    t.process.restart(&[]);
    t.ash.resume();

    for (object, path, value) in &edits {
        object.copy_at(&t.ash).wait_for(path, value.clone());
        object.propagated();
    }
    t.barrier();
    assert_eq!(uids(), before);
    assert_nothing_deleted(&audits);
}

#[test]
fn the_hub_outlives_its_own_api_server() {
    let t = exclusive();
    let [edited, drifted, idle] =
        ["edited", "drifted", "idle"].map(|name| price_list(&t.hub, name, &["ash"]).landed());
    let audits = t.members().map(Kube::audit);

    t.hub.stop();
    drifted.copy_at(&t.ash).patch("data: {apple: free}");
    assert_eq!(t.process.http_get("/healthz").0, 200);
    t.hub.resume();

    edited.reprice("4").propagated();
    drifted.copy_at(&t.ash).wait_for(PRICE, "3");
    t.process.wait_ready();
    t.barrier();
    assert_nothing_deleted(&audits);
    assert!(audits[0].writes_to("configmaps", &idle.name).is_empty());
}
