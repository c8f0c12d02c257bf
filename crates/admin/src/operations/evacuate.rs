//! `fedhub evacuate`: an EvacuationPlan from a file, or for all that a cluster runs.

use fedhub_api::operations::{EvacuationPlan, EvacuationPlanSpec, Whereabouts};
use fedhub_manifest::Object;
use fedhub_plan::{Readiness, has_volume_claims};
use fedhub_view::{FederatedObject, View};
use json_patch::jsonptr::Token;

use super::room::{Demand, Rooms};
use super::{Survey, title};
use crate::Error;

const MAP: &str = "sequential-juggle-map";

/// The plan in a file, with the written order of its map as `spec.order` unless it has one.
pub fn plan_in(object: &Object, default_namespace: &str) -> Result<EvacuationPlan, Error> {
    let refuse = |cause: String| {
        Error::unfit(
            format!("{}: {cause}", object.location()),
            "correct it and try again",
        )
    };
    if object.kind() != "EvacuationPlan" {
        return Err(refuse(format!(
            "this is a {}, not an EvacuationPlan",
            object.kind()
        )));
    }
    if let Some(repeated) = object.repeated_keys().first() {
        return Err(Error::unfit(
            format!("{repeated}: this key is repeated"),
            "keep one of them",
        ));
    }
    let mut plan: EvacuationPlan = serde_json::from_value(object.value().clone())
        .map_err(|error| refuse(error.to_string()))?;
    // A misspelt `from` or map would otherwise make another plan than was meant.
    let known = serde_json::json!(plan.spec);
    let is_empty =
        |value: &serde_json::Value| value.is_null() || ["{}", "[]"].contains(&&*value.to_string());
    let mut given = object.value()["spec"].as_object().into_iter().flatten();
    if let Some((field, _)) =
        given.find(|(field, value)| known.get(field).is_none() && !is_empty(value))
    {
        return Err(refuse(format!(
            "spec.{field} is not a field of an EvacuationPlan"
        )));
    }
    if plan.spec.order.is_empty() {
        plan.spec.order = plan.spec.sequential_juggle_map.keys().cloned().collect();
        plan.spec.order.sort_by_cached_key(|key| {
            let token = Token::new(key);
            object
                .locate(&format!("/spec/{MAP}/{}", token.encoded()))
                .position
        });
    }
    (plan.metadata.namespace).get_or_insert_with(|| default_namespace.to_owned());
    plan.status = None;
    Ok(plan)
}

/// A cluster to empty, or to fill again.
pub struct Evacuate {
    /// The member.
    pub cluster: String,
    /// The only destinations to consider, unless it is empty.
    pub destinations: Vec<String>,
    /// Only the workloads of this namespace.
    pub only_namespace: Option<String>,
    /// The rest of the spec.
    pub settings: EvacuationPlanSpec,
}

/// What emptying a cluster would take.
pub struct Proposal {
    /// The plan, which may have no moves.
    pub plan: EvacuationPlan,
    /// Its moves, in order.
    pub moves: Vec<ProposedMove>,
    /// The workloads that cannot be moved, and why.
    pub stuck: Vec<(String, String)>,
    /// The workloads that belong to their cluster, and are not moved.
    pub bound: Vec<String>,
}

/// One workload's part in a [`Proposal`].
pub struct ProposedMove {
    /// Its key in the plan.
    pub workload: String,
    /// The cluster that it goes to.
    pub to: String,
    /// Why that one.
    pub why: String,
}

impl Evacuate {
    /// Chooses the moves, and changes nothing.
    pub fn propose(&self, survey: &Survey) -> Result<Proposal, Error> {
        let view = &survey.view;
        let mut named = [&self.cluster].into_iter().chain(&self.destinations);
        if let Some(name) = named.find(|name| !view.fleet.contains_key(name.as_str())) {
            let (name, namespace) = (name.clone(), view.system_namespace.to_string());
            return Err(Error::UnknownCluster { name, namespace });
        }
        let mut plan = EvacuationPlan::default();
        plan.spec = self.settings.clone();
        let is_undo = plan.spec.undo == Some(true);
        let verb = if is_undo { "return" } else { "evacuate" };
        plan.metadata.generate_name = Some(format!("{verb}-{}-", self.cluster));
        plan.metadata.namespace = Some(view.system_namespace.to_string());
        plan.spec.from = (!is_undo).then(|| self.cluster.clone());
        let mut proposal = Proposal {
            plan,
            moves: Vec::new(),
            stuck: Vec::new(),
            bound: Vec::new(),
        };

        let is_in_scope = |object: &&FederatedObject| {
            self.only_namespace
                .as_deref()
                .is_none_or(|it| object.meta.namespace.as_deref() == Some(it))
                && !object.meta.is_deleting()
        };
        let objects = survey.objects().filter(is_in_scope);
        match is_undo {
            true => objects.for_each(|object| self.bring_back(view, object, &mut proposal)),
            false => self.send_away(view, objects, &mut proposal),
        }
        for ProposedMove { workload, to, .. } in &proposal.moves {
            proposal.plan.spec.order.push(workload.clone());
            (proposal.plan.spec.sequential_juggle_map).insert(workload.clone(), to.clone());
        }
        Ok(proposal)
    }

    fn bring_back(&self, view: &View, object: &FederatedObject, proposal: &mut Proposal) {
        if let Some(step) = Whereabouts::of(&object.status).departure_from(&self.cluster) {
            match self.check_data(view, object) {
                Ok(()) => proposal.moves.push(ProposedMove {
                    workload: title(object),
                    to: self.cluster.clone(),
                    why: format!("back from {}", step.to),
                }),
                Err(why) => proposal.stuck.push((title(object), why)),
            }
        }
    }

    fn send_away<'a>(
        &self,
        view: &View,
        objects: impl Iterator<Item = &'a FederatedObject>,
        proposal: &mut Proposal,
    ) {
        let mut leaving = Vec::new();
        for object in objects.filter(|object| object.blueprint.has_pods()) {
            let Some(entry) = Whereabouts::of(&object.status).holder(&self.cluster) else {
                continue;
            };
            match &*object.federated_type.target.resource {
                "daemonsets.apps" | "jobs.batch" => proposal.bound.push(title(object)),
                _ => {
                    let here = view.fleet.get(self.cluster.as_str());
                    let rendering = here.and_then(|it| object.blueprint.rendering(it).ok());
                    let demand = rendering.map(|it| Demand::of(&it.body(), entry.replicas));
                    leaving.push((demand.unwrap_or_default(), object));
                }
            }
        }
        // The largest are the hardest to fit.
        leaving.sort_by_key(|(demand, _)| std::cmp::Reverse(*demand));
        let mut rooms = Rooms::of(&view.fleet);
        for (demand, object) in leaving {
            let chosen = self
                .check_data(view, object)
                .and_then(|()| rooms.take(demand, &self.eligible(view, object)?));
            match chosen {
                Ok((to, why)) => proposal.moves.push(ProposedMove {
                    workload: title(object),
                    to,
                    why,
                }),
                Err(why) => proposal.stuck.push((title(object), why)),
            }
        }
    }

    fn check_data(&self, view: &View, object: &FederatedObject) -> Result<(), String> {
        let rendering = (view.fleet.get(self.cluster.as_str()))
            .and_then(|it| object.blueprint.rendering(it).ok());
        let has_data = rendering.is_some_and(|it| has_volume_claims(&it.body()));
        if has_data && self.settings.allow_data_loss != Some(true) {
            let cause = "it has volume claims, whose data would stay behind";
            return Err(format!("{cause}; --allow-data-loss moves it anyway"));
        }
        Ok(())
    }

    /// The clusters that could take it, or why there is none.
    fn eligible<'a>(
        &self,
        view: &'a View,
        object: &FederatedObject,
    ) -> Result<Vec<&'a str>, String> {
        let is_offered = |name: &str| {
            name != self.cluster
                && (self.destinations.is_empty() || self.destinations.iter().any(|it| it == name))
        };
        let (mut eligible, mut objections) = (Vec::new(), Vec::new());
        for (name, cluster) in view.fleet.iter().filter(|(name, _)| is_offered(name)) {
            let verdict = match () {
                () if cluster.readiness != Readiness::Ready => Err("it is not ready".to_owned()),
                () if cluster.paused => Err("it is paused".to_owned()),
                () if object.blueprint.has_max_clusters()
                    && object.status.cluster(name).is_some() =>
                {
                    Err("it is already one of its maxClusters".to_owned())
                }
                () => view.can_receive(object, cluster),
            };
            match verdict {
                Ok(()) => eligible.push(&**name),
                Err(why) => objections.push(format!("{name}: {why}")),
            }
        }
        match (eligible.is_empty(), objections.is_empty()) {
            (false, _) => Ok(eligible),
            (true, true) => Err("there is no other cluster".to_owned()),
            (true, false) => Err(fedhub_plan::shorten(&format!(
                "no cluster can take it ({})",
                objections.join("; ")
            ))),
        }
    }
}
