//! Internal to fedhub: the running hub.
//!
//! One task, the engine, owns all state and never waits on the network. It takes in events, plans
//! the objects that they affect, passes each plan through the gate, and hands what is left to a
//! queue for each member and one for the hub. Requests run as tasks of their own.

mod confirm;
mod election;
mod engine;
mod event;
mod execute;
mod fence;
mod fleet_snapshot;
mod gate;
mod http;
mod inbox;
mod informer;
mod members;
mod metrics;
mod paths;
mod queue;
mod renewal;
mod report;
mod source;
mod timers;
mod work_queue;

use std::sync::Arc;

use fedhub_client::{AccessError, Client, PluginPolicy};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::election::Candidate;
use crate::engine::{Engine, Leadership, Publisher};
pub use crate::event::Event;
use crate::fence::{LeaderFence, LeaseState};
pub use crate::fleet_snapshot::{FleetSnapshot, MemberSnapshot};

/// How to run the hub.
pub struct Options {
    /// The way to the hub's API server.
    pub config: kube::Config,
    /// The namespace that holds the hub's configuration.
    pub namespace: String,
    /// Where `/healthz`, `/readyz` and `/metrics` are served.
    pub listener: TcpListener,
    /// The credential plugins that members' kubeconfigs may name.
    pub plugins: PluginPolicy,
    /// Whether to act only while holding the Lease.
    pub leader_elect: bool,
    /// The most copies that a change to a cluster or a namespace may remove unasked; 0 for any.
    pub removal_limit: usize,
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

/// Runs the hub until `stop` is cancelled.
pub async fn run(options: Options, stop: CancellationToken) -> Result<(), Error> {
    let fence = LeaderFence::new(match options.leader_elect {
        true => LeaseState::Standby,
        false => LeaseState::Unlimited,
    });
    let hub = Client::for_hub(options.config.clone())?;
    hub.set_monitor(fence.clone());
    let (campaign, timing) = watch::channel(None);
    let resign = CancellationToken::new();
    let election = match options.leader_elect {
        true => {
            let candidate = Candidate::new(
                Client::for_hub(options.config)?,
                &options.namespace,
                fence.clone(),
            );
            Some(tokio::spawn(candidate.run(timing, resign.clone())))
        }
        false => None,
    };

    let (ask, questions) = mpsc::channel(16);
    let leadership = Leadership::new(fence.clone(), campaign);
    let engine = Engine::new(
        hub,
        &options.namespace,
        options.plugins,
        leadership,
        Publisher::new(options.snapshot),
        options.removal_limit,
        options.deployables,
    );
    let ended = tokio::select! {
            served = http::serve(options.listener, ask) => served.map_err(Error::from),
        ended = engine.run(questions, stop) => ended,
    };
    fence.set_yielding(true);
    resign.cancel();
    if let Some(election) = election {
        election.await?;
    }
    ended
}
