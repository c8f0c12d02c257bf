//! Naming types, and telling which of them are the hub's own.

pub mod built_in;
pub mod catalog;
pub mod files;

use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use fedhub_api::{ApiResource, FederatedTypeConfig, Scope, crds};
use fedhub_core::names::{is_path_segment, is_subdomain};
use fedhub_core::{Kind, kinds};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::ResourceExt;

/// The group and version of federated kinds unless told otherwise.
pub const FEDERATED_GROUP: &str = "types.kubefed.io";
pub const FEDERATED_VERSION: &str = "v1beta1";

/// The federated kind that wraps `target` by convention.
pub fn conventional(target: &ApiResource, group: &str, version: &str) -> ApiResource {
    let scope = match is_namespace(target) {
        true => Scope::Namespaced,
        false => target.scope,
    };
    let kind = format!("Federated{}", target.kind);
    let plural = format!("federated{}", target.plural_name);
    ApiResource::new(group, version, &kind, &plural, scope)
}

pub fn is_namespace(resource: &ApiResource) -> bool {
    resource.group.is_empty() && resource.kind == "Namespace"
}

/// Whether a group's objects are instructions to the hub, as far as its name can tell.
pub fn is_hub_group(group: &str) -> bool {
    group.ends_with(".kubefed.io") || group == fedhub_core::kinds::APPLICATION.group
}

/// Whether it is a kind that the hub acts on, as far as its name can tell. The groups of
/// operations also have other projects' kinds.
pub fn is_hub_kind(group: &str, kind: &str) -> bool {
    static OPERATIONS: LazyLock<Vec<Kind>> =
        LazyLock::new(|| crds::operations().iter().filter_map(kind_of).collect());
    is_hub_group(group)
        || OPERATIONS
            .iter()
            .any(|it| it.group == group && it.kind == kind)
}

/// Whether `name` means a FederatedApplication, although discovery does not say so.
pub fn means_application(name: &str) -> bool {
    let names = ["application", "applications", "app", "apps"];
    names.iter().any(|it| it.eq_ignore_ascii_case(name))
}

/// The name of a type of the hub's, as discovery knows it.
pub fn served_name(name: &str) -> &str {
    match means_application(name) {
        true => &kinds::APPLICATION.resource,
        false => name,
    }
}

/// Whether only Kubernetes itself defines a group's kinds.
pub fn is_kubernetes_group(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// The FederatedTypeConfig of a target.
pub fn config_named<'a>(
    configs: &'a [FederatedTypeConfig],
    name: &str,
) -> Option<&'a FederatedTypeConfig> {
    configs.iter().find(|config| config.name_any() == name)
}

/// The FederatedTypeConfig that has `type_` as its federated type.
pub fn config_federated_as<'a>(
    configs: &'a [FederatedTypeConfig],
    type_: &ApiResource,
) -> Option<&'a FederatedTypeConfig> {
    let name = type_.qualified_name();
    (configs.iter()).find(|config| config.spec.federated_type.qualified_name() == name)
}

/// The kind that one of our CRDs defines.
pub fn kind_of(Crd { spec, .. }: &Crd) -> Option<Kind> {
    let (version, names) = (&spec.versions.first()?.name, &spec.names);
    let namespaced = spec.scope == "Namespaced";
    Some(Kind::new(
        &spec.group,
        version,
        &names.kind,
        &names.plural,
        namespaced,
    ))
}

/// Also keeps a name as typed from changing the meaning of a field selector.
pub fn check_name(name: &str) -> Result<()> {
    ensure!(
        is_subdomain(name),
        "a federated object cannot be named {name:?}; use up to 253 lower-case letters, digits, \
         hyphens and dots, with a letter or digit at each end"
    );
    Ok(())
}

/// Only RBAC's kinds and a few others have looser names than a custom resource.
pub fn check_copy_name(group: &str, name: &str) -> Result<()> {
    if [
        "rbac.authorization.k8s.io",
        "certificates.k8s.io",
        "apiregistration.k8s.io",
        "flowcontrol.apiserver.k8s.io",
    ]
    .contains(&group)
        && is_path_segment(name)
    {
        return Ok(());
    }
    check_name(name)
}

pub fn no_such_object(type_: &ApiResource, namespace: &str, name: &str) -> anyhow::Error {
    let kind = &type_.kind;
    if type_.scope == Scope::Namespaced {
        anyhow!("there is no {kind} {name} in namespace {namespace}; check the name and -n")
    } else {
        anyhow!("there is no {kind} {name}; check the name")
    }
}
