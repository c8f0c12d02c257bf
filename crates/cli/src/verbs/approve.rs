use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::Result;
use fedhub_api::federated::{Approval, ApprovalBasis, ClusterCode};
use fedhub_api::keys::APPROVAL_ANNOTATION;
use fedhub_api::{ApiResource, KubeFedCluster, Scope};
use fedhub_client::api::{self, Api, found};
use fedhub_core::HUB_CLUSTER;
use fedhub_core::json::{items, text};
use fedhub_core::{Kind, other_source_kinds, standing};
use kube::ResourceExt;
use kube::api::NotUsed;
use kube::core::Object;
use serde::Serialize;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::connection::Connection;
use crate::hub::Hub;
use crate::output::{self, Format};
use crate::request::{During, retry_conflicts};

/// A cluster counts its held removals a moment before the objects show them.
const CATCH_UP: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(500);

/// Let the removals and rollbacks that are held for a cluster go ahead
///
/// This approves every federated object whose status shows RemovalHeld or UpdateHeld for the
/// cluster, and every application and Deployable with a copy held there. The hub then deletes or rewrites those
/// copies. `fedhub diff --live` shows what that would change.
#[derive(clap::Args)]
pub struct Args {
    /// The name of the KubeFedCluster, or (hub) for Deployables' copies on the hub itself
    cluster: String,
    /// Only list what would be approved
    #[arg(long)]
    dry_run: bool,
    /// List the removals in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// A source without its spec, which may hold a Secret's values.
type StatusOnly = Object<NotUsed, Value>;

/// An object that waits for approval in the cluster. This is part of the verb's JSON output.
#[derive(Serialize)]
struct Held {
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    /// Whether it is an update of the copy that is held, and no removal.
    #[serde(rename = "update", skip_serializing_if = "std::ops::Not::not")]
    is_update: bool,
    /// For an application, the resources that have left it and that the cluster may still have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    leaving: Vec<String>,
    #[serde(skip)]
    resource: String,
    #[serde(skip)]
    api: Api<StatusOnly>,
    #[serde(skip)]
    owner: StatusOnly,
    /// The generation of its FederatedNamespace.
    #[serde(skip)]
    namespace_generation: Option<i64>,
}

impl fmt::Display for Held {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(out, "{} {namespace}/{}", self.kind, self.name),
            None => write!(out, "{} {}", self.kind, self.name),
        }
    }
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let (hub, cluster) = (connection.hub().await?, &self.cluster);
        let mut approved = Vec::new();
        let outcome = self.approve_all(&hub, &mut approved).await;
        // What was approved before a failure stays approved, so it is listed either way.
        if let Some(format) = self.output
            && (outcome.is_ok() || !approved.is_empty())
        {
            let listed = json!({"cluster": cluster, "dryRun": self.dry_run, "removals": approved});
            format.value(&listed)?;
        }
        let unseen = outcome?;
        if unseen > 0 {
            output::warning(format!(
                "{cluster} has {unseen} more held removals, which the objects' statuses do not \
                 show yet, so they were left out; check that the hub runs, and run this again"
            ));
        } else if approved.is_empty() && self.output.is_none() {
            output::line(format!("no removal from {cluster} is held"));
        }
        Ok(())
    }

    /// Returns how many more removals the KubeFedCluster counts than objects showed in time.
    async fn approve_all(&self, hub: &Hub, approved: &mut Vec<Held>) -> Result<usize> {
        let scope = hub.installed_scope().await?;
        // Everything is found before anything is approved, so a type that cannot be read leaves
        // no approval half done.
        let deadline = Instant::now() + CATCH_UP;
        let (all, unseen, cluster_version) = loop {
            let mut cluster = KubeFedCluster::default();
            if self.cluster != HUB_CLUSTER {
                cluster = hub.cluster(&self.cluster).await?;
            }
            let counted = cluster.status.and_then(|status| status.held_removals);
            let counted = usize::try_from(counted.unwrap_or(0)).unwrap_or(0);
            let all = self.find(hub, scope).await?;
            let shown = all
                .iter()
                .map(|it| self.held_copies(&it.resource, &it.owner))
                .sum();
            let unseen = counted.saturating_sub(shown);
            if unseen == 0 || Instant::now() > deadline {
                break (all, unseen, cluster.metadata.resource_version);
            }
            sleep(LOOK_AGAIN).await;
        };
        for held in all {
            let mut basis = ApprovalBasis::default();
            basis.generation = held.owner.metadata.generation.unwrap_or_default();
            basis.namespace_generation = held.namespace_generation;
            basis.cluster_version.clone_from(&cluster_version);
            let action = format!("approve the removal of {held}");
            let attempt = async || self.approve(&held, &basis).await;
            if self.dry_run || retry_conflicts(attempt).await.during(action)? {
                self.announce(&held);
                approved.push(held);
            }
        }
        Ok(unseen)
    }

    fn announce(&self, held: &Held) {
        let done = match self.dry_run {
            true => "would approve",
            false => "approved",
        };
        let change = match held.is_update {
            true => "update in",
            false => "removal from",
        };
        if self.output.is_none() {
            output::line(format!("{done} {change} {}: {held}", self.cluster));
            for resource in &held.leaving {
                output::line(output::printable(format!("  {resource} has left it")));
            }
        }
    }

    /// It goes by the FederatedTypeConfigs alone, so a type that is disabled counts too.
    async fn find(&self, hub: &Hub, scope: Scope) -> Result<Vec<Held>> {
        let within = (scope == Scope::Namespaced).then_some(hub.namespace.as_str());
        let list = async |kind: &ApiResource, wanted: &dyn Fn(&StatusOnly) -> bool| {
            let api = Api::new(&hub.client, kind.into(), within);
            let listed = found(api.list_where(wanted).await).map(Option::unwrap_or_default);
            listed.during(format!("list {}", kind.qualified_name()))
        };
        let specs = Vec::from_iter(hub.type_configs().await?.into_iter().map(|it| it.spec));
        let mut generations = BTreeMap::new();
        if let Some(spec) =
            (specs.iter()).find(|it| it.target_type.qualified_name() == "namespaces")
        {
            let is_in_use = |it: &StatusOnly| it.metadata.namespace == it.metadata.name;
            for namespace in list(&spec.federated_type, &is_in_use).await? {
                generations.insert(namespace.namespace(), namespace.metadata.generation);
            }
        }

        let kinds = (specs.into_iter().map(|spec| spec.federated_type))
            .chain(other_source_kinds().map(api_resource))
            .filter(|kind| scope == Scope::Cluster || kind.scope == Scope::Namespaced);
        let kinds = BTreeMap::from_iter(kinds.map(|kind| (kind.qualified_name(), kind)));
        let mut all = Vec::new();
        for (resource, kind) in &kinds {
            for owner in list(kind, &|it| self.held_copies(resource, it) > 0).await? {
                let namespace = owner.namespace();
                let api = Api::new(&hub.client, kind.into(), namespace.as_deref());
                all.push(Held {
                    kind: kind.kind.clone(),
                    name: owner.name_any(),
                    resource: resource.clone(),
                    is_update: self.holds_update(resource, &owner),
                    leaving: leaving(&owner),
                    api: api.managed_by("fedhub-approve"),
                    namespace_generation: generations.get(&namespace).copied().flatten(),
                    namespace,
                    owner,
                });
            }
        }
        Ok(all)
    }

    /// False if, since it was listed, the object was replaced or its removal is no longer held.
    async fn approve(&self, held: &Held, basis: &ApprovalBasis) -> Result<bool> {
        let is_still_held = |now: &StatusOnly| {
            now.uid() == held.owner.uid() && self.held_copies(&held.resource, now) > 0
        };
        let Some(owner) = held.api.get_opt(&held.name).await?.filter(is_still_held) else {
            return Ok(false);
        };
        let annotation = api::annotation(&owner.metadata, APPROVAL_ANNOTATION);
        let mut approval = Approval::read(annotation, &owner.uid().unwrap_or_default());
        if approval.basis.get(&self.cluster) == Some(basis) {
            return Ok(true);
        }
        approval.clusters.insert(self.cluster.clone());
        approval.basis.insert(self.cluster.clone(), basis.clone());
        let annotations = json!({APPROVAL_ANNOTATION: approval.to_annotation()});
        let change = json!({"metadata": {"annotations": annotations}});
        Ok(found(held.api.amend(&owner, change).await)?.is_some())
    }

    fn holds_update(&self, resource: &str, owner: &StatusOnly) -> bool {
        let read = to_raw_value(owner)
            .ok()
            .and_then(|json| standing::read(resource, &json));
        let code = read.and_then(|(_, status)| status.cluster(&self.cluster)?.status.clone());
        code == Some(ClusterCode::UpdateHeld)
    }

    fn held_copies(&self, resource: &str, owner: &StatusOnly) -> usize {
        to_raw_value(owner).map_or(0, |json| {
            standing::held_copies(resource, &json, &self.cluster)
        })
    }
}

fn leaving(owner: &StatusOnly) -> Vec<String> {
    let resources = owner.status.iter().flat_map(|it| items(&it["resources"]));
    let leaving = resources.filter(|it| it["leaving"] == true);
    leaving
        .map(|it| format!("{} {}", text(&it["kind"]), text(&it["name"])))
        .collect()
}

fn api_resource(kind: &Kind) -> ApiResource {
    let scope = if kind.namespaced {
        Scope::Namespaced
    } else {
        Scope::Cluster
    };
    ApiResource::new(&kind.group, &kind.version, &kind.kind, &kind.plural, scope)
}
