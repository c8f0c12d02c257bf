mod source;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use fedhub_core::HUB_CLUSTER;
use fedhub_core::json::text;
use futures::future::join_all;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use self::source::Source;
use crate::connection::Connection;
use crate::flags::namespace_name;
use crate::inspect::target::Target;
use crate::inspect::{Asking, events, warn_about};
use crate::live::follow::ObjectFilter;
use crate::live::reader::StatusReader;
use crate::output::{self, Format};
use crate::screen::{Cell, Screen};
use crate::selecting::Subject;
use crate::verbs::get::listing::ListFailure;

/// Show the events of the members, and those of the hub's own objects, in time order
///
/// A workload's events include those of its ReplicaSets and Pods. If a member is down, it warns and
/// goes on.
#[derive(clap::Args)]
pub struct Args {
    /// Only the events of this object, such as deployment/web, pod/web-0 or application/shop
    #[arg(value_name = "TYPE/NAME")]
    subject: Option<Subject>,
    /// Its name, if that is not given with the type
    name: Option<String>,
    /// Only the events of this object, as with `kubectl events --for`
    #[arg(long = "for", value_name = "TYPE/NAME", conflicts_with = "subject")]
    for_: Option<Subject>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Show every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["subject", "for_"])]
    all_namespaces: bool,
    /// Only events of these types
    #[arg(long, value_name = "TYPE", value_delimiter = ',', ignore_case = true)]
    types: Vec<EventType>,
    /// Keep showing new events until interrupted
    #[arg(short, long)]
    watch: bool,
    /// Leave out the table's headings
    #[arg(long)]
    no_headers: bool,
    /// Print whole events
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    asking: Asking,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
#[value(rename_all = "verbatim")]
enum EventType {
    Normal,
    Warning,
}

/// An event, and the cluster that has it.
type Item<'a> = (&'a str, Value);

impl Args {
    pub async fn run(mut self, connection: &Connection) -> Result<()> {
        let subject = self.subject.take().or(self.for_.take());
        let one = subject.map(|it| it.one(self.name.take(), self.namespace.clone()));
        let filter = match one.transpose()? {
            Some(one) => one.filter(connection).await?,
            None if self.all_namespaces => ObjectFilter::default(),
            None => ObjectFilter {
                namespace: Some(connection.namespace_or_default(&self.namespace).await?),
                ..ObjectFilter::default()
            },
        };
        let namespace = filter.namespace.clone();
        let members = self
            .asking
            .connect(connection, namespace.as_deref())
            .await?;
        let mut target = None;
        if filter.name.is_some() {
            let reader = StatusReader::open(members.hub.clone()).await?;
            target = Some(Target::resolve(&reader, filter).await?);
        }

        let (target, asked) = (target.as_ref(), &self.asking.cluster);
        let (mut clusters, namespaces) = match target {
            // It may move while it is watched.
            Some(target) if self.watch => (members.select(asked)?, target.event_namespaces()),
            Some(target) => (target.clusters(&members, asked)?, target.event_namespaces()),
            None => (members.select(asked)?, vec![namespace.clone()]),
        };
        let mut sources = Vec::new();
        for cluster in &clusters {
            let source =
                |it: &Option<String>| Source::new(&members, cluster, it.as_deref(), target);
            sources.extend(namespaces.iter().map(source));
        }
        if asked.is_empty() && target.is_none_or(|it| it.owner.is_some()) {
            sources.push(Source::new(
                &members,
                HUB_CLUSTER,
                namespace.as_deref(),
                target,
            ));
        }

        let (mut items, mut failures) = (Vec::new(), Vec::new());
        let lists = sources
            .iter_mut()
            .map(async |it| (it.cluster, it.list().await));
        for (cluster, listed) in join_all(lists).await {
            match listed {
                Ok(events) => items.extend(events.into_iter().map(|it| (cluster, it))),
                Err(error) => {
                    warn_about(cluster, &error);
                    let (cluster, message) = (cluster.to_owned(), error.to_string());
                    failures.push(ListFailure { cluster, message });
                }
            }
        }
        if self.watch {
            return self.keep_showing(items, sources).await;
        }
        let has_members = !clusters.is_empty();
        clusters.retain(|name| failures.iter().all(|it| it.cluster != *name));
        let items = self.chosen(items);
        match self.output {
            Some(format) => {
                let items = Vec::from_iter(items.iter().map(document));
                format.value(&json!({"items": items, "failures": failures}))?;
            }
            None if items.is_empty() => output::document("No events found.\n")?,
            None => output::document(&self.table(&items, !self.no_headers, &mut Vec::new()))?,
        }
        ensure!(
            !has_members || !clusters.is_empty(),
            "no member gave its events; see the warnings"
        );
        Ok(())
    }

    async fn keep_showing<'a>(&self, first: Vec<Item<'a>>, sources: Vec<Source<'a>>) -> Result<()> {
        let later = stream::select_all(sources.into_iter().map(Source::changes));
        let mut batches = stream::iter([first]).chain(later);
        let (mut widths, mut needs_headings) = (Vec::new(), !self.no_headers);
        while let Some(batch) = batches.next().await {
            let items = self.chosen(batch);
            if items.is_empty() {
                continue;
            }
            let mut text = String::new();
            for item in &items {
                match self.output {
                    Some(Format::Json) => {
                        text += &(output::escaped(&document(item).to_string()) + "\n")
                    }
                    Some(Format::Yaml) => text += &output::yaml(&[document(item)])?,
                    None => {}
                }
            }
            if self.output.is_none() {
                text = self.table(&items, std::mem::take(&mut needs_headings), &mut widths);
            }
            if !output::is_read(&text)? {
                break;
            }
        }
        Ok(())
    }

    /// Those of the wanted types, the oldest first.
    fn chosen<'a>(&self, mut items: Vec<Item<'a>>) -> Vec<Item<'a>> {
        let is_wanted = |event: &Value| {
            self.types
                .iter()
                .any(|it| event["type"] == format!("{it:?}"))
        };
        items.retain(|(_, event)| self.types.is_empty() || is_wanted(event));
        items.sort_by_cached_key(|(_, event)| events::order(event));
        items
    }

    fn table(&self, items: &[Item<'_>], has_headings: bool, widths: &mut Vec<usize>) -> String {
        let row = |cluster: &str, namespace: &str, rest: Vec<Cell>| {
            let mut cells = vec![Cell::plain(cluster)];
            cells.extend(self.all_namespaces.then(|| Cell::plain(namespace)));
            cells.extend(rest);
            cells
        };
        let mut rows = Vec::new();
        if has_headings {
            rows.push(row(
                "CLUSTER",
                "NAMESPACE",
                events::HEADINGS.map(Cell::plain).into(),
            ));
        }
        for (cluster, event) in items {
            rows.push(row(
                cluster,
                text(&event["metadata"]["namespace"]),
                events::cells(event),
            ));
        }
        Screen::stdout().grid_at_least(&rows, widths)
    }
}

fn document((cluster, event): &Item<'_>) -> Value {
    let mut event = event.clone();
    let change = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"managedFields": null}});
    json_patch::merge(&mut event, &change);
    json!({"cluster": cluster, "object": event})
}
