//! The one gate that every member write passes, and that can hold it.

use fedhub_api::federated::ClusterCode;

use fedhub_plan::{Action, ObjectKey, Observations, Plan, Sight, State, Step};
use fedhub_view::{Ground, View, kinds};
use jiff::Timestamp;

use crate::confirm::{Finding, Premise, Premises};
use crate::paths;
use crate::source::{self, Claims, Source};

pub(crate) struct Gate<'a> {
    pub view: &'a View,
    pub seen: &'a dyn Observations,
    pub claims: &'a Claims,
    /// Whether this object is still on its way to this cluster.
    pub is_awaited: &'a dyn Fn(&ObjectKey, &str) -> bool,
    pub now: Timestamp,
}

/// What the gate needs before it lets more through.
#[derive(Default)]
pub(crate) struct Wants {
    /// Premises to be confirmed.
    pub confirmation: Option<Premises>,
    /// Whether the plan has a removal or a deletion at all.
    pub removes: bool,
    /// Whether a Namespace is held for the sake of what is in it.
    pub contents: bool,
}

impl Gate<'_> {
    /// Takes out of `plan` every write that may not go now. `finding` is the last confirmation.
    pub fn screen(&self, source: &dyn Source, plan: &mut Plan, finding: Option<&Finding>) -> Wants {
        let mut wants = Wants::default();
        let writes = |step: &Step| step.action.as_ref().is_some_and(Action::is_write);
        if !plan.deleting && !plan.steps.iter().any(writes) {
            return wants;
        }
        let grounds = source.grounds(self.view);

        let is_moving = !plan.deleting && self.is_moving(plan);
        for step in plan.steps.iter_mut().filter(|step| writes(step)) {
            let hold = (self.view.pause(&grounds, step))
                .or_else(|| self.order(step))
                .or_else(|| self.other_owner(source, step))
                .or_else(|| last_copy(step).filter(|_| is_moving))
                .or_else(|| {
                    (self.view.hold_for_contents(source.meta(), step, self.seen))
                        .inspect(|_| wants.contents = true)
                });
            if let Some(state) = hold {
                step.hold(state);
            }
        }

        let removes = |step: &Step| step.action.as_ref().is_some_and(Action::is_removal);
        let removals = plan.steps.iter().filter(|step| removes(step));
        let clusters: Vec<_> = (removals.map(|step| &step.cluster))
            .filter_map(|cluster| self.view.ground(&kinds::CLUSTER, cluster))
            .collect();
        wants.removes = !clusters.is_empty() || (plan.deleting && !plan.is_finished());
        if wants.removes {
            let premises =
                self.premises(source, grounds.into_iter().chain(clusters), plan.deleting);
            if let Some(state) = doubt(&premises, finding) {
                let removals = plan.steps.iter_mut().filter(|step| removes(step));
                removals.for_each(|step| step.hold(state.clone()));
                wants.confirmation = Some(premises);
            }
        }
        wants
    }

    fn order(&self, step: &Step) -> Option<State> {
        let first = step.after.as_ref()?;
        let message = format!(
            "waiting for Namespace {:?} to reach the cluster",
            first.name
        );
        (self.is_awaited)(first, &step.cluster)
            .then(|| State::working(ClusterCode::Pending, message))
    }

    /// Whether no selected cluster has the object, and one that can be reached is meant to get it.
    fn is_moving(&self, plan: &Plan) -> bool {
        let selected = || plan.steps.iter().filter(|step| step.choice.is_selected());
        let has_it = |step: &Step| {
            step.state == State::Done
                || matches!(
                    self.seen.observe(&step.cluster, &step.object).sight,
                    Sight::Present(_)
                )
        };
        let is_down = |step: &Step| match &step.state {
            State::Blocked(problem) => problem.code == ClusterCode::ClusterNotReady,
            _ => false,
        };
        !selected().any(has_it) && !selected().all(is_down)
    }

    /// A copy stays while any of its owners wants it, and is then no longer this one's concern.
    fn other_owner(&self, source: &dyn Source, step: &Step) -> Option<State> {
        step.action.as_ref().filter(|action| action.is_removal())?;
        let owners = self.claims.owners(&step.object).iter();
        let mut others = (owners.filter_map(|owner| source::find(self.view, owner)))
            .filter(|other| other.meta().uid != source.meta().uid);
        let keeps = |theirs: &Step| {
            (theirs.cluster == step.cluster && theirs.object == step.object)
                && theirs.choice.is_selected()
        };
        let wanted = others.any(|other| {
            (other.plan(self.view, self.seen, self.now))
                .is_none_or(|plan| !plan.deleting && plan.steps.iter().any(keeps))
        });
        wanted.then_some(State::Gone)
    }

    fn premises<'k>(
        &self,
        source: &dyn Source,
        grounds: impl Iterator<Item = Ground<'k>>,
        deleting: bool,
    ) -> Premises {
        let stamps = grounds
            .map(|(kind, meta)| (paths::hub_object(kind, meta), Premise::Stamp(meta.stamp())));
        let crd = self.view.record_key(&kinds::CRD, &source.kind().resource);
        let crd = deleting.then(|| (paths::object(&kinds::CRD, &crd), Premise::CrdAlive));
        stamps.chain(crd).collect()
    }
}

/// An edit that moves an object and breaks it in one go must not leave it nowhere.
fn last_copy(step: &Step) -> Option<State> {
    let message = "the copy stays until a selected cluster has one";
    matches!(step.action, Some(Action::Delete(_)))
        .then(|| State::working(ClusterCode::WaitingForRemoval, message))
}

/// What removals are to show while `finding` does not cover `premises`.
fn doubt(premises: &Premises, finding: Option<&Finding>) -> Option<State> {
    let code = ClusterCode::WaitingForRemoval;
    match finding {
        Some(Finding::Current(held))
            if (premises.iter()).all(|(path, premise)| held.get(path) == Some(premise)) =>
        {
            None
        }
        Some(Finding::Unreadable(cause)) => {
            let message = format!("cannot confirm the removal on the hub: {cause}");
            Some(State::blocked(code, message))
        }
        _ => Some(State::working(
            code,
            "the removal has yet to be confirmed on the hub",
        )),
    }
}
