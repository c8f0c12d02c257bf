//! Where objects and replicas go, and how changes get there.

mod autoscaling;
pub mod brake;
mod choices;
mod dependencies;
mod failover;
mod fit;
mod history;
mod holds;
pub mod kit;
mod orphans;
mod previews;
mod rebalancing;
mod rollouts;
mod splits;
mod stages;
mod taints;
mod unfit;
