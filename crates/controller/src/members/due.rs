//! The members that may have a request to start, in the order of their turns.

use std::collections::{BTreeSet, VecDeque};

use fedhub_core::Name;
use tokio::time::Instant;

use crate::queue::Priority;

/// How one member stands in [`DueMembers`].
#[derive(Default)]
pub(super) struct Attention {
    due: Option<Priority>,
    due_at: Option<Instant>,
}

impl Attention {
    /// Whether it still waits in the line of this priority.
    pub fn is_due(&self, line: Priority) -> bool {
        self.due == Some(line)
    }
}

/// It may name members that have nothing to start, or have left.
#[derive(Default)]
pub(super) struct DueMembers {
    fresh: VecDeque<Name>,
    bulk: VecDeque<Name>,
    /// The two lines take turns, so that an edit passes a backlog and cannot starve it.
    is_bulk_next: bool,
    later: BTreeSet<(Instant, Name)>,
    /// Those whose request waits for the next turn to plan everything. They must not miss that turn.
    held_up: Vec<Name>,
}

impl DueMembers {
    pub fn add(&mut self, cluster: &Name, attention: &mut Attention, priority: Priority) {
        if attention.due < Some(priority) {
            attention.due = Some(priority);
            self.line(priority).push_back(cluster.clone());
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
        attention.due = None;
        attention.due_at.take_if(|at| *at <= now);
        if let Some(at) = opens_at.filter(|at| attention.due_at.is_none_or(|set| *at < set)) {
            attention.due_at = Some(at);
            self.later.insert((at, cluster.clone()));
        }
    }

    /// The member whose turn it is, and the line that it was in.
    pub fn pop(&mut self) -> Option<(Name, Priority)> {
        let is_bulk = self.fresh.is_empty() || (self.is_bulk_next && !self.bulk.is_empty());
        let line = if is_bulk {
            Priority::Bulk
        } else {
            Priority::Fresh
        };
        self.is_bulk_next = !is_bulk;
        Some((self.line(line).pop_front()?, line))
    }

    pub fn hold_up(&mut self, cluster: Name) {
        self.held_up.push(cluster);
    }

    pub fn take_held_up(&mut self) -> Vec<Name> {
        std::mem::take(&mut self.held_up)
    }

    pub fn is_empty(&self) -> bool {
        self.fresh.is_empty() && self.bulk.is_empty()
    }

    /// A member whose time has come, and that has yet to be added.
    pub fn pop_timer(&mut self, now: Instant) -> Option<Name> {
        self.next_time().filter(|at| *at <= now)?;
        self.later.pop_first().map(|(_, cluster)| cluster)
    }

    pub fn next_time(&self) -> Option<Instant> {
        self.later.first().map(|(at, _)| *at)
    }

    fn line(&mut self, priority: Priority) -> &mut VecDeque<Name> {
        match priority {
            Priority::Fresh => &mut self.fresh,
            Priority::Bulk => &mut self.bulk,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_passes_the_backlogs() {
        let mut due = DueMembers::default();
        let added = [
            ("a", Priority::Bulk),
            ("b", Priority::Bulk),
            ("c", Priority::Bulk),
            ("d", Priority::Fresh),
        ];
        for (name, priority) in added {
            due.add(&name.into(), &mut Attention::default(), priority);
        }
        let turns = String::from_iter(std::iter::from_fn(|| Some(due.pop()?.0.to_string())));
        assert_eq!(turns, "dabc");
    }
}
