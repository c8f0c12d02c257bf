//! Typed requests over the fleet's client.

use fedhub_client::{ApiError, Client, PatchKind, Resource, WatchEvent, WatchRequest};
use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// A kind that has a Rust type.
pub(crate) trait Object:
    kube::Resource<DynamicType = ()> + Clone + DeserializeOwned + Send + Sync + 'static
{
    fn resource() -> Resource {
        Resource::new(&Self::group(&()), &Self::version(&()), &Self::plural(&()))
    }

    fn path(&self) -> String {
        let meta = self.meta();
        let name = meta.name.as_deref().unwrap_or_default();
        Self::resource().object(meta.namespace.as_deref(), name)
    }

    /// `namespace/name`, or the name alone.
    fn title(&self) -> String {
        let parts = self.meta().namespace.iter().chain(&self.meta().name);
        parts.map(String::as_str).collect::<Vec<_>>().join("/")
    }
}

impl<K> Object for K where
    K: kube::Resource<DynamicType = ()> + Clone + DeserializeOwned + Send + Sync + 'static
{
}

pub(crate) fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(json).map_err(|error| ApiError::Undecodable(error.to_string()))
}

/// The object at `path`, if there is one.
pub(crate) async fn get<T: DeserializeOwned>(
    client: &Client,
    path: &str,
) -> Result<Option<T>, ApiError> {
    match client.get(path).await {
        Ok(json) => decode(&json).map(Some),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error),
    }
}

/// A whole list, as recent as the request.
pub(crate) async fn list<T: DeserializeOwned>(
    client: &Client,
    request: WatchRequest,
) -> Result<Vec<T>, ApiError> {
    let mut events = client.watch(request);
    let mut items = Vec::new();
    loop {
        match events.next().await.ok_or(ApiError::Down)? {
            WatchEvent::Listing => items.clear(),
            WatchEvent::Page(page) => {
                for item in page {
                    items.push(decode(item.get().as_bytes())?);
                }
            }
            WatchEvent::Synced => return Ok(items),
            WatchEvent::Failed(error) => return Err(error),
            WatchEvent::Changed(_) | WatchEvent::Removed(_) => {}
        }
    }
}

/// The objects of a collection that have this value in a field.
pub(crate) fn having(path: String, field: &str, value: &str) -> WatchRequest {
    let escaped = value
        .replace('\\', r"\\")
        .replace(',', r"\,")
        .replace('=', r"\=");
    WatchRequest {
        path,
        field_selector: Some(format!("{field}={escaped}")),
        ..WatchRequest::default()
    }
}

/// A merge patch that conflicts unless the object is still at `version`.
pub(crate) async fn patch(
    client: &Client,
    path: &str,
    version: &str,
    mut change: Value,
) -> Result<(), ApiError> {
    json_patch::merge(
        &mut change,
        &json!({"metadata": {"resourceVersion": version}}),
    );
    let body = change.to_string().into_bytes();
    client.patch(path, PatchKind::Merge, body).await.map(drop)
}

/// Changes an object that is still as it was read.
pub(crate) async fn amend(
    client: &Client,
    object: &impl Object,
    change: Value,
) -> Result<(), ApiError> {
    patch(client, &object.path(), version(object.meta()), change).await
}

/// Replaces the status of an object that is still as it was read.
pub(crate) async fn set_status(
    client: &Client,
    object: &impl Object,
    status: &impl Serialize,
) -> Result<(), ApiError> {
    let operations = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": version(object.meta())},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let (path, body) = (format!("{}/status", object.path()), operations.to_string());
    (client
        .patch(&path, PatchKind::Json, body.into_bytes())
        .await)
        .map(drop)
}

/// The object's finalizers with or without `name`.
pub(crate) fn finalizers<'a>(meta: &'a ObjectMeta, name: &'a str, is_wanted: bool) -> Vec<&'a str> {
    let others = meta.finalizers.iter().flatten().map(String::as_str);
    let others = others.filter(|other| *other != name);
    others.chain(is_wanted.then_some(name)).collect()
}

pub(crate) fn has_finalizer(meta: &ObjectMeta, name: &str) -> bool {
    meta.finalizers.iter().flatten().any(|found| found == name)
}

pub(crate) fn annotation<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(String::as_str)
}

fn version(meta: &ObjectMeta) -> &str {
    meta.resource_version.as_deref().unwrap_or_default()
}
