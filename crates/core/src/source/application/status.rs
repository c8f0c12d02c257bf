//! An application's plan as a status, which has one entry for each cluster.

use std::collections::BTreeSet;

use fedhub_api::application::{
    ApplicationResource, AppliedRevision, ClusterResources, ResourceRecord, UnreadyResource,
};
use fedhub_api::federated::{ClusterCode, FederatedStatus, Health, HoldReason};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

use crate::binding::about;
use crate::observe::facts::HealthStatus;
use crate::status::size::Space;
use crate::status::status_with;
use crate::{Binding, Choice, Plan, Problem, State, Step, View, shorten, whole_seconds};

const UNREADY_IN_STATUS: usize = 5;

impl View {
    /// `None` if the binding has that status already.
    pub(in crate::source) fn application_status(
        &self,
        binding: &Binding,
        plan: &Plan,
        now: Timestamp,
    ) -> Option<FederatedStatus> {
        let (old, clusters) = (&binding.status, || {
            plan.steps.chunk_by(|a, b| a.cluster == b.cluster)
        });
        let summary = Plan {
            steps: clusters()
                .filter_map(|steps| self.summarise(binding, steps))
                .collect(),
            halted: plan.halted.clone(),
            no_room: plan.no_room.clone(),
            room: crate::RoomUse::default(),
            unknown_clusters: plan.unknown_clusters.clone(),
            choices: plan.choices.clone(),
            record: plan.record.clone(),
            released: plan.released.clone(),
            dependencies: None,
            pod_watches: Vec::new(),
            member_watches: Vec::new(),
            ignored_name: None,
            unmirrored: self.why_unmirrored(binding),
            copy_name: None,
            scaling: plan.scaling.clone(),
            ..*plan
        };
        status_with(
            &summary,
            binding.meta.generation,
            old,
            false,
            Space::of(&binding.meta),
            now,
            |status| {
                for entry in &mut status.clusters {
                    let mut resources = counts(plan.steps_in(&entry.name));
                    let main = plan.step(&entry.name, binding.spec.key());
                    resources.scheduled_replicas =
                        main.and_then(|it| Some(it.health_status.as_ref()?.replicas?.0));
                    entry.resources = Some(Box::new(resources));
                }
                status.resources = inventory(binding, plan);
                status.revisions = self.applied_revisions(binding, status, now);
                let steps = i64::from(plan.record.gives_other_revisions_than(old));
                status.sequence = Some(old.sequence.unwrap_or(0).saturating_add(steps));
            },
        )
    }

    /// One step that stands for all of a cluster's.
    fn summarise(&self, binding: &Binding, all: &[Step]) -> Option<Step> {
        let steps = || all.iter().filter(|it| is_shown(it));
        let Some(worst) = steps().min_by_key(|it| it.rank()) else {
            return all.first().cloned();
        };
        // A hold has to be on record, and silence, as after a restart, is not news.
        let held = steps()
            .filter(|it| awaits_approval(it))
            .min_by_key(|it| it.held_for.is_some());
        let silent = || steps().find(|it| matches!(it.state, State::Unknown(_)));
        let unfinished = || {
            steps()
                .filter(|it| it.state != State::Done)
                .min_by_key(|it| it.rank())
        };
        let mut summary = held
            .or_else(silent)
            .or_else(unfinished)
            .unwrap_or(worst)
            .clone();

        let cause = |step: &Step| {
            shorten(&format!(
                "{}{}",
                about(&step.object),
                step.trouble().unwrap_or_default()
            ))
        };
        summary.state = match &summary.state {
            // What the rest waits for says more than that they wait.
            State::Working(it)
                if it.code == ClusterCode::Pending
                    && worst.state == State::Done
                    && worst.health() != Health::Healthy =>
            {
                State::Blocked(
                    Problem::new(ClusterCode::Pending, cause(worst))
                        .passing(worst.health() != Health::Degraded),
                )
            }
            State::Working(it) => State::working(it.code.clone(), cause(&summary)),
            State::Blocked(it) if !is_about_cluster(&it.code) => State::Blocked(Problem {
                message: cause(&summary),
                ..it.clone()
            }),
            other => other.clone(),
        };
        let mut own = worst
            .health_status
            .clone()
            .unwrap_or_else(|| health_without_copy(worst));
        own.cause = own
            .cause
            .map(|it| shorten(&format!("{}{it}", about(&worst.object))).into());
        let replicas = steps().filter_map(|it| it.health_status.as_ref()?.replicas);
        own.replicas =
            replicas.reduce(|sum, it| (sum.0.saturating_add(it.0), sum.1.saturating_add(it.1)));
        summary.health_status = Some(own);

        let is_placed = all.iter().any(|it| it.is_pruned);
        let selected = all.iter().map(|it| it.choice).find(|it| it.is_selected());
        summary.choice = selected
            .or(is_placed.then_some(Choice::Listed))
            .unwrap_or(summary.choice);
        summary.held_for = held_for(all).filter(|_| held.is_none_or(|it| it.held_for.is_some()));
        summary.is_known_unready = steps().any(Step::disproves_ready);
        summary.moved_here = all.iter().any(|it| it.moved_here);
        summary.deselected_by_edit = steps()
            .filter(|it| !it.choice.is_selected())
            .all(|it| it.deselected_by_edit)
            && steps().any(|it| it.deselected_by_edit);
        summary.fingerprint = self.fingerprint(binding, all);
        summary.stays_because = steps().find_map(|it| {
            Some(shorten(&format!(
                "{}{}",
                about(&it.object),
                it.stays_because.as_ref()?
            )))
        });
        summary.dropped =
            steps().find_map(|it| Some(format!("{} of {}", it.dropped.as_ref()?, it.object)));
        summary.autoscaler = steps().find_map(|it| it.autoscaler.clone());
        (
            summary.action,
            summary.finished,
            summary.finished_spec,
            summary.remote_status,
        ) = (None, None, None, None);
        Some(summary)
    }

    /// A cluster gets one once it has had everything. Until then, a copy that is missing is simply
    /// created, and one that an earlier application of this name left is taken over.
    fn fingerprint(&self, binding: &Binding, steps: &[Step]) -> Option<String> {
        let cluster = self.fleet.get(&steps.first()?.cluster)?;
        let recorded = binding
            .status
            .entry(&cluster.name)
            .and_then(|it| it.fingerprint);
        let is_seen = steps.iter().any(|it| it.health_status.is_some());
        let is_complete = steps.iter().all(|it| {
            !it.choice.is_selected() || it.health_status.is_some() || it.finished.is_some()
        });
        if is_seen && (is_complete || recorded.is_some()) {
            return Some(cluster.fingerprint());
        }
        recorded
    }

    fn applied_revisions(
        &self,
        binding: &Binding,
        status: &FederatedStatus,
        now: Timestamp,
    ) -> Vec<AppliedRevision> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Stored {
            applied_by: Option<String>,
        }
        let old = &binding.status;
        let current =
            |status: &FederatedStatus| status.rollout.as_ref().map(|it| it.revision.clone());
        let returned_to = current(status).filter(|name| current(old).is_some_and(|it| it != *name));
        let entries = self.history(binding).into_iter().map(|(key, revision)| {
            let known = old.revisions.iter().find(|it| it.name == revision.name);
            let mut entry = known.cloned().unwrap_or_default();
            if known.is_none() {
                entry.name.clone_from(&revision.name);
                entry.applied_by = serde_json::from_str::<Stored>(revision.content.get())
                    .ok()
                    .and_then(|it| it.applied_by);
                entry.applied_at = self
                    .meta(key)
                    .and_then(|it| it.creation_timestamp)
                    .map(Time);
            } else if returned_to.as_ref() == Some(&revision.name) {
                (entry.applied_by, entry.applied_at) =
                    (binding.meta.applied_by(), Some(Time(whole_seconds(now))));
            }
            entry
        });
        entries.collect()
    }
}

/// A Job that has ended may be gone.
fn health_without_copy(step: &Step) -> HealthStatus {
    let (health, cause) = crate::step::health(step);
    HealthStatus {
        health,
        cause: cause.map(Into::into),
        replicas: None,
        unready_pods: None,
        excuse: None,
    }
}

/// A copy whose turn to be pruned has not come says nothing of its cluster.
fn is_shown(step: &Step) -> bool {
    step.state != State::Gone && !(step.is_pruned && step.choice == Choice::Undecided)
}

fn awaits_approval(step: &Step) -> bool {
    matches!(&step.state, State::Blocked(it) if it.code.awaits_approval())
}

fn is_about_cluster(code: &ClusterCode) -> bool {
    use ClusterCode::{ClusterNotReady, PlacementUnknown, RolledBack, RolloutWaiting};
    matches!(
        code,
        ClusterNotReady | PlacementUnknown | RolledBack | RolloutWaiting
    )
}

/// The copies share one reason, so it is the one that holds the most.
fn held_for(steps: &[Step]) -> Option<HoldReason> {
    use HoldReason::{DoubtfulEdit, Newer, NoRecord, NotCounted};
    let is_given = |reason: &HoldReason| {
        steps
            .iter()
            .any(|it| it.state != State::Gone && it.held_for == Some(*reason))
    };
    [Newer, NoRecord, DoubtfulEdit, NotCounted]
        .into_iter()
        .find(is_given)
}

fn counts(steps: &[Step]) -> ClusterResources {
    let count = |test: &dyn Fn(&Step) -> bool| {
        u32::try_from(steps.iter().filter(|it| test(it)).count()).unwrap_or(u32::MAX)
    };
    let mut counts = ClusterResources::default();
    counts.total = count(&|it| it.choice.is_selected() || it.is_replaced);
    counts.ready = count(&|it| it.choice.is_selected() && it.is_working);
    counts.held = Some(count(&awaits_approval)).filter(|it| *it > 0);

    let is_cluster_wide = |step: &Step| matches!(&step.state, State::Blocked(it) if matches!(it.code, ClusterCode::ClusterNotReady | ClusterCode::PlacementUnknown));
    let mut unready = Vec::from_iter(steps.iter().filter(|it| {
        is_shown(it) && !(it.is_working && it.choice.is_selected()) && !is_cluster_wide(it)
    }));
    unready.sort_by_key(|it| it.rank());
    for step in unready.into_iter().take(UNREADY_IN_STATUS) {
        let mut entry = UnreadyResource::default();
        (entry.resource, entry.namespace, entry.name) = names(step);
        (entry.health, entry.message) = (
            Some(step.health()),
            step.trouble().unwrap_or_default().to_owned(),
        );
        // That its cluster keeps an earlier revision does not say why it fails on that one.
        if matches!(&step.state, State::Blocked(it) if is_about_cluster(&it.code))
            && let Some(own) = &step.health_status
            && let Some(cause) = &own.cause
        {
            (entry.health, entry.message) = (Some(own.health), cause.to_string());
        }
        counts.unready.push(entry);
    }
    for step in steps
        .iter()
        .filter(|it| it.has_own_record && it.state != State::Gone)
    {
        let mut record = ResourceRecord::default();
        (record.resource, record.namespace, record.name) = names(step);
        (record.fingerprint, record.finished, record.job_spec) = (
            step.fingerprint.clone(),
            step.finished.clone(),
            step.finished_spec.clone(),
        );
        if record.fingerprint.is_some() || record.finished.is_some() {
            counts.records.push(record);
        }
    }
    counts
}

fn names(step: &Step) -> (String, Option<String>, String) {
    let key = &step.object;
    (
        key.resource.to_string(),
        key.namespace.as_deref().map(str::to_owned),
        key.name.to_string(),
    )
}

/// What some cluster is to have, or may still have.
fn inventory(binding: &Binding, plan: &Plan) -> Vec<ApplicationResource> {
    let left = BTreeSet::from_iter(
        plan.steps
            .iter()
            .filter(|it| it.state != State::Gone)
            .map(|it| &it.object),
    );
    let mut templates = Vec::from_iter(
        binding
            .spec
            .templates()
            .filter(|it| it.role.is_wanted() || left.contains(it.key())),
    );
    templates.sort_by_key(|it| it.key());
    let entries = templates.into_iter().map(|template| {
        let (kind, key, mut entry) = (
            template.target(),
            template.key(),
            ApplicationResource::default(),
        );
        (entry.resource, entry.version, entry.kind) = (
            kind.resource.to_string(),
            kind.version.clone(),
            kind.kind.clone(),
        );
        (entry.namespace, entry.name) = (
            key.namespace.as_deref().map(str::to_owned),
            key.name.to_string(),
        );
        (entry.keep, entry.leaving) = (
            template.is_kept,
            !template.role.is_wanted() && binding.spec.revision().is_some(),
        );
        entry
    });
    entries.collect()
}
