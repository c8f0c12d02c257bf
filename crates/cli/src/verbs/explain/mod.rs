mod explanation;

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use fedhub_api::ApiResource;
use fedhub_client::clock;
use fedhub_core::{ObjectKey, Unobserved};

use self::explanation::{ClusterExplanation, Explanation};
use crate::application_resources::standing_for;
use crate::connection::Connection;
use crate::hub::Hub;
use crate::live::lookout::Lookout;
use crate::live::reader::StatusReader;
use crate::loader::Loader;
use crate::output::{self, Format};
use crate::request::During;
use crate::screen::{Cell, Screen, Tone};
use crate::selecting::One;
use crate::types::{check_name, no_such_object};
use crate::verbs::status::table::{copy_tone, state_tone};

/// Say why each cluster is or is not chosen for an application or a federated object, and what the
/// hub is waiting for there
///
/// It reads only the hub: the object, the objects that affect its placement, and the hub's
/// configuration. It shows no value from a template or an override. If you name a resource of an
/// application, it takes the whole application.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    one: One,
    /// Print the result in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let named = self.one.filter(connection).await?;
        let reader = StatusReader::open(connection.hub().await?).await?;
        check_name(&self.one.name)?;
        let applications = standing_for(&reader, &named).await?;
        let meant = applications.first().unwrap_or(&named);
        let [type_name, namespace, name] = [&meant.type_name, &meant.namespace, &meant.name]
            .map(|it| it.as_deref().unwrap_or_default());
        let mut explanation =
            explain(&reader.hub, reader.find(type_name)?, namespace, name).await?;
        let absence = Lookout::new(&reader.hub).look().await;
        let absence = absence.during("look for a running hub")?;
        explanation.mind_absence(absence.as_deref());
        match self.output {
            Some(format) => format.value(&explanation),
            None => output::report(&text(&Screen::stdout(), &explanation)),
        }
    }
}

async fn explain(
    hub: &Hub,
    type_: &ApiResource,
    namespace: &str,
    name: &str,
) -> Result<Explanation> {
    let mut loader = Loader::of(hub);
    let view = loader.configuration().await;
    let mut view = view.map_err(|error| {
        anyhow!("{error}; `fedhub status` works without access to the hub's namespace")
    })?;
    if let Err(cause) = view.reload_settings() {
        bail!("{cause}; check --kubefed-namespace, and that the hub runs");
    }
    // Idle types too, of which the explanation then says so.
    for found in view.check_types().into_values().flatten() {
        view.add_type(Arc::new(found));
    }
    let Some(kind) = view.source_kind(&type_.qualified_name()).cloned() else {
        bail!(
            "no usable FederatedTypeConfig names {}, so the hub ignores it; see \
             `kubectl get ftc -o wide -n {}`, or run `fedhub enable`",
            type_.kind,
            hub.namespace
        );
    };

    let key = ObjectKey::new(&kind.resource, kind.namespaced.then_some(namespace), name);
    loader.load_object(&mut view, &kind, &key).await?;
    view.note_all_needs(&Unobserved, clock::now());
    if let Some(object) = view.object(&key)
        && let Some(input) = view.input(object)
    {
        return Ok(Explanation::new(&view, type_, object, &input));
    }
    Err(no_such_object(type_, namespace, name))
}

fn text(screen: &Screen, explanation: &Explanation) -> String {
    let (title, object) = (
        explanation.resource.title(),
        &explanation.resource.assessment,
    );
    let (state, message) = (object.state, &object.message);
    let headline = format!("{title}: {state}, {message}");
    let mut text = screen.line(&Cell::new(headline, state_tone(state)));
    for note in explanation.notes.iter().filter(|note| *note != message) {
        text += &screen.line(&Cell::new(format!("note: {note}"), Tone::Busy));
    }
    for notice in &object.notices {
        if !explanation.notes.contains(&notice.message) {
            text += &screen.line(&Cell::new(format!("note: {notice}"), Tone::Busy));
        }
    }
    if explanation.clusters.is_empty() {
        text += "\nThere are no members; add one with `fedhub join`.\n";
    }
    for cluster in &explanation.clusters {
        let verdict = match cluster.selected {
            Some(true) => "selected",
            Some(false) => "not selected",
            None => "undecided",
        };
        text.push('\n');
        text += &screen.line(&Cell::plain(format!("{}: {verdict}", cluster.name)));
        text += &screen.grid(&details(explanation, cluster));
    }
    for name in &explanation.unknown_clusters {
        let line = format!("{name}: the spec names it, but no KubeFedCluster has this name");
        text.push('\n');
        text += &screen.line(&Cell::new(line, Tone::Busy));
    }
    text
}

fn details(explanation: &Explanation, cluster: &ClusterExplanation) -> Vec<Vec<Cell>> {
    let namespace =
        (cluster.namespace_placement.as_ref()).and_then(|why| match cluster.reason.as_str() {
            "OutsideNamespace" if cluster.scheduling.is_empty() => {
                Some(format!("its FederatedNamespace rules it out: {why}"))
            }
            _ if cluster.selected == Some(true) => {
                Some(format!("its FederatedNamespace allows it: {why}"))
            }
            _ => None,
        });
    let reasons = (cluster.placement.iter().map(|why| ("placement", why)))
        .chain(namespace.iter().map(|why| ("namespace", why)))
        .chain(cluster.scheduling.iter().map(|why| ("decision", why)))
        .chain(cluster.overrides.iter().map(|entry| ("override", entry)))
        .chain(cluster.removal.iter().map(|fate| ("removal", fate)))
        .map(|(label, words)| (label, Cell::plain(words)));
    let problem = (cluster.problem.iter()).map(|cause| ("problem", Cell::new(cause, Tone::Bad)));
    let status = status(explanation, cluster).map(|cell| ("status", cell));
    let copies = cluster.copies.iter().map(|it| ("copy", Cell::plain(it)));
    (reasons.chain(copies).chain(problem).chain(status))
        .chain(resources(explanation, cluster))
        .map(|(label, cell)| vec![Cell::plain(format!("  {label}")), cell])
        .collect()
}

/// For an application, what the hub has reported of its resources.
fn resources(explanation: &Explanation, cluster: &ClusterExplanation) -> Vec<(&'static str, Cell)> {
    let reported = cluster.reported.as_ref().filter(|_| !explanation.stale);
    let Some(all) = reported.and_then(|it| it.resources.as_ref()) else {
        return Vec::new();
    };
    let held = String::from_iter(all.held.map(|count| format!(", {count} held")));
    let counts = Cell::plain(format!("{} of {} ready{held}", all.ready, all.total));
    let unready = all.unready.iter().map(|it| {
        let line = format!("{}/{}: {}", it.resource, it.name, it.message);
        ("unready", Cell::new(line, Tone::Busy))
    });
    [("resources", counts)].into_iter().chain(unready).collect()
}

fn status(explanation: &Explanation, cluster: &ClusterExplanation) -> Option<Cell> {
    let resource = &explanation.resource;
    Some(match &cluster.reported {
        Some(copy) if explanation.stale => {
            let (then, now) = (resource.observed_generation?, resource.generation);
            let line = format!("stale, from generation {then} and not {now}: {copy}");
            Cell::new(line, Tone::Busy)
        }
        Some(copy) => Cell::new(copy, copy_tone(copy)),
        None if cluster.selected == Some(true) && !resource.assessment.state.is_settled() => {
            Cell::new("the hub has not reported on it", Tone::Busy)
        }
        None => return None,
    })
}
