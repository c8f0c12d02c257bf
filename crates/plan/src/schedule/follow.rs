//! Placing an object wherever the workloads that need it go.

use super::Draft;
use crate::needs::Pull;
use crate::pods::CLAIMS;
use crate::{Choice, Sight};

/// How many workloads an entry of the status names.
const LEADERS_ON_RECORD: usize = 10;

impl Draft<'_> {
    pub(super) fn follow(&mut self) {
        let (blueprint, leaders) = (self.input.blueprint, &self.input.context.leaders);
        let is_moving = self.input.context.namespace_choice.is_some();
        for case in &mut self.cases {
            let was_kept = case.recorded.is_some_and(|entry| entry.kept);
            if leaders.is_empty() && !was_kept {
                continue;
            }
            let recorded = case.recorded.map_or(&[][..], |entry| &entry.needed_by);
            let (mut pull, mut orphans, mut is_surely_brought) = (None, false, false);
            for leader in leaders {
                let its_pull = leader.pull(blueprint, case.cluster);
                pull = pull.max(its_pull);
                let brings = its_pull == Some(Pull::Brings);
                orphans |= brings && leader.orphans();
                is_surely_brought |= brings && leader.is_current();
                let lingers = match self.input.context.looks_ahead {
                    true => leader.footprint.is_none(),
                    false => leader.is_unsettled_in(case.cluster),
                };
                let was_needed = recorded.contains(&leader.name);
                orphans |= was_needed && !case.choice.is_selected() && leader.orphans();
                // What a namespace leaves behind as it moves stays while its workloads do.
                if brings
                    || (lingers
                        && (was_needed || (is_moving && case.choice == Choice::OutsideNamespace)))
                {
                    case.needed_by.push(leader.name.clone());
                }
            }
            case.needed_by.truncate(LEADERS_ON_RECORD);

            let barrier = super::barrier(case, &mut self.alarm);
            let is_deleted = matches!(case.seen.sight, Sight::Unlisted | Sight::Absent);
            let is_claim = blueprint.target().is(CLAIMS);
            // It is left behind with the workload, unless it is excluded. A claim goes by the brake.
            let is_leaving = !case.choice.is_selected() && !is_deleted;
            if is_leaving && case.may_hold() && !is_claim {
                case.kept = (was_kept || orphans) && !blueprint.excludes(&case.cluster.name);
            }
            // A claim that is needed or kept does not trip the brake, so an outdated plan makes it neither.
            let may_be_at_stake = is_claim && !is_surely_brought && !was_kept && case.may_hold();
            case.choice = match (case.choice, pull) {
                (choice, _) if choice.is_selected() => continue,
                (Choice::Cordoned, Some(Pull::Uses)) => Choice::Needed,
                _ if barrier == Some(Choice::Excluded) => continue,
                // It was there for a workload, so its leaving is the namespace's doing, and braked.
                _ if barrier == Some(Choice::OutsideNamespace) => {
                    match was_kept || !recorded.is_empty() {
                        true => Choice::OutsideNamespace,
                        false => continue,
                    }
                }
                (_, Some(Pull::Brings)) if !may_be_at_stake => Choice::Needed,
                (Choice::Evicted, _) => continue,
                _ if was_kept && !is_deleted => Choice::Kept,
                _ => continue,
            };
            case.kept = was_kept || orphans || (is_surely_brought && is_claim);
        }
    }
}
