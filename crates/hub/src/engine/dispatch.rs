//! Starting requests to members, and taking in their answers and their watches.

use fedhub_fleet::WatchEvent;
use fedhub_plan::{Action, Method, Name, ObjectKey};
use tokio::time::Instant;

use super::Engine;
use crate::execute::{Finished, Outcome};
use crate::inbox::Event;
use crate::ledger::Affected;
use crate::queue::Priority;

impl Engine {
    pub(super) fn dispatch_to_members(&mut self, now: Instant) {
        for (cluster, book) in &mut self.ledger.books {
            let rendering = |copy: &ObjectKey, owner: Option<&str>| {
                self.claims.rendering(&self.view, copy, cluster, owner)
            };
            while let Some(job) = book.next_job(rendering, now) {
                (self.inbox).spawn(async { Event::Executed(Box::new(job.run().await)) });
            }
        }
    }

    pub(super) fn on_executed(&mut self, finished: Finished) {
        let (cluster, object) = (&finished.cluster, &finished.object);
        self.measure(&finished);
        if let Some(book) = self.ledger.books.get_mut(cluster) {
            book.finish(object, finished.outcome, Instant::now());
        }
        if let Some(notice) = &finished.notice {
            (self.claims.owners(object).iter()).for_each(|owner| self.publish(owner, notice));
        }
        self.acknowledge_pause(cluster);
        self.on_copy_change(cluster, object, finished.priority);
    }

    fn measure(&mut self, finished: &Finished) {
        let Finished {
            cluster,
            object,
            took,
            ..
        } = finished;
        let succeeded = matches!(finished.outcome, Outcome::Saw(_));
        let action = match &finished.action {
            Action::Read | Action::Recheck => return,
            Action::Write(write) if write.method == Method::Create => "create",
            Action::Write(_) | Action::Release(_) => "update",
            Action::Delete(_) => "delete",
        };
        tracing::debug!(%cluster, %object, action, succeeded, "write ended");
        self.metrics.dispatched(action, *took);
        if let (Action::Write(write), Outcome::Saw(Some(copy))) =
            (&finished.action, &finished.outcome)
            && copy.carries(&write.rendering)
        {
            for owner in self.claims.owners(object) {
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
        let patience = self.watch_patience();
        let rendering = |copy: &ObjectKey, owner: Option<&str>| {
            self.claims.rendering(&self.view, copy, cluster, owner)
        };
        let shelf = (self.ledger.books.get_mut(cluster)).and_then(|book| book.shelf(resource));
        match shelf.map(|shelf| shelf.apply(event, rendering, patience)) {
            None | Some(Affected::Nothing) => {}
            Some(Affected::One(copy)) => self.on_copy_change(cluster, &copy, Priority::Fresh),
            Some(Affected::All) => {
                let types = self.view.types();
                for found in types.filter(|found| found.target.resource == *resource) {
                    let keys = self.view.keys(&found.federated.resource);
                    self.dirty.mark_all(keys, Priority::Bulk);
                }
                self.wake_deployables(None);
                self.recount_strays(cluster);
            }
        }
    }

    pub(super) fn on_pod_event(&mut self, cluster: &Name, workload: &ObjectKey, event: WatchEvent) {
        if let Some(book) = self.ledger.books.get_mut(cluster) {
            book.take_in_pods(workload, event);
            self.dirty
                .mark_all(self.claims.owners(workload), Priority::Bulk);
        }
    }

    fn on_copy_change(&mut self, cluster: &Name, copy: &ObjectKey, priority: Priority) {
        match self.claims.owners(copy) {
            [] => {
                if let Some(book) = self.ledger.books.get_mut(cluster) {
                    book.forget(copy);
                }
                self.recount_strays(cluster);
            }
            owners => self.dirty.mark_all(owners, priority),
        }
    }
}
