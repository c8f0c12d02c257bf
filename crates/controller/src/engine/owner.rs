//! What the engine remembers of a binding between plans. All of it can be lost without harm.

use std::collections::BTreeSet;
use std::time::Duration;

use fedhub_api::federated::READY;
use fedhub_core::{
    Binding, CheckResult, Name, ObjectKey, Plan, Report, Settled, State, Step, Wants, Warning,
};
use foldhash::HashSet;
use tokio::time::Instant;

use crate::event::Event;
use crate::members::{Member, Members};
use crate::reconcile_queue::Pace;

/// How long a status waits for a member that is making no progress.
const TIMEOUT: Duration = Duration::from_secs(1);
/// How long it waits for one that is busy with other objects.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Both grow with the copies, whose answers take longer to gather, unless the status says `Ready`.
const TIMEOUT_FOR_EACH_MEMBER: Duration = Duration::from_millis(2);
const LONGEST_WAIT_FOR_EACH_MEMBER: Duration = Duration::from_millis(300);
/// A guess, for when such a member will have got through them.
const TIME_OF_A_REQUEST: Duration = Duration::from_millis(20);
/// In a large fleet the hub's own speed sets the pace, and each member waits for the others' turns.
const TIME_OF_A_REQUEST_FOR_EACH_MEMBER: Duration = Duration::from_micros(100);
const RECONFIRM_IF_OUTDATED: Duration = Duration::from_millis(100);
const RECONFIRM_IF_UNREADABLE: Duration = Duration::from_secs(5);
const RECOVERED: &str = "Recovered";

/// What a plan shows of the `Ready` that is stored for its generation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StoredReady {
    /// There is none.
    None,
    /// The members that have yet to answer may bear it out.
    Possible,
    /// A copy is missing, wrong or unhealthy. A quick repair saves two writes.
    Disproved,
    /// It is of an earlier choice of clusters, and no new generation shows it as old.
    Outdated,
}

impl StoredReady {
    pub fn of(plan: &Plan, binding: &Binding) -> Self {
        let stored = binding.status.head();
        let is_ready = stored
            .condition(READY)
            .is_some_and(|it| it.status == "True");
        let is_new = |step: &Step| {
            step.state.is_unsettled()
                && step.choice.is_selected()
                && binding.status.entry(&step.cluster).is_none()
        };
        if !is_ready || stored.observed_generation != Some(binding.meta.generation) {
            Self::None
        } else if plan.steps.iter().any(is_new) {
            Self::Outdated
        } else if plan.disproves_ready() {
            Self::Disproved
        } else {
            Self::Possible
        }
    }
}

#[derive(Default)]
pub(super) struct Owner {
    pub uid: Name,
    /// The member objects that it has claimed.
    pub copies: Vec<ObjectKey>,
    /// For a Namespace, the clusters that it has yet to reach or leave; `None` before any plan.
    pub in_transit: Option<BTreeSet<Name>>,
    /// For a FederatedNamespace, the clusters that its contents last saw it to have chosen.
    pub chosen: Option<Vec<String>>,
    /// The clusters that keep room for its Pods, sorted.
    pub promised: Vec<Name>,
    /// Until when its plan waits for members' nodes to be listed.
    pub awaits_surveys_until: Option<Instant>,
    /// Why its revision could not be stored.
    pub history_failure: Option<String>,
    pub cannot_prune: bool,
    /// For an application, a hash of how its copies stood in its last plan.
    pub outline: Option<u64>,
    pub check_result: Option<CheckResult>,
    pub reconfirm_at: Option<Instant>,
    pub pace: Pace,
    /// Set while its last plan asks for nothing, of members or of the hub.
    pub settled: Option<Settled>,
    /// How many requests of its last plan have yet to end.
    pub unanswered: usize,
    wait: Option<Wait>,
    edit: Option<Edit>,
    /// Whether a failure has been shown since all was last well.
    failing: bool,
}

struct Edit {
    generation: i64,
    seen_at: Instant,
    unwritten: Option<HashSet<Name>>,
}

/// A status that is being kept back until the members have answered.
struct Wait {
    since: Instant,
    /// The generation, and how many answers were missing, at the last progress.
    progress: (i64, usize),
    progress_at: Instant,
}

impl Owner {
    pub fn new(uid: Name, mut copies: Vec<ObjectKey>) -> Self {
        copies.shrink_to_fit();
        Self {
            uid,
            copies,
            ..Self::default()
        }
    }

    /// Drops what was decided before another leader had its turn.
    pub fn take_over(&mut self) {
        *self = Self {
            promised: std::mem::take(&mut self.promised),
            ..Self::new(self.uid.clone(), std::mem::take(&mut self.copies))
        };
    }

    /// Starts the clock when a generation that no status describes is first seen.
    pub fn saw(&mut self, generation: i64, observed: Option<i64>, now: Instant) {
        if observed != Some(generation)
            && self
                .edit
                .as_ref()
                .is_none_or(|edit| edit.generation != generation)
        {
            self.edit = Some(Edit {
                generation,
                seen_at: now,
                unwritten: None,
            });
        }
    }

    /// Keeps track of the requests, and of the clusters that the last edit has yet to be written to.
    pub fn planned(&mut self, plan: &Plan, wants: &Wants) {
        if !wants.removes {
            (self.check_result, self.reconfirm_at) = (None, None);
        }
        self.unanswered = plan
            .steps
            .iter()
            .filter(|step| step.action.is_some())
            .count();
        let Some(edit) = &mut self.edit else {
            return;
        };
        let behind = (plan.steps.iter())
            .filter(|step| step.choice.is_selected() && step.state != State::Done);
        let still = |cluster: &Name| {
            edit.unwritten
                .as_ref()
                .is_none_or(|all| all.contains(cluster))
        };
        let behind = behind
            .map(|step| step.cluster.clone())
            .filter(still)
            .collect();
        edit.unwritten = Some(behind);
    }

    /// Whether the last edit has yet to be written to `cluster`.
    pub fn edit_awaits(&self, cluster: &str) -> bool {
        let unwritten = self.edit.as_ref().and_then(|edit| edit.unwritten.as_ref());
        unwritten.is_some_and(|clusters| clusters.contains(cluster))
    }

    /// When the edit was seen, if this write to `cluster` is the one that delivers it.
    pub fn delivered(&mut self, cluster: &str) -> Option<Instant> {
        let edit = self.edit.as_mut()?;
        edit.unwritten
            .as_mut()?
            .remove(cluster)
            .then_some(edit.seen_at)
    }

    /// Whether what must come after this object has to wait in `cluster`.
    pub fn is_due_in(&self, cluster: &str) -> bool {
        (self.in_transit.as_ref()).is_none_or(|clusters| clusters.contains(cluster))
    }

    pub fn confirmed(&mut self, check_result: CheckResult, now: Instant) {
        self.reconfirm_at = match check_result {
            CheckResult::Outdated => Some(now + RECONFIRM_IF_OUTDATED),
            CheckResult::Unreadable(_) => Some(now + RECONFIRM_IF_UNREADABLE),
            CheckResult::Current(_) | CheckResult::CrdDeleted => None,
        };
        self.check_result = Some(check_result);
    }

    /// Until when the status should wait for missing answers, if it should.
    pub fn status_waits(
        &mut self,
        plan: &Plan,
        generation: i64,
        ready: StoredReady,
        members: &Members,
        now: Instant,
    ) -> Option<Instant> {
        let awaited = || plan.steps.iter().filter(|step| step.state.is_unsettled());
        let progress = (generation, awaited().count());
        if progress.1 == 0 || plan.is_unstored {
            self.wait = None;
            return None;
        }
        let wait = self.wait.get_or_insert(Wait {
            since: now,
            progress,
            progress_at: now,
        });
        if wait.progress != progress {
            (wait.progress, wait.progress_at) = (progress, now);
        }
        let says_ready = match ready {
            StoredReady::Outdated => return None,
            StoredReady::Disproved => return Some(wait.since + TIMEOUT).filter(|it| *it > now),
            StoredReady::Possible => true,
            StoredReady::None => false,
        };
        // A member that is working through a backlog will get to this object too. So will one that
        // waits for its turn, but that must not keep a `Ready` standing.
        let heard = |member: &Member| match members.are_queueing() && !says_ready {
            true => member.quiet_since(now),
            false => member.last_answer,
        };
        let by_name = awaited().map(|step| members.by_name.get(&step.cluster));
        let answers = by_name.map(|member| Some((heard(member?)?, member?.depth())));
        let clusters = match says_ready {
            true => 0,
            false => plan.steps.chunk_by(|a, b| a.cluster == b.cluster).count(),
        };
        let clusters = u32::try_from(clusters).unwrap_or(u32::MAX);
        let timeout = TIMEOUT.max(TIMEOUT_FOR_EACH_MEMBER * clusters);
        let longest_wait = LONGEST_WAIT.max(LONGEST_WAIT_FOR_EACH_MEMBER * clusters);
        let mut until = wait.progress_at + timeout;
        if let Some((answered_at, backlog)) = answers.min().flatten()
            && answered_at + timeout > now
        {
            // Each look costs a plan, so there are few while the backlog is long.
            let pace = TIME_OF_A_REQUEST.max(TIME_OF_A_REQUEST_FOR_EACH_MEMBER * clusters);
            let turn = answered_at + pace * backlog.try_into().unwrap_or(u32::MAX);
            until = until.max(answered_at + timeout).max(turn);
        }
        let until = until.min(wait.since + longest_wait);
        Some(until).filter(|until| *until > now)
    }

    /// The events that go with `report`: its failures, and a recovery if it ends one.
    pub fn events(&mut self, report: &mut Report) -> Vec<Event> {
        self.failing |= report.was_failing;
        let recovery = report.success.as_ref().filter(|_| self.failing);
        let warnings = report.warnings.drain(..);
        let mut events = Vec::from_iter(
            warnings.map(|Warning(reason, message)| Event::warning(reason, message)),
        );
        events.extend(recovery.map(|message| Event::normal(RECOVERED, message)));
        events
    }

    /// Notes that a status has been written, with these events.
    pub fn reported(&mut self, events: &[Event], now: Instant) {
        self.pace.written(now);
        self.failing &= events.iter().all(|event| event.reason != RECOVERED);
        if let Some(wait) = &mut self.wait {
            wait.since = now;
        }
    }
}
