pub mod edit;

use anyhow::{Result, ensure};
use fedhub_api::KubeFedCluster;
use fedhub_client::api::Api;
use fedhub_client::clock;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;

use self::edit::TaintEdit;
use crate::connection::Connection;
use crate::hub::Hub;
use crate::output;
use crate::request::{During, retry_conflicts};

/// Add or remove a member's taints, which keep away the objects that do not tolerate them
///
/// NoSchedule keeps new copies away. NoExecute also removes the copies that are there. If that
/// would remove many copies, or data, the hub waits for `fedhub approve`.
#[derive(clap::Args)]
pub struct Args {
    /// The name of the KubeFedCluster
    cluster: String,
    /// KEY=VALUE:EFFECT or KEY:EFFECT to add one; KEY:EFFECT- or KEY- to remove one
    #[arg(value_name = "TAINT", required = true)]
    edits: Vec<TaintEdit>,
    /// Let a taint replace one that has the same key and effect
    #[arg(long)]
    overwrite: bool,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let (hub, name) = (connection.hub().await?, &self.cluster);
        let taints = hub.cluster(name).await?.spec.taints;
        // Removing a taint that is not there may be a misspelling.
        for edit in &self.edits {
            if let TaintEdit::Remove { key, .. } = edit {
                ensure!(
                    taints.iter().any(|taint| edit.concerns(taint)),
                    "{name} has no such taint with the key {key:?}; see its taints with \
                     `fedhub clusters`"
                );
            }
        }
        let is_removal = |edit: &TaintEdit| matches!(edit, TaintEdit::Remove { .. });
        let done = match edit_taints(&hub, name, &self.edits, self.overwrite).await? {
            false => "unchanged",
            true if self.edits.iter().all(is_removal) => "untainted",
            true => "tainted",
        };
        output::line(format!("{name} {done}"));
        Ok(())
    }
}

/// For the changes that a person makes to a KubeFedCluster.
pub fn clusters_api(hub: &Hub) -> Api<KubeFedCluster> {
    hub.api().managed_by("fedhub-steer")
}

/// Makes all the edits or none, and returns whether they changed anything. Only with `overwrite`
/// may a taint get another value.
pub async fn edit_taints(
    hub: &Hub,
    name: &str,
    edits: &[TaintEdit],
    overwrite: bool,
) -> Result<bool> {
    let (api, now) = (clusters_api(hub), Time(clock::now()));
    let attempt = async || {
        let cluster = hub.cluster(name).await?;
        let mut taints = cluster.spec.taints.clone();
        for edit in edits {
            edit.apply(&mut taints, overwrite, &now)?;
        }
        if taints == cluster.spec.taints {
            return Ok(false);
        }
        let change = json!({"spec": {"taints": (!taints.is_empty()).then_some(&taints)}});
        let stored = api.amend(&cluster, change).await?;
        // The API server drops, without an error, a field that its CRD lacks.
        ensure!(
            taints.is_empty() || !stored.spec.taints.is_empty(),
            "the taint was not stored, because this hub's KubeFedCluster CRD has no spec.taints; \
             upgrade the CRDs with `fedhub install`"
        );
        Ok(true)
    };
    let edited = retry_conflicts(attempt).await;
    edited.during(format!("change the taints of {name}"))
}
