//! Naming types, and making them available for federation.

mod catalog;
mod disable;
mod enable;
mod orphaning;
mod request;

use std::fmt;

pub use catalog::{Catalog, ServedType};
pub use disable::Disable;
pub use enable::{Enable, TypeOptions};
use fedhub_api::{ApiResource, FederatedTypeConfig, Scope};
use kube::{
    Api, Client,
    api::{DynamicObject, PatchParams, PostParams},
};
pub use orphaning::Orphaning;
pub(crate) use orphaning::absent;
pub use request::TypeRequest;
pub(crate) use request::{crd_types, is_crd};

use crate::{Error, hub};

/// The group of federated kinds unless told otherwise.
pub const FEDERATED_GROUP: &str = "types.kubefed.io";
/// Their version unless told otherwise.
pub const FEDERATED_VERSION: &str = "v1beta1";

const FIELD_MANAGER: &str = "fedhub-cli";

/// What a task has to say as it goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// A change that it made, or in a dry run would make.
    Changed(String),
    /// Something that the user may not expect.
    Warning(String),
}

/// Where a task sends its [`Progress`].
pub type Report<'a> = &'a mut dyn FnMut(Progress);

/// The federated kind that wraps `target` by convention.
pub(crate) fn conventional(target: &ApiResource, group: &str, version: &str) -> ApiResource {
    let scope = match is_namespace(target) {
        true => Scope::Namespaced,
        false => target.scope,
    };
    let kind = format!("Federated{}", target.kind);
    let plural = format!("federated{}", target.plural_name);
    ApiResource::new(group, version, &kind, &plural, scope)
}

pub(crate) fn is_namespace(resource: &ApiResource) -> bool {
    resource.group.is_empty() && resource.kind == "Namespace"
}

/// Whether a group's objects are instructions to the hub, as far as its name can tell.
pub(crate) fn is_hub_group(group: &str) -> bool {
    group.ends_with(".kubefed.io")
}

/// Whether only Kubernetes itself defines a group's kinds.
pub(crate) fn is_kubernetes_group(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// Whether a custom resource, and so a federated object, can have this name.
pub(crate) fn is_subdomain(name: &str) -> bool {
    let inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_part =
        |part: &str| !part.is_empty() && part.chars().all(inner) && part.trim_matches('-') == part;
    name.len() <= 253 && name.split('.').all(is_part)
}

/// Also keeps a name as typed from changing the meaning of a URL.
pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    match is_subdomain(name) {
        true => Ok(()),
        false => Err(Error::unfit(
            format!("a federated object cannot be named {name:?}"),
            "use up to 253 lower-case letters, digits, and inner hyphens and dots",
        )),
    }
}

/// The FederatedTypeConfigs of a hub that must be installed.
pub(crate) async fn installed_types(
    client: &Client,
    namespace: &str,
) -> Result<Vec<FederatedTypeConfig>, Error> {
    let scope = hub::scope(client, namespace).await?;
    scope.ok_or_else(|| Error::NotInstalled(namespace.to_owned()))?;
    hub::type_configs(client, namespace).await
}

/// The objects of a type, within `namespace` if the type has namespaces.
pub(crate) fn objects(client: &Client, type_: &ApiResource, namespace: &str) -> Api<DynamicObject> {
    match type_.scope {
        Scope::Namespaced => Api::namespaced_with(client.clone(), namespace, &type_.into()),
        _ => Api::all_with(client.clone(), &type_.into()),
    }
}

pub(crate) fn post_params() -> PostParams {
    PostParams {
        field_manager: Some(FIELD_MANAGER.to_owned()),
        dry_run: false,
    }
}

fn patch_params() -> PatchParams {
    PatchParams::apply(FIELD_MANAGER)
}

fn crd_changed(name: &str, change: impl fmt::Display) -> Progress {
    Progress::Changed(format!(
        "customresourcedefinition.apiextensions.k8s.io/{name} {change}"
    ))
}

fn config_changed(name: &str, change: impl fmt::Display) -> Progress {
    Progress::Changed(format!(
        "federatedtypeconfig.core.kubefed.io/{name} {change}"
    ))
}
