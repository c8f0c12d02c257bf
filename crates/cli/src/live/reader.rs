//! The hub's federated types, as far as the user may know them.

use anyhow::{Context, Result, bail};
use fedhub_api::ApiResource;
use fedhub_core::is_other_source;

use crate::hub::Hub;
use crate::types::catalog::{Catalog, ServedType};
use crate::types::{FEDERATED_GROUP, is_hub_group, served_name};

/// A way to read a hub's federated objects. It needs no right in the system namespace.
pub struct StatusReader {
    pub hub: Hub,
    types: Vec<NamedType>,
    catalog: Catalog,
}

/// A federated type or another kind of source, and the types whose names also mean it.
struct NamedType {
    federated: ServedType,
    targets: Vec<ServedType>,
}

impl StatusReader {
    pub async fn open(hub: Hub) -> Result<Self> {
        let (catalog, configs) = tokio::join!(hub.catalog(), hub.type_configs());
        let catalog = catalog?;
        // A tenant may not read these, and then discovery has to do.
        let configs = configs.unwrap_or_default();
        let configured = configs.iter().map(|config| NamedType {
            federated: as_served(&catalog, &config.spec.federated_type),
            targets: vec![as_served(&catalog, &config.spec.target_type)],
        });
        let discovered = (catalog.preferred())
            .filter(|served| served.resource.group == FEDERATED_GROUP)
            .map(|served| NamedType::by_convention(&catalog, served));
        let others = catalog
            .preferred()
            .filter(|it| is_other_source(&it.resource.qualified_name()));
        let others = others.map(|served| NamedType {
            federated: served.clone(),
            targets: Vec::new(),
        });
        let mut types: Vec<_> = configured.chain(discovered).chain(others).collect();
        types.sort_by_key(NamedType::name);
        types.dedup_by_key(|type_| type_.name());
        Ok(Self {
            hub,
            types,
            catalog,
        })
    }

    pub fn federated_types(&self) -> impl Iterator<Item = &ApiResource> {
        self.types.iter().map(|type_| &type_.federated.resource)
    }

    /// The federated type that has this name, or whose target has.
    pub fn find(&self, name: &str) -> Result<&ApiResource> {
        let named = (self.types.iter()).filter(|type_| type_.answers_to(name));
        match named.collect::<Vec<_>>().as_slice() {
            [only] => Ok(&only.federated.resource),
            [] => self.in_another_group(name).context(format!(
                "{name:?} is not a federated type on this hub; check the name and --context, or \
                 add the type with `fedhub enable`"
            )),
            several => {
                let names: Vec<_> = several.iter().map(|type_| type_.name()).collect();
                bail!("{name:?} is ambiguous; use one of {}", names.join(", "))
            }
        }
    }

    /// Whether any type on the hub, or the target of one, has this name.
    pub fn knows(&self, name: &str) -> bool {
        self.served(name).is_some() || self.types.iter().any(|it| it.answers_to(name))
    }

    /// The type of the copies of `federated`, unless it is a source that has several.
    pub fn target_of(&self, federated: &ApiResource) -> Option<&ApiResource> {
        let name = federated.qualified_name();
        let named = self.types.iter().find(|it| it.name() == name)?;
        Some(&named.targets.first()?.resource)
    }

    /// The type of this name on the hub, be it federated or not.
    pub fn served(&self, name: &str) -> Option<&ApiResource> {
        Some(&self.catalog.find(served_name(name), None).ok()?.resource)
    }

    /// Outside the usual group, only its kind's name tells a tenant that a type is federated.
    fn in_another_group(&self, name: &str) -> Option<&ApiResource> {
        let found = &self.catalog.find(name, None).ok()?.resource;
        (found.kind.starts_with("Federated") && !is_hub_group(&found.group)).then_some(found)
    }
}

impl NamedType {
    fn by_convention(catalog: &Catalog, federated: &ServedType) -> Self {
        let mut guess = federated.resource.clone();
        guess.kind = guess.kind.replacen("Federated", "", 1);
        guess.plural_name = guess.plural_name.replacen("federated", "", 1);
        let served = (catalog.preferred()).filter(|served| served.resource.kind == guess.kind);
        Self {
            federated: federated.clone(),
            targets: served.cloned().chain([ServedType::from(&guess)]).collect(),
        }
    }

    fn name(&self) -> String {
        self.federated.resource.qualified_name()
    }

    fn answers_to(&self, name: &str) -> bool {
        self.federated.answers_to(served_name(name))
            || self.targets.iter().any(|type_| type_.answers_to(name))
    }
}

/// The type with its short names, if the hub serves it.
fn as_served(catalog: &Catalog, resource: &ApiResource) -> ServedType {
    let found = catalog.find(&resource.qualified_name(), Some(&resource.version));
    let found = found.ok().filter(|it| it.resource.group == resource.group);
    found.cloned().unwrap_or_else(|| resource.into())
}
