//! Whether the hub remembers writing a copy. One that has gone back in time, as after a restore of
//! its etcd, finds copies that are newer than their objects, or that it has no record of.

use fedhub_api::federated::{ClusterCode, HoldReason};

use super::ClusterContext;
use crate::{CacheState, Choice, Cluster, Digest, Observed, Ownership, Plan, State, pods};

/// A fingerprint is a hash of which object this is, and then one of what was written to it. For a
/// copy that may hold data, a hash of the cluster's labels and taints follows.
const PART: usize = 8;

impl Plan {
    /// Whether its status says what labels and taints a cluster had.
    pub fn records_cluster_labels(&self) -> bool {
        let mut fingerprints = self
            .steps
            .iter()
            .filter_map(|step| step.fingerprint.as_ref());
        fingerprints.any(|it| it.len() > 2 * PART)
    }
}

impl Cluster {
    /// The fingerprint that copies share. It says which registration this is, and nothing of them.
    pub(crate) fn fingerprint(&self) -> String {
        format!(
            "{:0PART$x}{:0PART$x}{}",
            Digest::of(&self.uid).number() >> 32,
            0,
            self.labels_hash()
        )
    }

    fn labels_hash(&self) -> String {
        let digest = Digest::of(&(&self.labels, &self.taints));
        format!("{:0PART$x}", digest.number() >> 32)
    }
}

impl ClusterContext<'_> {
    /// What the status is to remember of the copy.
    pub(super) fn fingerprint(&self) -> Option<String> {
        match self.copy() {
            Some(_) if !self.needs_own_record() => Some(self.cluster.fingerprint()),
            Some(copy) => {
                // A recorded hash makes the content the hub's own, which it may then overwrite.
                let is_wanted =
                    || self.is_placed() && self.rendering().is_ok_and(|it| copy.carries(&it));
                let hash = copy
                    .facts
                    .hash
                    .filter(|_| !self.is_unknown(copy) || is_wanted());
                let mut fingerprint = self
                    .unchecked_fingerprint(copy)
                    .unwrap_or_else(|| self.fingerprint_with(copy, hash));
                if self.may_hold_data(copy) {
                    fingerprint.push_str(&self.cluster.labels_hash());
                }
                Some(fingerprint)
            }
            // A Job that was seen to go is created again, even after a restart.
            None if self.seen.saw_it_go && matches!(self.seen.cache_state, CacheState::Absent) => {
                None
            }
            None => self.recorded?.fingerprint.clone(),
        }
    }

    /// The first two parts of the record, while no placement says what the copy should be. Recording
    /// its content then would hide that the hub has forgotten writing it.
    fn unchecked_fingerprint(&self, copy: &Observed) -> Option<String> {
        let is_unchecked = self.choice == Choice::Undecided
            && !self.seen.is_unreported
            && self.is_on_record(copy) == Some(true);
        let recorded = self
            .recorded
            .filter(|_| is_unchecked)?
            .fingerprint
            .as_ref()?;
        recorded.get(..2 * PART).map(str::to_owned)
    }

    /// The copy's UID is in both parts, so that a guess at a Secret's values cannot be tested.
    fn fingerprint_with(&self, copy: &Observed, hash: Option<Digest>) -> String {
        let part = |digest: Digest| digest.number() >> 32;
        let uid = copy.version.uid();
        let identity = part(Digest::of(&(uid, &self.cluster.uid)));
        let content = part(Digest::of(&(uid, hash.map(|hash| hash.number()))));
        format!("{identity:0PART$x}{content:0PART$x}")
    }

    /// Whether the copy has a record of its own, or needs one. An application's share their
    /// cluster's, but for a Job and a copy that another binding may leave to it.
    pub(super) fn needs_own_record(&self) -> bool {
        if !self.input.spec.acts_as_one || self.template.target().is(pods::JOBS) {
            return true;
        }
        let Some(copy) = self.copy() else {
            return !self.is_synced() && !self.shares_record();
        };
        let is_a_sharers = copy
            .owner()
            .is_some_and(|it| self.input.context.other_owners.contains(&it));
        !self.is_owned(copy) && (is_a_sharers || !self.shares_record())
    }

    fn shares_record(&self) -> bool {
        let records = self
            .input
            .context
            .copy_records
            .filter(|_| self.input.spec.acts_as_one);
        records.is_some_and(|it| {
            it.own_record(&self.cluster.name, self.template.key())
                .is_none()
        })
    }

    /// Whether the record of any of the binding's copies there shows that the cluster had other
    /// labels or taints. A workload's dependencies so share its fate.
    pub(super) fn has_cluster_changed(&self) -> bool {
        let records = self.input.context.copy_records.into_iter();
        let entries = records
            .flat_map(|it| it.entries(&self.cluster.name))
            .chain(self.recorded);
        let mut hashes = entries.filter_map(|entry| entry.fingerprint.as_ref()?.get(2 * PART..));
        hashes.any(|hash| !hash.is_empty() && hash != self.cluster.labels_hash())
    }

    /// Whether the record is of this very object, under this registration of the cluster.
    /// `None` if the record does not say.
    pub(super) fn is_on_record(&self, copy: &Observed) -> Option<bool> {
        let recorded = self.recorded?.fingerprint.as_ref()?;
        if self.shares_record() {
            return (recorded.get(..PART) != self.cluster.fingerprint().get(..PART))
                .then_some(false);
        }

        Some(recorded.get(..PART) == self.fingerprint_with(copy, None).get(..PART))
    }

    /// Whose `copy` is, for the purpose of removing it.
    pub(super) fn ownership(&self, copy: Option<&Observed>) -> Ownership {
        // Whoever deletes an object means the copies that it selects. But a restore can bring back
        // one that was being deleted, and then the copies are its successor's.
        let is_anothers = copy.is_some_and(|it| it.owner().is_some() && !self.is_owned(it));
        if self.input.deletion.is_some() && self.selects_cluster() && !is_anothers {
            return Ownership::Ours;
        }
        match (copy, self.held_for()) {
            (Some(copy), _) if !self.is_owned(copy) => Ownership::EarlierUid,
            (_, Some(HoldReason::Newer)) => Ownership::Newer,
            (Some(copy), _) if copy.is_newer_than(self.input.marks.generation) => Ownership::Newer,
            (_, Some(HoldReason::NoRecord)) => Ownership::NoRecord,
            (Some(copy), _) if !self.remembers(copy) => Ownership::NoRecord,
            _ => Ownership::Ours,
        }
    }

    fn selects_cluster(&self) -> bool {
        match (self.choice, self.input.spec.placement()) {
            (Choice::Undecided, Ok(own)) => own.choose(self.cluster).is_selected(),
            (choice, _) => choice.is_selected(),
        }
    }

    fn remembers(&self, copy: &Observed) -> bool {
        // A crash can come between a write and its status, and an edit before the restart. That is
        // no excuse for a binding that records each copy first.
        let may_lag = self.input.context.copy_records.is_none() || self.recorded.is_some();
        let is_superseded = may_lag
            && !self.input.spec.acts_as_one
            && copy.facts.generation > self.input.record.observed_generation
            && copy.facts.generation < Some(self.input.generation);
        if self.seen.is_unreported || is_superseded {
            return true;
        }
        // A selector can also stop matching because its cluster was registered again.
        let is_named = matches!(self.choice, Choice::NotListed | Choice::Excluded);
        let is_asked = (self.is_edited && is_named) || self.input.deletion.is_some();
        self.recorded.is_some() && (is_asked || self.is_on_record(copy) != Some(false))
    }

    /// The hold that the status has to keep, since the next status will record the copy.
    pub(super) fn lasting_hold(&self) -> Option<HoldReason> {
        if self.is_placed() {
            return self.would_roll_back().then_some(HoldReason::Newer);
        }
        match self.ownership(self.copy()) {
            Ownership::Newer => Some(HoldReason::Newer),
            Ownership::NoRecord => Some(HoldReason::NoRecord),
            _ if self.mistake.is_some() => Some(HoldReason::DoubtfulEdit),
            _ if self.choice == Choice::Undecided => self.held_for(),
            _ => None,
        }
    }

    /// Whether writing the rendering would undo a write that the hub has forgotten.
    fn would_roll_back(&self) -> bool {
        let was_newer = self.held_for() == Some(HoldReason::Newer);
        if !self.is_synced() {
            return was_newer;
        }
        let Some(copy) = self.copy() else {
            return false;
        };
        let is_ahead = self.is_owned(copy) && copy.is_newer_than(self.input.marks.generation);
        let Ok(rendering) = self.rendering() else {
            return was_newer || is_ahead || self.is_unknown(copy);
        };
        if copy.carries(&rendering) {
            return false;
        }
        // A source Secret, a cluster's labels, a split and a rollout change no generation.
        let has_gone_back = self.is_owned(copy)
            && !self.seen.is_unreported
            && copy.facts.hash.is_some()
            && copy.facts.marks_edited_by.is_none()
            && copy.facts.generation == Some(self.input.marks.generation)
            && self.is_recorded_with(copy, Some(rendering.hash()));
        was_newer || is_ahead || has_gone_back || self.is_unknown(copy)
    }

    /// Whether `copy` has content that was written for another UID, and that the hub knows nothing of.
    fn is_unknown(&self, copy: &Observed) -> bool {
        let (Some(owner), Some(_)) = (copy.owner(), copy.facts.hash) else {
            return false;
        };
        let context = &self.input.context;
        // Its author has just created it, over the copies that an earlier one left.
        let is_successor =
            context.is_new && self.recorded.is_none_or(|it| it.fingerprint.is_none());
        !self.is_owned(copy)
            && !is_successor
            && !context.other_owners.contains(&owner)
            && !self.is_recorded_with(copy, copy.facts.hash)
    }

    fn is_recorded_with(&self, copy: &Observed, hash: Option<Digest>) -> bool {
        let recorded = self.recorded.and_then(|entry| entry.fingerprint.as_ref());
        recorded.is_some_and(|it| it.starts_with(&self.fingerprint_with(copy, hash)))
    }

    pub(super) fn update_held(&self) -> State {
        let message = format!(
            "the copy may be newer than this object, as after a restore; `fedhub diff --live` \
             shows what `fedhub approve {}` would change",
            self.cluster.name
        );
        State::blocked(ClusterCode::UpdateHeld, message)
    }
}
