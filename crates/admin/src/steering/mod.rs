//! Taints, failovers and rollouts, as their verbs change and read them.
