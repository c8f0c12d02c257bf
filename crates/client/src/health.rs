//! A member's health, and how a KubeFedCluster's status tells it.

use std::fmt;

use fedhub_api::ClusterCondition;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

/// What the probes have found, after thresholds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    /// Whether the member may be read and written.
    pub ready: bool,
    /// The cause, as one word.
    pub reason: HealthReason,
    /// The cause, in words.
    pub message: String,
    /// The UID of the cluster that answered, if the verdict rests on it.
    pub cluster_uid: Option<String>,
    /// The API server's version, when last seen.
    pub kubernetes_version: Option<String>,
    /// The zones of its nodes when last seen, sorted.
    pub zones: Vec<String>,
    /// The region of its nodes when last seen.
    pub region: Option<String>,
}

/// Why a member is or is not ready. It displays as the `Ready` condition's reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HealthReason {
    /// `/readyz` passes and the credentials are accepted.
    Ready,
    /// The server answers, but `/readyz` fails.
    NotReady,
    /// No answer.
    NotReachable,
    /// The server rejects the credentials.
    Unauthorized,
    /// The credentials may not read what every user normally can.
    Forbidden,
    /// The server's certificate fails a check.
    CertificateInvalid,
    /// The credential plugin gives no token.
    PluginFailed,
    /// The KubeFedCluster or its Secret is unusable.
    ConfigMalformed,
    /// Another cluster answers than the one on record.
    IdentityMismatch,
    /// The server answers, but does not show which cluster it is.
    IdentityUnknown,
    /// The cluster is a member under another name.
    AlreadyJoined,
}

impl fmt::Display for HealthReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ready => "ClusterReady",
            Self::NotReady => "ClusterNotReady",
            Self::NotReachable => "ClusterNotReachable",
            Self::Unauthorized => "ClusterUnauthorized",
            Self::Forbidden => "ClusterForbidden",
            Self::CertificateInvalid => "ClusterCertificateInvalid",
            Self::PluginFailed => "CredentialPluginFailed",
            Self::ConfigMalformed => "ClusterConfigMalformed",
            Self::IdentityMismatch => "ClusterIdentityMismatch",
            Self::IdentityUnknown => "ClusterIdentityUnknown",
            Self::AlreadyJoined => "ClusterAlreadyJoined",
        })
    }
}

impl Health {
    /// A verdict with no facts about the cluster.
    pub fn new(reason: HealthReason, message: impl Into<String>) -> Self {
        Self {
            ready: reason == HealthReason::Ready,
            reason,
            message: message.into(),
            cluster_uid: None,
            kubernetes_version: None,
            zones: Vec::new(),
            region: None,
        }
    }

    /// The conditions to publish: `Ready`, and after it the one that KubeFed would have written.
    /// Each keeps its transition time from `previous` if its status is the same.
    pub fn conditions(
        &self,
        previous: &[ClusterCondition],
        now: Timestamp,
    ) -> Vec<ClusterCondition> {
        // Kubernetes stores whole seconds; this way what is written equals what is read back.
        let now = Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
        let condition = |type_: &str, holds: bool, reason: &dyn fmt::Display, message: &str| {
            let status = if holds { "True" } else { "False" };
            let unchanged = previous
                .iter()
                .find(|old| old.type_ == type_ && old.status == status);
            let since = unchanged.and_then(|old| old.last_transition_time.clone());
            let mut condition = ClusterCondition::default();
            condition.type_ = type_.into();
            condition.status = status.into();
            condition.reason = Some(reason.to_string());
            condition.message = Some(message.into());
            condition.last_probe_time = Some(now.clone());
            condition.last_transition_time = since.or_else(|| Some(now.clone()));
            condition
        };
        let ready = condition("Ready", self.ready, &self.reason, &self.message);
        let second = match self.reason {
            HealthReason::Ready
            | HealthReason::PluginFailed
            | HealthReason::IdentityMismatch
            | HealthReason::IdentityUnknown
            | HealthReason::AlreadyJoined => None,
            HealthReason::NotReady | HealthReason::Unauthorized | HealthReason::Forbidden => {
                Some(condition(
                    "Offline",
                    false,
                    &"ClusterReachable",
                    "cluster is reachable",
                ))
            }
            HealthReason::NotReachable | HealthReason::CertificateInvalid => Some(condition(
                "Offline",
                true,
                &HealthReason::NotReachable,
                &self.message,
            )),
            HealthReason::ConfigMalformed => Some(condition(
                "ConfigMalformed",
                true,
                &self.reason,
                &self.message,
            )),
        };
        [ready].into_iter().chain(second).collect()
    }
}
