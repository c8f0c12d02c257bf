//! Whether deleting a Namespace would take anything along.

use std::collections::HashSet;

use fedhub_api::keys::MANAGED_LABEL;
use fedhub_fleet::Resource;
use fedhub_plan::json::items;
use fedhub_view::BUILT_IN_NAMESPACES;
use futures::future::try_join_all;
use serde_json::Value;

use super::item::Item;
use super::remote::Remote;
use super::{Error, Result};

/// The namespaced types that one cluster stores.
pub(super) struct Contents<'a> {
    member: &'a Remote,
    /// Each with its kind, or why they are not all known.
    types: Result<Vec<(Resource, String)>>,
}

impl<'a> Contents<'a> {
    pub async fn discover(member: &'a Remote) -> Self {
        let types = stored_types(member).await;
        Self { member, types }
    }

    /// Why the namespace must stay, now that the objects with the UIDs in `gone` are deleted.
    /// What cannot be listed is not taken to be absent.
    pub async fn reason_to_keep(&self, namespace: &str, gone: &HashSet<String>) -> Option<String> {
        if BUILT_IN_NAMESPACES.contains(&namespace) {
            return Some("it is part of Kubernetes".to_owned());
        }
        let unknown = |error: &Error| Some(format!("it may hold other objects ({error})"));
        let types = match &self.types {
            Ok(types) => types,
            Err(error) => return unknown(error),
        };
        let lists = types
            .iter()
            .map(|(resource, _)| self.member.list(resource, Some(namespace), ""));
        match try_join_all(lists).await {
            Ok(lists) => (lists.iter().flatten())
                .find(|item| !gone.contains(item.uid()) && !is_incidental(item, types))
                .map(|item| format!("it holds {}/{}", item.resource.plural, item.name())),
            Err(error) => unknown(&error),
        }
    }
}

/// Whether an object is on its way out, or is only there because of the namespace or of another
/// object in it, which then counts for both.
fn is_incidental(item: &Item, types: &[(Resource, String)]) -> bool {
    let is_local = |owner: &Value| {
        let group = owner["apiVersion"]
            .as_str()
            .and_then(|text| text.split_once('/'));
        let group = group.map_or("", |(group, _)| group);
        (types.iter()).any(|(resource, kind)| resource.group == group && owner["kind"] == **kind)
    };
    let owners = || items(&item.body["metadata"]["ownerReferences"]);
    let is_unclaimed = item.label(MANAGED_LABEL).is_none();
    let is_automatic = match (item.resource.group.as_str(), item.resource.plural.as_str()) {
        ("" | "events.k8s.io", "events") => true,
        ("", "serviceaccounts") => is_unclaimed && item.name() == "default",
        ("", "configmaps") => is_unclaimed && item.name() == "kube-root-ca.crt",
        // A Service's Endpoints have its labels and no owner. The label is new in Kubernetes 1.33.
        ("", "endpoints") => (item.label("endpoints.kubernetes.io/managed-by"))
            .or(item.annotation("endpoints.kubernetes.io/last-change-trigger-time"))
            .is_some(),
        _ => false,
    };
    let is_dependent = owners().next().is_some() && owners().all(is_local);
    item.is_terminating() || is_automatic || is_dependent
}

async fn stored_types(member: &Remote) -> Result<Vec<(Resource, String)>> {
    let groups = discovery(member, "/apis").await?;
    // Every version, since a group's preferred one need not have all its types.
    let versions = items(&groups["groups"]).flat_map(|group| {
        items(&group["versions"])
            .filter_map(|version| Some((group["name"].as_str()?, version["version"].as_str()?)))
    });
    let lists = [("", "v1")]
        .into_iter()
        .chain(versions)
        .map(async |(group, version)| {
            let path = Resource::new(group, version, "").collection(None);
            let list = discovery(member, path.trim_end_matches('/')).await?;
            let stored = items(&list["resources"]).filter_map(|found| {
                let (plural, kind) = (found["name"].as_str()?, found["kind"].as_str()?);
                let is_deletable = items(&found["verbs"]).any(|verb| verb == "delete");
                (found["namespaced"] == true && is_deletable && !plural.contains('/'))
                    .then(|| (Resource::new(group, version, plural), kind.to_owned()))
            });
            Result::Ok(stored.collect::<Vec<_>>())
        });
    Ok(try_join_all(lists).await?.concat())
}

async fn discovery(member: &Remote, path: &str) -> Result<Value> {
    member.read(path).await?.ok_or_else(|| Error::Call {
        cluster: member.name.clone(),
        action: format!("read {path}"),
        cause: "it is not served".to_owned(),
        code: Some(404),
    })
}
