//! A hub and five real members, beside two baselines that have no hub.

use crate::figures::Figure;
use crate::fleet::{EDITS, Fleet, MEMBERS};
use crate::load::{Arrivals, Kind, Way};
use crate::rig::Server;
use crate::usage::{cpu_seconds, peak_mebibytes};

/// What each way is measured on.
struct Times {
    config_maps: Figure,
    edit: Figure,
    deployments: Figure,
}

pub async fn run(objects: usize) {
    let fleet = Fleet::start(objects).await;
    // The hub goes first, since it would act on the objects that the script leaves.
    let hub = with_hub(&fleet).await;
    let scripted = baseline(&fleet, Way::Scripted).await;
    baseline(&fleet, Way::Direct).await;
    (hub.config_maps.times(scripted.config_maps)).judge("hub against scripted: ConfigMaps", 1.1);
    (hub.deployments.times(scripted.deployments)).judge("hub against scripted: Deployments", 1.1);
    (hub.edit.times(scripted.edit)).judge("hub against scripted: one edit", 1.2);
}

async fn baseline(fleet: &Fleet, way: Way) -> Times {
    Times {
        config_maps: fleet.fan_out(way, Kind::ConfigMap).await,
        edit: fleet.usual_latency(way).await,
        deployments: fleet.fan_out(way, Kind::Deployment).await,
    }
}

async fn with_hub(fleet: &Fleet) -> Times {
    let rig = &fleet.rig;
    let hub = rig.run_hub();
    rig.federate_namespace(Way::Hub.name()).await;
    rig.rest().await;
    let before = (cpu_seconds(hub.id()), rig.servers_cpu_seconds());
    let config_maps = fleet.fan_out(Way::Hub, Kind::ConfigMap).await;
    fleet.until_reported().await;
    let own = cpu_seconds(hub.id()) - before.0;
    let servers = rig.servers_cpu_seconds() - before.1;
    Figure::new(own, "s").show("hub: CPU");
    Figure::new(100.0 * own / servers, "%").judge("hub: CPU, of the API servers' and etcd's", 8.0);
    let writes = rig.hub.writes("federatedconfigmaps").await / fleet.objects as f64;
    Figure::new(writes, "").judge("hub: writes for each object", 3.0);

    let edit = fleet.usual_latency(Way::Hub).await;
    let drift = fleet.drift().await.show("hub: drift undone");
    drift.times(edit).judge("hub: drift against one edit", 1.0);
    with_a_frozen_member(fleet).await;
    let filling = while_a_member_is_filled(fleet).await;
    filling
        .times(edit)
        .judge("hub: an edit during a fill against the usual", 3.0);
    let memory = |process| Figure::new(peak_mebibytes(process), "MiB");
    memory(hub.id()).judge("hub: peak memory", 40.0);
    hub.kill();

    let (hub, catching_up) = after_a_restart(fleet).await;
    catching_up
        .times(edit)
        .judge("hub: an edit during a backlog against the usual", 3.0);
    memory(hub.id()).judge("hub: peak memory since the restart", 40.0);
    hub.kill();

    let hub = rig.run_hub();
    Figure::milliseconds(fleet.edit(Way::Hub, 0).await)
        .show("hub: an edit made as the process starts");
    let deployments = fleet.fan_out(Way::Hub, Kind::Deployment).await;
    rig.rest().await;
    memory(hub.id()).show("hub: peak memory with the Deployments too");
    hub.kill();
    Times {
        config_maps,
        edit,
        deployments,
    }
}

async fn with_a_frozen_member(fleet: &Fleet) {
    let fifth = &fleet.members[MEMBERS - 1].cluster;
    let (mut usual, mut frozen) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        usual.push(fleet.burst().await);
        fleet.until_reported().await;
        fifth.freeze().unwrap();
        frozen.push(fleet.burst().await);
        fifth.thaw().unwrap();
        fleet.until_reported().await;
    }
    let usual = Figure::median(usual).show(&format!("hub: {EDITS} edits reach four members"));
    let frozen = Figure::median(frozen).show("hub: the same, with the fifth frozen");
    frozen
        .times(usual)
        .judge("hub: that against none frozen", 1.2);
}

async fn while_a_member_is_filled(fleet: &Fleet) -> Figure {
    let (rig, filled) = (&fleet.rig, Arrivals::default());
    let newcomer = Server::start(&rig.sandbox, "newcomer").await;
    filled.watch(&newcomer).await;
    rig.rest().await;
    let round = Kind::ConfigMap.first_round(Way::Hub);
    filled.time(&round, 1, rig.join_real(&newcomer)).await;
    let latency = fleet
        .latency(Way::Hub, |_| {
            filled.count(&round) + 2 * EDITS < fleet.objects
        })
        .await;
    fleet.until_reported().await;
    rig.unjoin("newcomer").await;
    rig.rest().await;
    latency.show("hub: one edit while a new member is filled")
}

/// Every object but those that are then edited has changed while the hub was away.
async fn after_a_restart(fleet: &Fleet) -> (fedhub_sandbox::Process, Figure) {
    let (round, backlog) = ("backlog", EDITS..fleet.objects);
    let copies = backlog.len() * MEMBERS;
    fleet.edit_all(backlog, round).await;
    let hub = fleet.rig.run_hub();
    let caught_up = fleet.arrivals.time(round, copies, async {});
    let latency = async {
        fleet.arrivals.time(round, 1, async {}).await;
        fleet
            .latency(Way::Hub, |_| fleet.arrivals.count(round) < copies)
            .await
    };
    let (caught_up, latency) = tokio::join!(caught_up, latency);
    Figure::seconds(caught_up).show(&format!("hub: a restart catches up on {copies} copies"));
    fleet.until_reported().await;
    (hub, latency.show("hub: one edit meanwhile"))
}
