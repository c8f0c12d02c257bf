//! Running members, and the registry of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::HeaderValue;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::client::Limits;
use crate::{Access, AccessError, Client, Health, HealthReason, Network, ProbeSettings, probe};

/// Between members' first probes. A thousand handshakes at once would outlast the probes' deadline,
/// and sound members would be reported as unreachable.
pub(crate) const STAGGER: Duration = Duration::from_millis(10);

/// One member's client and the task that probes it. Dropping it stops the probes.
#[derive(Debug)]
pub struct MemberClient {
    name: String,
    access: Result<Arc<Access>, AccessError>,
    settings: watch::Sender<ProbeSettings>,
    /// The latest token, once the one that the client began with has been replaced.
    token: watch::Sender<Option<HeaderValue>>,
    health: watch::Sender<Option<Health>>,
    probed: Option<(Client, AbortOnDropHandle<()>)>,
}

impl MemberClient {
    /// Starts probing, or reports at once why there is no way in. Needs a tokio runtime.
    pub fn start(name: &str, access: Result<Access, AccessError>, settings: ProbeSettings) -> Self {
        Self::start_at(&Network::Real, name, access, settings, Instant::now())
    }

    fn start_at(
        network: &Network,
        name: &str,
        access: Result<Access, AccessError>,
        settings: ProbeSettings,
        first_probe: Instant,
    ) -> Self {
        let settings = watch::Sender::new(settings);
        let token = watch::Sender::new(None);
        let health = watch::Sender::new(None);
        let probed = match access
            .clone()
            .and_then(|access| Client::with_limits(network, &access, Limits::MEMBER))
        {
            Ok(client) => {
                let registration = access.as_ref().ok().and_then(|it| it.registration.clone());
                let tunnel = access.as_ref().ok().and_then(|it| it.tunnel.clone());
                let probing = probe::run(
                    client.clone(),
                    registration,
                    tunnel.map(|it| it.0),
                    settings.subscribe(),
                    token.subscribe(),
                    health.clone(),
                );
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
            access: access.map(Arc::new),
            settings,
            token,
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

    /// Whether it can carry on under `access`: it is the same, or has only a new token. The client
    /// gets that token once a probe has shown that it leads to the cluster on record.
    fn carries_on_under(&mut self, access: &Result<Access, AccessError>) -> bool {
        if self.access.as_deref() == access.as_ref() {
            return true;
        }
        let (Ok(earlier), Ok(later)) = (&self.access, access) else {
            return false;
        };
        match later.new_token_for(earlier) {
            Some(token) if is_on_record(later) && self.is_ready() => {
                self.token.send_replace(Some(token.clone()));
                self.access = Ok(Arc::new(later.clone()));
                true
            }
            _ => false,
        }
    }

    fn is_ready(&self) -> bool {
        (self.health.borrow().as_ref()).is_some_and(|health| health.ready)
    }

    fn is_at_first_contact(&self) -> bool {
        self.is_ready() && self.access.as_ref().is_ok_and(|it| !is_on_record(it))
    }

    /// Its health: `None` until the first probe ends. Only a different value is announced.
    pub fn health(&self) -> watch::Receiver<Option<Health>> {
        self.health.subscribe()
    }
}

fn is_on_record(access: &Access) -> bool {
    (access.registration.as_ref()).is_some_and(|it| it.uid.is_some())
}

/// The running members, by name.
#[derive(Default)]
pub struct MemberClients {
    network: Network,
    members: BTreeMap<String, MemberClient>,
    /// When the latest member was first to be probed.
    last_start: Option<Instant>,
    /// The same among those whose UID has just been recorded.
    last_restart: Option<Instant>,
}

impl MemberClients {
    /// None yet, on this network.
    pub fn new(network: Network) -> Self {
        Self {
            network,
            ..Self::default()
        }
    }

    /// The way into a member, unless its configuration is unusable.
    pub fn access(&self, name: &str) -> Option<&Arc<Access>> {
        self.members.get(name)?.access.as_ref().ok()
    }

    /// Forgets a member, which stops its probes.
    pub fn remove(&mut self, name: &str) {
        self.members.remove(name);
    }

    /// Makes the member match its configuration. Returns it if it had to be started, because it is
    /// new or more than its token changed; whatever used the earlier one must then move to this one.
    pub fn ensure(
        &mut self,
        name: &str,
        access: Result<Access, AccessError>,
        settings: ProbeSettings,
    ) -> Option<&MemberClient> {
        if let Some(running) = self.members.get_mut(name)
            && running.carries_on_under(&access)
        {
            running.set_probe_settings(settings);
            return None;
        }
        // Recording a new member's UID gives it another client, which should not wait for the first
        // probes of all the others.
        let last = if (self.members.get(name)).is_some_and(MemberClient::is_at_first_contact) {
            &mut self.last_restart
        } else {
            &mut self.last_start
        };
        let now = Instant::now();
        let first_probe = last.map_or(now, |last| now.max(last + STAGGER));
        *last = Some(first_probe);
        let member = MemberClient::start_at(&self.network, name, access, settings, first_probe);
        self.members.insert(name.into(), member);
        self.members.get(name)
    }
}
