//! Deployables: one application, with a template for each type of target.
//!
//! [`View::lay_out`] works out what each target should hold. The planner then decides for each of
//! those copies as it does for a federated object's.

mod lookouts;
mod outputs;
mod parts;
mod planning;
mod status;
mod targets;

use std::collections::BTreeSet;
use std::sync::Arc;

use fedhub_api::keys::CONFIG_NAME;
use fedhub_api::operations::{CopyRecord, DeployableSpec, DeployableStatus, DeployerPhase};
use fedhub_plan::{Blueprint, Cluster, Name, ObjectKey, Readiness, Rendering};
use k8s_openapi::api::core::v1::ObjectReference;
use serde::Deserialize;
use serde_json::Value;

pub use self::lookouts::{Lookout, Sighting};
use self::targets::Deployer;
use crate::view::range;
use crate::{Ground, Meta, View, kinds};

/// The name under which the hub's own cluster is a target. No KubeFedCluster can have it.
pub const HUB_CLUSTER: &str = "(hub)";

/// One Deployable.
pub struct Application {
    /// Its metadata.
    pub meta: Meta,
    spec: Result<DeployableSpec, String>,
    /// Its status, which is the record of where its copies may be.
    pub status: DeployableStatus,
    layout: Layout,
}

/// What a Deployable amounts to, given the other objects.
#[derive(Default)]
struct Layout {
    targets: Vec<Target>,
    /// The deployers that should be there and are not, by their key in the status.
    missing: Vec<(String, String)>,
    /// Why there is no placement at all.
    halt: Option<Fault>,
    /// Whether a watch on the hub that it depends on has yet to answer.
    is_early: bool,
    /// Whether the deployers are named in its own spec.
    is_listed: bool,
    /// The rule and the Deployers that it rests on.
    grounds: Vec<ObjectKey>,
    copies: Vec<ObjectKey>,
    lookouts: BTreeSet<Lookout>,
}

struct Target {
    deployer: Deployer,
    workload: Result<Arc<Part>, Fault>,
    dependencies: Vec<Arc<Part>>,
    /// Why the workload has to wait, beside the copies of its dependencies.
    obstacle: Option<Fault>,
    /// `None` while they cannot be seen.
    outputs: Option<Vec<ObjectReference>>,
}

/// One object that a target should hold.
struct Part {
    blueprint: Blueprint,
    output_of: Option<String>,
}

#[derive(Clone, PartialEq)]
struct Fault {
    phase: DeployerPhase,
    reason: String,
    message: String,
}

impl Fault {
    fn failed(reason: impl ToString, message: impl AsRef<str>) -> Self {
        Self {
            phase: DeployerPhase::Failed,
            reason: reason.to_string(),
            message: fedhub_plan::shorten(message.as_ref()),
        }
    }

    fn waiting(reason: impl ToString, message: impl AsRef<str>) -> Self {
        Self {
            phase: DeployerPhase::Unknown,
            ..Self::failed(reason, message)
        }
    }
}

impl Target {
    fn parts(&self) -> impl Iterator<Item = &Arc<Part>> {
        self.workload
            .iter()
            .flat_map(|workload| self.dependencies.iter().chain([workload]))
    }
}

impl Application {
    /// The objects that it wants in some target, or may have left in one.
    pub fn copies(&self) -> &[ObjectKey] {
        &self.layout.copies
    }

    /// The watches that it needs.
    pub fn lookouts(&self) -> &BTreeSet<Lookout> {
        &self.layout.lookouts
    }

    /// Whether the hub's own cluster is a target, or may hold a copy.
    pub fn concerns_hub(&self) -> bool {
        self.clusters().contains(HUB_CLUSTER)
    }

    /// What `copy` should be in `cluster`, if it is wanted there.
    pub fn rendering(&self, copy: &ObjectKey, cluster: &Cluster) -> Option<Arc<Rendering>> {
        self.part(copy, &cluster.name)?
            .blueprint
            .rendering(cluster)
            .ok()
    }

    /// The record of its copies in `cluster`.
    pub fn recorded<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = &'a CopyRecord> {
        let entries = self.status.per_deployer_status.values();
        (entries.filter(move |entry| entry.cluster.as_deref() == Some(cluster)))
            .flat_map(|it| &it.copies)
    }

    fn namespace(&self) -> &str {
        self.meta.namespace.as_deref().unwrap_or_default()
    }

    fn key_of(&self, record: &CopyRecord) -> ObjectKey {
        ObjectKey::new(
            &record.resource.as_str().into(),
            Some(self.namespace()),
            &record.name,
        )
    }

    fn targets_in<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = &'a Target> {
        // They are sorted by cluster.
        let all = &self.layout.targets;
        let first = all.partition_point(|target| &*target.deployer.cluster < cluster);
        all.iter()
            .skip(first)
            .take_while(move |target| &*target.deployer.cluster == cluster)
    }

    fn part<'a>(&'a self, copy: &ObjectKey, cluster: &'a str) -> Option<&'a Arc<Part>> {
        self.targets_in(cluster)
            .flat_map(Target::parts)
            .find(|part| part.blueprint.key() == copy)
    }

    fn clusters(&self) -> BTreeSet<&str> {
        let recorded = self
            .status
            .per_deployer_status
            .values()
            .filter_map(|it| it.cluster.as_deref());
        let targets = self
            .layout
            .targets
            .iter()
            .map(|target| &*target.deployer.cluster);
        targets.chain(recorded).collect()
    }
}

impl View {
    pub(crate) fn read_application(&mut self, key: &ObjectKey) {
        let Some(record) = self
            .records
            .get(key)
            .filter(|_| key.resource == kinds::DEPLOYABLE.resource)
        else {
            return;
        };
        let object: Value = record.parse().unwrap_or_default();
        let application = Application {
            meta: record.meta.clone(),
            // serde's own text could quote a Secret's value.
            spec: Deserialize::deserialize(&object["spec"])
                .map_err(|_| "the spec cannot be read".to_owned()),
            status: Deserialize::deserialize(&object["status"]).unwrap_or_default(),
            layout: self
                .applications
                .remove(key)
                .map(|old| old.layout)
                .unwrap_or_default(),
        };
        self.applications.insert(key.clone(), application);
    }

    /// A Deployable.
    pub fn application(&self, key: &ObjectKey) -> Option<&Application> {
        self.applications.get(key)
    }

    /// The Deployables of one namespace, or of all.
    pub fn applications<'a>(
        &'a self,
        namespace: Option<&'a Name>,
    ) -> impl Iterator<Item = (&'a ObjectKey, &'a Application)> {
        range(&self.applications, &kinds::DEPLOYABLE.resource, namespace)
    }

    /// Works out again what the Deployable `key` wants where.
    pub fn lay_out(&mut self, key: &ObjectKey) {
        let Some(application) = self.application(key) else {
            return;
        };
        let mut layout = Layout::default();
        let deployers = (application
            .spec
            .as_ref()
            .map_err(|cause| Fault::failed("Invalid", cause)))
        .and_then(|spec| Ok((spec, self.deployers(application, spec, &mut layout)?)));
        match deployers {
            Ok((spec, deployers)) => self.furnish(application, spec, deployers, &mut layout),
            Err(fault) => layout.halt = Some(fault),
        }
        let wanted = layout.targets.iter().flat_map(Target::parts);
        let recorded = application
            .status
            .per_deployer_status
            .values()
            .flat_map(|it| &it.copies);
        let copies = (wanted.map(|part| part.blueprint.key().clone()))
            .chain(recorded.map(|record| application.key_of(record)));
        layout.copies = Vec::from_iter(BTreeSet::from_iter(copies));
        (self.applications.entry(key.clone()))
            .and_modify(|application| application.layout = layout);
    }

    /// A member, or the hub's own cluster.
    pub fn target_cluster(&self, name: &str) -> Option<&Cluster> {
        static HUB: std::sync::LazyLock<Cluster> = std::sync::LazyLock::new(|| Cluster {
            readiness: Readiness::Ready,
            ..Cluster::named(HUB_CLUSTER)
        });
        self.fleet
            .get(name)
            .or((name == HUB_CLUSTER).then_some(&HUB))
    }

    /// `application` and the hub objects that govern it in every cluster.
    pub fn application_grounds<'a>(&'a self, application: &'a Application) -> Vec<Ground<'a>> {
        let namespace = (self.federated_namespace(application.namespace()))
            .map(|found| (&found.federated_type.federated, &found.meta));
        let placement = application.layout.grounds.iter().filter_map(|key| {
            let is_rule = key.resource == kinds::PLACEMENT_RULE.resource;
            Some((
                if is_rule {
                    &*kinds::PLACEMENT_RULE
                } else {
                    &*kinds::DEPLOYER
                },
                self.meta(key)?,
            ))
        });
        let types = BTreeSet::from_iter(application.copies().iter().map(|copy| &copy.resource));
        let types = types
            .into_iter()
            .filter_map(|name| self.ground(&kinds::TYPE_CONFIG, name));
        ([(&*kinds::DEPLOYABLE, &application.meta)]
            .into_iter()
            .chain(namespace)
            .chain(placement))
        .chain(types)
        .chain(self.ground(&kinds::CONFIG, CONFIG_NAME))
        .collect()
    }
}
