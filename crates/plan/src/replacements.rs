//! Where the hub chose to put the work elsewhere, the old copy goes only once that is healthy.
//!
//! A move that the author made waits for less: the gate keeps the last copy until another exists.

use fedhub_api::federated::{ClusterCode, RolloutPhase};

use crate::schedule::Draft;
use crate::{Choice, Record, State, Step};

pub(crate) fn hold_removals(steps: &mut [Step], draft: &Draft<'_>, record: &Record) {
    let is_awaited = awaits_a_copy(steps, draft, record);
    let is_homeless = is_homeless(steps, draft);
    for step in steps.iter_mut().filter(|step| step.removes()) {
        if is_awaited
            || (is_homeless && matches!(step.choice, Choice::NotListed | Choice::NotMatched))
            || (draft.awaits_replicas && has_ready_replicas(step))
        {
            let message = "the copy stays until its replacement is healthy";
            step.hold(State::working(ClusterCode::WaitingForRemoval, message));
        }
    }
}

/// Whether a copy that is to take over has yet to serve.
fn awaits_a_copy(steps: &[Step], draft: &Draft<'_>, record: &Record) -> bool {
    let selected = || steps.iter().filter(|step| step.choice.is_selected());
    let hub_chooses = draft.input.context.namespace_choice.is_some()
        || (record.schedule.as_ref()).is_some_and(|schedule| schedule.chosen.is_some());
    // An edit that moves a staged object may also be the one that breaks it.
    let is_untried = (record.rollout.as_ref()).is_some_and(|it| it.phase != RolloutPhase::Complete)
        && !selected().any(|step| step.is_serving);
    (selected().filter(|step| !step.is_serving))
        .any(|step| hub_chooses || is_untried || step.choice == Choice::MovedHere)
}

/// Taints on where it is meant to be, as after an evacuation, must not leave it nowhere.
fn is_homeless(steps: &[Step], draft: &Draft<'_>) -> bool {
    (draft.cases.iter()).any(|case| matches!(case.choice, Choice::Cordoned | Choice::Evicted))
        && !steps.iter().any(|step| step.choice.is_selected())
}

/// A kind that counts none is taken to have them.
fn has_ready_replicas(step: &Step) -> bool {
    (step.vitals.as_ref()).is_some_and(|vitals| vitals.replicas.is_none_or(|(_, ready)| ready > 0))
}
