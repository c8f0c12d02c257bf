use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Phase;
use crate::GoDuration;
use crate::federated::Condition;
use crate::lenient::or_default;

/// The workloads to move, and where to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "golem.spot-os.io",
    version = "v1alpha1",
    kind = "EvacuationPlan",
    namespaced,
    status = "EvacuationPlanStatus",
    category = "fedhub",
    derive = "Default",
    derive = "PartialEq",
    attr = "non_exhaustive",
    doc = "Moves federated workloads to other clusters or nodes, one at a time. Each is healthy in its new place before it leaves the old one.",
    printcolumn(name = "from", type_ = "string", json_path = ".spec.from"),
    printcolumn(name = "phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "moved", type_ = "string", json_path = ".status.progress"),
    printcolumn(
        name = "message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].message"
    ),
    printcolumn(
        name = "age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EvacuationPlanSpec {
    /// The moves. A key is a federated workload: `namespace/name`, or `kind/namespace/name`. Its
    /// value is the destination: `cluster`, `cluster/node`, or a node name that is unique in the
    /// fleet.
    #[serde(rename = "sequential-juggle-map")]
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub sequential_juggle_map: BTreeMap<String, String>,
    /// Keys of the map, in the order to move them. The others follow, sorted.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub order: Vec<String>,
    /// The cluster to leave. It is required for a workload that is in several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// How long each move may take before it is undone and the plan fails. The default is 10m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
    /// Move workloads that have volume claims, whose data stays behind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow_data_loss: Option<bool>,
    /// Take back earlier moves: each value of the map is a cluster that the workload was moved
    /// out of, and gets it back as it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<bool>,
}

/// How far the plan has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EvacuationPlanStatus {
    /// `Pending`, `InProgress`, `Completed` or `Failed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Phase")]
    pub phase: Option<Phase>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready` is true when every move is done. Until then there is `Reconciling` or `Stalled`.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub conditions: Vec<Condition>,
    /// The moves that are done or skipped, out of all, such as `2/5`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    /// Each move, in order.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub moves: Vec<MoveStatus>,
}

/// One entry of the map.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MoveStatus {
    /// The key, as it was written.
    pub workload: String,
    /// The value, as it was written.
    pub destination: String,
    /// `Pending`, `Arriving`, `Leaving`, `Completed`, `Skipped`, `Undoing` or `Failed`.
    pub phase: MovePhase,
    /// The federated kind of the workload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The cluster that it leaves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The cluster that it goes to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The `kubernetes.io/hostname` label of the node that it goes to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Whether it takes back an earlier move.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undo: bool,
    /// What it is waiting for, or why it failed or was skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When it entered this phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

/// How far one move has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum MovePhase {
    /// It has not begun.
    #[default]
    Pending,
    /// The workload is in both places, and not yet healthy in the new one.
    Arriving,
    /// The old copy is being removed.
    Leaving,
    /// It is done.
    Completed,
    /// The workload was already there.
    Skipped,
    /// It has failed, and is being taken back.
    Undoing,
    /// It was refused or taken back, or its old copy would not go.
    Failed,
}
