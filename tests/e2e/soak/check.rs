//! Comparing the members and the statuses with the model.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{MEMBERS, Model};
use crate::harness::*;
use crate::stock::is_labelled;

const WORKLOADS: [&str; 4] = ["staged", "split", "chosen", "moved"];

type Copies = BTreeMap<String, Value>;

#[derive(Default)]
pub struct Checker {
    /// The UID of each copy at the last check, by cluster and name.
    uids: BTreeMap<(String, String), Value>,
}

fn by_name(objects: Vec<Value>) -> Copies {
    let named = objects
        .into_iter()
        .map(|it| (it["metadata"]["name"].as_str().unwrap().to_owned(), it));
    named.collect()
}

fn copies(member: &Kube, kind: &str) -> Copies {
    by_name(member.list(kind).into_iter().filter(is_labelled).collect())
}

impl Checker {
    /// Waits until all is as the model says, and starts afresh from there.
    #[track_caller]
    pub fn settle(&mut self, t: &Test, model: &mut Model) {
        let look = || {
            if model.had_amnesia {
                clear_up_after_amnesia(t, model);
            }
            self.violations(t, model)
        };
        eventually("the fleet to match the model", look, Vec::is_empty);
        model.let_go.clear();
        (model.had_amnesia, model.is_evacuating) = (false, false);
        self.uids.clear();
        for member in t.members() {
            for (name, copy) in copies(member, "ConfigMap")
                .into_iter()
                .chain(copies(member, "Deployment"))
            {
                self.uids.insert(
                    (member.name().to_owned(), name),
                    copy["metadata"]["uid"].clone(),
                );
            }
        }
    }

    pub fn violations(&self, t: &Test, model: &Model) -> Vec<String> {
        let mut found = Vec::new();
        let mut holders: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
        let mut split = 0;
        for (member, cluster) in t.members().into_iter().zip(MEMBERS) {
            let (configs, deployments) =
                (copies(member, "ConfigMap"), copies(member, "Deployment"));
            let mut wanted = BTreeMap::from_iter(
                model
                    .wanted(cluster)
                    .into_iter()
                    .map(|(name, it)| (name, Some(it))),
            );
            wanted.extend([
                ("staged", Some(format!("kiosk:{}", model.version))),
                ("split", None),
            ]);
            wanted.extend((cluster == model.home).then_some(("moved", None)));
            for (name, copy) in configs.iter().chain(&deployments) {
                holders.entry(name.clone()).or_default().insert(cluster);
                let image = &copy["spec"]["template"]["spec"]["containers"][0]["image"];
                let content = copy["data"]["value"].as_str().or(image.as_str());
                let may_have_left = model.let_go.contains(&(cluster, name.clone()))
                    || name == "chosen"
                    || (name == "moved" && model.is_evacuating);
                let earlier = self.uids.get(&(cluster.to_owned(), name.clone()));
                let fault = match wanted.remove(name.as_str()) {
                    _ if !may_have_left
                        && earlier.is_some_and(|uid| *uid != copy["metadata"]["uid"]) =>
                    {
                        "has another UID"
                    }
                    None if name != "chosen" => "should not be there",
                    Some(Some(value)) if content != Some(&value) => "is wrong",
                    _ => continue,
                };
                found.push(format!("{cluster}: {name} {fault}"));
            }
            found.extend(
                wanted
                    .keys()
                    .map(|name| format!("{cluster}: {name} is missing")),
            );
            split += deployments
                .get("split")
                .and_then(|it| it["spec"]["replicas"].as_u64())
                .unwrap_or(0);
        }
        if split != u64::from(model.total) {
            found.push(format!("split has {split} replicas, not {}", model.total));
        }
        if holders
            .get("chosen")
            .is_none_or(|clusters| clusters.len() != 1)
        {
            found.push(format!("chosen is in {:?}", holders.get("chosen")));
        }
        found.extend(untrue_statuses(t, model, &holders));
        found
    }
}

fn untrue_statuses(
    t: &Test,
    model: &Model,
    holders: &BTreeMap<String, BTreeSet<&str>>,
) -> Vec<String> {
    let mut objects = by_name(t.hub.list("FederatedConfigMap"));
    objects.extend(by_name(t.hub.list("FederatedDeployment")));
    let mut found = Vec::new();
    for name in model.config_names().map(String::as_str).chain(WORKLOADS) {
        let object = objects.remove(name).unwrap_or_default();
        let status = &object["status"];
        let entries = status["clusters"].as_array().into_iter().flatten();
        let listed = BTreeSet::from_iter(entries.filter_map(|entry| entry["name"].as_str()));
        let awaited = if listed.is_empty() {
            "Propagation"
        } else {
            "Ready"
        };
        let is_true = |type_| condition(&object, type_)["status"] == "True";
        if listed != holders.get(name).cloned().unwrap_or_default() {
            found.push(format!("the status of {name} lists {listed:?}: {status}"));
        } else if status["observedGeneration"] != object["metadata"]["generation"]
            || !(is_true(awaited) && is_true("Propagation"))
            || status["rollout"]["phase"]
                .as_str()
                .is_some_and(|phase| phase != "Complete")
            || (name == "split" && status["readyReplicas"] != model.total)
        {
            found.push(format!("{name} has not settled: {status}"));
        }
    }
    found.extend(
        objects
            .keys()
            .map(|name| format!("{name} is still on the hub")),
    );
    let plans = t.hub.list("EvacuationPlan").into_iter();
    found.extend(
        plans
            .filter(|plan| plan["status"]["phase"] != "Completed")
            .map(|plan| format!("a plan has not completed: {}", plan["status"])),
    );
    found
}

/// A hub that has lost its record deletes nothing by itself, so a person has to.
fn clear_up_after_amnesia(t: &Test, model: &Model) {
    let mut objects = ["FederatedConfigMap", "FederatedDeployment"]
        .into_iter()
        .flat_map(|kind| t.hub.list(kind));
    let is_held = objects.any(|object| object["status"].to_string().contains("RemovalHeld"));
    for (member, cluster) in t.members().into_iter().zip(MEMBERS) {
        if is_held {
            t.hub.fedhub(&["approve", cluster]).success();
        }
        for name in copies(member, "ConfigMap")
            .keys()
            .filter(|name| !model.exists(name))
        {
            if !t.hub.object("FederatedConfigMap", name).exists() {
                let stray = member.object("ConfigMap", name);
                let _ = member.request("DELETE", &stray.path(), Value::Null);
            }
        }
    }
}
