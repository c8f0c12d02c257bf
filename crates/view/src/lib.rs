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
mod removals;
pub mod revisions;
mod settings;
mod sources;
pub mod standing;
mod view;

pub use fedhub_plan::Unobserved;

pub use self::federated_type::FederatedType;
pub use self::holds::InputObject;
pub use self::meta::{Meta, Record, pauses};
pub use self::object::FederatedObject;
pub use self::removals::Review;
pub use self::settings::{Settings, default_identity, pause_note};
pub use self::view::{BUILT_IN_NAMESPACES, Change, Ignored, View, is_placement_only};
