//! A bounded map whose keys are secrets.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

const MOST: usize = 2048;

type Entries<T> = HashMap<[u8; 32], (Instant, T)>;

/// Keys are hashed first, so that the time of a look-up says nothing about them.
pub(super) struct Recent<T> {
    lifetime: Duration,
    entries: Mutex<Entries<T>>,
}

fn hash(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

impl<T: Clone> Recent<T> {
    pub fn new(lifetime: Duration) -> Self {
        let entries = Mutex::default();
        Self { lifetime, entries }
    }

    pub fn get(&self, secret: &str) -> Option<T> {
        Some(self.lock().get(&hash(secret))?.1.clone())
    }

    pub fn insert(&self, secret: &str, value: T) {
        let mut entries = self.lock();
        if entries.len() >= MOST {
            let oldest = entries.iter().min_by_key(|(_, (added, _))| *added);
            if let Some(key) = oldest.map(|(key, _)| *key) {
                entries.remove(&key);
            }
        }
        entries.insert(hash(secret), (Instant::now(), value));
    }

    pub fn remove(&self, secret: &str) {
        self.lock().remove(&hash(secret));
    }

    fn lock(&self) -> MutexGuard<'_, Entries<T>> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|_, (added, _)| added.elapsed() < self.lifetime);
        entries
    }
}
