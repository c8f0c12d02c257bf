//! Splitting replicas between clusters that come and go, without ever having fewer ready.

use fedhub_api::TaintEffect;
use fedhub_api::federated::{Share, Split};

use super::assign::{
    assign, assume_missing_shares, forget_arrivals, keep_data_in_its_tier, leave_pending,
};
use super::limit::Limit;
use super::part::{Part, Participation};
use super::{Preference, Scheduler, TooEarly};
use crate::decide::ClusterContext;
use crate::observe::facts::Scale;
use crate::schedule::bounds::Assignment;
use crate::schedule::landings::{landings, share_of};
use crate::{Choice, Outage};

pub(super) fn scale(context: &ClusterContext<'_>) -> Option<Scale> {
    let facts = &context.copy()?.facts;
    let mut scale = Scale::clone(facts.scale.as_ref()?);
    // It has no status to count its replicas in.
    if (facts.health_status.excuse.as_ref())
        .is_some_and(|it| it.holds(context.seen.answers, context.now))
    {
        scale.ready = scale.desired;
    }
    // A status lags a lowered count, and the replicas above that count are about to stop.
    scale.ready = scale.ready.min(scale.desired);
    if context.seen.is_going() {
        scale.ready = 0;
    }
    Some(scale)
}

impl<'a> Scheduler<'a> {
    pub(super) fn split(&mut self, preference: &Preference) -> Result<Option<Split>, TooEarly> {
        let input = self.input;
        let schedule = input.record.schedule.as_ref();
        let stored = schedule.and_then(|it| it.split.as_ref());
        let is_same = stored.is_some_and(|it| it.preference.as_deref() == Some(preference.hash()));
        match (self.is_early(), stored) {
            (true, None) => return Err(TooEarly),
            // The shares follow a move only in the plan that first sees it begin or end.
            (true, _) if self.stored_moves() != self.record.moves => return Err(TooEarly),
            (true, Some(stored)) if is_same => {
                let unused = self
                    .contexts
                    .iter_mut()
                    .filter(|context| context.choice.is_selected());
                for context in
                    unused.filter(|context| share_of(stored, &context.cluster.name).is_none())
                {
                    context.choice = if context.copy().is_some() {
                        Choice::Undecided
                    } else {
                        Choice::Unavailable
                    };
                }
                self.awaits_replicas = true;
                return Ok(Some(stored.clone()));
            }
            _ => {}
        }
        let mut parts = self.parts(preference, stored);
        if stored.is_none() {
            assume_missing_shares(&mut parts, preference.total());
        }
        if (self.ended_moves().iter()).any(|step| step.from_replicas.is_none()) {
            forget_arrivals(&mut parts);
        }
        if preference.has_tiers() {
            keep_data_in_its_tier(&mut parts, preference.total());
        }
        assign(&mut parts, preference, input.spec.key());
        let denied = leave_pending(&mut parts, preference, input.spec.key());
        for part in &mut parts {
            part.settle_lack(denied.binary_search_by(|it| (**it).cmp(part.name)).is_ok());
        }
        self.room.awaited.extend(denied);
        if input.spec.constraints.max_clusters.is_none() {
            let bidders = parts
                .iter()
                .filter(|it| it.role == Participation::Live && it.bounds.is_some());
            self.room.clusters = bidders.map(|it| it.name.into()).collect();
        }
        self.room.is_given_out |= input.spec.main.has_pods()
            && parts
                .iter()
                .any(|it| it.role == Participation::Live && it.assignment.plan > it.before.plan);

        let unplaced =
            (preference.total() - parts.iter().map(|it| it.assignment.plan).sum::<i64>()).max(0);
        // What runs is not given up for replicas that have no room yet.
        let without_room = if parts.iter().any(Part::is_full) {
            unplaced
        } else {
            0
        };
        let mut shortfall = match input.context.looks_ahead {
            true => 0,
            false => parts.iter().map(Part::awaited).sum::<i64>() + without_room,
        };
        // A preference that has room for nothing is a mistake, and no wish to stop.
        if parts.iter().all(|part| part.assignment.plan == 0) {
            shortfall = preference.total();
        }
        self.awaits_replicas = shortfall > 0;
        let shares = parts.iter().map(|part| {
            let due = part.assignment.plan + part.assignment.overflow;
            let had = part.before.plan + part.before.overflow;
            let spare = (had.min(part.ready.unwrap_or(0)) - due).clamp(0, shortfall);
            shortfall -= spare;
            let mut share = Share::default();
            share.name = part.name.to_owned();
            share.replicas = if part.role == Participation::Live {
                due + spare
            } else {
                had
            };
            share.target = part.assignment.plan;
            share.awaited = Some(part.awaited()).filter(|count| *count > 0);
            (share.capacity, share.full_since) = part.limit.proved.clone().unzip();
            share.lacks.clone_from(&part.limit.lack);
            share.makes_room_for_update = part.limit.is_for_update;
            share.reason = Some(part.reason(spare > 0));
            share
        });
        let mut split = Split::default();
        split.basis = input.spec.split_basis().to_owned();
        split.preference = Some(preference.hash().to_owned());
        split.clusters = shares.collect();
        split.unplaced = Some(unplaced).filter(|count| *count > 0);
        Ok(Some(split))
    }

    /// A part for each selected cluster. One that is lost, or down with no share, is deselected.
    fn parts(&mut self, preference: &Preference, stored: Option<&'a Split>) -> Vec<Part<'a>> {
        let moved = stored.map(|it| self.moved_targets(it)).unwrap_or_default();
        let (moves, mut contexts) = (
            self.record.moves.clone(),
            std::mem::take(&mut self.contexts),
        );
        let own = self.input.spec.placement().ok();
        let landings = landings(&moves, |name| {
            let cluster = self.fleet.get(name).filter(|_| preference.intersects());
            cluster
                .zip(own)
                .is_none_or(|(cluster, own)| own.choose(cluster).is_selected())
        });
        let has_live = contexts
            .iter()
            .any(|it| it.choice.is_selected() && it.can_take_a_copy());
        let mut parts = Vec::new();
        for context in &mut contexts {
            let cluster = context.cluster;
            let (name, landing) = (&*cluster.name, landings.get(&*cluster.name));
            let share = stored.and_then(|split| share_of(split, name));
            let mut bounds =
                preference.bounds(name, landing.map_or(&[name], |it| &it.origins), self.fleet);
            if let Some(share) = share
                && let Some(note) = self.why_share_is_kept(context, preference, bounds.is_some())
            {
                parts.push(Part::kept(name, bounds, share, note));
                continue;
            }
            if !context.choice.is_selected() {
                continue;
            }
            let returning = (landing.filter(|it| it.is_leaving)).and_then(|it| it.own_replicas);
            let mut before = match (share, stored) {
                (Some(share), _) => Assignment {
                    plan: share.target,
                    overflow: share.replicas - share.target,
                },
                // What a cluster ran when it was lost has been made up for elsewhere.
                (None, Some(_)) => Assignment {
                    plan: 0,
                    overflow: scale(context)
                        .map(|it| it.desired)
                        .or(returning)
                        .unwrap_or(0),
                },
                (None, None) => Assignment {
                    plan: scale(context).map_or(0, |it| it.desired),
                    overflow: 0,
                },
            };
            let had = before.plan + before.overflow;
            if let Some(&plan) = moved.get(name).filter(|_| context.can_take_a_copy()) {
                let overflow = had - plan;
                before = Assignment { plan, overflow };
            }
            let may_move = || context.may_fail_over(self.fleet);
            let (role, mut note) = match () {
                () if landing.is_some_and(|it| it.is_leaving) => {
                    (Participation::Leaving, Some("an evacuation is moving them"))
                }
                () if context.can_take_a_copy() => (Participation::Live, None),
                () if !cluster.is_down() => (Participation::Pinned, None),
                () if share.map_or(stored.is_some(), |share| share.replicas == 0) => {
                    context.choice = Choice::Unavailable;
                    continue;
                }
                () if cluster.outage == Some(Outage::Suspect) => (
                    Participation::Pinned,
                    Some("it is not ready, but nor are most members, so nothing moves"),
                ),
                () if !has_live => (
                    Participation::Pinned,
                    Some("it is not ready, and no other cluster is"),
                ),
                () if !may_move() => (
                    Participation::Pinned,
                    Some(
                        "it is not ready, but has volume claims; placement.allowDataLoss lets it fail over",
                    ),
                ),
                () if (cluster.lost_at(preference.failover_after()))
                    .is_some_and(|at| self.alarm.has_passed(at)) =>
                {
                    context.choice = Choice::Unavailable;
                    continue;
                }
                () => (
                    Participation::Pinned,
                    Some("it is not ready, and keeps its share until failoverAfter has passed"),
                ),
            };
            let (mut limit, mut has_data) = (Limit::default(), false);
            if let Some(bounds) = &mut bounds {
                bounds.current = before.plan;
                // It has come back with the data, which the replicas that stood in for it lack.
                if share.is_none() && landing.is_none() && before.overflow > 0 && !may_move() {
                    bounds.min = bounds.min.max(before.overflow).min(bounds.max);
                }
                has_data = (preference.has_tiers() || preference.rebalances()) && !may_move();
                limit = match role {
                    // With a limit, `rebalance` would move them when that ends.
                    _ if has_data && !preference.has_tiers() => Limit::default(),
                    Participation::Live => self.limit(context, stored, before, preference.total()),
                    _ => share.map(Limit::stored).unwrap_or_default(),
                };
                bounds.capacity = limit.most;
                // It gets back the replica that it gave up for its update.
                if share.is_some_and(|it| it.makes_room_for_update) && !limit.is_for_update {
                    bounds.min = bounds.min.max(before.plan + 1).min(bounds.max);
                }
                let constraints = &self.input.spec.constraints;
                if (constraints.untolerated(cluster, TaintEffect::NoSchedule, &mut self.alarm))
                    .is_some()
                {
                    let most = before.plan.min(had);
                    (bounds.min, bounds.max) = (bounds.min.min(most), bounds.max.min(most));
                    note = note.or(Some("a NoSchedule taint keeps more away"));
                }
            }
            parts.push(Part {
                name,
                bounds,
                role,
                before,
                ready: (role != Participation::Pinned)
                    .then(|| scale(context).map_or(0, |it| it.ready)),
                is_changing: context.seen.writing().is_some()
                    || scale(context).is_some_and(|it| it.is_stale),
                stored: share,
                assignment: Assignment::default(),
                note,
                limit,
                has_data,
            });
        }
        self.contexts = contexts;
        parts
    }

    /// Why a cluster that would lose its share does not, for now.
    fn why_share_is_kept(
        &self,
        context: &ClusterContext<'_>,
        preference: &Preference,
        has_entry: bool,
    ) -> Option<&'static str> {
        if context.keeps_its_place() {
            return Some("it keeps its share while its removal is held");
        }
        // One that covers no member at all has room for nothing, which also keeps every replica.
        let is_dropped = !has_entry
            && context.choice == Choice::Preferred
            && self.fleet.values().any(|it| preference.covers(it));
        if is_dropped && (preference.names()).any(|name| !self.fleet.contains_key(name.as_str())) {
            return Some(
                "it keeps its share while the preference names a cluster that does not exist",
            );
        }
        None
    }

    /// Pods that only wait for a node do not count against a cluster's health while all the wanted
    /// replicas run.
    pub(super) fn excuse_pending_pods(&mut self, preference: &Preference) {
        let Some(split) = &self.record.split else {
            return;
        };
        let landings = landings(&self.record.moves, |_| false);
        let is_leaving = |name: &str| landings.get(name).is_some_and(|it| it.is_leaving);
        let staying = self
            .contexts
            .iter()
            .filter(|it| it.choice.is_selected() && !is_leaving(&it.cluster.name));
        let ready = |it: &ClusterContext<'_>| match it.is_synced() || it.is_lost() {
            true => Some(scale(it)?.ready),
            // Silence, as after a restart, is not news.
            false => {
                share_of(split, &it.cluster.name).map(|it| it.target - it.awaited.unwrap_or(0))
            }
        };
        if staying.filter_map(ready).sum::<i64>() < preference.total() {
            return;
        }
        for context in &mut self.contexts {
            let name = &context.cluster.name;
            let Some(share) = share_of(split, name) else {
                continue;
            };
            // The record has these, so that a restart changes nothing before the Pods are listed.
            let beyond_room = share.capacity.map_or(0, |_| share.replicas - share.target);
            let seen = self.seen.unschedulable(name, self.input.spec.key());
            let pending = seen.map_or(0, |it| it.count).max(beyond_room);
            context.needed_replicas = (pending > 0).then(|| (share.replicas - pending).max(0));
        }
    }
}
