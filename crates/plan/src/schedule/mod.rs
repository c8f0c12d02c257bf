//! Which clusters get an object, and how many of its replicas.

mod choose;
mod fair;
mod follow;
mod kubefed;
mod leftover;
mod moves;
mod preference;
mod split;

use fedhub_api::TaintEffect;
use fedhub_api::federated::ScheduleStatus;

pub(crate) use self::moves::{Landing, landings};
pub use self::preference::Preference;
pub(crate) use self::split::share_of;
#[cfg(test)]
pub(crate) use self::{fair::share_fairly, kubefed::share_as_kubefed, preference::Bid};
use crate::clock::Alarm;
use crate::decide::Case;
use crate::{Choice, Fleet, Input, Name, NamespaceRule, Observations, Placement};

/// A first decision needs to see what the members hold, and one has yet to answer.
pub(crate) struct TooEarly;

/// The decisions for one object, as they are being made.
pub(crate) struct Draft<'a> {
    pub input: &'a Input<'a>,
    pub fleet: &'a Fleet,
    pub seen: &'a dyn Observations,
    /// One for each member, by name.
    pub cases: Vec<Case<'a>>,
    pub alarm: Alarm,
    pub record: ScheduleStatus,
    /// Whether a cluster has just been picked, for which free capacity counts.
    pub chose_anew: bool,
    /// Whether replicas are on their way that a leaving copy has to wait for.
    pub awaits_replicas: bool,
    /// The clusters whose unschedulable Pods matter, with the Pods' selector.
    pub pod_watches: Vec<(Name, String)>,
}

impl Draft<'_> {
    pub fn schedule(&mut self, own: &Placement) -> Result<(), TooEarly> {
        let leftover = self.leftover_split()?;
        let preference = self.input.context.preference.and_then(Result::ok);
        for case in &mut self.cases {
            let choice = own.choose(case.cluster);
            case.choice = match (preference, &leftover) {
                (Some(given), _) if choice.is_selected() || !given.intersects() => {
                    Choice::Preferred
                }
                (None, Some(split)) => match share_of(split, &case.cluster.name) {
                    Some(_) => Choice::Preferred,
                    None => Choice::NotListed,
                },
                _ => choice,
            };
            if case.choice.is_selected() {
                case.choice = barrier(case, &mut self.alarm).unwrap_or(case.choice);
            }
        }
        let is_split = preference.is_some() || leftover.is_some();
        self.apply_moves(own, is_split);
        let max_clusters = self.input.blueprint.constraints.max_clusters;
        if is_split || max_clusters.is_some() {
            self.drop_second_names();
        }
        if self.input.deletion.is_some() {
            // A member that is down and was never given a copy must not hold up the deletion.
            let unused = self.cases.iter_mut().filter(|case| !case.may_hold());
            for case in unused.filter(|_| is_split || max_clusters.is_some()) {
                case.choice = Choice::NotChosen;
            }
            return Ok(());
        }
        if let Some(max) = max_clusters.filter(|_| leftover.is_none()) {
            self.choose(max)?;
        }
        self.record.split = match preference {
            Some(preference) => self.split(preference)?,
            None => leftover.map(|split| self.finish_leftover(split)),
        };
        self.follow();
        Ok(())
    }

    /// Nothing is written under a second name, so it gets no new share or place while another
    /// member can, and none beside its first name.
    fn drop_second_names(&mut self) {
        if !self.cases.iter().any(|it| it.cluster.first_name.is_some()) {
            return;
        }
        let writable: Vec<Name> = (self.cases.iter())
            .filter(|case| case.choice.is_selected() && case.cluster.first_name.is_none())
            .map(|case| case.cluster.name.clone())
            .collect();
        for case in self.cases.iter_mut().filter(|it| it.choice.is_selected()) {
            if let Some(first) = &case.cluster.first_name
                && (writable.contains(first) || !(writable.is_empty() || case.may_hold()))
            {
                case.choice = Choice::NotChosen;
            }
        }
    }

    fn stored(&self) -> Option<&ScheduleStatus> {
        self.input.record.schedule.as_ref()
    }

    /// Whether a cluster that could hold a copy has yet to be seen for the first time.
    pub fn is_early(&self) -> bool {
        let counts =
            |case: &&Case<'_>| case.choice.is_selected() || case.choice == Choice::Cordoned;
        self.cases.iter().filter(counts).any(Case::is_starting)
    }
}

/// What keeps the object out of a cluster, whoever wants it there.
pub(crate) fn barrier(case: &Case<'_>, alarm: &mut Alarm) -> Option<Choice> {
    let (input, cluster) = (case.input, case.cluster);
    let constraints = &input.blueprint.constraints;
    // A Namespace must be there for whatever in it tolerates the taint, and takes all that along.
    let mut is_tainted = |effect| {
        !input.blueprint.target().is_namespace()
            && constraints.untolerated(cluster, effect, alarm).is_some()
    };
    if constraints.excluded.contains(&*cluster.name) {
        Some(Choice::Excluded)
    } else if !namespace_admits(case) {
        Some(Choice::OutsideNamespace)
    } else if is_tainted(TaintEffect::NoExecute) {
        Some(Choice::Evicted)
    } else {
        (is_tainted(TaintEffect::NoSchedule) && !case.may_hold()).then_some(Choice::Cordoned)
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
