//! The KubeFedConfig, the hub's identity, and whether the hub is ready.

use std::sync::LazyLock;
use std::time::Duration;

use fedhub_api::keys::{CONFIG_NAME, HUB_ANNOTATION};
use fedhub_fleet::ApiError;
use fedhub_plan::{Kind, Name};
use fedhub_view::{Meta, kinds};
use tokio::time::Instant;

use super::Engine;
use crate::feed::{FeedId, FeedState};
use crate::http::Readiness;
use crate::inbox::Event;
use crate::paths;
use crate::queue::Priority;
use crate::report::HubWrite;

const IDENTITY_RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct ConfigState {
    /// Why the KubeFedConfig is unusable.
    problem: Option<String>,
    /// The identity to record if the KubeFedConfig lacks one or loses it.
    identity: Option<Name>,
    seeking_identity: bool,
    logged: Option<Readiness>,
}

static CONFIGURATION_FEEDS: LazyLock<[(FeedId, &Kind); 4]> = LazyLock::new(|| {
    let all = |kind| (FeedId::all(kind), kind);
    [
        (FeedId::one(&kinds::CONFIG, CONFIG_NAME), &*kinds::CONFIG),
        all(&*kinds::CLUSTER),
        all(&*kinds::TYPE_CONFIG),
        all(&*kinds::SECRET),
    ]
});

impl Engine {
    pub(super) fn watch_configuration(&mut self) {
        let namespace = Some(&*self.view.system_namespace);
        for (id, kind) in &*CONFIGURATION_FEEDS {
            (self.feeds).start(id.clone(), kind, namespace, &self.hub, &mut self.inbox);
        }
    }

    /// While this is false the hub may be missing a pause, so it starts nothing.
    pub(super) fn sees_configuration(&self) -> bool {
        (CONFIGURATION_FEEDS.iter()).all(|(id, _)| *self.feeds.state(id) == FeedState::Current)
    }

    pub(super) fn on_feed_state(&mut self, id: &FeedId) {
        if !self.sees_configuration() {
            return;
        }
        match CONFIGURATION_FEEDS.iter().any(|(own, _)| own == id) {
            true => self.sync_configuration(),
            false => self.on_type_feed_state(id),
        }
        self.claim_all();
    }

    /// Brings members and types into line with the hub's objects, and plans everything again.
    pub(super) fn sync_configuration(&mut self) {
        self.read_election_timing();
        self.config.problem = self.view.reload_settings().err();
        if let Some(settings) = self.view.settings() {
            self.config.identity = Some(settings.identity.clone());
        }
        let config = self.view.record_key(&kinds::CONFIG, CONFIG_NAME);
        self.dirty.mark(&config, Priority::Fresh);
        self.watch_hub(&kinds::PREFERENCE);
        self.watch_deployables();
        self.dirty
            .mark_all(self.view.keys(&kinds::PREFERENCE.resource), Priority::Bulk);
        self.sync_clusters();
        self.sync_types();
        self.dirty.mark_all(self.view.source_keys(), Priority::Bulk);
    }

    pub(super) fn reconcile_identity(&mut self) -> Option<HubWrite> {
        let meta = &self.view.record(&kinds::CONFIG, CONFIG_NAME)?.meta;
        if (meta.annotation(HUB_ANNOTATION)).is_some_and(|identity| !identity.is_empty()) {
            return None;
        }
        if self.config.identity.is_none() && !self.config.seeking_identity {
            self.config.seeking_identity = true;
            let namespace = (self.view).record_key(&kinds::NAMESPACE, &self.view.system_namespace);
            let (hub, path) = (
                self.hub.clone(),
                paths::object(&kinds::NAMESPACE, &namespace),
            );
            self.inbox.spawn(async move {
                let json = hub.get_metadata(&path).await;
                Event::NamespaceUid(json.and_then(|json| {
                    let unreadable = |_| ApiError::Undecodable("it has no metadata".to_owned());
                    Ok(Meta::of(&json).map_err(unreadable)?.uid)
                }))
            });
        }
        let identity = Some(self.config.identity.as_deref()?);
        Some(HubWrite::annotation(
            &kinds::CONFIG,
            meta,
            HUB_ANNOTATION,
            identity,
        ))
    }

    /// The namespace's UID outlives the KubeFedConfig, so making that again strands no copy. A hub
    /// that may not read its namespace makes do with the config's own.
    pub(super) fn on_namespace_uid(&mut self, uid: Result<Name, ApiError>) {
        self.config.seeking_identity = false;
        let key = self.view.record_key(&kinds::CONFIG, CONFIG_NAME);
        let uid = match uid {
            Ok(uid) => Some(uid),
            Err(error) if error.code() == Some(403) => {
                self.view.meta(&key).map(|config| config.uid.clone())
            }
            Err(error) => {
                tracing::warn!(%error, "cannot read the hub's namespace");
                return self.timers.wake(&key, Instant::now() + IDENTITY_RETRY);
            }
        };
        let identity = uid.map(|uid| Name::from(fedhub_view::default_identity(&uid)));
        self.config.identity = self.config.identity.take().or(identity);
        self.dirty.mark(&key, Priority::Fresh);
    }

    pub(super) fn log_readiness(&mut self) {
        let readiness = self.readiness();
        if self.config.logged.as_ref() != Some(&readiness) {
            match &readiness {
                Ok(()) => tracing::info!("ready"),
                Err(cause) => tracing::info!("not ready: {cause}"),
            }
            self.config.logged = Some(readiness);
        }
    }

    /// A type that cannot be watched says so in its own status, and does not count here.
    pub(super) fn readiness(&self) -> Readiness {
        for (id, _) in &*CONFIGURATION_FEEDS {
            match self.feeds.state(id) {
                FeedState::Current => {}
                FeedState::Loading => return Err("loading the configuration".to_owned()),
                FeedState::Failed(cause) => return Err(cause.clone()),
            }
        }
        // Waiting for KubeFed to stop is all that such a hub can do, with or without an identity.
        if let Some(problem) = &self.config.problem
            && !self.leadership.is_kubefed_running()
        {
            return Err(problem.clone());
        }
        match (self.view.types()).find(|found| self.type_state(found) == FeedState::Loading) {
            Some(found) => Err(format!(
                "loading the federated objects: {}",
                found.federated.resource
            )),
            None => Ok(()),
        }
    }
}
