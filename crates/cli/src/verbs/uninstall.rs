use anyhow::{Result, ensure};
use fedhub_api::keys::{MANAGED_LABEL, PAUSED_ANNOTATION, SYNC_FINALIZER, TYPE_CONFIG_FINALIZER};
use fedhub_api::operations::{Deployable, EvacuationPlan, NodeReload, OPERATION_FINALIZER};
use fedhub_api::{GoDuration, Scope};
use fedhub_client::api::Object;
use fedhub_client::gateway::Gateway;
use fedhub_core::json::items;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use serde_json::json;

use crate::connection::Connection;
use crate::flags::{Plugins, at_least_a_second};
use crate::hub::Hub;
use crate::membership::copies::{AT_ONCE, Copies, Inventory};
use crate::membership::installation::Installation;
use crate::membership::item::Item;
use crate::membership::remote::{ObjectEdit, Remote};
use crate::membership::terminating;
use crate::{gateway, output};

/// Stop managing every copy, so that the hub can be removed without deleting anything in members
///
/// It pauses the hub, takes the managed label off its copies and its finalizer off federated
/// objects and applications, and deletes the FederatedTypeConfigs and the gateway's APIService. The hub, its CRDs and those
/// objects can then be deleted with no effect on members. It is safe to interrupt and run again. If the CRDs
/// were deleted first and stay Terminating, it frees them.
#[derive(clap::Args)]
pub struct Args {
    /// Do it, instead of only saying what would be done
    #[arg(long)]
    yes: bool,
    /// Finish even if the copies in some member cannot be released
    #[arg(long)]
    force: bool,
    /// How long to wait for a running hub to pause, and to stop propagating each type
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = at_least_a_second)]
    timeout: GoDuration,
    #[command(flatten)]
    plugins: Plugins,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let (cluster, dry_run) = (connection.hub_unchecked().await?, !self.yes);
        let conclusion = if cluster.scope().await?.is_none()
            && terminating::is_all_that_is_left(&cluster).await?
        {
            delete_api_service(&cluster, dry_run).await?;
            free_terminating(&cluster, dry_run, None).await?;
            format!(
                "The hub's settings were gone already, so no member was touched, and the copies \
                 keep the label {MANAGED_LABEL}. The API server now finishes deleting the CRDs."
            )
        } else {
            let hub = Installation::open(cluster.clone(), &self.plugins, dry_run, self.timeout);
            let hub = hub.await?;
            uninstall(&hub, self.force || dry_run).await?;
            delete_api_service(&cluster, dry_run).await?;
            free_terminating(&cluster, dry_run, hub.confinement()).await?;
            format!(
                "The hub manages nothing now. `fedhub unjoin` removes its account from a member, \
                 and the hub and its CRDs can be deleted.\nTo go back, run `fedhub install` and \
                 remove the annotation {PAUSED_ANNOTATION} from the KubeFedConfig."
            )
        };
        if self.yes {
            output::line(conclusion);
        } else {
            output::line("Nothing was changed. Run this with --yes to go ahead.");
        }
        Ok(())
    }
}

/// Releases every copy and finalizer, and deletes the FederatedTypeConfigs. Those stay while a
/// member is not done, unless `force` is given, since another run needs them to find copies.
async fn uninstall(hub: &Installation, force: bool) -> Result<()> {
    let (remote, within) = (&hub.remote, hub.confinement());
    hub.refuse_if_kubefed_runs().await?;
    (hub.pause(&hub.config, &Vec::from_iter(&hub.clusters))).await?;
    // A paused hub still puts its finalizer back on the objects of a running type.
    stop_types(hub).await?;
    let unreleased = release_copies(hub).await?.join(", ");
    for type_ in &hub.types {
        free(remote, &hub.federated_objects(type_).await?).await?;
    }
    // A type that is not served lists as empty.
    let deployables = remote.list(Deployable::resource(), within, "").await?;
    free(remote, &deployables).await?;
    for resource in [EvacuationPlan::resource(), NodeReload::resource()] {
        for operation in remote.list(resource, within, "").await? {
            warn_of_cordon(&operation);
            drop_finalizer(remote, &operation, &[OPERATION_FINALIZER]).await?;
        }
    }
    ensure!(
        unreleased.is_empty() || force,
        "the copies in {unreleased} are not released; correct the cause and run this again, or \
         add --force to leave them labelled"
    );
    // Only an application's status says which kinds to look for, so it must not go any earlier.
    free(remote, &hub.applications().await?).await?;
    // A running hub keeps its finalizer on a FederatedTypeConfig for as long as that exists.
    for type_ in &hub.types {
        remote.delete_if(&type_.item, |_| true).await?;
        if let Some(lingering) = remote.current(&type_.item).await? {
            drop_finalizer(remote, &lingering, &[TYPE_CONFIG_FINALIZER]).await?;
        }
    }
    Ok(())
}

/// One that nothing serves would keep namespaces from being deleted. A running hub does not make
/// it again, now that there are no FederatedTypeConfigs.
async fn delete_api_service(hub: &Hub, dry_run: bool) -> Result<()> {
    let (remote, name) = (
        Remote::hub(hub, dry_run),
        Gateway::of(&hub.namespace).api_service(),
    );
    match remote.get::<APIService>(None, &name).await {
        Ok(Some(found)) => remote.delete_if(&found, |_| true).await.map(drop),
        // The administrator of a hub that never had a gateway needs no right to APIServices.
        Err(error) if gateway::exists(hub).await => Err(error),
        _ => Ok(()),
    }
}

/// Takes the hub's finalizers off the objects of the CRDs that are being deleted.
async fn free_terminating(hub: &Hub, dry_run: bool, within: Option<&str>) -> Result<()> {
    const FINALIZERS: [&str; 3] = [SYNC_FINALIZER, TYPE_CONFIG_FINALIZER, OPERATION_FINALIZER];
    let remote = &Remote::hub(hub, dry_run);
    for kind in terminating::kinds(hub).await? {
        if within.is_some() && kind.scope == Scope::Cluster {
            continue;
        }
        let objects = remote.list(kind.resource, within, "").await?;
        objects.iter().for_each(warn_of_cordon);
        let edits = (objects.iter()).map(|it| drop_finalizer(remote, it, &FINALIZERS));
        let edits = stream::iter(edits).buffered(AT_ONCE);
        edits.try_collect::<()>().await?;
    }
    Ok(())
}

fn warn_of_cordon(object: &Item) {
    let (run, held) = (object.name(), &object.body["status"]["current"]);
    if let Some((cluster, node)) = held["cluster"].as_str().zip(held["name"].as_str())
        && object.is_a::<NodeReload>()
    {
        output::warning(format!(
            "the NodeReload {run} may have left {node} in {cluster} cordoned"
        ));
    }
}

async fn stop_types(hub: &Installation) -> Result<()> {
    let disable = |config: &Item| {
        let patch = json!({"spec": {"propagation": "Disabled"}});
        (config.body["spec"]["propagation"] != "Disabled")
            .then_some(ObjectEdit::Patch(patch, "disabled"))
    };
    let configs: Vec<_> = hub.types.iter().map(|type_| &type_.item).collect();
    for config in &configs {
        hub.remote.edit(config, disable).await?;
    }
    let is_stopped = |config: &Item| {
        let status = &config.body["status"];
        config.is_terminating()
            || (status["propagationController"] == "NotRunning"
                && status["observedGeneration"] == config.body["metadata"]["generation"])
    };
    (hub.acknowledged("stopped every type", &configs, is_stopped)).await
}

/// Returns the members that could not be finished. None of them holds up another.
async fn release_copies(hub: &Installation) -> Result<Vec<&str>> {
    let inventory = Inventory::read(hub).await?;
    let release = async |cluster| {
        inventory
            .withdraw(&hub.enter(cluster).await?, Copies::Keep)
            .await
    };
    let members = hub.clusters.iter().map(async |cluster| {
        output::warning(release(cluster).await.err()?);
        Some(cluster.name())
    });
    Ok(join_all(members).await.into_iter().flatten().collect())
}

async fn free(remote: &Remote, sources: &[Item]) -> Result<()> {
    let edits = (sources.iter()).map(|it| drop_finalizer(remote, it, &[SYNC_FINALIZER]));
    stream::iter(edits).buffered(AT_ONCE).try_collect().await
}

async fn drop_finalizer(remote: &Remote, item: &Item, finalizers: &[&str]) -> Result<()> {
    let decide = |item: &Item| {
        let (ours, others): (Vec<_>, Vec<_>) = items(&item.body["metadata"]["finalizers"])
            .partition(|found| finalizers.iter().any(|ours| *found == ours));
        let patch = json!({"metadata": {"finalizers": others}});
        (!ours.is_empty()).then_some(ObjectEdit::Patch(patch, "freed of its finalizer"))
    };
    remote.edit(item, decide).await.map(drop)
}
