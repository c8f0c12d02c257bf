//! The KubeFedConfig, the hub's identity, and whether the hub is ready.

use std::sync::LazyLock;
use std::time::Duration;

use fedhub_api::keys::{CONFIG_NAME, HUB_ANNOTATION, PAUSE_NOTE_ANNOTATION, PAUSED_ANNOTATION};
use fedhub_client::ApiError;
use fedhub_client::paths;
use fedhub_core::{Kind, Meta, Name, kinds};
use serde_json::json;
use tokio::time::Instant;

use super::Engine;
use crate::http::Readiness;
use crate::inbox::Message;
use crate::informer::{InformerId, InformerState};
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
    /// The UID of the last KubeFedConfig that the hub worked by.
    uid: Option<Name>,
    /// The UID of a new one, and whether the hub has objects, once the search has ended.
    search: Option<(Name, Option<bool>)>,
    logged: Option<Readiness>,
}

static CONFIGURATION_INFORMERS: LazyLock<[(InformerId, &Kind); 4]> = LazyLock::new(|| {
    let all = |kind| (InformerId::all(kind), kind);
    [
        (
            InformerId::one(&kinds::CONFIG, CONFIG_NAME),
            &*kinds::CONFIG,
        ),
        all(&*kinds::CLUSTER),
        all(&*kinds::TYPE_CONFIG),
        all(&*kinds::SECRET),
    ]
});

impl Engine {
    pub(super) fn watch_configuration(&mut self) {
        let namespace = self.view.system_namespace.clone();
        for (id, kind) in &*CONFIGURATION_INFORMERS {
            self.start_informer(id.clone(), kind, Some(&namespace));
        }
    }

    /// While this is false the hub may be missing a pause, so it starts nothing.
    pub(super) fn sees_configuration(&self) -> bool {
        (CONFIGURATION_INFORMERS.iter())
            .all(|(id, _)| *self.informers.state(id) == InformerState::Current)
    }

    pub(super) fn on_informer_state(&mut self, id: &InformerId) {
        if !self.sees_configuration() {
            return;
        }
        match CONFIGURATION_INFORMERS.iter().any(|(own, _)| own == id) {
            true => self.sync_configuration(),
            false => self.on_type_informer_state(id),
        }
        self.sync_all_owners();
    }

    /// Brings members and types into line with the hub's objects, and plans everything again.
    pub(super) fn sync_configuration(&mut self) {
        self.read_election_timing();
        self.config.problem = self.view.reload_settings().err();
        let config = self.view.record_key(&kinds::CONFIG, CONFIG_NAME);
        if let Some(settings) = self.view.settings() {
            self.config.identity = Some(settings.identity.clone());
            self.config.uid = self.view.meta(&config).map(|meta| meta.uid.clone());
        }
        self.queue.add(&config, Priority::Fresh);
        self.watch_hub(&kinds::PREFERENCE);
        for kind in self.other_sources.clone() {
            self.watch_hub(kind);
        }
        self.queue
            .add_all(self.view.keys(&kinds::PREFERENCE.resource), Priority::Bulk);
        self.sync_clusters();
        self.sync_types();
        self.queue.add_all(self.view.object_keys(), Priority::Bulk);
    }

    pub(super) fn reconcile_identity(&mut self) -> Option<HubWrite> {
        let config = self.view.record(&kinds::CONFIG, CONFIG_NAME)?;
        let meta = &config.meta;
        if (meta.annotation(HUB_ANNOTATION)).is_some_and(|identity| !identity.is_empty()) {
            let is_resumed = meta.annotation(PAUSE_NOTE_ANNOTATION).is_some() && !meta.is_paused();
            return is_resumed
                .then(|| HubWrite::annotation(&kinds::CONFIG, meta, PAUSE_NOTE_ANNOTATION, None));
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
                Message::NamespaceUid(json.and_then(|json| {
                    let unreadable = |_| ApiError::Undecodable("it has no metadata".to_owned());
                    Ok(Meta::of(&json).map_err(unreadable)?.uid)
                }))
            });
        }
        let mut annotations = json!({HUB_ANNOTATION: self.config.identity.as_deref()?});
        if self.may_need_pause(config, self.config.uid.as_ref()) {
            if (self.config.search.as_ref()).is_none_or(|(uid, _)| *uid != meta.uid) {
                self.config.search = Some((meta.uid.clone(), None));
                self.inbox.spawn(self.search_for_objects(config));
            }
            if self.config.search.as_ref()?.1? {
                let note = fedhub_core::pause_note(&self.view.system_namespace);
                annotations[PAUSED_ANNOTATION] = "true".into();
                annotations[PAUSE_NOTE_ANNOTATION] = note.into();
            }
        }
        Some(HubWrite::annotations(&kinds::CONFIG, meta, annotations))
    }

    pub(super) fn on_objects_found(&mut self, config: Name, found: Result<bool, ApiError>) {
        if (self.config.search.take_if(|(uid, _)| *uid == config)).is_none() {
            return;
        }
        let key = self.view.record_key(&kinds::CONFIG, CONFIG_NAME);
        match found {
            Ok(found) => {
                if found {
                    tracing::warn!("{}", fedhub_core::pause_note(&self.view.system_namespace));
                }
                self.config.search = Some((config, Some(found)));
                self.queue.add(&key, Priority::Fresh);
            }
            Err(error) => {
                tracing::warn!(%error, "cannot tell whether the hub has federated objects");
                self.queue.add_at(&key, Instant::now() + IDENTITY_RETRY);
            }
        }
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
                return self.queue.add_at(&key, Instant::now() + IDENTITY_RETRY);
            }
        };
        let identity = uid.map(|uid| Name::from(fedhub_core::default_identity(&uid)));
        self.config.identity = self.config.identity.take().or(identity);
        self.queue.add(&key, Priority::Fresh);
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
        for (id, _) in &*CONFIGURATION_INFORMERS {
            match self.informers.state(id) {
                InformerState::Current => {}
                InformerState::Loading => return Err("loading the configuration".to_owned()),
                InformerState::Failed(cause) => return Err(cause.clone()),
            }
        }
        // Waiting for KubeFed to stop is all that such a hub can do, with or without an identity.
        if let Some(problem) = &self.config.problem
            && !self.leadership.is_kubefed_running()
        {
            return Err(problem.clone());
        }
        // Every turn asks, and looking at each type would cost more than many a turn.
        if !self.informers.is_loading() {
            return Ok(());
        }
        match (self.view.types()).find(|found| self.type_state(found) == InformerState::Loading) {
            Some(found) => Err(format!(
                "loading the federated objects: {}",
                found.federated.resource
            )),
            None => Ok(()),
        }
    }
}
