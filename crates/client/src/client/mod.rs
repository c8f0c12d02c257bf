//! A client for one API server that deals in paths and raw JSON.
//!
//! Bodies are neither decoded nor logged here, since any of them may be a Secret.

mod batched;
mod boxed;
mod credentials;
mod layers;
mod lines;
mod monitor;
mod network;
mod outbound;
mod paging;
mod place;
mod plugin;
mod relay;
mod relayed;
mod route;
mod seats;
mod stack;
mod streams;
mod timer;
mod tls;
mod transport;
mod watch;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use fedhub_api::keys::FIELD_MANAGER;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Response, Uri};
use tower::ServiceExt;

use self::credentials::Credentials;
use self::route::Route;
use self::stack::Stack;
use crate::access::{Access, AccessError};
use crate::error::{ApiError, Refusal};
use crate::resource::{is_unambiguous, with_query};

pub use self::monitor::Monitor;
pub use self::network::{Body, Network, Request};
pub use self::outbound::Outbound;
pub use self::relay::{Relay, RelayPool};
#[cfg(test)]
pub(crate) use self::route::ambient_proxy;
pub(crate) use self::stack::Limits;
pub use self::stack::MEMBER_CONCURRENCY;
pub use self::transport::Transport;
pub use self::watch::{PAGE_SIZE, WatchEvent, WatchRequest};

pub(crate) const JSON: &str = "application/json";
// Aggregated API servers may not know these forms; the whole object is a superset of them.
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub(crate) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1,application/json";

/// How a patch is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchKind {
    /// Server-side apply, taking over fields that others manage.
    Apply,
    /// JSON Merge Patch.
    Merge,
    /// JSON Patch.
    Json,
}

/// A handle on the connections to one API server. Clones share limits and the down mark.
///
/// Paths may carry a query. Each call returns the body of a successful response.
#[derive(Clone)]
pub struct Client {
    stack: Arc<Stack>,
    credentials: Arc<Credentials>,
    /// A token that this handle's probes use in place of the client's own.
    token_on_trial: Option<HeaderValue>,
    /// Tells every watch to list again, once one has found that the server's history has changed.
    rewound: tokio::sync::watch::Sender<()>,
    /// What goes before every path, for a server that is reached through another.
    prefix: Option<Arc<str>>,
}

impl Client {
    /// A client for a member. It connects on first use.
    pub fn for_member(access: &Access) -> Result<Self, AccessError> {
        Self::with_limits(&Network::Real, access, Limits::MEMBER)
    }

    pub(crate) fn with_limits(
        network: &Network,
        access: &Access,
        limits: Limits,
    ) -> Result<Self, AccessError> {
        let key = Arc::default();
        let connector = network.connector(access, || Route::new(access, &key))?;
        let credentials = Credentials::new(access, &key, limits.plugin);
        let signing = credentials.clone();
        let authenticate = move |transport| signing.clone().authenticate(transport);
        Ok(Self {
            stack: Arc::new(stack::build(connector, authenticate, limits)),
            credentials,
            token_on_trial: None,
            rewound: tokio::sync::watch::Sender::default(),
            prefix: None,
        })
    }

    /// A client with the limits for the hub's own cluster. It connects on first use.
    pub fn for_hub(access: &Access) -> Result<Self, AccessError> {
        Self::for_hub_on(&Network::Real, access)
    }

    /// The same, on a network that may be simulated.
    pub fn for_hub_on(network: &Network, access: &Access) -> Result<Self, AccessError> {
        Self::with_limits(network, access, Limits::HUB)
    }

    /// Runs the user's own credential plugin, if that is due. It may wait for the user, so each
    /// call does this before its deadline starts.
    pub async fn sign_in(&self) -> Result<(), ApiError> {
        match self.credentials.plugin() {
            Some(plugin) if plugin.is_trusted => Box::pin(plugin.clone().header()).await.map(drop),
            _ => Ok(()),
        }
    }

    /// A handle whose probes try this token out. Every other request keeps the client's own.
    pub(crate) fn trying(&self, token: Option<HeaderValue>) -> Self {
        Self {
            token_on_trial: token,
            ..self.clone()
        }
    }

    /// Makes the token on trial that of the client and all its clones.
    pub(crate) fn accept_token(&self) {
        if let Some(token) = &self.token_on_trial {
            self.credentials.set_token(token);
        }
    }

    /// While marked down, calls and watches fail with [`ApiError::Down`], even those in flight.
    pub fn set_down(&self, down: bool) {
        self.stack.breaker.set_down(down);
    }

    /// Gives the client, and all its clones, a monitor. Only the first one counts.
    pub fn set_monitor(&self, monitor: impl Monitor + 'static) {
        let _ = self.stack.monitor.set(Box::new(monitor));
    }

    pub(crate) fn monitor(&self) -> Option<&dyn Monitor> {
        self.stack.monitor.get().map(Box::as_ref)
    }

    /// Reads a path.
    pub async fn get(&self, path: &str) -> Result<Bytes, ApiError> {
        self.call(self.read_request(path, JSON)?).await
    }

    /// Reads one object as a `PartialObjectMetadata`.
    pub async fn get_metadata(&self, path: &str) -> Result<Bytes, ApiError> {
        self.call(self.read_request(path, METADATA)?).await
    }

    /// Lists a collection as a `Table`, with the columns that kubectl shows.
    pub async fn get_table(&self, path: &str) -> Result<Bytes, ApiError> {
        self.call(self.read_request(path, TABLE)?).await
    }

    /// Creates an object in a collection.
    pub async fn post(&self, path: &str, body: Vec<u8>) -> Result<Bytes, ApiError> {
        self.send(Method::POST, &as_manager(path), JSON, body).await
    }

    /// Replaces an object.
    pub async fn put(&self, path: &str, body: Vec<u8>) -> Result<Bytes, ApiError> {
        self.send(Method::PUT, &as_manager(path), JSON, body).await
    }

    /// Patches an object.
    pub async fn patch(
        &self,
        path: &str,
        kind: PatchKind,
        body: Vec<u8>,
    ) -> Result<Bytes, ApiError> {
        let path = as_manager(path);
        let (path, content_type) = match kind {
            // To warn of unknown fields the server would parse the body twice. The answer shows them.
            PatchKind::Apply => (
                path + "&force=true&fieldValidation=Ignore",
                "application/apply-patch+yaml",
            ),
            PatchKind::Merge => (path, "application/merge-patch+json"),
            PatchKind::Json => (path, "application/json-patch+json"),
        };
        self.send(Method::PATCH, &path, content_type, body).await
    }

    /// Deletes an object. The body is a `DeleteOptions`.
    pub async fn delete(&self, path: &str, body: Vec<u8>) -> Result<Bytes, ApiError> {
        self.send(Method::DELETE, path, JSON, body).await
    }

    /// Reads a path regardless of the limit, a hold-off or the down mark, whatever the status code.
    pub(crate) async fn probe(
        &self,
        path: &str,
        accept: &'static str,
        timeout: Duration,
    ) -> Result<Response<Bytes>, ApiError> {
        // A slow plugin has its own timeout, and says nothing about the cluster.
        if let Some(plugin) = self.credentials.plugin() {
            Box::pin(plugin.clone().header()).await?;
        }
        let mut request = self.read_request(path, accept)?;
        if let Some(token) = &self.token_on_trial {
            request.headers_mut().insert(AUTHORIZATION, token.clone());
        }
        let mut answer = self.stack.probes.clone().oneshot(request);
        let frames = || self.stack.list_frames.load(Ordering::Relaxed);
        let started = tokio::time::Instant::now();
        loop {
            let before = frames();
            // On a slow link the answer may be behind a list, which must not cost the member its health.
            match tokio::time::timeout(timeout, &mut answer).await {
                Ok(answer) => return answer,
                Err(_) if frames() != before && started.elapsed() < self.stack.limits.call => {}
                Err(_) => return Err(ApiError::Timeout(timeout)),
            }
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &'static str,
        body: Vec<u8>,
    ) -> Result<Bytes, ApiError> {
        let mut request = self.read_request(path, JSON)?.map(|_| body.into());
        *request.method_mut() = method;
        request
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        self.call(request).await
    }

    fn read_request(&self, path: &str, accept: &'static str) -> Result<Request, ApiError> {
        let uri = Uri::try_from([self.prefix.as_deref().unwrap_or_default(), path].concat())
            .ok()
            .filter(|uri| uri.host().is_none() && is_unambiguous(uri.path()));
        let mut request = Request::default();
        *request.uri_mut() = uri.ok_or_else(|| ApiError::InvalidPath(path.into()))?;
        request
            .headers_mut()
            .insert(ACCEPT, HeaderValue::from_static(accept));
        if self.prefix.is_some() {
            request.extensions_mut().insert(relayed::Relayed);
        }
        Ok(request)
    }

    async fn call(&self, request: Request) -> Result<Bytes, ApiError> {
        self.sign_in().await?;
        let started = tokio::time::Instant::now();
        let answer = self
            .stack
            .calls
            .clone()
            .oneshot(request)
            .await
            .and_then(success);
        if let Some(monitor) = self.monitor() {
            monitor.called(started.elapsed(), answer.as_ref().err());
        }
        answer
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// The body of a successful response, or else the refusal.
pub(crate) fn success(response: Response<Bytes>) -> Result<Bytes, ApiError> {
    if response.status().is_success() {
        Ok(response.into_body())
    } else {
        Err(ApiError::Refused(Refusal::from_response(&response)))
    }
}

/// Writes are the hub's, unless the path names another field manager.
fn as_manager(path: &str) -> String {
    // A name in the path has its `=` encoded.
    match path.contains("fieldManager=") {
        true => path.to_owned(),
        false => with_query(path, [("fieldManager", FIELD_MANAGER)]),
    }
}
