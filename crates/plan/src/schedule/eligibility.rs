//! Where an object may be at all, whoever wants it there.

use fedhub_api::TaintEffect;

use super::Draft;
use crate::clock::Alarm;
use crate::decide::Case;
use crate::{Choice, NamespaceRule};

impl Draft<'_> {
    /// The scheduler's last step, which every selected cluster passes. Earlier steps ask
    /// [`barrier`] only so as not to count on a cluster that this would take away.
    pub(super) fn enforce_eligibility(&mut self) {
        for case in self.cases.iter_mut().filter(|it| it.choice.is_selected()) {
            let barrier = match case.choice {
                // Its workload has passed the taints, and cannot run without it.
                Choice::Needed | Choice::Kept => exclusion(case),
                _ => barrier(case, &mut self.alarm),
            };
            case.choice = barrier.unwrap_or(case.choice);
        }
    }
}

/// What keeps the object out of a cluster.
pub(crate) fn barrier(case: &Case<'_>, alarm: &mut Alarm) -> Option<Choice> {
    exclusion(case).or_else(|| taint(case, alarm))
}

fn exclusion(case: &Case<'_>) -> Option<Choice> {
    if case.input.blueprint.excludes(&case.cluster.name) {
        Some(Choice::Excluded)
    } else if !namespace_admits(case) {
        Some(Choice::OutsideNamespace)
    } else {
        None
    }
}

fn taint(case: &Case<'_>, alarm: &mut Alarm) -> Option<Choice> {
    let blueprint = case.input.blueprint;
    // A Namespace must be there for whatever in it tolerates the taint, and takes all that along.
    if blueprint.target().is_namespace() {
        return None;
    }
    let mut is_tainted = |effect| {
        (blueprint
            .constraints
            .untolerated(case.cluster, effect, alarm))
        .is_some()
    };
    if is_tainted(TaintEffect::NoExecute) {
        Some(Choice::Evicted)
    } else if is_tainted(TaintEffect::NoSchedule) && !case.may_hold() {
        Some(Choice::Cordoned)
    } else {
        None
    }
}

fn namespace_admits(case: &Case<'_>) -> bool {
    let NamespaceRule::Within(namespace) = case.input.namespace else {
        return true;
    };
    let name = &*case.cluster.name;
    let chosen = case.input.context.namespace_choice;
    (namespace.placement()).is_ok_and(|placement| placement.choose(case.cluster).is_selected())
        && !namespace.constraints.excluded.contains(name)
        && chosen.is_none_or(|chosen| chosen.iter().any(|it| it == name))
}
