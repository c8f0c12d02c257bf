//! An application's status, read as a binding's record.

use std::collections::BTreeMap;

use fedhub_api::federated::{ClusterCode, ClusterStatus, FederatedStatus};

use crate::{CopyRecords, ObjectKey, pods};

pub(in crate::source) fn records(status: &FederatedStatus) -> CopyRecords {
    let key = |resource: &str, namespace: &Option<String>, name| {
        ObjectKey::new(&resource.into(), namespace.as_deref(), name)
    };
    let mut records = CopyRecords {
        inventory: status
            .resources
            .iter()
            .map(|it| key(&it.resource, &it.namespace, &it.name))
            .collect(),
        ..CopyRecords::default()
    };
    let jobs = Vec::from_iter(
        records
            .inventory
            .iter()
            .filter(|it| *it.resource == *pods::JOBS),
    );
    for entry in &status.clusters {
        // A Job's fingerprint says that it has been there, so it never has its cluster's.
        let mut own = BTreeMap::from_iter(
            jobs.iter()
                .map(|job| (ObjectKey::clone(job), record(entry, None))),
        );
        for stored in entry.resources.iter().flat_map(|it| &it.records) {
            let mut copy = record(entry, stored.fingerprint.clone());
            (copy.finished, copy.finished_spec) =
                (stored.finished.clone(), stored.job_spec.clone());
            own.insert(key(&stored.resource, &stored.namespace, &stored.name), copy);
        }
        if !own.is_empty() {
            records.own.insert(entry.name.as_str().into(), own);
        }
    }
    let shared = (status.clusters.iter()).map(|it| record(it, it.fingerprint.clone()));
    records.shared = Vec::from_iter(shared).into();
    records
}

fn record(cluster: &ClusterStatus, fingerprint: Option<String>) -> ClusterStatus {
    let mut record = ClusterStatus::default();
    record.name.clone_from(&cluster.name);
    // A record comes before its copy is written, so it does not say that there has been one.
    record.status = Some(match (&cluster.status, &fingerprint) {
        (Some(ClusterCode::RemovalHeld), _) => ClusterCode::RemovalHeld,
        (_, Some(_)) => ClusterCode::PlacementUnknown,
        (_, None) => ClusterCode::Pending,
    });
    (record.held_for, record.deselected_by_edit) = (cluster.held_for, cluster.deselected_by_edit);
    (record.moved_here, record.fingerprint) = (cluster.moved_here, fingerprint);
    // After a restart, the Pods' cause is taken from here until they have been listed.
    let message = cluster
        .health_message
        .as_deref()
        .and_then(|it| it.split_once("\": "));
    record.health_message = message.map(|(_, cause)| cause.to_owned());
    record
}
