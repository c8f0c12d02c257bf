//! Depending on another Deployable: its health, its outputs, and cycles.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fedhub_api::federated::READY;
use fedhub_api::operations::{DeployerPhase, hybrid};
use fedhub_plan::{Kind, Name, ObjectKey};
use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::Value;

use super::parts::{Supplies, copy_of, text};
use super::{Application, Fault, Layout, Lookout};
use crate::{View, kinds};

impl View {
    pub(super) fn supply_outputs<'a>(
        &'a self,
        application: &Application,
        name: &str,
        supplies: &mut Supplies<'a>,
        layout: &mut Layout,
    ) -> Result<(), Fault> {
        if let Some(cycle) = self.cycle(application, name) {
            return Err(Fault::failed(
                "DependencyCycle",
                format!("the dependencies form a cycle: {cycle}"),
            ));
        }
        let missing = || {
            Fault::failed(
                "DependencyNotFound",
                format!("there is no Deployable {name:?} in this namespace"),
            )
        };
        let upstream = self.sibling(application, name).ok_or_else(missing)?;
        let mut unseen = None;
        let entries = upstream
            .status
            .per_deployer_status
            .values()
            .filter(|it| it.phase == DeployerPhase::Deployed);
        for cluster in BTreeSet::from_iter(entries.filter_map(|entry| entry.cluster.as_deref())) {
            match self.outputs(upstream, &cluster.into(), layout) {
                Ok(outputs) => {
                    supplies
                        .outputs
                        .extend(outputs.into_iter().map(|(kind, output)| {
                            (cluster, copy_of(application, kind, output, Some(name)))
                        }))
                }
                Err(cause) => {
                    unseen = Some(format!(
                        "cannot see the outputs of Deployable {name:?} in {cluster}: {cause}"
                    ))
                }
            }
        }
        let ready = upstream
            .status
            .conditions
            .iter()
            .find(|condition| condition.type_ == READY);
        let is_healthy = !upstream.meta.is_deleting()
            && ready.is_some_and(|it| {
                it.status == "True" && it.observed_generation == Some(upstream.meta.generation)
            });
        let wait = (!is_healthy).then(|| format!("waiting for Deployable {name:?} to be healthy"));
        wait.or(unseen).map_or(Ok(()), |message| {
            Err(Fault::waiting("WaitingForDependency", message))
        })
    }

    fn sibling(&self, application: &Application, name: &str) -> Option<&Application> {
        self.application(&ObjectKey::new(
            &kinds::DEPLOYABLE.resource,
            Some(application.namespace()),
            name,
        ))
    }

    /// The way from `application` through `first` back to itself, if there is one.
    fn cycle(&self, application: &Application, first: &str) -> Option<String> {
        let own = &*application.meta.name;
        let mut reached_from = HashMap::from([(first, own)]);
        let mut open = vec![first];
        while let Some(name) = open.pop().filter(|_| !reached_from.contains_key(own)) {
            let spec = self
                .sibling(application, name)
                .and_then(|it| it.spec.as_ref().ok());
            let upstream = spec
                .iter()
                .flat_map(|spec| &spec.dependencies)
                .filter(|it| names_a_deployable(it));
            for next in upstream.filter_map(|reference| reference.name.as_deref()) {
                reached_from.entry(next).or_insert_with(|| {
                    open.push(next);
                    name
                });
            }
        }
        let back = std::iter::successors(reached_from.get(own), |it| {
            reached_from.get(*it).filter(|_| **it != own)
        });
        let mut names = Vec::from_iter(back.copied());
        names.reverse();
        (!names.is_empty()).then(|| format!("{} -> {own}", names.join(" -> ")))
    }

    /// The outputs of `producer` in one cluster, or why they cannot be seen yet.
    pub(super) fn outputs(
        &self,
        producer: &Application,
        cluster: &Name,
        layout: &mut Layout,
    ) -> Result<Vec<(&Arc<Kind>, &Value)>, String> {
        let (mut outputs, mut unseen) = (Vec::new(), None);
        for found in self
            .types()
            .filter(|found| found.idle.is_none() && found.target.namespaced)
        {
            let lookout = Lookout::Outputs {
                cluster: cluster.clone(),
                resource: found.target.resource.clone(),
            };
            match self
                .sightings
                .get(&lookout)
                .and_then(|it| Some((it.state.as_ref()?, &it.objects)))
            {
                None => unseen = Some("the cluster has yet to answer".to_owned()),
                Some((Err(cause), _)) => unseen = Some(cause.clone()),
                Some((Ok(()), objects)) => {
                    let namespace = producer.namespace();
                    let objects = objects.range((namespace.to_owned(), String::new())..);
                    let objects = objects
                        .take_while(|((found, _), _)| found == namespace)
                        .map(|(_, it)| it);
                    let own = objects.filter(|it| {
                        it["metadata"]["labels"][hybrid::OUTPUT_OF_LABEL] == *producer.meta.name
                    });
                    // What a controller made of an output, such as a Deployment's ReplicaSet, inherits its labels.
                    outputs.extend(
                        own.filter(|it| !is_made_from_output(it))
                            .map(|object| (&found.target, object)),
                    );
                }
            }
            layout.lookouts.insert(lookout);
        }
        unseen.map_or(Ok(outputs), Err)
    }
}

pub(super) fn names_a_deployable(reference: &ObjectReference) -> bool {
    let group = reference
        .api_version
        .as_deref()
        .and_then(|it| it.split_once('/'));
    reference.kind.as_deref() == Some(&kinds::DEPLOYABLE.kind)
        && group.is_none_or(|(group, _)| group == kinds::DEPLOYABLE.group)
}

fn is_made_from_output(object: &Value) -> bool {
    let mut owners = object["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten();
    owners.any(|owner| {
        ["Deployment", "CronJob", "Service"].contains(&text(&owner["kind"]))
            && owner["controller"] == true
    }) && object["data"].is_null()
}

pub(super) fn reference_to(kind: &Kind, object: &Value) -> ObjectReference {
    let field = |name| Some(text(&object["metadata"][name]).to_owned());
    ObjectReference {
        api_version: Some(kind.api_version()),
        kind: Some(kind.kind.clone()),
        namespace: field("namespace"),
        name: field("name"),
        ..ObjectReference::default()
    }
}
