//! A Deployable's plan: a step for each copy in each cluster concerned.

use std::collections::BTreeSet;

use fedhub_api::federated::{ClusterCode, ClusterStatus, FederatedStatus, Health, reasons};
use fedhub_api::operations::CopyRecord;
use fedhub_plan::{
    Action, Blueprint, Choice, Cluster, Context, Deletion, Input, Marks, NamespaceRule, ObjectKey,
    Observations, Plan, Sight, State, Step,
};
use jiff::Timestamp;
use serde_json::Value;

use super::parts::blueprint;
use super::{Application, HUB_CLUSTER, Target};
use crate::View;

struct Planner<'a> {
    view: &'a View,
    application: &'a Application,
    marks: Marks,
    seen: &'a dyn Observations,
    now: Timestamp,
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
        if !deleting
            && (application.layout.is_early || matches!(namespace, NamespaceRule::Undecided))
        {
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
        let clusters = application
            .clusters()
            .into_iter()
            .filter_map(|name| self.target_cluster(name));
        let mut steps: Vec<_> = clusters
            .flat_map(|cluster| planner.steps(cluster))
            .collect();
        if !deleting {
            keep_until_healthy(application, &mut steps);
        }
        let is_unstored = steps.iter().any(|step| {
            matches!(step.action, Some(Action::Write(_)))
                && !application
                    .recorded(&step.cluster)
                    .any(|it| application.key_of(it) == step.object)
        });
        let halt = application.layout.halt.as_ref().filter(|_| !deleting);
        Some(Plan {
            steps,
            halted: halt.map(|fault| (reasons::COMPUTE_PLACEMENT_FAILED, fault.message.clone())),
            deleting,
            is_unstored,
            wake_at: planner
                .deletion()
                .and_then(|it| it.deadline())
                .filter(|at| *at > now),
            ..Plan::default()
        })
    }
}

/// An application that moves leaves its old clusters only once it is healthy in a new one.
fn keep_until_healthy(application: &Application, steps: &mut [Step]) {
    let is_workload = |step: &&Step| {
        let mut workloads = application
            .targets_in(&step.cluster)
            .flat_map(|target| &target.workload);
        step.choice.is_selected() && workloads.any(|it| *it.blueprint.key() == step.object)
    };
    let is_wanted = steps.iter().any(|step| is_workload(&step))
        || application
            .layout
            .targets
            .iter()
            .any(|target| target.workload.is_err());
    if !is_wanted
        || steps
            .iter()
            .filter(is_workload)
            .any(|it| it.health() == Health::Healthy)
    {
        return;
    }
    let leaves = |step: &&mut Step| step.action.as_ref().is_some_and(Action::is_removal);
    for step in steps.iter_mut().filter(leaves) {
        let message = "the copy stays until the application is healthy on some deployer";
        step.hold(State::working(ClusterCode::WaitingForRemoval, message));
    }
}

impl Planner<'_> {
    fn deletion(&self) -> Option<Deletion> {
        let meta = &self.application.meta;
        meta.deletion_timestamp
            .map(|at| Deletion::new(at, &meta.annotations))
    }

    fn steps(&self, cluster: &Cluster) -> Vec<Step> {
        let application = self.application;
        let targets = Vec::from_iter(application.targets_in(&cluster.name));
        let mut steps: Vec<Step> = Vec::new();
        let mut wanted = BTreeSet::new();
        for part in targets.iter().flat_map(|target| target.parts()) {
            if wanted.insert(part.blueprint.key()) {
                let is_workload = |it: &&Target| {
                    it.workload
                        .as_ref()
                        .is_ok_and(|it| it.blueprint.key() == part.blueprint.key())
                };
                let step = self.step(&part.blueprint, cluster, Choice::Listed);
                steps.extend(step.map(|step| self.shared(step, targets.iter().any(is_workload))));
            }
        }
        for target in targets.iter().filter(|_| !application.meta.is_deleting()) {
            self.gate(target, &mut steps);
        }
        let choice = self.choice_for_leftovers(cluster, &targets, &steps);
        for record in application.recorded(&cluster.name) {
            let key = application.key_of(record);
            // The copies of a type that has been disabled stay, as a federated object's do.
            let found = self
                .view
                .types()
                .find(|it| it.idle.is_none() && it.target.resource == key.resource);
            if let Some(found) = found.filter(|_| !wanted.contains(&key)) {
                let is_placed = steps.iter().any(|step| step.choice.is_selected());
                let choice = if is_placed && self.is_still_supplied(record) {
                    Choice::Undecided
                } else {
                    choice
                };
                let leftover = blueprint(application, &found.target, key, Value::Null);
                steps.extend(self.step(&leftover, cluster, choice));
            }
        }
        steps
    }

    /// What is no longer wanted goes only once all that is wanted is in place.
    fn choice_for_leftovers(
        &self,
        cluster: &Cluster,
        targets: &[&Target],
        steps: &[Step],
    ) -> Choice {
        let (layout, status) = (&self.application.layout, &self.application.status);
        let was_here = |key: &String| {
            status
                .per_deployer_status
                .get(key)
                .is_some_and(|it| it.cluster.as_deref() == Some(&cluster.name))
        };
        let is_whole = |target: &&Target| target.workload.is_ok() && target.obstacle.is_none();
        let placed = || steps.iter().filter(|step| step.choice.is_selected());
        let is_sure = layout.halt.is_none()
            // A deployer that is missing may be this one, misspelt.
 && !layout.missing.iter().any(|(key, _)| targets.is_empty() || was_here(key))
            && targets.iter().all(is_whole)
            && placed().all(|step| step.state == State::Done);
        match () {
            () if !is_sure => Choice::Undecided,
            () if placed().next().is_some() || (layout.is_listed && targets.is_empty()) => {
                Choice::NotListed
            }
            () => Choice::NotMatched,
        }
    }

    /// An output that disappears may only be rotating, so its copy stays while its maker is named.
    fn is_still_supplied(&self, record: &CopyRecord) -> bool {
        let mut dependencies = self
            .application
            .spec
            .iter()
            .flat_map(|spec| &spec.dependencies);
        record.output_of.is_some() && dependencies.any(|it| it.name == record.output_of)
    }

    fn step(&self, blueprint: &Blueprint, cluster: &Cluster, choice: Choice) -> Option<Step> {
        let (application, meta) = (self.application, &self.application.meta);
        let recorded = || application.recorded(&cluster.name);
        let own = recorded().find(|it| application.key_of(it) == *blueprint.key());
        // A cordon does not keep a new dependency from an application that is there already.
        let is_there = own.is_some() || (choice.is_selected() && recorded().next().is_some());
        let mut entry = ClusterStatus::default();
        entry.name = cluster.name.to_string();
        entry.status = own
            .is_some_and(|it| it.held)
            .then_some(ClusterCode::RemovalHeld);
        (entry.finished, entry.finished_spec) = own
            .map(|it| (it.finished.clone(), it.finished_spec.clone()))
            .unwrap_or_default();
        let mut record = FederatedStatus::default();
        record.clusters.extend(is_there.then_some(entry));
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
            record: &record,
            context: Context {
                namespace_choice,
                ..Context::default()
            },
        };
        let is_edited =
            (application.status.observed_generation).is_some_and(|seen| seen != meta.generation);
        fedhub_plan::plan_copy(&input, cluster, (choice, is_edited), self.seen, self.now)
    }

    /// A copy that another hub object wrote, and still wants, is left to that one.
    fn shared(&self, mut step: Step, is_workload: bool) -> Step {
        let Sight::Present(copy) = self.seen.observe(&step.cluster, &step.object).sight else {
            return step;
        };
        let other = copy
            .owner()
            .filter(|owner| **owner != *self.marks.owner && step.choice.is_selected());
        let other = other.filter(|_| !self.application.meta.is_deleting());
        match other.and_then(|uid| self.keeper(&step.object, &step.cluster, uid)) {
            Some(keeper) if is_workload => {
                step.hold(State::blocked(
                    ClusterCode::AlreadyExists,
                    format!("the cluster's object of this name belongs to {keeper}"),
                ));
            }
            Some(_) => step.hold(State::Done),
            None => {}
        }
        step
    }

    /// The hub object with this UID, if it wants `copy` in `cluster`.
    fn keeper(&self, copy: &ObjectKey, cluster: &str, uid: &str) -> Option<String> {
        let view = self.view;
        if let Some(object) = view.owner_of(copy).filter(|it| *it.meta.uid == *uid) {
            let plan = view
                .plan(object, self.seen, self.now)
                .filter(|plan| !plan.deleting)?;
            let keeps = |it: &Step| it.choice.is_selected() || it.choice == Choice::Undecided;
            return (plan
                .steps
                .iter()
                .any(|step| *step.cluster == *cluster && keeps(step)))
            .then(|| {
                format!(
                    "{} {:?}",
                    object.federated_type.federated.kind, object.meta.name
                )
            });
        }
        let mut siblings = view.applications(copy.namespace.as_ref()).map(|(_, it)| it);
        let other = siblings.find(|it| *it.meta.uid == *uid && !it.meta.is_deleting())?;
        (other.layout.is_early || other.part(copy, cluster).is_some())
            .then(|| format!("Deployable {:?}", other.meta.name))
    }

    /// Holds a new version of the workload until its dependencies are there.
    fn gate(&self, target: &Target, steps: &mut [Step]) {
        let Ok(workload) = &target.workload else {
            return;
        };
        let is_due = |key: &ObjectKey| {
            steps
                .iter()
                .any(|step| step.object == *key && step.state != State::Done)
        };
        let awaited = target
            .dependencies
            .iter()
            .find(|part| is_due(part.blueprint.key()));
        let awaited = awaited.map(|part| {
            format!(
                "waiting for {} {:?}",
                part.blueprint.target().kind,
                part.blueprint.key().name
            )
        });
        let message = target
            .obstacle
            .as_ref()
            .map(|fault| fault.message.clone())
            .or(awaited);
        let step = steps
            .iter_mut()
            .find(|step| step.object == *workload.blueprint.key());
        if let Some((step, message)) = step.zip(message)
            && let Some(Action::Write(write)) = &step.action
            && !matches!(self.seen.observe(&step.cluster, &step.object).sight, Sight::Present(it) if it.carries(&write.rendering))
        {
            step.hold(State::working(ClusterCode::Pending, message));
        }
    }
}
