//! Which clusters are concerned with an object, and what is decided for each.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fedhub_api::federated::{
    ClusterCode, ClusterStatus, Health, RolloutPhase, RolloutStatus, ScheduleStatus, reasons,
};
use jiff::Timestamp;

use crate::binding::Rendered;
use crate::clock::Alarm;
use crate::decide::{ClusterContext, Surroundings};
use crate::schedule::{RoomUse, Scheduler, TooEarly};
use crate::status::no_room::no_room;
use crate::{
    Action, Choice, Cluster, Decisions, Dependencies, Digest, Fleet, Input, NamespaceRule,
    Observations, Placement, Plan, Problem, Renderer, Role, State, Step, rollout, shorten,
};

/// Why there is no placement to carry out: a condition's reason, and its message.
type Halt = (&'static str, String);

/// Decides what each member should do about one object.
pub fn plan(input: &Input<'_>, fleet: &Fleet, seen: &dyn Observations, now: Timestamp) -> Plan {
    let template = &input.spec.main;
    let was_over_budget = template.is_over_budget();
    let first = plan_once(input, fleet, seen, now);
    if !template.is_over_budget() {
        return first;
    }
    template.forget_all_but(fleet);
    if was_over_budget && template.is_over_budget() {
        return first;
    }
    // The clusters that came before the budget ran out are refused like the rest.
    plan_once(input, fleet, seen, now)
}

fn plan_once(input: &Input<'_>, fleet: &Fleet, seen: &dyn Observations, now: Timestamp) -> Plan {
    let mut scheduler = scheduler(input, fleet, seen, now);
    let decided = placement(input)
        .and_then(|own| decide(&mut scheduler, own).map_err(|TooEarly| scheduler.awaited()));
    for context in scheduler
        .contexts
        .iter_mut()
        .filter(|_| input.spec.acts_as_one)
    {
        let may_be_chosen = matches!(
            context.choice,
            Choice::NotChosen | Choice::Cordoned | Choice::Evicted | Choice::Unavailable
        );
        context.is_watched =
            context.choice.is_selected() || may_be_chosen || context.recorded.is_some();
    }
    let (record, halted) = match decided {
        Ok(record) => (record, input.spec.content_problem.as_deref().cloned()),
        Err(halt) => {
            scheduler
                .contexts
                .iter_mut()
                .for_each(ClusterContext::undecide);
            (Decisions::of(input.record), Some(halt))
        }
    };
    let (mut steps, dependencies) = steps(&mut scheduler, &record);
    if input.deletion.is_none() {
        if !input.context.looks_ahead {
            crate::removal::replacements::await_replacements(&mut steps, &scheduler, &record);
            scheduler.order_leaving_jobs(&mut steps);
        }
        let is_placed = |step: &Step| {
            record_of(&scheduler, step)
                .is_some_and(|entry| entry.status != Some(ClusterCode::Pending))
        };
        crate::removal::aliases::protect(&mut steps, is_placed, seen);
    }
    let mut released = input.record.released.clone();
    released.retain(|entry| {
        let mut contexts = scheduler.contexts.iter();
        contexts.any(|context| *context.cluster.name == *entry.name && !context.is_placed())
            || steps
                .iter()
                .any(|it| *it.cluster == *entry.name && it.is_pruned && it.removal.is_some())
    });
    if let Some(deadline) = input.deletion.as_ref().and_then(crate::Deletion::deadline) {
        scheduler.alarm.has_passed(deadline);
    }
    for deadline in steps.iter().filter_map(|step| step.health_deadline()) {
        scheduler.alarm.has_passed(deadline);
    }
    let choices: Vec<_> = scheduler
        .contexts
        .iter()
        .map(|context| context.choice)
        .collect();
    let keeps_anew = |context: &ClusterContext<'_>| {
        context.kept && !context.recorded.is_some_and(|entry| entry.kept)
    };
    // Nothing but the record leads to the copy of a template that is later taken out.
    let writes_unrecorded = input.context.copy_records.is_some()
        && steps.iter().any(|it| {
            matches!(it.action, Some(Action::Write(_))) && record_of(&scheduler, it).is_none()
        });
    let watched = scheduler
        .contexts
        .iter()
        .filter(|it| input.spec.acts_as_one && it.is_watched);
    let member_watches = watched
        .map(|it| (it.cluster.name.clone(), it.kinds()))
        .collect();
    Plan {
        member_watches,
        steps,
        unknown_clusters: unknown_clusters(input, fleet),
        wants_nothing: record.schedule.is_none()
            && matches!(input.spec.placement(), Ok(Placement::Listed(names)) if names.is_empty()),
        outside_namespace: choices.contains(&Choice::OutsideNamespace),
        no_room: no_room(input, &record, &choices),
        choices,
        is_workload: input
            .spec
            .templates()
            .any(|it| it.role == Role::Main && it.target().is_workload()),
        halted: halted.filter(|_| input.deletion.is_none()),
        deleting: input.deletion.is_some(),
        wake_at: scheduler.alarm.wake_at,
        is_unstored: record.decides_more_than(input.record)
            || writes_unrecorded
            || scheduler.contexts.iter().any(keeps_anew),
        record,
        released,
        dependencies,
        room: scheduler.room,
        pod_watches: scheduler.pod_watches,
        ignored_name: input.spec.ignored_name(),
        unmirrored: None,
        copy_name: None,
        scaling: crate::Scaling::default(),
    }
}

fn record_of<'a>(scheduler: &Scheduler<'a>, step: &Step) -> Option<&'a ClusterStatus> {
    match scheduler.input.context.copy_records {
        Some(records) => records.get(&step.cluster, &step.object),
        None => scheduler.context(&step.cluster)?.recorded,
    }
}

pub(crate) fn scheduler<'a>(
    input: &'a Input<'a>,
    fleet: &'a Fleet,
    seen: &'a dyn Observations,
    now: Timestamp,
) -> Scheduler<'a> {
    let may_have_copy = |entry: &&ClusterStatus| {
        input
            .context
            .copy_records
            .is_none_or(|it| it.has_cluster(&entry.name))
    };
    let recorded: HashMap<_, _> = (input.record.clusters.iter().filter(may_have_copy))
        .map(|entry| (entry.name.as_str(), entry))
        .collect();
    let context = |cluster: &'a Cluster| {
        let recorded = recorded.get(&*cluster.name).copied();
        ClusterContext::new(input, cluster, recorded, seen, now)
    };
    let contexts = match input.context.only {
        Some(cluster) => vec![context(cluster)],
        None => input.spec.clusters(fleet).map(context).collect(),
    };
    Scheduler {
        input,
        fleet,
        seen,
        contexts,
        alarm: Alarm { now, wake_at: None },
        record: ScheduleStatus::default(),
        selects_nothing: false,
        room: RoomUse::default(),
        leaving_jobs: BTreeMap::new(),
        awaits_replicas: false,
        pod_watches: Vec::new(),
    }
}

/// The object's own placement, unless something that the choice depends on cannot be read.
pub(crate) fn placement<'a>(input: &Input<'a>) -> Result<&'a Placement, Halt> {
    let failed = |message: &str| (reasons::COMPUTE_PLACEMENT_FAILED, shorten(message));
    let own = input.spec.placement().map_err(failed)?;
    if let (Some(problem), None) = (&input.spec.content_problem, input.spec.strategy()) {
        return Err(Halt::clone(problem));
    }
    input.context.moves.map_err(failed)?;
    if let Some(Err(cause)) = input.context.preference {
        return Err(failed(&format!(
            "its ReplicaSchedulingPreference is invalid: {cause}"
        )));
    }
    if let Some(cause) = (input.spec.strategy()).and_then(|it| it.history_problem.as_ref()) {
        return Err((reasons::ROLLOUT_HALTED, shorten(cause)));
    }
    let name = input.spec.namespace.as_deref().unwrap_or_default();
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

fn decide(scheduler: &mut Scheduler<'_>, own: &Placement) -> Result<Decisions, TooEarly> {
    let input = scheduler.input;
    let hash = input.spec.placement_hash;
    let hash = match input.context.preference {
        Some(Ok(preference)) => Digest::of(&(hash.short(), preference.intersects())),
        _ => hash,
    };
    let placement_hash = Some(hash.short());
    let is_edited =
        input.record.placement_hash.is_some() && input.record.placement_hash != placement_hash;
    scheduler
        .contexts
        .iter_mut()
        .for_each(|context| context.is_edited = is_edited);
    scheduler.schedule(own)?;
    if input.deletion.is_some() {
        return Ok(Decisions::of(input.record));
    }
    let schedule =
        Some(std::mem::take(&mut scheduler.record)).filter(|it| *it != ScheduleStatus::default());
    let rollout = match (input.spec.strategy(), &input.record.rollout) {
        (None, _) => None,
        _ if input.context.only.is_some() => None,
        (Some(_), None) if scheduler.is_early() => return Err(TooEarly),
        (Some(strategy), Some(stored))
            if scheduler.is_early() && covers(stored, &strategy.revision, scheduler) =>
        {
            Some(stored.clone())
        }
        (Some(strategy), _) => {
            let renderer = Renderer::of(input.spec, scheduler.fleet, schedule.as_ref(), None);
            let surroundings = surroundings(scheduler);
            Some(rollout::advance(
                input,
                strategy,
                &scheduler.contexts,
                surroundings,
                &renderer,
                &mut scheduler.alarm,
            ))
        }
    };
    Ok(Decisions {
        placement_hash,
        schedule,
        rollout,
    })
}

fn surroundings<'a>(scheduler: &Scheduler<'a>) -> Surroundings<'a> {
    Surroundings {
        fleet: scheduler.fleet,
        seen: scheduler.seen,
        selects_nothing: scheduler.selects_nothing,
    }
}

/// Whether `stored` says what each selected cluster gets, so that a restart need not rewrite it.
fn covers(stored: &RolloutStatus, revision: &str, scheduler: &Scheduler<'_>) -> bool {
    let staged: BTreeSet<_> = stored
        .clusters()
        .map(|cluster| cluster.name.as_str())
        .collect();
    let mut selected = scheduler
        .contexts
        .iter()
        .filter(|context| context.choice.is_selected());
    stored.revision == revision && selected.all(|context| staged.contains(&*context.cluster.name))
}

fn steps(scheduler: &mut Scheduler<'_>, record: &Decisions) -> (Vec<Step>, Option<Dependencies>) {
    let spec = scheduler.input.spec;
    let rollout = record
        .rollout
        .as_ref()
        .filter(|_| !scheduler.input.context.looks_ahead);
    let is_patched = record.schedule.is_some() || rollout.is_some();
    let renderer = Renderer::of(spec, scheduler.fleet, record.schedule.as_ref(), rollout);
    let mut dependencies =
        Dependencies::applies(scheduler.input).then(|| Dependencies::new(scheduler.input));
    for context in scheduler
        .contexts
        .iter_mut()
        .filter(|it| is_patched && it.is_placed())
    {
        context.scheduled_rendering = Some(renderer.rendering(context.cluster));
        if spec.acts_as_one {
            let given = renderer.revision(context.cluster).ok();
            // The renderer's borrow ends with the record's.
            context.revision = spec
                .revisions()
                .map(|(_, it)| it)
                .find(|it| given.is_some_and(|given| std::ptr::eq(*it, given)))
                .unwrap_or(spec);
        }
    }
    let placed = scheduler.contexts.iter().filter(|it| it.is_placed());
    let mut steps = Vec::with_capacity(placed.count());
    for context in &scheduler.contexts {
        let first = steps.len();
        context.add_steps(surroundings(scheduler), &mut steps);
        let steps = &mut steps[first..];
        // An application serves only as a whole.
        let is_whole = !spec.acts_as_one
            || steps.iter().all(|it| {
                !(it.choice.is_selected() || it.is_replaced) || it.health() == Health::Healthy
            });
        let is_behind = rollout.is_some() && context.is_placed() && {
            let hash = |rendered: Rendered| rendered.ok().map(|it| it.hash());
            !std::ptr::eq(context.revision, spec)
                || hash(context.rendering()) != hash(renderer.current(context.cluster))
        };
        for step in steps {
            if let Some(dependencies) = &mut dependencies {
                dependencies.add(context, step);
            }
            step.is_working = step.health() == Health::Healthy;
            step.is_serving = is_whole && step.is_working;
            if let Some(rollout) = rollout.filter(|_| is_behind && step.state == State::Done) {
                step.state = State::Blocked(behind(rollout));
            }
        }
    }
    (steps, dependencies)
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

fn unknown_clusters(input: &Input<'_>, fleet: &Fleet) -> Vec<String> {
    if input.context.only.is_some() {
        return Vec::new();
    }
    let spec = input.spec;
    let placed = spec.placement().into_iter().flat_map(Placement::names);
    let preferred = input
        .context
        .preference
        .into_iter()
        .flatten()
        .flat_map(|it| it.names());
    let named = (placed.chain(spec.overridden_clusters()))
        .chain(preferred)
        .chain(&spec.constraints.excluded);
    let unknown: BTreeSet<_> = (named.filter(|name| !fleet.contains_key(name.as_str()))).collect();
    unknown.into_iter().cloned().collect()
}
