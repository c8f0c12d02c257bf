//! The federated objects and applications that a member's copies belong to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;
use fedhub_api::Scope;
use fedhub_api::keys::{
    COPY_NAME_ANNOTATION, DELETE_CONTENTS_ANNOTATION, GENERATION_ANNOTATION, ORPHAN_ANNOTATION,
    OWNER_ANNOTATION, SOURCE_LABEL,
};
use fedhub_core::json::items;
use fedhub_core::{
    Budget, Cause, Decision, Kind, Loss, ObjectKey, Order, Ownership, Policy, Removal, Version,
    Wanted,
};

use super::applications;
use super::installation::Installation;
use super::item::Item;

/// What matters here of a hub object, for one of its copies.
#[derive(Clone)]
struct CopyOwner {
    uid: String,
    /// The one that its copies are marked with.
    generation: i64,
    /// The clusters that its status names, and whether the hub doubts having written the copy there.
    clusters: Rc<HashMap<String, bool>>,
    is_application: bool,
    deletes_contents: bool,
    /// Why it does not let the copy be deleted.
    objection: Option<&'static str>,
}

/// The hub objects that have copies of one type.
pub struct TypeOwners {
    pub kind: Kind,
    /// The versions that they write.
    pub versions: BTreeSet<String>,
    has_type_config: bool,
    by_copy: HashMap<ObjectKey, Vec<CopyOwner>>,
}

/// Every type that the hub may have copies of, in the order of removal.
pub async fn read(hub: &Installation) -> Result<Vec<TypeOwners>> {
    let mut types = BTreeMap::new();
    for type_ in hub.types_in_scope() {
        let target = &type_.spec.target_type;
        let kind = Kind::new(
            &target.group,
            &target.version,
            &target.kind,
            &target.plural_name,
            target.scope == Scope::Namespaced,
        );
        let owners = TypeOwners::among(&mut types, kind);
        owners.has_type_config = true;
        for object in hub.federated_objects(type_).await? {
            let mut owner = CopyOwner::of(&object);
            if !type_.spec.propagation.is_enabled() {
                owner.objection.get_or_insert("its type is disabled");
            }
            if let Some(copy) = copy_of(&owners.kind, &object) {
                owners.by_copy.entry(copy).or_default().push(owner);
            }
        }
    }
    for application in hub.applications().await? {
        let mut whole = CopyOwner::of(&application);
        whole.is_application = true;
        for (kind, entry) in applications::resources(&application, hub.confinement()) {
            let mut owner = whole.clone();
            if entry.keep {
                owner.objection = Some("it has helm.sh/resource-policy: keep");
            }
            let copy = ObjectKey::new(&kind.resource, entry.namespace.as_deref(), &entry.name);
            let owners = TypeOwners::among(&mut types, kind);
            owners.by_copy.entry(copy).or_default().push(owner);
        }
    }
    let mut types = Vec::from_iter(types.into_values());
    types.sort_by_key(|it| (it.kind.is_namespace(), Reverse(Order::of_kind(&it.kind))));
    Ok(types)
}

/// The name of a federated object's copies.
fn copy_of(kind: &Kind, object: &Item) -> Option<ObjectKey> {
    let namespace = match kind.is_namespace() {
        // A FederatedNamespace counts only inside the namespace that it is named after.
        true if object.namespace() != Some(object.name()) => return None,
        true => None,
        false => object.namespace(),
    };
    let name = object.body["status"]["copyName"]
        .as_str()
        .or(object.annotation(COPY_NAME_ANNOTATION))
        .filter(|_| !kind.has_contents());
    Some(ObjectKey::new(
        &kind.resource,
        namespace,
        name.unwrap_or(object.name()),
    ))
}

impl TypeOwners {
    /// The entry for `kind`, which is made if it is missing.
    fn among(types: &mut BTreeMap<String, Self>, kind: Kind) -> &mut Self {
        let version = kind.version.clone();
        let owners = types.entry(kind.resource.to_string()).or_insert(Self {
            kind,
            versions: BTreeSet::new(),
            has_type_config: false,
            by_copy: HashMap::new(),
        });
        owners.versions.insert(version);
        owners
    }

    pub fn key_of(&self, copy: &Item) -> ObjectKey {
        ObjectKey::new(&self.kind.resource, copy.namespace(), copy.name())
    }

    fn all_of(&self, copy: &Item) -> &[CopyOwner] {
        self.by_copy
            .get(&self.key_of(copy))
            .map_or(&[], Vec::as_slice)
    }

    /// The one whose mark `copy` bears, or else the first that wants it.
    fn writer_of(&self, copy: &Item) -> Option<&CopyOwner> {
        let (all, uid) = (self.all_of(copy), copy.annotation(OWNER_ANNOTATION));
        all.iter().find(|it| Some(&*it.uid) == uid).or(all.first())
    }

    /// Whether a federated object has the name of `copy`.
    pub fn is_federated(&self, copy: &Item) -> bool {
        self.all_of(copy).iter().any(|it| !it.is_application)
    }

    /// Whether the hub may have sent this type to `cluster`.
    pub fn may_be_in(&self, cluster: &str) -> bool {
        let mut all = self.by_copy.values().flatten();
        self.has_type_config || all.any(|it| it.clusters.contains_key(cluster))
    }

    /// Whether `copy` is a custom resource whose finalizers may be for its own application to remove.
    pub fn may_need_operator(&self, copy: &Item) -> bool {
        self.kind.may_have_crd() && self.writer_of(copy).is_some_and(|it| it.is_application)
    }

    /// The removal rule's word on `copy`. Nobody is left to wait for, so whatever it does not let be
    /// deleted is released.
    pub fn decide(&self, copy: &Item, cluster: &str, loss: Loss) -> Decision {
        let owner = self.writer_of(copy);
        let deletes_contents =
            self.kind.has_contents() && owner.is_some_and(|it| it.deletes_contents);
        let policy = match self.reason_to_keep(copy) {
            Some(_) => Policy::Orphan,
            None if deletes_contents => Policy::DeleteContents,
            None => Policy::Delete,
        };
        let version = Ok(Version::of(&copy.body));
        let removal = Removal {
            ownership: owner.map_or(Ownership::Foreign, |it| it.ownership(copy, cluster)),
            loss,
            policy,
            wanted: Wanted::No,
            budget: Budget::Off,
            is_confirmed: true,
            ..Removal::new(&cluster.into(), version, Cause::OwnerDeleted)
        };
        removal.decide()
    }

    /// Why nobody has asked for `copy` to be deleted.
    pub fn reason_to_keep(&self, copy: &Item) -> Option<&'static str> {
        let owners = self.all_of(copy);
        if owners.is_empty() {
            return Some("it has no federated object");
        }
        let is_source = copy.label(SOURCE_LABEL) == Some("true");
        let objection = owners.iter().find_map(|it| it.objection);
        objection.or(is_source.then_some(
            "it is labelled fedhub.io/federate=true, so it is an original and not a copy",
        ))
    }
}

impl CopyOwner {
    fn of(object: &Item) -> Self {
        let status = &object.body["status"];
        let clusters = items(&status["clusters"]).filter_map(|entry| {
            let is_doubted = entry["heldFor"] == "NoRecord" || entry["heldFor"] == "Newer";
            Some((entry["name"].as_str()?.to_owned(), is_doubted))
        });
        let generation = object.body["metadata"]["generation"].as_i64().unwrap_or(0);
        let is_protective =
            object.is_paused() || object.annotation(ORPHAN_ANNOTATION) == Some("true");
        Self {
            uid: object.uid().to_owned(),
            // An application counts the steps of its rollouts too.
            generation: generation.saturating_add(status["sequence"].as_i64().unwrap_or(0)),
            clusters: Rc::new(clusters.collect()),
            is_application: false,
            deletes_contents: object.annotation(DELETE_CONTENTS_ANNOTATION) == Some("true"),
            objection: is_protective
                .then_some("its federated object is paused or orphans its copies"),
        }
    }

    fn ownership(&self, copy: &Item, cluster: &str) -> Ownership {
        let generation = copy.annotation(GENERATION_ANNOTATION);
        let is_newer = generation.and_then(|it| it.parse().ok()) > Some(self.generation);
        let uid = copy.annotation(OWNER_ANNOTATION);
        match (uid, self.clusters.get(cluster)) {
            (Some(uid), _) if uid != self.uid => Ownership::EarlierUid,
            (None, _) if self.is_application => Ownership::NoRecord,
            _ if is_newer => Ownership::Newer,
            (_, Some(true)) | (None, None) => Ownership::NoRecord,
            _ => Ownership::Ours,
        }
    }
}
