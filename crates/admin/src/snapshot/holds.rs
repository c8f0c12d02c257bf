//! The writes that the hub's gate holds until a person acts.

use fedhub_plan::{Observations, Problem, State, Step};
use fedhub_view::{FederatedObject, View};

/// Why the write of `step`, which is from the plan of `object`, would not go.
pub(crate) fn hold(
    view: &View,
    seen: &dyn Observations,
    object: &FederatedObject,
    step: &Step,
) -> Option<Problem> {
    step.action.as_ref().filter(|action| action.is_write())?;
    let paused = view.pause(&view.grounds(object), step);
    match paused.or_else(|| view.hold_for_contents(&object.meta, step, seen))? {
        State::Blocked(problem) => Some(problem),
        _ => None,
    }
}
