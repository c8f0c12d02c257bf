//! What a source gives a member.

use fedhub_api::KubeFedClusterSpec;
use fedhub_client::{Access, PluginPolicy};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;

use crate::inventory::informer::Cached;
use crate::inventory::labels::Labels;

/// The key of the member's Secret.
pub(super) const KUBECONFIG: &str = "kubeconfig";

/// A vetted kubeconfig, and labels. It has no `Debug`, since it holds credentials.
pub(super) struct Offer {
    pub kubeconfig: ByteString,
    pub labels: Labels,
    /// Whether the credentials are the hub's own, and did not come with the address.
    pub uses_hub_credentials: bool,
}

/// Why a source is not joined, or no longer followed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Problem {
    pub reason: &'static str,
    pub message: String,
}

impl Problem {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { reason, message }
    }

    pub fn not_ready(message: impl Into<String>) -> Self {
        Self::new("SourceNotReady", message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new("SourceRefused", message)
    }
}

/// The value under a key of a Secret.
pub(super) fn secret_value(secret: &Cached, key: &str) -> Option<ByteString> {
    serde_json::from_value(secret.body["data"].get(key)?.clone()).ok()
}

/// The server in a kubeconfig that the hub made from a ClusterProfile.
pub(super) fn server(kubeconfig: &ByteString) -> Option<String> {
    let kubeconfig: Value = serde_json::from_slice(&kubeconfig.0).ok()?;
    let server = kubeconfig["clusters"][0]["cluster"]["server"].as_str();
    server.map(str::to_owned)
}

/// Checks a kubeconfig as the hub would under this key of this Secret, so that one which it would
/// refuse never replaces one that works.
pub(super) fn vet(
    kubeconfig: &ByteString,
    secret_name: &str,
    key: &str,
    plugins: &PluginPolicy,
) -> Result<Access, Problem> {
    let mut spec = KubeFedClusterSpec::default();
    spec.secret_ref.name = secret_name.to_owned();
    let secret = Secret {
        data: Some([(key.to_owned(), kubeconfig.clone())].into()),
        ..Secret::default()
    };
    Access::resolve(&spec, Some(&secret), plugins)
        .map_err(|error| Problem::refused(error.to_string()))
}
