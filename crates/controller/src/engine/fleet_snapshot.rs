//! Keeping the controllers beside the hub informed.

use std::sync::Arc;
use std::time::Duration;

use fedhub_api::keys::CONFIG_NAME;
use fedhub_core::kinds;
use tokio::sync::watch;
use tokio::time::Instant;

use super::Engine;
use crate::{FleetSnapshot, MemberSnapshot, Placements};

/// A snapshot has every member, so one for each member's change would cost the square of the fleet.
const INTERVAL_FOR_EACH_MEMBER: Duration = Duration::from_micros(200);

pub(crate) struct Publisher {
    sender: watch::Sender<Option<Arc<FleetSnapshot>>>,
    placements: Placements,
    pub(super) is_stale: bool,
    /// Whether a member has changed in a way that may wait for others' changes.
    pub(super) has_member_news: bool,
    sent_at: Instant,
}

impl Publisher {
    pub fn new(sender: watch::Sender<Option<Arc<FleetSnapshot>>>, placements: Placements) -> Self {
        Self {
            sender,
            placements,
            is_stale: true,
            has_member_news: false,
            sent_at: Instant::now(),
        }
    }
}

impl Engine {
    /// When the next snapshot is to be sent, if one is waiting.
    pub(super) fn snapshot_due_at(&self) -> Option<Instant> {
        let members = self.view.fleet.len().try_into().unwrap_or(u32::MAX);
        (self.snapshot.has_member_news)
            .then(|| self.snapshot.sent_at + INTERVAL_FOR_EACH_MEMBER * members)
    }

    pub(super) fn publish_snapshot(&mut self, now: Instant) {
        if self.snapshot.is_stale || self.snapshot_due_at().is_some_and(|at| at <= now) {
            (self.snapshot.is_stale, self.snapshot.has_member_news) = (true, false);
            self.snapshot.sent_at = now;
        }
        let acts =
            self.leadership.acting && self.sees_configuration() && self.view.settings().is_some();
        let was_acting = self.snapshot.sender.borrow().is_some();
        if (std::mem::take(&mut self.snapshot.is_stale) && acts) || acts != was_acting {
            let snapshot = acts.then(|| Arc::new(self.current_snapshot()));
            self.snapshot.sender.send_replace(snapshot);
        }
    }

    fn current_snapshot(&self) -> FleetSnapshot {
        let is_paused = self.view.is_paused(&kinds::CONFIG, CONFIG_NAME);
        let members = self.view.fleet.iter().map(|(name, cluster)| {
            let member_snapshot = MemberSnapshot {
                cluster: cluster.clone(),
                client: (self.members.by_name.get(name))
                    .and_then(|member| member.client().cloned()),
                access: self.fleet.access(name).cloned(),
                paused: cluster.paused || is_paused,
            };
            (name.clone(), member_snapshot)
        });
        let types = self.view.types().filter(|found| found.idle.is_none());
        FleetSnapshot {
            hub: self.hub.clone(),
            identity: (self.view.settings()).map_or_else(Arc::default, |it| it.identity.clone()),
            system_namespace: self.view.system_namespace.clone(),
            is_namespaced: (self.view.settings()).is_some_and(|found| found.is_namespaced()),
            types: types.cloned().collect(),
            members: members.collect(),
            has_type_configs: self.view.records(&kinds::TYPE_CONFIG).next().is_some(),
            placements: self.snapshot.placements.clone(),
        }
    }
}
