//! What the users have asked for, and their edits. It shares no code with the hub.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::manifests::{Config, Place, workloads};
use crate::harness::*;

pub const MEMBERS: [&str; 3] = ["ash", "birch", "cedar"];
/// A ConfigMap that is placed everywhere for good.
pub const ANCHOR: &str = "anchor";
pub const COLOURS: [&str; 2] = ["red", "blue"];

/// Clusters and names.
type Copies = BTreeSet<(String, String)>;

#[derive(Default)]
pub struct Model {
    configs: BTreeMap<String, Config>,
    colours: BTreeMap<&'static str, &'static str>,
    /// The tag of the image of `staged`.
    pub version: u32,
    /// The replicas of `split`.
    pub total: u32,
    /// Where `moved` runs once every evacuation has ended.
    pub home: &'static str,
    names: u32,
    pub is_cedar_joined: bool,
    pub round: Round,
}

/// What has happened since the last check.
#[derive(Default)]
pub struct Round {
    /// The copies that have been unwanted at some time.
    unwanted: Copies,
    /// Those that a member's own user has deleted.
    deleted: Copies,
    has_evacuation: bool,
    pub has_lost_cedar: bool,
    /// A leader may have written a copy and then been unable to record it.
    pub has_lost_leader: bool,
    pub has_restore: bool,
}

impl Round {
    /// Whether the hub has had any reason to delete this copy. A fault may move `chosen`.
    pub fn may_delete(&self, cluster: &str, name: &str) -> bool {
        self.unwanted
            .contains(&(cluster.to_owned(), name.to_owned()))
            || name == "chosen"
            || (name == "moved" && self.has_evacuation)
    }

    pub fn may_replace(&self, cluster: &str, name: &str) -> bool {
        self.may_delete(cluster, name)
            || self
                .deleted
                .contains(&(cluster.to_owned(), name.to_owned()))
    }
}

impl Model {
    pub fn new(t: &Test, rng: &mut Rng) -> Self {
        let mut model = Self {
            total: 4,
            home: "ash",
            is_cedar_joined: true,
            ..Self::default()
        };
        MEMBERS
            .iter()
            .for_each(|member| model.paint(t, member, rng));
        let anchor = Config {
            place: Place::Listed(MEMBERS.to_vec()),
            ..Config::random(rng)
        };
        model.configs.insert(ANCHOR.to_owned(), anchor);
        for _ in 0..6 {
            let name = model.new_name();
            model.configs.insert(name, Config::random(rng));
        }
        model.apply_all(t);
        model
    }

    /// The value of each ConfigMap that `member` should have.
    pub fn wanted(&self, member: &str) -> BTreeMap<&str, String> {
        let placed = self
            .configs
            .iter()
            .filter(|(_, config)| match &config.place {
                Place::Listed(members) => members.contains(&member),
                Place::Coloured(colour) => self.colours[member] == *colour,
            });
        let values = placed.map(|(name, config)| {
            let (special, value) = config.exception;
            (
                name.as_str(),
                if special == member {
                    value
                } else {
                    config.value
                }
                .to_string(),
            )
        });
        values.collect()
    }

    pub fn config_names(&self) -> impl Iterator<Item = &String> {
        self.configs.keys()
    }

    /// Makes one random edit, on the hub or in one of the `running` members, and says which.
    pub fn edit(&mut self, t: &Test, running: &[&Kube], rng: &mut Rng) -> String {
        let mut names = BTreeSet::from_iter(self.configs.keys().cloned());
        self.note_unwanted(&names);
        let step = self.change(t, running, rng);
        names.extend(self.configs.keys().cloned());
        self.note_unwanted(&names);
        step
    }

    fn note_unwanted(&mut self, names: &BTreeSet<String>) {
        for member in MEMBERS {
            let wanted = self.wanted(member);
            let others = names
                .iter()
                .filter(|name| !wanted.contains_key(name.as_str()));
            let others = Vec::from_iter(others.map(|name| (member.to_owned(), name.clone())));
            self.round.unwanted.extend(others);
        }
    }

    fn change(&mut self, t: &Test, running: &[&Kube], rng: &mut Rng) -> String {
        let others = Vec::from_iter(self.configs.keys().filter(|name| *name != ANCHOR).cloned());
        let name = rng.choice(others).unwrap();
        match rng.u8(..15) {
            0..=2 => {
                self.configs.insert(name.clone(), Config::random(rng));
                // A merge, since an apply cannot take away a list that a restore has written.
                let mut edit = self.config(&name);
                edit["spec"]["placement"]["clusters"] =
                    edit["spec"]["placement"]["clusters"].clone();
                t.hub
                    .object("FederatedConfigMap", &name)
                    .patch(json!({"spec": edit["spec"]}));
                format!(
                    "rewrite {name}: {}",
                    self.config(&name)["spec"]["placement"]
                )
            }
            3 => {
                self.configs.get_mut(ANCHOR).unwrap().value = rng.u32(..);
                t.hub.apply(self.config(ANCHOR));
                "edit the anchor".to_owned()
            }
            4 => {
                self.configs.remove(&name);
                t.hub.object("FederatedConfigMap", &name).delete();
                let new = self.new_name();
                self.configs.insert(new.clone(), Config::random(rng));
                t.hub.apply(self.config(&new));
                format!("replace {name} with {new}")
            }
            5 | 6 => {
                let member = rng.choice(MEMBERS).unwrap();
                self.paint(t, member, rng);
                format!("label {member} {}", self.colours[member])
            }
            7 => {
                self.version += 1;
                self.apply_all(t);
                format!("roll out version {}", self.version)
            }
            8 => {
                self.total = rng.u32(1..8);
                self.apply_all(t);
                format!("scale to {}", self.total)
            }
            9 if self.evacuate(t) => format!("evacuate to {}", self.home),
            11..=13 if !running.is_empty() => {
                let member = running[rng.usize(..running.len())];
                let names = Vec::from_iter(self.wanted(member.name()).into_keys());
                let copy = member.object("ConfigMap", rng.choice(names).unwrap());
                self.meddle(&copy, rng)
            }
            10 => {
                self.set_cedar_joined(t, !self.is_cedar_joined);
                format!("cedar is joined: {}", self.is_cedar_joined)
            }
            _ => {
                self.apply_all(t);
                "apply everything again".to_owned()
            }
        }
    }

    /// The copy may not have arrived yet.
    fn meddle(&mut self, copy: &Object, rng: &mut Rng) -> String {
        let cluster = copy.kube.name();
        if rng.u8(..3) > 0 {
            let _ = copy.try_patch("data: {value: drifted}");
            return format!("edit {} in {cluster}", copy.name);
        }
        self.round
            .deleted
            .insert((cluster.to_owned(), copy.name.clone()));
        let _ = copy.kube.request("DELETE", &copy.path(), Value::Null);
        format!("delete {} in {cluster}", copy.name)
    }

    /// Starts the round's one evacuation, unless a restore may be under way: a new plan is refused
    /// while the hub has yet to see what it names.
    pub fn evacuate(&mut self, t: &Test) -> bool {
        if self.round.has_restore || std::mem::replace(&mut self.round.has_evacuation, true) {
            return false;
        }
        self.home = if self.home == "ash" { "birch" } else { "ash" };
        let spec = json!({"sequential-juggle-map": {format!("{}/moved", t.ns): self.home}});
        let metadata = json!({"name": self.new_name()});
        t.hub
            .apply(json!({"kind": "EvacuationPlan", "metadata": metadata, "spec": spec}));
        true
    }

    pub fn set_cedar_joined(&mut self, t: &Test, joined: bool) {
        if std::mem::replace(&mut self.is_cedar_joined, joined) == joined {
            return;
        }
        self.round.has_lost_cedar = true;
        if joined {
            let metadata = json!({"name": "cedar", "labels": {"colour": self.colours["cedar"]}});
            let spec = json!({"secretRef": {"name": "cedar"}});
            t.hub
                .system()
                .create(json!({"kind": "KubeFedCluster", "metadata": metadata, "spec": spec}));
        } else {
            t.cluster("cedar").delete();
        }
    }

    fn paint(&mut self, t: &Test, member: &'static str, rng: &mut Rng) {
        self.colours.insert(member, rng.choice(COLOURS).unwrap());
        if member != "cedar" || self.is_cedar_joined {
            t.cluster(member).label("colour", self.colours[member]);
        }
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn config(&self, name: &str) -> Value {
        self.configs[name].manifest(name)
    }

    /// As a GitOps tool would.
    fn apply_all(&self, t: &Test) {
        let configs = self.configs.keys().map(|name| self.config(name));
        for manifest in configs.chain(workloads(self.version, self.total)) {
            t.hub.apply(manifest);
        }
    }
}
