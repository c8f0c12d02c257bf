//! Which objects are planned in a turn.
//!
//! In a large fleet, planning every object takes many seconds. So a turn plans the edits and a slice
//! of the rest, and requests start only for the objects that are up to date. A removal rests on
//! other objects' plans too, through the brake and through needs: it starts only after a turn that
//! has planned everything.

use std::collections::HashSet;
use std::time::Duration;

use fedhub_plan::ObjectKey;
use fedhub_view::kinds;
use tokio::time::Instant;

use super::{Engine, is};
use crate::queue::Priority;

/// How long the engine stays with events, or with plans, before it turns to the other.
pub(super) const SLICE: Duration = Duration::from_millis(50);
/// The sweep's slice while events are waiting, many of which would outdate its plans.
const SLICE_WHEN_BEHIND: Duration = Duration::from_millis(5);

impl Engine {
    pub(super) fn plan_due(&mut self, is_behind: bool) {
        let began = Instant::now();
        while let Some((key, priority)) = self.leisure.pop_due(began, Instant::now()) {
            self.dirty.mark(&key, priority);
            self.plan_after_namespace(&key, &mut HashSet::new());
        }
        let is_unbroken = self.dirty.take_waiting_removal();
        let began = Instant::now();
        let is_over = |slice| !is_unbroken && began.elapsed() >= slice;
        let sweep_slice = if is_behind { SLICE_WHEN_BEHIND } else { SLICE };
        let mut has_time = true;
        loop {
            if self.dirty.is_empty() {
                self.review_brake();
            }
            if self.dirty.is_empty() || !has_time {
                return;
            }
            let mut namespaces = HashSet::new();
            for key in self.dirty.edits().iter().take_while(|_| !is_over(SLICE)) {
                self.plan_after_namespace(key, &mut namespaces);
            }
            // At least one, so that edits cannot starve the rest.
            while has_time && let Some(key) = self.dirty.sweep() {
                self.plan_after_namespace(&key, &mut namespaces);
                has_time = !is_over(sweep_slice);
            }
        }
    }

    /// What is in a Namespace waits on its plan. Each of those may wake it again, so it goes first
    /// only if it is not among `namespaces` yet.
    fn plan_after_namespace(&mut self, key: &ObjectKey, namespaces: &mut HashSet<ObjectKey>) {
        let namespace = (key.namespace.as_deref())
            .and_then(|name| Some(self.view.federated_namespace(name)?.key()))
            .filter(|namespace| self.dirty.contains(namespace))
            .filter(|namespace| namespaces.insert(namespace.clone()));
        for key in namespace.iter().chain([key]) {
            if let Some(priority) = self.dirty.take(key) {
                self.reconcile(key, priority, Instant::now());
            }
        }
    }

    /// A member's copies are judged as they are listed, which cannot wait for the sweep.
    pub(super) fn claim_all(&mut self) {
        for key in Vec::from_iter(self.view.source_keys().cloned()) {
            self.prepare(&key);
            self.sync_claims(&key);
        }
    }

    fn prepare(&mut self, key: &ObjectKey) {
        self.read_sources_for(key);
        self.read_history_for(key);
        if is(key, &kinds::DEPLOYABLE) {
            self.lay_out(key);
        }
    }

    fn reconcile(&mut self, key: &ObjectKey, priority: Priority, now: Instant) {
        self.timers.cancel(key);
        let priority = priority.max(self.leisure.cancel(key));
        self.prepare(key);
        if !self.leadership.acting {
            // A standby only keeps its sight of the members, for which it must know what is whose.
            return self.sync_claims(key);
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
            self.reconcile_preference(key)
        } else {
            self.propagate(key, priority, now)
        };
        self.submit(key, write, priority, now);
    }
}
