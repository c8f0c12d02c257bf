//! The traffic policy towards one API server.

use super::network::Channel;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http_body_util::{BodyExt, Limited};
use tokio::sync::Semaphore;
use tower::{ServiceBuilder, ServiceExt};

use super::layers::{Breaker, Guard, HoldOff, RetryAfter};
use super::monitor::{MonitorSlot, fence};
use super::network::{Body, Connector, connecting_in_turn};
use super::relayed::vouch;
use super::seats::{Seats, WatchChannels};
use super::transport::Transport;
use crate::ApiError;

/// How many calls one member is usually sent at a time. Watches and probes are not counted.
pub const MEMBER_CONCURRENCY: usize = 16;

const RETRIES: u32 = 2;
/// Enough for a whole list from a server that does not page.
const MAX_BODY_BYTES: usize = 512 << 20;

/// The numbers that differ between members, the hub and tests.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub concurrency: usize,
    /// How many watches share the calls' connection, which has a hundred streams for both.
    pub watches_beside_calls: usize,
    pub call: Duration,
    pub list_page: Duration,
    pub retry_after_cap: Duration,
    pub plugin: Duration,
    /// The longest that the server is asked to keep a watch open.
    pub watch: Duration,
}

impl Limits {
    pub const MEMBER: Self = Self {
        // Beyond the usual places, each namespace that has none may take one.
        concurrency: 2 * MEMBER_CONCURRENCY,
        watches_beside_calls: 32,
        call: Duration::from_secs(30),
        list_page: Duration::from_secs(60),
        retry_after_cap: Duration::from_secs(10),
        plugin: Duration::from_secs(20),
        watch: Duration::from_secs(270),
    };
    pub const HUB: Self = Self {
        concurrency: 64,
        watches_beside_calls: 0,
        ..Self::MEMBER
    };
}

const SHORT_FORWARDS: usize = 8;

pub(crate) struct Stack {
    pub calls: Channel<Bytes>,
    pub probes: Channel<Bytes>,
    /// Users' short requests share the probes' connection, and must leave it streams to spare.
    pub short_forwards: Semaphore,
    /// Most clients never use this one.
    pub streams: LazyLock<Channel<Body>, Box<dyn FnOnce() -> Channel<Body> + Send>>,
    pub seats: Seats,
    /// How many pieces of lists have arrived.
    pub list_frames: Arc<AtomicUsize>,
    pub breaker: Breaker,
    pub monitor: MonitorSlot,
    pub limits: Limits,
}

/// Builds every channel. In each, a request passes the layers from top to bottom.
pub(super) fn build(
    connector: Connector,
    authenticate: impl Fn(Transport) -> Transport + Send + Sync + 'static,
    limits: Limits,
) -> Stack {
    let monitor = MonitorSlot::default();
    // Below the credentials, because a plugin can take long to give them.
    let fenced = {
        let monitor = monitor.clone();
        move |pool| {
            let transport = authenticate(fence(vouch(pool), monitor.clone()));
            transport.map_err(ApiError::from_transport)
        }
    };
    let (connector, fenced) = (Arc::new(connector), Arc::new(fenced));
    let first_pool = connector.pool(limits.concurrency);
    let call_pool = fenced(first_pool.clone());
    let breaker = Breaker::default();
    let hold_off = HoldOff::default();
    let retry_after = move |announce| RetryAfter {
        retries: RETRIES,
        cap: limits.retry_after_cap,
        announce,
    };

    let calls = ServiceBuilder::new()
        .layer(Guard::FailFast(breaker.clone()))
        .layer(Guard::Deadline(limits.call))
        .concurrency_limit(limits.concurrency)
        .retry(retry_after(Some(hold_off.clone())))
        // Below the limit, so that calls which were already queueing hold off too.
        .layer(Guard::Await(hold_off.clone()))
        // Innermost, so that the deadline and the limit cover the body as well as the headers.
        .and_then(read_body)
        .service(call_pool.clone());

    let streams = {
        let (connector, fenced) = (connector.clone(), fenced.clone());
        let fail_fast = ServiceBuilder::new().layer(Guard::FailFast(breaker.clone()));
        move || Channel::new(fail_fast.service(fenced(connector.stream_pool())))
    };

    // A server answers 429 for as long as one type's cache cannot fill, for example behind a broken
    // conversion webhook. That must not hold off other types, so these channels announce nothing.
    let watching = ServiceBuilder::new()
        .layer(Guard::FailFast(breaker.clone()))
        .layer(Guard::Deadline(limits.list_page))
        .retry(retry_after(None))
        .layer(Guard::Await(hold_off));
    let channels = move |pool| {
        let pool = fenced(connecting_in_turn(pool));
        WatchChannels {
            lists: Channel::new(watching.service(pool.clone().and_then(read_body))),
            watches: Channel::new(watching.service(pool)),
        }
    };
    let first = (channels(first_pool), limits.watches_beside_calls);
    let seats = Seats::new(first, move || channels(connector.pool(limits.concurrency)));

    // Probes decide whether the server is down, so nothing may hold them back. They bring their
    // own deadline.
    let probes = call_pool.and_then(read_body);

    Stack {
        calls: Channel::new(calls),
        probes: Channel::new(probes),
        short_forwards: Semaphore::new(SHORT_FORWARDS),
        streams: LazyLock::new(Box::new(streams)),
        seats,
        list_frames: Arc::default(),
        breaker,
        monitor,
        limits,
    }
}

pub(super) async fn read_body(response: Response<Body>) -> Result<Response<Bytes>, ApiError> {
    let (head, body) = response.into_parts();
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
    Ok(Response::from_parts(
        head,
        body.map_err(ApiError::from_transport)?.to_bytes(),
    ))
}
