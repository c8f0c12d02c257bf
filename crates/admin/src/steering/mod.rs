//! Steering placements and rollouts by hand: taints, `fedhub failover` and `fedhub rollout`.

mod history;
mod members;
mod rollout;
mod taints;

pub use self::history::{History, Revision};
pub use self::members::Members;
pub use self::rollout::{Resumed, Rollout, RolloutReport};
pub use self::taints::TaintEdit;
