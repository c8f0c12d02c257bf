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

pub use self::approve::{Approve, Approved, Held};
pub use self::error::Error;
pub use self::install::{Change, Install, Installed};
pub use self::migrate::{HubStep, Migrate, MigrateError, MigrationReport, Takeover};
pub use self::progress::{Progress, Report};
