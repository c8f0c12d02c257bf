//! The demo's clusters, and joining the members to the hub.

use std::collections::BTreeMap;

use anyhow::Context;
use fedhub_admin::Install;
use fedhub_api::{KubeFedCluster, KubeFedClusterSpec, SecretReference};
use fedhub_sandbox::{ADMIN, Cluster, ClusterSpec, Login, Sandbox};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, PostParams},
};

use super::hub::{self, Hub};
use crate::output;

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

pub struct Fleet {
    pub members: Vec<Member>,
    /// A client of the hub's cluster.
    pub client: Client,
    pub namespace: String,
    _hub_cluster: Cluster,
    pub sandbox: Sandbox,
}

pub struct Member {
    pub region: &'static str,
    pub env: &'static str,
    pub client: Client,
    pub cluster: Cluster,
}

impl Fleet {
    pub async fn start(members: usize, namespace: &str) -> anyhow::Result<Self> {
        let sandbox = Sandbox::start().await?;
        if !sandbox.can_run_pods() {
            output::line(
                "  no controller manager or scheduler was found, so there will be no Pods",
            );
        }
        let members = stream::iter(
            MEMBER_NAMES
                .into_iter()
                .zip(SITES.into_iter().cycle())
                .take(members),
        )
        .map(|(name, site)| Member::start(&sandbox, name, site))
        .buffered(STARTING_AT_ONCE)
        .try_collect();
        // The hub is asked for first, which makes it the kubeconfig's current context.
        let hub = start_cluster(&sandbox, ClusterSpec::new(hub::NAME).nodes(1));
        let (hub_cluster, members) = futures::try_join!(hub, members)?;
        Ok(Self {
            members,
            client: hub_cluster.access().client(ADMIN)?,
            namespace: namespace.to_owned(),
            _hub_cluster: hub_cluster,
            sandbox,
        })
    }

    pub async fn start_hub(&self) -> anyhow::Result<Hub> {
        let install = Install {
            namespace: self.namespace.clone(),
            scope: None,
        };
        install.run(&self.client, drop).await?;
        Hub::start(&self.sandbox, &self.namespace)
    }

    /// Registers every member, and returns when the hub finds them all ready.
    pub async fn join(&self, hub: &Hub) -> anyhow::Result<()> {
        for member in &self.members {
            let name = member.cluster.name();
            let joined = self.register(member).await;
            joined.with_context(|| format!("cannot join {name}"))?;
            output::line(format_args!(
                "  {name}: region={} env={}",
                member.region, member.env
            ));
        }
        hub.wait("the members to be ready", || self.unready()).await
    }

    async fn register(&self, member: &Member) -> anyhow::Result<()> {
        let name = member.cluster.name();
        let kubeconfig = member
            .cluster
            .access()
            .kubeconfig(ADMIN, Login::Certificate)?;
        let mut secret = Secret::default();
        secret.metadata.name = Some(format!("{name}-kubeconfig"));
        secret.string_data = Some(BTreeMap::from([(
            "kubeconfig".into(),
            kubeconfig.to_string(),
        )]));

        let mut spec = KubeFedClusterSpec::default();
        spec.secret_ref = SecretReference::new(secret.name_any());
        let mut cluster = KubeFedCluster::new(name, spec);
        let labels = [("region", member.region), ("env", member.env)];
        cluster
            .labels_mut()
            .extend(labels.map(|(key, value)| (key.into(), value.into())));

        let secrets = Api::namespaced(self.client.clone(), &self.namespace);
        secrets.create(&PostParams::default(), &secret).await?;
        self.clusters()
            .create(&PostParams::default(), &cluster)
            .await?;
        Ok(())
    }

    async fn unready(&self) -> anyhow::Result<Vec<String>> {
        let why_unready = |cluster: KubeFedCluster| {
            let ready = cluster
                .status
                .as_ref()
                .and_then(|status| status.condition("Ready"));
            let cause = match ready {
                Some(ready) if ready.status == "True" => return None,
                Some(ready) => ready.message.as_deref().unwrap_or("not ready"),
                None => "not probed yet",
            };
            Some(format!("{}: {cause}", cluster.name_any()))
        };
        let clusters = self.clusters().list(&ListParams::default()).await?;
        Ok(clusters.into_iter().filter_map(why_unready).collect())
    }

    fn clusters(&self) -> Api<KubeFedCluster> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }
}

impl Member {
    async fn start(
        sandbox: &Sandbox,
        name: &str,
        (region, env): (&'static str, &'static str),
    ) -> anyhow::Result<Self> {
        let spec = ClusterSpec::new(name).nodes(NODES).region(region);
        let cluster = start_cluster(sandbox, spec).await?;
        Ok(Self {
            region,
            env,
            client: cluster.access().client(ADMIN)?,
            cluster,
        })
    }
}

async fn start_cluster(sandbox: &Sandbox, spec: ClusterSpec) -> anyhow::Result<Cluster> {
    let cluster = sandbox.add_cluster(spec).await?;
    output::line(format_args!(
        "  {} is up at {}",
        cluster.name(),
        cluster.access().url()
    ));
    Ok(cluster)
}
