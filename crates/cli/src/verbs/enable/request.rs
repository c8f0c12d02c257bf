//! Which types to enable: by name, by their CRD, or by an EnableTypeDirective.

use anyhow::{Result, ensure};
use fedhub_api::ApiResource;
use fedhub_core::json::items;
use fedhub_core::kinds;
use fedhub_core::names::{is_dns_label, is_subdomain};
use fedhub_manifest::{Object, Problem, Problems};
use serde_json::{Value, json};

use crate::hub::Hub;
use crate::types::catalog::{Catalog, ServedType, crd_types};
use crate::types::files::is_a;

/// The built-in types that have `spec.replicas`.
const SCALABLE: [&str; 4] = [
    "deployments.apps",
    "replicasets.apps",
    "replicationcontrollers",
    "statefulsets.apps",
];

#[derive(clap::Args, Clone, Default)]
pub struct TypeOptions {
    /// The API version of the type that members get [default: as enabled, or the preferred one]
    #[arg(long)]
    version: Option<String>,
    /// The group of the federated kind [default: as enabled, or types.kubefed.io]
    #[arg(long, value_name = "GROUP")]
    pub federated_group: Option<String>,
    /// The version of the federated kind [default: as enabled, or v1beta1]
    #[arg(long, value_name = "VERSION")]
    pub federated_version: Option<String>,
}

pub struct TypeRequest {
    name: String,
    pub options: TypeOptions,
    /// The target's CRD, if it was given and the cluster need not be asked.
    crd: Option<Value>,
}

/// What there is to know about a type in order to wrap it.
pub struct TargetType {
    pub served: ServedType,
    pub has_replicas: bool,
}

impl TypeRequest {
    /// A type that the hub's cluster serves, by any of its names.
    pub fn named(name: &str, options: TypeOptions) -> Self {
        let (name, crd) = (name.to_owned(), None);
        Self { name, options, crd }
    }

    /// A request for each EnableTypeDirective, and for each CRD that none of them names. A
    /// directive's settings win over `options`. Other objects are passed over.
    pub fn in_files(objects: &[Object], options: &TypeOptions) -> Result<Vec<Self>> {
        let mut requests = Vec::new();
        for crd in objects.iter().filter(|object| is_a(object, &kinds::CRD)) {
            requests.push(Self::of_crd(crd, options).map_err(Problems::from)?);
        }
        let known = Catalog::of_crds(requests.iter().flat_map(|request| &request.crd));
        for object in objects.iter().filter(|object| is_directive(object)) {
            let directed = Self::of_directive(object, options).map_err(Problems::from)?;
            if !known.knows(&directed.name) {
                requests.push(directed);
                continue;
            }
            let name = known.find(&directed.name, None)?.resource.qualified_name();
            for request in requests.iter_mut().filter(|request| request.name == name) {
                request.options = directed.options.clone();
            }
        }
        ensure!(
            !requests.is_empty(),
            "the files hold no CustomResourceDefinition and no EnableTypeDirective; give one of \
             those, or name a type in place of -f"
        );
        Ok(requests)
    }

    /// Whether all that is needed came from files.
    pub fn is_self_contained(&self) -> bool {
        self.crd.is_some()
    }

    /// Looks the type up, at the version asked for or else at the one that `usual` gives.
    pub async fn target(
        &self,
        cluster: Option<(&Hub, &Catalog)>,
        usual: impl Fn(&ApiResource) -> Option<String>,
    ) -> Result<TargetType> {
        let own = Catalog::of_crds(&self.crd);
        let cluster = cluster.filter(|_| !self.is_self_contained());
        let catalog = cluster.map_or(&own, |(_, catalog)| catalog);
        let mut served = catalog.find(&self.name, self.options.version.as_deref())?;
        if self.options.version.is_none() {
            let usual = usual(&served.resource);
            served = (catalog.find(&self.name, usual.as_deref())).unwrap_or(served);
        }

        let name = served.resource.qualified_name();
        let crd = match cluster {
            Some((hub, _)) if served.resource.group.contains('.') => json!(hub.crd(&name).await?),
            _ => json!(self.crd),
        };
        Ok(TargetType {
            has_replicas: SCALABLE.contains(&&*name)
                || declares_replicas(&crd, &served.resource.version),
            served: served.clone(),
        })
    }

    fn of_crd(crd: &Object, options: &TypeOptions) -> Result<Self, Problem> {
        let Some(target) = crd_types(crd.value()).into_iter().next() else {
            return Err(crd.location().problem(
                "this CRD needs spec.group, spec.names, spec.scope and a served entry in \
                 spec.versions",
            ));
        };
        // No server has vetted a CRD from a file, and the federated kind's names are made of these.
        let (type_, short_names) = (&target.resource, &target.short_names);
        let kind = type_.kind.to_ascii_lowercase();
        let has_valid_short_names = short_names.iter().all(|it| is_dns_label(it));
        for (field, is_valid) in [
            ("/spec/group", is_subdomain(&type_.group)),
            ("/spec/names/kind", is_dns_label(&kind)),
            ("/spec/names/plural", is_dns_label(&type_.plural_name)),
            ("/spec/names/shortNames", has_valid_short_names),
        ] {
            if !is_valid {
                return Err(crd.locate(field).problem(
                    "a CRD cannot have this name; use only ASCII letters, digits and hyphens, \
                     with no hyphen at either end, and with capitals only in the kind",
                ));
            }
        }
        Ok(Self {
            name: type_.qualified_name(),
            options: options.clone(),
            crd: Some(crd.value().clone()),
        })
    }

    fn of_directive(object: &Object, defaults: &TypeOptions) -> Result<Self, Problem> {
        let at = |pointer: &str, flaw: &str| object.locate(pointer).problem(flaw);
        let Some(name) = object.name() else {
            return Err(at("/metadata/name", "name the type in metadata.name"));
        };
        let spec = &object.value()["spec"];
        if !spec.is_null() && !spec.is_object() {
            return Err(at("/spec", "spec must be a map"));
        }
        let mut options = defaults.clone();
        for (key, value) in spec.as_object().into_iter().flatten() {
            let at = |flaw| at(&format!("/spec/{key}"), flaw);
            let option = match key.as_str() {
                "targetVersion" => &mut options.version,
                "federatedGroup" => &mut options.federated_group,
                "federatedVersion" => &mut options.federated_version,
                _ => return Err(at("use targetVersion, federatedGroup or federatedVersion")),
            };
            match value {
                Value::String(text) if !text.is_empty() => *option = Some(text.clone()),
                Value::String(_) | Value::Null => {}
                _ => return Err(at("this must be text")),
            }
        }
        Ok(Self::named(name, options))
    }
}

fn is_directive(object: &Object) -> bool {
    (object.group(), object.kind()) == ("core.kubefed.io", "EnableTypeDirective")
}

fn declares_replicas(crd: &Value, version: &str) -> bool {
    const TYPE: &str = "/schema/openAPIV3Schema/properties/spec/properties/replicas/type";
    let mut declared = items(&crd["spec"]["versions"]).filter(|it| it["name"] == version);
    declared.any(|declared| declared.pointer(TYPE).is_some_and(|it| it == "integer"))
}
