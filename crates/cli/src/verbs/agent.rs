//! `fedhub agent`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use fedhub_api::GoDuration;
use fedhub_tunnel::{Agent, AgentOptions, HEARTBEATS, Invitation, hub_url};
use futures::future::OptionFuture;
use tokio::net::TcpListener;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::logging::Logging;
use crate::signals;

/// A variable and not a flag, since others can see a command line.
pub const INVITATION_VARIABLE: &str = "FEDHUB_INVITATION";
/// The agent's name in the member, and that of its Secret.
pub const NAME: &str = "fedhub-agent";

/// Connect this cluster to a hub that cannot reach it, until SIGTERM or Ctrl-C
///
/// Run it in the member, or with the member's kubeconfig. The hub then has the same permissions in
/// the member as the agent. The first time, set FEDHUB_INVITATION to what `fedhub invite` printed.
/// The agent then makes a key, and keeps it in a Secret in the member's --kubefed-namespace.
#[derive(clap::Args)]
pub struct Args {
    /// The Secret that holds the agent's key
    #[arg(long, value_name = "NAME", default_value = NAME, value_parser = object_name)]
    secret_name: String,
    /// Where the hub is [default: where the invitation said]
    #[arg(long, value_name = "URL", value_parser = hub_url)]
    hub_url: Option<String>,
    /// An http, https or socks5 proxy through which to reach the hub [default: $HTTPS_PROXY, or
    /// $HTTP_PROXY for an http URL]
    #[arg(long, value_name = "URL")]
    proxy_url: Option<String>,
    /// A PEM file of further certificate authorities to trust, for an Ingress or a proxy in front
    /// of the hub
    #[arg(long, value_name = "FILE")]
    hub_ca_file: Option<PathBuf>,
    /// The time between heartbeats, from 1s to 15s. Keep it below any proxy's idle timeout
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = heartbeat)]
    heartbeat: GoDuration,
    /// Where to serve /healthz, and /readyz, which passes while connected [default: nowhere]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    logging: Logging,
}

fn heartbeat(text: &str) -> Result<GoDuration, String> {
    let (least, most) = (HEARTBEATS.start(), HEARTBEATS.end());
    let duration = text.parse::<GoDuration>().ok();
    (duration.filter(|it| HEARTBEATS.contains(&it.get())))
        .ok_or_else(|| format!("it must be from {least:?} to {most:?}"))
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        self.logging.init()?;
        let told_to_stop = signals::stop()?;
        tokio::select! {
            ended = self.serve(connection) => ended,
            () = told_to_stop => Ok(()),
        }
    }

    async fn serve(self, connection: &Connection) -> Result<()> {
        let given = env::var(INVITATION_VARIABLE)
            .ok()
            .filter(|it| !it.trim().is_empty());
        let invitation = given.as_deref().map(Invitation::decode).transpose();
        let authorities = self.hub_ca_file.map(fs::read).transpose();
        let options = AgentOptions {
            invitation: invitation.with_context(|| format!("cannot read {INVITATION_VARIABLE}"))?,
            access: connection.access()?,
            namespace: connection.namespace().to_owned(),
            secret_name: self.secret_name,
            hub_url: self.hub_url,
            proxy_url: self.proxy_url,
            authorities: authorities.context("cannot read --hub-ca-file")?,
            heartbeat: self.heartbeat.get(),
        };
        let listener = OptionFuture::from(self.listen.map(TcpListener::bind)).await;
        let listener = (listener.transpose())
            .context("cannot listen there; choose another address with --listen")?;
        let agent = Agent::prepare(&options).await?;
        tokio::select! {
            Some(ended) = OptionFuture::from(listener.map(|it| agent.serve_health(it))) => Ok(ended?),
            never = agent.run() => match never {},
        }
    }
}
