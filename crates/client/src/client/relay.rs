//! Passing another's requests on to one API server, under our own credentials and with no policy.

use std::sync::Arc;

use http::header::{AUTHORIZATION, HOST};
use http::{Response, Version};
use tower::ServiceExt;

use super::Limits;
use super::credentials::Credentials;
use super::network::{Body, Connector, Request, connecting_in_turn};
use super::route::Route;
use super::transport::Transport;
use crate::{Access, AccessError, ApiError, Protocol};

/// Opens pools of connections to the API server.
#[derive(Clone)]
pub struct Relay {
    connector: Arc<Connector>,
    credentials: Arc<Credentials>,
}

/// Connections that close when the last clone of this is dropped.
#[derive(Clone)]
pub struct RelayPool(Transport);

impl Relay {
    /// It connects on first use.
    pub fn new(access: &Access) -> Result<Self, AccessError> {
        let key = Arc::default();
        Ok(Self {
            connector: Arc::new(Connector::Real(Box::new(Route::new(access, &key)?))),
            credentials: Credentials::new(access, &key, Limits::MEMBER.plugin),
        })
    }

    /// A new pool, for requests that came over this protocol.
    pub fn pool(&self, protocol: Protocol) -> RelayPool {
        let pool = match protocol {
            Protocol::Http1 => self.connector.stream_pool(),
            Protocol::Http2 => connecting_in_turn(self.connector.pool(Limits::MEMBER.concurrency)),
        };
        RelayPool(self.credentials.clone().authenticate(pool))
    }
}

impl RelayPool {
    /// The request has no say in which server it goes to, or with which credentials.
    pub async fn send(self, mut request: Request) -> Result<Response<Body>, ApiError> {
        let path = request.uri().path_and_query();
        let path = path.filter(|it| it.as_str().starts_with('/')).cloned();
        let path = path.ok_or_else(|| ApiError::InvalidPath(request.uri().to_string()))?;
        *request.uri_mut() = path.into();
        *request.version_mut() = Version::default();
        request.extensions_mut().clear();
        for name in [AUTHORIZATION, HOST] {
            request.headers_mut().remove(name);
        }
        (self.0.oneshot(request).await).map_err(ApiError::from_transport)
    }
}
