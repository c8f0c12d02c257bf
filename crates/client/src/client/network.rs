//! The lowest layer of a client: real connections, a tunnel's, or a simulation's.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use http::header::USER_AGENT;
use http::{HeaderValue, Response, Uri};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::client::legacy::connect::capture_connection;
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::middleware::BaseUriLayer;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Layer, Service, ServiceExt, service_fn};

use super::boxed::BoxedConnection;
use super::route::Route;
use super::timer::CoarseTimer;
use super::transport::Transport;
use crate::{Access, AccessError, ApiError, Protocol, Tunnel};

const AGENT: &str = concat!("fedhub/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_STREAM_CONNECTIONS: usize = 2;
const PING_INTERVAL: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// What a stream may have unread, as a watch has while the hub is busy.
const STREAM_WINDOW: u32 = 512 << 10;
/// More than all its streams together, so that no unread watch holds up an answer or a probe.
const CONNECTION_WINDOW: u32 = 128 * STREAM_WINDOW;

/// A request whose URI is a path and a query.
pub type Request = http::Request<Full<Bytes>>;
/// The body of a response.
pub type Body = UnsyncBoxBody<Bytes, ApiError>;
/// The way that one kind of traffic takes.
pub(crate) type Channel<B> = BoxCloneSyncService<Request, Response<B>, ApiError>;

/// How clients reach API servers.
#[derive(Clone, Default)]
pub enum Network {
    /// Over TCP and TLS.
    #[default]
    Real,
    /// Through what this gives for the server's address.
    Simulated(Arc<dyn Fn(&Uri) -> Transport + Send + Sync>),
}

/// Opens pools of connections to one API server.
pub(super) enum Connector {
    Real(Box<Route>),
    Tunnelled(Uri, Arc<dyn Tunnel>),
    Simulated(Transport),
}

impl Network {
    pub(super) fn connector(
        &self,
        access: &Access,
        route: impl FnOnce() -> Result<Route, AccessError>,
    ) -> Result<Connector, AccessError> {
        let endpoint = &access.endpoint;
        if let Some(tunnel) = &access.tunnel {
            return Ok(Connector::Tunnelled(endpoint.clone(), tunnel.0.clone()));
        }
        Ok(match self {
            Self::Real => Connector::Real(Box::new(route()?)),
            Self::Simulated(connect) => Connector::Simulated(connect(endpoint)),
        })
    }
}

impl Connector {
    pub fn pool(&self, idle: usize) -> Transport {
        match self {
            Self::Real(route) => pool(route, idle),
            Self::Tunnelled(endpoint, tunnel) => tunnelled(endpoint, tunnel, Protocol::Http2, idle),
            Self::Simulated(transport) => transport.clone(),
        }
    }

    /// Over HTTP/1.1, where a connection can be upgraded, and a slow reader holds up no other.
    pub fn stream_pool(&self) -> Transport {
        match self {
            Self::Real(route) => {
                let mut route = route.clone();
                route.connector = route.http1_connector.clone();
                pool(&route, IDLE_STREAM_CONNECTIONS)
            }
            Self::Tunnelled(endpoint, tunnel) => {
                tunnelled(endpoint, tunnel, Protocol::Http1, IDLE_STREAM_CONNECTIONS)
            }
            Self::Simulated(transport) => transport.clone(),
        }
    }
}

/// A connection keeps the client certificate that it began with, so a new one needs new connections.
fn pool(route: &Route, idle: usize) -> Transport {
    let route = Arc::new(route.clone());
    let connect = move |route: &Arc<Route>| {
        let dialled = route.clone();
        let open = move |uri| {
            let opening = dialled.connector.clone().oneshot(uri);
            opening.map_ok(BoxedConnection::negotiated).boxed()
        };
        connections(open, &route.endpoint, idle)
    };
    let current = Arc::new(Mutex::new((route.key.get(), connect(&route))));
    Transport::of_boxed(move |request| {
        let key = route.key.get();
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        if key.as_ref().map(|it| &it.cert) != current.0.as_ref().map(|it| &it.cert) {
            *current = (key, connect(&route));
        }
        current.1.send(request)
    })
}

fn tunnelled(
    endpoint: &Uri,
    tunnel: &Arc<dyn Tunnel>,
    protocol: Protocol,
    idle: usize,
) -> Transport {
    let tunnel = tunnel.clone();
    let open = move |_| {
        let tunnel = tunnel.clone();
        let opening = async move {
            let stream = TokioIo::new(tunnel.open(protocol).await?);
            Ok(BoxedConnection::new(stream, protocol))
        };
        opening.boxed()
    };
    connections(open, endpoint, idle)
}

type Opening = BoxFuture<'static, Result<BoxedConnection, BoxError>>;

fn connections(
    open: impl Fn(Uri) -> Opening + Send + Sync + 'static,
    endpoint: &Uri,
    idle: usize,
) -> Transport {
    // hyper clones the connector for each request.
    let open: Arc<dyn Fn(Uri) -> Opening + Send + Sync> = Arc::new(open);
    let connector = service_fn(move |uri| {
        // hyper goes on connecting after the call that asked has given up, so this needs its own deadline.
        let timed = tokio::time::timeout(CONNECT_TIMEOUT, open(uri));
        timed
            .map(|outcome| {
                outcome.unwrap_or_else(|_| Err(ApiError::Timeout(CONNECT_TIMEOUT).into()))
            })
            .boxed()
    });
    let connections = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .timer(CoarseTimer::default())
        // The pool takes a connection that only carries open watches for an idle one.
        .pool_idle_timeout(None)
        .pool_max_idle_per_host(idle)
        // Pings find a dead connection under a watch that is merely expected to be quiet.
        .http2_keep_alive_interval(PING_INTERVAL)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .http2_keep_alive_while_idle(true)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .http2_initial_connection_window_size(CONNECTION_WINDOW)
        .build(connector);
    let send = Transport::new(move |mut request| {
        let agent = HeaderValue::from_static(AGENT);
        request.headers_mut().insert(USER_AGENT, agent);
        connections.request(request).map(|answer| {
            let body = |body: Incoming| body.map_err(|it| ApiError::from_transport(it.into()));
            Ok(answer?.map(|it| body(it).boxed_unsync()))
        })
    });
    let with_endpoint = BaseUriLayer::new(endpoint.clone()).layer(send);
    Transport::of_boxed(move |request| with_endpoint.clone().call(request))
}

/// A pool cannot know that one connection will serve all its requests until it has one, so watches
/// that start together would each pay for a handshake.
pub(super) fn connecting_in_turn(pool: Transport) -> Transport {
    let turns = Arc::new(tokio::sync::Mutex::new(()));
    Transport::new(move |mut request| {
        let (pool, turns) = (pool.clone(), turns.clone());
        async move {
            let turn = tokio::time::timeout(CONNECT_TIMEOUT, turns.lock()).await;
            let mut connection = capture_connection(&mut request);
            let mut response = pool.send(request);
            tokio::select! {
            ended = &mut response => return ended,
            () = connection.wait_for_connection_metadata().map(drop) => drop(turn),
            }
            response.await
        }
    })
}
