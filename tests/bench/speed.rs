//! A hub and five real members, beside two baselines that have no hub.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fedhub_sandbox::{ADMIN, Login};
use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;

use crate::load::{Arrivals, Item, Kind, Way, in_parallel};
use crate::rig::{Rig, Server, until};
use crate::usage::{cpu_seconds, peak_mebibytes, servers_cpu_seconds};

const MEMBERS: usize = 5;
const EDITS: usize = 100;
/// Between single edits, so that each finds the servers at rest.
const GAP: Duration = Duration::from_millis(50);

struct Bench {
    rig: Rig,
    members: Vec<Server>,
    arrivals: Arrivals,
    objects: usize,
    rounds: AtomicUsize,
}

fn namespace(way: Way) -> &'static str {
    match way {
        Way::Hub => "hub",
        Way::Direct => "direct",
        Way::Scripted => "scripted",
    }
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times
        .get(times.len() / 2)
        .map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
}

pub async fn run(objects: usize) {
    let rig = Rig::start().await;
    let names = Vec::from_iter((0..MEMBERS).map(|index| format!("m{index}")));
    let members = join_all(names.iter().map(|name| Server::start(&rig.sandbox, name))).await;
    let bench = Bench {
        rig,
        members,
        arrivals: Arrivals::default(),
        objects,
        rounds: AtomicUsize::new(0),
    };
    for server in bench.members.iter().chain([&bench.rig.hub]) {
        for name in ["warm", "direct", "scripted"] {
            server.create_namespace(name).await;
        }
    }
    for member in &bench.members {
        bench.arrivals.watch(member).await;
        bench.join(member).await;
    }
    for kind in [Kind::ConfigMap, Kind::Deployment] {
        let item = |index| Item {
            kind,
            namespace: "warm",
            index,
            round: "warm",
        };
        in_parallel(objects / 5, async |index| {
            bench.send(item(index), Way::Direct, true).await
        })
        .await;
    }
    // The hub goes first, since it would act on the objects that the script leaves.
    bench.with_hub().await;
    for way in [Way::Scripted, Way::Direct] {
        let name = namespace(way);
        println!(
            "{name}: ConfigMaps fan out in {:.1?}",
            bench.fan_out(way, Kind::ConfigMap).await
        );
        println!(
            "{name}: one edit takes {:.1} ms",
            bench.latency(way, |edits| edits < EDITS).await
        );
        println!(
            "{name}: Deployments fan out in {:.1?}",
            bench.fan_out(way, Kind::Deployment).await
        );
    }
}

impl Bench {
    async fn with_hub(&self) {
        let (rig, hub) = (&self.rig, self.rig.run_hub());
        rig.federate_namespace(namespace(Way::Hub)).await;
        let cpu = || {
            (
                cpu_seconds(hub.id()),
                servers_cpu_seconds(rig.sandbox.folder()),
            )
        };
        let before = cpu();
        println!(
            "hub: ConfigMaps fan out in {:.1?}",
            self.fan_out(Way::Hub, Kind::ConfigMap).await
        );
        self.rest().await;
        let (own, servers) = (cpu().0 - before.0, cpu().1 - before.1);
        println!(
            "hub: {:.2} writes for each object",
            rig.hub.writes("federatedconfigmaps").await / self.objects as f64
        );
        println!(
            "hub: {own:.2} s of CPU, {:.1}% of the servers'",
            100.0 * own / servers
        );
        println!("hub: peak memory {:.1} MiB", peak_mebibytes(hub.id()));
        println!(
            "hub: one edit takes {:.1} ms",
            self.latency(Way::Hub, |edits| edits < EDITS).await
        );
        println!("hub: drift is undone in {:.1} ms", self.drift().await);

        println!(
            "hub: {EDITS} edits reach all five in {:.2?}",
            self.burst(MEMBERS).await
        );
        self.rest().await;
        self.members[MEMBERS - 1].cluster.freeze().unwrap();
        println!(
            "hub: and reach four, with the fifth frozen, in {:.2?}",
            self.burst(MEMBERS - 1).await
        );
        self.members[MEMBERS - 1].cluster.thaw().unwrap();
        self.rest().await;

        let (newcomer, filled) = (
            Server::start(&rig.sandbox, "newcomer").await,
            Arrivals::default(),
        );
        filled.watch(&newcomer).await;
        self.join(&newcomer).await;
        let is_filling = |_| filled.count("ConfigMap-hub") + 2 * EDITS < self.objects;
        println!(
            "hub: while a new member is filled, one edit takes {:.1} ms",
            self.latency(Way::Hub, is_filling).await
        );
        self.rest().await;
        rig.hub.client.delete("/apis/core.kubefed.io/v1beta1/namespaces/kube-federation-system/kubefedclusters/newcomer", b"{}".into()).await.unwrap();
        self.rest().await;

        hub.kill();
        let hub = rig.run_hub();
        println!(
            "hub: the first edit after a restart takes {:.0} ms",
            self.latency(Way::Hub, |edits| edits < 1).await
        );
        println!(
            "hub: and the next ten {:.1} ms",
            self.latency(Way::Hub, |edits| edits < 10).await
        );
        self.rest().await;
        println!(
            "hub: Deployments fan out in {:.1?}",
            self.fan_out(Way::Hub, Kind::Deployment).await
        );
        self.rest().await;
        hub.kill();
    }

    async fn join(&self, member: &Server) {
        let kubeconfig = member
            .cluster
            .access()
            .kubeconfig(ADMIN, Login::Token)
            .unwrap();
        self.rig.join(member.cluster.name(), kubeconfig).await;
    }

    async fn send(&self, item: Item<'_>, way: Way, is_new: bool) {
        item.send(way, is_new, &self.rig.hub, &self.members).await;
    }

    fn next_round(&self) -> String {
        format!("round-{}", self.rounds.fetch_add(1, Ordering::Relaxed))
    }

    /// Waits until the servers use under a fifth of a core.
    async fn rest(&self) {
        until(async || {
            let before = servers_cpu_seconds(self.rig.sandbox.folder());
            tokio::time::sleep(Duration::from_secs(2)).await;
            servers_cpu_seconds(self.rig.sandbox.folder()) - before < 0.4
        })
        .await;
    }

    async fn fan_out(&self, way: Way, kind: Kind) -> Duration {
        self.rest().await;
        let name = if kind == Kind::ConfigMap {
            "ConfigMap"
        } else {
            "Deployment"
        };
        let (namespace, round) = (namespace(way), &format!("{name}-{}", namespace(way)));
        let work = in_parallel(self.objects, async |index| {
            self.send(
                Item {
                    kind,
                    namespace,
                    index,
                    round,
                },
                way,
                true,
            )
            .await
        });
        self.arrivals
            .time(round, self.objects * MEMBERS, work)
            .await
    }

    fn config_map<'a>(&self, way: Way, index: usize, round: &'a str) -> Item<'a> {
        Item {
            kind: Kind::ConfigMap,
            namespace: namespace(way),
            index: index % EDITS.min(self.objects),
            round,
        }
    }

    /// The median time for one edit to reach all five, over as many as `goes_on` allows.
    async fn latency(&self, way: Way, goes_on: impl Fn(usize) -> bool) -> f64 {
        let mut times = Vec::new();
        while goes_on(times.len()) {
            let round = self.next_round();
            let edit = self.send(self.config_map(way, times.len(), &round), way, false);
            times.push(self.arrivals.time(&round, MEMBERS, edit).await);
            tokio::time::sleep(GAP).await;
        }
        median_ms(times)
    }

    async fn drift(&self) -> f64 {
        // The other clients write as the hub's field manager, whose changes are no drift.
        let client = self.members[0].cluster.access().client(ADMIN).unwrap();
        let copies = Api::<ConfigMap>::namespaced(client, namespace(Way::Hub));
        let mut times = Vec::new();
        for index in (0..self.objects)
            .rev()
            .take(EDITS.min(self.objects - EDITS))
        {
            let item = Item {
                index,
                ..self.config_map(Way::Hub, 0, "ConfigMap-hub")
            };
            let (name, patch) = (
                format!("item-{index}"),
                json!({"metadata": {"labels": {"round": "drift"}}}),
            );
            let edit = async {
                copies
                    .patch(&name, &PatchParams::default(), &Patch::Merge(patch))
                    .await
                    .unwrap();
            };
            times.push(self.arrivals.time(item.round, 1, edit).await);
            tokio::time::sleep(GAP).await;
        }
        median_ms(times)
    }

    async fn burst(&self, members: usize) -> Duration {
        let round = &self.next_round();
        let edits = in_parallel(EDITS, async |index| {
            self.send(self.config_map(Way::Hub, index, round), Way::Hub, false)
                .await
        });
        self.arrivals.time(round, EDITS * members, edits).await
    }
}
