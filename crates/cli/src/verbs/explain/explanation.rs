//! The planner's reasons, beside what the hub last reported. These types are the verb's JSON
//! output, to which fields may only be added.

use std::collections::BTreeMap;
use std::fmt;
use std::fmt::Debug;

use fedhub_api::ApiResource;
use fedhub_api::federated::{ClusterCode, RolloutPhase};
use fedhub_client::clock;
use fedhub_core::standing::{CopyStatus, ResourceState};
use fedhub_core::{
    Binding, Brake, Cause, Choice, Cluster, Decision, Ignored, Input, Loss, Name, NamespaceRule,
    ObjectKey, Policy, Removal, Role, Template, Unobserved, Verdict, View,
};
use serde::Serialize;

use crate::live::resource::ResourceStatus;

/// Why one federated object is where it is.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub resource: ResourceStatus,
    /// Whether what was `reported` is about an earlier generation.
    pub stale: bool,
    /// What bears on every cluster, such as a placement that cannot be worked out.
    pub notes: Vec<String>,
    /// Every registered cluster, by name.
    pub clusters: Vec<ClusterExplanation>,
    /// The names in the spec that no cluster has.
    pub unknown_clusters: Vec<String>,
}

/// Why one cluster is or is not to hold a copy.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterExplanation {
    pub name: Name,
    /// Whether it is chosen; `None` if that cannot be worked out.
    pub selected: Option<bool>,
    /// Why, as one word.
    pub reason: String,
    /// What the object's own placement makes of it, naming the term that decided.
    pub placement: Option<String>,
    /// The same for the FederatedNamespace, if one limits the object.
    pub namespace_placement: Option<String>,
    /// What decided if it was neither of those, and then its replicas and its rollout stage.
    pub scheduling: Vec<String>,
    /// The override entries that it gets if selected, in order and without their values.
    pub overrides: Vec<String>,
    /// Why its copy cannot be rendered.
    pub problem: Option<String>,
    /// What becomes of a copy that it is no longer to hold.
    pub removal: Option<String>,
    /// Its entry in the stored status.
    pub reported: Option<CopyStatus>,
    /// For an object that has several templates, the copies that are wanted or on record there.
    pub copies: Vec<CopyExplanation>,
}

/// One of several copies in a cluster.
#[derive(Debug, Serialize)]
pub struct CopyExplanation {
    /// Its plural and group.
    pub resource: Name,
    pub name: Name,
    /// Whether it waits for approval.
    pub held: bool,
}

impl fmt::Display for CopyExplanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let held = if self.held { " (held)" } else { "" };
        write!(out, "{}/{}{held}", self.resource, self.name)
    }
}

impl Explanation {
    /// Keeps no report on this generation that nothing keeps true: with no hub, or of an idle type.
    pub fn mind_absence(&mut self, absence: Option<&str>) {
        let assessment = &mut self.resource.assessment;
        assessment.mind_absence(absence);
        if self.stale || assessment.state.needs_a_hub() {
            return;
        }
        for cluster in self.clusters.iter_mut().filter(|it| it.reported.is_some()) {
            cluster.reported = assessment
                .clusters
                .iter()
                .find(|it| *it.name == *cluster.name)
                .cloned();
        }
    }

    pub fn new(view: &View, type_: &ApiResource, object: &Binding, input: &Input<'_>) -> Self {
        let Binding { meta, status, .. } = object;
        let idle = object.federated_type().and_then(|it| it.idle.as_deref());
        let resource = ResourceStatus::new(type_, meta, status, &view.system_namespace, idle);
        let mut plan = fedhub_core::plan(input, &view.fleet, &Unobserved, clock::now());
        let verdicts = view.verdicts(object, &plan, clock::now());

        let mut notes = Vec::new();
        if let Some(cause) = idle {
            notes.push(format!("its type is not propagated: {cause}"));
        }
        if let Some(Ignored::Invalid(_, cause)) = view.ignores(object) {
            notes.push(format!("the hub ignores it: {cause}"));
        }
        notes.extend(plan.halted.map(|(_, cause)| cause));
        if meta.is_paused() {
            notes.push("it is paused".to_owned());
        }
        let split = status.schedule.as_ref().and_then(|it| it.split.as_ref());
        notes.extend(
            split
                .and_then(|it| it.unplaced)
                .map(|count| format!("{count} of its preference's replicas have no cluster")),
        );
        notes.extend(view.explain_autoscaling(object));
        if let Some(rollout) = &status.rollout
            && let Some(message) = &rollout.message
            && !(object.spec.acts_as_one() && rollout.phase == RolloutPhase::Complete)
        {
            notes.push(format!(
                "rollout of revision {}: {message}",
                rollout.revision
            ));
        }

        let clusters = object
            .spec
            .clusters(&view.fleet)
            .zip(verdicts)
            .map(|(cluster, verdict)| {
                let mut steps = plan
                    .steps
                    .iter_mut()
                    .filter(|it| it.cluster == cluster.name);
                let removal =
                    steps.find_map(|step| step.removal.take().filter(|_| !step.is_pruned));
                ClusterExplanation {
                    removal: removal.map(|it| describe_removal(*it)),
                    copies: copies_in(object, &verdict),
                    ..ClusterExplanation::new(input, cluster, verdict, resource.assessment.state)
                }
            });
        let clusters = clusters.collect();
        Self {
            stale: resource.observed_generation != Some(meta.generation),
            resource,
            notes,
            clusters,
            unknown_clusters: plan.unknown_clusters,
        }
    }
}

fn copies_in(object: &Binding, verdict: &Verdict) -> Vec<CopyExplanation> {
    // An application's copies share one record, and `reported` has those that are in trouble.
    if object.spec.sole_copy().is_some() || object.spec.acts_as_one() {
        return Vec::new();
    }
    let mut held = BTreeMap::new();
    if verdict.choice.is_selected() {
        held.extend(
            object
                .spec
                .wanted_in(&verdict.cluster)
                .map(|it| (it.key(), false)),
        );
    }
    for (copy, record) in object.recorded(&verdict.cluster) {
        held.insert(
            copy,
            record
                .status
                .as_ref()
                .is_some_and(ClusterCode::awaits_approval),
        );
    }
    let explain = |(copy, held): (&ObjectKey, bool)| CopyExplanation {
        resource: copy.resource.clone(),
        name: copy.name.clone(),
        held,
    };
    held.into_iter().map(explain).collect()
}

/// The override entries that an application's resources get, and the first that cannot be rendered.
fn of_resources<'a>(
    templates: impl Iterator<Item = &'a Template>,
    cluster: &Cluster,
) -> (Vec<String>, Option<String>) {
    let (mut entries, mut problem) = (BTreeMap::new(), None);
    for template in templates {
        let title = format!("{} {:?}", template.target().kind, template.key().name);
        let described = template.describe_overrides(cluster);
        for (index, words) in template
            .override_entries(cluster)
            .into_iter()
            .zip(described)
        {
            let (_, _, count) = entries.entry(index).or_insert((words, title.clone(), 0));
            *count += 1;
        }
        if let Err(found) = template.rendering(cluster) {
            problem.get_or_insert(format!("{title}: {}", found.message));
        }
    }
    let entries = entries
        .into_values()
        .map(|(words, first, count)| match count {
            1 => format!("{words}, on {first}"),
            _ => format!("{words}, on {count} resources"),
        });
    (entries.collect(), problem)
}

/// What the removal rule says without asking the member, and as if this were the only removal.
fn describe_removal(mut removal: Removal) -> String {
    removal.budget = Brake::new(Brake::DEFAULT_LIMIT).budget(&removal);
    if let Decision::NeedsApproval(_, problem) = removal.decide() {
        return format!("held: {}", problem.message);
    }
    let end = match (removal.policy, &removal.loss) {
        (Policy::Orphan, _) | (Policy::Delete, Loss::OthersObjects(_)) => {
            "the copy is to be released"
        }
        (Policy::Delete, Loss::Unknown) => {
            "the copy is to be deleted, unless it holds objects that the hub did not create"
        }
        _ => "the copy is to be deleted",
    };
    let cause = match removal.cause {
        Cause::OwnerDeleted => "the object is being deleted",
        Cause::AuthorEdit | Cause::DoubtfulEdit(_) => "its placement was edited",
        Cause::Rescheduled => "the hub has put the work elsewhere",
        Cause::FleetChange => "the cluster or the namespace changed",
    };
    format!("{end}, because {cause}")
}

impl ClusterExplanation {
    fn new(input: &Input<'_>, cluster: &Cluster, verdict: Verdict, object: ResourceState) -> Self {
        let choice = verdict.choice;
        let placement = (input.spec.placement().ok()).map(|own| own.explain(cluster));
        let limit = match input.namespace {
            NamespaceRule::Within(namespace) => namespace.placement().ok(),
            _ => None,
        };
        let limit_rules_out = limit.is_some_and(|it| !it.choose(cluster).is_selected());
        let is_said = placement.as_ref() == Some(&verdict.reason)
            || choice == Choice::Undecided
            || (choice == Choice::OutsideNamespace && limit_rules_out);
        let decided = Some(verdict.reason).filter(|_| !is_said);
        let wanted = input.spec.wanted_in(&cluster.name);
        let mut mains = wanted.filter(|it| it.role == Role::Main && choice.is_selected());
        let (overrides, problem) = if input.spec.acts_as_one() {
            of_resources(mains, cluster)
        } else {
            let chosen = mains.next();
            // The source is not read here; if it is missing, the stored status says so.
            let problem = (chosen.and_then(|it| it.rendering(cluster).err()))
                .filter(|problem| problem.code != ClusterCode::SourceUnavailable);
            let overrides = chosen.map(|it| it.describe_overrides(cluster));
            (overrides.unwrap_or_default(), problem.map(|it| it.message))
        };
        Self {
            name: cluster.name.clone(),
            selected: (choice != Choice::Undecided).then_some(choice.is_selected()),
            reason: choice.to_string(),
            placement,
            scheduling: decided.into_iter().chain(verdict.details).collect(),
            namespace_placement: limit.map(|limit| limit.explain(cluster)),
            overrides,
            problem,
            removal: None,
            copies: Vec::new(),
            reported: (input.record.cluster(&cluster.name))
                .map(|entry| CopyStatus::new(entry, object)),
        }
    }
}
