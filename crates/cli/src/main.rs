//! The `fedhub` binary. Each verb has a file, which holds its arguments and its output.

mod approve;
mod connection;
#[cfg(feature = "sandbox")]
mod demo;
mod install;
mod logging;
mod output;
mod run;

use std::process::ExitCode;

use anyhow::anyhow;
use clap::{Parser, Subcommand};

use crate::connection::Connection;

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
    Install(install::Args),
    Run(run::Args),
    Approve(approve::Args),
    #[cfg(feature = "sandbox")]
    Demo(demo::Args),
}

fn main() -> ExitCode {
    match start(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}

fn start(cli: Cli) -> anyhow::Result<()> {
    rustls::crypto::aws_lc_rs::default_provider()
        .install_default()
        .map_err(|_| anyhow!("another TLS provider is already installed"))?;
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(dispatch(cli));
    // A download or a name lookup that is still under way must not delay the exit.
    runtime.shutdown_background();
    result
}

async fn dispatch(Cli { connection, verb }: Cli) -> anyhow::Result<()> {
    match verb {
        Verb::Install(args) => args.run(&connection).await,
        Verb::Run(args) => args.run(&connection).await,
        Verb::Approve(args) => args.run(&connection).await,
        #[cfg(feature = "sandbox")]
        Verb::Demo(args) => args.run(&connection).await,
    }
}
