//! Internal to fedhub: credentials, clients, probes and watches for member clusters.
//!
//! A KubeFedCluster and its Secret are vetted into an [`Access`]. A [`Member`] owns the [`Client`]
//! built from that and probes its [`Health`]; the [`Fleet`] holds the members by name. Members
//! share no connection, limit or task, so none can delay another.

mod access;
mod capacity;
mod client;
mod error;
mod health;
mod kubefed_lock;
mod member;
mod probe;
mod resource;
#[cfg(test)]
mod tests;
mod threshold;

pub use access::{Access, AccessError, PluginPolicy, PluginRule, PluginRuleError};
pub use capacity::quantity;
pub use client::{
    Client, MEMBER_CONCURRENCY, Monitor, PAGE_SIZE, PatchKind, WatchEvent, WatchRequest,
};
pub use error::{ApiError, Refusal};
pub use health::{Health, HealthReason};
pub use kubefed_lock::KubeFedLock;
pub use member::{Fleet, Member};
pub use probe::ProbeSettings;
pub use resource::Resource;
