//! Keeping a ClusterProfile for each member in one namespace.

mod profile;

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::sync::Arc;

use fedhub_api::KubeFedCluster;
use fedhub_api::keys::{CLUSTER_UID_ANNOTATION, JOINED_FROM_ANNOTATION};
use fedhub_client::api::Api;
use fedhub_controller::{FleetSnapshot, MemberSnapshot};

use self::profile::Publication;
pub(super) use self::profile::is_published_by;
use super::informer::{Informer, Selection};
use super::queue::{Queue, Work};
use super::source::profiles;
use super::write::{Target, Write};
use crate::report;
use crate::supervise::SnapshotReceiver;

pub(super) async fn serve(mut snapshots: SnapshotReceiver, namespace: String) {
    let mut fleet = snapshots.borrow_and_update().clone();
    let mut queue = Queue::new();
    let selection = Selection {
        versions: vec![profiles()],
        namespace: namespace.clone(),
        ..Selection::default()
    };
    let mut publisher = Publisher {
        profiles: Informer::start(&fleet.hub, selection, &queue),
        namespace,
        taken: BTreeSet::new(),
    };
    loop {
        let work = tokio::select! {
            biased;
            Ok(()) = snapshots.changed() => None,
            work = queue.next() => Some(work),
        };
        match work {
            None => {
                let latest = snapshots.borrow_and_update().clone();
                queue.add_names(changed_members(&fleet, &latest));
                fleet = latest;
            }
            Some(Work::Everything) => {
                queue.add_names(fleet.members.keys().map(ToString::to_string).collect());
                queue.add_names(publisher.profiles.names());
            }
            Some(Work::Name(name)) => {
                let has_succeeded = publisher.reconcile(&fleet, &name).await;
                queue.finish(name, has_succeeded);
            }
        }
    }
}

/// The members that have joined, have left, or differ in something that a profile shows.
fn changed_members(before: &FleetSnapshot, after: &FleetSnapshot) -> Vec<String> {
    let mut names = Vec::new();
    for (name, member) in &after.members {
        if !(before.members.get(name)).is_some_and(|earlier| looks_same(earlier, member)) {
            names.push(name.to_string());
        }
    }
    for name in before.members.keys() {
        if !after.members.contains_key(name) {
            names.push(name.to_string());
        }
    }
    names
}

fn looks_same(one: &MemberSnapshot, other: &MemberSnapshot) -> bool {
    let has_same_access =
        one.access.as_ref().map(Arc::as_ptr) == other.access.as_ref().map(Arc::as_ptr);
    let (one, other) = (&one.cluster, &other.cluster);
    has_same_access
        && discriminant(&one.readiness) == discriminant(&other.readiness)
        && one.first_name == other.first_name
        && one.kubernetes_version == other.kubernetes_version
        && one.labels == other.labels
        && [CLUSTER_UID_ANNOTATION, JOINED_FROM_ANNOTATION]
            .into_iter()
            .all(|key| one.annotations.get(key) == other.annotations.get(key))
}

struct Publisher {
    namespace: String,
    profiles: Informer,
    /// The members whose names are known to belong to other managers' profiles.
    taken: BTreeSet<String>,
}

impl Publisher {
    /// Whether it succeeded.
    async fn reconcile(&mut self, fleet: &FleetSnapshot, name: &str) -> bool {
        let Some(stored) = self
            .profiles
            .get(name)
            .filter(|_| self.profiles.is_served())
        else {
            return true;
        };
        let member = fleet.members.get(name);
        let publication = Publication {
            hub: &fleet.identity,
            namespace: &self.namespace,
            member: member.map(|it| &it.cluster),
            access: member.and_then(|it| it.access.as_deref()),
            stored: stored.as_deref(),
        };
        if !publication.is_name_taken() {
            self.taken.remove(name);
        } else if self.taken.insert(name.to_owned()) {
            tracing::warn!(
                cluster = name,
                namespace = self.namespace.as_str(),
                "the member is not published, since another manager's ClusterProfile has its name"
            );
        }
        let Some(write) = publication.next_write(&report::now()) else {
            return true;
        };
        // A consumer may remove what it runs in a cluster whose profile goes, so ask the server too.
        if matches!(write, Write::Delete) {
            let clusters = Api::<KubeFedCluster>::of(&fleet.hub, Some(&*fleet.system_namespace));
            if clusters.exists(name).await != Ok(false) {
                return false;
            }
        }
        let target = Target {
            resource: profiles(),
            namespace: &self.namespace,
            name,
            seen: stored.as_deref().map(|it| &it.meta),
        };
        write.send(&fleet.hub, target).await
    }
}
