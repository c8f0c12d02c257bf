//! A cluster's rendering under the stored decisions: its revision, its replicas and its node.

use std::collections::BTreeMap;
use std::sync::Arc;

use fedhub_api::federated::{ClusterCode, FederatedStatus, RolloutStatus, ScheduleStatus, Split};

use crate::blueprint::Rendered;
use crate::render::Tuning;
use crate::schedule::{Landing, landings, share_of};
use crate::{Blueprint, Cluster, Fleet, Observed, Problem, Rendering};

/// Makes one object's renderings from its record.
pub struct Tailor<'a> {
    blueprint: &'a Blueprint,
    fleet: &'a Fleet,
    split: Option<&'a Split>,
    landings: BTreeMap<&'a str, Landing<'a>>,
    scale_to: Option<&'a BTreeMap<String, i64>>,
    rollout: Option<&'a RolloutStatus>,
}

impl<'a> Tailor<'a> {
    /// Follows what `record` has decided.
    pub fn new(blueprint: &'a Blueprint, fleet: &'a Fleet, record: &'a FederatedStatus) -> Self {
        Self::of(
            blueprint,
            fleet,
            record.schedule.as_ref(),
            record.rollout.as_ref(),
        )
    }

    /// Follows these decisions.
    pub fn of(
        blueprint: &'a Blueprint,
        fleet: &'a Fleet,
        schedule: Option<&'a ScheduleStatus>,
        rollout: Option<&'a RolloutStatus>,
    ) -> Self {
        let split = schedule.and_then(|schedule| schedule.split.as_ref());
        let moves = schedule.map_or(&[][..], |schedule| &schedule.moves);
        // Under `maxClusters` a destination takes the place of the cluster that was left.
        let is_selected = |name: &str| match (split, blueprint.placement()) {
            (Some(_), _) => true,
            (None, Ok(own)) if blueprint.constraints.max_clusters.is_none() => {
                let was_left = moves.iter().any(|step| step.from == name);
                (fleet.get(name)).is_none_or(|it| own.choose(it).is_selected())
                    || (was_left && own.has_unknown_name(fleet))
            }
            _ => false,
        };
        Self {
            blueprint,
            fleet,
            split,
            landings: landings(moves, is_selected),
            scale_to: schedule.map(|schedule| &schedule.scale_to),
            rollout: rollout.filter(|_| blueprint.revision().is_some()),
        }
    }

    /// What `cluster` should hold, were it selected.
    pub fn rendering(&self, cluster: &Cluster) -> Rendered {
        let mut stages = self.rollout.iter().flat_map(|rollout| &rollout.stages);
        let staged = stages.find_map(|stage| {
            let index = (stage.clusters).binary_search_by(|it| it.name.as_str().cmp(&cluster.name));
            stage.clusters.get(index.ok()?)
        });
        let Some(staged) = staged else {
            return self.current(cluster);
        };
        let revision = (staged.revision.as_deref()).and_then(|name| self.blueprint.at(name));
        let message = "the history lacks what this cluster ran before, so it is left as it is \
                       until the rollout reaches it";
        let unknown = || Problem::new(ClusterCode::RolloutWaiting, message).passing(true);
        self.tuned(revision.ok_or_else(unknown)?, cluster)
    }

    /// What `cluster` should hold once the spec's own revision has reached it.
    pub(crate) fn current(&self, cluster: &Cluster) -> Rendered {
        self.tuned(self.blueprint, cluster)
    }

    /// Whether `copy` was written from `revision`, with whatever count of replicas.
    pub(crate) fn wrote(&self, revision: &Blueprint, cluster: &Cluster, copy: &Observed) -> bool {
        let Ok(plain) = revision.rendering(cluster) else {
            return false;
        };
        let scale = copy.facts.scale.as_deref();
        let counts = [scale.map(|scale| scale.desired), None];
        let keeps = self.blueprint.retains_replicas();
        counts.into_iter().any(|replicas| {
            [true, !keeps].into_iter().any(|enforced| {
                copy.carries(&plain.tuned(&Tuning {
                    replicas,
                    enforced,
                    split: scale.and_then(|scale| scale.split.clone()),
                    node: self.node(cluster),
                }))
            })
        })
    }

    fn tuned(&self, revision: &Blueprint, cluster: &Cluster) -> Rendered {
        let plain = revision.rendering(cluster)?;
        let is_current = std::ptr::eq(revision, self.blueprint);
        let landing = self.landings.get(&*cluster.name);
        let arriving = landing
            .filter(|it| it.is_arriving)
            .and_then(|it| it.replicas);
        let set_once = arriving.or_else(|| self.scale_to?.get(&*cluster.name).copied());
        if is_current && self.split.is_none() && landing.is_none() && set_once.is_none() {
            return Ok(plain);
        }
        // Counts are not part of a revision. One that the spec cannot give stays as it was.
        let counted = (self.blueprint.rendering(cluster)).unwrap_or_else(|_| Arc::clone(&plain));
        let own = [&*cluster.name];
        let origins = landing.map_or(&own[..], |landing| &landing.origins);
        let replicas = match self.split {
            Some(split) if split.preference.is_some() => Some(share(split, &cluster.name)),
            Some(split) => Some(total(origins.iter().map(|name| share(split, name)))),
            None if set_once.is_some() => set_once,
            None => match landing {
                Some(landing) => self.after_moves(cluster, &counted, landing),
                None => counted.replicas(),
            },
        };
        let tuning = Tuning {
            replicas,
            enforced: self.split.is_some() || !counted.keeps_replicas() || set_once.is_some(),
            split: self.split.map(|split| split.basis.as_str().into()),
            node: self.node(cluster),
        };
        Ok(self.blueprint.tuned(cluster, &plain, tuning))
    }

    /// The count of a cluster that moves have touched. `own` is what the spec gives it.
    fn after_moves(
        &self,
        cluster: &Cluster,
        own: &Rendering,
        landing: &Landing<'_>,
    ) -> Option<i64> {
        let origins = &landing.origins[..];
        if origins.is_empty() || origins == [&*cluster.name] {
            return own.replicas();
        }
        if landing.is_measured && !own.keeps_replicas() {
            // The member has been given the count, and an autoscaler may have changed it since.
            if own.leaves_replicas_to_member() {
                return None;
            }
            let mut renderings = origins.iter().filter_map(|name| self.by_spec(name).ok());
            if !renderings.any(|it| it.leaves_replicas_to_member()) {
                return self.sum(origins);
            }
        }
        landing.replicas.or_else(|| self.sum(origins))
    }

    fn by_spec(&self, cluster: &str) -> Rendered {
        let gone = Cluster::named(cluster);
        (self.blueprint).rendering(self.fleet.get(cluster).unwrap_or(&gone))
    }

    fn node(&self, cluster: &Cluster) -> Option<String> {
        Some(self.landings.get(&*cluster.name)?.node?.to_owned())
    }

    /// The replicas that the spec gives these clusters together; `None` if it counts none.
    fn sum(&self, clusters: &[&str]) -> Option<i64> {
        let counts = (clusters.iter()).map(|name| self.by_spec(name).ok()?.replicas());
        let counts: Vec<_> = counts.collect();
        let is_counted = counts.iter().any(Option::is_some)
            || (counts.len() > 1 && crate::health::is_scalable(self.blueprint.target()));
        is_counted.then(|| total(counts.into_iter().map(|count| count.unwrap_or(1))))
    }
}

fn share(split: &Split, cluster: &str) -> i64 {
    share_of(split, cluster).map_or(0, |share| share.replicas)
}

fn total(counts: impl Iterator<Item = i64>) -> i64 {
    counts.fold(0, i64::saturating_add)
}
