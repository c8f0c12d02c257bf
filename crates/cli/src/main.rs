//! The `fedhub` binary. Each verb has a module in `verbs`, and the other modules are shared.

mod application;
mod application_resources;
mod connection;
mod crd;
mod flags;
mod gateway;
#[cfg(test)]
mod generated;
mod hub;
mod inspect;
mod jsonpath;
mod live;
mod loader;
mod logging;
mod masking;
mod members;
mod membership;
mod operation;
mod output;
mod plugin;
mod preview;
mod probe;
mod request;
mod schema;
mod screen;
mod selecting;
mod signals;
mod snapshot;
mod types;
mod verbs;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::connection::Connection;

/// For the hub. More would only take memory, since one engine feeds them all.
const MOST_WORKERS: usize = 4;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A multi-cluster federation hub for Kubernetes that speaks the KubeFed API.
#[derive(Parser)]
#[command(name = "fedhub", version)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    Install(verbs::install::Args),
    Run(verbs::run::Args),
    Join(verbs::join::Args),
    Invite(verbs::invite::Args),
    Agent(verbs::agent::Args),
    Unjoin(verbs::unjoin::Args),
    Clusters(verbs::clusters::Args),
    Enable(verbs::enable::Args),
    Disable(verbs::disable::Args),
    Apply(verbs::apply::Args),
    Federate(verbs::federate::Args),
    Import(verbs::import::Args),
    Release(verbs::release::Args),
    Validate(verbs::validate::Args),
    Render(verbs::render::Args),
    Diff(verbs::diff::Args),
    Status(verbs::status::Args),
    Wait(verbs::wait::Args),
    Explain(verbs::explain::Args),
    Get(verbs::get::Args),
    Describe(verbs::describe::Args),
    Logs(verbs::logs::Args),
    Events(verbs::events::Args),
    Compare(verbs::compare::Args),
    Kubeconfig(verbs::kubeconfig::Args),
    OrphaningDeletion(verbs::orphaning_deletion::Args),
    Approve(verbs::approve::Args),
    Taint(verbs::taint::Args),
    Cordon(verbs::cordon::Args),
    Uncordon(verbs::uncordon::Args),
    Failover(verbs::failover::Args),
    Rollout(verbs::rollout::Args),
    Evacuate(verbs::evacuate::Args),
    Moves(verbs::moves::Args),
    Reload(verbs::reload::Args),
    Dashboard(verbs::dashboard::Args),
    Migrate(verbs::migrate::Args),
    Uninstall(verbs::uninstall::Args),
    #[cfg(feature = "sandbox")]
    Demo(verbs::demo::Args),
    #[cfg(not(feature = "sandbox"))]
    Demo(verbs::no_demo::Args),
    Version(verbs::version::Args),
    Completions(verbs::completions::Args),
}

fn main() -> ExitCode {
    let outcome = if plugin::is_run_as(plugin::COMPLETER_FILE_NAME) {
        let words = Vec::from_iter(env::args_os().skip(1).map(|it| it.display().to_string()));
        output::document(&plugin::completions(Cli::command(), &words))
    } else {
        start(parse())
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => match error.downcast_ref() {
            Some(&output::Exit(code)) => code.into(),
            None => {
                output::error(&error);
                ExitCode::FAILURE
            }
        },
    }
}

fn parse() -> Cli {
    let args = plugin::with_namespace_after_verb(env::args_os().collect());
    let mut command = Cli::command().bin_name(plugin::command_name());
    let matches = command.try_get_matches_from_mut(args);
    let matches = matches.unwrap_or_else(|error| error.exit());
    Cli::from_arg_matches(&matches)
        .unwrap_or_else(|error| error.format(&mut chosen_verb(&command, &matches)).exit())
}

/// The innermost subcommand that was typed, whose usage an error shows.
fn chosen_verb(command: &clap::Command, matches: &clap::ArgMatches) -> clap::Command {
    if let Some((name, matches)) = matches.subcommand()
        && let Some(verb) = command.find_subcommand(name)
    {
        return chosen_verb(verb, matches);
    }
    command.clone()
}

fn start(cli: Cli) -> Result<()> {
    rustls::crypto::aws_lc_rs::default_provider()
        .install_default()
        .map_err(|_| anyhow!("another TLS provider is already installed"))?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if matches!(cli.verb, Verb::Run(_)) {
        // The engine runs on this thread, and should have a core to itself.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        runtime.worker_threads((cores - 1).clamp(1, MOST_WORKERS));
    }
    if matches!(cli.verb, Verb::Agent(_)) {
        // It only passes bytes on, and one thread does that soonest and in the least memory.
        runtime = tokio::runtime::Builder::new_current_thread();
    }
    let runtime = runtime.enable_all().build()?;
    let result = runtime.block_on(dispatch(cli));
    // A download or a name lookup that is still under way must not delay the exit.
    runtime.shutdown_background();
    result
}

async fn dispatch(Cli { connection, verb }: Cli) -> Result<()> {
    match verb {
        Verb::Install(args) => args.run(&connection).await,
        Verb::Run(args) => args.run(&connection).await,
        Verb::Join(args) => args.run(&connection).await,
        Verb::Invite(args) => args.run(&connection).await,
        Verb::Agent(args) => args.run(&connection).await,
        Verb::Unjoin(args) => args.run(&connection).await,
        Verb::Clusters(args) => args.run(&connection).await,
        Verb::Uninstall(args) => args.run(&connection).await,
        Verb::Enable(args) => args.run(&connection).await,
        Verb::Disable(args) => args.run(&connection).await,
        Verb::Apply(args) => args.run(&connection).await,
        Verb::Federate(args) => args.run(&connection).await,
        Verb::Import(args) => args.run(&connection).await,
        Verb::Release(args) => args.run(&connection).await,
        Verb::Validate(args) => args.run(&connection).await,
        Verb::Render(args) => args.run(&connection).await,
        Verb::Diff(args) => args.run(&connection).await,
        Verb::Status(args) => args.run(&connection).await,
        Verb::Wait(args) => args.run(&connection).await,
        Verb::Explain(args) => args.run(&connection).await,
        Verb::Get(args) => args.run(&connection).await,
        Verb::Describe(args) => args.run(&connection).await,
        Verb::Logs(args) => args.run(&connection).await,
        Verb::Events(args) => args.run(&connection).await,
        Verb::Compare(args) => args.run(&connection).await,
        Verb::Kubeconfig(args) => args.run(&connection).await,
        Verb::OrphaningDeletion(args) => args.run(&connection).await,
        Verb::Approve(args) => args.run(&connection).await,
        Verb::Taint(args) => args.run(&connection).await,
        Verb::Cordon(args) => args.run(&connection).await,
        Verb::Uncordon(args) => args.run(&connection).await,
        Verb::Failover(args) => args.run(&connection).await,
        Verb::Rollout(args) => args.run(&connection).await,
        Verb::Evacuate(args) => args.run(&connection).await,
        Verb::Moves(args) => args.run(&connection).await,
        Verb::Reload(args) => args.run(&connection).await,
        Verb::Dashboard(args) => args.run(&connection).await,
        Verb::Migrate(args) => args.run(&connection).await,
        #[cfg(feature = "sandbox")]
        Verb::Demo(args) => args.run(&connection).await,
        #[cfg(not(feature = "sandbox"))]
        Verb::Demo(args) => args.run(),
        Verb::Version(args) => args.run(),
        Verb::Completions(args) => args.run(Cli::command()),
    }
}
