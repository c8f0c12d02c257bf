//! A plan, said as a federated object's status.

pub(crate) mod conditions;
pub(crate) mod no_room;
mod notices;
pub(crate) mod scaling;
pub(crate) mod size;
pub mod standing;
pub(crate) mod verdict;

use fedhub_api::federated::{
    ClusterCode, ClusterStatus, Condition, FederatedStatus, Health, NOTICES, PROPAGATION, Released,
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use self::conditions::UntimedCondition;
use self::size::{Omitted, Space};
use crate::limits::REMOTE_STATUS_BYTES;
use crate::state::UNKNOWN_OUTCOME;
use crate::step::health;
use crate::{Action, Meta, Plan, State, Step, whole_seconds};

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
    let space = Space::of(&Meta::default());
    status_with(plan, generation, stored, pruned, space, now, |_| {})
}

/// The same for an object that has this `space` for it, with whatever `complete` adds.
pub(crate) fn status_with(
    plan: &Plan,
    generation: i64,
    stored: &FederatedStatus,
    pruned: bool,
    space: Space,
    now: Timestamp,
    complete: impl FnOnce(&mut FederatedStatus),
) -> Option<FederatedStatus> {
    let share = REMOTE_STATUS_BYTES / plan.steps.len().max(1);
    let mut status = FederatedStatus::default();
    status.observed_generation = Some(generation);
    status
        .placement_hash
        .clone_from(&plan.record.placement_hash);
    status.schedule.clone_from(&plan.record.schedule);
    status.rollout.clone_from(&plan.record.rollout);
    status.clusters = (plan.steps.iter().filter_map(|step| entry(step, share))).collect();
    status.released = released(plan);
    status.copy_name = plan.copy_name.as_deref().map(str::to_owned);
    plan.scaling.complete(&mut status, stored);
    complete(&mut status);
    if plan.is_workload {
        let sum = |count: fn(&ClusterStatus) -> Option<i64>| {
            (status.clusters.iter().filter_map(count)).fold(0, i64::saturating_add)
        };
        (status.replicas, status.ready_replicas) = (
            Some(sum(|entry| entry.replicas)),
            Some(sum(|entry| entry.ready_replicas)),
        );
    }
    let mut notices = notices::find(plan, |step| step.cluster.to_string());
    notices.extend(notices::of_scaling(&plan.scaling, &status));
    let findings = conditions::find(plan, &status).into_iter().chain(notices);
    // After the findings, which name causes that the entries may now lose.
    let is_large = !space.is_ample(status.clusters.len());
    let mut omitted = None;
    if is_large {
        omitted = space.fit(&mut status, size::omit);
    }
    let outcomes_moved = !outcomes(&status, pruned).eq(outcomes(stored, pruned));
    let ours =
        findings.map(|finding| timed(finding, generation, &stored.conditions, outcomes_moved, now));
    let foreign = (stored.conditions.iter())
        .filter(|it| !conditions::TYPES.contains(&&*it.type_) && !NOTICES.contains(&&*it.type_));
    status.conditions = ours.chain(foreign.cloned()).collect();
    size::note(&mut status.conditions, omitted);

    let says_it =
        |status: &FederatedStatus| status == stored || only_silence(plan, status, stored, is_large);
    let is_stored = says_it(&status)
        || (pruned
            && !plan.is_unstored
            && (&status.schedule, &status.rollout) == (&stored.schedule, &stored.rollout)
            && says_it(&legacy_shape(status.clone())));
    (!is_stored).then_some(status)
}

/// Whether the two differ only by clusters that have not been heard from. Silence, as after a
/// restart, is not news; but once something else has to be written, nothing is claimed for them.
/// It never keeps a ready entry that the plan disproves.
///
/// What a large status leaves out depends on what the silent clusters will say, so until then
/// nothing that it may leave out is news either.
fn only_silence(
    plan: &Plan,
    status: &FederatedStatus,
    stored: &FederatedStatus,
    is_large: bool,
) -> bool {
    let without_reasons = |status: &FederatedStatus| {
        let mut schedule = status.schedule.clone();
        size::omit_reasons(&mut schedule);
        schedule
    };
    let without_details = |entry: &ClusterStatus| {
        let mut entry = entry.clone();
        size::omit_from_entry(&mut entry, Omitted::Subjects);
        entry
    };
    let is_silent = |step: &Step| matches!(step.state, State::Unknown(_));
    let halt = |status: &FederatedStatus| status.condition(PROPAGATION).map(|it| it.reason.clone());
    let steps = plan.steps.iter().filter(|step| step.state != State::Gone);
    let mut entries = steps.zip(status.clusters.iter().zip(&stored.clusters));
    let is_disproved = |step: &Step, old: &ClusterStatus| {
        old.status.is_none()
            && old.health.is_none_or(|it| it == Health::Healthy)
            && step.disproves_ready()
    };
    plan.steps.iter().any(is_silent)
        && status.observed_generation == stored.observed_generation
        && (status.schedule == stored.schedule
            || (is_large && without_reasons(status) == without_reasons(stored)))
        && status.rollout == stored.rollout
        && !plan.is_unstored
        && status.clusters.len() == stored.clusters.len()
        && (plan.halted.is_none() || halt(status) == halt(stored))
        && entries.all(|(step, (new, old))| {
            says_the_same(new, old)
                || (is_silent(step) && new.name == old.name && !is_disproved(step, old))
                || (is_large && says_the_same(&without_details(new), &without_details(old)))
        })
}

/// A first fingerprint can wait until every cluster has answered.
fn says_the_same(new: &ClusterStatus, old: &ClusterStatus) -> bool {
    let mut new = new.clone();
    new.fingerprint.take_if(|_| old.fingerprint.is_none());
    new == *old
}

/// The releases that the status shows already, and those that are about to happen.
fn released(plan: &Plan) -> Vec<Released> {
    let mut all = plan.released.clone();
    for step in &plan.steps {
        if matches!(step.action, Some(Action::Delete(_))) {
            all.retain(|known| *known.name != *step.cluster);
        }
        if let Some(reason) = &step.stays_because
            && all.iter().all(|known| *known.name != *step.cluster)
        {
            let mut entry = Released::default();
            (entry.name, entry.message) = (step.cluster.to_string(), reason.clone());
            all.push(entry);
        }
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

/// What KubeFed's own CRDs keep of `status`.
fn legacy_shape(mut status: FederatedStatus) -> FederatedStatus {
    (status.replicas, status.ready_replicas) = (None, None);
    (status.placement_hash, status.schedule, status.rollout) = (None, None, None);
    status.released.clear();
    status.copy_name = None;
    (
        status.selector,
        status.superseded_replicas,
        status.autoscaling,
    ) = (None, None, None);
    for condition in &mut status.conditions {
        (condition.message, condition.observed_generation) = (None, None);
    }
    for entry in &mut status.clusters {
        let full = std::mem::take(entry);
        (entry.name, entry.status, entry.remote_status) =
            (full.name, full.status, full.remote_status);
    }
    status
}

/// What moves a condition's update time. Health does not, or every rollout would.
fn outcomes(status: &FederatedStatus, pruned: bool) -> impl Iterator<Item = impl PartialEq> {
    status.clusters.iter().map(move |entry| {
        let message = entry.message.as_ref().filter(|_| !pruned);
        (&entry.name, &entry.status, message, &entry.remote_status)
    })
}

pub(crate) fn entry(step: &Step, remote_status_bytes: usize) -> Option<ClusterStatus> {
    let mut entry = ClusterStatus::default();
    entry.name = step.cluster.to_string();
    (entry.needed_by, entry.kept) = (step.needed_by.clone(), step.kept);
    (entry.moved_here, entry.deselected_by_edit) = (step.moved_here, step.deselected_by_edit);
    (entry.finished, entry.finished_spec) = (step.finished.clone(), step.finished_spec.clone());
    (entry.fingerprint, entry.held_for) = (step.fingerprint.clone(), step.held_for);
    (entry.status, entry.message) = match &step.state {
        State::Gone => return None,
        State::Done => {
            let finished = |outcome: &String| match outcome.as_str() {
                UNKNOWN_OUTCOME => "the Job is gone, and is not run again".to_owned(),
                _ => format!("the Job has finished ({outcome}) and is not run again"),
            };
            let dropped = |paths| crate::shorten(&format!("the cluster does not store {paths}"));
            let finished = step.finished.as_ref().map(finished);
            (
                None,
                finished.or_else(|| step.dropped.as_ref().map(dropped)),
            )
        }
        State::Unknown(awaited) => (Some(ClusterCode::Pending), Some((*awaited).to_owned())),
        State::Working(problem) | State::Blocked(problem) => {
            (Some(problem.code.clone()), Some(problem.message.clone()))
        }
    };
    let (health, cause) = health(step);
    (entry.health, entry.health_message) = (Some(health), cause.map(str::to_owned));
    (entry.replicas, entry.ready_replicas) = (step
        .health_status
        .as_ref()
        .and_then(|health_status| health_status.replicas))
    .unzip();
    match &step.remote_status {
        Some(remote) if remote.bytes <= remote_status_bytes => {
            entry.remote_status = Some(remote.value.clone());
        }
        Some(_) if entry.message.is_none() => {
            entry.message = Some(format!(
                "remoteStatus is left out: it is larger than the {remote_status_bytes} bytes that \
                 this cluster may use"
            ));
        }
        _ => {}
    }
    Some(entry)
}

/// The notices of a binding that has several copies in a cluster.
pub(crate) fn notices_by_copy(
    plan: &Plan,
    generation: i64,
    stored: &[Condition],
    now: Timestamp,
) -> Vec<Condition> {
    // Silence, as after a restart, is not news.
    if plan
        .steps
        .iter()
        .any(|step| matches!(step.state, State::Unknown(_)))
    {
        let is_current = |it: &&Condition| {
            NOTICES.contains(&&*it.type_) && it.observed_generation == Some(generation)
        };
        return stored.iter().filter(is_current).cloned().collect();
    }
    let describe = |step: &Step| {
        format!(
            "{} for {} {:?}",
            step.cluster, step.object.resource, step.object.name
        )
    };
    let found = notices::find(plan, describe).into_iter();
    found
        .map(|it| timed(it, generation, stored, false, now))
        .collect()
}

/// A condition, with the times of its like among `stored` if nothing has changed.
pub fn condition(
    type_: &'static str,
    (holds, reason, message): (bool, &str, String),
    generation: i64,
    stored: &[Condition],
    now: Timestamp,
) -> Condition {
    let (reason, message) = (Some(reason.to_owned()), crate::shorten(&message));
    let finding = UntimedCondition {
        type_,
        holds,
        reason,
        message,
    };
    timed(finding, generation, stored, false, now)
}

fn timed(
    finding: UntimedCondition,
    generation: i64,
    stored: &[Condition],
    outcomes_moved: bool,
    now: Timestamp,
) -> Condition {
    let mut condition = Condition::default();
    condition.type_ = finding.type_.to_owned();
    condition.status = if finding.holds { "True" } else { "False" }.to_owned();
    (condition.reason, condition.message) = (finding.reason, Some(finding.message));
    condition.observed_generation = Some(generation);

    let unchanged = (stored.iter().find(|old| old.type_ == finding.type_))
        .filter(|old| old.status == condition.status && old.reason == condition.reason);
    let now = whole_seconds(now);
    let or_now = |old: Option<Time>| old.or(Some(Time(now)));
    condition.last_transition_time =
        or_now(unchanged.and_then(|old| old.last_transition_time.clone()));
    condition.last_update_time = or_now(
        (unchanged.filter(|_| !outcomes_moved)).and_then(|old| old.last_update_time.clone()),
    );
    condition
}
