//! The one gate that every member write passes, and that can hold it.

use fedhub_api::federated::ClusterCode;
use fedhub_plan::{Action, Brake, Choice, Name, ObjectKey, Observations, Plan, Sight, State, Step};
use fedhub_view::deployable::HUB_CLUSTER;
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
    pub brake: &'a Brake,
    /// Whether the brake has reviewed every removal, and each hold is in its cluster's status.
    pub holds_are_stored: bool,
    /// Whether the brake has yet to see all that one change removes.
    pub is_gathering: bool,
    /// Whether some of the hub's objects have yet to be listed.
    pub is_loading: bool,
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
    /// Whether a workload is held for the sake of what it needs.
    pub needs: bool,
    /// Whether something is held until all the hub's objects are listed.
    pub lists: bool,
    /// Whether a removal is held until the brake has seen the whole change.
    pub gathering: bool,
}

impl Gate<'_> {
    /// Takes out of `plan` every write that may not go now. `finding` is the last confirmation.
    pub fn screen(&self, source: &dyn Source, plan: &mut Plan, finding: Option<&Finding>) -> Wants {
        let mut wants = Wants::default();
        for step in &mut plan.steps {
            if let Some(state) = self
                .anothers(source, step, plan.deleting)
                .or_else(|| self.brake(step, &mut wants))
                .or_else(|| unstored(step).filter(|_| plan.is_unstored))
            {
                step.hold(state);
            }
        }

        if !plan.deleting && !plan.steps.iter().any(Step::writes) {
            return wants;
        }
        let grounds = source.grounds(self.view);

        let is_moving = !plan.deleting && self.is_moving(plan);
        let kept = self.kept_uids(plan);
        for step in plan.steps.iter_mut().filter(|step| step.writes()) {
            let hold = (self.view.pause(&grounds, step))
                .or_else(|| self.order(step))
                .or_else(|| {
                    unlisted(step)
                        .filter(|_| self.is_loading && !plan.deleting)
                        .inspect(|_| wants.lists = true)
                })
                .or_else(|| {
                    self.view
                        .hold_for_needs(step, self.seen)
                        .inspect(|_| wants.needs = true)
                })
                .or_else(|| self.other_owner(source, step))
                .or_else(|| self.alias(step, &kept))
                .or_else(|| last_copy(step).filter(|_| is_moving))
                .or_else(|| {
                    (self
                        .view
                        .hold_for_contents(source.meta(), step, self.seen, self.brake))
                    .inspect(|_| wants.contents = true)
                });
            if let Some(state) = hold {
                step.hold(state);
            }
        }

        let removals = plan.steps.iter().filter(|step| step.removes());
        let clusters: Vec<_> = (removals.map(|step| &step.cluster))
            .filter_map(|cluster| self.view.ground(&kinds::CLUSTER, cluster))
            .collect();
        wants.removes = !clusters.is_empty() || (plan.deleting && !plan.is_finished());
        if wants.removes {
            let premises =
                self.premises(source, grounds.into_iter().chain(clusters), plan.deleting);
            if let Some(state) = doubt(&premises, finding) {
                let removals = plan.steps.iter_mut().filter(|step| step.removes());
                removals.for_each(|step| step.hold(state.clone()));
                wants.confirmation = Some(premises);
            }
        }
        wants
    }

    fn brake(&self, step: &Step, wants: &mut Wants) -> Option<State> {
        let stake = step.stake.filter(|_| self.brake.is_on())?;
        let waits = |message| Some(State::working(ClusterCode::WaitingForRemoval, message));
        match self.brake.hold(step) {
            Some(held) if stake.is_shown => Some(held),
            // Once it shows as held, it no longer counts with the rest of its change.
            hold if self.is_gathering && (hold.is_some() || step.removes()) => {
                wants.gathering = true;
                waits("waiting to see what else the same change removes")
            }
            Some(held) if self.holds_are_stored => Some(held),
            Some(_) => waits("the removal is held, which has yet to be stored"),
            None => None,
        }
    }

    fn order(&self, step: &Step) -> Option<State> {
        let first = step
            .after
            .as_ref()
            .filter(|first| (self.is_awaited)(first, &step.cluster))?;
        let message = format!(
            "waiting for Namespace {:?} to reach the cluster",
            first.name
        );
        Some(State::working(ClusterCode::Pending, message))
    }

    /// The copies that the plan wants in the hub's own cluster, or in a member beside that.
    fn kept_uids(&self, plan: &Plan) -> Vec<Name> {
        let has_hub = !plan.deleting && plan.steps.iter().any(|step| *step.cluster == *HUB_CLUSTER);
        let selected = plan
            .steps
            .iter()
            .filter(|step| has_hub && step.choice.is_selected());
        selected
            .filter_map(|step| self.uid(step).cloned())
            .collect()
    }

    /// The hub can also be a member, and then one copy shows under two names.
    fn alias(&self, step: &Step, kept: &[Name]) -> Option<State> {
        (step.removes() && kept.contains(self.uid(step)?)).then_some(State::Gone)
    }

    fn uid(&self, step: &Step) -> Option<&Name> {
        match self.seen.observe(&step.cluster, &step.object).sight {
            Sight::Present(copy) => Some(&copy.version.uid),
            _ => None,
        }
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

    /// A copy that another owner wrote is not this one's to remove, nor to report as left over.
    fn anothers(&self, source: &dyn Source, step: &Step, deleting: bool) -> Option<State> {
        let owners = self.claims.owners(&step.object);
        let may_want = step.choice.is_selected() || step.choice == Choice::Undecided;
        if (may_want && !deleting) || owners.len() < 2 {
            return None;
        }
        let Sight::Present(copy) = self.seen.observe(&step.cluster, &step.object).sight else {
            return None;
        };
        let mut others = owners.iter().filter_map(|owner| self.view.meta(owner));
        (others.any(|other| other.uid != source.meta().uid && copy.is_owned_by(&other.uid)))
            .then_some(State::Gone)
    }

    /// A copy stays while any of its owners wants it, and is then no longer this one's concern.
    fn other_owner(&self, source: &dyn Source, step: &Step) -> Option<State> {
        step.removes().then_some(())?;
        let owners = self.claims.owners(&step.object).iter();
        let mut others = (owners.filter_map(|owner| source::find(self.view, owner)))
            .filter(|other| other.meta().uid != source.meta().uid);
        let keeps = |theirs: &Step| {
            theirs.cluster == step.cluster && theirs.object == step.object && theirs.keeps_copy()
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

/// A crash must not make the hub forget a decision that it has acted on.
fn unstored(step: &Step) -> Option<State> {
    let code = match step.action.as_ref()?.is_removal() {
        true => ClusterCode::WaitingForRemoval,
        false => ClusterCode::Pending,
    };
    Some(State::working(
        code,
        "the decision has yet to be carried out",
    ))
}

/// An object that is not listed yet may need this copy, be needed by it, or trip the brake.
fn unlisted(step: &Step) -> Option<State> {
    (step.action.as_ref()?.is_removal() || !step.needs.is_empty())
        .then_some(State::Unknown("waiting for the hub's objects to be listed"))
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
