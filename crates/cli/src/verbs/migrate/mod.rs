//! `fedhub migrate`: taking over a KubeFed installation.
//!
//! Every run works out what is left to do from the cluster alone, so any step may be the last.

mod copies;
mod gitops;
mod lock;
mod objects;
mod report;
mod settings;
mod steps;
mod stored;

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use fedhub_api::GoDuration;
use fedhub_client::PluginPolicy;

use self::report::MigrationReport;
use self::steps::TakeoverStep;
use crate::connection::Connection;
use crate::flags::Plugins;
use crate::hub::Hub;
use crate::output::{self, Format};
use crate::snapshot::Snapshot;

/// Take over a KubeFed installation, or report what that would change
///
/// Without --yes it changes nothing: it lists the steps on the hub, and each copy that fedhub
/// would write differently. With --yes it stops KubeFed, removes its webhook configurations and
/// upgrades the CRDs. It never writes to a member, and is safe to interrupt and run again.
#[derive(clap::Args)]
pub struct Args {
    /// Carry the takeover out
    #[arg(long)]
    yes: bool,
    /// Go ahead although copies would change or be deleted, or could not be checked
    #[arg(long, requires = "yes")]
    accept_changes: bool,
    /// How long to wait for KubeFed's leader lock to expire
    #[arg(long, value_name = "DURATION", default_value = "3m")]
    timeout: GoDuration,
    #[command(flatten)]
    plugins: Plugins,
    /// Print the report in this format, and the progress on standard error
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let hub = connection.hub().await?;
        let (report, steps) = examine(&hub, &self.plugins.policy()).await?;
        match self.output {
            Some(format) => format.value(&report)?,
            None => output::report(&output::printable_lines(&report))?,
        }
        // Once the hub has been changed in full, refusing would prevent nothing.
        let changes_hub = (steps.iter()).any(|step| !matches!(step, TakeoverStep::AwaitLock));
        let needs_acceptance = report.needs_acceptance && changes_hub;
        if !self.yes {
            if steps.is_empty() {
                return Ok(());
            } else if !report.git_ops.is_empty() {
                self.say("Nothing was changed. Detach KubeFed, then run this again.");
            } else if needs_acceptance {
                self.say("Nothing was changed. To go ahead, add --yes --accept-changes.");
            } else {
                self.say("Nothing was changed. To go ahead, add --yes.");
            }
            return Ok(());
        }
        if let Some(owner) = report.git_ops.first() {
            bail!(
                "{owner} would put KubeFed back, so nothing was changed; detach it with the steps \
                 in the report, then try again"
            );
        }
        ensure!(
            !needs_acceptance || self.accept_changes,
            "copies would change or could not be checked, so nothing was changed; resolve what \
             the report lists, or add --accept-changes"
        );

        // A missing permission must show while KubeFed still runs.
        for step in &steps {
            step.rehearse(&hub).await?;
        }
        for step in &steps {
            self.say(&format!("==> {}", step.describe()));
            step.take(&hub, self.timeout.get()).await?;
        }
        self.say("KubeFed is stopped. If the hub is not running yet, install fedhub's chart now.");
        Ok(())
    }

    fn say(&self, text: &str) {
        match self.output {
            Some(_) => drop(writeln!(io::stderr(), "{text}")),
            None => output::line(text),
        }
    }
}

/// Works out what a takeover would do, and changes nothing.
async fn examine(
    hub: &Hub,
    plugins: &PluginPolicy,
) -> Result<(MigrationReport, Vec<TakeoverStep>)> {
    let mut snapshot = Snapshot::take(hub, plugins).await?;
    let mut report = MigrationReport {
        namespace: hub.namespace.clone(),
        ..MigrationReport::default()
    };
    let parts = objects::kubefed_parts(hub, &snapshot.settings).await?;
    report.git_ops = gitops::owners(&parts);
    let crds = objects::outdated_crds(hub, &mut report.warnings).await?;
    report.warnings.extend(gitops::crd_warnings(&crds));
    let is_locked = !lock::read(hub).await?.is_empty();
    let mut settings = Vec::new();
    // A config that was never KubeFed's means what fedhub takes it to mean.
    if is_locked || !parts.is_empty() || settings::has_kubefed_crd(&crds) {
        settings = settings::remaining(hub, &mut snapshot).await?;
    }
    let steps = steps::remaining(parts, is_locked, settings, crds);
    report.steps = steps.iter().map(TakeoverStep::describe).collect();
    stored::examine(hub, &snapshot, &mut report.warnings).await?;
    copies::examine(&snapshot, &mut report).await;
    Ok((report, steps))
}
