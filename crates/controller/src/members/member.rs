//! One member: its caches and its work queue. Nothing here is shared with another member.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fedhub_api::keys::MANAGED_LABEL;
use fedhub_client::paths;
use fedhub_client::{Client, Health, WatchEvent, WatchRequest};
use fedhub_core::{
    Action, FederatedType, Kind, Lookup, Name, ObjectKey, Observation, Rendering, Step,
    Unschedulable,
};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use futures::future::OptionFuture;
use futures::{FutureExt, StreamExt};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::cache_entry::{CacheEntry, News};
use super::due::Attention;
use super::lookups;
use super::needed_kinds::NeededKinds;
use super::pods::PodWatch;
use super::share::Places;
use super::type_cache::TypeCache;
use crate::execute::{Job, Outcome};
use crate::inbox::{Inbox, Message};
use crate::owners::Marked;
use crate::queue::Priority;
use crate::subscription::Subscription;
use crate::work_queue::{Admission, WorkQueue};

/// How long Pods have to become ready before the hub looks for a cause.
const POD_GRACE: Duration = Duration::from_secs(2);
/// In one member. A namespace gets a quarter of them.
const MOST_POD_WATCHES: usize = 128;

pub(crate) struct Member {
    name: Name,
    client: Option<Client>,
    _probes: Option<Subscription>,
    /// What the probes say; `None` until the first has ended.
    pub health: Option<Health>,
    /// When a request to it last ended.
    pub last_answer: Option<Instant>,
    /// When one last began with none under way.
    asked_at: Option<Instant>,
    /// By the target resource.
    caches: BTreeMap<Name, TypeCache>,
    pub needed_kinds: NeededKinds,
    /// By workload.
    pods: BTreeMap<ObjectKey, PodWatch>,
    work_queue: WorkQueue<Arc<Action>>,
    /// For a copy that has several owners, the one whose work is queued.
    turns: HashMap<ObjectKey, ObjectKey>,
    /// For each shared object, the owners whose plans have a step for it here.
    concerned: HashMap<ObjectKey, HashSet<ObjectKey>>,
    /// Requests under way through an earlier client, which may have led to another cluster.
    disowned: HashSet<ObjectKey>,
    pub(super) attention: Attention,
    pub(super) places: Places,
}

impl Member {
    pub fn new(name: &Name) -> Self {
        Self {
            name: name.clone(),
            client: None,
            _probes: None,
            health: None,
            last_answer: None,
            asked_at: None,
            caches: BTreeMap::new(),
            needed_kinds: NeededKinds::default(),
            pods: BTreeMap::new(),
            work_queue: WorkQueue::default(),
            turns: HashMap::new(),
            concerned: HashMap::new(),
            disowned: HashSet::new(),
            attention: Attention::default(),
            places: Places::default(),
        }
    }

    /// Moves to a new client. Watches follow once its first probe has passed.
    pub fn connect(&mut self, client: Option<Client>, probes: Subscription) {
        self.disconnect();
        (self.client, self._probes) = (client, Some(probes));
    }

    /// Gives up its client, and with it all that it knew of the member.
    pub fn disconnect(&mut self) {
        (self.client, self._probes, self.health) = (None, None, None);
        self.disowned = self.work_queue.running().cloned().collect();
        self.stop_watching();
    }

    /// The hub may have been restored since it last led, so only the record vouches for its writes.
    pub fn take_over(&mut self) {
        for cache in self.caches.values_mut() {
            for entry in cache.entries.values_mut() {
                entry.is_unreported = false;
            }
        }
    }

    fn stop_watching(&mut self) {
        self.work_queue.reset();
        self.pods.clear();
        self.caches.values_mut().for_each(TypeCache::stop_watching);
    }

    /// Watches the copies of each of `types`, and of the needed kinds, while the member is ready.
    /// `turn` gives what a new watch on a resource waits for before it lists.
    pub fn watch(
        &mut self,
        types: &[&FederatedType],
        unused: &[&Name],
        confined_to: Option<&str>,
        page: usize,
        mut turn: impl FnMut(&Name) -> Option<oneshot::Receiver<()>>,
        inbox: &mut Inbox,
    ) {
        let Some(client) = self.client().cloned() else {
            return self.stop_watching();
        };
        let mut wanted = self.needed_kinds.choose_versions(&self.caches);
        wanted.extend(
            types
                .iter()
                .map(|it| (it.target.resource.clone(), (it.summariser.clone(), true))),
        );
        // An enabled type keeps its cache until it stops, even while the hub lists it again.
        let outdated = self.caches.iter().filter(|(resource, cache)| {
            !cache.is_enabled
                && wanted
                    .get(*resource)
                    .is_none_or(|(summariser, _)| *summariser != cache.summariser)
        });
        for resource in Vec::from_iter(outdated.map(|(resource, _)| resource.clone())) {
            self.drop_cache(&resource);
        }
        for (resource, (summariser, is_enabled)) in wanted {
            let type_cache = self
                .caches
                .entry(resource.clone())
                .or_insert_with(|| TypeCache::new(summariser));
            type_cache.is_enabled |= is_enabled;
            if !type_cache.needs_watch(unused.contains(&&resource)) {
                continue;
            }
            let target = &type_cache.summariser.target;
            type_cache.watch.get_or_insert_with(|| {
                let cluster = self.name.clone();
                let request = WatchRequest {
                    path: paths::collection(target, confined_to),
                    label_selector: Some(format!("{MANAGED_LABEL}=true")),
                    ..WatchRequest::default()
                };
                let events = client.watch_in_pages(request, page);
                let turn = OptionFuture::from(turn(&resource));
                let events = turn.map(|_| events).flatten_stream();
                inbox.subscribe(events.map(move |event| Message::Member {
                    cluster: cluster.clone(),
                    resource: resource.clone(),
                    event,
                }))
            });
        }
    }

    /// Watches the Pods of `workload` if a split asks with this selector, or some are not ready.
    /// Returns false if there is no room for that watch.
    pub(super) fn watch_pods(
        &mut self,
        workload: &ObjectKey,
        for_split: Option<&str>,
        inbox: &mut Inbox,
    ) -> bool {
        let type_cache = self.caches.get(&workload.resource);
        let copy = type_cache.and_then(|it| it.entries.get(workload)?.present());
        let selector = for_split.or_else(|| copy?.unready_pods());
        let Some((selector, client)) = selector.zip(self.client()) else {
            self.stop_watching_pods(workload);
            return true;
        };
        if self
            .pods
            .get(workload)
            .is_some_and(|it| it.selector == selector)
        {
            return true;
        }
        let is_full = self.pods.len() >= MOST_POD_WATCHES
            || self
                .pods
                .keys()
                .filter(|it| it.namespace == workload.namespace)
                .count()
                >= MOST_POD_WATCHES / 4;
        if is_full && for_split.is_none() {
            return false;
        }
        let delay = if for_split.is_some() {
            Duration::ZERO
        } else {
            POD_GRACE
        };
        let watch = PodWatch::start(&self.name, workload, selector, client, delay, inbox);
        self.pods.insert(workload.clone(), watch);
        true
    }

    pub(super) fn stop_watching_pods(&mut self, workload: &ObjectKey) {
        self.pods.remove(workload);
    }

    pub fn unschedulable(&self, workload: &ObjectKey) -> Option<Unschedulable> {
        self.pods.get(workload)?.unschedulable()
    }

    /// Returns whether that is news.
    pub fn take_in_pods(&mut self, workload: &ObjectKey, event: WatchEvent) -> bool {
        self.pods
            .get_mut(workload)
            .is_some_and(|pods| pods.apply(event))
    }

    pub(super) fn look_up(&mut self, resource: &str, lookup: Lookup, inbox: &mut Inbox) {
        if let Some(client) = self.client().cloned()
            && let Some(type_cache) = self.caches.get_mut(resource)
        {
            let target = &type_cache.summariser.target;
            type_cache.polls.entry(lookup).or_insert_with(|| {
                inbox.subscribe(lookups::poll(
                    self.name.clone(),
                    client,
                    Kind::clone(target),
                    lookup,
                ))
            });
        }
    }

    /// Its client, while it is ready.
    pub fn client(&self) -> Option<&Client> {
        let is_ready = self.health.as_ref().is_some_and(|health| health.ready);
        self.client.as_ref().filter(|_| is_ready)
    }

    /// The objects that have a request under way.
    pub fn running(&self) -> impl ExactSizeIterator<Item = &ObjectKey> {
        self.work_queue.running()
    }

    pub fn is_writing(&self) -> bool {
        let cache_entry = |key: &ObjectKey| self.caches.get(&key.resource)?.entries.get(key);
        self.running()
            .any(|key| cache_entry(key).is_none_or(CacheEntry::is_writing))
    }

    pub fn is_about_to_remove(&self, object: &ObjectKey) -> bool {
        self.work_queue
            .waiting(object)
            .is_some_and(|action| action.is_removal())
    }

    /// How many requests are waiting or under way.
    pub fn depth(&self) -> usize {
        self.work_queue.depth()
    }

    /// Since when the hub has waited to hear from it. That is `now` while its requests only wait for
    /// its turn.
    pub fn quiet_since(&self, now: Instant) -> Option<Instant> {
        match self.running().len() == 0 && self.depth() > 0 {
            true => Some(now),
            false => self.last_answer.max(self.asked_at),
        }
    }

    /// When more may start although no request has ended.
    pub fn opens_at(&self, now: Instant) -> Option<Instant> {
        self.work_queue.opens_at(now)
    }

    pub fn type_cache(&mut self, resource: &str) -> Option<&mut TypeCache> {
        self.caches.get_mut(resource)
    }

    pub fn drop_cache(&mut self, resource: &str) {
        let dropped = self.caches.remove(resource);
        (dropped
            .iter()
            .flat_map(|type_cache| type_cache.entries.values()))
        .for_each(CacheEntry::revoke);
    }

    pub fn observe(&self, object: &ObjectKey) -> Observation<'_> {
        let type_cache = self.caches.get(&object.resource);
        let pods = self.pods.get(object);
        Observation {
            pod_trouble: pods.and_then(PodWatch::trouble),
            knows_pods: pods.is_some_and(|it| it.unschedulable().is_some()),
            ..type_cache.map(|it| it.observe(object)).unwrap_or_default()
        }
    }

    /// How many labelled objects of this hub's are not `wanted`; `None` while a list is awaited.
    pub fn strays(&self, hub: &str, wanted: impl Fn(&ObjectKey) -> bool) -> Option<usize> {
        let known = !self.caches.is_empty() && !self.caches.values().any(TypeCache::is_awaited);
        let caches = self
            .caches
            .values()
            .filter(|type_cache| type_cache.is_synced());
        let strays =
            (caches.flat_map(|type_cache| &type_cache.entries)).filter(|(key, cache_entry)| {
                cache_entry
                    .present()
                    .is_some_and(|copy| copy.is_managed_by(hub))
                    && !wanted(key)
            });
        known.then(|| strays.count())
    }

    /// Notes whether the plan of `sharer` has a step for `object` here. Returns whether any has.
    pub(super) fn note_concern(
        &mut self,
        object: &ObjectKey,
        sharer: Option<&ObjectKey>,
        has_step: bool,
    ) -> bool {
        if sharer.is_none() && self.concerned.is_empty() {
            return false;
        }
        let mut owners = self.concerned.remove(object).unwrap_or_default();
        match sharer {
            Some(sharer) if has_step => drop(owners.insert(sharer.clone())),
            Some(sharer) => drop(owners.remove(sharer)),
            None => owners.clear(),
        }
        if owners.is_empty() {
            return false;
        }
        self.concerned.insert(object.clone(), owners);
        true
    }

    /// Whether `sharer` may change the work on `object`. An owner with nothing to do must not call
    /// off another's.
    pub(super) fn takes_turn(
        &mut self,
        object: &ObjectKey,
        sharer: Option<&ObjectKey>,
        acts: bool,
    ) -> bool {
        match sharer {
            Some(sharer) if acts => drop(self.turns.insert(object.clone(), sharer.clone())),
            Some(sharer) if self.turns.get(object).is_some_and(|it| it != sharer) => return false,
            _ if self.turns.is_empty() => {}
            _ => drop(self.turns.remove(object)),
        }
        true
    }

    /// Queues `action`, which is the step's, or returns when it is due.
    pub(super) fn submit(
        &mut self,
        step: &Step,
        action: Option<Arc<Action>>,
        priority: Priority,
        now: Instant,
    ) -> Option<Instant> {
        let due = self
            .cache_entry(&step.object)
            .and_then(|cache_entry| cache_entry.review(step));
        let due = due.filter(|due| *due > now);
        match action {
            Some(action) if due.is_none() => {
                self.work_queue.push(&step.object, action, priority);
            }
            _ => self.work_queue.withdraw(&step.object),
        }
        due
    }

    pub(super) fn suspend(&mut self, object: &ObjectKey) {
        self.work_queue.withdraw(object);
        if let Some(cache_entry) = self.cache_entry(object) {
            cache_entry.revoke();
        }
    }

    /// Drops the work on `object`, and its entry too unless the watch is showing something there.
    pub fn forget(&mut self, object: &ObjectKey) {
        self.suspend(object);
        if let Some(type_cache) = self.caches.get_mut(&object.resource)
            && let Some(cache_entry) = type_cache.entries.get_mut(object)
        {
            cache_entry.settle();
            if !cache_entry.is_running()
                && !cache_entry.present().is_some_and(|copy| copy.is_labelled())
            {
                type_cache.entries.swap_remove(object);
            }
        }
    }

    /// Takes the next job that passes `screen` off the queue, if the member has room for one.
    pub fn next_job(
        &mut self,
        hub: &Name,
        rendering: impl Fn(&ObjectKey, Marked<'_>) -> Option<Arc<Rendering>>,
        mut screen: impl FnMut(&ObjectKey, &Action, Priority) -> Admission,
        places: usize,
        now: Instant,
    ) -> Option<Job> {
        loop {
            let (object, action, priority) = self.work_queue.start(
                places,
                |copy, action, priority| screen(copy, action, priority),
                now,
            )?;
            let (Some(client), Some(type_cache)) =
                (&self.client, self.caches.get_mut(&object.resource))
            else {
                self.work_queue.finish(&object, false, now);
                continue;
            };
            if self.work_queue.running().len() == 1 {
                self.asked_at = Some(now);
            }
            let cache_entry = type_cache.entries.entry(object.clone()).or_default();
            let marked = cache_entry.present().map(|copy| Marked {
                owner: copy.owner(),
                hash: copy.hash(),
            });
            let rendering = match &*action {
                Action::Write(write) => Some(write.rendering.clone()),
                _ => rendering(&object, marked.unwrap_or_default()),
            };
            return Some(Job {
                hub: hub.clone(),
                known: cache_entry.present().map(|copy| copy.version.clone()),
                cluster: self.name.clone(),
                client: client.clone(),
                summariser: type_cache.summariser.clone(),
                rendering,
                cancellation: cache_entry.start(&action, now),
                object,
                action,
                started: now,
                priority,
            });
        }
    }

    /// Takes in that the write to `object` has lost a race.
    pub fn excuse_write(&mut self, object: &ObjectKey, now: Instant) {
        if let Some(cache_entry) = self.cache_entry(object) {
            cache_entry.excuse_write(now);
        }
    }

    pub fn finish(&mut self, object: &ObjectKey, outcome: Outcome, now: Instant) -> News {
        self.last_answer = Some(now);
        let outcome = match self.disowned.remove(object) {
            true => Outcome::Withheld,
            false => outcome,
        };
        self.work_queue
            .finish(object, matches!(outcome, Outcome::Saw(Some(_))), now);
        self.cache_entry(object)
            .map_or(News::Change, |cache_entry| cache_entry.finish(outcome, now))
    }

    fn cache_entry(&mut self, object: &ObjectKey) -> Option<&mut CacheEntry> {
        let type_cache = self.caches.get_mut(&object.resource)?;
        type_cache.entries.get_mut(object)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        (self
            .caches
            .values()
            .flat_map(|type_cache| type_cache.entries.values()))
        .for_each(CacheEntry::revoke);
    }
}
