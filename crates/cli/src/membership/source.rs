//! Members that the hub has joined from a ClusterProfile or a Cluster API Cluster.

use anyhow::{Context, Result, ensure};
use fedhub_api::keys::{JOIN_ANNOTATION, JOINED_FROM_ANNOTATION};
use fedhub_operations::inventory::{Source, secret_name};
use k8s_openapi::api::core::v1::Secret;

use super::installation::Installation;

/// Fails if the hub would join `name` again as soon as it had left.
pub async fn refuse_if_offered(hub: &Installation, name: &str) -> Result<()> {
    let within = Some(hub.namespace());
    let marked = match hub.cluster(name) {
        Some(cluster) => Some(cluster.clone()),
        None => hub.remote.get::<Secret>(within, &secret_name(name)).await?,
    };
    let mark = (marked.as_ref()).and_then(|item| item.annotation(JOINED_FROM_ANNOTATION));
    let Some(source) = mark.and_then(Source::parse).filter(|it| it.name == name) else {
        return Ok(());
    };
    let is_offered = (source.is_offered(&hub.remote.client).await)
        .with_context(|| format!("cannot read {source}, from which {name} was joined"))?;
    ensure!(
        !is_offered,
        "the hub would join {name} again from {source}; first delete that, or run `kubectl -n {} \
         annotate {} {name} {JOIN_ANNOTATION}=false`",
        source.namespace,
        source.kind.resource_name(),
    );
    Ok(())
}
