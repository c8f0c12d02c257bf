use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use fedhub_api::keys::{SOURCE_PROBLEM_ANNOTATION, TOKEN_ACCOUNT_ANNOTATION};
use fedhub_api::{FAILOVER_SUSPENDED, GoDuration, KubeFedClusterStatus, Taint};
use fedhub_client::AccessError;
use fedhub_client::api::Object;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Node;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use crate::connection::Connection;
use crate::flags::{Plugins, at_least_a_second};
use crate::live::lookout::Lookout;
use crate::membership::installation::{Installation, is_tunnelled};
use crate::membership::item::Item;
use crate::membership::liveness::age;
use crate::membership::permissions::{self, Permission};
use crate::output::{self, Format, printable};
use crate::probe;
use crate::screen::{self, or_dash};

const HEADINGS: [&str; 7] = [
    "NAME",
    "READY",
    "REASON",
    "VERSION",
    "NODES",
    "CONNECTION",
    "LABELS",
];
/// A running hub writes each member's status about once a minute.
const STALE_AFTER: Duration = Duration::from_secs(180);

/// List the members: readiness, version, nodes, labels, taints and missing permissions
///
/// It also probes each member from this machine, with the hub's credentials. A member that is down
/// is still listed. It counts the removals that the brake holds, but not those held for other
/// reasons; `fedhub approve CLUSTER --dry-run` lists them all.
#[derive(clap::Args)]
pub struct Args {
    /// Print all the details in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// How long each member has to answer
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = at_least_a_second)]
    timeout: GoDuration,
    #[command(flatten)]
    plugins: Plugins,
}

/// The verb's JSON output, to which fields may only be added.
#[derive(Serialize)]
struct ClusterList {
    clusters: Vec<ClusterReport>,
}

/// One member. What is not known is null, never left out.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClusterReport {
    name: String,
    /// `Direct`, or `Agent`.
    connection: &'static str,
    labels: BTreeMap<String, String>,
    /// Whether it, or the whole hub, is paused.
    paused: bool,
    taints: Vec<Taint>,
    /// How many removals from it the brake holds.
    held_removals: i64,
    /// Whether it went down together with most others, so that nothing fails over from it.
    failover_suspended: bool,
    /// Why it no longer follows the inventory that it was joined from.
    source_problem: Option<String>,
    /// What the hub says if that is recent, and otherwise what the probe found.
    #[serde(flatten)]
    readiness: MemberReadiness,
    hub: Option<MemberReadiness>,
    /// From this machine, with the hub's credentials.
    probe: MemberReadiness,
    kubernetes_version: Option<String>,
    nodes: Option<NodeCounts>,
    /// What the hub needs there and is not allowed.
    missing_permissions: Option<Vec<Permission>>,
}

/// As in the `Ready` condition.
#[derive(Clone, Serialize)]
struct MemberReadiness {
    ready: bool,
    reason: String,
    message: String,
}

#[derive(Serialize)]
struct NodeCounts {
    ready: usize,
    total: usize,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let hub = Installation::connect(connection, &self.plugins, true, self.timeout).await?;
        if let Ok(Some(absence)) = Lookout::new(&hub.hub).look().await {
            output::warning(printable(format!(
                "{absence}; READY may be out of date, so start the hub"
            )));
        }
        let applications = hub.applications().await.unwrap_or_else(|cause| {
            output::warning(format!(
                "the rights that applications need are not checked: {cause}"
            ));
            Vec::new()
        });
        let needed =
            permissions::with_gateway(&hub, permissions::needed(&hub, &applications)).await;
        let clusters = join_all(hub.clusters.iter().map(|it| examine(&hub, it, &needed))).await;
        if let Some(format) = self.output {
            return format.value(&ClusterList { clusters });
        }
        if clusters.is_empty() {
            return output::report("There are no members; add one with `fedhub join`.\n");
        }
        let mut text = screen::table("", HEADINGS, clusters.iter().map(row));
        let remarks = String::from_iter(clusters.iter().flat_map(remarks));
        if !remarks.is_empty() {
            text = format!("{text}\n{remarks}");
        }
        output::report(&text)
    }
}

/// Looks at one member, for no longer than the timeout.
async fn examine(hub: &Installation, cluster: &Item, needed: &[Permission]) -> ClusterReport {
    let secret = hub.secret_of(cluster).await;
    let access = match &secret {
        Ok(secret) => hub.vet(cluster, secret.as_ref()),
        Err(error) => Err(AccessError::new(error.to_string())),
    };
    let deadline = Instant::now() + hub.timeout;
    let health = match is_tunnelled(cluster) {
        true => probe::through_gateway(&hub.hub, cluster.name(), hub.timeout).await,
        false => probe::within(cluster.name(), access, hub.timeout).await,
    };
    let (mut nodes, mut missing_permissions) = (None, None);
    if health.ready
        && let Ok(member) = hub.enter(cluster).await
    {
        let mut needed = needed.to_vec();
        if let Ok(Some(secret)) = &secret
            && let Some(account) = secret.annotation(TOKEN_ACCOUNT_ANNOTATION)
            && let Some((namespace, name)) = account.split_once('/')
        {
            needed.push(Permission::renewal(namespace, name));
        }
        let (listed, missing) = tokio::join!(
            timeout_at(deadline, member.list(Node::resource(), None, "")),
            timeout_at(deadline, permissions::missing(&member, &needed)),
        );
        if let Ok(Ok(listed)) = listed {
            let is_ready = |node: &&Item| node.condition("Ready")["status"] == "True";
            let (ready, total) = (listed.iter().filter(is_ready).count(), listed.len());
            nodes = Some(NodeCounts { ready, total });
        }
        missing_permissions = missing.ok().and_then(Result::ok);
    }

    let body = &cluster.body;
    let status = KubeFedClusterStatus::deserialize(&body["status"]).unwrap_or_default();
    let recorded = recorded_readiness(&status);
    let probe = MemberReadiness {
        ready: health.ready,
        reason: health.reason.to_string(),
        message: health.message,
    };
    ClusterReport {
        name: cluster.name().to_owned(),
        connection: if is_tunnelled(cluster) {
            "Agent"
        } else {
            "Direct"
        },
        labels: Deserialize::deserialize(&body["metadata"]["labels"]).unwrap_or_default(),
        paused: cluster.is_paused() || hub.config.is_paused(),
        taints: Deserialize::deserialize(&body["spec"]["taints"]).unwrap_or_default(),
        held_removals: status.held_removals.unwrap_or(0),
        source_problem: (cluster.annotation(SOURCE_PROBLEM_ANNOTATION)).map(str::to_owned),
        failover_suspended: (status.condition(FAILOVER_SUSPENDED))
            .is_some_and(|it| it.status == "True"),
        readiness: recorded.clone().unwrap_or_else(|| probe.clone()),
        hub: recorded,
        probe,
        kubernetes_version: health.kubernetes_version.or(status.kubernetes_version),
        nodes,
        missing_permissions,
    }
}

/// What the hub says, if that is recent.
fn recorded_readiness(status: &KubeFedClusterStatus) -> Option<MemberReadiness> {
    let ready = status.condition("Ready")?;
    (age(ready.last_probe_time.as_ref()?.0) < STALE_AFTER).then(|| MemberReadiness {
        ready: ready.status == "True",
        reason: ready.reason.clone().unwrap_or_default(),
        message: ready.message.clone().unwrap_or_default(),
    })
}

fn row(cluster: &ClusterReport) -> [String; HEADINGS.len()] {
    let MemberReadiness { ready, reason, .. } = &cluster.readiness;
    let nodes = (cluster.nodes.as_ref()).map(|nodes| format!("{}/{}", nodes.ready, nodes.total));
    let labels = (cluster.labels.iter()).map(|(key, value)| format!("{key}={value}"));
    [
        cluster.name.clone(),
        if *ready { "True" } else { "False" }.to_owned(),
        reason.clone(),
        or_dash(cluster.kubernetes_version.clone().unwrap_or_default()),
        or_dash(nodes.unwrap_or_default()),
        cluster.connection.to_owned(),
        or_dash(Vec::from_iter(labels).join(",")),
    ]
}

/// The lines about a member that go below the table.
fn remarks(cluster: &ClusterReport) -> Vec<String> {
    let (name, held) = (&cluster.name, cluster.held_removals);
    let mut lines = Vec::new();
    let mut remark = |text: &str| lines.push(format!("{name}: {}\n", printable(text)));
    if !cluster.readiness.ready {
        remark(&cluster.readiness.message);
    }
    if cluster.hub.is_none() {
        remark("no hub has reported on it lately, so this row shows a probe from this machine");
    }
    if cluster.probe.reason != cluster.readiness.reason {
        remark(&format!("from here: {}", cluster.probe.message));
    }
    if cluster.paused {
        remark("paused");
    }
    if !cluster.taints.is_empty() {
        let taints = Vec::from_iter(cluster.taints.iter().map(ToString::to_string));
        remark(&format!("tainted {}", taints.join(", ")));
    }
    if held > 0 {
        remark(&format!(
            "removals held: {held}; see `fedhub approve {name} --dry-run`"
        ));
    }
    if cluster.failover_suspended {
        remark(&format!(
            "failover is suspended; if it is down, run `fedhub failover {name}`"
        ));
    }
    if let Some(problem) = &cluster.source_problem {
        remark(problem);
    }
    for permission in cluster.missing_permissions.iter().flatten() {
        remark(&format!("missing permission: {permission}"));
    }
    lines
}
