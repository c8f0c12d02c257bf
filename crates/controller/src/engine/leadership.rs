//! Whether this process is the one that acts: it has the lease, and KubeFed is not running.

use crate::members::Member;
use fedhub_api::KubeFedConfig;
use fedhub_api::keys::CONFIG_NAME;
use fedhub_client::{KubeFedLock, clock};
use fedhub_core::{Kind, kinds};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Engine;
use crate::election::Timing;
use crate::fence::LeaderFence;
use crate::informer::{InformerId, InformerState};
use crate::queue::Priority;

pub(crate) struct Leadership {
    pub(super) fence: LeaderFence,
    /// Tells the election how to campaign, or not to.
    campaign: watch::Sender<Option<Timing>>,
    timing: Option<Timing>,
    /// KubeFed's locks as last seen; `None` until they have been listed.
    locks: Option<Vec<KubeFedLock>>,
    /// Until when KubeFed counts as running.
    pub(super) kubefed_until: Option<Instant>,
    /// Whether the engine has begun to lead.
    pub(super) acting: bool,
}

impl Leadership {
    pub fn new(fence: LeaderFence, campaign: watch::Sender<Option<Timing>>) -> Self {
        Self {
            fence,
            campaign,
            timing: None,
            locks: None,
            kubefed_until: None,
            acting: false,
        }
    }

    pub fn is_kubefed_running(&self) -> bool {
        self.kubefed_until.is_some()
    }
}

fn lock_kinds() -> [Kind; 2] {
    KubeFedLock::RESOURCES.map(|plural| Kind::new("", "v1", "Lock", plural, true))
}

pub(super) fn is_lock_informer(id: &InformerId) -> bool {
    KubeFedLock::RESOURCES.contains(&&*id.resource)
}

impl Engine {
    pub(super) fn watch_kubefed(&mut self) {
        let namespace = self.view.system_namespace.clone();
        for kind in lock_kinds() {
            let id = InformerId::one(&kind, KubeFedLock::NAME);
            self.start_informer(id, &kind, Some(&namespace));
        }
    }

    /// A hub that may not watch the locks has been warned, and goes on without.
    pub(super) fn on_lock_event(&mut self) {
        let mut locks = Vec::new();
        for kind in lock_kinds() {
            if *self
                .informers
                .state(&InformerId::one(&kind, KubeFedLock::NAME))
                == InformerState::Loading
            {
                return;
            }
            let record = self.view.record(&kind, KubeFedLock::NAME);
            let object = record.and_then(|record| record.parse::<serde_json::Value>().ok());
            let annotations = object.map(|mut object| object["metadata"]["annotations"].take());
            let annotations = annotations.and_then(|found| serde_json::from_value(found).ok());
            locks.extend(annotations.as_ref().and_then(KubeFedLock::read));
        }
        let state = &mut self.leadership;
        if state.locks.as_ref() == Some(&locks) {
            return;
        }
        // A renewal that is seen to happen is recent, whatever time it bears.
        let remaining = locks.iter().map(|lock| match state.locks {
            Some(_) => lock.lease(),
            None => lock.lapses_after(clock::now()),
        });
        let until =
            (remaining.max().filter(|time| !time.is_zero())).map(|time| Instant::now() + time);
        if until.is_some() && state.kubefed_until.is_none() {
            tracing::warn!("KubeFed is running, so the hub will not act; see `fedhub migrate`");
        }
        // A lock that is deleted under a running KubeFed is back at its next renewal.
        state.kubefed_until = until.or(state.kubefed_until);
        state.locks = Some(locks);
    }

    /// The election cannot wait for usable settings: it is the leader that records the identity.
    pub(super) fn read_election_timing(&mut self) {
        let config = self.view.record(&kinds::CONFIG, CONFIG_NAME);
        let config = config.and_then(|config| config.parse::<KubeFedConfig>().ok());
        self.leadership.timing = config.map(|KubeFedConfig { spec, .. }| {
            Timing::new(
                spec.lease_duration(),
                spec.renew_deadline(),
                spec.retry_period(),
            )
        });
    }

    pub(super) fn follow_fence(&mut self, now: Instant) {
        let state = &mut self.leadership;
        state.kubefed_until.take_if(|until| *until <= now);

        let yielding = state.locks.is_none() || state.is_kubefed_running();
        state.fence.set_yielding(yielding);
        let timing = state.timing.filter(|_| !yielding);
        (state.campaign).send_if_modified(|told| std::mem::replace(told, timing) != timing);

        let holds = state.fence.holds();
        match (std::mem::replace(&mut state.acting, holds), holds) {
            (true, false) => {
                tracing::info!("standing by");
                self.hand_over_agents();
            }
            (false, true) => {
                tracing::info!("leading");
                self.hand_over_agents();
                self.owners.values_mut().for_each(|owner| owner.take_over());
                self.braking.take_over();
                self.view.restart_autoscalers();
                self.members
                    .by_name
                    .values_mut()
                    .for_each(Member::take_over);
                self.queue.add_all(self.view.object_keys(), Priority::Bulk);
                for kind in [
                    &kinds::CONFIG,
                    &kinds::TYPE_CONFIG,
                    &kinds::CLUSTER,
                    &kinds::PREFERENCE,
                ] {
                    self.queue
                        .add_all(self.view.keys(&kind.resource), Priority::Fresh);
                }
                self.move_edits_ahead();
            }
            _ => {}
        }
    }
}
