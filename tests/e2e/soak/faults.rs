//! What goes wrong.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use fedhub_sandbox::Signal;

use super::model::Model;
use crate::harness::*;
use crate::stock::Federated;

const BACKED_UP: [&str; 6] = [
    "FederatedNamespace",
    "FederatedConfigMap",
    "FederatedDeployment",
    "ReplicaSchedulingPreference",
    "ControllerRevision",
    "EvacuationPlan",
];

pub struct Faults<'a> {
    t: &'a Exclusive,
    /// The hub reaches each member through one. Earlier ones stay, for the requests under way.
    proxies: [Vec<Proxy>; 3],
    /// The members that are stopped, frozen or failing.
    troubled: BTreeSet<usize>,
    is_hub_frozen: bool,
}

impl<'a> Faults<'a> {
    pub fn new(t: &'a Exclusive) -> Self {
        let mut faults = Self {
            t,
            proxies: Default::default(),
            troubled: BTreeSet::new(),
            is_hub_frozen: false,
        };
        (0..3).for_each(|index| faults.rotate(index));
        faults
    }

    /// Starts or ends one fault, and says which.
    pub fn inject(&mut self, rng: &mut Rng, model: &mut Model) -> String {
        let (t, index) = (self.t, rng.usize(..3));
        let member = t.members()[index];
        let name = member.name();
        match rng.u8(..14) {
            0 | 1 => {
                self.is_hub_frozen = false;
                t.process.restart(&[]);
                "kill the leader".to_owned()
            }
            2 => {
                self.is_hub_frozen ^= true;
                t.process.signal(if self.is_hub_frozen {
                    Signal::Freeze
                } else {
                    Signal::Thaw
                });
                format!("the leader is frozen: {}", self.is_hub_frozen)
            }
            3 => {
                t.hub.stop();
                t.hub.resume();
                "kill the hub's API server".to_owned()
            }
            4 => {
                self.is_hub_frozen = false;
                model.had_amnesia = true;
                restore(t, rng);
                "restore from a shuffled backup".to_owned()
            }
            5 => {
                self.rotate(index);
                format!("rotate the credentials of {name}")
            }
            _ if !self.troubled.insert(index) => {
                self.cure(index);
                format!("cure {name}")
            }
            6 | 7 => {
                member.stop();
                format!("kill {name}")
            }
            8 => {
                member.freeze();
                format!("freeze {name}")
            }
            9 => {
                self.proxy(index).intercept(|_, _| Some(Fault::Status(503)));
                format!("cut off {name}")
            }
            _ => {
                let dice = Mutex::new(rng.fork());
                self.proxy(index).intercept(move |_, path| {
                    let roll = dice.lock().unwrap().u8(..8);
                    match roll {
                        0 => Some(Fault::RetryAfter(1)),
                        1 => Some(Fault::Status(500)),
                        2 | 3 if path.contains("watch=") => Some(Fault::Status(410)),
                        4 => {
                            // The stall is the fault: the request then arrives late.
                            std::thread::sleep(Duration::from_millis(700));
                            None
                        }
                        _ => None,
                    }
                });
                format!("make {name} flaky")
            }
        }
    }

    /// Now and then waits for a round trip through the healthy members, so that faults last.
    pub fn let_the_hub_work(&self, rng: &mut Rng) {
        let healthy = (0..2).filter(|index| !self.troubled.contains(index));
        let healthy = Vec::from_iter(healthy.map(|index| self.t.members()[index]));
        if rng.bool() && !self.is_hub_frozen && !healthy.is_empty() {
            self.t.barrier_on(&healthy);
        }
    }

    pub fn heal(&mut self, model: &mut Model) {
        self.is_hub_frozen = false;
        self.t.process.signal(Signal::Thaw);
        (0..3).for_each(|index| self.cure(index));
        model.set_cedar_joined(self.t, true);
    }

    fn cure(&mut self, index: usize) {
        self.troubled.remove(&index);
        self.proxy(index).intercept(|_, _| None);
        self.t.members()[index].resume();
    }

    fn proxy(&self, index: usize) -> &Proxy {
        self.proxies[index].last().unwrap()
    }

    /// The old way in stops working.
    fn rotate(&mut self, index: usize) {
        let member = self.t.members()[index];
        let proxy = Proxy::to(member);
        let data = json!({"stringData": {"kubeconfig": proxy.kubeconfig().to_string()}});
        self.t
            .hub
            .system()
            .object("Secret", member.name())
            .patch(data);
        if let Some(old) = self.proxies[index].last() {
            old.intercept(|_, _| Some(Fault::Status(401)));
        }
        self.proxies[index].push(proxy);
    }
}

/// Every object comes back with a new UID and no status, in any order, under a running hub.
fn restore(t: &Exclusive, rng: &mut Rng) {
    t.process.kill();
    let mut backup = Vec::new();
    for kind in BACKED_UP {
        for mut object in t.hub.list(kind) {
            t.hub
                .object(kind, object["metadata"]["name"].as_str().unwrap())
                .erase();
            let metadata = object["metadata"].as_object_mut().unwrap();
            let is_deleted = metadata.contains_key("deletionTimestamp");
            metadata
                .retain(|key, _| ["name", "labels", "annotations", "finalizers"].contains(&&**key));
            object.as_object_mut().unwrap().remove("status");
            object["kind"] = kind.into();
            backup.extend((!is_deleted).then_some(object));
        }
    }
    t.process.restart(&[]);
    rng.shuffle(&mut backup);
    for object in backup {
        t.hub.create(object);
    }
}
