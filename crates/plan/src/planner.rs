//! Which clusters are concerned with an object, and what is decided for each.

use std::collections::{BTreeSet, HashMap};

use fedhub_api::federated::{
    ClusterCode, Health, RolloutPhase, RolloutStatus, ScheduleStatus, reasons,
};
use jiff::Timestamp;

use crate::clock::Alarm;
use crate::decide::Case;
use crate::schedule::{Draft, TooEarly};
use crate::{
    Choice, Cluster, Digest, Fleet, Footprint, Input, NamespaceRule, Observations, Placement, Plan,
    Problem, Record, State, Step, Tailor, rollout, shorten,
};

/// Why there is no placement to carry out: a condition's reason, and its message.
type Halt = (&'static str, String);

/// Decides what each member should do about one object.
pub fn plan(input: &Input<'_>, fleet: &Fleet, seen: &dyn Observations, now: Timestamp) -> Plan {
    let mut draft = draft(input, fleet, seen, now);
    let decided = placement(input)
        .and_then(|own| decide(&mut draft, own).map_err(|TooEarly| draft.awaited()));
    let (record, halted) = match decided {
        Ok(record) => (record, None),
        Err(halt) => {
            draft.cases.iter_mut().for_each(Case::undecide);
            (Record::of(input.record), Some(halt))
        }
    };
    let (mut steps, footprint) = steps(&mut draft, &record);
    if input.deletion.is_none() {
        if !input.context.looks_ahead {
            crate::replacements::await_replacements(&mut steps, &draft, &record);
        }
        let is_placed = |step: &Step| {
            let entry = input.record.cluster(&step.cluster);
            entry.is_some_and(|entry| entry.status != Some(ClusterCode::Pending))
        };
        crate::aliases::protect(&mut steps, is_placed, seen);
    }
    let mut released = input.record.released.clone();
    released.retain(|entry| {
        let mut cases = draft.cases.iter();
        cases.any(|case| *case.cluster.name == *entry.name && !case.is_placed())
    });
    if let Some(deadline) = input.deletion.as_ref().and_then(crate::Deletion::deadline) {
        draft.alarm.has_passed(deadline);
    }
    let choices: Vec<_> = draft.cases.iter().map(|case| case.choice).collect();
    let keeps_anew = |case: &Case<'_>| case.kept && !case.recorded.is_some_and(|entry| entry.kept);
    Plan {
        steps,
        unknown_clusters: unknown_clusters(input, fleet),
        wants_nothing: record.schedule.is_none()
            && matches!(input.blueprint.placement(), Ok(Placement::Listed(names)) if names.is_empty()),
        outside_namespace: choices.contains(&Choice::OutsideNamespace),
        has_no_room: has_no_room(input, &record, &choices),
        choices,
        is_workload: crate::health::is_workload(input.blueprint.target()),
        halted: halted.filter(|_| input.deletion.is_none()),
        deleting: input.deletion.is_some(),
        wake_at: draft.alarm.wake_at,
        is_unstored: record.decides_more_than(input.record) || draft.cases.iter().any(keeps_anew),
        record,
        released,
        footprint,
        chose_anew: draft.chose_anew,
        pod_watches: draft.pod_watches,
    }
}

/// What a source that chooses its own clusters makes of one.
pub struct Selection {
    /// Why it is or is not to hold the copy.
    pub choice: Choice,
    /// Whether the source's placement has changed since its status was written.
    pub is_edited: bool,
    /// What looks wrong with that placement.
    pub mistake: Option<String>,
    /// Whether another object holds the placement, so that `is_edited` misses its edits.
    pub is_indirect: bool,
}

/// The decision for one copy in one cluster, for a source that makes its own choice of clusters.
/// `input.record` has an entry for the cluster if the copy may be there.
pub fn plan_copy(
    input: &Input<'_>,
    (fleet, cluster): (&Fleet, &Cluster),
    selection: Selection,
    seen: &dyn Observations,
    now: Timestamp,
) -> Option<Step> {
    let mut case = Case::new(
        input,
        cluster,
        input.record.cluster(&cluster.name),
        seen,
        now,
    );
    let choice = selection.choice;
    let barrier = || crate::schedule::barrier(&case, &mut Alarm { now, wake_at: None });
    case.choice = match placement(input) {
        Err(_) => Choice::Undecided,
        Ok(_) if choice.is_selected() => barrier().unwrap_or(choice),
        Ok(_) => choice,
    };
    case.is_edited = selection.is_edited || (selection.is_indirect && selection.mistake.is_some());
    case.suspect(fleet, |_| selection.mistake);
    case.decide()
}

pub(crate) fn draft<'a>(
    input: &'a Input<'a>,
    fleet: &'a Fleet,
    seen: &'a dyn Observations,
    now: Timestamp,
) -> Draft<'a> {
    let recorded: HashMap<_, _> = (input.record.clusters.iter())
        .map(|entry| (entry.name.as_str(), entry))
        .collect();
    let cases = (fleet.values()).map(|cluster| {
        Case::new(
            input,
            cluster,
            recorded.get(&*cluster.name).copied(),
            seen,
            now,
        )
    });
    Draft {
        input,
        fleet,
        seen,
        cases: cases.collect(),
        alarm: Alarm { now, wake_at: None },
        record: ScheduleStatus::default(),
        chose_anew: false,
        awaits_replicas: false,
        pod_watches: Vec::new(),
    }
}

/// The object's own placement, unless something that the choice depends on cannot be read.
pub(crate) fn placement<'a>(input: &Input<'a>) -> Result<&'a Placement, Halt> {
    let failed = |message: &str| (reasons::COMPUTE_PLACEMENT_FAILED, shorten(message));
    let own = input.blueprint.placement().map_err(failed)?;
    input.context.moves.map_err(failed)?;
    if let Some(Err(cause)) = input.context.preference {
        return Err(failed(&format!(
            "its ReplicaSchedulingPreference is invalid: {cause}"
        )));
    }
    if let Some(cause) = (input.blueprint.strategy()).and_then(|it| it.history_problem.as_ref()) {
        return Err((reasons::ROLLOUT_HALTED, shorten(cause)));
    }
    let name = input.blueprint.key().namespace.as_deref();
    let name = name.unwrap_or_default();
    match input.namespace {
        NamespaceRule::Unlimited => Ok(own),
        NamespaceRule::Within(namespace) => (namespace.placement().and(Ok(own)))
            .map_err(|cause| failed(&format!("FederatedNamespace {name:?}: {cause}"))),
        NamespaceRule::Undecided => Err((
            reasons::SCHEDULING,
            format!("FederatedNamespace {name:?} has yet to choose its clusters"),
        )),
        NamespaceRule::NotFederated => Err((
            reasons::NAMESPACE_NOT_FEDERATED,
            format!(
                "namespace {name:?} is not federated; create a FederatedNamespace named {name:?} in it"
            ),
        )),
    }
}

fn decide(draft: &mut Draft<'_>, own: &Placement) -> Result<Record, TooEarly> {
    let input = draft.input;
    let hash = input.blueprint.placement_hash;
    let hash = match input.context.preference {
        Some(Ok(preference)) => Digest::of(&(hash.short(), preference.intersects())),
        _ => hash,
    };
    let placement_hash = Some(hash.short());
    let is_edited =
        input.record.placement_hash.is_some() && input.record.placement_hash != placement_hash;
    draft
        .cases
        .iter_mut()
        .for_each(|case| case.is_edited = is_edited);
    draft.schedule(own)?;
    if input.deletion.is_some() {
        return Ok(Record::of(input.record));
    }
    let schedule =
        Some(std::mem::take(&mut draft.record)).filter(|it| *it != ScheduleStatus::default());
    let rollout = match (input.blueprint.strategy(), &input.record.rollout) {
        (None, _) => None,
        (Some(_), None) if draft.is_early() => return Err(TooEarly),
        (Some(strategy), Some(stored))
            if draft.is_early() && covers(stored, &strategy.revision, draft) =>
        {
            Some(stored.clone())
        }
        (Some(strategy), _) => {
            let tailor = Tailor::of(input.blueprint, draft.fleet, schedule.as_ref(), None);
            Some(rollout::advance(
                input,
                strategy,
                &draft.cases,
                &tailor,
                &mut draft.alarm,
            ))
        }
    };
    Ok(Record {
        placement_hash,
        schedule,
        rollout,
    })
}

/// Whether `stored` says what each selected cluster gets, so that a restart need not rewrite it.
fn covers(stored: &RolloutStatus, revision: &str, draft: &Draft<'_>) -> bool {
    let staged: BTreeSet<_> = stored
        .clusters()
        .map(|cluster| cluster.name.as_str())
        .collect();
    let mut selected = draft.cases.iter().filter(|case| case.choice.is_selected());
    stored.revision == revision && selected.all(|case| staged.contains(&*case.cluster.name))
}

fn steps(draft: &mut Draft<'_>, record: &Record) -> (Vec<Step>, Option<Footprint>) {
    let blueprint = draft.input.blueprint;
    let rollout = record
        .rollout
        .as_ref()
        .filter(|_| !draft.input.context.looks_ahead);
    let is_tailored = record.schedule.is_some() || rollout.is_some();
    let tailor = Tailor::of(blueprint, draft.fleet, record.schedule.as_ref(), rollout);
    let mut footprint = Footprint::applies(draft.input).then(Footprint::default);
    let mut steps = Vec::new();
    for case in &mut draft.cases {
        let is_placed = case.is_placed();
        case.tailored = (is_tailored && is_placed).then(|| tailor.rendering(case.cluster));
        let Some(mut step) = case.decide() else {
            continue;
        };
        if let Some(footprint) = &mut footprint {
            footprint.add(case, &mut step);
        }
        step.is_serving = step.health() == Health::Healthy;
        if let Some(rollout) = rollout.filter(|_| is_placed && step.state == State::Done) {
            let hash = |rendered: crate::blueprint::Rendered| rendered.ok().map(|it| it.hash());
            if hash(case.rendering()) != hash(tailor.current(case.cluster)) {
                step.state = State::Blocked(behind(rollout));
            }
        }
        steps.push(step);
    }
    (steps, footprint)
}

/// How a copy shows that is as it should be, but of an earlier revision.
fn behind(rollout: &RolloutStatus) -> Problem {
    match rollout.phase {
        RolloutPhase::RolledBack => Problem::new(
            ClusterCode::RolledBack,
            "it runs the last revision that was healthy everywhere",
        ),
        _ => Problem::new(
            ClusterCode::RolloutWaiting,
            "it keeps its revision until the rollout reaches it",
        )
        .passing(true),
    }
}

/// Whether a split has placed nothing, or has been unable to make up for a cluster that is down.
fn has_no_room(input: &Input<'_>, record: &Record, choices: &[Choice]) -> bool {
    let split = record.schedule.as_ref().and_then(|it| it.split.as_ref());
    let Some((Ok(preference), split)) = input.context.preference.zip(split) else {
        return false;
    };
    let placed: i64 = split.clusters.iter().map(|share| share.target).sum();
    placed < preference.total() && (placed == 0 || choices.contains(&Choice::Unavailable))
}

fn unknown_clusters(input: &Input<'_>, fleet: &Fleet) -> Vec<String> {
    let blueprint = input.blueprint;
    let placed = blueprint.placement().into_iter().flat_map(Placement::names);
    let preferred = input
        .context
        .preference
        .into_iter()
        .flatten()
        .flat_map(|it| it.names());
    let named = (placed.chain(blueprint.overridden_clusters()))
        .chain(preferred)
        .chain(&blueprint.constraints.excluded);
    let unknown: BTreeSet<_> = (named.filter(|name| !fleet.contains_key(name.as_str()))).collect();
    unknown.into_iter().cloned().collect()
}
