use anyhow::{Result, bail};
use fedhub_api::federated::Move;
use fedhub_api::keys::MOVES_ANNOTATION;
use fedhub_api::operations::Whereabouts;
use fedhub_client::PatchKind;
use fedhub_client::paths;
use fedhub_core::{Binding, Name, View};
use json_patch::jsonptr::Token;
use serde::Serialize;
use serde_json::json;

use crate::connection::Connection;
use crate::flags::namespace_name;
use crate::hub::Hub;
use crate::loader::{Loader, bindings};
use crate::output::{self, Format};
use crate::screen;
use crate::selecting::Subject;
use crate::types::served_name;

const HEADINGS: [&str; 6] = ["NAMESPACE", "WORKLOAD", "FROM", "TO", "STATE", "PLAN"];

/// List or clear the moves that evacuations have made
///
/// A move stays on its workload, and overrides its placement, until it is cleared or lapses.
/// Clearing sends the workload back to its own placement at once; `fedhub evacuate CLUSTER --undo`
/// does so with no downtime.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target"))]
pub struct Args {
    /// Only this type or workload, such as deployment/web
    #[arg(value_name = "TYPE[/NAME]", group = "target")]
    subject: Option<Subject>,
    /// Only this namespace [default: every namespace, or with a name the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Every namespace, even with a name
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Clear the moves of the workloads that are listed
    #[arg(long, requires = "target")]
    clear: bool,
    /// With --clear, every workload
    #[arg(long, group = "target", requires = "clear")]
    all: bool,
    /// List the moves in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// One move. This is the verb's JSON output.
#[derive(Serialize)]
struct MoveRow<'a> {
    namespace: &'a str,
    /// The workload's kind on the hub.
    kind: &'a str,
    name: &'a str,
    /// `Moving`, `Moved`, `Lapsed` or `Unreadable`.
    state: &'static str,
    #[serde(flatten)]
    step: Move,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let name = self.subject.as_ref().and_then(|it| it.name.as_deref());
        let mut namespace = self.namespace;
        if name.is_some() && !self.all_namespaces {
            namespace = Some(connection.namespace_or_default(&namespace).await?);
        }
        let hub = connection.hub_unchecked().await?;
        let view = Loader::of(&hub).load().await?.view;
        let mut resource = None;
        if let Some(subject) = &self.subject {
            resource = Some(resource_named(&hub, &view, &subject.type_name).await?);
        }
        let is_selected = |object: &&Binding| {
            let meta = &object.meta;
            object.spec.target().namespaced
                && meta.annotation(MOVES_ANNOTATION).is_some()
                && (namespace.is_none() || meta.namespace.as_deref() == namespace.as_deref())
                && resource.is_none_or(|it| *it == object.kind().resource)
                && name.is_none_or(|it| *it == *meta.name)
        };
        let moved = Vec::from_iter(bindings(&view).filter(is_selected));

        let rows: Vec<_> = moved.iter().copied().flat_map(rows_of).collect();
        match self.output {
            Some(format) => format.value(&json!({ "moves": rows }))?,
            None if rows.is_empty() => output::line("there are no moves"),
            None => output::document(&screen::table("", HEADINGS, rows.iter().map(cells)))?,
        }
        if self.clear {
            for workload in moved {
                clear(&hub, workload).await?;
            }
            if self.output.is_none() && !rows.is_empty() {
                output::line("cleared; each workload goes back to its own placement");
            }
        }
        Ok(())
    }
}

/// The federated resource that has this name, or whose target has.
async fn resource_named<'a>(hub: &Hub, view: &'a View, name: &str) -> Result<&'a Name> {
    // Discovery knows the short names, and a target that the hub does not serve has none.
    let catalog = hub.catalog().await?;
    let served = catalog.find(served_name(name), None);
    let name = served.map_or(name.to_owned(), |it| it.resource.qualified_name());
    match view.source_kinds_named(&name).next() {
        Some(found) => Ok(&found.resource),
        None => bail!("{name:?} is not a federated type on this hub; check the name and --context"),
    }
}

/// A row for each move, or one that says that the annotation cannot be read.
fn rows_of(object: &Binding) -> Vec<MoveRow<'_>> {
    let row = |state, step| MoveRow {
        namespace: object.meta.namespace.as_deref().unwrap_or_default(),
        kind: &object.kind().kind,
        name: &object.meta.name,
        state,
        step,
    };
    let annotation = object.meta.annotation(MOVES_ANNOTATION).unwrap_or_default();
    let Ok(moves) = serde_json::from_str::<Vec<Move>>(annotation) else {
        return vec![row("Unreadable", Move::default())];
    };
    let in_effect = Whereabouts::of(&object.status).moves();
    let rows = moves.into_iter().map(|step| {
        if !step.arrived {
            row("Moving", step)
        } else if (in_effect.iter()).any(|it| it.from == step.from && it.to == step.to) {
            row("Moved", step)
        } else {
            row("Lapsed", step)
        }
    });
    rows.collect()
}

fn cells(row: &MoveRow<'_>) -> [String; HEADINGS.len()] {
    let step = &row.step;
    let to = match &step.node {
        Some(node) => format!("{}/{node}", step.to),
        None => step.to.clone(),
    };
    [
        row.namespace.to_owned(),
        format!("{}/{}", row.kind, row.name),
        step.from.clone(),
        to,
        row.state.to_owned(),
        step.plan.clone().unwrap_or_default(),
    ]
}

/// Takes all its moves off, unless they have changed, so that its own placement counts again.
async fn clear(hub: &Hub, object: &Binding) -> Result<()> {
    let (kind, meta) = (object.kind(), &object.meta);
    let token = Token::new(MOVES_ANNOTATION);
    let pointer = format!("/metadata/annotations/{}", token.encoded());
    let patch = json!([
        {"op": "test", "path": pointer, "value": meta.annotation(MOVES_ANNOTATION)},
        {"op": "remove", "path": pointer},
    ]);
    let (path, body) = (paths::hub_object(kind, meta), patch.to_string());
    if let Err(error) = hub.client.patch(&path, PatchKind::Json, body.into()).await {
        let (kind, name) = (&kind.kind, &meta.name);
        bail!("cannot clear the moves of {kind} {name}: {error}; list them, and try again");
    }
    Ok(())
}
