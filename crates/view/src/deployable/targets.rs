//! A Deployable's placement: which deployers it goes to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fedhub_api::operations::{self, DeployableSpec, PlacementRule, hybrid};
use fedhub_plan::{Cluster, Digest, Name, ObjectKey, Placement};
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{Application, Fault, HUB_CLUSTER, Layout};
use crate::view::range;
use crate::{View, kinds};

/// A member, or a Deployer that stands for one.
pub(super) struct Deployer {
    /// Its key in the status.
    pub key: String,
    pub cluster: Name,
    pub type_: String,
    object: Option<ObjectKey>,
}

/// A deployer, or its key and why there is none.
type Found = Result<Deployer, (String, String)>;

fn text(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

impl View {
    /// The deployers, sorted by cluster. What is missing goes into `layout`.
    pub(super) fn deployers(
        &self,
        application: &Application,
        spec: &DeployableSpec,
        layout: &mut Layout,
    ) -> Result<Vec<Deployer>, Fault> {
        let namespace = application.namespace();
        let placement = spec.placement.clone().unwrap_or_default();
        layout.is_listed = placement.placement_ref.is_none()
            && (placement.deployers.is_some() || placement.deployer_labels.is_none());
        let found = match (
            placement.placement_ref,
            placement.deployers,
            placement.deployer_labels,
        ) {
            (Some(rule), _, _) => self.by_rule(application, &rule, layout)?,
            (None, Some(named), _) => self.by_name(&named, namespace),
            (None, None, Some(selector)) => self.by_labels(selector, namespace)?,
            (None, None, None) => Vec::new(),
        };
        let mut deployers = BTreeMap::new();
        for found in found {
            match found {
                Ok(deployer) => drop(
                    deployers.insert((deployer.cluster.clone(), deployer.key.clone()), deployer),
                ),
                Err(missing) => layout.missing.push(missing),
            }
        }
        // A selector does not say which Deployers it has lost; the record does.
        let recorded = application.status.per_deployer_status.iter();
        for (key, entry) in recorded.filter(|(_, it)| !layout.is_listed && !it.copies.is_empty()) {
            let (namespace, name) = key.split_once('/').unwrap_or_default();
            let is_member =
                *namespace == *self.system_namespace && entry.cluster.as_deref() == Some(name);
            if !is_member && let Err(missing) = self.deployer(namespace, name) {
                layout.missing.push(missing);
            }
        }
        layout.grounds.extend(
            deployers
                .values()
                .filter_map(|deployer| deployer.object.clone()),
        );
        Ok(deployers.into_values().collect())
    }

    fn by_name(&self, references: &[ObjectReference], namespace: &str) -> Vec<Found> {
        let found = references.iter().map(|reference| {
            let (name, given) = (
                text(&reference.name).unwrap_or_default(),
                text(&reference.namespace),
            );
            let deployer = || self.deployer(given.unwrap_or(namespace), name);
            let exists = |namespace| {
                self.meta(&ObjectKey::new(
                    &kinds::DEPLOYER.resource,
                    Some(namespace),
                    name,
                ))
                .is_some()
            };
            match (text(&reference.kind), given) {
                (Some("KubeFedCluster" | "ManagedCluster"), _) => self.member(name),
                (Some("Deployer"), _) => deployer(),
                (Some(kind), _) => Err((
                    format!("{}/{name}", given.unwrap_or(namespace)),
                    format!("a deployer is a KubeFedCluster or a Deployer, not a {kind}"),
                )),
                (None, None) if self.fleet.contains_key(name) => self.member(name),
                (None, None) if !exists(namespace) => (deployer()).map_err(|(key, _)| {
                    (
                        key,
                        format!("there is no KubeFedCluster or Deployer named {name:?}"),
                    )
                }),
                (None, Some(given)) if *given == *self.system_namespace && !exists(given) => {
                    self.member(name)
                }
                (None, _) => deployer(),
            }
        });
        found.collect()
    }

    /// Another tenant's Deployers are not matched, or their labels could draw the application away.
    fn by_labels(&self, selector: LabelSelector, namespace: &str) -> Result<Vec<Found>, Fault> {
        let selector = Placement::matching(selector).map_err(|cause| {
            Fault::failed(
                "InvalidPlacement",
                format!("the selector is invalid: {cause}"),
            )
        })?;
        let members = self
            .fleet
            .values()
            .filter(|it| selector.choose(it).is_selected());
        let mut found = Vec::from_iter(members.map(|member| self.member(&member.name)));
        for namespace in &BTreeSet::from([namespace.into(), self.system_namespace.clone()]) {
            for (key, record) in range(&self.records, &kinds::DEPLOYER.resource, Some(namespace)) {
                let labelled = Cluster {
                    labels: record.meta.labels.clone(),
                    ..Cluster::named(&key.name)
                };
                let is_selected = selector.choose(&labelled).is_selected();
                found.extend(is_selected.then(|| self.deployer(namespace, &key.name)));
            }
        }
        Ok(found)
    }

    /// A rule's own decisions count if something has written them; otherwise the hub decides.
    fn by_rule(
        &self,
        application: &Application,
        reference: &ObjectReference,
        layout: &mut Layout,
    ) -> Result<Vec<Found>, Fault> {
        let namespace = text(&reference.namespace).unwrap_or(application.namespace());
        let name = text(&reference.name).unwrap_or_default();
        let key = ObjectKey::new(&kinds::PLACEMENT_RULE.resource, Some(namespace), name);
        let rule = self
            .records
            .get(&key)
            .and_then(|record| record.parse::<PlacementRule>().ok());
        let missing = format!("there is no PlacementRule {namespace}/{name}; any copies stay");
        let PlacementRule { spec, status, .. } =
            rule.ok_or_else(|| Fault::failed("PlacementRuleNotFound", missing))?;
        layout.grounds.push(key);
        if let Some(decisions) = status.and_then(|status| status.decisions) {
            return Ok(self.by_name(&decisions, namespace));
        }
        if !spec.advisors.is_empty() || spec == Default::default() {
            let message = format!("PlacementRule {namespace}/{name} has no status.decisions yet");
            return Err(Fault::waiting("AwaitingDecisions", message));
        }
        let mut found = match spec.targets.is_empty() {
            true => self.by_labels(spec.target_labels.unwrap_or_default(), namespace)?,
            false => self.by_name(&spec.targets, namespace),
        };
        let wanted = text(&spec.deployer_type);
        found.retain(|it| {
            it.as_ref()
                .map_or(true, |it| wanted.is_none_or(|type_| type_ == it.type_))
        });
        if let Some(count) = spec.replicas {
            // Those that have it keep it, and one that is missing keeps its place.
            let (key, meta) = (
                |it: &Found| {
                    it.as_ref()
                        .map_or_else(|it| it.0.clone(), |it| it.key.clone())
                },
                &application.meta,
            );
            let has_it = |it: &Found| {
                application
                    .status
                    .per_deployer_status
                    .get(&key(it))
                    .is_some_and(|it| !it.copies.is_empty())
            };
            let is_usable = |it: &Found| {
                it.as_ref()
                    .is_ok_and(|it| self.namespace_admits(application, &it.cluster))
            };
            found.sort_by_cached_key(|it| {
                (
                    Reverse(has_it(it)),
                    Reverse(is_usable(it)),
                    Digest::of(&(&meta.name, key(it))).short(),
                )
            });
            found.truncate(count.try_into().unwrap_or(0));
        }
        Ok(found)
    }

    fn namespace_admits(&self, application: &Application, cluster: &str) -> bool {
        let namespace = self
            .federated_namespace(application.namespace())
            .zip(self.fleet.get(cluster));
        namespace.is_none_or(|(namespace, cluster)| {
            cluster.taints.is_empty()
                && namespace
                    .blueprint
                    .placement()
                    .is_ok_and(|it| it.choose(cluster).is_selected())
        })
    }

    fn member(&self, name: &str) -> Found {
        let key = format!("{}/{name}", self.system_namespace);
        let Some(cluster) = self.fleet.get(name) else {
            return Err((key, format!("there is no KubeFedCluster named {name:?}")));
        };
        let type_ = cluster
            .labels
            .get(hybrid::DEPLOYER_TYPE_LABEL)
            .filter(|it| !it.is_empty());
        Ok(Deployer {
            key,
            cluster: cluster.name.clone(),
            type_: type_
                .map_or(hybrid::DEFAULT_TYPE, String::as_str)
                .to_owned(),
            object: None,
        })
    }

    fn deployer(&self, namespace: &str, name: &str) -> Found {
        let (key, object) = (
            format!("{namespace}/{name}"),
            ObjectKey::new(&kinds::DEPLOYER.resource, Some(namespace), name),
        );
        let stored = self
            .records
            .get(&object)
            .and_then(|it| it.parse::<operations::Deployer>().ok());
        let Some(operations::Deployer { spec, .. }) = stored else {
            return Err((key, format!("there is no Deployer {namespace}/{name}")));
        };
        let cluster = match text(&spec.cluster) {
            Some(member) => {
                self.member(member)
                    .map_err(|(_, cause)| (key.clone(), cause))?
                    .cluster
            }
            None if *namespace == *self.system_namespace => HUB_CLUSTER.into(),
            None => {
                let cause = format!(
                    "it has no spec.cluster, and only a Deployer in {} may stand for the hub",
                    self.system_namespace
                );
                return Err((key, cause));
            }
        };
        Ok(Deployer {
            key,
            cluster,
            type_: Some(spec.type_)
                .filter(|it| !it.is_empty())
                .unwrap_or(hybrid::DEFAULT_TYPE.to_owned()),
            object: Some(object),
        })
    }
}
