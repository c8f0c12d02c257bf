//! The clusters and the hub process that the tests share.

use std::sync::atomic::AtomicBool;
use std::sync::{LazyLock, RwLock};
use std::thread;

use fedhub_sandbox::{ClusterSpec, Login, Sandbox};
use serde_json::{Value, json};

use super::cluster::start_cluster_in;
use super::reset::Baseline;
use super::{Document, Hub, Kube, Object, sandbox, second_sandbox};

/// Probes come fast so that a stopped member is noticed soon, and may take long so that a busy
/// machine is not taken for one.
const HEALTH_CHECK: &str = "
    spec:
      clusterHealthCheck: {period: 500ms, timeout: 20s, failureThreshold: 2, successThreshold: 1}";

const MEMBER_LABELS: [&str; 3] = [
    "{region: eu, ring: early}",
    "{region: us, ring: early}",
    "{region: eu, ring: late}",
];

pub(super) static WORLD: LazyLock<World> = LazyLock::new(|| World::start(sandbox(), [0, 0, 2]));
pub(super) static WORLD_WITH_PODS: LazyLock<World> =
    LazyLock::new(|| World::start(second_sandbox(), [2, 2, 2]));

pub(super) struct World {
    pub hub: Kube,
    pub members: [Kube; 3],
    pub process: Hub,
    pub baseline: Baseline,
    pub turns: RwLock<()>,
    /// Whether clearing up after a test has failed.
    pub spoiled: AtomicBool,
}

impl World {
    fn start(sandbox: &'static Sandbox, [ash, birch, cedar]: [usize; 3]) -> Self {
        let start = |name, nodes| {
            let spec = ClusterSpec::new(name).nodes(nodes);
            let spec = match std::env::var("MEMBER_VERSION") {
                Ok(version) if name != "hub" => spec.version(version),
                _ => spec,
            };
            move || start_cluster_in(sandbox, spec)
        };
        let (hub, members) = thread::scope(|scope| {
            let members = [
                start("ash", ash),
                start("birch", birch),
                start("cedar", cedar),
            ];
            let members = members.map(|member| scope.spawn(member));
            let hub = start("hub", 0)();
            hub.fedhub(&["install"]).success();
            (hub, members.map(|member| member.join().unwrap()))
        });
        let system = hub.system();
        system.speed_up_probes();
        let joined: Vec<_> = std::iter::zip(&members, MEMBER_LABELS)
            .map(|(member, labels)| {
                let cluster = system.join(member.name(), member);
                cluster.patch(json!({ "metadata": { "labels": labels.into_value() } }));
                cluster
            })
            .collect();
        let process = Hub::start(&hub, &[]);
        for cluster in joined {
            cluster.wait_condition("Ready", "True");
        }
        Self {
            baseline: Baseline::of(&hub),
            hub,
            members,
            process,
            turns: RwLock::default(),
            spoiled: AtomicBool::default(),
        }
    }
}

/// For a hub cluster, within its system namespace.
impl Kube {
    /// Gives the KubeFedConfig the shared world's health check.
    #[track_caller]
    pub fn speed_up_probes(&self) {
        self.object("KubeFedConfig", "kubefed").patch(HEALTH_CHECK);
    }

    /// Joins a member, and returns its KubeFedCluster without waiting for it.
    #[track_caller]
    pub fn join(&self, name: &str, member: &Kube) -> Object {
        self.join_with(name, &member.hub_kubeconfig(Login::Token))
    }

    /// Writes a kubeconfig to a Secret, and a KubeFedCluster that uses it. Both get this name.
    #[track_caller]
    pub fn join_with(&self, name: &str, kubeconfig: &Value) -> Object {
        self.apply(json!({
            "kind": "Secret",
            "metadata": { "name": name },
            "stringData": { "kubeconfig": kubeconfig.to_string() },
        }));
        self.apply(json!({
            "kind": "KubeFedCluster",
            "metadata": { "name": name },
            "spec": { "secretRef": { "name": name } },
        }))
    }
}
