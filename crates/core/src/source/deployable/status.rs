//! A Deployable's plan, said as its status.

use std::collections::{BTreeMap, BTreeSet};

use fedhub_api::federated::{ClusterCode, Condition, Health, READY, STALLED, reasons};
use fedhub_api::operations::{CopyRecord, DeployableStatus, DeployerPhase, PerDeployerStatus};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::readiness::{Entries, HEALTHY, NOT_ELIGIBLE, Readiness};
use super::{Deployable, Fault, Target, size};
use crate::limits::REMOTE_STATUS_BYTES;
use crate::status::size::{Space, note};
use crate::{Choice, Plan, Report, Role, State, Step, Warning, Weight, whole_seconds};

/// What decided for each cluster.
type Choices<'a> = BTreeMap<&'a str, Choice>;

impl Deployable {
    pub(in crate::source) fn report(
        &self,
        plan: &Plan,
        choices: &Choices<'_>,
        now: Timestamp,
    ) -> Option<Report> {
        let (old, new) = (&self.status, self.status_for(plan, choices, now));
        // What a large status leaves out depends on what the silent clusters will say.
        let is_silent = |step: &Step| matches!(step.state, State::Unknown(_));
        let only_silence = || {
            plan.steps.iter().any(is_silent)
                && self.is_large(&new.per_deployer_status, plan)
                && size::without_details(&new) == size::without_details(old)
        };
        if new == *old || only_silence() {
            return None;
        }
        let reason = |status| true_condition(status, STALLED).map(|it| &it.reason);
        let failure = true_condition(&new, STALLED).filter(|_| reason(old) != reason(&new));
        let warning =
            failure.and_then(|it| Some(Warning::new(it.reason.as_ref()?, it.message.as_ref()?)));
        Some(Report {
            weight: weigh(old, &new),
            warnings: Vec::from_iter(warning),
            was_failing: reason(old).is_some(),
            success: true_condition(&new, READY).and_then(|ready| ready.message.clone()),
            status: serde_json::value::to_raw_value(&new).ok()?,
        })
    }

    fn is_large(&self, entries: &Entries, plan: &Plan) -> bool {
        let remote = plan.steps.iter().filter_map(|it| it.remote_status.as_ref());
        !Space::of(&self.meta).is_ample(entries.len())
            || remote.map(|it| it.bytes).sum::<usize>() > REMOTE_STATUS_BYTES
    }

    fn status_for(&self, plan: &Plan, choices: &Choices<'_>, now: Timestamp) -> DeployableStatus {
        let stored = &self.status;
        let mut entries = match plan.deleting {
            true => Entries::new(),
            false => self.placed_entries(plan, choices),
        };
        let readiness = Readiness::of(self, &entries);
        add_former_deployers(self, plan, &mut entries);
        let mut recorded = BTreeSet::new();
        let changed_at = Time(whole_seconds(now));
        for entry in entries.values_mut() {
            // Of a cluster's deployers, the first keeps the record.
            entry.copies = match &entry.cluster {
                Some(cluster) if recorded.insert(cluster.clone()) => {
                    record(self, plan.steps_in(cluster))
                }
                _ => Vec::new(),
            };
            entry.last_update_time = Some(changed_at.clone());
        }
        let is_large = self.is_large(&entries, plan);
        let mut status = DeployableStatus::default();
        status.schedule.clone_from(&plan.record.schedule);
        status.per_deployer_status = entries;
        let mut omitted = None;
        if is_large {
            omitted = Space::of(&self.meta).fit(&mut status, size::omit);
        }
        // Only now can an entry be compared with the stored one.
        for (key, entry) in &mut status.per_deployer_status {
            if let Some(old) = stored.per_deployer_status.get(key)
                && entry.last_update_time.is_some()
            {
                entry.last_update_time.clone_from(&old.last_update_time);
                if *entry != *old {
                    entry.last_update_time = Some(changed_at.clone());
                }
            }
        }
        status.observed_generation = Some(self.meta.generation);
        (status.placement_hash).clone_from(&plan.record.placement_hash);
        status.conditions = readiness.conditions(self, now);
        status.conditions.extend(crate::status::notices_by_copy(
            plan,
            self.meta.generation,
            &stored.conditions,
            now,
        ));
        note(&mut status.conditions, omitted);
        status
    }

    /// An entry for each deployer that the placement gives, be it there or missing.
    fn placed_entries(&self, plan: &Plan, choices: &Choices<'_>) -> Entries {
        let Deployable {
            meta,
            status: stored,
            layout,
            ..
        } = self;
        let mut entries = Entries::new();
        for target in &layout.targets {
            let (key, cluster) = (&target.deployer.key, &target.deployer.cluster);
            // The placement does not give it, or a move has left it.
            if matches!(
                choices.get(&**cluster),
                Some(Choice::MovedAway | Choice::NotListed | Choice::NotMatched)
            ) {
                continue;
            }
            let (steps, old) = (plan.steps_in(cluster), stored.per_deployer_status.get(key));
            // Silence, as after a restart, is not news.
            let is_silent = stored.observed_generation == Some(meta.generation)
                && steps.iter().any(|it| matches!(it.state, State::Unknown(_)));
            let is_disproved = |old: &PerDeployerStatus| {
                let counts = |it: &&Step| target.has_workload(&it.object) || is_blocked(it);
                old.reason.as_deref() == Some(HEALTHY)
                    && steps.iter().filter(counts).any(Step::disproves_ready)
            };
            let mut entry = match old.filter(|old| is_silent && !is_disproved(old)) {
                Some(old) => old.clone(),
                None => self.target_entry(target, plan),
            };
            entry.cluster = Some(cluster.to_string());
            let outputs = target.outputs.as_ref().or(old.map(|it| &it.outputs));
            entry.outputs = outputs.cloned().unwrap_or_default();
            entries.insert(key.clone(), entry);
        }
        for missing in &layout.missing {
            let old = stored.per_deployer_status.get(&missing.key);
            let mut entry = entry_of(Fault::failed("DeployerNotFound", &missing.cause));
            entry.cluster = old.and_then(|old| old.cluster.clone());
            entries.insert(missing.key.clone(), entry);
        }
        entries
    }

    fn target_entry(&self, target: &Target, plan: &Plan) -> PerDeployerStatus {
        let steps = plan.steps_in(&target.deployer.cluster);
        if let Err(fault) = &target.workload {
            return entry_of(fault.clone());
        }
        let workload = steps.iter().find(|it| target.has_workload(&it.object));
        let Some(workload) = workload.filter(|it| it.choice.is_selected()) else {
            return entry_of(why_unplaced(plan, steps));
        };
        let matters =
            |it: &Fault| it.phase == DeployerPhase::Failed || workload.state != State::Done;
        let blocked = steps.iter().find(|it| is_blocked(it)).map(fault_of);
        let fault = blocked.or(self.layout.obstacle.clone().filter(matters));
        let mut entry = entry_of(fault.unwrap_or_else(|| fault_of(workload)));
        entry.resource_status = workload.remote_status().cloned();
        entry
    }
}

fn is_blocked(step: &Step) -> bool {
    matches!(step.state, State::Blocked(_)) && step.choice != Choice::Undecided
}

/// Why a deployer that the placement gives does not get the workload.
fn why_unplaced(plan: &Plan, steps: &[Step]) -> Fault {
    match &plan.halted {
        Some((reasons::NAMESPACE_NOT_FEDERATED, _)) => {
            return Fault::waiting(
                reasons::NAMESPACE_NOT_FEDERATED,
                "the namespace has no FederatedNamespace",
            );
        }
        Some((reason, cause)) => return Fault::failed(reason, cause),
        None => {}
    }
    let lingers = |it: &&Step| it.state != State::Gone && it.choice != Choice::Undecided;
    let message =
        "the FederatedNamespace is not placed on this cluster, or the cluster has a taint";
    let lingering = steps.iter().find(lingers);
    lingering.map_or_else(|| Fault::waiting(NOT_ELIGIBLE, message), fault_of)
}

/// A deployer that is not placed has an entry while its cluster has a copy and no other.
fn add_former_deployers(deployable: &Deployable, plan: &Plan, entries: &mut Entries) {
    let halt = deployable.layout.halt.as_ref().filter(|_| !plan.deleting);
    let stored = deployable.status.per_deployer_status.iter();
    let stored = stored.filter_map(|(key, old)| Some((key, old.cluster.as_deref()?)));
    let targets = deployable
        .layout
        .targets
        .iter()
        .map(|it| (&it.deployer.key, &*it.deployer.cluster));
    let known = stored
        .chain(targets)
        .map(|(key, cluster)| (key.clone(), cluster));
    let system = &deployable.layout.system_namespace;
    let members = (plan.steps.iter()).map(|it| (format!("{system}/{}", it.cluster), &*it.cluster));
    let mut shown = BTreeSet::from_iter(entries.values().filter_map(|it| it.cluster.clone()));
    for (key, cluster) in known.chain(members) {
        if !entries.contains_key(&key)
            && !shown.contains(cluster)
            && let Some(step) = plan
                .steps_in(cluster)
                .iter()
                .find(|it| it.state != State::Gone)
        {
            let mut entry = entry_of(halt.cloned().unwrap_or_else(|| fault_of(step)));
            entry.cluster = Some(cluster.to_owned());
            shown.insert(cluster.to_owned());
            entries.insert(key, entry);
        }
    }
}

fn fault_of(step: &Step) -> Fault {
    let about = |cause: &str| crate::binding::about(&step.object) + cause;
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
    use ClusterCode::{ClusterNotReady, Paused, PlacementUnknown, RemovalHeld, UpdateHeld};
    matches!(
        code,
        ClusterNotReady | Paused | PlacementUnknown | RemovalHeld | UpdateHeld
    )
}

fn entry_of(fault: Fault) -> PerDeployerStatus {
    let mut entry = PerDeployerStatus::default();
    (entry.phase, entry.reason) = (fault.phase, Some(fault.reason));
    entry.message = Some(fault.message).filter(|message| !message.is_empty());
    entry
}

/// What may be in `cluster` once these steps are taken.
fn record(deployable: &Deployable, steps: &[Step]) -> Vec<CopyRecord> {
    let mut records = Vec::new();
    for step in steps.iter().filter(|step| step.state != State::Gone) {
        let mut record = CopyRecord::default();
        record.resource = step.object.resource.to_string();
        record.name = step.object.name.to_string();
        record.output_of = maker_of(deployable, step);
        record.held = matches!(&step.state, State::Blocked(it) if it.code.awaits_approval());
        (record.held_for, record.deselected_by_edit) = (step.held_for, step.deselected_by_edit);
        record.fingerprint.clone_from(&step.fingerprint);
        record.finished.clone_from(&step.finished);
        record.finished_spec.clone_from(&step.finished_spec);
        records.push(record);
    }
    records.sort_by(|a, b| (&a.resource, &a.name).cmp(&(&b.resource, &b.name)));
    records
}

/// The Deployable whose output the step's copy is a copy of.
fn maker_of(deployable: &Deployable, step: &Step) -> Option<String> {
    match step.role {
        Role::Main => None,
        Role::Dependency => {
            let mut parts = deployable
                .layout
                .targets_in(&step.cluster)
                .flat_map(|it| &it.dependencies);
            parts
                .find(|part| part.key == step.object)?
                .output_of
                .clone()
        }
        Role::Retained | Role::Removed | Role::Unmatched => {
            let mut records = deployable.records();
            let (_, old) = records.find(|(cluster, it)| {
                **cluster == *step.cluster && deployable.key_of(it) == step.object
            })?;
            old.output_of.clone()
        }
    }
}

fn true_condition<'a>(status: &'a DeployableStatus, type_: &str) -> Option<&'a Condition> {
    status
        .conditions
        .iter()
        .find(|it| it.type_ == type_ && it.status == "True")
}

fn weigh(old: &DeployableStatus, new: &DeployableStatus) -> Weight {
    let pairs = || old.per_deployer_status.iter().zip(&new.per_deployer_status);
    if old.observed_generation != new.observed_generation
        || (&old.placement_hash, &old.schedule) != (&new.placement_hash, &new.schedule)
        || old.per_deployer_status.len() != new.per_deployer_status.len()
        || pairs().any(|(old, new)| old.0 != new.0 || old.1.copies != new.1.copies)
    {
        Weight::Essential
    } else if pairs()
        .any(|((_, old), (_, new))| (&old.reason, &old.outputs) != (&new.reason, &new.outputs))
    {
        Weight::Outcome
    } else {
        Weight::Detail
    }
}
