use std::fmt;

use serde::Serialize;
use sha2::{Digest as _, Sha256};

/// The first 128 bits of the SHA-256 of a value's compact JSON.
///
/// Digests are stored on member copies: changing how they are made rewrites every copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest([u8; 16]);

impl Digest {
    /// The digest of `value`, whose maps must be sorted.
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_json(&serde_json::to_vec(value).unwrap_or_default())
    }

    pub(crate) fn of_json(json: &[u8]) -> Self {
        Self::of_pieces([json])
    }

    pub(crate) fn of_pieces<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (mut hasher, mut head) = (Sha256::new(), [0; 16]);
        pieces.into_iter().for_each(|piece| hasher.update(piece));
        head.copy_from_slice(&hasher.finalize()[..16]);
        Self(head)
    }

    /// Its first 64 bits, in hex.
    pub fn short(self) -> String {
        hex::encode(&self.0[..8])
    }

    pub(crate) fn number(self) -> u64 {
        (u128::from_be_bytes(self.0) >> 64) as u64
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; 16];
        hex::decode_to_slice(text, &mut bytes).ok()?;
        Some(Self(bytes))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}
