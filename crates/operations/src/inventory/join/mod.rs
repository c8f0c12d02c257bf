//! Keeping a KubeFedCluster and its Secret for each source in the chosen namespaces.

mod cluster_api;
mod member;
mod offer;
mod providers;
mod revocation;

use std::collections::BTreeMap;
use std::sync::Arc;

use fedhub_api::KubeFedCluster;
use fedhub_api::keys::REVISION_OF_LABEL;
use fedhub_client::api::Object;
use fedhub_controller::{Event, FleetSnapshot};
use fedhub_core::Meta;
use k8s_openapi::api::core::v1::{ObjectReference, Secret};

pub use self::member::secret_name;
use self::member::{Joining, SECRET_SUFFIX, Step};
use self::offer::{Offer, Problem};
pub use self::providers::Providers;
use super::Options;
use super::informer::{Cached, Informer, Selection};
use super::publish::is_published_by;
use super::queue::{Queue, Work};
use super::source::{Source, SourceKind, is_withdrawn};
use super::write::Target;
use crate::supervise::SnapshotReceiver;

pub(super) async fn serve(snapshots: SnapshotReceiver, options: Arc<Options>) {
    let mut queue = Queue::new();
    let first = snapshots.borrow().clone();
    let mut joiner = Joiner::start(&first, options, &queue);
    drop(first);
    loop {
        match queue.next().await {
            Work::Everything => {
                queue.add_names(joiner.clusters.names());
                for inventory in &joiner.inventories {
                    queue.add_names(inventory.sources.names());
                }
            }
            Work::Name(name) => {
                let fleet = snapshots.borrow().clone();
                let has_succeeded = joiner.reconcile(&fleet, &name).await;
                queue.finish(name, has_succeeded);
            }
        }
    }
}

/// The sources of one kind in one namespace.
struct Inventory {
    kind: SourceKind,
    namespace: String,
    sources: Informer,
    /// Cluster API's Secrets, by the name of their Cluster.
    kubeconfigs: Option<Informer>,
    /// What was last said of each source that is no member.
    refusals: BTreeMap<String, Problem>,
}

struct Joiner {
    options: Arc<Options>,
    clusters: Informer,
    /// By the name of their member.
    secrets: Informer,
    inventories: Vec<Inventory>,
}

impl Joiner {
    fn start(fleet: &FleetSnapshot, options: Arc<Options>, queue: &Queue) -> Self {
        let watch = |selection| Informer::start(&fleet.hub, selection, queue);
        let inventory = |kind: SourceKind, namespace: &str, kubeconfigs| Inventory {
            kind,
            namespace: namespace.to_owned(),
            sources: watch(Selection {
                versions: kind.versions(),
                namespace: namespace.to_owned(),
                ..Selection::default()
            }),
            kubeconfigs,
            refusals: BTreeMap::new(),
        };
        let mut inventories = Vec::new();
        for namespace in &options.join_profiles_in {
            inventories.push(inventory(SourceKind::Profile, namespace, None));
        }
        for namespace in &options.join_cluster_api_in {
            let kubeconfigs = Some(watch(cluster_api::kubeconfigs_in(namespace)));
            inventories.push(inventory(SourceKind::ClusterApi, namespace, kubeconfigs));
        }
        Self {
            clusters: watch(Selection {
                versions: vec![KubeFedCluster::resource()],
                namespace: fleet.system_namespace.to_string(),
                metadata_only: true,
                ..Selection::default()
            }),
            secrets: watch(Selection {
                versions: vec![Secret::resource()],
                namespace: fleet.system_namespace.to_string(),
                label_selector: Some(format!("!{REVISION_OF_LABEL}")),
                metadata_only: false,
                suffix: SECRET_SUFFIX,
            }),
            options,
            inventories,
        }
    }

    /// Whether it succeeded.
    async fn reconcile(&mut self, fleet: &FleetSnapshot, name: &str) -> bool {
        let (Some(cluster), Some(secret)) = (self.clusters.get(name), self.secrets.get(name))
        else {
            return true;
        };
        let cluster = cluster.as_deref().map(|it| &it.meta);
        for inventory in &mut self.inventories {
            let Some(object) = inventory.sources.get(name) else {
                continue;
            };
            let object = (object.as_deref())
                .filter(|it| !is_withdrawn(&it.meta) && !is_published_by(&fleet.identity, it));
            let offer = match object.map(|it| inventory.offer(it, &self.options)) {
                Some(None) => continue,
                known => known.flatten(),
            };
            let joining = Joining {
                hub: &fleet.identity,
                follows_labels: self.options.follows_labels,
                providers: &self.options.providers,
                source: Source::new(inventory.kind, &inventory.namespace, name),
                offer,
                cluster,
                secret: secret.as_deref(),
            };
            let step = joining.next_step();
            let refused = inventory.refusals.remove(name);
            let namespace = &*fleet.system_namespace;
            match step {
                None => {}
                Some(Step::Refuse(problem)) => {
                    if let Some(object) = object
                        && refused.as_ref() != Some(&problem)
                    {
                        let (version, kind) = (&object.body["apiVersion"], &object.body["kind"]);
                        announce(
                            fleet,
                            &problem,
                            version.as_str(),
                            kind.as_str(),
                            &object.meta,
                        );
                    }
                    inventory.refusals.insert(name.to_owned(), problem);
                }
                Some(Step::WriteSecret(write)) => {
                    let target = Target {
                        resource: Secret::resource(),
                        namespace,
                        name: &secret_name(name),
                        seen: secret.as_deref().map(|it| &it.meta),
                    };
                    return write.send(&fleet.hub, target).await;
                }
                Some(Step::WriteCluster(write, problem)) => {
                    let target = Target {
                        resource: KubeFedCluster::resource(),
                        namespace,
                        name,
                        seen: cluster,
                    };
                    let has_succeeded = write.send(&fleet.hub, target).await;
                    if let Some((problem, cluster)) = problem.zip(cluster)
                        && has_succeeded
                    {
                        let (version, kind) = ("core.kubefed.io/v1beta1", "KubeFedCluster");
                        announce(fleet, &problem, Some(version), Some(kind), cluster);
                    }
                    return has_succeeded;
                }
            }
        }
        true
    }
}

impl Inventory {
    /// `None` until the Secrets have been listed.
    fn offer(&self, source: &Cached, options: &Options) -> Option<Result<Offer, Problem>> {
        Some(match &self.kubeconfigs {
            Some(secrets) => cluster_api::offer(source, secrets.get(&source.meta.name)?.as_deref()),
            None => options.providers.offer(source, &options.plugins),
        })
    }
}

/// Logs a problem, and records it on the object in the background.
fn announce(
    fleet: &FleetSnapshot,
    problem: &Problem,
    api_version: Option<&str>,
    kind: Option<&str>,
    meta: &Meta,
) {
    let about = ObjectReference {
        api_version: api_version.map(str::to_owned),
        kind: kind.map(str::to_owned),
        namespace: meta.namespace.as_deref().map(str::to_owned),
        name: Some(meta.name.to_string()),
        uid: Some(meta.uid.to_string()),
        ..ObjectReference::default()
    };
    let namespace = meta.namespace.as_deref().unwrap_or_default();
    let object = format!("{} {namespace}/{}", kind.unwrap_or_default(), meta.name);
    let event = Event::warning(problem.reason, &problem.message);
    tokio::spawn(event.announce(&fleet.hub, object, &about));
}
