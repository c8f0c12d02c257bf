//! The last step of every plan. The gate holds a write that has to wait, gives the removal rule the
//! facts that the planner lacks, and shows what has come of earlier attempts. Nothing changes a plan
//! once it has passed.

mod confirmation;
mod forecast;
mod review;

pub use self::confirmation::{CheckResult, Precondition, Preconditions};
pub use self::forecast::{DecidedPlan, Forecast};
use fedhub_api::federated::ClusterCode;
use jiff::Timestamp;

use self::review::Review;
use crate::removal::brake::BrakeNews;
use crate::{
    Action, Attempts, Binding, Brake, Budget, InputObject, ObjectKey, Observations, Plan, Problem,
    Removal, State, Step, View, Wanted, kinds,
};

/// What only the running hub knows.
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    /// The hub's objects.
    pub view: &'a View,
    /// What the members hold.
    pub seen: &'a dyn Observations,
    /// Whether this object is still on its way to this cluster.
    pub is_awaited: &'a dyn Fn(&ObjectKey, &str) -> bool,
    /// The brake, which has yet to note this plan.
    pub brake: &'a Brake,
    /// Whether the brake has reviewed every removal, and each hold is in its cluster's status.
    pub holds_are_stored: bool,
    /// Whether the brake has yet to see all that one change removes.
    pub is_gathering: bool,
    /// Whether some of the hub's objects have yet to be listed.
    pub is_loading: bool,
    /// Why some of those that have copies cannot be.
    pub list_failure: Option<&'a str>,
    /// Whether the binding is gone from the API server, so that there is nothing of it to read.
    pub is_tombstone: bool,
    /// The last confirmation of the binding's preconditions.
    pub check_result: Option<&'a CheckResult>,
}

/// What the gate needs before it lets more through.
#[derive(Default)]
pub struct Wants {
    /// Preconditions to be confirmed.
    pub confirmation: Option<Preconditions>,
    /// Whether the plan has a removal or a deletion at all.
    pub removes: bool,
    /// Whether a workload is held for the sake of what it needs.
    pub needs: bool,
    /// Whether a Namespace or a CRD is held for what is in it.
    pub contents: bool,
    /// Whether something is held until all the hub's objects are listed.
    pub lists: bool,
    /// Whether a removal is held until the brake has seen the whole change.
    pub gathering: bool,
}

impl Gate<'_> {
    /// The requests that may go now for `binding`, and what to report; `None` until all that it
    /// depends on has been seen.
    pub fn plan(mut self, binding: &Binding, now: Timestamp) -> Option<(Plan, Wants)> {
        let Self {
            view,
            seen,
            brake,
            is_loading,
            ..
        } = self;
        let mut plan = view.plan(binding, seen, now)?;
        let review = Review {
            view,
            seen,
            brake,
            is_loading,
            now,
        };
        let mut wants = Wants {
            contents: review.complete(binding, &mut plan),
            ..Wants::default()
        };

        let is_busy = |step: &Step| step.action.is_some() || step.removal.is_some();
        if plan.deleting || plan.steps.iter().any(is_busy) {
            let news = brake.difference(&binding.key(), Some(&plan));
            if news == BrakeNews::NewRemoval {
                (self.is_gathering, self.holds_are_stored) = (true, false);
            }
            self.screen(
                binding,
                &mut plan,
                brake.is_stale() || news != BrakeNews::None,
                &mut wants,
            );
        }
        for step in plan.steps.iter_mut().filter(|step| step.has_attempts) {
            if let Some(attempts) = seen.observe(&step.cluster, &step.object).attempts {
                show_attempts(step, attempts);
            }
        }
        Some((plan, wants))
    }

    /// Takes out of `plan` every write that may not go now, and puts in each removal that may.
    fn screen(&self, binding: &Binding, plan: &mut Plan, is_unreviewed: bool, wants: &mut Wants) {
        let input_objects = self.view.input_objects(binding);
        let mut unconfirmed = Vec::new();
        for step in &mut plan.steps {
            if let Some(removal) = &mut step.removal {
                removal.budget = self.budget(removal, is_unreviewed, wants);
                wants.lists |= removal.wanted == Wanted::Unknown;
                if step.decide_removal() {
                    unconfirmed.push(step);
                }
            } else if plan.is_unstored && step.action.is_some() {
                step.hold(unstored(ClusterCode::Pending));
            } else if step.writes()
                && let Some(state) = self.hold(&input_objects, step, wants)
            {
                step.hold(state);
            }
        }
        wants.removes = !unconfirmed.is_empty();
        if wants.removes && !plan.is_unstored {
            let preconditions = self.preconditions(binding, &input_objects, &unconfirmed);
            if !confirm(&preconditions, self.check_result, &mut unconfirmed) {
                wants.confirmation = Some(preconditions);
            }
        } else if plan.deleting && !plan.is_finished() {
            // The deletion of its CRD lets it go, whatever its copies wait for.
            wants.removes = true;
            let preconditions = self.preconditions(binding, &input_objects, &[]);
            if !confirm(&preconditions, self.check_result, &mut []) {
                wants.confirmation = Some(preconditions);
            }
        }
        announce_releases(plan);
    }

    fn budget(&self, removal: &Removal, is_unreviewed: bool, wants: &mut Wants) -> Budget {
        let budget = self.brake.budget(removal);
        if budget == Budget::Off || removal.is_braked || removal.pending_removal().is_none() {
            return budget;
        }
        // Once it shows as held, it no longer counts with the rest of its change.
        if self.is_gathering {
            wants.gathering = true;
            return Budget::Unknown("waiting to see what else the same change removes");
        }
        if !self.holds_are_stored && (budget == Budget::Exceeded || is_unreviewed) {
            return Budget::Unknown("the brake's decision has yet to be stored");
        }
        match self.list_failure {
            Some(cause) if budget == Budget::Within => Budget::NotCounted(cause.to_owned()),
            _ => budget,
        }
    }

    /// What a create or an update shows if it has to wait.
    fn hold(
        &self,
        input_objects: &[InputObject<'_>],
        step: &Step,
        wants: &mut Wants,
    ) -> Option<State> {
        if let Some(paused) = self.view.pause(input_objects, step) {
            return Some(paused);
        }
        if let Some(first) = &step.after
            && (self.is_awaited)(first, &step.cluster)
        {
            let name = &first.name;
            let message = format!("waiting for Namespace {name:?} to reach the cluster");
            return Some(State::working(ClusterCode::Pending, message));
        }
        // What it needs may be among the objects that are not listed yet.
        if self.is_loading && !step.needs.is_empty() {
            wants.lists = true;
            return Some(State::Unknown("waiting for the hub's objects to be listed"));
        }
        let awaited = self.view.hold_for_needs(step, self.seen);
        wants.needs |= awaited.is_some();
        awaited
    }

    fn preconditions(
        &self,
        binding: &Binding,
        input_objects: &[InputObject<'_>],
        removals: &[&mut Step],
    ) -> Preconditions {
        let clusters =
            (removals.iter()).filter_map(|it| self.view.input_object(&kinds::CLUSTER, &it.cluster));
        let stamps = (input_objects.iter().copied().chain(clusters))
            .filter(|(_, meta)| !self.is_tombstone || meta.uid != binding.meta.uid)
            .map(|(kind, meta)| {
                (
                    meta.key(&kind.resource),
                    (kind.clone(), Precondition::Stamp(meta.stamp())),
                )
            });
        let crd = self.view.record_key(&kinds::CRD, &binding.kind().resource);
        let crd = binding
            .meta
            .is_deleting()
            .then(|| (crd, (kinds::CRD.clone(), Precondition::CrdAlive)));
        stamps.chain(crd).collect()
    }
}

/// Decides `removals` again if `check_result` covers `preconditions`, and returns whether it does.
fn confirm(
    preconditions: &Preconditions,
    check_result: Option<&CheckResult>,
    removals: &mut [&mut Step],
) -> bool {
    let is_confirmed = matches!(check_result, Some(CheckResult::Current(held))
        if preconditions.iter().all(|(key, precondition)| held.get(key) == Some(precondition)));
    for step in removals {
        if let Some(removal) = &mut step.removal {
            removal.is_confirmed = is_confirmed;
        }
        step.decide_removal();
        if let Some(CheckResult::Unreadable(cause)) = check_result {
            let message = format!("cannot confirm the removal on the hub: {cause}");
            step.state = State::blocked(ClusterCode::WaitingForRemoval, message);
        }
    }
    is_confirmed
}

/// Once a copy is released, nothing shows that it was there, so the status says why beforehand.
fn announce_releases(plan: &mut Plan) {
    for step in &mut plan.steps {
        if step.stays_because.is_some() && plan.released.iter().all(|it| *it.name != *step.cluster)
        {
            step.hold(unstored(ClusterCode::WaitingForRemoval));
            plan.is_unstored = true;
        }
    }
}

/// A crash must not make the hub forget a decision that it has acted on.
fn unstored(code: ClusterCode) -> State {
    State::working(code, "the hub is about to make this change")
}

/// Makes the step's state tell of the requests that are under way, have failed or keep being undone.
fn show_attempts(step: &mut Step, attempts: Attempts<'_>) {
    let intent = step.action.as_ref().map(Action::intent);
    if attempts.writing.is_some() && matches!(step.state, State::Done | State::Gone) {
        step.state = State::Unknown("waiting for the cluster's answer");
    }
    if let Some((contested, edit)) = attempts.contested
        && (step.state == State::Done || intent.as_ref() == Some(contested))
    {
        let message = match edit {
            Some(edit) => format!(
                "{} keeps changing {}, so the hub now restores it only every few minutes; stop that, or leave \
                 the field to the cluster with spec.ignoreFields",
                edit.author(), edit.paths
            ),
            None => "something in the cluster keeps deleting the copy or its marks, and the hub keeps restoring it".to_owned(),
        };
        step.state =
            State::Blocked(Problem::new(ClusterCode::Drifted, message).passing(edit.is_none()));
    }
    if let Some((_, problem)) = attempts
        .failure
        .filter(|(failed, _)| intent == Some(**failed))
    {
        step.state = State::Blocked(problem.clone());
    }
}
