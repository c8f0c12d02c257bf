//! What a plan says of one copy.

use std::sync::Arc;

use fedhub_api::federated::{ClusterCode, Health, HoldReason};
use jiff::Timestamp;

use crate::observe::facts::{HealthStatus, RemoteStatus};
use crate::state::UNKNOWN_OUTCOME;
use crate::{
    Action, Choice, Decision, Lookup, Name, ObjectKey, Order, PendingRemoval, Removal, Role, State,
    Write, shorten,
};

/// What is to happen to one copy in one cluster.
#[derive(Clone, Debug)]
pub struct Step {
    /// The cluster.
    pub cluster: Name,
    /// The copy.
    pub object: ObjectKey,
    /// What its template is to the binding.
    pub role: Role,
    /// When it is written or removed, among the binding's copies in the cluster.
    pub order: Order,
    /// Whether it is to leave a cluster that keeps the rest of its application.
    pub is_pruned: bool,
    /// Whether it is a Job that leaves so that one with another spec can be created.
    pub is_replaced: bool,
    /// Whether it is a Job that would be, if another binding did not keep it up.
    pub(crate) is_outdated: bool,
    /// Whether it needs a record of its own, where copies share one.
    pub(crate) has_own_record: bool,
    pub(crate) has_attempts: bool,
    /// Why the cluster is or is not to hold it.
    pub choice: Choice,
    /// The request to make, if any.
    pub action: Option<Action>,
    /// An object that must reach the cluster before `action` is taken.
    pub after: Option<ObjectKey>,
    /// Others that must too, if they are federated.
    pub needs: Vec<ObjectKey>,
    /// Set if the copy is to go. The step has no action until the gate gives it one.
    pub removal: Option<Box<Removal>>,
    /// The write that waits for an approval.
    pub held_write: Option<Box<Write>>,
    /// Why the copy changes only on approval, if that is not the brake.
    pub held_for: Option<HoldReason>,
    /// Why it is released although its author wanted it deleted.
    pub stays_because: Option<String>,
    /// What the status is to remember of the copy.
    pub fingerprint: Option<String>,
    /// Whether the status has that already.
    pub is_recorded: bool,
    pub(crate) is_approved: bool,
    /// The workloads that need the copy here.
    pub needed_by: Vec<String>,
    /// Whether it stays when they have gone.
    pub(crate) kept: bool,
    pub(crate) moved_here: bool,
    /// Whether it is leaving because its own placement was edited.
    pub deselected_by_edit: bool,
    /// Whether it is not ready, whatever the answer that it awaits.
    pub(crate) is_known_unready: bool,
    /// Whether the copy is healthy on the revision that it is to have for now.
    pub(crate) is_working: bool,
    /// The same, if it is an application's, for all its copies in the cluster.
    pub(crate) is_serving: bool,
    /// What to report.
    pub state: State,
    /// How the Job ended here, if it is one and has.
    pub finished: Option<String>,
    /// A hash of the spec that it ended with.
    pub finished_spec: Option<String>,
    /// The rendered fields that the cluster does not store.
    pub(crate) dropped: Option<String>,
    /// The autoscaler that has replaced the rendering's count.
    pub(crate) autoscaler: Option<Name>,
    /// What the member has to be asked about the copy's type.
    pub lookups: Vec<Lookup>,
    pub(crate) remote_status: Option<Arc<RemoteStatus>>,
    /// What the copy says of itself, if it is ours.
    pub(crate) health_status: Option<HealthStatus>,
}

impl Step {
    /// Withholds the action, and reports `state` in its place.
    pub(crate) fn hold(&mut self, state: State) {
        self.action = None;
        self.state = state;
    }

    /// Takes its action and its state from the removal rule, given the facts known so far.
    /// Returns whether all that is missing is the confirmation of the hub's objects.
    pub(crate) fn decide_removal(&mut self) -> bool {
        let Some(removal) = &self.removal else {
            return false;
        };
        let decision = removal.decide();
        let is_unconfirmed = matches!(decision, Decision::Confirm);
        let working = |message| State::working(ClusterCode::WaitingForRemoval, message);
        (self.action, self.state) = match decision {
            Decision::Keep if self.is_replaced => {
                let message =
                    "the Job cannot be replaced, since another hub object wants it as it is";
                (None, State::blocked(ClusterCode::AlreadyExists, message))
            }
            Decision::Keep => (None, State::Gone),
            Decision::NeedsApproval(reason, problem) => {
                self.held_for = reason;
                (None, State::Blocked(problem))
            }
            Decision::Wait(state) => (None, state),
            Decision::Inspect => (
                Some(Action::Inspect),
                working("waiting to hear what would go with the copy"),
            ),
            Decision::Confirm => (
                None,
                working("the removal has yet to be confirmed on the hub"),
            ),
            Decision::Release(seen, reason) => {
                self.stays_because = reason.as_deref().map(shorten);
                let state = working("the copy has yet to be unlabelled");
                (Some(Action::Release(seen)), state)
            }
            Decision::Delete(permit) => (
                Some(Action::Delete(permit)),
                working("the copy has yet to be deleted"),
            ),
        };
        is_unconfirmed
    }

    /// What the brake needs to know, if the copy is to be deleted although nobody asked for that.
    pub fn pending_removal(&self) -> Option<PendingRemoval> {
        self.removal.as_ref()?.pending_removal()
    }

    /// Whether its action changes the member.
    pub fn writes(&self) -> bool {
        self.action.as_ref().is_some_and(Action::is_write)
    }

    /// Whether its action deletes the copy or lets it go.
    pub fn removes(&self) -> bool {
        self.action.as_ref().is_some_and(Action::is_removal)
    }

    /// Whether the copy is wanted, or is left as it is for want of a placement.
    pub fn keeps_copy(&self) -> bool {
        self.choice.is_selected() || (self.choice == Choice::Undecided && self.state != State::Gone)
    }

    /// How the copy is doing on what it should be.
    pub fn health(&self) -> Health {
        health(self).0
    }

    /// Whether the copy is wanted, and is known to be missing, wrong or unhealthy.
    pub(crate) fn disproves_ready(&self) -> bool {
        self.choice.is_selected()
            && match self.state {
                State::Gone => false,
                State::Unknown(_) => self.is_known_unready,
                State::Done => self.health() != Health::Healthy,
                State::Working(_) | State::Blocked(_) => true,
            }
    }

    /// How much it needs attention, among several in one cluster. The lowest needs most.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        let rank = match (&self.state, self.health()) {
            (State::Blocked(it), _)
                if it.code == ClusterCode::RolloutWaiting || it.code == ClusterCode::RolledBack =>
            {
                5
            }
            (_, Health::Degraded) => 0,
            (State::Blocked(_), _) => 1,
            (State::Done | State::Gone, Health::Healthy) => 6,
            (State::Done | State::Gone, _) => 2,
            (State::Working(_), _) => 3,
            (State::Unknown(_), _) => 4,
        };
        (rank, health(self).1.is_none(), self.order)
    }

    /// When the copy comes to count as healthy, if nothing happens before.
    pub(crate) fn health_deadline(&self) -> Option<Timestamp> {
        self.health_status.as_ref()?.excuse.as_ref()?.deadline()
    }

    /// The copy's own status, where that is kept.
    pub fn remote_status(&self) -> Option<&serde_json::Value> {
        self.remote_status.as_ref().map(|status| &status.value)
    }

    /// Why it is not as it should be, or not healthy.
    pub fn trouble(&self) -> Option<&str> {
        match &self.state {
            State::Working(problem) | State::Blocked(problem) => Some(&problem.message),
            State::Unknown(awaited) => Some(awaited),
            State::Done | State::Gone => health(self).1,
        }
    }
}

/// A copy speaks for this generation only once it has been given it.
pub(crate) fn health(step: &Step) -> (Health, Option<&str>) {
    use ClusterCode as Code;
    let own = (step.health_status.as_ref())
        .map(|health_status| (health_status.health, health_status.cause.as_deref()));
    let own_trouble = own.map_or(Some("it has no copy"), |(_, cause)| cause);
    let health = match &step.state {
        State::Done => {
            return own.unwrap_or(match step.finished.as_deref() {
                Some("Failed") => (Health::Degraded, Some("the Job failed")),
                Some(UNKNOWN_OUTCOME) => (
                    Health::Degraded,
                    Some("the Job vanished before the hub saw it end, so its outcome is unknown"),
                ),
                _ => (Health::Healthy, None),
            });
        }
        State::Gone | State::Unknown(_) => Health::Unknown,
        State::Working(_) => Health::Progressing,
        State::Blocked(problem) => match problem.code {
            Code::Drifted | Code::RemovalHeld => return own.unwrap_or((Health::Unknown, None)),
            Code::ClusterNotReady | Code::CachedRetrievalFailed | Code::RetrievalFailed => {
                Health::Unknown
            }
            Code::AlreadyExists | Code::ManagedLabelFalse | Code::ManagedByOtherHub => {
                Health::Unknown
            }
            Code::PlacementUnknown | Code::UpdateHeld => Health::Unknown,
            Code::Paused => Health::Progressing,
            // Not healthy on this generation, but an evacuation asks how its own revision is doing.
            Code::RolledBack => return (Health::Degraded, own_trouble),
            Code::RolloutWaiting => return (Health::Progressing, own_trouble),
            _ if problem.may_pass => Health::Progressing,
            _ => Health::Degraded,
        },
    };
    (health, None)
}
