//! The lock by which a running KubeFed shows itself.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

const ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// KubeFed's leader record. While KubeFed runs, it changes every few seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct KubeFedLock {
    /// The leading process; empty if it has stepped down.
    pub holder_identity: String,
    lease_duration_seconds: u32,
    renew_time: Option<Timestamp>,
}

impl KubeFedLock {
    /// The name of the ConfigMap or Endpoints, in the system namespace, that carries the record.
    pub const NAME: &str = "kubefed-controller-manager";
    /// The core resources that it may be kept in.
    pub const RESOURCES: [&str; 2] = ["configmaps", "endpoints"];

    /// The record among these annotations, if it has a holder.
    pub fn read(annotations: &BTreeMap<String, String>) -> Option<Self> {
        let lock: Self = serde_json::from_str(annotations.get(ANNOTATION)?).ok()?;
        Some(lock).filter(|lock| !lock.holder_identity.is_empty())
    }

    /// How long each renewal is good for.
    pub fn lease(&self) -> Duration {
        Duration::from_secs(self.lease_duration_seconds.into())
    }

    /// How long the record must now stay unchanged to have lapsed. KubeFed's clock may differ from
    /// ours, so its time is only trusted to show that it has been gone for minutes.
    pub fn lapses_after(&self, now: Timestamp) -> Duration {
        const SKEW: Duration = Duration::from_secs(120);
        let lease = self.lease();
        let age = self.renew_time.map(|at| now.duration_since(at));
        match age.and_then(|age| Duration::try_from(age).ok()) {
            Some(age) if age > lease + SKEW => Duration::ZERO,
            _ => lease,
        }
    }
}
