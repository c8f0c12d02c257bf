//! One write to the hub's cluster, which conflicts unless the object is as it was seen.

use fedhub_client::{ApiError, Client, Resource, api};
use fedhub_core::Meta;
use serde_json::{Value, json};

#[cfg_attr(test, derive(Debug, PartialEq))]
pub(super) enum Write {
    Create(Value),
    /// A merge patch.
    Patch(Value),
    /// A merge patch of the status.
    PatchStatus(Value),
    Delete,
}

/// What a [`Write`] goes to.
pub(super) struct Target<'a> {
    pub resource: Resource,
    pub namespace: &'a str,
    pub name: &'a str,
    pub seen: Option<&'a Meta>,
}

impl Write {
    /// Whether it succeeded. A failure is logged, unless it only shows that the cache is behind.
    pub async fn send(self, hub: &Client, target: Target<'_>) -> bool {
        let Err(error) = self.request(hub, &target).await else {
            return true;
        };
        if !error.is_conflict() {
            let plural = target.resource.plural.as_str();
            let error = match plural {
                "secrets" => error.redacted(),
                _ => error.to_string(),
            };
            tracing::warn!(%error, "cannot write {plural}/{} in {}", target.name, target.namespace);
        }
        false
    }

    async fn request(self, hub: &Client, target: &Target<'_>) -> Result<(), ApiError> {
        let path = target.resource.object(Some(target.namespace), target.name);
        let version = target.seen.map_or("", |it| it.resource_version.as_str());
        match self {
            Self::Create(object) => {
                let path = target.resource.collection(Some(target.namespace));
                hub.post(&path, object.to_string().into_bytes())
                    .await
                    .map(drop)
            }
            Self::Patch(change) => api::patch(hub, &path, version, change).await,
            Self::PatchStatus(status) => {
                let change = json!({"status": status});
                api::patch(hub, &format!("{path}/status"), version, change).await
            }
            Self::Delete => {
                let uid = target.seen.map_or("", |it| &*it.uid);
                let options = json!({"preconditions": {"uid": uid, "resourceVersion": version}});
                api::found(hub.delete(&path, options.to_string().into_bytes()).await).map(drop)
            }
        }
    }
}

/// Whether a merge patch would change `stored`.
pub(super) fn changes(stored: &Value, patch: &Value) -> bool {
    match patch {
        Value::Object(fields) => (fields.iter()).any(|(key, part)| changes(&stored[key], part)),
        _ => stored != patch,
    }
}

/// The patch that gives an object this metadata, unless it has it. Null removes a key.
pub(super) fn metadata_patch(stored: &Meta, wanted: Value) -> Option<Write> {
    let stored = json!({"labels": stored.labels, "annotations": stored.annotations});
    changes(&stored, &wanted).then(|| Write::Patch(json!({"metadata": wanted})))
}
