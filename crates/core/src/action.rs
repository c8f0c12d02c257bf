//! The requests that a plan can ask for.

use std::sync::Arc;

use serde_json::Value;

use crate::ownership::handover::handover;
use crate::ownership::replace::keep_default_labels;
use crate::{Intent, Marks, MemberEdit, Permit, Rendering, Replacement, Version};

/// A request to a member. It leaves the executor no choice about what to change.
#[derive(Clone, Debug)]
pub enum Action {
    /// Fetch the object, because the watch cannot tell.
    Read,
    /// Fetch it now and then: it is unlabelled, so no watch will say when it changes.
    Recheck,
    /// Create or update it.
    Write(Write),
    /// Ask what would go with it.
    Inspect,
    /// Delete it.
    Delete(Permit),
    /// Take the managed label, the marks and the hub's claims off this version of it.
    Release(Version),
}

/// A create or an update.
#[derive(Clone, Debug)]
pub struct Write {
    /// What the copy should be.
    pub rendering: Arc<Rendering>,
    /// Whose it is.
    pub marks: Marks,
    /// How to get it there.
    pub method: Method,
    /// Whether the member's own object is to be left alone if this would change one of its values.
    pub only_if_unchanged: bool,
    /// The member's edit that this undoes.
    pub undoes: Option<Box<MemberEdit>>,
}

/// How a rendering is written. None of these can overwrite a state that has not been seen.
#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    /// Create it, or conflict if the name is taken.
    Create,
    /// Apply it over this version.
    Apply {
        /// The version seen.
        seen: Version,
        /// Whether fields must first move to our apply entry.
        handover: bool,
        /// Whether others have written to it, so that some fields may be theirs.
        is_shared: bool,
    },
    /// Replace this version.
    Replace(Version, Replacement),
}

impl Write {
    /// Why `live` has to be replaced, if an apply will not do.
    pub fn replacement_of(&self, live: &Value) -> Option<Replacement> {
        match self.method {
            Method::Replace(_, why) => Some(why),
            _ => (self.marks.is_adopting && self.rendering.displaces_containers(live))
                .then_some(Replacement::Repair),
        }
    }

    /// The merge patch that has to come before an apply. An object is the hub's before it gets one.
    pub fn handover(&self, live: &Value) -> Option<Value> {
        handover(live).filter(|_| !self.marks.is_adopting)
    }

    /// The body of a PUT whose dry run shows whatever `live` has beside the rendering and its defaults.
    pub fn adoption_trial(&self, live: &Value) -> Value {
        let why = match self.method {
            Method::Replace(_, Replacement::Overwrite) => Replacement::Overwrite,
            _ => Replacement::Reset,
        };
        let mut body = self.rendering.replacement(&self.marks, live, why);
        // An overwrite would remove them.
        if why != Replacement::Overwrite {
            keep_default_labels(self.rendering.target(), &mut body, live);
        }
        body
    }
}

impl Method {
    /// The version that the write is conditional on; `None` for a create.
    pub fn seen(&self) -> Option<&Version> {
        match self {
            Self::Create => None,
            Self::Apply { seen, .. } | Self::Replace(seen, _) => Some(seen),
        }
    }
}

impl Action {
    /// What it is for.
    pub fn intent(&self) -> Intent {
        match self {
            Self::Read | Self::Recheck | Self::Inspect => Intent::Look,
            Self::Write(write) => Intent::Write(write.rendering.hash()),
            Self::Delete(_) => Intent::Delete,
            Self::Release(_) => Intent::Release,
        }
    }

    /// Whether both are creates that send the same.
    pub fn is_same_create(&self, other: &Self) -> bool {
        let (Self::Write(one), Self::Write(other)) = (self, other) else {
            return false;
        };
        let is_plain = |it: &Write| {
            it.method == Method::Create && !it.only_if_unchanged && it.undoes.is_none()
        };
        is_plain(one)
            && is_plain(other)
            && Arc::ptr_eq(&one.rendering, &other.rendering)
            && one.marks == other.marks
    }

    /// Whether it changes the member.
    pub fn is_write(&self) -> bool {
        self.intent() != Intent::Look
    }

    /// Whether it deletes the copy or lets it go.
    pub fn is_removal(&self) -> bool {
        matches!(self, Self::Delete(_) | Self::Release(_))
    }
}
