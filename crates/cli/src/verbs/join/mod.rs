pub mod credentials;
mod journal;
mod objects;
mod readiness;
pub mod request;
mod stored;
mod write;

use anyhow::{Result, ensure};
use clap::{ArgAction, ValueEnum};
use fedhub_api::GoDuration;

use self::credentials::{CredentialFlags, Credentials};
use self::objects::Joining;
use self::request::{Join, no_context};
use self::stored::keeps_kubeconfig;
use crate::connection::Connection;
use crate::flags::{Plugins, check_label, object_name};
use crate::membership::context::MemberArgs;
use crate::membership::installation::{Installation, is_tunnelled};
use crate::membership::item::Item;
use crate::output::{self, YamlOnly};

/// Make a cluster a member
///
/// It makes a ServiceAccount in the cluster, stores its token and a KubeFedCluster on the hub, and
/// waits until the member is ready. It is safe to run again, and then keeps the earlier run's
/// --least-privilege and --token-ttl. If it fails, it undoes what it wrote.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: MemberArgs,
    /// A label for cluster selectors to match. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    label: Vec<(String, String)>,
    /// The Secret on the hub that holds the credentials [default: NAME-credentials]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    secret_name: Option<String>,
    #[command(flatten)]
    credentials: CredentialFlags,
    /// Accept that the member is now another cluster, because it was rebuilt
    #[arg(long)]
    rebuilt: bool,
    /// Fail if an object exists that no earlier join created; with false, update that object
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    error_on_existing: bool,
    /// How long to wait for the member to become ready; 0s skips the check
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    timeout: GoDuration,
    /// Only say what would be written
    #[arg(long)]
    dry_run: bool,
    /// Only print the objects for the member and the hub
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<YamlOnly>,
    /// With --output, print the objects of one cluster only
    #[arg(long, requires = "output")]
    side: Option<Side>,
    #[command(flatten)]
    plugins: Plugins,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Side {
    Member,
    Hub,
}

pub fn label(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    let (key, value) = pair.ok_or("write a label as KEY=VALUE")?;
    check_label(key, value)?;
    Ok((key.to_owned(), value.to_owned()))
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        self.credentials.check()?;
        let name = &self.target.name;
        let context = self.target.context(connection)?;
        if context.is_none() && !self.rebuilt {
            return Err(no_context(name));
        }
        let request = Join {
            name: name.clone(),
            context,
            host_name: self.target.host_name(connection)?,
            secret_name: self.secret_name.clone(),
            labels: self.label.iter().cloned().collect(),
            credentials: self.credentials,
            rebuilt: self.rebuilt,
            error_on_existing: self.error_on_existing,
        };
        let hub =
            Installation::connect(connection, &self.plugins, self.dry_run, self.timeout).await?;
        ensure!(
            !hub.cluster(name).is_some_and(is_tunnelled),
            "{name} connects through an agent; use `fedhub invite {name}`, or unjoin it first"
        );
        match (self.output, request.keeps_credentials(&hub)?) {
            (None, _) => join(&request, &hub).await,
            (Some(_), Some(_)) => Err(keeps_kubeconfig(name)),
            (Some(_), None) => self.print(&Joining::prepare(&request, &hub).await?),
        }
    }

    /// A Secret for a token is empty, since only the member can issue one.
    fn print(&self, joining: &Joining<'_>) -> Result<()> {
        let marked = |item: &Item| joining.mark.put_on(item.fresh()).body;
        let mut member: Vec<_> = joining.member_objects().iter().map(marked).collect();
        let hub = [joining.secret(None), joining.cluster()].map(|item| marked(&item));
        if !member.is_empty() && self.side != Some(Side::Hub) {
            // Unmarked, since it may be applied over one that exists.
            member.insert(0, joining.namespace().body);
            output::document(&format!("# For the member\n{}", output::yaml(&member)?))?;
        }
        if self.side == Some(Side::Member) {
            return Ok(());
        }
        output::document(&format!("# For the hub\n{}", output::yaml(&hub)?))?;
        if joining.credentials != Credentials::Kubeconfig {
            output::warning(
                "the hub's Secret has no token yet; once both sides are applied, run this without \
                 --output to fill it in",
            );
        }
        Ok(())
    }
}

/// Makes a cluster a member, or brings it up to date, and waits until it is ready.
pub async fn join(request: &Join, hub: &Installation) -> Result<()> {
    match request.keeps_credentials(hub)? {
        Some(cluster) => request.update(hub, cluster).await,
        None => Joining::prepare(request, hub).await?.run().await,
    }
}
