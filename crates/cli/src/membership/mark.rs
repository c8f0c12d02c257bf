//! How `join` marks what it makes, so that `unjoin` deletes nothing else.

use anyhow::Result;
use fedhub_api::KubeFedCluster;
use fedhub_api::keys::{JOINED_AS_ANNOTATION, JOINED_LABEL};
use fedhub_client::Resource;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use super::item::Item;
use super::remote::Remote;

/// Annotation on a KubeFedCluster: the limits of the ServiceAccount that `join` set up, as JSON.
pub const LIMITS: &str = "fedhub.io/limits";
/// Annotation on a KubeFedCluster: the name of the ServiceAccount that `join` set up.
pub const ACCOUNT: &str = "fedhub.io/service-account";

/// One member of one hub.
pub struct JoinMark(String);

impl JoinMark {
    pub fn new(hub: &str, member: &str) -> Self {
        Self(format!("{hub}/{member}"))
    }

    /// The mark on a KubeFedCluster that `join` made, unless it was copied from another member's.
    pub fn of(cluster: &Item) -> Option<Self> {
        let text = cluster.annotation(JOINED_AS_ANNOTATION)?;
        (text.rsplit_once('/')?.1 == cluster.name()).then(|| Self(text.to_owned()))
    }

    pub fn is_absent_from(item: &Item) -> bool {
        item.annotation(JOINED_AS_ANNOTATION).is_none()
    }

    pub fn is_on(&self, item: &Item) -> bool {
        item.annotation(JOINED_AS_ANNOTATION) == Some(&self.0)
    }

    pub fn put_on(&self, item: Item) -> Item {
        // A KubeFedCluster is found by its name, and its labels are the user's to select by.
        let label = (!item.is_a::<KubeFedCluster>()).then_some("true");
        item.merged(&json!({"metadata": {
            "labels": {JOINED_LABEL: label},
            "annotations": {JOINED_AS_ANNOTATION: self.0},
        }}))
    }

    /// Deletes the objects of one type that carry this mark and are not `spared`, and returns them.
    pub async fn delete_all(
        &self,
        cluster: &Remote,
        resource: Resource,
        namespace: Option<&str>,
        spared: impl Fn(&Item) -> bool,
    ) -> Result<Vec<Item>> {
        let mut deleted = Vec::new();
        for item in cluster.list(resource, namespace, JOINED_LABEL).await? {
            if (cluster.delete_if(&item, |item| self.is_on(item) && !spared(item))).await? {
                deleted.push(item);
            }
        }
        Ok(deleted)
    }

    /// Deletes a namespace if it carries this mark and holds nothing but what was just `deleted`.
    pub async fn delete_namespace(
        &self,
        cluster: &Remote,
        name: &str,
        deleted: &[Item],
    ) -> Result<()> {
        let namespace = cluster.get::<Namespace>(None, name).await?;
        let Some(namespace) = namespace.filter(|namespace| self.is_on(namespace)) else {
            return Ok(());
        };
        let gone = Vec::from_iter(deleted.iter().map(Item::uid));
        match fedhub_client::occupant(&cluster.client, name, &gone).await {
            Some(reason) => cluster.say(format!("{namespace} stays: {reason}")),
            None => drop(cluster.delete_if(&namespace, |now| self.is_on(now)).await?),
        }
        Ok(())
    }
}
