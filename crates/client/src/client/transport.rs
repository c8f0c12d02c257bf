use std::sync::Arc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use http::Response;
use tower::{BoxError, Service};

use super::network::{Body, Request};

type Answer = BoxFuture<'static, Result<Response<Body>, BoxError>>;

/// A way to send requests to one API server: a pool of connections, or a layer on one.
///
/// Each layer clones what is below it for each request. tower's boxed services would make that a
/// deep copy.
#[derive(Clone)]
pub struct Transport(Arc<dyn Fn(Request) -> Answer + Send + Sync>);

impl Transport {
    /// One that is always ready, and hands each request to `send`.
    pub fn new<F>(send: impl Fn(Request) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Response<Body>, BoxError>> + Send + 'static,
    {
        Self::of_boxed(move |request| send(request).boxed())
    }

    /// The same for a layer that can pass on the answer from below as it is.
    pub(super) fn of_boxed(send: impl Fn(Request) -> Answer + Send + Sync + 'static) -> Self {
        Self(Arc::new(send))
    }

    pub(super) fn send(&self, request: Request) -> Answer {
        (self.0)(request)
    }
}

impl Service<Request> for Transport {
    type Response = Response<Body>;
    type Error = BoxError;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Answer {
        self.send(request)
    }
}
