//! Publishing members as ClusterProfiles, and joining members from ClusterProfiles and from Cluster
//! API's Clusters. `docs/inventory.md` gives the rules.
//!
//! Each controller decides on at most one write for a name. The watch event of that write brings the
//! name back for the next.

mod informer;
mod join;
mod labels;
mod publish;
mod queue;
mod source;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use fedhub_client::PluginPolicy;
use fedhub_controller::FleetSnapshot;
use tokio::sync::watch;

pub use self::join::{Providers, secret_name};
pub use self::source::{Source, SourceKind};
use crate::supervise::{SnapshotReceiver, spawn};

/// Where to publish, and what to join. The default does neither.
#[derive(Default)]
pub struct Options {
    /// The namespaces that get a ClusterProfile for each member.
    pub publish_in: BTreeSet<String>,
    /// The namespaces whose ClusterProfiles become members.
    pub join_profiles_in: BTreeSet<String>,
    /// The namespaces whose Cluster API Clusters become members.
    pub join_cluster_api_in: BTreeSet<String>,
    /// Whether a member gets the labels that its source is given after it has joined.
    pub follows_labels: bool,
    /// How to sign in to a ClusterProfile's cluster.
    pub providers: Providers,
    /// The credential plugins that those providers may run.
    pub plugins: PluginPolicy,
}

/// Runs the controllers whenever there is a snapshot, until its sender is dropped.
pub async fn run(snapshot: watch::Receiver<Option<Arc<FleetSnapshot>>>, options: Options) {
    let options = Arc::new(options);
    crate::while_leading(snapshot, move |snapshots| serve(snapshots, options.clone())).await;
}

async fn serve(snapshots: SnapshotReceiver, options: Arc<Options>) {
    let mut tasks = Vec::new();
    for namespace in &options.publish_in {
        tasks.push(spawn(publish::serve(snapshots.clone(), namespace.clone())));
    }
    if !options.join_profiles_in.is_empty() || !options.join_cluster_api_in.is_empty() {
        tasks.push(spawn(join::serve(snapshots, options)));
    }
    std::future::pending::<()>().await;
}
