//! Internal to fedhub: installing and administering a hub.

mod approve;
mod error;
mod hub;
mod install;

pub use approve::{Approve, Held};
pub use error::Error;
pub use install::{Change, Install, Installed};
