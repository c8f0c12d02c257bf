use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use fedhub_plan::ObjectKey;
use tokio::time::Instant;

use crate::queue::Priority;

/// When each hub object is next to be looked at. An early look is harmless.
#[derive(Default)]
pub(crate) struct Timers {
    by_time: BTreeSet<(Instant, ObjectKey)>,
    by_key: HashMap<ObjectKey, (Instant, Priority)>,
}

impl Timers {
    /// Makes sure that `key` is due at `at` or before.
    pub fn wake(&mut self, key: &ObjectKey, at: Instant) {
        self.wake_for(key, at, Priority::Bulk);
    }

    /// The same, for work that keeps its priority meanwhile.
    pub fn wake_for(&mut self, key: &ObjectKey, at: Instant, priority: Priority) {
        let set = self.by_key.get(key);
        if set.is_none_or(|set| at < set.0 || priority > set.1) {
            let at = set.map_or(at, |set| at.min(set.0));
            let priority = priority.max(self.cancel(key));
            self.by_key.insert(key.clone(), (at, priority));
            self.by_time.insert((at, key.clone()));
        }
    }

    /// Returns the priority of what was put off.
    pub fn cancel(&mut self, key: &ObjectKey) -> Priority {
        let Some((at, priority)) = self.by_key.remove(key) else {
            return Priority::Bulk;
        };
        self.by_time.remove(&(at, key.clone()));
        priority
    }

    pub fn next(&self) -> Option<Instant> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<(ObjectKey, Priority)> {
        let (_, key) = self.by_time.first().filter(|(at, _)| *at <= now)?.clone();
        let priority = self.cancel(&key);
        Some((key, priority))
    }
}

/// Returns at the first of `times`; never, if there is none.
pub(crate) async fn first_of(times: impl IntoIterator<Item = Option<Instant>>) {
    match times.into_iter().flatten().min() {
        Some(at) => tokio::time::sleep_until(at).await,
        None => std::future::pending().await,
    }
}

/// `first`, doubled for each earlier attempt, up to `longest`.
pub(crate) fn backoff(first: Duration, earlier_attempts: u32, longest: Duration) -> Duration {
    longest.min(first.saturating_mul(2u32.saturating_pow(earlier_attempts)))
}
