//! One type in one member: its watch, and a slot for each name. Each shelf fails alone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fedhub_api::keys::OWNER_ANNOTATION;
use fedhub_fleet::{ApiError, WatchEvent};
use fedhub_plan::{Lens, ObjectKey, Observation, Observed, Rendering, Sight};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::slot::{News, Slot};
use crate::inbox::Subscription;

#[derive(Clone, PartialEq)]
enum WatchState {
    Syncing,
    Interrupted { since: Instant },
    NotServed,
    Unreadable(String),
    Synced,
}

pub(crate) struct Shelf {
    pub lens: Lens,
    pub(super) watch: Option<Subscription>,
    state: WatchState,
    /// A hash table of the slots themselves would be up to half empty room.
    pub(super) slots: IndexMap<ObjectKey, Slot, foldhash::fast::RandomState>,
}

/// What a watch event means for plans.
pub(crate) enum Affected {
    Nothing,
    One(ObjectKey, News),
    All,
}

impl Shelf {
    pub(super) fn new(lens: Lens) -> Self {
        Self {
            lens,
            watch: None,
            state: WatchState::Syncing,
            slots: IndexMap::default(),
        }
    }

    pub(super) fn is_synced(&self) -> bool {
        self.state == WatchState::Synced
    }

    pub(super) fn is_awaited(&self) -> bool {
        matches!(
            self.state,
            WatchState::Syncing | WatchState::Interrupted { .. }
        )
    }

    pub(super) fn observe(&self, object: &ObjectKey) -> Observation<'_> {
        let slot = self.slots.get(object);
        let sight = match &self.state {
            WatchState::Syncing => Sight::Syncing,
            WatchState::Interrupted { .. } => Sight::Interrupted,
            WatchState::NotServed => Sight::NotServed,
            WatchState::Unreadable(cause) => Sight::Unreadable(cause),
            WatchState::Synced => slot.map_or(Sight::Unlisted, Slot::sight),
        };
        let out_of_sight = slot.and_then(Slot::present).filter(|_| !self.is_synced());
        Observation {
            sight,
            departed: out_of_sight.or(slot.and_then(Slot::departed)),
            written: slot.is_some_and(Slot::was_written),
            is_unreported: slot.is_some_and(|slot| slot.is_unreported),
            saw_it_go: slot.is_some_and(|slot| slot.saw_it_go),
            contents: slot.and_then(Slot::contents),
        }
    }

    pub(super) fn stop_watching(&mut self) {
        self.watch = None;
        self.state = WatchState::Syncing;
    }

    /// `rendering` gives what a copy should be. `patience` is how long a broken watch is left for
    /// the probes to explain.
    pub fn apply(
        &mut self,
        event: WatchEvent,
        rendering: impl Fn(&ObjectKey, Option<&str>) -> Option<Arc<Rendering>>,
        patience: Duration,
    ) -> Affected {
        let now = Instant::now();
        let state = match event {
            WatchEvent::Changed(item) if self.has_seen(&item) => return Affected::Nothing,
            WatchEvent::Changed(item) => return self.take_in(&item, false, &rendering),
            WatchEvent::Removed(item) => return self.take_in(&item, true, &rendering),
            WatchEvent::Page(items) => {
                for item in &items {
                    self.take_in(item, false, &rendering);
                }
                return Affected::Nothing;
            }
            WatchEvent::Listing => {
                self.slots.values_mut().for_each(Slot::lose_sight);
                match self.state {
                    WatchState::Synced => WatchState::Interrupted { since: now },
                    _ => return Affected::Nothing,
                }
            }
            WatchEvent::Synced => WatchState::Synced,
            WatchEvent::Failed(error) => self.after_failure(&error, patience, now),
        };
        match std::mem::replace(&mut self.state, state) == self.state {
            true => Affected::Nothing,
            false => Affected::All,
        }
    }

    fn after_failure(&self, error: &ApiError, patience: Duration, now: Instant) -> WatchState {
        // A rejected token, like a dead server, is about to show as the cluster not being ready.
        let is_for_probes = error.is_transient() || error.code().is_none_or(|code| code == 401);
        match self.state {
            _ if error.is_not_found() => WatchState::NotServed,
            WatchState::Syncing | WatchState::Synced if is_for_probes => {
                WatchState::Interrupted { since: now }
            }
            WatchState::Interrupted { since } if is_for_probes && now - since < patience => {
                WatchState::Interrupted { since }
            }
            _ => WatchState::Unreadable(error.to_string()),
        }
    }

    /// Most events are echoes of the hub's own writes, which need not be parsed whole.
    fn has_seen(&self, item: &RawValue) -> bool {
        #[derive(Deserialize)]
        struct Object<'a> {
            #[serde(borrow)]
            metadata: Metadata<'a>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata<'a> {
            name: &'a str,
            namespace: Option<&'a str>,
            resource_version: &'a str,
        }
        serde_json::from_str(item.get()).is_ok_and(|Object { metadata }| {
            let key = ObjectKey::new(
                &self.lens.target.resource,
                metadata.namespace,
                metadata.name,
            );
            self.slots
                .get(&key)
                .is_some_and(|slot| slot.has_seen(metadata.resource_version))
        })
    }

    fn take_in(
        &mut self,
        item: &RawValue,
        removed: bool,
        rendering: &impl Fn(&ObjectKey, Option<&str>) -> Option<Arc<Rendering>>,
    ) -> Affected {
        let Some(live) = parse_member_object(item.get().as_bytes()) else {
            return Affected::Nothing;
        };
        let text = |field| live["metadata"][field].as_str();
        let name = text("name").unwrap_or_default();
        let key = ObjectKey::new(&self.lens.target.resource, text("namespace"), name);
        let owner = live["metadata"]["annotations"][OWNER_ANNOTATION].as_str();
        let rendering = rendering(&key, owner);
        let observed = Observed::of(&live, &self.lens, rendering.as_deref());
        // Every member's slot then shares one key's text.
        let key = rendering.map_or(key, |rendering| rendering.key().clone());
        let slot = self.slots.entry(key.clone()).or_default();
        match slot.watched(observed, removed) {
            // The end of a request brings a new plan anyway.
            news if news == News::None || slot.is_running() => Affected::Nothing,
            news => Affected::One(key, news),
        }
    }
}

/// Parses an object, leaving out any part that is nested too deep to parse. Such an object must
/// still be seen, or the hub would take it for absent.
pub(crate) fn parse_member_object(json: &[u8]) -> Option<Value> {
    fn shallow_parts(json: &[u8], levels: u8) -> Option<Value> {
        if let Ok(whole) = serde_json::from_slice(json) {
            return Some(whole);
        }
        let levels = levels.checked_sub(1)?;
        let parts: BTreeMap<String, &RawValue> = serde_json::from_slice(json).ok()?;
        let parts = (parts.into_iter())
            .filter_map(|(key, raw)| Some((key, shallow_parts(raw.get().as_bytes(), levels)?)));
        Some(Value::Object(parts.collect()))
    }
    shallow_parts(json, 2).filter(|object| object["metadata"].is_object())
}
