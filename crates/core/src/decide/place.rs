//! A selected cluster: create, adopt, update or leave its copy.

use std::sync::Arc;

use fedhub_api::federated::{ClusterCode, ClusterStatus, DriftPolicy, Health};
use fedhub_api::keys::{MANAGED_LABEL, SOURCE_LABEL};

use super::{ClusterContext, Outcome, look};
use crate::observe::facts::Label;
use crate::{
    Action, CacheState, Choice, Digest, Lookup, Marks, MemberEdit, Method, Name, Observed,
    Rendering, Replacement, State, Write,
};

impl ClusterContext<'_> {
    pub(super) fn place(&self) -> Outcome {
        if let Some(not_synced) = self.why_not_synced() {
            return (None, not_synced.state());
        }
        let rendering = &match self.rendering() {
            Ok(rendering) => rendering,
            Err(problem) => return (None, State::Blocked(problem)),
        };
        match self.seen.cache_state {
            CacheState::Present(copy) => self
                .obstacle(copy, rendering)
                .unwrap_or_else(|| self.update(copy, rendering)),
            CacheState::NotServed => {
                let target = self.template.target();
                let message = format!(
                    "the cluster does not serve {} in version {}; install its CRD or upgrade it",
                    target.resource, target.version
                );
                let state = State::blocked(ClusterCode::CachedRetrievalFailed, message);
                (None, state)
            }
            cache_state => match self.after_finishing(rendering) {
                Some(state) => (None, state),
                None if matches!(cache_state, CacheState::Unlisted) && self.had_something() => {
                    look()
                }
                None => pending(self.write(rendering, Method::Create)),
            },
        }
    }

    /// Whether the list lacks a copy that was there. A read has yet to say what became of it, but
    /// it is no longer managed either way.
    pub(super) fn is_missing(&self) -> bool {
        // The record of one copy among several has no code of its own, so its cluster's counts.
        let was_in_place = || {
            let record = self.input.record;
            let entry = (record.clusters).binary_search_by(|it| (*it.name).cmp(&self.cluster.name));
            record.observed_generation == Some(self.input.generation)
                && self.recorded.is_some_and(|it| it.fingerprint.is_some())
                && entry.is_ok_and(|at| record.clusters[at].status.is_none())
        };
        matches!(self.seen.cache_state, CacheState::Unlisted)
            && (self.last_seen().is_some() || was_in_place())
    }

    /// What has become of `copy`, if it was this generation's and someone has since changed its
    /// label or its marks along with the rest.
    fn how_replaced(&self, copy: &Observed, rendering: &Rendering) -> Option<String> {
        // An outage says nothing of the copy, and must not end a reported drift.
        let had_it = |entry: &ClusterStatus| match entry.status {
            None | Some(ClusterCode::Drifted) => true,
            Some(
                ClusterCode::Pending
                | ClusterCode::ClusterNotReady
                | ClusterCode::CachedRetrievalFailed,
            ) => entry.health == Some(Health::Unknown) && entry.fingerprint.is_some(),
            _ => false,
        };
        let facts = &copy.facts;
        let was_current = copy.other_hub(&self.input.marks.hub).is_none()
            && facts.label != Label::OptedOut
            && self.recorded.is_some_and(had_it)
            && self.input.record.observed_generation == Some(self.input.generation);
        if !was_current {
            return None;
        }
        if facts.label == Label::Missing || (facts.hub.is_none() && !facts.from_kubefed) {
            return Some("the copy was edited in the cluster, and has lost the label or the marks of the hub".to_owned());
        }
        let manager = facts
            .marks_edited_by
            .as_ref()
            .filter(|_| !copy.carries(rendering))?;
        Some(format!(
            "the copy was set back to an earlier version in the cluster, by the field manager {manager:?}"
        ))
    }

    /// A watch by label reports an opt-out as a deletion, so what has left it is read first.
    fn had_something(&self) -> bool {
        let answered = |entry: &ClusterStatus| {
            entry.status != Some(ClusterCode::Pending) || entry.fingerprint.is_some()
        };
        self.seen.departed.is_some() || self.recorded.is_some_and(answered)
    }

    /// Whether the hub may take `copy` over; with `None`, only if that changes none of its values.
    fn adopts(&self, copy: &Observed) -> Option<bool> {
        if copy.is_labelled() || self.is_hub_namespace(copy) {
            return Some(true);
        }
        // Where its author never placed it, the hub would later delete what it had adopted.
        let is_guest = matches!(
            self.choice,
            Choice::MovedHere | Choice::Needed | Choice::Kept
        );
        // The hub's own copy, which has lost its label.
        let is_own = self.is_owned(copy) || self.is_on_record(copy) == Some(true);
        match (self.template.adopt, self.input.adopt) {
            (Some(adopt), _) => Some(adopt),
            _ if is_guest => Some(false),
            (None, None) if is_own => Some(true),
            (None, by_default) => by_default,
        }
    }

    /// What keeps the hub from writing to `copy`, if anything.
    fn obstacle(&self, copy: &Observed, rendering: &Rendering) -> Option<Outcome> {
        let adopts = self.adopts(copy);
        let conflict = (copy.facts.conflict.as_deref())
            .filter(|(hash, _)| adopts.is_none() && *hash == rendering.hash());
        let state = if self.template.source_uid() == Some(copy.version.uid()) {
            // The hub is its own member, and has the original.
            State::Done
        } else if !copy.is_labelled()
            && self
                .input
                .spec
                .may_have_originals
                .contains(&self.cluster.name)
        {
            State::blocked(
                ClusterCode::AlreadyExists,
                "the cluster has an object of this name, which may be the selected one itself; \
                 if this is the hub's own cluster, add it to placement.excludeClusters",
            )
        } else if copy.facts.is_source {
            State::blocked(
                ClusterCode::AlreadyExists,
                format!("the cluster's Secret is labelled {SOURCE_LABEL}, so it is never written"),
            )
        } else if self.template.policy() == DriftPolicy::Report
            && let Some(message) = self.how_replaced(copy, rendering)
        {
            State::blocked(ClusterCode::Drifted, message)
        } else if adopts == Some(false) {
            State::blocked(
                ClusterCode::AlreadyExists,
                "the cluster has an object of this name that the hub does not manage; \
                 set spec.adopt to take it over",
            )
        } else if copy.facts.label == Label::OptedOut {
            State::blocked(
                ClusterCode::ManagedLabelFalse,
                format!("the cluster's object is labelled {MANAGED_LABEL}=false"),
            )
        } else if let Some(hub) = copy.other_hub(&self.input.marks.hub) {
            State::blocked(
                ClusterCode::ManagedByOtherHub,
                format!("the cluster's object is managed by the hub {hub:?}"),
            )
        } else if let Some((_, message)) = conflict {
            State::blocked(ClusterCode::AlreadyExists, message)
        } else if copy.is_terminating() && copy.facts.finished.is_some() {
            State::Done
        } else if copy.is_terminating() {
            State::working(
                ClusterCode::Pending,
                "the cluster's object is being deleted, and will be created again once it is gone",
            )
        } else {
            return None;
        };
        Some(((!copy.is_labelled()).then_some(Action::Recheck), state))
    }

    fn update(&self, copy: &Observed, rendering: &Arc<Rendering>) -> Outcome {
        let facts = &copy.facts;
        let policy = self.template.policy();
        let overwrites = policy == DriftPolicy::Overwrite;
        // The hub's own Namespace has labels that others rely on, so it is only ever merged into.
        let merge_only = self.is_hub_namespace(copy);
        let (mut displaced, mut undoes) = (false, None);

        // Another binding's copy is judged by that one's settings, however often it is read.
        let is_judged_by_another = !self.is_owned(copy)
            && facts
                .drift_check
                .as_ref()
                .is_some_and(|it| it.basis != rendering.options.basis);
        if copy.is_labelled() && copy.carries(rendering) && !is_judged_by_another {
            let Some(drift_check) =
                (facts.drift_check.as_ref()).filter(|made| made.basis == rendering.options.basis)
            else {
                return look();
            };
            match (drift_check.drift.as_ref()).filter(|drift| drift.changed || !merge_only) {
                Some(drift) if policy == DriftPolicy::Report => {
                    let (paths, author) = (&drift.edit.paths, drift.edit.author());
                    let message =
                        format!("the copy was edited in the cluster at {paths}, by {author}");
                    return (None, State::blocked(ClusterCode::Drifted, message));
                }
                Some(drift) => (displaced, undoes) = (drift.displaced, Some(drift.edit.clone())),
                // Its mark would make the next edit look like a rollback.
                None if copy.is_newer_than(self.input.marks.generation) => {}
                // The member may now store what it has dropped.
                None if self.schema(copy).is_some_and(|it| Some(it) != facts.schema) => {}
                None if self.is_owned(copy) && facts.hub.is_some() => return (None, State::Done),
                None => {}
            }
        }

        if let Some(manager) = facts
            .marks_edited_by
            .as_deref()
            .filter(|_| self.was_set_back(copy, rendering))
        {
            undoes = Some(MemberEdit::new("its content", [manager].into_iter()));
        }
        let is_stranger = self.adopts(copy).is_none()
            || (facts.hub.is_none() && !(copy.is_labelled() && facts.from_kubefed));
        let is_adopting = is_stranger && !merge_only && !overwrites;
        let seen = copy.version.clone();
        let method = if overwrites && !merge_only {
            Method::Replace(seen, Replacement::Overwrite)
        } else if displaced && !merge_only {
            Method::Replace(seen, Replacement::Repair)
        } else {
            Method::Apply {
                seen,
                handover: facts.needs_handover,
                is_shared: facts.is_shared || is_adopting,
            }
        };
        let mut write = self.write(rendering, method);
        write.marks.is_adopting = is_adopting;
        // Drift hides what the member drops. Without the mark, a second write would have to follow.
        let earlier_schema = || {
            facts
                .schema
                .clone()
                .filter(|_| copy.differences().is_some() || copy.dropped_fields().is_some())
        };
        write.marks.schema = self.schema(copy).or_else(earlier_schema);
        pending(Write {
            undoes: undoes.map(Box::new),
            ..write
        })
    }

    /// Whether the status shows `rendering` as written to `copy`, which has another.
    fn was_set_back(&self, copy: &Observed, rendering: &Rendering) -> bool {
        !copy.carries(rendering) && self.how_replaced(copy, rendering).is_some()
    }

    /// What the member's schema and version are known by, if it does not store all of `copy`.
    fn schema(&self, copy: &Observed) -> Option<Name> {
        copy.dropped_fields()?;
        let schema = self.seen.answers?.get(&Lookup::Schema)?;
        Some(
            Digest::of(&(schema, &self.cluster.kubernetes_version))
                .short()
                .into(),
        )
    }

    fn write(&self, rendering: &Arc<Rendering>, method: Method) -> Write {
        let is_created = match self.present() {
            Some(copy) => copy.facts.is_created && copy.other_hub(&self.input.marks.hub).is_none(),
            None => self.template.target().has_contents(),
        };
        Write {
            undoes: None,
            rendering: rendering.clone(),
            marks: Marks {
                is_created,
                ..self.input.marks.clone()
            },
            only_if_unchanged: self.present().is_some_and(|it| self.adopts(it).is_none()),
            method,
        }
    }
}

fn pending(write: Write) -> Outcome {
    let message = match write.method {
        Method::Create => "the copy has yet to be created",
        _ => "the copy has yet to be updated",
    };
    (
        Some(Action::Write(write)),
        State::working(ClusterCode::Pending, message),
    )
}
