//! A binding's status, kept small between plans.

use std::ops::Deref;
use std::sync::OnceLock;

use fedhub_api::federated::{ClusterStatus, FederatedStatus, ScheduleStatus};

use super::Entries;

/// A status whose entries share what is alike. It derefs to the whole status, which is made when
/// it is first asked for.
pub struct StoredStatus {
    head: FederatedStatus,
    entries: Entries,
    whole: OnceLock<Box<FederatedStatus>>,
}

impl StoredStatus {
    /// The status without its `clusters`.
    pub fn head(&self) -> &FederatedStatus {
        &self.head
    }

    /// Every entry, some only once for several clusters, with no name or fingerprint.
    pub fn outcomes(&self) -> &[ClusterStatus] {
        self.entries.outcomes()
    }

    /// Each entry's cluster, and its outcome.
    pub fn outcomes_by_cluster(&self) -> impl ExactSizeIterator<Item = (&str, &ClusterStatus)> {
        self.entries.outcomes_by_cluster()
    }

    /// The entry for one cluster.
    pub fn entry(&self, cluster: &str) -> Option<ClusterStatus> {
        Some(self.entries.expand(self.entries.position(cluster)?))
    }

    /// Frees the whole status, until it is asked for again.
    pub(crate) fn shrink(&mut self) {
        self.whole.take();
    }

    pub(crate) fn set_schedule(&mut self, schedule: Option<ScheduleStatus>) {
        self.head.schedule = schedule;
        self.shrink();
    }
}

impl From<FederatedStatus> for StoredStatus {
    fn from(mut head: FederatedStatus) -> Self {
        Self {
            entries: std::mem::take(&mut head.clusters).into(),
            head,
            whole: OnceLock::new(),
        }
    }
}

impl Deref for StoredStatus {
    type Target = FederatedStatus;

    fn deref(&self) -> &FederatedStatus {
        self.whole.get_or_init(|| {
            let mut whole = Box::new(self.head.clone());
            let positions = 0..self.entries.len();
            whole.clusters = positions.map(|it| self.entries.expand(it)).collect();
            whole
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_comes_back_whole_and_alike_entries_are_kept_once() {
        for names in [["a", "bé", "c", "d"], ["d", "a", "c", "bé"]] {
            let status = json!({"observedGeneration": 3, "clusters": [
                {"name": names[0], "health": "Healthy", "fingerprint": "0123"},
                {"name": names[1], "status": "ClusterNotReady", "neededBy": ["x/y"], "fingerprint": ""},
                {"name": names[2], "health": "Healthy"},
                {"name": names[3], "health": "Healthy", "fingerprint": "4567"},
            ]});
            let status: FederatedStatus = serde_json::from_value(status).unwrap();
            let mut stored = StoredStatus::from(status.clone());
            assert_eq!(*stored, status);
            stored.shrink();
            for name in names.into_iter().chain(["b", "z"]) {
                assert_eq!(stored.entry(name).as_ref(), status.cluster(name), "{name}");
            }
            assert_eq!(stored.outcomes().len(), 2);
            assert_eq!(*stored, status);
        }
    }
}
