//! End-to-end tests: the `fedhub` binary against real API servers. See [`harness`] to write one.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test and its helpers fail"
)]

mod harness;

mod deletion;
mod demo;
mod election;
mod install;
mod jobs;
mod kubefed;
mod members;
mod metrics;
mod namespaces;
mod outages;
mod pausing;
mod process;
mod propagation;
mod restore;
mod sandbox;
mod stock;
mod types;
mod unseen;
