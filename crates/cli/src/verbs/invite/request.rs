//! What an invitation stores on the hub.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use fedhub_api::keys::TUNNEL_SECRET;
use fedhub_api::{KubeFedCluster, MemberConnection};
use fedhub_client::clock;
use fedhub_core::whole_seconds;
use fedhub_tunnel::{Invitation, Key, Record};
use k8s_openapi::api::core::v1::Secret;
use serde::Deserialize;
use serde_json::json;

use crate::flags::object_name;
use crate::membership::installation::{Installation, is_tunnelled, registration, secret_name};
use crate::membership::item::Item;
use crate::membership::mark::LIMITS;
use crate::membership::remote::ObjectEdit;
use crate::output;
use crate::request::retry_conflicts;
use crate::verbs::join::credentials::AccountLimits;

/// A cluster to make a member through an agent, or to give a new agent.
pub struct Invite<'a> {
    pub name: &'a str,
    pub hub_url: &'a str,
    pub labels: BTreeMap<String, String>,
    pub ttl: Duration,
    pub rebuilt: bool,
    /// What to remember of the agent's rights; `None` changes nothing.
    pub limits: Option<AccountLimits>,
}

impl Invite<'_> {
    pub async fn issue(&self, hub: &Installation) -> Result<Invitation> {
        let (name, within) = (self.name, Some(hub.namespace()));
        let existing = hub.cluster(name);
        ensure!(
            existing.is_none_or(is_tunnelled),
            "{name} is a member that the hub connects to; run `fedhub unjoin {name}` first, or \
             choose another name"
        );
        let mark = hub.mark(name).await?;
        let secret = match existing.and_then(secret_name) {
            Some(named) => named.to_owned(),
            None => object_name(&format!("{name}-agent"))
                .map_err(|rule| anyhow!("{name}-agent: {rule}"))?,
        };
        ensure!(
            secret != TUNNEL_SECRET && hub.other_user_of(&secret, name).is_none(),
            "the Secret {secret} is used by another member or by the hub itself; choose another \
             name than {name}, or name another Secret in its spec.secretRef"
        );
        let stored = hub.remote.get::<Secret>(within, &secret).await?;
        ensure!(
            stored
                .as_ref()
                .is_none_or(|it| mark.is_on(it) || existing.is_some()),
            "the Secret {secret} exists, and `invite` did not make it; delete it, or choose another name"
        );

        let expires = clock::now()
            .checked_add(self.ttl)
            .context("--ttl is too long")?;
        let key = retry_conflicts(async || hub_key(hub).await).await?;
        let invitation = Invitation::new(self.hub_url, &key, name, whole_seconds(expires))?;
        let mut metadata = json!({"labels": self.labels});
        if let Some(limits) = self.limits {
            let limits = json!(limits);
            json_patch::merge(
                &mut metadata,
                &json!({"annotations": {LIMITS: limits.to_string()}}),
            );
        }
        let cluster = json!({
            "metadata": metadata,
            "spec": {"connection": MemberConnection::Agent, "secretRef": {"name": secret}},
        });
        let cluster = mark.put_on(Item::new::<KubeFedCluster>(within, name, cluster));
        if existing.is_none() {
            refuse_old_crd(hub, &cluster).await?;
        }

        let opening = Record::opening(&invitation, self.rebuilt);
        // The key of a member that has left must not come back with its name.
        if let Some(left) = stored.as_ref().filter(|_| existing.is_none()) {
            hub.remote.delete_if(left, |it| mark.is_on(it)).await?;
        }
        if let Some(stored) = stored.filter(|_| existing.is_some()) {
            let open = |_: &Item| Some(ObjectEdit::Patch(opening.clone(), "updated"));
            hub.remote.edit(&stored, open).await?;
        } else {
            let secret = Item::new::<Secret>(within, &secret, opening).fresh();
            hub.remote.create(&mark.put_on(secret)).await?;
        }
        match existing {
            None => hub.remote.create(&cluster).await?,
            Some(_) if self.labels.is_empty() && self.limits.is_none() => {}
            Some(existing) => {
                let patch = json!({"metadata": metadata});
                let label = |_: &Item| Some(ObjectEdit::Patch(patch.clone(), "updated"));
                hub.remote.edit(existing, label).await?;
            }
        }
        Ok(invitation)
    }
}

/// An API server drops a field that its CRD lacks, which a dry run shows.
async fn refuse_old_crd(hub: &Installation, cluster: &Item) -> Result<()> {
    let path = cluster.resource.collection(cluster.namespace()) + "?dryRun=All";
    let action = format!("create {cluster}");
    let body = hub.remote.ask(&path, &cluster.body, &action).await?;
    ensure!(
        is_tunnelled(&Item {
            body,
            ..cluster.clone()
        }),
        "the KubeFedCluster CRD is too old for agents; run `fedhub install` to upgrade it"
    );
    Ok(())
}

/// The first invitation makes the key. The hub never does, so that it cannot get ahead of a restore.
async fn hub_key(hub: &Installation) -> Result<Key> {
    let within = Some(hub.namespace());
    if let Some(stored) = hub.remote.get::<Secret>(within, TUNNEL_SECRET).await? {
        let secret = Secret::deserialize(&stored.body).ok();
        return (secret.as_ref().and_then(Key::stored_in))
            .with_context(|| format!("{stored} has no usable key; restore it, or delete it"));
    }
    let has_connected =
        |it: &Item| is_tunnelled(it) && registration(it).is_some_and(|it| it.uid.is_some());
    if hub.clusters.iter().any(has_connected) {
        output::warning(format!(
            "the Secret {TUNNEL_SECRET} was missing, so the hub gets a new key; each agent needs a \
             new invitation, unless you restore the old Secret"
        ));
    }
    let key = Key::generate()?;
    let rest = json!({"stringData": {Key::FIELD: key.to_pem()}, "immutable": true});
    (hub.remote
        .create(&Item::new::<Secret>(within, TUNNEL_SECRET, rest)))
    .await?;
    Ok(key)
}

/// Whether a member's Secret on the hub has an agent's key.
pub fn is_registered(secret: &Item) -> bool {
    Secret::deserialize(&secret.body).is_ok_and(|it| Record::of(&it).is_registered())
}
