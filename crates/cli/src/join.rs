use std::time::Duration;

use anyhow::Context;
use clap::{ArgAction, ValueEnum};
use fedhub_admin::federate::check_label;
use fedhub_admin::membership::{Credentials, Join, Manifests};
use fedhub_api::GoDuration;

use crate::connection::Connection;
use crate::membership::{Plugins, Target};
use crate::values::{at_least, object_name};
use crate::{output, present};

/// The shortest life that an API server grants a token.
const SHORTEST_TTL: Duration = Duration::from_secs(600);

/// Make a cluster a member
///
/// It makes a ServiceAccount in the cluster, stores its token and a KubeFedCluster on the hub, and
/// waits until the member is ready. It is safe to run again, and takes back what it wrote if it
/// fails.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// A label for cluster selectors to match. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    label: Vec<(String, String)>,
    /// The Secret on the hub that holds the credentials [default: NAME-credentials]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    secret_name: Option<String>,
    /// Store the context's own credentials, and make nothing in the member
    #[arg(long, conflicts_with_all = ["least_privilege", "token_ttl"])]
    use_kubeconfig: bool,
    /// Grant only what the enabled types and scheduling need. Join again after enabling a type
    #[arg(long)]
    least_privilege: bool,
    /// With --least-privilege, also let the hub cordon nodes, evict Pods and run Jobs, for NodeReloads
    #[arg(long, requires = "least_privilege")]
    allow_node_reloads: bool,
    /// Use tokens of this life, at least 10m, which the hub renews
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| at_least(text, SHORTEST_TTL))]
    token_ttl: Option<GoDuration>,
    /// Stop at an object that exists and that an earlier run did not make; false updates it
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    error_on_existing: bool,
    /// How long the hub has to find the member ready; 0s checks nothing
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    timeout: GoDuration,
    /// Only say what would be written
    #[arg(long)]
    dry_run: bool,
    /// Only print the objects for the member and the hub
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// With --output, print the objects of one cluster only
    #[arg(long, requires = "output")]
    side: Option<Side>,
    #[command(flatten)]
    plugins: Plugins,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Yaml,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Side {
    Member,
    Hub,
}

fn label(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    let (key, value) = pair.ok_or("write a label as KEY=VALUE")?;
    check_label(key, value)?;
    Ok((key.to_owned(), value.to_owned()))
}

impl Args {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let name = &self.target.name;
        let context = self.target.context(connection).await?.with_context(|| {
            format!("the kubeconfig has no context {name:?}; name the member's with --cluster-context or --cluster-kubeconfig")
        })?;
        let join = Join {
            name: name.clone(),
            context,
            host_name: self.target.host_name(connection)?,
            secret_name: self.secret_name,
            labels: self.label.into_iter().collect(),
            credentials: match self.use_kubeconfig {
                true => Credentials::Kubeconfig,
                false => Credentials::ServiceAccount {
                    least_privilege: self.least_privilege,
                    node_reloads: self.allow_node_reloads,
                    token_ttl: self.token_ttl,
                },
            },
            error_on_existing: self.error_on_existing,
        };
        let hub = self
            .plugins
            .read_hub(connection, self.dry_run, self.timeout)
            .await?;
        let Some(Format::Yaml) = self.output else {
            return Ok(join.run(&hub).await?);
        };
        let Manifests { member, hub } = join.manifests(&hub).await?;
        for (side, objects, whose) in [
            (Side::Member, member, "the member"),
            (Side::Hub, hub, "the hub"),
        ] {
            if !objects.is_empty() && self.side.is_none_or(|only| only == side) {
                output::document(&format!("# For {whose}\n{}", present::yaml(&objects)?))?;
            }
        }
        if !self.use_kubeconfig && self.side != Some(Side::Member) {
            output::warning(
                "the hub's Secret has no token yet; once both sides are applied, run this without --output to fill it in",
            );
        }
        Ok(())
    }
}
