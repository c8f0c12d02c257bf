use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::rbac::v1::PolicyRule;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::lenient::or_default;

/// A target's type, and the cluster that it stands for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "core.hybridapp.io",
    version = "v1alpha1",
    kind = "Deployer",
    namespaced,
    status = "DeployerStatus",
    category = "fedhub",
    derive = "Default",
    derive = "PartialEq",
    attr = "non_exhaustive",
    doc = "A target for Deployables, which gets the template of its type.",
    printcolumn(name = "type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(
        name = "age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeployerSpec {
    /// The `deployerType` of the templates that it takes.
    #[serde(rename = "type")]
    pub type_: String,
    /// The member that it stands for. Without one it stands for the hub itself, which counts only
    /// in the system namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The operator behind it. fedhub does not read this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator_ref: Option<ObjectReference>,
    /// What that operator can do. fedhub does not read this.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub capabilities: Vec<PolicyRule>,
    /// `Namespaced`, the default, or `Cluster`. With either, a Deployable writes only to its own
    /// namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The older form of `scope: Cluster`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_scope: Option<bool>,
    /// The resource that placement rules choose among. fedhub does not read this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement_target: Option<PlacementTarget>,
}

/// A resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlacementTarget {
    /// Its API group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Its version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Its plural name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
}

/// A Deployer has no state of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeployerStatus {}

/// The deployers to choose among, and how many.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "core.hybridapp.io",
    version = "v1alpha1",
    kind = "PlacementRule",
    namespaced,
    status = "PlacementRuleStatus",
    shortname = "hpr",
    category = "fedhub",
    derive = "Default",
    derive = "PartialEq",
    attr = "non_exhaustive",
    doc = "A choice of deployers that Deployables can share.",
    printcolumn(name = "type", type_ = "string", json_path = ".spec.deployerType"),
    printcolumn(name = "replicas", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(
        name = "age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlacementRuleSpec {
    /// Only deployers of this type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployer_type: Option<String>,
    /// Only these KubeFedClusters and Deployers.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub targets: Vec<ObjectReference>,
    /// Only deployers with these labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_labels: Option<LabelSelector>,
    /// How many to choose. The default is all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// The weight of the present decisions against the advisors'. The default is 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision_weight: Option<i32>,
    /// Controllers that narrow or rank the candidates.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub advisors: Vec<Advisor>,
}

/// A controller that has a say in a rule's decisions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Advisor {
    /// Its name.
    pub name: String,
    /// `predicate` or `priority`.
    #[serde(rename = "type")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub type_: Option<String>,
    /// How much its priorities count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<i32>,
    /// Its own settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::federated::schema::any_value")]
    pub rules: Option<Value>,
}

/// The deployers that were chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlacementRuleStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// When it last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_update_time: Option<Time>,
    /// The deployers that are still being considered.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub candidates: Vec<ObjectReference>,
    /// The deployers that have been ruled out.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub eliminators: Vec<ObjectReference>,
    /// Each advisor's recommendation, by its name.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(schema_with = "crate::federated::schema::any_object")]
    pub recommendations: BTreeMap<String, Value>,
    /// The chosen KubeFedClusters and Deployers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decisions: Option<Vec<ObjectReference>>,
}
