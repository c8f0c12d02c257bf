//! What each member holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use fedhub_api::KubeFedCluster;
use fedhub_api::keys::MANAGED_LABEL;
use fedhub_api::keys::OWNER_ANNOTATION;
use fedhub_client::WatchRequest;
use fedhub_client::{Access, AccessError, ApiError, Client, MEMBER_CONCURRENCY, PluginPolicy};
use fedhub_client::{api, paths};
use fedhub_core::json::{items, text};
use fedhub_core::{
    Binding, CacheState, Cluster, Contents, Fleet, HUB_CLUSTER, Name, ObjectKey, Observation,
    Observations, Observed, Readiness, Record, Renderer, Settings, Summariser, View, WatchCache,
    WatchKey, kinds,
};
use futures::future::join_all;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use crate::gateway;
use crate::hub::Hub;
use crate::loader::read;
use crate::loader::sources::watch_cache;
use crate::probe;

/// The bindings that want each copy, or have it on record.
pub type OwnersByCopy<'a> = BTreeMap<&'a ObjectKey, Vec<&'a Binding>>;

pub struct MemberCaches(pub BTreeMap<Name, MemberCache>);

pub struct MemberCache {
    cluster: Cluster,
    /// The way in, or why it is not ready.
    pub client: Result<Client, String>,
    /// By resource: whether it is served, or why it could not be listed.
    types: BTreeMap<Name, Result<bool, String>>,
    /// For the same resources.
    summarisers: BTreeMap<Name, Summariser>,
    /// What was listed or read under each name, or why the read failed.
    objects: BTreeMap<ObjectKey, Result<Option<Observed>, String>>,
    /// What would go with the copies that were asked about.
    contents: BTreeMap<ObjectKey, Arc<Contents>>,
}

/// A client for a member that has just answered, directly or through the gateway, or why there is none.
pub(super) async fn reach(
    hub: &Hub,
    view: &View,
    record: &Record,
    settings: &Settings,
    plugins: &PluginPolicy,
) -> Result<Client, String> {
    let (name, cluster) = (&record.meta.name, record.parse::<KubeFedCluster>());
    if cluster.is_ok_and(|it| it.spec.is_tunnelled()) {
        let client = gateway::enter(hub, name, None).await;
        return client.map_err(|it| it.to_string());
    }
    let access = access(view, record, plugins);
    let (health, client) = probe::once(name, access, settings.spec.probe_timeout()).await;
    client.ok_or(health.message)
}

impl MemberCaches {
    /// Probes each member once, and enters it in the view's fleet.
    pub async fn connect(
        hub: &Hub,
        view: &mut View,
        settings: &Settings,
        plugins: &PluginPolicy,
    ) -> Self {
        let probes = view.records(&kinds::CLUSTER).map(async |record| {
            let client = reach(hub, view, record, settings, plugins).await;
            (record.cluster(), client)
        });
        let probed = join_all(probes).await;
        let mut members = BTreeMap::new();
        for (mut cluster, client) in probed {
            cluster.readiness =
                (client.clone()).map_or_else(Readiness::NotReady, |_| Readiness::Ready);
            let name = cluster.name.clone();
            view.fleet.insert(name.clone(), cluster.clone());
            members.insert(name, MemberCache::new(cluster, client));
        }
        Self(members)
    }

    /// Adds the hub's own cluster, if some binding has copies there.
    pub fn add_hub(&mut self, view: &View, hub: &Client) {
        if view.active_bindings().any(|it| it.spec.concerns_hub()) {
            let cache = MemberCache::new(Cluster::hub().clone(), Ok(hub.clone()));
            self.0.insert(HUB_CLUSTER.into(), cache);
        }
    }

    /// Fills the view's caches of what sources watch in members, and compiles it again.
    pub async fn fill_watches(&self, view: &mut View) {
        let lists = stream::iter(view.watch_caches.keys()).map(async |key| {
            if let WatchKey::Discovery(api_version) = key {
                return Some((key.clone(), self.discover(key, api_version).await));
            }
            let scope = key
                .scope(view.types())
                .filter(|it| it.cluster != HUB_CLUSTER)?;
            let kind = scope.kind;
            let listed = match &self.0.get(scope.cluster)?.client {
                Ok(client) => client
                    .list(WatchRequest::from(scope))
                    .await
                    .map(Option::unwrap_or_default)
                    .or_else(|error| {
                        key.after_failure(error.code(), read::cause(kind, &error))
                            .map(|()| Vec::new())
                    }),
                Err(cause) => Err(cause.clone()),
            };
            Some((key.clone(), watch_cache(key, listed)))
        });
        let filled: Vec<_> = lists.buffer_unordered(MEMBER_CONCURRENCY).collect().await;
        view.watch_caches.extend(filled.into_iter().flatten());
        view.compile_all();
    }

    /// The kinds that any member serves in `api_version`.
    async fn discover(&self, key: &WatchKey, api_version: &str) -> WatchCache {
        let path = format!("/apis/{api_version}");
        let clients = self.0.values().flat_map(|member| &member.client);
        let answers = join_all(clients.map(|client| api::get::<Value>(client, &path))).await;
        let mut cache = watch_cache(key, Ok(Vec::new()));
        for answer in answers.into_iter().flatten().flatten() {
            for served in items(&answer["resources"]).filter(|it| !text(&it["name"]).contains('/'))
            {
                cache.insert(
                    key,
                    json!({
                        "metadata": {"name": served["kind"]},
                        "plural": served["name"],
                        "namespaced": served["namespaced"],
                    }),
                );
            }
        }
        cache
    }

    /// The members that have some of these copies, each with its own.
    pub fn with_copies(
        &mut self,
        mut copies: BTreeMap<Name, Vec<ObjectKey>>,
    ) -> impl Iterator<Item = (&mut MemberCache, Vec<ObjectKey>)> {
        (self.0.iter_mut()).filter_map(move |(name, member)| Some((member, copies.remove(name)?)))
    }

    /// Carries the members that were reached through `old` over to `new`. One whose address or
    /// credentials differ is dropped: a file must not be able to send the hub's credentials away.
    pub fn carry_over(&mut self, old: &View, new: &mut View) {
        let spec = |view: &View, name: &str| {
            let cluster: Value = view.record(&kinds::CLUSTER, name)?.parse().ok()?;
            let mut spec = cluster["spec"].clone();
            json_patch::merge(&mut spec, &json!({"taints": null}));
            Some(spec)
        };
        self.0.retain(|name, _| spec(old, name) == spec(new, name));
        for (name, member) in &mut self.0 {
            if let Some(cluster) = new.fleet.get_mut(name) {
                cluster.readiness = member.cluster.readiness.clone();
                member.cluster = cluster.clone();
            }
        }
    }
}

impl Observations for MemberCaches {
    fn observe(&self, cluster: &str, object: &ObjectKey) -> Observation<'_> {
        let member = self.0.get(cluster);
        Observation {
            cache_state: member.map_or(CacheState::Syncing, |member| member.cache_state(object)),
            contents: member.and_then(|member| member.contents.get(object)),
            ..Observation::default()
        }
    }
}

impl MemberCache {
    fn new(cluster: Cluster, client: Result<Client, String>) -> Self {
        Self {
            cluster,
            client,
            types: BTreeMap::new(),
            summarisers: BTreeMap::new(),
            objects: BTreeMap::new(),
            contents: BTreeMap::new(),
        }
    }

    /// Lists the labelled objects of every type that is propagated.
    pub async fn list(&mut self, view: &View, owners: &OwnersByCopy<'_>) {
        for found in view.types().filter(|found| found.idle.is_none()) {
            let (summariser, within) = (found.summariser.clone(), found.confined_to.as_deref());
            self.list_kind(summariser, within, owners).await;
        }
    }

    pub fn has_yet_to_list(&self, resource: &str) -> bool {
        self.client.is_ok() && !self.types.contains_key(resource)
    }

    /// Lists the labelled objects of one kind, in one namespace or in all.
    pub async fn list_kind(
        &mut self,
        summariser: Summariser,
        within: Option<&str>,
        owners: &OwnersByCopy<'_>,
    ) {
        let Ok(client) = self.client.clone() else {
            return;
        };
        let kind = summariser.target.clone();
        let served = self.list_copies(&client, &summariser, within, owners).await;
        let served = served.map_err(|error| read::cause(&kind, &error));
        self.types.insert(kind.resource.clone(), served);
        self.summarisers.insert(kind.resource.clone(), summariser);
    }

    /// Reads these copies by name, labelled or not.
    pub async fn read(&mut self, keys: Vec<ObjectKey>, owners: &OwnersByCopy<'_>) {
        let Ok(client) = &self.client else {
            return;
        };
        let wanted = keys
            .iter()
            .filter_map(|key| Some((key, self.summarisers.get(&key.resource)?)));
        let reads = stream::iter(wanted).map(async |(key, found)| {
            let path = paths::object(&found.target, key);
            let seen = match client.get(&path).await.and_then(|json| read::parse(&json)) {
                Ok(live) => Ok(Some(self.summarise(&live, found, owners))),
                Err(error) if error.is_not_found() => Ok(None),
                Err(error) => Err(read::cause(&found.target, &error)),
            };
            (key.clone(), seen)
        });
        let seen: Vec<_> = reads.buffer_unordered(MEMBER_CONCURRENCY).collect().await;
        self.objects.extend(seen);
    }

    /// Asks what would go with each of these copies.
    pub async fn inspect(&mut self, keys: Vec<ObjectKey>, hub: &str) {
        for key in keys {
            let (Ok(client), CacheState::Present(copy)) = (&self.client, self.cache_state(&key))
            else {
                continue;
            };
            match fedhub_client::inspect(client, hub, &key, copy.version.uid()).await {
                Ok(contents) => drop(self.contents.insert(key, Arc::new(contents))),
                Err(error) => drop(self.objects.insert(key, Err(error.to_string()))),
            }
        }
    }

    /// Why some or all of it is not synced.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        let types = (self.types.iter())
            .filter_map(|(name, got)| Some(format!("cannot list {name}: {}", got.as_ref().err()?)));
        let objects = (self.objects.iter())
            .filter_map(|(key, got)| Some(format!("cannot read {key}: {}", got.as_ref().err()?)));
        (self.client.clone().err().into_iter()).chain(types.chain(objects))
    }

    pub fn managed_by(&self, hub: &str) -> impl Iterator<Item = &ObjectKey> {
        (self.objects.iter())
            .filter(move |(_, seen)| matches!(seen, Ok(Some(copy)) if copy.is_managed_by(hub)))
            .map(|(key, _)| key)
    }

    /// Returns whether the type is served.
    async fn list_copies(
        &mut self,
        client: &Client,
        found: &Summariser,
        within: Option<&str>,
        owners: &OwnersByCopy<'_>,
    ) -> Result<bool, ApiError> {
        let mut request = read::collection(&found.target, within);
        request.label_selector = Some(format!("{MANAGED_LABEL}=true"));
        let items = client.list(request).await?;
        for item in items.iter().flatten() {
            let live = read::parse(item.get().as_bytes())?;
            let key = read::key_of(&found.target, &live);
            let observed = self.summarise(&live, found, owners);
            self.objects.insert(key, Ok(Some(observed)));
        }
        Ok(items.is_some())
    }

    /// It is compared with what its writer wants, or else with what the next writer would.
    fn summarise(&self, live: &Value, found: &Summariser, owners: &OwnersByCopy<'_>) -> Observed {
        let (cluster, key) = (&self.cluster, read::key_of(&found.target, live));
        let writer = &live["metadata"]["annotations"][OWNER_ANNOTATION];
        let wanting = owners.get(&key).into_iter().flatten().filter_map(|owner| {
            let template = owner.spec.template_of(&cluster.name, &key)?;
            template.role.is_wanted().then_some((owner, template))
        });
        let first =
            wanting.max_by_key(|(it, _)| (*writer == *it.meta.uid, it.federated_type().is_some()));
        let rendering = first.and_then(|(owner, template)| {
            if !std::ptr::eq(template, owner.spec.main_in(&cluster.name)) {
                return template.rendering(cluster).ok();
            }
            let fleet = Fleet::from([(cluster.name.clone(), cluster.clone())]);
            let schedule = owner.status.schedule.as_ref();
            Renderer::of(&owner.spec, &fleet, schedule, None)
                .rendering(cluster)
                .ok()
        });
        Observed::of(live, found, rendering.as_deref())
    }

    fn cache_state(&self, key: &ObjectKey) -> CacheState<'_> {
        let listed = self.types.get(&key.resource);
        match (&self.client, listed, self.objects.get(key)) {
            (Err(cause), _, _) | (_, Some(Err(cause)), _) | (_, _, Some(Err(cause))) => {
                CacheState::Unreadable(cause)
            }
            (_, None, _) => CacheState::Syncing,
            (_, Some(Ok(false)), _) => CacheState::NotServed,
            (_, _, None) => CacheState::Unlisted,
            (_, _, Some(Ok(None))) => CacheState::Absent,
            (_, _, Some(Ok(Some(copy)))) => CacheState::Present(copy),
        }
    }
}

fn access(view: &View, record: &Record, plugins: &PluginPolicy) -> Result<Access, AccessError> {
    let cluster: KubeFedCluster = (record.parse())
        .map_err(|error| AccessError::new(format!("the KubeFedCluster is invalid: {error}")))?;
    let secret = view.record(&kinds::SECRET, &cluster.spec.secret_ref.name);
    let secret = secret.and_then(|secret| secret.parse::<Secret>().ok());
    Access::of(&cluster, secret.as_ref(), plugins)
}
