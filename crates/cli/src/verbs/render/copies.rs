//! Each cluster's manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use fedhub_client::clock;
use fedhub_core::{
    Action, Binding, Fleet, HUB_CLUSTER, Ignored, Name, ObjectKey, Plan, Problem, Rendering, State,
    View, kinds,
};

use crate::hub::Hub;
use crate::loader::{Loaded, Loader};
use crate::output;
use crate::preview::{Empty, Preview, for_clusters};

/// What one cluster is to hold of one federated object.
pub struct RenderedCopy {
    pub cluster: Name,
    pub key: ObjectKey,
    pub rendering: Arc<Rendering>,
    /// Whether it is one of an application's.
    pub is_resource: bool,
}

/// Gives one federated object's copies at a time, and keeps none. Namespaces and CRDs come first.
pub struct RenderedCopies {
    view: View,
    /// The clusters that were asked for.
    shown: Fleet,
    shows_hub: bool,
    /// The copies that several bindings may want, and the clusters that have been given each.
    given: BTreeMap<ObjectKey, BTreeSet<Name>>,
    keys: std::vec::IntoIter<ObjectKey>,
}

impl RenderedCopies {
    /// Of the files' federated objects, for `clusters`, or for all if it is empty. What the files
    /// do not say is taken from `hub`, or else is as on a new hub.
    pub async fn of(preview: &Preview<'_>, hub: Option<&Hub>, clusters: &[String]) -> Result<Self> {
        let system = preview.system_namespace;
        let loader = hub.map_or(Loader::without_hub(system), Loader::of);
        let (Loaded { mut view, .. }, keys) = preview.apply(loader).await?;
        ensure!(
            !view.fleet.is_empty(),
            "there is no KubeFedCluster in namespace {system}; add some to the files, or check \
             --kubefed-namespace"
        );
        if let Some(name) = (clusters.iter()).find(|name| view.target_cluster(name).is_none()) {
            let known = Vec::from_iter(view.fleet.into_keys()).join(", ");
            bail!("there is no cluster named {name:?}; choose from {known}");
        }
        let mut shown = view.fleet.clone();
        shown.retain(|name, _| clusters.is_empty() || clusters.iter().any(|it| **it == **name));
        view.assumes_namespaces = true;
        view.look_ahead(&Empty, clock::now());

        let mut objects: Vec<_> = keys.iter().filter_map(|key| view.object(key)).collect();
        objects.sort_by_key(|object| {
            let target = object.spec.target();
            let is_crd = target.resource == kinds::CRD.resource;
            (
                !target.is_namespace(),
                !is_crd,
                object.federated_type().is_none(),
            )
        });
        let composed = objects.iter().filter(|it| it.spec.sole_copy().is_none());
        let given = composed
            .flat_map(|it| it.spec.copies())
            .map(|it| (it.clone(), BTreeSet::new()))
            .collect();
        if objects.is_empty() {
            output::warning("the files hold no federated object; `fedhub federate -f` makes some");
        }
        if hub.is_some() {
            let namespaces = objects.iter().flat_map(|it| match it.spec.acts_as_one() {
                true => it.meta.namespace.as_ref().filter(|_| !it.spec.is_add_on()),
                false => it.spec.key().namespace.as_ref(),
            });
            let lacking = namespaces.filter(|name| view.federated_namespace(name).is_none());
            for name in lacking.collect::<BTreeSet<_>>() {
                output::warning(format!("namespace {name} has no FederatedNamespace yet"));
            }
        }
        let keys = Vec::from_iter(objects.into_iter().map(Binding::key)).into_iter();
        let shows_hub = clusters.is_empty() || clusters.iter().any(|it| it == HUB_CLUSTER);
        Ok(Self {
            view,
            shown,
            shows_hub,
            given,
            keys,
        })
    }

    /// What the object's plan would create in empty clusters, by the decisions that it has stored.
    fn plan(&self, object: &Binding) -> Option<Plan> {
        let mut record = object.status.clone();
        for entry in &mut record.clusters {
            entry.finished = None;
        }
        let mut input = self.view.input(object)?;
        let mut copy_records = input.context.copy_records.cloned();
        copy_records
            .iter_mut()
            .for_each(fedhub_core::CopyRecords::forget_finished);
        (input.record, input.deletion) = (&record, None);
        input.context.copy_records = copy_records.as_ref();
        let fleet = match self.view.is_scheduled(object) {
            true => &self.view.fleet,
            false => &self.shown,
        };
        let mut plan = fedhub_core::plan(&input, fleet, &Empty, clock::now());
        let is_shown =
            |name: &str| self.shown.contains_key(name) || (self.shows_hub && name == HUB_CLUSTER);
        plan.steps
            .retain(|step| step.role.is_wanted() && is_shown(&step.cluster));
        if object.spec.acts_as_one() {
            plan.steps
                .sort_by_key(|step| (step.cluster.clone(), step.order));
        }
        Some(plan)
    }
}

impl Iterator for RenderedCopies {
    /// An object's copies, and why some or all are missing.
    type Item = (Vec<RenderedCopy>, Vec<String>);

    fn next(&mut self) -> Option<Self::Item> {
        let key = self.keys.next()?;
        let object = self.view.object(&key)?;
        let (mut copies, mut failures) = match self.view.ignores(object) {
            Some(Ignored::Invalid(_, cause)) => (Vec::new(), vec![cause]),
            Some(Ignored::PlacementOnly) => Default::default(),
            // Its templates are then those of an earlier revision.
            None if object.spec.acts_as_one() && !object.compile_problems().is_empty() => {
                let problems = object.compile_problems().into_iter();
                let failures = problems.map(|it| format!("{key}: {}", it.message));
                return Some((Vec::new(), failures.collect()));
            }
            None => copies(
                self.plan(object).unwrap_or_default(),
                object.spec.acts_as_one(),
            ),
        };
        copies.retain(|RenderedCopy { cluster, key, .. }| {
            let is_first = self
                .given
                .get_mut(key)
                .is_none_or(|it| it.insert(cluster.clone()));
            if !is_first && object.spec.main_in(cluster).key() == key {
                failures.push(format!("another object also writes {key} to {cluster}"));
            }
            is_first
        });
        for Problem {
            message, may_pass, ..
        } in object.compile_problems()
        {
            match may_pass {
                true => output::warning(format!("{key}: {message}; some copies may be missing")),
                false => failures.push(message),
            }
        }
        if !object.is_namespace() {
            self.view.remove(&key);
        }
        let failures = failures.iter().map(|cause| format!("{key}: {cause}"));
        Some((copies, failures.collect()))
    }
}

fn copies(plan: Plan, is_application: bool) -> (Vec<RenderedCopy>, Vec<String>) {
    let mut copies = Vec::new();
    let mut failed: BTreeMap<String, Vec<Name>> = BTreeMap::new();
    for step in plan.steps {
        if let Some(Action::Write(write)) = step.action {
            copies.push(RenderedCopy {
                cluster: step.cluster,
                key: step.object,
                rendering: write.rendering,
                is_resource: is_application,
            });
        } else if let State::Blocked(Problem { mut message, .. }) = step.state {
            if is_application {
                message = format!("{}: {message}", step.object);
            }
            failed.entry(message).or_default().push(step.cluster);
        }
    }
    let mut failures = Vec::from_iter(plan.halted.map(|(_, cause)| cause));
    for (cause, clusters) in failed {
        failures.push(format!("{cause} ({})", for_clusters(&clusters)));
    }
    (copies, failures)
}
