//! What `validate`, `render` and `diff` share: what the hub would make of some files.

mod admission;
pub mod note;
#[cfg(test)]
mod tests;
pub mod types;

use std::collections::BTreeSet;

use anyhow::Result;
use anyhow::ensure;
use fedhub_core::{CacheState, Kind, Name, ObjectKey, Observation, Observations, View, kinds};
use fedhub_manifest::{Object, Problems};
use serde_json::Value;

use self::types::{FileTypes, ObjectRole};
use crate::loader::overlay::Overlay;
use crate::loader::{Loaded, Loader};
use crate::output;
use crate::types::files::is_a;

/// Some files, and where they would be applied.
pub struct Preview<'a> {
    pub objects: &'a [Object],
    /// The namespace of those that name none.
    pub namespace: &'a str,
    /// The namespace that holds the hub's configuration.
    pub system_namespace: &'a str,
}

impl<'a> Preview<'a> {
    pub fn namespace_of(&self, object: &'a Object) -> &'a str {
        match object.namespace() {
            Some(namespace) => namespace,
            None if object.group() == kinds::CLUSTER.group => self.system_namespace,
            None => self.namespace,
        }
    }

    pub fn key(&self, object: &Object, kind: &Kind) -> ObjectKey {
        let namespace = kind.namespaced.then(|| self.namespace_of(object));
        ObjectKey::new(&kind.resource, namespace, object.name().unwrap_or_default())
    }

    /// `objects` on top of `assumed`, which stands in for a hub's configuration.
    pub fn overlay(
        &self,
        assumed: &'a [Value],
        objects: impl Iterator<Item = &'a Object>,
    ) -> Overlay<'a> {
        let mut overlay = Overlay::default();
        for object in assumed {
            overlay.add(object, self.system_namespace);
        }
        for object in objects {
            overlay.add(object.value(), self.namespace_of(object));
        }
        overlay
    }

    /// The hub as it would be with the files applied, and their keys there. With no hub, the
    /// files are applied to a new one.
    pub async fn apply(&self, loader: Loader<'_>) -> Result<(Loaded, BTreeSet<ObjectKey>)> {
        let types = self.admitted_types()?;
        let mut warnings = Vec::new();
        let loaded = self.load(&types, loader, &mut warnings).await;
        warnings.iter().for_each(output::warning);
        loaded
    }

    /// The files' types. It fails on an object that a hub would refuse.
    pub fn admitted_types(&self) -> Result<FileTypes> {
        let mut types = FileTypes::in_files(self.objects);
        self.admit(&mut types)?;
        Ok(types)
    }

    /// What [`Self::apply`] does once the files are admitted. It prints nothing.
    pub async fn load(
        &self,
        types: &FileTypes,
        loader: Loader<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<(Loaded, BTreeSet<ObjectKey>)> {
        let assumed = match loader.has_hub() {
            true => Vec::new(),
            false => types.configuration(),
        };
        let mut loader = loader.with(self.overlay(&assumed, self.objects.iter()));
        let loaded = loader.load().await?;
        self.check_types(types, &loaded.view, loader.has_hub())?;
        for (kind, error) in &loaded.unread_sources {
            let message = format!("{}s are left out: {error}", kind.kind);
            ensure!(!self.objects.iter().any(|it| is_a(it, kind)), message);
            warnings.push(message);
        }
        for key in &loader.files.untracked {
            warnings.push(format!(
                "{key} keeps fields that its file lacks, since `kubectl apply` did not make it; \
                 the tool that did may remove them"
            ));
        }
        Ok((loaded, loader.files.applied))
    }

    /// Fails on the federated objects that the hub would never look at.
    pub fn check_types(
        &self,
        types: &FileTypes,
        view: &View,
        has_hub: bool,
    ) -> Result<(), Problems> {
        let unused = (self.objects.iter())
            .filter(|object| {
                matches!(
                    types.role(object),
                    ObjectRole::Federated(_) | ObjectRole::Untold
                )
            })
            .filter(|object| !view.types().any(|found| is_a(object, &found.federated)));
        let advice = match has_hub {
            true => "the hub does not propagate it; see `fedhub enable`",
            false => {
                "it is disabled, or the files do not show which type it wraps; add an enabled \
                 FederatedTypeConfig to the files"
            }
        };
        let problem =
            |it: &Object| (it.locate("/kind")).problem(format!("{}: {advice}", it.kind()));
        Problems::check(unused.map(problem).collect())
    }
}

/// Members that hold nothing, so that a plan creates all that they should.
pub struct Empty;

impl Observations for Empty {
    fn observe(&self, _: &str, _: &ObjectKey) -> Observation<'_> {
        Observation {
            cache_state: CacheState::Absent,
            saw_it_go: true,
            ..Observation::default()
        }
    }
}

/// Names the first few.
pub fn for_clusters(names: &[Name]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("for {} and {} more", first.join(", "), rest.len())
        }
        _ => format!("for {}", names.join(", ")),
    }
}
