//! Filling a view with the hub's objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use fedhub_api::keys::{CONFIG_NAME, HUB_ANNOTATION};
use fedhub_fleet::Client;
use fedhub_plan::{Kind, Name};
use fedhub_view::{Meta, Settings, View, kinds};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::SnapshotError;
use super::read::{self, list_if_served};

/// A view of the system namespace, and the settings found there.
pub(super) async fn load_configuration(
    hub: &Client,
    namespace: &str,
) -> Result<(View, Settings), SnapshotError> {
    let mut view = View::new(namespace);
    let missing = || SnapshotError::NoConfig(namespace.to_owned());
    load(hub, &mut view, &kinds::CONFIG, Some(namespace)).await?;
    let config = view.record(&kinds::CONFIG, CONFIG_NAME);
    let config = config.ok_or_else(missing)?;
    if (config.meta.annotation(HUB_ANNOTATION)).is_none_or(str::is_empty) {
        let uid = namespace_uid(hub, &view).await;
        let identity = format!("hub-{}", uid.as_ref().unwrap_or(&config.meta.uid));
        let config = config.parse();
        (config.and_then(|config| assume_identity(&mut view, config, &identity)))
            .map_err(|error| SnapshotError::Settings(error.to_string()))?;
    }
    view.reload_settings().map_err(SnapshotError::Settings)?;
    for kind in [&*kinds::CLUSTER, &*kinds::TYPE_CONFIG, &*kinds::SECRET] {
        load(hub, &mut view, kind, Some(namespace)).await?;
    }
    let settings = view.settings().cloned().ok_or_else(missing)?;
    Ok((view, settings))
}

/// Adds the objects of the types that the hub would run. Returns why it cannot use the others.
pub(super) async fn load_types(
    hub: &Client,
    view: &mut View,
) -> Result<BTreeMap<Name, String>, SnapshotError> {
    let mut unusable = BTreeMap::new();
    for (name, checked) in view.check_types() {
        let found = match checked {
            Ok(found) if found.idle.is_none() || found.target.is_namespace() => Arc::new(found),
            Ok(_) => continue,
            Err(cause) => {
                unusable.insert(name, cause);
                continue;
            }
        };
        view.add_type(found.clone());
        if !load(hub, view, &found.federated, found.confined_to.as_deref()).await? {
            let resource = &found.federated.resource;
            view.remove_type(resource);
            unusable.insert(name, format!("the hub does not serve {resource}"));
        } else if found.target.is_namespace() && found.idle.is_none() {
            load(hub, view, &kinds::NAMESPACE, None).await?;
        }
    }
    Ok(unusable)
}

/// Returns whether the kind is served.
async fn load(
    hub: &Client,
    view: &mut View,
    kind: &Kind,
    namespace: Option<&str>,
) -> Result<bool, SnapshotError> {
    let items = list_if_served(hub, kind, namespace).await?;
    for item in items.iter().flatten() {
        (view.store(&kind.resource, item, true)).map_err(|_| SnapshotError::List {
            resource: kind.resource.clone(),
            cause: "an object's metadata cannot be read".to_owned(),
        })?;
    }
    Ok(items.is_some())
}

async fn namespace_uid(hub: &Client, view: &View) -> Option<Name> {
    let kind = &*kinds::NAMESPACE;
    let key = view.record_key(kind, &view.system_namespace);
    let path = read::path(kind, &kind.version, &key);
    Some(Meta::of(&hub.get_metadata(&path).await.ok()?).ok()?.uid)
}

/// Gives the view's KubeFedConfig the identity that a hub records when it first runs.
fn assume_identity(view: &mut View, mut config: Value, identity: &str) -> serde_json::Result<()> {
    let patch = json!({"metadata": {"annotations": {HUB_ANNOTATION: identity}}});
    json_patch::merge(&mut config, &patch);
    (view.store(&kinds::CONFIG.resource, &to_raw_value(&config)?, true)).map(drop)
}
