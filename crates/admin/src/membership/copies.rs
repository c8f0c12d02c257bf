//! Letting go of the hub's copies in a member.

use std::collections::{HashMap, HashSet};

use fedhub_api::Scope;
use fedhub_api::keys::{
    HUB_ANNOTATION, MANAGED_LABEL, ORPHAN_ANNOTATION, OWNER_ANNOTATION, SOURCE_LABEL,
};
use fedhub_fleet::Resource;
use fedhub_plan::MARK_ANNOTATIONS;
use fedhub_plan::json::items;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::contents::Contents;
use super::hub::Type;
use super::item::{Item, core};
use super::liveness::is_paused;
use super::remote::{Edit, Remote};
use super::{Hub, Result};

pub(super) const AT_ONCE: usize = 8;

/// What becomes of the copies in a member that leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    /// They stay, without the label and marks that make them the hub's.
    Keep,
    /// They are deleted, as far as that takes nothing else along.
    Remove,
}

/// What matters here of a federated object.
struct Owner {
    uid: String,
    /// The clusters that its status names.
    clusters: HashSet<String>,
    /// Whether it asks that its copies not be deleted.
    is_protective: bool,
}

/// The federated objects of one type, by the namespace and name of their copies.
struct Owners<'a> {
    type_: &'a Type,
    by_copy: HashMap<(Option<String>, String), Owner>,
}

/// All that the hub federates.
pub(super) struct Inventory<'a> {
    hub: &'a Hub,
    /// Namespaces come last, after what is in them.
    types: Vec<Owners<'a>>,
}

impl<'a> Inventory<'a> {
    pub async fn read(hub: &'a Hub) -> Result<Self> {
        let mut types = Vec::new();
        for type_ in hub.types_in_scope() {
            let objects = hub.federated_objects(type_).await?;
            let by_copy = objects
                .iter()
                .filter_map(|object| owner(type_, object))
                .collect();
            types.push(Owners { type_, by_copy });
        }
        types.sort_by_key(|owners| is_namespace(owners.type_));
        Ok(Self { hub, types })
    }

    /// Releases or deletes each of the hub's copies in `member`, which must be paused.
    pub async fn withdraw(&self, member: &Remote, copies: Copies) -> Result<()> {
        let mut gone = HashSet::new();
        for owners in &self.types {
            let target = Resource::from(&owners.type_.spec.target_type);
            let selector = format!("{MANAGED_LABEL}=true");
            let listed = member
                .list(&target, self.hub.confinement(), &selector)
                .await?;
            let contents = match copies == Copies::Remove && is_namespace(owners.type_) {
                true => Some(Contents::discover(member).await),
                false => None,
            };
            let edits = listed.iter().map(async |copy| {
                let mut remove = copies == Copies::Remove;
                if remove && self.is_ours(copy, owners) {
                    let reason = match (owners.reason_to_keep(copy, &member.name), &contents) {
                        (None, Some(contents)) => {
                            self.reason_to_keep_namespace(copy, contents, &gone).await?
                        }
                        (reason, _) => reason.map(str::to_owned),
                    };
                    if let Some(reason) = reason {
                        self.hub
                            .warn(format_args!("{}: {copy} stays: {reason}", member.name));
                        remove = false;
                    }
                }
                let deleted = member.edit(copy, |copy| self.decide(copy, owners, member, remove));
                Result::Ok(deleted.await?.then(|| copy.uid().to_owned()))
            });
            let deleted: Vec<_> = stream::iter(edits).buffered(AT_ONCE).try_collect().await?;
            gone.extend(deleted.into_iter().flatten());
        }
        Ok(())
    }

    fn decide(&self, copy: &Item, owners: &Owners, member: &Remote, remove: bool) -> Option<Edit> {
        if !self.is_ours(copy, owners) {
            return None;
        }
        if remove && owners.reason_to_keep(copy, &member.name).is_none() {
            return (!copy.is_terminating()).then_some(Edit::Delete);
        }
        let marks: Value = MARK_ANNOTATIONS
            .into_iter()
            .map(|key| (key, Value::Null))
            .collect();
        let patch = json!({"metadata": {"labels": {MANAGED_LABEL: null}, "annotations": marks}});
        Some(Edit::Patch(patch, "released"))
    }

    /// KubeFed did not sign its copies, so an unsigned one is ours only if the hub federates it.
    fn is_ours(&self, copy: &Item, owners: &Owners) -> bool {
        copy.label(MANAGED_LABEL) == Some("true")
            && match copy.annotation(HUB_ANNOTATION) {
                Some(signed) => Some(signed) == self.hub.identity(),
                None => owners.of(copy).is_some(),
            }
    }

    async fn reason_to_keep_namespace(
        &self,
        copy: &Item,
        contents: &Contents<'_>,
        gone: &HashSet<String>,
    ) -> Result<Option<String>> {
        let on_hub = self
            .hub
            .remote
            .get(core("namespaces"), None, copy.name())
            .await?;
        if on_hub.is_some_and(|on_hub| on_hub.uid() == copy.uid()) {
            return Ok(Some("it is the hub's own".to_owned()));
        }
        Ok(contents.reason_to_keep(copy.name(), gone).await)
    }
}

impl Owners<'_> {
    fn of(&self, copy: &Item) -> Option<&Owner> {
        self.by_copy
            .get(&(copy.namespace().map(str::to_owned), copy.name().to_owned()))
    }

    fn reason_to_keep(&self, copy: &Item, cluster: &str) -> Option<&'static str> {
        let Some(owner) = self.of(copy) else {
            return Some("it has no federated object");
        };
        let is_claimed = match copy.annotation(OWNER_ANNOTATION) {
            Some(uid) => uid == owner.uid,
            None => owner.clusters.contains(cluster),
        };
        if !is_claimed {
            Some("its federated object did not put it there")
        } else if owner.is_protective {
            Some("its federated object is paused or orphans its copies")
        } else if !self.type_.spec.propagation.is_enabled() {
            Some("its type is disabled")
        } else if copy.label(SOURCE_LABEL) == Some("true") {
            Some("it is labelled as a source")
        } else if copy.resource.plural == "customresourcedefinitions" {
            Some("deleting a CRD deletes everyone's objects of its kind")
        } else {
            None
        }
    }
}

impl Hub {
    /// The federated objects of a type that this hub is in charge of.
    pub(super) async fn federated_objects(&self, type_: &Type) -> Result<Vec<Item>> {
        let kind = &type_.spec.federated_type;
        if self.confinement().is_some() && kind.scope == Scope::Cluster {
            return Ok(Vec::new());
        }
        self.remote
            .list(&Resource::from(kind), self.confinement(), "")
            .await
    }
}

fn is_namespace(type_: &Type) -> bool {
    Resource::from(&type_.spec.target_type) == core("namespaces")
}

fn owner(type_: &Type, object: &Item) -> Option<((Option<String>, String), Owner)> {
    let namespace = match is_namespace(type_) {
        // A FederatedNamespace counts only inside the namespace that it is named after.
        true if object.namespace() != Some(object.name()) => return None,
        true => None,
        false => object.namespace().map(str::to_owned),
    };
    let clusters =
        items(&object.body["status"]["clusters"]).filter_map(|entry| entry["name"].as_str());
    let owner = Owner {
        uid: object.uid().to_owned(),
        clusters: clusters.map(str::to_owned).collect(),
        is_protective: is_paused(object) || object.annotation(ORPHAN_ANNOTATION) == Some("true"),
    };
    Some(((namespace, object.name().to_owned()), owner))
}
