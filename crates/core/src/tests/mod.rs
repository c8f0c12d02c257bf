//! YAML in, plan out.

mod alike_copies;
mod applications;
mod autoscaling;
mod budget;
mod cluster_overrides;
mod compare;
mod decisions;
mod drift;
mod eligibility;
mod fit;
mod fuzz;
mod health;
mod holds;
mod large;
mod moves;
mod overflow;
mod ownership;
mod placement;
mod properties;
mod removal_facts;
mod removal_rule;
mod rendering;
mod replicas;
mod restores;
mod rollouts;
mod scheduling;
mod simulation;
mod status;
mod status_size;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

use fedhub_api::federated::FederatedStatus;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::*;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// `name` may have its group, as in `CronJob.batch`.
fn kind(name: &str) -> Arc<Kind> {
    let (name, group) = name.split_once('.').unwrap_or((name, ""));
    let group = match name {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => "apps",
        "Job" => "batch",
        "Role" => "rbac.authorization.k8s.io",
        "Widget" => "example.test",
        _ => group,
    };
    let plural = format!("{}s", name.to_lowercase());
    Arc::new(Kind::new(group, "v1", name, &plural, name != "Namespace"))
}

fn parse_spec(kind_name: &str, spec: &Value) -> ParsedSpec {
    let kind = kind(kind_name);
    let key = ObjectKey::new(&kind.resource, kind.namespaced.then_some("shop"), "web");
    let spec = serde_json::value::to_raw_value(spec).unwrap();
    ParsedSpec::new(&kind, key, Some(&spec))
}

fn summariser(target: &Arc<Kind>) -> Summariser {
    Summariser {
        target: target.clone(),
        collects_status: false,
        health_rule: None,
    }
}

fn render(spec: &ParsedSpec, cluster: &str) -> Result<Arc<Rendering>, Problem> {
    spec.rendering(&Cluster::named(cluster))
}

fn marks() -> Marks {
    Marks::new(&"hub-1".into(), &"owner-1".into(), 1)
}

/// Decides the removals as a hub would that has no other object, and no brake.
fn decided(mut plan: Plan) -> Plan {
    for step in &mut plan.steps {
        if let Some(removal) = &mut step.removal {
            if removal.wanted == Wanted::Unknown {
                removal.wanted = Wanted::No;
            }
            (removal.budget, removal.is_confirmed) = (Budget::Off, true);
            step.decide_removal();
        }
    }
    plan
}

/// What a member shows of the object.
#[derive(Clone, Debug)]
enum Shown {
    NotSynced(CacheState<'static>),
    Object(Observed),
    Departed(Observed),
}

/// One object and the members ash, birch and cedar, which start ready and empty.
struct World {
    spec: ParsedSpec,
    /// `None` if the namespace is not federated.
    namespace: Option<ParsedSpec>,
    fleet: Fleet,
    shown: BTreeMap<String, Shown>,
    /// The writes that are under way.
    writing: BTreeMap<&'static str, Intent>,
    record: FederatedStatus,
    deletion: Option<Deletion>,
    approved: Vec<&'static str>,
    hub_namespace: Option<&'static str>,
}

impl Observations for World {
    fn observe(&self, cluster: &str, _: &ObjectKey) -> Observation<'_> {
        let (cache_state, departed) = match self.shown.get(cluster) {
            None => (CacheState::Unlisted, None),
            Some(Shown::NotSynced(cache_state)) => (*cache_state, None),
            Some(Shown::Object(copy)) => (CacheState::Present(copy), None),
            Some(Shown::Departed(copy)) => (CacheState::Unlisted, Some(copy)),
        };
        Observation {
            cache_state,
            departed,
            saw_it_go: departed.is_some(),
            attempts: self.writing.get(cluster).map(|intent| Attempts {
                writing: Some(intent),
                failure: None,
                contested: None,
            }),
            ..Observation::default()
        }
    }
}

impl World {
    fn new(kind_name: &str, spec: &str) -> Self {
        Self::of(kind_name, &yaml(spec))
    }

    fn of(kind_name: &str, given: &Value) -> Self {
        let labels = [
            ("ash", json!({"region": "eu", "ring": "early"})),
            ("birch", json!({"region": "us", "ring": "early"})),
            ("cedar", json!({"region": "eu"})),
        ];
        let fleet = labels.map(|(name, labels)| {
            let cluster = Cluster {
                labels: serde_json::from_value(labels).unwrap(),
                readiness: Readiness::Ready,
                ..Cluster::named(name)
            };
            (name.into(), cluster)
        });
        Self {
            spec: parse_spec(kind_name, given),
            namespace: Some(parse_spec(
                "Namespace",
                &yaml("placement: {clusterSelector: {}}"),
            )),
            fleet: fleet.into(),
            shown: BTreeMap::new(),
            writing: BTreeMap::new(),
            record: FederatedStatus::default(),
            deletion: None,
            approved: Vec::new(),
            hub_namespace: None,
        }
    }

    /// The copy as the hub would have written it, after the merge patch `edit`.
    fn copy(&self, cluster: &str, edit: &Value) -> Observed {
        let rendering = self.spec.rendering(&self.fleet[cluster]).ok();
        let mut live = rendering.as_ref().map_or(
            json!({"metadata": {
                "labels": {"kubefed.io/managed": "true"},
                "annotations": {"fedhub.io/hub": "hub-1", "fedhub.io/owner": "owner-1"},
            }}),
            |rendering| rendering.manifest(&marks(), None),
        );
        let version = json!({"metadata": {"uid": format!("in-{cluster}"), "resourceVersion": "7"}});
        json_patch::merge(&mut live, &version);
        json_patch::merge(&mut live, edit);
        Observed::of(&live, &summariser(self.spec.target()), rendering.as_deref())
    }

    fn holds(&mut self, cluster: &str, edit: &str) -> &mut Self {
        self.shows(cluster, Shown::Object(self.copy(cluster, &yaml(edit))))
    }

    fn shows(&mut self, cluster: &str, shown: Shown) -> &mut Self {
        self.shown.insert(cluster.to_owned(), shown);
        self
    }

    fn down(&mut self, cluster: &str) -> &mut Self {
        self.fleet.get_mut(cluster).unwrap().readiness = Readiness::NotReady("no answer".into());
        self
    }

    fn recorded(&mut self, clusters: &str) -> &mut Self {
        self.record.clusters = serde_json::from_value(yaml(clusters)).unwrap();
        self
    }

    fn deleted(&mut self, annotations: &str) -> &mut Self {
        let annotations = serde_json::from_value(yaml(annotations)).unwrap();
        let a_minute_ago = NOW - std::time::Duration::from_secs(60);
        self.deletion = Some(Deletion::new(a_minute_ago, &annotations));
        self
    }

    fn input(&self) -> Input<'_> {
        Input {
            spec: &self.spec,
            marks: marks(),
            namespace: (self.namespace.as_ref())
                .map_or(NamespaceRule::NotFederated, NamespaceRule::Within),
            adopt: Some(true),
            hub_namespace: self.hub_namespace,
            deletion: self.deletion.clone(),
            approved: self.approved.iter().map(ToString::to_string).collect(),
            generation: 1,
            record: &self.record,
            context: Context::default(),
        }
    }

    fn plan(&self) -> Plan {
        decided(plan(&self.input(), &self.fleet, self, NOW))
    }

    /// The plan for one cluster in a word or two: its action, or else how it stands.
    fn outcome(&self, cluster: &str) -> String {
        let plan = self.plan();
        let Some(step) = plan.steps.iter().find(|step| &*step.cluster == cluster) else {
            return "nothing".to_owned();
        };
        match (&step.action, &step.state) {
            (Some(Action::Write(write)), _) => match &write.method {
                Method::Create => "create".to_owned(),
                Method::Apply { .. } if write.marks.is_adopting => "adopt".to_owned(),
                Method::Apply { handover: true, .. } => "hand over".to_owned(),
                Method::Apply { .. } => "apply".to_owned(),
                Method::Replace(_, why) => format!("{why:?}").to_lowercase(),
            },
            (Some(Action::Delete(_)), _) => "delete".to_owned(),
            (Some(Action::Release(_)), _) => "release".to_owned(),
            (Some(Action::Inspect), _) => "inspect".to_owned(),
            (Some(Action::Read), _) => "read".to_owned(),
            (_, State::Working(problem) | State::Blocked(problem)) => problem.code.to_string(),
            (_, State::Unknown(_)) => "wait".to_owned(),
            (_, State::Done) => "done".to_owned(),
            (_, State::Gone) => "gone".to_owned(),
        }
    }
}
