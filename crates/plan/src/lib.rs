//! Internal to fedhub: pure decisions about what each member holds.
//!
//! Nothing here does I/O or reads a clock. [`plan`] turns a federated object, the fleet and what
//! has been observed into one [`Step`] for each cluster concerned, and [`status_of`] says the same
//! in the API's terms.

mod aliases;
mod blueprint;
mod conditions;
mod decide;
mod deletion;
mod digest;
mod drift;
mod fields;
mod health;
mod key;
mod kind;
pub mod limits;
mod observed;
mod overrides;
mod placement;
mod planner;
mod render;
mod replace;
mod retain;
mod status;
mod step;
mod text;
mod value_template;
mod variants;

#[cfg(test)]
mod tests;

pub use blueprint::{Blueprint, SourceSecret};
pub use deletion::Deletion;
pub use digest::Digest;
pub use fields::handover;
pub use key::{Name, ObjectKey};
pub use kind::Kind;
pub use observed::{Lens, Observation, Observations, Observed, Sight, Version};
pub use placement::{Choice, Cluster, Fleet, Placement, Readiness};
pub use planner::{Input, NamespaceRule, plan};
pub use render::{MARK_ANNOTATIONS, Marks, Rendering, SERVER_METADATA};
pub use replace::Replacement;
pub use status::status_of;
pub use step::{Action, Intent, Method, Plan, Problem, State, Step, Write};
pub use text::shorten;
