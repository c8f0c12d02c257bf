//! The objects that members can be joined from.

use std::fmt;

use fedhub_api::keys::JOIN_ANNOTATION;
use fedhub_client::{ApiError, Client, Resource, api};
use fedhub_core::Meta;

/// A kind that describes a cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SourceKind {
    /// SIG-Multicluster's ClusterProfile.
    Profile,
    /// Cluster API's Cluster.
    ClusterApi,
}

impl SourceKind {
    /// Its name for kubectl.
    pub fn resource_name(self) -> &'static str {
        match self {
            Self::Profile => "clusterprofiles.multicluster.x-k8s.io",
            Self::ClusterApi => "clusters.cluster.x-k8s.io",
        }
    }

    /// The versions that the hub can read, with the preferred one first.
    pub(super) fn versions(self) -> Vec<Resource> {
        match self {
            Self::Profile => vec![profiles()],
            Self::ClusterApi => ["v1beta2", "v1beta1"]
                .map(|version| Resource::new("cluster.x-k8s.io", version, "clusters"))
                .into(),
        }
    }
}

pub(super) fn profiles() -> Resource {
    Resource::new("multicluster.x-k8s.io", "v1alpha1", "clusterprofiles")
}

/// One such object, which need not exist. It prints as `RESOURCE.GROUP/NAMESPACE/NAME`.
#[derive(Debug, PartialEq)]
pub struct Source {
    /// Its kind.
    pub kind: SourceKind,
    /// Its namespace.
    pub namespace: String,
    /// Its name, which is also the member's.
    pub name: String,
}

impl Source {
    pub(super) fn new(kind: SourceKind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// Reads what it prints as.
    pub fn parse(text: &str) -> Option<Self> {
        let (resource, rest) = text.split_once('/')?;
        let (namespace, name) = rest.split_once('/')?;
        let mut kinds = [SourceKind::Profile, SourceKind::ClusterApi].into_iter();
        let kind = kinds.find(|kind| kind.resource_name() == resource)?;
        Some(Self::new(kind, namespace, name))
    }

    /// Whether it exists now, and may be joined.
    pub async fn is_offered(&self, hub: &Client) -> Result<bool, ApiError> {
        for resource in self.kind.versions() {
            let path = resource.object(Some(self.namespace.as_str()), &self.name);
            if let Some(json) = api::found(hub.get_metadata(&path).await)? {
                let meta = Meta::of(&json).map_err(|it| ApiError::Undecodable(it.to_string()))?;
                return Ok(!is_withdrawn(&meta));
            }
        }
        Ok(false)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resource = self.kind.resource_name();
        write!(out, "{resource}/{}/{}", self.namespace, self.name)
    }
}

/// Whether a source counts as gone, although it exists.
pub(super) fn is_withdrawn(meta: &Meta) -> bool {
    meta.is_deleting() || meta.annotation(JOIN_ANNOTATION) == Some("false")
}
