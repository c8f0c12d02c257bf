mod application;
mod history;
mod object;
mod restart;

use anyhow::{Result, anyhow};
use fedhub_api::GoDuration;
use fedhub_api::federated::{RolloutPhase, RolloutStatus, StageStatus, StagedCluster};

use self::history::{History, undo};
use self::object::{RolloutReport, RolloutTarget};
use crate::connection::Connection;
use crate::flags::at_least_a_second;
use crate::output::{self, Format};
use crate::screen::{Cell, Screen, Tone};
use crate::selecting::One;

/// Watch and control the rollout of an application, or of a federated object that has spec.rollout
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: RolloutAction,
}

#[derive(clap::Subcommand)]
enum RolloutAction {
    Restart(restart::Args),
    #[command(flatten)]
    Steer(Steering),
}

/// The actions on one object that has stages.
#[derive(clap::Subcommand)]
enum Steering {
    /// Show the stages and their clusters until the rollout ends
    ///
    /// It fails if the rollout halts or is rolled back.
    Status {
        #[command(flatten)]
        one: One,
        /// Wait for the end; with false, print once and succeed whatever the phase
        #[arg(short, long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
        watch: bool,
        /// How long to wait [default: no limit]
        #[arg(long, value_name = "DURATION", value_parser = at_least_a_second)]
        timeout: Option<GoDuration>,
        /// Print the status once, in this format
        #[arg(short, long, value_name = "FORMAT")]
        output: Option<Format>,
    },
    /// List the stored revisions, and which clusters get each one
    History {
        #[command(flatten)]
        one: One,
        /// Print this revision's template or resources, and its overrides
        #[arg(long, value_name = "NUMBER")]
        revision: Option<u64>,
        /// Print the result in this format
        #[arg(short, long, value_name = "FORMAT")]
        output: Option<Format>,
    },
    /// Stop the rollout from reaching more clusters; the hub still repairs edited copies
    Pause(One),
    /// Lift a pause, or let a halted rollout try again
    Resume(One),
    /// Let a waiting rollout go on, by starting its manual stage or ending its soak time
    Promote(One),
    /// Put an earlier revision's template or resources, and its overrides, back in the spec
    ///
    /// A federated object's replica counts stay as they are. The last revision that was healthy
    /// everywhere reaches all clusters at once. Any other revision goes through the stages.
    Undo {
        #[command(flatten)]
        one: One,
        /// The revision [default: the last before the current that was healthy everywhere]
        #[arg(long, value_name = "NUMBER")]
        to_revision: Option<u64>,
    },
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        match self.action {
            RolloutAction::Restart(args) => args.run(connection).await,
            RolloutAction::Steer(action) => action.run(connection).await,
        }
    }
}

impl Steering {
    async fn run(self, connection: &Connection) -> Result<()> {
        let (Self::Status { one, .. }
        | Self::History { one, .. }
        | Self::Undo { one, .. }
        | Self::Pause(one)
        | Self::Resume(one)
        | Self::Promote(one)) = &self;
        let mut rollout = RolloutTarget::open(connection, one).await?;
        let done = match self {
            Self::Status {
                watch,
                timeout,
                output,
                ..
            } => {
                return match output {
                    Some(format) => format.value(&rollout.report()),
                    None if watch => follow(rollout, timeout).await,
                    None => output::report(&frame(
                        &Screen::stdout(),
                        &rollout.title(),
                        &rollout.report(),
                    )),
                };
            }
            Self::History {
                revision, output, ..
            } => return History::of(&rollout).await?.print(revision, output).await,
            Self::Pause(_) => rollout.pause().await?.to_owned(),
            Self::Resume(_) => rollout.resume().await?.to_owned(),
            Self::Promote(_) => rollout.promote().await?,
            Self::Undo { to_revision, .. } => undo(connection, &mut rollout, to_revision).await?,
        };
        output::line(output::printable(format!("{} {done}", rollout.title())));
        Ok(())
    }
}

async fn follow(mut rollout: RolloutTarget, limit: Option<GoDuration>) -> Result<()> {
    let (title, mut screen, mut said) = (rollout.title(), Screen::stdout(), String::new());
    let following = rollout.follow(|report| {
        let text = match screen.is_terminal() {
            true => screen.redraw(&frame(&screen, &title, report)),
            false => screen.line(&headline(&title, report)),
        };
        if text != said {
            // The exit code is wanted even if the progress is not.
            let _ = output::report(&text);
            said = text;
        }
    });
    let Some(limit) = limit.map(|limit| limit.get()) else {
        return following.await;
    };
    let outcome = tokio::time::timeout(limit, following).await;
    outcome.map_err(|_| anyhow!("timed out after {limit:?}; the rollout goes on"))?
}

fn headline(title: &str, report: &RolloutReport) -> Cell {
    if let Some(problem) = &report.problem {
        return Cell::new(format!("{title}: {problem}"), Tone::Bad);
    }
    let Some(status) = report.rollout.as_ref().filter(|_| !report.stale) else {
        let line = format!("{title}: the hub has not reported on this generation");
        return Cell::new(line, Tone::Busy);
    };
    let tone = match status.phase {
        RolloutPhase::Complete => Tone::Good,
        RolloutPhase::Halted | RolloutPhase::RolledBack => Tone::Bad,
        _ => Tone::Busy,
    };
    let detail = (status.message.as_ref())
        .filter(|_| status.phase != RolloutPhase::Complete)
        .map(|it| it.strip_prefix("halted: ").unwrap_or(it))
        .map_or_else(String::new, |it| format!(", {it}"));
    Cell::new(format!("{title}: {:?}{detail}", status.phase), tone)
}

fn frame(screen: &Screen, title: &str, report: &RolloutReport) -> String {
    let mut rows = Vec::new();
    if let Some(status) = report.rollout.as_ref().filter(|_| !report.stale) {
        let headings = ["STAGE", "CLUSTER", "REVISION", "STATE"];
        rows.push(headings.map(Cell::plain).into());
        for stage in &status.stages {
            rows.extend(stage.clusters.iter().map(|it| row(status, stage, it)));
        }
    }
    screen.line(&headline(title, report)) + &screen.grid(&rows)
}

fn row(status: &RolloutStatus, stage: &StageStatus, cluster: &StagedCluster) -> Vec<Cell> {
    let is_updated = cluster.revision.as_ref() == Some(&status.revision);
    let state = match status.phase {
        RolloutPhase::RolledBack => Cell::plain("on the stable revision"),
        _ if !is_updated => Cell::plain("waiting"),
        RolloutPhase::Complete => Cell::new("updated", Tone::Good),
        _ if cluster.healthy => Cell::new("updated, healthy", Tone::Good),
        RolloutPhase::Halted => Cell::new("updated, not healthy", Tone::Bad),
        _ => Cell::new("updating", Tone::Busy),
    };
    let revision = cluster.revision.as_deref().unwrap_or("-");
    let names = [&stage.name, &cluster.name, revision].map(Cell::plain);
    names.into_iter().chain([state]).collect()
}
