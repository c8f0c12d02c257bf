//! What the members hold, going by the hub's objects and their statuses alone.

use std::collections::HashMap;
use std::sync::Arc;

use fedhub_api::federated::ClusterCode as Code;
use fedhub_api::keys::{CREATED_ANNOTATION, HUB_ANNOTATION, MANAGED_LABEL, OWNER_ANNOTATION};
use fedhub_client::clock;
use fedhub_core::{
    Action, Binding, CacheState, Marks, Name, ObjectKey, Observation, Observations, Observed,
    Rendering, State, Step, View,
};
use serde_json::{Value, json};

use crate::preview::Empty;

#[derive(Default)]
pub struct Assumed(HashMap<ObjectKey, HashMap<Name, AssumedCopy>>);

struct AssumedCopy {
    observed: Observed,
    /// What the hub now wants it to be.
    wanted: Option<Arc<Rendering>>,
}

impl Assumed {
    pub fn of(view: &View, hub: &Name) -> Self {
        let mut assumed = Self::default();
        for (object, plan) in view.plans(&Empty, clock::now()) {
            let marks = Marks {
                is_created: true,
                ..Marks::new(hub, &object.meta.uid, object.meta.generation)
            };
            for step in &plan.steps {
                let Some(copy) = held(view, object, &marks, step) else {
                    continue;
                };
                // Of several that want a copy, a federated object has it, or else the first that can.
                let copies = assumed.0.entry(step.object.clone()).or_default();
                let is_taken = copies
                    .get(&step.cluster)
                    .is_some_and(|it| it.observed.is_labelled());
                if !is_taken || object.federated_type().is_some() {
                    copies.insert(step.cluster.clone(), copy);
                }
            }
        }
        assumed
    }

    /// What the copy of `step` is, or would be without the files.
    pub fn wanted(&self, step: &Step) -> Option<&Rendering> {
        let copy = self.0.get(&step.object)?.get(&step.cluster)?;
        copy.wanted.as_deref()
    }
}

impl Observations for Assumed {
    fn observe(&self, cluster: &str, object: &ObjectKey) -> Observation<'_> {
        let held = self.0.get(object).and_then(|copies| copies.get(cluster));
        Observation {
            cache_state: held.map_or(CacheState::Absent, |held| {
                CacheState::Present(&held.observed)
            }),
            written: held.is_some(),
            // What is assumed matches no fingerprint, and must not pass for a restore.
            is_unreported: true,
            saw_it_go: true,
            ..Observation::default()
        }
    }
}

/// `step` is for an empty cluster, so there is one wherever a copy is wanted or on record.
fn held(view: &View, object: &Binding, marks: &Marks, step: &Step) -> Option<AssumedCopy> {
    let reported = object.reported(&step.cluster, &step.object);
    let is_recorded = object
        .recorded(&step.cluster)
        .iter()
        .any(|(it, _)| **it == step.object);
    let wanted = match (&step.action, &step.state) {
        // A cluster has the revision that the rollout gives it, which after a failure is not the spec's.
        _ if object.spec.acts_as_one() && (step.choice.is_selected() || step.is_pruned) => {
            let given =
                view.rendering_of(object, &step.object, view.target_cluster(&step.cluster)?);
            if given.is_none() && step.role.is_wanted() {
                return None;
            }
            given
        }
        (Some(Action::Write(write)), _) => Some(write.rendering.clone()),
        (_, State::Done) => {
            view.rendering_of(object, &step.object, view.target_cluster(&step.cluster)?)
        }
        _ if is_recorded => None,
        _ => return None,
    };
    let Marks { hub, owner, .. } = marks;
    let live = match (reported.and_then(|entry| entry.status.as_ref()), &wanted) {
        (Some(Code::CreationFailed), _) => return None,
        (Some(Code::AlreadyExists), _) => json!({}),
        (Some(Code::ManagedLabelFalse), _) => bare("false", hub, owner),
        (Some(Code::ManagedByOtherHub), _) => bare("true", "another", ""),
        (Some(Code::Paused | Code::UpdateHeld), _) | (_, None) => bare("true", hub, owner),
        (_, Some(rendering)) => rendering.manifest(marks, None),
    };
    let kind = object
        .spec
        .template_of(&step.cluster, &step.object)?
        .target();
    if view.type_of_copies(&kind.resource).is_none() && !object.spec.acts_as_one() {
        return None;
    }
    let mut observed = Observed::of(&live, &view.summariser(kind), wanted.as_deref());
    if let (Some(entry), Some(rendering)) = (reported, &wanted)
        && entry.status == Some(Code::AlreadyExists)
    {
        observed = observed.conflicting(rendering, entry.message.clone().unwrap_or_default());
    }
    // Copies that share a UID would be taken for one object, under two names.
    observed.version = fedhub_core::Version::new(&format!("{} {}", step.cluster, step.object), "");
    Some(AssumedCopy { observed, wanted })
}

/// An object of which only the marks are known.
fn bare(managed: &str, hub: &str, owner: &str) -> Value {
    json!({"metadata": {
        "labels": {MANAGED_LABEL: managed},
        "annotations": {HUB_ANNOTATION: hub, OWNER_ANNOTATION: owner, CREATED_ANNOTATION: "true"},
    }})
}
