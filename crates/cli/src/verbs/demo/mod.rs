//! `fedhub demo`: a hub and its members on this machine.

mod busy;
mod fleet;
mod gateway;
mod overflow;
mod process;
mod programs;
mod report;
mod roles;
mod samples;

use std::net::SocketAddr;

use anyhow::{Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use fedhub_api::federated::{PROPAGATION, READY};
use fedhub_dashboard::{Authentication, Dashboard};

use self::fleet::{DemoFleet, MEMBER_NAMES};
use super::no_demo::ALTERNATIVE;
use crate::connection::Connection;
use crate::{output, signals};

/// Try fedhub on a local hub and members, with a sample application
///
/// The clusters have a real etcd, API servers, controller managers and schedulers, all on
/// loopback. Their nodes are simulated, so no container runs. The servers are downloaded once,
/// unless KUBEBUILDER_ASSETS names a folder that has them. Your own clusters and kubeconfig are
/// not touched, and nothing is left running afterwards. The download is for Linux on x86-64; on
/// other machines, docs/tutorial.md shows how to use kind or k3d instead.
#[derive(clap::Args)]
pub struct Args {
    /// Exit once everything is ready, instead of staying up until Ctrl-C
    #[arg(long)]
    once: bool,
    /// How many members to start, from 1 to 10; each takes about 400 MiB of memory
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = member_count())]
    members: usize,
    /// Add a rollout, a replica split, an overflow and a failure, to look at in the dashboard
    #[arg(long)]
    busy: bool,
    /// The loopback address of the dashboard; port 0 is any that is free
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:0", value_parser = loopback)]
    listen: SocketAddr,
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.parse().ok();
    (address.filter(|it| Authentication::Local.suffices_for(*it).is_ok())).ok_or(
        "the demo serves only this machine, so give a loopback address such as 127.0.0.1:8090",
    )
}

fn member_count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=MEMBER_NAMES.len() as u64)
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let fewest = busy::FEWEST_MEMBERS;
        ensure!(
            !self.busy || self.members >= fewest,
            "--busy needs --members {fewest} or more"
        );
        if let Err(cause) = fedhub_sandbox::check_platform() {
            bail!("the demo cannot run on this machine: {cause}\n{ALTERNATIVE}");
        }
        let told_to_stop = signals::stop()?;
        // Dropping the demo, at whatever stage, ends all that it has started.
        tokio::select! {
            result = self.demonstrate(connection.namespace()) => return result,
            () = told_to_stop => {}
        }
        if self.once {
            bail!("stopped before everything was ready");
        }
        output::line("\nStopped.");
        Ok(())
    }

    async fn demonstrate(&self, namespace: &str) -> Result<()> {
        output::line(
            "Starting local clusters. The control planes are real; the nodes are simulated.",
        );
        let fleet = DemoFleet::start(self.members, namespace).await?;

        ensure!(
            !self.busy || fleet.sandbox.can_run_pods(),
            "--busy needs Pods, so add kube-controller-manager and kube-scheduler to \
             KUBEBUILDER_ASSETS"
        );
        let dashboard = Dashboard::bind(fedhub_dashboard::Options {
            access: fleet::access(&fleet.sandbox, process::NAME)?,
            namespace: namespace.to_owned(),
            listen: self.listen,
            authentication: Authentication::Local,
        })
        .await?;

        output::line("Installing fedhub and starting the hub");
        let hub = fleet.start_hub().await?;

        output::line("Joining the members");
        let _agent = fleet.join(&hub).await?;

        output::line("Applying config/samples");
        let federated = samples::apply(&fleet, &samples::FILES).await?;
        // Without controllers, a Deployment can be written but never becomes ready.
        let goal = match fleet.sandbox.can_run_pods() {
            true => READY,
            false => PROPAGATION,
        };
        let unfinished = || samples::unfinished(&federated, goal);
        (hub.wait(&format!("the samples' {goal} condition"), unfinished)).await?;

        (hub.wait("the gateway", || gateway::unfinished(&fleet.hub))).await?;
        let _metrics = match self.busy {
            true => Some(
                futures::try_join!(busy::stage(&fleet, &hub), overflow::stage(&fleet, &hub))?.1,
            ),
            false => None,
        };

        output::line("\nWhat landed where, as read from each member:\n");
        output::line(report::copies(&fleet).await?);
        if self.once {
            output::line("Run without --once to try it with kubectl and the dashboard.\n");
        }
        output::document(&(report::status(&fleet).await? + "\n"))?;
        if self.once {
            return Ok(());
        }
        output::line(report::things_to_try(&fleet).await?);
        output::line(format!("\nThe dashboard is at {}", dashboard.url()));
        output::line("Press Ctrl-C to stop.");
        tokio::select! {
            error = hub.ended() => Err(error),
            ended = dashboard.serve() => Ok(ended?),
        }
    }
}
