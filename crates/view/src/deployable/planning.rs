//! A Deployable's plan: a step for each copy in each cluster concerned.

use std::collections::BTreeSet;

use fedhub_api::federated::{ClusterCode, ClusterStatus, FederatedStatus, reasons};
use fedhub_plan::{
    Action, Blueprint, Choice, Cluster, Context, Deletion, Input, Marks, NamespaceRule, ObjectKey,
    Observations, Plan, Sight, State, Step,
};
use jiff::Timestamp;

use super::leftovers::keep_until_healthy;
use super::{Application, HUB_CLUSTER, Target};
use crate::View;

pub(super) struct Planner<'a> {
    pub view: &'a View,
    pub application: &'a Application,
    marks: Marks,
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
        let marks = Marks {
            hub: self.settings()?.identity.clone(),
            owner: application.meta.uid.clone(),
        };
        let planner = Planner {
            view: self,
            application,
            marks,
            seen,
            now,
        };
        let names = application.clusters().into_iter();
        let clusters = names.filter_map(|name| self.target_cluster(name));
        let mut steps = Vec::from_iter(clusters.flat_map(|cluster| planner.steps(cluster)));
        if !deleting {
            keep_until_healthy(application, &mut steps);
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
            adopt: false,
            hub_namespace: None,
            deletion: self.deletion(),
            approved: meta.approval().clusters,
            generation: meta.generation,
            record: &self.record(blueprint.key(), &cluster.name, choice),
            context: Context {
                namespace_choice,
                ..Context::default()
            },
        };
        let reported = application.status.observed_generation;
        let is_edited = reported.is_some_and(|seen| seen != meta.generation);
        fedhub_plan::plan_copy(&input, cluster, (choice, is_edited), self.seen, self.now)
    }

    /// The record of `copy` in `cluster`, as a federated object would have it.
    fn record(&self, copy: &ObjectKey, cluster: &str, choice: Choice) -> FederatedStatus {
        let mut entry = ClusterStatus::default();
        entry.name = cluster.to_owned();
        let is_there = match self.application.record_of(copy, cluster) {
            Some(own) => {
                entry.status = own.held.then_some(ClusterCode::RemovalHeld);
                entry.finished.clone_from(&own.finished);
                entry.finished_spec.clone_from(&own.finished_spec);
                true
            }
            // A cordon does not keep a new dependency from an application that is there already.
            None => choice.is_selected() && self.application.recorded(cluster).next().is_some(),
        };
        let mut record = FederatedStatus::default();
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
