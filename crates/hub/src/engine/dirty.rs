//! The hub objects whose plans are out of date.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use fedhub_plan::ObjectKey;

use crate::queue::Priority;

/// More edits than a turn is likely to plan.
const EDITS_AT_ONCE: usize = 1024;

#[derive(Default)]
pub(super) struct Dirty {
    marked: BTreeMap<ObjectKey, Priority>,
    edits: BTreeSet<ObjectKey>,
    /// How far the sweep has come. Marking everything again must not send it back to the start.
    swept: Option<ObjectKey>,
    removal_waits: bool,
}

impl Dirty {
    pub fn mark(&mut self, key: &ObjectKey, priority: Priority) {
        if priority == Priority::Fresh {
            self.edits.insert(key.clone());
        }
        let marked = self.marked.entry(key.clone()).or_insert(priority);
        *marked = priority.max(*marked);
    }

    pub fn mark_all<'a>(
        &mut self,
        keys: impl IntoIterator<Item = &'a ObjectKey>,
        priority: Priority,
    ) {
        keys.into_iter().for_each(|key| self.mark(key, priority));
    }

    pub fn is_empty(&self) -> bool {
        self.marked.is_empty()
    }

    pub fn contains(&self, key: &ObjectKey) -> bool {
        self.marked.contains_key(key)
    }

    /// Whether a request that these objects' plans made is still sure to be wanted. If not, their
    /// next plans get its priority.
    pub fn admits(&mut self, owners: &[ObjectKey], is_removal: bool, priority: Priority) -> bool {
        if self.is_empty() || !(is_removal || owners.iter().any(|key| self.contains(key))) {
            return true;
        }
        self.mark_all(owners, priority);
        self.removal_waits |= is_removal;
        false
    }

    /// Whether a removal has been refused since the last call, so that all must now be planned.
    pub fn take_waiting_removal(&mut self) -> bool {
        std::mem::take(&mut self.removal_waits)
    }

    /// Unmarks `key`, and returns its priority if it was marked.
    pub fn take(&mut self, key: &ObjectKey) -> Option<Priority> {
        self.edits.remove(key);
        self.marked.remove(key)
    }

    /// The objects that someone is waiting for.
    pub fn edits(&self) -> Vec<ObjectKey> {
        self.edits.iter().take(EDITS_AT_ONCE).cloned().collect()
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
        let mut dirty = Dirty::default();
        let swept = (0..3).map(|_| {
            dirty.mark_all(&keys, Priority::Bulk);
            let key = dirty.sweep().unwrap();
            dirty.take(&key);
            key
        });
        assert_eq!(Vec::from_iter(swept), keys);
    }

    #[test]
    fn a_write_waits_for_its_own_plan_and_a_removal_for_every_plan() {
        let [own, other] = ["a", "b"].map(|name| [ObjectKey::of_namespace(name)]);
        let mut dirty = Dirty::default();
        assert!(dirty.admits(&own, true, Priority::Bulk));

        dirty.mark_all(&other, Priority::Bulk);
        assert!(dirty.admits(&own, false, Priority::Fresh));
        assert!(!dirty.admits(&other, false, Priority::Fresh));
        assert_eq!(dirty.edits(), other);
        assert!(!dirty.take_waiting_removal());

        assert!(!dirty.admits(&own, true, Priority::Bulk));
        assert!(dirty.take_waiting_removal() && dirty.contains(&own[0]));
    }

    #[test]
    fn an_edit_stays_one_until_it_is_taken() {
        let keys = ["a", "b"].map(ObjectKey::of_namespace);
        let mut dirty = Dirty::default();
        dirty.mark(&keys[1], Priority::Fresh);
        dirty.mark_all(&keys, Priority::Bulk);
        assert_eq!(dirty.edits(), keys[1..]);
        assert_eq!(dirty.take(&keys[1]), Some(Priority::Fresh));
        assert_eq!((dirty.edits(), dirty.take(&keys[1])), (vec![], None));
    }
}
