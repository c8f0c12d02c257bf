//! One name in one member: what is there, and how the attempts on it have gone.

use fedhub_client::Backoff;
use std::sync::Arc;
use std::time::Duration;

use fedhub_core::{
    Action, Attempts, CacheState, Contents, Intent, MemberEdit, Observed, Problem, Step, Version,
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::rewrites::Rewrites;
use crate::execute::Outcome;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY_IF_PASSING: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_RECHECK: Duration = Duration::from_secs(30);
const REPORT_DELAY: Duration = Duration::from_millis(10);
/// How long an answer about a copy's contents serves a removal that has to wait.
const CONTENTS_LIFETIME: Duration = Duration::from_secs(10);

/// What something heard from a member means for the plan of a copy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum News {
    None,
    /// The copy has come along as planned. That calls off no request, and asks for none here.
    Progress,
    Change,
}

struct Running {
    intent: Intent,
    cancellation: CancellationToken,
    /// The object that was there when the request left.
    known: Option<Version>,
}

struct Failure {
    intent: Intent,
    problem: Problem,
    count: u32,
    retry_at: Instant,
}

/// What only a busy or troubled entry needs.
#[derive(Default)]
struct History {
    running: Option<Running>,
    failure: Option<Failure>,
    /// How many rechecks there have been, and when the next is due.
    rechecks: Option<(u32, Instant)>,
    /// The repeats of the last write.
    rewrites: Rewrites,
    /// What the member said would go with the copy, and when.
    contents: Option<(Arc<Contents>, Instant)>,
}

#[derive(Default)]
pub(super) struct CacheEntry {
    present: Option<Observed>,
    /// Whether a direct read has found nothing.
    is_absent: bool,
    departed: Option<Box<Observed>>,
    /// Whether a watch event showed `departed` going.
    pub saw_it_go: bool,
    last_write: Option<Intent>,
    /// Whether a write has been sent that the status has yet to show.
    pub is_unreported: bool,
    /// The highest resourceVersion seen. An answer can overtake the watch events before it.
    newest: u64,
    attempts: Option<Box<History>>,
}

impl CacheEntry {
    pub fn cache_state(&self) -> CacheState<'_> {
        match &self.present {
            Some(observed) => CacheState::Present(observed),
            None if self.is_absent => CacheState::Absent,
            None => CacheState::Unlisted,
        }
    }

    pub fn present(&self) -> Option<&Observed> {
        self.present.as_ref()
    }

    pub fn departed(&self) -> Option<&Observed> {
        self.departed.as_deref()
    }

    pub fn contents(&self) -> Option<&Arc<Contents>> {
        Some(&self.attempts.as_ref()?.contents.as_ref()?.0)
    }

    pub fn was_written(&self) -> bool {
        self.last_write.is_some()
    }

    pub fn is_running(&self) -> bool {
        self.running().is_some()
    }

    pub fn is_writing(&self) -> bool {
        self.writing().is_some()
    }

    fn writing(&self) -> Option<&Intent> {
        Some(&self.running()?.intent).filter(|it| **it != Intent::Look)
    }

    fn running(&self) -> Option<&Running> {
        self.attempts.as_ref()?.running.as_ref()
    }

    /// Takes in a watch event.
    pub fn watched(&mut self, observed: Observed, removed: bool) -> News {
        let version = number(&observed);
        if version.is_none_or(|version| version > self.newest) {
            self.newest = version.unwrap_or(0);
        } else {
            return if removed { News::Change } else { News::None };
        }
        if removed {
            (self.departed, self.saw_it_go) = (Some(Box::new(observed)), true);
            self.present = None;
            return News::Change;
        }
        let news = match self.present() {
            Some(known) if known.is_like(&observed) => News::None,
            Some(known) if observed.has_come_along_from(known) => News::Progress,
            _ => News::Change,
        };
        self.show(observed);
        news
    }

    /// Whether a watch event of this version would say nothing new.
    pub fn has_seen(&self, version: &str) -> bool {
        version
            .parse()
            .is_ok_and(|version: u64| version <= self.newest)
    }

    /// Forgets what a new list is about to say afresh.
    pub fn mark_not_synced(&mut self) {
        self.depart();
        (self.is_absent, self.newest) = (false, 0);
        if let Some(failure) = self.attempts.as_mut().and_then(|all| all.failure.as_mut()) {
            failure.retry_at = Instant::now();
        }
    }

    fn show(&mut self, observed: Observed) {
        (self.present, self.is_absent) = (Some(observed), false);
        (self.departed, self.saw_it_go) = (None, false);
    }

    fn depart(&mut self) {
        if let Some(last) = self.present.take() {
            self.departed = Some(Box::new(last));
        }
    }

    /// What the next plan has to know of the requests so far.
    pub fn attempts(&self) -> Option<Attempts<'_>> {
        let failure = self.attempts.as_ref()?.failure.as_ref();
        let fight = self.attempts.as_ref()?.rewrites.fight(Instant::now());
        Some(Attempts {
            writing: self.writing(),
            failure: failure.map(|failure| (&failure.intent, &failure.problem)),
            contested: self.last_write.as_ref().zip(fight.map(|(cause, _)| cause)),
        })
    }

    /// Takes in the latest plan's step. Returns when its action may start.
    pub fn review(&mut self, step: &Step) -> Option<Instant> {
        let intent = step.action.as_ref().map(Action::intent);
        if step.is_recorded && self.present().is_some() && intent.is_none() {
            self.is_unreported &= self.is_running();
        }
        if let Some(attempts) = &mut self.attempts {
            // An answer that has led to a request is checked again as that leaves.
            attempts.contents.take_if(|(_, at)| {
                step.removal.is_none() || (intent.is_none() && at.elapsed() > CONTENTS_LIFETIME)
            });
        }
        if self
            .running()
            .is_some_and(|running| Some(running.intent) != intent)
        {
            self.revoke();
        }
        let now = Instant::now();
        let Some(action) = &step.action else {
            if !step.state.is_unsettled() {
                self.settle();
            }
            let rewrites = &mut self.attempts.as_mut()?.rewrites;
            rewrites.fight(now)?;
            rewrites.settle(now);
            return Some(
                rewrites
                    .fight(now)
                    .map_or(now + REPORT_DELAY, |(_, calm_at)| calm_at),
            );
        };
        let attempts = self.attempts.as_mut()?;
        match (&attempts.failure, action) {
            (Some(failure), _) if Some(failure.intent) == intent => Some(failure.retry_at),
            (_, Action::Recheck) => attempts.rechecks.map(|(_, due)| due),
            _ if intent == self.last_write && attempts.running.is_none() => {
                let was_reported = attempts.rewrites.fight(now).is_some();
                let due = attempts.rewrites.postpone(undone_by(action), now)?;
                // The plan that found the fight could not yet say so.
                Some(if was_reported {
                    due
                } else {
                    now + REPORT_DELAY
                })
            }
            _ => None,
        }
    }

    /// Drops the memory of past attempts, but for what is needed to notice a fight.
    pub fn settle(&mut self) {
        if let Some(attempts) = &mut self.attempts {
            (attempts.failure, attempts.rechecks) = (None, None);
        }
        self.attempts.take_if(|attempts| {
            attempts.running.is_none()
                && attempts.contents.is_none()
                && attempts.rewrites.are_paid(Instant::now())
        });
    }

    /// Stops a request of several steps before its next write.
    pub fn revoke(&self) {
        if let Some(running) = self.running() {
            running.cancellation.cancel();
        }
    }

    pub fn start(&mut self, action: &Action, now: Instant) -> CancellationToken {
        let intent = action.intent();
        let cancellation = CancellationToken::new();
        let known = self.present().map(|copy| copy.version.clone());
        self.is_unreported |= matches!(intent, Intent::Write(_));
        let attempts = self.attempts.get_or_insert_default();
        if self.last_write == Some(intent) {
            attempts.rewrites.note(undone_by(action), now);
        } else if intent != Intent::Look {
            (self.last_write, attempts.rewrites) = (Some(intent), Rewrites::default());
        }
        attempts.running = Some(Running {
            intent,
            cancellation: cancellation.clone(),
            known,
        });
        cancellation
    }

    pub fn excuse_write(&mut self, now: Instant) {
        if let Some(attempts) = &mut self.attempts {
            attempts.rewrites.excuse_last(now);
        }
    }

    pub fn finish(&mut self, outcome: Outcome, now: Instant) -> News {
        let attempts = self.attempts.get_or_insert_default();
        let Some(Running {
            intent,
            known,
            cancellation,
        }) = attempts.running.take()
        else {
            return News::Change;
        };
        let earlier = attempts.failure.take_if(|failure| failure.intent == intent);
        match outcome {
            Outcome::Withheld => {}
            Outcome::Inspected(contents) => attempts.contents = Some((Arc::new(contents), now)),
            Outcome::Failed(problem, retry_after) => {
                // A retry has its own backoff, and is no sign of a fight.
                attempts.rewrites = Rewrites::default();
                let asked = retry_after.unwrap_or_default().min(LONGEST_RETRY);
                let count = earlier.map_or(0, |failure| failure.count.saturating_add(1));
                let longest = match problem.may_pass {
                    true => LONGEST_RETRY_IF_PASSING,
                    false => LONGEST_RETRY,
                };
                attempts.failure = Some(Failure {
                    intent,
                    problem,
                    count,
                    retry_at: now + Backoff::new(FIRST_RETRY, longest).after(count).max(asked),
                });
            }
            Outcome::Saw(seen) => {
                let count = (attempts.rechecks).map_or(0, |(count, _)| count.saturating_add(1));
                let due = now + Backoff::new(FIRST_RETRY, LONGEST_RECHECK).after(count);
                attempts.rechecks = Some((count, due));
                self.answered(seen, known.as_ref().map(Version::uid));
                // A plan that wanted something else meanwhile has cancelled the cancellation.
                if let (Intent::Write(hash), Some(copy)) = (intent, self.present())
                    && copy.is_intact(hash)
                    && !cancellation.is_cancelled()
                {
                    // Its plan may be a while in coming, and a fan-out has one of these for each copy.
                    self.settle();
                    return News::Progress;
                }
            }
        }
        News::Change
    }

    fn answered(&mut self, seen: Option<Observed>, uid_at_start: Option<&str>) {
        match seen {
            Some(observed) => match number(&observed) {
                _ if self
                    .present()
                    .is_some_and(|known| known.outranks(&observed)) => {}
                // The watch has already moved on.
                Some(version) if version < self.newest => {}
                version => {
                    self.newest = version.unwrap_or(0);
                    self.show(observed);
                }
            },
            None => {
                let uid = self.present().map(|known| known.version.uid());
                // Otherwise the watch has since shown a newer object than the answer knew of.
                if uid.is_none() || uid == uid_at_start {
                    self.depart();
                    self.is_absent = true;
                }
            }
        }
    }
}

fn number(observed: &Observed) -> Option<u64> {
    observed.version.resource_version().parse().ok()
}

fn undone_by(action: &Action) -> Option<&MemberEdit> {
    match action {
        Action::Write(write) => write.undoes.as_deref(),
        _ => None,
    }
}
