//! One look at a hub and its members, planned as the running hub would plan it.
//!
//! Nothing here changes a cluster: members get reads and dry runs only.

mod difference;
mod dry_run;
mod holds;
mod hub;
mod members;
mod origin;
mod overlay;
mod prune;
mod read;

use std::collections::BTreeMap;
use std::time::Duration;

use fedhub_api::federated::ClusterCode;
use fedhub_api::keys::SYNC_FINALIZER;
use fedhub_fleet::{Client, PluginPolicy};
use fedhub_plan::{
    Action, Brake, Kind, Method, Name, ObjectKey, Observations, Outages, Plan, Problem, Sight,
    State, Step, Write,
};
use fedhub_view::{FederatedObject, Settings, View};
use futures::future::join_all;
use jiff::Timestamp;

pub(crate) use self::difference::between;
pub use self::difference::{Difference, Edit};
pub use self::dry_run::DryRunError;
pub(crate) use self::holds::{brake, hold};
pub(crate) use self::hub::Loaded;
use self::members::{Claims, Member, Members};
pub(crate) use self::origin::Origin;
pub(crate) use self::overlay::Overlay;
pub(crate) use self::read::list_if_served;

/// The hub's objects, and what each member showed of their copies.
pub struct Snapshot {
    /// The hub's objects.
    pub view: View,
    /// The settings that the hub would work by.
    pub settings: Settings,
    /// Why the hub cannot use a FederatedTypeConfig, by its name.
    pub unusable_types: BTreeMap<Name, String>,
    members: Members,
    brake: Brake,
    taken_at: Timestamp,
}

/// Why the hub's own objects could not be loaded. A member's failure is part of the snapshot.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum SnapshotError {
    #[error("cannot list {resource} on the hub: {cause}; check --context and its permissions")]
    List { resource: Name, cause: String },
    #[error("namespace {0} has no KubeFedConfig; check --context and --kubefed-namespace")]
    NoConfig(String),
    #[error("{0}; correct it and try again")]
    Settings(String),
}

impl SnapshotError {
    fn unreadable(kind: &Kind) -> Self {
        Self::List {
            resource: kind.resource.clone(),
            cause: "an object's metadata cannot be read".to_owned(),
        }
    }
}

impl Snapshot {
    /// Reads the hub whose configuration is in `namespace`, and then all its members.
    pub async fn take(
        hub: &Client,
        namespace: &str,
        plugins: &PluginPolicy,
    ) -> Result<Self, SnapshotError> {
        let mut origin = Origin::new(Some(hub));
        let mut loaded = origin.load(namespace).await?;
        origin.load_credentials(&mut loaded.view).await?;
        let members = Members::connect(&mut loaded.view, &loaded.settings, plugins).await;
        Ok(Self::of(loaded, members).await)
    }

    /// The hub as it would be `after` a change, and the members that it can reach `before`.
    pub(crate) async fn foresee(
        mut before: Loaded,
        mut after: Loaded,
        plugins: &PluginPolicy,
        removal_limit: usize,
    ) -> Self {
        let mut members = Members::connect(&mut before.view, &before.settings, plugins).await;
        members.carry_over(&before.view, &mut after.view);
        let mut snapshot = Self::of(after, members).await;
        snapshot.brake = brake(removal_limit, snapshot.unheld_plans());
        snapshot
    }

    async fn of(loaded: Loaded, members: Members) -> Self {
        let mut snapshot = Self {
            view: loaded.view,
            settings: loaded.settings,
            unusable_types: loaded.unusable_types,
            members,
            taken_at: Timestamp::now(),
            brake: Brake::default(),
        };
        snapshot.observe().await;
        snapshot
    }

    /// Each object that the hub acts on, with its plan once any pause has ended: less the writes
    /// that the gate would still hold then.
    pub fn unpaused_plans(&self) -> impl Iterator<Item = (&FederatedObject, Plan)> {
        self.unheld_plans().map(|(object, mut plan)| {
            for step in &mut plan.steps {
                if let Some(problem) = self.hold(object, step)
                    && problem.code != ClusterCode::Paused
                {
                    step.hold(State::Blocked(problem));
                }
            }
            (object, plan)
        })
    }

    pub(crate) fn unheld_plans(&self) -> impl Iterator<Item = (&FederatedObject, Plan)> {
        plans(&self.view, &self.members, self.taken_at)
    }

    pub(crate) fn hold(&self, object: &FederatedObject, step: &Step) -> Option<Problem> {
        hold(&self.view, &self.members, &self.brake, object, step)
    }

    /// What the member of `step` has under the copy's name.
    pub fn sight(&self, step: &Step) -> Sight<'_> {
        self.members.observe(&step.cluster, &step.object).sight
    }

    /// What could not be seen: the member, and why.
    pub fn blind_spots(&self) -> impl Iterator<Item = (&Name, String)> {
        (self.members.0.iter())
            .flat_map(|(name, member)| member.failures().map(move |cause| (name, cause)))
    }

    /// The labelled objects that no federated object accounts for, with their members.
    pub fn strays(&self) -> Vec<(&Name, &ObjectKey)> {
        let claims = claims(&self.view);
        let held = self.members.0.iter().flat_map(|(name, member)| {
            (member.managed_by(&self.settings.identity)).map(move |key| (name, key))
        });
        held.filter(|(_, key)| !claims.contains_key(key)).collect()
    }

    /// What `write`, the action of `step`, would change in the existing copy, marks aside.
    pub async fn dry_run(
        &self,
        step: &Step,
        write: &Write,
    ) -> Result<Vec<Difference>, DryRunError> {
        let client = self.members.0.get(&step.cluster).and_then(Member::client);
        let client = client.ok_or_else(|| DryRunError::Unknown("it is not ready".to_owned()))?;
        dry_run::run(client, &step.object, write).await
    }

    /// Lists the labelled copies, and then reads the names that the lists leave in doubt.
    async fn observe(&mut self) {
        let claims = claims(&self.view);
        let members = self.members.0.values_mut();
        join_all(members.map(|member| member.list(&self.view, &claims))).await;

        Outages::default().assess(&mut self.view.fleet, Duration::ZERO, self.taken_at);
        self.view.look_ahead(&self.members, self.taken_at);

        let mut doubts: BTreeMap<Name, Vec<ObjectKey>> = BTreeMap::new();
        let steps = self.unheld_plans().flat_map(|(_, plan)| plan.steps);
        for step in steps.filter(needs_a_read) {
            doubts.entry(step.cluster).or_default().push(step.object);
        }
        let claims = self::claims(&self.view);
        let members = self.members.0.iter_mut();
        let reads = members.filter_map(|(name, member)| Some((member, doubts.remove(name)?)));
        join_all(reads.map(|(member, keys)| member.read(keys, &claims))).await;
    }
}

/// Each object that the hub acts on, with its plan.
pub(crate) fn plans<'a>(
    view: &'a View,
    seen: &'a dyn Observations,
    now: Timestamp,
) -> impl Iterator<Item = (&'a FederatedObject, Plan)> {
    sources(view).filter_map(move |object| Some((object, view.plan(object, seen, now)?)))
}

/// The hub finds an unlabelled object by failing to create its name.
fn needs_a_read(step: &Step) -> bool {
    match &step.action {
        Some(Action::Write(write)) => write.method == Method::Create,
        action => matches!(action, Some(Action::Read)),
    }
}

fn sources(view: &View) -> impl Iterator<Item = &FederatedObject> {
    (view.object_keys().filter_map(|key| view.object(key)))
        .filter(|object| view.ignores(object).is_none())
        .filter(|object| !object.meta.is_deleting() || object.meta.has_finalizer(SYNC_FINALIZER))
}

fn claims(view: &View) -> Claims<'_> {
    (sources(view).map(|object| (object.blueprint.key(), object))).collect()
}
