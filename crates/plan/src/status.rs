//! A plan, said as a federated object's status.

use fedhub_api::federated::{
    ClusterCode, ClusterStatus, Condition, FederatedStatus, PROPAGATION, reasons,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::limits::REMOTE_STATUS_BYTES;
use crate::text::some_of;
use crate::{Plan, State, Step};

/// How many clusters a condition's message describes before it counts the rest.
const CLUSTERS_IN_MESSAGE: usize = 3;

/// The status that `plan` calls for, or `None` if `stored` says it already.
///
/// `pruned` is for KubeFed's own CRDs, which drop the fields that fedhub adds: their absence from
/// `stored` is then no reason to write.
pub fn status_of(
    plan: &Plan,
    generation: i64,
    stored: &FederatedStatus,
    pruned: bool,
    now: Timestamp,
) -> Option<FederatedStatus> {
    let same = |status: &FederatedStatus| {
        status == stored || (pruned && legacy_shape(status.clone()) == *stored)
    };
    // Silence from a cluster, as after a restart, is not news. But once something else has to be
    // written, nothing is claimed for that cluster.
    let is_silent = |step: &Step| matches!(step.state, State::Unknown(_));
    if plan.steps.iter().any(is_silent) {
        let assumed = entries(plan, |step| {
            (stored.cluster(&step.cluster).filter(|_| is_silent(step))).cloned()
        });
        if same(&assemble(plan, assumed, generation, stored, pruned, now)) {
            return None;
        }
    }
    let status = assemble(
        plan,
        entries(plan, |_| None),
        generation,
        stored,
        pruned,
        now,
    );
    (!same(&status)).then_some(status)
}

/// What KubeFed's own CRDs keep of `status`.
fn legacy_shape(mut status: FederatedStatus) -> FederatedStatus {
    for condition in &mut status.conditions {
        condition.message = None;
        condition.observed_generation = None;
    }
    for entry in &mut status.clusters {
        entry.message = None;
        entry.finished = None;
    }
    status
}

fn entries(plan: &Plan, assumed: impl Fn(&Step) -> Option<ClusterStatus>) -> Vec<ClusterStatus> {
    let share = REMOTE_STATUS_BYTES / plan.steps.len().max(1);
    (plan.steps.iter())
        .filter_map(|step| assumed(step).or_else(|| entry(step, share)))
        .collect()
}

fn entry(step: &Step, remote_status_bytes: usize) -> Option<ClusterStatus> {
    let mut entry = ClusterStatus::default();
    entry.name = step.cluster.to_string();
    entry.finished = step.finished.clone();
    (entry.status, entry.message) = match &step.state {
        State::Gone => return None,
        State::Done => {
            let finished =
                |outcome| format!("the Job has finished ({outcome}) and is not run again");
            (None, step.finished.as_ref().map(finished))
        }
        State::Unknown(awaited) => (Some(ClusterCode::Pending), Some((*awaited).to_owned())),
        State::Working(problem) | State::Blocked(problem) => {
            (Some(problem.code.clone()), Some(problem.message.clone()))
        }
    };
    match &step.remote_status {
        Some(remote) if remote.bytes <= remote_status_bytes => {
            entry.remote_status = Some(remote.value.clone());
        }
        Some(_) if entry.message.is_none() => {
            entry.message = Some(format!(
                "remoteStatus is left out: it is over this cluster's {remote_status_bytes} bytes"
            ));
        }
        _ => {}
    }
    Some(entry)
}

fn assemble(
    plan: &Plan,
    clusters: Vec<ClusterStatus>,
    generation: i64,
    stored: &FederatedStatus,
    pruned: bool,
    now: Timestamp,
) -> FederatedStatus {
    let (reason, message) = verdict(plan, &clusters);
    let mut condition = Condition::default();
    condition.type_ = PROPAGATION.to_owned();
    condition.status = if reason.is_none() { "True" } else { "False" }.to_owned();
    condition.reason = reason.map(str::to_owned);
    condition.message = Some(message);
    condition.observed_generation = Some(generation);

    let mut status = FederatedStatus::default();
    status.observed_generation = Some(generation);
    status.clusters = clusters;
    let same_clusters = status.clusters == stored.clusters
        || (pruned && legacy_shape(status.clone()).clusters == stored.clusters);
    let unchanged = (stored.condition(PROPAGATION))
        .filter(|old| old.status == condition.status && old.reason == condition.reason);
    // The API stores whole seconds.
    let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
    let or_now = |old: Option<Time>| old.or(Some(Time(now)));
    condition.last_transition_time =
        or_now(unchanged.and_then(|old| old.last_transition_time.clone()));
    condition.last_update_time =
        or_now((unchanged.filter(|_| same_clusters)).and_then(|old| old.last_update_time.clone()));

    let foreign = (stored.conditions.iter()).filter(|other| other.type_ != PROPAGATION);
    status.conditions = [condition].into_iter().chain(foreign.cloned()).collect();
    status
}

/// The condition's reason, which is absent when it is true, and its message.
fn verdict(plan: &Plan, clusters: &[ClusterStatus]) -> (Option<&'static str>, String) {
    if let Some((reason, message)) = &plan.halted {
        return (Some(reason), message.clone());
    }
    let failing: Vec<_> = (clusters.iter().filter(|entry| entry.status.is_some())).collect();
    let causes = failing.iter().map(|entry| {
        let cause = entry.message.as_deref().unwrap_or_default();
        format!("{}: {cause}", entry.name)
    });
    let causes = some_of(causes, CLUSTERS_IN_MESSAGE, "; ");
    if plan.deleting {
        let message = format!("deletion is waiting for {causes}");
        return (Some(reasons::CHECK_CLUSTERS), message);
    }
    let selected = plan.steps.iter().filter(|step| step.choice.is_selected());
    let mut parts = vec![match (clusters.len() - failing.len(), selected.count()) {
        (_, 0) => "no cluster is selected".to_owned(),
        (done, 1) => format!("propagated to {done} of 1 cluster"),
        (done, all) => format!("propagated to {done} of {all} clusters"),
    }];
    if !failing.is_empty() {
        parts.push(causes);
    }
    if !plan.unknown_clusters.is_empty() {
        let names = plan.unknown_clusters.iter().map(|name| format!("{name:?}"));
        let names = crate::shorten(&some_of(names, 10, ", "));
        parts.push(format!("no KubeFedCluster is named {names}"));
    }
    let reason = (!failing.is_empty()).then_some(reasons::CHECK_CLUSTERS);
    (reason, parts.join("; "))
}
