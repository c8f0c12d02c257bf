//! The flags and set-up that `join`, `unjoin`, `clusters` and `uninstall` share.

use std::{path::PathBuf, time::Duration};

use fedhub_admin::membership::{Hub, MemberContext, Note, Options};
use fedhub_api::GoDuration;
use fedhub_fleet::PluginRule;
use kube::config::Kubeconfig;

use crate::{
    connection::{self, Connection},
    output,
};

/// How members' stored credentials may be used on this machine.
#[derive(clap::Args)]
pub struct Plugins {
    /// A credential plugin that members' kubeconfigs may run here, written as for `fedhub run`.
    /// May be repeated
    #[arg(long, value_name = "COMMAND")]
    allow_credential_plugin: Vec<PluginRule>,
}

impl Plugins {
    pub async fn read_hub(
        self,
        connection: &Connection,
        dry_run: bool,
        timeout: GoDuration,
    ) -> anyhow::Result<Hub> {
        let options = Options {
            namespace: connection.namespace().to_owned(),
            plugins: self.allow_credential_plugin.into_iter().collect(),
            dry_run,
            timeout: timeout.get(),
            report: |note| match note {
                Note::Progress(text) => output::line(text),
                Note::Warning(text) => output::warning(text),
            },
        };
        Ok(Hub::read(connection.config().await?, options).await?)
    }
}

/// A member, and the user's way into it.
#[derive(clap::Args)]
pub struct Target {
    /// The member's name: that of its KubeFedCluster
    #[arg(value_parser = object_name)]
    pub name: String,
    /// The member's context [default: NAME, or else the current one of --cluster-kubeconfig]
    #[arg(long, value_name = "NAME")]
    cluster_context: Option<String>,
    /// The kubeconfig that has the member's context [default: the hub's]
    #[arg(long, value_name = "FILE")]
    cluster_kubeconfig: Option<PathBuf>,
    /// The hub's name in that of the ServiceAccount, NAME-HOST [default: the hub's context]
    #[arg(long, value_name = "HOST", value_parser = object_name)]
    host_cluster_name: Option<String>,
}

impl Target {
    /// `None` if no flag names a context and none has the member's name.
    pub async fn context(&self, connection: &Connection) -> anyhow::Result<Option<MemberContext>> {
        let kubeconfig = match &self.cluster_kubeconfig {
            Some(path) => connection::read_file(path)?,
            None => connection.read_kubeconfig()?,
        };
        let has_name = kubeconfig
            .contexts
            .iter()
            .any(|named| named.name == self.name);
        let name = match (&self.cluster_context, &self.cluster_kubeconfig) {
            (Some(given), _) => given,
            _ if has_name => &self.name,
            (None, None) => return Ok(None),
            (None, Some(_)) => {
                match (&kubeconfig.current_context, kubeconfig.contexts.as_slice()) {
                    (Some(current), _) => current,
                    (None, [only]) => &only.name,
                    (None, _) => anyhow::bail!(
                        "--cluster-kubeconfig has no current context; choose one with --cluster-context"
                    ),
                }
            }
        };
        member_context(&kubeconfig, name).await.map(Some)
    }

    pub fn host_name(&self, connection: &Connection) -> anyhow::Result<String> {
        Ok(match &self.host_cluster_name {
            Some(given) => given.clone(),
            None => host_name_for(&connection.context_name()?.unwrap_or_default()),
        })
    }
}

pub async fn member_context(kubeconfig: &Kubeconfig, name: &str) -> anyhow::Result<MemberContext> {
    let config = connection::select(kubeconfig.clone(), name).await?;
    Ok(MemberContext::new(kubeconfig, name, config)?)
}

/// Contexts are often named like `admin@hub` or `arn:aws:eks:…`, which no object may be.
fn host_name_for(context: &str) -> String {
    object_name(context).unwrap_or_else(|_| {
        let words = context.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        object_name(&words.join("-").to_lowercase()).unwrap_or_else(|_| "hub".to_owned())
    })
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(allowed) && word.trim_matches('-') == word
    };
    match text.len() <= 253 && text.split('.').all(is_word) {
        true => Ok(text.to_owned()),
        false => Err("a name is up to 253 lower-case letters, digits and inner hyphens and dots"),
    }
}

pub fn at_least(text: &str, least: Duration) -> Result<GoDuration, String> {
    match text.parse::<GoDuration>() {
        Ok(duration) if duration.get() >= least => Ok(duration),
        Ok(_) => Err(format!("it must be at least {least:?}")),
        Err(error) => Err(error.to_string()),
    }
}

pub fn timeout(text: &str) -> Result<GoDuration, String> {
    at_least(text, Duration::from_secs(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_context_gives_a_host_name() {
        for (context, host) in [
            ("hub.example-1", "hub.example-1"),
            ("Admin@hub", "admin-hub"),
            (
                "arn:aws:eks:eu-west-1:1:cluster/hub",
                "arn-aws-eks-eu-west-1-1-cluster-hub",
            ),
            ("", "hub"),
        ] {
            assert_eq!(host_name_for(context), host);
        }
    }
}
