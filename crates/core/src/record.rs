//! The decisions that cannot be derived again, and so are stored before anything acts on them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use fedhub_api::federated::{ClusterStatus, FederatedStatus, RolloutStatus, ScheduleStatus};

use crate::binding::Entries;
use crate::{Name, ObjectKey};

/// The part of a status that later plans start from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decisions {
    /// A hash of the placement that was carried out.
    pub placement_hash: Option<String>,
    /// The chosen clusters, the split and the moves.
    pub schedule: Option<ScheduleStatus>,
    /// How far the revision has come.
    pub rollout: Option<RolloutStatus>,
}

impl Decisions {
    pub(crate) fn of(status: &FederatedStatus) -> Self {
        Self {
            placement_hash: status.placement_hash.clone(),
            schedule: status.schedule.clone(),
            rollout: status.rollout.clone(),
        }
    }

    /// Whether it changes what a cluster is to hold, as opposed to only reasons and clocks.
    pub(crate) fn decides_more_than(&self, stored: &FederatedStatus) -> bool {
        fn placed(schedule: Option<&ScheduleStatus>) -> impl PartialEq {
            schedule.map(|schedule| {
                let split = schedule.split.as_ref().map(|split| {
                    let counts = split.clusters.iter().map(|it| (&it.name, it.replicas));
                    (
                        &split.basis,
                        split.preference.is_some(),
                        Vec::from_iter(counts),
                    )
                });
                (
                    &schedule.chosen,
                    &schedule.full,
                    &schedule.moves,
                    &schedule.scale_to,
                    split,
                )
            })
        }
        placed(self.schedule.as_ref()) != placed(stored.schedule.as_ref())
            || self.gives_other_revisions_than(stored)
    }

    pub(crate) fn gives_other_revisions_than(&self, stored: &FederatedStatus) -> bool {
        fn given(rollout: Option<&RolloutStatus>) -> impl PartialEq {
            rollout.map(|it| Vec::from_iter(it.clusters().map(|it| (&it.name, &it.revision))))
        }
        given(self.rollout.as_ref()) != given(stored.rollout.as_ref())
    }
}

/// What a source of several templates records of its copies.
#[derive(Clone, Default)]
pub struct CopyRecords {
    /// The copies that have a record of their own, by cluster.
    pub(crate) own: BTreeMap<Name, BTreeMap<ObjectKey, ClusterStatus>>,
    /// For each cluster, the one record that the other copies of `inventory` share.
    pub(crate) shared: Entries,
    /// Those of them that have been asked for, by position.
    pub(crate) expanded: OnceLock<Box<[OnceLock<Box<ClusterStatus>>]>>,
    pub(crate) inventory: BTreeSet<ObjectKey>,
}

impl CopyRecords {
    pub(crate) fn get(&self, cluster: &str, copy: &ObjectKey) -> Option<&ClusterStatus> {
        let shared = || {
            self.shared_in(cluster)
                .filter(|_| self.inventory.contains(copy))
        };
        self.own_record(cluster, copy).or_else(shared)
    }

    fn shared_in(&self, cluster: &str) -> Option<&ClusterStatus> {
        let position = self.shared.position(cluster)?;
        let expanded =
            (self.expanded).get_or_init(|| vec![OnceLock::new(); self.shared.len()].into());
        Some(expanded[position].get_or_init(|| Box::new(self.shared.expand(position))))
    }

    pub(crate) fn shrink(&mut self) {
        self.expanded.take();
    }

    pub(crate) fn own_record(&self, cluster: &str, copy: &ObjectKey) -> Option<&ClusterStatus> {
        self.own.get(cluster)?.get(copy)
    }

    pub(crate) fn has_cluster(&self, cluster: &str) -> bool {
        self.own.contains_key(cluster) || self.shared.position(cluster).is_some()
    }

    /// Every copy that `cluster` may hold, with its record.
    pub(crate) fn in_cluster<'a>(
        &'a self,
        cluster: &str,
    ) -> Vec<(&'a ObjectKey, &'a ClusterStatus)> {
        let mut all = BTreeMap::new();
        if let Some(shared) = self.shared_in(cluster) {
            all.extend(self.inventory.iter().map(|copy| (copy, shared)));
        }
        all.extend(self.own.get(cluster).into_iter().flatten());
        Vec::from_iter(all)
    }

    /// The distinct records of `cluster`.
    pub(crate) fn entries(&self, cluster: &str) -> impl Iterator<Item = &ClusterStatus> {
        let own = self.own.get(cluster).into_iter().flat_map(BTreeMap::values);
        own.chain(self.shared_in(cluster))
    }

    /// Forgets which Jobs have run.
    pub fn forget_finished(&mut self) {
        for entry in self.own.values_mut().flat_map(BTreeMap::values_mut) {
            entry.finished = None;
        }
    }
}
