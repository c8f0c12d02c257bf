//! Clearing up after a test. None of it relies on the hub under test to delete anything.

use std::collections::BTreeMap;

use fedhub_api::keys::MANAGED_LABEL;
use fedhub_api::operations::RELOAD_ANNOTATION;
use serde_json::{Value, json};

use super::test::BARRIER_NAMESPACE;
use super::world::World;
use super::{Kube, Object, Refusal};

const CRD: &str = "CustomResourceDefinition";
const SETTINGS: [&str; 4] = [
    "Secret",
    "KubeFedConfig",
    "KubeFedCluster",
    "FederatedTypeConfig",
];

const PLAN_GROUPS: [&str; 5] = [
    "clusterresources.instaclustr.com",
    "coordination.ensure-stack.org",
    "core.hybridapp.io",
    "golem.spot-os.io",
    "scheduling.kubefed.io",
];

/// What may keep Pods in a member, or stand in the way of evicting them.
const WORKLOADS: [&str; 7] = [
    "PodDisruptionBudget",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "Job",
    "Pod",
];

/// A hub cluster's CRDs and the content of its system namespace, by kind and name.
pub(super) struct Baseline(BTreeMap<&'static str, BTreeMap<String, Value>>);

impl Baseline {
    pub fn of(hub: &Kube) -> Self {
        let kinds = SETTINGS.into_iter().chain([CRD]);
        Self(
            kinds
                .map(|kind| (kind, snapshot(&hub.system(), kind)))
                .collect(),
        )
    }
}

/// Removes the federated objects, and their copies, whose namespace or name begins with `prefix`.
pub(super) fn clear(world: &World, prefix: &str) {
    // The next test needs the barrier's namespace again.
    let is_doomed = |namespace: &str, name: &str| {
        name != BARRIER_NAMESPACE && (namespace.starts_with(prefix) || name.starts_with(prefix))
    };
    let hub_kinds = world.hub.discover();
    // Plans go first, so that none reacts to the rest going.
    for (kind, served) in &hub_kinds {
        if PLAN_GROUPS.contains(&served.resource.group.as_str()) {
            remove_matching(&world.hub, kind, "", is_doomed);
        }
    }
    let mut targets: Vec<_> = hub_kinds
        .keys()
        .filter_map(|kind| kind.strip_prefix("Federated"))
        .filter(|target| *target != "TypeConfig")
        .collect();
    targets.sort_by_key(|target| *target == "Namespace");
    for target in &targets {
        remove_matching(&world.hub, &format!("Federated{target}"), "", is_doomed);
    }
    remove_matching(&world.hub, "ControllerRevision", "", is_doomed);
    let copies = format!("?labelSelector={MANAGED_LABEL}%3Dtrue");
    for cluster in world.members.iter().chain([&world.hub]) {
        let served = cluster.discover();
        for target in &targets {
            if served.contains_key(*target) {
                remove_matching(cluster, target, &copies, is_doomed);
            }
        }
    }
    for member in world.members.iter().filter(|it| it.server.runs_pods()) {
        for kind in WORKLOADS {
            remove_matching(member, kind, "", |namespace, _| is_doomed(namespace, ""));
        }
    }
}

/// Brings back the world as it was first started, with a new hub process.
pub(super) fn restore(world: &World) {
    world.process.kill();
    world.hub.resume();
    world.members.iter().for_each(Kube::resume);
    clear(world, "");
    for member in &world.members {
        put_back(member, CRD, &BTreeMap::new());
        for node in member.list("Node") {
            let name = node["metadata"]["name"].as_str().unwrap();
            (member.object("Node", name)).patch(json!({
                "metadata": { "annotations": { RELOAD_ANNOTATION: null } },
                "spec": { "unschedulable": null, "taints": null },
            }));
        }
    }
    for kind in [CRD].into_iter().chain(SETTINGS) {
        put_back(&world.hub.system(), kind, &world.baseline.0[kind]);
    }
    world.process.restart(&[]);
}

fn put_back(cluster: &Kube, kind: &str, wanted: &BTreeMap<String, Value>) {
    let found = snapshot(cluster, kind);
    for (name, _) in found
        .iter()
        .filter(|(name, it)| wanted.get(*name) != Some(it))
    {
        let object = cluster.object(kind, name);
        if kind == CRD {
            // Its finalizer deletes the custom resources, which would otherwise come back with it.
            let crd = object.get();
            let custom_kind = crd["spec"]["names"]["kind"].as_str().unwrap();
            if cluster.discover().contains_key(custom_kind) {
                remove_matching(cluster, custom_kind, "", |_, _| true);
            }
            unless_gone(object.try_delete());
        } else {
            remove(&object);
        }
        object.disappears();
    }
    for (_, body) in wanted
        .iter()
        .filter(|(name, it)| found.get(*name) != Some(it))
    {
        let object = cluster.create(body.clone());
        if kind == CRD {
            object.wait_condition("Established", "True");
        }
    }
}

/// The objects of a kind, without what servers and controllers add.
fn snapshot(cluster: &Kube, kind: &str) -> BTreeMap<String, Value> {
    let essence = |mut object: Value| {
        let name = object["metadata"]["name"].as_str().unwrap().to_owned();
        let kept = ["name", "labels", "annotations", "deletionTimestamp"];
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| kept.contains(&key.as_str()));
        object.as_object_mut().unwrap().remove("status");
        object["kind"] = kind.into();
        (name, object)
    };
    cluster.list(kind).into_iter().map(essence).collect()
}

fn remove_matching(
    cluster: &Kube,
    kind: &str,
    query: &str,
    is_doomed: impl Fn(&str, &str) -> bool,
) {
    let path = cluster.kind(kind).path(None) + query;
    for item in unless_gone(cluster.items(&path)) {
        let [namespace, name] =
            ["namespace", "name"].map(|key| item["metadata"][key].as_str().unwrap_or_default());
        if is_doomed(namespace, name) {
            remove(&cluster.within(namespace).object(kind, name));
        }
    }
}

fn remove(object: &Object) {
    if object.kind == "Namespace" {
        // It is only disowned: without controllers its contents would outlast it, and nothing in a
        // namespace that is gone can be changed.
        let disown = json!({ "metadata": { "labels": { MANAGED_LABEL: null } } });
        unless_gone(object.try_patch(disown));
        return;
    }
    let answer = unless_gone(object.try_delete());
    if answer["metadata"]["finalizers"].is_array() {
        unless_gone(object.try_patch(json!({ "metadata": { "finalizers": null } })));
    }
}

/// The hub or a controller may be deleting the same thing.
#[track_caller]
fn unless_gone<T: Default>(answer: Result<T, Refusal>) -> T {
    match answer {
        Err(Refusal {
            code: 404 | 409, ..
        }) => T::default(),
        answer => answer.unwrap(),
    }
}
