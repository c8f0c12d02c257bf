//! What workloads need beside them, and where.

use std::collections::{BTreeMap, BTreeSet};

use fedhub_api::federated::{Health, OnDeselect};

use crate::decide::Case;
use crate::{Blueprint, Cluster, Input, Name, ObjectKey, State, Step, pods};

/// How much a workload's naming an object counts in one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pull {
    /// The object may pass a cordon, if its own placement selects the cluster.
    Uses,
    /// The object goes there whatever its own placement says.
    Brings,
}

/// What one workload's plan asks of other objects.
#[derive(Debug, Default, PartialEq)]
pub struct Footprint {
    pulls: BTreeMap<ObjectKey, BTreeMap<Name, Pull>>,
    /// Where an evacuation has moved it, with the labels of its Pods there.
    moved: BTreeMap<Name, BTreeMap<String, String>>,
    /// Where it is changing or leaving, so that Pods may still use what it no longer names.
    unsettled: BTreeSet<Name>,
    orphans: bool,
    /// Whether the workload has since missed a plan, which might have taken it elsewhere.
    pub is_outdated: bool,
}

impl Footprint {
    /// Whether this object's plan could have a footprint, or has had one.
    pub(crate) fn applies(input: &Input<'_>) -> bool {
        input.blueprint.key().namespace.is_some() && input.blueprint.has_pods()
    }

    /// Takes in the decision for one cluster, and says what must be there before its write.
    pub(crate) fn add(&mut self, case: &Case<'_>, step: &mut Step) {
        let (input, cluster) = (case.input, &case.cluster.name);
        let is_running = step.state == State::Done && step.health() == Health::Healthy;
        if !is_running && step.state != State::Gone {
            self.unsettled.insert(cluster.clone());
        }
        self.orphans = input.blueprint.on_deselect == OnDeselect::Orphan || input.context.orphans;
        let is_moved = case.was_moved_here();
        let pull = match input.blueprint.with_dependencies || is_moved {
            true => Pull::Brings,
            false if case.cluster.taints.is_empty() => return,
            false => Pull::Uses,
        };
        let is_wanted = case.choice.is_selected() && input.deletion.is_none();
        let Some(rendering) = case.rendering().ok().filter(|_| is_wanted) else {
            return;
        };
        let is_new = case.copy().is_none_or(|copy| !copy.carries(&rendering));
        let body = rendering.body();
        for (resource, name) in pods::references(&body) {
            let key = ObjectKey::new(&resource.into(), step.object.namespace.as_deref(), name);
            if pull == Pull::Brings && is_new {
                step.needs.push(key.clone());
            }
            self.pulls
                .entry(key)
                .or_default()
                .insert(cluster.clone(), pull);
        }
        if is_moved {
            self.moved.insert(cluster.clone(), pods::labels(&body));
        }
    }

    /// The objects that it names.
    pub fn dependencies(&self) -> impl Iterator<Item = &ObjectKey> {
        self.pulls.keys()
    }

    /// Whether the Services that select its Pods are to follow it.
    pub fn takes_services(&self) -> bool {
        !self.moved.is_empty()
    }
}

/// A workload that needs an object, or did when the object's status was written.
pub struct Leader<'a> {
    /// Its resource and name, as `neededBy` gives them.
    pub name: String,
    /// `None` if it has yet to be planned, or its type is out of sight.
    pub footprint: Option<&'a Footprint>,
}

impl Leader<'_> {
    pub(crate) fn pull(&self, object: &Blueprint, cluster: &Cluster) -> Option<Pull> {
        let footprint = self.footprint?;
        if !object.target().is("services") {
            return footprint
                .pulls
                .get(object.key())?
                .get(&cluster.name)
                .copied();
        }
        let labels = footprint.moved.get(&cluster.name)?;
        let service = object.rendering(cluster).ok()?.body();
        let selector = service["spec"]["selector"].as_object()?;
        let matches = |(key, value): (&String, &serde_json::Value)| {
            labels.get(key).is_some_and(|label| value == label.as_str())
        };
        (!selector.is_empty() && selector.iter().all(matches)).then_some(Pull::Brings)
    }

    pub(crate) fn is_unsettled_in(&self, cluster: &Cluster) -> bool {
        self.footprint
            .is_none_or(|it| it.unsettled.contains(&cluster.name))
    }

    pub(crate) fn is_current(&self) -> bool {
        self.footprint.is_some_and(|it| !it.is_outdated)
    }

    pub(crate) fn orphans(&self) -> bool {
        self.footprint.is_some_and(|footprint| footprint.orphans)
    }
}
