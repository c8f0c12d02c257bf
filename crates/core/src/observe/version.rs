use std::fmt;

use serde_json::Value;

use crate::Name;

/// The exact state of an object that a write is conditional on.
#[derive(Clone, PartialEq, Eq)]
pub struct Version {
    /// The UID and then the resourceVersion, in one allocation since the hub has one for each copy.
    text: Name,
    uid_length: usize,
}

impl Version {
    /// The version with these two.
    pub fn new(uid: &str, resource_version: &str) -> Self {
        Self {
            text: [uid, resource_version].concat().into(),
            uid_length: uid.len(),
        }
    }

    /// The version of `object`.
    pub fn of(object: &Value) -> Self {
        let text = |field| object["metadata"][field].as_str().unwrap_or_default();
        Self::new(text("uid"), text("resourceVersion"))
    }

    /// `metadata.uid`.
    pub fn uid(&self) -> &str {
        &self.text[..self.uid_length]
    }

    /// `metadata.resourceVersion`.
    pub fn resource_version(&self) -> &str {
        &self.text[self.uid_length..]
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?} at {:?}", self.uid(), self.resource_version())
    }
}
