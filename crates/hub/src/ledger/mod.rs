//! What each member is known to hold, and the work that is queued for it.

mod book;
mod pods;
mod share;
mod shelf;
mod slot;

use std::collections::BTreeMap;

use fedhub_plan::{Name, ObjectKey, Observation, Observations, Plan, Sight, Unschedulable};
use tokio::time::Instant;

pub(crate) use self::book::Book;
pub(crate) use self::share::Share;
pub(crate) use self::shelf::{Affected, parse_member_object};
pub(crate) use self::slot::News;
use crate::inbox::Inbox;
use crate::queue::Priority;

/// A [`Book`] for each member.
#[derive(Default)]
pub(crate) struct Ledger {
    pub books: BTreeMap<Name, Book>,
}

impl Observations for Ledger {
    fn observe(&self, cluster: &str, object: &ObjectKey) -> Observation<'_> {
        let book = self.books.get(cluster);
        (book.map(|book| book.observe(object))).unwrap_or_default()
    }

    fn unschedulable(&self, cluster: &str, workload: &ObjectKey) -> Option<Unschedulable> {
        self.books.get(cluster)?.unschedulable(workload)
    }
}

impl Ledger {
    pub fn share(&self) -> Share {
        Share::among(self.books.len())
    }

    /// Makes the queues match `plan` for one of its objects, and gives its steps the failures of
    /// earlier attempts. `sharer` is the plan's owner, if the object has others too. Returns when the
    /// next postponed attempt is due.
    pub fn submit(
        &mut self,
        object: &ObjectKey,
        sharer: Option<&ObjectKey>,
        plan: &mut Plan,
        priority: Priority,
        now: Instant,
    ) -> Option<Instant> {
        let steps = plan.steps.iter_mut().filter(|step| step.object == *object);
        let mut steps = steps.peekable();
        let postponed = self.books.iter_mut().filter_map(|(cluster, book)| {
            let step = steps.next_if(|step| step.cluster == *cluster);
            let acts = step.as_ref().is_some_and(|step| step.action.is_some());
            match step {
                _ if !book.takes_turn(object, sharer, acts) => None,
                Some(step) => book.submit(step, priority, now),
                None => {
                    book.forget(object);
                    None
                }
            }
        });
        postponed.min()
    }

    /// Watches the Pods of `workload` in just these clusters, by these selectors.
    pub fn watch_pods(
        &mut self,
        workload: &ObjectKey,
        wanted: &[(Name, String)],
        inbox: &mut Inbox,
    ) {
        let mut wanted = wanted.iter().peekable();
        for (cluster, book) in &mut self.books {
            let selector = wanted
                .next_if(|(name, _)| name == cluster)
                .map(|(_, it)| it.as_str());
            book.watch_pods(workload, selector, inbox);
        }
    }

    /// The clusters that are known to have something under this name.
    pub fn holders(&self, object: &ObjectKey) -> impl Iterator<Item = Name> {
        (self.books.iter())
            .filter(|(_, book)| matches!(book.observe(object).sight, Sight::Present(_)))
            .map(|(cluster, _)| cluster.clone())
    }

    /// Calls off the work on an object that cannot be planned for now.
    pub fn suspend(&mut self, object: &ObjectKey, sharer: Option<&ObjectKey>) {
        for book in self.books.values_mut() {
            if book.takes_turn(object, sharer, false) {
                book.suspend(object);
            }
        }
    }

    /// Drops all work on an object that nothing wants any more.
    pub fn forget(&mut self, object: &ObjectKey) {
        for book in self.books.values_mut() {
            book.takes_turn(object, None, false);
            book.forget(object);
        }
    }
}
