//! End-to-end tests: the `fedhub` binary against real API servers. See [`harness`] to write one.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test and its helpers fail"
)]

mod harness;

mod demo;
mod install;
mod members;
mod propagation;
mod sandbox;
