//! Choosing the resources to import from what a member has.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use fedhub_api::keys::{MANAGED_LABEL, SOURCE_LABEL};
use fedhub_api::{FederatedTypeConfig, Scope};
use fedhub_core::json::{items, text};
use fedhub_core::portable::controller;
use fedhub_core::{View, WatchKey};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::helm::Release;
use crate::membership::copies::AT_ONCE;
use crate::membership::item::Item;
use crate::membership::remote::Remote;
use crate::output;
use crate::request::During;
use crate::types::catalog::Catalog;
use crate::verbs::federate::contents;
use crate::verbs::federate::wrapper::describe;

/// One namespace of a member.
pub struct Source<'a> {
    member: &'a Remote,
    namespace: &'a str,
    catalog: Catalog,
}

impl<'a> Source<'a> {
    pub async fn open(member: &'a Remote, namespace: &'a str) -> Result<Self> {
        let catalog = Catalog::discover(&member.client).await;
        let catalog = catalog.during(format!("list the types of {}", member.name))?;
        Ok(Self {
            member,
            namespace,
            catalog,
        })
    }

    /// What its users made, as it runs.
    pub async fn contents(
        &self,
        configs: &[FederatedTypeConfig],
        skip: &[String],
    ) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for type_ in contents::types(&self.catalog, configs, skip)? {
            let listed = contents::list(&self.member.client, type_, self.namespace).await;
            let listed = listed.with_context(|| {
                format!(
                    "{} cannot be read in full; see --skip-api-resources",
                    self.member.name
                )
            })?;
            // Nobody expects a workload's Pods to be imported, so they go without saying.
            let own = listed.into_iter().filter(|it| controller(it).is_none());
            all.extend(own.map(|object| (type_, object)));
        }
        let sets = Vec::from_iter(
            all.iter()
                .map(|it| &it.1)
                .filter(|it| it["kind"] == "StatefulSet"),
        );
        let mut manifests = Vec::new();
        for (type_, object) in &all {
            let cause = contents::reason_to_skip(type_, object)
                .or_else(|| {
                    obstacle(object)
                        .or_else(|| would_run_again(object, Some(object)))
                        .map(str::to_owned)
                })
                .or_else(|| sets.iter().find_map(|set| made_by(object, set)));
            match cause {
                Some(cause) => skipped(object, &cause),
                None => manifests.push(exported(&type_.group, object)),
            }
        }
        Ok(manifests)
    }

    /// The manifests of `release`, less those that would run again.
    pub async fn release(&self, release: &Release) -> Result<Vec<Value>> {
        let reads = release.manifests()?.into_iter().map(async |manifest| {
            let live = self.live(&manifest).await?;
            anyhow::Ok((manifest, live))
        });
        let pairs: Vec<_> = stream::iter(reads).buffered(AT_ONCE).try_collect().await?;
        let mut manifests = Vec::new();
        for (manifest, live) in pairs {
            let live = live.as_ref().map(|it| &it.body);
            if let Some(cause) = would_run_again(&manifest, live) {
                skipped(&manifest, cause);
            } else if let Some(cause) = live.and_then(obstacle) {
                bail!(
                    "cannot take over {} in {}: {cause}",
                    describe(&manifest),
                    self.member.name
                );
            } else {
                manifests.push(manifest);
            }
        }
        Ok(manifests)
    }

    /// Tells `view` the plurals and scopes of the custom kinds that it has only guessed at.
    pub fn tell_kinds(&self, view: &mut View) {
        for type_ in self.catalog.types.iter().map(|it| &it.resource) {
            let key = WatchKey::Discovery(type_.api_version().into());
            let cache = view.watch_caches.entry(key.clone()).or_default();
            cache.state = Some(Ok(()));
            cache.insert(
                &key,
                json!({
                    "metadata": {"name": type_.kind},
                    "plural": type_.plural_name,
                    "namespaced": type_.scope == Scope::Namespaced,
                }),
            );
            cache.version += 1;
        }
        view.compile_all();
    }

    async fn live(&self, manifest: &Value) -> Result<Option<Item>> {
        let mut types = self.catalog.types.iter().map(|it| &it.resource);
        let Some(type_) = types
            .find(|it| manifest["kind"] == it.kind && manifest["apiVersion"] == it.api_version())
        else {
            return Ok(None);
        };
        let (name, given) = (
            text(&manifest["metadata"]["name"]),
            text(&manifest["metadata"]["namespace"]),
        );
        // A hook may have only a generateName.
        if name.is_empty() {
            return Ok(None);
        }
        let namespace = if given.is_empty() {
            self.namespace
        } else {
            given
        };
        let namespace = (type_.scope == Scope::Namespaced).then_some(namespace);
        self.member.read(type_.into(), namespace, name).await
    }
}

pub fn skipped(object: &Value, cause: &str) {
    output::warning(format!("skipped {}: {cause}", describe(object)));
}

pub fn is_hook(manifest: &Value) -> bool {
    let annotations = &manifest["metadata"]["annotations"];
    annotations["helm.sh/hook"].is_string() || annotations["argocd.argoproj.io/hook"].is_string()
}

/// Why the hub would not write to `live`.
fn obstacle(live: &Value) -> Option<&'static str> {
    let labels = &live["metadata"]["labels"];
    if labels[MANAGED_LABEL] == "true" {
        Some("a hub manages it already")
    } else if labels[MANAGED_LABEL] == "false" {
        Some("it is labelled kubefed.io/managed=false")
    } else if live["kind"] == "Secret" && labels[SOURCE_LABEL] == "true" {
        Some("it is labelled fedhub.io/federate=true, so it is an original and not a copy")
    } else if !live["metadata"]["deletionTimestamp"].is_null() {
        Some("it is being deleted")
    } else {
        None
    }
}

/// Why a hook or a Job stays out. One that is there to stay is adopted, which runs nothing, and
/// lets a later revision replace it.
fn would_run_again(manifest: &Value, live: Option<&Value>) -> Option<&'static str> {
    let is_job = manifest["kind"] == "Job" && manifest["apiVersion"] == "batch/v1";
    if !is_job && !is_hook(manifest) {
        return None;
    }
    let annotations = BTreeMap::deserialize(&manifest["metadata"]["annotations"]);
    if !fedhub_core::is_deployed(&annotations.unwrap_or_default()) {
        return Some("it is a Helm hook that no installation or upgrade runs");
    }
    let Some(live) = live else {
        return Some("the cluster does not have it, and it would run again");
    };
    let mut conditions = items(&live["status"]["conditions"]);
    if manifest["kind"] == "Pod" {
        Some("it is a Helm hook that has run")
    } else if !live["spec"]["ttlSecondsAfterFinished"].is_null() {
        Some("it deletes itself, and could then run again")
    } else if conditions.any(|it| it["type"] == "Failed" && it["status"] == "True") {
        Some("it has failed")
    } else {
        None
    }
}

/// A StatefulSet's claims have no owner, so that their data outlives it. Their data should outlive the
/// application too.
fn made_by(claim: &Value, workload: &Value) -> Option<String> {
    if claim["kind"] != "PersistentVolumeClaim" {
        return None;
    }
    let (stem, ordinal) = text(&claim["metadata"]["name"]).rsplit_once('-')?;
    let set = text(&workload["metadata"]["name"]);
    let is_its = ordinal.parse::<u32>().is_ok()
        && items(&workload["spec"]["volumeClaimTemplates"])
            .any(|it| stem == format!("{}-{set}", text(&it["metadata"]["name"])));
    is_its.then(|| format!("StatefulSet {set} made it"))
}

/// `live` without what only this cluster chose, which stays as it is there.
fn exported(group: &str, live: &Value) -> Value {
    let (template, losses) = fedhub_core::template_of(live, group, text(&live["kind"]));
    if !losses.is_empty() {
        output::warning(format!(
            "{}: left out {}",
            describe(live),
            losses.join(", ")
        ));
    }
    let mut manifest = Value::Object(template);
    let identity = json!({
        "apiVersion": live["apiVersion"],
        "kind": live["kind"],
        "metadata": {"name": live["metadata"]["name"]},
    });
    json_patch::merge(&mut manifest, &identity);
    manifest
}
