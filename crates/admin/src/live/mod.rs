//! Looking at federated objects as they are now: `fedhub status`, `wait` and `explain`.
//!
//! The `Serialize` types here are those verbs' JSON output, to which fields may only be added.

mod explain;
mod follow;
mod reader;
mod resource;
mod wait;

pub use explain::{ClusterExplanation, Explanation};
pub use follow::{Follower, Selection, Skipped, StatusReport};
pub use reader::Reader;
pub use resource::{CopyStatus, ResourceStatus, State};
pub use wait::Update;
