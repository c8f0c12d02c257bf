//! The writes that the hub's gate holds until a person acts.

use fedhub_plan::{Brake, Observations, Plan, Problem, State, Step};
use fedhub_view::{FederatedObject, View};

/// The brake, as these plans of every object would leave it.
pub(crate) fn brake<'a>(
    limit: usize,
    plans: impl Iterator<Item = (&'a FederatedObject, Plan)>,
) -> Brake {
    let mut brake = Brake::new(limit);
    for (object, plan) in plans {
        brake.note(&object.key(), Some(&plan));
    }
    brake.review();
    brake
}

/// Why the write of `step`, which is from the plan of `object`, would not go.
pub(crate) fn hold(
    view: &View,
    seen: &dyn Observations,
    brake: &Brake,
    object: &FederatedObject,
    step: &Step,
) -> Option<Problem> {
    step.action.as_ref().filter(|action| action.is_write())?;
    let held = (brake.hold(step))
        .or_else(|| view.pause(&view.grounds(object), step))
        .or_else(|| view.hold_for_contents(&object.meta, step, seen, brake));
    match held? {
        State::Blocked(problem) => Some(problem),
        _ => None,
    }
}
