use std::time::Duration;

use anyhow::{Result, bail, ensure};
use fedhub_api::keys::TYPE_CONFIG_FINALIZER;
use fedhub_api::{ApiResource, ControllerState, FederatedTypeConfig, FederatedTypeConfigSpec};
use fedhub_client::api::{self, Api, found};
use fedhub_core::names::is_subdomain;
use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::connection::Connection;
use crate::crd::served::being_deleted;
use crate::crd::{self, upgrade};
use crate::hub::Hub;
use crate::output;
use crate::request::{During, retry_conflicts};
use crate::types::catalog::crd_types;
use crate::types::{
    FEDERATED_GROUP, FEDERATED_VERSION, config_federated_as, config_named, conventional,
    is_namespace,
};

/// How long a hub has to say that it has stopped. There may be no hub.
const HUB_TIMEOUT: Duration = Duration::from_secs(10);
const DELETION_TIMEOUT: Duration = Duration::from_secs(60);

/// Stop federating a type
///
/// This turns the type's propagation off, gives the hub ten seconds to stop, and deletes the
/// FederatedTypeConfig. Federated objects and their copies stay.
#[derive(clap::Args)]
pub struct Args {
    /// The name of the FederatedTypeConfig, or any name of the type, such as deployments or fdeploy
    name: String,
    /// Also delete the federated CRD. Nothing is changed if it still has objects
    #[arg(long)]
    delete_crd: bool,
    /// The API version of the type that members get, for when the FederatedTypeConfig is gone
    #[arg(long, requires = "delete_crd")]
    version: Option<String>,
    /// The CRD's group, for when the FederatedTypeConfig is gone [default: types.kubefed.io]
    #[arg(long, value_name = "GROUP", requires = "delete_crd")]
    federated_group: Option<String>,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let hub = connection.hub().await?;
        let (configs, namespace) = (hub.installed_types().await?, &hub.namespace);
        let name = self.config_name(&hub, &configs).await?;
        let config = config_named(&configs, &name);
        let spec = config.map_or_else(|| self.usual_spec(&name), |it| Ok(it.spec.clone()))?;
        if config.is_none() {
            output::warning(format!(
                "there is no FederatedTypeConfig {name} in namespace {namespace}"
            ));
        }
        let mut crd = None;
        if self.delete_crd {
            crd = deletable_crd(&hub, &name, &spec).await?;
        }

        if config.is_some() && !self.dry_run && !stop(&hub, &name).await? {
            output::warning(format!(
                "no hub said that it has stopped {name}; disabling the type anyway"
            ));
        }
        if let Some(crd) = crd {
            if !self.dry_run {
                delete_crd(&hub, &crd).await?;
            }
            output::change(self.dry_run, format!("{} deleted", crd::title(&crd)));
        }
        if let Some(config) = config {
            if !self.dry_run {
                let deleted = delete_config(&hub, config).await;
                deleted.during(format!("delete the FederatedTypeConfig {name}"))?;
            }
            let title = format!("federatedtypeconfig.core.kubefed.io/{name}");
            let change = format!("{title} deleted from namespace {namespace}");
            output::change(self.dry_run, change);
            warn_of_leftovers(&hub, &spec).await;
        }
        Ok(())
    }

    fn group(&self) -> &str {
        self.federated_group.as_deref().unwrap_or(FEDERATED_GROUP)
    }

    /// A type may be enabled although the hub's own cluster does not serve it.
    async fn config_name(&self, hub: &Hub, configs: &[FederatedTypeConfig]) -> Result<String> {
        let name = self.name.to_ascii_lowercase();
        if config_named(configs, &name).is_some() {
            return Ok(name);
        }
        let mut catalog = hub.catalog().await?;
        let specs = configs.iter().map(|config| &config.spec);
        let types = specs.flat_map(|spec| [&spec.target_type, &spec.federated_type]);
        catalog.types.extend(types.map(Into::into));
        if name.contains('.') && is_subdomain(&name) && !catalog.knows(&name) {
            return Ok(name);
        }
        let found = &catalog.find(&name, self.version.as_deref())?.resource;
        if let Some(config) = config_federated_as(configs, found) {
            return Ok(config.name_any());
        }
        // With the config gone, a federated type's name still leads to its CRD.
        match found.plural_name.strip_prefix("federated") {
            Some(stem) if found.group == self.group() => Ok(stem.to_owned()),
            _ => Ok(found.qualified_name()),
        }
    }

    /// Enough of what `enable` would have written to name the CRD.
    fn usual_spec(&self, name: &str) -> Result<FederatedTypeConfigSpec> {
        let group = self.group();
        if !is_subdomain(group) {
            bail!("{group:?} is not a valid API group; use a domain such as types.kubefed.io");
        }
        let mut spec = FederatedTypeConfigSpec::default();
        spec.target_type.plural_name = name.split('.').take(1).collect();
        spec.federated_type = conventional(&spec.target_type, group, FEDERATED_VERSION);
        Ok(spec)
    }
}

/// The CRD, if it exists. Fails unless it is an empty federated kind that nothing else uses.
async fn deletable_crd(
    hub: &Hub,
    config_name: &str,
    spec: &FederatedTypeConfigSpec,
) -> Result<Option<Crd>> {
    let name = spec.federated_type.qualified_name();
    let Some(crd) = hub.crd(&name).await? else {
        output::warning(format!("there is no CRD {name}"));
        return Ok(None);
    };
    if !upgrade::is_federated(&crd) {
        bail!("the CRD {name} does not belong to a federated kind; leave out --delete-crd");
    }
    // Hubs in other namespaces share the CRDs.
    let all = Api::<FederatedTypeConfig>::of(&hub.client, None);
    for other in (all.list().await).during("list the FederatedTypeConfigs of all hubs")? {
        let (within, its_name) = (other.namespace().unwrap_or_default(), other.name_any());
        let is_this_one = within == hub.namespace && its_name == config_name;
        ensure!(
            is_this_one || other.spec.federated_type.qualified_name() != name,
            "the FederatedTypeConfig {its_name} in {within} also uses the CRD {name}; leave out \
             --delete-crd"
        );
    }
    check_empty(hub, &crd).await?;
    Ok(Some(crd))
}

/// Turns propagation off. False if a hub that has worked on the type does not answer.
async fn stop(hub: &Hub, name: &str) -> Result<bool> {
    let api = hub.api::<FederatedTypeConfig>();
    let change = json!({"spec": {"propagation": "Disabled"}});
    let patched = (api.merge(name, &change).await).during(format!("disable {name}"))?;
    let has_stopped = |config: &FederatedTypeConfig| {
        !api::has_finalizer(&config.metadata, TYPE_CONFIG_FINALIZER)
            || config.status.iter().any(|status| {
                Some(status.observed_generation) >= patched.metadata.generation
                    && status.propagation_controller == ControllerState::NotRunning
            })
    };
    Ok(becomes_gone_or(&api, name, HUB_TIMEOUT, has_stopped).await)
}

/// Lifts the hub's finalizer too: the type has stopped, or there is no hub to lift it.
async fn delete_config(hub: &Hub, config: &FederatedTypeConfig) -> Result<()> {
    let api = hub.api();
    api.delete(config).await?;
    let attempt = async || {
        if let Some(live) = api.get_opt(&config.name_any()).await?
            && live.uid() == config.uid()
        {
            let finalizers = api::finalizers(&live.metadata, TYPE_CONFIG_FINALIZER, false);
            let change = json!({"metadata": {"finalizers": finalizers}});
            found(api.amend(&live, change).await)?;
        }
        Ok(())
    };
    retry_conflicts(attempt).await
}

async fn delete_crd(hub: &Hub, crd: &Crd) -> Result<()> {
    let (name, api) = (crd.name_any(), crd::api(hub));
    // Again, since the wait for the hub left time to create an object.
    check_empty(hub, crd).await?;
    (api.delete(crd).await).during(format!("delete the CRD {name}"))?;
    if !becomes_gone_or(&api, &name, DELETION_TIMEOUT, |now| now.uid() != crd.uid()).await {
        return Err(being_deleted(&name));
    }
    Ok(())
}

/// False if the time runs out first, or the object cannot be watched.
async fn becomes_gone_or<K: api::Object>(
    api: &Api<K>,
    name: &str,
    limit: Duration,
    is_done: impl Fn(&K) -> bool,
) -> bool {
    let (mut states, deadline) = (api.watch(name), Instant::now() + limit);
    while let Ok(Some(Ok(state))) = timeout_at(deadline, states.next()).await {
        if state.as_ref().is_none_or(&is_done) {
            return true;
        }
    }
    false
}

async fn check_empty(hub: &Hub, crd: &Crd) -> Result<()> {
    let name = crd.name_any();
    let cause = match crd_types(&json!(crd)).first() {
        None => "it serves no version, so its objects cannot be counted",
        Some(served) if has_objects(hub, &served.resource).await? => "it still has objects",
        Some(_) => return Ok(()),
    };
    bail!(
        "the CRD {name} cannot be deleted: {cause}; while the type is enabled, delete those that \
         `kubectl get {name} -A` lists, or leave out --delete-crd"
    )
}

async fn has_objects(hub: &Hub, type_: &ApiResource) -> Result<bool> {
    let api = Api::<Value>::new(&hub.client, type_.into(), None).in_pages_of(1);
    (api.any(|_| true).await).during(format!("list {}", type_.qualified_name()))
}

async fn warn_of_leftovers(hub: &Hub, spec: &FederatedTypeConfigSpec) {
    if is_namespace(&spec.target_type) {
        output::warning("no namespaced type is propagated until namespaces are enabled again");
    }
    if matches!(has_objects(hub, &spec.federated_type).await, Ok(true)) {
        output::warning(format!(
            "the {} objects and their copies stay; deleting one waits until the type is enabled \
             again",
            spec.federated_type.kind
        ));
    }
}
