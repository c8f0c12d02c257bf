//! Internal to fedhub: the read-only dashboard and its API.
//!
//! Watches on the hub's cluster fill a `store` with a summary of each object. A `query` answers
//! from that, within the rights that `access` has found for the viewer. Only a `detail` reads a
//! whole object, when asked, so no template is kept in memory.

mod access;
mod advice;
mod detail;
mod failure;
mod http;
mod model;
mod query;
mod store;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fedhub_client::{AccessError, Client};
use tokio::net::TcpListener;

use crate::access::{Gate, TOKEN_PARAMETER};
use crate::store::Shared;

/// How a dashboard is run.
pub struct Options {
    /// The hub's cluster, and the dashboard's own credentials for it.
    pub config: kube::Config,
    /// The namespace that holds the hub's configuration.
    pub namespace: String,
    /// Where to listen.
    pub listen: SocketAddr,
    /// Who may see what.
    pub authentication: Authentication,
}

/// Who may see what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authentication {
    /// Whoever has the token in [`Dashboard::url`] sees all that the dashboard can read.
    Local,
    /// A viewer presents a Kubernetes token, and sees what that may list.
    Token {
        /// How long the API server's word on a token and its rights is relied on.
        recheck_after: Duration,
    },
}

/// Why a dashboard cannot run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It would be open to the network.
    #[error(
        "refusing to listen on {0}, since a token that shows all that you can see would cross the \
         network unencrypted; add --auth token, or listen on 127.0.0.1"
    )]
    Exposed(SocketAddr),
    /// A proxy such as kubectl's would answer for every token with its own rights.
    #[error("--auth token needs an https API server, and {0} is not one; use another --context")]
    PlainServer(String),
    /// The address cannot be used.
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, std::io::Error),
    /// The system gives no random numbers.
    #[error("cannot make a token: {0}")]
    Random(String),
    /// The kubeconfig cannot be used.
    #[error(transparent)]
    Credentials(#[from] AccessError),
}

impl Authentication {
    /// Fails if this is too little for a dashboard on `address`.
    pub fn suffices_for(self, address: SocketAddr) -> Result<(), Error> {
        match self == Self::Local && !address.ip().is_loopback() {
            true => Err(Error::Exposed(address)),
            false => Ok(()),
        }
    }
}

/// A dashboard that has its address.
pub struct Dashboard {
    listener: TcpListener,
    address: SocketAddr,
    app: Arc<App>,
}

/// What all requests share.
struct App {
    store: Shared,
    hub: Client,
    gate: Gate,
}

impl Dashboard {
    /// Checks the options and starts listening.
    pub async fn bind(options: Options) -> Result<Self, Error> {
        options.authentication.suffices_for(options.listen)?;
        let server = &options.config.cluster_url;
        if options.authentication != Authentication::Local && server.scheme_str() != Some("https") {
            return Err(Error::PlainServer(server.to_string()));
        }
        let hub = Client::for_hub(options.config.clone())?;
        let unusable = |cause| Error::Listen(options.listen, cause);
        let listener = TcpListener::bind(options.listen).await.map_err(unusable)?;
        Ok(Self {
            address: listener.local_addr().map_err(unusable)?,
            listener,
            app: Arc::new(App {
                store: Shared::new(&options.namespace),
                gate: Gate::new(options.authentication, options.config, &hub)?,
                hub,
            }),
        })
    }

    /// The address of its first page. A local dashboard's has the token, so it must not be logged.
    pub fn url(&self) -> String {
        match &self.app.gate {
            Gate::Local(local) => {
                format!("http://{}/?{TOKEN_PARAMETER}={}", self.address, local.token)
            }
            Gate::Tokens(_) => format!("http://{}/", self.address),
        }
    }

    /// Serves until it is dropped.
    pub async fn serve(self) -> Result<(), Error> {
        let server = axum::serve(self.listener, http::routes(self.app.clone()));
        tokio::select! {
            ended = server.into_future() => ended.map_err(|it| Error::Listen(self.address, it)),
            () = store::follow(&self.app.store, &self.app.hub) => Ok(()),
        }
    }
}
