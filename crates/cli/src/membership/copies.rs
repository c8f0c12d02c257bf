//! Letting go of the hub's copies in a member.

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;

use anyhow::{Result, bail};
use fedhub_api::keys::{CREATED_ANNOTATION, HUB_ANNOTATION, MANAGED_LABEL};
use fedhub_client::paths;
use fedhub_core::{BUILT_IN_NAMESPACES, Decision, Loss, ObjectKey, release};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use tokio::time::timeout;

use super::installation::Installation;
use super::item::Item;
use super::liveness::until;
use super::owners::{self, TypeOwners};
use super::remote::{ObjectEdit, Remote};
use crate::output;
use crate::request::status_code;

pub const AT_ONCE: usize = 8;

/// What becomes of the copies in a member that leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    /// They stay, without the label and marks that make them the hub's.
    Keep,
    /// They are deleted, as far as that takes nothing else along.
    Remove,
}

/// All that the hub federates.
pub struct Inventory<'a> {
    hub: &'a Installation,
    /// In the order of removal.
    types: Vec<TypeOwners>,
}

impl<'a> Inventory<'a> {
    pub async fn read(hub: &'a Installation) -> Result<Self> {
        let types = owners::read(hub).await?;
        Ok(Self { hub, types })
    }

    /// Releases or deletes each of the hub's copies in `member`, which must be paused.
    pub async fn withdraw(&self, member: &Remote, copies: Copies) -> Result<()> {
        let mut gone = HashSet::new();
        for owners in &self.types {
            let listed = self.list(member, owners).await?;
            let ours = listed.iter().filter(|copy| self.is_ours(copy, owners));
            let edits = ours.map(async |copy| {
                let loss = match copies {
                    Copies::Keep => None,
                    Copies::Remove => self.loss(member, copy, owners, &gone).await?,
                };
                let decide = |copy: &Item| {
                    if !self.is_ours(copy, owners) {
                        return None;
                    }
                    match loss.clone().map(|it| owners.decide(copy, &member.name, it)) {
                        Some(Decision::Delete(_)) if copy.is_terminating() => None,
                        Some(Decision::Delete(permit)) => Some(ObjectEdit::Remove(permit)),
                        _ => Some(ObjectEdit::Patch(release(&copy.body), "released")),
                    }
                };
                let is_deleted = member.edit(copy, decide).await?;
                if loss.is_some() && owners.may_need_operator(copy) && !member.dry_run {
                    self.await_removal(member, copy).await?;
                }
                anyhow::Ok(is_deleted.then(|| owners.key_of(copy)))
            });
            let deleted: Vec<_> = stream::iter(edits).buffered(AT_ONCE).try_collect().await?;
            gone.extend(deleted.into_iter().flatten());
        }
        Ok(())
    }

    /// The labelled objects of one type. The member may serve only some of the versions in use.
    async fn list(&self, member: &Remote, owners: &TypeOwners) -> Result<Vec<Item>> {
        let selector = format!("{MANAGED_LABEL}=true");
        for version in &owners.versions {
            let resource = paths::resource(&owners.kind, version);
            match member
                .list(resource, self.hub.confinement(), &selector)
                .await
            {
                Ok(listed) if listed.is_empty() => {}
                // Under least privilege, the hub needs no right to what it never sent there.
                Err(error)
                    if status_code(&error) == Some(403) && !owners.may_be_in(&member.name) => {}
                listed => return listed,
            }
        }
        Ok(Vec::new())
    }

    async fn await_removal(&self, member: &Remote, copy: &Item) -> Result<()> {
        let is_over = |now: Option<&Item>| now.is_none_or(|it| !it.is_terminating());
        match timeout(self.hub.timeout, until(member, copy, is_over)).await {
            Ok(outcome) => outcome.map(drop),
            Err(_) => bail!(
                "{}: {copy} is still terminating, so what its finalizers may need was not deleted",
                member.name
            ),
        }
    }

    /// What would go with `copy`, now that the copies in `gone` are deleted, if the removal rule
    /// lets it be deleted. Otherwise it says why the copy stays.
    async fn loss(
        &self,
        member: &Remote,
        copy: &Item,
        owners: &TypeOwners,
        gone: &HashSet<ObjectKey>,
    ) -> Result<Option<Loss>> {
        let mut loss = match owners.kind.has_contents() {
            false => Loss::Dependents,
            true if copy.annotation(CREATED_ANNOTATION) == Some("true") => Loss::Unknown,
            true => Loss::OthersObjects(Loss::NOT_CREATED.to_owned()),
        };
        if let Decision::Inspect = owners.decide(copy, &member.name, loss.clone()) {
            loss = self.inspect(member, copy, &owners.key_of(copy), gone).await;
        }
        let reason = match owners.decide(copy, &member.name, loss.clone()) {
            Decision::Delete(_) if !self.is_shared_namespace(copy).await? => return Ok(Some(loss)),
            Decision::Delete(_) => "it is the hub's own, or part of Kubernetes".to_owned(),
            Decision::Release(_, Some(reason)) => reason,
            _ => (owners.reason_to_keep(copy))
                .unwrap_or("its federated object did not put it there")
                .to_owned(),
        };
        let name = &member.name;
        output::warning(format!("{name}: {copy} stays: {reason}"));
        Ok(None)
    }

    async fn inspect(
        &self,
        member: &Remote,
        copy: &Item,
        key: &ObjectKey,
        gone: &HashSet<ObjectKey>,
    ) -> Loss {
        let hub = self.hub.identity().unwrap_or_default();
        match fedhub_client::inspect(&member.client, hub, key, copy.uid()).await {
            Ok(mut contents) => {
                let stays = contents.copies.iter().find(|it| !gone.contains(&it.key));
                let stays = stays.map(|it| format!("it holds {}/{}", it.key.resource, it.key.name));
                contents.obstacle = contents.obstacle.or(stays);
                Loss::of(&Arc::new(contents))
            }
            Err(error) => Loss::OthersObjects(format!("it may hold other objects ({error})")),
        }
    }

    /// KubeFed did not sign its copies, so an unsigned one is ours only if the hub federates it.
    fn is_ours(&self, copy: &Item, owners: &TypeOwners) -> bool {
        copy.label(MANAGED_LABEL) == Some("true")
            && match copy.annotation(HUB_ANNOTATION) {
                Some(signed) => Some(signed) == self.hub.identity(),
                None => owners.is_federated(copy),
            }
    }

    async fn is_shared_namespace(&self, copy: &Item) -> Result<bool> {
        if !copy.is_a::<Namespace>() {
            return Ok(false);
        }
        let on_hub = (self.hub.remote.get::<Namespace>(None, copy.name())).await?;
        Ok(BUILT_IN_NAMESPACES.contains(&copy.name())
            || on_hub.is_some_and(|on_hub| on_hub.uid() == copy.uid()))
    }
}
