//! What `join` refuses, before it writes anything.

use fedhub_api::keys::TOKEN_TTL_ANNOTATION;
use fedhub_plan::json::items;

use super::{Credentials, Joining};
use crate::membership::item::Item;
use crate::membership::permissions::{self, Permission};
use crate::membership::{Error, Result};

impl Joining<'_> {
    /// One cluster has one name, and one name stays with one cluster.
    pub(super) async fn check_identity(&self) -> Result<()> {
        let (hub, name) = (self.hub, &self.join.name);
        let Some(uid) = &self.uid else {
            hub.warn(format_args!("{name}: kube-system cannot be read, so nothing shows whether it is already a member"));
            return Ok(());
        };
        if let Some(twin) = hub.twin(name, uid).await {
            return Err(Error::JoinedAs(twin.name().to_owned()));
        }
        if let Some(cluster) = hub.cluster(name).filter(|_| self.join.error_on_existing)
            && hub
                .identify(cluster)
                .await
                .is_some_and(|known| known != *uid)
        {
            return Err(Error::NameTaken(name.clone()));
        }
        Ok(())
    }

    pub(super) fn check_credentials(&self) -> Result<()> {
        let (hub, name) = (self.hub, &self.join.name);
        if let Some(other) = hub.other_user_of(&self.secret_name, name) {
            let (secret, cluster) = (self.secret_name.clone(), other.name().to_owned());
            return Err(Error::SecretInUse { secret, cluster });
        }
        match self.join.credentials {
            Credentials::Kubeconfig => {
                let vetted = hub.vet(&self.cluster()?.fresh(), Some(&self.secret(None)?.fresh()));
                vetted.map_err(|error| Error::Access(name.clone(), error))?;
            }
            Credentials::ServiceAccount {
                token_ttl: Some(_), ..
            } if self.needs_kubeconfig() => {
                return Err(Error::NotRenewable);
            }
            Credentials::ServiceAccount {
                least_privilege, ..
            } => {
                if least_privilege && permissions::needed(hub).iter().any(Permission::escalates) {
                    hub.warn("RBAC types are enabled, so the ServiceAccount may write roles, its own included");
                }
            }
        }
        Ok(())
    }

    /// Finds every clash before anything is written.
    pub(super) async fn check_existing(&self) -> Result<()> {
        let in_member = self
            .member_objects()
            .into_iter()
            .map(|item| (&self.member, item));
        let on_hub = [self.secret(None)?, self.cluster()?].map(|item| (&self.hub.remote, item));
        for (remote, wanted) in on_hub.into_iter().rev().chain(in_member) {
            let Some(found) = remote.current(&wanted).await? else {
                continue;
            };
            let (cluster, object) = (remote.name.clone(), found.to_string());
            if found.is_terminating() {
                return Err(Error::Terminating { cluster, object });
            }
            if self.join.error_on_existing && !self.mark.is_on(&found) {
                return Err(Error::Exists { cluster, object });
            }
            if let Some((loss, flag)) = self.loosening(&found, &wanted) {
                let name = &self.join.name;
                self.hub.warn(format_args!(
                    "{name}: {loss}; to keep the limit, join with {flag} again"
                ));
            }
        }
        Ok(())
    }

    /// The limit that an earlier run set and this one lifts, as happens when only a label is meant.
    fn loosening(&self, found: &Item, wanted: &Item) -> Option<(&str, &str)> {
        let grants_all =
            |role: &Item| items(&role.body["rules"]).any(|rule| rule["verbs"][0] == "*");
        let expires = |secret: &Item| secret.annotation(TOKEN_TTL_ANNOTATION).is_some();
        let has_account = self.join.credentials != Credentials::Kubeconfig;
        if grants_all(wanted) && !grants_all(found) {
            Some(("the hub's account gets every right", "--least-privilege"))
        } else if has_account && expires(found) && !expires(wanted) {
            Some(("the hub gets a token that never expires", "--token-ttl"))
        } else {
            None
        }
    }
}
