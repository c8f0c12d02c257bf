//! Internal to fedhub: the hub's objects, checked and indexed for the planner.

mod context;
pub mod deployable;
mod federated_type;
mod holds;
pub mod kinds;
mod meta;
mod needs;
mod object;
mod preferences;
pub mod revisions;
mod settings;
mod sources;
pub mod standing;
mod view;

pub use federated_type::FederatedType;
pub use fedhub_plan::Unobserved;
pub use holds::Ground;
pub use meta::{Meta, Record, pauses};
pub use object::FederatedObject;
pub use settings::{Settings, default_identity};
pub use view::{BUILT_IN_NAMESPACES, Change, Ignored, View, is_placement_only};
