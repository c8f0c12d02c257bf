//! What is to be joined, and which cluster that is.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use fedhub_api::keys::CLUSTER_UID_ANNOTATION;
use tokio::time::timeout;

use super::credentials::CredentialFlags;
use crate::membership::context::MemberContext;
use crate::membership::installation::{Installation, registration};
use crate::membership::item::Item;
use crate::membership::remote::Remote;
use crate::output;

/// How long the hub gives a credential plugin.
const PLUGIN_TIMEOUT: Duration = Duration::from_secs(20);

/// A cluster to make a member, or to bring up to date.
pub struct Join {
    /// The name of its KubeFedCluster.
    pub name: String,
    /// The user's way into it. Only a member that keeps its stored credentials can do without.
    pub context: Option<MemberContext>,
    /// The hub's name, as part of the ServiceAccount's. A member keeps the account that it has.
    pub host_name: String,
    pub secret_name: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub credentials: CredentialFlags,
    pub rebuilt: bool,
    pub error_on_existing: bool,
}

impl Join {
    /// Whether the context's credentials work on this machine. A plugin may need what only the
    /// hub's Pod has, such as a cloud's workload identity.
    pub async fn signs_in_here(&self, member: &Remote) -> bool {
        let cause = match timeout(PLUGIN_TIMEOUT, member.client.sign_in()).await {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("the credential plugin did not finish within {PLUGIN_TIMEOUT:?}"),
        };
        output::warning(format!(
            "{}: on this machine {cause}, so only the hub can check the member",
            self.name
        ));
        false
    }

    /// The UID to record if only the hub can reach the cluster. It holds the credentials to that,
    /// or records one at first contact.
    pub fn recorded_identity(&self, hub: &Installation) -> Result<Option<String>> {
        let name = &self.name;
        let recorded = (hub.cluster(name).and_then(registration)).and_then(|it| it.uid);
        ensure!(
            recorded.is_none() || !self.rebuilt,
            "--rebuilt has to read which cluster {name} now is, and this context cannot read \
             that; join with --timeout 0s instead of --rebuilt, then set the annotation \
             {CLUSTER_UID_ANNOTATION} of the KubeFedCluster to the UID that its Ready condition \
             quotes"
        );
        Ok(recorded)
    }

    /// One cluster has one name, and one name stays with one cluster. Returns the UID to record.
    pub async fn check_identity(
        &self,
        hub: &Installation,
        member: &Remote,
    ) -> Result<Option<String>> {
        let name = &self.name;
        let existing = hub.cluster(name);
        let recorded = (existing.and_then(registration)).filter(|it| it.uid.is_some());
        let found = member.identify(&hub.blank_registration(name)).await?;
        let (known, answer) = match (&recorded, existing) {
            (Some(recorded), _) => (recorded.uid.clone(), member.identify(recorded).await?),
            (None, Some(cluster)) => (hub.identify(cluster).await, found.clone()),
            (None, None) => (None, None),
        };
        if known.is_some() && known == answer {
            return Ok(known);
        }
        if let Some(uid) = &found
            && let Some(twin) = hub.twin(name, uid).await.map(Item::name)
        {
            bail!(
                "this cluster is already joined as {twin}; use that name, or run \
                 `fedhub unjoin {twin}` first"
            );
        }
        ensure!(
            known.is_none() || self.rebuilt || !self.error_on_existing,
            "the member {name} is another cluster than this one; check --cluster-context, or add \
             --rebuilt if this cluster has replaced it"
        );
        Ok(found.or(known))
    }
}

pub fn no_context(name: &str) -> anyhow::Error {
    anyhow!(
        "the kubeconfig has no context {name:?}; name the member's with --cluster-context or \
         --cluster-kubeconfig"
    )
}
