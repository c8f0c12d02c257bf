//! Members coming and going: `fedhub join`, `unjoin`, `clusters`, `get` and `uninstall`.

mod account;
mod clusters;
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

pub use self::clusters::{ClusterList, ClusterReport};
pub use self::context::MemberContext;
pub use self::copies::Copies;
pub use self::error::Error;
pub use self::get::{Answer, Failure, Listing, Query};
pub use self::hub::{Hub, Options};
pub use self::join::{CredentialFlags, Join, Manifests};
pub use self::unjoin::Unjoin;

type Result<T> = std::result::Result<T, Error>;
