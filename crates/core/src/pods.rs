//! What a workload's Pod template says.

use std::collections::{BTreeMap, BTreeSet};

use fedhub_api::keys::{CONFIG_REVISION_ANNOTATION, RESTARTED_AT_ANNOTATION};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::json::items;

/// The resource of volume claims.
pub const CLAIMS: &str = "persistentvolumeclaims";
pub(crate) const STATEFUL_SETS: &str = "statefulsets.apps";
pub(crate) const JOBS: &str = "jobs.batch";
pub(crate) const AUTOSCALERS: &str = "horizontalpodautoscalers.autoscaling";
pub(crate) const CONFIG_MAPS: &str = "configmaps";
pub(crate) const SECRETS: &str = "secrets";
/// The label by which a Pod is tied to a node.
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";

/// Where a volume names another object, and of what resource.
const IN_VOLUMES: [(&str, &str); 12] = [
    ("/configMap/name", CONFIG_MAPS),
    ("/persistentVolumeClaim/claimName", CLAIMS),
    ("/secret/secretName", SECRETS),
    ("/azureFile/secretName", SECRETS),
    ("/csi/nodePublishSecretRef/name", SECRETS),
    ("/cephfs/secretRef/name", SECRETS),
    ("/cinder/secretRef/name", SECRETS),
    ("/flexVolume/secretRef/name", SECRETS),
    ("/iscsi/secretRef/name", SECRETS),
    ("/rbd/secretRef/name", SECRETS),
    ("/scaleIO/secretRef/name", SECRETS),
    ("/storageos/secretRef/name", SECRETS),
];
const IN_PROJECTIONS: [(&str, &str); 2] =
    [("/configMap/name", CONFIG_MAPS), ("/secret/name", SECRETS)];
const IN_ENVIRONMENT: [(&str, &str); 4] = [
    ("/configMapRef/name", CONFIG_MAPS),
    ("/secretRef/name", SECRETS),
    ("/valueFrom/configMapKeyRef/name", CONFIG_MAPS),
    ("/valueFrom/secretKeyRef/name", SECRETS),
];

/// The pointer to the Pod, or the Pod template, in `object`.
fn pod_path(object: &Value) -> Option<&'static str> {
    let mut paths = ["/spec/template", "/spec/jobTemplate/spec/template", ""].into_iter();
    paths.find(|path| {
        object
            .pointer(path)
            .is_some_and(|pod| pod["spec"]["containers"].is_array())
    })
}

pub(crate) fn pod(object: &Value) -> Option<&Value> {
    object.pointer(pod_path(object)?)
}

/// The resource and name of each object that the Pods of `workload` need in their namespace.
pub(crate) fn references(workload: &Value) -> BTreeSet<(&'static str, &str)> {
    fn named<'a>(
        holder: &'a Value,
        places: &'static [(&'static str, &'static str)],
    ) -> impl Iterator<Item = (&'static str, &'a str)> {
        (places.iter())
            .filter_map(|(path, resource)| Some((*resource, holder.pointer(path)?.as_str()?)))
    }
    let Some(spec) = pod(workload).map(|pod| &pod["spec"]) else {
        return BTreeSet::new();
    };
    let volumes = items(&spec["volumes"]).flat_map(|volume| {
        let projected = items(&volume["projected"]["sources"]);
        named(volume, &IN_VOLUMES).chain(projected.flat_map(|it| named(it, &IN_PROJECTIONS)))
    });
    let environment = (items(&spec["initContainers"]).chain(items(&spec["containers"])))
        .flat_map(|container| items(&container["env"]).chain(items(&container["envFrom"])))
        .flat_map(|entry| named(entry, &IN_ENVIRONMENT));
    let strengths =
        items(&spec["imagePullSecrets"]).flat_map(|it| named(it, &[("/name", SECRETS)]));
    let account = (spec["serviceAccountName"]
        .as_str()
        .or(spec["serviceAccount"].as_str()))
    .map(|name| ("serviceaccounts", name));
    volumes
        .chain(environment)
        .chain(strengths)
        .chain(account)
        .collect()
}

/// Whether `object` is a volume claim, or a workload whose Pods use or make one.
pub fn has_volume_claims(object: &Value) -> bool {
    object["kind"] == "PersistentVolumeClaim"
        || makes_claims(object)
        || references(object)
            .iter()
            .any(|(resource, _)| *resource == CLAIMS)
}

pub(crate) fn makes_claims(workload: &Value) -> bool {
    items(&workload["spec"]["volumeClaimTemplates"])
        .next()
        .is_some()
}

/// Whether `live` lacks a container that `wanted` has, and has one that `wanted` lacks.
pub(crate) fn displaces_container(wanted: &Value, live: &Value) -> bool {
    let Some((wanted, live)) = pod(wanted).zip(pod(live)) else {
        return false;
    };
    ["containers", "initContainers"]
        .iter()
        .any(|list| is_displaced(&wanted["spec"][list], &live["spec"][list]))
}

/// Whether both have Pods, and no container of the same name.
pub(crate) fn shares_no_container(wanted: &Value, live: &Value) -> bool {
    let Some((wanted, live)) = pod(wanted).zip(pod(live)) else {
        return false;
    };
    let wanted = names(&wanted["spec"]["containers"]);
    !wanted.is_empty() && wanted.is_disjoint(&names(&live["spec"]["containers"]))
}

fn names(containers: &Value) -> BTreeSet<Option<&str>> {
    items(containers).map(|it| it["name"].as_str()).collect()
}

/// Whether each of two lists has a container that the other lacks.
pub(crate) fn is_displaced(wanted: &Value, live: &Value) -> bool {
    let (wanted, live) = (names(wanted), names(live));
    !wanted.is_subset(&live) && !live.is_subset(&wanted)
}

pub(crate) fn labels(workload: &Value) -> BTreeMap<String, String> {
    let labels = pod(workload).map(|pod| BTreeMap::deserialize(&pod["metadata"]["labels"]));
    labels.and_then(Result::ok).unwrap_or_default()
}

/// The label selector of the workload's Pods, as a list request takes it.
pub fn selector(workload: &Value) -> Option<String> {
    let given = &workload["spec"]["selector"];
    let selector = match BTreeMap::deserialize(given) {
        Ok(labels) => LabelSelector {
            match_labels: Some(labels),
            match_expressions: None,
        },
        Err(_) => LabelSelector::deserialize(given).ok()?,
    };
    let selector = kube::core::Selector::try_from(selector).ok()?;
    Some(selector.to_string()).filter(|text| !text.is_empty())
}

/// Requires the workload's Pods to run on this host, on top of the rules that they have.
pub(crate) fn pin_to_host(workload: &mut Value, hostname: &str) -> Option<()> {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    let spec = workload.pointer_mut(&format!("{}/spec", pod_path(workload)?))?;
    let terms = &spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"];
    let mut terms: Vec<_> = items(terms).cloned().collect();
    if terms.is_empty() {
        terms.push(json!({}));
    }
    // Terms are alternatives, so each has to name the host.
    for term in &mut terms {
        let host = json!({"key": HOSTNAME_LABEL, "operator": "In", "values": [hostname]});
        let all: Vec<_> = items(&term["matchExpressions"])
            .cloned()
            .chain([host])
            .collect();
        json_patch::merge(term, &json!({"matchExpressions": all}));
    }
    let affinity = json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}});
    json_patch::merge(spec, &json!({"affinity": affinity}));
    Some(())
}

/// Makes the workload replace its Pods, unless they have been started for this configuration.
pub(crate) fn note_config_revision(workload: &mut Value, revision: &str) {
    annotate(workload, CONFIG_REVISION_ANNOTATION, revision);
}

/// Whether the workloads of this resource replace their Pods when the template changes.
pub fn can_restart(resource: &str) -> bool {
    ["daemonsets.apps", "deployments.apps", STATEFUL_SETS].contains(&resource)
}

/// When the workload was last asked to restart.
pub fn restarted_at(workload: &Value) -> Option<&str> {
    workload["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT_ANNOTATION].as_str()
}

/// Makes the workload replace its Pods. With kubectl's own annotation a member's clock would decide
/// whether it does, and a rollback could not take it back.
pub fn note_restart(workload: &mut Value, time: &str) {
    annotate(workload, RESTARTED_AT_ANNOTATION, time);
}

/// The annotations by which the hub restarts a workload's Pods.
pub(crate) struct Restarts([(&'static str, Option<String>); 2]);

impl Restarts {
    pub fn of(workload: &Value) -> Self {
        let annotations = &workload["spec"]["template"]["metadata"]["annotations"];
        let keys = [CONFIG_REVISION_ANNOTATION, RESTARTED_AT_ANNOTATION];
        Self(keys.map(|key| (key, annotations[key].as_str().map(str::to_owned))))
    }

    pub fn restore(&self, workload: &mut Value) {
        for (key, value) in &self.0 {
            if let Some(value) = value {
                annotate(workload, key, value);
            }
        }
    }
}

fn annotate(workload: &mut Value, key: &str, value: &str) {
    let annotations = json!({key: value});
    json_patch::merge(
        workload,
        &json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}),
    );
}
