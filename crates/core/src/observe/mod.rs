//! What is known of members' objects. Only these summaries are kept, never the objects.

pub(crate) mod adoption;
mod conditions;
pub(crate) mod difference;
pub(crate) mod drift;
pub(crate) mod facts;
pub(crate) mod fields;
pub(crate) mod health;
pub(crate) mod health_rule;
pub(crate) mod lookup;
pub(crate) mod pod_trouble;
pub(crate) mod received;
pub(crate) mod version;

use std::sync::Arc;

use fedhub_api::federated::Health;
use fedhub_api::keys;
use fedhub_api::operations::hybrid;
use jiff::Timestamp;
use serde_json::Value;

use crate::limits::{NESTING, depth};
use crate::observe::facts::{Facts, HealthStatus, Label, RemoteStatus, Scale};
use crate::ownership::handover;
use crate::{
    Answers, Contents, Digest, Intent, Lookup, MemberEdit, Name, ObjectKey, Problem, Rendering,
    Summariser, Version, pods,
};

/// A summary of one object in a member.
#[derive(Clone, Debug, PartialEq)]
pub struct Observed {
    /// The state that was summarised.
    pub version: Version,
    pub(crate) facts: Arc<Facts>,
}

impl Observed {
    /// Summarises `live`, judging drift against `rendering` if that is what the copy was given.
    pub fn of(live: &Value, summariser: &Summariser, rendering: Option<&Rendering>) -> Self {
        let metadata = &live["metadata"];
        let annotation = |key: &str| metadata["annotations"][key].as_str();
        let hash = annotation(keys::HASH_ANNOTATION).and_then(Digest::parse);
        let accepted = annotation(keys::ACCEPTED_ANNOTATION).and_then(Digest::parse);
        let drift_check = rendering
            .filter(|rendering| Some(rendering.hash()) == hash)
            .map(|rendering| drift::check(rendering, live, accepted));
        let own_rule = rendering.and_then(|it| it.options.health_rule.as_ref());
        let rule = own_rule.or(summariser.health_rule.as_deref());
        let health_status = health::assess(live, &summariser.target, rule);
        let others = fields::Place::root(live).others;
        let hash_owners = others
            .field("metadata")
            .field("annotations")
            .field(keys::HASH_ANNOTATION);
        let facts = Facts {
            label: match metadata["labels"][keys::MANAGED_LABEL].as_str() {
                Some("true") => Label::Managed,
                Some("false") => Label::OptedOut,
                _ => Label::Missing,
            },
            hub: annotation(keys::HUB_ANNOTATION).map(Name::from),
            owner: annotation(keys::OWNER_ANNOTATION).map(Name::from),
            hash,
            generation: annotation(keys::GENERATION_ANNOTATION).and_then(|it| it.parse().ok()),
            is_created: annotation(keys::CREATED_ANNOTATION) == Some("true"),
            makes_claims: pods::makes_claims(live),
            uses_claims: pods::has_volume_claims(live),
            conflict: None,
            terminating: !metadata["deletionTimestamp"].is_null(),
            from_kubefed: fields::written_by_kubefed(live),
            needs_handover: handover::needs_handover(live),
            is_shared: others.exists(),
            marks_edited_by: hash_owners.managers().next().map(|(name, _)| name.into()),
            schema: annotation(keys::SCHEMA_ANNOTATION).map(Name::from),
            drift_check,
            finished: job_outcome(live).filter(|_| summariser.target.is("jobs.batch")),
            has_run: summariser.target.is("jobs.batch") && has_run(live),
            job_spec: annotation(keys::JOB_SPEC_ANNOTATION).map(Name::from),
            is_kept: annotation(facts::KEEP_POLICY).is_some_and(facts::keeps),
            is_source: summariser.target.is_secret()
                && metadata["labels"][keys::SOURCE_LABEL] == "true",
            scale: scale(live, summariser, &health_status),
            health_status,
            status: (summariser.collects_status || annotation(hybrid::HOSTING).is_some())
                .then(|| remote_status(live))
                .flatten(),
        };
        Self {
            version: Version::of(live),
            facts: match rendering {
                Some(rendering) => rendering.usual_facts.share(facts),
                None => Arc::new(facts),
            },
        }
    }

    /// The same object, which adopting it for `rendering` would change as `message` says.
    pub fn conflicting(mut self, rendering: &Rendering, message: String) -> Self {
        Arc::make_mut(&mut self.facts).conflict = Some(Box::new((rendering.hash(), message)));
        self
    }

    /// Whether it says all that `later` does, and also why it was not adopted.
    pub fn outranks(&self, later: &Self) -> bool {
        self.version == later.version
            && self.facts.conflict.is_some()
            && later.facts.conflict.is_none()
    }

    /// Whether it was written for a later generation than this.
    pub fn is_newer_than(&self, generation: i64) -> bool {
        self.facts.generation > Some(generation)
    }

    /// Whether it differs from `earlier` only in what it says of itself, and is no worse.
    pub fn has_come_along_from(&self, earlier: &Self) -> bool {
        let (now, then) = (&*self.facts, &*earlier.facts);
        let rest = Facts {
            health_status: then.health_status.clone(),
            scale: then.scale.clone(),
            status: then.status.clone(),
            ..now.clone()
        };
        self.version.uid() == earlier.version.uid()
            && rest == *then
            && (now.health_status.health == Health::Healthy
                || now.health_status.health == then.health_status.health)
    }

    /// Whether it is the rendering with this hash, and shows no trouble.
    pub fn is_intact(&self, hash: Digest) -> bool {
        let facts = &self.facts;
        self.is_labelled()
            && facts.hash == Some(hash)
            && !facts.terminating
            && facts.health_status.health != Health::Degraded
            && facts
                .drift_check
                .as_ref()
                .is_some_and(|drift_check| drift_check.drift.is_none())
    }

    /// Whether a plan would treat the two alike, but for the resourceVersion that it names.
    pub fn is_like(&self, other: &Self) -> bool {
        self.version.uid() == other.version.uid() && self.facts == other.facts
    }

    /// Whether it has the managed label, and so shows in watches.
    pub fn is_labelled(&self) -> bool {
        self.facts.label == Label::Managed
    }

    /// Whether `rendering` is what was last written to it.
    pub fn carries(&self, rendering: &Rendering) -> bool {
        self.facts.hash == Some(rendering.hash())
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.facts.terminating
    }

    /// Whether it is labelled, no other hub has marked it, and it is nobody's source.
    pub fn is_managed_by(&self, hub: &str) -> bool {
        self.is_labelled() && self.other_hub(hub).is_none() && !self.facts.is_source
    }

    /// Whether it was written for the hub object with this UID.
    pub fn is_owned_by(&self, uid: &str) -> bool {
        self.facts.owner.as_deref() == Some(uid)
    }

    /// The UID of the hub object that it was written for.
    pub fn owner(&self) -> Option<&str> {
        self.facts.owner.as_deref()
    }

    /// The hash of the rendering that was last written to it.
    pub fn hash(&self) -> Option<Digest> {
        self.facts.hash
    }

    /// The value of `fedhub.io/accepted` that would excuse its differences, if it has any.
    pub fn differences(&self) -> Option<Digest> {
        Some(self.facts.drift_check.as_ref()?.drift.as_ref()?.digest)
    }

    /// The label selector of its Pods, while some of them are not ready.
    pub fn unready_pods(&self) -> Option<&str> {
        self.facts.health_status.unready_pods.as_deref()
    }

    /// What the member has to be asked about its type.
    pub fn lookups(&self, now: Timestamp) -> impl Iterator<Item = Lookup> + use<> {
        let excuse = self.facts.health_status.excuse.as_ref();
        let schema = self.dropped_fields().map(|_| Lookup::Schema);
        excuse
            .and_then(|it| it.lookup(now))
            .into_iter()
            .chain(schema)
    }

    /// The rendered fields that the member does not store.
    pub(crate) fn dropped_fields(&self) -> Option<&str> {
        self.facts.drift_check.as_ref()?.dropped.as_deref()
    }

    pub(crate) fn other_hub(&self, hub: &str) -> Option<&str> {
        self.facts.hub.as_deref().filter(|marked| *marked != hub)
    }
}

fn scale(
    live: &Value,
    summariser: &Summariser,
    health_status: &HealthStatus,
) -> Option<Box<Scale>> {
    let count =
        |part: &str, field: &str| Some(live[part][field].as_i64()?.clamp(0, i32::MAX.into()));
    let desired = count("spec", "replicas")?;
    // A kind that does not count its ready replicas has them all when it is healthy.
    let is_whole = !summariser.target.is_workload() && health_status.health == Health::Healthy;
    let existing = count("status", "replicas").unwrap_or(0);
    let is_current = summariser.target.is_workload()
        && summariser.health_rule.is_none()
        && live["metadata"]["deletionTimestamp"].is_null()
        && live["status"]["observedGeneration"] == live["metadata"]["generation"]
        && count("status", "updatedReplicas").unwrap_or(0) >= existing;
    Some(Box::new(Scale {
        desired,
        existing,
        is_updating: summariser.target.is("deployments.apps")
            && count("status", "updatedReplicas").unwrap_or(0) < existing,
        available: is_current.then(|| count("status", "availableReplicas").unwrap_or(0)),
        ready: count("status", "readyReplicas").unwrap_or(if is_whole { desired } else { 0 }),
        is_stale: summariser.target.is_workload()
            && count("status", "observedGeneration")
                .is_some_and(|it| Some(it) < count("metadata", "generation")),
        split: live["metadata"]["annotations"][keys::SPLIT_ANNOTATION]
            .as_str()
            .map(Name::from),
    }))
}

fn has_run(job: &Value) -> bool {
    let status = &job["status"];
    let uncounted = &status["uncountedTerminatedPods"];
    ["ready", "succeeded", "failed", "terminating"]
        .iter()
        .any(|it| status[it].as_i64() > Some(0))
        || ["succeeded", "failed"]
            .iter()
            .any(|it| uncounted[it].get(0).is_some())
}

fn job_outcome(live: &Value) -> Option<&'static str> {
    ["Complete", "Failed"]
        .into_iter()
        .find(|outcome| conditions::holds(live, outcome).is_some())
}

fn remote_status(live: &Value) -> Option<Arc<RemoteStatus>> {
    let value = live.get("status")?;
    (value.is_object() && depth(value) <= NESTING).then(|| {
        Arc::new(RemoteStatus {
            bytes: value.to_string().len(),
            value: value.clone(),
        })
    })
}

/// What one member is known to have under one name. Not seen is not absent.
#[derive(Clone, Copy, Debug, Default)]
pub enum CacheState<'a> {
    /// The member's first list is still on its way.
    #[default]
    Syncing,
    /// The watch has broken, perhaps only for a moment.
    Interrupted,
    /// The member does not serve the type.
    NotServed,
    /// The member's objects cannot be listed, for this reason.
    Unreadable(&'a str),
    /// No labelled object has the name. An unlabelled one may.
    Unlisted,
    /// A direct read found nothing.
    Absent,
    /// The object is there.
    Present(&'a Observed),
}

/// What a member has under one name, and what came before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation<'a> {
    /// What the member has now.
    pub cache_state: CacheState<'a>,
    /// The last state of an object that has since gone from view.
    pub departed: Option<&'a Observed>,
    /// Whether a write has been sent, whatever came of it.
    pub written: bool,
    /// Whether one has been sent that the status has yet to show.
    pub is_unreported: bool,
    /// Whether it was a watch event that showed `departed` going, so that nothing was missed.
    pub saw_it_go: bool,
    /// What the member last said would go with the object.
    pub contents: Option<&'a Arc<Contents>>,
    /// How the hub's recent requests about it have gone, if there have been any.
    pub attempts: Option<Attempts<'a>>,
    /// What the member has said about the type.
    pub answers: Option<&'a Answers>,
    /// Why one of its Pods is not ready, if they are being watched.
    pub pod_trouble: Option<&'a str>,
    /// Whether they have been listed.
    pub knows_pods: bool,
}

impl Observation<'_> {
    /// The write that is under way, which the cache may not show yet.
    pub(crate) fn writing(&self) -> Option<&Intent> {
        self.attempts?.writing
    }

    /// Whether the object is still there, but its deletion has been sent or has begun.
    pub(crate) fn is_going(&self) -> bool {
        matches!(self.cache_state, CacheState::Present(it)
            if it.is_terminating() || self.writing() == Some(&Intent::Delete))
    }
}

/// The hub's recent requests about one object.
#[derive(Clone, Copy, Debug)]
pub struct Attempts<'a> {
    /// The write that is under way.
    pub writing: Option<&'a Intent>,
    /// What the last request was for, and why it failed.
    pub failure: Option<(&'a Intent, &'a Problem)>,
    /// The write that something in the cluster keeps undoing, and how; with `None`, by deleting the
    /// copy or its marks.
    pub contested: Option<(&'a Intent, Option<&'a MemberEdit>)>,
}

/// A workload's Pods that no node has room for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Unschedulable {
    /// How many there are.
    pub count: i64,
    /// When the first of them was found to be so.
    pub earliest: Option<Timestamp>,
    /// How many of its other Pods have a node, or had one.
    pub scheduled: i64,
}

/// No member is asked, so plans go by the records alone.
pub struct Unobserved;

impl Observations for Unobserved {
    fn observe(&self, _: &str, _: &ObjectKey) -> Observation<'_> {
        Observation::default()
    }
}

/// The planner's window on the members.
pub trait Observations {
    /// What is known of `object` in `cluster`.
    fn observe(&self, cluster: &str, object: &ObjectKey) -> Observation<'_>;

    /// The unschedulable Pods of `workload` in `cluster`, if they are being watched.
    fn unschedulable(&self, _cluster: &str, _workload: &ObjectKey) -> Option<Unschedulable> {
        None
    }
}
