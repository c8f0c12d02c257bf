//! Internal to fedhub: the controllers of ClusterAdoption, NodeReload and EvacuationPlan, and the
//! [`inventory`].
//!
//! They run beside the hub while it leads, with its clients and with watches of their own. Each
//! operation is worked on by a task of its own, so that none can delay another.

mod adoption;
mod driver;
mod evacuation;
pub mod inventory;
mod nodes;
mod reload;
mod report;
mod step_error;
mod store;
mod supervise;
mod triggers;

use std::sync::Arc;

use fedhub_controller::FleetSnapshot;
use tokio::sync::watch;

use crate::supervise::SnapshotReceiver;

/// Which controllers to run.
#[derive(Clone, Copy, Debug)]
pub struct Enabled {
    /// That of EvacuationPlan.
    pub evacuation_plans: bool,
    /// That of NodeReload.
    pub node_reloads: bool,
    /// That of ClusterAdoption.
    pub cluster_adoptions: bool,
}

/// Runs the controllers whenever there is a snapshot, until its sender is dropped.
pub async fn run(snapshot: watch::Receiver<Option<Arc<FleetSnapshot>>>, enabled: Enabled) {
    while_leading(snapshot, move |snapshots| serve(snapshots, enabled)).await;
}

/// Starts `serve` afresh each time that this process begins to lead.
async fn while_leading<F: Future<Output = ()>>(
    mut snapshot: watch::Receiver<Option<Arc<FleetSnapshot>>>,
    serve: impl Fn(SnapshotReceiver) -> F,
) {
    loop {
        let first = snapshot
            .wait_for(Option::is_some)
            .await
            .map(|it| it.clone());
        let Ok(Some(first)) = first else {
            return;
        };
        // The watches depend on the scope, so they start afresh if it changes.
        let is_namespaced = first.is_namespaced;
        let (latest, snapshots) = watch::channel(first);
        let relay = async {
            while snapshot.changed().await.is_ok() {
                match snapshot.borrow_and_update().clone() {
                    Some(next) if next.is_namespaced == is_namespaced => latest.send_replace(next),
                    _ => return,
                };
            }
        };
        tokio::select! {
            () = relay => {}
            () = serve(snapshots) => {}
        }
        if snapshot.has_changed().is_err() {
            return;
        }
    }
}

async fn serve(snapshots: SnapshotReceiver, enabled: Enabled) {
    // A ClusterAdoption is cluster-scoped, so a hub that is confined to a namespace has none.
    let adopts = enabled.cluster_adoptions && !snapshots.borrow().is_namespaced;
    tokio::join!(
        only_if(adopts, adoption::serve(snapshots.clone())),
        only_if(enabled.node_reloads, reload::serve(snapshots.clone())),
        only_if(enabled.evacuation_plans, evacuation::serve(snapshots)),
    );
}

async fn only_if(is_wanted: bool, controller: impl Future<Output = ()>) {
    match is_wanted {
        true => controller.await,
        false => std::future::pending().await,
    }
}
