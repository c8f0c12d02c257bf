//! What the hub shares with the controllers that run beside it.

use std::collections::BTreeMap;
use std::sync::Arc;

use fedhub_client::{Access, Client};
use fedhub_core::{Cluster, FederatedType, Name};
use tokio::sync::oneshot;

use crate::http::{PlacementQuestion, Question, Questions};

/// The hub's knowledge of its fleet, while it is the one that acts.
pub struct FleetSnapshot {
    /// The hub's own API server. Like the members' clients, it sends no write without the lease.
    pub hub: Client,
    /// The name that marks what this hub writes.
    pub identity: Name,
    /// The namespace that holds the hub's configuration.
    pub system_namespace: Name,
    /// Whether the hub works in that namespace only.
    pub is_namespaced: bool,
    /// The types that are propagated.
    pub types: Vec<Arc<FederatedType>>,
    /// The registered members, by name.
    pub members: BTreeMap<Name, MemberSnapshot>,
    /// Whether there is any FederatedTypeConfig. `fedhub uninstall` leaves none.
    pub has_type_configs: bool,
    /// Where namespaces are placed.
    pub placements: Placements,
}

/// Asks the engine each time, so that an answer is never older than the hub's own view.
#[derive(Clone)]
pub struct Placements(pub(crate) Questions);

impl Placements {
    /// Each namespace with each member that it is placed in, within those that are named. `None` if
    /// the engine has stopped.
    pub async fn find(
        &self,
        namespace: Option<&str>,
        cluster: Option<&str>,
    ) -> Option<Vec<(Name, Name)>> {
        let (reply, answer) = oneshot::channel();
        let question = Question::Placements(PlacementQuestion {
            namespace: namespace.map(Name::from),
            cluster: cluster.map(Name::from),
            reply,
        });
        self.0.send(question).await.ok()?;
        answer.await.ok()
    }
}

/// One member.
#[derive(Clone)]
pub struct MemberSnapshot {
    /// What decisions know of it.
    pub cluster: Cluster,
    /// The way in, while it is ready. New credentials make a new client.
    pub client: Option<Client>,
    /// The address and credentials that its probes use.
    pub access: Option<Arc<Access>>,
    /// Whether it or the whole hub is paused, so that nothing may be written to it.
    pub paused: bool,
}
