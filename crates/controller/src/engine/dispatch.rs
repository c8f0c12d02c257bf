//! Starting requests to members, and taking in their answers and their watches.

use std::collections::BTreeSet;
use std::time::Duration;

use fedhub_client::{WatchEvent, clock};
use fedhub_core::{Action, Lookup, Method, Name, ObjectKey};
use tokio::time::Instant;

use super::Engine;
use crate::execute::{Finished, Outcome, Request};
use crate::members::{Affected, Member, News};
use crate::owners::Marked;
use crate::queue::Priority;
use crate::reconcile_queue::Topic;
use crate::work_queue::Admission;

/// A plan takes time in step with the fleet, so one for each member's answer would take its square.
/// Progress is therefore gathered for this long for each member, and planned together.
const GATHERING_FOR_EACH_MEMBER: Duration = Duration::from_millis(2);
/// And this much longer while answers are missing. The last one brings a plan at once.
const GATHERING_OF_ANSWERS: Duration = Duration::from_millis(100);
/// Or so many times as long while members wait for their turns, as any further request would have to.
const GATHERING_WHILE_QUEUEING: u32 = 5;

impl Engine {
    /// Starts what may start, and returns when more may. A request that a change already seen may
    /// have called off is dropped, and left to the next plan.
    pub(super) fn dispatch_to_members(&mut self, now: Instant) -> Option<Instant> {
        let hub = &self.view.settings()?.identity;
        let start = |cluster: &Name, member: &mut Member, places| {
            let mut is_held_up = false;
            let mut screen = |copy: &ObjectKey, action: &Action, priority| {
                let owners = self.owner_index.owners(copy);
                let admission = self.queue.screen(owners, action.is_removal(), priority);
                is_held_up |= admission == Admission::Wait;
                admission
            };
            let rendering = |copy: &ObjectKey, marked: Marked<'_>| {
                self.owner_index
                    .rendering(&self.view, copy, cluster, marked)
            };
            let next = || member.next_job(hub, rendering, &mut screen, places, now);
            self.inbox.execute(std::iter::from_fn(next).collect());
            is_held_up
        };
        self.members.dispatch(start, now)
    }

    pub(super) fn on_executed(&mut self, finished: Finished) {
        self.measure(&finished);
        let request = &finished.request;
        let (cluster, object) = (&request.cluster, &request.object);
        let mut news = (self.members).finish(request, finished.outcome, finished.has_lost_race);
        if let Some(event) = &finished.event {
            (self.owner_index.owners(object).iter()).for_each(|owner| self.publish(owner, event));
        }
        self.acknowledge_pause(cluster);
        for key in self.owner_index.owners(object) {
            if let Some(owner) = self.owners.get_mut(key) {
                owner.unanswered = owner.unanswered.saturating_sub(1);
                if owner.unanswered == 0 {
                    news = News::Change;
                }
            }
        }
        self.on_copy_change(cluster, object, news, request.priority);
    }

    fn measure(&mut self, finished: &Finished) {
        let Request {
            cluster,
            object,
            started,
            ..
        } = &finished.request;
        let succeeded = matches!(finished.outcome, Outcome::Saw(_));
        let action = match &*finished.request.action {
            Action::Read | Action::Recheck | Action::Inspect => return,
            Action::Write(write) if write.method == Method::Create => "create",
            Action::Write(_) | Action::Release(_) => "update",
            Action::Delete(_) => "delete",
        };
        tracing::debug!(%cluster, %object, action, succeeded, "write ended");
        self.metrics.dispatched(action, started.elapsed());
        if let (Action::Write(write), Outcome::Saw(Some(copy))) =
            (&*finished.request.action, &finished.outcome)
            && copy.carries(&write.rendering)
        {
            for owner in self.owner_index.owners(object) {
                if let Some(seen_at) = self
                    .owners
                    .get_mut(owner)
                    .and_then(|owner| owner.delivered(cluster))
                {
                    self.metrics.propagated(cluster, seen_at.elapsed());
                }
            }
        }
    }

    pub(super) fn on_member_event(&mut self, cluster: &Name, resource: &Name, event: WatchEvent) {
        let patience = self.watch_timeout();
        let is_unserved = matches!(&event, WatchEvent::Failed(error) if error.is_not_found());
        let may_be_unused = matches!(event, WatchEvent::Synced) && self.is_unused(resource);
        let rendering = |copy: &ObjectKey, marked: Marked<'_>| {
            self.owner_index
                .rendering(&self.view, copy, cluster, marked)
        };
        let type_cache =
            (self.members.by_name.get_mut(cluster)).and_then(|member| member.type_cache(resource));
        match type_cache.map(|type_cache| type_cache.apply(event, rendering, patience)) {
            None | Some(Affected::Nothing) => {}
            Some(Affected::One(copy, news)) => {
                self.on_copy_change(cluster, &copy, news, Priority::Fresh)
            }
            Some(Affected::All) => {
                (self.queue).notify_for_member(Topic::Cache(resource), cluster);
                if self.owner_index.has_any(resource) {
                    self.plan_edits_first(cluster);
                }
                self.recount_strays(cluster);
            }
        }
        if is_unserved || may_be_unused {
            self.watch_members(Some(cluster));
        }
    }

    /// In a large fleet the sweep takes seconds, and a member that has just been listed is ready now.
    fn plan_edits_first(&mut self, cluster: &str) {
        let awaiting = self.owners.iter().filter(|(_, it)| it.edit_awaits(cluster));
        for key in BTreeSet::from_iter(awaiting.map(|(key, _)| key)) {
            self.queue.move_ahead(key);
        }
    }

    pub(super) fn on_pod_event(&mut self, cluster: &Name, workload: &ObjectKey, event: WatchEvent) {
        let member = self.members.by_name.get_mut(cluster);
        if member.is_some_and(|it| it.take_in_pods(workload, event)) {
            self.queue
                .add_all(self.owner_index.owners(workload), Priority::Bulk);
        }
    }

    pub(super) fn on_answer(
        &mut self,
        cluster: &Name,
        resource: &Name,
        lookup: Lookup,
        names: Option<BTreeSet<String>>,
    ) {
        let member = self.members.by_name.get_mut(cluster);
        let Some(type_cache) = member.and_then(|it| it.type_cache(resource)) else {
            return;
        };
        for copy in type_cache.take_in_answer(lookup, names, clock::now()) {
            self.queue
                .add_all(self.owner_index.owners(&copy), Priority::Bulk);
        }
    }

    fn on_copy_change(&mut self, cluster: &Name, copy: &ObjectKey, news: News, priority: Priority) {
        let owners = self.owner_index.owners(copy);
        if owners.is_empty() {
            if let Some(member) = self.members.by_name.get_mut(cluster) {
                member.forget(copy);
            }
            return self.recount_strays(cluster);
        }
        for key in owners {
            match self
                .gathering(key)
                .filter(|_| news == News::Progress && owners.len() == 1)
            {
                Some(time) => self
                    .queue
                    .add_for_status(key, Instant::now() + time, priority),
                None => self.queue.add(key, priority),
            }
        }
    }

    /// How long news of progress may wait for the next plan of `key`. A removal may rest on any
    /// detail, so none is left queued on an older plan.
    fn gathering(&self, key: &ObjectKey) -> Option<Duration> {
        let owner = self
            .owners
            .get(key)
            .filter(|owner| owner.check_result.is_none())?;
        let time = self.time_to_gather();
        Some(match owner.unanswered {
            0 => time,
            _ if self.members.are_queueing() => time * GATHERING_WHILE_QUEUEING,
            _ => time + GATHERING_OF_ANSWERS,
        })
    }

    pub(super) fn time_to_gather(&self) -> Duration {
        GATHERING_FOR_EACH_MEMBER * self.members.by_name.len().try_into().unwrap_or(u32::MAX)
    }
}
