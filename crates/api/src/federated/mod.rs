//! The spec and status that every `Federated<Kind>` shares.

mod approval;
mod spec;
mod status;

pub use approval::Approval;
pub use spec::{
    ClusterOverride, ClusterReference, DriftPolicy, FederatedSpec, OverrideEntry, Placement,
};
pub use status::{ClusterCode, ClusterStatus, Condition, FederatedStatus, PROPAGATION, reasons};
