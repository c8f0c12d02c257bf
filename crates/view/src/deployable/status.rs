//! A Deployable's plan, said as its status.

use std::collections::{BTreeMap, BTreeSet};

use fedhub_api::federated::{ClusterCode, Health, READY, RECONCILING, STALLED, reasons};
use fedhub_api::operations::{CopyRecord, DeployableStatus, DeployerPhase, PerDeployerStatus};
use fedhub_plan::{Choice, NamespaceRule, Plan, State, Step};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Application, Fault, Target};
use crate::View;

/// The reason of a deployer that the namespace's placement or a taint rules out.
const NOT_ELIGIBLE: &str = "NotEligible";
const HEALTHY: &str = "Healthy";

impl View {
    /// The status that `plan` calls for, or `None` if `application` has it.
    pub fn application_status(
        &self,
        application: &Application,
        plan: &Plan,
        now: Timestamp,
    ) -> Option<DeployableStatus> {
        let (stored, generation) = (&application.status, application.meta.generation);
        let now = fedhub_plan::whole_seconds(now);
        let steps_in = |cluster: &str| {
            let first = plan.steps.partition_point(|step| &*step.cluster < cluster);
            Vec::from_iter(
                plan.steps
                    .iter()
                    .skip(first)
                    .take_while(|step| *step.cluster == *cluster),
            )
        };
        let mut entries = BTreeMap::new();
        for target in application.layout.targets.iter().filter(|_| !plan.deleting) {
            let (key, cluster) = (&target.deployer.key, &target.deployer.cluster);
            let steps = steps_in(cluster);
            let old = stored.per_deployer_status.get(key);
            // Silence, as after a restart, is not news.
            let is_silent = stored.observed_generation == Some(generation)
                && steps
                    .iter()
                    .any(|step| matches!(step.state, State::Unknown(_)));
            let mut entry = match old.filter(|_| is_silent) {
                Some(old) => old.clone(),
                None => self.target_entry(application, target, &steps),
            };
            entry.cluster = Some(cluster.to_string());
            entry.outputs =
                (target.outputs.clone().or(old.map(|it| it.outputs.clone()))).unwrap_or_default();
            entries.insert(key.clone(), entry);
        }
        for (key, cause) in application.layout.missing.iter().filter(|_| !plan.deleting) {
            let mut entry = entry_of(Fault::failed("DeployerNotFound", cause));
            entry.cluster = stored
                .per_deployer_status
                .get(key)
                .and_then(|old| old.cluster.clone());
            entries.insert(key.clone(), entry);
        }
        let placed = BTreeSet::from_iter(entries.keys().cloned());
        for (key, old) in stored
            .per_deployer_status
            .iter()
            .filter(|(key, _)| !placed.contains(*key))
        {
            let Some(cluster) = old.cluster.as_deref() else {
                continue;
            };
            let is_covered = entries.values().any(|it| it.cluster == old.cluster);
            let steps = steps_in(cluster);
            if let Some(step) = steps
                .iter()
                .find(|step| step.state != State::Gone)
                .filter(|_| !is_covered)
            {
                let mut entry = entry_of(
                    application
                        .layout
                        .halt
                        .clone()
                        .filter(|_| !plan.deleting)
                        .unwrap_or_else(|| fault_of(step)),
                );
                entry.cluster.clone_from(&old.cluster);
                entries.insert(key.clone(), entry);
            }
        }
        let mut recorded = BTreeSet::new();
        for (key, entry) in &mut entries {
            let cluster = entry
                .cluster
                .clone()
                .filter(|cluster| recorded.insert(cluster.clone()));
            entry.copies =
                cluster.map_or_else(Vec::new, |it| record(application, &it, &steps_in(&it)));
            let old = stored.per_deployer_status.get(key);
            entry.last_update_time = old.and_then(|old| old.last_update_time.clone());
            if old != Some(entry) {
                entry.last_update_time = Some(Time(now));
            }
        }

        let mut status = DeployableStatus::default();
        let (is_stalled, ready) = readiness(
            application,
            plan,
            entries.iter().filter(|(key, _)| placed.contains(*key)),
        );
        let condition = |type_, holds| {
            fedhub_plan::condition(
                type_,
                (holds, &ready.1, ready.2.clone()),
                generation,
                &stored.conditions,
                now,
            )
        };
        status.conditions.push(condition(READY, ready.0));
        status.conditions.extend(
            (!ready.0).then(|| condition(if is_stalled { STALLED } else { RECONCILING }, true)),
        );
        (status.observed_generation, status.per_deployer_status) = (Some(generation), entries);
        (status != *stored).then_some(status)
    }

    fn target_entry(
        &self,
        application: &Application,
        target: &Target,
        steps: &[&Step],
    ) -> PerDeployerStatus {
        let workload = match &target.workload {
            Ok(workload) => steps
                .iter()
                .find(|step| step.object == *workload.blueprint.key()),
            Err(fault) => return entry_of(fault.clone()),
        };
        let Some(workload) = workload.filter(|step| step.choice.is_selected()) else {
            let held = steps
                .iter()
                .find(|it| it.state != State::Gone && it.choice != Choice::Undecided);
            return entry_of(
                match (self.namespace_rule(application.namespace()).0, held) {
                    (NamespaceRule::NotFederated, _) => Fault::waiting(
                        reasons::NAMESPACE_NOT_FEDERATED,
                        "the namespace has no FederatedNamespace",
                    ),
                    (_, Some(step)) => fault_of(step),
                    (_, None) => Fault::waiting(
                        NOT_ELIGIBLE,
                        "the FederatedNamespace is not placed on this cluster, or the cluster has a taint",
                    ),
                },
            );
        };
        let is_blocked = |step: &&&Step| {
            matches!(step.state, State::Blocked(_)) && step.choice != Choice::Undecided
        };
        let obstacle = target.obstacle.clone();
        let fault = (steps.iter().find(is_blocked).map(|step| fault_of(step))).or(obstacle
            .filter(|it| it.phase == DeployerPhase::Failed || workload.state != State::Done));
        let mut entry = entry_of(fault.unwrap_or_else(|| fault_of(workload)));
        entry.resource_status = workload.remote_status().cloned();
        entry
    }
}

fn fault_of(step: &Step) -> Fault {
    let about = |cause: &str| format!("{} {:?}: {cause}", step.object.resource, step.object.name);
    let message = step.trouble().map(about).unwrap_or_default();
    match &step.state {
        State::Done => Fault {
            phase: if step.health() == Health::Degraded {
                DeployerPhase::Failed
            } else {
                DeployerPhase::Deployed
            },
            ..Fault::waiting(step.health(), message)
        },
        State::Blocked(problem) if !problem.may_pass && !is_a_hold(&problem.code) => {
            Fault::failed(&problem.code, message)
        }
        State::Blocked(problem) | State::Working(problem) => Fault::waiting(&problem.code, message),
        State::Unknown(_) | State::Gone => Fault::waiting(ClusterCode::Pending, message),
    }
}

fn is_a_hold(code: &ClusterCode) -> bool {
    use ClusterCode::{ClusterNotReady, Paused, PlacementUnknown, RemovalHeld};
    matches!(
        code,
        ClusterNotReady | Paused | PlacementUnknown | RemovalHeld
    )
}

fn entry_of(fault: Fault) -> PerDeployerStatus {
    let mut entry = PerDeployerStatus::default();
    (entry.phase, entry.reason) = (fault.phase, Some(fault.reason));
    entry.message = Some(fault.message).filter(|message| !message.is_empty());
    entry
}

/// What may be in `cluster` once these steps are taken.
fn record(application: &Application, cluster: &str, steps: &[&Step]) -> Vec<CopyRecord> {
    let records = steps
        .iter()
        .filter(|step| step.state != State::Gone)
        .map(|step| {
            let old = application
                .recorded(cluster)
                .find(|it| application.key_of(it) == step.object);
            let mut record = CopyRecord::default();
            (record.resource, record.name) = (
                step.object.resource.to_string(),
                step.object.name.to_string(),
            );
            record.output_of = match application.part(&step.object, cluster) {
                Some(part) => part.output_of.clone(),
                None => old.and_then(|old| old.output_of.clone()),
            };
            record.held =
                matches!(&step.state, State::Blocked(it) if it.code == ClusterCode::RemovalHeld);
            (record.finished, record.finished_spec) =
                (step.finished.clone(), step.finished_spec.clone());
            record
        });
    // Those with no step are of a type that is disabled for now.
    let unplanned = application
        .recorded(cluster)
        .filter(|old| steps.iter().all(|it| it.object != application.key_of(old)));
    let mut records = Vec::from_iter(records.chain(unplanned.cloned()));
    records.sort_by(|a, b| (&a.resource, &a.name).cmp(&(&b.resource, &b.name)));
    records
}

/// Whether it is stalled; and the truth, the reason and the message of `Ready`.
fn readiness<'a>(
    application: &Application,
    plan: &Plan,
    entries: impl Iterator<Item = (&'a String, &'a PerDeployerStatus)>,
) -> (bool, (bool, String, String)) {
    let not_ready = |is_stalled, reason: &str, message: &str| {
        (is_stalled, (false, reason.to_owned(), message.to_owned()))
    };
    if plan.deleting {
        return not_ready(false, reasons::DELETING, "it is being deleted");
    }
    if let Some(fault) = &application.layout.halt {
        return not_ready(
            fault.phase == DeployerPhase::Failed,
            &fault.reason,
            &fault.message,
        );
    }
    let is_ruled_out = |entry: &PerDeployerStatus| entry.reason.as_deref() == Some(NOT_ELIGIBLE);
    let counted =
        Vec::from_iter(entries.filter(|(_, it)| application.layout.is_listed || !is_ruled_out(it)));
    let unready = || {
        counted
            .iter()
            .filter(|(_, entry)| entry.reason.as_deref() != Some(HEALTHY))
    };
    let summary = format!(
        "{} of {} deployers ready",
        counted.len() - unready().count(),
        counted.len()
    );
    match unready().min_by_key(|(_, entry)| entry.phase != DeployerPhase::Failed) {
        None if counted.is_empty() => {
            not_ready(true, "NoDeployers", "the placement selects no deployer")
        }
        None => (false, (true, HEALTHY.to_owned(), summary)),
        Some((key, entry)) => {
            let message = format!(
                "{summary}; {key}: {}",
                entry.message.as_deref().unwrap_or_default()
            );
            not_ready(
                entry.phase == DeployerPhase::Failed,
                entry.reason.as_deref().unwrap_or_default(),
                &message,
            )
        }
    }
}
