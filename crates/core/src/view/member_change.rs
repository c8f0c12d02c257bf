//! Whether a change to one member bears on a binding, found without planning for the others.
//!
//! Nothing is written or removed by what is found here. At most, a plan is not made.

use std::borrow::Cow;

use fedhub_api::federated::NOTICES;
use jiff::Timestamp;

use crate::limits::REMOTE_STATUS_BYTES;
use crate::{Binding, Choice, Dependencies, Name, Observations, Plan, State, Step, View};

/// What a change to a member means for a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// A whole plan would ask for nothing, and give the stored status.
    None,
    /// It would ask for nothing either, but some of the answers that it waited for may have come.
    Progress,
    /// It has to be made now.
    Change,
}

/// Says of a binding's last plan that it asks for nothing, and that no member's part in it is
/// decided by another's.
#[derive(Debug)]
pub struct Settled {
    /// The members that have yet to be heard from, sorted.
    awaited: Vec<Name>,
}

impl Settled {
    /// `None` if `plan` is not such a one.
    pub fn of(plan: &Plan) -> Option<Self> {
        let is_quiet = |step: &Step| {
            step.choice.is_selected()
                && step.action.is_none()
                && step.removal.is_none()
                && step.held_for.is_none()
        };
        // With no copy at all, its conditions say why each member has none.
        let is_settled = !plan.steps.is_empty()
            && plan.steps.iter().all(is_quiet)
            && plan.halted.is_none()
            && plan.record.schedule.is_none()
            && plan.released.is_empty()
            && !plan.deleting
            && !plan.is_unstored;
        let awaited = plan.steps.iter().filter(|it| it.state.is_unsettled());
        is_settled.then(|| Self {
            awaited: awaited.map(|it| it.cluster.clone()).collect(),
        })
    }
}

impl View {
    /// What it means for `binding` that `cluster` has changed, if nothing else has since its last plan.
    pub fn effect_of(
        &self,
        binding: &Binding,
        settled: &mut Settled,
        cluster: &str,
        seen: &dyn Observations,
        now: Timestamp,
    ) -> Effect {
        let Some(plan) = self.plan_for(binding, cluster, seen, now) else {
            return Effect::Change;
        };
        let is_as_stored = match &plan.steps[..] {
            [] => is_left_out(binding, &plan, cluster),
            [step] => is_as_recorded(binding, step, seen),
            _ => false,
        };
        if !is_as_stored || plan.halted.is_some() || plan.wake_at.is_some() {
            return Effect::Change;
        }
        let for_others = plan.dependencies.as_ref().map_or(Effect::None, |now| {
            let before = self.needs.of(&binding.key(), binding.spec.key());
            before.map_or(Effect::Change, |it| effect_on_needs(it, now, cluster))
        });
        let Ok(index) = settled.awaited.binary_search_by(|it| (**it).cmp(cluster)) else {
            return for_others;
        };
        if plan.steps.iter().all(|it| !it.state.is_unsettled()) {
            settled.awaited.remove(index);
        }
        match settled.awaited.is_empty() {
            true => Effect::Change,
            false => for_others.max(Effect::Progress),
        }
    }

    /// The plan of `binding` for one member, unless its part there may rest on other members'.
    pub fn plan_for(
        &self,
        binding: &Binding,
        cluster: &str,
        seen: &dyn Observations,
        now: Timestamp,
    ) -> Option<Plan> {
        let (spec, cluster) = (&binding.spec, self.fleet.get(cluster)?);
        let (head, entry) = (binding.status.head(), binding.status.entry(&cluster.name));
        let is_made_from_fleet =
            binding.federated_type().is_none() && (!spec.acts_as_one || binding.reads_members());
        // A rollout weighs the members that it has against each other, and a Namespace tells its
        // contents where it has arrived.
        let goes_by_all = spec.strategy().is_some()
            || head.rollout.is_some()
            || spec.acts_as_one
            || spec.is_namespace();
        if is_made_from_fleet || self.is_scheduled(binding) || (goes_by_all && entry.is_some()) {
            return None;
        }
        let mut record = Cow::Borrowed(head);
        if let Some(entry) = entry {
            record.to_mut().clusters.push(entry);
        }
        let mut input = self.input_with(binding, &record)?;
        let context = &mut input.context;
        let follows_others = !context.dependents.is_empty()
            || !context.staged_dependents.is_empty()
            || !context.shared_copies.is_empty();
        if follows_others {
            return None;
        }
        context.only = Some(cluster);
        Some(crate::plan(&input, &self.fleet, seen, now))
    }
}

fn is_left_out(binding: &Binding, plan: &Plan, cluster: &str) -> bool {
    use Choice::{Excluded, NotListed, NotMatched, OutsideNamespace};
    let is_ruled_out = |it| matches!(it, NotListed | NotMatched | Excluded | OutsideNamespace);
    let mut staged = binding
        .status
        .head()
        .rollout
        .iter()
        .flat_map(|it| it.clusters());
    plan.choices.iter().copied().all(is_ruled_out)
        && binding.status.entry(cluster).is_none()
        && staged.all(|it| it.name != cluster)
}

/// Silence, as after a restart, changes no status.
fn is_as_recorded(binding: &Binding, step: &Step, seen: &dyn Observations) -> bool {
    let status = &binding.status;
    let Some(recorded) = status.entry(&step.cluster) else {
        return false;
    };
    let has_notices = step.autoscaler.is_some()
        || step.dropped.is_some()
        || (status.head().conditions.iter()).any(|it| NOTICES.contains(&&*it.type_));
    let health = step.health_status.as_ref();
    let asks_for_something = step.action.is_some()
        || step.has_attempts
        || !step.lookups.is_empty()
        || health.is_some_and(|it| it.unready_pods.is_some());
    if has_notices
        || asks_for_something
        || !step.choice.is_selected()
        || step.held_for.is_some()
        || seen.observe(&step.cluster, &step.object).is_unreported
    {
        return false;
    }
    let share = REMOTE_STATUS_BYTES / status.outcomes_by_cluster().len().max(1);
    match step.state {
        State::Unknown(_) => recorded.status.is_none(),
        _ => crate::status::entry(step, share) == Some(recorded),
    }
}

/// `now` is for `cluster` alone.
fn effect_on_needs(before: &Dependencies, now: &Dependencies, cluster: &str) -> Effect {
    let names_something = |it: &Dependencies| {
        it.moved.contains_key(cluster) || it.strengths.values().any(|it| it.contains_key(cluster))
    };
    if before.is_outdated || names_something(before) || names_something(now) {
        return Effect::Change;
    }
    match (
        before.unsettled.contains(cluster),
        !now.unsettled.is_empty(),
    ) {
        (false, true) => Effect::Change,
        // What it no longer uses only stays a little longer.
        (true, false) => Effect::Progress,
        _ => Effect::None,
    }
}
