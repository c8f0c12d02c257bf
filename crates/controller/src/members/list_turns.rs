//! Members' first lists, which start in turn. Lists that began together would all end last, and
//! would each have a page in memory.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

/// About what the hub takes over a listed copy.
const TIME_OF_A_COPY: Duration = Duration::from_micros(15);
/// How much lost time one of the engine's turns may make up for, and how much while it is behind.
const MOST_LAG: Duration = Duration::from_millis(50);
const MOST_LAG_IF_BEHIND: Duration = Duration::from_millis(10);

/// The turns go by the clock, so that a slow member holds up no other.
#[derive(Default)]
pub(crate) struct ListTurns {
    waiting: VecDeque<(oneshot::Sender<()>, Duration)>,
    /// When the lists that have started should have been taken in.
    next_at: Option<Instant>,
}

impl ListTurns {
    /// Resolves when a list of about so many copies may start.
    pub fn ask(&mut self, copies: u32) -> oneshot::Receiver<()> {
        let (sender, turn) = oneshot::channel();
        self.waiting.push_back((sender, TIME_OF_A_COPY * copies));
        turn
    }

    /// Starts the lists that are due, but fewer while the engine `is_behind` with its events.
    pub fn start(&mut self, is_behind: bool, now: Instant) {
        let most_lag = match is_behind {
            true => MOST_LAG_IF_BEHIND,
            false => MOST_LAG,
        };
        while self.next_at.is_none_or(|at| at <= now)
            && let Some((sender, time)) = self.waiting.pop_front()
        {
            // Its watch may have been given up meanwhile.
            if sender.send(()).is_ok() {
                let lag = self.next_at.map(|at| (now - at).min(most_lag));
                self.next_at = Some(now - lag.unwrap_or_default() + time);
            }
        }
    }

    pub fn next_at(&self) -> Option<Instant> {
        self.next_at.filter(|_| !self.waiting.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_start_by_the_clock_and_fewer_while_the_engine_is_behind() {
        let (mut turns, start) = (ListTurns::default(), Instant::now());
        drop(turns.ask(1_000_000));
        let mut waiting = Vec::from_iter((0..9).map(|_| turns.ask(1000)));
        // Milliseconds since the start, whether the engine is behind, and the lists that start.
        for (after, is_behind, expected) in [
            (0, false, 1),
            (14, false, 0),
            (30, false, 2),
            (100, true, 1),
            (900, false, 4),
        ] {
            turns.start(is_behind, start + Duration::from_millis(after));
            let started = waiting.extract_if(.., |turn| turn.try_recv().is_ok());
            assert_eq!(started.count(), expected, "after {after} ms");
        }
        assert_eq!(turns.next_at(), Some(start + Duration::from_millis(910)));
    }
}
