//! Which objects are planned in a turn.
//!
//! In a large fleet, planning every object takes many seconds. So a turn plans what is fresh and a
//! slice of the rest, and requests start only for the objects that are up to date. A removal rests
//! on other objects' plans too, through the brake and through needs: it starts only after a turn
//! that has planned everything, and a turn that gives the brake something to review is such a one.

use std::collections::HashSet;
use std::time::Duration;

use fedhub_core::{Binding, ObjectKey, kinds};
use tokio::time::Instant;

use super::{Engine, is};
use crate::queue::Priority;

/// How long the engine stays with events, or with plans, before it turns to the other. An edit waits
/// for a few such slices. A turn takes time in step with the fleet, so a larger one has longer slices.
const SLICE_FOR_EACH_MEMBER: Duration = Duration::from_micros(200);
const SHORTEST_SLICE: Duration = Duration::from_millis(5);
const LONGEST_SLICE: Duration = Duration::from_millis(50);

/// The clock that slices are timed by. A simulation's stands still while the engine works, so there
/// each plan counts for a set time.
pub(super) struct WorkClock {
    plan_time: Duration,
    ahead: Duration,
}

impl WorkClock {
    pub fn new(plan_time: Duration) -> Self {
        Self {
            plan_time,
            ahead: Duration::ZERO,
        }
    }

    fn now(&self) -> Instant {
        Instant::now() + self.ahead
    }

    /// Lets the time pass that the last turn counts for.
    pub async fn catch_up(&mut self) {
        if !self.ahead.is_zero() {
            tokio::time::sleep(std::mem::take(&mut self.ahead)).await;
        }
    }
}

impl Engine {
    pub(super) fn slice(&self) -> Duration {
        let members = self.members.by_name.len().try_into().unwrap_or(u32::MAX);
        (SLICE_FOR_EACH_MEMBER * members).clamp(SHORTEST_SLICE, LONGEST_SLICE)
    }

    pub(super) fn plan_due(&mut self, events_are_waiting: bool) {
        while let Some(key) = self.queue.add_due_status() {
            self.plan_in_order(&key, &mut HashSet::new());
        }
        let request_waits = self.queue.take_waiting_request();
        let goes_on = |engine: &Self, end| {
            request_waits || engine.braking.brake.is_stale() || engine.work_clock.now() < end
        };
        // Many of the events that are waiting would outdate the plans of the sweep.
        let sweep_slice = if events_are_waiting {
            SHORTEST_SLICE
        } else {
            self.slice()
        };
        let (fresh_ends, mut sweep_ends) = (self.work_clock.now() + self.slice(), None);
        loop {
            if self.queue.is_empty() {
                self.review_brake();
            }
            if self.queue.is_empty() || sweep_ends.is_some_and(|end| !goes_on(self, end)) {
                return;
            }
            let mut went_ahead = HashSet::new();
            for _ in 0..self.queue.fresh_count() {
                if goes_on(self, fresh_ends)
                    && let Some(key) = self.queue.next_fresh()
                {
                    self.plan_in_order(&key, &mut went_ahead);
                }
            }
            // It has a clock of its own, so that fresh work cannot starve it.
            let end = *sweep_ends.get_or_insert_with(|| self.work_clock.now() + sweep_slice);
            while let Some(key) = self.queue.sweep() {
                self.plan_in_order(&key, &mut went_ahead);
                if !goes_on(self, end) {
                    break;
                }
            }
        }
    }

    /// Plans `key` after the objects whose plans it reads, since the turn may end before their
    /// place in the sweep. Its plan can wake them again, so each goes ahead only once in a pass.
    fn plan_in_order(&mut self, key: &ObjectKey, went_ahead: &mut HashSet<ObjectKey>) {
        for other in self.view.planned_before(key) {
            if self.queue.contains(&other) && went_ahead.insert(other.clone()) {
                self.plan_if_due(&other);
            }
        }
        self.plan_if_due(key);
    }

    fn plan_if_due(&mut self, key: &ObjectKey) {
        if self.skip_if_unaffected(key) {
            return;
        }
        if let Some(priority) = self.queue.take(key) {
            self.reconcile(key, priority, Instant::now());
            self.queue.done(key);
            self.view.shrink_status(key);
            self.work_clock.ahead += self.work_clock.plan_time;
        }
    }

    /// Notes whose each copy is, and starts the watches that the objects need. A member's copies are
    /// judged as they are listed, which cannot wait for the sweep.
    pub(super) fn sync_all_owners(&mut self) {
        for key in Vec::from_iter(self.view.object_keys().cloned()) {
            self.prepare(&key);
            self.sync_owners(&key);
        }
        self.move_edits_ahead();
    }

    /// Puts first the objects that were edited while no hub could plan them.
    pub(super) fn move_edits_ahead(&mut self) {
        let is_edited =
            |it: &Binding| it.status.head().observed_generation != Some(it.meta.generation);
        for key in self.view.object_keys() {
            if self.view.active(key).is_some_and(is_edited) {
                self.queue.move_ahead(key);
            }
        }
    }

    fn prepare(&mut self, key: &ObjectKey) {
        self.read_sources_for(key);
        self.await_quiet(key);
        self.view.compile(key);
        self.read_history_for(key);
        self.watch_inputs_of(key);
    }

    fn reconcile(&mut self, key: &ObjectKey, priority: Priority, now: Instant) {
        self.prepare(key);
        if let Some(owner) = self.owners.get_mut(key) {
            owner.settled = None;
        }
        self.read_inputs(key);
        if !self.leadership.acting {
            // A standby only keeps its caches of the members, for which it must know what is whose.
            return self.sync_owners(key);
        }
        let write = if is(key, &kinds::CONFIG) {
            self.reconcile_identity()
        } else if is(key, &kinds::TYPE_CONFIG) {
            self.reconcile_type_config(&key.name)
        } else if is(key, &kinds::CLUSTER) {
            self.renew_token(key, now);
            self.survey_routinely(&key.name, now);
            self.reconcile_cluster(key, now)
        } else if is(key, &kinds::PREFERENCE) {
            self.read_metrics(key, now);
            self.reconcile_preference(key)
        } else {
            self.propagate(key, priority, now)
        };
        self.submit(key, write, priority, now);
        self.mirror_status(key, priority, now);
    }
}
