//! The members that may have a request to start, so that a turn need not ask them all.

use std::collections::{BTreeSet, VecDeque};

use fedhub_core::Name;
use tokio::time::Instant;

/// How one member stands in [`DueMembers`].
#[derive(Default)]
pub(super) struct Attention {
    is_due: bool,
    due_at: Option<Instant>,
}

/// It may name members that have nothing to start, or have left.
#[derive(Default)]
pub(super) struct DueMembers {
    now: VecDeque<Name>,
    later: BTreeSet<(Instant, Name)>,
}

impl DueMembers {
    pub fn add(&mut self, cluster: &Name, attention: &mut Attention) {
        if !std::mem::replace(&mut attention.is_due, true) {
            self.now.push_back(cluster.clone());
        }
    }

    /// Takes in that a member has been asked, and when more may start there unprompted.
    pub fn asked(
        &mut self,
        cluster: &Name,
        attention: &mut Attention,
        opens_at: Option<Instant>,
        now: Instant,
    ) {
        attention.is_due = false;
        attention.due_at.take_if(|at| *at <= now);
        if let Some(at) = opens_at.filter(|at| attention.due_at.is_none_or(|set| *at < set)) {
            attention.due_at = Some(at);
            self.later.insert((at, cluster.clone()));
        }
    }

    /// The member that has waited longest.
    pub fn pop(&mut self) -> Option<Name> {
        self.now.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.now.is_empty()
    }

    /// A member whose time has come, and that has yet to be added.
    pub fn pop_timer(&mut self, now: Instant) -> Option<Name> {
        self.next_time().filter(|at| *at <= now)?;
        self.later.pop_first().map(|(_, cluster)| cluster)
    }

    pub fn next_time(&self) -> Option<Instant> {
        self.later.first().map(|(at, _)| *at)
    }
}
