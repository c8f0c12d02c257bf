//! Staged rollouts: which revision each cluster gets now.

mod member;
mod revision;
mod strategy;

use std::collections::HashMap;

use fedhub_api::federated::{RolloutPhase as Phase, RolloutStatus, StageStatus};

use self::member::Member;
pub(crate) use self::revision::sort_operations;
pub use self::revision::{revision_of, with_replica_counts_of};
use self::strategy::Stage;
pub(crate) use self::strategy::Strategy;
use crate::clock::{self, Alarm, later};
use crate::decide::Case;
use crate::text::some_of;
use crate::{Input, Tailor, shorten};

/// What holds a rollout up.
struct Wait {
    phase: Phase,
    message: String,
    gate: Option<String>,
}

fn wait(phase: Phase, message: impl AsRef<str>) -> Wait {
    Wait {
        phase,
        message: shorten(message.as_ref()),
        gate: None,
    }
}

struct Run<'a> {
    input: &'a Input<'a>,
    strategy: &'a Strategy,
    members: Vec<Member<'a>>,
    /// With one for each of the strategy's stages, but as yet without their clusters.
    status: RolloutStatus,
    alarm: &'a mut Alarm,
}

/// The record that follows from the stored one, now. `tailor` knows nothing of revisions.
pub(crate) fn advance<'a>(
    input: &'a Input<'a>,
    strategy: &'a Strategy,
    cases: &'a [Case<'a>],
    tailor: &Tailor<'_>,
    alarm: &'a mut Alarm,
) -> RolloutStatus {
    let stored = input.record.rollout.as_ref();
    let same = stored.filter(|stored| stored.revision == strategy.revision);
    let known: HashMap<_, _> = (stored.iter().flat_map(|stored| stored.clusters()))
        .map(|cluster| (cluster.name.as_str(), cluster))
        .collect();
    let members = cases
        .iter()
        .filter(|case| case.choice.is_selected())
        .map(|case| {
            let stored = known.get(&*case.cluster.name).copied();
            let mut member = Member::new(case, strategy.stage_of(case.cluster), stored, tailor);
            if same.is_none() || !member.has(&strategy.revision) {
                member.forget_progress();
            }
            member
        });
    let mut run = Run {
        input,
        strategy,
        members: members.collect(),
        status: carried_over(input, strategy, stored, same),
        alarm,
    };
    run.members.sort_by_key(|member| member.stage);
    let outcome = run.decide(stored.is_none(), tailor);
    run.finish(outcome)
}

fn carried_over(
    input: &Input<'_>,
    strategy: &Strategy,
    stored: Option<&RolloutStatus>,
    same: Option<&RolloutStatus>,
) -> RolloutStatus {
    let mut status = same.cloned().unwrap_or_default();
    if same.is_none() {
        (status.revision, status.generation) = (strategy.revision.clone(), input.generation);
        status.stable_revision = stored.and_then(|it| it.stable_revision.clone());
        status.previous_revision = stored.and_then(|it| it.previous_revision.clone());
    }
    let stages = strategy.stages.iter().map(|stage| {
        let stored = status
            .stages
            .iter()
            .find(|stored| stored.name == stage.name);
        let mut progress = stored.cloned().unwrap_or_default();
        (progress.name, progress.clusters) = (stage.name.clone(), Vec::new());
        progress
    });
    status.stages = stages.collect();
    status
}

impl Run<'_> {
    /// `Ok` when the revision has been healthy everywhere.
    fn decide(&mut self, is_first: bool, tailor: &Tailor<'_>) -> Result<(), Wait> {
        let revision = &self.strategy.revision;
        // The last stage is the likeliest to have been spared a bad revision.
        let oldest = (self
            .members
            .iter()
            .rev()
            .filter_map(|it| it.record.revision.clone()))
        .find(|other| other != revision);
        if is_first {
            self.status.stable_revision.clone_from(&oldest);
        }
        let is_stable = self.status.stable_revision.as_ref() == Some(revision);
        let is_staged = !is_stable && self.has_something_to_protect();
        let for_newcomers = if is_staged {
            self.stable().or(oldest)
        } else {
            Some(revision.clone())
        };
        for member in &mut self.members {
            if let Some(given) = for_newcomers
                .as_ref()
                .filter(|_| is_stable || member.is_newcomer())
            {
                member.give(given);
            }
            if member.has(revision) {
                member.examine(tailor);
            }
        }
        if is_stable {
            return Ok(());
        }
        if self.members.is_empty() {
            return Err(wait(Phase::Progressing, "no cluster is selected"));
        }
        if !is_staged {
            let reachable = || self.members.iter().filter(|member| !member.case.is_lost());
            let is_healthy =
                reachable().next().is_some() && reachable().all(|it| it.record.healthy);
            let message = "the first revision goes to all clusters at once, and is not healthy yet";
            return is_healthy
                .then_some(())
                .ok_or(wait(Phase::Progressing, message));
        }
        self.watch_clocks()?;
        let mut unreachable = 0;
        let mut stages = self.strategy.stages.iter().enumerate();
        stages.try_for_each(|(index, stage)| self.run_stage(index, stage, &mut unreachable))
    }

    /// The stable revision, if the history still has it.
    fn stable(&self) -> Option<String> {
        (self.status.stable_revision.clone()).filter(|name| self.input.blueprint.at(name).is_some())
    }

    /// Whether this is a change, as opposed to the first creation.
    fn has_something_to_protect(&self) -> bool {
        let is_behind = |member: &Member<'_>| match &member.record.revision {
            Some(own) => *own != self.strategy.revision,
            None => member.case.copy().is_some(),
        };
        self.status.stable_revision.is_some()
            || self.status.stage.is_some()
            || self.members.iter().any(is_behind)
    }

    fn gate(&self, name: &str) -> String {
        format!("{}-{}/{name}", self.status.revision, self.status.generation)
    }

    /// Waits, unless the annotation names this very wait.
    fn stop_at(&self, gate: String, mut wait: Wait) -> Result<(), Wait> {
        if self.input.context.pass == Some(gate.as_str()) {
            return Ok(());
        }
        wait.gate = Some(gate);
        Err(wait)
    }

    /// Fails the rollout if a cluster has run out of time, and keeps it failed.
    fn watch_clocks(&mut self) -> Result<(), Wait> {
        let passes =
            self.status.gate.is_some() && self.status.gate.as_deref() == self.input.context.pass;
        if self.status.phase == Phase::Halted && passes {
            self.status.failure = None;
            self.members
                .iter_mut()
                .for_each(|member| member.record.awaited_since = None);
        }
        if self.status.failure.is_none() {
            self.status.failure = self.find_overdue();
            self.status.gate = Some(self.gate(&format!("halt-{}", self.alarm.now.as_second())));
        }
        let Some(failure) = self.status.failure.clone() else {
            return Ok(());
        };
        let rolls_back = self.strategy.rolls_back || self.status.phase == Phase::RolledBack;
        match self.stable().filter(|_| rolls_back) {
            Some(stable) => {
                self.members
                    .iter_mut()
                    .for_each(|member| member.give(&stable));
                Err(wait(
                    Phase::RolledBack,
                    format!("rolled back to revision {stable}: {failure}"),
                ))
            }
            None => {
                let note = if rolls_back {
                    ", with no healthy revision to go back to"
                } else {
                    ""
                };
                let mut halt = wait(Phase::Halted, format!("halted{note}: {failure}"));
                halt.gate.clone_from(&self.status.gate);
                Err(halt)
            }
        }
    }

    fn find_overdue(&mut self) -> Option<String> {
        let (timeout, start) = (self.strategy.timeout, clock::stored(self.alarm.now));
        let updated = (self.members.iter_mut())
            .filter(|member| member.has(&self.strategy.revision) && member.case.is_in_sight());
        for member in updated {
            if member.record.healthy || self.input.context.paused || member.case.cluster.paused {
                member.record.awaited_since = None;
                continue;
            }
            let since = member.record.awaited_since.get_or_insert(start.clone());
            if !self.alarm.has_passed(later(since.0, timeout)) {
                continue;
            }
            if member.was_tried {
                let cause = member.cause.as_deref().unwrap_or("it is not healthy");
                let (name, seconds) = (member.name(), timeout.as_secs_f64());
                return Some(shorten(&format!(
                    "{name} was not healthy within {seconds}s: {cause}"
                )));
            }
            *since = start.clone();
            self.alarm.has_passed(later(start.0, timeout));
        }
        None
    }

    /// Gives the revision to those of the stage that may have it. `Ok` once the next may start.
    fn run_stage(
        &mut self,
        index: usize,
        stage: &Stage,
        unreachable: &mut usize,
    ) -> Result<(), Wait> {
        let (name, revision) = (&stage.name, &self.strategy.revision);
        let range = self.members.partition_point(|member| member.stage < index)
            ..self.members.partition_point(|member| member.stage <= index);
        let runs_replicas = |members: &[Member<'_>]| members.iter().any(|member| !member.is_empty);
        if index > 0 && range.is_empty() {
            return Ok(());
        }
        self.status.stage = Some(name.clone());
        let members = &self.members[range.clone()];
        let proves_nothing =
            members.is_empty() || (!runs_replicas(members) && runs_replicas(&self.members));
        if index == 0 && proves_nothing && !self.status.stages[index].passed {
            let lack = if members.is_empty() {
                "matches no selected cluster"
            } else {
                "has no replicas to try it on"
            };
            return Err(wait(
                Phase::Halted,
                format!("halted: the first stage, {name:?}, {lack}"),
            ));
        }
        let is_due = |member: &Member<'_>| !member.has(revision) && member.case.is_in_sight();
        if members.iter().any(is_due) {
            if self.input.context.rollout_paused {
                return Err(wait(Phase::Paused, format!("paused in stage {name:?}")));
            }
            if stage.is_manual && !self.status.stages[index].promoted {
                let message = format!("stage {name:?} waits for `fedhub rollout promote`");
                self.stop_at(
                    self.gate(&format!("start/{name}")),
                    wait(Phase::AwaitingPromotion, message),
                )?;
                self.status.stages[index].promoted = true;
            }
        }
        let members = &mut self.members[range.clone()];
        let is_changing =
            |it: &&Member<'_>| it.has(revision) && !it.record.healthy && !it.case.is_lost();
        let room = stage
            .width(members.len())
            .saturating_sub(members.iter().filter(is_changing).count());
        for member in members
            .iter_mut()
            .filter(|member| is_due(member))
            .take(room)
        {
            member.give(revision);
            member.record.awaited_since = Some(clock::stored(self.alarm.now));
        }
        self.await_health(index, range, unreachable)?;
        if !runs_replicas(&self.members) {
            return Err(wait(
                Phase::Progressing,
                format!("stage {name:?} waits for replicas to try the revision on"),
            ));
        }
        self.soak(index, stage)
    }

    fn await_health(
        &mut self,
        index: usize,
        range: std::ops::Range<usize>,
        unreachable: &mut usize,
    ) -> Result<(), Wait> {
        let (members, progress) = (&self.members[range], &mut self.status.stages[index]);
        let (lost, others): (Vec<_>, Vec<_>) = members.iter().partition(|it| it.case.is_lost());
        *unreachable += lost.len();
        let awaited: Vec<_> = others
            .iter()
            .filter(|member| !member.record.healthy)
            .collect();
        let is_untried = index == 0 && others.is_empty() && !progress.passed;
        let message = if !awaited.is_empty() {
            let healthy = others.len() - awaited.len();
            format!(
                "{healthy} of {} clusters healthy on the new revision",
                members.len()
            )
        } else if *unreachable > self.strategy.max_unreachable || is_untried {
            let names = some_of(lost.iter().map(|member| member.name()), 3, ", ");
            format!(
                "cannot reach {names}; rollout.maxUnreachable lets it pass members that are down"
            )
        } else if others.iter().all(|member| member.case.is_in_sight()) {
            return Ok(());
        } else {
            let message = format!(
                "stage {:?}: waiting for a cluster to answer again",
                progress.name
            );
            return Err(wait(Phase::Progressing, message));
        };
        progress.healthy_since = None;
        Err(wait(
            Phase::Progressing,
            format!("stage {:?}: {message}", progress.name),
        ))
    }

    fn soak(&mut self, index: usize, stage: &Stage) -> Result<(), Wait> {
        let progress = &mut self.status.stages[index];
        if let Some(soak) = stage.soak.filter(|_| !progress.passed) {
            let since = progress
                .healthy_since
                .get_or_insert(clock::stored(self.alarm.now));
            let until = later(since.0, soak);
            if !self.alarm.has_passed(until) {
                let message = format!("stage {:?} is healthy, and soaks until {until}", stage.name);
                self.stop_at(
                    self.gate(&format!("soak/{}", stage.name)),
                    wait(Phase::Soaking, message),
                )?;
            }
        }
        let progress = &mut self.status.stages[index];
        (progress.passed, progress.healthy_since) = (true, None);
        Ok(())
    }

    fn finish(self, outcome: Result<(), Wait>) -> RolloutStatus {
        let mut status = self.status;
        if outcome.is_ok() && status.stable_revision.as_ref() != Some(&status.revision) {
            status.previous_revision = status.stable_revision.replace(status.revision.clone());
        }
        let is_complete = outcome.is_ok();
        let Wait {
            phase,
            message,
            gate,
        } = outcome.err().unwrap_or(wait(
            Phase::Complete,
            "the revision has been healthy everywhere",
        ));
        (status.phase, status.message, status.gate) = (phase, Some(message), gate);
        status.stage.take_if(|_| is_complete);
        for mut member in self.members {
            member.record.awaited_since.take_if(|_| is_complete);
            member.record.healthy |=
                is_complete && member.has(&status.revision) && !member.case.is_lost();
            status.stages[member.stage].clusters.push(member.record);
        }
        status
            .stages
            .pop_if(|last: &mut StageStatus| last.clusters.is_empty());
        status
    }
}
