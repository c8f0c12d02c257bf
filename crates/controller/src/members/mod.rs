//! What each member is known to hold, and the work that is queued for it.

mod cache_entry;
mod due;
mod in_flight;
mod list_turns;
mod lookups;
mod member;
mod needed_kinds;
mod pods;
mod rewrites;
mod share;
mod type_cache;

use std::sync::Arc;

use fedhub_core::{
    Action, CacheState, Kind, Name, ObjectKey, Observation, Observations, Plan, Step, Unschedulable,
};
use indexmap::IndexMap;
use tokio::time::Instant;

use self::due::DueMembers;
use self::in_flight::InFlight;
use self::list_turns::ListTurns;
use crate::execute::{Outcome, Request};
use crate::inbox::Inbox;
use crate::queue::Priority;

pub(crate) use self::cache_entry::News;
pub(crate) use self::member::Member;
pub(crate) use self::type_cache::Affected;

/// A [`Member`] for each member.
pub(crate) struct Members {
    /// Sorted, as plans' steps are.
    pub by_name: IndexMap<Name, Member, foldhash::fast::RandomState>,
    due: DueMembers,
    in_flight: InFlight,
    are_queueing: bool,
    pub lists: ListTurns,
}

impl Observations for Members {
    fn observe(&self, cluster: &str, object: &ObjectKey) -> Observation<'_> {
        let member = self.by_name.get(cluster);
        (member.map(|member| member.observe(object))).unwrap_or_default()
    }

    fn unschedulable(&self, cluster: &str, workload: &ObjectKey) -> Option<Unschedulable> {
        self.by_name.get(cluster)?.unschedulable(workload)
    }
}

impl Members {
    /// Members take turns while `most_new_requests` have only just been started.
    pub fn new(most_new_requests: usize) -> Self {
        Self {
            by_name: IndexMap::default(),
            due: DueMembers::default(),
            in_flight: InFlight::new(most_new_requests),
            are_queueing: false,
            lists: ListTurns::default(),
        }
    }

    /// The member of this name, which is added if it is new.
    pub fn ensure(&mut self, name: &Name) -> &mut Member {
        let index = match self.by_name.get_index_of(name) {
            Some(index) => index,
            None => (self.by_name.insert_sorted(name.clone(), Member::new(name))).0,
        };
        &mut self.by_name[index]
    }

    /// How many requests each member may always have under way.
    pub fn share(&self) -> usize {
        share::requests(self.by_name.len())
    }

    /// Whether some are waiting for their turn.
    pub fn are_queueing(&self) -> bool {
        self.are_queueing
    }

    /// How many objects a page of a member's list may have.
    pub fn page(&self) -> usize {
        share::page(self.by_name.len())
    }

    /// Calls `start` for each member whose turn it is, with its number of places. That returns
    /// whether the member is to be asked again in the next turn. Returns when more may start unprompted.
    pub fn dispatch(
        &mut self,
        mut start: impl FnMut(&Name, &mut Member, usize) -> bool,
        now: Instant,
    ) -> Option<Instant> {
        while let Some(cluster) = self.due.pop_timer(now) {
            if let Some(member) = self.by_name.get_mut(&cluster) {
                (self.due).add(&cluster, &mut member.attention, Priority::Bulk);
            }
        }
        for cluster in self.due.take_held_up() {
            self.ask(cluster, &mut start, now);
        }
        while self.in_flight.is_full_until(now).is_none()
            && let Some((cluster, line)) = self.due.pop()
        {
            if (self.by_name.get(&cluster)).is_some_and(|it| it.attention.is_due(line)) {
                self.ask(cluster, &mut start, now);
            }
        }
        let next_turn = (self.in_flight.is_full_until(now)).filter(|_| !self.due.is_empty());
        self.are_queueing = next_turn.is_some();
        next_turn.into_iter().chain(self.due.next_time()).min()
    }

    fn ask(
        &mut self,
        cluster: Name,
        start: &mut impl FnMut(&Name, &mut Member, usize) -> bool,
        now: Instant,
    ) {
        let (members, in_flight) = (self.by_name.len(), self.in_flight.all());
        let Some(member) = self.by_name.get_mut(&cluster) else {
            return;
        };
        let before = member.running().len();
        let places = member.places.grant(members, in_flight, before);
        let (is_held_up, opens_at) = (start(&cluster, member, places), member.opens_at(now));
        self.in_flight
            .started(member.running().len() - before, before == 0, now);
        (self.due).asked(&cluster, &mut member.attention, opens_at, now);
        if is_held_up {
            self.due.hold_up(cluster);
        }
    }

    /// Takes in that a request has ended.
    pub fn finish(&mut self, request: &Request, outcome: Outcome, has_lost_race: bool) -> News {
        let (cluster, object) = (&request.cluster, &request.object);
        self.in_flight.ended(request.started);
        let (Some(member), now) = (self.by_name.get_mut(cluster), Instant::now()) else {
            return News::Change;
        };
        (self.due).add(cluster, &mut member.attention, request.priority);
        if has_lost_race {
            member.excuse_write(object, now);
        }
        member.finish(object, outcome, now)
    }

    /// Makes the queues match a plan's steps for one of its objects.
    /// `sharer` is the plan's owner, if the object has others too. Returns when the
    /// next postponed attempt is due.
    pub fn submit(
        &mut self,
        object: &ObjectKey,
        sharer: Option<&ObjectKey>,
        by_cluster: &[&[Step]],
        priority: Priority,
        now: Instant,
    ) -> Option<Instant> {
        let mut clusters = by_cluster.iter().peekable();
        // A fan-out waits in every member's queue, and is held once.
        let mut last: Option<Arc<Action>> = None;
        let mut shared = |action: &Action| {
            last.take_if(|last| !last.is_same_create(action));
            (last.get_or_insert_with(|| Arc::new(action.clone()))).clone()
        };
        let postponed = self.by_name.iter_mut().filter_map(|(cluster, member)| {
            let step = clusters
                .next_if(|steps| steps[0].cluster == *cluster)
                .and_then(|steps| {
                    steps.get(steps.binary_search_by(|it| it.object.cmp(object)).ok()?)
                });
            let acts = step.as_ref().is_some_and(|step| step.action.is_some());
            if acts {
                self.due.add(cluster, &mut member.attention, priority);
            }
            let concerns_others = member.note_concern(object, sharer, step.is_some());
            match step {
                _ if !member.takes_turn(object, sharer, acts) => None,
                Some(step) => {
                    member.submit(step, step.action.as_ref().map(&mut shared), priority, now)
                }
                // Another owner may be waiting for what the entry knows.
                None if concerns_others => {
                    member.suspend(object);
                    None
                }
                None => {
                    member.forget(object);
                    None
                }
            }
        });
        postponed.min()
    }

    /// Watches the Pods of `workload` where a split asks, by these selectors, and where some are not
    /// ready. Returns false if a member has no room for that.
    pub fn watch_pods(
        &mut self,
        workload: &ObjectKey,
        for_split: &[(Name, String)],
        inbox: &mut Inbox,
    ) -> bool {
        let (mut for_split, mut has_room) = (for_split.iter().peekable(), true);
        for (cluster, member) in &mut self.by_name {
            let selector = for_split
                .next_if(|(name, _)| name == cluster)
                .map(|(_, it)| it.as_str());
            has_room &= member.watch_pods(workload, selector, inbox);
        }
        has_room
    }

    /// Notes the kinds that `owner` needs watched. Returns the members for which that is news.
    pub fn need_kinds(
        &mut self,
        owner: &ObjectKey,
        needed: &[(Name, Vec<Arc<Kind>>)],
    ) -> Vec<Name> {
        let (mut needed, mut changed) = (needed.iter().peekable(), Vec::new());
        for (cluster, member) in &mut self.by_name {
            let kinds = needed
                .next_if(|(name, _)| name == cluster)
                .map_or(&[][..], |(_, it)| it);
            if member.needed_kinds.set(owner, kinds) {
                changed.push(cluster.clone());
            }
        }
        changed
    }

    /// Starts asking what the steps of `plan` have to know.
    pub fn look_up(&mut self, plan: &Plan, inbox: &mut Inbox) {
        for step in &plan.steps {
            for lookup in &step.lookups {
                if let Some(member) = self.by_name.get_mut(&step.cluster) {
                    member.look_up(&step.object.resource, *lookup, inbox);
                }
            }
        }
    }

    /// The clusters that are known to have something under this name.
    pub fn holders(&self, object: &ObjectKey) -> impl Iterator<Item = Name> {
        (self.by_name.iter())
            .filter(|(_, member)| {
                matches!(member.observe(object).cache_state, CacheState::Present(_))
            })
            .map(|(cluster, _)| cluster.clone())
    }

    /// Calls off the work on an object that cannot be planned for now.
    pub fn suspend(&mut self, object: &ObjectKey, sharer: Option<&ObjectKey>) {
        for member in self.by_name.values_mut() {
            if member.takes_turn(object, sharer, false) {
                member.suspend(object);
            }
        }
    }

    /// Drops all work on an object that nothing wants any more.
    pub fn forget(&mut self, object: &ObjectKey) {
        for member in self.by_name.values_mut() {
            member.note_concern(object, None, false);
            member.takes_turn(object, None, false);
            member.stop_watching_pods(object);
            member.forget(object);
        }
    }
}
