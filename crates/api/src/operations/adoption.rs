use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::federated::{ClusterReference, Condition};
use crate::lenient::or_default;

/// The condition that says whether a ClusterAdoption is at work everywhere that it should be.
pub const ACTIVE: &str = "Active";

/// The kind to adopt, and the labels to give it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "coordination.ensure-stack.org",
    version = "v1alpha1",
    kind = "ClusterAdoption",
    status = "ClusterAdoptionStatus",
    derive = "Default",
    derive = "PartialEq",
    attr = "non_exhaustive",
    doc = "Labels every object of a kind that has none of the label keys, so that one of several operators picks it up. It never overwrites a label.",
    printcolumn(name = "Status", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "kind", type_ = "string", json_path = ".spec.targetAPI.kind"),
    printcolumn(
        name = "message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Active')].message"
    ),
    printcolumn(
        name = "age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterAdoptionSpec {
    /// The labels to give.
    pub strategy: AdoptionStrategy,
    /// The kind whose objects get them.
    #[serde(rename = "targetAPI")]
    pub target_api: TargetApi,
    /// The members to act on, as well as the hub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<AdoptionPlacement>,
}

/// How an object's labels are chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AdoptionStrategy {
    /// `Static`, the only strategy, gives every object the same labels.
    #[serde(rename = "type", default)]
    pub type_: StrategyType,
    /// The settings of `Static`.
    #[serde(rename = "static")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub static_: Option<StaticAdoption>,
}

/// A way to choose labels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum StrategyType {
    /// The same for every object.
    #[default]
    Static,
}

/// The same labels for every object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StaticAdoption {
    /// The labels. An object that has any of their keys is left alone.
    pub labels: BTreeMap<String, String>,
}

/// A kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TargetApi {
    /// Its API group, which is empty for the core group.
    pub group: String,
    /// Its version, such as `v1`.
    pub version: String,
    /// Its name, such as `ConfigMap`.
    pub kind: String,
}

/// The clusters that an adoption acts on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AdoptionPlacement {
    /// Members by name. When present, even if empty, `clusterSelector` is ignored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Vec<ClusterReference>>,
    /// Members by the labels of their KubeFedCluster. An empty selector matches all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<LabelSelector>,
    /// Whether to act on the hub too. The default is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hub: Option<bool>,
}

/// What has been adopted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterAdoptionStatus {
    /// `Active` while the condition of that name is true, and otherwise `Pending`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "AdoptionPhase")]
    pub phase: Option<AdoptionPhase>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Active` is true when the kind is watched, and can be labelled, in every cluster.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub conditions: Vec<Condition>,
    /// The objects on the hub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hub: Option<AdoptionCounts>,
    /// The objects in each selected member, by its name.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub clusters: BTreeMap<String, AdoptionCounts>,
}

/// Whether an adoption is at work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum AdoptionPhase {
    /// Not everywhere.
    #[default]
    Pending,
    /// Everywhere.
    Active,
}

/// The objects of the kind in one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AdoptionCounts {
    /// Those that have all the labels, with these values.
    pub adopted: i64,
    /// Those that have some of the keys, or other values, and are left alone.
    pub claimed: i64,
    /// The copies that a hub manages, which are left alone.
    pub managed: i64,
    /// Those that have yet to be labelled.
    pub unclaimed: i64,
    /// What is wrong here, as one word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What is wrong here, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}
