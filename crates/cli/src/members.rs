//! The members that the user can look into, and a client for each.
//!
//! Whoever may read the hub's credentials connects to members with those. Anyone else goes through
//! the gateway, as does everyone for a member that has an agent.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use fedhub_api::{GoDuration, KubeFedCluster};
use fedhub_client::api::{self, Object};
use fedhub_client::gateway::{Gateway, MEMBERS};
use fedhub_client::{ApiError, Client, PluginPolicy};
use fedhub_core::json::{items, text};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::flags::Plugins;
use crate::gateway;
use crate::hub::Hub;
use crate::membership::installation::{is_tunnelled, secret_name, vet};
use crate::membership::item::Item;
use crate::membership::remote::Remote;
use crate::request::{During, status_code};

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

pub struct Members {
    pub hub: Hub,
    /// How long each member has to answer.
    pub timeout: Duration,
    plugins: PluginPolicy,
    namespace: Option<String>,
    known: Known,
}

/// The members, and on whose word.
enum Known {
    /// The KubeFedClusters, for a user of the hub's credentials.
    Registered(Vec<Item>),
    /// The gateway's list of all.
    Proxied(Vec<String>),
    /// The gateway's list of those in which the namespace is placed.
    Placed(Vec<String>),
}

impl Members {
    /// `namespace` is the one that will be read, or `None` for all.
    pub async fn connect(
        connection: &Connection,
        plugins: &Plugins,
        namespace: Option<&str>,
        timeout: GoDuration,
    ) -> Result<Self> {
        let hub = connection.hub_unchecked().await?;
        Ok(Self {
            known: find(&hub, namespace).await?,
            hub,
            timeout: timeout.get(),
            plugins: plugins.policy(),
            namespace: namespace.map(str::to_owned),
        })
    }

    /// The names of those that are `asked` for, or of all if none is.
    pub fn select(&self, asked: &[String]) -> Result<Vec<&str>> {
        let mut names: Vec<_> = match &self.known {
            Known::Registered(clusters) => clusters.iter().map(Item::name).collect(),
            Known::Proxied(names) | Known::Placed(names) => names.iter().map(|it| &**it).collect(),
        };
        let unknown = asked.iter().find(|it| !names.contains(&it.as_str()));
        match (unknown, &self.known, &self.namespace) {
            (Some(name), Known::Placed(_), Some(namespace)) => bail!(
                "namespace {namespace} is not placed in a member named {name:?}; choose from {}",
                names.join(", ")
            ),
            (Some(name), ..) => return Err(self.hub.unknown_cluster(name)),
            _ => {}
        }
        names.retain(|name| asked.is_empty() || asked.iter().any(|it| it == name));
        Ok(names)
    }

    /// The error for an object that was not found in the members that were `asked` for.
    pub fn absent(
        &self,
        asked: &[String],
        type_name: &str,
        name: &str,
        is_config_map: bool,
    ) -> anyhow::Error {
        let advice = match asked {
            [] => "check the name and -n".to_owned(),
            _ => format!("check --cluster {}, the name and -n", asked.join(",")),
        };
        if is_config_map && matches!(self.known, Known::Placed(_)) {
            return anyhow!(
                "no member that answered shows you {type_name} {name:?}: a viewer sees only the \
                 hub's ConfigMaps, and not a member's own; {advice}"
            );
        }
        anyhow!("no member that answered has {type_name} {name:?}; {advice}")
    }

    pub async fn client(&self, name: &str) -> Result<Client> {
        if let Known::Registered(clusters) = &self.known
            && let Some(cluster) = clusters.iter().find(|it| it.name() == name)
            && !is_tunnelled(cluster)
        {
            let (remote, within) = (Remote::hub(&self.hub, false), Some(&*self.hub.namespace));
            let secret = match secret_name(cluster) {
                Some(secret) => remote.get::<Secret>(within, secret).await?,
                None => None,
            };
            return Ok(Client::checked(&vet(cluster, secret.as_ref(), &self.plugins)?).await?);
        }
        let group = Gateway::of(&self.hub.namespace).group();
        let proxy = json!({
            "verb": "get", "group": group, "resource": MEMBERS, "subresource": "proxy", "name": name,
        });
        let has_proxy = allows(&self.hub, proxy).await?;
        let view_of = self.namespace.as_deref().filter(|_| !has_proxy);
        Ok(gateway::enter(&self.hub, name, view_of).await?)
    }
}

async fn find(hub: &Hub, namespace: Option<&str>) -> Result<Known> {
    let (remote, gateway) = (Remote::hub(hub, false), Gateway::of(&hub.namespace));
    let registered = remote.list(KubeFedCluster::resource(), Some(&hub.namespace), "");
    let registered = match registered.await {
        Err(error) if status_code(&error) != Some(403) => return Err(error),
        listed => listed,
    };
    let credentials = json!({"verb": "get", "resource": "secrets", "namespace": hub.namespace});
    if (registered.is_ok() && allows(hub, credentials).await?) || !gateway::exists(hub).await {
        let clusters = registered.map_err(|error| {
            anyhow!(
                "{error}, or have the hub's gateway turned on, which does not need this \
                 permission"
            )
        })?;
        if clusters.is_empty() {
            hub.installed_scope().await?;
        }
        return Ok(Known::Registered(clusters));
    }
    let list = async |view_of| {
        let list: Value = api::decode(&hub.client.get(&gateway.members(view_of)).await?)?;
        let names = items(&list["items"]).map(|it| text(&it["metadata"]["name"]).to_owned());
        Ok::<_, ApiError>(Vec::from_iter(names))
    };
    match list(None).await {
        Err(error) if error.code() == Some(403) => {}
        all => return all.map(Known::Proxied).during("list the members"),
    }
    let Some(namespace) = namespace else {
        bail!("you may look into members only one namespace at a time; name one with -n");
    };
    let action = format!("list the members of namespace {namespace}");
    let placed = match list(Some(namespace)).await {
        Err(ApiError::Refused(refusal)) if refusal.code == 403 => bail!(
            "cannot {action}: {}; check -n, or ask for the ClusterRole {} in that namespace",
            refusal.message.trim(),
            gateway::role_name(&hub.namespace, "view")
        ),
        listed => listed.during(action)?,
    };
    if placed.is_empty() {
        bail!("namespace {namespace} is placed in no member; check -n, and its FederatedNamespace");
    }
    Ok(Known::Placed(placed))
}

async fn allows(hub: &Hub, attributes: Value) -> Result<bool> {
    let review = json!({"spec": {"resourceAttributes": attributes}});
    let remote = Remote::hub(hub, false);
    let answer = remote.ask(REVIEWS, &review, "review your rights").await?;
    Ok(answer["status"]["allowed"] == true)
}
