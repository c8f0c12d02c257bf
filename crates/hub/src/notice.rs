//! Kubernetes events. They are a courtesy: status says the same, so under load they are dropped.

use fedhub_fleet::{Client, Resource};
use fedhub_plan::{Kind, shorten};
use fedhub_view::Meta;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::mpsc;

const BACKLOG: usize = 1024;

/// Something to say about a hub object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Notice {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl Notice {
    pub fn warning(reason: impl Into<String>, message: impl AsRef<str>) -> Self {
        Self {
            is_warning: true,
            reason: reason.into(),
            message: shorten(message.as_ref()),
        }
    }

    pub fn normal(reason: impl Into<String>, message: impl AsRef<str>) -> Self {
        Self {
            is_warning: false,
            ..Self::warning(reason, message)
        }
    }
}

/// Posts events one at a time, so that they never crowd out a status.
pub(crate) struct Notices(mpsc::Sender<(String, Value)>);

impl Notices {
    pub fn start(hub: Client) -> Self {
        let (sender, mut backlog) = mpsc::channel::<(String, Value)>(BACKLOG);
        tokio::spawn(async move {
            while let Some((path, event)) = backlog.recv().await {
                if let Err(error) = hub.post(&path, event.to_string().into_bytes()).await {
                    tracing::debug!(%error, "cannot record an event");
                }
            }
        });
        Self(sender)
    }

    /// Logs the notice and records it on the object.
    pub fn publish(&self, kind: &Kind, meta: &Meta, notice: &Notice) {
        let (object, reason) = (meta.key(&kind.resource), &notice.reason);
        match notice.is_warning {
            true => tracing::warn!(%object, reason, "{}", notice.message),
            false => tracing::info!(%object, reason, "{}", notice.message),
        }
        let namespace = meta.namespace.as_deref().unwrap_or("default");
        let now = format!("{:.0}", Timestamp::now());
        let event = json!({
            "metadata": {"generateName": format!("{}-", meta.name)},
            "involvedObject": {
                "apiVersion": kind.api_version(),
                "kind": kind.kind,
                "namespace": meta.namespace,
                "name": meta.name,
                "uid": meta.uid,
            },
            "type": if notice.is_warning { "Warning" } else { "Normal" },
            "reason": notice.reason,
            "message": notice.message,
            "source": {"component": format!("{}-controller", kind.kind.to_lowercase())},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let path = Resource::new("", "v1", "events").collection(Some(namespace));
        let _ = self.0.try_send((path, event));
    }
}
