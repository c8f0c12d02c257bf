//! One member: its shelves and its queue. Nothing here is shared with another member.

use std::sync::Arc;

use fedhub_api::keys::MANAGED_LABEL;
use fedhub_fleet::{Client, Health, WatchEvent, WatchRequest};
use fedhub_plan::{Action, Name, ObjectKey, Observation, Rendering, Step, Unschedulable};
use fedhub_view::FederatedType;
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use futures::StreamExt;
use tokio::time::Instant;

use super::pods::PendingPods;
use super::share::Share;
use super::shelf::Shelf;
use super::slot::{News, Slot};
use crate::execute::{Job, Outcome};
use crate::inbox::{Event, Inbox, Subscription};
use crate::lane::{Admission, Lane};
use crate::paths;
use crate::queue::Priority;

pub(crate) struct Book {
    name: Name,
    client: Option<Client>,
    _probes: Option<Subscription>,
    /// What the probes say; `None` until the first has ended.
    pub health: Option<Health>,
    /// When a request to it last ended.
    pub last_answer: Option<Instant>,
    /// By the target resource.
    shelves: HashMap<Name, Shelf>,
    /// By workload.
    pods: HashMap<ObjectKey, PendingPods>,
    lane: Lane<Action>,
    /// For a copy that has several owners, the one whose work is queued.
    turns: HashMap<ObjectKey, ObjectKey>,
    /// Requests under way through an earlier client, which may have led to another cluster.
    disowned: HashSet<ObjectKey>,
}

impl Book {
    pub fn new(name: &Name) -> Self {
        Self {
            name: name.clone(),
            client: None,
            _probes: None,
            health: None,
            last_answer: None,
            shelves: HashMap::new(),
            pods: HashMap::new(),
            lane: Lane::default(),
            turns: HashMap::new(),
            disowned: HashSet::new(),
        }
    }

    /// Moves to a new client. Watches follow once its first probe has passed.
    pub fn connect(&mut self, client: Option<Client>, probes: Subscription) {
        (self.client, self._probes, self.health) = (client, Some(probes), None);
        self.disowned = self.lane.running().cloned().collect();
        self.stop_watching();
    }

    fn stop_watching(&mut self) {
        self.lane.reset();
        self.pods.clear();
        self.shelves.values_mut().for_each(Shelf::stop_watching);
    }

    /// Watches the copies of each of `types` while the member is ready.
    pub fn watch<'a>(
        &mut self,
        types: impl Iterator<Item = &'a FederatedType>,
        share: Share,
        inbox: &mut Inbox,
    ) {
        let Some(client) = self.client().cloned() else {
            return self.stop_watching();
        };
        for found in types {
            let resource = found.target.resource.clone();
            let shelf = self
                .shelves
                .entry(resource.clone())
                .or_insert_with(|| Shelf::new(found.lens.clone()));
            shelf.watch.get_or_insert_with(|| {
                let cluster = self.name.clone();
                let request = WatchRequest {
                    path: paths::collection(&found.target, found.confined_to.as_deref()),
                    label_selector: Some(format!("{MANAGED_LABEL}=true")),
                    ..WatchRequest::default()
                };
                let events = client.watch_in_pages(request, share.page);
                inbox.subscribe(events.map(move |event| Event::Member {
                    cluster: cluster.clone(),
                    resource: resource.clone(),
                    event,
                }))
            });
        }
    }

    pub(super) fn watch_pods(
        &mut self,
        workload: &ObjectKey,
        selector: Option<&str>,
        inbox: &mut Inbox,
    ) {
        let watched = self.pods.get(workload).map(|pods| pods.selector.as_str());
        match selector.zip(self.client()) {
            _ if watched == selector => None,
            Some((selector, client)) => {
                let pods = PendingPods::watch(&self.name, workload, selector, client, inbox);
                self.pods.insert(workload.clone(), pods)
            }
            None => self.pods.remove(workload),
        };
    }

    pub fn unschedulable(&self, workload: &ObjectKey) -> Option<Unschedulable> {
        self.pods.get(workload)?.summary()
    }

    pub fn take_in_pods(&mut self, workload: &ObjectKey, event: WatchEvent) {
        if let Some(pods) = self.pods.get_mut(workload) {
            pods.apply(event);
        }
    }

    /// Its client, while it is ready.
    pub fn client(&self) -> Option<&Client> {
        let is_ready = self.health.as_ref().is_some_and(|health| health.ready);
        self.client.as_ref().filter(|_| is_ready)
    }

    /// The objects that have a request under way.
    pub fn running(&self) -> impl Iterator<Item = &ObjectKey> {
        self.lane.running()
    }

    pub fn is_writing(&self) -> bool {
        let slot = |key: &ObjectKey| self.shelves.get(&key.resource)?.slots.get(key);
        self.running()
            .any(|key| slot(key).is_none_or(Slot::is_writing))
    }

    pub fn is_about_to_remove(&self, object: &ObjectKey) -> bool {
        self.lane.waiting(object).is_some_and(Action::is_removal)
    }

    /// How many requests are waiting or under way.
    pub fn depth(&self) -> usize {
        self.lane.depth()
    }

    /// When more may start although no request has ended.
    pub fn opens_at(&self, now: Instant) -> Option<Instant> {
        self.lane.opens_at(now)
    }

    pub fn shelf(&mut self, resource: &str) -> Option<&mut Shelf> {
        self.shelves.get_mut(resource)
    }

    pub fn drop_shelf(&mut self, resource: &str) {
        let dropped = self.shelves.remove(resource);
        (dropped.iter().flat_map(|shelf| shelf.slots.values())).for_each(Slot::revoke);
    }

    pub fn observe(&self, object: &ObjectKey) -> Observation<'_> {
        let shelf = self.shelves.get(&object.resource);
        (shelf.map(|shelf| shelf.observe(object))).unwrap_or_default()
    }

    /// How many labelled objects of this hub's are not `wanted`; `None` while a list is awaited.
    pub fn strays(&self, hub: &str, wanted: impl Fn(&ObjectKey) -> bool) -> Option<usize> {
        let known = !self.shelves.is_empty() && !self.shelves.values().any(Shelf::is_awaited);
        let shelves = self.shelves.values().filter(|shelf| shelf.is_synced());
        let strays = (shelves.flat_map(|shelf| &shelf.slots)).filter(|(key, slot)| {
            slot.present().is_some_and(|copy| copy.is_managed_by(hub)) && !wanted(key)
        });
        known.then(|| strays.count())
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

    /// Queues the step's action, or returns when it is due.
    pub(super) fn submit(
        &mut self,
        step: &mut Step,
        priority: Priority,
        now: Instant,
    ) -> Option<Instant> {
        let due = self.slot(&step.object).and_then(|slot| slot.review(step));
        let due = due.filter(|due| *due > now);
        match &step.action {
            Some(action) if due.is_none() => {
                self.lane.push(&step.object, action.clone(), priority);
            }
            _ => self.lane.withdraw(&step.object),
        }
        due
    }

    pub(super) fn suspend(&mut self, object: &ObjectKey) {
        self.lane.withdraw(object);
        if let Some(slot) = self.slot(object) {
            slot.revoke();
        }
    }

    /// Drops the work on `object`, and the slot too unless the watch is showing something there.
    pub fn forget(&mut self, object: &ObjectKey) {
        self.suspend(object);
        if let Some(shelf) = self.shelves.get_mut(&object.resource)
            && let Some(slot) = shelf.slots.get_mut(object)
        {
            slot.settle();
            if !slot.is_running() && !slot.present().is_some_and(|copy| copy.is_labelled()) {
                shelf.slots.swap_remove(object);
            }
        }
    }

    /// Takes the next job that passes `screen` off the queue, if the member has room for one.
    pub fn next_job(
        &mut self,
        hub: &Name,
        rendering: impl Fn(&ObjectKey, Option<&str>) -> Option<Arc<Rendering>>,
        mut screen: impl FnMut(&ObjectKey, &Action, Priority) -> Admission,
        share: Share,
        now: Instant,
    ) -> Option<Job> {
        loop {
            let (object, action, priority) = self.lane.start(share.requests, &mut screen, now)?;
            let (Some(client), Some(shelf)) =
                (&self.client, self.shelves.get_mut(&object.resource))
            else {
                self.lane.finish(&object, false, now);
                continue;
            };
            let slot = shelf.slots.entry(object.clone()).or_default();

            let owner = match &action {
                Action::Write(write) => Some(&*write.marks.owner),
                _ => slot.present().and_then(|copy| copy.owner()),
            };
            return Some(Job {
                hub: hub.clone(),
                uid: slot.present().map(|copy| copy.version.uid.clone()),
                cluster: self.name.clone(),
                client: client.clone(),
                lens: shelf.lens.clone(),
                rendering: rendering(&object, owner),
                cancellation: slot.start(action.intent(), now),
                object,
                action,
                priority,
            });
        }
    }

    pub fn finish(&mut self, object: &ObjectKey, outcome: Outcome, now: Instant) -> News {
        self.last_answer = Some(now);
        let outcome = match self.disowned.remove(object) {
            true => Outcome::Withheld,
            false => outcome,
        };
        self.lane
            .finish(object, matches!(outcome, Outcome::Saw(Some(_))), now);
        self.slot(object)
            .map_or(News::Change, |slot| slot.finish(outcome, now))
    }

    fn slot(&mut self, object: &ObjectKey) -> Option<&mut Slot> {
        let shelf = self.shelves.get_mut(&object.resource)?;
        shelf.slots.get_mut(object)
    }
}

impl Drop for Book {
    fn drop(&mut self) {
        (self.shelves.values().flat_map(|shelf| shelf.slots.values())).for_each(Slot::revoke);
    }
}
