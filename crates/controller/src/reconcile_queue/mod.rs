//! The hub objects that are to be reconciled: now, at a later time, or when what they read changes.

mod delayed;
mod index;
mod rate_limit;

use self::delayed::Delayed;
use self::index::ReverseIndex;
pub(crate) use self::index::Topic;
pub(crate) use self::rate_limit::Pace;
use self::rate_limit::RateLimiter;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound::{Excluded, Unbounded};

use fedhub_core::{Name, ObjectKey, Weight};
use tokio::time::Instant;

use crate::fair_queue::FairQueue;
use crate::queue::Priority;
use crate::work_queue::Admission;

/// Past this many, a key is due for all members, so that its list stays short.
const MOST_CHANGED_MEMBERS: usize = 256;

#[derive(Default)]
pub(crate) struct ReconcileQueue {
    marked: BTreeMap<ObjectKey, Priority>,
    /// Those for which only these members have changed.
    changed_members: HashMap<ObjectKey, Vec<Name>>,
    /// The fresh ones. It may name some that have since been planned.
    fresh: FairQueue,
    /// Those that are planned like the fresh ones, though their requests are bulk work.
    ahead: HashSet<ObjectKey>,
    /// How far the sweep has come. Marking everything again must not send it back to the start.
    swept: Option<ObjectKey>,
    request_waits: bool,
    delayed: Delayed,
    rate_limiter: RateLimiter,
    index: ReverseIndex,
}

impl ReconcileQueue {
    pub fn add(&mut self, key: &ObjectKey, priority: Priority) {
        self.changed_members.remove(key);
        let marked = self.marked.entry(key.clone()).or_insert(Priority::Bulk);
        if priority > *marked {
            *marked = priority;
            self.fresh.push(key.clone());
        }
    }

    pub fn add_all<'a>(
        &mut self,
        keys: impl IntoIterator<Item = &'a ObjectKey>,
        priority: Priority,
    ) {
        keys.into_iter().for_each(|key| self.add(key, priority));
    }

    /// Adds `key` because one member has changed, which may not bear on it.
    pub fn add_for_member(&mut self, key: &ObjectKey, cluster: &Name) {
        if !self.contains(key) {
            self.add(key, Priority::Bulk);
            (self.changed_members).insert(key.clone(), vec![cluster.clone()]);
        } else if let Some(changed) = self.changed_members.get_mut(key)
            && !changed.contains(cluster)
        {
            changed.push(cluster.clone());
            if changed.len() > MOST_CHANGED_MEMBERS {
                self.changed_members.remove(key);
            }
        }
    }

    /// The same for the keys whose last reconcile read `topic`.
    pub fn notify_for_member(&mut self, topic: Topic<'_>, cluster: &Name) {
        for key in self.index.readers(topic) {
            self.add_for_member(&key, cluster);
        }
    }

    /// Plans `key` before the sweep reaches it, if it is due.
    pub fn move_ahead(&mut self, key: &ObjectKey) {
        if self.contains(key) && self.ahead.insert(key.clone()) {
            self.fresh.push(key.clone());
        }
    }

    /// The members that `key` was added for, if it was added for nothing else.
    pub fn changed_members(&self, key: &ObjectKey) -> Option<&[Name]> {
        self.changed_members.get(key).map(Vec::as_slice)
    }

    /// Takes `key` off with no reconcile. What its last one read, and when it is next due, stand.
    pub fn skip(&mut self, key: &ObjectKey) {
        self.marked.remove(key);
        self.changed_members.remove(key);
    }

    /// Whether `key` is due at some later time.
    pub fn is_delayed(&self, key: &ObjectKey) -> bool {
        self.delayed.contains(key)
    }

    /// Adds `key` at `at`, unless it is reconciled before.
    pub fn add_at(&mut self, key: &ObjectKey, at: Instant) {
        self.delayed.add_deadline(key, at);
    }

    /// The same for a plan that only brings a status up to date. Those are rationed.
    pub fn add_for_status(&mut self, key: &ObjectKey, at: Instant, priority: Priority) {
        self.delayed.add_status(key, at, priority);
    }

    /// Whether a status of this weight has to wait for its turn. If so, `key` is added then.
    pub fn delays_status(
        &mut self,
        key: &ObjectKey,
        pace: &mut Pace,
        weight: Weight,
        now: Instant,
    ) -> bool {
        let turn = self.rate_limiter.delay(pace, weight, now);
        if let Some(turn) = turn {
            self.add_for_status(key, turn, Priority::Bulk);
        }
        turn.is_some()
    }

    /// When the next delayed key is due; of those for a status, only if the engine `plans`.
    pub fn next_due(&self, plans: bool) -> Option<Instant> {
        let planned = if self.is_empty() {
            self.delayed.next_status()
        } else {
            Some(Instant::now())
        };
        planned
            .filter(|_| plans)
            .into_iter()
            .chain(self.delayed.next_deadline())
            .min()
    }

    /// Adds the keys whose deadlines have come.
    pub fn add_due(&mut self, now: Instant) {
        while let Some(key) = self.delayed.pop_deadline(now) {
            self.add(&key, Priority::Bulk);
        }
    }

    /// Adds and returns the next key whose status is due. The time until the next call counts as its plan's.
    pub fn add_due_status(&mut self) -> Option<ObjectKey> {
        let (key, priority) = self.delayed.pop_status(Instant::now())?;
        self.add(&key, priority);
        Some(key)
    }

    /// Notes that the reconcile which is under way rests on `topic`.
    pub fn read(&mut self, topic: Topic<'_>) {
        self.index.read(topic);
    }

    /// Ends the reconcile of `key`. It is added again when something that it has read changes.
    pub fn done(&mut self, key: &ObjectKey) {
        self.index.store_reads(key);
    }

    /// Adds the keys whose last reconcile read `topic`.
    pub fn notify(&mut self, topic: Topic<'_>, priority: Priority) {
        for key in self.index.readers(topic) {
            self.add(&key, priority);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.marked.is_empty()
    }

    pub fn contains(&self, key: &ObjectKey) -> bool {
        self.marked.contains_key(key)
    }

    /// Judges a queued request that the plans of `owners` made. The priority of one that is dropped
    /// passes to their next plans, and one that waits has the next turn plan everything.
    pub fn screen(
        &mut self,
        owners: &[ObjectKey],
        is_removal: bool,
        priority: Priority,
    ) -> Admission {
        let is_outdated = owners.iter().any(|key| self.contains(key));
        // Several owners may be more than one turn plans, and would drop each other's requests for ever.
        if (is_removal && !self.is_empty()) || (is_outdated && owners.len() > 1) {
            self.request_waits = true;
            Admission::Wait
        } else if is_outdated {
            self.add_all(owners, priority);
            Admission::Drop
        } else {
            Admission::Start
        }
    }

    /// Whether a request has had to wait since the last call.
    pub fn take_waiting_request(&mut self) -> bool {
        std::mem::take(&mut self.request_waits)
    }

    /// Starts the reconcile of `key`, if it is due, and returns its priority.
    pub fn take(&mut self, key: &ObjectKey) -> Option<Priority> {
        let priority = self.marked.remove(key)?;
        self.changed_members.remove(key);
        Some(priority.max(self.delayed.cancel(key)))
    }

    /// At most this many objects are fresh.
    pub fn fresh_count(&self) -> usize {
        self.fresh.len()
    }

    /// The next fresh object. Namespaces take turns.
    pub fn next_fresh(&mut self) -> Option<ObjectKey> {
        std::iter::from_fn(|| self.fresh.pop(|_| true)).find(|key| {
            let least = if self.ahead.remove(key) {
                Priority::Bulk
            } else {
                Priority::Fresh
            };
            self.marked.get(key) >= Some(&least)
        })
    }

    /// The next object in the order of keys. After `None` the sweep starts over.
    pub fn sweep(&mut self) -> Option<ObjectKey> {
        let start = self.swept.as_ref().map_or(Unbounded, Excluded);
        let next = self.marked.range((start, Unbounded)).next();
        self.swept = next.map(|(key, _)| key.clone());
        self.swept.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_reaches_every_object_although_all_keep_being_marked() {
        let keys = ["a", "b", "c"].map(ObjectKey::of_namespace);
        let mut queue = ReconcileQueue::default();
        let swept = (0..3).map(|_| {
            queue.add_all(&keys, Priority::Bulk);
            let key = queue.sweep().unwrap();
            queue.take(&key);
            key
        });
        assert_eq!(Vec::from_iter(swept), keys);
    }

    #[test]
    fn a_write_waits_for_its_own_plan_and_a_removal_for_every_plan() {
        let [own, other] = ["a", "b"].map(|name| [ObjectKey::of_namespace(name)]);
        let mut queue = ReconcileQueue::default();
        assert_eq!(queue.screen(&own, true, Priority::Bulk), Admission::Start);

        queue.add_all(&other, Priority::Bulk);
        assert_eq!(queue.screen(&own, false, Priority::Fresh), Admission::Start);
        assert_eq!(
            queue.screen(&other, false, Priority::Fresh),
            Admission::Drop
        );
        assert_eq!(queue.next_fresh().as_slice(), other);
        assert!(!queue.take_waiting_request());

        assert_eq!(queue.screen(&own, true, Priority::Bulk), Admission::Wait);
        assert!(queue.take_waiting_request());
    }

    #[test]
    fn a_key_is_due_for_some_members_only_while_nothing_else_has_added_it() {
        let (mut queue, key) = (ReconcileQueue::default(), ObjectKey::of_namespace("a"));
        let [ash, birch] = ["ash", "birch"].map(Name::from);
        for cluster in [&ash, &birch, &ash] {
            queue.add_for_member(&key, cluster);
        }
        assert_eq!(queue.changed_members(&key), Some(&[ash.clone(), birch][..]));
        queue.add(&key, Priority::Bulk);
        queue.add_for_member(&key, &ash);
        assert_eq!(queue.changed_members(&key), None);
        assert_eq!(queue.take(&key), Some(Priority::Bulk));
    }

    #[test]
    fn fresh_objects_come_in_the_order_of_their_marks_unless_already_planned() {
        let [a, b, c, d] = ["a", "b", "c", "d"].map(ObjectKey::of_namespace);
        let mut queue = ReconcileQueue::default();
        queue.add_all([&c, &b, &a, &c], Priority::Fresh);
        queue.add_all([&c, &d], Priority::Bulk);
        assert_eq!(queue.take(&b), Some(Priority::Fresh));
        assert_eq!(
            Vec::from_iter(std::iter::from_fn(|| queue.next_fresh())),
            [c, a]
        );
    }
}
