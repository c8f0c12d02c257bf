//! Internal to fedhub: pure decisions about what each member holds.
//!
//! Nothing here does I/O or reads a clock. [`plan`] turns a federated object, the fleet and what
//! has been observed into one [`Step`] for each cluster concerned, and [`status_of`] says the same
//! in the API's terms.

mod aliases;
mod blueprint;
mod brake;
mod choice;
mod clock;
mod cluster;
mod conditions;
mod constraints;
mod decide;
mod deletion;
mod digest;
mod drift;
mod export;
mod fields;
mod health;
mod input;
pub mod json;
mod key;
mod kind;
pub mod limits;
pub mod names;
mod needs;
mod observed;
mod overrides;
mod placement;
mod planner;
mod pods;
mod record;
mod render;
mod replace;
mod replacements;
mod retain;
mod rollout;
mod schedule;
mod status;
mod step;
mod tailor;
mod text;
mod value_template;
mod variants;
mod verdict;

#[cfg(test)]
mod tests;

pub use blueprint::{Blueprint, SourceSecret};
pub use brake::{Brake, Stake};
pub use choice::Choice;
pub use clock::whole_seconds;
pub use cluster::{Cluster, Fleet, Outage, Outages, Readiness};
pub use deletion::Deletion;
pub use digest::Digest;
pub use export::template_of;
pub use fields::handover;
pub use input::{Context, Input, NamespaceRule};
pub use key::{Name, ObjectKey};
pub use kind::Kind;
pub use needs::{Footprint, Leader};
pub use observed::{
    Lens, Observation, Observations, Observed, Sight, Unobserved, Unschedulable, Version,
};
pub use placement::Placement;
pub use planner::{plan, plan_copy};
pub use pods::{HOSTNAME_LABEL, has_volume_claims};
pub use record::Record;
pub use render::{MARK_ANNOTATIONS, Marks, Rendering, SERVER_METADATA};
pub use replace::Replacement;
pub use rollout::{revision_of, with_replica_counts_of};
pub use schedule::Preference;
pub use status::{condition, status_of};
pub use step::{Action, Intent, Method, Plan, Problem, State, Step, Write};
pub use tailor::Tailor;
pub use text::shorten;
pub use verdict::{Verdict, obstacle, verdicts};
