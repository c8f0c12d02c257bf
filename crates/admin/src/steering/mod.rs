//! Steering placements and rollouts by hand: taints, `fedhub failover` and `fedhub rollout`.

mod members;
mod taints;

pub use members::Members;
pub use taints::TaintEdit;
