//! Sparing a binding its plan when only members have changed, and in no way that bears on it.

use fedhub_client::clock;
use fedhub_core::{Effect, Name, ObjectKey, Plan, Step};
use tokio::time::Instant;

use super::Engine;
use super::reads::notify_containers;
use crate::queue::Priority;

const FEW_MEMBERS: usize = 32;

impl Engine {
    /// Takes `key` off the queue if it needs no plan now. Returns whether it did.
    pub(super) fn skip_if_unaffected(&mut self, key: &ObjectKey) -> bool {
        let effect = self.effect_on(key).unwrap_or(Effect::Change);
        if effect == Effect::Change {
            return false;
        }
        if self.verifies_skips {
            self.verify_skip(key, effect);
        }
        self.queue.skip(key);
        // A Namespace or a CRD that is leaving the member waits to see what it holds there.
        for copy in self.owners.get(key).into_iter().flat_map(|it| &it.copies) {
            notify_containers(&mut self.queue, copy, Priority::Bulk);
        }
        if effect == Effect::Progress {
            let at = Instant::now() + self.time_to_gather();
            self.queue.add_for_status(key, at, Priority::Bulk);
        }
        true
    }

    fn effect_on(&mut self, key: &ObjectKey) -> Option<Effect> {
        // Past that, one whole plan costs less than one for each.
        let most = FEW_MEMBERS.max(self.view.fleet.len() / 4);
        let changed = (self.queue.changed_members(key)).filter(|it| it.len() <= most)?;
        let settled = self.owners.get_mut(key)?.settled.as_mut();
        let settled = settled.filter(|_| self.leadership.acting)?;
        let (binding, now) = (self.view.active(key)?, clock::now());
        let mut worst = Effect::None;
        for cluster in changed {
            worst = worst.max((self.view).effect_of(binding, settled, cluster, &self.members, now));
            if worst == Effect::Change {
                break;
            }
        }
        Some(worst)
    }

    /// For the simulator: stops the hub if a plan from scratch disagrees.
    fn verify_skip(&self, key: &ObjectKey, effect: Effect) -> Option<()> {
        let (binding, now) = (self.view.object(key)?, clock::now());
        let (whole, _) = self.gated_plan(key, now, Instant::now())?;
        for cluster in self.queue.changed_members(key)? {
            let own = self.view.plan_for(binding, cluster, &self.members, now)?;
            let (own, whole) = (outline(&own, cluster), outline(&whole, cluster));
            assert_eq!(own, whole, "the plans of {key} differ in {cluster}");
        }
        // A plan that is due later may have its own reason to find something.
        if !self.queue.is_delayed(key) {
            let acts = whole.steps.iter().find(|step| step.action.is_some());
            assert!(acts.is_none(), "{key} was skipped, and needs {acts:?}");
            let is_pruned = self.types.is_pruned(&key.resource) == Some(true);
            let report = self.view.report(binding, &whole, is_pruned, now);
            let status = report
                .filter(|_| effect == Effect::None)
                .map(|it| it.status);
            assert!(status.is_none(), "{key} was skipped, and needs {status:?}");
        }
        Some(())
    }
}

fn outline(plan: &Plan, cluster: &Name) -> Vec<impl PartialEq + std::fmt::Debug + use<>> {
    let outline = |step: &Step| {
        let outcome = (step.state.clone(), step.health(), step.fingerprint.clone());
        (step.choice, step.action.is_some(), outcome)
    };
    plan.steps_in(cluster).iter().map(outline).collect()
}
