//! A Deployable's plan: a step for each copy in each cluster concerned.

use std::collections::BTreeSet;

use fedhub_api::federated::{ClusterCode, ClusterStatus, FederatedStatus, reasons};
use fedhub_api::operations::DeployablePlacement;
use fedhub_plan::{
    Action, Blueprint, Choice, Cluster, Context, Deletion, Digest, Input, Marks, NamespaceRule,
    ObjectKey, Observations, Placement, Plan, Record, Selection, Sight, State, Step,
};
use jiff::Timestamp;

use super::leftovers::keep_until_healthy;
use super::{Application, HUB_CLUSTER, Target};
use crate::View;

pub(super) struct Planner<'a> {
    pub view: &'a View,
    pub application: &'a Application,
    marks: Marks,
    /// Whether the placement has changed since the status was written.
    is_edited: bool,
    pub seen: &'a dyn Observations,
    pub now: Timestamp,
}

impl View {
    /// What each cluster should do about `application`; `None` until all that it needs is seen.
    pub fn plan_application(
        &self,
        application: &Application,
        seen: &dyn Observations,
        now: Timestamp,
    ) -> Option<Plan> {
        let deleting = application.meta.is_deleting();
        let (namespace, _) = self.namespace_rule(application.namespace());
        let is_early = application.layout.is_early || matches!(namespace, NamespaceRule::Undecided);
        if is_early && !deleting {
            return None;
        }
        let meta = &application.meta;
        let marks = Marks::new(&self.settings()?.identity, &meta.uid, meta.generation);
        let stored_hash = &application.status.placement_hash;
        let placement_hash = match &application.spec {
            Ok(spec) if application.layout.halt.is_none() => {
                Some(Digest::of(&spec.placement).short())
            }
            _ => stored_hash.clone(),
        };
        let planner = Planner {
            view: self,
            application,
            marks,
            is_edited: stored_hash.is_some() && *stored_hash != placement_hash,
            seen,
            now,
        };
        let names = application.clusters().into_iter();
        let clusters = names.filter_map(|name| self.target_cluster(name));
        let mut steps = Vec::from_iter(clusters.flat_map(|cluster| planner.steps(cluster)));
        if !deleting {
            fedhub_plan::await_a_first_copy(&mut steps, seen);
            keep_until_healthy(application, &mut steps);
            let is_placed = |it: &Step| application.record_of(&it.object, &it.cluster).is_some();
            fedhub_plan::protect_aliases(&mut steps, is_placed, seen);
        }
        let is_unstored = steps.iter().any(|step| {
            matches!(step.action, Some(Action::Write(_)))
                && application.record_of(&step.object, &step.cluster).is_none()
        });
        let halt = application.layout.halt.as_ref().filter(|_| !deleting);
        let deadline = planner.deletion().and_then(|it| it.deadline());
        Some(Plan {
            steps,
            halted: halt.map(|fault| (reasons::COMPUTE_PLACEMENT_FAILED, fault.message.clone())),
            deleting,
            is_unstored,
            record: Record {
                placement_hash,
                ..Record::default()
            },
            wake_at: deadline.filter(|at| *at > now),
            ..Plan::default()
        })
    }
}

impl Planner<'_> {
    fn deletion(&self) -> Option<Deletion> {
        let meta = &self.application.meta;
        Some(Deletion::new(meta.deletion_timestamp?, &meta.annotations))
    }

    fn steps(&self, cluster: &Cluster) -> Vec<Step> {
        let targets = Vec::from_iter(self.application.targets_in(&cluster.name));
        let (mut steps, mut wanted) = (Vec::new(), BTreeSet::new());
        for part in targets.iter().flat_map(|target| target.parts()) {
            if wanted.insert(part.key()) {
                steps.extend(self.step(&part.blueprint, cluster, Choice::Listed));
            }
        }
        if !self.application.meta.is_deleting() {
            for step in &mut steps {
                let is_workload = targets.iter().any(|it| it.has_workload(&step.object));
                self.yield_to_keeper(step, is_workload);
            }
            for target in &targets {
                self.await_dependencies(target, &mut steps);
            }
        }
        let leftovers = self.leftovers(cluster, &targets, &wanted, &steps);
        steps.extend(leftovers);
        steps
    }

    /// What the planner makes of one copy in one cluster.
    pub fn step(&self, blueprint: &Blueprint, cluster: &Cluster, choice: Choice) -> Option<Step> {
        let (application, meta) = (self.application, &self.application.meta);
        let (namespace, namespace_choice) = match *cluster.name == *HUB_CLUSTER {
            true => (NamespaceRule::Unlimited, None),
            false => self.view.namespace_rule(application.namespace()),
        };
        let input = Input {
            blueprint,
            marks: self.marks.clone(),
            namespace,
            adopt: Some(false),
            hub_namespace: None,
            deletion: self.deletion(),
            approved: self.view.approved(meta),
            generation: meta.generation,
            record: &self.record(blueprint.key(), &cluster.name, choice),
            context: Context {
                namespace_choice,
                namespace_record: self.view.namespace_record(blueprint.key()),
                is_new: meta.is_new,
                other_owners: self.view.other_owners(meta, blueprint.key()),
                ..Context::default()
            },
        };
        let selection = Selection {
            choice,
            is_edited: self.is_edited,
            mistake: self.mistake(&cluster.name),
            is_indirect: self
                .placement()
                .is_some_and(|it| it.placement_ref.is_some()),
        };
        let clusters = (&self.view.fleet, cluster);
        fedhub_plan::plan_copy(&input, clusters, selection, self.seen, self.now)
    }

    fn placement(&self) -> Option<&DeployablePlacement> {
        self.application.spec.as_ref().ok()?.placement.as_ref()
    }

    /// What looks wrong with a placement that gives no deployer. One that names a missing deployer
    /// removes nothing anyway.
    fn mistake(&self, dropped: &str) -> Option<String> {
        if !self.application.layout.targets.is_empty() {
            return None;
        }
        self.application.spec.as_ref().ok()?;
        let placement = self.placement();
        if let Some(rule) = placement.and_then(|it| it.placement_ref.as_ref()) {
            let name = rule.name.as_deref().unwrap_or_default();
            return Some(format!("PlacementRule {name:?} selects no deployer"));
        }
        if placement.is_some_and(|it| it.deployers.is_some()) {
            return None;
        }
        let selector = placement.and_then(|it| it.deployer_labels.clone());
        match selector.map(Placement::matching) {
            Some(Ok(selector)) => fedhub_plan::mistake(&selector, true, dropped, &self.view.fleet),
            _ => Some("placement selects no deployer, and does not say `deployers: []`".to_owned()),
        }
    }

    /// The record of `copy` in `cluster`, as a federated object would have it.
    fn record(&self, copy: &ObjectKey, cluster: &str, choice: Choice) -> FederatedStatus {
        let mut entry = ClusterStatus::default();
        entry.name = cluster.to_owned();
        let is_there = match self.application.record_of(copy, cluster) {
            Some(own) => {
                entry.status = own.held.then_some(ClusterCode::RemovalHeld);
                (entry.held_for, entry.deselected_by_edit) = (own.held_for, own.deselected_by_edit);
                entry.fingerprint.clone_from(&own.fingerprint);
                entry.finished.clone_from(&own.finished);
                entry.finished_spec.clone_from(&own.finished_spec);
                true
            }
            // A cordon does not keep a new dependency from an application that is there already.
            None => choice.is_selected() && self.application.recorded(cluster).next().is_some(),
        };
        // An entry comes before the copy is written, so it does not say that there has been one.
        entry.status.get_or_insert(ClusterCode::PlacementUnknown);
        let mut record = FederatedStatus::default();
        record.observed_generation = self.application.status.observed_generation;
        (record.placement_hash).clone_from(&self.application.status.placement_hash);
        record.clusters.extend(is_there.then_some(entry));
        record
    }

    /// Holds a new version of the workload until its dependencies are there.
    fn await_dependencies(&self, target: &Target, steps: &mut [Step]) {
        let is_due = |key: &ObjectKey| {
            steps
                .iter()
                .any(|it| it.object == *key && it.state != State::Done)
        };
        let awaited = target.dependencies.iter().find(|part| is_due(part.key()));
        let message = match (&target.obstacle, awaited) {
            (Some(fault), _) => fault.message.clone(),
            (None, Some(part)) => {
                let (kind, name) = (&part.blueprint.target().kind, &part.key().name);
                format!("waiting for {kind} {name:?}")
            }
            (None, None) => return,
        };
        let workload = steps.iter_mut().find(|it| target.has_workload(&it.object));
        if let Some(step) = workload.filter(|step| self.writes_new_version(step)) {
            step.hold(State::working(ClusterCode::Pending, message));
        }
    }

    /// Whether `step` is a write, and more than the repair of drift.
    fn writes_new_version(&self, step: &Step) -> bool {
        let Some(Action::Write(write)) = &step.action else {
            return false;
        };
        let sight = self.seen.observe(&step.cluster, &step.object).sight;
        !matches!(sight, Sight::Present(copy) if copy.carries(&write.rendering))
    }
}
