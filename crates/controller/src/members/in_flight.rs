//! How many requests all members together have under way.
//!
//! A busy hub serves a few members at a time, each with all its places, so that their requests
//! share packets and stay in the processor's caches. A request counts against that for a moment
//! only: a distant or hung member holds up no other.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

const NEW: Duration = Duration::from_millis(250);

pub(super) struct InFlight {
    most_new: usize,
    /// How many of those that were started at each time are still under way.
    new: BTreeMap<Instant, usize>,
    all: usize,
}

impl InFlight {
    pub fn new(most_new: usize) -> Self {
        Self {
            most_new,
            new: BTreeMap::new(),
            all: 0,
        }
    }

    pub fn all(&self) -> usize {
        self.all
    }

    /// `None` if another member may have its turn, and otherwise when one may at the latest.
    pub fn is_full_until(&mut self, now: Instant) -> Option<Instant> {
        self.new.retain(|at, count| *at + NEW > now && *count > 0);
        let is_full = self.new.values().sum::<usize>() >= self.most_new;
        Some(*self.new.keys().next().filter(|_| is_full)? + NEW)
    }

    /// Takes in one member's turn. The first request of one that `was_idle` is free, so that an edit
    /// goes to all members at once.
    pub fn started(&mut self, count: usize, was_idle: bool, now: Instant) {
        self.all += count;
        *self.new.entry(now).or_default() += count.saturating_sub(was_idle.into());
    }

    pub fn ended(&mut self, started: Instant) {
        self.all = self.all.saturating_sub(1);
        if let Some(count) = self.new.get_mut(&started) {
            *count = count.saturating_sub(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_comes_from_an_answer_or_from_a_moment_without_one() {
        let (mut in_flight, start) = (InFlight::new(3), Instant::now());
        (0..5).for_each(|_| in_flight.started(1, true, start));
        assert_eq!(in_flight.is_full_until(start), None);
        in_flight.started(4, true, start);
        assert_eq!(in_flight.is_full_until(start), Some(start + NEW));
        in_flight.ended(start);
        assert_eq!(in_flight.is_full_until(start), None);

        in_flight.started(1, false, start + NEW / 2);
        assert_eq!(in_flight.is_full_until(start + NEW / 2), Some(start + NEW));
        assert_eq!(in_flight.is_full_until(start + NEW), None);
        in_flight.ended(start);
        assert_eq!(in_flight.all(), 8);
    }
}
