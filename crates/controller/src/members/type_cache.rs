//! One type in one member: its watch, and an entry for each name. Each cache fails alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fedhub_client::{ApiError, WatchEvent};
use fedhub_core::{
    Answers, CacheState, Lookup, ObjectKey, Observation, Received, Rendering, Summariser,
};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::cache_entry::{CacheEntry, News};
use crate::owners::Marked;
use crate::subscription::Subscription;

#[derive(Clone, PartialEq)]
enum WatchState {
    Syncing,
    Interrupted {
        since: Instant,
    },
    NotServed,
    Unreadable(String),
    Synced,
    /// It was found empty, and is not watched until some binding has a copy of the type.
    Unused,
}

pub(crate) struct TypeCache {
    pub summariser: Summariser,
    /// Whether it is for an enabled type, as opposed to only for applications.
    pub(super) is_enabled: bool,
    pub(super) watch: Option<Subscription>,
    pub(super) polls: BTreeMap<Lookup, Subscription>,
    answers: Answers,
    state: WatchState,
    /// A hash table of the entries themselves would be up to half empty room.
    pub(super) entries: IndexMap<ObjectKey, CacheEntry, foldhash::fast::RandomState>,
}

/// What a watch event means for plans.
pub(crate) enum Affected {
    Nothing,
    One(ObjectKey, News),
    All,
}

impl TypeCache {
    pub(super) fn new(summariser: Summariser) -> Self {
        Self {
            summariser,
            is_enabled: false,
            watch: None,
            polls: BTreeMap::new(),
            answers: Answers::new(),
            state: WatchState::Syncing,
            entries: IndexMap::default(),
        }
    }

    pub(super) fn is_synced(&self) -> bool {
        self.state == WatchState::Synced
    }

    pub(super) fn is_unserved(&self) -> bool {
        self.state == WatchState::NotServed
    }

    pub(super) fn is_awaited(&self) -> bool {
        matches!(
            self.state,
            WatchState::Syncing | WatchState::Interrupted { .. }
        )
    }

    pub(super) fn observe(&self, object: &ObjectKey) -> Observation<'_> {
        let cache_entry = self.entries.get(object);
        let cache_state = match &self.state {
            WatchState::Syncing | WatchState::Unused => CacheState::Syncing,
            WatchState::Interrupted { .. } => CacheState::Interrupted,
            WatchState::NotServed => CacheState::NotServed,
            WatchState::Unreadable(cause) => CacheState::Unreadable(cause),
            WatchState::Synced => cache_entry.map_or(CacheState::Unlisted, CacheEntry::cache_state),
        };
        let while_not_synced = cache_entry
            .and_then(CacheEntry::present)
            .filter(|_| !self.is_synced());
        Observation {
            cache_state,
            departed: while_not_synced.or(cache_entry.and_then(CacheEntry::departed)),
            written: cache_entry.is_some_and(CacheEntry::was_written),
            is_unreported: cache_entry.is_some_and(|cache_entry| cache_entry.is_unreported),
            saw_it_go: cache_entry.is_some_and(|cache_entry| cache_entry.saw_it_go),
            contents: cache_entry.and_then(CacheEntry::contents),
            attempts: cache_entry.and_then(CacheEntry::attempts),
            answers: Some(&self.answers),
            ..Observation::default()
        }
    }

    pub(super) fn stop_watching(&mut self) {
        self.watch = None;
        self.polls.clear();
        self.answers.clear();
        self.state = WatchState::Syncing;
    }

    /// Whether it needs a watch. One that `is_unused` is listed all the same, to find strays.
    pub(super) fn needs_watch(&mut self, is_unused: bool) -> bool {
        if is_unused && self.is_synced() && self.entries.is_empty() {
            self.stop_watching();
            self.state = WatchState::Unused;
        } else if !is_unused && self.state == WatchState::Unused {
            self.state = WatchState::Syncing;
        }
        self.state != WatchState::Unused
    }

    /// Takes in what the member said, if it did. Returns the copies for which that is news.
    pub fn take_in_answer(
        &mut self,
        lookup: Lookup,
        names: Option<BTreeSet<String>>,
        now: Timestamp,
    ) -> Vec<ObjectKey> {
        let asks = |entry: &CacheEntry| {
            entry
                .present()
                .is_some_and(|copy| copy.lookups(now).any(|it| it == lookup))
        };
        let mut asking = self.entries.iter().filter(|(_, it)| asks(it)).peekable();
        if asking.peek().is_none() {
            self.polls.remove(&lookup);
            self.answers.remove(&lookup);
            return Vec::new();
        }
        let assumed = || {
            lookup
                .assumed()
                .filter(|_| !self.answers.contains_key(&lookup))
        };
        match names.or_else(assumed) {
            Some(names) if self.answers.get(&lookup) != Some(&names) => {
                self.answers.insert(lookup, names);
                asking.map(|(key, _)| key.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// `rendering` gives what a copy should be. `patience` is how long a broken watch is left for
    /// the probes to explain.
    pub fn apply(
        &mut self,
        event: WatchEvent,
        rendering: impl Fn(&ObjectKey, Marked<'_>) -> Option<Arc<Rendering>>,
        patience: Duration,
    ) -> Affected {
        let now = Instant::now();
        let state = match event {
            WatchEvent::Changed(item) => return self.take_in(&item, false, &rendering),
            WatchEvent::Removed(item) => return self.take_in(&item, true, &rendering),
            WatchEvent::Page(items) => {
                for item in &items {
                    self.take_in(item, false, &rendering);
                }
                return Affected::Nothing;
            }
            WatchEvent::Listing => {
                self.entries
                    .values_mut()
                    .for_each(CacheEntry::mark_not_synced);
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

    fn take_in(
        &mut self,
        item: &RawValue,
        removed: bool,
        rendering: &impl Fn(&ObjectKey, Marked<'_>) -> Option<Arc<Rendering>>,
    ) -> Affected {
        let Some(received) = Received::new(item.get()) else {
            return Affected::Nothing;
        };
        let key = received.key(&self.summariser.target.resource);
        // Most events are echoes of the hub's own writes.
        let is_echo = |entry: &CacheEntry| entry.has_seen(&received.resource_version());
        if !removed && self.entries.get(&key).is_some_and(is_echo) {
            return Affected::Nothing;
        }
        let (owner, hash) = received.marks();
        let owner = owner.as_deref();
        let rendering = rendering(&key, Marked { owner, hash });
        let Some(observed) = received.summarise(&self.summariser, rendering.as_deref()) else {
            return Affected::Nothing;
        };
        // Every member's entry then shares one key's text.
        let key = rendering.map_or(key, |rendering| rendering.key().clone());
        let cache_entry = self.entries.entry(key.clone()).or_default();
        match cache_entry.watched(observed, removed) {
            // The end of a request brings a new plan anyway.
            news if news == News::None || cache_entry.is_running() => Affected::Nothing,
            news => Affected::One(key, news),
        }
    }
}
