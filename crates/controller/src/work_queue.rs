//! The requests for one API server: those that wait, those under way, and how many may be.
//!
//! No namespace may take all the places, since a webhook can hold up its requests alone.
//!
//! Bulk work gets a window that widens while the server answers
//! about as fast as it ever has, and narrows when it slows. A distant server is so kept busy, and a
//! loaded one has no pile of bulk work for an edit to wait behind. Where even one at a time is
//! slow and edits are arriving, bulk work rests between requests.

use std::time::Duration;

use fedhub_core::ObjectKey;
use foldhash::{HashMap, HashMapExt};
use tokio::time::Instant;

use crate::fair_queue::Tenant;
use crate::queue::{Priority, PriorityQueue};

/// How much slower than a quarter over the fastest an answer may be, and still widen the window.
const JITTER: Duration = Duration::from_millis(2);
/// Bulk work starts at least this often, even past edits or a request that is stuck in a webhook.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// A request that has taken this long is held up somewhere, and is no load on the server.
const STUCK: Duration = Duration::from_secs(1);
/// For this long after an edit, more are expected.
const EDITING: Duration = Duration::from_secs(1);

/// A namespace starts nothing more while it has this much under way.
const MOST_BYTES: usize = 2 << 20;

/// A request that can be queued.
pub(crate) trait Work {
    /// The size of the object that it sends, or is answered with.
    fn bytes(&self) -> usize;
}

struct Running {
    since: Instant,
    priority: Priority,
    bytes: usize,
}

/// What becomes of work whose turn has come.
#[derive(Debug, PartialEq)]
pub(crate) enum Admission {
    Start,
    Drop,
    /// It keeps its place, and holds up what is behind it.
    Wait,
}

pub(crate) struct WorkQueue<T> {
    waiting: PriorityQueue<T>,
    running: HashMap<ObjectKey, Running>,
    /// Bulk work waits while this many requests of any kind are under way.
    window: usize,
    /// Whether bulk work waits for the pause to end, even with nothing under way.
    is_resting: bool,
    fastest: Option<Duration>,
    /// When bulk work may start whatever the window.
    pause_ends: Option<Instant>,
    /// When the last fresh work started.
    edited_at: Option<Instant>,
}

impl<T> Default for WorkQueue<T> {
    fn default() -> Self {
        Self {
            waiting: PriorityQueue::default(),
            running: HashMap::new(),
            window: 1,
            is_resting: false,
            fastest: None,
            pause_ends: None,
            edited_at: None,
        }
    }
}

impl<T: Work> WorkQueue<T> {
    /// Work for a key that is under way is dropped: it would be stale by its turn, and the end of
    /// a request brings a new look at the key.
    pub fn push(&mut self, key: &ObjectKey, work: T, priority: Priority) {
        if !self.running.contains_key(key) {
            self.waiting.push(key, work, priority);
        }
    }

    pub fn withdraw(&mut self, key: &ObjectKey) {
        self.waiting.withdraw(key);
    }

    /// Drops what waits, and what has been learnt of the server.
    pub fn reset(&mut self) {
        *self = Self {
            running: std::mem::take(&mut self.running),
            ..Self::default()
        };
    }

    pub fn waiting(&self, key: &ObjectKey) -> Option<&T> {
        self.waiting.get(key)
    }

    pub fn running(&self) -> impl ExactSizeIterator<Item = &ObjectKey> {
        self.running.keys()
    }

    /// How many requests are waiting or under way.
    pub fn depth(&self) -> usize {
        self.waiting.len() + self.running.len()
    }

    /// The next work that may start, if there are `limit` places.
    pub fn start(
        &mut self,
        limit: usize,
        mut screen: impl FnMut(&ObjectKey, &T, Priority) -> Admission,
        now: Instant,
    ) -> Option<(ObjectKey, T, Priority)> {
        if self.waiting.len() == 0 || self.running.len() >= 2 * limit {
            return None;
        }
        let most_bulk = limit - limit / 4;
        self.window = self.window.min(most_bulk);
        let load = self
            .running
            .values()
            .filter(|it| now - it.since < STUCK)
            .count();
        let has_room = match self.pause_ends.is_none_or(|at| at <= now) {
            true => load < most_bulk,
            false => load < self.window && !self.is_resting,
        };
        // A namespace gets up to three times the places that are left, and always one.
        let free = limit.saturating_sub(self.running.len());
        let may_go = |tenant: &Tenant| {
            let own = (self.running.iter()).filter(|(key, _)| key.namespace == *tenant);
            let (count, bytes) = own.fold((0, 0), |sum, (_, it)| (sum.0 + 1, sum.1 + it.bytes));
            count == 0 || (count < 3 * free && bytes < MOST_BYTES)
        };
        let (key, work, priority) = loop {
            let (key, work, priority) = match self.waiting.pop_of(Priority::Fresh, may_go) {
                None if has_room => self.waiting.pop_of(Priority::Bulk, may_go)?,
                fresh => fresh?,
            };
            match screen(&key, &work, priority) {
                Admission::Start => break (key, work, priority),
                Admission::Drop => {}
                Admission::Wait => {
                    self.waiting.put_back(key, work, priority);
                    return None;
                }
            }
        };
        match priority {
            Priority::Bulk => {
                (self.is_resting, self.pause_ends) = (false, Some(now + LONGEST_PAUSE))
            }
            Priority::Fresh => self.edited_at = Some(now),
        }
        let running = Running {
            since: now,
            priority,
            bytes: work.bytes(),
        };
        self.running.insert(key.clone(), running);
        Some((key, work, priority))
    }

    /// When more may start although no request has ended.
    pub fn opens_at(&self, now: Instant) -> Option<Instant> {
        if self.waiting.len() == 0 {
            return None;
        }
        let stuck_at = self.running.values().map(|it| it.since + STUCK);
        stuck_at.chain(self.pause_ends).filter(|at| *at > now).min()
    }

    /// Only a success says how fast the server is.
    pub fn finish(&mut self, key: &ObjectKey, succeeded: bool, now: Instant) {
        let Some(ended) = self.running.remove(key).filter(|_| succeeded) else {
            return;
        };
        let took = now - ended.since;
        let usual = self.fastest.map(|fastest| fastest + fastest / 4 + JITTER);
        self.fastest = Some(self.fastest.map_or(took, |fastest| fastest.min(took)));
        match usual.filter(|_| ended.priority == Priority::Bulk) {
            Some(usual) if took <= usual => {
                (self.window, self.is_resting) = (self.window + 1, false)
            }
            Some(_) if self.window > 1 => self.window -= 1,
            Some(_) if self.edited_at.is_some_and(|at| now - at < EDITING) => {
                self.is_resting = true;
                self.pause_ends = self.pause_ends.min(Some(now + took));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 16;

    impl Work for () {
        fn bytes(&self) -> usize {
            0
        }
    }

    impl Work for usize {
        fn bytes(&self) -> usize {
            *self
        }
    }

    #[test]
    fn large_objects_hold_up_their_own_namespace_and_no_other() {
        let (mut work_queue, now) = (WorkQueue::default(), Instant::now());
        for (namespace, bytes) in [("large", 900 << 10), ("small", 1000)] {
            for name in 0..6 {
                let key = ObjectKey::new(&"pods".into(), Some(namespace), &name.to_string());
                work_queue.push(&key, bytes, Priority::Fresh);
            }
        }
        let start = || Some(work_queue.start(LIMIT, |_, _, _| Admission::Start, now)?.1);
        let started = Vec::from_iter(std::iter::from_fn(start));
        let large = started.iter().filter(|bytes| **bytes > 1000).count();
        assert_eq!((large, started.len() - large), (3, 6));
    }

    fn backlog() -> WorkQueue<()> {
        let mut work_queue = WorkQueue::default();
        for index in 0..1000 {
            work_queue.push(
                &ObjectKey::of_namespace(&index.to_string()),
                (),
                Priority::Bulk,
            );
        }
        work_queue
    }

    fn start_all(work_queue: &mut WorkQueue<()>, now: Instant) -> Vec<ObjectKey> {
        Vec::from_iter(std::iter::from_fn(|| {
            Some(work_queue.start(LIMIT, |_, (), _| Admission::Start, now)?.0)
        }))
    }

    /// The most that go at once to a server which takes `millis` for so many.
    fn widest(millis: fn(u64) -> u64) -> usize {
        let (mut work_queue, mut now) = (backlog(), Instant::now());
        let rounds = (0..30).map(|_| {
            let started = start_all(&mut work_queue, now);
            now += Duration::from_millis(millis(started.len() as u64));
            started
                .iter()
                .for_each(|key| work_queue.finish(key, true, now));
            started.len()
        });
        rounds.max().unwrap()
    }

    #[test]
    fn bulk_work_keeps_a_distant_server_busy_and_does_not_pile_up_in_a_loaded_one() {
        assert_eq!(widest(|at_once| 80 + at_once), 12);
        assert_eq!(widest(|at_once| 5 * at_once), 2);
    }

    #[test]
    fn bulk_work_leaves_a_slow_server_half_of_its_time_only_while_edits_arrive() {
        let (mut work_queue, mut now) = (backlog(), Instant::now());
        // How long the server is left idle before a request that then takes `millis`.
        let mut rest_before = |work_queue: &mut WorkQueue<()>, millis| {
            let (idle_since, mut started) = (now, start_all(work_queue, now));
            if started.is_empty() {
                now = work_queue.opens_at(now).unwrap();
                started = start_all(work_queue, now);
            }
            let rest = now - idle_since;
            now += Duration::from_millis(millis);
            started
                .iter()
                .for_each(|key| work_queue.finish(key, true, now));
            rest.as_millis()
        };
        assert_eq!(
            [5, 20, 20].map(|millis| rest_before(&mut work_queue, millis)),
            [0; 3]
        );
        work_queue.push(&ObjectKey::of_namespace("999"), (), Priority::Fresh);
        let rests = Vec::from_iter((0..30).map(|_| rest_before(&mut work_queue, 20)));
        assert_eq!((rests[2], rests[20], rests[29]), (20, 20, 0));
    }

    #[test]
    fn dropped_work_takes_no_room_and_waiting_work_keeps_its_place() {
        let (mut work_queue, now, third) =
            (backlog(), Instant::now(), ObjectKey::of_namespace("2"));
        let screen = |key: &ObjectKey, (): &(), _| match *key == third {
            true => Admission::Wait,
            false => Admission::Drop,
        };
        assert!(work_queue.start(LIMIT, screen, now).is_none());
        assert_eq!(
            (start_all(&mut work_queue, now), work_queue.depth()),
            (vec![third], 998)
        );
    }

    #[test]
    fn stuck_requests_hold_up_their_own_namespace_and_no_other() {
        let (mut work_queue, mut now) = (WorkQueue::default(), Instant::now());
        let key = |namespace: &str, name: usize| {
            ObjectKey::new(&"pods".into(), Some(namespace), &name.to_string())
        };
        let mut places = Vec::new();
        for namespace in ["a", "b", "c", "d"] {
            (0..60).for_each(|name| work_queue.push(&key(namespace, name), (), Priority::Fresh));
            places.push(start_all(&mut work_queue, now).len());
        }
        assert_eq!(places, [12, 3, 1, 1]);

        work_queue.push(&key("shop", 0), (), Priority::Fresh);
        work_queue.push(&key("depot", 0), (), Priority::Bulk);
        assert_eq!(start_all(&mut work_queue, now), [key("shop", 0)]);
        now = work_queue.opens_at(now).unwrap();
        assert_eq!(start_all(&mut work_queue, now), [key("depot", 0)]);
    }

    #[test]
    fn stuck_bulk_work_holds_up_other_bulk_work_briefly() {
        let (mut work_queue, mut now) = (backlog(), Instant::now());
        for _ in 0..10 {
            assert_eq!(start_all(&mut work_queue, now).len(), 1);
            assert_eq!(work_queue.opens_at(now), Some(now + LONGEST_PAUSE));
            now += LONGEST_PAUSE;
        }
        let edited = ObjectKey::of_namespace("999");
        work_queue.push(&edited, (), Priority::Fresh);
        assert_eq!(start_all(&mut work_queue, now).first(), Some(&edited));
    }
}
