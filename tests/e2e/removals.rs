//! With default settings, nothing goes that nobody meant to delete.

mod contents;
mod data;
mod doubts;
mod etcd_restore;
mod finalizer;

use crate::harness::*;
use crate::stock::is_labelled;

/// Waits until the hub has let go of `copy`, and checks that it is not being deleted.
#[track_caller]
fn wait_released(copy: &Object) {
    let found = copy.wait(|it| !is_labelled(it));
    assert_eq!(found["metadata"]["deletionTimestamp"], Value::Null);
}

/// Waits for the event that says why a copy of `object` stays, and returns its text.
#[track_caller]
fn release_event(hub: &Kube, object: &Object) -> String {
    eventually_some("a Released event", || {
        let is_it = |event: &Value| {
            event["reason"] == "Released" && event["involvedObject"]["name"] == *object.name
        };
        let mut events = hub.request("GET", "/api/v1/events", Value::Null).unwrap();
        let events: Vec<Value> = serde_json::from_value(events["items"].take()).unwrap();
        Some(events.into_iter().find(is_it)?["message"].to_string())
    })
}

/// A claim that the hub did not make.
#[track_caller]
fn local_claim(member: &Kube, name: &str, owners: Value) -> Object {
    let spec = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    member.create(json!({
        "kind": "PersistentVolumeClaim",
        "metadata": { "name": name, "ownerReferences": owners },
        "spec": spec.into_value(),
    }))
}
