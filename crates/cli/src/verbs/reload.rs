use std::path::PathBuf;
use std::slice;

use anyhow::{Result, bail};
use fedhub_api::GoDuration;
use fedhub_api::federated::Condition;
use fedhub_api::operations::{NodeReference, NodeReload, Phase};
use fedhub_manifest::{Manifests, Object};
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::flags::{Plugins, at_least_a_second, object_name};
use crate::live::follow::ObjectFilter;
use crate::members::Members;
use crate::operation::{Launch, Operation};
use crate::verbs::get::listing::Listing;

const LISTED_WITHIN: GoDuration = GoDuration::from_secs(30);

/// Drain and reload a member's nodes, one at a time
///
/// It creates a NodeReload and shows its progress. The hub cordons each node, evicts its Pods
/// within their disruption budgets, runs the Job on it or waits for it to be rebooted, and
/// uncordons it when it is Ready.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Args {
    /// The name of the KubeFedCluster
    #[arg(value_parser = object_name)]
    cluster: String,
    /// The nodes, in order
    #[arg(value_name = "NODE", group = "which")]
    nodes: Vec<String>,
    /// The nodes with these labels, such as pool=gpu
    #[arg(short = 'l', long, value_name = "SELECTOR", group = "which", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Every node
    #[arg(long, group = "which")]
    all: bool,
    /// A file with the Job that reloads a node. Without one, something else has to reboot it
    #[arg(long, value_name = "PATH")]
    job: Option<PathBuf>,
    /// How long a node may take to drain, and then again to come back [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = at_least_a_second)]
    timeout: Option<GoDuration>,
    /// Also evict Pods that no controller would replace
    #[arg(long)]
    force: bool,
    /// Also evict Pods that have emptyDir volumes, whose data is lost
    #[arg(long)]
    delete_emptydir_data: bool,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    plugins: Plugins,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let job = (self.job.as_ref())
            .map(|path| Manifests::read(slice::from_ref(path), false).complete());
        let job = job.transpose()?;
        let (cluster, nodes) = (&self.cluster, self.select_nodes(connection).await?);
        let hub = connection.hub().await?;

        let mut reload = NodeReload::default();
        reload.metadata.generate_name = Some(format!("reload-{cluster}-"));
        reload.metadata.namespace = Some(hub.namespace.clone());
        let qualified = |node| NodeReference::new(format!("{cluster}/{node}"));
        reload.spec.nodes = nodes.iter().map(qualified).collect();
        reload.spec.job = job.as_deref().map(only_job).transpose()?;
        reload.spec.timeout = self.timeout;
        reload.spec.force = self.force.then_some(true);
        reload.spec.delete_empty_dir_data = self.delete_emptydir_data.then_some(true);
        let preview = format!("{cluster}, in this order: {}\n", nodes.join(", "));
        self.launch.run(&hub, &reload, &preview).await
    }

    /// The nodes that are named, in their order, or else all that match, sorted.
    async fn select_nodes(&self, connection: &Connection) -> Result<Vec<String>> {
        let cluster = &self.cluster;
        let nodes = ObjectFilter {
            type_name: Some("nodes".to_owned()),
            labels: self.selector.clone(),
            ..ObjectFilter::default()
        };
        let members = Members::connect(connection, &self.plugins, None, LISTED_WITHIN).await?;
        let listing = Listing::of(&members, slice::from_ref(cluster), &nodes, None, false).await?;
        if let Some(failure) = listing.failures.first() {
            let cause = &failure.message;
            bail!("cannot list the nodes of {cluster}: {cause}; see `fedhub clusters`");
        }
        let nodes = listing.answers.iter().flat_map(|answer| &answer.items);
        let names = nodes.filter_map(|node| node["metadata"]["name"].as_str());
        let mut names = Vec::from_iter(names.map(str::to_owned));
        names.sort();
        let advice = format!("see its nodes with `fedhub get nodes --cluster {cluster}`");
        match self.nodes.iter().find(|name| !names.contains(name)) {
            Some(name) => bail!("{cluster} has no node named {name:?}; {advice}"),
            None if names.is_empty() => bail!("no node of {cluster} is selected; {advice}"),
            None if self.nodes.is_empty() => Ok(names),
            None => Ok(self.nodes.clone()),
        }
    }
}

fn only_job(objects: &[Object]) -> Result<Value> {
    match objects {
        [job] if job.kind() == "Job" => {
            let job = job.value();
            let metadata = job.get("metadata").cloned().unwrap_or_else(|| json!({}));
            Ok(json!({"metadata": metadata, "spec": job["spec"]}))
        }
        _ => {
            bail!("the file of --job must hold one Job and nothing else; correct it and try again")
        }
    }
}

impl Operation for NodeReload {
    fn summary(&self) -> Option<(Phase, i64, &[Condition])> {
        let it = self.status.as_ref()?;
        Some((it.phase?, it.observed_generation?, &it.conditions))
    }

    fn progress(&self) -> Vec<(String, String)> {
        let status = self.status.clone().unwrap_or_default();
        let mut lines = Vec::new();
        for node in status.completed_nodes {
            lines.push((node.node_id, "done".to_owned()));
        }
        for node in status.failed_nodes {
            let cause = node.message.unwrap_or_default();
            lines.push((node.node_id, format!("failed: {cause}")));
        }
        if let Some((node, step)) = status.node_in_progress.zip(status.current_operation_status) {
            lines.push((node.node_id, step.message));
        }
        lines
    }
}
