//! KubeFedConfig.

mod in_force;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::lenient::or_default;
use crate::rules::rule;
use crate::{GoDuration, Scope, Switch};

const PROBE_PERIOD: GoDuration = GoDuration::from_secs(10);
const PROBE_TIMEOUT: GoDuration = GoDuration::from_secs(3);
const FAILURE_THRESHOLD: u32 = 3;
const SUCCESS_THRESHOLD: u32 = 1;
const LEASE_DURATION: GoDuration = GoDuration::from_secs(15);
const RENEW_DEADLINE: GoDuration = GoDuration::from_secs(10);
const RETRY_PERIOD: GoDuration = GoDuration::from_secs(5);
const GATES: [(&str, Switch); 3] = [
    (FeatureGate::PUSH_RECONCILER, Switch::Enabled),
    (
        FeatureGate::RAW_RESOURCE_STATUS_COLLECTION,
        Switch::Disabled,
    ),
    (FeatureGate::SCHEDULER_PREFERENCES, Switch::Enabled),
];

/// The hub's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "core.kubefed.io",
    version = "v1beta1",
    kind = "KubeFedConfig",
    namespaced,
    category = "fedhub",
    derive = "Default",
    derive = "PartialEq",
    attr = "non_exhaustive",
    doc = "The settings of a hub. Only the one named kubefed, in the hub's own namespace, counts.",
    printcolumn(name = "scope", type_ = "string", json_path = ".spec.scope"),
    printcolumn(
        name = "adopt",
        type_ = "string",
        json_path = ".spec.syncController.adoptResources"
    ),
    printcolumn(
        name = "paused",
        type_ = "string",
        json_path = r".metadata.annotations.fedhub\.io/paused"
    ),
    printcolumn(
        name = "age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct KubeFedConfigSpec {
    /// `Cluster` federates every namespace; `Namespaced` only the hub's own. It cannot be changed.
    #[schemars(extend("x-kubernetes-validations" = [rule("self == oldSelf", "scope cannot be changed")]))]
    pub scope: Scope,
    /// KubeFed's fixed waits. They are accepted, but the hub has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = {}))]
    pub controller_duration: Option<ControllerDurations>,
    /// The timing of leader election.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = election_default(), "x-kubernetes-validations" = election_rules()))]
    pub leader_elect: Option<LeaderElection>,
    /// How members are probed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = {}))]
    pub cluster_health_check: Option<ClusterHealthCheck>,
    /// How objects are propagated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = {}))]
    pub sync_controller: Option<SyncController>,
    /// How status is collected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = {}))]
    pub status_controller: Option<StatusController>,
    /// Features to turn on or off, each named once. One that is not listed keeps its default.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(extend(
        "default" = GATES.map(|(name, configuration)| FeatureGate::new(name, configuration)),
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["name"],
    ))]
    pub feature_gates: Vec<FeatureGate>,
}

/// Spelled out, because the server checks a default against the rules without filling it in.
fn election_default() -> Value {
    json!({
        "leaseDuration": LEASE_DURATION,
        "renewDeadline": RENEW_DEADLINE,
        "retryPeriod": RETRY_PERIOD,
    })
}

fn election_rules() -> [Value; 2] {
    // CEL cannot multiply durations.
    let times = |count, field| vec![format!("duration(self.{field})"); count].join(" + ");
    [
        rule(
            "duration(self.leaseDuration) > duration(self.renewDeadline)",
            "leaseDuration must be longer than renewDeadline",
        ),
        rule(
            &format!(
                "{} > {}",
                times(5, "renewDeadline"),
                times(6, "retryPeriod")
            ),
            "renewDeadline must be longer than 1.2 times retryPeriod",
        ),
    ]
}

/// KubeFed's fixed waits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControllerDurations {
    /// How long KubeFed waited after a member became ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "20s"))]
    pub available_delay: Option<GoDuration>,
    /// How long KubeFed waited after a member stopped being ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "60s"))]
    pub unavailable_delay: Option<GoDuration>,
    /// How long KubeFed waited for its caches before it exited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "5m"))]
    pub cache_sync_timeout: Option<GoDuration>,
}

/// The timing of leader election.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LeaderElection {
    /// How long a standby waits for a silent leader. It must exceed `renewDeadline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = LEASE_DURATION))]
    pub lease_duration: Option<GoDuration>,
    /// How long a leader goes on without renewing its lease. It must exceed 1.2 times
    /// `retryPeriod`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = RENEW_DEADLINE))]
    pub renew_deadline: Option<GoDuration>,
    /// The time between attempts to take or renew the lease.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = RETRY_PERIOD))]
    pub retry_period: Option<GoDuration>,
    /// Where KubeFed kept its lock: `configmaps` or `endpoints`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "configmaps", "enum" = ["configmaps", "endpoints"]))]
    pub resource_lock: Option<String>,
}

/// How members are probed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterHealthCheck {
    /// The time between probes of a member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = PROBE_PERIOD))]
    pub period: Option<GoDuration>,
    /// How long a probe may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = PROBE_TIMEOUT))]
    pub timeout: Option<GoDuration>,
    /// How many failed probes in a row make a member not ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1), extend("default" = FAILURE_THRESHOLD))]
    pub failure_threshold: Option<i64>,
    /// How many good probes in a row make a member ready again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1), extend("default" = SUCCESS_THRESHOLD))]
    pub success_threshold: Option<i64>,
}

/// How objects are propagated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SyncController {
    /// KubeFed's number of workers for each type. The hub has a queue for each member instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1), extend("default" = 1))]
    pub max_concurrent_reconciles: Option<i64>,
    /// `Enabled` takes over an object of the same name that a member already has; `Disabled`
    /// reports it. If unset, it is taken over only if that changes none of its values. A federated
    /// object's `spec.adopt` takes precedence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Switch")]
    pub adopt_resources: Option<Switch>,
}

/// How status is collected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StatusController {
    /// KubeFed's number of status workers. The hub does not use it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1), extend("default" = 1))]
    pub max_concurrent_reconciles: Option<i64>,
}

/// One feature, on or off.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FeatureGate {
    /// `PushReconciler` (propagation; on by default), `RawResourceStatusCollection`
    /// (`remoteStatus`; off) or `SchedulerPreferences` (replica scheduling; on).
    #[schemars(extend("enum" = GATES.map(|(name, _)| name)))]
    pub name: String,
    /// `Enabled` or `Disabled`.
    pub configuration: Switch,
}

impl FeatureGate {
    /// Propagation as a whole.
    pub const PUSH_RECONCILER: &str = "PushReconciler";
    /// Copying members' status into `remoteStatus`.
    pub const RAW_RESOURCE_STATUS_COLLECTION: &str = "RawResourceStatusCollection";
    /// Replica scheduling.
    pub const SCHEDULER_PREFERENCES: &str = "SchedulerPreferences";

    /// Turns the named feature on or off.
    pub fn new(name: impl Into<String>, configuration: Switch) -> Self {
        let name = name.into();
        Self {
            name,
            configuration,
        }
    }
}
