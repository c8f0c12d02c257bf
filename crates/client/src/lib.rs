//! Internal to fedhub: credentials, clients, probes and watches for member clusters.
//!
//! The user's [`Context`], or a KubeFedCluster and its vetted Secret, give an [`Access`].
//! A [`MemberClient`] owns the [`Client`] built from that and probes its [`Health`]; the
//! [`MemberClients`] holds the members by name. Members share no connection, limit or task, so none
//! can delay another.

mod access;
pub mod api;
mod backoff;
mod capacity;
mod client;
pub mod clock;
mod contents;
mod error;
pub mod gateway;
mod health;
mod identify;
mod kubefed_lock;
mod member;
pub mod paths;
mod probe;
mod registration;
mod resource;
#[cfg(test)]
mod tests;
mod threshold;
mod token;
mod tunnel;
mod usage;

pub use self::access::{
    Access, AccessError, Context, EXEC_EXTENSION, Kubeconfig, PluginPolicy, PluginRule,
    PluginRuleError,
};
pub use self::backoff::Backoff;

pub use self::client::{
    Body, Client, MEMBER_CONCURRENCY, Monitor, Network, Outbound, PAGE_SIZE, PatchKind, Relay,
    RelayPool, Request, Transport, WatchEvent, WatchRequest,
};
pub use self::contents::{inspect, occupant};
pub use self::error::{ApiError, Refusal};
pub use self::health::{Health, HealthReason};
pub use self::kubefed_lock::KubeFedLock;
pub use self::member::{MemberClient, MemberClients};
pub use self::probe::ProbeSettings;
pub use self::registration::Registration;
pub use self::resource::Resource;
pub use self::token::GrantedToken;
pub use self::tunnel::{ByteStream, Protocol, Tunnel};
