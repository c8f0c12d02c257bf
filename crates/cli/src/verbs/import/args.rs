use fedhub_api::GoDuration;

use crate::flags::{Plugins, at_least_a_second, namespace_name, object_name};
use crate::membership::context::ContextArgs;
use crate::output::Format;

/// Take over what already runs in a member as an application, without restarting it
///
/// It takes what users put in a namespace there, or one Helm release, and places the application
/// on that member. Each takeover is first tried as a dry run. What is left out is named on
/// standard error.
#[derive(clap::Args)]
pub struct Args {
    /// The name of the new application
    #[arg(value_parser = object_name)]
    pub name: String,
    /// The member to read
    #[arg(long, value_name = "CLUSTER", value_parser = object_name)]
    pub from: String,
    /// The application's namespace, which is also the one to read [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    pub namespace: Option<String>,
    /// For an application in the hub's own namespace, the namespace to read
    #[arg(long, value_name = "NAME", value_parser = namespace_name)]
    pub target_namespace: Option<String>,
    /// Take only this Helm release
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub release: Option<String>,
    /// Types and groups to leave out of the namespace's contents
    #[arg(
        short,
        long,
        value_name = "TYPES",
        value_delimiter = ',',
        conflicts_with = "release"
    )]
    pub skip_api_resources: Vec<String>,
    /// Go ahead although the takeover changes some objects, which may restart Pods
    #[arg(long)]
    pub overwrite: bool,
    #[command(flatten)]
    pub context: ContextArgs,
    #[command(flatten)]
    pub plugins: Plugins,
    /// Wait until it is taken over and healthy
    #[arg(long, group = "mode")]
    pub wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = at_least_a_second, requires = "wait")]
    pub timeout: GoDuration,
    /// Only say what would be taken over
    #[arg(long, group = "mode")]
    pub dry_run: bool,
    /// Only print the application and its stored content, for Git
    #[arg(short, long, value_name = "FORMAT", group = "mode")]
    pub output: Option<Format>,
}
