//! Internal to fedhub: pure decisions about what each member holds.
//!
//! Nothing here does I/O or reads a clock. [`plan`] turns a federated object, the fleet and what
//! has been observed into one [`Step`] for each cluster concerned, and [`status_of`] says the same
//! in the API's terms.

mod adoption;
mod aliases;
mod brake;
mod choice;
mod clock;
mod cluster;
mod cluster_overrides;
mod conditions;
mod constraints;
mod decide;
mod deletion;
mod difference;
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
mod parsed_spec;
mod placement;
mod planner;
mod pods;
mod record;
mod removal;
mod render;
mod renderer;
mod replace;
mod replacements;
mod retain;
mod rollout;
mod schedule;
mod status;
mod step;
mod text;
mod value_template;
mod verdict;

#[cfg(test)]
mod tests;

pub use self::adoption::{conflicts, conflicts_in_refused};
pub use self::aliases::protect as protect_aliases;
pub use self::brake::{Brake, PendingRemoval};
pub use self::choice::Choice;
pub use self::clock::whole_seconds;
pub use self::cluster::{Cluster, Fleet, Outage, Outages, Readiness};
pub use self::deletion::Deletion;
pub use self::difference::{Difference, Edit, between};
pub use self::digest::Digest;
pub use self::export::template_of;
pub use self::fields::handover;
pub use self::input::{Context, Input, NamespaceRule};
pub use self::key::{Name, ObjectKey};
pub use self::kind::{CRDS, Kind};
pub use self::needs::{Dependencies, Dependent};
pub use self::observed::{
    CacheState, Observation, Observations, Observed, Summariser, Unobserved, Unschedulable, Version,
};
pub use self::parsed_spec::{ParsedSpec, SourceSecret};
pub use self::placement::Placement;
pub use self::planner::{Selection, plan, plan_copy};
pub use self::pods::{CLAIMS, HOSTNAME_LABEL};
pub use self::record::Record;
pub use self::removal::doubt::mistake;
pub use self::removal::{
    Budget, Cause, Contents, Data, Decision, InnerCopy, Loss, Ownership, Permit, Policy, Removal,
    Wanted, braked_in, is_data,
};
pub use self::render::{MARK_ANNOTATIONS, Marks, Rendering, SERVER_METADATA};
pub use self::renderer::Renderer;
pub use self::replace::Replacement;
pub use self::replacements::await_a_first_copy;
pub use self::rollout::{revision_of, with_replica_counts_of};
pub use self::schedule::Preference;
pub use self::status::{condition, status_of};
pub use self::step::{Action, Intent, Method, Plan, Problem, State, Step, Write};
pub use self::text::shorten;
pub use self::verdict::{Verdict, obstacle, verdicts};
