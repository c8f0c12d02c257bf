//! How the hub is started, and why it stops.

use std::sync::Arc;
use std::time::Duration;

use fedhub_client::{Access, AccessError, Network, PluginPolicy};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::FleetSnapshot;

/// How to run the hub.
pub struct Options {
    /// The way to the hub's API server.
    pub access: Access,
    /// What every client connects through.
    pub network: Network,
    /// How long a plan counts as taking, on a clock that stands still while it is made. This is
    /// zero outside a simulation, where it decides how many plans fit in a turn.
    pub plan_time: Duration,
    /// For a simulation: whether to make each plan that is skipped after all, and panic if it matters.
    pub verifies_skips: bool,
    /// From this many members on, a type that no object on the hub has copies of is not watched,
    /// and members are listed in turn.
    pub large_fleet: usize,
    /// Members take turns while this many requests to them have only just been started.
    pub most_new_requests: usize,
    /// The namespace that holds the hub's configuration.
    pub namespace: String,
    /// Where `/healthz`, `/readyz` and `/metrics` are served.
    pub listener: Option<TcpListener>,
    /// Where agents connect.
    pub tunnel_listener: Option<TcpListener>,
    /// The Pod that this runs in, if the leader's is to be labelled.
    pub pod_name: Option<String>,
    /// The credential plugins that members' kubeconfigs may name.
    pub plugins: PluginPolicy,
    /// Whether to act only while holding the Lease.
    pub leader_elect: bool,
    /// The most copies that a change to a cluster or a namespace may remove unasked; 0 for any.
    pub removal_limit: usize,
    /// How often each autoscaler reads its metrics.
    pub autoscale_period: Duration,
    /// Whether to serve Deployables.
    pub deployables: bool,
    /// Where the hub tells other controllers about the fleet; `None` while it does not act.
    pub snapshot: watch::Sender<Option<Arc<FleetSnapshot>>>,
}

/// Why the hub stopped unasked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The hub's own kubeconfig is unusable.
    #[error("cannot use the hub's kubeconfig: {0}")]
    Access(#[from] AccessError),
    /// The HTTP listener failed.
    #[error("cannot serve HTTP: {0}")]
    Http(#[from] std::io::Error),
    /// A request's task died, so what the engine believes can no longer be trusted.
    #[error("internal error: {0}")]
    Task(#[from] tokio::task::JoinError),
}
