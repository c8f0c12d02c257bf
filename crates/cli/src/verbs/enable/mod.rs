mod plan;
pub mod request;

use anyhow::{Result, ensure};
use fedhub_api::{ApiResource, FederatedTypeConfig};
use kube::ResourceExt;
use serde_json::json;

use self::plan::EnabledType;
use self::request::{TypeOptions, TypeRequest};
use crate::connection::Connection;
use crate::crd::served::{self, being_deleted};
use crate::crd::{self, upgrade};
use crate::flags::Files;
use crate::hub::Hub;
use crate::output::{self, Format};
use crate::request::During;
use crate::types::catalog::crd_types;
use crate::types::{FEDERATED_GROUP, config_named};

/// Make types available for federation
///
/// This creates or updates each type's federated CRD and its FederatedTypeConfig, and returns when
/// the CRDs are served. It installs nothing in members. With -f, give the CRDs of the types to
/// enable, or EnableTypeDirectives.
#[derive(clap::Args)]
pub struct Args {
    /// A plural, singular, kind or short name, with .GROUP if that is ambiguous
    #[arg(
        value_name = "TYPE",
        required_unless_present = "filename",
        conflicts_with = "filename"
    )]
    types: Vec<String>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    options: TypeOptions,
    /// Only print the objects. With the type's CRD in -f, this needs no cluster
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let named = |name: &String| TypeRequest::named(name, self.options.clone());
        let requests = match self.files.read()? {
            Some(objects) => TypeRequest::in_files(&objects, &self.options)?,
            None => self.types.iter().map(named).collect(),
        };
        let Some(format) = self.output else {
            return enable(&connection.hub().await?, &requests, self.dry_run).await;
        };
        let mut hub = None;
        if !requests.iter().all(TypeRequest::is_self_contained) {
            hub = Some(connection.hub().await?);
        }
        // What a hub has enabled now does not count here.
        let types = plan::plan(hub.as_ref(), connection.namespace(), &requests, Vec::new()).await?;
        let objects = types
            .iter()
            .flat_map(|it| [json!(it.config), json!(it.crd)]);
        format.objects(&Vec::from_iter(objects))
    }
}

/// Enables the types, none unless all can be, and returns once their CRDs are served.
pub async fn enable(hub: &Hub, requests: &[TypeRequest], dry_run: bool) -> Result<()> {
    let installed = hub.installed_types().await?;
    let types = plan::plan(Some(hub), &hub.namespace, requests, installed.clone()).await?;
    let word = |existed| if existed { "updated" } else { "created" };

    let mut existed = Vec::new();
    for type_ in &types {
        existed.push(has_crd(hub, &type_.config.spec.federated_type).await?);
    }
    let crds = Vec::from_iter(types.iter().map(|type_| type_.crd.clone()));
    for (crd, existed) in crds.iter().zip(existed) {
        if !dry_run {
            (crd::write(hub, crd).await).during(format!("write the CRD {}", crd.name_any()))?;
        }
        output::change(dry_run, format!("{} {}", crd::title(crd), word(existed)));
    }
    if !dry_run {
        served::wait(&hub.client, &crds).await?;
    }

    for EnabledType { config, .. } in &types {
        let (name, namespace) = (config.name_any(), &hub.namespace);
        let existed = config_named(&installed, &name).is_some();
        if !dry_run {
            let api = hub.api::<FederatedTypeConfig>();
            let written = if existed {
                // A patch leaves `statusCollection`, and whatever else it says, as it is.
                api.merge(&name, &json!({"spec": config.spec})).await
            } else {
                api.create(config).await
            };
            written.during(format!("write the FederatedTypeConfig {name}"))?;
        }
        let title = format!("federatedtypeconfig.core.kubefed.io/{name}");
        let change = format!("{title} {} in namespace {namespace}", word(existed));
        output::change(dry_run, change);
        let group = &config.spec.federated_type.group;
        if !existed && group != FEDERATED_GROUP {
            output::warning(format!(
                "the hub's own role must let it get, list, watch and patch the resources in the \
                 group {group}"
            ));
        }
    }
    Ok(())
}

/// Whether the CRD exists. One that does must be this federated kind's.
async fn has_crd(hub: &Hub, wanted: &ApiResource) -> Result<bool> {
    let name = wanted.qualified_name();
    let Some(live) = hub.crd(&name).await? else {
        return Ok(false);
    };
    if live.metadata.deletion_timestamp.is_some() {
        return Err(being_deleted(&name));
    }
    let serves = (crd_types(&json!(live)).iter()).any(|it| it.resource == *wanted);
    ensure!(
        serves && upgrade::is_federated(&live),
        "the CRD {name} exists, but does not serve a federated {} at {} with scope {}; choose \
         another --federated-group or --federated-version",
        wanted.kind,
        wanted.version,
        wanted.scope
    );
    Ok(true)
}
