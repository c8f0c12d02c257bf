//! The one writer of hub objects: finalizers, annotations and statuses.
//!
//! An object has at most one write under way and one waiting, which a newer one replaces.

use fedhub_client::Backoff;
use std::collections::HashMap;
use std::time::Duration;

use fedhub_api::keys::{COPY_NAME_ANNOTATION, SYNC_FINALIZER};
use fedhub_client::paths;
use fedhub_client::{ApiError, Client, PatchKind};
use fedhub_core::{Binding, Digest, Kind, Meta, ObjectKey};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::event::Event;
use crate::queue::Priority;

use crate::work_queue::{Admission, Work, WorkQueue};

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
    /// As text, since a status with a thousand entries takes ten times the room as a `Value`.
    body: Vec<u8>,
    /// Published once the write has landed, so that a retry does not repeat them.
    pub events: Vec<Event>,
    /// Of the template, which comes back in the answer.
    pub object_bytes: usize,
}

impl Work for Box<HubWrite> {
    fn bytes(&self) -> usize {
        self.body.len() + self.object_bytes
    }
}

/// One operation of a JSON Patch.
#[derive(Serialize, Deserialize)]
struct Operation<'a, T> {
    op: &'a str,
    path: &'a str,
    value: T,
}

fn text(body: &impl Serialize) -> Vec<u8> {
    // A copy of the exact size, since shrinking may leave the room that it has grown to.
    serde_json::to_vec(body).unwrap_or_default().to_vec()
}

fn finalizers<'a>(meta: &'a Meta, name: &'a str, wanted: bool) -> Vec<&'a str> {
    let others = meta.finalizers.iter().filter(|other| *other != name);
    others
        .map(String::as_str)
        .chain(wanted.then_some(name))
        .collect()
}

impl HubWrite {
    /// Replaces the status, unless the object has been replaced by another of its name.
    pub fn status(kind: &Kind, meta: &Meta, status: impl Serialize, events: Vec<Event>) -> Self {
        let same_object = Operation {
            op: "test",
            path: "/metadata/uid",
            value: &*meta.uid,
        };
        Self::guarded_status(kind, meta, same_object, status, events)
    }

    /// Replaces the status, unless the object has changed at all.
    pub fn status_of_version(
        kind: &Kind,
        meta: &Meta,
        status: impl Serialize,
        events: Vec<Event>,
    ) -> Self {
        // Unlike a failed test, this is answered as a conflict.
        let same_version = Operation {
            op: "replace",
            path: "/metadata/resourceVersion",
            value: meta.resource_version.as_str(),
        };
        Self::guarded_status(kind, meta, same_version, status, events)
    }

    fn guarded_status(
        kind: &Kind,
        meta: &Meta,
        guard: Operation<'_, &str>,
        status: impl Serialize,
        events: Vec<Event>,
    ) -> Self {
        let add = Operation {
            op: "add",
            path: "/status",
            value: status,
        };
        Self {
            path: format!("{}/status", paths::hub_object(kind, meta)),
            verb: Verb::Patch(PatchKind::Json),
            revision: None,
            body: text(&(guard, add)),
            events,
            object_bytes: 0,
        }
    }

    pub fn finalizer(kind: &Kind, meta: &Meta, name: &str, wanted: bool) -> Self {
        Self::metadata(
            kind,
            meta,
            json!({"finalizers": finalizers(meta, name, wanted)}),
        )
    }

    /// Adds the hub's finalizer to a binding, which settles the name of its copies.
    pub fn claim(binding: &Binding) -> Self {
        let meta = &binding.meta;
        let mut metadata = json!({"finalizers": finalizers(meta, SYNC_FINALIZER, true)});
        let copy_name = binding.renamed_copy().map(|copy| &*copy.name);
        if copy_name != meta.annotation(COPY_NAME_ANNOTATION) {
            metadata["annotations"] = json!({COPY_NAME_ANNOTATION: copy_name});
        }
        Self::metadata(binding.kind(), meta, metadata)
    }

    pub fn annotation(kind: &Kind, meta: &Meta, key: &str, value: Option<&str>) -> Self {
        Self::metadata(kind, meta, json!({"annotations": {key: value}}))
    }

    pub fn annotations(kind: &Kind, meta: &Meta, annotations: Value) -> Self {
        Self::metadata(kind, meta, json!({"annotations": annotations}))
    }

    fn metadata(kind: &Kind, meta: &Meta, mut metadata: Value) -> Self {
        metadata["resourceVersion"] = meta.resource_version.as_str().into();
        Self {
            path: paths::hub_object(kind, meta),
            verb: Verb::Patch(PatchKind::Merge),
            revision: None,
            body: text(&json!({"metadata": metadata})),
            events: Vec::new(),
            object_bytes: 0,
        }
    }

    pub fn store_revision(kind: &Kind, namespace: &str, body: Value) -> Self {
        let name = body["metadata"]["name"].as_str().unwrap_or_default();
        Self {
            path: paths::collection(kind, Some(namespace)),
            verb: Verb::Create,
            revision: Some(ObjectKey::new(&kind.resource, Some(namespace), name)),
            body: text(&body),
            events: Vec::new(),
            object_bytes: 0,
        }
    }

    pub fn delete_revision(kind: &Kind, meta: &Meta) -> Self {
        Self {
            path: paths::hub_object(kind, meta),
            verb: Verb::Delete,
            revision: Some(meta.key(&kind.resource)),
            body: text(&json!({"preconditions": {"uid": meta.uid}})),
            events: Vec::new(),
            object_bytes: 0,
        }
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.body)
    }

    pub fn deletes(&self) -> bool {
        matches!(self.verb, Verb::Delete)
    }

    /// The status that this write sets, if it sets one.
    pub fn stated<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        let patch: (serde::de::IgnoredAny, Operation<'_, T>) =
            serde_json::from_slice(&self.body).ok()?;
        Some(patch.1.value)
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
    work_queue: WorkQueue<Box<HubWrite>>,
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
            self.work_queue.withdraw(key);
            self.failures.remove(key);
            return None;
        };
        let retry_at = self.failures.get(key).map(|failures| failures.retry_at);
        let retry_at = retry_at.filter(|at| *at > now);
        if retry_at.is_none() {
            self.work_queue.push(key, Box::new(write), priority);
        }
        retry_at
    }

    /// How many writes for `key` have failed in a row.
    pub fn failures(&self, key: &ObjectKey) -> u32 {
        self.failures.get(key).map_or(0, |failures| failures.count)
    }

    /// The next request that has room and passes `screen`.
    pub fn next_request(
        &mut self,
        hub: &Client,
        screen: &mut dyn FnMut(&ObjectKey, Priority) -> Admission,
        now: Instant,
    ) -> Option<impl Future<Output = Written> + use<>> {
        let (key, write, priority) =
            (self.work_queue).start(CONCURRENCY, |key, _, priority| screen(key, priority), now)?;
        let (hub, write) = (hub.clone(), *write);
        Some(async move {
            let body = write.body.clone();
            let answer = match write.verb {
                Verb::Patch(kind) => hub.patch(&write.path, kind, body).await,
                Verb::Create => hub.post(&write.path, body).await,
                Verb::Delete => hub.delete(&write.path, body).await,
            };
            let answer = answer.and_then(|bytes| {
                serde_json::from_slice(&bytes)
                    .map_err(|_| ApiError::Undecodable("it is not JSON".to_owned()))
            });
            Written {
                key,
                write,
                priority,
                answer,
            }
        })
    }

    /// When more may start although no request has ended.
    pub fn opens_at(&self, now: Instant) -> Option<Instant> {
        self.work_queue.opens_at(now)
    }

    pub fn finish(&mut self, written: &Written, now: Instant) {
        let key = &written.key;
        self.work_queue.finish(key, written.answer.is_ok(), now);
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
        let asked = error.retry_after().unwrap_or_default().min(LONGEST_RETRY);
        let failures = Failures {
            count: count.saturating_add(1),
            retry_at: now
                + Backoff::new(FIRST_RETRY, LONGEST_RETRY)
                    .after(count)
                    .max(asked),
        };
        self.failures.insert(key.clone(), failures);
    }
}
