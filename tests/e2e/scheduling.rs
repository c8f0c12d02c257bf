//! Replica splits, placement, dependencies, rollouts and the brake.
