//! `fedhub kubeconfig`.

use anyhow::{Context, Result, anyhow};
use fedhub_client::gateway::Gateway;
use fedhub_core::json::text;
use serde_json::json;

use crate::connection::{self, Connection};
use crate::flags::{namespace_name, object_name};
use crate::{gateway, output};

/// Print a kubeconfig context that reaches a member through the hub's gateway
///
/// It signs in to the hub as you, and holds no credential of the member's. The context refers to
/// the user in your own kubeconfig, so either list both files in KUBECONFIG or give --flatten.
#[derive(clap::Args)]
pub struct Args {
    /// The member
    #[arg(value_name = "CLUSTER", value_parser = object_name)]
    cluster: String,
    /// The context's namespace [default: that of the hub's context]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Use the namespace's read-only view, which needs fewer permissions than full access to the
    /// member
    #[arg(long)]
    view: bool,
    /// Include your credentials for the hub, so that the file works alone
    #[arg(long)]
    flatten: bool,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let (cluster, kubeconfig) = (&self.cluster, connection.read_kubeconfig()?);
        let own = (connection.context_name()?)
            .context("there is no context to start from; name a kubeconfig with --kubeconfig")?;
        let context = connection::select(&kubeconfig, &own)?;
        let namespace = connection.namespace_or_default(&self.namespace).await?;
        let view_of = self.view.then_some(namespace.as_str());
        let hub = connection.hub().await?;
        let entered = gateway::enter(&hub, cluster, view_of).await;
        entered.map_err(|cause| anyhow!("{cluster}: {cause}"))?;

        // Under the member's own name, it would hide a direct context in a merged kubeconfig.
        let name = match view_of {
            Some(namespace) => format!("{own}/{cluster}/{namespace}"),
            None => format!("{own}/{cluster}"),
        };
        let mut server = context.flat_cluster()?;
        let prefix = Gateway::of(&hub.namespace).prefix(cluster, view_of);
        let address = text(&server["server"]).trim_end_matches('/');
        server["server"] = format!("{address}{prefix}").into();
        let (user, users) = match self.flatten {
            true => (
                &*name,
                json!([{"name": name, "user": context.flat_user()?}]),
            ),
            false => (kubeconfig.user_name(&own).unwrap_or_default(), json!([])),
        };
        let entry = json!({"cluster": name, "user": user, "namespace": namespace});
        output::Format::Yaml.value(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": entry}],
            "clusters": [{"name": name, "cluster": server}],
            "users": users,
        }))
    }
}
