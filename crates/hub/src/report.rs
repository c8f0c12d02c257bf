//! The one writer of hub objects: finalizers, annotations and statuses.
//!
//! An object has at most one write under way and one waiting, which a newer one replaces.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use fedhub_fleet::{ApiError, Client, PatchKind};
use fedhub_plan::{Kind, ObjectKey};
use fedhub_view::Meta;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::inbox::{Event, Inbox};
use crate::notice::Notice;
use crate::paths;
use crate::queue::{Priority, Queue};
use crate::timers::backoff;

const CONCURRENCY: usize = 32;
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

enum Verb {
    Patch(PatchKind),
    Create,
    Delete,
}

/// A patch to a hub object, or a change to its history.
pub(crate) struct HubWrite {
    path: String,
    verb: Verb,
    /// The revision that it creates or deletes.
    pub revision: Option<ObjectKey>,
    body: Value,
    /// Published once the write has landed, so that a retry does not repeat them.
    pub notices: Vec<Notice>,
}

impl HubWrite {
    /// Replaces the status, unless the object has been replaced by another of its name.
    pub fn status(kind: &Kind, meta: &Meta, status: Value, notices: Vec<Notice>) -> Self {
        let mut body = json!([
            {"op": "test", "path": "/metadata/uid", "value": meta.uid},
            {"op": "add", "path": "/status"},
        ]);
        body[1]["value"] = status;
        Self {
            path: format!("{}/status", paths::hub_object(kind, meta)),
            verb: Verb::Patch(PatchKind::Json),
            revision: None,
            body,
            notices,
        }
    }

    pub fn finalizer(kind: &Kind, meta: &Meta, name: &str, wanted: bool) -> Self {
        let others = meta.finalizers.iter().filter(|other| *other != name);
        let finalizers: Vec<_> =
            (others.map(String::as_str).chain(wanted.then_some(name))).collect();
        Self::metadata(kind, meta, json!({"finalizers": finalizers}))
    }

    pub fn annotation(kind: &Kind, meta: &Meta, key: &str, value: Option<&str>) -> Self {
        Self::metadata(kind, meta, json!({"annotations": {key: value}}))
    }

    fn metadata(kind: &Kind, meta: &Meta, mut metadata: Value) -> Self {
        metadata["resourceVersion"] = meta.resource_version.as_str().into();
        Self {
            path: paths::hub_object(kind, meta),
            verb: Verb::Patch(PatchKind::Merge),
            revision: None,
            body: json!({"metadata": metadata}),
            notices: Vec::new(),
        }
    }

    pub fn store_revision(kind: &Kind, namespace: &str, body: Value) -> Self {
        let name = body["metadata"]["name"].as_str().unwrap_or_default();
        Self {
            path: paths::collection(kind, Some(namespace)),
            verb: Verb::Create,
            revision: Some(ObjectKey::new(&kind.resource, Some(namespace), name)),
            body,
            notices: Vec::new(),
        }
    }

    pub fn delete_revision(kind: &Kind, meta: &Meta) -> Self {
        Self {
            path: paths::hub_object(kind, meta),
            verb: Verb::Delete,
            revision: Some(meta.key(&kind.resource)),
            body: json!({"preconditions": {"uid": meta.uid}}),
            notices: Vec::new(),
        }
    }

    pub fn deletes(&self) -> bool {
        matches!(self.verb, Verb::Delete)
    }

    /// The status that this write sets, if it sets one.
    pub fn take_status(&mut self) -> Option<Value> {
        self.body.pointer_mut("/1/value").map(Value::take)
    }
}

/// A write that has ended.
pub(crate) struct Written {
    pub key: ObjectKey,
    pub write: HubWrite,
    pub priority: Priority,
    /// The object as it then stood.
    pub answer: Result<Box<RawValue>, ApiError>,
}

struct Failures {
    count: u32,
    retry_at: Instant,
}

#[derive(Default)]
pub(crate) struct Reporter {
    queue: Queue<HubWrite>,
    running: HashSet<ObjectKey>,
    failures: HashMap<ObjectKey, Failures>,
}

impl Reporter {
    /// Says what `key` needs now. Returns when to ask again, if it has to wait out a failure.
    pub fn submit(
        &mut self,
        key: &ObjectKey,
        write: Option<HubWrite>,
        priority: Priority,
        now: Instant,
    ) -> Option<Instant> {
        let Some(write) = write else {
            self.queue.withdraw(key);
            self.failures.remove(key);
            return None;
        };
        let retry_at = self.failures.get(key).map(|failures| failures.retry_at);
        let retry_at = retry_at.filter(|at| *at > now);
        // The object is looked at again when a write ends, by when this one would be stale.
        if retry_at.is_none() && !self.running.contains(key) {
            self.queue.push(key, write, priority);
        }
        retry_at
    }

    /// How many writes for `key` have failed in a row.
    pub fn failures(&self, key: &ObjectKey) -> u32 {
        self.failures.get(key).map_or(0, |failures| failures.count)
    }

    pub fn dispatch(&mut self, hub: &Client, inbox: &mut Inbox) {
        while self.running.len() < CONCURRENCY
            && let Some((key, write, priority)) = self.queue.pop()
        {
            self.running.insert(key.clone());
            let hub = hub.clone();
            inbox.spawn(async move {
                let body = write.body.to_string().into_bytes();
                let answer = match write.verb {
                    Verb::Patch(kind) => hub.patch(&write.path, kind, body).await,
                    Verb::Create => hub.post(&write.path, body).await,
                    Verb::Delete => hub.delete(&write.path, body).await,
                };
                let answer = answer.and_then(|bytes| {
                    serde_json::from_slice(&bytes)
                        .map_err(|_| ApiError::Undecodable("it is not JSON".to_owned()))
                });
                Event::Written(Box::new(Written {
                    key,
                    write,
                    priority,
                    answer,
                }))
            });
        }
    }

    pub fn finish(&mut self, written: &Written, now: Instant) {
        let key = &written.key;
        self.running.remove(key);
        let Err(error) = &written.answer else {
            self.failures.remove(key);
            return;
        };
        let count = self.failures.get(key).map_or(0, |failures| failures.count);
        // A lost race is routine, and the watch is about to bring the winner's version.
        let lost_race = error.is_conflict() || error.is_not_found() || *error == ApiError::Withheld;
        if !lost_race || count > 2 {
            tracing::warn!(object = %key, error = error.redacted(), "cannot write to the hub");
        }
        let failures = Failures {
            count: count.saturating_add(1),
            retry_at: now + backoff(FIRST_RETRY, count, LONGEST_RETRY),
        };
        self.failures.insert(key.clone(), failures);
    }
}
