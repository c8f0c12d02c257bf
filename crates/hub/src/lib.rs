//! Internal to fedhub: the running hub.
//!
//! One task, the engine, owns all state and never waits on the network. It takes in events, plans
//! the objects that they affect, passes each plan through the gate, and hands what is left to a
//! queue for each member and one for the hub. Requests run as tasks of their own.

mod confirm;
mod engine;
mod execute;
mod feed;
mod gate;
mod http;
mod inbox;
mod ledger;
mod notice;
mod paths;
mod queue;
mod report;
mod source;
mod timers;

use fedhub_fleet::{AccessError, Client, PluginPolicy};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// How to run the hub.
pub struct Options {
    /// The way to the hub's API server.
    pub config: kube::Config,
    /// The namespace that holds the hub's configuration.
    pub namespace: String,
    /// Where `/healthz` and `/readyz` are served.
    pub listener: TcpListener,
    /// The credential plugins that members' kubeconfigs may name.
    pub plugins: PluginPolicy,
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
    let client = Client::for_hub(options.config)?;
    let (readiness, ready) = watch::channel(Err("starting".to_owned()));
    let engine = engine::Engine::new(client, &options.namespace, options.plugins, readiness);
    tokio::select! {
        served = http::serve(options.listener, ready) => Ok(served?),
        ended = engine.run(stop) => ended,
    }
}
