//! Federating objects that the hub's cluster has. The originals are left alone.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use fedhub_api::federated::Placement;
use fedhub_api::{ApiResource, FederatedTypeConfig, KubeFedCluster, Scope};
use fedhub_client::api::{Api, found};
use fedhub_core::json::text;
use fedhub_core::portable::controller;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::args::Args;
use super::contents;
use super::wrapper::{Wrapper, describe};
use crate::hub::Hub;
use crate::output;
use crate::request::During;
use crate::types::catalog::Catalog;
use crate::types::{
    check_copy_name, config_federated_as, config_named, is_hub_group, is_namespace, no_such_object,
};
use crate::verbs::enable::enable;
use crate::verbs::enable::request::{TypeOptions, TypeRequest};

/// One object to federate, or a Namespace and its contents.
pub struct Existing<'a> {
    pub args: &'a Args,
    pub hub: Hub,
    pub type_name: &'a str,
    pub name: &'a str,
    pub namespace: String,
    pub placement: Placement,
}

struct Wrapped {
    wrapper: Wrapper,
    object: Value,
}

impl Wrapped {
    fn api(&self, hub: &Hub) -> Api<DynamicObject> {
        let namespace = text(&self.object["metadata"]["namespace"]);
        hub.objects(&self.wrapper.federated, namespace)
    }

    fn name(&self) -> &str {
        text(&self.object["metadata"]["name"])
    }

    /// As kubectl names it.
    fn title(&self) -> String {
        let ApiResource { kind, group, .. } = &self.wrapper.federated;
        format!("{}.{group}/{}", kind.to_lowercase(), self.name())
    }
}

impl Existing<'_> {
    /// The federated objects. No hub need be installed, and no type enabled.
    pub async fn manifests(&self) -> Result<Vec<Value>> {
        let configs = match self.hub.scope().await? {
            Some(_) => self.hub.type_configs().await?,
            None => Vec::new(),
        };
        let wrapped = self.gather(&configs).await?;
        Ok(wrapped.into_iter().map(|it| it.object).collect())
    }

    /// Creates the federated objects, after checking all that it can.
    pub async fn federate(&self) -> Result<()> {
        let configs = self.hub.installed_types().await?;
        let wrapped = self.only_new(self.gather(&configs).await?).await?;
        self.warn_of_unknown_clusters().await;
        self.enable_types(&configs, &wrapped).await?;
        for one in &wrapped {
            if !self.args.dry_run {
                let created = one.api(&self.hub).create(&one.object).await;
                created.during(format!("create {}", one.title()))?;
            }
            output::change(self.args.dry_run, format!("{} created", one.title()));
        }
        if !self.args.contents
            && let Some(only) = wrapped.first()
            && only.wrapper.target.scope == Scope::Namespaced
            && self.lacks_federated_namespace(&configs).await
        {
            output::warning(format!(
                "no member gets it until its namespace is federated: `fedhub federate namespace {}`",
                self.namespace
            ));
        }
        Ok(())
    }

    async fn gather(&self, configs: &[FederatedTypeConfig]) -> Result<Vec<Wrapped>> {
        let (hub, name) = (&self.hub, self.name);

        let catalog = hub.catalog().await?;
        let type_ = &catalog.find(self.type_name, None)?.resource;
        check_copy_name(&type_.group, name)?;
        self.check(type_, configs).await?;
        let (wrapper, type_) = wrapper_of(type_, &catalog, configs)?;
        let mut wrapped = vec![self.wrap(wrapper, &self.read(&type_).await?)];
        if !self.args.contents {
            return Ok(wrapped);
        }
        for type_ in contents::types(&catalog, configs, &self.args.skip_api_resources)? {
            let (wrapper, type_) = match wrapper_of(type_, &catalog, configs) {
                // A clash matters only if there is something to federate.
                Err(_) if contents::list(&hub.client, type_, name).await?.is_empty() => continue,
                found => found?,
            };
            for source in contents::list(&hub.client, &type_, name).await? {
                match contents::reason_to_skip(&type_, &source) {
                    Some(cause) => {
                        output::warning(format!("skipped {}: {cause}", describe(&source)))
                    }
                    None => wrapped.push(self.wrap(wrapper.clone(), &source)),
                }
            }
        }
        Ok(wrapped)
    }

    async fn check(&self, type_: &ApiResource, configs: &[FederatedTypeConfig]) -> Result<()> {
        let (resource, name) = (type_.qualified_name(), self.name);
        if is_hub_group(&type_.group) || config_federated_as(configs, type_).is_some() {
            bail!("{resource} is one of the hub's own types; name an ordinary object");
        }
        if self.args.contents && !is_namespace(type_) {
            bail!("{resource} do not contain other objects; use --contents only with a namespace");
        }
        if self.args.contents && name == self.hub.namespace {
            bail!(
                "{name} holds the hub and its members' credentials; federate its objects one by one"
            );
        }
        // Copies of a member's Secret would let each member into that one.
        if resource == "secrets" && self.namespace == self.hub.namespace {
            ensure!(
                name != fedhub_api::keys::TUNNEL_SECRET,
                "the Secret {name} holds the key by which agents know the hub; it must stay here"
            );
            for member in self.members().await? {
                ensure!(
                    member.spec.secret_ref.name != name,
                    "the Secret {name} holds the hub's credentials for {}; give members a Secret \
                     of their own",
                    member.name_any()
                );
            }
        }
        Ok(())
    }

    async fn read(&self, type_: &ApiResource) -> Result<Value> {
        let (namespace, name) = (&self.namespace, self.name);
        let source = self.hub.objects(type_, namespace).get_opt(name).await;
        let source = source.during(format!("read the {} {name}", type_.kind))?;
        let source = json!(source.ok_or_else(|| no_such_object(type_, namespace, name))?);
        if let Some(cause) = controller(&source) {
            let title = describe(&source);
            bail!("cannot federate {title}: {cause}; federate that instead");
        }
        Ok(source)
    }

    fn wrap(&self, wrapper: Wrapper, source: &Value) -> Wrapped {
        let namespace = source["metadata"]["namespace"].as_str();
        let object = wrapper.wrap(source, namespace, &self.placement, &mut output::warning);
        Wrapped { wrapper, object }
    }

    /// An existing object is never overwritten: it has a placement and overrides of its own.
    async fn only_new(&self, all: Vec<Wrapped>) -> Result<Vec<Wrapped>> {
        let mut new = Vec::new();
        for one in all {
            let (title, exists) = (one.title(), one.api(&self.hub).exists(one.name()).await);
            if !exists.during(format!("look for {title}"))? {
                new.push(one);
            } else if self.args.skip_existing {
                output::warning(format!("skipped {title}: it already exists"));
            } else {
                bail!(
                    "{title} already exists; edit it with kubectl, or leave it as it is with \
                     --skip-existing"
                );
            }
        }
        Ok(new)
    }

    /// Such a cluster may have yet to join, and a tenant may not list the members at all.
    async fn warn_of_unknown_clusters(&self) {
        if let Some(named) = &self.placement.clusters
            && let Ok(members) = self.members().await
        {
            for name in named.iter().map(|cluster| &cluster.name) {
                if !members.iter().any(|member| member.name_any() == *name) {
                    output::warning(format!(
                        "no member is named {name:?}; see `fedhub clusters`"
                    ));
                }
            }
        }
    }

    async fn members(&self) -> Result<Vec<KubeFedCluster>> {
        let listed = found(self.hub.api().list().await).during("list the KubeFedClusters")?;
        Ok(listed.unwrap_or_default())
    }

    async fn enable_types(
        &self,
        configs: &[FederatedTypeConfig],
        wrapped: &[Wrapped],
    ) -> Result<()> {
        let used = wrapped.iter().map(|it| it.wrapper.target.qualified_name());
        let mut missing = Vec::new();
        for name in BTreeSet::from_iter(used) {
            match config_named(configs, &name) {
                Some(config) if config.spec.propagation.is_enabled() => {}
                // Somebody turned it off, and turning it on would move every object of the type.
                Some(_) => output::warning(format!(
                    "propagation of {name} is disabled; turn it on with `fedhub enable {name}`"
                )),
                None => missing.push(name),
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        ensure!(
            self.args.enable_type,
            "these types are not enabled: {}; add --enable-type, or run `fedhub enable` first",
            missing.join(", ")
        );
        let request = |name: &String| TypeRequest::named(name, TypeOptions::default());
        let requests = Vec::from_iter(missing.iter().map(request));
        enable(&self.hub, &requests, self.args.dry_run).await
    }

    /// Only for a warning, so a failure to find out counts as no.
    async fn lacks_federated_namespace(&self, configs: &[FederatedTypeConfig]) -> bool {
        let namespace = &self.namespace;
        match configs.iter().find(|it| is_namespace(&it.spec.target_type)) {
            Some(config) if *namespace != self.hub.namespace => {
                let api = self.hub.objects(&config.spec.federated_type, namespace);
                api.exists(namespace).await == Ok(false)
            }
            _ => false,
        }
    }
}

/// How to wrap a type, and the version to read it at: the one that the hub writes, if it is served.
fn wrapper_of(
    type_: &ApiResource,
    catalog: &Catalog,
    configs: &[FederatedTypeConfig],
) -> Result<(Wrapper, ApiResource)> {
    let name = type_.qualified_name();
    if let Some(config) = config_named(configs, &name) {
        let served = catalog.find(&name, Some(&config.spec.target_type.version));
        let served = served.map_or(type_, |served| &served.resource);
        return Ok((Wrapper::enabled(config.spec.clone()), served.clone()));
    }
    let wrapper = Wrapper::conventional(type_.clone());
    let ApiResource { group, kind, .. } = &wrapper.federated;
    for config in configs {
        let taken = &config.spec.federated_type;
        ensure!(
            (&taken.group, &taken.kind) != (group, kind),
            "{kind} stands for {}, not for {name}; first run \
             `fedhub enable {name} --federated-group GROUP`",
            config.name_any()
        );
    }
    Ok((wrapper, type_.clone()))
}
