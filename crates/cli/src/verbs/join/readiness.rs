//! Waiting for the hub's verdict on a member.

use std::time::Duration;

use anyhow::{Result, anyhow};
use fedhub_api::keys::CLUSTER_UID_ANNOTATION;

use crate::membership::installation::Installation;
use crate::membership::item::Item;
use crate::membership::liveness::HubAnswer;
use crate::membership::remote::Remote;

/// How often the hub writes a member's status if nothing in it changes.
const HEARTBEAT: Duration = Duration::from_secs(60);

/// What this machine knows of the credentials that the hub has been given.
#[derive(Clone, Copy, PartialEq)]
pub enum Trial {
    Passed,
    /// They work only in the hub's Pod, if at all.
    Impossible,
    /// The same, and they replace some that work, so the status says Ready already.
    ImpossibleForReplacement,
}

/// Returns false if no hub is running to say so.
pub async fn await_ready(
    hub: &Installation,
    member: &Remote,
    cluster: &Item,
    trial: Trial,
) -> Result<bool> {
    let answer = if trial == Trial::ImpossibleForReplacement {
        member.say("waiting for the hub's next report on it, which can take a minute");
        let probed_at = |it: &Item| it.condition("Ready")["lastProbeTime"].clone();
        let before = hub.remote.current(cluster).await?.as_ref().map(probed_at);
        // A failure counts at once, so that the earlier credentials are soon back.
        let is_news = |it: &Item| !is_ready(it) || Some(probed_at(it)) != before;
        let limit = hub.timeout.saturating_add(HEARTBEAT);
        hub.await_answer_for(limit, &[cluster], is_news).await?
    } else {
        hub.await_answer(&[cluster], is_ready).await?
    };
    let Some(now) = hub.remote.current(cluster).await? else {
        let cause = "its KubeFedCluster has been deleted";
        return Err(not_ready(&member.name, cause));
    };
    let is_answered = matches!(answer, HubAnswer::Given);
    match answer {
        HubAnswer::Given if is_ready(&now) => member.say("ready"),
        HubAnswer::NoHub if trial == Trial::Passed => {
            member.say("ready from here; no hub is running to confirm it");
        }
        HubAnswer::NoHub => member.say("stored, but not checked, since no hub is running"),
        HubAnswer::Given | HubAnswer::TimedOut => {
            let cause = match now.condition("Ready")["message"].as_str() {
                Some(cause) if is_probed(&now) && !is_ready(&now) => {
                    format!("the hub says: {cause}")
                }
                _ => "the hub has not probed it".to_owned(),
            };
            return Err(not_ready(&member.name, &cause));
        }
    }
    Ok(is_answered)
}

pub fn is_ready(cluster: &Item) -> bool {
    is_probed(cluster) && cluster.condition("Ready")["status"] == "True"
}

/// False while the status is still that of the cluster that a rebuilt one has replaced.
fn is_probed(cluster: &Item) -> bool {
    let probed = cluster.body["status"]["clusterUID"].as_str();
    match (probed, cluster.annotation(CLUSTER_UID_ANNOTATION)) {
        (Some(probed), Some(recorded)) => probed == recorded,
        _ => true,
    }
}

pub fn not_ready(name: &str, cause: &str) -> anyhow::Error {
    anyhow!(
        "{name} is not ready: {cause}; correct that and try again, or add --timeout 0s to join \
         without waiting"
    )
}
