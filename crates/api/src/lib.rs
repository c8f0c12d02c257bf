//! The Kubernetes kinds that fedhub serves, as Rust types and CRDs.

pub mod federated;
pub mod keys;
