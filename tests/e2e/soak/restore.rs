//! Losing the hub's objects, and bringing them back from a backup.

use fastrand::Rng;

use super::dwell;
use super::model::MEMBERS;
use super::replica::Replica;
use crate::harness::*;
use crate::stock::Federated;

const KINDS: [&str; 6] = [
    "FederatedNamespace",
    "FederatedConfigMap",
    "FederatedDeployment",
    "ReplicaSchedulingPreference",
    "ControllerRevision",
    "EvacuationPlan",
];
const TYPES: [&str; 3] = ["namespaces", "configmaps", "deployments.apps"];
const PAUSES: usize = 3;

/// All the objects, or about half, come back with new UIDs and no status, in any order, under a
/// running hub.
pub fn restore(t: &Test, replicas: &mut [Replica; 2], is_whole: bool, mut rng: Rng) {
    // A plan that no hub has seen is a new one, which is refused if it comes before its workload.
    let is_seen = |plan: &Value| plan["metadata"]["annotations"].is_object();
    let plans = || t.hub.list("EvacuationPlan");
    eventually("the hub to see each plan", plans, |all| {
        all.iter().all(is_seen)
    });
    replicas.iter_mut().for_each(Replica::kill);

    let mut backup = Vec::new();
    for object in objects(t) {
        // The others must outlast their namespace's placement, but no plan outlasts its workload.
        let is_lost = is_whole
            || ["FederatedNamespace", "EvacuationPlan"].contains(&&*object.kind)
            || rng.bool();
        let Some(found) = object.find().filter(|_| is_lost) else {
            continue;
        };
        if found["metadata"]["deletionTimestamp"].is_null() {
            backup.push(backup_of(found));
            object.erase();
        } else {
            object.patch("metadata: {finalizers: null}").disappears();
        }
    }
    t.hub.system().object("Lease", "fedhub").delete();
    replicas.iter_mut().for_each(Replica::cure);
    eventually("a leader", || replicas.iter().any(Replica::leads), |it| *it);

    rng.shuffle(&mut backup);
    for part in backup.chunks(backup.len().div_ceil(PAUSES + 1)) {
        dwell(300..900, &mut rng);
        for object in part {
            // The hub may have made a revision again, and a backup tool skips what is there.
            let refusal = t.hub.try_create(object.clone()).err();
            let is_there = |it: &Refusal| it.code == 409 && object["kind"] == "ControllerRevision";
            assert!(refusal.as_ref().is_none_or(is_there), "{refusal:?}");
        }
    }
}

fn objects(t: &Test) -> Vec<Object> {
    let mut all = Vec::from(TYPES.map(|name| t.type_config(name)));
    for name in MEMBERS {
        all.extend([t.cluster(name), t.hub.system().object("Secret", name)]);
    }
    for kind in KINDS {
        let handle = |it: Value| t.hub.object(kind, it["metadata"]["name"].as_str().unwrap());
        all.extend(t.hub.list(kind).into_iter().map(handle));
    }
    all
}
