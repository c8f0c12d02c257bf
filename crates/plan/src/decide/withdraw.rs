//! A cluster that should not hold the copy: delete it, let it go, or hold back.

use fedhub_api::federated::ClusterCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::DeleteOptions;
use serde_json::Value;

use super::{Blind, Case, Decision, look};
use crate::deletion::options_for;
use crate::{Action, Choice, Deletion, Observed, Problem, Sight, Stake, State, pods};

const GONE: Decision = (None, State::Gone);

impl Case<'_> {
    pub(super) fn withdraw_deselected(&self) -> Decision {
        match self.blindness() {
            Some(blind) if self.may_hold() => (None, may_still_hold(blind)),
            Some(_) => GONE,
            None => self.with_copy(self.may_hold(), |copy| {
                // An edit that breaks the template while it moves the object must not take away
                // the last good copy.
                match self.input.blueprint.template_problem() {
                    Some(problem) if !copy.is_terminating() => {
                        let message = format!("the copy is kept for now: {}", problem.message);
                        let kept = Problem::new(problem.code, message);
                        (None, State::Blocked(kept.passing(problem.may_pass)))
                    }
                    _ if !self.needed_by.is_empty()
                        && !self.is_left_with_workload()
                        && !copy.is_terminating() =>
                    {
                        let message = format!(
                            "the copy stays while {} may use it",
                            self.needed_by.join(", ")
                        );
                        (
                            None,
                            State::working(ClusterCode::WaitingForRemoval, message),
                        )
                    }
                    _ if self.leaves_copy_behind() => release(copy),
                    _ => self.remove(copy, &DeleteOptions::default()),
                }
            }),
        }
    }

    pub(super) fn withdraw_for(&self, deletion: &Deletion) -> Decision {
        let expected = self.may_hold() || self.choice.is_selected();
        let overdue = matches!(deletion.deadline, Ok(Some(deadline)) if deadline <= self.now);
        match (self.blindness(), &deletion.deadline) {
            // The record can lag a write that a crash followed, so one first look is awaited.
            (Some(Blind::Starting), _) => (None, Blind::Starting.state()),
            (Some(_), _) if !expected || overdue => GONE,
            (Some(Blind::Lost(_)), _) if deletion.orphan => GONE,
            (Some(Blind::Lost(problem)), Err(invalid)) => {
                let message = format!("{}; {invalid}", problem.message);
                (None, State::blocked(problem.code, message))
            }
            (Some(blind), _) => (None, may_still_hold(blind)),
            (None, _) => self.with_copy(expected, |copy| match &deletion.options {
                _ if deletion.orphan || self.input.context.shelters_orphans => release(copy),
                Ok(options) => self.remove(copy, options),
                Err(cause) => (None, State::blocked(ClusterCode::DeletionFailed, cause)),
            }),
        }
    }

    fn leaves_copy_behind(&self) -> bool {
        self.input.blueprint.orphans_on_deselect()
            || self.input.context.shelters_orphans
            || self.is_left_with_workload()
    }

    /// A claim is kept too, but letting it go would only have its Namespace take the data along.
    fn is_left_with_workload(&self) -> bool {
        self.kept && !self.input.blueprint.target().is(pods::CLAIMS)
    }

    /// Whether the object's author, and no change to the cluster, made its labels or taints unfit.
    /// A removal that is held stays so through later edits.
    pub(super) fn is_deselected_by_edit(&self) -> bool {
        let recorded = self.recorded;
        match self.choice {
            _ if self.is_held() => false,
            Choice::NotMatched | Choice::Evicted | Choice::NotChosen if self.is_edited => true,
            // It only ever followed a workload there.
            Choice::NotMatched
                if recorded.is_some_and(|entry| {
                    !entry.needed_by.is_empty() && !self.input.blueprint.target().is(pods::CLAIMS)
                }) =>
            {
                true
            }
            Choice::NotMatched | Choice::Evicted | Choice::Undecided | Choice::NotChosen => {
                recorded.is_some_and(|entry| entry.deselected_by_edit)
            }
            _ => false,
        }
    }

    /// What the brake needs to know, if the copy is to be deleted although nobody asked for that.
    pub fn stake(&self) -> Option<Stake> {
        use Choice::{Evicted, NotMatched, OutsideNamespace};
        // The hub's own choices are not braked, but only a failover that was allowed to may lose data.
        let is_unasked = (matches!(self.choice, NotMatched | Evicted | OutsideNamespace)
            || (self.choice == Choice::NotChosen && self.would_lose_data()))
            && self.input.deletion.is_none()
            && !self.is_deselected_by_edit()
            && !self.leaves_copy_behind()
            && !self.is_approved;
        let is_there = || match self.is_in_sight() {
            true => (self.copy()).is_some_and(|it| {
                self.is_owned(it) && !it.is_terminating() && !self.is_hub_namespace(it)
            }),
            false => self.may_hold(),
        };
        (is_unasked && is_there()).then(|| Stake {
            is_precious: self.takes_data_along(),
            is_shown: self.is_held(),
        })
    }

    /// Whether data would go with the copy, and the placement does not allow that.
    pub fn would_lose_data(&self) -> bool {
        self.takes_data_along() && !self.input.blueprint.constraints.allow_data_loss
    }

    fn takes_data_along(&self) -> bool {
        let target = self.input.blueprint.target();
        // A StatefulSet's claims go with its Namespace, or with itself if it says so.
        let loses_claims = |workload: &Value| {
            let retention = &workload["spec"]["persistentVolumeClaimRetentionPolicy"];
            pods::makes_claims(workload)
                && (self.choice == Choice::OutsideNamespace || retention["whenDeleted"] == "Delete")
        };
        target.is(pods::CLAIMS)
            || target.is("customresourcedefinitions.apiextensions.k8s.io")
            || self
                .rendering()
                .is_ok_and(|rendering| loses_claims(&rendering.body()))
    }

    /// Decides by `then` if the cluster has a copy of ours. Where one is `expected`, only a
    /// direct read proves that there is none: the watch may not have caught up with a create.
    fn with_copy(&self, expected: bool, then: impl FnOnce(&Observed) -> Decision) -> Decision {
        match self.seen.sight {
            Sight::Present(copy) if self.is_ours(copy) => then(copy),
            Sight::Unlisted if expected => look(),
            _ => GONE,
        }
    }

    fn remove(&self, copy: &Observed, options: &DeleteOptions) -> Decision {
        if self.is_hub_namespace(copy) {
            return release(copy);
        }
        if copy.is_terminating() {
            let message = "the copy is terminating; its finalizers or dependents are awaited";
            return (
                None,
                State::working(ClusterCode::WaitingForRemoval, message),
            );
        }
        if !self.may_delete(copy) {
            let message = format!(
                "the copy was made for an earlier object of this name, as after a restore; \
                 `fedhub approve {}` deletes it",
                self.cluster.name
            );
            return (None, State::blocked(ClusterCode::RemovalHeld, message));
        }
        match options_for(options, &copy.version) {
            Ok(options) => (
                Some(Action::Delete(Box::new(options))),
                State::working(
                    ClusterCode::WaitingForRemoval,
                    "the copy has yet to be deleted",
                ),
            ),
            Err(cause) => (None, State::blocked(ClusterCode::DeletionFailed, cause)),
        }
    }

    /// A restore deletes nothing: a copy that this object never wrote goes only if the object,
    /// now being deleted, selects its cluster, or on approval.
    fn may_delete(&self, copy: &Observed) -> bool {
        let selected = match (self.choice, self.input.blueprint.placement()) {
            (Choice::Undecided, Ok(own)) => own.choose(self.cluster).is_selected(),
            (choice, _) => choice.is_selected(),
        };
        selected || self.is_owned(copy) || self.is_approved
    }
}

fn release(copy: &Observed) -> Decision {
    if copy.is_terminating() {
        return GONE;
    }
    let message = "the copy has yet to be unlabelled";
    (
        Some(Action::Release(copy.version.clone())),
        State::working(ClusterCode::WaitingForRemoval, message),
    )
}

fn may_still_hold(blind: Blind) -> State {
    match blind {
        Blind::Lost(Problem { code, message, .. }) => {
            State::blocked(code, format!("it may still hold a copy, and {message}"))
        }
        passing => passing.state(),
    }
}
