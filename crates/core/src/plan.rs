//! The planner's output.

use std::collections::BTreeSet;
use std::sync::Arc;

use fedhub_api::federated::Released;
use jiff::Timestamp;

use crate::{Choice, Decisions, Dependencies, Kind, Name, ObjectKey, RoomUse, State, Step};

/// Everything decided for one hub object.
#[derive(Debug, Default)]
pub struct Plan {
    /// One for each copy that a cluster should, does or may hold, sorted by cluster and then by copy.
    pub steps: Vec<Step>,
    /// The condition's reason and message when there is no placement to carry out.
    pub halted: Option<(&'static str, String)>,
    /// Names in the spec that no cluster has.
    pub unknown_clusters: Vec<String>,
    /// Whether the placement is an empty list, so that having no copy is what was asked for.
    pub wants_nothing: bool,
    /// Whether the FederatedNamespace rules out a cluster that the object selects.
    pub outside_namespace: bool,
    /// Why Pods that are wanted cannot be placed, if they cannot.
    pub no_room: Option<String>,
    /// Whether the copies have replicas to add up.
    pub is_workload: bool,
    /// Whether the object is being deleted.
    pub deleting: bool,
    /// When to plan again if nothing has happened by then.
    pub wake_at: Option<Timestamp>,
    /// What decided for each of the spec's clusters, in their order.
    pub choices: Vec<Choice>,
    /// The decisions to store.
    pub record: Decisions,
    /// The clusters where the status shows the copy as released, and that are still not selected.
    pub released: Vec<Released>,
    /// Whether the steps rest on a decision that the status does not have yet.
    pub is_unstored: bool,
    /// For a workload, what it asks of other objects.
    pub dependencies: Option<Dependencies>,
    /// How it depends on the room in members.
    pub room: RoomUse,
    /// The clusters whose unschedulable Pods it needs to know of, with the Pods' selector.
    pub pod_watches: Vec<(Name, String)>,
    /// Why the copies do not have the template's name, if they do not.
    pub ignored_name: Option<String>,
    /// Which selected objects do not get the fleet's status, and why.
    pub unmirrored: Option<String>,
    /// The name of the copies, if it is not their federated object's.
    pub copy_name: Option<Name>,
    /// What its status says for `/scale`, and of its autoscaler.
    pub scaling: crate::Scaling,
    /// The kinds that have to be watched for it in each cluster, whether or not they are enabled.
    pub member_watches: Vec<(Name, Vec<Arc<Kind>>)>,
}

impl Plan {
    /// Whether it has nothing to say until the hub has seen more, which takes only a moment.
    pub fn is_premature(&self) -> bool {
        matches!(
            self.halted,
            Some((fedhub_api::federated::reasons::SCHEDULING, _))
        )
    }

    /// Whether the object is not ready, whatever its silent clusters will say.
    pub fn disproves_ready(&self) -> bool {
        self.no_room.is_some() || self.steps.iter().any(Step::disproves_ready)
    }

    /// The steps for one cluster.
    pub fn steps_in(&self, cluster: &str) -> &[Step] {
        let start = self.steps.partition_point(|it| &*it.cluster < cluster);
        let end = self.steps.partition_point(|it| &*it.cluster <= cluster);
        self.steps.get(start..end).unwrap_or_default()
    }

    /// The step for one copy.
    pub fn step(&self, cluster: &str, copy: &ObjectKey) -> Option<&Step> {
        let steps = self.steps_in(cluster);
        steps.get(steps.binary_search_by(|step| step.object.cmp(copy)).ok()?)
    }

    /// Whether the object is being deleted and has no copy left to wait for.
    pub fn is_finished(&self) -> bool {
        self.deleting && self.steps.iter().all(|step| step.state == State::Gone)
    }

    /// The clusters whose approval still stands, because their change is neither done nor undone.
    pub fn still_approved(&self) -> BTreeSet<&str> {
        let approved = || self.steps.iter().filter(|step| step.is_approved);
        let selected = approved().filter(|step| step.choice.is_selected());
        let selected = BTreeSet::from_iter(selected.map(|step| &step.cluster));
        let is_leaving = |step: &&Step| match step.choice {
            _ if matches!(step.state, State::Gone | State::Done) => false,
            _ if self.deleting => true,
            choice if choice.is_selected() => step.held_for.is_some(),
            // A binding can keep such a copy beside its wanted ones for ever.
            Choice::Undecided => !selected.contains(&step.cluster),
            _ => true,
        };
        (approved().filter(is_leaving).map(|step| &*step.cluster)).collect()
    }
}
