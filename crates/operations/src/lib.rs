//! Internal to fedhub: the controllers of ClusterAdoption, NodeReload and EvacuationPlan.
//!
//! They run beside the hub while it leads, with its clients and with watches of their own. Each
//! object is worked on by a task of its own, so that none can delay another.

mod adoption;
mod api;
mod bells;
mod driver;
mod evacuation;
mod mirror;
mod nodes;
mod reload;
mod report;
mod snag;
mod supervise;

use std::sync::Arc;

use fedhub_hub::Outlook;
use tokio::sync::watch;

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

/// The latest outlook, for as long as this process leads.
type Sight = watch::Receiver<Arc<Outlook>>;

/// Runs the controllers whenever there is an outlook, until its sender is dropped.
pub async fn run(mut outlook: watch::Receiver<Option<Arc<Outlook>>>, enabled: Enabled) {
    loop {
        let first = outlook.wait_for(Option::is_some).await.map(|it| it.clone());
        let Ok(Some(first)) = first else {
            return;
        };
        // The watches depend on the scope, so they start afresh if it changes.
        let is_namespaced = first.is_namespaced;
        let (latest, sight) = watch::channel(first);
        let relay = async {
            while outlook.changed().await.is_ok() {
                match outlook.borrow_and_update().clone() {
                    Some(next) if next.is_namespaced == is_namespaced => latest.send_replace(next),
                    _ => return,
                };
            }
        };
        tokio::select! {
            () = relay => {}
            () = serve(sight, enabled) => {}
        }
        if outlook.has_changed().is_err() {
            return;
        }
    }
}

async fn serve(sight: Sight, enabled: Enabled) {
    // A ClusterAdoption is cluster-scoped, so a hub that is confined to a namespace has none.
    let adopts = enabled.cluster_adoptions && !sight.borrow().is_namespaced;
    tokio::join!(
        only_if(adopts, adoption::serve(sight.clone())),
        only_if(enabled.node_reloads, reload::serve(sight.clone())),
        only_if(enabled.evacuation_plans, evacuation::serve(sight)),
    );
}

async fn only_if(is_wanted: bool, controller: impl Future<Output = ()>) {
    match is_wanted {
        true => controller.await,
        false => std::future::pending().await,
    }
}
