//! A cluster that should not hold the copy: delete it, let it go, or hold back.

use fedhub_api::federated::ClusterCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::DeleteOptions;

use super::{Blind, Case, Decision, look};
use crate::deletion::options_for;
use crate::{Action, Choice, Deletion, Observed, Problem, Sight, State};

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
                _ if deletion.orphan => release(copy),
                Ok(options) => self.remove(copy, options),
                Err(cause) => (None, State::blocked(ClusterCode::DeletionFailed, cause)),
            }),
        }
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
        selected || self.is_owned(copy) || self.input.approved.contains(&*self.cluster.name)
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
