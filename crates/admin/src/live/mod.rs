//! Looking at federated objects as they are now: `fedhub status`, `wait` and `explain`.
//!
//! The `Serialize` types here are those verbs' JSON output, to which fields may only be added.

mod explain;
mod follow;
mod reader;
mod resource;
mod wait;

pub use self::explain::{ClusterExplanation, Explanation};
pub use self::follow::{Follower, Selection, Skipped, StatusReport};
pub use self::reader::Reader;
pub use self::resource::{CopyStatus, ResourceStatus, State};
pub use self::wait::Update;
