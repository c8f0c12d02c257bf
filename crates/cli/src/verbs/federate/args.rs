use clap::ValueEnum;
use fedhub_api::federated::Placement;

use super::placement;
use crate::flags::{Files, namespace_name};
use crate::output::Format;

/// Wrap ordinary objects in federated ones
///
/// With TYPE and NAME, this creates a federated object from one on the hub's cluster, which is left
/// alone. With -f, it converts manifests without a cluster and prints them for `kubectl apply`.
/// Objects and settings that are left out are named on standard error.
#[derive(clap::Args)]
pub struct Args {
    /// A plural, singular, kind or short name, with .GROUP if that is ambiguous; or TYPE/NAME
    #[arg(
        value_name = "TYPE",
        required_unless_present = "filename",
        conflicts_with = "filename"
    )]
    pub type_name: Option<String>,
    /// The object's name
    pub name: Option<String>,
    #[command(flatten)]
    pub files: Files,
    /// The object's namespace [default: the context's]. With -f, that of objects that name none
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    pub namespace: Option<String>,
    /// Place on these clusters [default: every cluster]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub clusters: Option<Vec<String>>,
    /// Place on the clusters whose labels match, such as 'env=prod,ring in (early,late)'
    #[arg(long, value_parser = placement::by_selector, conflicts_with = "clusters")]
    pub selector: Option<Placement>,
    /// Also federate what users put in the namespace
    #[arg(short, long, conflicts_with = "filename")]
    pub contents: bool,
    /// Types and groups to leave out of the contents
    #[arg(
        short,
        long,
        value_name = "TYPES",
        value_delimiter = ',',
        requires = "contents",
        conflicts_with = "filename"
    )]
    pub skip_api_resources: Vec<String>,
    /// Enable the types that are not enabled
    #[arg(short = 't', long, conflicts_with_all = ["filename", "output"])]
    pub enable_type: bool,
    /// Skip the federated objects that already exist, instead of failing
    #[arg(long, conflicts_with_all = ["filename", "output"])]
    pub skip_existing: bool,
    /// What to do with Helm hooks in the files
    #[arg(
        long,
        value_name = "ACTION",
        default_value = "refuse",
        conflicts_with = "type_name"
    )]
    pub helm_hooks: HelmHooks,
    /// Only print the federated objects [default with -f: yaml]
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// Only say what would be created
    #[arg(long)]
    pub dry_run: bool,
}

/// What to do with a Helm hook, which only Helm can run at the right moment.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum HelmHooks {
    Refuse,
    Skip,
    Keep,
}
