//! Running members, and the registry of them.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use dashmap::{DashMap, Entry};
use futures::FutureExt;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{Access, AccessError, Client, Health, HealthReason, ProbeSettings, probe};

/// Between members' first probes. A thousand handshakes at once would outlast the probes' deadline,
/// and sound members would be reported as unreachable.
const STAGGER: Duration = Duration::from_millis(10);

/// One member's client and the task that probes it. Dropping it stops the probes.
#[derive(Debug)]
pub struct Member {
    name: String,
    access: Result<Access, AccessError>,
    settings: watch::Sender<ProbeSettings>,
    health: watch::Sender<Option<Health>>,
    probed: Option<(Client, AbortOnDropHandle<()>)>,
}

impl Member {
    /// Starts probing, or reports at once why there is no way in. Needs a tokio runtime.
    pub fn start(name: &str, access: Result<Access, AccessError>, settings: ProbeSettings) -> Self {
        Self::start_at(name, access, settings, Instant::now())
    }

    fn start_at(
        name: &str,
        access: Result<Access, AccessError>,
        settings: ProbeSettings,
        first_probe: Instant,
    ) -> Self {
        let settings = watch::Sender::new(settings);
        let health = watch::Sender::new(None);
        let probed = match access
            .clone()
            .and_then(|access| Client::for_member(&access))
        {
            Ok(client) => {
                let probing = probe::run(client.clone(), settings.subscribe(), health.clone());
                let probing = tokio::time::sleep_until(first_probe).then(|()| probing);
                let span = tracing::info_span!(parent: None, "probe", cluster = name);
                Some((
                    client,
                    AbortOnDropHandle::new(tokio::spawn(probing.instrument(span))),
                ))
            }
            Err(error) => {
                tracing::warn!(cluster = name, %error, "cluster's configuration is unusable");
                health.send_replace(Some(Health::new(
                    HealthReason::ConfigMalformed,
                    error.to_string(),
                )));
                None
            }
        };
        Self {
            name: name.into(),
            access,
            settings,
            health,
            probed,
        }
    }

    /// The name of its KubeFedCluster.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its client, unless its configuration is unusable.
    pub fn client(&self) -> Option<&Client> {
        self.probed.as_ref().map(|(client, _)| client)
    }

    /// Changes how it is probed, from now on. Counts of results carry over.
    pub fn set_probe_settings(&self, settings: ProbeSettings) {
        if *self.settings.borrow() != settings {
            self.settings.send_replace(settings);
        }
    }

    /// Its health: `None` until the first probe ends. Only a different value is announced.
    pub fn health(&self) -> watch::Receiver<Option<Health>> {
        self.health.subscribe()
    }
}

/// The running members, by name. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Fleet {
    members: Arc<DashMap<String, Arc<Member>>>,
    /// When the latest member was first to be probed.
    last_start: Arc<Mutex<Option<Instant>>>,
}

impl Fleet {
    /// Looks up a member.
    pub fn get(&self, name: &str) -> Option<Arc<Member>> {
        self.members.get(name).map(|member| member.clone())
    }

    /// Forgets a member. Its probes stop when the last handle on it is dropped.
    pub fn remove(&self, name: &str) -> Option<Arc<Member>> {
        self.members.remove(name).map(|(_, member)| member)
    }

    /// Makes the member match its configuration. Returns it if it had to be started, because it is
    /// new or its access changed; whatever used the earlier one must then move to this one.
    pub fn ensure(
        &self,
        name: &str,
        access: Result<Access, AccessError>,
        settings: ProbeSettings,
    ) -> Option<Arc<Member>> {
        match self.members.entry(name.into()) {
            Entry::Occupied(running) if running.get().access == access => {
                running.get().set_probe_settings(settings);
                None
            }
            entry => {
                let member = Member::start_at(name, access, settings, self.next_start());
                Some(entry.insert(Arc::new(member)).clone())
            }
        }
    }

    fn next_start(&self) -> Instant {
        let mut last = self
            .last_start
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let (now, due) = (Instant::now(), last.map(|last| last + STAGGER));
        *last.insert(due.map_or(now, |due| due.max(now)))
    }
}
