//! What the users have asked for. It shares no code with the hub.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::harness::*;
use crate::stock::{on, workload};

pub const MEMBERS: [&str; 3] = ["ash", "birch", "cedar"];
/// A ConfigMap that is placed everywhere for good.
pub const ANCHOR: &str = "anchor";
const COLOURS: [&str; 2] = ["red", "blue"];

#[derive(Clone)]
enum Place {
    Listed(Vec<&'static str>),
    Coloured(&'static str),
}

#[derive(Clone)]
struct Config {
    place: Place,
    value: u32,
    /// A cluster, and its own value.
    exception: (&'static str, u32),
}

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
    /// Each cluster and ConfigMap that has been unwanted at some time since the last check.
    pub let_go: BTreeSet<(&'static str, String)>,
    /// Whether the hub has lost its record of a cluster or of everything since the last check.
    pub had_amnesia: bool,
    pub is_evacuating: bool,
    pub is_cedar_joined: bool,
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

    pub fn exists(&self, config: &str) -> bool {
        self.configs.contains_key(config)
    }

    /// Makes one random edit, and says which.
    pub fn edit(&mut self, t: &Test, rng: &mut Rng) -> String {
        let wanted = |model: &Self| {
            let each = MEMBERS.iter().flat_map(|member| {
                model
                    .wanted(member)
                    .into_keys()
                    .map(|name| (*member, name.to_owned()))
            });
            BTreeSet::from_iter(each)
        };
        let before = wanted(self);
        let step = self.change(t, rng);
        self.let_go
            .extend(before.difference(&wanted(self)).cloned());
        step
    }

    fn change(&mut self, t: &Test, rng: &mut Rng) -> String {
        let others = Vec::from_iter(self.configs.keys().filter(|name| *name != ANCHOR).cloned());
        let name = rng.choice(others).unwrap();
        match rng.u8(..12) {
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
            9 if !std::mem::replace(&mut self.is_evacuating, true) => {
                self.home = if self.home == "ash" { "birch" } else { "ash" };
                let moves = json!({ format!("{}/moved", t.ns): self.home });
                let metadata = json!({"name": self.new_name()});
                t.hub.apply(json!({"kind": "EvacuationPlan", "metadata": metadata, "spec": {"sequential-juggle-map": moves}}));
                format!("evacuate to {}", self.home)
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

    pub fn set_cedar_joined(&mut self, t: &Test, joined: bool) {
        if std::mem::replace(&mut self.is_cedar_joined, joined) == joined {
            return;
        }
        self.had_amnesia = true;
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
        let Config {
            place,
            value,
            exception,
        } = &self.configs[name];
        let own = json!([{"path": "/data/value", "value": exception.1.to_string()}]);
        json!({"kind": "FederatedConfigMap", "metadata": {"name": name}, "spec": {
            "template": {"data": {"value": value.to_string()}},
            "overrides": [{"clusterName": exception.0, "clusterOverrides": own}],
            "placement": match place {
                Place::Listed(members) => on(members),
                Place::Coloured(colour) => json!({"clusterSelector": {"matchLabels": {"colour": colour}}}),
            },
        }})
    }

    /// As a GitOps tool would.
    fn apply_all(&self, t: &Test) {
        let deployment = |name: &str, version: u32, mut spec: Value| {
            spec["template"] = workload(
                "Always",
                json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}}),
            );
            let pod = &mut spec["template"]["spec"]["template"];
            pod["metadata"]["labels"]["app"] = name.into();
            pod["spec"]["containers"][0]["image"] = format!("kiosk:{version}").into();
            json!({"kind": "FederatedDeployment", "metadata": {"name": name}, "spec": spec})
        };
        let canary =
            json!({"name": "canary", "clusterSelector": {"matchLabels": {"region": "us"}}});
        let rollout = json!({"stages": [canary, {"name": "rest", "maxParallel": 1}]});
        let choice = json!({"clusterSelector": {}, "maxClusters": 1, "failoverAfter": "1s"});
        let preference = json!({
            "targetKind": "FederatedDeployment", "totalReplicas": self.total,
            "rebalance": true, "rounding": "Fair", "failoverAfter": "1s",
        });
        let workloads = [
            deployment(
                "staged",
                self.version,
                json!({"placement": on(&MEMBERS), "rollout": rollout}),
            ),
            json!({"kind": "ReplicaSchedulingPreference", "metadata": {"name": "split"}, "spec": preference}),
            deployment("split", 0, json!({})),
            deployment("chosen", 0, json!({"placement": choice})),
            deployment("moved", 0, json!({"placement": on(&["ash"])})),
        ];
        for manifest in self
            .configs
            .keys()
            .map(|name| self.config(name))
            .chain(workloads)
        {
            t.hub.apply(manifest);
        }
    }
}

impl Config {
    fn random(rng: &mut Rng) -> Self {
        Self {
            place: match rng.bool() {
                true => Place::Listed(MEMBERS.into_iter().filter(|_| rng.bool()).collect()),
                false => Place::Coloured(rng.choice(COLOURS).unwrap()),
            },
            value: rng.u32(..),
            exception: (rng.choice(MEMBERS).unwrap(), rng.u32(..)),
        }
    }
}
