//! Leave to delete one version of one object.

use std::sync::Arc;

use fedhub_api::keys::DELETE_OPTION_ANNOTATION;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, Preconditions};

use super::Contents;
use crate::Version;

/// What a deletion needs. Only the removal rule can make one.
#[derive(Clone, Debug)]
pub struct Permit {
    options: Box<DeleteOptions>,
    contents: Option<Arc<Contents>>,
}

impl Permit {
    /// For exactly the object `seen`, and its dependents unless `asked` says not.
    pub(super) fn new(
        seen: &Version,
        asked: &DeleteOptions,
        contents: Option<Arc<Contents>>,
    ) -> Result<Self, String> {
        let ours = Preconditions {
            uid: Some(seen.uid().to_owned()),
            resource_version: Some(seen.resource_version().to_owned()),
        };
        if let Some(theirs) = &asked.preconditions
            && ((theirs.uid.is_some() && theirs.uid != ours.uid)
                || (theirs.resource_version.is_some()
                    && theirs.resource_version != ours.resource_version))
        {
            return Err(format!(
                "the copy does not meet the preconditions in {DELETE_OPTION_ANNOTATION}"
            ));
        }
        let options = Box::new(DeleteOptions {
            grace_period_seconds: asked.grace_period_seconds,
            preconditions: Some(ours),
            // Said outright, because a Job's default is to orphan its Pods.
            propagation_policy: (asked.propagation_policy.clone())
                .or_else(|| Some("Background".to_owned())),
            ..DeleteOptions::default()
        });
        Ok(Self { options, contents })
    }

    /// The body of the request.
    pub fn options(&self) -> &DeleteOptions {
        &self.options
    }

    /// What the Namespace or CRD held when this was given. No precondition can cover that, so it
    /// has to be checked again just before the request.
    pub fn contents(&self) -> Option<&Contents> {
        self.contents.as_deref()
    }
}
