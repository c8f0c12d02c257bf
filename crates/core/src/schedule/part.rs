//! One cluster's part in a split, while that is being made.

use fedhub_api::federated::Share;

use super::bounds::{Assignment, ReplicaBounds};
use super::limit::Limit;

pub(super) struct Part<'a> {
    pub name: &'a str,
    pub bounds: Option<ReplicaBounds<'a>>,
    pub role: Participation,
    /// What its copy asks for, and has been told to aim at.
    pub before: Assignment,
    /// `None` while it is not synced.
    pub ready: Option<i64>,
    /// Whether `ready` is from before a write, and so may count replicas that have been stopped.
    pub is_changing: bool,
    pub stored: Option<&'a Share>,
    pub assignment: Assignment,
    pub note: Option<&'static str>,
    pub limit: Limit,
    /// Whether its replicas have data that a priority or `rebalance` could move.
    pub has_data: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Participation {
    Live,
    /// It keeps its share, because it cannot be reached or a change looks like a mistake.
    Pinned,
    /// It keeps its replicas until an evacuation has brought them up elsewhere.
    Leaving,
}

impl<'a> Part<'a> {
    pub fn kept(
        name: &'a str,
        bounds: Option<ReplicaBounds<'a>>,
        share: &'a Share,
        note: &'static str,
    ) -> Self {
        Self {
            name,
            bounds: bounds.map(|bounds| ReplicaBounds {
                current: share.target,
                ..bounds
            }),
            role: Participation::Pinned,
            before: Assignment {
                plan: share.target,
                overflow: share.replicas - share.target,
            },
            ready: None,
            is_changing: false,
            stored: None,
            assignment: Assignment::default(),
            note: Some(note),
            limit: Limit::default(),
            has_data: false,
        }
    }

    /// How many of its replicas have yet to become ready.
    pub fn awaited(&self) -> i64 {
        let stored = self.stored.and_then(|it| it.awaited).unwrap_or(0);
        let Some(ready) = self.ready else {
            return stored;
        };
        // Those above its stored share may have been told to stop already.
        let ready = ready.min(self.before.plan + self.before.overflow);
        let plan = self.assignment.plan;
        let awaited = (plan - ready).max(0);
        match self.is_changing {
            true => awaited.max(stored.min(plan)),
            false => awaited,
        }
    }

    /// Whether room, and not its entry, is what keeps it from having more.
    pub fn is_full(&self) -> bool {
        let plan = self.assignment.plan;
        self.bounds.is_some_and(|it| {
            it.capacity.is_some_and(|room| room <= plan)
                && plan < it.max
                && (it.weight > 0 || plan < it.min)
        })
    }

    /// Keeps the lack that the status is to show. Nothing looks at a cluster whose room is not
    /// awaited, so there it is what was so when its share last changed.
    pub fn settle_lack(&mut self, is_awaited: bool) {
        match self
            .stored
            .filter(|it| !is_awaited && it.target == self.assignment.plan)
        {
            Some(stored) => self.limit.lack.clone_from(&stored.lacks),
            None if self.is_full() => {}
            None => self.limit.lack = None,
        }
    }

    pub fn reason(&self, has_spare: bool) -> String {
        let Some(bounds) = self.bounds else {
            let note = self.note.filter(|_| self.before.plan > 0);
            return note
                .unwrap_or("the preference has no entry for it")
                .to_owned();
        };
        let limits = [
            (bounds.min > 0).then(|| format!("at least {}", bounds.min)),
            (bounds.max < i64::MAX).then(|| format!("at most {}", bounds.max)),
            (self.limit.proved.as_ref())
                .map(|(room, _)| format!("its Pods find room for only {room}")),
            (self.limit.lack.as_ref()).map(|lack| format!("it had no room for more: {lack}")),
            self.limit
                .is_for_update
                .then(|| "it makes room for its rolling update".to_owned()),
            (self.assignment.overflow > 0).then(|| {
                format!(
                    "{} more stay pending until it has room",
                    self.assignment.overflow
                )
            }),
            has_spare.then(|| "it keeps more until the others are ready".to_owned()),
            self.note.map(str::to_owned),
        ];
        let weight = match bounds.priority {
            0 => format!("weight {}", bounds.weight),
            priority => format!("priority {priority}; weight {}", bounds.weight),
        };
        Vec::from_iter([weight].into_iter().chain(limits.into_iter().flatten())).join("; ")
    }
}
