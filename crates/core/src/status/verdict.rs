//! Each cluster's choice, in words.

use fedhub_api::TaintEffect;
use jiff::Timestamp;

use crate::clock::Alarm;
use crate::decide::ClusterContext;
use crate::planner::{placement, scheduler};
use crate::schedule::barrier;
use crate::{Choice, Cluster, Fleet, Input, Name, NamespaceRule, Observations, Plan, Unobserved};

/// Why one cluster is or is not to hold a copy.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// The cluster.
    pub cluster: Name,
    /// What decided.
    pub choice: Choice,
    /// The same in words.
    pub reason: String,
    /// Its share of the replicas and its place in the rollout, if there are any.
    pub details: Vec<String>,
}

/// A verdict for every member, from the `plan` that was made of `input` and `fleet`.
pub fn verdicts(input: &Input<'_>, fleet: &Fleet, plan: &Plan, now: Timestamp) -> Vec<Verdict> {
    let verdicts = input
        .spec
        .clusters(fleet)
        .zip(&plan.choices)
        .map(|(cluster, choice)| Verdict {
            cluster: cluster.name.clone(),
            choice: *choice,
            reason: reason(input, fleet, plan, cluster, *choice, now),
            details: details(plan, &cluster.name),
        });
    verdicts.collect()
}

/// Why an evacuation could not move the object to `cluster`, if it could not.
pub fn obstacle(
    input: &Input<'_>,
    cluster: &Cluster,
    seen: &dyn Observations,
    now: Timestamp,
) -> Option<String> {
    if let Err((_, cause)) = placement(input) {
        return Some(cause);
    }
    let fleet = Fleet::from([(cluster.name.clone(), cluster.clone())]);
    let mut scheduler = scheduler(input, &fleet, seen, now);
    // A copy that was there before a cordon stays, but takes no more replicas.
    let constraints = &input.spec.constraints;
    let cordon = constraints.untolerated(cluster, TaintEffect::NoSchedule, &mut scheduler.alarm);
    let choice = barrier(scheduler.contexts.last()?, &mut scheduler.alarm)
        .or(cordon.map(|_| Choice::Cordoned))?;
    Some(reason(
        input,
        &fleet,
        &Plan::default(),
        cluster,
        choice,
        now,
    ))
}

fn reason(
    input: &Input<'_>,
    fleet: &Fleet,
    plan: &Plan,
    cluster: &Cluster,
    choice: Choice,
    now: Timestamp,
) -> String {
    let (constraints, name) = (&input.spec.constraints, &*cluster.name);
    let schedule = plan.record.schedule.as_ref();
    let own = || (input.spec.placement()).map_or(String::new(), |own| own.explain(cluster));
    let taint = |effect| {
        let taint = constraints.untolerated(cluster, effect, &mut Alarm { now, wake_at: None });
        format!(
            "its taint {} is not tolerated",
            taint.map(ToString::to_string).unwrap_or_default()
        )
    };
    let last_move = schedule
        .iter()
        .flat_map(|it| &it.moves)
        .rfind(|it| it.from == name || it.to == name);
    let moved = || match last_move {
        Some(step) => {
            let plan = step
                .plan
                .as_ref()
                .map_or(String::new(), |plan| format!(" {plan}"));
            format!(
                "the evacuation{plan} moves it from {} to {}",
                step.from, step.to
            )
        }
        None => String::new(),
    };
    let max = constraints
        .max_clusters
        .filter(|_| schedule.is_some_and(|it| it.chosen.is_some()));
    let has_leftover = schedule
        .and_then(|it| it.split.as_ref())
        .is_some_and(|it| it.preference.is_none());
    match choice {
        Choice::Listed | Choice::Matched => match max {
            Some(max) => format!(
                "it was chosen under maxClusters {max}{}",
                why_it_stays(input, fleet, cluster, now)
            ),
            None => own(),
        },
        Choice::NotListed if has_leftover => {
            "it has no share in the split that remains from a deleted ReplicaSchedulingPreference"
                .to_owned()
        }
        Choice::NotListed | Choice::NotMatched => own(),
        Choice::Preferred if has_leftover => {
            "it has a share in the split that remains from a deleted ReplicaSchedulingPreference"
                .to_owned()
        }
        Choice::Preferred => "the ReplicaSchedulingPreference supersedes the placement".to_owned(),
        Choice::MovedHere | Choice::MovedAway => moved(),
        Choice::Needed => {
            let step = plan.steps.iter().find(|step| step.cluster == cluster.name);
            match step
                .map(|step| step.needed_by.join(", "))
                .filter(|names| !names.is_empty())
            {
                Some(names) => format!("it is needed there by {names}"),
                None => "a workload that was there before the taint needs it".to_owned(),
            }
        }
        Choice::Kept => {
            "a workload needed it there, and it stays until it is deleted or excluded".to_owned()
        }
        Choice::OutsideNamespace => {
            let cause = match input.namespace {
                NamespaceRule::Within(it) => it
                    .placement()
                    .ok()
                    .filter(|it| !it.choose(cluster).is_selected()),
                _ => None,
            };
            let cause = cause.map_or("it is excluded or not chosen".to_owned(), |it| {
                it.explain(cluster)
            });
            format!("the FederatedNamespace is not placed there: {cause}")
        }
        Choice::Excluded => "placement.excludeClusters names it".to_owned(),
        Choice::Cordoned => taint(TaintEffect::NoSchedule),
        Choice::Evicted => taint(TaintEffect::NoExecute),
        Choice::NotChosen => {
            let cause = match schedule
                .map(|it| (it.full.iter().any(|it| it == name), it.lacks.get(name)))
            {
                Some((true, _)) => "; its Pods stayed unschedulable there".to_owned(),
                Some((_, Some(lack))) => format!("; it had no room: {lack}"),
                _ => String::new(),
            };
            format!(
                "others were chosen under maxClusters {}{cause}",
                max.unwrap_or(0)
            )
        }
        Choice::Unavailable => "it is not ready, and other clusters have the replicas".to_owned(),
        Choice::Undecided => plan
            .halted
            .as_ref()
            .map_or_else(own, |(_, cause)| cause.clone()),
    }
}

/// For a chosen cluster that is down, why it has not been replaced.
fn why_it_stays(
    input: &Input<'_>,
    fleet: &Fleet,
    cluster: &Cluster,
    now: Timestamp,
) -> &'static str {
    let context = ClusterContext::new(input, cluster, None, &Unobserved, now);
    match input.spec.constraints.failover_after {
        _ if cluster.down_since.is_none() => "",
        None => "; it is down, and there is no placement.failoverAfter",
        Some(_) if !context.may_fail_over(fleet) => {
            "; it is down, but its data would stay behind; placement.allowDataLoss lets it fail over"
        }
        Some(_) => {
            "; it is down, and is replaced after failoverAfter if another is ready, unless most members are down"
        }
    }
}

fn details(plan: &Plan, cluster: &str) -> Vec<String> {
    let split = plan
        .record
        .schedule
        .as_ref()
        .and_then(|it| it.split.as_ref());
    let share = split.and_then(|split| split.clusters.iter().find(|it| it.name == cluster));
    let share = share.map(|share| {
        format!(
            "replicas: {} ({})",
            share.replicas,
            share.reason.as_deref().unwrap_or_default()
        )
    });
    let mut stages = plan
        .record
        .rollout
        .iter()
        .flat_map(|rollout| &rollout.stages);
    let staged = stages.find_map(|stage| {
        let staged = stage.clusters.iter().find(|it| it.name == cluster)?;
        let revision = staged.revision.as_deref().unwrap_or("unknown");
        Some(format!(
            "rollout: stage {:?}, revision {revision}",
            stage.name
        ))
    });
    share.into_iter().chain(staged).collect()
}
