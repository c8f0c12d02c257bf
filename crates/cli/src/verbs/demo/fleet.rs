//! The demo's clusters, and joining the members to the hub.

use std::collections::BTreeMap;

use anyhow::Result;
use fedhub_api::KubeFedCluster;
use fedhub_client::Client;
use fedhub_sandbox::{Cluster, ClusterSpec, Port, Process, Sandbox};
use futures::{StreamExt, TryStreamExt, stream};

use super::process::{self, HubProcess};
use super::{gateway, roles};
use crate::hub::Hub;
use crate::membership::context::MemberContext;
use crate::membership::installation::Installation;
use crate::verbs::install::install;
use crate::verbs::invite::Invite;
use crate::verbs::join::credentials::CredentialFlags;
use crate::verbs::join::join;
use crate::verbs::join::request::Join;
use crate::{connection, output};

pub const MEMBER_NAMES: [&str; 10] = [
    "ash", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "pine",
];
/// The `region` and `env` labels, given to the members in turn.
const SITES: [(&str, &str); 3] = [
    ("eu-west", "prod"),
    ("us-east", "prod"),
    ("eu-west", "staging"),
];
const NODES: usize = 3;
/// More API servers than this, starting at once, starve each other on a small machine.
const STARTING_AT_ONCE: usize = 3;

pub struct DemoFleet {
    pub members: Vec<DemoMember>,
    pub hub: Hub,
    /// Where the hub listens for agents.
    tunnel: Port,
    hub_cluster: Cluster,
    gateway_port: Port,
    pub sandbox: Sandbox,
}

pub struct DemoMember {
    pub region: &'static str,
    pub env: &'static str,
    pub client: Client,
    pub cluster: Cluster,
}

impl DemoFleet {
    pub async fn start(members: usize, namespace: &str) -> Result<Self> {
        let sandbox = Sandbox::start().await?;
        if !sandbox.can_run_pods() {
            output::line(
                "  no controller manager or scheduler was found, so there will be no Pods",
            );
        }
        let sites = MEMBER_NAMES.into_iter().zip(SITES.into_iter().cycle());
        let members = stream::iter(sites.take(members))
            .map(|(name, site)| DemoMember::start(&sandbox, name, site))
            .buffered(STARTING_AT_ONCE)
            .try_collect();
        // The hub is asked for first, which makes it the kubeconfig's current context.
        let hub = start_cluster(&sandbox, ClusterSpec::new(process::NAME).housekeeping());
        let (hub_cluster, members) = futures::try_join!(hub, members)?;
        Ok(Self {
            members,
            hub: Hub::new(&access(&sandbox, process::NAME)?, namespace)?,
            tunnel: Port::reserve()?,
            hub_cluster,
            gateway_port: Port::reserve()?,
            sandbox,
        })
    }

    pub async fn start_hub(&self) -> Result<HubProcess> {
        install(&self.hub, None, drop).await?;
        roles::create(&self.hub).await?;
        gateway::expose(&self.hub_cluster, &self.hub, &self.gateway_port).await?;
        HubProcess::start(
            &self.sandbox,
            &self.hub.namespace,
            self.tunnel.address,
            self.gateway_port.address,
        )
    }

    /// Joins the members as `fedhub join --use-kubeconfig` does, but the last of several through an
    /// agent, which is returned.
    pub async fn join(&self, process: &HubProcess) -> Result<Option<Process>> {
        let kubeconfig = connection::read_file(&self.sandbox.kubeconfig_path())?;
        let mut hub = Installation::read(self.hub.clone(), process::TIMEOUT).await?;
        hub.remote.is_quiet = true;
        let (direct, tunnelled) = match self.members.split_last() {
            Some((last, others)) if !others.is_empty() => (others, Some(last)),
            _ => (&self.members[..], None),
        };
        for member in direct {
            let (region, env, cluster) = (member.region, member.env, &member.cluster);
            let name = cluster.name();
            let request = Join {
                name: name.to_owned(),
                context: Some(MemberContext::new(&kubeconfig, name)?),
                host_name: process::NAME.to_owned(),
                secret_name: None,
                labels: member.labels(),
                credentials: CredentialFlags {
                    use_kubeconfig: Some(true),
                    ..CredentialFlags::default()
                },
                rebuilt: false,
                error_on_existing: true,
            };
            join(&request, &hub).await?;
            output::line(format!("  {name}: region={region} env={env}"));
        }
        match tunnelled {
            Some(member) => self.invite(member, &hub, process).await.map(Some),
            None => Ok(None),
        }
    }

    async fn invite(
        &self,
        member: &DemoMember,
        hub: &Installation,
        process: &HubProcess,
    ) -> Result<Process> {
        let (name, region, env) = (member.cluster.name(), member.region, member.env);
        let invite = Invite {
            name,
            hub_url: &format!("https://{}", self.tunnel.address),
            labels: member.labels(),
            ttl: process::TIMEOUT,
            rebuilt: false,
            limits: None,
        };
        let agent = process::start_agent(&self.sandbox, name, &invite.issue(hub).await?)?;
        let unready = async || {
            let status = self.hub.api::<KubeFedCluster>().get(name).await?.status;
            let ready = status.as_ref().and_then(|it| it.condition("Ready"));
            let is_ready = ready.is_some_and(|it| it.status == "True");
            Ok(Vec::from_iter((!is_ready).then(|| agent.log_tail())))
        };
        process
            .wait(&format!("the agent of {name}"), unready)
            .await?;
        output::line(format!(
            "  {name}: region={region} env={env}, through an agent"
        ));
        Ok(agent)
    }
}

impl DemoMember {
    fn labels(&self) -> BTreeMap<String, String> {
        let labels = [("region", self.region), ("env", self.env)];
        labels.map(|(key, value)| (key.into(), value.into())).into()
    }

    async fn start(
        sandbox: &Sandbox,
        name: &str,
        (region, env): (&'static str, &'static str),
    ) -> Result<Self> {
        let spec = ClusterSpec::new(name).nodes(NODES).region(region);
        let cluster = start_cluster(sandbox, spec).await?;
        Ok(Self {
            region,
            env,
            client: Client::for_hub(&access(sandbox, name)?)?,
            cluster,
        })
    }
}

/// The way into one of the clusters.
pub fn access(sandbox: &Sandbox, cluster: &str) -> Result<fedhub_client::Access> {
    let kubeconfig = connection::read_file(&sandbox.kubeconfig_path())?;
    connection::access(cluster, &connection::select(&kubeconfig, cluster)?)
}

async fn start_cluster(sandbox: &Sandbox, spec: ClusterSpec) -> Result<Cluster> {
    let cluster = sandbox.add_cluster(spec).await?;
    let (name, url) = (cluster.name(), cluster.access().url());
    output::line(format!("  {name} is up at {url}"));
    Ok(cluster)
}
