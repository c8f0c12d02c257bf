//! What each of a Deployable's targets should hold: its template, its dependencies, others' outputs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fedhub_api::keys::SOURCE_LABEL;
use fedhub_api::operations::{DeployableSpec, DeployerPhase, hybrid};
use fedhub_plan::{Blueprint, Kind, ObjectKey, SourceSecret};
use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::{Map, Value, json};

use super::outputs::{names_a_deployable, reference_to};
use super::targets::Deployer;
use super::{Application, Fault, HUB_CLUSTER, Layout, Lookout, Part, Target};
use crate::View;

const LONGEST_LABEL: usize = 63;

/// The dependencies, which are the same for every target but for outputs that a cluster has itself.
#[derive(Default)]
pub(super) struct Supplies<'a> {
    from_hub: Vec<Arc<Part>>,
    /// With the cluster that each was seen in.
    pub outputs: Vec<(&'a str, Arc<Part>)>,
    obstacles: Vec<Fault>,
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl View {
    pub(super) fn furnish(
        &self,
        application: &Application,
        spec: &DeployableSpec,
        deployers: Vec<Deployer>,
        layout: &mut Layout,
    ) {
        let mut supplies = Supplies::default();
        for reference in &spec.dependencies {
            let supplied = self.supply(application, reference, &mut supplies, layout);
            supplies.obstacles.extend(supplied.err());
        }
        let obstacle = supplies
            .obstacles
            .iter()
            .min_by_key(|it| it.phase != DeployerPhase::Failed);
        let mut workloads = HashMap::new();
        for deployer in deployers {
            let made = || self.workload(application, spec, &deployer.type_);
            let mut workload = workloads
                .entry(deployer.type_.clone())
                .or_insert_with(made)
                .clone();
            let neighbours = layout
                .targets
                .iter()
                .rev()
                .take_while(|it| it.deployer.cluster == deployer.cluster);
            let mut taken =
                neighbours.filter_map(|it| Some((&it.deployer.key, it.workload.as_ref().ok()?)));
            if let Ok(own) = &workload
                && let Some((other, _)) = taken.find(|(_, it)| {
                    it.blueprint.key() == own.blueprint.key() && !Arc::ptr_eq(it, own)
                })
            {
                let message = format!(
                    "the deployer {other} puts another object of this name in the same cluster"
                );
                workload = Err(Fault::failed("Conflict", message));
            }
            let from_hub = supplies
                .from_hub
                .iter()
                .filter(|_| *deployer.cluster != *HUB_CLUSTER);
            let outputs = |own: bool| {
                let seen = supplies.outputs.iter();
                Vec::from_iter(
                    seen.filter(|(cluster, _)| (**cluster == *deployer.cluster) == own)
                        .map(|(_, part)| part),
                )
            };
            // Of several with one name the first counts, so a cluster keeps its own output.
            let mut dependencies = BTreeMap::new();
            for part in outputs(true)
                .into_iter()
                .chain(from_hub)
                .chain(outputs(false))
            {
                dependencies
                    .entry(part.blueprint.key())
                    .or_insert(part.clone());
            }
            if let Ok(own) = &workload {
                dependencies.remove(own.blueprint.key());
            }
            let outputs = self.outputs(application, &deployer.cluster, layout);
            layout.targets.push(Target {
                workload,
                dependencies: dependencies.into_values().collect(),
                obstacle: obstacle.cloned(),
                outputs: outputs.ok().map(|all| {
                    all.iter()
                        .map(|(kind, it)| reference_to(kind, it))
                        .collect()
                }),
                deployer,
            });
        }
    }

    fn workload(
        &self,
        application: &Application,
        spec: &DeployableSpec,
        type_: &str,
    ) -> Result<Arc<Part>, Fault> {
        let mut templates = spec.hybridtemplates.iter().filter(|template| {
            template
                .deployer_type
                .as_deref()
                .filter(|it| !it.is_empty())
                .unwrap_or(hybrid::DEFAULT_TYPE)
                == type_
        });
        let none = || {
            Fault::failed(
                "NoTemplate",
                format!("no template has the deployerType {type_:?}"),
            )
        };
        let template = &templates.next_back().ok_or_else(none)?.template;
        let metadata = &template["metadata"];
        let name = Some(text(&metadata["name"])).filter(|name| !name.is_empty());
        let name = name.unwrap_or(&application.meta.name);
        let (kind, key) = self.vet(
            application,
            text(&template["apiVersion"]),
            text(&template["kind"]),
            text(&metadata["namespace"]),
            name,
        )?;
        Ok(Arc::new(Part {
            blueprint: blueprint(application, kind, key, template.clone()),
            output_of: None,
        }))
    }

    /// The hub lends nobody its rights: only enabled, namespaced types, and the Deployable's namespace.
    fn vet(
        &self,
        application: &Application,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<(&Arc<Kind>, ObjectKey), Fault> {
        let own = application.namespace();
        let group = Some(api_version)
            .filter(|it| !it.is_empty())
            .map(|it| it.split_once('/').unwrap_or_default().0);
        let mut enabled = self
            .types()
            .filter(|found| found.idle.is_none())
            .map(|found| &found.target);
        match enabled.find(|it| it.kind == kind && group.is_none_or(|group| group == it.group)) {
            _ if kind.is_empty() => Err(Fault::failed(
                "Invalid",
                "a template or a dependency has no kind",
            )),
            None => Err(Fault::failed(
                "TypeNotEnabled",
                format!("the type {kind} is not enabled; see `fedhub enable`"),
            )),
            Some(found) if !found.namespaced => Err(Fault::failed(
                "ClusterScoped",
                format!("{kind} is not a namespaced type"),
            )),
            Some(_) if !namespace.is_empty() && namespace != own => {
                Err(other_namespace(kind, namespace, name))
            }
            Some(_)
                if name.is_empty() || name.contains(['/', '%']) || [".", ".."].contains(&name) =>
            {
                Err(Fault::failed(
                    "Invalid",
                    format!("{name:?} cannot be the name of a {kind}"),
                ))
            }
            Some(found) => Ok((found, ObjectKey::new(&found.resource, Some(own), name))),
        }
    }

    fn supply<'a>(
        &'a self,
        application: &Application,
        reference: &ObjectReference,
        supplies: &mut Supplies<'a>,
        layout: &mut Layout,
    ) -> Result<(), Fault> {
        let [api_version, kind, namespace, name] = [
            &reference.api_version,
            &reference.kind,
            &reference.namespace,
            &reference.name,
        ]
        .map(|field| field.as_deref().unwrap_or_default());
        if names_a_deployable(reference) {
            if !namespace.is_empty() && namespace != application.namespace() {
                return Err(other_namespace(kind, namespace, name));
            }
            return self.supply_outputs(application, name, supplies, layout);
        }
        let (target, key) = self.vet(application, api_version, kind, namespace, name)?;
        let lookout = Lookout::Dependency(key.clone());
        let sighting = self.sightings.get(&lookout);
        layout.lookouts.insert(lookout);
        let state = sighting.and_then(|sighting| sighting.state.as_ref());
        layout.is_early |= state.is_none();
        if let Some(Err(cause)) = state {
            return Err(Fault::failed(
                "DependencyUnreadable",
                format!("cannot read {kind} {name:?} on the hub: {cause}"),
            ));
        }
        let source = sighting.and_then(|it| {
            it.objects
                .get(&(application.namespace().to_owned(), name.to_owned()))
        });
        let source = source.ok_or_else(|| {
            let label = if target.is_secret() {
                format!(" with the label {SOURCE_LABEL}=true")
            } else {
                String::new()
            };
            Fault::failed(
                "DependencyNotFound",
                format!("the hub has no {kind} {name:?}{label} in this namespace"),
            )
        })?;
        supplies
            .from_hub
            .push(copy_of(application, target, source, None));
        Ok(())
    }
}

fn other_namespace(kind: &str, namespace: &str, name: &str) -> Fault {
    let message = format!(
        "{kind} {name:?} is in the namespace {namespace:?}, and a Deployable may use only its own"
    );
    Fault::failed("OtherNamespace", message)
}

/// The part that copies `source`. It never writes to `source` itself.
pub(super) fn copy_of(
    application: &Application,
    kind: &Arc<Kind>,
    source: &Value,
    output_of: Option<&str>,
) -> Arc<Part> {
    let key = ObjectKey::new(
        &kind.resource,
        Some(application.namespace()),
        text(&source["metadata"]["name"]),
    );
    let mut template = Value::Object(fedhub_plan::template_of(source, &kind.group, &kind.kind).0);
    let origin = format!("{}/{}", application.namespace(), key.name);
    // With that label, the copy would be an output in turn.
    let metadata = json!({
        "labels": {hybrid::OUTPUT_OF_LABEL: null},
        "annotations": {hybrid::OUTPUT_OF_LABEL: null, hybrid::DEPENDENCY_FROM_ANNOTATION: origin},
    });
    json_patch::merge(&mut template, &json!({"metadata": metadata}));
    let mut blueprint = blueprint(application, kind, key, template);
    blueprint.set_source(Ok(SourceSecret {
        uid: text(&source["metadata"]["uid"]).into(),
        type_: Value::Null,
        data: Map::new(),
    }));
    Arc::new(Part {
        blueprint,
        output_of: output_of.map(str::to_owned),
    })
}

pub(super) fn blueprint(
    application: &Application,
    kind: &Arc<Kind>,
    key: ObjectKey,
    mut template: Value,
) -> Blueprint {
    let name = &application.meta.name;
    let label = String::from_iter(name.chars().take(LONGEST_LABEL));
    let marks = json!({
        "labels": {hybrid::HOSTING: label.trim_end_matches(['-', '.']), hybrid::CONTROLLED_BY_LABEL: hybrid::CONTROLLER},
        "annotations": {hybrid::HOSTING: format!("{}/{name}", application.namespace())},
    });
    json_patch::merge(&mut template, &json!({"metadata": marks}));
    let spec = serde_json::value::to_raw_value(&json!({"template": template, "adopt": false}));
    Blueprint::new(kind, key, spec.ok().as_deref())
}
