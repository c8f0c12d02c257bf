//! A Deployable's conditions.

use std::collections::BTreeMap;

use fedhub_api::federated::{Condition, READY, RECONCILING, STALLED, reasons};
use fedhub_api::operations::{DeployerPhase, PerDeployerStatus};
use jiff::Timestamp;

use super::Deployable;

/// The reason of a deployer that the namespace's placement or a taint rules out.
pub(super) const NOT_ELIGIBLE: &str = "NotEligible";
pub(super) const HEALTHY: &str = "Healthy";

pub(super) struct Readiness {
    /// The one condition that is true: `Ready`, `Reconciling` or `Stalled`.
    type_: &'static str,
    reason: String,
    message: String,
}

impl Readiness {
    /// Going by the entries of the deployers that the placement gives.
    pub fn of(deployable: &Deployable, placed: &Entries) -> Self {
        if deployable.meta.is_deleting() {
            return Self::new(RECONCILING, reasons::DELETING, "it is being deleted");
        }
        if let Some(fault) = &deployable.layout.halt {
            return Self::new(unready_in(fault.phase), &fault.reason, &fault.message);
        }
        let is_listed = deployable.layout.is_listed;
        let counted = placed
            .iter()
            .filter(|(_, it)| is_listed || reason(it) != NOT_ELIGIBLE);
        let (ready, unready): (Vec<_>, Vec<_>) = counted.partition(|(_, it)| reason(it) == HEALTHY);
        let summary = format!(
            "{} of {} deployers ready",
            ready.len(),
            ready.len() + unready.len()
        );
        match unready
            .iter()
            .min_by_key(|(_, it)| it.phase != DeployerPhase::Failed)
        {
            None if ready.is_empty() => {
                Self::new(STALLED, "NoDeployers", "the placement selects no deployer")
            }
            None => Self::new(READY, HEALTHY, &summary),
            Some((key, worst)) => {
                let cause = worst.message.as_deref().unwrap_or_default();
                let message = format!("{summary}; {key}: {cause}");
                Self::new(unready_in(worst.phase), reason(worst), &message)
            }
        }
    }

    fn new(type_: &'static str, reason: &str, message: &str) -> Self {
        let (reason, message) = (reason.to_owned(), message.to_owned());
        Self {
            type_,
            reason,
            message,
        }
    }

    /// `Ready`, and while that is false `Reconciling` or `Stalled`.
    pub fn conditions(&self, deployable: &Deployable, now: Timestamp) -> Vec<Condition> {
        let (generation, stored) = (deployable.meta.generation, &deployable.status.conditions);
        let condition = |type_| {
            let finding = (type_ == self.type_, &*self.reason, self.message.clone());
            crate::condition(type_, finding, generation, stored, now)
        };
        match self.type_ {
            READY => vec![condition(READY)],
            other => vec![condition(READY), condition(other)],
        }
    }
}

fn reason(entry: &PerDeployerStatus) -> &str {
    entry.reason.as_deref().unwrap_or_default()
}

fn unready_in(phase: DeployerPhase) -> &'static str {
    match phase {
        DeployerPhase::Failed => STALLED,
        _ => RECONCILING,
    }
}

/// By the deployer's key.
pub(crate) type Entries = BTreeMap<String, PerDeployerStatus>;
