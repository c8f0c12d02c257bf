//! Putting credentials on each request.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue, StatusCode};
use tokio::time::Instant;

use super::plugin::Plugin;
use super::tls::ClientKey;
use super::transport::Transport;
use crate::ApiError;
use crate::access::{Access, Authorization, bearer};

/// How often a token's file is read while the server accepts the token. The kubelet replaces a
/// Pod's token well before it expires.
const FILE_LIFE: Duration = Duration::from_secs(60);

/// One client's credentials.
pub(super) struct Credentials {
    source: Source,
    impersonation: Vec<(HeaderName, HeaderValue)>,
}

enum Source {
    None,
    Fixed(Mutex<HeaderValue>),
    File(PathBuf, Mutex<(HeaderValue, Instant)>),
    Plugin(Arc<Plugin>),
}

impl Credentials {
    /// A plugin that gives a client certificate puts it in `key`.
    pub fn new(access: &Access, key: &Arc<ClientKey>, plugin_timeout: Duration) -> Arc<Self> {
        let source = match &access.authorization {
            None => Source::None,
            Some(Authorization::Fixed(header)) => Source::Fixed(header.clone().into()),
            Some(Authorization::File(path, header)) => {
                Source::File(path.clone(), (header.clone(), Instant::now()).into())
            }
            Some(Authorization::Plugin(command)) => {
                Source::Plugin(Plugin::new(command, access, key, plugin_timeout))
            }
        };
        Arc::new(Self {
            source,
            impersonation: access.impersonation.clone(),
        })
    }

    pub fn plugin(&self) -> Option<&Arc<Plugin>> {
        match &self.source {
            Source::Plugin(plugin) => Some(plugin),
            _ => None,
        }
    }

    /// Replaces a fixed token, for the requests that have yet to leave.
    pub fn set_token(&self, header: &HeaderValue) {
        if let Source::Fixed(standing) = &self.source {
            lock(standing).clone_from(header);
        }
    }

    /// Adds the credentials to each request. One that brings a token of its own keeps it.
    pub fn authenticate(self: Arc<Self>, transport: Transport) -> Transport {
        Transport::new(move |mut request| {
            let (credentials, transport) = (self.clone(), transport.clone());
            async move {
                let header = credentials.header().await?;
                let headers = request.headers_mut();
                if let Some(header) = &header {
                    headers.entry(AUTHORIZATION).or_insert(header.clone());
                }
                for (name, value) in &credentials.impersonation {
                    headers.append(name, value.clone());
                }
                let response = transport.send(request).await?;
                if response.status() == StatusCode::UNAUTHORIZED {
                    match &credentials.source {
                        Source::None | Source::Fixed(_) => {}
                        Source::File(path, cached) => reread(path, &mut lock(cached).0),
                        Source::Plugin(plugin) => Box::pin(plugin.forget(&header)).await,
                    }
                }
                Ok(response)
            }
        })
    }

    async fn header(&self) -> Result<Option<HeaderValue>, ApiError> {
        match &self.source {
            Source::None => Ok(None),
            Source::Fixed(header) => Ok(Some(lock(header).clone())),
            Source::File(path, cached) => {
                let (header, read_at) = &mut *lock(cached);
                if read_at.elapsed() >= FILE_LIFE {
                    *read_at = Instant::now();
                    reread(path, header);
                }
                Ok(Some(header.clone()))
            }
            // Boxed, since every request would otherwise keep room for it.
            Source::Plugin(plugin) => Box::pin(plugin.clone().header()).await,
        }
    }
}

/// The last token stands if the file has gone, as in client-go.
fn reread(path: &Path, header: &mut HeaderValue) {
    let content = std::fs::read(path).unwrap_or_default();
    if let Ok(fresh) = bearer(&content) {
        *header = fresh;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
