//! A cache of one kind in one namespace, which queues the names that change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fedhub_client::{ApiError, Client, Resource, WatchEvent, WatchRequest};
use fedhub_core::Meta;
use fedhub_core::json::parse_member_object;
use futures::StreamExt;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use super::queue::{Queue, Work};
use crate::supervise::{Task, spawn};

/// How often to look for a kind whose CRD is not installed.
const CRD_PERIOD: Duration = Duration::from_secs(5);

/// An object as it was last seen. It has no `Debug`, since it may be a Secret.
pub(super) struct Cached {
    pub meta: Meta,
    /// All but its metadata.
    pub body: Value,
}

impl Cached {
    pub fn parse(json: &str) -> Option<Self> {
        let meta = Meta::of(json.as_bytes()).ok()?;
        let mut body = parse_member_object(json.as_bytes())?;
        body.as_object_mut()?.remove("metadata");
        Some(Self { meta, body })
    }

    #[cfg(test)]
    pub fn of(object: &Value) -> Self {
        Self::parse(&object.to_string()).unwrap()
    }
}

/// What to cache.
#[derive(Default)]
pub(super) struct Selection {
    /// The versions of one kind. The first that is served is used.
    pub versions: Vec<Resource>,
    pub namespace: String,
    pub label_selector: Option<String>,
    pub metadata_only: bool,
    /// Only names that end like this are kept, and they are known without it.
    pub suffix: &'static str,
}

enum Cache {
    /// There is no list yet, or changes are being missed.
    Unknown,
    /// The kind has no CRD, and so no objects.
    NotServed,
    Current(BTreeMap<String, Arc<Cached>>),
}

pub(super) struct Informer {
    cache: watch::Receiver<Cache>,
    _watching: Task,
}

impl Informer {
    pub fn start(hub: &Client, selection: Selection, queue: &Queue) -> Self {
        let (sender, cache) = watch::channel(Cache::Unknown);
        let watcher = Watcher {
            hub: hub.clone(),
            selection,
            cache: sender,
            queue: queue.sender(),
        };
        Self {
            cache,
            _watching: spawn(watcher.run()),
        }
    }

    /// The object of this name, if there is one. The outer `None` means that it cannot be told.
    pub fn get(&self, name: &str) -> Option<Option<Arc<Cached>>> {
        match &*self.cache.borrow() {
            Cache::Unknown => None,
            Cache::NotServed => Some(None),
            Cache::Current(objects) => Some(objects.get(name).cloned()),
        }
    }

    pub fn is_served(&self) -> bool {
        !matches!(*self.cache.borrow(), Cache::NotServed)
    }

    pub fn names(&self) -> Vec<String> {
        match &*self.cache.borrow() {
            Cache::Current(objects) => objects.keys().cloned().collect(),
            Cache::Unknown | Cache::NotServed => Vec::new(),
        }
    }
}

struct Watcher {
    hub: Client,
    selection: Selection,
    cache: watch::Sender<Cache>,
    queue: UnboundedSender<Work>,
}

impl Watcher {
    async fn run(self) {
        loop {
            for resource in &self.selection.versions {
                self.follow(resource).await;
            }
            if !matches!(self.cache.send_replace(Cache::NotServed), Cache::NotServed) {
                tracing::warn!(
                    namespace = self.selection.namespace.as_str(),
                    "the hub's cluster does not serve {}; waiting for its CRD to be installed",
                    self.title()
                );
                self.notify(Work::Everything);
            }
            tokio::time::sleep(CRD_PERIOD).await;
        }
    }

    /// Returns when this version is not served.
    async fn follow(&self, resource: &Resource) {
        let mut events = self.hub.watch(WatchRequest {
            path: resource.collection(Some(self.selection.namespace.as_str())),
            label_selector: self.selection.label_selector.clone(),
            field_selector: None,
            metadata_only: self.selection.metadata_only,
        });
        let (mut listed, mut is_failing) = (BTreeMap::new(), false);
        while let Some(event) = events.next().await {
            match event {
                WatchEvent::Listing => {
                    listed.clear();
                    self.cache.send_replace(Cache::Unknown);
                }
                WatchEvent::Page(items) => {
                    listed.extend(items.iter().filter_map(|item| self.read(item.get())));
                }
                WatchEvent::Synced => {
                    is_failing = false;
                    let objects = std::mem::take(&mut listed);
                    self.cache.send_replace(Cache::Current(objects));
                    self.notify(Work::Everything);
                }
                WatchEvent::Changed(item) => self.update(item.get(), true),
                WatchEvent::Removed(item) => self.update(item.get(), false),
                WatchEvent::Failed(error) if error.is_not_found() => return,
                WatchEvent::Failed(error) => {
                    self.cache.send_replace(Cache::Unknown);
                    if !std::mem::replace(&mut is_failing, true) {
                        self.warn(&error);
                    }
                }
            }
        }
    }

    fn read(&self, json: &str) -> Option<(String, Arc<Cached>)> {
        let object = Cached::parse(json)?;
        let name = object
            .meta
            .name
            .strip_suffix(self.selection.suffix)?
            .to_owned();
        Some((name, Arc::new(object)))
    }

    fn update(&self, json: &str, exists: bool) {
        let Some((name, object)) = self.read(json) else {
            return;
        };
        let mut earlier = None;
        self.cache.send_modify(|cache| {
            if let Cache::Current(objects) = cache {
                earlier = match exists {
                    true => objects.insert(name.clone(), object.clone()),
                    false => objects.remove(&name),
                };
            }
        });
        // A KubeFedCluster gets a new resourceVersion with each status, which is no news here.
        let is_same = earlier
            .is_some_and(|it| it.meta.stamp() == object.meta.stamp() && it.body == object.body);
        if !exists || !is_same {
            self.notify(Work::Name(name));
        }
    }

    fn notify(&self, work: Work) {
        let _ = self.queue.send(work);
    }

    fn warn(&self, error: &ApiError) {
        let namespace = self.selection.namespace.as_str();
        tracing::warn!(%error, namespace, "cannot watch {} on the hub", self.title());
    }

    fn title(&self) -> String {
        let title = |it: &Resource| format!("{}.{}.{}", it.plural, it.version, it.group);
        let titles = Vec::from_iter(self.selection.versions.iter().map(title));
        titles.join(" or ").trim_end_matches('.').to_owned()
    }
}
