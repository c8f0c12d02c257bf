//! One revision's resources and overrides, as templates.

use std::collections::HashMap;

use fedhub_api::application::{
    ApplicationRevisionSpec, MAX_CONTENT_BYTES, MAX_OVERRIDES, OverrideTarget,
};
use kube::core::{Selector, SelectorExt};
use serde_json::Value;
use serde_json::value::to_raw_value;

use super::resources::Resource;
use super::restarts::annotated;
use super::{Spec, awaited, invalid};
use crate::binding::Class;
use crate::json::parse;
use crate::limits::OBJECT_BUDGET;
use crate::render::cluster_overrides::{Entry, Overrides};
use crate::{Digest, ObjectKey, Problem, Template};

/// What a resource counts for in its share of the budget, beside its bytes.
const LEAST_WEIGHT: usize = 1024;

/// The entries of `spec.overrides`, and the resources that each is for.
pub(super) struct Targets {
    entries: Vec<Entry>,
    selectors: Vec<Option<Selector>>,
}

impl Targets {
    pub fn check(overrides: &Value) -> Result<Self, Vec<Problem>> {
        let whole = |cause: String| vec![invalid(cause).at("/spec/overrides")];
        let raw = to_raw_value(overrides).unwrap_or_default();
        let entries = parse::<Option<Vec<Entry>>>(&raw, "spec.overrides")
            .map_err(whole)?
            .unwrap_or_default();
        if entries.len() > MAX_OVERRIDES {
            return Err(whole(format!(
                "spec.overrides has {} entries, more than the limit of {MAX_OVERRIDES}",
                entries.len()
            )));
        }
        let mut problems = Overrides::picked(&entries, (0..entries.len()).collect()).problems();
        let mut selectors = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let given = entry
                .target
                .as_ref()
                .and_then(|it| it.label_selector.clone());
            match given.map(Selector::try_from).transpose() {
                Ok(selector) => selectors.push(selector),
                Err(error) => problems.push(
                    invalid(format!("overrides[{index}].target.labelSelector: {error}"))
                        .at(format!("/spec/overrides/{index}/target")),
                ),
            }
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        Ok(Self { entries, selectors })
    }

    fn positions_for(&self, resource: &Resource<'_>) -> Vec<usize> {
        let targets = self.entries.iter().zip(&self.selectors).enumerate();
        let matching = targets.filter(|(_, (entry, selector))| {
            entry
                .target
                .as_deref()
                .is_none_or(|target| names(target, resource))
                && selector
                    .as_ref()
                    .is_none_or(|it| it.matches(&resource.labels))
        });
        matching.map(|(index, _)| index).collect()
    }

    /// A hash of the entries that may change the data of `resource`.
    pub fn hash_for(&self, resource: &Resource<'_>) -> Digest {
        let entries = self
            .positions_for(resource)
            .into_iter()
            .filter_map(|it| self.entries.get(it));
        // In a path, or as a key of what is merged into the whole object.
        let paths = [
            "\"/data",
            "\"/binaryData",
            "\"/stringData",
            "\"data\":",
            "\"binaryData\":",
            "\"stringData\":",
        ];
        Digest::of(&Vec::from_iter(entries.filter(|it| {
            paths.iter().any(|path| it.operations_text().contains(path))
        })))
    }

    /// The entries that match no resource. A chart's switch can take their target out for a while.
    pub fn unused(&self, resources: &[Resource<'_>]) -> Vec<Problem> {
        let mut is_used = vec![false; self.entries.len()];
        for position in resources.iter().flat_map(|it| self.positions_for(it)) {
            is_used[position] = true;
        }
        let unused = is_used.iter().enumerate().filter(|(_, is_used)| !**is_used);
        unused
            .map(|(index, _)| {
                awaited(format!("overrides[{index}].target matches no resource"))
                    .at(format!("/spec/overrides/{index}/target"))
            })
            .collect()
    }
}

fn names(target: &OverrideTarget, resource: &Resource<'_>) -> bool {
    let is = |given: &Option<String>, actual: &str| given.as_deref().is_none_or(|it| it == actual);
    is(&target.group, &resource.kind.group)
        && is(&target.kind, &resource.kind.kind)
        && is(
            &target.namespace,
            resource.key.namespace.as_deref().unwrap_or_default(),
        )
        && is(&target.name, &resource.key.name)
}

pub(super) fn templates(
    spec: &Spec,
    resources: &[Resource<'_>],
    targets: &Targets,
    revision: &ApplicationRevisionSpec,
) -> Result<Vec<Template>, Vec<Problem>> {
    let weight = |it: &Resource<'_>| it.body.get().len() + LEAST_WEIGHT;
    let total: usize = resources.iter().map(weight).sum();
    let by_key: HashMap<_, _> = resources.iter().map(|it| (&it.key, it)).collect();
    let (mut templates, mut problems, mut override_bytes) = (Vec::new(), Vec::new(), 0);
    for resource in resources {
        let positions = targets.positions_for(resource);
        let entries = positions.iter().filter_map(|it| targets.entries.get(*it));
        override_bytes += entries
            .map(|it| it.operations_text().len() + LEAST_WEIGHT)
            .sum::<usize>();
        if override_bytes > MAX_CONTENT_BYTES {
            let message = format!(
                "spec.overrides, counted for each resource that it applies to, takes more than the limit of {} MiB",
                MAX_CONTENT_BYTES >> 20
            );
            return Err(vec![invalid(message).at("/spec/overrides")]);
        }
        let overrides = Overrides::picked(&targets.entries, positions);
        let budget = OBJECT_BUDGET / total * weight(resource);
        let mut template = Template::new(
            &resource.kind,
            resource.key.clone(),
            annotated(resource, revision),
        )
        .with(spec.drift.unwrap_or_default(), overrides, budget);
        (template.order, template.is_kept, template.adopt) =
            (resource.order, resource.is_kept, spec.adopt);
        if resource.order.class == Class::Extension {
            let services = resource.references.iter().filter_map(|key| by_key.get(key));
            template.backends = services
                .flat_map(|service| backends(service, resources))
                .collect();
        }
        if let Some(problem) = template.problem() {
            problems
                .push(resource.problem(&problem.message.replace("spec.template", "the manifest")));
        }
        templates.push(template);
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    Ok(templates)
}

/// The workloads whose Pods `service` selects.
fn backends<'a>(
    service: &'a Resource<'_>,
    resources: &'a [Resource<'_>],
) -> impl Iterator<Item = ObjectKey> + 'a {
    let selects = |workload: &Resource<'_>| {
        !service.pod_labels.is_empty()
            && service
                .pod_labels
                .iter()
                .all(|(key, value)| workload.pod_labels.get(key) == Some(value))
    };
    let workloads = resources
        .iter()
        .filter(|it| it.kind.is_workload() && it.key.namespace == service.key.namespace);
    workloads
        .filter(move |it| selects(it))
        .map(|it| it.key.clone())
}
