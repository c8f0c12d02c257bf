//! A KubeFedCluster's status: its health, its room, its strays, and what is held.

use std::time::Duration;

use fedhub_api::keys::CONFIG_NAME;
use fedhub_api::{ClusterCondition, FAILOVER_SUSPENDED, KubeFedClusterStatus, REMOVALS_HELD};
use fedhub_client::{Health, HealthReason, clock};
use fedhub_core::{Nodes, ObjectKey, Outage, kinds};
use serde::Deserialize;
use tokio::time::Instant;

use super::Engine;
use crate::event::Event;
use crate::queue::Priority;
use crate::report::HubWrite;

/// How often a probe that changes nothing is written.
const HEARTBEAT: Duration = Duration::from_secs(60);
/// Strays are counted this long after the first sign of one, so that a burst is one write.
const RECOUNT_DELAY: Duration = Duration::from_millis(200);

const PAUSED: &str = "Paused";

#[derive(Default, Deserialize)]
struct Stored {
    status: KubeFedClusterStatus,
}

impl Engine {
    pub(super) fn recount_strays(&mut self, cluster: &str) {
        let key = self.view.record_key(&kinds::CLUSTER, cluster);
        self.queue.add_at(&key, Instant::now() + RECOUNT_DELAY);
    }

    /// Whether the cluster is paused and has no write under way any more.
    fn is_at_rest(&self, cluster: &str) -> bool {
        let member = self.members.by_name.get(cluster);
        member.is_some_and(|member| !member.is_writing())
            && (self.view.is_paused(&kinds::CLUSTER, cluster)
                || self.view.is_paused(&kinds::CONFIG, CONFIG_NAME))
    }

    pub(super) fn acknowledge_pause(&mut self, cluster: &str) {
        if self.is_at_rest(cluster) {
            self.queue.add(
                &self.view.record_key(&kinds::CLUSTER, cluster),
                Priority::Fresh,
            );
        }
    }

    pub(super) fn reconcile_cluster(&mut self, key: &ObjectKey, now: Instant) -> Option<HubWrite> {
        if let Some(write) = self.record_cluster(&key.name) {
            return Some(write);
        }
        let record = self.view.record(&kinds::CLUSTER, &key.name)?;
        let member = self.members.by_name.get(&key.name)?;
        let health = &self.shown_health(&key.name)?;
        let Stored { status: stored } = record.parse().unwrap_or_default();

        let is_wanted = |copy: &ObjectKey| !self.owner_index.owners(copy).is_empty();
        let strays = member.strays(&self.view.settings()?.identity, is_wanted);
        let mut status = KubeFedClusterStatus::default();
        status.conditions = health.conditions(&stored.conditions, clock::now());
        let cluster_facts = self.view.fleet.get(&key.name)?;
        status.capacity = cluster_facts.capacity;
        status.extended_resources = cluster_facts
            .room
            .nodes()
            .map(Nodes::extended_resources)
            .unwrap_or_default();
        status.held_removals = match self.braking.is_restored {
            true => (self.braking.brake.held().get(&key.name)).and_then(|it| (*it).try_into().ok()),
            false => stored
                .condition(REMOVALS_HELD)
                .map(|_| stored.held_removals.unwrap_or(1)),
        };
        let (name, is_suspect) = (&key.name, cluster_facts.outage == Some(Outage::Suspect));
        let flags = [
            (PAUSED, self.is_at_rest(name).then(|| "the hub is writing nothing to this cluster".to_owned())),
            (REMOVALS_HELD, status.held_removals.map(|_| {
                format!("removals that nobody asked for are held; undo the change, or see `fedhub approve {name} --dry-run`")
            })),
            (FAILOVER_SUSPENDED, is_suspect.then(|| {
                format!("most members went down together, so the fault may be the hub's and nothing moves; `fedhub failover {name}` overrides that")
            })),
        ];
        let raised = flags
            .into_iter()
            .filter_map(|(type_, it)| flag(type_, it?, &stored, &status));
        let raised: Vec<_> = raised.collect();
        let is_news =
            |it: &&ClusterCondition| it.type_ != PAUSED && stored.condition(&it.type_).is_none();
        let warnings = raised.iter().filter(is_news);
        let warnings =
            warnings.map(|it| Event::warning(&it.type_, it.message.as_deref().unwrap_or_default()));
        let events = Vec::from_iter(transition(&stored, health).into_iter().chain(warnings));
        status.conditions.extend(raised);
        status.kubernetes_version = (self.view.fleet.get(&key.name)?.kubernetes_version).clone();
        (status.region, status.zones) = (health.region.clone(), health.zones.clone());
        status.stray_copies = match strays {
            Some(count) => i64::try_from(count).ok().filter(|count| *count > 0),
            None => stored.stray_copies,
        };

        // KubeFed's CRD drops the counts, so those that have been sent are taken as stored.
        let state = self.clusters.get_mut(&key.name)?;
        status.cluster_uid.clone_from(&state.identity.uid);
        let mut expected = stored.clone();
        expected.cluster_uid = stored.cluster_uid.clone().or(state.uid_sent.clone());
        expected.stray_copies = stored.stray_copies.or(state.strays_sent);
        expected.capacity = stored.capacity.or(state.extras_sent.0);
        if stored.extended_resources.is_empty() && state.extras_sent.0 == status.capacity {
            expected
                .extended_resources
                .clone_from(&status.extended_resources);
        }
        expected.held_removals = stored.held_removals.or(state.extras_sent.1);
        let written_at =
            (stored.conditions.first()).and_then(|first| first.last_probe_time.clone());
        let age = written_at.map(|at| clock::now().duration_since(at.0).unsigned_abs());
        let mut current = status.clone();
        if state.survey.was_asked_for {
            [&mut expected, &mut current]
                .into_iter()
                .for_each(forget_what_is_free);
        }
        let is_same = timeless(expected) == timeless(current);
        if let Some(age) = age.filter(|age| is_same && *age < HEARTBEAT) {
            self.queue.add_at(key, now + (HEARTBEAT - age));
            return None;
        }
        state.strays_sent = status.stray_copies;
        state.uid_sent.clone_from(&status.cluster_uid);
        state.extras_sent = (status.capacity, status.held_removals);
        Some(HubWrite::status(
            &kinds::CLUSTER,
            &record.meta,
            status,
            events,
        ))
    }
}

/// A condition that is there only while it is true.
fn flag(
    type_: &str,
    message: String,
    stored: &KubeFedClusterStatus,
    probed: &KubeFedClusterStatus,
) -> Option<ClusterCondition> {
    let mut condition = probed.conditions.first()?.clone();
    condition.type_ = type_.to_owned();
    condition.status = "True".to_owned();
    condition.reason = Some(type_.to_owned());
    condition.message = Some(message);
    condition.last_transition_time = (stored.condition(type_))
        .and_then(|earlier| earlier.last_transition_time.clone())
        .or(condition.last_probe_time.clone());
    Some(condition)
}

fn forget_what_is_free(status: &mut KubeFedClusterStatus) {
    if let Some(capacity) = &mut status.capacity {
        (capacity.free_cpu_millis, capacity.free_memory_bytes) = (0, 0);
    }
    status
        .extended_resources
        .values_mut()
        .for_each(|it| it.free = 0);
}

fn timeless(mut status: KubeFedClusterStatus) -> KubeFedClusterStatus {
    for condition in &mut status.conditions {
        condition.last_probe_time = None;
    }
    status
}

/// The event for a new kind of failure, or for a recovery.
fn transition(stored: &KubeFedClusterStatus, health: &Health) -> Option<Event> {
    let before = stored.condition("Ready");
    if before.is_some_and(|before| before.reason == Some(health.reason.to_string())) {
        return None;
    }
    let message = &health.message;
    match health.reason {
        HealthReason::Ready => before.map(|_| Event::normal("ClusterReady", message)),
        HealthReason::ConfigMalformed => Some(Event::warning("MalformedClusterConfig", message)),
        HealthReason::IdentityMismatch | HealthReason::AlreadyJoined => {
            Some(Event::warning(health.reason.to_string(), message))
        }
        _ => Some(Event::warning("RetrievingClusterHealthFailed", message)),
    }
}
