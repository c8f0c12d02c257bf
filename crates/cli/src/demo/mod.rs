//! `fedhub demo`: a hub and its members on this machine.

mod fleet;
mod hub;
mod report;
mod samples;

use anyhow::{Context, bail};
use clap::builder::RangedU64ValueParser;
use fedhub_api::federated::{PROPAGATION, READY};
use tokio::signal::unix::{SignalKind, signal};

use self::fleet::{Fleet, MEMBER_NAMES};
use crate::{connection::Connection, output};

/// Try fedhub on a local hub and members, with a sample application
///
/// The clusters have a real etcd, API servers, controller managers and schedulers, all on
/// loopback. Their nodes are simulated, so no container runs. The servers are downloaded once,
/// unless KUBEBUILDER_ASSETS names a folder that has them. Your own clusters and kubeconfig are
/// not touched, and nothing is left running afterwards.
#[derive(clap::Args)]
pub struct Args {
    /// Exit once everything is ready, instead of staying up until Ctrl-C
    #[arg(long)]
    once: bool,
    /// How many members to start, from 1 to 10; each takes about 400 MiB of memory
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = member_count())]
    members: usize,
}

fn member_count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=MEMBER_NAMES.len() as u64)
}

impl Args {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let listen = |kind| signal(kind).context("cannot listen for signals");
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut terminate = listen(SignalKind::terminate())?;
        // Dropping the demo, at whatever stage, ends all that it has started.
        tokio::select! {
            result = self.demonstrate(connection.namespace()) => return result,
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        if self.once {
            bail!("stopped before everything was ready");
        }
        output::line("\nStopped.");
        Ok(())
    }

    async fn demonstrate(&self, namespace: &str) -> anyhow::Result<()> {
        output::line(
            "Starting local clusters. The control planes are real; the nodes are simulated.",
        );
        let fleet = Fleet::start(self.members, namespace).await?;

        output::line("Installing fedhub and starting the hub");
        let hub = fleet.start_hub().await?;

        output::line("Joining the members");
        fleet.join().await?;

        output::line("Applying the application in config/samples");
        let federated = samples::apply(&fleet).await?;
        // Without controllers, a Deployment can be written but never becomes ready.
        let goal = match fleet.sandbox.can_run_pods() {
            true => READY,
            false => PROPAGATION,
        };
        let unfinished = || samples::unfinished(&federated, goal);
        (hub.wait(&format!("the samples' {goal} condition"), unfinished)).await?;

        output::line("\nWhat landed where, as read from each member:\n");
        output::line(report::table(&fleet).await?);
        if self.once {
            output::line("Run without --once to try it with kubectl.\n");
        }
        output::line(report::status(&fleet).await?);
        if self.once {
            return Ok(());
        }
        output::line(report::things_to_try(&fleet).await?);
        output::line("Press Ctrl-C to stop.");
        Err(hub.ended().await)
    }
}
