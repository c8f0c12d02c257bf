//! Two KubeFedClusters can lead to one cluster, as they do halfway through a rename. The copy
//! that one name wants must not be removed for being unwanted under the other.

use std::collections::HashSet;

use crate::{CacheState, Observations, State, Step, Wanted};

/// Marks the removals of copies that a selected cluster has too, or may turn out to have.
/// `is_placed` says whether the record shows more than a first write to a cluster.
pub fn protect(steps: &mut [Step], is_placed: impl Fn(&Step) -> bool, seen: &dyn Observations) {
    if steps.iter().all(|step| step.removal.is_none()) {
        return;
    }
    let uid = |step: &Step| match seen.observe(&step.cluster, &step.object).cache_state {
        CacheState::Present(copy) => Some(copy.version.uid()),
        _ => None,
    };
    let selected = || steps.iter().filter(|step| step.choice.is_selected());
    let wanted: HashSet<_> = selected().filter_map(uid).collect();
    let is_awaited = selected().any(|step| step.state.is_unsettled());
    // A removal that is on record waits for no other cluster, except to be seen for the first time.
    let is_starting = selected().any(|step| {
        step.state.is_unsettled()
            && matches!(
                seen.observe(&step.cluster, &step.object).cache_state,
                CacheState::Syncing
            )
    });

    for step in steps.iter_mut().filter(|step| step.removal.is_some()) {
        let is_known = is_placed(step) || seen.observe(&step.cluster, &step.object).written;
        let (Some(uid), Some(removal)) = (uid(step), &mut step.removal) else {
            continue;
        };
        if wanted.contains(uid) {
            removal.wanted = Wanted::Elsewhere;
        } else if is_starting || (is_awaited && !is_known) {
            let awaited = "waiting to see whether the same cluster has joined under another name";
            removal.wanted = Wanted::ForNow(State::Unknown(awaited));
        }
    }
}
