//! Members coming and going: `fedhub join`, `unjoin`, `clusters`, `get` and `uninstall`.

mod account;
mod clusters;
mod contents;
mod context;
mod copies;
mod error;
mod get;
mod hub;
mod item;
mod join;
mod liveness;
mod mark;
mod permissions;
mod remote;
mod uninstall;
mod unjoin;

pub use clusters::{ClusterList, ClusterReport};
pub use context::MemberContext;
pub use copies::Copies;
pub use error::Error;
pub use get::{Answer, Failure, Listing, Query};
pub use hub::{Hub, Options};
pub use join::{Credentials, Join, Manifests};
pub use unjoin::Unjoin;

type Result<T> = std::result::Result<T, Error>;
