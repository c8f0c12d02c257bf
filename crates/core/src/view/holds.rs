//! Pauses and approvals. The hub's gate and the previews both ask here.

use std::collections::BTreeSet;

use fedhub_api::federated::{ApprovalBasis, ClusterCode};
use fedhub_api::keys::{CONFIG_NAME, PAUSED_ANNOTATION};

use crate::{Binding, Kind, Meta, State, Step, View, kinds};

/// A hub object that a plan rests on, and whose pause extends to that plan.
pub type InputObject<'a> = (&'a Kind, &'a Meta);

impl View {
    /// A configuring object, as an input.
    pub fn input_object<'a>(&'a self, kind: &'a Kind, name: &str) -> Option<InputObject<'a>> {
        Some((kind, &self.record(kind, name)?.meta))
    }

    /// `object` and the hub objects that govern it in every cluster, the nearest first.
    pub fn input_objects<'a>(&'a self, object: &'a Binding) -> Vec<InputObject<'a>> {
        let namespace = self.namespace_of(object);
        let preference = self.preference_key(object).and_then(|key| self.meta(key));
        let compiled_from = object
            .input_keys()
            .iter()
            .filter_map(|(kind, key)| Some((*kind, self.meta(key)?)));
        let resources = BTreeSet::from_iter(object.spec.templates().map(|it| &it.key().resource));
        let bindings = [Some(object), namespace].into_iter().flatten();
        (bindings.map(|found| (found.kind(), &found.meta)))
            .chain(preference.map(|meta| (&*kinds::PREFERENCE, meta)))
            .chain(compiled_from)
            .chain(self.selected_namespace(object))
            .chain(
                resources
                    .iter()
                    .filter_map(|it| self.input_object(&kinds::TYPE_CONFIG, it)),
            )
            .chain(self.input_object(&kinds::CONFIG, CONFIG_NAME))
            .collect()
    }

    /// Whether a configuring object is paused.
    pub fn is_paused(&self, kind: &Kind, name: &str) -> bool {
        (self.record(kind, name)).is_some_and(|it| it.meta.is_paused())
    }

    /// Which of `input_objects` and `cluster` is paused, in words.
    pub(crate) fn paused_by(
        &self,
        input_objects: &[InputObject<'_>],
        cluster: &str,
    ) -> Option<String> {
        let member = self.fleet.get(cluster);
        if let Some(first) = member.and_then(|it| it.first_name.as_ref()) {
            return Some(format!(
                "nothing is written under a second name of the member {first}"
            ));
        }
        let cluster = (member.is_none_or(|it| it.paused))
            .then(|| self.input_object(&kinds::CLUSTER, cluster))
            .flatten();
        let (kind, meta) =
            (input_objects.iter().chain(&cluster)).find(|(_, meta)| meta.is_paused())?;
        let (kind, name) = (&kind.kind, &meta.name);
        Some(format!(
            "{kind} {name:?} has the annotation {PAUSED_ANNOTATION}"
        ))
    }

    /// What `step` shows in place of its write, if one of `input_objects` or its cluster is paused.
    pub(crate) fn pause(&self, input_objects: &[InputObject<'_>], step: &Step) -> Option<State> {
        let pause = self.paused_by(input_objects, &step.cluster)?;
        let waiting = match &step.state {
            State::Working(work) => &work.message,
            _ => "a write is waiting",
        };
        let message = format!("{waiting}; {pause}");
        Some(State::blocked(ClusterCode::Paused, message))
    }

    /// The clusters whose held change has been approved for this object, with no edit since.
    pub(crate) fn approved(&self, meta: &Meta) -> BTreeSet<String> {
        let mut approval = meta.approval();
        approval.clusters.retain(|cluster| {
            let basis = approval.basis.get(cluster);
            basis.is_none_or(|basis| self.still_holds(basis, meta, cluster))
        });
        approval.clusters
    }

    /// A change can be undone and made again between two plans, or while no hub runs. Labels have no
    /// generation, so they count as unchanged only for as long as this view has watched them.
    fn still_holds(&self, basis: &ApprovalBasis, meta: &Meta, cluster: &str) -> bool {
        let namespace = (meta.namespace.as_deref()).and_then(|name| self.federated_namespace(name));
        let approved_at = (basis.cluster_version.as_ref()).and_then(|it| it.parse().ok());
        let record = self.record(&kinds::CLUSTER, cluster);
        let unchanged_since = record
            .filter(|_| self.is_watched)
            .map(|it| it.unchanged_since);
        basis.generation == meta.generation
            && basis.namespace_generation == namespace.map(|it| it.meta.generation)
            && approved_at.is_none_or(|at: u64| unchanged_since.is_none_or(|since| since <= at))
    }
}
