//! The resources-by-clusters table, and the causes below it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fedhub_core::standing::{Assessment, CopyState, CopyStatus, ResourceState};

use crate::live::follow::{ObjectFilter, StatusReport};
use crate::live::resource::ResourceStatus;
use crate::screen::{Cell, Screen, Tone};

/// With more clusters than this, only the most troubled get a column.
const COLUMNS: usize = 6;
/// How many causes an object shows, and clusters a cause, unless the object is alone.
const LISTED: usize = 4;

pub fn text(screen: &Screen, report: &StatusReport, filter: &ObjectFilter) -> String {
    let resources = &report.resources;
    let mut text = String::new();
    if let Some(absence) = &report.no_hub {
        text += &screen.line(&no_hub(absence));
    }
    if let Some(cause) = &report.connection_error {
        text += &screen.line(&lost(cause));
    } else if resources.is_empty() {
        return match &filter.namespace {
            Some(namespace) => {
                format!("{text}No federated objects found in namespace {namespace}.\n")
            }
            None => format!("{text}No federated objects found.\n"),
        };
    }
    let (clusters, hidden) = columns(resources);
    let headings = ["NAMESPACE", "RESOURCE", "STATE", "CLUSTERS"];
    let headings = headings.iter().chain(&clusters).map(Cell::plain).collect();
    let rows = resources.iter().map(|resource| row(resource, &clusters));
    let mut rows: Vec<Vec<_>> = [headings].into_iter().chain(rows).collect();
    if filter.namespace.is_some() {
        rows.iter_mut().for_each(|row| drop(row.remove(0)));
    }
    text += &screen.grid(&rows);
    if hidden > 0 {
        text += &format!("({hidden} clusters have no column; -o json lists them all)\n");
    }
    let limit = if resources.len() == 1 {
        usize::MAX
    } else {
        LISTED
    };
    for resource in resources {
        let object = &resource.assessment;
        let is_awaited = !object.state.is_settled() && object.state != ResourceState::Unknown;
        // A ready object can still have a copy in a cluster that it no longer selects.
        let has_problem = object.causes.iter().any(|it| it.severity.is_some());
        if is_awaited || has_problem || !object.notices.is_empty() {
            let lines = causes(resource, filter.namespace.is_none(), limit);
            text.push('\n');
            text.extend(lines.iter().map(|line| screen.line(line)));
        }
    }
    text
}

pub fn lost(cause: &str) -> Cell {
    Cell::new(format!("CONNECTION LOST, retrying: {cause}"), Tone::Bad)
}

pub fn no_hub(absence: &str) -> Cell {
    let line = format!("WARNING: {absence}; start the hub, or check --kubefed-namespace");
    Cell::new(line, Tone::Bad)
}

pub fn state_tone(state: ResourceState) -> Tone {
    match state {
        ResourceState::Ready => Tone::Good,
        ResourceState::PlacementOnly => Tone::Plain,
        ResourceState::Stalled | ResourceState::Unknown => Tone::Bad,
        ResourceState::Stale | ResourceState::Progressing | ResourceState::Deleting => Tone::Busy,
    }
}

pub fn copy_tone(copy: &CopyStatus) -> Tone {
    match copy.state() {
        CopyState::Healthy => Tone::Good,
        CopyState::Failing | CopyState::Unreachable => Tone::Bad,
        _ => Tone::Busy,
    }
}

/// Such as `2/3`.
pub fn ready_clusters(object: &Assessment) -> String {
    format!("{}/{}", object.ready_clusters(), object.clusters.len())
}

/// The clusters that get a column, and how many do not.
fn columns(resources: &[ResourceStatus]) -> (Vec<&str>, usize) {
    let mut troubles: BTreeMap<&str, usize> = BTreeMap::new();
    for object in resources.iter().map(|it| &it.assessment) {
        for copy in &object.clusters {
            let is_troubled = is_trusted(object) && !copy.is_ready();
            *troubles.entry(&copy.name).or_default() += usize::from(is_troubled);
        }
    }
    let (all, mut shown) = (troubles.len(), Vec::from_iter(troubles));
    if all > COLUMNS {
        shown.retain(|(_, count)| *count > 0);
        shown.sort_by_key(|(_, count)| Reverse(*count));
        shown.truncate(COLUMNS);
        shown.sort();
    }
    let hidden = all - shown.len();
    (shown.into_iter().map(|(name, _)| name).collect(), hidden)
}

pub fn is_trusted(object: &Assessment) -> bool {
    !matches!(object.state, ResourceState::Stale | ResourceState::Unknown)
}

fn row(resource: &ResourceStatus, clusters: &[&str]) -> Vec<Cell> {
    let object = &resource.assessment;
    let cell = |name: &&str| match object.clusters.iter().find(|copy| copy.name == *name) {
        _ if !is_trusted(object) => Cell::plain("?"),
        None => Cell::plain("-"),
        Some(copy) => match (&copy.code, copy.ready_replicas.zip(copy.replicas)) {
            (None, Some((ready, all))) => {
                Cell::new(format!("{} {ready}/{all}", copy.health), copy_tone(copy))
            }
            _ => Cell::new(copy.word(), copy_tone(copy)),
        },
    };
    let summary = [
        Cell::plain(resource.namespace.as_deref().unwrap_or("-")),
        Cell::plain(resource.title()),
        Cell::new(object.state, state_tone(object.state)),
        if is_trusted(object) {
            Cell::plain(ready_clusters(object))
        } else {
            Cell::plain("?")
        },
    ];
    summary
        .into_iter()
        .chain(clusters.iter().map(cell))
        .collect()
}

/// A heading, a line for each cause with the clusters that share it, and the notices.
fn causes(resource: &ResourceStatus, with_namespace: bool, limit: usize) -> Vec<Cell> {
    let object = &resource.assessment;
    let mut title = resource.title();
    if let Some(namespace) = resource.namespace.as_ref().filter(|_| with_namespace) {
        title += &format!(" -n {namespace}");
    }
    let shared = Vec::from_iter(object.causes.iter().filter(|it| !it.clusters.is_empty()));
    // Where the object's message lists clusters, it only begins to say what the lines below do.
    let summary = match object.message.split_once("; ") {
        Some((counts, _)) if counts.ends_with(" ready") && !shared.is_empty() => counts,
        _ => &object.message,
    };
    let tone = state_tone(object.state);
    let mut lines = vec![Cell::new(format!("{title}: {summary}"), tone)];
    for cause in shared.iter().take(limit) {
        let names = &cause.clusters;
        let mut line = Vec::from_iter(names.iter().take(limit).cloned()).join(", ");
        if names.len() > limit {
            line += &format!(" and {} more", names.len() - limit);
        }
        line += &format!(": {}", cause.reason);
        if let Some(message) = &cause.message {
            line += &format!(": {message}");
        }
        lines.push(Cell::plain(format!("  {line}")));
    }
    if limit == usize::MAX {
        lines.extend(unready_resources(object));
    }
    if shared.len() > limit {
        let rest = shared.len() - limit;
        let hint = format!("  and {rest} more: see `fedhub status {title}`");
        lines.push(Cell::plain(hint));
    }
    lines.extend(
        object
            .notices
            .iter()
            .map(|it| Cell::new(format!("  {it}"), Tone::Busy)),
    );
    lines
}

/// For an application, the resources that are not ready, each with the clusters that share its cause.
fn unready_resources(object: &Assessment) -> Vec<Cell> {
    let (mut counts, mut causes) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for copy in object.clusters.iter().filter(|it| !it.is_ready()) {
        let Some(resources) = &copy.resources else {
            continue;
        };
        counts.push(format!(
            "{} {}/{}",
            copy.name, resources.ready, resources.total
        ));
        for it in &resources.unready {
            let cause = (&it.resource, &it.name, &it.message);
            causes.entry(cause).or_default().push(copy.name.as_str());
        }
    }
    let heading = (!counts.is_empty()).then(|| format!("  resources ready: {}", counts.join(", ")));
    let causes = causes
        .into_iter()
        .map(|((resource, name, message), clusters)| {
            format!(
                "    {resource}/{name} in {}: {message}",
                clusters.join(", ")
            )
        });
    heading.into_iter().chain(causes).map(Cell::plain).collect()
}

#[cfg(test)]
mod tests {
    use fedhub_api::{ApiResource, Scope};
    use serde_json::{Value, from_value, json};

    use super::*;

    /// On 50 clusters, of which the first `broken` are degraded.
    fn resource(name: &str, broken: usize) -> ResourceStatus {
        let copy = |index: usize| {
            let name = format!("site-{index:02}");
            if index < broken {
                json!({"name": name, "health": "Degraded", "healthMessage": "out of\x1b[2J\nluck"})
            } else {
                json!({"name": name, "health": "Healthy"})
            }
        };
        let holds = if broken == 0 { "Ready" } else { "Stalled" };
        let message = "30 of 50 clusters ready; and so on";
        let status = json!({
            "observedGeneration": 0,
            "conditions": [
                {"type": holds, "status": "True"},
                {"type": "Ready", "status": "False", "message": message},
            ],
            "clusters": Vec::from_iter((0..50).map(copy)),
        });
        with_status(name, status)
    }

    fn with_status(name: &str, status: Value) -> ResourceStatus {
        let meta = from_value(json!({"namespace": "shop", "name": name})).unwrap();
        let type_ = ApiResource::new("a.test", "v1", "FederatedJob", "jobs", Scope::Namespaced);
        ResourceStatus::new(&type_, &meta, &from_value(status).unwrap(), "system", None)
    }

    #[test]
    fn a_ready_object_says_why_a_removal_is_held() {
        let status = json!({
            "observedGeneration": 0,
            "conditions": [{"type": "Ready", "status": "True", "message": "1 of 1 cluster ready"}],
            "clusters": [
                {"name": "ash", "status": "RemovalHeld", "message": "run `fedhub approve ash`"},
                {"name": "birch", "health": "Healthy"},
            ],
        });
        let report = StatusReport {
            resources: vec![with_status("a", status)],
            ..StatusReport::default()
        };
        let shown = text(&Screen::default(), &report, &ObjectFilter::default());
        let cause = "  ash: RemovalHeld: run `fedhub approve ash`\n";
        assert!(shown.ends_with(cause), "{shown}");
    }

    #[test]
    fn fifty_clusters_fit_a_screen_and_cannot_steer_it() {
        let report = StatusReport {
            resources: vec![resource("a", 20), resource("b", 0)],
            ..StatusReport::default()
        };
        let expected = "\
NAMESPACE  RESOURCE        STATE    CLUSTERS  site-00   site-01   site-02   site-03   site-04   site-05
shop       federatedjob/a  Stalled  30/50     Degraded  Degraded  Degraded  Degraded  Degraded  Degraded
shop       federatedjob/b  Ready    50/50     Healthy   Healthy   Healthy   Healthy   Healthy   Healthy
(44 clusters have no column; -o json lists them all)

federatedjob/a -n shop: 30 of 50 clusters ready
  site-00, site-01, site-02, site-03 and 16 more: Degraded: out of [2J luck
";
        let shown = text(&Screen::default(), &report, &ObjectFilter::default());
        assert_eq!(shown, expected);
    }
}
