mod progress;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use fedhub_api::{GoDuration, Scope};
use fedhub_core::Name;
use fedhub_core::standing::{ResourceState, RolloutSummary};
use tokio::time::timeout;

use self::progress::{Progress, WaitEvent};
use crate::application_resources::standing_for;
use crate::connection::Connection;
use crate::hub::Hub;
use crate::live::follow::{ObjectFilter, StatusReport};
use crate::live::reader::StatusReader;
use crate::live::resource::ResourceStatus;
use crate::output;
use crate::selecting::Several;

const IF_DELETED: &str = "apply it again if that was a mistake";
/// How long the hub's cluster has to answer when nothing is waited for.
const ONE_CHECK: Duration = Duration::from_secs(30);

/// Wait until applications or federated objects are healthy in every selected cluster
///
/// It shows each cluster's progress, and fails with the reason if an object stalls, is deleted, or
/// is not ready in time. Only the latest spec counts, and all the objects have to be ready at the
/// same time. If you name a resource of an application, it takes the whole application.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    several: Several,
    /// How long to wait for all of them, or 0 to check once
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: GoDuration,
    /// Accepted so that `kubectl wait` commands work; the only value is condition=Ready
    #[arg(long = "for", value_name = "CONDITION", value_parser = only_ready)]
    _condition: Option<String>,
}

fn only_ready(text: &str) -> Result<String, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "condition=ready" | "condition=ready=true" => Ok(text.to_owned()),
        _ => Err("only condition=Ready can be waited for; use `kubectl wait` for anything else"),
    }
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let filters = self.several.filters(connection).await?;
        wait_for(connection.hub().await?, &filters, self.timeout.get(), None).await
    }
}

/// A stall whose reason is `passing` is waited out. With a `limit` of 0 it checks once.
pub async fn wait_for(
    hub: Hub,
    filters: &[ObjectFilter],
    limit: Duration,
    passing: Option<&str>,
) -> Result<()> {
    let reader = StatusReader::open(hub).await?;
    let mut meant = Vec::new();
    for filter in filters {
        let applications = standing_for(&reader, filter).await?;
        let is_enabled = |type_name: &String| reader.find(type_name).is_ok();
        let means_more = filter.name.is_none() && filter.type_name.as_ref().is_some_and(is_enabled);
        if applications.is_empty() || means_more {
            meant.push(filter.clone());
        }
        meant.extend(applications);
    }
    let checks_once = limit.is_zero();
    let limit = if checks_once { ONE_CHECK } else { limit };
    let mut obstacle = "the hub's cluster has not answered".to_owned();
    let waiting = await_ready(&reader, &meant, passing, checks_once, &mut obstacle);
    match timeout(limit, waiting).await {
        Ok(outcome) => outcome,
        Err(_) => {
            bail!("timed out after {limit:?}: {obstacle}; see `fedhub explain`, or wait again")
        }
    }
}

/// Returns once the objects are ready, or with why one is not going to be. Meanwhile `obstacle`
/// says what is awaited.
async fn await_ready(
    reader: &StatusReader,
    filters: &[ObjectFilter],
    passing: Option<&str>,
    checks_once: bool,
    obstacle: &mut String,
) -> Result<()> {
    let mut progress = Progress::new(filters.iter().any(|it| it.namespace.is_none()));
    let mut follower = reader.follow_all(filters)?;
    // Titles by UID, since one that was made again under the same name is another object.
    let mut awaited: BTreeMap<Name, String> = BTreeMap::new();
    loop {
        let mut report = follower.next().await?;
        if let Some(cause) = report.connection_error {
            ensure!(!checks_once, "{cause}; try again");
            progress.show(WaitEvent::Lost(&cause));
            *obstacle = cause;
            continue;
        }
        if let Some((kind, cause)) = report.idle_kinds.pop_first() {
            bail!(
                "the type {kind} is not enabled, so its status is not updated ({cause}); run \
                 `fedhub enable`, or check --kubefed-namespace"
            );
        }
        if awaited.is_empty() {
            let chosen = choose(reader, filters, &report)?.into_iter();
            awaited.extend(chosen.map(|it| (it.uid.clone(), progress.title(it))));
        }
        let mut resources = report.resources;
        resources.retain(|it| awaited.contains_key(&it.uid));
        if resources.len() < awaited.len() {
            resources
                .iter()
                .for_each(|it| drop(awaited.remove(&it.uid)));
            let gone = Vec::from_iter(awaited.into_values()).join(", ");
            if filters.iter().any(|it| it.labels.is_some()) {
                bail!("{gone} was deleted, or no longer has the labels; wait again");
            }
            bail!("{gone} was deleted; {IF_DELETED}");
        }

        let unready = resources
            .iter()
            .filter(|it| !it.assessment.state.is_settled());
        let unready = Vec::from_iter(unready);
        let absence = report.no_hub.as_deref().filter(|_| !unready.is_empty());
        progress.show(absence.map_or(WaitEvent::Seen(&resources), WaitEvent::NoHub));
        for resource in &unready {
            check_prospects(&progress.title(resource), resource, passing)?;
        }
        let Some(worst) = unready.first() else {
            return Ok(());
        };
        let message = absence.unwrap_or(&worst.assessment.message);
        *obstacle = format!("{} is not ready: {message}", progress.title(worst));
        if unready.len() > 1 {
            *obstacle += &format!("; {} more are not ready either", unready.len() - 1);
        }
        ensure!(!checks_once, "{obstacle}; see `fedhub explain`");
    }
}

/// The objects to wait for, of those in the first report. There is at least one.
fn choose<'a>(
    reader: &StatusReader,
    filters: &[ObjectFilter],
    report: &'a StatusReport,
) -> Result<Vec<&'a ResourceStatus>> {
    for filter in filters {
        let Some(type_name) = &filter.type_name else {
            continue;
        };
        let type_ = reader.find(type_name)?;
        ensure!(
            !report.forbidden_kinds.contains(&type_.kind),
            "you may not list {}; use a --context that has this permission",
            type_.qualified_name()
        );
        let is_meant = |it: &ResourceStatus| {
            it.kind == type_.kind
                && Some(&*it.name) == filter.name.as_deref()
                && (type_.scope == Scope::Cluster
                    || it.namespace.as_deref() == filter.namespace.as_deref())
        };
        if filter.name.is_some() && !report.resources.iter().any(is_meant) {
            return Err(reader.absent(filter));
        }
    }
    if !report.forbidden_kinds.is_empty() {
        let kinds = Vec::from_iter(report.forbidden_kinds.iter().map(String::as_str)).join(", ");
        output::warning(format!(
            "not waited for, since you may not list them: {kinds}"
        ));
    }
    let mut chosen = Vec::from_iter(&report.resources);
    // What the same change has pruned is no part of it.
    chosen.retain(|it| {
        let is_named = |filter: &ObjectFilter| filter.name.as_deref() == Some(&*it.name);
        it.assessment.state != ResourceState::Deleting || filters.iter().any(is_named)
    });
    ensure!(
        !chosen.is_empty(),
        "there is no such object to wait for; check -n and -l"
    );
    Ok(chosen)
}

/// Fails if waiting will not make it ready.
fn check_prospects(title: &str, resource: &ResourceStatus, passing: Option<&str>) -> Result<()> {
    let object = &resource.assessment;
    let is_passing = passing.is_some() && object.reason.as_deref() == passing;
    match object.state {
        ResourceState::Stalled if !is_passing => bail!(
            "{title} is stalled: {}; {}",
            object.message,
            remedy(resource)
        ),
        ResourceState::Deleting => bail!("{title} is being deleted; {IF_DELETED}"),
        _ => Ok(()),
    }
}

/// What to do about a stall.
fn remedy(resource: &ResourceStatus) -> String {
    let rollout = resource.assessment.rollout.as_ref();
    if !rollout.is_some_and(RolloutSummary::has_failed) {
        return "correct that and wait again".to_owned();
    }
    let mut object = resource.title();
    if let Some(namespace) = &resource.namespace {
        object += &format!(" -n {namespace}");
    }
    format!("correct that and apply it again, or go back with `fedhub rollout undo {object}`")
}

#[cfg(test)]
mod tests {
    use fedhub_api::ApiResource;
    use fedhub_api::federated::{FederatedStatus, RolloutPhase};
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_a_failed_rollout_suggests_undo() {
        let meta = from_value(json!({"namespace": "shop", "name": "a"})).unwrap();
        let type_ = ApiResource::new("a.test", "v1", "FederatedJob", "jobs", Scope::Namespaced);
        let mut job = ResourceStatus::new(&type_, &meta, &FederatedStatus::default(), "hub", None);
        assert_eq!(remedy(&job), "correct that and wait again");
        job.assessment.rollout = Some(RolloutSummary {
            phase: RolloutPhase::Halted,
            stage: None,
            message: None,
            done: 0,
            total: 1,
        });
        assert!(remedy(&job).ends_with("`fedhub rollout undo federatedjob/a -n shop`"));
    }
}
