//! What an edit would create, change and remove in each cluster.

use std::collections::BTreeSet;

use anyhow::Result;
use fedhub_api::application::ContentReference;
use fedhub_core::json::{items, text};
use fedhub_core::{Brake, kinds};
use serde_json::{Value, json};

use super::check::foresee;
use super::surroundings::{Namespace, Surroundings};
use crate::application::{ApplicationApi, Edit};
use crate::hub::Hub;
use crate::loader::overlay::Overlay;
use crate::loader::{Loaded, Loader, store_value};
use crate::output;
use crate::verbs::diff::Diff;

/// Stands for the clusters that a selector will choose, where nothing names any.
const ANY_CLUSTER: &str = "(any)";

pub struct DryRun<'a> {
    pub hub: &'a Hub,
    pub api: &'a ApplicationApi,
    pub surroundings: Surroundings,
    /// Whether the FederatedNamespace in `surroundings` has yet to be created.
    pub federates_namespace: bool,
    pub edit: Edit,
}

impl DryRun<'_> {
    pub async fn diff(mut self) -> Result<Diff> {
        let mut hub = None;
        if self.surroundings.is_known {
            let warn = |error: &anyhow::Error| {
                output::warning(format!("the hub's other objects are left out: {error}"));
            };
            hub = self.whole_hub().await.inspect_err(warn).ok();
        } else {
            self.do_without_labels();
        }
        let (mut before, mut after) = match hub {
            Some(both) => both,
            None => self.application_alone().await?,
        };
        foresee(&mut after.view, &self.api.key, &self.edit)?;
        let edited = BTreeSet::from([self.api.key.clone()]);
        let (limit, mut warnings) = (Brake::DEFAULT_LIMIT, Vec::new());
        let mut diff = Diff::between(&mut before, &mut after.view, &edited, limit, &mut warnings);
        warnings.iter().for_each(output::warning);
        diff.tidy();
        Ok(diff)
    }

    /// The hub twice, the second time with the namespace federated.
    async fn whole_hub(&self) -> Result<(Loaded, Loaded)> {
        let mut loader = Loader::of(self.hub);
        let mut before = loader.load().await?;
        let mut unread = std::mem::take(&mut before.unread_sources).into_iter();
        if let Some((_, error)) = unread.find(|(kind, _)| **kind == *kinds::APPLICATION) {
            return Err(error);
        }
        let mut added = Overlay::default();
        if let Namespace::Federated(object) = &self.surroundings.namespace
            && self.federates_namespace
        {
            added.add(object, text(&object["metadata"]["name"]));
        }
        Ok((before, loader.with(added).load().await?))
    }

    /// The same, for a user who may read only the application's own namespace.
    async fn application_alone(&self) -> Result<(Loaded, Loaded)> {
        let mut both = (
            self.surroundings.load().await?,
            self.surroundings.load().await?,
        );
        let Some(stored) = &self.edit.stored else {
            return Ok(both);
        };
        let mut revisions = self.api.revisions().await?;
        let rollout = &stored["status"]["rollout"];
        let clusters = items(&rollout["stages"]).flat_map(|stage| items(&stage["clusters"]));
        let running = BTreeSet::from_iter(clusters.map(|it| text(&it["revision"])));
        let is_running = |it: &&Value| running.contains(&*it["spec"]["number"].to_string());
        let mut content = ContentReference::default();
        for object in revisions.iter().filter(is_running).chain([stored]) {
            let names = items(&object["spec"]["content"]["parts"]);
            content
                .parts
                .extend(names.map(|name| text(name).to_owned()));
        }
        content.parts.sort();
        content.parts.dedup();
        let parts = self.api.parts(&content).await?;
        for revision in revisions.iter_mut().filter(|_| !self.surroundings.is_known) {
            drop_overrides_by_label(&mut revision["spec"]);
        }
        for view in [&mut both.0.view, &mut both.1.view] {
            store_value(view, &kinds::APPLICATION, stored)?;
            for part in &parts {
                store_value(view, &kinds::APPLICATION_CONTENT, part)?;
            }
            for revision in &revisions {
                store_value(view, &kinds::APPLICATION_REVISION, revision)?;
            }
        }
        Ok(both)
    }

    /// Makes up members from the names that a tenant can see, and takes out of both specs whatever
    /// depends on the members' labels.
    fn do_without_labels(&mut self) {
        let stored = self.edit.stored.clone().unwrap_or_default();
        let (old, new) = (&stored["spec"], self.edit.spec.clone());
        let mut current = names(&stored["status"]["clusters"]);
        if current.is_empty() {
            current.insert(ANY_CLUSTER.to_owned());
        }
        let allowed = match &self.surroundings.namespace {
            Namespace::Federated(it) => names(&it["status"]["clusters"]),
            _ => BTreeSet::new(),
        };
        let listed = |spec: &Value| {
            let placement = &spec["placement"];
            if placement["clusters"].is_null() || !placement["maxClusters"].is_null() {
                return current.clone();
            }
            let mut listed = names(&placement["clusters"]);
            listed.retain(|name| allowed.is_empty() || allowed.contains(name));
            listed
        };
        for name in listed(old).union(&listed(&new)) {
            self.surroundings.configuration.push(json!({
                "apiVersion": kinds::CLUSTER.api_version(),
                "kind": kinds::CLUSTER.kind,
                "metadata": {"name": name},
                "spec": {"secretRef": {"name": name}},
            }));
        }
        if let Namespace::Federated(object) = &mut self.surroundings.namespace {
            object["spec"] = json!({"placement": {"clusterSelector": {}}});
        }

        let mut unshown = Vec::new();
        if !old.is_null() && old["placement"] != new["placement"] {
            unshown.push("the new placement may choose other clusters than those shown");
        }
        if items(&old["overrides"])
            .chain(items(&new["overrides"]))
            .any(needs_labels)
        {
            unshown.push("the overrides that select clusters by label are not shown");
        }
        for gap in unshown {
            output::warning(format!("you may not read the KubeFedClusters, so {gap}"));
        }
        let stored_spec = self.edit.stored.iter_mut().map(|it| &mut it["spec"]);
        for spec in stored_spec.chain([&mut self.edit.spec]) {
            let clusters = Vec::from_iter(listed(spec).iter().map(|name| json!({"name": name})));
            spec["placement"] = json!({"clusters": clusters});
            drop_overrides_by_label(spec);
            json_patch::merge(spec, &json!({"rollout": null}));
        }
    }
}

fn names(clusters: &Value) -> BTreeSet<String> {
    items(clusters)
        .map(|it| text(&it["name"]).to_owned())
        .collect()
}

fn drop_overrides_by_label(spec: &mut Value) {
    if let Some(Value::Array(entries)) = spec.get_mut("overrides") {
        entries.retain(|entry| !needs_labels(entry));
    }
}

fn needs_labels(entry: &Value) -> bool {
    !entry["clusterSelector"].is_null()
        || items(&entry["clusterOverrides"]).any(|it| !it["valueTemplate"].is_null())
}
