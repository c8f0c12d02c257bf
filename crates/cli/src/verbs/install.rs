use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fedhub_api::keys::{CONFIG_NAME, PAUSE_NOTE_ANNOTATION, PAUSED_ANNOTATION};
use fedhub_api::operations::Deployable;
use fedhub_api::{FederatedTypeConfig, KubeFedConfig, KubeFedConfigSpec, Scope, crds};
use fedhub_client::Resource;
use fedhub_client::api::{Api, Object, found};
use fedhub_core::pause_note;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::crd::{self, INSTALL_MANAGER, upgrade};
use crate::hub::Hub;
use crate::membership::terminating;
use crate::output::{self, YamlOnly};
use crate::request::{During, retry_conflicts};

const CREATED: &str = "created";
const CREATED_PAUSED: &str = "created, and paused";

/// Create or upgrade the CRDs, the hub's namespace, its KubeFedConfig and the default types
///
/// Settings that exist are kept, and KubeFed's CRDs are upgraded in place. It returns when the CRDs
/// are served, and is safe to run again. If the cluster has federated objects but no KubeFedConfig,
/// the new KubeFedConfig pauses the hub.
#[derive(clap::Args)]
pub struct Args {
    /// Federate every namespace, or only the hub's own [default: as installed, or Cluster]
    #[arg(long, value_parser = scope_parser())]
    scope: Option<Scope>,
    /// Only print the objects, without contacting a cluster
    ///
    /// The CRDs come first, and must be served before the rest can be applied: on a new cluster,
    /// run `kubectl apply` twice.
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<YamlOnly>,
}

fn scope_parser() -> impl TypedValueParser<Value = Scope> {
    PossibleValuesParser::new(["Cluster", "Namespaced"])
        .try_map(|name| serde_json::from_value(name.into()))
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        if self.output.is_some() {
            let settings = settings(connection.namespace(), self.scope);
            return output::document(&(output::yaml(&crd::all())? + &output::yaml(&settings)?));
        }
        install(&connection.hub().await?, self.scope, output::line).await
    }
}

/// The namespace, the KubeFedConfig and the default FederatedTypeConfigs.
pub fn settings(namespace: &str, scope: Option<Scope>) -> Vec<Value> {
    let first = [
        json!(system_namespace(namespace)),
        json!(config(namespace, scope)),
    ];
    let types = default_types(namespace).map(|config| json!(config));
    first.into_iter().chain(types).collect()
}

/// The annotations of a KubeFedConfig that starts paused.
pub fn pause(namespace: &str) -> BTreeMap<String, String> {
    BTreeMap::from([
        (PAUSED_ANNOTATION.to_owned(), "true".to_owned()),
        (PAUSE_NOTE_ANNOTATION.to_owned(), pause_note(namespace)),
    ])
}

/// Installs, telling `report` of each object, and returns once every CRD is served. Without a
/// `scope`, an installed hub keeps its own.
pub async fn install(hub: &Hub, scope: Option<Scope>, report: fn(String)) -> Result<()> {
    let namespace = &hub.namespace;
    if let Some(wanted) = scope
        && let Some(installed) = hub.scope().await?
    {
        ensure!(
            installed == wanted,
            "the hub in {namespace} has scope {installed}, which cannot be changed; leave out \
             --scope, or delete the KubeFedConfig first"
        );
    }

    let known = crd::all();
    if let Err(error) = crd::install(hub, &known, report).await {
        let is_stuck = terminating::is_all_that_is_left(hub).await.unwrap_or(false);
        ensure!(
            !is_stuck,
            "{error}\nIf it stays, the hub's finalizers hold its objects: `fedhub uninstall --yes` \
             removes them and touches no member"
        );
        return Err(error);
    }
    let custom = crd::custom(hub, &known).await?;
    for skipped in &custom.skipped {
        let cause = "its schema has no spec.placement and spec.overrides";
        report(format!("{} skipped: {cause}", crd::title(skipped)));
    }
    crd::install(hub, &custom.ours, report).await?;
    narrow_category(hub, report).await?;
    report(create_missing(hub, system_namespace(namespace), CREATED).await?);

    let mut config = config(namespace, scope);
    let mut created = CREATED;
    if starts_paused(hub, scope).await? {
        config.metadata.annotations = Some(pause(namespace));
        created = CREATED_PAUSED;
    }
    // Together, since the server delays each creation by two seconds while a CRD is new.
    let types = default_types(namespace).map(|type_| create_missing(hub, type_, CREATED));
    let (config, types) =
        tokio::try_join!(create_missing(hub, config, created), try_join_all(types))?;
    let is_paused = config.ends_with(CREATED_PAUSED);
    [config].into_iter().chain(types).for_each(report);
    if is_paused {
        report(pause_note(namespace));
    }
    Ok(())
}

fn system_namespace(name: &str) -> Namespace {
    let mut namespace = Namespace::default();
    namespace.metadata.name = Some(name.to_owned());
    namespace
}

/// Sets only the scope: the CRD supplies the defaults, so applying it undoes no edit.
fn config(namespace: &str, scope: Option<Scope>) -> KubeFedConfig {
    let mut spec = KubeFedConfigSpec::default();
    spec.scope = scope.unwrap_or(Scope::Cluster);
    let mut config = KubeFedConfig::new(CONFIG_NAME, spec);
    config.metadata.namespace = Some(namespace.to_owned());
    config
}

fn default_types(namespace: &str) -> impl Iterator<Item = FederatedTypeConfig> {
    (crds::default_types().into_iter()).map(move |type_| type_.type_config(namespace))
}

/// An object that exists belongs to its users, whatever it says. Returns the line to report, with
/// the word `created` if it did not exist.
async fn create_missing<K: Object + Serialize>(
    hub: &Hub,
    object: K,
    created: &str,
) -> Result<String> {
    let api = Api::<K>::of(&hub.client, object.namespace().as_deref()).managed_by(INSTALL_MANAGER);
    let kind = format!("{}.{}", K::kind(&()).to_lowercase(), K::group(&()));
    let title = format!("{}/{}", kind.trim_end_matches('.'), object.name_any());
    let attempt = async || {
        if api.exists(&object.name_any()).await? {
            return Ok(format!("{title} unchanged"));
        }
        api.create(&object).await?;
        Ok(format!("{title} {created}"))
    };
    let outcome = retry_conflicts(attempt).await;
    outcome.during(format!("create {title}"))
}

/// Takes the category off the cluster-scoped federated kinds that no type of this hub names: those
/// that were disabled, or that another hub enabled.
async fn narrow_category(hub: &Hub, report: fn(String)) -> Result<()> {
    let api = crd::api(hub).in_pages_of(crd::PER_PAGE);
    let listed = api.list_where(is_wrongly_in_category).await;
    for listed in listed.during("list the CRDs")? {
        let name = listed.name_any();
        let attempt = async || {
            let mut live = api.get(&name).await?;
            crds::set_category(&mut live);
            Ok(api.replace(&name, &live).await?)
        };
        let narrowed = retry_conflicts(attempt).await;
        narrowed.during(format!("upgrade the CRD {name}"))?;
        report(format!("{} upgraded", crd::title(&listed)));
    }
    Ok(())
}

fn is_wrongly_in_category(crd: &Crd) -> bool {
    let mut categories = crd.spec.names.categories.iter().flatten();
    crd.spec.scope == "Cluster"
        && categories.any(|name| name == crds::CATEGORY)
        && upgrade::is_federated(crd)
}

/// Whether the hub lacks a KubeFedConfig and has federated objects. The config that a new one
/// replaces may have been paused.
async fn starts_paused(hub: &Hub, scope: Option<Scope>) -> Result<bool> {
    if hub.scope().await?.is_some() {
        return Ok(false);
    }
    let stored = hub.type_configs().await?;
    let is_confined = scope == Some(Scope::Namespaced);
    // Beside another hub, the objects that are there before a first installation are its own.
    if stored.is_empty() && !is_confined && has_any(hub, KubeFedConfig::resource(), None).await? {
        return Ok(false);
    }
    let mut resources = BTreeSet::from([Deployable::resource()]);
    for config in stored.into_iter().chain(default_types(&hub.namespace)) {
        resources.insert(Resource::from(&config.spec.federated_type));
    }
    let within = is_confined.then_some(hub.namespace.as_str());
    let searches = resources.into_iter().map(|it| has_any(hub, it, within));
    Ok(try_join_all(searches).await?.contains(&true))
}

async fn has_any(hub: &Hub, resource: Resource, namespace: Option<&str>) -> Result<bool> {
    let action = format!("list {}", resource.plural);
    let api = Api::<Value>::new(&hub.client, resource, namespace).in_pages_of(1);
    Ok(found(api.any(|_| true).await).during(action)? == Some(true))
}
