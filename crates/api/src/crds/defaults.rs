use k8s_openapi::Resource;
use k8s_openapi::api::{apps, batch, core, networking, rbac};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use super::{FederatedOptions, federated};
use crate::Scope::{self, Cluster, Namespaced};
use crate::{ApiResource, FederatedTypeConfig, FederatedTypeConfigSpec};

/// A type that every new hub can federate.
#[derive(Clone, Debug, PartialEq)]
pub struct DefaultType {
    spec: FederatedTypeConfigSpec,
    options: FederatedOptions,
}

/// The types that every new hub can federate, sorted by name.
pub fn default_types() -> Vec<DefaultType> {
    vec![
        DefaultType::of::<rbac::v1::ClusterRole>(Cluster, None),
        DefaultType::of::<core::v1::ConfigMap>(Namespaced, Some("fcm")),
        DefaultType::of::<apps::v1::Deployment>(Namespaced, Some("fdeploy")).scalable(),
        DefaultType::of::<networking::v1::Ingress>(Namespaced, Some("fing")),
        DefaultType::of::<batch::v1::Job>(Namespaced, None),
        DefaultType::of::<core::v1::Namespace>(Cluster, Some("fns")).kept_in_a_namespace(),
        DefaultType::of::<apps::v1::ReplicaSet>(Namespaced, Some("frs")).scalable(),
        DefaultType::of::<core::v1::Secret>(Namespaced, None),
        DefaultType::of::<core::v1::ServiceAccount>(Namespaced, Some("fsa")),
        DefaultType::of::<core::v1::Service>(Namespaced, Some("fsvc")),
    ]
}

impl DefaultType {
    /// Its FederatedTypeConfig, for the hub in `namespace`.
    pub fn type_config(&self, namespace: &str) -> FederatedTypeConfig {
        let name = self.spec.target_type.qualified_name();
        let mut config = FederatedTypeConfig::new(&name, self.spec.clone());
        config.metadata.namespace = Some(namespace.to_owned());
        config
    }

    /// The CRD of its federated kind.
    pub fn crd(&self) -> CustomResourceDefinition {
        federated(&self.spec, &self.options)
    }

    fn of<K: Resource>(scope: Scope, short_name: Option<&str>) -> Self {
        let plural = K::URL_PATH_SEGMENT;
        Self {
            spec: FederatedTypeConfigSpec {
                target_type: ApiResource::new(K::GROUP, K::VERSION, K::KIND, plural, scope),
                federated_type: ApiResource::new(
                    "types.kubefed.io",
                    "v1beta1",
                    &format!("Federated{}", K::KIND),
                    &format!("federated{plural}"),
                    scope,
                ),
                ..Default::default()
            },
            options: FederatedOptions {
                short_names: short_name.into_iter().map(str::to_owned).collect(),
                retain_replicas: false,
            },
        }
    }

    fn scalable(mut self) -> Self {
        self.options.retain_replicas = true;
        self
    }

    fn kept_in_a_namespace(mut self) -> Self {
        self.spec.federated_type.scope = Namespaced;
        self
    }
}
