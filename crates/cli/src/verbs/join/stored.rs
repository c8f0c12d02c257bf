//! Joining again with the credentials that the hub has: only labels and the cluster's UID change.

use anyhow::{Result, anyhow};
use fedhub_api::keys::CLUSTER_UID_ANNOTATION;
use serde_json::json;

use super::credentials::CredentialFlags;
use super::readiness::{Trial, await_ready};
use super::request::Join;
use crate::membership::installation::{Installation, secret_name};
use crate::membership::item::Item;
use crate::membership::mark::{self, JoinMark};
use crate::membership::remote::{ObjectEdit, Remote};
use crate::request::RemoteError;

impl Join {
    /// The member, if its credentials are to stay as they are. The context that is at hand today
    /// may have more rights than the one that was stored.
    pub fn keeps_credentials<'h>(&self, hub: &'h Installation) -> Result<Option<&'h Item>> {
        let flags = self.credentials;
        let says_how = flags.use_kubeconfig.is_some() || flags.least_privilege.is_some();
        let Some(cluster) = hub.cluster(&self.name).filter(|_| !says_how) else {
            return Ok(None);
        };
        let changes_secret = flags != CredentialFlags::default()
            || (self.secret_name.as_deref()).is_some_and(|name| Some(name) != secret_name(cluster));
        let has_account = cluster.annotation(mark::ACCOUNT).is_some();
        let was_joined = JoinMark::of(cluster).is_some();
        if was_joined && !has_account {
            if changes_secret {
                return Err(keeps_kubeconfig(&self.name));
            }
            return Ok(Some(cluster));
        }
        let is_by_hand = !has_account && self.error_on_existing;
        let keeps = self.rebuilt && !changes_secret && (is_by_hand || self.context.is_none());
        Ok(keeps.then_some(cluster))
    }

    pub async fn update(&self, hub: &Installation, cluster: &Item) -> Result<()> {
        let as_user = (self.context.as_ref()).map(|context| hub.enter_as_user(&self.name, context));
        let as_user = as_user.transpose()?;
        let mut patch = json!({"metadata": {}});
        if !self.labels.is_empty() {
            patch["metadata"]["labels"] = json!(self.labels);
        }
        let mut is_replaced = self.rebuilt;
        let mut trial = Trial::Passed;
        if let Some(member) = &as_user
            && !self.rebuilt
            && !self.signs_in_here(member).await
        {
            trial = Trial::Impossible;
        } else if let Some(member) = &as_user {
            let uid = self.check_identity(hub, member).await?;
            is_replaced |= !self.error_on_existing && uid != hub.identify(cluster).await;
        }
        let member = match as_user {
            Some(member) if !is_replaced => member,
            _ => {
                let member = hub.enter_unchecked(cluster).await?;
                let uid = self.replacement(hub, cluster, &member, as_user.as_ref());
                patch["metadata"]["annotations"] = json!({CLUSTER_UID_ANNOTATION: uid.await?});
                member
            }
        };
        member.say("keeps its stored credentials; add --use-kubeconfig to replace them");
        let decide = |now: &Item| {
            let is_change = now.clone().merged(&patch).body != now.body;
            is_change.then(|| ObjectEdit::Patch(patch.clone(), "updated"))
        };
        hub.remote.edit(cluster, decide).await?;
        if hub.remote.dry_run || hub.timeout.is_zero() {
            return Ok(());
        }
        await_ready(hub, &member, cluster, trial).await?;
        Ok(())
    }

    /// The UID of the cluster that the stored credentials now lead to, if that can be the member.
    async fn replacement(
        &self,
        hub: &Installation,
        cluster: &Item,
        as_hub: &Remote,
        as_user: Option<&Remote>,
    ) -> Result<String> {
        let name = &self.name;
        let unusable = |cause: &str| {
            let more = JoinMark::of(cluster).map_or(" --error-on-existing=false", |_| "");
            anyhow!(
                "the credentials stored for {name} {cause}; put the rebuilt cluster's in its \
                 Secret, or store this context's with --use-kubeconfig{more}"
            )
        };
        let mut registration = hub.blank_registration(name);
        let uid = match as_hub.identify(&registration).await {
            Ok(Some(uid)) => uid,
            Ok(None) => return Err(unusable("may not get the Namespace kube-system")),
            Err(error) => {
                let cause = error.downcast::<RemoteError>()?.cause;
                return Err(unusable(&format!("do not work: {cause}")));
            }
        };
        if let Some(twin) = hub.twin(name, &uid).await {
            return Err(unusable(&format!("lead to the member {}", twin.name())));
        }
        registration.uid = Some(uid.clone());
        if let Some(member) = as_user
            && member.identify(&registration).await? != registration.uid
        {
            return Err(unusable("lead to another cluster than the context"));
        }
        Ok(uid)
    }
}

pub fn keeps_kubeconfig(name: &str) -> anyhow::Error {
    anyhow!(
        "{name} was joined with --use-kubeconfig; repeat that flag to store this context's \
         credentials, or change to a ServiceAccount with --least-privilege or \
         --use-kubeconfig=false"
    )
}
