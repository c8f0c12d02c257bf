use std::collections::hash_map::Entry;

use fedhub_core::ObjectKey;
use foldhash::{HashMap, HashMapExt};

use crate::fair_queue::{FairQueue, Tenant};

/// Whether someone is waiting for this work in particular.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// A restart, a new member or a retry.
    Bulk,
    /// An edit, on the hub or in a member.
    Fresh,
}

/// Work by key: namespaces in turn, with fresh work ahead of bulk. A key is queued once, and
/// later work for it takes the earlier work's place.
pub(crate) struct PriorityQueue<T> {
    work: HashMap<ObjectKey, (T, Priority)>,
    // These may name keys that have since been withdrawn or promoted.
    fresh: FairQueue,
    bulk: FairQueue,
}

impl<T> Default for PriorityQueue<T> {
    fn default() -> Self {
        Self {
            work: HashMap::new(),
            fresh: FairQueue::default(),
            bulk: FairQueue::default(),
        }
    }
}

impl<T> PriorityQueue<T> {
    pub fn push(&mut self, key: &ObjectKey, work: T, priority: Priority) {
        let queued = self.work.get(key).map(|(_, priority)| *priority);
        if queued < Some(priority) {
            match priority {
                Priority::Fresh => self.fresh.push(key.clone()),
                Priority::Bulk => self.bulk.push(key.clone()),
            }
        }
        let priority = queued.map_or(priority, |queued| queued.max(priority));
        self.work.insert(key.clone(), (work, priority));
    }

    /// Undoes the last pop.
    pub fn put_back(&mut self, key: ObjectKey, work: T, priority: Priority) {
        match priority {
            Priority::Fresh => self.fresh.put_back(key.clone()),
            Priority::Bulk => self.bulk.put_back(key.clone()),
        }
        self.work.insert(key, (work, priority));
    }

    pub fn get(&self, key: &ObjectKey) -> Option<&T> {
        Some(&self.work.get(key)?.0)
    }

    pub fn len(&self) -> usize {
        self.work.len()
    }

    pub fn withdraw(&mut self, key: &ObjectKey) {
        self.work.remove(key);
    }

    pub fn pop(&mut self) -> Option<(ObjectKey, T, Priority)> {
        self.pop_of(Priority::Fresh, |_| true)
            .or_else(|| self.pop_of(Priority::Bulk, |_| true))
    }

    /// The next work of this priority, from a tenant that `may_go`.
    pub fn pop_of(
        &mut self,
        priority: Priority,
        may_go: impl Fn(&Tenant) -> bool,
    ) -> Option<(ObjectKey, T, Priority)> {
        let order = match priority {
            Priority::Fresh => &mut self.fresh,
            Priority::Bulk => &mut self.bulk,
        };
        // A thousand members' queues must not each keep the room that a backlog once took.
        if self.work.len() < self.work.capacity() / 4 {
            self.work.shrink_to(self.work.len() * 2);
        }
        loop {
            if let Entry::Occupied(queued) = self.work.entry(order.pop(&may_go)?)
                && queued.get().1 == priority
            {
                let (key, (work, _)) = queued.remove_entry();
                return Some((key, work, priority));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fresh_work_overtakes_and_each_key_runs_once_with_its_latest_work() {
        let key = ObjectKey::of_namespace;
        let mut queue = PriorityQueue::default();
        for name in ["a", "b", "c", "d"] {
            queue.push(&key(name), 1, Priority::Bulk);
        }
        queue.push(&key("c"), 2, Priority::Fresh);
        queue.push(&key("c"), 3, Priority::Bulk);
        queue.push(&key("a"), 4, Priority::Bulk);
        queue.withdraw(&key("b"));
        let order: Vec<_> = std::iter::from_fn(|| queue.pop()).collect();
        let expected = [
            (key("c"), 3, Priority::Fresh),
            (key("a"), 4, Priority::Bulk),
            (key("d"), 1, Priority::Bulk),
        ];
        assert_eq!(order, expected);
    }
}
