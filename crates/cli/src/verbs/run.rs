//! `fedhub run`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fedhub_api::GoDuration;
use fedhub_client::{PluginPolicy, PluginRule};
use fedhub_core::Brake;
use fedhub_gateway::{Server, Snapshots};
use fedhub_operations::inventory::{self, Providers};
use futures::future::OptionFuture;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::connection::Connection;
use crate::flags::{at_least, namespace_name, object_name};
use crate::logging::Logging;
use crate::signals;

const SHORTEST_PERIOD: std::time::Duration = std::time::Duration::from_millis(100);

/// Run the hub, until SIGTERM or Ctrl-C
#[derive(clap::Args)]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Where agents connect, with TLS or from an Ingress without [default: nowhere]
    #[arg(long, value_name = "IP:PORT")]
    tunnel_listen: Option<SocketAddr>,
    /// The Pod that this runs in. The leader labels its own fedhub.io/leader=true, for Services
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pod_name: Option<String>,
    /// Where to serve the gateway, through which users reach members with their identity on the
    /// hub. The Service fedhub-gateway has to lead there [default: there is no gateway]
    #[arg(long, value_name = "IP:PORT")]
    gateway_listen: Option<SocketAddr>,
    /// A credential plugin that members' kubeconfigs may run: its whole command line, with
    /// {placeholders} for the words that vary. May be repeated
    #[arg(long, value_name = "COMMAND")]
    allow_credential_plugin: Vec<PluginRule>,
    /// Act only while holding the Lease, so that several replicas can run
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    leader_elect: bool,
    /// Hold the removals when a change to a member's labels or taints, or to a namespace's
    /// placement, would remove more copies than this; 0 turns the brake off
    #[arg(long, value_name = "COPIES", default_value_t = Brake::DEFAULT_LIMIT)]
    removal_limit: usize,
    /// How often each autoscaled preference reads its Pods' metrics
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = |text: &str| at_least(text, SHORTEST_PERIOD))]
    autoscale_period: GoDuration,
    /// Carry out EvacuationPlans
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    evacuation_plans: bool,
    /// Carry out NodeReloads
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    node_reloads: bool,
    /// Carry out ClusterAdoptions
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    cluster_adoptions: bool,
    /// Propagate Deployables
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    deployables: bool,
    /// Publish each member as a ClusterProfile in this namespace. May be repeated
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace_name)]
    publish_cluster_profiles: Vec<String>,
    /// Join the clusters of the ClusterProfiles in this namespace. May be repeated
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace_name, requires = "clusterprofile_provider_file")]
    join_cluster_profiles: Vec<String>,
    /// A JSON file with the credential plugin and the allowedHosts of each access provider.
    /// --allow-credential-plugin has to permit the plugins too
    #[arg(long, value_name = "PATH", requires = "join_cluster_profiles")]
    clusterprofile_provider_file: Option<PathBuf>,
    /// Join Cluster API's Clusters in this namespace. May be repeated
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace_name)]
    join_cluster_api: Vec<String>,
    /// Keep copying labels from a ClusterProfile or Cluster after it has joined. A new label or value
    /// there can then delete copies
    #[arg(long)]
    follow_inventory_labels: bool,
    #[command(flatten)]
    logging: Logging,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        self.logging.init()?;
        let plugins = PluginPolicy::from_iter(self.allow_credential_plugin.iter().cloned());
        let inventory = self.inventory(&plugins)?;
        // A credential plugin that fails ends the process here, and is not retried for ever.
        connection.hub_unchecked().await?;
        let (told_to_stop, stop) = (signals::stop()?, CancellationToken::new());
        let (snapshot, snapshots) = tokio::sync::watch::channel(None);
        let (stopper, closing) = (stop.clone(), CancellationToken::new());
        let gateway = self.start_gateway(connection, &snapshots, &closing).await?;
        tokio::spawn(async move {
            told_to_stop.await;
            // The gateway goes first, since it needs the Lease to delete its APIService.
            closing.cancel();
            OptionFuture::from(gateway).await;
            stopper.cancel();
        });
        let address = self.listen;
        let mut tunnel_listener = None;
        if let Some(address) = self.tunnel_listen {
            tunnel_listener = Some(TcpListener::bind(address).await.with_context(|| {
                format!("cannot listen on {address}; choose another address with --tunnel-listen")
            })?);
        }
        let options = fedhub_controller::Options {
            access: connection.access()?,
            namespace: connection.namespace().to_owned(),
            network: fedhub_client::Network::Real,
            plan_time: std::time::Duration::ZERO,
            verifies_skips: false,
            large_fleet: 100,
            most_new_requests: 500,
            listener: Some((TcpListener::bind(address).await).with_context(|| {
                format!("cannot listen on {address}; choose another address with --listen")
            })?),
            tunnel_listener,
            pod_name: self.pod_name,
            leader_elect: self.leader_elect,
            removal_limit: self.removal_limit,
            autoscale_period: self.autoscale_period.get(),
            deployables: self.deployables,
            snapshot,
            plugins,
        };
        let enabled = fedhub_operations::Enabled {
            evacuation_plans: self.evacuation_plans,
            node_reloads: self.node_reloads,
            cluster_adoptions: self.cluster_adoptions,
        };
        let inventory = tokio::spawn(inventory::run(snapshots.clone(), inventory));
        let operations = tokio::spawn(fedhub_operations::run(snapshots, enabled));
        let ended = fedhub_controller::run(options, stop).await;
        operations.abort();
        inventory.abort();
        Ok(ended?)
    }

    fn inventory(&self, plugins: &PluginPolicy) -> Result<inventory::Options> {
        let providers = match &self.clusterprofile_provider_file {
            Some(path) => read_providers(path)
                .with_context(|| format!("cannot use the provider file {}", path.display()))?,
            None => Providers::default(),
        };
        Ok(inventory::Options {
            publish_in: self.publish_cluster_profiles.iter().cloned().collect(),
            join_profiles_in: self.join_cluster_profiles.iter().cloned().collect(),
            join_cluster_api_in: self.join_cluster_api.iter().cloned().collect(),
            follows_labels: self.follow_inventory_labels,
            providers,
            plugins: plugins.clone(),
        })
    }

    async fn start_gateway(
        &self,
        connection: &Connection,
        snapshots: &Snapshots,
        stop: &CancellationToken,
    ) -> Result<Option<JoinHandle<()>>> {
        let Some(address) = self.gateway_listen else {
            tokio::spawn(fedhub_gateway::remove_leftover(snapshots.clone()));
            return Ok(None);
        };
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; choose another address with --gateway-listen")
        })?;
        let server = Server::new(listener, &connection.access()?, connection.namespace())?;
        Ok(Some(tokio::spawn(
            server.run(snapshots.clone(), stop.clone()),
        )))
    }
}

fn read_providers(path: &Path) -> Result<Providers> {
    Providers::parse(&std::fs::read(path)?).map_err(anyhow::Error::msg)
}
