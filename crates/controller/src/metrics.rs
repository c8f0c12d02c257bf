//! What `/metrics` serves. No series is for a single object.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fedhub_api::federated::RolloutPhase;
use fedhub_client::{ApiError, Health, HealthReason, Monitor};
use fedhub_core::Kind;
use fedhub_tunnel::Tunnels;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::fence::LeaderFence;

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram>;

const KUBEFED_BUCKETS: [f64; 21] = [
    0.01, 0.05, 0.1, 0.5, 1.0, 2.5, 5.0, 7.5, 10.0, 12.5, 15.0, 17.5, 20.0, 22.5, 25.0, 27.5, 30.0,
    50.0, 75.0, 100.0, 1000.0,
];
const LATENCY_BUCKETS: [f64; 12] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 60.0,
];
/// Few enough that all of a member's series can be removed when it leaves.
const ERROR_CODES: [&str; 9] = [
    "400",
    "401",
    "403",
    "422",
    "429",
    "4xx",
    "5xx",
    "timeout",
    "unreachable",
];

pub(crate) struct Metrics {
    registry: Registry,
    // Set afresh for each scrape.
    pub leader: Gauge,
    pub kubefed_running: Gauge,
    pub failover_suspended: Gauge,
    removals_held: Family<Labels, Gauge>,
    rollouts: Family<Labels, Gauge>,
    autoscalers: Family<Labels, Gauge>,
    joined: Gauge,
    cluster_states: Family<Labels, Gauge>,
    queue_depth: Family<Labels, Gauge>,
    copies: Family<Labels, Gauge>,
    agent_connected: Family<Labels, Gauge>,
    agent_info: Family<Labels, Gauge>,
    agent_handshakes: Family<Labels, Counter>,

    probe_duration: Histogram,
    pub connection_duration: Histogram,
    dispatch_duration: Family<[(&'static str, &'static str); 1], Histogram>,
    reconciles: Family<Labels, Counter>,
    rescales: Family<Labels, Counter>,
    reconcile_errors: Family<Labels, Counter>,
    reconcile_time: Histograms,
    max_workers: Family<Labels, Gauge>,
    active_workers: Family<Labels, Gauge>,
    request_duration: Histograms,
    request_errors: Family<Labels, Counter>,
    propagation_duration: Histograms,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn of_cluster(cluster: &str) -> Labels {
    vec![("cluster", cluster.to_owned())]
}

fn with(mut labels: Labels, name: &'static str, value: &str) -> Labels {
    labels.push((name, value.to_owned()));
    labels
}

fn of_controller(kind: &Kind) -> Labels {
    vec![("controller", kind.kind.to_lowercase())]
}

fn count(amount: usize) -> i64 {
    amount.try_into().unwrap_or(i64::MAX)
}

impl Metrics {
    #[rustfmt::skip] // One line for each metric reads as a table.
    pub fn new() -> Self {
        let kubefed: fn() -> Histogram = || Histogram::new(KUBEFED_BUCKETS);
        let latencies = || Histograms::new_with_constructor(|| Histogram::new(LATENCY_BUCKETS));
        let mut registry = Registry::default();
        let all = &mut registry;
        Self {
            leader: add(all, "fedhub_leader", "1 while this process is the one that writes", Gauge::default()),
            kubefed_running: add(all, "fedhub_kubefed_running", "1 while KubeFed's lock keeps the hub from acting", Gauge::default()),
            failover_suspended: add(all, "fedhub_failover_suspended", "1 while most members are down together, so that nothing fails over", Gauge::default()),
            removals_held: add(all, "fedhub_removals_held", "Removals from a member that the brake holds", Family::default()),
            rollouts: add(all, "fedhub_rollouts", "Objects with spec.rollout, by the phase of their rollout", Family::default()),
            autoscalers: add(all, "fedhub_autoscalers", "Autoscaled preferences, by the reason of their condition Autoscaling", Family::default()),
            rescales: add(all, "fedhub_rescales", "Changes that autoscalers have made to a total", Family::default()),
            joined: add(all, "joined_cluster_total", "Registered members", Gauge::default()),
            cluster_states: add(all, "kubefedcluster_total", "1 for the state that a member is in", Family::default()),
            queue_depth: add(all, "fedhub_member_queue_depth", "Requests waiting for a member or under way", Family::default()),
            copies: add(all, "fedhub_member_copies", "Copies by their code in status.clusters", Family::default()),
            agent_connected: add(all, "fedhub_agent_connected", "1 while a member's agent has a tunnel to this leader", Family::default()),
            agent_info: add(all, "fedhub_agent_info", "1 for the version of a connected agent", Family::default()),
            agent_handshakes: add(all, "fedhub_agent_handshakes", "Connections to --tunnel-listen, by how their handshake ended", Family::default()),
            probe_duration: add(all, "cluster_health_status_duration_seconds", "Time that a probe takes", kubefed()),
            connection_duration: add(all, "cluster_client_connection_duration_seconds", "Time from new credentials to a member's first probe result", kubefed()),
            dispatch_duration: add(all, "dispatch_operation_duration_seconds", "Time that a write to a member takes", Family::new_with_constructor(kubefed)),
            reconciles: add(all, "controller_runtime_reconcile", "Plans made, by how they left the object", Family::default()),
            reconcile_errors: add(all, "controller_runtime_reconcile_errors", "Plans that left the object failing", Family::default()),
            reconcile_time: add(all, "controller_runtime_reconcile_time_seconds", "Time that a plan takes", latencies()),
            max_workers: add(all, "controller_runtime_max_concurrent_reconciles", "Requests for a type that members can have under way", Family::default()),
            active_workers: add(all, "controller_runtime_active_workers", "Requests for a type that members have under way", Family::default()),
            request_duration: add(all, "fedhub_member_request_duration_seconds", "Time that a request to a member takes", latencies()),
            request_errors: add(all, "fedhub_member_request_errors", "Failed requests to a member, but for 404 and 409", Family::default()),
            propagation_duration: add(all, "fedhub_propagation_duration_seconds", "Time from the hub seeing an edit to a member accepting its write", latencies()),
            registry,
        }
    }

    pub fn monitor(
        &self,
        cluster: &str,
        fence: &LeaderFence,
        writes: Arc<AtomicBool>,
    ) -> MemberMonitor {
        // A counter that first appears at 1 shows no increase.
        let errors = ERROR_CODES.map(|code| {
            (self.request_errors).get_or_create_owned(&with(of_cluster(cluster), "code", code))
        });
        drop(
            self.propagation_duration
                .get_or_create(&of_cluster(cluster)),
        );
        MemberMonitor {
            fence: fence.clone(),
            writes,
            probe_duration: self.probe_duration.clone(),
            request_duration: self
                .request_duration
                .get_or_create_owned(&of_cluster(cluster)),
            errors,
        }
    }

    pub fn forget_cluster(&self, cluster: &str) {
        self.request_duration.remove(&of_cluster(cluster));
        self.propagation_duration.remove(&of_cluster(cluster));
        for code in ERROR_CODES {
            self.request_errors
                .remove(&with(of_cluster(cluster), "code", code));
        }
    }

    pub fn dispatched(&self, action: &'static str, took: Duration) {
        let labels = [("action", action)];
        (self.dispatch_duration.get_or_create(&labels)).observe(took.as_secs_f64());
    }

    pub fn propagated(&self, cluster: &str, took: Duration) {
        (self
            .propagation_duration
            .get_or_create(&of_cluster(cluster)))
        .observe(took.as_secs_f64());
    }

    pub fn reconciled(&self, kind: &Kind, result: &str, took: Duration) {
        let controller = of_controller(kind);
        (self.reconcile_time.get_or_create(&controller)).observe(took.as_secs_f64());
        (self.reconcile_errors.get_or_create(&controller)).inc_by((result == "error").into());
        (self
            .reconciles
            .get_or_create(&with(controller, "result", result)))
        .inc();
    }

    pub fn rescaled(&self, is_up: bool) {
        let direction = if is_up { "up" } else { "down" };
        let labels = with(Labels::new(), "direction", direction);
        self.rescales.get_or_create(&labels).inc();
    }

    pub fn count_autoscaler(&self, reason: &str) {
        let labels = with(Labels::new(), "reason", reason);
        self.autoscalers.get_or_create(&labels).inc();
    }

    /// Begins a scrape, dropping the gauges of members and types that have gone.
    pub fn reset_gauges(&self, members: usize) {
        self.joined.set(count(members));
        self.autoscalers.clear();
        // A counter that first appears at 1 shows no increase.
        for direction in ["up", "down"] {
            let labels = with(Labels::new(), "direction", direction);
            drop(self.rescales.get_or_create(&labels));
        }
        let members = [
            &self.cluster_states,
            &self.queue_depth,
            &self.copies,
            &self.removals_held,
        ];
        let types = [&self.max_workers, &self.active_workers, &self.rollouts];
        members.into_iter().chain(types).for_each(Family::clear);
        for phase in [
            "Progressing",
            "Soaking",
            "AwaitingPromotion",
            "Paused",
            "Halted",
            "RolledBack",
            "Complete",
        ] {
            self.rollouts
                .get_or_create(&vec![("phase", phase.to_owned())])
                .set(0);
        }
    }

    pub fn show_member(&self, cluster: &str, health: Option<&Health>, queue_depth: usize) {
        (self.queue_depth.get_or_create(&of_cluster(cluster))).set(count(queue_depth));
        let current = health.map(|health| match health.reason {
            HealthReason::Ready => "ready",
            HealthReason::NotReady
            | HealthReason::ConfigMalformed
            | HealthReason::IdentityMismatch
            | HealthReason::IdentityUnknown
            | HealthReason::AlreadyJoined => "notready",
            _ => "offline",
        });
        for state in ["ready", "notready", "offline"]
            .into_iter()
            .filter(|_| health.is_some())
        {
            let labels = with(of_cluster(cluster), "state", state);
            (self.cluster_states.get_or_create(&labels)).set((current == Some(state)).into());
        }
    }

    pub fn show_agents(&self, tunnels: &Tunnels) {
        self.agent_connected.clear();
        self.agent_info.clear();
        for agent in tunnels.agents() {
            let labels = of_cluster(&agent.cluster);
            (self.agent_connected.get_or_create(&labels)).set(agent.version.is_some().into());
            if let Some(version) = &agent.version {
                (self
                    .agent_info
                    .get_or_create(&with(labels, "version", version)))
                .set(1);
            }
        }
        for (result, total) in tunnels.outcomes() {
            let labels = vec![("result", result.to_owned())];
            let counter = self.agent_handshakes.get_or_create(&labels);
            counter.inc_by(total.saturating_sub(counter.get()));
        }
    }

    pub fn show_copies(&self, cluster: &str, state: &str, amount: usize) {
        let labels = with(of_cluster(cluster), "state", state);
        self.copies.get_or_create(&labels).set(count(amount));
    }

    pub fn show_held(&self, cluster: &str, removals: usize) {
        self.removals_held
            .get_or_create(&of_cluster(cluster))
            .set(count(removals));
    }

    pub fn count_rollout(&self, phase: RolloutPhase) {
        self.rollouts
            .get_or_create(&vec![("phase", format!("{phase:?}"))])
            .inc();
    }

    pub fn show_type(&self, kind: &Kind, active: usize, most: usize) {
        (self.active_workers.get_or_create(&of_controller(kind))).set(count(active));
        (self.max_workers.get_or_create(&of_controller(kind))).set(count(most));
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

/// Fences and measures one member's client.
pub(crate) struct MemberMonitor {
    fence: LeaderFence,
    /// Whether the member is its cluster's first name.
    writes: Arc<AtomicBool>,
    probe_duration: Histogram,
    request_duration: Histogram,
    errors: [Counter; ERROR_CODES.len()],
}

impl Monitor for MemberMonitor {
    fn may_write(&self) -> bool {
        self.fence.holds() && self.writes.load(Ordering::SeqCst)
    }

    fn called(&self, took: Duration, error: Option<&ApiError>) {
        self.request_duration.observe(took.as_secs_f64());
        let failure = error.and_then(error_code);
        let mut counters = ERROR_CODES.iter().zip(&self.errors);
        if let Some((_, counter)) = counters.find(|(code, _)| Some(**code) == failure.as_deref()) {
            counter.inc();
        }
    }

    fn probed(&self, took: Duration) {
        self.probe_duration.observe(took.as_secs_f64());
    }
}

/// "Not found" and "conflict" are answers that the hub expects in ordinary work.
fn error_code(error: &ApiError) -> Option<String> {
    Some(match (error, error.code()) {
        (ApiError::Withheld, _) | (_, Some(404 | 409)) => return None,
        (ApiError::Timeout(_), _) => "timeout".to_owned(),
        (_, None) => "unreachable".to_owned(),
        (_, Some(code @ (400 | 401 | 403 | 422 | 429))) => code.to_string(),
        (_, Some(500..)) => "5xx".to_owned(),
        (_, Some(_)) => "4xx".to_owned(),
    })
}
