//! The hub's say over a client's traffic, and its sight of it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::{FutureExt, future};

use super::transport::Transport;
use crate::ApiError;

/// Is asked before each write, and told of each call.
pub trait Monitor: Send + Sync {
    /// Whether a write may leave now. Asked after any queueing, and again for each retry.
    fn may_write(&self) -> bool;

    /// A call has ended.
    fn called(&self, _took: Duration, _error: Option<&ApiError>) {}

    /// A probe has ended.
    fn probed(&self, _took: Duration) {}
}

/// Where a client keeps its monitor, if it is given one.
pub(crate) type MonitorSlot = Arc<OnceLock<Box<dyn Monitor>>>;

/// Stops the writes that the monitor does not allow.
pub(super) fn fence(transport: Transport, monitor: MonitorSlot) -> Transport {
    Transport::of_boxed(move |request| {
        let is_write = !request.method().is_safe();
        match monitor.get() {
            Some(monitor) if is_write && !monitor.may_write() => {
                future::err(ApiError::Withheld.into()).boxed()
            }
            _ => transport.send(request),
        }
    })
}
