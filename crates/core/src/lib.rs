//! Internal to fedhub: pure decisions about what each member holds.
//!
//! Nothing here does I/O or reads a clock. A [`View`] holds the hub's objects, and each that wants
//! copies as a [`Binding`]. [`Gate::plan`] turns one of those and what has been observed into a
//! [`Step`] for each copy, and [`View::report`] says the same as a status.

mod action;
mod autoscale;
mod binding;
mod built_in;
mod clock;
mod cluster;
pub mod compare;
pub mod content;
mod decide;
mod digest;
mod field_path;
mod fit;
mod gate;
mod input;
pub mod json;
mod json_text;
mod key;
mod kind;
pub mod kinds;
pub mod limits;
pub mod names;
mod needs;
mod observe;
mod ownership;
mod plan;
mod planner;
pub mod pods;
pub mod portable;
mod quantity;
mod record;
mod removal;
mod render;
mod rollout;
mod schedule;
mod source;
mod state;
mod status;
mod step;
mod text;
mod view;

#[cfg(test)]
mod tests;

pub use self::autoscale::{AutoscaleRules, MeasuredPod, PodMetrics, Readings, Rescale, Usage};
pub use self::binding::{Binding, Order, ParsedSpec, Role, SourceSecret, StoredStatus, Template};
pub use self::clock::whole_seconds;
pub use self::cluster::{Cluster, Fleet, HUB_CLUSTER, Outage, Outages, Readiness};
pub use self::digest::Digest;
pub use self::fit::{Demand, Fit, ListedNode, ListedPod, NodeSurvey, Nodes, Room};
pub use self::gate::{
    CheckResult, DecidedPlan, Forecast, Gate, Precondition, Preconditions, Wants,
};
pub use self::input::{Context, Input, NamespaceRule};
pub use self::key::{KeyParts, Name, ObjectKey};
pub use self::kind::{CRDS, Kind};
pub use self::needs::{Dependencies, Dependent};
pub use self::observe::adoption::{conflicts, conflicts_in_refused};
pub use self::observe::difference::{Difference, Edit, between};
pub use self::observe::facts::{MemberEdit, Summariser};
pub use self::observe::lookup::{Answers, Lookup};
pub use self::observe::pod_trouble::PodTrouble;
pub use self::observe::received::Received;
pub use self::observe::version::Version;
pub use self::observe::{
    Attempts, CacheState, Observation, Observations, Observed, Unobserved, Unschedulable,
};
pub use self::ownership::handover::release;
pub use self::ownership::replace::Replacement;
pub use self::planner::plan;
pub use self::pods::{CLAIMS, HOSTNAME_LABEL};
pub use self::quantity::quantity;
pub use self::record::{CopyRecords, Decisions};

pub use self::removal::brake::Brake;
pub use self::removal::deletion::Deletion;
pub use self::removal::doubt::mistake;

pub use self::action::{Action, Method, Write};
pub use self::plan::Plan;
pub use self::removal::{
    Budget, Cause, Contents, Data, Decision, InnerCopy, Loss, Ownership, PendingRemoval, Permit,
    Policy, Removal, Wanted, braked_in, is_data,
};
pub use self::render::apply_body::ApplyBody;
pub use self::render::export::template_of;
pub use self::render::renderer::Renderer;

pub use self::render::{MARK_ANNOTATIONS, Marks, Rendering, SERVER_METADATA};
pub use self::rollout::{StagedDependent, revision_of, with_replica_counts_of};
pub use self::schedule::choice::Choice;
pub use self::schedule::placement::{Placement, Resolved};
pub use self::schedule::selector::parse_selector;
pub use self::schedule::{Preference, RoomUse};
pub use self::source::{
    MIRRORED_RESOURCES, MirroredStatus, PlainObject, Report, Warning, WatchCache, WatchKey,
    WatchScope, Weight, is_deployed, is_left_out, is_other_source, kind_of, other_source_kinds,
    selectable_kinds,
};
pub use self::state::{Intent, Problem, State};
pub use self::status::scaling::Scaling;
pub use self::status::standing;
pub use self::status::verdict::{Verdict, obstacle, verdicts};
pub use self::status::{condition, status_of};
pub use self::step::Step;
pub use self::text::shorten;
pub use self::view::autoscaling::PodQuery;
pub use self::view::federated_type::FederatedType;
pub use self::view::holds::InputObject;
pub use self::view::member_change::{Effect, Settled};
pub use self::view::meta::{Meta, Record, pauses};

pub use self::view::settings::{Settings, default_identity, pause_note};
pub use self::view::{BUILT_IN_NAMESPACES, Change, Ignored, View, is_placement_only, revisions};
