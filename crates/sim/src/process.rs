//! The hub's processes: the real controller, election and operations, as `fedhub run` starts them.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::links::ProcessId;
use crate::manifests::SYSTEM;
use crate::transport;
use crate::world::Shared;

/// The flags, which a seed chooses.
#[derive(Clone, Copy, Debug)]
pub struct Flags {
    pub removal_limit: usize,
    pub plan_time: Duration,
    pub large_fleet: usize,
    /// How many requests make members take turns.
    pub most_new_requests: usize,
}

/// Keeps one replica running, as a kubelet does.
pub async fn supervise(world: Shared, flags: Flags) {
    loop {
        let (process, task) = {
            let mut locked = world.lock();
            let process = locked.links.processes.len() + locked.links.ended.len();
            locked.tell(format!("process {process} starts"));
            let span = tracing::info_span!("hub", process);
            let task = tokio::spawn(run(world.clone(), process, flags).instrument(span));
            locked.links.processes.insert(process, task.abort_handle());
            (process, task)
        };
        if let Ok(ended) = task.await {
            let violation = format!("process {process} ended by itself: {ended:?}");
            return world.lock().model.violations.push(violation);
        }
        let most = world.lock().rng.choice([100, 3000, 20_000]).unwrap();
        let pause = world.lock().up_to(most);
        sleep(pause).await;
    }
}

async fn run(
    world: Shared,
    process: ProcessId,
    flags: Flags,
) -> Result<(), fedhub_controller::Error> {
    let (snapshot, snapshots) = tokio::sync::watch::channel(None);
    let options = fedhub_controller::Options {
        access: fedhub_client::Access::anonymous("https://hub").unwrap(),
        network: transport::network(&world, process),
        plan_time: flags.plan_time,
        verifies_skips: true,
        large_fleet: flags.large_fleet,
        most_new_requests: flags.most_new_requests,
        namespace: SYSTEM.to_owned(),
        listener: None,
        tunnel_listener: None,
        pod_name: None,
        plugins: fedhub_client::PluginPolicy::default(),
        leader_elect: true,
        autoscale_period: std::time::Duration::from_secs(2),
        removal_limit: flags.removal_limit,
        deployables: true,
        snapshot,
    };
    let enabled = fedhub_operations::Enabled {
        evacuation_plans: true,
        node_reloads: true,
        cluster_adoptions: true,
    };
    tokio::select! {
        ended = fedhub_controller::run(options, CancellationToken::new()) => ended,
        () = fedhub_operations::run(snapshots, enabled) => Ok(()),
    }
}
