//! What the users write.

use fastrand::Rng;

use super::model::{COLOURS, MEMBERS};
use crate::harness::*;
use crate::stock::{on, workload};

pub const WORKLOADS: [&str; 4] = ["staged", "split", "chosen", "moved"];

pub enum Place {
    Listed(Vec<&'static str>),
    Coloured(&'static str),
}

/// A FederatedConfigMap.
pub struct Config {
    pub place: Place,
    pub value: u32,
    /// A cluster, and its own value.
    pub exception: (&'static str, u32),
}

impl Config {
    pub fn random(rng: &mut Rng) -> Self {
        Self {
            place: match rng.bool() {
                true => Place::Listed(MEMBERS.into_iter().filter(|_| rng.bool()).collect()),
                false => Place::Coloured(rng.choice(COLOURS).unwrap()),
            },
            value: rng.u32(..),
            exception: (rng.choice(MEMBERS).unwrap(), rng.u32(..)),
        }
    }

    pub fn manifest(&self, name: &str) -> Value {
        let Self {
            place,
            value,
            exception,
        } = self;
        let own = json!([{"path": "/data/value", "value": exception.1.to_string()}]);
        json!({"kind": "FederatedConfigMap", "metadata": {"name": name}, "spec": {
            "template": {"data": {"value": value.to_string()}},
            "overrides": [{"clusterName": exception.0, "clusterOverrides": own}],
            "placement": match place {
                Place::Listed(members) => on(members),
                Place::Coloured(colour) => json!({"clusterSelector": {"matchLabels": {"colour": colour}}}),
            },
        }})
    }
}

/// The [`WORKLOADS`]: one at `version` by a rollout, one with `total` replicas over all members, one
/// in any one member, and one that evacuations move.
pub fn workloads(version: u32, total: u32) -> [Value; 5] {
    let deployment = |name: &str, version: u32, mut spec: Value| {
        spec["template"] = workload(
            "Always",
            json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}}),
        );
        let pod = &mut spec["template"]["spec"]["template"];
        pod["metadata"]["labels"]["app"] = name.into();
        pod["spec"]["containers"][0]["image"] = format!("kiosk:{version}").into();
        json!({"kind": "FederatedDeployment", "metadata": {"name": name}, "spec": spec})
    };
    let canary = json!({"name": "canary", "clusterSelector": {"matchLabels": {"region": "us"}}});
    let rollout = json!({"stages": [canary, {"name": "rest", "maxParallel": 1}]});
    let choice = json!({"clusterSelector": {}, "maxClusters": 1, "failoverAfter": "1s"});
    let preference = json!({
        "targetKind": "FederatedDeployment", "totalReplicas": total,
        "rebalance": true, "rounding": "Fair", "failoverAfter": "1s",
    });
    [
        deployment(
            "staged",
            version,
            json!({"placement": on(&MEMBERS), "rollout": rollout}),
        ),
        json!({"kind": "ReplicaSchedulingPreference", "metadata": {"name": "split"}, "spec": preference}),
        deployment("split", 0, json!({})),
        deployment("chosen", 0, json!({"placement": choice})),
        deployment("moved", 0, json!({"placement": on(&["ash"])})),
    ]
}
