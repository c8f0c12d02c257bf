//! What has to be there before a copy that is moving may go.
//!
//! Where the hub chose to put the work elsewhere, that has to be healthy. A move that the author
//! made waits for less: the last copy stays until another exists.

use fedhub_api::federated::{ClusterCode, RolloutPhase};

use crate::schedule::Scheduler;
use crate::{CacheState, Choice, Decisions, Observations, Policy, Role, State, Step};

pub(crate) fn await_replacements(
    steps: &mut [Step],
    scheduler: &Scheduler<'_>,
    record: &Decisions,
) {
    if steps.iter().all(|step| step.removal.is_none()) {
        return;
    }
    await_a_first_copy(steps, scheduler.seen);
    let is_awaited = awaits_a_copy(steps, scheduler, record);
    let is_homeless = is_homeless(steps, scheduler);
    let is_untried = is_untried(steps, scheduler);
    for step in steps.iter_mut().filter(|step| !step.is_pruned) {
        let waits = is_awaited
            || is_untried
            || (is_homeless && matches!(step.choice, Choice::NotListed | Choice::NotMatched))
            || (scheduler.awaits_replicas && has_ready_replicas(step));
        if let Some(removal) = step.removal.as_mut().filter(|_| waits) {
            removal.awaits_replacement = Some("the copy stays until its replacement is healthy");
        }
    }
}

/// An edit that moves an object and breaks it in one go must not leave it nowhere.
fn await_a_first_copy(steps: &mut [Step], seen: &dyn Observations) {
    let selected = || steps.iter().filter(|step| step.choice.is_selected());
    let has_it = |step: &Step| {
        let seen = seen.observe(&step.cluster, &step.object);
        let is_there = match step.choice {
            // A workload uses the cluster's own object of that name as well as a copy.
            Choice::Needed | Choice::Kept => matches!(seen.cache_state, CacheState::Present(_)),
            _ => step.health_status.is_some(),
        };
        step.state == State::Done || (is_there && !seen.is_going())
    };
    let is_down = |step: &Step| match &step.state {
        State::Blocked(problem) => problem.code == ClusterCode::ClusterNotReady,
        _ => false,
    };
    if selected().any(has_it) || selected().all(is_down) {
        return;
    }
    let removals = steps
        .iter_mut()
        .filter(|step| !step.is_pruned)
        .filter_map(|step| step.removal.as_mut());
    for removal in removals.filter(|removal| removal.policy != Policy::Orphan) {
        removal.awaits_replacement = Some("the copy stays until a selected cluster has one");
    }
}

/// Whether a copy that is to take over has yet to serve.
fn awaits_a_copy(steps: &[Step], scheduler: &Scheduler<'_>, record: &Decisions) -> bool {
    let selected = || steps.iter().filter(|step| step.choice.is_selected());
    let hub_chooses = scheduler.input.context.namespace_choice.is_some()
        || (record.schedule.as_ref()).is_some_and(|schedule| schedule.chosen.is_some());
    // An edit that moves a staged object may also be the one that breaks it.
    let is_untried = (record.rollout.as_ref()).is_some_and(|it| it.phase != RolloutPhase::Complete)
        && !selected().any(|step| step.is_serving);
    (selected().filter(|step| !step.is_serving))
        .any(|step| hub_chooses || is_untried || step.choice == Choice::MovedHere)
}

/// Whether the spec asks for a main object that is healthy somewhere, and there is none.
fn is_untried(steps: &[Step], scheduler: &Scheduler<'_>) -> bool {
    let serves =
        |step: &Step| step.role == Role::Main && step.choice.is_selected() && step.is_serving;
    scheduler.input.spec.awaits_health
        && scheduler
            .contexts
            .iter()
            .any(|context| context.choice.is_selected())
        && !steps.iter().any(serves)
}

/// Taints on where it is meant to be, as after an evacuation, must not leave it nowhere.
fn is_homeless(steps: &[Step], scheduler: &Scheduler<'_>) -> bool {
    (scheduler.contexts.iter())
        .any(|context| matches!(context.choice, Choice::Cordoned | Choice::Evicted))
        && !steps.iter().any(|step| step.choice.is_selected())
}

/// A kind that counts none is taken to have them.
fn has_ready_replicas(step: &Step) -> bool {
    (step.health_status.as_ref())
        .is_some_and(|health_status| health_status.replicas.is_none_or(|(_, ready)| ready > 0))
}
