//! Federated Deployments, and what the members make of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, WatchEvent};
use tokio_util::task::AbortOnDropHandle;

use super::deployment;
use crate::harness::*;

/// A FederatedDeployment of two replicas, with `pod` merged into its Pod's spec.
pub fn workload(t: &Test, name: &str, placement: &str, pod: Value) -> Object {
    let mut spec = deployment(name, 2);
    for (field, value) in pod.as_object().unwrap() {
        spec["template"]["spec"][field] = value.clone();
    }
    let spec = json!({"placement": placement.into_value(), "template": {"spec": spec}});
    t.hub
        .apply(json!({"kind": "FederatedDeployment", "metadata": {"name": name}, "spec": spec}))
}

/// Waits until ash, birch and cedar have exactly these replicas, all ready, or no copy.
#[track_caller]
pub fn replicas(t: &Test, name: &str, expected: [Option<i64>; 3]) {
    let counts = |copy: Value| {
        [&copy["spec"]["replicas"], &copy["status"]["readyReplicas"]]
            .map(|it| it.as_i64().unwrap_or(0))
    };
    let look = || {
        t.members()
            .map(|member| member.object("Deployment", name).find().map(counts))
    };
    let expected = expected.map(|count| count.map(|count| [count; 2]));
    eventually(&format!("{name} to have {expected:?}"), look, |seen| {
        *seen == expected
    });
    let object = t.hub.object("FederatedDeployment", name);
    object.wait(|it| {
        condition(it, "Ready")["status"] == "True"
            && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    });
}

/// The moves in a workload's annotation, like `ash>birch`.
pub fn moves_of(workload: &Object) -> Vec<String> {
    let object = workload.get();
    let text = object["metadata"]["annotations"]["fedhub.io/moves"].as_str();
    let moves: Vec<Value> = serde_json::from_str(text.unwrap_or("[]")).unwrap();
    let name = |it: &Value| it.as_str().unwrap().to_owned();
    moves
        .iter()
        .map(|it| format!("{}>{}", name(&it["from"]), name(&it["to"])))
        .collect()
}

/// Every change to the Pods of the test's namespace, in all members.
pub struct PodHistory {
    members: [Kube; 3],
    before: Vec<Value>,
    /// Each Pod as it became, by resourceVersion. The sandbox has one etcd for all its clusters, so
    /// that is the order in which things happened.
    changes: Arc<Mutex<BTreeMap<u64, Value>>>,
    _watches: Vec<AbortOnDropHandle<()>>,
}

impl PodHistory {
    pub fn start(t: &Test) -> Self {
        let (mut before, mut watches) = (Vec::new(), Vec::new());
        let changes = Arc::<Mutex<BTreeMap<_, _>>>::default();
        for member in t.members() {
            let (pods, changes) = (
                Api::<Pod>::namespaced(member.client.clone(), &t.ns),
                changes.clone(),
            );
            block_on(async {
                let list = pods.list(&Default::default()).await.unwrap();
                before.extend(list.items.iter().map(|pod| json!(pod)));
                let version = list.metadata.resource_version.unwrap();
                let mut events = pods
                    .watch(&Default::default(), &version)
                    .await
                    .unwrap()
                    .boxed();
                watches.push(AbortOnDropHandle::new(tokio::spawn(async move {
                    while let Some(event) = events.try_next().await.unwrap() {
                        let mut pod = match event {
                            WatchEvent::Added(pod) | WatchEvent::Modified(pod) => pod,
                            WatchEvent::Deleted(pod) => Pod {
                                status: None,
                                ..pod
                            },
                            _ => continue,
                        };
                        let version = pod.metadata.resource_version.take().unwrap();
                        changes
                            .lock()
                            .unwrap()
                            .insert(version.parse().unwrap(), json!(pod));
                    }
                })));
            });
        }
        Self {
            members: t.members().map(Kube::clone),
            before,
            changes,
            _watches: watches,
        }
    }

    /// The fewest Pods of a workload that were ready at any one time, in all members together.
    #[track_caller]
    pub fn fewest_ready(&self, app: &str) -> usize {
        let replay = || {
            let mut ready = serving(&self.before, app);
            let mut fewest = ready.len();
            for pod in self.changes.lock().unwrap().values() {
                ready.retain(|uid| *uid != pod["metadata"]["uid"]);
                ready.extend(serving(std::slice::from_ref(pod), app));
                fewest = fewest.min(ready.len());
            }
            let now = serving(
                &self.members.each_ref().map(|it| it.list("Pod")).concat(),
                app,
            );
            (now.len() == ready.len() && now.iter().all(|uid| ready.contains(uid)))
                .then_some(fewest)
        };
        eventually_some("the watches to catch up", replay)
    }
}

/// The UIDs of the workload's Pods that are ready and staying.
fn serving(pods: &[Value], app: &str) -> Vec<Value> {
    let serves = |pod: &&Value| {
        pod["metadata"]["labels"]["app"] == app
            && pod["metadata"]["deletionTimestamp"].is_null()
            && condition(pod, "Ready")["status"] == "True"
    };
    pods.iter()
        .filter(serves)
        .map(|pod| pod["metadata"]["uid"].clone())
        .collect()
}
