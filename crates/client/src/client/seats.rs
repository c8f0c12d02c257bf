//! Sharing watches out among connections.
//!
//! An API server allows 100 streams on one connection, and a pool never opens a second: it leaves
//! further requests waiting. So there is a pool for each so many watches. The first few go with
//! the calls, since a connection takes about 50 KiB and most members then need only one.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use super::network::Body;
use super::network::Channel;

/// The rest are for streams that have been given up and that the server has yet to close.
const SEATS: usize = 80;

/// One pool's channels. Whoever holds a handle has a seat, and makes one request at a time.
pub(crate) struct WatchChannels {
    pub lists: Channel<Bytes>,
    pub watches: Channel<Body>,
}

pub(crate) struct Seats {
    /// Each with its number of seats.
    pools: Mutex<Vec<(Arc<WatchChannels>, usize)>>,
    new_pool: Box<dyn Fn() -> WatchChannels + Send + Sync>,
}

impl Seats {
    pub fn new(
        (first, seats): (WatchChannels, usize),
        new_pool: impl Fn() -> WatchChannels + Send + Sync + 'static,
    ) -> Self {
        Self {
            pools: Mutex::new(vec![(Arc::new(first), seats)]),
            new_pool: Box::new(new_pool),
        }
    }

    pub fn take(&self) -> Arc<WatchChannels> {
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let free = (pools.iter()).find(|(pool, seats)| Arc::strong_count(pool) <= *seats);
        free.map(|(pool, _)| pool.clone()).unwrap_or_else(|| {
            let pool = Arc::new((self.new_pool)());
            pools.push((pool.clone(), SEATS));
            pool
        })
    }
}
