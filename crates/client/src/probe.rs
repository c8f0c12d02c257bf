//! Asks a member how it is, over and over.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::OptionFuture;
use http::{HeaderValue, Response};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::client::{Client, JSON, METADATA_LIST, success};
use crate::error::{ApiError, Refusal, decode};
use crate::health::{Health, HealthReason};
use crate::threshold::Thresholds;
use crate::{Registration, Tunnel, clock};

const FACTS_LIFE: Duration = Duration::from_secs(600);
const FACTS_RETRY: Duration = Duration::from_secs(30);
const SOME_NODES: &str = "/api/v1/nodes?limit=500";
const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
const REGION_LABEL: &str = "topology.kubernetes.io/region";

/// How a member is probed: KubeFedConfig's `clusterHealthCheck`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProbeSettings {
    /// The time from the start of one probe to the next.
    pub period: Duration,
    /// The deadline of each request.
    pub timeout: Duration,
    /// How many failures in a row make a ready member not ready.
    pub failure_threshold: u32,
    /// How many successes in a row make it ready again.
    pub success_threshold: u32,
}

/// Probes until a sender is dropped. `tokens` gives a token to take the place of the client's own.
pub(crate) async fn run(
    client: Client,
    registration: Option<Registration>,
    tunnel: Option<Arc<dyn Tunnel>>,
    mut settings: watch::Receiver<ProbeSettings>,
    mut tokens: watch::Receiver<Option<HeaderValue>>,
    published: watch::Sender<Option<Health>>,
) {
    let mut thresholds = Thresholds::default();
    let mut facts = Facts::default();
    let mut known = None;
    let mut token = None;
    loop {
        // An agent that is on its way back is no outage, and one that is back need not wait a period.
        OptionFuture::from(tunnel.as_ref().map(|it| it.settled())).await;
        let arrival = OptionFuture::from(tunnel.as_ref().map(|it| it.arrival()));
        let started = Instant::now();
        let current = settings.borrow_and_update().clone();
        let latest = tokens.borrow_and_update().clone();
        if latest != token {
            // Behind a proxy it may lead to another cluster, so nothing found so far counts.
            (token, known, thresholds) = (latest, None, Thresholds::default());
        }
        let client = client.trying(token.clone());
        let health = check(&client, registration.as_ref(), known, current.timeout).await;
        // After any failure, another cluster may have taken the address.
        known = health.cluster_uid.clone().filter(|_| health.ready);
        if let Some(monitor) = client.monitor() {
            monitor.probed(started.elapsed());
        }
        let needed = if health.ready {
            client.accept_token();
            facts.refresh(&client, current.timeout).await;
            current.success_threshold
        } else if health.reason == HealthReason::IdentityMismatch {
            1
        } else {
            // It may be restarting into a new version.
            facts.fresh_until = None;
            current.failure_threshold
        };
        if thresholds.admit(health.ready, needed) {
            publish(&client, &published, facts.added_to(health));
        }
        let rest = until_next(started.elapsed(), current.period, clock::now());
        let woken = tokio::select! {
            biased;
            changed = settings.changed() => changed,
            changed = tokens.changed() => changed,
            Some(()) = arrival => Ok(()),
            () = tokio::time::sleep(rest) => Ok(()),
        };
        if woken.is_err() {
            return;
        }
    }
}

/// The time to the next probe, after one that `took` so long. Waking up costs more than a probe,
/// so each starts at the nearest tenth of a period by the clock, together with other members'.
fn until_next(took: Duration, period: Duration, now: Timestamp) -> Duration {
    let (rest, tenth) = (period.saturating_sub(took), period / 10);
    let latest = rest.saturating_add(tenth / 2);
    let at = now.as_duration().unsigned_abs().saturating_add(latest);
    let past_tenth = at.as_nanos().checked_rem(tenth.as_nanos()).unwrap_or(0);
    latest.saturating_sub(Duration::from_nanos_u128(past_tenth))
}

fn publish(client: &Client, published: &watch::Sender<Option<Health>>, health: Health) {
    // Under the channel's lock, so that nobody sees the mark and the health disagree.
    published.send_if_modified(|standing| {
        let changed = standing.as_ref() != Some(&health);
        if changed {
            tracing::info!(ready = health.ready, reason = %health.reason, detail = health.message, "cluster health changed");
            client.set_down(!health.ready);
            *standing = Some(health);
        }
        changed
    });
}

/// `known` is the cluster's UID, if the probe before this one passed.
async fn check(
    client: &Client,
    registration: Option<&Registration>,
    known: Option<String>,
    timeout: Duration,
) -> Health {
    // Sent together, the two share their packets and wake-ups. A member that was down gets only one.
    let early = (registration.filter(|_| known.is_some())).map(|it| it.ask(client, timeout));
    let (readyz, identity) = tokio::join!(
        client.probe("/readyz", "*/*", timeout),
        OptionFuture::from(early)
    );
    match readyz {
        Ok(response) if response.status().is_success() => {}
        Ok(response) => return refused("/readyz", &response),
        Err(error) => return unanswered(&error),
    }
    let ready = |cluster_uid| Health {
        cluster_uid,
        ..Health::new(HealthReason::Ready, "/readyz responded with ok")
    };
    let Some(registration) = registration else {
        return rejection(client, timeout).await.unwrap_or(ready(None));
    };
    let identity = match identity {
        Some(answer) => answer,
        None => registration.ask(client, timeout).await,
    };
    let error = match identity {
        Ok(found) => return registration.refuse(&found).unwrap_or(ready(Some(found))),
        Err(error) => error,
    };
    if error.code().is_some()
        && let Some(rejected) = rejection(client, timeout).await
    {
        return rejected;
    }
    // A busy server that passes /readyz has not become another cluster.
    match known {
        Some(_) => ready(known),
        None => registration.unknown(&error),
    }
}

/// Anyone may read /readyz, and a gateway may answer it without a look at the credentials.
/// Discovery needs a known user but no granted rights.
async fn rejection(client: &Client, timeout: Duration) -> Option<Health> {
    let response = client.probe("/api", JSON, timeout).await.ok()?;
    matches!(response.status().as_u16(), 401 | 403).then(|| refused("/api", &response))
}

fn refused(path: &str, response: &Response<Bytes>) -> Health {
    let refusal = Refusal::from_response(response);
    let body = String::from_utf8_lossy(response.body());
    let failed_checks = body
        .lines()
        .filter_map(|line| line.strip_prefix("[-]")?.split(' ').next());
    let failed_checks = failed_checks.take(10).collect::<Vec<_>>().join(", ");
    match refusal.code {
        401 => Health::new(
            HealthReason::Unauthorized,
            "the cluster rejects the credentials (401); put valid ones in its Secret",
        ),
        403 => Health::new(
            HealthReason::Forbidden,
            format!("the credentials may not read {path}: {refusal}"),
        ),
        _ if failed_checks.is_empty() => Health::new(
            HealthReason::NotReady,
            format!("{path} responded with {refusal}"),
        ),
        _ => Health::new(
            HealthReason::NotReady,
            format!("{path} has failing checks: {failed_checks}"),
        ),
    }
}

fn unanswered(error: &ApiError) -> Health {
    match error {
        ApiError::Certificate(_) => {
            Health::new(HealthReason::CertificateInvalid, error.to_string())
        }
        ApiError::Plugin(_) => Health::new(HealthReason::PluginFailed, error.to_string()),
        _ => Health::new(
            HealthReason::NotReachable,
            format!("cluster is not reachable: {error}"),
        ),
    }
}

/// What seldom changes about a member. Whatever cannot be read keeps its last value.
#[derive(Default)]
struct Facts {
    version: Option<String>,
    zones: Vec<String>,
    region: Option<String>,
    fresh_until: Option<Instant>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    git_version: String,
}

#[derive(Deserialize)]
struct Nodes {
    items: Option<Vec<Node>>,
}

#[derive(Deserialize)]
struct Node {
    metadata: Labelled,
}

#[derive(Deserialize)]
struct Labelled {
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

impl Facts {
    async fn refresh(&mut self, client: &Client, timeout: Duration) {
        if self.fresh_until.is_some_and(|until| Instant::now() < until) {
            return;
        }
        let (version, nodes) = tokio::join!(
            fetch::<Version>(client, "/version", JSON, timeout),
            fetch::<Nodes>(client, SOME_NODES, METADATA_LIST, timeout),
        );
        let life = if version.is_some() {
            FACTS_LIFE
        } else {
            FACTS_RETRY
        };
        self.fresh_until = Some(Instant::now() + life);
        if let Some(version) = version {
            self.version = Some(version.git_version);
        }
        if let Some(nodes) = nodes {
            self.zones = nodes.values_of(ZONE_LABEL).into_iter().collect();
            self.region = nodes.values_of(REGION_LABEL).pop_first();
        }
    }

    fn added_to(&self, health: Health) -> Health {
        Health {
            kubernetes_version: self.version.clone(),
            zones: self.zones.clone(),
            region: self.region.clone(),
            ..health
        }
    }
}

impl Nodes {
    fn values_of(&self, label: &str) -> BTreeSet<String> {
        let nodes = self.items.iter().flatten();
        nodes
            .filter_map(|node| node.metadata.labels.get(label).cloned())
            .collect()
    }
}

async fn fetch<T: DeserializeOwned>(
    client: &Client,
    path: &str,
    accept: &'static str,
    timeout: Duration,
) -> Option<T> {
    let body = client.probe(path, accept, timeout).await.and_then(success);
    body.and_then(|body| decode(&body, "what was asked for"))
        .inspect_err(|error| tracing::debug!(path, %error, "cannot read a fact about the cluster"))
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probes_start_on_tenths_of_the_period_and_then_keep_the_period() {
        // The time now, what the probe took, and the rest that follows, in milliseconds.
        let rows = [
            (20_030, 30, 9970),
            (19_999, 1, 10_001),
            (20_400, 0, 9600),
            (20_600, 0, 10_400),
            (31_300, 11_300, 0),
        ];
        for (now, took, rest) in rows {
            let (now, took) = (
                Timestamp::from_millisecond(now).unwrap(),
                Duration::from_millis(took),
            );
            assert_eq!(
                until_next(took, Duration::from_secs(10), now).as_millis(),
                rest
            );
        }
    }
}
