//! Asking a member what would be deleted along with a Namespace, a CRD or a custom resource.

use std::collections::{BTreeMap, HashMap, HashSet};

use fedhub_api::keys::{HUB_ANNOTATION, MANAGED_LABEL, OWNER_ANNOTATION};
use fedhub_core::json::items;
use fedhub_core::{CLAIMS, CRDS, Contents, InnerCopy, Kind, ObjectKey};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{ApiError, Client, Resource, WatchRequest};

const AT_ONCE: usize = 4;

/// What would go with the object `key`, whose UID is `uid`. A member that answers but does not
/// tell gives an obstacle; one that does not answer gives an error, so that it is asked again.
pub async fn inspect(
    client: &Client,
    hub: &str,
    key: &ObjectKey,
    uid: &str,
) -> Result<Contents, ApiError> {
    let mut inspector = Inspector::new(client, Some(hub));
    let found = match &*key.resource {
        "namespaces" => inspector.in_namespace(&key.name, &[]).await,
        CRDS => inspector.of_crd(&key.name).await,
        _ => {
            let owner = HashSet::from([uid.to_owned()]);
            inspector.claim_of(&owner, key.namespace.as_deref()).await
        }
    };
    let obstacle = match found {
        Ok(obstacle) => obstacle,
        Err(ApiError::Undecodable(cause)) => Some(unknown(&cause)),
        Err(error) if matches!(error.code(), None | Some(401 | 429)) => return Err(error),
        Err(error) => Some(unknown(&error.to_string())),
    };
    Ok(Contents {
        uid: uid.into(),
        obstacle,
        copies: inspector.copies,
    })
}

/// Why a Namespace is not empty, if it is not once the objects with the UIDs in `gone` are deleted.
pub async fn occupant(client: &Client, namespace: &str, gone: &[&str]) -> Option<String> {
    let found = Inspector::new(client, None)
        .in_namespace(namespace, gone)
        .await;
    found.unwrap_or_else(|error| Some(unknown(&error.to_string())))
}

fn unknown(cause: &str) -> String {
    format!("the hub cannot tell what it holds ({cause})")
}

struct Inspector<'a> {
    client: &'a Client,
    /// The hub whose copies are no obstacle.
    hub: Option<&'a str>,
    copies: Vec<InnerCopy>,
    /// The owners that have been read, by UID; `None` for one that is gone.
    owners: HashMap<String, Option<ObjectMeta>>,
    /// The kinds of each API version that an owner has named.
    kinds: HashMap<String, Vec<Kind>>,
}

#[derive(Deserialize)]
struct Object {
    metadata: ObjectMeta,
}

/// The first obstacle, in words.
type Found = Result<Option<String>, ApiError>;

impl<'a> Inspector<'a> {
    fn new(client: &'a Client, hub: Option<&'a str>) -> Self {
        Self {
            client,
            hub,
            copies: Vec::new(),
            owners: HashMap::new(),
            kinds: HashMap::new(),
        }
    }

    async fn in_namespace(&mut self, namespace: &str, gone: &[&str]) -> Found {
        let claims = claims();
        for claim in list(self.client, &claims, Some(namespace)).await? {
            if !self.note_copy(&claims, &claim) {
                return Ok(Some(holds(&claims, &claim)));
            }
        }
        let client = self.client.clone();
        let kinds = namespaced_kinds(&client).await?;
        let listed = kinds
            .iter()
            .filter(|kind| ![CLAIMS, "events", "events.events.k8s.io"].contains(&&*kind.resource));
        let lists: Vec<_> = listed
            .map(|kind| async { (kind.clone(), list(&client, kind, Some(namespace)).await) })
            .collect();
        let mut lists = stream::iter(lists).buffered(AT_ONCE);
        while let Some((kind, objects)) = lists.next().await {
            for object in objects? {
                if !self.note_copy(&kind, &object)
                    && !gone.contains(&object.uid.as_deref().unwrap_or_default())
                    && !is_automatic(&kind, &object)
                    && !has_local_owners(&object, &kinds)
                {
                    return Ok(Some(holds(&kind, &object)));
                }
            }
        }
        Ok(None)
    }

    async fn of_crd(&mut self, name: &str) -> Found {
        let crds = Resource::new("apiextensions.k8s.io", "v1", "customresourcedefinitions");
        let crd: Value = parse(&self.client.get(&crds.object(None, name)).await?)?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let spec = &crd["spec"];
        let Some(version) = items(&spec["versions"]).find(|version| version["served"] == true)
        else {
            return Ok(Some(unknown("it serves no version")));
        };
        let kind = Kind::new(
            &text(&spec["group"]),
            &text(&version["name"]),
            &text(&spec["names"]["kind"]),
            &text(&spec["names"]["plural"]),
            spec["scope"] == "Namespaced",
        );
        let Some(objects) = list_if_served(self.client, &kind, None).await? else {
            return Ok(Some(unknown("its kind is not served")));
        };
        let mut uids = HashSet::new();
        for object in objects {
            if !self.note_copy(&kind, &object) {
                let ancestors = self.ancestors(&object).await?;
                if !ancestors.iter().any(|it| self.owner_of(it).is_some()) {
                    return Ok(Some(holds(&kind, &object)));
                }
            }
            uids.extend(object.uid);
        }
        match uids.is_empty() {
            true => Ok(None),
            false => self.claim_of(&uids, None).await,
        }
    }

    /// A claim that the garbage collector would delete after the objects with these UIDs.
    async fn claim_of(&mut self, uids: &HashSet<String>, namespace: Option<&str>) -> Found {
        let claims = claims();
        for claim in list(self.client, &claims, namespace).await? {
            let ancestors = self.ancestors(&claim).await?;
            if (ancestors.iter().flat_map(|it| &it.uid)).any(|uid| uids.contains(uid)) {
                return Ok(Some(holds(&claims, &claim)));
            }
        }
        Ok(None)
    }

    /// The owners of `object`, theirs, and so on.
    async fn ancestors(&mut self, object: &ObjectMeta) -> Result<Vec<ObjectMeta>, ApiError> {
        let mut found = Vec::new();
        let mut visited = HashSet::new();
        let mut next = object.owner_references.clone().unwrap_or_default();
        while let Some(reference) = next.pop() {
            if !visited.insert(reference.uid.clone()) {
                continue;
            }
            if !self.owners.contains_key(&reference.uid) {
                let owner = self.read(&reference, object.namespace.as_deref()).await?;
                self.owners.insert(reference.uid.clone(), owner);
            }
            if let Some(Some(owner)) = self.owners.get(&reference.uid) {
                next.extend(owner.owner_references.iter().flatten().cloned());
                found.push(owner.clone());
            }
        }
        Ok(found)
    }

    async fn read(
        &mut self,
        reference: &OwnerReference,
        namespace: Option<&str>,
    ) -> Result<Option<ObjectMeta>, ApiError> {
        let api_version = &reference.api_version;
        if !self.kinds.contains_key(api_version) {
            let kinds = kinds_of(self.client, api_version.clone()).await?;
            self.kinds.insert(api_version.clone(), kinds);
        }
        let mut kinds = self.kinds.get(api_version).into_iter().flatten();
        let Some(kind) = kinds.find(|kind| kind.kind == reference.kind) else {
            return Ok(None);
        };
        let path = resource(kind).object(namespace.filter(|_| kind.namespaced), &reference.name);
        match self.client.get_metadata(&path).await {
            Ok(json) => Ok(Some(parse::<Object>(&json)?.metadata)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Notes `object` if it is one of the hub's copies, and returns whether it is.
    fn note_copy(&mut self, kind: &Kind, object: &ObjectMeta) -> bool {
        let Some(owner) = self.owner_of(object) else {
            return false;
        };
        let name = object.name.as_deref().unwrap_or_default();
        self.copies.push(InnerCopy {
            key: ObjectKey::new(&kind.resource, object.namespace.as_deref(), name),
            owner: owner.into(),
        });
        true
    }

    /// The UID of the hub object that `object` is a copy of.
    fn owner_of<'o>(&self, object: &'o ObjectMeta) -> Option<&'o str> {
        let is_ours = value(&object.labels, MANAGED_LABEL) == Some("true")
            && value(&object.annotations, HUB_ANNOTATION) == Some(self.hub?);
        value(&object.annotations, OWNER_ANNOTATION).filter(|_| is_ours)
    }
}

fn value<'a>(map: &'a Option<BTreeMap<String, String>>, key: &str) -> Option<&'a str> {
    map.as_ref()?.get(key).map(String::as_str)
}

fn holds(kind: &Kind, object: &ObjectMeta) -> String {
    let name = object.name.as_deref().unwrap_or_default();
    format!("it holds {}/{name}", kind.plural)
}

/// Whether Kubernetes puts it in every namespace, or beside every Service.
fn is_automatic(kind: &Kind, object: &ObjectMeta) -> bool {
    let name = object.name.as_deref();
    let is_unclaimed = value(&object.labels, MANAGED_LABEL).is_none();
    match &*kind.resource {
        "serviceaccounts" => is_unclaimed && name == Some("default"),
        "configmaps" => is_unclaimed && name == Some("kube-root-ca.crt"),
        // A Service's Endpoints have its labels and no owner. The label is new in Kubernetes 1.33.
        "endpoints" => {
            let changed = "endpoints.kubernetes.io/last-change-trigger-time";
            value(&object.labels, "endpoints.kubernetes.io/managed-by").is_some()
                || value(&object.annotations, changed).is_some()
        }
        _ => false,
    }
}

/// Whether its owners are all in its namespace, where each counts for both.
fn has_local_owners(object: &ObjectMeta, kinds: &[Kind]) -> bool {
    let is_local = |owner: &OwnerReference| {
        let (group, _) = group_and_version(&owner.api_version);
        (kinds.iter()).any(|kind| kind.group == group && kind.kind == owner.kind)
    };
    let owners = object.owner_references.as_deref().unwrap_or_default();
    !owners.is_empty() && owners.iter().all(is_local)
}

/// The objects of `kind` that are not already being deleted.
async fn list_if_served(
    client: &Client,
    kind: &Kind,
    namespace: Option<&str>,
) -> Result<Option<Vec<ObjectMeta>>, ApiError> {
    let request = WatchRequest {
        path: resource(kind).collection(namespace),
        metadata_only: true,
        ..WatchRequest::default()
    };
    let Some(items) = client.list(request).await? else {
        return Ok(None);
    };
    let mut objects = Vec::new();
    for item in items {
        let Object { metadata } = parse(item.get().as_bytes())?;
        if metadata.deletion_timestamp.is_none() {
            objects.push(metadata);
        }
    }
    Ok(Some(objects))
}

async fn list(
    client: &Client,
    kind: &Kind,
    namespace: Option<&str>,
) -> Result<Vec<ObjectMeta>, ApiError> {
    let objects = list_if_served(client, kind, namespace).await?;
    Ok(objects.unwrap_or_default())
}

/// Each kind that a Namespace's deletion sweeps, once.
async fn namespaced_kinds(client: &Client) -> Result<Vec<Kind>, ApiError> {
    let groups: Value = parse(&client.get("/apis").await?)?;
    // Every version, since a group's preferred one need not have all its kinds.
    let versions = items(&groups["groups"]).flat_map(|group| items(&group["versions"]));
    let versions = versions.filter_map(|version| version["groupVersion"].as_str());
    let reads: Vec<_> = (["v1"].into_iter().chain(versions))
        .map(|version| kinds_of(client, version.to_owned()))
        .collect();
    let kinds: Vec<_> = stream::iter(reads).buffered(AT_ONCE).try_concat().await?;
    let mut known = HashSet::new();
    let is_wanted = |kind: &Kind| kind.namespaced && known.insert(kind.resource.clone());
    Ok(kinds.into_iter().filter(is_wanted).collect())
}

/// The kinds of one API version whose objects are stored, and so can be deleted.
async fn kinds_of(client: &Client, api_version: String) -> Result<Vec<Kind>, ApiError> {
    let (group, version) = group_and_version(&api_version);
    let path = Resource::new(group, version, "").collection(None);
    let list: Value = match client.get(path.trim_end_matches('/')).await {
        Ok(json) => parse(&json)?,
        Err(error) if error.is_not_found() => return Ok(Vec::new()),
        Err(error) => return Err(error),
    };
    let kinds = items(&list["resources"]).filter_map(|found| {
        let (plural, kind) = (found["name"].as_str()?, found["kind"].as_str()?);
        let is_stored = items(&found["verbs"]).any(|verb| verb == "delete");
        (is_stored && !plural.contains('/'))
            .then(|| Kind::new(group, version, kind, plural, found["namespaced"] == true))
    });
    Ok(kinds.collect())
}

fn group_and_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

fn claims() -> Kind {
    Kind::new("", "v1", "PersistentVolumeClaim", CLAIMS, true)
}

fn resource(kind: &Kind) -> Resource {
    Resource::new(&kind.group, &kind.version, &kind.plural)
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(json).map_err(|_| ApiError::Undecodable("it is not an object".into()))
}
