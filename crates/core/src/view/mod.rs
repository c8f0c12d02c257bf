//! The hub's objects, checked and indexed for the planner.

pub(crate) mod autoscaling;
pub(crate) mod context;

pub(crate) mod federated_type;
pub(crate) mod holds;
pub(crate) mod member_change;
pub(crate) mod meta;
pub(crate) mod needs;
mod pins;

mod preference_status;
pub(crate) mod preferences;

pub mod revisions;
pub(crate) mod settings;
pub(crate) mod sharing;
pub(crate) mod sources;

use crate::Digest;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use fedhub_api::keys;
use serde_json::value::RawValue;

use crate::source::{Source, WatchCache, WatchKey};
use crate::view::meta::Parts;
use crate::view::needs::Needs;
use crate::view::preferences::Preferences;
use crate::view::revisions::Histories;
use crate::view::sharing::CopyIndex;
use crate::{
    Binding, Cluster, FederatedType, Fleet, HUB_CLUSTER, Kind, Meta, Name, ObjectKey, Record,
    Settings, Summariser, kinds, other_source_kinds,
};

/// Every cluster has these already, so their FederatedNamespaces only govern what is inside.
pub const BUILT_IN_NAMESPACES: [&str; 4] =
    ["default", "kube-system", "kube-public", "kube-node-lease"];

/// Whether the FederatedNamespace of this name gets no copies and no status.
pub fn is_placement_only(namespace: &str, system_namespace: &str) -> bool {
    BUILT_IN_NAMESPACES.contains(&namespace) || namespace == system_namespace
}

/// The hub's objects.
pub struct View {
    /// The namespace that holds the hub's configuration.
    pub system_namespace: Name,
    /// The members.
    pub fleet: Fleet,
    /// The target resources whose federated objects are all here.
    pub listed: BTreeSet<Name>,
    /// Whether a namespace with no FederatedNamespace counts as placed everywhere.
    pub assumes_namespaces: bool,
    /// Whether a kind of source that may share any copy has yet to be listed.
    pub lacks_sources: bool,
    /// Whether watches keep it current, as opposed to its being loaded once.
    pub(crate) is_watched: bool,
    pub(crate) looks_ahead: bool,
    settings: Option<Settings>,
    /// Why source Secrets cannot be read, if they cannot.
    pub(crate) sources_problem: Option<String>,
    pub(crate) records: BTreeMap<ObjectKey, Record>,
    /// By the federated resource.
    types: BTreeMap<Name, Arc<FederatedType>>,
    /// Boxed, since up to half of a tree's room is empty.
    pub(crate) objects: BTreeMap<ObjectKey, Box<Binding>>,
    /// The federated objects whose copies have another name, by the key of those.
    pub(crate) renamed: BTreeMap<ObjectKey, BTreeSet<ObjectKey>>,
    /// The copies of the bindings that are not federated objects.
    pub(crate) copy_index: CopyIndex,
    /// The dependencies that go through each workload's rollout.
    pub(crate) pin_index: CopyIndex,
    /// Changes whenever a type is added or removed.
    pub(crate) types_version: u64,
    pub(crate) preferences: Preferences,
    pub(crate) histories: Histories,
    pub(crate) needs: Needs,

    /// What the watches that sources asked for have seen.
    pub watch_caches: HashMap<WatchKey, WatchCache>,
}

/// What storing an object did.
pub struct Change {
    /// The object.
    pub key: ObjectKey,
    /// Whether its author changed it, as opposed to only its status or finalizers changing.
    pub edited: bool,
}

/// Why a binding gets no copies, finalizer or status.
pub enum Ignored {
    /// It is there for its placement alone.
    PlacementOnly,
    /// It is a mistake: an event's reason, and its message.
    Invalid(&'static str, String),
}

impl View {
    /// A view of nothing yet.
    pub fn new(system_namespace: &str) -> Self {
        Self {
            system_namespace: system_namespace.into(),
            fleet: Fleet::new(),
            listed: BTreeSet::new(),
            assumes_namespaces: false,
            lacks_sources: false,
            is_watched: false,
            looks_ahead: false,
            settings: None,
            sources_problem: None,
            records: BTreeMap::new(),
            types: BTreeMap::new(),
            objects: BTreeMap::new(),
            renamed: BTreeMap::new(),
            copy_index: CopyIndex::default(),
            pin_index: CopyIndex::default(),
            types_version: 0,
            preferences: Preferences::new(),
            histories: Histories::default(),
            needs: Needs::default(),

            watch_caches: HashMap::new(),
        }
    }

    /// The same, for one that watches will keep current.
    pub fn watched(system_namespace: &str) -> Self {
        Self {
            is_watched: true,
            ..Self::new(system_namespace)
        }
    }

    /// Stores an object of `resource`, unless a later state is known and it is not `forced`.
    pub fn store(
        &mut self,
        resource: &Name,
        json: &RawValue,
        forced: bool,
    ) -> serde_json::Result<Option<Change>> {
        let mut parts: Parts<'_> = serde_json::from_str(json.get())?;
        let key = parts.metadata.key(resource);
        let known = self.meta(&key);
        if !forced && known.is_some_and(|known| parts.metadata.is_superseded_by(known)) {
            return Ok(None);
        }
        parts.metadata.is_new = match known.filter(|known| known.uid == parts.metadata.uid) {
            Some(known) => known.is_new,
            None => !parts.metadata.has_finalizer(keys::SYNC_FINALIZER),
        };
        // A restore and an edit can give one generation, and even one resourceVersion, another spec.
        parts.metadata.spec_digest = Some(Digest::of(&parts.spec));
        parts.metadata.spec_bytes = parts.spec.map_or(0, |it| it.get().len());
        let edited = known.is_none_or(|known| {
            known.authored() != parts.metadata.authored()
                || known.spec_digest != parts.metadata.spec_digest
        });
        self.unindex_name(&key);
        let stored = self
            .objects
            .get_mut(&key)
            .filter(|it| it.meta.uid == parts.metadata.uid);
        if let Some(binding) = stored {
            binding.update(parts);
        } else if let Some(source) = Source::new(resource, self.types.get(resource)) {
            self.objects
                .insert(key.clone(), Box::new(Binding::new(source, parts)));
        } else {
            let record = Record::new(parts.metadata, json.to_owned(), self.records.get(&key));
            self.records.insert(key.clone(), record);
        }
        self.index_name(&key);
        if edited {
            self.link_history(&key);
        }
        self.read_preference(&key);

        self.link_sources(&key);
        Ok(Some(Change { key, edited }))
    }

    /// Notes that writing `status` made the server answer `echo`. Whatever the server dropped
    /// is then not taken for a difference, and stays on record while the hub runs.
    pub fn remember_status(&mut self, key: &ObjectKey, echo: &RawValue, status: &RawValue) {
        if let Some(object) = self.objects.get_mut(key)
            && let Ok(echo) = serde_json::from_str::<Parts<'_>>(echo.get())
            && echo.metadata.uid == object.meta.uid
            && echo.status_digest() == object.status_digest
        {
            object.set_status(Some(status));
        }
        if let Some(preference) = self.preferences.get_mut(key) {
            preference.remember_status(echo, status);
        }
    }

    /// Frees what reading the status of the binding `key` has taken.
    pub fn shrink_status(&mut self, key: &ObjectKey) {
        if let Some(binding) = self.objects.get_mut(key) {
            binding.shrink_status();
        }
    }

    /// The same for every binding.
    pub fn shrink_statuses(&mut self) {
        self.objects.values_mut().for_each(|it| it.shrink_status());
    }

    /// Forgets an object.
    pub fn remove(&mut self, key: &ObjectKey) {
        self.unindex_name(key);
        if self.objects.remove(key).is_some() {
            self.copy_index.set(key, Vec::new());
            self.pin_index.set(key, Vec::new());
        }
        self.records.remove(key);
        self.preferences.remove(key);

        self.link_history(key);
        self.link_sources(key);
    }

    /// The metadata of any stored object.
    pub fn meta(&self, key: &ObjectKey) -> Option<&Meta> {
        let federated = self.objects.get(key).map(|object| &object.meta);
        federated.or_else(|| Some(&self.records.get(key)?.meta))
    }

    /// The keys of the stored objects of `resource`.
    pub fn keys<'a>(&'a self, resource: &'a Name) -> impl Iterator<Item = &'a ObjectKey> {
        let objects = range(&self.objects, resource, None).map(|(key, _)| key);
        objects.chain(range(&self.records, resource, None).map(|(key, _)| key))
    }

    /// The key of a configuring object: in the system namespace, if its kind is namespaced.
    pub fn record_key(&self, kind: &Kind, name: &str) -> ObjectKey {
        let namespace = kind.namespaced.then_some(&*self.system_namespace);
        ObjectKey::new(&kind.resource, namespace, name)
    }

    /// A configuring object.
    pub fn record(&self, kind: &Kind, name: &str) -> Option<&Record> {
        self.records.get(&self.record_key(kind, name))
    }

    /// The configuring objects of one kind.
    pub fn records<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a Record> {
        let namespace = kind.namespaced.then_some(&self.system_namespace);
        range(&self.records, &kind.resource, namespace).map(|(_, record)| record)
    }

    /// The settings, once they are usable.
    pub fn settings(&self) -> Option<&Settings> {
        self.settings.as_ref()
    }

    /// Reads the settings from the stored KubeFedConfig.
    pub fn reload_settings(&mut self) -> Result<(), String> {
        let config = self.record(&kinds::CONFIG, keys::CONFIG_NAME);
        let settings = Settings::read(config, &self.system_namespace);
        self.settings = settings.clone().ok();
        settings.map(drop)
    }

    /// What each stored FederatedTypeConfig amounts to, by its name.
    pub fn check_types(&self) -> BTreeMap<Name, Result<FederatedType, String>> {
        let Some(settings) = &self.settings else {
            return BTreeMap::new();
        };
        let mut checked = BTreeMap::new();
        let mut users: BTreeMap<Name, Vec<Name>> = BTreeMap::new();
        for (key, record) in range(&self.records, &kinds::TYPE_CONFIG.resource, None) {
            let result = FederatedType::check(record, settings);
            if let Ok(found) = &result {
                let resource = found.federated.resource.clone();
                users.entry(resource).or_default().push(key.name.clone());
            }
            checked.insert(key.name.clone(), result);
        }
        for (resource, names) in users.iter().filter(|(_, names)| names.len() > 1) {
            let cause = format!("{} all name {resource} as their type", names.join(", "));
            checked.extend(names.iter().map(|name| (name.clone(), Err(cause.clone()))));
        }
        if !matches!(checked.get("namespaces"), Some(Ok(_))) {
            for found in checked.values_mut().flatten() {
                if found.target.namespaced && found.idle.is_none() {
                    let cause = "namespaced types need the FederatedTypeConfig \"namespaces\"";
                    found.idle = Some(cause.to_owned());
                }
            }
        }
        checked
    }

    /// The types whose objects are stored.
    pub fn types(&self) -> impl Iterator<Item = &Arc<FederatedType>> {
        self.types.values()
    }

    /// The type whose objects are `resource` on the hub.
    pub fn federated_type(&self, resource: &str) -> Option<&Arc<FederatedType>> {
        self.types.get(resource)
    }

    /// The type whose copies are `resource` in members.
    pub fn type_of_copies(&self, resource: &str) -> Option<&Arc<FederatedType>> {
        self.types()
            .find(|found| *found.target.resource == *resource)
    }

    /// How copies of `kind` are summarised, whether or not it is enabled.
    pub fn summariser(&self, kind: &Arc<Kind>) -> Summariser {
        match self.type_of_copies(&kind.resource) {
            Some(enabled) => enabled.summariser.clone(),
            None => Summariser {
                target: kind.clone(),
                collects_status: false,
                health_rule: None,
            },
        }
    }

    /// Starts storing a type's objects.
    pub fn add_type(&mut self, federated_type: Arc<FederatedType>) {
        let resource = federated_type.federated.resource.clone();
        self.types.insert(resource, federated_type);
        self.types_version += 1;
    }

    /// Forgets a type and its objects, and returns their keys.
    pub fn remove_type(&mut self, resource: &Name) -> Vec<ObjectKey> {
        self.types.remove(resource);
        self.types_version += 1;
        let keys: Vec<_> = self.keys(resource).cloned().collect();
        keys.iter().for_each(|key| self.remove(key));
        keys
    }

    /// A binding.
    pub fn object(&self, key: &ObjectKey) -> Option<&Binding> {
        self.objects.get(key).map(Box::as_ref)
    }

    /// The federated object whose copies have this name.
    pub fn owner_of(&self, copy: &ObjectKey) -> Option<&Binding> {
        self.owners_of(copy).next()
    }

    /// The keys of all bindings.
    pub fn object_keys(&self) -> impl Iterator<Item = &ObjectKey> {
        self.objects.keys()
    }

    /// The binding `key`, if the hub acts on it.
    pub fn active(&self, key: &ObjectKey) -> Option<&Binding> {
        self.object(key).filter(|it| self.is_active(it))
    }

    /// The bindings that the hub acts on.
    pub fn active_bindings(&self) -> impl Iterator<Item = &Binding> {
        self.objects
            .values()
            .map(Box::as_ref)
            .filter(|it| self.is_active(it))
    }

    pub(crate) fn is_active(&self, binding: &Binding) -> bool {
        self.ignores(binding).is_none() && !binding.is_finalized()
    }

    /// The hub kinds whose objects are bindings.
    pub fn source_kinds(&self) -> impl Iterator<Item = &Kind> {
        let others = other_source_kinds()
            .into_iter()
            .map(|kind| -> &Kind { kind });
        self.types().map(|found| &found.federated).chain(others)
    }

    /// The one of those that has this resource.
    pub fn source_kind(&self, resource: &str) -> Option<&Kind> {
        let federated = self.types.get(resource).map(|found| &found.federated);
        federated.or_else(|| {
            other_source_kinds()
                .into_iter()
                .find(|it| *it.resource == *resource)
        })
    }

    /// Those that have this name, or whose target has.
    pub fn source_kinds_named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Kind> {
        self.source_kinds().filter(move |kind| {
            let type_ = self.federated_type(&kind.resource);
            kind.answers_to(name) || type_.is_some_and(|it| it.target.answers_to(name))
        })
    }

    /// A member, or the hub's own cluster.
    pub fn target_cluster(&self, name: &str) -> Option<&Cluster> {
        self.fleet
            .get(name)
            .or((name == HUB_CLUSTER).then(Cluster::hub))
    }

    /// The bindings whose copies live in `namespace`.
    pub fn contents<'a>(&'a self, namespace: &'a Name) -> impl Iterator<Item = &'a Binding> {
        let types = self.types.values().filter(|found| found.target.namespaced);
        let others = other_source_kinds().into_iter().map(|kind| &kind.resource);
        (types.map(|found| &found.federated.resource).chain(others))
            .flat_map(move |resource| range(&self.objects, resource, Some(namespace)))
            .map(|(_, object)| &**object)
    }

    /// The FederatedNamespace type.
    pub fn namespace_type(&self) -> Option<&Arc<FederatedType>> {
        self.types
            .values()
            .find(|found| found.target.is_namespace())
    }

    /// The FederatedNamespace of `namespace`.
    pub fn federated_namespace(&self, namespace: &str) -> Option<&Binding> {
        let resource = &self.namespace_type()?.federated.resource;
        self.object(&ObjectKey::new(resource, Some(namespace), namespace))
    }

    /// Why `object` is not propagated at all, if it is not.
    pub fn ignores(&self, object: &Binding) -> Option<Ignored> {
        let FederatedType {
            federated,
            target,
            idle,
            ..
        } = &**object.federated_type()?;
        let Meta {
            name, namespace, ..
        } = &object.meta;
        if idle.is_some() {
            Some(Ignored::PlacementOnly)
        } else if namespace.is_some() != federated.namespaced {
            let message = format!("its CRD's scope is not that of {}", target.resource);
            Some(Ignored::Invalid("InvalidScope", message))
        } else if !target.is_namespace() {
            None
        } else if namespace.as_ref() != Some(name) {
            let message = "a FederatedNamespace must have the name of the namespace that it is in";
            Some(Ignored::Invalid("InvalidName", message.to_owned()))
        } else {
            is_placement_only(name, &self.system_namespace).then_some(Ignored::PlacementOnly)
        }
    }
}

/// The entries of one resource, in one namespace or in all.
pub(crate) fn range<'a, T>(
    map: &'a BTreeMap<ObjectKey, T>,
    resource: &'a Name,
    namespace: Option<&'a Name>,
) -> impl Iterator<Item = (&'a ObjectKey, &'a T)> {
    let first = ObjectKey::new(resource, namespace.map(|name| &**name), "");
    map.range(first..).take_while(move |(key, _)| {
        key.resource == *resource && (namespace.is_none() || key.namespace.as_ref() == namespace)
    })
}
