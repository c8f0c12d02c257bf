use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Permission to carry out held changes, kept in the `fedhub.io/approved-removals` annotation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// The UID of the annotated object. A restore changes it, and so voids the approval.
    pub uid: String,
    /// The clusters whose held copy may go, or be rolled back.
    pub clusters: BTreeSet<String>,
    /// How things stood when each cluster was approved. A later edit voids that approval.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub basis: BTreeMap<String, ApprovalBasis>,
}

/// The versions of the objects whose edits can cause a hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct ApprovalBasis {
    /// The generation of the annotated object.
    pub generation: i64,
    /// The generation of its FederatedNamespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_generation: Option<i64>,
    /// The resourceVersion of the KubeFedCluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_version: Option<String>,
}

impl Approval {
    /// The approval that `annotation` gives to the object with this UID; empty if it gives none.
    pub fn read(annotation: Option<&str>, uid: &str) -> Self {
        annotation
            .and_then(|text| serde_json::from_str::<Self>(text).ok())
            .filter(|approval| approval.uid == uid)
            .unwrap_or_else(|| Self {
                uid: uid.to_owned(),
                ..Self::default()
            })
    }

    /// The annotation's value.
    pub fn to_annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
