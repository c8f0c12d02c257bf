use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{MAX_OVERRIDE_OPERATIONS, schema};

/// What to place in member clusters, where, and how it differs between them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FederatedSpec {
    /// The object to create in each selected cluster. Its kind, name and namespace are filled in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_object")]
    pub template: Option<Value>,
    /// The clusters that get a copy. Without it, none does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// Changes to the template for particular clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [schema::entry_limit()]))]
    pub overrides: Option<Vec<OverrideEntry>>,
    /// Leave `spec.replicas` to each member once the copy exists, for example to an autoscaler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retain_replicas: Option<bool>,
    /// What happens when a copy is edited in a member. `Correct`, the default, restores the fields
    /// that the hub sets; `Overwrite` replaces the whole copy; `Report` only says so in the status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "DriftPolicy")]
    pub drift: Option<DriftPolicy>,
    /// Whether to take over an object of the same name that a member already has. The default is
    /// the KubeFedConfig's `syncController.adoptResources`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopt: Option<bool>,
}

/// A choice of clusters, by name or by label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Placement {
    /// Clusters by name. When present, even if empty, `clusterSelector` is ignored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Vec<ClusterReference>>,
    /// Clusters by the labels of their KubeFedCluster. An empty selector matches all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<LabelSelector>,
}

/// One cluster, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClusterReference {
    /// The name of a KubeFedCluster.
    pub name: String,
}

impl ClusterReference {
    /// Refers to the KubeFedCluster of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }
}

/// The changes for one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OverrideEntry {
    /// The cluster that they apply to. A name may have only one entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    /// JSON Patch operations, applied in order, all or nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_OVERRIDE_OPERATIONS))]
    pub cluster_overrides: Option<Vec<ClusterOverride>>,
}

/// One JSON Patch operation on the member's object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [schema::keeps_identity()]))]
#[non_exhaustive]
pub struct ClusterOverride {
    /// `add`, `remove` or `replace`. The default is `replace`, which also adds a missing key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^(add|remove|replace)?$"))]
    pub op: Option<String>,
    /// A JSON Pointer into the member's object, such as `/spec/replicas`. In a key, write `/` as
    /// `~1` and `~` as `~0`. A negative index counts from the end of a list.
    #[schemars(pattern("^/"))]
    pub path: String,
    /// The value to write. Without one, `add` and `replace` write null.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "schema::any_value")]
    pub value: Value,
}

/// What happens when a copy is edited in a member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum DriftPolicy {
    /// Restore the fields that the hub sets, and keep the fields that others add.
    #[default]
    Correct,
    /// Replace the whole copy, except for the retained fields.
    Overwrite,
    /// Leave the edit in place and say so in the status.
    Report,
}
