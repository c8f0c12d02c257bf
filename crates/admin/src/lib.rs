//! Internal to fedhub: installing and administering a hub.

mod approve;
mod error;
pub mod federate;
mod hub;
mod install;
pub mod live;
pub mod membership;
mod migrate;
pub mod operations;
pub mod preview;
mod probe;
mod progress;
mod schema;
pub mod snapshot;
pub mod steering;
pub mod types;

pub use approve::{Approve, Approved, Held};
pub use error::Error;
pub use install::{Change, Install, Installed};
pub use migrate::{HubStep, Migrate, MigrateError, MigrationReport, Takeover};
pub use progress::{Progress, Report};
