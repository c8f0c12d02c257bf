//! `fedhub invite`.

mod manifests;
mod request;

use anyhow::Result;
use fedhub_api::GoDuration;
use fedhub_tunnel::hub_url;

use self::manifests::Manifests;
pub use self::request::{Invite, is_registered};
use super::agent::INVITATION_VARIABLE;
use super::join::credentials::{AccountLimits, CredentialFlags};
use super::join::label;
use crate::connection::Connection;
use crate::flags::{at_least_a_second, object_name};
use crate::membership::installation::Installation;
use crate::membership::{mark, permissions};
use crate::output::{self, YamlOnly};

const IMAGE: &str = concat!("fedhub:", env!("CARGO_PKG_VERSION"));

/// Invite a cluster that the hub cannot reach to join through an agent
///
/// It makes the KubeFedCluster, and prints an invitation for `fedhub agent` that works once. Running
/// it again replaces an unused invitation. A connected agent keeps working until the new one is used.
#[derive(clap::Args)]
pub struct Args {
    /// The member's name, which is also the name of its KubeFedCluster
    #[arg(value_parser = object_name)]
    name: String,
    /// Where the agent reaches the hub's --tunnel-listen, such as https://hub.example.com
    #[arg(long, value_name = "URL", value_parser = hub_url)]
    hub_url: String,
    /// A label for cluster selectors to match. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    label: Vec<(String, String)>,
    /// How long the invitation can be used
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = at_least_a_second)]
    ttl: GoDuration,
    /// Accept that the member is now another cluster, because it was rebuilt
    #[arg(long)]
    rebuilt: bool,
    /// Print the agent's manifests with the invitation in them, to apply in the member
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<YamlOnly>,
    /// With --output, the image of fedhub that the member can pull
    #[arg(long, value_name = "IMAGE", default_value = IMAGE, requires = "output")]
    image: String,
    /// With --output, give the agent only the rights that the enabled types and applications need
    /// [default: as last invited, or false]
    #[arg(long, requires = "output", value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    least_privilege: Option<bool>,
    /// With --least-privilege, also let the hub cordon nodes, evict Pods and run Jobs, which
    /// NodeReloads need [default: as last invited, or false]
    #[arg(long, requires = "output", value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    allow_node_reloads: Option<bool>,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        // It waits for neither the hub nor a member.
        let mut hub = Installation::read(connection.hub().await?, Default::default()).await?;
        // Standard output is for the invitation alone.
        hub.remote.is_quiet = true;
        let mut needed = None;
        let recorded = hub
            .cluster(&self.name)
            .and_then(|it| it.annotation(mark::LIMITS));
        let recorded = recorded.and_then(|it| serde_json::from_str::<AccountLimits>(it).ok());
        let flags = CredentialFlags {
            least_privilege: self.least_privilege,
            node_reloads: self.allow_node_reloads,
            ..CredentialFlags::default()
        };
        let limits = flags.applied_to(recorded.unwrap_or_default());
        if self.output.is_some() && limits.least_privilege {
            let mut rights = permissions::needed(&hub, &hub.applications().await?);
            rights.push(permissions::for_autoscaling(&hub));
            if limits.node_reloads && hub.confinement().is_none() {
                rights.extend(permissions::for_node_reloads());
            }
            needed = Some(permissions::with_gateway(&hub, rights).await);
        }
        let invite = Invite {
            name: &self.name,
            hub_url: &self.hub_url,
            labels: self.label.into_iter().collect(),
            ttl: self.ttl.get(),
            rebuilt: self.rebuilt,
            limits: (flags != CredentialFlags::default()).then_some(limits),
        };
        let invitation = invite.issue(&hub).await?;
        let next = if self.output.is_some() {
            let manifests = Manifests {
                hub: &hub,
                invitation: &invitation,
                image: &self.image,
                needed,
            };
            let objects = manifests.objects(&hub.mark(&self.name).await?);
            output::document(&output::yaml(&objects)?)?;
            "Apply these manifests in the member.".to_owned()
        } else {
            output::document(&(invitation.encode() + "\n"))?;
            format!("Give it to `fedhub agent` in the member, as {INVITATION_VARIABLE}.")
        };
        let (name, ttl) = (&self.name, self.ttl);
        output::note(format!(
            "{name} is invited. The invitation works once, within {ttl}. {next}"
        ));
        Ok(())
    }
}
