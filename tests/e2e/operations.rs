//! ClusterAdoption, NodeReload and EvacuationPlan, and the verbs that go with them.

mod adoption;
mod capacity;
mod evacuation;
mod fleet;
mod limits;
mod refusals;
mod reload;
mod restored;
mod verbs;

use std::ops::Deref;

use crate::harness::*;

const FINISHED: &str = "fedhub.io/finished";

/// An operation that is removed when the test ends, however it ends.
struct Owned(Object);

impl Deref for Owned {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.kube.request("DELETE", &self.path(), Value::Null);
        let _ = self.try_patch("metadata: {finalizers: null}");
    }
}

fn sample(path: &str) -> String {
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/samples");
    std::fs::read_to_string(format!("{samples}/{path}.yaml")).unwrap()
}

/// Waits until the present generation has finished in this phase, and returns its status.
#[track_caller]
fn ends(operation: &Object, phase: &str) -> Value {
    let mut ended = operation.wait(|it| {
        let status = &it["status"];
        status["observedGeneration"] == it["metadata"]["generation"]
            && (status["phase"] == "Completed" || status["phase"] == "Failed")
            && it["metadata"]["annotations"][FINISHED].is_string()
    });
    assert_eq!(ended["status"]["phase"], phase, "{:#}", ended["status"]);
    ended["status"].take()
}

/// Waits until the message of `Ready` has these words.
#[track_caller]
fn says(operation: &Object, words: &str) -> Value {
    operation.wait(|it| {
        (condition(it, "Ready")["message"].as_str()).is_some_and(|text| text.contains(words))
    })
}

/// Deletes an object and creates it again as a backup would: with a new UID and no status.
#[track_caller]
fn restore(object: &Object) {
    let backup = backup_of(object.get());
    object.delete().disappears();
    object.kube.create(backup);
}

#[track_caller]
fn wait_event(object: &Object, reason: &str) {
    let is_wanted = |event: &Value| {
        event["involvedObject"]["name"] == *object.name && event["reason"] == reason
    };
    eventually(
        reason,
        || object.kube.list("Event"),
        |all| all.iter().any(is_wanted),
    );
}

/// The spec of a Deployment whose Pods have the label `app: name`.
fn deployment(name: &str, replicas: u32) -> Value {
    let labels = json!({ "app": name });
    json!({
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "app", "image": "app:1"}]},
        },
    })
}

#[test]
fn a_hub_leaves_alone_what_is_switched_off_or_not_installed() {
    let system = fresh_cluster().system();
    system.fedhub(&["install"]).success();
    let crd = system.object(
        "CustomResourceDefinition",
        "clusteradoptions.coordination.ensure-stack.org",
    );
    crd.delete().disappears();
    let reload = system.apply(sample("operations/nodereload"));
    let plan = system.apply("{kind: EvacuationPlan, metadata: {name: empty}, spec: {}}");
    let hub = Hub::start(&system, &["--node-reloads=false"]);

    ends(&plan, "Completed");
    system.fedhub(&["install"]).success();
    let adoption = system.apply(sample("operations/clusteradoption"));
    adoption.wait_for("/status/phase", "Active");
    assert_eq!(reload.get()["status"], Value::Null);
    let log = hub.log();
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
}
