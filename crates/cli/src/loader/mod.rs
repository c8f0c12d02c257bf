//! Filling a [`View`] with the objects of a hub, of files, or of files laid over a hub.

pub mod abridge;
mod listed;
pub mod overlay;
pub mod read;
pub mod sources;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use fedhub_api::keys::{CONFIG_NAME, HUB_ANNOTATION, SOURCE_LABEL};
use fedhub_client::Client;
use fedhub_client::paths;
use fedhub_core::{
    Binding, FederatedType, Kind, Meta, Name, ObjectKey, Readiness, Record, Settings, View,
    default_identity, kinds,
};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use self::abridge::Abridgement;
use self::overlay::Overlay;
use self::read::{RawList, cannot_list};
use crate::hub::Hub;

/// Each collection is read once, so views with and without the files show the same moment.
pub struct Loader<'a> {
    hub: Option<&'a Client>,
    /// The namespace of the hub's configuration.
    namespace: &'a str,

    pub files: Overlay<'a>,
    pub abridgement: Abridgement,
    listed: HashMap<(Name, Option<String>), RawList>,
}

/// A hub's objects, with every member taken to be ready.
pub struct Loaded {
    pub view: View,
    pub settings: Settings,
    /// Why the hub cannot use a FederatedTypeConfig, by its name.
    pub unusable_types: BTreeMap<Name, String>,
    /// The kinds of source whose objects are left out, and why.
    pub unread_sources: Vec<(&'static Kind, anyhow::Error)>,
    /// The federated objects whose data is left out.
    pub abridged: BTreeSet<ObjectKey>,
}

impl<'a> Loader<'a> {
    pub fn of(hub: &'a Hub) -> Self {
        Self {
            hub: Some(&hub.client),
            ..Self::without_hub(&hub.namespace)
        }
    }

    pub fn without_hub(namespace: &'a str) -> Self {
        Self {
            hub: None,
            namespace,
            files: Overlay::default(),
            abridgement: Abridgement::default(),
            listed: HashMap::new(),
        }
    }

    /// The same, with `files` applied to all that it loads from now on.
    pub fn with(self, files: Overlay<'a>) -> Self {
        Self { files, ..self }
    }

    pub fn has_hub(&self) -> bool {
        self.hub.is_some()
    }

    /// Reads all that plans depend on.
    pub async fn load(&mut self) -> Result<Loaded> {
        let mut view = self.configuration().await?;
        self.assume_identity(&mut view).await?;
        let settings = reload_settings(&mut view)?;
        for cluster in view.fleet.values_mut() {
            cluster.readiness = Readiness::Ready;
        }
        let unusable_types = self.load_types(&mut view).await?;
        let within = settings.is_namespaced().then_some(self.namespace);
        self.load_kind(&mut view, &kinds::PREFERENCE, within)
            .await?;
        let unread_sources = self.load_other_sources(&mut view, within).await;
        Ok(Loaded {
            view,
            settings,
            unusable_types,
            unread_sources,
            abridged: self.abridgement.abridged.clone(),
        })
    }

    /// The KubeFedConfig, the members and the FederatedTypeConfigs, none of them checked yet.
    pub async fn configuration(&mut self) -> Result<View> {
        let mut view = View::new(self.namespace);
        for kind in configuration_kinds() {
            self.load_kind(&mut view, kind, Some(self.namespace))
                .await?;
        }
        let clusters = view.records(&kinds::CLUSTER).map(Record::cluster);
        view.fleet = clusters.map(|it| (it.name.clone(), it)).collect();
        Ok(view)
    }

    /// Adds one binding, if it exists, and the other objects that its placement depends on. It
    /// reads no Secret but those that an application may select.
    pub async fn load_object(
        &mut self,
        view: &mut View,
        kind: &Kind,
        key: &ObjectKey,
    ) -> Result<()> {
        self.load_one(view, kind, key).await?;
        let Some(object) = view.object(key) else {
            return Ok(());
        };
        let (mut related, mut input_kinds) = (view.related(object), object.input_kinds());
        let is_confined = view.settings().is_some_and(Settings::is_namespaced);
        let mut within = is_confined.then_some(self.namespace);
        let is_application = object.spec.acts_as_one();
        if is_application {
            // A preference can be for any of its workloads.
            input_kinds.push(&kinds::PREFERENCE);
            within = key.namespace.as_deref();
        }
        if object.is_namespace() {
            related.push((kinds::NAMESPACE.clone(), ObjectKey::of_namespace(&key.name)));
        }
        for (kind, key) in related {
            self.load_one(view, &kind, &key).await?;
        }
        for kind in input_kinds {
            self.load_kind(view, kind, within).await?;
        }
        // Without the objects that it selects, an application would seem to have no content.
        if let Some(namespace) = within.filter(|_| is_application) {
            // Its label may offer the Secrets in it, but a user need have no right to it.
            let key = ObjectKey::of_namespace(namespace);
            let _ = self.load_one(view, &kinds::NAMESPACE, &key).await;
            self.load_watched(view).await;
        }
        view.compile_without_watches("this command does not read it");
        Ok(())
    }

    /// Adds the Secrets that lead to the members.
    pub async fn load_credentials(&mut self, view: &mut View) -> Result<()> {
        self.load_kind(view, &kinds::SECRET, Some(self.namespace))
            .await
    }

    /// Gives the view's KubeFedConfig the identity that a hub records when it first runs.
    async fn assume_identity(&self, view: &mut View) -> Result<()> {
        let namespace = self.namespace;
        let Some(config) = view.record(&kinds::CONFIG, CONFIG_NAME) else {
            bail!(
                "namespace {namespace} has no KubeFedConfig; check --context and \
                 --kubefed-namespace"
            );
        };
        if (config.meta.annotation(HUB_ANNOTATION)).is_some_and(|it| !it.is_empty()) {
            return Ok(());
        }
        let uid = self.namespace_uid().await;
        let identity = default_identity(uid.as_ref().unwrap_or(&config.meta.uid));
        let change = json!({"metadata": {"annotations": {HUB_ANNOTATION: identity}}});
        patch_config(view, &change)
    }

    async fn namespace_uid(&self) -> Option<Name> {
        let path = paths::object(&kinds::NAMESPACE, &ObjectKey::of_namespace(self.namespace));
        let json = self.hub?.get_metadata(&path).await.ok()?;
        Some(Meta::of(&json).ok()?.uid)
    }

    /// Adds the objects of the types that the hub would run. Returns why it cannot use the others.
    async fn load_types(&mut self, view: &mut View) -> Result<BTreeMap<Name, String>> {
        let mut unusable = BTreeMap::new();
        let mut types = Vec::from_iter(view.check_types());
        // Storing a source searches its namespace for readers, which is free while that is empty.
        types.sort_by_key(|(name, _)| *name != kinds::SECRET.resource);
        for (name, checked) in types {
            let found = match checked {
                Ok(found) if found.idle.is_none() || found.target.is_namespace() => Arc::new(found),
                Ok(_) => continue,
                Err(cause) => {
                    unusable.insert(name, cause);
                    continue;
                }
            };
            let within = found.confined_to.as_deref();
            self.read_federated(&found).await?;
            let Some(items) = self.list(&found.federated, within).await? else {
                let resource = &found.federated.resource;
                unusable.insert(name, format!("the hub does not serve {resource}"));
                continue;
            };
            if found.target.is_secret() {
                self.load_sources(view, &items).await?;
            } else if found.target.is_namespace() && found.idle.is_none() {
                self.load_kind(view, &kinds::NAMESPACE, None).await?;
                assume_namespaces(view, &items)?;
            }
            view.add_type(found.clone());
            store(view, &found.federated, &items)?;
        }
        Ok(unusable)
    }

    /// Lists a type's objects unless that has been done, and abridges them as they arrive.
    async fn read_federated(&mut self, found: &FederatedType) -> Result<()> {
        let Some(hub) = self.hub else {
            return Ok(());
        };
        let (kind, within) = (&found.federated, found.confined_to.as_deref());
        let collection = (kind.resource.clone(), within.map(str::to_owned));
        if let Entry::Vacant(entry) = self.listed.entry(collection) {
            let abridgement = &mut self.abridgement;
            let abridge = |item: Box<RawValue>| abridgement.apply(kind, &found.target, item);
            entry.insert(read::list_reduced(hub, kind, within, abridge).await?);
        }
        Ok(())
    }

    /// Secrets are read only in the namespaces where a FederatedSecret names one.
    async fn load_sources(&mut self, view: &mut View, readers: &[Box<RawValue>]) -> Result<()> {
        let namespaces = readers.iter().filter_map(|reader| {
            let reader: Value = serde_json::from_str(reader.get()).ok()?;
            reader["spec"].get("source")?;
            Some(reader["metadata"]["namespace"].as_str()?.to_owned())
        });
        for namespace in namespaces.collect::<BTreeSet<_>>() {
            match self.sources(&namespace).await {
                Ok(items) => store(view, &kinds::SOURCE, &items)?,
                Err(error) => view.set_sources_problem(Some(error.to_string())),
            }
        }
        Ok(())
    }

    /// The Secrets in `namespace` that are labelled as sources, or that the files would label.
    async fn sources(&mut self, namespace: &str) -> Result<Vec<Box<RawValue>>> {
        let (kind, namespace) = (&*kinds::SOURCE, Some(namespace));
        let mut stored = self.stored(kind, namespace).await?.unwrap_or_default();
        if let Some(hub) = self.hub {
            // The list has no Secret that is yet to get its label, but its data counts.
            for (key, _) in self.files.of(kind, namespace) {
                let secret = read::get(hub, kind, &key).await;
                stored.extend(secret.map_err(|it| cannot_list(kind, &read::cause(kind, &it)))?);
            }
        }
        let mut items =
            (self.files.apply(kind, namespace, None, stored)).map_err(|_| unreadable(kind))?;
        let is_source = |meta: Meta| meta.labels.get(SOURCE_LABEL).is_some_and(|it| it == "true");
        items.retain(|item| Meta::of(item.get().as_bytes()).is_ok_and(is_source));
        Ok(items)
    }

    async fn load_kind(
        &mut self,
        view: &mut View,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> Result<()> {
        let items = self.list(kind, namespace).await?;
        store(view, kind, &items.unwrap_or_default())
    }

    async fn load_one(&self, view: &mut View, kind: &Kind, key: &ObjectKey) -> Result<()> {
        let Some(hub) = self.hub else {
            return Ok(());
        };
        match read::get(hub, kind, key).await {
            Ok(object) => store(view, kind, object.as_slice()),
            Err(error) => bail!(
                "cannot read the {}: {error}; check --context and its permissions",
                kind.kind
            ),
        }
    }

    /// What the hub would list with the files applied.
    async fn list(&mut self, kind: &Kind, namespace: Option<&str>) -> Result<RawList> {
        let stored = self.stored(kind, namespace).await?;
        let is_served = stored.is_some() || self.hub.is_none();
        let items = (self.files).apply(kind, namespace, None, stored.unwrap_or_default());
        let items = items.map_err(|_| unreadable(kind))?;
        Ok((is_served || !items.is_empty()).then_some(items))
    }

    /// What the hub itself has.
    async fn stored(&mut self, kind: &Kind, namespace: Option<&str>) -> Result<RawList> {
        let Some(hub) = self.hub else {
            return Ok(None);
        };
        let collection = (kind.resource.clone(), namespace.map(str::to_owned));
        if let Some(known) = self.listed.get(&collection) {
            return Ok(known.clone());
        }
        let listed = read::list(hub, kind, namespace).await?;
        self.listed.insert(collection, listed.clone());
        Ok(listed)
    }
}

/// The kinds that configure a hub, which it reads only in its own namespace.
pub fn configuration_kinds() -> [&'static Kind; 3] {
    [&kinds::CONFIG, &kinds::CLUSTER, &kinds::TYPE_CONFIG]
}

pub fn bindings(view: &View) -> impl Iterator<Item = &Binding> {
    view.object_keys().filter_map(|key| view.object(key))
}

/// Applies a merge patch to the view's KubeFedConfig. It counts once the settings are reloaded.
pub fn patch_config(view: &mut View, change: &Value) -> Result<()> {
    let config = view.record(&kinds::CONFIG, CONFIG_NAME);
    let mut config: Value = config.context("there is no KubeFedConfig")?.parse()?;
    json_patch::merge(&mut config, change);
    store_value(view, &kinds::CONFIG, &config)
}

pub fn reload_settings(view: &mut View) -> Result<Settings> {
    if let Err(cause) = view.reload_settings() {
        bail!("{cause}; correct it and try again");
    }
    view.settings().cloned().context(
        "the hub has no usable KubeFedConfig; check --kubefed-namespace, or run `fedhub install`",
    )
}

fn store(view: &mut View, kind: &Kind, items: &[Box<RawValue>]) -> Result<()> {
    for item in items {
        (view.store(&kind.resource, item, true)).map_err(|_| unreadable(kind))?;
    }
    Ok(())
}

pub fn store_value(view: &mut View, kind: &Kind, object: &impl Serialize) -> Result<()> {
    store(view, kind, &[to_raw_value(object)?])
}

fn unreadable(kind: &Kind) -> anyhow::Error {
    cannot_list(kind, "an object's metadata cannot be read")
}

/// A FederatedNamespace in a file implies the Namespace that it would be kept in.
fn assume_namespaces(view: &mut View, federated: &[Box<RawValue>]) -> Result<()> {
    let kind = &*kinds::NAMESPACE;
    let names =
        (federated.iter()).filter_map(|item| Meta::of(item.get().as_bytes()).ok()?.namespace);
    let missing = names.filter(|name| view.record(kind, name).is_none());
    let assumed = missing.flat_map(|name| to_raw_value(&json!({"metadata": {"name": name}})));
    let assumed: Vec<_> = assumed.collect();
    store(view, kind, &assumed)
}
