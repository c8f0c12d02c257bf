//! The one form in which the store holds whatever wants copies: templates, a placement and a record.

use std::sync::Arc;

use fedhub_api::federated::{ClusterStatus, Move};
use fedhub_api::keys::{COPY_NAME_ANNOTATION, MOVES_ANNOTATION, SYNC_FINALIZER};
use serde_json::value::RawValue;

use crate::source::Source;
use crate::view::meta::Parts;
use crate::{CopyRecords, Digest, FederatedType, Kind, Meta, Name, ObjectKey};

mod cache;
mod entries;
mod history;
mod order;
mod pins;
mod renderings;
mod spec;
mod status;
mod template;

pub(crate) use self::entries::Entries;
pub use self::order::Order;
pub(crate) use self::order::{Class, Phase};
pub(crate) use self::pins::Pins;
pub(crate) use self::spec::ContentProblem;
pub use self::spec::ParsedSpec;
pub use self::status::StoredStatus;
pub(crate) use self::template::Rendered;
pub use self::template::{Role, SourceSecret, Template};

/// A hub object that wants copies, whatever its kind.
pub struct Binding {
    /// Its metadata.
    pub meta: Meta,
    /// Its spec.
    pub spec: ParsedSpec,
    /// Its status as the hub last wrote it, which may be more than the server kept. Every source's
    /// is read into this form.
    pub status: StoredStatus,
    /// `None` if it has one template, whose record is `status.clusters`.
    pub(crate) copy_records: Option<CopyRecords>,
    pub(crate) source: Source,
    /// Of the status as the server has it.
    pub(crate) status_digest: Digest,
    pub(crate) moves: Result<Vec<Move>, String>,
}

impl Binding {
    pub(crate) fn new(mut source: Source, parts: Parts<'_>) -> Self {
        source.read_meta(&parts.metadata);
        let (status, copy_records) = source.read_status(parts.status);
        Self {
            spec: source.read_spec(&parts, None),
            status: status.into(),
            copy_records,
            source,
            status_digest: parts.status_digest(),
            moves: moves(&parts.metadata),
            meta: parts.metadata,
        }
    }

    /// Takes in a later state of the same object, reading again only what may have changed.
    pub(crate) fn update(&mut self, parts: Parts<'_>) {
        self.source.read_meta(&parts.metadata);
        let is_settled = self.meta.has_finalizer(SYNC_FINALIZER);
        // Another process of this hub may have settled the name.
        let is_renamed = !is_settled && parts.metadata.annotation(COPY_NAME_ANNOTATION).is_some();
        if is_renamed || parts.metadata.spec_digest != self.meta.spec_digest {
            let name = is_settled.then_some(&*self.spec.key().name);
            let spec = self.source.read_spec(&parts, name);
            // Until it has been compiled, the old templates say which copies concern it.
            if spec.is_early {
                self.spec.is_early = true;
            } else {
                self.spec = spec;
            }
        }
        let digest = parts.status_digest();
        if digest != self.status_digest {
            self.set_status(parts.status);
            self.status_digest = digest;
        }
        self.moves = moves(&parts.metadata);
        self.meta = parts.metadata;
    }

    pub(crate) fn set_status(&mut self, status: Option<&RawValue>) {
        let (status, copy_records) = self.source.read_status(status);
        (self.status, self.copy_records) = (status.into(), copy_records);
    }

    /// Frees what reading its status has taken.
    pub(crate) fn shrink_status(&mut self) {
        self.status.shrink();
        self.copy_records.iter_mut().for_each(CopyRecords::shrink);
    }

    /// Its kind on the hub.
    pub fn kind(&self) -> &Kind {
        self.source.kind()
    }

    /// Its key on the hub.
    pub fn key(&self) -> ObjectKey {
        self.meta.key(&self.kind().resource)
    }

    /// Its type, if it is a federated object.
    pub fn federated_type(&self) -> Option<&Arc<FederatedType>> {
        self.source.federated_type()
    }

    /// For a federated object whose copies have another name than it, their key.
    pub fn renamed_copy(&self) -> Option<&ObjectKey> {
        let copy = self.spec.key();
        (self.federated_type().is_some() && copy.name != self.meta.name).then_some(copy)
    }

    /// Whether it has the hub's finalizer, and names its copies where a backup will find that.
    pub fn is_claimed(&self) -> bool {
        let copy_name = self.renamed_copy().map(|copy| &*copy.name);
        self.meta.has_finalizer(SYNC_FINALIZER)
            && (self.meta.is_deleting() || copy_name == self.meta.annotation(COPY_NAME_ANNOTATION))
    }

    /// The generation that its copies are marked with. A rollout changes no generation, so an
    /// application counts its steps too.
    pub(crate) fn marked_generation(&self) -> i64 {
        self.meta
            .generation
            .saturating_add(self.status.head().sequence.unwrap_or(0))
    }

    /// Whether it is a FederatedNamespace.
    pub fn is_namespace(&self) -> bool {
        self.spec.is_namespace()
    }

    /// Whether a ReplicaSchedulingPreference could split it.
    pub fn takes_preference(&self) -> bool {
        self.spec.acts_as_one
            || self
                .federated_type()
                .is_some_and(|it| it.target.may_have_replicas())
    }

    /// The name and the `targetKind` of the preference that would.
    pub fn preference_target(&self) -> (&Name, &str) {
        if self.spec.acts_as_one {
            return (&self.spec.key().name, &self.spec.target().kind);
        }
        (&self.meta.name, &self.kind().kind)
    }

    /// Whether it is being deleted, and the hub's finalizer no longer holds it.
    pub fn is_finalized(&self) -> bool {
        self.meta.is_deleting() && !self.meta.has_finalizer(SYNC_FINALIZER)
    }

    /// What its status records of each copy in `cluster`.
    pub fn recorded(&self, cluster: &str) -> Vec<(&ObjectKey, &ClusterStatus)> {
        match &self.copy_records {
            Some(records) => records.in_cluster(cluster),
            None => Vec::from_iter(self.status.cluster(cluster).map(|it| (self.spec.key(), it))),
        }
    }

    /// Its status entry for `cluster`, if that speaks of `copy`. One that has several copies there
    /// begins its message with the copy that is in trouble.
    pub fn reported(&self, cluster: &str, copy: &ObjectKey) -> Option<&ClusterStatus> {
        let entry = self.status.cluster(cluster)?;
        // A status that is too large for the message may speak of any of them.
        let is_about_it = (entry.message.as_ref()).is_none_or(|it| it.starts_with(&about(copy)));
        (self.copy_records.is_none() || is_about_it).then_some(entry)
    }

    pub(crate) fn has_moves(&self) -> bool {
        self.moves.as_ref().is_ok_and(|moves| !moves.is_empty())
            || self.status.outcomes().iter().any(|it| it.moved_here)
    }
}

/// Taking a list that cannot be read for an empty one would delete what has been moved.
fn moves(meta: &Meta) -> Result<Vec<Move>, String> {
    (meta
        .annotation(MOVES_ANNOTATION)
        .map_or(Ok(Vec::new()), serde_json::from_str))
    .map_err(|error| {
        format!("the annotation {MOVES_ANNOTATION} is invalid ({error}); correct or remove it")
    })
}

/// How a message about one of several copies begins.
pub(crate) fn about(copy: &ObjectKey) -> String {
    format!("{} {:?}: ", copy.resource, copy.name)
}
