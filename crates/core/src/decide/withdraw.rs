//! A cluster that should not hold the copy: what the planner knows about removing it.

use std::sync::Arc;

use fedhub_api::federated::ClusterCode;

use super::{ClusterContext, NotSynced, Outcome, look};
use crate::{
    CacheState, Choice, Contents, Data, Deletion, Loss, Observed, Policy, Problem, Removal, State,
    Wanted, pods,
};

const GONE: Outcome = (None, State::Gone);

pub(super) enum Withdrawal {
    /// There is a copy for the removal rule to decide on.
    Pending(Box<Removal>),
    /// There is none, or none yet.
    Nothing(Outcome),
}

impl ClusterContext<'_> {
    pub(super) fn withdraw(&self) -> Withdrawal {
        let deletion = self.input.deletion.as_ref();
        // With no status yet, nothing says whether the namespace was there when the copies were made.
        let is_unreported = self
            .input
            .record
            .observed_generation
            .is_none_or(|seen| seen < 1);
        let was_selected =
            self.choice.is_selected() || (is_unreported && self.choice == Choice::OutsideNamespace);
        let is_expected = self.may_hold() || (deletion.is_some() && was_selected);
        let copy = match (self.why_not_synced(), deletion) {
            (Some(not_synced), Some(deletion)) => {
                return Withdrawal::Nothing(self.while_not_synced(
                    not_synced,
                    deletion,
                    is_expected,
                ));
            }
            (Some(not_synced), None) if is_expected => Err(may_still_hold(not_synced)),
            (Some(_), None) => return Withdrawal::Nothing(GONE),
            (None, _) => match self.seen.cache_state {
                CacheState::Present(copy) if self.is_ours(copy) => Ok(copy),
                // Only a direct read proves that there is none: the watch may lag a create.
                CacheState::Unlisted if is_expected => return Withdrawal::Nothing(look()),
                _ => return Withdrawal::Nothing(GONE),
            },
        };
        let policy = self.policy();
        if copy.as_ref().is_ok_and(|copy| copy.is_terminating()) {
            let message = "the copy is terminating; its finalizers or dependents are awaited";
            return Withdrawal::Nothing(match policy {
                Policy::Orphan => GONE,
                _ => (
                    None,
                    State::working(ClusterCode::WaitingForRemoval, message),
                ),
            });
        }
        let version = copy.map(|copy| copy.version.clone());
        let mut removal = Removal {
            ownership: self.ownership(self.copy()),
            data: self.data(),
            loss: self.loss(),
            wanted: self.wanted(),
            policy,
            is_approved: self.is_approved,
            is_braked: self.is_held(),
            ..Removal::new(&self.cluster.name, version, self.cause())
        };
        if let Some(deletion) = deletion {
            removal.options.clone_from(&deletion.options);
        }
        Withdrawal::Pending(Box::new(removal))
    }

    /// Whether a cluster that cannot be seen still blocks the deletion of the object.
    fn while_not_synced(
        &self,
        not_synced: NotSynced,
        deletion: &Deletion,
        is_expected: bool,
    ) -> Outcome {
        let is_overdue = matches!(deletion.deadline, Ok(Some(deadline)) if deadline <= self.now);
        match (not_synced, &deletion.deadline) {
            // The record can lag a write that a crash followed, so one first look is awaited.
            (NotSynced::Starting, _) => (None, NotSynced::Starting.state()),
            _ if !is_expected || is_overdue => GONE,
            (NotSynced::Lost(_), _) if deletion.orphan => GONE,
            (NotSynced::Lost(problem), Err(invalid)) => {
                let message = format!("{}; {invalid}", problem.message);
                (None, State::blocked(problem.code, message))
            }
            (not_synced, _) => (None, may_still_hold(not_synced)),
        }
    }

    fn policy(&self) -> Policy {
        let (spec, context) = (self.input.spec, &self.input.context);
        let orphans = match &self.input.deletion {
            Some(deletion) => deletion.orphan,
            None if self.is_pruned => false,
            None => spec.orphans_on_deselect() || self.is_left_with_workload(),
        };
        let is_hub_namespace = self.copy().is_some_and(|copy| self.is_hub_namespace(copy));
        if orphans || self.is_kept() || context.shelters_orphans || is_hub_namespace {
            Policy::Orphan
        } else if context.deletes_contents && self.template.target().has_contents() {
            Policy::DeleteContents
        } else {
            Policy::Delete
        }
    }

    /// An override, or a revision other than the spec's, may have given the copy its policy.
    pub(super) fn is_kept(&self) -> bool {
        // No write can take the policy off a Job whose spec changes, so its new rendering decides.
        if self.is_replaced {
            return false;
        }
        self.template.is_kept
            || (self.input.spec.acts_as_one && self.last_seen().is_some_and(|it| it.facts.is_kept))
    }

    /// A claim is kept too, but it goes by the brake.
    fn is_left_with_workload(&self) -> bool {
        self.kept && !self.template.target().is(pods::CLAIMS)
    }

    /// What the planner knows to want the copy. Whether anything else does is for the view to say.
    fn wanted(&self) -> Wanted {
        if self.input.deletion.is_some() {
            return Wanted::Unknown;
        }
        // An edit that breaks the template while it moves the object must not take away the last
        // good copy.
        if let Some(problem) = self.template.problem() {
            let message = format!("the copy is kept for now: {}", problem.message);
            let kept = Problem::new(problem.code, message).passing(problem.may_pass);
            return Wanted::ForNow(State::Blocked(kept));
        }
        if !self.needed_by.is_empty() && !self.is_left_with_workload() {
            let message = format!(
                "the copy stays while {} may use it",
                self.needed_by.join(", ")
            );
            return Wanted::ForNow(State::working(ClusterCode::WaitingForRemoval, message));
        }
        Wanted::Unknown
    }

    /// Whether the cluster is no longer selected, but keeps its place and its share until a person
    /// decides. A replacement would start without the data, and be deleted if the change is undone.
    pub fn keeps_its_place(&self) -> bool {
        if self.choice.is_selected() || !self.may_hold() {
            return false;
        }
        let Withdrawal::Pending(removal) = self.withdraw() else {
            return false;
        };
        let is_doubted = !self.is_approved && self.mistake.is_some();
        is_doubted || (removal.pending_removal().is_some() && self.would_lose_data())
    }

    /// Whether data would go with the copy, and the placement does not allow that.
    pub fn would_lose_data(&self) -> bool {
        let is_stateful_set = self.template.target().is(pods::STATEFUL_SETS);
        let has_data = match self.data() {
            Data::Unknown => is_stateful_set,
            known => known == Data::Present,
        };
        (has_data || self.input.context.contains_data)
            && !self.input.spec.constraints.allow_data_loss
    }

    pub(super) fn may_hold_data(&self, copy: &Observed) -> bool {
        let target = self.template.target();
        crate::is_data(&target.resource)
            || copy.facts.makes_claims
            || target.is_custom()
            || self.input.context.deletes_contents
    }

    /// By the kind and by what the member has. The template says nothing about the copy that exists.
    fn data(&self) -> Data {
        let target = self.template.target();
        if crate::is_data(&target.resource) || self.policy() == Policy::DeleteContents {
            return Data::Present;
        }
        if !target.is(pods::STATEFUL_SETS) && !target.is_custom() {
            return Data::None;
        }
        match self.last_seen() {
            Some(copy) if copy.facts.makes_claims => Data::Present,
            Some(copy) if target.is_custom() => match self.contents_of(copy) {
                None => Data::Unknown,
                Some(contents) if contents.obstacle.is_some() => Data::Present,
                Some(_) => Data::None,
            },
            Some(_) => Data::None,
            None if self.is_synced() => Data::None,
            None if self.is_lost() && !target.is_custom() => Data::Present,
            None => Data::Unknown,
        }
    }

    /// What the member has said would go with `copy`, if it has been asked.
    fn contents_of(&self, copy: &Observed) -> Option<&Arc<Contents>> {
        (self.seen.contents).filter(|contents| *contents.uid == *copy.version.uid())
    }

    fn loss(&self) -> Loss {
        if !self.template.target().has_contents() {
            return Loss::Dependents;
        }
        let Some(copy) = self.copy() else {
            return Loss::Unknown;
        };
        if !copy.facts.is_created {
            return Loss::OthersObjects(Loss::NOT_CREATED.to_owned());
        }
        self.contents_of(copy).map_or(Loss::Unknown, Loss::of)
    }
}

fn may_still_hold(not_synced: NotSynced) -> State {
    match not_synced {
        NotSynced::Lost(Problem { code, message, .. }) => {
            State::blocked(code, format!("it may still hold a copy, and {message}"))
        }
        passing => passing.state(),
    }
}
