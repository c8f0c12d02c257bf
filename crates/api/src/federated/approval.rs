use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Permission to carry out held removals, kept in the `fedhub.io/approved-removals` annotation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// The UID of the annotated object. A restore changes it, and so voids the approval.
    pub uid: String,
    /// The clusters whose held copy may go.
    pub clusters: BTreeSet<String>,
}

impl Approval {
    /// The approval that `annotation` gives to the object with this UID; empty if it gives none.
    pub fn read(annotation: Option<&str>, uid: &str) -> Self {
        annotation
            .and_then(|text| serde_json::from_str::<Self>(text).ok())
            .filter(|approval| approval.uid == uid)
            .unwrap_or_else(|| Self {
                uid: uid.to_owned(),
                clusters: BTreeSet::new(),
            })
    }

    /// The annotation's value.
    pub fn to_annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
