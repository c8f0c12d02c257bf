//! Splitting replicas between clusters that come and go, without ever having fewer ready.

use std::time::Duration;

use fedhub_api::TaintEffect;
use fedhub_api::federated::{Share, Split};

use super::preference::{Award, Bid};
use super::{Draft, Preference, TooEarly, landings};
use crate::clock::later;
use crate::decide::Case;
use crate::observed::Scale;
use crate::{Choice, Outage, pods};

/// How long a Pod is unschedulable before its replica goes elsewhere.
const STUCK_AFTER: Duration = Duration::from_secs(60);

/// One cluster's part in the split that is being made.
struct Part<'a> {
    name: &'a str,
    bid: Option<Bid<'a>>,
    role: Role,
    /// What its copy asks for, and has been told to aim at.
    before: Award,
    /// `None` while it is out of sight.
    ready: Option<i64>,
    stored: Option<&'a Share>,
    award: Award,
    note: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Live,
    /// It keeps its share, because it cannot be reached or a change looks like a mistake.
    Pinned,
    /// It keeps its replicas until an evacuation has brought them up elsewhere.
    Leaving,
}

pub(crate) fn share_of<'a>(split: &'a Split, cluster: &str) -> Option<&'a Share> {
    let index = split
        .clusters
        .binary_search_by(|share| share.name.as_str().cmp(cluster));
    split.clusters.get(index.ok()?)
}

pub(super) fn scale<'a>(case: &'a Case<'_>) -> Option<&'a Scale> {
    case.copy()?.facts.scale.as_deref()
}

impl<'a> Draft<'a> {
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
                    .cases
                    .iter_mut()
                    .filter(|case| case.choice.is_selected());
                for case in unused.filter(|case| share_of(stored, &case.cluster.name).is_none()) {
                    case.choice = if case.copy().is_some() {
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
        award(&mut parts, preference, input.blueprint.key());

        let awaited = |part: &Part<'_>| match part.ready {
            Some(ready) => (part.award.plan - ready).max(0),
            None => part.stored.and_then(|it| it.awaited).unwrap_or(0),
        };
        let mut shortfall: i64 = parts
            .iter()
            .filter(|_| !input.context.looks_ahead)
            .map(awaited)
            .sum();
        // A preference that has room for nothing is a mistake, and no wish to stop.
        if parts.iter().all(|part| part.award.plan == 0) {
            shortfall = preference.total();
        }
        self.awaits_replicas = shortfall > 0;
        let shares = parts.iter().map(|part| {
            let due = part.award.plan + part.award.overflow;
            let had = part.before.plan + part.before.overflow;
            let spare = (had.min(part.ready.unwrap_or(0)) - due).clamp(0, shortfall);
            shortfall -= spare;
            let mut share = Share::default();
            share.name = part.name.to_owned();
            share.replicas = if part.role == Role::Live {
                due + spare
            } else {
                had
            };
            share.target = part.award.plan;
            share.awaited = Some(awaited(part)).filter(|count| *count > 0);
            share.capacity = part.bid.and_then(|bid| bid.capacity);
            share.reason = Some(part.reason(spare > 0));
            share
        });
        let mut split = Split::default();
        split.basis = input.blueprint.split_basis().to_owned();
        split.preference = Some(preference.hash().to_owned());
        split.clusters = shares.collect();
        Ok(Some(split))
    }

    /// A part for each selected cluster. One that is lost, or down with no share, is deselected.
    fn parts(&mut self, preference: &Preference, stored: Option<&'a Split>) -> Vec<Part<'a>> {
        let moved = stored.map(|it| self.moved_targets(it)).unwrap_or_default();
        let (moves, mut cases) = (self.record.moves.clone(), std::mem::take(&mut self.cases));
        let own = self.input.blueprint.placement().ok();
        let landings = landings(&moves, |name| {
            let cluster = self.fleet.get(name).filter(|_| preference.intersects());
            cluster
                .zip(own)
                .is_none_or(|(cluster, own)| own.choose(cluster).is_selected())
        });
        let has_live = cases
            .iter()
            .any(|it| it.choice.is_selected() && it.can_take_a_copy());
        let mut parts = Vec::new();
        for case in &mut cases {
            let cluster = case.cluster;
            let (name, landing) = (&*cluster.name, landings.get(&*cluster.name));
            let share = stored.and_then(|split| share_of(split, name));
            let mut bid = preference.bid(name, landing.map_or(&[name], |it| &it.origins));
            if let Some(share) = share
                && let Some(note) = self.why_share_is_kept(case, preference, bid.is_some())
            {
                parts.push(Part::kept(name, bid, share, note));
                continue;
            }
            if !case.choice.is_selected() {
                continue;
            }
            let returning = (landing.filter(|it| it.is_leaving)).and_then(|it| it.own_replicas);
            let mut before = match (share, stored) {
                (Some(share), _) => Award {
                    plan: share.target,
                    overflow: share.replicas - share.target,
                },
                // What a cluster ran when it was lost has been made up for elsewhere.
                (None, Some(_)) => Award {
                    plan: 0,
                    overflow: scale(case).map(|it| it.desired).or(returning).unwrap_or(0),
                },
                (None, None) => Award {
                    plan: scale(case).map_or(0, |it| it.desired),
                    overflow: 0,
                },
            };
            let had = before.plan + before.overflow;
            if let Some(&plan) = moved.get(name).filter(|_| case.can_take_a_copy()) {
                let overflow = had - plan;
                before = Award { plan, overflow };
            }
            let may_move = || case.may_fail_over(self.fleet);
            let (role, mut note) = match () {
                () if landing.is_some_and(|it| it.is_leaving) => {
                    (Role::Leaving, Some("an evacuation is moving them"))
                }
                () if case.can_take_a_copy() => (Role::Live, None),
                () if !cluster.is_down() => (Role::Pinned, None),
                () if share.map_or(stored.is_some(), |share| share.replicas == 0) => {
                    case.choice = Choice::Unavailable;
                    continue;
                }
                () if cluster.outage == Some(Outage::Suspect) => (
                    Role::Pinned,
                    Some("it is not ready, but nor are most members, so nothing moves"),
                ),
                () if !has_live => (
                    Role::Pinned,
                    Some("it is not ready, and no other cluster is"),
                ),
                () if !may_move() => (
                    Role::Pinned,
                    Some(
                        "it is not ready, but has volume claims; placement.allowDataLoss lets it fail over",
                    ),
                ),
                () if (cluster.lost_at(preference.failover_after()))
                    .is_some_and(|at| self.alarm.has_passed(at)) =>
                {
                    case.choice = Choice::Unavailable;
                    continue;
                }
                () => (
                    Role::Pinned,
                    Some("it is not ready, and keeps its share until failoverAfter has passed"),
                ),
            };
            if let Some(bid) = &mut bid {
                bid.current = before.plan;
                // It has come back with the data, which the replicas that stood in for it lack.
                if share.is_none() && landing.is_none() && before.overflow > 0 && !may_move() {
                    bid.min = bid.min.max(before.overflow).min(bid.max);
                }
                bid.capacity = share.and_then(|share| share.capacity);
                if role == Role::Live {
                    bid.capacity = self.capacity(case, bid.capacity);
                }
                let constraints = &self.input.blueprint.constraints;
                if (constraints.untolerated(cluster, TaintEffect::NoSchedule, &mut self.alarm))
                    .is_some()
                {
                    let most = before.plan.min(had);
                    (bid.min, bid.max) = (bid.min.min(most), bid.max.min(most));
                    note = note.or(Some("a NoSchedule taint keeps more away"));
                }
            }
            parts.push(Part {
                name,
                bid,
                role,
                before,
                ready: (role != Role::Pinned).then(|| scale(case).map_or(0, |it| it.ready)),
                stored: share,
                award: Award::default(),
                note,
            });
        }
        self.cases = cases;
        parts
    }

    /// Why a cluster that would lose its share does not, for now.
    fn why_share_is_kept(
        &self,
        case: &Case<'_>,
        preference: &Preference,
        has_entry: bool,
    ) -> Option<&'static str> {
        if case.keeps_its_place() {
            return Some("it keeps its share while its removal is held");
        }
        // One that covers no member at all has room for nothing, which also keeps every replica.
        let is_dropped = !has_entry
            && case.choice == Choice::Preferred
            && self.fleet.keys().any(|name| preference.covers(name));
        if is_dropped && (preference.names()).any(|name| !self.fleet.contains_key(name.as_str())) {
            return Some(
                "it keeps its share while the preference names a cluster that does not exist",
            );
        }
        None
    }

    /// How many replicas a cluster has room for, if its Pods show a limit.
    fn capacity(&mut self, case: &Case<'_>, stored: Option<i64>) -> Option<i64> {
        let scale = scale(case).filter(|scale| scale.ready < scale.desired)?;
        case.may_fail_over(self.fleet).then_some(())?;
        let rendering = self.input.blueprint.rendering(case.cluster).ok()?;
        let name = &case.cluster.name;
        self.pod_watches
            .push((name.clone(), pods::selector(&rendering.body())?));
        // While Pods are in surplus, those that are stuck may be the ones about to go.
        let pods = self.seen.unschedulable(name, self.input.blueprint.key());
        let Some(pods) = pods.filter(|_| scale.existing <= scale.desired) else {
            return stored;
        };
        let is_stuck = self.alarm.has_passed(later(pods.earliest?, STUCK_AFTER));
        (is_stuck || stored.is_some()).then(|| (scale.desired - pods.count).max(scale.ready))
    }
}

/// With no record, the clusters that are out of sight are taken to run what the others do not.
fn assume_missing_shares(parts: &mut [Part<'_>], total: i64) {
    let running: i64 = parts.iter().map(|part| part.before.plan).sum();
    let is_unseen = |part: &Part<'_>| part.role == Role::Pinned && part.bid.is_some();
    let mut unseen = i64::try_from(parts.iter().filter(|it| is_unseen(it)).count()).unwrap_or(0);
    let mut missing = if running > 0 {
        (total - running).max(0)
    } else {
        0
    };
    for part in parts.iter_mut().filter(|part| is_unseen(part)) {
        part.before.plan = missing / unseen;
        (missing, unseen) = (missing - part.before.plan, unseen - 1);
    }
}

/// When a move without counts is undone, replicas count where they are ready and not where they were bound for.
fn forget_arrivals(parts: &mut [Part<'_>]) {
    for part in parts {
        if let (Some(bid), Some(ready)) = (&mut part.bid, part.ready) {
            bid.current = ready.min(part.before.plan + part.before.overflow);
        }
    }
}

/// Pinned clusters first take part like any other, so that an outage alone changes no number.
fn award(parts: &mut [Part<'_>], preference: &Preference, workload: &crate::ObjectKey) {
    let share_among = |parts: &mut [Part<'_>], roles: &[Role], total: i64| {
        let bidding = parts.iter_mut().filter(|part| roles.contains(&part.role));
        let (bidders, bids): (Vec<_>, Vec<_>) = bidding
            .filter_map(|part| Some((&mut part.award, part.bid?)))
            .unzip();
        for (slot, award) in bidders
            .into_iter()
            .zip(preference.share(total, &bids, workload))
        {
            *slot = award;
        }
    };
    share_among(parts, &[Role::Live, Role::Pinned], preference.total());
    let (mut kept, mut differs) = (0, false);
    for part in parts.iter_mut().filter(|part| part.role == Role::Pinned) {
        differs |= part.award.plan != part.before.plan;
        part.award.plan = part.before.plan;
        kept += part.before.plan;
    }
    if differs {
        share_among(parts, &[Role::Live], (preference.total() - kept).max(0));
    }
}

impl<'a> Part<'a> {
    fn kept(name: &'a str, bid: Option<Bid<'a>>, share: &'a Share, note: &'static str) -> Self {
        Self {
            name,
            bid: bid.map(|bid| Bid {
                current: share.target,
                ..bid
            }),
            role: Role::Pinned,
            before: Award {
                plan: share.target,
                overflow: share.replicas - share.target,
            },
            ready: None,
            stored: None,
            award: Award::default(),
            note: Some(note),
        }
    }

    fn reason(&self, has_spare: bool) -> String {
        let Some(bid) = self.bid else {
            let note = self.note.filter(|_| self.before.plan > 0);
            return note
                .unwrap_or("the preference has no entry for it")
                .to_owned();
        };
        let bounds = [
            (bid.min > 0).then(|| format!("at least {}", bid.min)),
            (bid.max < i64::MAX).then(|| format!("at most {}", bid.max)),
            (bid.capacity).map(|room| format!("its Pods find room for only {room}")),
            has_spare.then(|| "it keeps more until the others are ready".to_owned()),
            self.note.map(str::to_owned),
        ];
        let weight = format!("weight {}", bid.weight);
        Vec::from_iter([weight].into_iter().chain(bounds.into_iter().flatten())).join("; ")
    }
}
