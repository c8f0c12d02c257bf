//! Members: joining them to the fleet, and following their health.

use std::collections::BTreeSet;
use std::time::Duration;

use fedhub_api::keys::TUNNEL_SECRET;
use fedhub_api::{ClusterCapacity, KubeFedCluster};
use fedhub_client::{AccessError, Health, MemberClient, ProbeSettings, clock};
use fedhub_core::{Cluster, Name, Outage, Readiness, Settings, View, kinds, whole_seconds};
use futures::Stream;
use tokio::time::Instant;

use super::Engine;
use crate::inbox::Message;
use crate::queue::Priority;
use crate::reconcile_queue::Topic;

/// The largest fleet in docs/performance.md.
const MOST_MEMBERS_TESTED: usize = 5000;

#[derive(Default)]
pub(super) struct ClusterState {
    pub secret: String,
    pub is_tunnelled: bool,
    pub identity: super::identities::Identity,
    /// When its client was made, until its first probe has ended.
    connected_at: Option<Instant>,
    pub renewal: super::tokens::RenewalState,
    /// The stray count that was last sent.
    pub strays_sent: Option<i64>,
    /// The same for the capacity and the count of held removals.
    pub extras_sent: (Option<ClusterCapacity>, Option<i64>),
    /// The same for the cluster's UID.
    pub uid_sent: Option<String>,
    pub survey: super::surveys::Survey,
}

fn probe_settings(settings: &Settings) -> ProbeSettings {
    ProbeSettings {
        period: settings.spec.probe_period(),
        timeout: settings.spec.probe_timeout(),
        failure_threshold: settings.spec.failure_threshold(),
        success_threshold: settings.spec.success_threshold(),
    }
}

impl Engine {
    pub(super) fn sync_clusters(&mut self) {
        let stored = self
            .view
            .keys(&kinds::CLUSTER.resource)
            .map(|key| &key.name);
        let names: BTreeSet<_> = stored.chain(self.clusters.keys()).cloned().collect();
        self.read_tunnel_key();
        self.reconnect(&names);
        self.warn_of_fleet_size();
    }

    pub(super) fn reconnect<'a>(&mut self, names: impl IntoIterator<Item = &'a Name>) {
        names.into_iter().for_each(|name| self.connect(name));
        self.assess_outages();
    }

    pub(super) fn sync_cluster(&mut self, name: &Name) {
        let uid = |view: &View| view.fleet.get(name).map(|it| it.uid.clone());
        let before = uid(&self.view);
        self.connect(name);
        self.assess_outages();
        if uid(&self.view) == before {
            return self.note_member_change(name);
        }
        // Statuses say which of the names in a spec no member has.
        self.queue.add_all(self.view.object_keys(), Priority::Bulk);
        self.warn_of_fleet_size();
    }

    pub(super) fn note_member_change(&mut self, name: &Name) {
        for key in self.view.object_keys() {
            self.queue.add_for_member(key, name);
        }
    }

    fn warn_of_fleet_size(&mut self) {
        let members = self.view.fleet.len();
        let is_beyond = members > MOST_MEMBERS_TESTED;
        if !std::mem::replace(&mut self.is_beyond_tests, is_beyond) && is_beyond {
            tracing::warn!(
                members,
                "the hub has more members than the {MOST_MEMBERS_TESTED} that it is known to \
                 serve; consider a hub for each region"
            );
        }
    }

    pub(super) fn on_secret_change(&mut self, secret: &str) {
        if secret == TUNNEL_SECRET {
            self.read_tunnel_key();
        }
        let users = (self.clusters.iter()).filter(|(_, state)| state.secret == secret);
        for name in users.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.sync_cluster(&name);
        }
    }

    /// Makes the fleet's entry for `name` match its KubeFedCluster and Secret.
    fn connect(&mut self, name: &Name) {
        let was_paused = self.view.fleet.get(name).map(|it| it.paused);
        let earlier_uids = self.cluster_uids_of(name);
        self.update_member(name);
        self.assign_names(name, earlier_uids);
        let is_paused = self.view.fleet.get(name).map(|it| it.paused);
        // Operations have to hear at once of a pause, and of a member that has left.
        if was_paused.is_some() && is_paused != was_paused {
            self.snapshot.is_stale = true;
        } else {
            self.snapshot.has_member_news = true;
        }
    }

    fn update_member(&mut self, name: &Name) {
        let record = self.view.record(&kinds::CLUSTER, name);
        let Some((record, settings)) = record.zip(self.view.settings()) else {
            self.metrics.forget_cluster(name);
            self.tunnels.iter().for_each(|tunnels| tunnels.forget(name));
            self.fleet.remove(name);
            self.clusters.remove(name);
            self.view.fleet.remove(name);
            self.members.by_name.shift_remove(name);
            return self.drop_watches_without_client(name);
        };
        let parsed = (record.parse::<KubeFedCluster>())
            .map_err(|error| AccessError::new(format!("the KubeFedCluster is invalid: {error}")));
        let access = match &parsed {
            Ok(cluster) => self.access(cluster),
            Err(error) => {
                self.tunnels.iter().for_each(|tunnels| tunnels.forget(name));
                Some(Err(error.clone()))
            }
        };
        let state = self.clusters.entry(name.clone()).or_default();
        state.secret.clear();
        if let Ok(cluster) = parsed {
            state.identity.read(&cluster);
            state.is_tunnelled = cluster.spec.is_tunnelled();
            state.secret = cluster.spec.secret_ref.name;
        }
        let member = self.members.ensure(name);
        if access.is_none() {
            self.fleet.remove(name);
            state.identity.contact = None;
            member.disconnect();
        }
        if let Some(access) = access
            && let Some(connection) = self.fleet.ensure(name, access, probe_settings(settings))
        {
            state.connected_at = Some(Instant::now());
            state.identity.contact = None;
            if let Some(client) = connection.client() {
                let writes = state.identity.writes.clone();
                client.set_monitor(self.metrics.monitor(name, &self.leadership.fence, writes));
            }
            let probes = self.inbox.subscribe(health_events(name, connection));
            member.connect(connection.client().cloned(), probes);
        }
        let mut cluster = record.cluster();
        // What this process has seen is newer than what has been written.
        if let Some(known) = self.view.fleet.get_mut(name) {
            if self.leadership.acting || known.room.is_listed() {
                (cluster.capacity, cluster.room) =
                    (known.capacity, std::mem::take(&mut known.room));
            }
            if known.readiness != Readiness::Unknown {
                cluster.down_since = known.down_since;
            }
        }
        follow(&mut cluster, member.health.as_ref());
        self.view.fleet.insert(name.clone(), cluster);
        self.drop_watches_without_client(name);
        self.queue.add(
            &self.view.record_key(&kinds::CLUSTER, name),
            Priority::Fresh,
        );
    }

    pub(super) fn on_health(&mut self, name: &Name, health: Health) {
        let Some(health) = self.vet_health(name, health) else {
            return;
        };
        let (Some(member), Some(cluster)) = (
            self.members.by_name.get_mut(name),
            self.view.fleet.get_mut(name),
        ) else {
            return;
        };
        if let Some(at) = (self.clusters.get_mut(name)).and_then(|state| state.connected_at.take())
        {
            (self.metrics.connection_duration).observe(at.elapsed().as_secs_f64());
        }
        let before = cluster.clone();
        follow(cluster, Some(&health));
        member.health = Some(health);
        self.snapshot.has_member_news = true;
        if *cluster != before {
            self.assess_outages();
            self.restart_discovery();
            self.queue.notify_for_member(Topic::Health(None), name);
            (self.queue).notify_for_member(Topic::Health(Some(name)), name);
        }
        let key = self.view.record_key(&kinds::CLUSTER, name);
        self.queue.add(&key, Priority::Fresh);
        self.watch_members(Some(name));
        self.drop_watches_without_client(name);
    }

    fn assess_outages(&mut self) {
        let probes = self.view.settings().map(probe_settings);
        let round = probes.map_or(Duration::ZERO, |it| it.period.saturating_add(it.timeout));
        let suspects = |view: &View| {
            let suspects = view
                .fleet
                .values()
                .filter(|it| it.outage == Some(Outage::Suspect));
            BTreeSet::from_iter(suspects.map(|it| view.record_key(&kinds::CLUSTER, &it.name)))
        };
        let before = suspects(&self.view);
        self.outages
            .assess(&mut self.view.fleet, round, clock::now());
        let after = suspects(&self.view);
        if before.is_empty() && !after.is_empty() {
            tracing::warn!(
                "most members went down together, so nothing fails over; see `fedhub failover`"
            );
        }
        self.queue
            .add_all(before.symmetric_difference(&after), Priority::Fresh);
    }

    /// How long a member's broken watch is left for its probes to explain.
    pub(super) fn watch_timeout(&self) -> Duration {
        self.view.settings().map_or(Duration::ZERO, |settings| {
            let probes = probe_settings(settings);
            let one = probes.period.saturating_add(probes.timeout);
            one.saturating_mul(probes.failure_threshold.saturating_add(1))
        })
    }
}

fn health_events(name: &Name, member: &MemberClient) -> impl Stream<Item = Message> + use<> {
    let mut probes = member.health();
    probes.mark_changed();
    futures::stream::unfold((name.clone(), probes), async |(name, mut probes)| {
        loop {
            probes.changed().await.ok()?;
            let health = probes.borrow_and_update().clone();
            if let Some(health) = health {
                return Some((Message::Health(name.clone(), health), (name, probes)));
            }
        }
    })
}

/// Tells the planner what the probes have found.
fn follow(cluster: &mut Cluster, health: Option<&Health>) {
    cluster.readiness = match health {
        None => Readiness::Unknown,
        Some(health) if health.ready => Readiness::Ready,
        Some(health) => Readiness::NotReady(health.message.clone()),
    };
    cluster.down_since = match cluster.readiness {
        Readiness::Unknown => cluster.down_since,
        Readiness::Ready => None,
        // Whole seconds, so that it is no later than the transition time that is then written.
        Readiness::NotReady(_) => (cluster.down_since).or(Some(whole_seconds(clock::now()))),
    };
    if let Some(version) = health.and_then(|health| health.kubernetes_version.clone()) {
        cluster.kubernetes_version = Some(version);
    }
}
