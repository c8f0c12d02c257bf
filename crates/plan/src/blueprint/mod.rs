//! A federated object's spec, checked once for each generation.

mod history;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fedhub_api::federated::{self, ClusterCode, DriftPolicy, MAX_OVERRIDE_ENTRIES, OnDeselect};
use fedhub_api::{SecretReference, keys};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::constraints::Constraints;
use crate::limits::too_deep;
use crate::overrides::Patching;
use crate::render::{self, Recipe, Tuning};
use crate::rollout::Strategy;
use crate::variants::{Entry, Variants};
use crate::{Cluster, Digest, Kind, Name, ObjectKey, Placement, Problem, Rendering};

/// `FederatedSpec` with users' free-form parts left raw, so that each can fail alone.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSpec {
    template: Option<Box<RawValue>>,
    placement: Option<federated::Placement>,
    overrides: Option<Vec<Entry>>,
    retain_replicas: Option<bool>,
    drift: Option<DriftPolicy>,
    adopt: Option<bool>,
    source: Option<SecretReference>,
    with_dependencies: Option<bool>,
    on_deselect: Option<OnDeselect>,
    rollout: Option<federated::Rollout>,
}

/// The hub Secret that a FederatedSecret takes its data from.
#[derive(Clone, PartialEq)]
pub struct SourceSecret {
    /// Its UID.
    pub uid: Name,
    /// Its `type`.
    pub type_: Value,
    /// Its `data`.
    pub data: Map<String, Value>,
}

pub(crate) type Rendered = Result<Arc<Rendering>, Problem>;

/// A tuned rendering, after the hash of the one that it was made from and how.
type Tuned = (Digest, Tuning, Arc<Rendering>);

#[derive(Default)]
struct Cache {
    /// For every cluster that has no overrides.
    plain: OnceLock<Rendered>,
    /// By the entries applied, for all the clusters that get just those.
    shared: Mutex<HashMap<Vec<usize>, Rendered>>,
    /// Where a template makes it one cluster's alone, with what it was made from.
    own: Mutex<HashMap<Name, (Cluster, Rendered)>>,
    /// Each cluster's last.
    tuned: Mutex<HashMap<Name, Tuned>>,
    split_basis: OnceLock<String>,
}

/// A checked spec and its renderings. A bad part spoils only what depends on it.
pub struct Blueprint {
    recipe: Arc<Recipe>,
    placement: Result<Placement, String>,
    template: Result<Box<RawValue>, String>,
    variants: Variants,
    source_name: Option<String>,
    /// The source, or why it is not at hand if that is more than its absence.
    source: Result<SourceSecret, Option<String>>,
    cache: Cache,
    strategy: Option<Box<Strategy>>,
    pub(crate) adopt: Option<bool>,
    pub(crate) constraints: Constraints,
    pub(crate) placement_hash: Digest,
    pub(crate) with_dependencies: bool,
    pub(crate) on_deselect: OnDeselect,
}

impl Blueprint {
    /// Reads the spec of the federated object whose copies are `key`.
    pub fn new(target: &Arc<Kind>, key: ObjectKey, raw: Option<&RawValue>) -> Self {
        let (mut spec, unreadable) = match raw.map(|raw| parse::<Option<RawSpec>>(raw, "spec")) {
            Some(Err(cause)) => (RawSpec::default(), Some(cause)),
            Some(Ok(spec)) => (spec.unwrap_or_default(), None),
            None => (RawSpec::default(), None),
        };
        let given = spec.placement.take().unwrap_or_default();
        let (placement_hash, constraints) = (Digest::of(&given), Constraints::check(&given));
        let strategy = (spec.rollout.take().zip(raw))
            .map(|(rollout, raw)| Strategy::check(rollout, &parse(raw, "spec")?).map(Box::new))
            .transpose();
        let fault = unreadable.or(constraints
            .as_ref()
            .err()
            .or(strategy.as_ref().err())
            .cloned());
        let placement = fault.map_or_else(|| Placement::check(given), Err);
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
            variants: Variants::new(entries),
            source_name: (spec.source.filter(|_| target.is_secret())).map(|source| source.name),
            source: Err(None),
            cache: Cache::default(),
            adopt: spec.adopt,
            strategy: strategy.unwrap_or_default(),
            constraints: constraints.unwrap_or_default(),
            placement_hash,
            with_dependencies: spec.with_dependencies.unwrap_or(false),
            on_deselect: spec.on_deselect.unwrap_or_default(),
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

    /// The name of the hub Secret that its data comes from.
    pub fn source_name(&self) -> Option<&str> {
        self.source_name.as_deref()
    }

    /// Supplies that Secret, or says that it is missing and perhaps why.
    pub fn set_source(&mut self, source: Result<SourceSecret, Option<String>>) {
        for (_, earlier) in self.strategy.iter_mut().flat_map(|it| &mut it.earlier) {
            earlier.set_source(source.clone());
        }
        if self.source != source {
            (self.source, self.cache) = (source, Cache::default());
        }
    }

    /// What `cluster` should hold, were it selected.
    pub fn rendering(&self, cluster: &Cluster) -> Result<Arc<Rendering>, Problem> {
        let chosen = self.variants.choose(cluster)?;
        if chosen.is_empty() {
            return self.plain().clone();
        }
        if !self.variants.any_is_templated(&chosen) {
            let mut shared = (self.cache.shared.lock()).unwrap_or_else(PoisonError::into_inner);
            let slot = shared.entry(chosen);
            return (slot.or_insert_with_key(|chosen| self.render(chosen, cluster))).clone();
        }
        let mut own = self
            .cache
            .own
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        match own.get(&cluster.name) {
            Some((made_for, rendered)) if made_for == cluster => rendered.clone(),
            _ => {
                let rendered = self.render(&chosen, cluster);
                own.insert(cluster.name.clone(), (cluster.clone(), rendered.clone()));
                rendered
            }
        }
    }

    /// The indexes of the entries of `spec.overrides` that `cluster` gets, in order.
    pub fn override_entries(&self, cluster: &Cluster) -> Vec<usize> {
        self.variants.choose(cluster).unwrap_or_default()
    }

    /// The entries of `spec.overrides` that `cluster` gets, in words and in order.
    pub fn describe_overrides(&self, cluster: &Cluster) -> Vec<String> {
        (self.variants).describe(&self.override_entries(cluster), cluster)
    }

    /// Everything that is wrong with the spec, whichever clusters and Secrets there are.
    pub fn problems(&self) -> Vec<Problem> {
        let placement = (self.placement.as_ref().err()).map(|cause| {
            let at = if cause.starts_with("spec.rollout") {
                "/spec/rollout"
            } else {
                "/spec/placement"
            };
            Problem::new(ClusterCode::PlacementUnknown, cause).at(at)
        });
        let template = (self.prepared().and_then(|body| self.finish_plain(body))).err();
        (placement
            .into_iter()
            .chain(template)
            .chain(self.variants.problems()))
        .collect()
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

    /// Whether `placement.excludeClusters` names `cluster`.
    pub fn excludes(&self, cluster: &str) -> bool {
        self.constraints.excluded.contains(cluster)
    }

    /// Whether it chooses only some of the clusters that it selects.
    pub fn has_max_clusters(&self) -> bool {
        self.constraints.max_clusters.is_some()
    }

    /// Whether a copy stays behind in a cluster that is no longer selected.
    pub fn orphans_on_deselect(&self) -> bool {
        self.on_deselect == OnDeselect::Orphan
    }

    /// Whether what its Pods need goes where it goes.
    pub fn takes_dependencies(&self) -> bool {
        self.with_dependencies
    }

    /// Whether its template could have Pods.
    pub fn has_pods(&self) -> bool {
        !self.target().is("configmaps")
            && self
                .template
                .as_ref()
                .is_ok_and(|raw| raw.get().contains("\"containers\""))
    }

    pub(crate) fn retains_replicas(&self) -> bool {
        self.recipe.retain_replicas
    }

    /// A hash of what a preference supersedes.
    pub(crate) fn split_basis(&self) -> &str {
        let basis = || Digest::of(&(self.placement_hash.short(), self.variants.replica_counts()));
        self.cache.split_basis.get_or_init(|| basis().short())
    }

    pub(crate) fn tuned(
        &self,
        cluster: &Cluster,
        plain: &Rendering,
        tuning: Tuning,
    ) -> Arc<Rendering> {
        let mut cache = self
            .cache
            .tuned
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        match cache.get(&cluster.name) {
            Some((hash, made_for, tuned)) if *hash == plain.hash() && *made_for == tuning => {
                tuned.clone()
            }
            _ => {
                let tuned = Arc::new(plain.tuned(&tuning));
                cache.insert(cluster.name.clone(), (plain.hash(), tuning, tuned.clone()));
                tuned
            }
        }
    }

    pub(crate) fn policy(&self) -> DriftPolicy {
        self.recipe.policy
    }

    pub(crate) fn source_uid(&self) -> Option<&Name> {
        self.source.as_ref().ok().map(|source| &source.uid)
    }

    /// What is wrong with the template before any override, if anything.
    pub(crate) fn template_problem(&self) -> Option<Problem> {
        self.plain().clone().err()
    }

    pub(crate) fn overridden_clusters(&self) -> impl Iterator<Item = &String> {
        self.variants.names()
    }

    fn template(&self) -> Result<Value, String> {
        parse(self.template.as_ref()?, "spec.template")
    }

    fn prepared(&self) -> Result<Value, Problem> {
        (self.template())
            .and_then(|template| render::prepare(&self.recipe, template))
            .map_err(in_template)
    }

    /// The prepared template over its source's content, so that the template's own keys win.
    fn sourced(&self) -> Result<Value, Problem> {
        let mut body = self.prepared()?;
        let (Some(name), Value::Object(secret)) = (&self.source_name, &mut body) else {
            return Ok(body);
        };
        let source = self.source.as_ref().map_err(|cause| {
            let label = keys::SOURCE_LABEL;
            let absent = format!("the namespace has none of that name with the label {label}=true");
            let cause = cause.as_ref().unwrap_or(&absent);
            let message = format!("cannot take the data from Secret {name:?}: {cause}");
            (Problem::new(ClusterCode::SourceUnavailable, message).passing(true)).at("/spec/source")
        })?;
        if !source.type_.is_null() {
            secret.entry("type").or_insert_with(|| source.type_.clone());
        }
        let data = render::map_at(secret, "data").map_err(in_template)?;
        for (key, value) in &source.data {
            data.entry(key).or_insert_with(|| value.clone());
        }
        Ok(body)
    }

    fn plain(&self) -> &Rendered {
        (self.cache.plain).get_or_init(|| self.finish_plain(self.sourced()?))
    }

    fn finish_plain(&self, body: Value) -> Rendered {
        (render::finish(&self.recipe, body, Vec::new()).map(Arc::new)).map_err(in_template)
    }

    fn render(&self, chosen: &[usize], cluster: &Cluster) -> Rendered {
        let mut patching = Patching::new(self.sourced()?, cluster);
        for index in chosen {
            self.variants.apply(*index, &mut patching)?;
        }
        let finished = render::finish(&self.recipe, patching.object, patching.touched);
        finished
            .map(Arc::new)
            .map_err(|cause| match self.template_problem() {
                Some(problem) if problem.message == cause => problem,
                _ => Problem::new(ClusterCode::ApplyOverridesFailed, cause).at("/spec/overrides"),
            })
    }
}

fn in_template(cause: String) -> Problem {
    Problem::new(ClusterCode::ComputeResourceFailed, cause).at("/spec/template")
}

/// Errors give the path alone: serde's own text quotes the value, which may be secret.
pub(crate) fn parse<T: DeserializeOwned>(raw: &RawValue, field: &str) -> Result<T, String> {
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
