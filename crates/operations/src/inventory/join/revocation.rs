//! Taking the hub's credentials out of a member's Secret while its provider does not allow them.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::offer::{KUBECONFIG, Problem, secret_value};
use super::providers::Providers;
use crate::inventory::informer::Cached;
use crate::inventory::write::Write;

/// The key that keeps the server, its CA and the provider's name meanwhile. No client reads it.
const REVOKED: &str = "revoked";

/// The Secret's kubeconfig, or what a revocation has left of it.
pub(super) fn last_kubeconfig(secret: &Cached) -> Option<ByteString> {
    secret_value(secret, KUBECONFIG).or_else(|| secret_value(secret, REVOKED))
}

/// The write that gives a Secret this kubeconfig, and ends any revocation.
pub(super) fn store(kubeconfig: &ByteString) -> Write {
    Write::Patch(json!({"data": {KUBECONFIG: kubeconfig, REVOKED: null}}))
}

/// The write that revokes or restores the credentials, if one is due, or why they stay revoked.
pub(super) fn review(
    member: &str,
    secret: &Cached,
    providers: &Providers,
) -> Result<Option<Write>, Problem> {
    let stored = last_kubeconfig(secret).and_then(|it| serde_json::from_slice::<Value>(&it.0).ok());
    let stored = stored.unwrap_or_default();
    let (cluster, user) = (&stored["clusters"][0]["cluster"], &stored["users"][0]);
    let Some(name) = user["name"].as_str() else {
        return Ok(None);
    };
    let is_revoked = secret_value(secret, KUBECONFIG).is_none();
    match providers.allowing(name, cluster) {
        Ok(provider) => Ok(is_revoked.then(|| store(&provider.kubeconfig(member, cluster)))),
        Err(why) if is_revoked => Err(Problem::new("CredentialsRevoked", why)),
        // Credentials that someone stored by hand are not the provider's.
        Err(_) if user["user"]["exec"].is_null() => Ok(None),
        Err(_) => {
            let rest = json!({"clusters": [{"cluster": cluster}], "users": [{"name": name}]});
            let rest = ByteString(rest.to_string().into_bytes());
            let change = json!({"data": {KUBECONFIG: null, REVOKED: rest}});
            Ok(Some(Write::Patch(change)))
        }
    }
}
