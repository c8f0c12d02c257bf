use anyhow::{Context, Result, ensure};
use fedhub_api::KubeFedCluster;
use fedhub_api::federated::READY;
use fedhub_api::keys::FAILOVER_ANNOTATION;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::json;

use crate::connection::Connection;
use crate::output;
use crate::request::{During, retry_conflicts};
use crate::verbs::taint::clusters_api;

/// Confirm that members are down, so that workloads that allow failover move at once
///
/// The hub moves nothing while most members are down together, in case its own network is at fault.
/// This command lifts that rule for the named members, and skips the wait of failoverAfter. It
/// applies only to their present outage. Workloads with volume claims still need
/// placement.allowDataLoss.
#[derive(clap::Args)]
pub struct Args {
    /// The names of KubeFedClusters that are not Ready
    #[arg(value_name = "CLUSTER", required = true)]
    clusters: Vec<String>,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let hub = connection.hub().await?;
        // If any is Ready, nothing is changed.
        for name in &self.clusters {
            outage_start(&hub.cluster(name).await?)?;
        }
        let api = clusters_api(&hub);
        for name in &self.clusters {
            let attempt = async || {
                let cluster = api.get(name).await?;
                let annotations = json!({FAILOVER_ANNOTATION: outage_start(&cluster)?});
                let change = json!({"metadata": {"annotations": annotations}});
                Ok(api.amend(&cluster, change).await?)
            };
            let confirmed = retry_conflicts(attempt).await;
            confirmed.during(format!("fail over from {name}"))?;
            output::line(format!("confirmed the outage of {name}"));
        }
        output::line(
            "the hub now moves the workloads that allow failover to ready clusters; \
             `fedhub evacuate` can move the rest",
        );
        Ok(())
    }
}

/// The hub's own time, so that no clock is compared with another, and a later outage is not covered.
fn outage_start(cluster: &KubeFedCluster) -> Result<Time> {
    let name = cluster.name_any();
    let ready = (cluster.status.as_ref()).and_then(|status| status.condition(READY));
    ensure!(
        ready.is_none_or(|ready| ready.status != "True"),
        "{name} is Ready, so there is no outage to fail over from; move work off a live cluster \
         with `fedhub evacuate` or a NoExecute taint"
    );
    let since = ready.and_then(|ready| ready.last_transition_time.clone());
    since.context(format!(
        "no hub has reported an outage of {name}; check that the hub runs, \
         and see `fedhub clusters`"
    ))
}
