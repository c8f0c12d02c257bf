//! Ready-made objects and checks for the tests of how copies are written.

use crate::harness::*;
use crate::stock::{Federated, on, workload};

/// The JSON pointer to the first container of a Deployment or a Job.
pub const CONTAINER: &str = "/spec/template/spec/containers/0";
pub const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// Applies a `Federated<kind>`, on `ash` and `birch` unless `spec` has a placement.
#[track_caller]
pub fn author(t: &Test, kind: &str, name: &str, spec: impl Document) -> Object {
    let mut spec = spec.into_value();
    if spec["placement"].is_null() {
        spec["placement"] = on(&["ash", "birch"]);
    }
    let kind = format!("Federated{kind}");
    t.hub
        .apply(json!({ "kind": kind, "metadata": { "name": name }, "spec": spec }))
}

/// A Deployment with two replicas and most defaults left out.
pub fn deployment() -> Value {
    let selector = json!({ "matchLabels": { "app": "kiosk" } });
    let mut template = workload("Always", json!({ "replicas": 2, "selector": selector }));
    container(&mut template)["args"] = json!(["a", "b", "c"]);
    template
}

/// A FederatedDeployment of [`deployment`] with this drift policy, once it is propagated.
#[track_caller]
pub fn kiosk(t: &Test, name: &str, drift: &str) -> Object {
    let spec = json!({ "drift": drift, "template": deployment() });
    author(t, "Deployment", name, spec).landed()
}

#[track_caller]
pub fn container(workload: &mut Value) -> &mut Value {
    workload.pointer_mut(CONTAINER).unwrap()
}

/// Sets the value at a JSON pointer whose parent exists.
#[track_caller]
pub fn set<'a>(object: &'a Object, pointer: &str, value: impl Into<Value>) -> &'a Object {
    object.patch(json!([{ "op": "add", "path": pointer, "value": value.into() }]))
}

/// Sets a value in a federated object's template, with a pointer that is relative to the copy.
#[track_caller]
pub fn revise<'a>(federated: &'a Object, pointer: &str, value: impl Into<Value>) -> &'a Object {
    set(federated, &format!("/spec/template{pointer}"), value)
}

/// Makes these operations, for one cluster, all the overrides that the object has.
#[track_caller]
pub fn override_in<'a>(federated: &'a Object, cluster: &str, list: impl Document) -> &'a Object {
    let entry = json!({ "clusterName": cluster, "clusterOverrides": list.into_value() });
    set(federated, "/spec/overrides", json!([entry]))
}

/// The names in a federated object's `status.clusters`.
pub fn listed(federated: &Value) -> Vec<&str> {
    let entries = federated["status"]["clusters"].as_array().into_iter();
    entries
        .flatten()
        .flat_map(|it| it["name"].as_str())
        .collect()
}

/// The events recorded on an object.
#[track_caller]
pub fn events(object: &Object) -> Vec<Value> {
    let (mut events, uid) = (object.kube.list("Event"), object.uid());
    events.retain(|event| event["involvedObject"]["uid"] == uid);
    events
}

#[track_caller]
pub fn wait_event(object: &Object, reason: &str) -> Value {
    eventually_some(&format!("a {reason} event on {object:?}"), || {
        events(object).into_iter().find(|it| it["reason"] == reason)
    })
}

/// Fails if the hub, having caught up, goes on writing to members or to federated objects.
#[track_caller]
pub fn assert_goes_quiet(t: &Test) {
    t.barrier();
    let audits = [&t.hub, &t.ash, &t.birch, &t.cedar].map(Kube::audit);
    t.barrier();
    let mut writes: Vec<_> = audits.iter().flat_map(Audit::writes).collect();
    // Events wait in a queue of their own, which the barrier does not pass through.
    writes.retain(|write| write.resource != "events");
    assert!(writes.is_empty(), "the hub wrote: {writes:#?}");
}

/// Fails if a restart makes the hub write anything at all for this test's objects.
#[track_caller]
pub fn assert_restart_is_silent(t: &Exclusive) {
    assert_goes_quiet(t);
    t.process.kill();
    let audits = [&t.hub, &t.ash, &t.birch, &t.cedar].map(Kube::audit);
    t.process.restart(&[]);
    t.barrier();
    t.barrier();
    for audit in &audits {
        audit.assert_quiet();
    }
}

/// Sends a request whose body and answer stay text. A body is a merge patch.
#[track_caller]
pub fn send_text(cluster: &Kube, method: &str, path: &str, body: String) -> String {
    let request = http::Request::builder().method(method).uri(path);
    let request = request.header("content-type", "application/merge-patch+json");
    let request = request.body(body.into_bytes()).unwrap();
    block_on(cluster.client.request_text(request)).unwrap()
}

/// Every state that an object has been in since it was `earlier`, which must not be its last.
#[track_caller]
pub fn history(object: &Object, earlier: &Value) -> Vec<Value> {
    let version = |state: &Value| state["metadata"]["resourceVersion"].clone();
    let (path, last) = (object.path(), version(&object.get()));
    let (collection, name) = path.rsplit_once('/').unwrap();
    let watch = format!(
        "{collection}?watch=true&timeoutSeconds=1&fieldSelector=metadata.name%3D{name}\
         &resourceVersion={}",
        version(earlier).as_str().unwrap()
    );
    let replay = || -> Vec<_> {
        let lines = send_text(&object.kube, "GET", &watch, String::new());
        let state = |line| serde_json::from_str::<Value>(line).unwrap()["object"].take();
        lines.lines().map(state).collect()
    };
    eventually("the history to be replayed", replay, |states| {
        states.iter().any(|state| version(state) == last)
    })
}
