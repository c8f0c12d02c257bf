//! What is kept of a member's object.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use fedhub_api::federated::Health;
use serde_json::Value;

use crate::observe::health_rule::HealthRule;
use crate::observe::lookup::Excuse;
use crate::text::some_of;
use crate::{Digest, Kind, Name};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Label {
    Managed,
    OptedOut,
    Missing,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DriftCheck {
    /// Identifies the settings that it was made under.
    pub basis: u64,
    pub drift: Option<Box<Drift>>,
    /// Of the differences that are the server's own doing, the fields that it left out.
    pub dropped: Option<String>,
    /// The autoscaler that has replaced the rendering's count.
    pub autoscaler: Option<Name>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct RemoteStatus {
    pub value: Value,
    pub bytes: usize,
}

/// What a split needs to know of an object that has `spec.replicas`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scale {
    pub desired: i64,
    pub existing: i64,
    /// `None` unless all its Pods are of its current spec, and the built-in rule judges it.
    pub available: Option<i64>,
    /// Whether it has Pods of an earlier spec.
    pub is_updating: bool,
    pub ready: i64,
    /// Whether its status is of an earlier spec. Only a built-in kind's generation is sure to tell.
    pub is_stale: bool,
    /// The basis of the split that its count is from.
    pub split: Option<Name>,
}

/// Everything about a member's object that a plan depends on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Facts {
    pub label: Label,
    pub hub: Option<Name>,
    pub owner: Option<Name>,
    pub hash: Option<Digest>,
    /// The generation of the hub object that it was last written for.
    pub generation: Option<i64>,
    /// The hub created it, and it is a Namespace or a CRD.
    pub is_created: bool,
    /// It has templates for volume claims.
    pub makes_claims: bool,
    /// It is, makes or mounts a volume claim.
    pub uses_claims: bool,
    /// The rendering that it was not adopted for, and what to report.
    pub conflict: Option<Box<(Digest, String)>>,
    pub terminating: bool,
    pub from_kubefed: bool,
    pub needs_handover: bool,
    /// Someone else has written to it, other than to its status.
    pub is_shared: bool,
    /// Who has written to the hub's marks, as `kubectl rollout undo` does.
    pub marks_edited_by: Option<Name>,
    /// The value of `fedhub.io/schema`.
    pub schema: Option<Name>,
    /// `None` unless the rendering that `hash` names was at hand.
    pub drift_check: Option<DriftCheck>,
    pub finished: Option<&'static str>,
    /// It is a Job of which some Pod has run.
    pub has_run: bool,
    /// The value of `fedhub.io/job-spec`.
    pub job_spec: Option<Name>,
    /// It has `helm.sh/resource-policy: keep`.
    pub is_kept: bool,
    /// It is labelled as a FederatedSecret's source.
    pub is_source: bool,
    pub health_status: HealthStatus,
    pub scale: Option<Box<Scale>>,
    pub status: Option<Arc<RemoteStatus>>,
}

/// The last summary of a rendering's copies. Most are alike, and then take the room of one.
#[derive(Default)]
pub(crate) struct UsualFacts(Mutex<Usual>);

#[derive(Default)]
struct Usual {
    facts: Weak<Facts>,
    /// A hash of the content that they were found in.
    content: Option<Digest>,
}

impl UsualFacts {
    pub fn share(&self, facts: Facts) -> Arc<Facts> {
        let mut usual = self.lock();
        if let Some(shared) = usual.facts.upgrade().filter(|it| **it == facts) {
            return shared;
        }
        let facts = Arc::new(facts);
        (usual.facts, usual.content) = (Arc::downgrade(&facts), None);
        facts
    }

    pub fn remember(&self, content: Digest, facts: &Arc<Facts>) {
        let mut usual = self.lock();
        (usual.facts, usual.content) = (Arc::downgrade(facts), Some(content));
    }

    pub fn of_content(&self, content: Digest) -> Option<Arc<Facts>> {
        let usual = self.lock();
        usual.content.filter(|it| *it == content)?;
        usual.facts.upgrade()
    }

    fn lock(&self) -> MutexGuard<'_, Usual> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How the objects of one kind are summarised.
#[derive(Clone, Debug, PartialEq)]
pub struct Summariser {
    /// The kind.
    pub target: Arc<Kind>,
    /// Whether their statuses are kept, for `remoteStatus`.
    pub collects_status: bool,
    /// When one is healthy, in place of the built-in rules.
    pub health_rule: Option<Arc<HealthRule>>,
}

/// What someone in a member has changed of the hub's.
#[derive(Clone, Debug, PartialEq)]
pub struct MemberEdit {
    /// The first few paths. Never values.
    pub paths: Name,
    /// The field managers that have them now; none for a field that was removed.
    pub managers: Option<Name>,
}

impl MemberEdit {
    pub(crate) fn new<'a>(paths: &str, managers: impl Iterator<Item = &'a str>) -> Self {
        let managers = some_of(managers.map(|name| format!("{name:?}")), 2, ", ");
        Self {
            paths: paths.into(),
            managers: (!managers.is_empty()).then(|| managers.into()),
        }
    }

    /// Who made it, in words.
    pub fn author(&self) -> String {
        match &self.managers {
            Some(names) => format!("the field manager {names}"),
            None => "something in the cluster".to_owned(),
        }
    }
}

/// How a copy differs from its rendering.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Drift {
    pub edit: MemberEdit,
    /// Identifies these differences on this rendering.
    pub digest: Digest,
    /// A rendered field was changed or removed, as opposed to others being added.
    pub changed: bool,
    /// A stranger stands where a rendered container was; an apply would run both.
    pub displaced: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HealthStatus {
    pub health: Health,
    /// Why it is not healthy.
    pub cause: Option<Box<str>>,
    /// For a workload: how many replicas it has, and how many are ready.
    pub replicas: Option<(i64, i64)>,
    /// The label selector of its Pods, while some are not ready.
    pub unready_pods: Option<Name>,
    /// What would make it healthy after all.
    pub excuse: Option<Box<Excuse>>,
}

pub(crate) const KEEP_POLICY: &str = "helm.sh/resource-policy";

/// Whether this value of [`KEEP_POLICY`] forbids a deletion.
pub(crate) fn keeps(policy: &str) -> bool {
    policy.trim().eq_ignore_ascii_case("keep")
}
