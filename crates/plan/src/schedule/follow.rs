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
            // It is left behind with the workload, unless it is excluded. A claim goes by the brake.
            let is_leaving = !case.choice.is_selected() && !is_deleted;
            if is_leaving && case.may_hold() && !blueprint.target().is(CLAIMS) {
                case.kept = (was_kept || orphans) && !blueprint.excludes(&case.cluster.name);
            }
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
                (_, Some(Pull::Brings)) => Choice::Needed,
                (Choice::Evicted, _) => continue,
                _ if was_kept && !is_deleted => Choice::Kept,
                _ => continue,
            };
            // A claim that is kept no longer trips the brake, so an outdated plan must not keep it.
            case.kept = was_kept || orphans || (is_surely_brought && blueprint.target().is(CLAIMS));
        }
    }
}
