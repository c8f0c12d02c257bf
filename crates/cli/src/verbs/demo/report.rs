//! What the members hold, and what to try next.

use std::path::Path;

use anyhow::{Context, Result};
use fedhub_client::api::{self, Api};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};

use super::fleet::{DemoFleet, DemoMember};
use super::samples::{NAME, NAMESPACE};
use super::{process, programs};
use crate::live::follow::ObjectFilter;
use crate::live::reader::StatusReader;
use crate::screen::{self, Screen};
use crate::verbs::status::table;

const HEADINGS: [&str; 7] = [
    "MEMBER",
    "REGION",
    "ENV",
    "DEPLOYMENT",
    "SERVICE",
    "CONFIGMAP",
    "SECRET",
];

/// What `fedhub status` says of the application.
pub async fn status(fleet: &DemoFleet) -> Result<String> {
    let reader = StatusReader::open(fleet.hub.clone()).await?;
    let filter = ObjectFilter {
        namespace: Some(NAMESPACE.to_owned()),
        ..ObjectFilter::default()
    };
    let report = reader.status(&filter).await?;
    let table = table::text(&Screen::stdout(), &report, &filter);
    Ok(format!(
        "The hub's view, from `fedhub status -n {NAMESPACE}`:\n\n{table}"
    ))
}

/// A row for each member, and a column for each object of the application.
pub async fn copies(fleet: &DemoFleet) -> Result<String> {
    let mut rows = Vec::new();
    for member in &fleet.members {
        rows.push([
            member.cluster.name().to_owned(),
            member.region.to_owned(),
            member.env.to_owned(),
            cell(member, deployment).await?,
            cell(member, |service: Service| service.spec?.cluster_ip).await?,
            cell(member, config_map).await?,
            cell(member, secret).await?,
        ]);
    }
    Ok(screen::table("  ", HEADINGS, rows))
}

fn deployment(deployment: Deployment) -> Option<String> {
    let ready = deployment.status.and_then(|status| status.ready_replicas);
    let (ready, spec) = (ready.unwrap_or(0), deployment.spec?);
    let image = spec.template.spec?.containers.into_iter().next()?.image?;
    Some(format!("{ready}/{} ready, {image}", spec.replicas?))
}

fn config_map(config_map: ConfigMap) -> Option<String> {
    let entries = config_map.data?.into_iter();
    Some(Vec::from_iter(entries.map(|(key, value)| format!("{key}={value}"))).join(","))
}

/// The keys, and never the values.
fn secret(secret: Secret) -> Option<String> {
    Some(Vec::from_iter(secret.data?.into_keys()).join(","))
}

async fn cell<K: api::Object>(
    member: &DemoMember,
    describe: fn(K) -> Option<String>,
) -> Result<String> {
    let copy = Api::of(&member.client, Some(NAMESPACE)).get_opt(NAME).await;
    let copy = copy.with_context(|| format!("cannot read from {}", member.cluster.name()))?;
    Ok(copy.and_then(describe).unwrap_or_else(|| "-".to_owned()))
}

/// Commands that work in a new shell, on a machine where nothing is installed.
pub async fn things_to_try(fleet: &DemoFleet) -> Result<String> {
    let kubeconfig = quote(&fleet.sandbox.kubeconfig_path())?;
    let log = quote(
        &fleet
            .sandbox
            .folder()
            .join(format!("{}.log", process::NAME)),
    )?;
    let programs = quote(&programs::link_all(&fleet.sandbox).await?)?;
    let first = fleet.members.first().context("the demo has no member")?;
    let first = first.cluster.name();
    let system = &fleet.hub.namespace;
    Ok(format!(
        r#"The kubeconfig has a context for the hub and for each member, and the folder has fedhub, kubectl
and Helm. In another terminal, try:

  export KUBECONFIG={kubeconfig}
  export PATH={programs}:"$PATH"

  # The members, and the application as the hub sees it
  kubectl -n {system} get kubefedclusters --show-labels
  kubectl fedhub status -n {NAMESPACE}
  kubectl -n {NAMESPACE} get fedhub

  # Change it once, and the members follow
  kubectl -n {NAMESPACE} patch fdeploy {NAME} --type merge -p '{{"spec":{{"template":{{"spec":{{"replicas":5}}}}}}}}'
  kubectl --context {first} -n {NAMESPACE} get pods

  # The hub runs no workload. A plain Deployment there goes to the members, and shows their status
  kubectl -n {NAMESPACE} set image deployment/blog blog=nginx:1.29
  kubectl -n {NAMESPACE} rollout status deployment/blog

  # Delete a copy, and the hub puts it back
  kubectl --context {first} -n {NAMESPACE} delete configmap {NAME}
  kubectl --context {first} -n {NAMESPACE} get configmaps

The hub's log is {log}."#
    ))
}

fn quote(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned())
}
