//! Comparing the members and the statuses with the model.

use std::collections::{BTreeMap, BTreeSet};

use super::manifests::WORKLOADS;
use super::model::{MEMBERS, Model, Round};
use crate::harness::*;
use crate::stock::is_labelled;

/// Objects by name.
type Named = BTreeMap<String, Value>;
/// All that the test's namespace holds in each member.
type Holdings = BTreeMap<String, Named>;

/// What the last check saw, and the requests since then.
pub struct Checker {
    earlier: Holdings,
    audits: [Audit; 3],
}

fn list(cluster: &Kube, kinds: [&str; 2]) -> Named {
    let named = |it: Value| (it["metadata"]["name"].as_str().unwrap().to_owned(), it);
    kinds
        .iter()
        .flat_map(|kind| cluster.list(kind))
        .map(named)
        .collect()
}

fn federated(t: &Test) -> Named {
    list(&t.hub, ["FederatedConfigMap", "FederatedDeployment"])
}

fn holdings(t: &Test) -> Holdings {
    let held = |member: &Kube| {
        let mut copies = list(member, ["ConfigMap", "Deployment"]);
        copies.remove("kube-root-ca.crt");
        (member.name().to_owned(), copies)
    };
    t.members().map(held).into()
}

impl Checker {
    pub fn new(t: &Test) -> Self {
        Self {
            earlier: holdings(t),
            audits: t.members().map(Kube::audit),
        }
    }

    /// Waits until all is as the model says, and starts afresh from there.
    #[track_caller]
    pub fn settle(&mut self, t: &Test, model: &mut Model) {
        let deleted = self.wrong_deletions(model);
        assert!(deleted.is_empty(), "{deleted:#?}");
        let look = || {
            clear_up(t, model);
            self.violations(t, model)
        };
        eventually("the fleet to match the model", look, Vec::is_empty);
        let deleted = self.wrong_deletions(model);
        assert!(deleted.is_empty(), "{deleted:#?}");
        (*self, model.round) = (Self::new(t), Round::default());
    }

    /// Even a request that failed, or whose copy came and went between two checks.
    fn wrong_deletions(&self, model: &Model) -> Vec<String> {
        let mut found = Vec::new();
        for (cluster, audit) in MEMBERS.into_iter().zip(&self.audits) {
            let names = audit.deletions().into_iter().map(|request| request.name);
            let wrong = names.filter(|name| !model.round.may_delete(cluster, name));
            found.extend(wrong.map(|name| format!("{cluster}: the hub deleted {name}")));
        }
        found
    }

    pub fn violations(&self, t: &Test, model: &Model) -> Vec<String> {
        let held = holdings(t);
        let mut found = Vec::new();
        for (cluster, copies) in &held {
            let faults = self.wrong_copies(cluster, copies, model);
            found.extend(faults.iter().map(|fault| format!("{cluster}: {fault}")));
            if condition(&t.cluster(cluster).get(), "Ready")["status"] != "True" {
                found.push(format!("{cluster} is not reported as ready"));
            }
        }
        let split = sum(&held, "split", "/spec/replicas");
        if split != u64::from(model.total) {
            found.push(format!("split has {split} replicas, not {}", model.total));
        }
        if holders(&held, "chosen").len() != 1 {
            found.push(format!("chosen is in {:?}", holders(&held, "chosen")));
        }
        found.extend(untrue_statuses(t, model, &held));
        found
    }

    fn wrong_copies(&self, cluster: &str, copies: &Named, model: &Model) -> Vec<String> {
        let mut wanted = model.wanted(cluster);
        let image = |version| format!("kiosk:{version}");
        wanted.extend([("staged", image(model.version)), ("split", image(0))]);
        wanted.extend((cluster == model.home).then(|| ("moved", image(0))));
        wanted.extend(copies.contains_key("chosen").then(|| ("chosen", image(0))));
        let mut found = Vec::new();
        for (name, copy) in copies {
            let image = &copy["spec"]["template"]["spec"]["containers"][0]["image"];
            let content = copy["data"]["value"].as_str().or(image.as_str());
            let replicas = copy["spec"]["replicas"]
                .as_u64()
                .filter(|_| name != "split");
            let earlier = self.earlier[cluster].get(name);
            let is_another =
                earlier.is_some_and(|it| it["metadata"]["uid"] != copy["metadata"]["uid"]);
            let fault = match wanted.remove(name.as_str()) {
                None => "should not be there",
                _ if is_another && !model.round.may_replace(cluster, name) => "has another UID",
                Some(value) if content != Some(&value) || replicas.is_some_and(|it| it != 1) => {
                    "is wrong"
                }
                _ if !is_labelled(copy) => "has lost its label",
                _ => continue,
            };
            found.push(format!("{name} {fault}"));
        }
        found.extend(wanted.keys().map(|name| format!("{name} is missing")));
        found
    }
}

fn holders<'a>(held: &'a Holdings, name: &str) -> BTreeSet<&'a str> {
    let holding = held.iter().filter(|(_, copies)| copies.contains_key(name));
    holding.map(|(cluster, _)| cluster.as_str()).collect()
}

fn sum(held: &Holdings, name: &str, pointer: &str) -> u64 {
    let count = |copies: &Named| copies.get(name)?.pointer(pointer)?.as_u64();
    held.values().filter_map(count).sum()
}

fn untrue_statuses(t: &Test, model: &Model, held: &Holdings) -> Vec<String> {
    let mut objects = federated(t);
    let mut found = Vec::new();
    for name in model.config_names().map(String::as_str).chain(WORKLOADS) {
        let object = objects.remove(name).unwrap_or_default();
        let status = &object["status"];
        let entries = status["clusters"].as_array().into_iter().flatten();
        let listed = BTreeSet::from_iter(entries.filter_map(|entry| entry["name"].as_str()));
        let is_true = |type_| condition(&object, type_)["status"] == "True";
        let ready = status["readyReplicas"].as_u64().unwrap_or(0);
        if listed != holders(held, name) {
            found.push(format!("the status of {name} lists {listed:?}: {status}"));
        } else if status["observedGeneration"] != object["metadata"]["generation"]
            || !is_true("Propagation")
            || !(is_true("Ready") || listed.is_empty())
            || status["rollout"]["phase"]
                .as_str()
                .is_some_and(|phase| phase != "Complete")
            || ready != sum(held, name, "/spec/replicas")
            || ready != sum(held, name, "/status/readyReplicas")
        {
            found.push(format!("{name} has not settled: {status}"));
        } else if !has_true_messages(&object, listed.len()) {
            found.push(format!("{name} has a stale message: {status}"));
        }
    }
    found.extend(
        objects
            .keys()
            .map(|name| format!("{name} is still on the hub")),
    );
    let mut plans = t.hub.list("EvacuationPlan");
    plans.retain(|plan| plan["status"]["phase"] != "Completed");
    found.extend(
        plans
            .iter()
            .map(|plan| format!("a plan has not completed: {}", plan["status"])),
    );
    found
}

/// A change to a message alone is written up to 2 s late, so the rest of a status can be true first.
fn has_true_messages(object: &Value, copies: usize) -> bool {
    let all = format!(
        "{copies} of {copies} cluster{}",
        if copies == 1 { "" } else { "s" }
    );
    let wants_none = object["spec"]["placement"]["clusters"] == json!([]);
    let (propagation, ready) = match copies {
        0 if wants_none => ("no cluster is selected".to_owned(), format!("{all} ready")),
        0 => (
            "no cluster is selected".to_owned(),
            "the placement selects no cluster".to_owned(),
        ),
        _ => (format!("propagated to {all}"), format!("{all} ready")),
    };
    condition(object, "Propagation")["message"] == propagation
        && condition(object, "Ready")["message"] == ready
}

/// Fails if the hub writes anything, even when it has been made to plan every object again.
#[track_caller]
pub fn assert_silent(t: &Test) {
    let before = federated(t);
    t.barrier();
    let audits = [&t.hub, &t.ash, &t.birch, &t.cedar].map(Kube::audit);
    t.cluster("ash").label("unused", unique("value"));
    t.barrier();
    let mut writes = Vec::from_iter(audits.iter().flat_map(Audit::writes));
    // Events wait in a queue of their own, which the barrier does not pass through.
    writes.retain(|write| write.resource != "events");
    let after = federated(t);
    let changed = after.iter().filter_map(|(name, object)| {
        let (old, new) = (&before.get(name)?["status"], &object["status"]);
        (old != new).then(|| format!("\n{name} went from {old} to {new}"))
    });
    let changed = String::from_iter(changed);
    assert!(
        writes.is_empty(),
        "the hub is not silent: {writes:#?}{changed}"
    );
}

/// What the manual leaves to a person: the removals that a restore or a lost record holds, and the copies of objects
/// that went while the hub had no record of them or of their cluster.
fn clear_up(t: &Test, model: &Model) {
    let (round, objects) = (&model.round, federated(t));
    for member in t.members() {
        let is_held = |object| {
            let code = &entry(object, member.name())["status"];
            code == "RemovalHeld" || code == "UpdateHeld"
        };
        let lacks_record = |object| entry(object, member.name())["heldFor"] == "NoRecord";
        if (round.has_restore && objects.values().any(is_held))
            || (round.has_lost_leader && objects.values().any(lacks_record))
        {
            t.hub.fedhub(&["approve", member.name()]).success();
        }
        if round.has_restore || (round.has_lost_cedar && member.name() == "cedar") {
            for copy in member.list("ConfigMap").into_iter().filter(is_labelled) {
                let name = copy["metadata"]["name"].as_str().unwrap();
                if !objects.contains_key(name) {
                    let _ = member.request(
                        "DELETE",
                        &member.object("ConfigMap", name).path(),
                        Value::Null,
                    );
                }
            }
        }
    }
}
