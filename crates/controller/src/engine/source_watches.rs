//! The watches that bindings are compiled from, and the hub's own cluster as a target.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fedhub_client::{Health, HealthReason, WatchEvent, WatchRequest};
use fedhub_core::json::parse_member_object;
use fedhub_core::{Binding, HUB_CLUSTER, Kind, Name, ObjectKey, WatchCache, WatchKey};
use futures::StreamExt;
use serde_json::value::RawValue;

use super::Engine;
use crate::inbox::Message;
use crate::informer::InformerId;
use crate::queue::Priority;
use crate::reconcile_queue::Topic;
use crate::subscription::Subscription;

#[derive(Default)]
pub(super) struct SourceWatches {
    /// The bindings that need each watch, and the watch while its cluster can be reached.
    watches: BTreeMap<WatchKey, (BTreeSet<ObjectKey>, Option<Subscription>)>,
    needed_by: HashMap<ObjectKey, BTreeSet<WatchKey>>,
}

impl Engine {
    /// Watches `kind` wherever the hub federates, unless it does already.
    pub(super) fn watch_hub(&mut self, kind: &Kind) {
        let id = InformerId::all(kind);
        if let Some(settings) = self.view.settings().filter(|_| !self.informers.has(&id)) {
            let namespace = settings
                .is_namespaced()
                .then(|| self.view.system_namespace.clone());
            self.start_informer(id, kind, namespace.as_deref());
        }
    }

    /// Starts the watches that the binding `key` needs, and stops those that nothing does any more.
    pub(super) fn watch_inputs_of(&mut self, key: &ObjectKey) {
        let binding = self.view.object(key);
        let wanted = binding
            .map(|it| it.watch_keys().clone())
            .unwrap_or_default();
        let kinds = binding.map(Binding::input_kinds).unwrap_or_default();
        if binding.is_some_and(|it| it.spec.concerns_hub()) {
            self.add_hub_as_member();
        }
        kinds.into_iter().for_each(|kind| self.watch_hub(kind));

        let before = self
            .source_watches
            .needed_by
            .remove(key)
            .unwrap_or_default();
        for watch_key in before.difference(&wanted) {
            if let Some((users, _)) = self.source_watches.watches.get_mut(watch_key)
                && users.remove(key)
                && users.is_empty()
            {
                self.source_watches.watches.remove(watch_key);
                self.view.watch_caches.remove(watch_key);
            }
        }
        for watch_key in &wanted {
            let (mut users, watch) = self
                .source_watches
                .watches
                .remove(watch_key)
                .unwrap_or_default();
            users.insert(key.clone());
            let watch = watch.or_else(|| self.start_watch(watch_key));
            self.source_watches
                .watches
                .insert(watch_key.clone(), (users, watch));
        }
        if !wanted.is_empty() {
            self.source_watches.needed_by.insert(key.clone(), wanted);
        }
    }

    fn add_hub_as_member(&mut self) {
        if self.members.by_name.contains_key(HUB_CLUSTER) {
            return;
        }
        let name = Name::from(HUB_CLUSTER);
        let member = self.members.ensure(&name);
        member.connect(
            Some(self.hub.clone()),
            self.inbox.subscribe(futures::stream::empty()),
        );
        member.health = Some(Health::new(HealthReason::Ready, ""));
        self.watch_members(Some(&name));
    }

    fn start_watch(&mut self, watch_key: &WatchKey) -> Option<Subscription> {
        let events = if let WatchKey::Discovery(api_version) = watch_key {
            let members = self
                .view
                .fleet
                .keys()
                .filter_map(|name| self.members.by_name.get(name)?.client());
            super::discovery::poll(members.cloned().collect(), api_version.clone()).boxed()
        } else {
            let scope = watch_key.scope(self.view.types())?;
            let client = match scope.cluster {
                HUB_CLUSTER => &self.hub,
                member => self.members.by_name.get(member)?.client()?,
            };
            client.watch(WatchRequest::from(scope)).boxed()
        };
        let watch_key = watch_key.clone();
        Some(
            self.inbox
                .subscribe(events.map(move |event| Message::Source(watch_key.clone(), event))),
        )
    }

    /// Discovery asks the members that were ready as it began.
    pub(super) fn restart_discovery(&mut self) {
        for (watch_key, (_, watch)) in &mut self.source_watches.watches {
            if matches!(watch_key, WatchKey::Discovery(_)) {
                *watch = None;
                self.queue
                    .notify(Topic::Watch(watch_key, None), Priority::Bulk);
            }
        }
    }

    /// A member's watches end with its client. Planning their users starts them again.
    pub(super) fn drop_watches_without_client(&mut self, name: &Name) {
        if self
            .members
            .by_name
            .get(name)
            .is_some_and(|member| member.client().is_some())
        {
            return;
        }
        for (watch_key, (_, watch)) in &mut self.source_watches.watches {
            if matches!(watch_key, WatchKey::Outputs { cluster, .. } if cluster == name) {
                *watch = None;
                self.view.watch_caches.remove(watch_key);
            }
        }
    }

    pub(super) fn on_source_event(&mut self, watch_key: WatchKey, event: WatchEvent) {
        if !self.source_watches.watches.contains_key(&watch_key) {
            return;
        }
        let cache = self.view.watch_caches.entry(watch_key.clone()).or_default();
        let parse = |item: &RawValue| parse_member_object(item.get().as_bytes());
        let (mut namespace, mut is_edit) = (None, true);
        cache.version += 1;
        match event {
            WatchEvent::Listing => {
                cache.clear();
                cache.state.take_if(|state| state.is_ok());
            }
            WatchEvent::Page(items) => {
                for object in items.iter().filter_map(|it| parse(it)) {
                    cache.insert(&watch_key, object);
                }
                return;
            }
            WatchEvent::Synced => cache.state = Some(Ok(())),
            WatchEvent::Changed(item) => {
                if let Some(object) = parse(&item) {
                    namespace = Some(WatchCache::address(&object).0);
                    is_edit = cache.insert(&watch_key, object);
                }
            }
            WatchEvent::Removed(item) => is_edit = parse(&item).is_some_and(|it| cache.remove(&it)),
            WatchEvent::Failed(error) => {
                let state = Some(watch_key.after_failure(error.code(), error.to_string()));
                is_edit = cache.state != state;
                cache.state = state;
            }
        }
        if !is_edit {
            return self
                .queue
                .notify(Topic::Statuses(&watch_key), Priority::Bulk);
        }
        self.queue.notify(
            Topic::Watch(&watch_key, namespace.as_deref()),
            Priority::Fresh,
        );
    }
}
