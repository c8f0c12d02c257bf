use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::GoDuration;

/// How a change of the template or the overrides reaches the clusters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rollout {
    /// The stages, in order. A cluster belongs to the first that matches it, or to a last,
    /// implicit one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub stages: Vec<Stage>,
    /// How long each cluster may take to become healthy. The default is 10m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
    /// What happens when one does not: `Halt`, the default, or `Rollback`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "OnFailure")]
    pub on_failure: Option<OnFailure>,
    /// How many clusters that are down the rollout may pass. The default is 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_unreachable: Option<u32>,
    /// How many revisions to keep, beside any that a cluster still runs. The default is 10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub history_limit: Option<u8>,
}

/// Some clusters that get a change together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Stage {
    /// Its name, which no other stage may have.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Its clusters, by label. Without it, all that no earlier stage has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<LabelSelector>,
    /// How long its clusters must stay healthy before the next stage starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<GoDuration>,
    /// How many of its clusters change at a time: a number, or a percentage such as `25%`, which
    /// is rounded down but never to 0. The default is all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<IntOrString>,
    /// Whether it starts only after `fedhub rollout promote`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manual: Option<bool>,
}

/// What happens when a cluster does not become healthy in time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum OnFailure {
    /// No further cluster is changed.
    #[default]
    Halt,
    /// The changed clusters return to the last revision that was healthy everywhere.
    Rollback,
}

/// How far a revision has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutStatus {
    /// The revision that the spec describes.
    pub revision: String,
    /// The generation that began its rollout.
    pub generation: i64,
    /// The last revision that was healthy everywhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stable_revision: Option<String>,
    /// The stable revision before that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_revision: Option<String>,
    /// `Progressing`, `Soaking`, `AwaitingPromotion`, `Paused`, `Halted`, `RolledBack` or
    /// `Complete`.
    #[schemars(with = "String")]
    pub phase: RolloutPhase,
    /// The stage that it has reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// What it is doing or waiting for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Which cluster ran out of time, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The name of the present wait. It ends when the annotation `fedhub.io/rollout-pass` has this
    /// value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<String>,
    /// The stages, with their clusters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStatus>,
}

impl RolloutStatus {
    /// Every stage's clusters.
    pub fn clusters(&self) -> impl Iterator<Item = &StagedCluster> {
        self.stages.iter().flat_map(|stage| &stage.clusters)
    }
}

/// Where a rollout stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RolloutPhase {
    /// A stage is healthy, and has to stay so for a while.
    Soaking,
    /// The next stage is manual.
    AwaitingPromotion,
    /// It has been told to change no further cluster.
    Paused,
    /// It has failed, or its first stage has no cluster.
    Halted,
    /// It has failed, and the clusters have been sent back to the stable revision.
    RolledBack,
    /// The revision has been healthy everywhere.
    Complete,
    /// Clusters are being changed, or are awaited.
    #[default]
    #[serde(other)]
    Progressing,
}

/// How far one stage has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StageStatus {
    /// The stage's name.
    pub name: String,
    /// Whether it has been promoted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub promoted: bool,
    /// Since when all its clusters have been healthy on the revision, while it soaks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_since: Option<Time>,
    /// Whether it has been healthy on the revision, and has soaked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passed: bool,
    /// Its clusters, sorted by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<StagedCluster>,
}

/// One cluster's part in a rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StagedCluster {
    /// The name of the KubeFedCluster.
    pub name: String,
    /// The revision that it is given. Absent while it holds something that the history lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Whether it is healthy on the revision that is being rolled out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub healthy: bool,
    /// Since when its health has been awaited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited_since: Option<Time>,
}
