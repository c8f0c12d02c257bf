//! Two KubeFedClusters can lead to one cluster, as they do halfway through a rename. The copy
//! that one name wants must not be removed for being unwanted under the other.

use std::collections::HashSet;

use fedhub_api::federated::{ClusterCode, FederatedStatus};

use crate::{Action, Observations, Sight, State, Step};

pub(crate) fn protect(steps: &mut [Step], record: &FederatedStatus, seen: &dyn Observations) {
    let removes = |step: &Step| step.action.as_ref().is_some_and(Action::is_removal);
    if !steps.iter().any(removes) {
        return;
    }
    let uid = |step: &Step| match seen.observe(&step.cluster, &step.object).sight {
        Sight::Present(copy) => Some(&copy.version.uid),
        _ => None,
    };
    let selected = || steps.iter().filter(|step| step.choice.is_selected());
    let wanted: HashSet<_> = selected().filter_map(uid).collect();
    let is_awaited = selected().any(|step| step.state.is_unsettled());
    // A removal that is on record waits for no other cluster, except to be seen for the first time.
    let is_starting = selected().any(|step| {
        step.state.is_unsettled()
            && matches!(
                seen.observe(&step.cluster, &step.object).sight,
                Sight::Syncing
            )
    });
    let placed: HashSet<_> = (record.clusters.iter())
        .filter(|entry| entry.status != Some(ClusterCode::Pending))
        .map(|entry| entry.name.as_str())
        .collect();

    for step in steps.iter_mut().filter(|step| removes(step)) {
        let is_known =
            placed.contains(&*step.cluster) || seen.observe(&step.cluster, &step.object).written;
        if uid(step).is_some_and(|uid| wanted.contains(uid)) {
            step.hold(State::Gone);
            step.stake = None;
        } else if is_starting || (is_awaited && !is_known) {
            step.hold(State::Unknown(
                "waiting to see whether the copy is another cluster's",
            ));
        }
    }
}
