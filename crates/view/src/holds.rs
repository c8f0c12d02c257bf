//! The holds that last until a person acts. The hub's gate and the previews both ask here.

use fedhub_api::federated::ClusterCode;
use fedhub_api::keys::{CONFIG_NAME, PAUSED_ANNOTATION};
use fedhub_plan::{Action, Brake, Kind, Observations, Sight, State, Step};

use crate::{FederatedObject, Meta, View, kinds};

/// A hub object that a plan rests on, and whose pause extends to that plan.
pub type Ground<'a> = (&'a Kind, &'a Meta);

impl View {
    /// A configuring object, as a ground.
    pub fn ground<'a>(&'a self, kind: &'a Kind, name: &str) -> Option<Ground<'a>> {
        Some((kind, &self.record(kind, name)?.meta))
    }

    /// `object` and the hub objects that govern it in every cluster, the nearest first.
    pub fn grounds<'a>(&'a self, object: &'a FederatedObject) -> Vec<Ground<'a>> {
        let copy = object.blueprint.key();
        let namespace = (copy.namespace.as_deref()).and_then(|name| self.federated_namespace(name));
        let preference = self.preference_key(object).and_then(|key| self.meta(key));
        let federated = [Some(object), namespace].into_iter().flatten();
        (federated.map(|found| (&found.federated_type.federated, &found.meta)))
            .chain(preference.map(|meta| (&*kinds::PREFERENCE, meta)))
            .chain(self.ground(&kinds::TYPE_CONFIG, &copy.resource))
            .chain(self.ground(&kinds::CONFIG, CONFIG_NAME))
            .collect()
    }

    /// What `step` shows in place of its write, if one of `grounds` or its cluster is paused.
    pub fn pause(&self, grounds: &[Ground<'_>], step: &Step) -> Option<State> {
        if let Some(first) = (self.fleet.get(&step.cluster)).and_then(|it| it.first_name.as_ref()) {
            let message = format!("nothing is written under a second name of the member {first}");
            return Some(State::blocked(ClusterCode::Paused, message));
        }
        let cluster = self.ground(&kinds::CLUSTER, &step.cluster);
        let (kind, meta) = (grounds.iter().chain(&cluster)).find(|(_, meta)| meta.is_paused())?;
        let waiting = match &step.state {
            State::Working(work) => &work.message,
            _ => "a write is waiting",
        };
        let (kind, name) = (&kind.kind, &meta.name);
        let message = format!("{waiting}; {kind} {name:?} has the annotation {PAUSED_ANNOTATION}");
        Some(State::blocked(ClusterCode::Paused, message))
    }

    /// What `step` shows if it would delete a Namespace, and with it a copy that is paused or held.
    /// One that is only deselected waits for each copy to pass the gate by itself.
    pub fn hold_for_contents(
        &self,
        owner: &Meta,
        step: &Step,
        seen: &dyn Observations,
        brake: &Brake,
    ) -> Option<State> {
        let deletes = matches!(step.action, Some(Action::Delete(_)));
        if !deletes || step.object.resource != kinds::NAMESPACE.resource {
            return None;
        }
        let (hub, cluster) = (&self.settings()?.identity, &step.cluster);
        let approved = owner.approval().clusters.contains(&**cluster);
        let holds = self.contents(&step.object.name).filter_map(|inside| {
            let key = inside.blueprint.key();
            let holds = |code, why: &str| {
                let (kind, name) = (&inside.blueprint.target().kind, &key.name);
                let message = format!("the Namespace holds {kind} {name:?}, which {why}");
                Some(State::blocked(code, message))
            };
            match seen.observe(cluster, key).sight {
                Sight::Syncing | Sight::Interrupted => {
                    Some(State::Unknown("waiting to see what the Namespace holds"))
                }
                Sight::Present(copy) if !copy.is_managed_by(hub) => None,
                Sight::Present(_) if inside.meta.is_paused() => {
                    holds(ClusterCode::Paused, "is paused")
                }
                Sight::Present(copy) if !approved && !copy.is_owned_by(&inside.meta.uid) => {
                    let why = format!(
                        "was made for an earlier object of its name; \
                         `fedhub approve {cluster}` deletes both"
                    );
                    holds(ClusterCode::RemovalHeld, &why)
                }
                _ if owner.is_deleting() || self.ignores(inside).is_some() => None,
                Sight::Present(copy) if copy.is_terminating() => None,
                Sight::Unreadable(_) if inside.status.cluster(cluster).is_none() => None,
                Sight::NotServed | Sight::Unlisted | Sight::Absent => None,
                _ if !approved && brake.engaged().contains(cluster) => {
                    Some(Brake::held_in(cluster))
                }
                _ => {
                    let (kind, name) = (&inside.blueprint.target().kind, &key.name);
                    let message = format!("the Namespace stays until {kind} {name:?} has left it");
                    Some(State::working(ClusterCode::WaitingForRemoval, message))
                }
            }
        });
        let applications =
            self.applications(Some(&step.object.name))
                .filter_map(|(key, inside)| {
                    let is_held = inside.recorded(cluster).map(|copy| copy.held).max()?;
                    let message = format!(
                        "the Namespace stays until Deployable {:?} has left it",
                        key.name
                    );
                    match () {
                        () if inside.meta.is_paused() => {
                            Some(State::blocked(ClusterCode::Paused, message))
                        }
                        () if owner.is_deleting() => None,
                        () if !approved && (is_held || brake.engaged().contains(cluster)) => {
                            Some(Brake::held_in(cluster))
                        }
                        () => Some(State::working(ClusterCode::WaitingForRemoval, message)),
                    }
                });
        holds.chain(applications).min_by_key(State::is_unsettled)
    }
}
