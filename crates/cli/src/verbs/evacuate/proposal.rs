//! Choosing the moves that empty a cluster, or that fill it again.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use fedhub_api::KubeFedCluster;
use fedhub_api::federated::READY;
use fedhub_api::operations::Whereabouts;
use fedhub_client::{PluginPolicy, clock};
use fedhub_core::{
    Binding, Choice, Cluster, Demand, Readiness, Record, Rendering, Template, Unobserved, View,
    kinds,
};

use super::assign::{Arrival, Workload, assign};
use super::room::FreeCapacity;
use super::staying::{self, is_workload, title, workloads};
use crate::hub::Hub;
use crate::loader::{Loaded, Loader, bindings};
use crate::snapshot;

pub struct EvacuationRequest<'a> {
    pub cluster: &'a str,
    pub is_undo: bool,
    /// The only destinations to consider. Without any, each workload's selector sets the limits.
    pub destinations: &'a [String],
    /// Only the workloads of this namespace.
    pub namespace: Option<&'a str>,
    pub allows_data_loss: bool,
    pub plugins: PluginPolicy,
}

#[derive(Default)]
pub struct Proposal {
    /// In order.
    pub moves: Vec<ProposedMove>,
    /// The workloads that cannot be moved, and why.
    pub stuck: Vec<(String, String)>,
    /// The workloads that the cluster is no longer selected for, as after a failover.
    pub already_left: Vec<String>,
    /// Everything else that the hub keeps in the cluster, and why.
    pub staying: Vec<(String, &'static str)>,
}

pub struct ProposedMove {
    /// Its key in the plan.
    pub workload: String,
    pub to: String,
    pub why: String,
}

impl EvacuationRequest<'_> {
    /// Changes nothing. Each member is as ready as its status says.
    pub async fn propose(&self, hub: &Hub) -> Result<Proposal> {
        let mut loader = Loader::of(hub);
        let Loaded {
            mut view,
            unread_sources,
            settings,
            ..
        } = loader.load().await?;
        take_readiness_from_statuses(&mut view);
        // Without the members' credentials, it goes by the sums in their statuses.
        if !self.is_undo && loader.load_credentials(&mut view).await.is_ok() {
            let is_offered =
                |it: &Cluster| it.readiness == Readiness::Ready && self.offers(&it.name);
            snapshot::list_nodes(hub, &mut view, &settings, &self.plugins, is_offered).await;
        }
        let member = |name: &str| (view.fleet.get(name)).ok_or_else(|| hub.unknown_cluster(name));
        let cluster = member(self.cluster)?;
        for name in self.destinations {
            member(name)?;
        }

        let is_in_scope =
            |namespace: Option<&str>| self.namespace.is_none() || namespace == self.namespace;
        let objects = || bindings(&view).filter(|it| is_in_scope(it.meta.namespace.as_deref()));
        let movable = objects().filter(|it| it.spec.target().namespaced && !it.meta.is_deleting());
        let mut proposal = Proposal::default();
        for (kind, error) in unread_sources {
            proposal
                .stuck
                .push((format!("any {}", kind.kind), error.to_string()));
        }
        if self.is_undo {
            movable.for_each(|object| self.bring_back(&view, cluster, object, &mut proposal));
            return Ok(proposal);
        }
        self.send_away(&view, cluster, movable, &mut proposal);
        let moved = proposal.moves.iter().map(|it| it.workload.as_str());
        let planned = moved.chain(proposal.stuck.iter().map(|(workload, _)| workload.as_str()));
        let planned = planned.chain(proposal.already_left.iter().map(String::as_str));
        proposal.staying = staying::staying(cluster, objects(), &planned.collect());
        Ok(proposal)
    }

    fn bring_back(
        &self,
        view: &View,
        cluster: &Cluster,
        object: &Binding,
        proposal: &mut Proposal,
    ) {
        if let Some(step) = Whereabouts::of(&object.status).departure_from(self.cluster) {
            match view
                .can_leave(object, &step.to)
                .and_then(|()| self.check_data(cluster, object))
            {
                Ok(()) => proposal.moves.push(ProposedMove {
                    workload: title(object),
                    to: self.cluster.to_owned(),
                    why: format!("back from {}", step.to),
                }),
                Err(why) => proposal.stuck.push((title(object), why)),
            }
        }
    }

    fn send_away<'a>(
        &self,
        view: &'a View,
        cluster: &Cluster,
        objects: impl Iterator<Item = &'a Binding>,
        proposal: &mut Proposal,
    ) {
        let mut candidates = Vec::new();
        for object in objects.filter(|object| is_workload(object, self.cluster)) {
            let place = Whereabouts::of(&object.status);
            if place.holder(self.cluster).is_none() || place.is_blocked_in(self.cluster) {
                continue;
            }
            if is_deselected(view, object, self.cluster) {
                proposal.already_left.push(title(object));
                continue;
            }
            match self.candidate(view, cluster, object) {
                Ok(candidate) => candidates.push(candidate),
                Err(why) => proposal.stuck.push((title(object), why)),
            }
        }
        for (candidate, destination) in assign(&candidates, &FreeCapacity::of(&view.fleet)) {
            let workload = candidate.title.clone();
            match destination {
                Ok((to, mut why)) => {
                    if candidate.eligible.get(to).is_some_and(|it| !it.is_selected) {
                        why.push_str("; outside its own placement");
                    }
                    let to = to.to_owned();
                    proposal.moves.push(ProposedMove { workload, to, why });
                }
                Err(why) => proposal.stuck.push((workload, why)),
            }
        }
    }

    fn candidate<'a>(
        &self,
        view: &'a View,
        cluster: &Cluster,
        object: &'a Binding,
    ) -> Result<Workload<'a>, String> {
        view.can_leave(object, self.cluster)?;
        self.check_data(cluster, object)?;
        let running = Whereabouts::of(&object.status).replicas_in(self.cluster);
        let rendering = view.rendering(object, cluster).ok();
        let is_uncounted = (rendering.as_ref())
            .is_some_and(|it| it.leaves_replicas_to_member() && it.replicas().is_none());
        if is_uncounted
            && cluster.is_down()
            && running.is_none()
            && object.status.replicas.is_some()
        {
            let cause = "the cluster is down, so its replica count there is unknown";
            return Err(format!(
                "{cause}; set the count with an override of /spec/replicas"
            ));
        }
        Ok(Workload {
            title: title(object),
            namespace: object.meta.namespace.as_deref().unwrap_or_default(),
            eligible: self.eligible(view, object, |to| {
                demands(view, cluster, to, object, running)
            })?,
        })
    }

    fn check_data(&self, cluster: &Cluster, object: &Binding) -> Result<(), String> {
        if object.spec.may_have_claims(cluster) && !self.allows_data_loss {
            let cause = "it has volume claims, whose data would stay behind";
            return Err(format!("{cause}; --allow-data-loss moves it anyway"));
        }
        Ok(())
    }

    fn offers(&self, cluster: &str) -> bool {
        cluster != self.cluster
            && (self.destinations.is_empty() || self.destinations.iter().any(|it| it == cluster))
    }

    /// The clusters that could take it, or why there is none.
    fn eligible<'a>(
        &self,
        view: &'a View,
        object: &Binding,
        demands: impl Fn(&Cluster) -> Vec<Demand>,
    ) -> Result<BTreeMap<&'a str, Arrival>, String> {
        let (mut eligible, mut objections) = (BTreeMap::new(), Vec::new());
        for (name, cluster) in view.fleet.iter().filter(|(name, _)| self.offers(name)) {
            match self.check_destination(view, object, cluster) {
                Ok(is_selected) => drop(eligible.insert(
                    &**name,
                    Arrival {
                        is_selected,
                        demands: demands(cluster),
                    },
                )),
                Err(why) => objections.push(format!("{name}: {why}")),
            }
        }
        if !eligible.is_empty() {
            Ok(eligible)
        } else if objections.is_empty() {
            Err("there is no other cluster".to_owned())
        } else {
            let why = format!("no cluster can take it ({})", objections.join("; "));
            Err(fedhub_core::shorten(&why))
        }
    }

    /// Whether its placement selects `cluster`, or why it cannot go there.
    fn check_destination(
        &self,
        view: &View,
        object: &Binding,
        cluster: &Cluster,
    ) -> Result<bool, String> {
        if cluster.readiness != Readiness::Ready {
            return Err("it is not ready".to_owned());
        }
        if cluster.paused {
            return Err("it is paused".to_owned());
        }
        if object.spec.has_max_clusters() && object.status.cluster(&cluster.name).is_some() {
            return Err("the workload is already placed there under maxClusters".to_owned());
        }
        view.can_receive(object, cluster, clock::now())?;

        let own = object.spec.placement()?;
        // A preference supersedes the selector.
        let split = (object.status.schedule.as_ref()).and_then(|it| it.split.as_ref());
        let mut shares = split.iter().flat_map(|split| &split.clusters);
        let is_selected = own.choose(cluster).is_selected()
            || shares.any(|share| share.name == *cluster.name && share.target > 0);
        // A selector says where the workload may run, so only `--to` overrules it. A list says only
        // where it does run, and may name no other cluster.
        if !is_selected && own.is_selector() && self.destinations.is_empty() {
            let cause = own.explain(cluster);
            return Err(format!("{cause}, so only --to sends it there"));
        }
        Ok(is_selected)
    }
}

/// Whether `fedhub explain` says "not selected". The status entry of a cluster that is down does not
/// tell, because it stays for as long as a copy may be there.
fn is_deselected(view: &View, object: &Binding, cluster: &str) -> bool {
    let now = clock::now();
    let Some(plan) = view.plan(object, &Unobserved, now) else {
        return false;
    };
    let verdicts = view.verdicts(object, &plan, now);
    let verdict = verdicts.iter().find(|it| &*it.cluster == cluster);
    verdict.is_some_and(|it| !it.choice.is_selected() && it.choice != Choice::Undecided)
}

/// The Pods that all its workloads would bring from `from` to `to`. `running` is their replicas
/// together, and what the others do not account for is the main one's.
fn demands(
    view: &View,
    from: &Cluster,
    to: &Cluster,
    object: &Binding,
    mut running: Option<i64>,
) -> Vec<Demand> {
    let (main, mut all) = (object.spec.main_in(&from.name), Vec::new());
    let mut add = |template: &Template, old: &Rendering, replicas: Option<i64>| {
        let old = Demand::of(&old.body());
        let replicas = replicas.or(old.as_ref().map(|it| it.replicas)).unwrap_or(1);
        let new = template
            .rendering(to)
            .ok()
            .and_then(|it| Demand::of(&it.body()));
        all.extend(new.or(old).map(|it| it.additional(replicas)));
    };
    for other in workloads(object, &from.name) {
        if other.key() != main.key()
            && let Some(rendering) = view.rendering_of(object, other.key(), from)
        {
            add(other, &rendering, None);
            if other.target().is_scalable() {
                let own = rendering.replicas().unwrap_or(1);
                running = running.map(|all| all.saturating_sub(own).max(0));
            }
        }
    }
    if let Ok(rendering) = view.rendering(object, from) {
        // The others' autoscalers may have changed the sum.
        if object.spec.acts_as_one() {
            running = rendering.replicas().max(running);
        }
        add(object.spec.main_in(&to.name), &rendering, running);
    }
    all
}

fn take_readiness_from_statuses(view: &mut View) {
    let is_ready = |record: &&Record| {
        let status = record.parse().ok().and_then(|it: KubeFedCluster| it.status);
        status.is_some_and(|it| {
            it.condition(READY)
                .is_some_and(|ready| ready.status == "True")
        })
    };
    let ready = view.records(&kinds::CLUSTER).filter(is_ready);
    let ready = BTreeSet::from_iter(ready.map(|record| record.meta.name.clone()));
    for cluster in view.fleet.values_mut() {
        if !ready.contains(&cluster.name) {
            cluster.readiness = Readiness::NotReady(String::new());
        }
    }
}
