//! What `TYPE/NAME` means: perhaps an object on the hub, and some objects in members.

use anyhow::{Result, anyhow, ensure};
use fedhub_api::federated::FederatedStatus;
use fedhub_api::keys::MANAGED_LABEL;
use fedhub_api::{ApiResource, Scope};
use fedhub_client::{ApiError, Client, Resource, api};
use fedhub_core::names::is_path_segment;
use fedhub_core::{Kind, kind_of, kinds, standing};
use futures::{StreamExt, stream};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::hub::Hub;
use crate::live::follow::ObjectFilter;
use crate::live::reader::StatusReader;
use crate::live::resource::ResourceStatus;
use crate::loader::read;
use crate::masking::mask_secrets;
use crate::members::Members;
use crate::request::During;
use crate::types::catalog::Catalog;
use crate::types::{is_hub_group, no_such_object};

/// Of one member at a time.
pub const READS: usize = 8;

/// An application or a federated object.
#[derive(Clone)]
pub struct Owner {
    pub type_: ApiResource,
    pub resource: ResourceStatus,
    pub status: FederatedStatus,
    /// Whether it has been deleted since the rest was read.
    is_gone: bool,
}

impl Owner {
    fn of(type_: &ApiResource, json: &RawValue, system_namespace: &str) -> Option<Self> {
        let (meta, status) = standing::read(&type_.qualified_name(), json)?;
        Some(Self {
            resource: ResourceStatus::new(type_, &meta, &status, system_namespace, None),
            type_: type_.clone(),
            status,
            is_gone: false,
        })
    }

    /// Whether its Job runs in `cluster`, or may have yet to.
    pub fn is_unfinished_in(&self, cluster: &str) -> bool {
        if self.is_gone {
            return false;
        }
        match self.status.cluster(cluster) {
            Some(entry) => entry.finished.is_none(),
            None => self.resource.observed_generation.is_none(),
        }
    }

    /// Whether this event on the hub is about it.
    pub fn has(&self, event: &Value) -> bool {
        event["involvedObject"]["uid"] == *self.resource.uid
    }

    async fn read(
        hub: &Hub,
        type_: &ApiResource,
        filter: &ObjectFilter,
    ) -> Result<Option<Self>, ApiError> {
        let mut listed = api::list::<Box<RawValue>>(&hub.client, filter.request(type_)).await?;
        Ok(listed
            .pop()
            .and_then(|it| Self::of(type_, &it, &hub.namespace)))
    }
}

/// The objects that a verb is about.
#[derive(Clone)]
pub struct Target {
    filter: ObjectFilter,
    /// The type in members, if the hub knows it. Otherwise each member is asked.
    copy_type: Option<ApiResource>,
    pub owner: Option<Owner>,
}

/// One object in a member, with its Secret values masked.
pub struct Live {
    pub kind: Kind,
    pub object: Value,
}

impl Live {
    fn new(kind: Kind, mut object: Value) -> Option<Self> {
        let fields = object.as_object_mut()?;
        fields.insert("kind".to_owned(), kind.kind.as_str().into());
        mask_secrets(&mut object);
        Some(Self { kind, object })
    }

    pub fn name(&self) -> &str {
        self.object["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.object["metadata"]["namespace"].as_str()
    }
}

pub fn as_kind(type_: &ApiResource) -> Kind {
    let is_namespaced = type_.scope == Scope::Namespaced;
    let (group, version) = (&type_.group, &type_.version);
    Kind::new(
        group,
        version,
        &type_.kind,
        &type_.plural_name,
        is_namespaced,
    )
}

impl Target {
    /// `filter` has a type. A member's object need have nothing on the hub, unless the type is the hub's.
    pub async fn resolve(reader: &StatusReader, filter: ObjectFilter) -> Result<Self> {
        let type_name = filter.type_name.as_deref().unwrap_or_default();
        let served = reader.served(type_name);
        let federated = reader.find(type_name).ok();
        let is_hubs = federated.is_some_and(|it| {
            served.is_some_and(|served| is_hub_group(&served.group) || served.kind == it.kind)
        });
        let mut target = Self {
            copy_type: match federated {
                Some(federated) if is_hubs => reader.target_of(federated).cloned(),
                _ => served.filter(|it| !as_kind(it).may_have_crd()).cloned(),
            },
            owner: None,
            filter: filter.clone(),
        };
        let Some(name) = &filter.name else {
            ensure!(
                !is_hubs || target.copy_type.is_some(),
                "add a name, like {type_name}/shop"
            );
            return Ok(target);
        };
        ensure!(is_path_segment(name), "no object can be named {name:?}");
        if let Some((type_, namespace)) = federated.zip(filter.namespace.as_ref()) {
            let owner = Owner::read(&reader.hub, type_, &filter).await;
            target.owner = match owner {
                Ok(None) if is_hubs => return Err(no_such_object(type_, namespace, name)),
                Ok(owner) => owner,
                Err(error) if is_hubs && error.code() == Some(403) => {
                    return Err(anyhow!(
                        "you may not list {}; name an object in the members, like deployment/web, \
                         or use a --context that has this permission",
                        type_.qualified_name()
                    ));
                }
                Err(error) if is_hubs => return Err(error).during(format!("read {name}")),
                Err(_) => None,
            };
        }
        ensure!(
            !is_hubs || target.copy_type.is_some() || target.is_application(),
            "{type_name} has copies of several types; name one, like deployment/web, without -A"
        );
        Ok(target)
    }

    /// Reads the owner again, which may have moved. If that fails, it stays as it was.
    pub async fn refresh(&mut self, hub: &Hub) {
        let Some(owner) = &mut self.owner else {
            return;
        };
        let read = Owner::read(hub, &owner.type_, &self.filter).await;
        match read {
            Ok(Some(now)) => *owner = now,
            Ok(None) => owner.is_gone = true,
            Err(_) => {}
        }
    }

    pub fn is_application(&self) -> bool {
        let type_ = self.owner.as_ref().map(|it| it.type_.qualified_name());
        type_.is_some_and(|it| *it == *kinds::APPLICATION.resource)
    }

    /// Whether its objects are known to be of this resource, such as `jobs.batch`.
    pub fn is_of(&self, resource: &str) -> bool {
        self.copy_type
            .as_ref()
            .is_some_and(|it| it.qualified_name() == resource)
    }

    pub fn may_have_pods(&self) -> bool {
        self.copy_type
            .as_ref()
            .is_none_or(|it| as_kind(it).may_have_pods())
    }

    pub fn is_named(&self) -> bool {
        self.filter.name.is_some()
    }

    /// The kind, namespace and name of each of its objects that the hub can name.
    pub fn names(&self) -> Vec<(&str, Option<&str>, &str)> {
        if let Some(owner) = self.owner.as_ref().filter(|_| self.is_application()) {
            let resources = owner.status.resources.iter();
            return resources
                .map(|it| (&*it.kind, it.namespace.as_deref(), &*it.name))
                .collect();
        }
        let Some((type_, name)) = self.copy_type.as_ref().zip(self.copy_name()) else {
            return Vec::new();
        };
        let namespace = self.filter.namespace.as_deref();
        vec![(
            &type_.kind,
            namespace.filter(|_| type_.scope == Scope::Namespaced),
            name,
        )]
    }

    fn copy_name(&self) -> Option<&str> {
        let recorded = self
            .owner
            .as_ref()
            .and_then(|it| it.status.copy_name.as_deref());
        recorded.or(self.filter.name.as_deref())
    }

    /// The namespaces that have its events, where `None` stands for all.
    pub fn event_namespaces(&self) -> Vec<Option<String>> {
        // Kubernetes keeps the events of an object that has no namespace in this one.
        let or_default = |it: Option<&str>| Some(it.unwrap_or("default").to_owned());
        let mut namespaces = vec![self.filter.namespace.clone()];
        if let Some(owner) = self.owner.as_ref().filter(|_| self.is_application()) {
            let resources = owner.status.resources.iter();
            namespaces = resources
                .map(|it| or_default(it.namespace.as_deref()))
                .collect();
        } else if self
            .copy_type
            .as_ref()
            .is_some_and(|it| it.scope == Scope::Cluster)
        {
            namespaces = vec![or_default(None)];
        }
        namespaces.sort();
        namespaces.dedup();
        namespaces
    }

    /// The members that are `asked` for, or else those where it may be.
    pub fn clusters<'a>(&self, members: &'a Members, asked: &[String]) -> Result<Vec<&'a str>> {
        let mut names = members.select(asked)?;
        ensure!(
            !names.is_empty(),
            "there are no members; add one with `fedhub join`"
        );
        // A status with no cluster may not have been written yet.
        if let Some(Owner { status, .. }) = &self.owner
            && asked.is_empty()
            && !status.clusters.is_empty()
        {
            names.retain(|name| status.cluster(name).is_some());
        }
        Ok(names)
    }

    pub fn absent(&self, members: &Members, asked: &[String]) -> anyhow::Error {
        let type_name = self.filter.type_name.as_deref().unwrap_or_default();
        let name = self.filter.name.as_deref().unwrap_or_default();
        members.absent(asked, type_name, name, self.is_of("configmaps"))
    }

    /// Its objects in one member. Of an application, only the copies that can have Pods.
    pub async fn read(&self, client: &Client) -> Result<Vec<Live>> {
        if let Some(owner) = self.owner.as_ref().filter(|_| self.is_application()) {
            return workloads(client, &owner.status).await;
        }
        let type_ = match &self.copy_type {
            Some(type_) => type_.clone(),
            None => {
                let type_name = self.filter.type_name.as_deref().unwrap_or_default();
                let catalog = Catalog::discover(client).await?;
                catalog.find(type_name, None)?.resource.clone()
            }
        };
        let kind = as_kind(&type_);
        let filter = ObjectFilter {
            name: self.copy_name().map(str::to_owned),
            ..self.filter.clone()
        };
        let listed = api::list::<Value>(client, filter.request(&type_)).await;
        let failed = |it| anyhow!("cannot list {}: {}", kind.resource, read::cause(&kind, &it));
        let objects = listed.map_err(failed)?.into_iter();
        Ok(objects
            .filter_map(|it| Live::new(kind.clone(), it))
            .collect())
    }
}

async fn workloads(client: &Client, status: &FederatedStatus) -> Result<Vec<Live>> {
    let entries = status.resources.iter().map(|it| (kind_of(it), it));
    let entries = entries.filter(|(kind, _)| kind.may_have_pods() || &*kind.resource == "pods");
    let reads = stream::iter(entries).map(async |(kind, entry)| {
        let path = Resource::from(&kind).object(entry.namespace.as_deref(), &entry.name);
        match api::get::<Value>(client, &path).await {
            Ok(found) => Ok(found.and_then(|it| Live::new(kind, it))),
            // Few custom resources have Pods, and a viewer may read none.
            Err(error) if error.code() == Some(403) && kind.may_have_crd() => Ok(None),
            Err(error) => Err(anyhow!("cannot read {}: {error}", kind.resource)),
        }
    });
    let found: Vec<_> = reads.buffered(READS).collect().await;
    let mut copies = Vec::new();
    for live in found {
        copies.extend(live?.filter(|it| it.object["metadata"]["labels"][MANAGED_LABEL] == "true"));
    }
    Ok(copies)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;

    #[test]
    fn a_job_is_unfinished_only_where_its_status_leaves_that_open() {
        let type_: ApiResource = serde_json::from_value(json!({
            "group": "types.kubefed.io",
            "version": "v1beta1",
            "kind": "FederatedJob",
            "pluralName": "federatedjobs",
            "scope": "Namespaced",
        }))
        .unwrap();
        let reported = |clusters: Value| json!({"observedGeneration": 1, "clusters": clusters});
        for (status, expected) in [
            (json!({"observedGeneration": -1}), true),
            (reported(json!([{"name": "ash"}])), true),
            (
                reported(json!([{"name": "ash", "finished": "Failed"}])),
                false,
            ),
            (reported(json!([{"name": "birch"}])), false),
            (reported(json!([])), false),
        ] {
            let metadata =
                json!({"namespace": "shop", "name": "sweep", "uid": "1", "generation": 1});
            let object = to_raw_value(&json!({"metadata": metadata, "status": status})).unwrap();
            let mut owner = Owner::of(&type_, &object, "system").unwrap();
            assert_eq!(owner.is_unfinished_in("ash"), expected, "{status}");
            owner.is_gone = true;
            assert!(!owner.is_unfinished_in("ash"));
        }
    }
}
