//! What a KubeFedConfig comes to, with the defaults filled in.

use std::time::Duration;

use super::{
    ClusterHealthCheck, FAILURE_THRESHOLD, GATES, KubeFedConfigSpec, LEASE_DURATION,
    LeaderElection, PROBE_PERIOD, PROBE_TIMEOUT, RENEW_DEADLINE, RETRY_PERIOD, SUCCESS_THRESHOLD,
};
use crate::{GoDuration, Switch};

/// The settings in force. A value that is absent, or not above zero, gives way to its default.
impl KubeFedConfigSpec {
    /// Whether the hub takes over objects that members already have, unless an object says. With
    /// `None`, it does so only if that changes none of their values.
    pub fn adopts(&self) -> Option<bool> {
        let setting = self.sync_controller.as_ref()?.adopt_resources;
        setting.map(Switch::is_enabled)
    }

    /// Whether the [`FeatureGate`](super::FeatureGate) of this name is on.
    pub fn feature_enabled(&self, name: &str) -> bool {
        self.feature_gates
            .iter()
            .map(|gate| (gate.name.as_str(), gate.configuration))
            .chain(GATES)
            .find(|(gate, _)| *gate == name)
            .is_some_and(|(_, configuration)| configuration.is_enabled())
    }

    /// The time between probes of a member.
    pub fn probe_period(&self) -> Duration {
        duration_or(self.health_check().period, PROBE_PERIOD)
    }

    /// How long a probe may take.
    pub fn probe_timeout(&self) -> Duration {
        duration_or(self.health_check().timeout, PROBE_TIMEOUT)
    }

    /// How many failed probes in a row make a member not ready.
    pub fn failure_threshold(&self) -> u32 {
        count_or(self.health_check().failure_threshold, FAILURE_THRESHOLD)
    }

    /// How many good probes in a row make a member ready again.
    pub fn success_threshold(&self) -> u32 {
        count_or(self.health_check().success_threshold, SUCCESS_THRESHOLD)
    }

    /// How long a standby waits for a silent leader.
    pub fn lease_duration(&self) -> Duration {
        duration_or(self.election().lease_duration, LEASE_DURATION)
    }

    /// How long a leader goes on without renewing its lease.
    pub fn renew_deadline(&self) -> Duration {
        duration_or(self.election().renew_deadline, RENEW_DEADLINE)
    }

    /// The time between attempts to take or renew the lease.
    pub fn retry_period(&self) -> Duration {
        duration_or(self.election().retry_period, RETRY_PERIOD)
    }

    fn health_check(&self) -> ClusterHealthCheck {
        self.cluster_health_check.clone().unwrap_or_default()
    }

    fn election(&self) -> LeaderElection {
        self.leader_elect.clone().unwrap_or_default()
    }
}

fn duration_or(set: Option<GoDuration>, default: GoDuration) -> Duration {
    set.filter(|set| !set.get().is_zero())
        .unwrap_or(default)
        .get()
}

fn count_or(set: Option<i64>, default: u32) -> u32 {
    set.filter(|count| *count > 0)
        .map_or(default, |count| count.try_into().unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::FeatureGate;

    #[test]
    fn defaults_fill_what_is_absent_or_unusable() {
        let spec: KubeFedConfigSpec = serde_json::from_value(json!({
            "scope": "Cluster",
            "leaderElect": null,
            "clusterHealthCheck": {"period": "0s", "timeout": "1m0s", "failureThreshold": -1, "successThreshold": 2},
            "featureGates": [{"name": "PushReconciler", "configuration": "Disabled"}],
        }))
        .unwrap();
        assert_eq!(spec.probe_period(), Duration::from_secs(10));
        assert_eq!(spec.probe_timeout(), Duration::from_secs(60));
        assert_eq!((spec.failure_threshold(), spec.success_threshold()), (3, 2));
        assert_eq!(spec.lease_duration(), Duration::from_secs(15));
        assert_eq!(spec.adopts(), None);
        assert!(!spec.feature_enabled(FeatureGate::PUSH_RECONCILER));
        assert!(!spec.feature_enabled(FeatureGate::RAW_RESOURCE_STATUS_COLLECTION));
        assert!(spec.feature_enabled(FeatureGate::SCHEDULER_PREFERENCES));
        assert!(!spec.feature_enabled("Unknown"));
    }
}
