//! Answering the HTTP endpoints.

use std::collections::{BTreeSet, HashMap};

use fedhub_api::federated::ClusterCode;
use fedhub_core::{Cluster, Name, Outage};

use super::Engine;
use crate::http::Question;

impl Engine {
    /// Whoever asked may have gone, which is no concern of the engine's.
    pub(super) fn answer(&self, question: Question) {
        match question {
            Question::Readiness(reply) => drop(reply.send(self.readiness())),
            Question::Metrics(reply) => drop(reply.send(self.scrape())),
            Question::Placements(it) => drop(it.reply.send(self.placed(it.namespace, it.cluster))),
        }
    }

    fn placed(&self, namespace: Option<Name>, cluster: Option<Name>) -> Vec<(Name, Name)> {
        let view = &self.view;
        let mut namespaces = BTreeSet::from_iter(namespace);
        if namespaces.is_empty() {
            let federated = view.namespace_type().into_iter();
            let keys = federated.flat_map(|it| view.keys(&it.federated.resource));
            namespaces.extend(keys.map(|key| key.name.clone()));
            namespaces.insert(view.system_namespace.clone());
        }
        let clusters: Vec<_> = match cluster {
            Some(name) => Vec::from_iter(view.fleet.get(&name)),
            None => view.fleet.values().collect(),
        };
        let mut placed = Vec::new();
        for namespace in namespaces {
            let within = clusters.iter().filter(|it| view.places(&namespace, it));
            placed.extend(within.map(|it| (namespace.clone(), it.name.clone())));
        }
        placed
    }

    /// Gauges are worked out here, so that they cost nothing between scrapes.
    fn scrape(&self) -> String {
        let (metrics, by_name) = (&self.metrics, &self.members.by_name);
        let leads = self.leadership.fence.holds();
        let members = || {
            by_name
                .iter()
                .filter(|(name, _)| self.view.fleet.contains_key(*name))
        };
        metrics.reset_gauges(members().count());
        metrics.leader.set(leads.into());
        (metrics.kubefed_running).set(self.leadership.is_kubefed_running().into());
        for (name, member) in members() {
            let depth = if leads { member.depth() } else { 0 };
            metrics.show_member(name, self.shown_health(name).as_ref(), depth);
        }
        if let Some(tunnels) = &self.tunnels {
            metrics.show_agents(tunnels);
        }
        for found in self.view.types().filter(|found| found.idle.is_none()) {
            let running = by_name.values().flat_map(|member| member.running());
            let active = running.filter(|key| key.resource == found.target.resource);
            metrics.show_type(
                &found.federated,
                active.count(),
                by_name.len() * self.members.share(),
            );
        }
        // Only the leader counts copies, so that a sum over replicas is right.
        let is_suspect = |cluster: &Cluster| cluster.outage == Some(Outage::Suspect);
        (metrics.failover_suspended)
            .set((leads && self.view.fleet.values().any(is_suspect)).into());
        if leads {
            let held = self.braking.brake.held();
            (self.view.fleet.keys())
                .for_each(|name| metrics.show_held(name, held.get(name).copied().unwrap_or(0)));
            let staged = self
                .view
                .staged_objects()
                .filter_map(|key| self.view.object(key));
            for rollout in staged.filter_map(|object| object.status.head().rollout.as_ref()) {
                metrics.count_rollout(rollout.phase);
            }
            for reason in self.view.autoscaler_states() {
                metrics.count_autoscaler(reason);
            }
            let mut copies: HashMap<_, usize> = HashMap::new();
            let objects = self.owners.keys().filter_map(|key| self.view.object(key));
            for (name, entry) in objects.flat_map(|object| object.status.outcomes_by_cluster()) {
                if let Some((cluster, _)) = by_name.get_key_value(name) {
                    *copies.entry((cluster, entry.status.as_ref())).or_default() += 1;
                }
            }
            for ((cluster, code), amount) in copies {
                let state = code.map_or("Propagated".to_owned(), ClusterCode::to_string);
                metrics.show_copies(cluster, &state, amount);
            }
        }
        metrics.encode()
    }
}
