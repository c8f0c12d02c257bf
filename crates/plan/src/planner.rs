//! Which clusters are concerned with an object, and what is decided for each.

use std::collections::{BTreeSet, HashMap};

use fedhub_api::federated::{FederatedStatus, reasons};
use jiff::Timestamp;

use crate::decide::Case;
use crate::{
    Blueprint, Choice, Cluster, Deletion, Fleet, Marks, Observations, Placement, Plan, shorten,
};

/// One federated object, with everything on the hub that bears on it.
pub struct Input<'a> {
    /// Its spec.
    pub blueprint: &'a Blueprint,
    /// The hub's identity and the object's UID.
    pub marks: Marks,
    /// What its namespace allows.
    pub namespace: NamespaceRule<'a>,
    /// Whether the hub adopts existing objects by default.
    pub adopt: bool,
    /// For a FederatedNamespace, the UID of the hub's own Namespace.
    pub hub_namespace: Option<&'a str>,
    /// Set once it is being deleted.
    pub deletion: Option<Deletion>,
    /// The clusters whose held removal has been approved.
    pub approved: BTreeSet<String>,
    /// Its `metadata.generation`.
    pub generation: i64,
    /// Its last status, which is the record of where copies may be and which Jobs have ended.
    pub record: &'a FederatedStatus,
}

impl Input<'_> {
    /// Why `cluster` is or is not to hold a copy, even if a plan has no step for it.
    pub fn choice(&self, cluster: &Cluster) -> Choice {
        placements(self).map_or(Choice::Undecided, |(own, limit)| {
            choose(own, limit, cluster)
        })
    }
}

/// How an object's namespace limits its placement.
#[derive(Clone, Copy)]
pub enum NamespaceRule<'a> {
    /// Not at all.
    Unlimited,
    /// To what this FederatedNamespace selects.
    Within(&'a Blueprint),
    /// A FederatedNamespace is required, and there is none.
    NotFederated,
}

/// Decides what each member should do about one object.
pub fn plan(input: &Input<'_>, fleet: &Fleet, seen: &dyn Observations, now: Timestamp) -> Plan {
    let placements = placements(input);
    let recorded: HashMap<_, _> = (input.record.clusters.iter())
        .map(|entry| (entry.name.as_str(), entry))
        .collect();
    let steps = fleet.values().filter_map(|cluster| {
        Case {
            input,
            cluster,
            choice: match placements {
                Ok((own, namespace)) => choose(own, namespace, cluster),
                Err(_) => Choice::Undecided,
            },
            recorded: recorded.get(&*cluster.name).copied(),
            seen: seen.observe(&cluster.name, input.blueprint.key()),
            now,
        }
        .decide()
    });
    let mut steps: Vec<_> = steps.collect();
    if input.deletion.is_none() {
        crate::aliases::protect(&mut steps, input.record, seen);
    }
    let deadline = (input.deletion.as_ref()).and_then(|deletion| deletion.deadline.clone().ok()?);
    Plan {
        steps,

        unknown_clusters: unknown_clusters(input.blueprint, fleet),
        wants_nothing: matches!(input.blueprint.placement(), Ok(Placement::Listed(names)) if names.is_empty()),
        outside_namespace: placements.as_ref().is_ok_and(|(own, namespace)| {
            (fleet.values())
                .any(|cluster| choose(own, *namespace, cluster) == Choice::OutsideNamespace)
        }),
        is_workload: crate::health::is_workload(input.blueprint.target()),
        halted: placements.err().filter(|_| input.deletion.is_none()),
        deleting: input.deletion.is_some(),
        wake_at: deadline.filter(|deadline| *deadline > now),
    }
}

/// The object's own placement and its namespace's, or the reason and message for having none.
fn placements<'a>(
    input: &Input<'a>,
) -> Result<(&'a Placement, Option<&'a Placement>), (&'static str, String)> {
    let failed = |message: &str| (reasons::COMPUTE_PLACEMENT_FAILED, shorten(message));
    let own = input.blueprint.placement().map_err(failed)?;
    let name = input.blueprint.key().namespace.as_deref();
    let name = name.unwrap_or_default();
    match input.namespace {
        NamespaceRule::Unlimited => Ok((own, None)),
        NamespaceRule::Within(namespace) => match namespace.placement() {
            Ok(placement) => Ok((own, Some(placement))),
            Err(cause) => Err(failed(&format!("FederatedNamespace {name:?}: {cause}"))),
        },
        NamespaceRule::NotFederated => Err((
            reasons::NAMESPACE_NOT_FEDERATED,
            format!(
                "namespace {name:?} is not federated; create a FederatedNamespace named {name:?} in it"
            ),
        )),
    }
}

fn choose(own: &Placement, namespace: Option<&Placement>, cluster: &Cluster) -> Choice {
    let choice = own.choose(cluster);
    match namespace {
        Some(limit) if choice.is_selected() && !limit.choose(cluster).is_selected() => {
            Choice::OutsideNamespace
        }
        _ => choice,
    }
}

fn unknown_clusters(blueprint: &Blueprint, fleet: &Fleet) -> Vec<String> {
    let placed = blueprint.placement().into_iter().flat_map(Placement::names);
    let named = placed.chain(blueprint.overridden_clusters());
    let unknown: BTreeSet<_> = (named.filter(|name| !fleet.contains_key(name.as_str()))).collect();
    unknown.into_iter().cloned().collect()
}
