//! A real hub process and API server, with simulated members.

use std::time::{Duration, Instant};

use crate::load::{Item, Kind, in_parallel};
use crate::rig::{Rig, path, until};
use crate::simulated::Simulated;
use crate::usage::{cpu_seconds, peak_mebibytes};

const IDLE: Duration = Duration::from_secs(20);

pub async fn run(members: usize, objects: usize) {
    let (rig, simulated) = (Rig::start().await, Simulated::start().await);
    in_parallel(members, async |index| {
        let name = format!("m{index:04}");
        rig.join(&name, simulated.kubeconfig(&name)).await;
    })
    .await;
    let hub = rig.run_hub();
    rig.federate_namespace("hub").await;
    println!(
        "{members} simulated members: {:.0} MiB before any object",
        peak_mebibytes(hub.id())
    );

    let object = |index| {
        Item {
            kind: Kind::ConfigMap,
            namespace: "hub",
            index,
            round: "first",
        }
        .federated(&[])
    };
    let (started, cpu, writes) = (Instant::now(), cpu_seconds(hub.id()), simulated.writes());
    in_parallel(objects, async |index| rig.hub.create(&object(index)).await).await;
    until(async || simulated.writes() - writes >= members * objects).await;
    let took = started.elapsed();
    for index in 0..objects {
        until(async || rig.is_propagated(&path(&object(index))).await).await;
    }
    println!(
        "{objects} objects: {} copies written in {took:.1?}, with {:.1} s of CPU, {:.0} MiB at peak and {:.1} hub writes for each",
        simulated.writes() - writes,
        cpu_seconds(hub.id()) - cpu,
        peak_mebibytes(hub.id()),
        rig.hub.writes("federatedconfigmaps").await / objects as f64,
    );

    hub.kill();
    let (hub, started, writes) = (rig.run_hub(), Instant::now(), simulated.writes());
    let share_of_a_core = async |time: Duration| {
        let before = cpu_seconds(hub.id());
        tokio::time::sleep(time).await;
        100.0 * (cpu_seconds(hub.id()) - before) / time.as_secs_f64()
    };
    until(async || share_of_a_core(Duration::from_secs(2)).await < 10.0).await;
    let took = started.elapsed();
    let idle = share_of_a_core(IDLE).await;
    println!(
        "a restart: quiet after {took:.0?}, with {} member writes and {:.0} MiB at peak; idle, {idle:.1}% of a core",
        simulated.writes() - writes,
        peak_mebibytes(hub.id()),
    );
}
