//! How the hub signs in to a member: as an earlier run set it up, but for what flags change.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Result, bail};
use fedhub_api::GoDuration;
use fedhub_api::keys::TOKEN_TTL_ANNOTATION;
use fedhub_core::json::items;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::flags::at_least;
use crate::membership::account::Account;
use crate::membership::installation::Installation;
use crate::membership::mark;
use crate::membership::permissions::Permission;
use crate::membership::remote::Remote;

/// The shortest life that an API server grants a token.
const SHORTEST_TTL: Duration = Duration::from_secs(600);

/// What to change in how the hub signs in. `None` keeps what the member has.
#[derive(clap::Args, Clone, Copy, Debug, Default, PartialEq)]
pub struct CredentialFlags {
    /// Store the context's own credentials instead of creating a ServiceAccount in the member
    /// [default: as joined, or false]
    #[arg(long, value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    pub use_kubeconfig: Option<bool>,
    /// Grant only what the enabled types and scheduling need. Join again after enabling a type
    /// [default: as joined, or false]
    #[arg(long, value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    pub least_privilege: Option<bool>,
    /// With --least-privilege, also let the hub cordon nodes, evict Pods and run Jobs, which
    /// NodeReloads need [default: as joined, or false]
    #[arg(long = "allow-node-reloads", value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    pub node_reloads: Option<bool>,
    /// How long each token lasts before the hub has to renew it: at least 10m, or 0s for a token
    /// that does not expire [default: as joined, or 0s]
    #[arg(long, value_name = "DURATION", value_parser = token_ttl)]
    pub token_ttl: Option<GoDuration>,
}

fn token_ttl(text: &str) -> Result<GoDuration, String> {
    match text.parse::<GoDuration>() {
        Ok(ttl) if ttl.get().is_zero() => Ok(ttl),
        _ => at_least(text, SHORTEST_TTL),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Credentials {
    Kubeconfig,
    ServiceAccount(AccountLimits),
}

/// What the hub's ServiceAccount may do. It is also stored on the hub, which outlasts a rebuild.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccountLimits {
    pub least_privilege: bool,
    pub node_reloads: bool,
    #[serde(rename = "tokenTTL")]
    pub token_ttl: Option<GoDuration>,
}

/// What shows of an earlier run.
#[derive(Default)]
struct Traces {
    /// Whether the KubeFedCluster says that it made an account.
    has_account: bool,
    recorded: Option<AccountLimits>,
    /// The rules of the account's roles in the member.
    rules: Vec<Value>,
    /// The life of tokens, going by the hub's Secret.
    token_ttl: Option<GoDuration>,
}

impl Credentials {
    pub fn token_ttl(self) -> Option<GoDuration> {
        match self {
            Self::ServiceAccount(limits) => limits.token_ttl,
            Self::Kubeconfig => None,
        }
    }

    /// The value of the annotation that keeps its limits.
    pub fn record(self) -> Option<String> {
        match self {
            Self::ServiceAccount(limits) => Some(json!(limits).to_string()),
            Self::Kubeconfig => None,
        }
    }
}

impl CredentialFlags {
    /// The limits of a ServiceAccount cannot go with the context's own credentials.
    pub fn check(self) -> Result<()> {
        let has_ttl = self.token_ttl.is_some_and(|ttl| !ttl.get().is_zero());
        for (flag, is_given) in [
            ("--least-privilege", self.least_privilege == Some(true)),
            ("--allow-node-reloads", self.node_reloads == Some(true)),
            ("--token-ttl", has_ttl),
        ] {
            if is_given && self.use_kubeconfig == Some(true) {
                bail!("--use-kubeconfig cannot be used with {flag}");
            }
        }
        Ok(())
    }

    pub async fn settle(
        self,
        hub: &Installation,
        member: &Remote,
        account: &Account<'_>,
    ) -> Result<Credentials> {
        if self.use_kubeconfig == Some(true) {
            return Ok(Credentials::Kubeconfig);
        }
        let earlier = Traces::read(hub, member, account).await?.limits();
        let limits = self.applied_to(earlier);
        if limits.least_privilege && self.least_privilege.is_none() {
            member.say(
                "keeps least privilege, as it was last joined; --least-privilege=false grants \
                 full access",
            );
        }
        if let Some(ttl) = limits.token_ttl.filter(|_| self.token_ttl.is_none()) {
            member.say(format!(
                "keeps tokens of {ttl}, as it was last joined; --token-ttl 0s gives a token that \
                 does not expire"
            ));
        }
        Ok(Credentials::ServiceAccount(limits))
    }

    /// The limits after this run, given those before it.
    pub fn applied_to(self, earlier: AccountLimits) -> AccountLimits {
        let least_privilege = self.least_privilege.unwrap_or(earlier.least_privilege);
        AccountLimits {
            least_privilege,
            node_reloads: least_privilege && self.node_reloads.unwrap_or(earlier.node_reloads),
            token_ttl: (self.token_ttl.or(earlier.token_ttl)).filter(|ttl| !ttl.get().is_zero()),
        }
    }
}

impl Traces {
    async fn read(hub: &Installation, member: &Remote, account: &Account<'_>) -> Result<Self> {
        let mut traces = Self::default();
        let local = [Permission::everything(Some(account.namespace))];
        for grant in account.grants(hub.scope, &local, &[]) {
            if grant.body["rules"].is_array()
                && let Some(role) = member.current(&grant).await?
            {
                traces.rules.extend(items(&role.body["rules"]).cloned());
            }
        }
        if let Some(cluster) = hub.cluster(&member.name) {
            traces.has_account = cluster.annotation(mark::ACCOUNT).is_some();
            traces.recorded =
                (cluster.annotation(mark::LIMITS)).and_then(|text| serde_json::from_str(text).ok());
            traces.token_ttl = (hub.secret_of(cluster).await?)
                .and_then(|secret| secret.annotation(TOKEN_TTL_ANNOTATION)?.parse().ok());
        }
        Ok(traces)
    }

    /// A limit holds if anything shows it, and where nothing shows what an account was granted.
    fn limits(&self) -> AccountLimits {
        let names = |resource: &str| {
            let mut resources = self.rules.iter().flat_map(|rule| items(&rule["resources"]));
            resources.any(|named| named == resource)
        };
        let is_narrow = match self.rules.is_empty() {
            true => self.has_account && self.recorded.is_none(),
            false => !names("*"),
        };
        let recorded = self.recorded.unwrap_or_default();
        AccountLimits {
            least_privilege: recorded.least_privilege || is_narrow,
            node_reloads: (self.recorded).map_or(names("pods/eviction"), |it| it.node_reloads),
            token_ttl: self.token_ttl.or(recorded.token_ttl),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `l` is least privilege, `n` node reloads and `t` tokens of an hour.
    fn limits(letters: &str) -> AccountLimits {
        AccountLimits {
            least_privilege: letters.contains('l'),
            node_reloads: letters.contains('n'),
            token_ttl: letters.contains('t').then(|| "1h".parse().unwrap()),
        }
    }

    #[test]
    fn only_its_own_flag_changes_a_limit() {
        for (earlier, least_privilege, node_reloads, ttl, expected) in [
            ("", None, None, None, ""),
            ("lnt", None, None, None, "lnt"),
            ("t", Some(true), None, None, "lt"),
            ("l", None, None, Some("1h"), "lt"),
            ("l", None, Some(true), None, "ln"),
            ("lnt", Some(false), None, None, "t"),
            ("lnt", None, Some(false), None, "lt"),
            ("lnt", None, None, Some("0s"), "ln"),
        ] {
            let flags = CredentialFlags {
                use_kubeconfig: None,
                least_privilege,
                node_reloads,
                token_ttl: ttl.map(|ttl| ttl.parse().unwrap()),
            };
            assert_eq!(
                flags.applied_to(limits(earlier)),
                limits(expected),
                "{earlier} {flags:?}"
            );
        }
    }

    #[test]
    fn a_limit_holds_if_anything_shows_it() {
        for (has_account, recorded, granted, expected) in [
            (false, None, &[][..], ""),
            // A run that was interrupted before it stored the KubeFedCluster.
            (false, None, &["pods"], "l"),
            // Joined before limits were recorded.
            (true, None, &["*"], ""),
            (true, None, &["pods", "pods/eviction"], "ln"),
            (true, None, &[], "l"),
            // Rebuilt.
            (true, Some(""), &[], ""),
            (true, Some("lnt"), &[], "lnt"),
            // Edited by hand.
            (true, Some("l"), &["*"], "l"),
            (true, Some(""), &["pods"], "l"),
        ] {
            let traces = Traces {
                has_account,
                recorded: recorded.map(limits),
                rules: granted
                    .iter()
                    .map(|it| json!({"resources": [it]}))
                    .collect(),
                token_ttl: None,
            };
            assert_eq!(
                traces.limits(),
                limits(expected),
                "{has_account} {recorded:?} {granted:?}"
            );
        }
    }
}
