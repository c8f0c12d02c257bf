//! The decision for one copy in one cluster.

mod cause;
mod dependencies;
mod jobs;
mod order;
mod place;
mod provenance;
mod templates;
mod withdraw;

use fedhub_api::federated::{ClusterCode, ClusterStatus, Health, HoldReason};
use jiff::Timestamp;

pub(crate) use self::templates::Surroundings;
use self::withdraw::Withdrawal;
use crate::binding::Rendered;
use crate::observe::facts::HealthStatus;
use crate::pods::has_volume_claims;

use crate::{
    Action, CacheState, Choice, Cluster, Fleet, Input, Intent, Method, Observation, Observations,
    Observed, ParsedSpec, Problem, Readiness, Removal, Renderer, State, Step, Template, shorten,
};

/// What to request, and what to report meanwhile.
type Outcome = (Option<Action>, State);

/// Everything that bears on one copy in one cluster.
#[derive(Clone)]
pub(crate) struct ClusterContext<'a> {
    pub input: &'a Input<'a>,
    pub cluster: &'a Cluster,
    /// While clusters are being chosen, the main one.
    pub template: &'a Template,
    pub choice: Choice,
    pub recorded: Option<&'a ClusterStatus>,
    pub seen: Observation<'a>,
    pub now: Timestamp,
    /// The rendering, where the record changes it.
    pub scheduled_rendering: Option<Rendered>,
    /// The replicas that make its main workload healthy, if the rest only wait for a node and run elsewhere.
    pub needed_replicas: Option<i64>,
    /// The revision whose templates the cluster is to have.
    pub revision: &'a ParsedSpec,
    /// Whether an application has its kinds watched here: the cluster may get it, or may have it.
    pub is_watched: bool,
    /// Whether the copy is to leave a cluster that keeps the rest of its application.
    pub is_pruned: bool,
    /// Whether it is a Job that leaves so that one with another spec can be created.
    pub is_replaced: bool,
    /// The workloads that need the copy here, or may still be using it.
    pub needed_by: Vec<String>,
    pub kept: bool,
    /// Whether the object's placement has changed since its status was written.
    pub is_edited: bool,
    /// What looks wrong with the edit that deselected the cluster.
    pub mistake: Option<String>,
    /// Whether a held change may go ahead.
    pub is_approved: bool,
}

/// Why a cluster's objects are not synced.
enum NotSynced {
    /// The hub has only just met it.
    Starting,
    /// It answered a moment ago, and its probes still pass.
    Interrupted,
    /// For long enough to report.
    Lost(Problem),
}

impl NotSynced {
    fn state(self) -> State {
        match self {
            Self::Starting => State::Unknown("waiting for the cluster's first answer"),
            Self::Interrupted => State::Unknown("waiting for the cluster to answer again"),
            Self::Lost(problem) => State::Blocked(problem),
        }
    }
}

impl<'a> ClusterContext<'a> {
    pub fn new(
        input: &'a Input<'a>,
        cluster: &'a Cluster,
        recorded: Option<&'a ClusterStatus>,
        seen: &'a dyn Observations,
        now: Timestamp,
    ) -> Self {
        let template = input.spec.main_in(&cluster.name);
        Self {
            input,
            cluster,
            template,
            choice: Choice::Undecided,
            recorded,
            seen: seen.observe(&cluster.name, template.key()),
            now,
            scheduled_rendering: None,
            needed_replicas: None,
            revision: input.spec,
            is_watched: true,
            is_pruned: false,
            is_replaced: false,
            needed_by: Vec::new(),
            kept: false,
            is_edited: false,
            mistake: None,
            is_approved: input.approved.contains(&*cluster.name),
        }
    }

    /// Whether an evacuation brought the workload here, even if its own placement has caught up.
    pub fn was_moved_here(&self) -> bool {
        let is_staying = self.choice.is_selected() || self.choice == Choice::Undecided;
        self.choice == Choice::MovedHere
            || (is_staying && self.recorded.is_some_and(|it| it.moved_here))
    }

    /// Whether the record shows that the brake holds its removal.
    pub fn is_held(&self) -> bool {
        let code = self.recorded.and_then(|entry| entry.status.as_ref());
        code == Some(&ClusterCode::RemovalHeld) && self.held_for().is_none()
    }

    /// Why else the record shows it as held.
    pub fn held_for(&self) -> Option<HoldReason> {
        let entry = self.recorded?;
        // An older CRD drops the reason.
        let is_update = entry.status == Some(ClusterCode::UpdateHeld);
        entry.held_for.or(is_update.then_some(HoldReason::Newer))
    }

    /// Whether the cluster is to have a copy from now on.
    pub fn is_placed(&self) -> bool {
        self.choice.is_selected() && self.input.deletion.is_none()
    }

    /// `None` if the cluster has nothing to do with the object.
    pub fn decide(&self) -> Option<Step> {
        let mut removal: Option<Box<Removal>> = None;
        let (mut action, mut state) = match &self.input.deletion {
            None if self.choice.is_selected() => self.place(),
            None if self.choice == Choice::Undecided => self.leave(),
            _ => match self.withdraw() {
                Withdrawal::Pending(pending) => {
                    let message = "the copy has yet to be removed";
                    let state = State::working(ClusterCode::WaitingForRemoval, message);
                    let state = pending.copy.clone().err().unwrap_or(state);
                    removal = Some(pending);
                    (None, state)
                }
                Withdrawal::Nothing(outcome) => outcome,
            },
        };
        if state == State::Done && self.awaits_answer() {
            state = State::Unknown("waiting for the cluster's answer");
        }
        let held_for = self.lasting_hold();
        let mut held_write = None;
        if held_for == Some(HoldReason::Newer)
            && !self.is_approved
            && let Some(Action::Write(write)) = action.take_if(|it| matches!(it, Action::Write(_)))
        {
            (held_write, state) = (Some(Box::new(write)), self.update_held());
        }
        let fingerprint = self.fingerprint();
        if state == State::Gone && self.recorded.is_none() && self.input.deletion.is_none() {
            return None;
        }
        let key = self.template.key();
        let creates =
            matches!(&action, Some(Action::Write(write)) if write.method == Method::Create);
        let ours = self.copy();
        Some(Step {
            cluster: self.cluster.name.clone(),
            object: key.clone(),
            role: self.template.role,
            order: self.template.order,
            is_pruned: self.is_pruned,
            is_replaced: self.is_replaced,
            is_outdated: false,
            has_own_record: self.needs_own_record(),
            has_attempts: self.seen.attempts.is_some(),
            choice: self.choice,
            after: self.template.namespace_key().filter(|_| creates).cloned(),
            needs: Vec::new(),
            removal,
            held_write,
            held_for,
            stays_because: None,
            is_recorded: self
                .recorded
                .is_some_and(|it| it.fingerprint == fingerprint),
            fingerprint,
            is_approved: self.is_approved,
            needed_by: self.needed_by.clone(),
            kept: self.kept,
            moved_here: self.was_moved_here(),
            deselected_by_edit: self.is_deselected_by_edit(),
            is_known_unready: self.seen.is_going()
                || (matches!(action, Some(Action::Read)) && self.is_missing()),
            is_working: false,
            is_serving: false,
            action,
            state,
            finished: self.finished().map(str::to_owned),
            finished_spec: (self.finished().is_some() || self.template.replaces_job())
                .then(|| self.finished_spec())
                .flatten(),
            dropped: ours.and_then(|copy| copy.dropped_fields().map(str::to_owned)),
            autoscaler: ours.and_then(|copy| copy.facts.drift_check.as_ref()?.autoscaler.clone()),
            lookups: Vec::from_iter(ours.into_iter().flat_map(|copy| copy.lookups(self.now))),
            health_status: ours.map(|copy| self.health_of(copy)),
            remote_status: ours.and_then(|copy| copy.facts.status.clone()),
        })
    }

    /// What `copy` says of itself, with what is known of its type and its Pods.
    fn health_of(&self, copy: &Observed) -> HealthStatus {
        let mut status = copy.facts.health_status.clone();
        if status
            .excuse
            .take_if(|it| it.holds(self.seen.answers, self.now))
            .is_some()
            || self.has_needed_replicas(copy)
        {
            (status.health, status.cause) = (Health::Healthy, None);
        }
        if let Some(own) = status
            .cause
            .as_deref()
            .filter(|_| status.unready_pods.is_some())
        {
            // Until the Pods have been listed, as after a restart, the cause on record stands.
            let is_current = self.input.record.observed_generation == Some(self.input.generation);
            let recorded = self
                .recorded
                .filter(|_| is_current && !self.seen.knows_pods);
            let recorded = recorded.and_then(|it| {
                it.health_message
                    .as_deref()?
                    .strip_prefix(own)?
                    .strip_prefix(": ")
            });
            if let Some(trouble) = self.seen.pod_trouble.or(recorded) {
                status.cause = Some(shorten(&format!("{own}: {trouble}")).into());
            }
        }
        status
    }

    fn has_needed_replicas(&self, copy: &Observed) -> bool {
        let available = copy.facts.scale.as_ref().and_then(|it| it.available);
        let needed = self
            .needed_replicas
            .filter(|_| self.template.key() == self.input.spec.key());
        available
            .zip(needed)
            .is_some_and(|(available, needed)| available >= needed)
    }

    /// Whether the copy's health depends on something that the member is still being asked.
    fn awaits_answer(&self) -> bool {
        if self.seen.writing() == Some(&Intent::Delete) {
            return true;
        }
        let excuse = self
            .copy()
            .and_then(|it| it.facts.health_status.excuse.as_ref());
        let asked = excuse
            .and_then(|it| it.lookup(self.now))
            .zip(self.seen.answers);
        asked.is_some_and(|(lookup, answers)| !answers.contains_key(&lookup))
    }

    /// Takes back the choice, and keeps what the record says of the cluster.
    pub fn undecide(&mut self) {
        self.choice = Choice::Undecided;
        self.needed_by = self
            .recorded
            .map(|it| it.needed_by.clone())
            .unwrap_or_default();
        self.kept = self.recorded.is_some_and(|entry| entry.kept);
    }

    pub fn rendering(&self) -> Rendered {
        (self.scheduled_rendering.clone()).unwrap_or_else(|| self.template.rendering(self.cluster))
    }

    /// The hub's copy, if it is synced.
    pub fn copy(&self) -> Option<&Observed> {
        self.present().filter(|copy| self.is_ours(copy))
    }

    pub fn is_synced(&self) -> bool {
        self.why_not_synced().is_none()
    }

    pub fn is_starting(&self) -> bool {
        matches!(self.why_not_synced(), Some(NotSynced::Starting))
    }

    pub fn is_lost(&self) -> bool {
        matches!(self.why_not_synced(), Some(NotSynced::Lost(_)))
    }

    pub fn can_take_a_copy(&self) -> bool {
        self.is_synced() && !matches!(self.seen.cache_state, CacheState::NotServed)
    }

    /// Data does not move. Nobody knows what a Namespace holds, or a copy that cannot be rendered.
    pub fn may_fail_over(&self, fleet: &Fleet) -> bool {
        let spec = self.input.spec;
        let given = || Renderer::new(spec, fleet, self.input.record).rendering(self.cluster);
        let is_stateless = |it: Rendered| it.is_ok_and(|it| !has_volume_claims(&it.body()));
        let has_claims = self.last_seen().is_some_and(|copy| copy.facts.uses_claims)
            || (spec.acts_as_one && self.has_claims_in_any_revision());
        spec.constraints.allow_data_loss
            || (!spec.is_namespace()
                && !has_claims
                && is_stateless(given().or_else(|_| spec.rendering(self.cluster))))
    }

    fn has_claims_in_any_revision(&self) -> bool {
        let spec = self.input.spec;
        self.input.context.contains_data
            || spec
                .revisions()
                .any(|(_, it)| it.may_have_claims(self.cluster))
    }

    /// With no placement to go by, a copy is neither written nor removed, but stays on record.
    fn leave(&self) -> Outcome {
        let kept = match (self.why_not_synced(), self.present()) {
            (Some(_), _) => self.may_hold(),
            (None, Some(copy)) => self.is_ours(copy),
            (None, None) => self.finished().is_some(),
        };
        let message = "any copy here is left as it is until the placement can be worked out";
        match kept {
            true => (None, State::blocked(ClusterCode::PlacementUnknown, message)),
            false => (None, State::Gone),
        }
    }

    fn why_not_synced(&self) -> Option<NotSynced> {
        let lost = |code, message: String| {
            Some(NotSynced::Lost(Problem::new(code, message).passing(true)))
        };
        match (&self.cluster.readiness, self.seen.cache_state) {
            (Readiness::NotReady(cause), _) => lost(
                ClusterCode::ClusterNotReady,
                format!("the cluster is not ready: {cause}"),
            ),
            (Readiness::Unknown, _) | (_, CacheState::Syncing) => Some(NotSynced::Starting),
            (_, CacheState::Interrupted) => Some(NotSynced::Interrupted),
            (_, CacheState::Unreadable(cause)) => lost(
                ClusterCode::CachedRetrievalFailed,
                format!("cannot list {}: {cause}", self.template.target().resource),
            ),
            _ => None,
        }
    }

    fn present(&self) -> Option<&Observed> {
        match (&self.cluster.readiness, self.seen.cache_state) {
            (Readiness::Ready, CacheState::Present(copy)) => Some(copy),
            _ => None,
        }
    }

    fn is_ours(&self, copy: &Observed) -> bool {
        copy.is_managed_by(&self.input.marks.hub)
    }

    /// Whether `copy` was written for this very object, rather than an earlier one of its name.
    fn is_owned(&self, copy: &Observed) -> bool {
        copy.is_owned_by(&self.input.marks.owner)
    }

    fn is_hub_namespace(&self, copy: &Observed) -> bool {
        self.input.hub_namespace == Some(copy.version.uid())
    }

    /// Whether there is reason to think that a cluster which shows no copy has one.
    pub fn may_hold(&self) -> bool {
        self.recorded.is_some() || self.seen.written || self.last_seen().is_some()
    }

    /// The hub's copy as it was last seen, even if it is not synced or gone.
    fn last_seen(&self) -> Option<&Observed> {
        let object = match self.seen.cache_state {
            CacheState::Present(copy) => Some(copy),
            _ => self.seen.departed,
        };
        object.filter(|copy| self.is_ours(copy))
    }
}

fn look() -> Outcome {
    let state = State::Unknown("waiting for the cluster's answer");
    (Some(Action::Read), state)
}
