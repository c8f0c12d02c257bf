//! What a workload's status says for `/scale`, and of its autoscaler.

use fedhub_api::federated::{FederatedStatus, Split};

use crate::Name;

/// Stands for a count that was not given.
const NONE: i64 = -1;

/// What a plan knows of how its workload is scaled.
#[derive(Clone, Debug, Default)]
pub struct Scaling {
    /// For a federated object, what `/scale` reads and writes.
    pub(crate) template: Option<TemplateScale>,
    /// The autoscaled total and its rules, in words.
    pub(crate) autoscaling: Option<String>,
    /// Why that total cannot fall.
    pub(crate) impairment: Option<String>,
}

/// A template's `spec.replicas`, and the label selector of its Pods.
#[derive(Clone, Debug, Default)]
pub(crate) struct TemplateScale {
    pub replicas: Option<i64>,
    pub selector: Option<Name>,
}

impl Scaling {
    pub(super) fn complete(&self, status: &mut FederatedStatus, stored: &FederatedStatus) {
        status.autoscaling.clone_from(&self.autoscaling);
        let Some(template) = &self.template else {
            return;
        };
        status.selector = template.selector.as_deref().map(str::to_owned);
        if split(status).is_some() {
            let first = superseded(stored.superseded_replicas, template.replicas);
            status.superseded_replicas = Some(first);
        }
    }

    /// Says so if the template's count has been changed since a split superseded it.
    pub(super) fn why_superseded(&self, status: &FederatedStatus) -> Option<String> {
        let given = self.template.as_ref()?.replicas;
        let by = match split(status)?.preference {
            Some(_) => "its ReplicaSchedulingPreference sets the replicas; scale that instead",
            None => {
                "the split of a deleted ReplicaSchedulingPreference still sets the replicas; edit \
                 the placement to end that split"
            }
        };
        say_superseded(
            "spec.template.spec.replicas",
            given,
            status.superseded_replicas?,
            by,
        )
    }
}

fn split(status: &FederatedStatus) -> Option<&Split> {
    status.schedule.as_ref()?.split.as_ref()
}

/// The count to remember as the one that was superseded. Taking it out of the spec starts afresh.
pub(crate) fn superseded(stored: Option<i64>, given: Option<i64>) -> i64 {
    given.map_or(NONE, |given| stored.unwrap_or(given))
}

/// The message for a `field` that has been scaled from `first` to no effect.
pub(crate) fn say_superseded(
    field: &str,
    given: Option<i64>,
    first: i64,
    cause: &str,
) -> Option<String> {
    let given = given.filter(|given| *given != first)?;
    let undo = match first {
        NONE => "remove it".to_owned(),
        _ => format!("set it back to {first}"),
    };
    Some(format!(
        "{field} is now {given}, which has no effect, since {cause}. To clear this, {undo}"
    ))
}
