//! One object that a binding wants in its clusters.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use fedhub_api::federated::DriftPolicy;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::cache::Renderings;
use super::{Class, Order};
use crate::json::parse_text;
use crate::json_text::JsonText;
use crate::render::RenderOptions;
use crate::render::cluster_overrides::Overrides;
use crate::status::scaling::TemplateScale;
use crate::{Cluster, Kind, Name, ObjectKey, Problem, Rendering};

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

/// What a template is to its binding. In a cluster, they are dealt with in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It is written before a new version of the main object.
    Dependency,
    /// The object whose replicas are counted, and whose health a move waits for.
    Main,
    /// It is on record and not wanted, but stays for as long as its cluster is selected.
    Retained,
    /// Its author has taken it out. It goes once the others are in place.
    Removed,
    /// The same, for one that a change to the cluster may have ruled out.
    Unmatched,
}

impl Role {
    /// Whether a selected cluster is to have it.
    pub fn is_wanted(self) -> bool {
        matches!(self, Self::Dependency | Self::Main)
    }
}

/// A template, its overrides and its renderings.
pub struct Template {
    /// What it is to its binding.
    pub role: Role,
    pub(crate) order: Order,
    /// The workloads that have to be healthy before a new version of it is written.
    pub(crate) backends: Vec<ObjectKey>,
    /// Whether its copies are released, and never deleted.
    pub(crate) is_kept: bool,
    /// The clusters that it is for; `None` for all.
    pub(crate) clusters: Option<BTreeSet<Name>>,
    /// Why no new version of it may be written yet.
    pub(crate) awaits: Option<String>,
    /// Whether its type is not enabled, so that nothing shows its copies.
    pub(crate) is_disabled: bool,
    pub(crate) adopt: Option<bool>,
    pub(super) options: Arc<RenderOptions>,
    pub(super) body: Result<JsonText, String>,
    pub(super) cluster_overrides: Overrides,
    pub(super) source_name: Option<String>,
    /// The value of `fedhub.io/config-revision` in its Pod template.
    pub(super) restart: Option<String>,
    /// The source, or why it is not at hand if that is more than its absence.
    pub(super) source: Result<SourceSecret, Option<String>>,
    pub(super) cache: Cache,
}

impl Template {
    /// The main template for every cluster, with no overrides and the default policies.
    pub(crate) fn new(target: &Arc<Kind>, key: ObjectKey, body: Box<RawValue>) -> Self {
        Self {
            role: Role::Main,
            order: Order::of_class(Class::Workload),
            backends: Vec::new(),
            is_kept: false,
            clusters: None,
            awaits: None,
            is_disabled: false,
            adopt: None,
            options: Arc::new(RenderOptions::new(
                target,
                key,
                DriftPolicy::default(),
                false,
                Vec::new(),
                None,
            )),
            body: Ok(JsonText::of_template(body)),
            cluster_overrides: Overrides::default(),
            source_name: None,
            restart: None,
            source: Err(None),
            cache: Cache::default(),
        }
    }

    /// One of several templates that act as one, which may spend `budget` on its renderings.
    pub(crate) fn with(self, policy: DriftPolicy, overrides: Overrides, budget: usize) -> Self {
        let mut options = RenderOptions::new(
            self.target(),
            self.key().clone(),
            policy,
            false,
            Vec::new(),
            None,
        );
        options.replaces_job = self.target().is(crate::pods::JOBS);
        let cache = Cache {
            others: Mutex::new(Renderings::with_budget(budget)),
            ..Cache::default()
        };
        Self {
            options: Arc::new(options),
            cluster_overrides: overrides,
            cache,
            ..self
        }
    }

    /// Whether it is a Job that is created anew when its spec changes.
    pub(crate) fn replaces_job(&self) -> bool {
        self.options.replaces_job
    }

    /// The name of the copies.
    pub fn key(&self) -> &ObjectKey {
        &self.options.key
    }

    pub(crate) fn namespace_key(&self) -> Option<&ObjectKey> {
        self.options.namespace.as_ref()
    }

    /// The kind of the copies.
    pub fn target(&self) -> &Arc<Kind> {
        &self.options.target
    }

    /// Whether it is for `cluster`, should that be selected.
    pub fn covers(&self, cluster: &str) -> bool {
        self.clusters
            .as_ref()
            .is_none_or(|all| all.contains(cluster))
    }

    pub(crate) fn set_source(&mut self, source: Result<SourceSecret, Option<String>>) {
        if self.source != source {
            (self.source, self.cache) = (source, Cache::default());
        }
    }

    pub(super) fn set_restart(&mut self, restart: Option<String>) {
        // A Job's template cannot change, and a CronJob's next Pods read the new data anyway.
        if self.restart != restart && self.target().is_workload() {
            (self.restart, self.cache) = (restart, Cache::default());
        }
    }

    /// What is wrong with it and its overrides, whichever clusters and Secrets there are.
    pub(crate) fn problems(&self) -> impl Iterator<Item = Problem> {
        let own = self.prepared().and_then(|body| self.finish_plain(body));
        own.err()
            .into_iter()
            .chain(self.cluster_overrides.problems())
    }

    /// The size of its JSON.
    pub fn bytes(&self) -> usize {
        self.body.as_ref().map_or(0, JsonText::bytes)
    }

    /// The name of the hub Secret that its data comes from.
    pub fn source_name(&self) -> Option<&str> {
        self.source_name.as_deref()
    }

    /// The indexes of the entries of `spec.overrides` that `cluster` gets, in order.
    pub fn override_entries(&self, cluster: &Cluster) -> Vec<usize> {
        let chosen = self.cluster_overrides.choose(cluster).unwrap_or_default();
        let position = |index| self.cluster_overrides.position(index);
        chosen.into_iter().map(position).collect()
    }

    /// The entries of `spec.overrides` that `cluster` gets, in words and in order.
    pub fn describe_overrides(&self, cluster: &Cluster) -> Vec<String> {
        let chosen = self.cluster_overrides.choose(cluster).unwrap_or_default();
        self.cluster_overrides.describe(&chosen, cluster)
    }

    /// Whether the template has finalizers, which are not propagated.
    pub fn drops_finalizers(&self) -> bool {
        let mentioned = |body: &JsonText| body.contains("\"finalizers\"");
        self.body.as_ref().is_ok_and(mentioned)
            && self.parsed().is_ok_and(|template| {
                let finalizers = template["metadata"]["finalizers"].as_array();
                finalizers.is_some_and(|list| !list.is_empty())
            })
    }

    /// Whether the copy for `cluster` has volume claims, or cannot be rendered to show that it has none.
    pub fn may_have_claims(&self, cluster: &Cluster) -> bool {
        !(self.rendering(cluster)).is_ok_and(|it| !crate::pods::has_volume_claims(&it.body()))
    }

    /// Whether its template could have Pods.
    pub fn has_pods(&self) -> bool {
        !self.target().is("configmaps")
            && self
                .body
                .as_ref()
                .is_ok_and(|body| body.contains("\"containers\""))
    }

    /// What `/scale` reads and writes, before any override.
    pub(crate) fn scale(&self) -> &TemplateScale {
        self.cache.scale.get_or_init(|| {
            let template = self.parsed().unwrap_or_default();
            Box::new(TemplateScale {
                replicas: template["spec"]["replicas"].as_i64(),
                selector: crate::pods::selector(&template).map(Name::from),
            })
        })
    }

    pub(crate) fn retains_replicas(&self) -> bool {
        self.options.retain_replicas
    }

    pub(crate) fn policy(&self) -> DriftPolicy {
        self.options.policy
    }

    pub(crate) fn source_uid(&self) -> Option<&str> {
        self.source.as_ref().ok().map(|source| &*source.uid)
    }

    /// What is wrong with the template before any override, if anything.
    pub(crate) fn problem(&self) -> Option<Problem> {
        self.plain().clone().err()
    }

    pub(super) fn parsed(&self) -> Result<Value, String> {
        parse_text(&self.body.as_ref()?.text(), "spec.template")
    }
}

pub(crate) type Rendered = Result<Arc<Rendering>, Problem>;

#[derive(Default)]
pub(super) struct Cache {
    /// For every cluster that has no overrides.
    pub plain: OnceLock<Rendered>,
    pub others: Mutex<Renderings>,
    pub split_basis: OnceLock<String>,
    pub scale: OnceLock<Box<TemplateScale>>,
}
