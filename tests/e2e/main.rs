//! End-to-end tests: the `fedhub` binary against real API servers. See [`harness`] to write one.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test and its helpers fail"
)]

mod harness;

mod adoption;
mod agents;
mod applications;
mod apply;
mod causes;
mod contested;
mod copies;
mod dashboard;
mod debugging;
mod deletion;
mod demo;
mod deploy;
mod deployables;
mod drift;
mod election;
mod fields;
mod fleet_overrides;
mod gateway;
mod health;
mod identity;
mod install;
mod inventory;
mod jobs;
mod kubefed;
mod leaving;
mod limits;
mod members;
mod membership;
mod metrics;
mod migrate;
mod names;
mod namespaces;
mod neighbours;
mod operations;
mod outages;
mod overrides;
mod pausing;
mod placement;
mod plugin;
mod preview;
mod process;
mod propagation;
mod removals;
mod restore;
mod retention;
mod samples;
mod sandbox;
mod scheduling;
mod simulated;
mod simulator;
mod soak;
mod source_secrets;
mod status;
mod stock;
mod tutorial;
mod types;
mod unseen;
mod upgrade;
mod verbs;
mod watches;
mod watching;
