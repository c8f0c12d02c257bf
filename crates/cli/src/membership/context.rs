//! The user's own way into a member: a context of their kubeconfig, which is trusted.

use std::path::PathBuf;

use anyhow::{Result, bail};
use fedhub_client::{Access, Kubeconfig, PluginPolicy};
use serde_json::{Value, json};

use super::item::Item;
use super::remote::Remote;
use crate::connection::{self, Connection};
use crate::flags::object_name;

/// A member, and the user's way into it.
#[derive(clap::Args)]
pub struct MemberArgs {
    /// The member's name, which is also the name of its KubeFedCluster
    #[arg(value_parser = object_name)]
    pub name: String,
    #[command(flatten)]
    context: ContextArgs,
    /// The HOST part of the ServiceAccount's name, which is NAME-HOST [default: the hub's context]
    #[arg(long, value_name = "HOST", value_parser = object_name)]
    host_cluster_name: Option<String>,
}

/// Where the user's context for a member is.
#[derive(clap::Args)]
pub struct ContextArgs {
    /// The member's context [default: the member's name, or else the current one of --cluster-kubeconfig]
    #[arg(long, value_name = "NAME")]
    cluster_context: Option<String>,
    /// The kubeconfig that has the member's context [default: the hub's]
    #[arg(long, value_name = "FILE")]
    cluster_kubeconfig: Option<PathBuf>,
}

impl ContextArgs {
    /// `None` if no flag names a context and none has the member's name.
    pub fn find(&self, connection: &Connection, member: &str) -> Result<Option<MemberContext>> {
        let kubeconfig = match &self.cluster_kubeconfig {
            Some(path) => connection::read_file(path)?,
            None => connection.read_kubeconfig()?,
        };
        let name = if let Some(given) = &self.cluster_context {
            given.as_str()
        } else if kubeconfig.context_names().contains(&member) {
            member
        } else if self.cluster_kubeconfig.is_none() {
            return Ok(None);
        } else if let Some(current) = kubeconfig.current_or_only_context() {
            current
        } else {
            bail!("--cluster-kubeconfig has no current context; choose one with --cluster-context");
        };
        MemberContext::new(&kubeconfig, name).map(Some)
    }
}

impl MemberArgs {
    pub fn context(&self, connection: &Connection) -> Result<Option<MemberContext>> {
        self.context.find(connection, &self.name)
    }

    pub fn host_name(&self, connection: &Connection) -> Result<String> {
        Ok(match &self.host_cluster_name {
            Some(given) => given.clone(),
            None => host_name_for(&connection.context_name()?.unwrap_or_default()),
        })
    }
}

/// Contexts are often named like `admin@hub` or `arn:aws:eks:…`, which no object may be.
fn host_name_for(context: &str) -> String {
    object_name(context).unwrap_or_else(|_| {
        let words = context.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        object_name(&words.join("-").to_lowercase()).unwrap_or_else(|_| "hub".to_owned())
    })
}

pub struct MemberContext {
    pub name: String,
    pub access: Access,
    /// The policy that permits its credential plugin, if it has one.
    pub plugin: Option<PluginPolicy>,
    /// Its entries in the kubeconfig, with the content of files in place of their names.
    pub cluster: Value,
    pub user: Value,
}

impl MemberContext {
    pub fn new(kubeconfig: &Kubeconfig, name: &str) -> Result<Self> {
        let context = connection::select(kubeconfig, name)?;
        let unusable = |cause| connection::unusable(name, cause);
        Ok(Self {
            name: name.to_owned(),
            access: connection::access(name, &context)?,
            plugin: context.plugin_policy(),
            cluster: context.flat_cluster().map_err(unusable)?,
            user: context.flat_user().map_err(unusable)?,
        })
    }

    pub fn server(&self) -> &str {
        self.cluster["server"].as_str().unwrap_or_default()
    }

    /// Whether `member`, which it leads to, is this KubeFedCluster, whose kube-system has `uid`.
    pub async fn is_of(&self, cluster: &Item, uid: Option<&str>, member: &Remote) -> Result<bool> {
        Ok(match (uid, member.kube_system_uid().await?) {
            (Some(known), Some(found)) => known == found,
            _ => cluster.body["spec"]["apiEndpoint"] == self.server(),
        })
    }

    /// A kubeconfig that holds only its cluster, and this user.
    pub fn kubeconfig(&self, name: &str, user: &Value) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": self.cluster}],
            "users": [{"name": name, "user": user}],
        })
    }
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
