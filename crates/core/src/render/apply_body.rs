//! The body of a create or a plain apply, made once for all the members that are sent it together.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::Value;

use super::{Marks, Rendering};
use crate::Version;

/// An apply that names this version creates the object, and conflicts if there is one.
const BEFORE_ANY_OBJECT: &str = "1";

/// A rendering with its marks, as JSON that lacks only the precondition.
pub struct ApplyBody {
    marks: Marks,
    /// Neither this nor the rest is ever an empty map.
    metadata: String,
    rest: String,
}

/// It lasts only while some request holds it, or a large object would be in memory twice.
pub(super) type LastBody = Mutex<Weak<ApplyBody>>;

impl Rendering {
    /// What [`Self::manifest`] gives without a live object.
    pub fn apply_body(&self, marks: &Marks) -> Arc<ApplyBody> {
        let last = || (self.last_body.lock()).unwrap_or_else(PoisonError::into_inner);
        if let Some(body) = last().upgrade().filter(|it| it.marks == *marks) {
            return body;
        }
        let mut rest = self.manifest(marks, None);
        let metadata = rest.as_object_mut().and_then(|it| it.remove("metadata"));
        let body = Arc::new(ApplyBody {
            marks: marks.clone(),
            metadata: metadata.unwrap_or_default().to_string(),
            rest: rest.to_string(),
        });
        *last() = Arc::downgrade(&body);
        body
    }
}

impl ApplyBody {
    /// The request that applies it over the version `seen`, or with `None` creates it.
    pub fn over(&self, seen: Option<&Version>) -> Vec<u8> {
        let quoted = |text: &str| Value::from(text).to_string();
        let precondition = match seen {
            Some(seen) => format!(
                r#""uid":{},"resourceVersion":{}"#,
                quoted(seen.uid()),
                quoted(seen.resource_version())
            ),
            None => format!(r#""resourceVersion":"{BEFORE_ANY_OBJECT}""#),
        };
        let [metadata, rest] = [&self.metadata, &self.rest].map(|map| &map[1..]);
        [r#"{"metadata":{"#, &precondition, ",", metadata, ",", rest]
            .concat()
            .into_bytes()
    }
}
