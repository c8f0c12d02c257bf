//! Steering placements and rollouts by hand: taints, `fedhub failover` and `fedhub rollout`.

mod history;
mod members;
mod rollout;
mod taints;

pub use history::{History, Revision};
pub use members::Members;
pub use rollout::{Resumed, Rollout, RolloutReport};
pub use taints::TaintEdit;
