//! The objects that make a cluster a member, on both sides.

use anyhow::{Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fedhub_api::KubeFedCluster;
use fedhub_api::keys::{
    CLUSTER_UID_ANNOTATION, TOKEN_ACCOUNT_ANNOTATION, TOKEN_EXPIRES_ANNOTATION,
    TOKEN_LIFE_ANNOTATION, TOKEN_TTL_ANNOTATION,
};
use fedhub_client::{Access, AccessError};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use serde_json::{Value, json};

use super::credentials::Credentials;
use super::request::{Join, no_context};
use crate::membership::account::Account;
use crate::membership::context::MemberContext;
use crate::membership::installation::{self, Installation};
use crate::membership::item::Item;
use crate::membership::mark::{self, JoinMark};
use crate::membership::permissions::{self, PROBED_PATHS, Permission};
use crate::membership::remote::Remote;
use crate::output;

/// A ServiceAccount's token.
pub struct IssuedToken {
    pub text: String,
    /// What the hub needs in order to renew it, unless it lasts.
    pub annotations: Option<Value>,
}

/// A join whose names are settled.
pub struct Joining<'a> {
    pub join: &'a Join,
    pub hub: &'a Installation,
    pub context: &'a MemberContext,
    pub credentials: Credentials,
    pub member: Remote,
    /// Whether the context works on this machine, and not only in the hub's Pod.
    pub signs_in_here: bool,
    pub uid: Option<String>,
    pub mark: JoinMark,
    pub account: Account<'a>,
    pub secret_name: String,
    /// What the account gets under `--least-privilege`.
    needed: Vec<Permission>,
}

impl<'a> Joining<'a> {
    pub async fn prepare(join: &'a Join, hub: &'a Installation) -> Result<Self> {
        let name = &join.name;
        let context = join.context.as_ref().ok_or_else(|| no_context(name))?;
        let member = hub.enter_as_user(name, context)?;
        let existing = hub.cluster(name);
        let mut account = Account::new(hub.namespace(), name, &join.host_name);
        if let Some(recorded) = existing.and_then(|cluster| cluster.annotation(mark::ACCOUNT)) {
            recorded.clone_into(&mut account.name);
        }
        let mark = hub.mark(name).await?;
        let secret_name = match (&join.secret_name, existing) {
            (Some(given), _) => Some(given.clone()),
            (None, Some(cluster)) => reusable_secret(hub, cluster, &mark, &account).await?,
            (None, None) => None,
        };
        let signs_in_here =
            join.credentials.use_kubeconfig != Some(true) || join.signs_in_here(&member).await;
        let uid = match signs_in_here {
            true => join.check_identity(hub, &member).await?,
            false => join.recorded_identity(hub)?,
        };
        let credentials = join.credentials.settle(hub, &member, &account).await?;
        let needed = match credentials {
            Credentials::ServiceAccount(limits) if limits.least_privilege => {
                let mut needed = permissions::needed(hub, &hub.applications().await?);
                needed.push(permissions::for_autoscaling(hub));
                permissions::with_gateway(hub, needed).await
            }
            _ => Vec::new(),
        };
        let joining = Self {
            uid,
            signs_in_here,
            credentials,
            needed,
            context,
            mark,
            secret_name: secret_name.unwrap_or_else(|| format!("{name}-credentials")),
            join,
            hub,
            member,
            account,
        };
        joining.check_credentials()?;
        Ok(joining)
    }

    fn check_credentials(&self) -> Result<()> {
        let (hub, name, secret) = (self.hub, &self.join.name, &self.secret_name);
        if let Some(other) = hub.other_user_of(secret, name).map(Item::name) {
            bail!(
                "the Secret {secret} belongs to the member {other}; choose another --secret-name"
            );
        }
        let Credentials::ServiceAccount(limits) = self.credentials else {
            let vetted = self.vet(&self.secret(None));
            return vetted.map(drop).map_err(|error| anyhow!("{name}: {error}"));
        };
        ensure!(
            limits.token_ttl.is_none() || !self.needs_kubeconfig(),
            "--token-ttl cannot be used with a context that has a tls-server-name or a proxy \
             password; give --token-ttl 0s for a token that does not expire, or use another \
             context"
        );
        if self.needed.iter().any(Permission::escalates) {
            output::warning(
                "RBAC types are enabled or are in applications, so the ServiceAccount may write roles, \
                 its own included",
            );
        }
        Ok(())
    }

    /// The hub's way in with this Secret. The context is the user's own, so its plugin may run here.
    pub fn vet(&self, secret: &Item) -> Result<Access, AccessError> {
        let plugins = self.context.plugin.as_ref().unwrap_or(&self.hub.plugins);
        installation::vet(&self.cluster().fresh(), Some(&secret.fresh()), plugins)
    }

    pub fn namespace(&self) -> Item {
        Item::new::<Namespace>(None, self.hub.namespace(), json!({}))
    }

    /// What the member gets, apart from the namespace.
    pub fn member_objects(&self) -> Vec<Item> {
        let Credentials::ServiceAccount(limits) = self.credentials else {
            return Vec::new();
        };
        let (hub, account, within) = (self.hub, &self.account, self.hub.confinement());
        let mut granted = match limits.least_privilege {
            true => self.needed.clone(),
            false => vec![Permission::everything(within)],
        };
        if limits.node_reloads && within.is_none() {
            granted.extend(permissions::for_node_reloads());
        }
        let mut paths: &[&str] = &["*"];
        if limits.least_privilege || within.is_some() {
            paths = PROBED_PATHS;
            if !limits.least_privilege {
                granted.push(Permission::nodes());
            }
            granted.push(Permission::identification());
            if limits.token_ttl.is_some() {
                granted.push(Permission::renewal(account.namespace, &account.name));
            }
        }
        let mut objects = vec![account.service_account()];
        if limits.token_ttl.is_none() {
            objects.push(account.token_secret());
        }
        objects.extend(account.grants(hub.scope, &granted, paths));
        objects
    }

    /// Whether the member's address goes into the Secret, because a KubeFedCluster has no field
    /// for a TLS server name and is no place for a proxy's password.
    fn needs_kubeconfig(&self) -> bool {
        let cluster = &self.context.cluster;
        cluster["tls-server-name"].is_string()
            || (cluster["proxy-url"].as_str()).is_some_and(|url| url.contains('@'))
    }

    /// The hub's Secret, which is empty if it is to hold a token and there is none yet.
    pub fn secret(&self, token: Option<&IssuedToken>) -> Item {
        let context = self.context;
        let kubeconfig = |user: &Value| {
            let text = context.kubeconfig(&self.join.name, user).to_string();
            json!({"token": null, "kubeconfig": BASE64_STANDARD.encode(text)})
        };
        let data = match (self.credentials, token) {
            (Credentials::Kubeconfig, _) => kubeconfig(&context.user),
            (_, Some(token)) if self.needs_kubeconfig() => {
                kubeconfig(&json!({"token": token.text}))
            }
            (_, Some(token)) => {
                json!({"token": BASE64_STANDARD.encode(&token.text), "kubeconfig": null})
            }
            (_, None) => json!({}),
        };
        let (ttl, account) = (self.credentials.token_ttl(), &self.account);
        let mut rest = json!({
            "metadata": {"annotations": {
                TOKEN_ACCOUNT_ANNOTATION: ttl.map(|_| format!("{}/{}", account.namespace, account.name)),
                TOKEN_TTL_ANNOTATION: ttl,
                TOKEN_EXPIRES_ANNOTATION: null,
                TOKEN_LIFE_ANNOTATION: null,
            }},
            "data": data,
        });
        if let Some(granted) = token.and_then(|token| token.annotations.as_ref()) {
            json_patch::merge(&mut rest["metadata"]["annotations"], granted);
        }
        let namespace = Some(self.hub.namespace());
        Item::new::<Secret>(namespace, &self.secret_name, rest)
    }

    pub fn cluster(&self) -> Item {
        let (context, name) = (self.context, &self.join.name);
        let has_account = self.credentials != Credentials::Kubeconfig;
        // What a kubeconfig in the Secret says is not repeated, so that replacing it is enough.
        let is_spelt_out = has_account && !self.needs_kubeconfig();
        let is_insecure = context.cluster["insecure-skip-tls-verify"] == true;
        let spelt_out = |field| context.cluster[field].as_str().filter(|_| is_spelt_out);
        let rest = json!({
            "metadata": {
                "labels": self.join.labels,
                "annotations": {
                    CLUSTER_UID_ANNOTATION: self.uid,
                    mark::LIMITS: self.credentials.record(),
                    mark::ACCOUNT: has_account.then_some(&self.account.name),
                },
            },
            "spec": {
                "secretRef": {"name": self.secret_name},
                "apiEndpoint": spelt_out("server"),
                "caBundle": spelt_out("certificate-authority-data"),
                "proxyURL": spelt_out("proxy-url"),
                "disabledTLSValidations": (is_spelt_out && is_insecure).then_some(["*"]),
            },
        });
        let namespace = Some(self.hub.namespace());
        Item::new::<KubeFedCluster>(namespace, name, rest)
    }
}

/// The member's Secret, unless someone else supplies it, as Cluster API does.
async fn reusable_secret(
    hub: &Installation,
    cluster: &Item,
    mark: &JoinMark,
    account: &Account<'_>,
) -> Result<Option<String>> {
    if let Some(secret) = hub.secret_of(cluster).await? {
        let behind = Account::behind(&secret, account.namespace);
        if !mark.is_on(&secret) && behind.is_none_or(|it| it.name != account.name) {
            return Ok(None);
        }
    }
    Ok(installation::secret_name(cluster).map(str::to_owned))
}
