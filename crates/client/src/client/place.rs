//! How far a watch has come, and whether a server can carry on from there.
//!
//! A server takes a watch from any version that it has not forgotten, even one from another
//! history: its own before etcd was restored, or another cluster's. It then stays silent about all
//! that differs. So a watch that was cut asks the server for the last change that it saw.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{ApiError, decode};
use crate::resource::{encode, with_query};

/// The longest event that is kept to be read later.
const MOST_UNREAD_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Place {
    /// The version to carry on from.
    version: String,
    /// `None` if the list was empty and nothing has changed since.
    last_change: Option<Change>,
    /// The latest event, if small. It is read only when the watch ends, which spares a pass over all others.
    unread: Option<(Vec<u8>, bool)>,
}

struct Change {
    namespace: Option<String>,
    name: String,
    uid: String,
    version: u64,
    is_removal: bool,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    object: Object<'a>,
}

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    namespace: Option<String>,
    #[serde(borrow, default)]
    name: Cow<'a, str>,
    #[serde(borrow, default)]
    uid: Cow<'a, str>,
    #[serde(borrow)]
    resource_version: Cow<'a, str>,
}

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    #[serde(borrow)]
    items: Option<Vec<Object<'a>>>,
}

impl Metadata<'_> {
    /// `None` from an aggregated server whose versions cannot be compared.
    fn version(&self) -> Option<u64> {
        self.resource_version.parse().ok()
    }

    fn into_change(self, is_removal: bool) -> Change {
        Change {
            version: self.version().unwrap_or(u64::MAX),
            namespace: self.namespace.filter(|name| !name.is_empty()),
            name: self.name.into_owned(),
            uid: self.uid.into_owned(),
            is_removal,
        }
    }
}

impl Place {
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Takes in a page of the list that has this version.
    pub fn listed(&mut self, version: &str, items: &[Box<RawValue>]) {
        version.clone_into(&mut self.version);
        for item in items {
            if let Ok(Object { metadata }) = serde_json::from_str(item.get())
                && (self.last_change.as_ref())
                    .is_none_or(|last| Some(last.version) < metadata.version())
            {
                self.last_change = Some(metadata.into_change(false));
            }
        }
    }

    /// Takes in the line of an event that tells of a change.
    pub fn changed(&mut self, line: Vec<u8>, is_removal: bool) -> Result<(), ApiError> {
        let is_large = line.len() > MOST_UNREAD_BYTES;
        self.unread = Some((line, is_removal));
        if is_large {
            self.catch_up()?;
        }
        Ok(())
    }

    /// Takes in the line of a bookmark.
    pub fn bookmarked(&mut self, line: &[u8]) -> Result<(), ApiError> {
        self.catch_up()?;
        let event: Event = decode(line, "a watch event")?;
        self.version = event.object.metadata.resource_version.into_owned();
        Ok(())
    }

    /// Reads the latest event, which the methods below and [`Self::version`] depend on.
    pub fn catch_up(&mut self) -> Result<(), ApiError> {
        if let Some((line, is_removal)) = self.unread.take() {
            let Object { metadata } = decode::<Event>(&line, "a watch event")?.object;
            self.version = metadata.resource_version.to_string();
            self.last_change = Some(metadata.into_change(is_removal));
        }
        Ok(())
    }

    /// The list to ask for. It is by name, since the hub may list some kinds that it may not get.
    /// `selection` is the watched `collection` with its selectors.
    pub fn question(&self, collection: &str, selection: &str) -> String {
        let Some(change) = &self.last_change else {
            return with_query(selection, [("limit", "1")]);
        };
        // Within its namespace, so that the server reads one key.
        let path = match (&change.namespace, collection.rsplit_once('/')) {
            (Some(namespace), Some((root, plural)))
                if root.rsplit('/').nth(1) != Some("namespaces") =>
            {
                format!("{root}/namespaces/{}/{plural}", encode(namespace))
            }
            _ => collection.to_owned(),
        };
        let mut selector = "metadata.name=".to_owned();
        for letter in change.name.chars() {
            if matches!(letter, '\\' | ',' | '=') {
                selector.push('\\');
            }
            selector.push(letter);
        }
        with_query(&path, [("fieldSelector", selector.as_str())])
    }

    /// Whether the answer shows a server that has come at least as far, by the same way. `None` if
    /// its versions cannot tell.
    pub fn is_known_to(&self, answer: &[u8]) -> Result<Option<bool>, ApiError> {
        let list: List = decode(answer, "a list of objects")?;
        let Some((theirs, ours)) = list.metadata.version().zip(self.version.parse().ok()) else {
            return Ok(None);
        };
        let found = list.items.iter().flatten().next();
        let has_change = match (&self.last_change, found) {
            (None, found) => found.is_none(),
            (Some(change), None) => change.is_removal,
            // After a removal it may have been made again, or only have left the selection.
            (Some(change), Some(Object { metadata })) => {
                metadata.version() >= Some(change.version)
                    && (change.is_removal || metadata.uid == change.uid)
            }
        };
        Ok(Some(theirs >= ours && has_change))
    }
}
