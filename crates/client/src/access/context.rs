//! One cluster and one user: a context of a kubeconfig, or a Pod's service account.

use std::net::Ipv6Addr;
use std::path::Path;
use std::{env, fs};

use fedhub_core::json::items;
use rustls::pki_types::ServerName;
use serde_json::{Value, json};

use super::credentials;
use super::entries::{Cluster, Content, User, filled, read};
use super::offer::{Offer, certificates};
use super::policy::PluginPolicy;
use crate::AccessError;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The cluster's extension that is meant for its credential plugin.
pub const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// A cluster and a user of it. It has no `Debug`, since it holds credentials.
#[derive(Clone)]
pub struct Context {
    pub(super) namespace: Option<String>,
    pub(super) cluster: Cluster,
    pub(super) user: Option<User>,
    pub(super) is_pod: bool,
}

impl Context {
    /// The Pod's own cluster and service account, if this process runs in one.
    pub fn in_cluster() -> Option<Self> {
        let host = env::var("KUBERNETES_SERVICE_HOST").ok()?;
        let port = env::var("KUBERNETES_SERVICE_PORT").ok()?;
        Some(Self::of_pod(&host, &port, Path::new(SERVICE_ACCOUNT)))
    }

    pub(crate) fn of_pod(host: &str, port: &str, mount: &Path) -> Self {
        let server = match host.parse::<Ipv6Addr>() {
            Ok(_) => format!("https://[{host}]:{port}"),
            Err(_) => format!("https://{host}:{port}"),
        };
        let file = |name| Some(mount.join(name).display().to_string());
        Self {
            namespace: fs::read_to_string(mount.join("namespace")).ok(),
            cluster: Cluster {
                server: Some(server),
                certificate_authority: file("ca.crt"),
                ..Cluster::default()
            },
            user: Some(User {
                token_file: file("token"),
                ..User::default()
            }),
            is_pod: true,
        }
    }

    /// The namespace for commands that name none.
    pub fn namespace(&self) -> &str {
        filled(&self.namespace).unwrap_or("default")
    }

    /// The policy that permits only its own `exec` section, if it has one.
    pub fn plugin_policy(&self) -> Option<PluginPolicy> {
        let command = credentials::exec_command(self.user.as_ref()?.exec.as_ref()?);
        Some(PluginPolicy::from_iter([command.into()]))
    }

    /// Its cluster as a kubeconfig has it, with the content of files in place of their names.
    pub fn flat_cluster(&self) -> Result<Value, AccessError> {
        let cluster = &self.cluster;
        let authority = cluster.authority().map_err(AccessError::new)?;
        let trimmed = |field| filled(field).map(str::to_owned);
        Ok(without_nulls(&json!(Cluster {
            server: trimmed(&cluster.server),
            certificate_authority: None,
            certificate_authority_data: authority.map(Content::base64),
            tls_server_name: trimmed(&cluster.tls_server_name),
            proxy_url: trimmed(&cluster.proxy_url),
            ..cluster.clone()
        })))
    }

    /// The same for its user.
    pub fn flat_user(&self) -> Result<Value, AccessError> {
        let user = self.user.clone().unwrap_or_default();
        let inline = |content: Result<Option<Content>, String>| {
            Ok::<_, AccessError>(content.map_err(AccessError::new)?.map(Content::base64))
        };
        let token = match (filled(&user.token), filled(&user.token_file)) {
            (None, Some(path)) => {
                let content = read("user.tokenFile", path).map_err(AccessError::new)?;
                Some(String::from_utf8_lossy(&content).trim().to_owned())
            }
            (token, _) => token.map(str::to_owned),
        };
        Ok(without_nulls(&json!(User {
            token,
            token_file: None,
            client_certificate: None,
            client_certificate_data: inline(user.certificate())?,
            client_key: None,
            client_key_data: inline(user.key())?,
            ..user
        })))
    }

    /// Its cluster's extension for the credential plugin.
    pub(super) fn plugin_config(&self) -> Option<&Value> {
        let mut extensions = self.cluster.extensions.iter().flat_map(items);
        let found = extensions.find(|named| named["name"] == EXEC_EXTENSION)?;
        Some(&found["extension"])
    }

    /// Reads the files that it names, so a member's has to be vetted first.
    pub(super) fn offer(&self) -> Result<Offer, String> {
        let (cluster, user) = (&self.cluster, self.user.clone().unwrap_or_default());
        let server_name = filled(&cluster.tls_server_name)
            .map(|name| ServerName::try_from(name.to_owned()))
            .transpose()
            .map_err(|_| "cluster.tls-server-name must be a host name or IP address")?;
        let authorities = cluster.authority().and_then(|found| match found {
            Some(Content { field, bytes }) => {
                certificates(&bytes).map_err(|problem| format!("{field} {problem}"))
            }
            None => Ok(Vec::new()),
        });
        let is_inline = filled(&cluster.certificate_authority_data).is_some();
        let authority_file = filled(&cluster.certificate_authority).filter(|_| !is_inline);
        Ok(Offer {
            server: cluster.server.clone(),
            proxy: cluster.proxy_url.clone(),
            authorities: Some(authorities),
            authority_file: authority_file.map(Into::into),
            server_name,
            insecure: cluster.insecure_skip_tls_verify.unwrap_or(false),
            plugin_config: self.plugin_config().cloned(),
            identity: credentials::identity(&user)?,
            authorization: credentials::authorization(&user)?,
            impersonation: credentials::impersonation(&user)?,
        })
    }
}

fn without_nulls(entry: &Value) -> Value {
    let mut kept = json!({});
    json_patch::merge(&mut kept, entry);
    kept
}
