//! Conditions and events.

use fedhub_api::federated::Condition;
use fedhub_fleet::{Client, Resource};
use fedhub_plan::{shorten, whole_seconds};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;

use crate::api::Object;

/// The present time as a status stores it, in whole seconds.
pub(crate) fn now() -> Time {
    Time(whole_seconds(Timestamp::now()))
}

/// What to say in a condition.
#[derive(Clone, Copy)]
pub(crate) struct Saying<'a> {
    pub reason: &'a str,
    pub message: &'a str,
    pub generation: Option<i64>,
}

impl Saying<'_> {
    /// The condition, with the time of the one in `before` unless its status has changed.
    pub fn condition(self, type_: &str, is_true: bool, before: &[Condition]) -> Condition {
        let status = if is_true { "True" } else { "False" };
        let same = (before.iter()).find(|old| old.type_ == type_ && old.status == status);
        let since = same.and_then(|old| old.last_transition_time.clone());
        let mut condition = Condition::default();
        condition.type_ = type_.to_owned();
        condition.status = status.to_owned();
        condition.reason = Some(self.reason.to_owned());
        condition.message = Some(shorten(self.message));
        condition.observed_generation = self.generation;
        condition.last_transition_time = since.or_else(|| Some(now()));
        condition
    }
}

/// Something that happened to a hub object.
pub(crate) struct Event {
    is_warning: bool,
    reason: String,
    message: String,
}

impl Event {
    pub fn normal(reason: &str, message: impl AsRef<str>) -> Self {
        Self {
            is_warning: false,
            reason: reason.to_owned(),
            message: shorten(message.as_ref()),
        }
    }

    pub fn warning(reason: &str, message: impl AsRef<str>) -> Self {
        Self {
            is_warning: true,
            ..Self::normal(reason, message)
        }
    }

    /// Logs it, and records it in the background. The status says the same, so it may be lost.
    pub fn publish<K: Object>(self, hub: &Client, about: &K) {
        let Self {
            is_warning,
            reason,
            message,
        } = self;
        let (kind, meta) = (K::kind(&()), about.meta());
        let object = format!("{kind} {}", about.title());
        match is_warning {
            true => tracing::warn!(object, reason, "{message}"),
            false => tracing::info!(object, reason, "{message}"),
        }
        let event = json!({
            "metadata": {"generateName": format!("{}-", meta.name.as_deref().unwrap_or_default())},
            "involvedObject": {
                "apiVersion": K::api_version(&()),
                "kind": kind,
                "namespace": meta.namespace,
                "name": meta.name,
                "uid": meta.uid,
            },
            "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": message,
            "source": {"component": format!("{}-controller", kind.to_lowercase())},
            "firstTimestamp": now(),
            "lastTimestamp": now(),
            "count": 1,
        });
        let namespace = meta.namespace.as_deref().unwrap_or("default");
        let path = Resource::new("", "v1", "events").collection(Some(namespace));
        let hub = hub.clone();
        tokio::spawn(async move {
            if let Err(error) = hub.post(&path, event.to_string().into_bytes()).await {
                tracing::debug!(%error, "cannot record an event");
            }
        });
    }
}
