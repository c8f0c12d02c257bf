//! Turns the user's context, or a KubeFedCluster and its Secret, into a way into a cluster.
//!
//! Both take the same path, but a Secret is vetted first. Whoever writes it must gain nothing on the
//! hub: no file is read and no program is run on its word. Errors name keys and fields and never
//! quote credentials.

mod address;
mod context;
mod credentials;
mod entries;
mod kubeconfig;
mod offer;
mod policy;
mod vetting;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fedhub_api::{KubeFedCluster, KubeFedClusterSpec, TlsValidation};
use http::{HeaderName, HeaderValue, Uri};
use k8s_openapi::api::core::v1::Secret;
use rustls::pki_types::{CertificateDer, ServerName};
use serde_json::{Value, json};

pub use self::context::{Context, EXEC_EXTENSION};
use self::entries::filled;
pub use self::kubeconfig::Kubeconfig;
pub(crate) use self::offer::{Authorization, Identity, bearer, certificates};
use self::offer::{Offer, read_token};
pub(crate) use self::policy::{PluginCommand, PluginOutput};
pub use self::policy::{PluginPolicy, PluginRule, PluginRuleError};
use crate::tunnel::TunnelHandle;
use crate::{Registration, Tunnel};

/// The Secret's keys, in order of precedence. Cluster API writes `value`.
const SECRET_KEYS: [&str; 3] = ["token", "kubeconfig", "value"];

/// Why a cluster cannot be connected to at all. The text is fit for a member's status.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct AccessError(String);

impl AccessError {
    /// An error with this explanation, which must not quote a Secret.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// Everything needed to connect to one cluster.
#[derive(Clone, PartialEq)]
pub struct Access {
    pub(crate) origin: Origin,
    pub(crate) endpoint: Uri,
    pub(crate) proxy: Option<String>,
    /// Empty means the system's roots.
    pub(crate) authorities: Vec<CertificateDer<'static>>,
    /// The file that they came from, which may get others.
    pub(crate) authority_file: Option<PathBuf>,
    pub(crate) server_name: Option<ServerName<'static>>,
    pub(crate) checks: TlsChecks,
    /// The cluster's extension for its credential plugin.
    pub(crate) plugin_config: Option<Value>,
    pub(crate) identity: Option<Identity>,
    pub(crate) authorization: Option<Authorization>,
    pub(crate) impersonation: Vec<(HeaderName, HeaderValue)>,
    /// The cluster that it must lead to.
    pub(crate) registration: Option<Registration>,
    /// What carries its connections, in place of the network.
    pub(crate) tunnel: Option<TunnelHandle>,
}

/// On whose word a cluster is reached.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// A member's Secret, which is not trusted.
    Member,
    /// The user's own kubeconfig.
    User,
    /// The service account of the Pod that this runs in.
    Pod,
}

/// Which checks the server's certificate has to pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TlsChecks {
    pub issuer: bool,
    pub name: bool,
    pub dates: bool,
}

impl Access {
    /// The way that the user's own context gives. It is trusted: this reads the files that it names,
    /// and a client runs its credential plugin.
    pub fn trusted(context: &Context) -> Result<Self, AccessError> {
        let offer = context.offer().map_err(AccessError)?;
        if filled(&offer.server).is_none() {
            return Err(AccessError::new("cluster.server is not set"));
        }
        let origin = match context.is_pod {
            true => Origin::Pod,
            false => Origin::User,
        };
        Self::combine(origin, &KubeFedClusterSpec::default(), offer, AccessError)
    }

    /// The way to a server that asks for no credentials.
    pub fn anonymous(server: &str) -> Result<Self, AccessError> {
        let offer = Offer {
            server: Some(server.to_owned()),
            ..Offer::default()
        };
        let spec = KubeFedClusterSpec::default();
        Self::combine(Origin::User, &spec, offer, AccessError)
    }

    /// The way into a member through its agent, which adds the credentials.
    pub fn through(cluster: &KubeFedCluster, tunnel: Arc<dyn Tunnel>) -> Result<Self, AccessError> {
        Ok(Self {
            registration: Some(Registration::of(cluster)),
            tunnel: Some(TunnelHandle(tunnel)),
            ..Self::anonymous("http://agent.invalid")?
        })
    }

    /// The same server, through this proxy and trusting these PEM certificates, if they are given.
    pub(crate) fn by_way_of(
        mut self,
        proxy: Option<&str>,
        authorities: Option<&[u8]>,
    ) -> Result<Self, AccessError> {
        if let Some(proxy) = proxy {
            let unusable = |problem| AccessError(format!("the proxy {problem}"));
            self.proxy = Some(address::proxy(proxy).map_err(unusable)?);
        }
        if let Some(pem) = authorities {
            let unusable = |problem| AccessError(format!("the CA file {problem}"));
            self.authorities = certificates(pem).map_err(unusable)?;
        }
        Ok(self)
    }

    /// The same cluster, with this token in place of all its credentials.
    pub fn with_token(&self, token: &str) -> Result<Self, AccessError> {
        let offer = read_token(token.as_bytes()).map_err(AccessError)?;
        Ok(Self {
            identity: None,
            authorization: offer.authorization,
            impersonation: Vec::new(),
            ..self.clone()
        })
    }

    /// The API server's address.
    pub fn endpoint(&self) -> &Uri {
        &self.endpoint
    }

    /// Whether it leads through an agent, so that its address means nothing to anyone else.
    pub fn is_tunnelled(&self) -> bool {
        self.tunnel.is_some()
    }

    /// Its `server` and `certificate-authority-data`, as a kubeconfig has them. Neither is secret.
    pub fn server_and_authorities(&self) -> Value {
        let pem = self.authorities.iter().map(|der| {
            let body = BASE64_STANDARD.encode(der);
            format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
        });
        json!({
            "server": self.endpoint.to_string().trim_end_matches('/'),
            "certificate-authority-data": BASE64_STANDARD.encode(pem.collect::<String>()),
        })
    }

    /// Its token, if nothing else sets it apart from `earlier`.
    pub(crate) fn new_token_for(&self, earlier: &Self) -> Option<&HeaderValue> {
        let (Some(Authorization::Fixed(token)), Some(Authorization::Fixed(_))) =
            (&self.authorization, &earlier.authorization)
        else {
            return None;
        };
        let renewed = Self {
            authorization: self.authorization.clone(),
            ..earlier.clone()
        };
        (renewed == *self).then_some(token)
    }

    /// The way into a member, whose probes pass only if it leads to the cluster on record.
    pub fn of(
        cluster: &KubeFedCluster,
        secret: Option<&Secret>,
        plugins: &PluginPolicy,
    ) -> Result<Self, AccessError> {
        let mut access = Self::resolve(&cluster.spec, secret, plugins)?;
        access.registration = Some(Registration::of(cluster));
        Ok(access)
    }

    /// Vets a cluster's spec and its Secret, if that exists. The spec's fields win over a
    /// kubeconfig's.
    pub fn resolve(
        spec: &KubeFedClusterSpec,
        secret: Option<&Secret>,
        plugins: &PluginPolicy,
    ) -> Result<Self, AccessError> {
        if spec.is_tunnelled() {
            return Err(AccessError::new(
                "it connects through an agent, so it can be reached only through the hub's gateway",
            ));
        }
        let name = &spec.secret_ref.name;
        let secret = secret.ok_or_else(|| {
            AccessError(format!(
                "Secret {name:?} does not exist; create it in the KubeFedCluster's namespace"
            ))
        })?;
        let (key, content) = stored_in(secret).ok_or_else(|| {
            AccessError(format!(
                "Secret {name:?} has nothing under the keys token, kubeconfig or value; fill in one"
            ))
        })?;
        let in_secret = |problem| AccessError(format!("Secret {name:?}, key {key}: {problem}"));
        let offer = match key {
            "token" => read_token(content),
            _ => vetting::read(content, plugins),
        };
        Self::combine(Origin::Member, spec, offer.map_err(in_secret)?, in_secret)
    }

    fn combine(
        origin: Origin,
        spec: &KubeFedClusterSpec,
        offer: Offer,
        in_offer: impl Fn(String) -> AccessError,
    ) -> Result<Self, AccessError> {
        let in_spec = |field| move |problem| AccessError(format!("spec.{field} {problem}"));
        let in_kubeconfig = |field: &str, problem| in_offer(format!("cluster.{field} {problem}"));

        let endpoint = match (filled(&spec.api_endpoint), filled(&offer.server)) {
            (Some(text), _) => address::endpoint(text).map_err(in_spec("apiEndpoint"))?,
            (_, Some(text)) => address::endpoint(text).map_err(|e| in_kubeconfig("server", e))?,
            _ => return Err(in_offer("no server is named; set spec.apiEndpoint".into())),
        };
        let proxy = match (filled(&spec.proxy_url), filled(&offer.proxy)) {
            (Some(text), _) => Some(address::proxy(text).map_err(in_spec("proxyURL"))?),
            (_, Some(text)) => {
                Some(address::proxy(text).map_err(|e| in_kubeconfig("proxy-url", e))?)
            }
            _ => None,
        };
        let ca_bundle = spec.ca_bundle.as_ref().filter(|pem| !pem.0.is_empty());
        let authorities = match (ca_bundle, offer.authorities) {
            (Some(pem), _) => certificates(&pem.0).map_err(in_spec("caBundle"))?,
            (_, Some(offered)) => offered.map_err(&in_offer)?,
            _ => Vec::new(),
        };
        let checks = match spec.disabled_tls_validations.as_slice() {
            [] if offer.insecure && ca_bundle.is_none() => {
                TlsChecks::without(&[TlsValidation::All])
            }
            disabled => TlsChecks::without(disabled),
        };
        Ok(Self {
            origin,
            endpoint,
            proxy,
            authorities,
            authority_file: offer.authority_file,
            server_name: offer.server_name,
            checks,
            plugin_config: offer.plugin_config,
            identity: offer.identity,
            authorization: offer.authorization,
            impersonation: offer.impersonation,
            registration: None,
            tunnel: None,
        })
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access")
            .field("endpoint", &self.endpoint)
            .field("checks", &self.checks)
            .finish_non_exhaustive()
    }
}

impl TlsChecks {
    pub(crate) fn without(disabled: &[TlsValidation]) -> Self {
        let any = !disabled.contains(&TlsValidation::All);
        Self {
            issuer: any,
            name: any && !disabled.contains(&TlsValidation::SubjectName),
            dates: any && !disabled.contains(&TlsValidation::ValidityPeriod),
        }
    }
}

fn stored_in(secret: &Secret) -> Option<(&'static str, &[u8])> {
    SECRET_KEYS.into_iter().find_map(|key| {
        let content = secret.data.as_ref()?.get(key)?.0.as_slice();
        (!content.trim_ascii().is_empty()).then_some((key, content))
    })
}
