use fedhub_api::GoDuration;
use fedhub_api::federated::Placement;

use crate::flags::{Files, at_least_a_second, namespace_name, object_name};
use crate::output::Format;
use crate::verbs::federate::placement;

/// Create or update an application from plain manifests
///
/// The files must hold all of the application's resources, because a resource that they lack is
/// removed from the clusters. To set overrides or a rollout, include a FederatedApplication that
/// has no resources. Settings that you leave out keep their values on the hub. Nothing is written
/// if the input has an error.
#[derive(clap::Args)]
#[command(mut_arg("filename", |arg| arg.required(true)))]
pub struct Args {
    /// The application's name
    #[arg(value_parser = object_name)]
    pub name: String,
    #[command(flatten)]
    pub files: Files,
    /// The application's namespace [default: the one that it has in the files, or the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    pub namespace: Option<String>,
    /// Place on these clusters [default: as on the hub, or on a first run every cluster]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', group = "placement")]
    pub clusters: Option<Vec<String>>,
    /// Place on the clusters whose labels match, such as 'env=prod,ring in (early,late)'
    #[arg(long, value_parser = placement::by_selector, group = "placement")]
    pub selector: Option<Placement>,
    /// Place on every cluster
    #[arg(long, group = "placement")]
    pub all_clusters: bool,
    /// For an application in the hub's own namespace, the namespace of the resources that name none
    #[arg(long, value_name = "NAME", value_parser = namespace_name)]
    pub target_namespace: Option<String>,
    /// Check the resources against Kubernetes' schemas; set this to false to use fields that are
    /// newer than those schemas
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    pub validate: bool,
    /// Wait until it is healthy in every selected cluster
    #[arg(long, group = "mode")]
    pub wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = at_least_a_second, requires = "wait")]
    pub timeout: GoDuration,
    /// Only show what would be created, changed and removed in each cluster
    #[arg(long, group = "mode")]
    pub dry_run: bool,
    /// Only print the application and its stored content, for Git. This needs no hub
    #[arg(short, long, value_name = "FORMAT", group = "mode")]
    pub output: Option<Format>,
    /// Whether it is for `fedhub import`, which changes no application and has a dry run of its own
    #[arg(skip)]
    pub is_import: bool,
}
