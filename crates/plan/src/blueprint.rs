//! A federated object's spec, checked once for each generation.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, OnceLock};

use fedhub_api::federated::{self, ClusterCode, DriftPolicy, MAX_OVERRIDE_ENTRIES};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::limits::too_deep;
use crate::render::{self, Recipe};
use crate::{Kind, ObjectKey, Placement, Problem, Rendering};

/// `FederatedSpec` with users' free-form parts left raw, so that each can fail alone.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSpec {
    template: Option<Box<RawValue>>,
    placement: Option<federated::Placement>,
    overrides: Option<Vec<RawEntry>>,
    retain_replicas: Option<bool>,
    drift: Option<DriftPolicy>,
    adopt: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawEntry {
    cluster_name: Option<String>,
    cluster_overrides: Option<Box<RawValue>>,
}

type Rendered = Result<Arc<Rendering>, Problem>;

/// One cluster's overrides, rendered when that cluster is first selected.
struct Variant {
    operations: Result<Option<Box<RawValue>>, String>,
    rendered: OnceLock<Rendered>,
}

/// A checked spec and its renderings. A bad part spoils only what depends on it.
pub struct Blueprint {
    recipe: Arc<Recipe>,
    placement: Result<Placement, String>,
    template: Result<Box<RawValue>, String>,
    /// Shared by every cluster that has no overrides.
    plain: OnceLock<Rendered>,
    variants: BTreeMap<String, Variant>,
    pub(crate) adopt: Option<bool>,
}

impl Blueprint {
    /// Reads the spec of the federated object whose copies are `key`.
    pub fn new(target: &Arc<Kind>, key: ObjectKey, spec: Option<&RawValue>) -> Self {
        let (spec, placement) = match spec.map(|raw| parse::<Option<RawSpec>>(raw, "spec")) {
            Some(Err(cause)) => (RawSpec::default(), Err(cause)),
            Some(Ok(Some(mut spec))) => {
                let placement = Placement::check(spec.placement.take());
                (spec, placement)
            }
            Some(Ok(None)) | None => (RawSpec::default(), Ok(Placement::Nowhere)),
        };
        let entries = spec.overrides.unwrap_or_default();
        let template = match entries.len() {
            count if count > MAX_OVERRIDE_ENTRIES => Err(format!(
                "spec.overrides has {count} entries, more than the limit of {MAX_OVERRIDE_ENTRIES}"
            )),
            _ => Ok(spec.template.unwrap_or_default()),
        };
        Self {
            recipe: Arc::new(Recipe {
                target: target.clone(),
                key,
                policy: spec.drift.unwrap_or_default(),
                retain_replicas: spec.retain_replicas.unwrap_or(false),
            }),
            placement,
            template,
            plain: OnceLock::new(),
            variants: variants(entries),
            adopt: spec.adopt,
        }
    }

    /// The name of the copies.
    pub fn key(&self) -> &ObjectKey {
        &self.recipe.key
    }

    /// The kind of the copies.
    pub fn target(&self) -> &Arc<Kind> {
        &self.recipe.target
    }

    /// The object's own placement, or why it cannot be read.
    pub fn placement(&self) -> Result<&Placement, &str> {
        self.placement.as_ref().map_err(String::as_str)
    }

    /// What `cluster` should hold, were it selected.
    pub fn rendering(&self, cluster: &str) -> Result<&Arc<Rendering>, &Problem> {
        match self.variants.get(cluster) {
            Some(variant) => (variant.rendered).get_or_init(|| self.render_variant(variant)),
            None => self.plain(),
        }
        .as_ref()
    }

    /// Whether the template has finalizers, which are not propagated.
    pub fn drops_finalizers(&self) -> bool {
        let mentioned = |raw: &RawValue| raw.get().contains("\"finalizers\"");
        self.template.as_deref().is_ok_and(mentioned)
            && self.template().is_ok_and(|template| {
                let finalizers = template["metadata"]["finalizers"].as_array();
                finalizers.is_some_and(|list| !list.is_empty())
            })
    }

    pub(crate) fn policy(&self) -> DriftPolicy {
        self.recipe.policy
    }

    /// What is wrong with the template before any override, if anything.
    pub(crate) fn template_problem(&self) -> Option<&Problem> {
        self.plain().as_ref().err()
    }

    pub(crate) fn overridden_clusters(&self) -> impl Iterator<Item = &String> {
        self.variants.keys()
    }

    fn template(&self) -> Result<Value, String> {
        parse(self.template.as_ref()?, "spec.template")
    }

    fn prepared(&self) -> Result<Value, Problem> {
        (self.template())
            .and_then(|template| render::prepare(&self.recipe, template))
            .map_err(|cause| Problem::new(ClusterCode::ComputeResourceFailed, cause))
    }

    fn plain(&self) -> &Rendered {
        self.plain.get_or_init(|| {
            render::finish(&self.recipe, self.prepared()?, Vec::new())
                .map(Arc::new)
                .map_err(|cause| Problem::new(ClusterCode::ComputeResourceFailed, cause))
        })
    }

    fn render_variant(&self, variant: &Variant) -> Rendered {
        let prepared = self.prepared()?;
        let operations = match &variant.operations {
            Ok(Some(raw)) => parse(raw, "clusterOverrides"),
            Ok(None) => Ok(Vec::new()),
            Err(cause) => Err(cause.clone()),
        };
        operations
            .and_then(|operations| render::finish(&self.recipe, prepared, operations))
            .map(Arc::new)
            .map_err(|cause| match self.template_problem() {
                Some(problem) if problem.message == cause => problem.clone(),
                _ => Problem::new(ClusterCode::ApplyOverridesFailed, cause),
            })
    }
}

fn variants(entries: Vec<RawEntry>) -> BTreeMap<String, Variant> {
    let mut variants = BTreeMap::new();
    for entry in entries {
        let Some(name) = entry.cluster_name else {
            continue;
        };
        match variants.entry(name) {
            Entry::Vacant(slot) => {
                slot.insert(Variant {
                    operations: Ok(entry.cluster_overrides),
                    rendered: OnceLock::new(),
                });
            }
            Entry::Occupied(mut slot) => {
                let name = slot.key();
                let cause = format!("spec.overrides has more than one entry for {name:?}");
                slot.get_mut().operations = Err(cause);
            }
        }
    }
    variants
}

/// Errors give the path alone: serde's own text quotes the value, which may be secret.
fn parse<T: DeserializeOwned>(raw: &RawValue, field: &str) -> Result<T, String> {
    let mut json = serde_json::Deserializer::from_str(raw.get());
    serde_path_to_error::deserialize(&mut json).map_err(|error| {
        if error.inner().to_string().starts_with("recursion limit") {
            return too_deep(field);
        }
        match error.path().to_string().as_str() {
            "." => format!("{field} has the wrong type or lacks a required field"),
            path => format!("{field}: {path} has the wrong type or value"),
        }
    })
}
