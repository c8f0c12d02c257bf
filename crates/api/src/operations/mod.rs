//! The kinds that operate on a fleet. Each keeps the group, version and field names of the
//! project that first defined it; what fedhub adds is optional.

mod adoption;
mod deployable;
mod deployer;
mod evacuation;
mod reload;
mod whereabouts;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::adoption::{
    ACTIVE, AdoptionCounts, AdoptionPhase, AdoptionPlacement, AdoptionStrategy, ClusterAdoption,
    ClusterAdoptionSpec, ClusterAdoptionStatus, StaticAdoption, StrategyType, TargetApi,
};
pub use self::deployable::{
    AcceptedOutput, CopyRecord, Deployable, DeployablePlacement, DeployableSpec, DeployableStatus,
    DeployerPhase, HybridTemplate, PerDeployerStatus, hybrid,
};
pub use self::deployer::{
    Advisor, Deployer, DeployerSpec, DeployerStatus, PlacementRule, PlacementRuleSpec,
    PlacementRuleStatus, PlacementTarget,
};
pub use self::evacuation::{
    EvacuationPlan, EvacuationPlanSpec, EvacuationPlanStatus, MovePhase, MoveStatus,
};
pub use self::reload::{
    CurrentNode, NodeReference, NodeReload, NodeReloadSpec, NodeReloadStatus, OperationStatus,
    ReloadStep, ReloadedNode,
};
pub use self::whereabouts::Whereabouts;
use crate::GoDuration;

/// The `spec.timeout` of an operation that has none.
pub const DEFAULT_TIMEOUT: GoDuration = GoDuration::from_secs(600);

/// Annotation on an EvacuationPlan or NodeReload that has finished: its outcome, as JSON. Backups
/// drop the status, and this keeps a restored one from running again.
pub const FINISHED_ANNOTATION: &str = "fedhub.io/finished";
/// Annotation on an EvacuationPlan or NodeReload that has not finished: its first UID and how far
/// it has come, as JSON. It lets a restored one wait for what it names, and carry on.
pub const PROGRESS_ANNOTATION: &str = "fedhub.io/progress";
/// Annotation on a member's Node and Job: the NodeReload that is working on it, as JSON.
pub const RELOAD_ANNOTATION: &str = "fedhub.io/reload";
/// Finalizer on an EvacuationPlan or NodeReload, while it has something half done.
pub const OPERATION_FINALIZER: &str = "fedhub.io/operation";

/// How far an EvacuationPlan or a NodeReload has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Phase {
    /// It has changed nothing yet.
    #[default]
    Pending,
    /// It is running.
    InProgress,
    /// It did all that it was asked to.
    Completed,
    /// It was refused, or some of it could not be done.
    Failed,
}

impl Phase {
    /// Whether nothing more will happen.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }
}
