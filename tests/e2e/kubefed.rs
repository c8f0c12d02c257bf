//! The hub on KubeFed's CRDs, which drop the status fields that fedhub adds.

mod samples;

use fedhub_api::keys::MANAGED_LABEL;

use crate::harness::*;
use crate::jobs::finish;
use crate::stock::{CRD, Federated, federate, price_list, wait_controller, workload};

/// Where, beneath a status schema, fedhub adds which fields.
const ADDED: [(&str, &str); 4] = [
    ("", "default"),
    (
        "/properties",
        "message strayCopies heldRemovals capacity replicas readyReplicas placementHash schedule rollout released clusterUID",
    ),
    (
        "/properties/clusters/items/properties",
        "message finished finishedSpec health healthMessage replicas readyReplicas neededBy kept movedHere deselectedByEdit fingerprint heldFor",
    ),
    (
        "/properties/conditions/items/properties",
        "message observedGeneration",
    ),
];

fn documents(yaml: &str) -> Vec<Value> {
    let mut all: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    all.retain(Value::is_object);
    all
}

fn create_all(cluster: &Kube, documents: Vec<Value>) {
    for document in documents {
        let object = cluster.create(document);
        if object.kind == CRD {
            object.wait_condition("Established", "True");
        }
    }
}

fn prune(crd: &mut Value) {
    let is_cluster = crd["spec"]["names"]["kind"] == "KubeFedCluster";
    let added = ADDED.into_iter();
    for (parent, field) in
        added.flat_map(|(parent, all)| all.split(' ').map(move |it| (parent, it)))
    {
        let path = format!("/spec/versions/0/schema/openAPIV3Schema/properties/status{parent}");
        // A KubeFedCluster's conditions have always had a message.
        if let Some(Value::Object(fields)) = crd.pointer_mut(&path)
            && !(is_cluster && field == "message")
        {
            fields.remove(field);
        }
    }
}

/// Checks that the hub writes nothing, neither as it runs nor after a restart. `retried` names
/// a resource whose failing writes are rightly tried again.
#[track_caller]
fn assert_settled(process: &Hub, hub: &Kube, members: &[(&str, &Kube)], retried: &str) {
    hub.barrier_through("settled", members);
    let clusters = members.iter().map(|(_, member)| *member).chain([hub]);
    let audits: Vec<_> = clusters.map(Kube::audit).collect();
    let on_hub = hub.audit();

    hub.barrier_through("settled", members);
    process.restart(&[]);
    hub.barrier_through("settled", members);

    let mut writes: Vec<_> = audits.iter().flat_map(Audit::all_writes).collect();
    writes.retain(|write| write.resource != retried);
    assert!(writes.is_empty(), "the hub wrote: {writes:#?}");
    let mut probes = on_hub.requests();
    probes.retain(|request| request.resource == "kubefedclusters" && request.is_write());
    assert!(probes.len() <= 3 * members.len(), "{probes:#?}");
}

#[test]
fn pruned_status_fields_do_not_make_the_hub_loop() {
    let hub = fresh_cluster();
    let mut installation = documents(&hub.fedhub(&["install", "-o", "yaml"]).success());
    installation
        .iter_mut()
        .filter(|it| it["kind"] == CRD)
        .for_each(prune);
    create_all(&hub, installation);
    let system = hub.system();
    system.speed_up_probes();
    let home = system.join("home", &hub);
    let process = Hub::start(&hub, &[]);

    // Each of these has something to say in a field that is dropped.
    let shop = hub.federate_namespace("shop").landed().kube;
    let stray = json!({ "name": "stray", "labels": { MANAGED_LABEL: "true" } });
    shop.create(json!({ "kind": "ConfigMap", "metadata": stray }));
    let ingresses = system.object("FederatedTypeConfig", "ingresses.networking.k8s.io");
    let disabled = wait_controller(
        ingresses.patch("spec: {propagation: Disabled}"),
        "NotRunning",
    );
    let healthy = price_list(&shop, "healthy", &["home", "unknown"]).propagated();
    let failing = price_list(&shop, "failing", &["home"]);
    failing.patch(
        "spec: {overrides: [{clusterName: home, clusterOverrides: [{path: /no/such, value: 1}]}]}",
    );
    let failure = failing.wait_code("home", "ApplyOverridesFailed");
    let tally = federate(
        &shop,
        "FederatedJob",
        "tally",
        &["home"],
        workload("Never", json!({})),
    )
    .landed();
    finish(&tally.copy_at(&hub), "Complete");

    assert_settled(&process, &hub, &[("home", &hub)], "none");

    for holder in [&disabled, &failure, condition(&healthy, "Propagation")] {
        assert!(holder["message"].is_null(), "not pruned: {holder}");
    }
    assert!(home.get()["status"]["strayCopies"].is_null());
    assert_eq!(entry(&tally.get(), "home"), &json!({ "name": "home" }));

    let note = shop.apply(
        "{kind: Deployable, metadata: {name: note}, spec: {placement: {deployers: [{name: home}]},
          hybridtemplates: [{template: {apiVersion: v1, kind: ConfigMap}}]}}",
    );
    note.wait_condition("Ready", "True");
    hub.barrier_through("settled", &[("home", &hub)]);
    let audit = shop.audit();
    hub.barrier_through("settled", &[("home", &hub)]);
    assert!(audit.writes_to("deployables", "note").is_empty());
    assert!(note.get()["status"]["placementHash"].is_null());
}

/// For some seconds after a CRD's upgrade, a watch can still be served by the old schema.
#[test]
fn a_status_that_only_looked_pruned_is_written_once() {
    let t = exclusive();
    price_list(&t.hub, "prices", &["ash"]).propagated();
    let proxy = Proxy::to(&t.hub);
    proxy.intercept(|_, path| {
        let is_list = path.contains("/federatedconfigmaps?");
        is_list.then_some(Fault::Without(&["message", "placementHash"]))
    });
    let audit = t.hub.audit();
    let writes = || audit.writes_to("federatedconfigmaps", "prices").len();

    t.process
        .restart(&["--kubeconfig", &scratch_file(proxy.kubeconfig())]);

    eventually("the status to be written", writes, |count| *count > 0);
    t.barrier();
    assert_eq!(writes(), 1);
}
