mod format;
pub mod listing;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use fedhub_api::GoDuration;
use fedhub_core::json::text;
use serde_json::{Value, json};

use self::format::{GetFormat, fill_in};
use self::listing::{Listing, MemberList};
use crate::connection::Connection;
use crate::flags::{Plugins, at_least_a_second};
use crate::live::follow::ObjectFilter;
use crate::members::Members;
use crate::output;
use crate::screen::{Cell, Screen};
use crate::selecting::{Many, Subject};
use crate::types::means_application;

/// List real objects, such as Pods, across the members
///
/// It asks the members from this machine, with the hub's credentials. If a member is down or lacks
/// the type, it warns and goes on. Secret values are masked.
#[derive(clap::Args)]
pub struct Args {
    /// The type, by any name that the members know, or TYPE/NAME
    #[arg(value_name = "TYPE")]
    subject: Subject,
    /// Only the objects of these names, or more of the same type as TYPE/NAME
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    many: Many,
    /// Only objects with these fields, such as status.phase!=Running
    #[arg(long, value_name = "SELECTOR")]
    field_selector: Option<String>,
    /// Only this member. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    cluster: Vec<String>,
    /// json or yaml for whole objects, wide for more columns, name for each TYPE/NAME once, or jsonpath=TEMPLATE or
    /// jsonpath-file=FILE in kubectl's syntax
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<GetFormat>,
    /// Leave out the table's headings
    #[arg(long)]
    no_headers: bool,
    /// How long each member has to answer
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = at_least_a_second)]
    timeout: GoDuration,
    #[command(flatten)]
    plugins: Plugins,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let names = names(&self.subject, &self.names)?;
        let type_name = self.subject.type_name;
        let as_table = matches!(self.output, None | Some(GetFormat::Wide));
        let filter = ObjectFilter {
            type_name: Some(type_name.clone()),
            // A server can select only one name.
            name: names.first().filter(|_| names.len() == 1).cloned(),
            namespace: self.many.namespace(connection).await?,
            labels: self.many.selector,
        };
        let namespace = filter.namespace.as_deref();
        let members = Members::connect(connection, &self.plugins, namespace, self.timeout).await?;
        let fields = self.field_selector.as_deref();
        let mut listing = Listing::of(&members, &self.cluster, &filter, fields, as_table).await?;
        for failure in &listing.failures {
            let (cluster, message) = (&failure.cluster, &failure.message);
            output::warning(output::printable(format!("{cluster}: {message}")));
        }
        if listing.answers.is_empty() && listing.failures.is_empty() {
            bail!("there are no members; add one with `fedhub join`");
        }
        if listing.answers.is_empty() && means_application(&type_name) {
            bail!(
                "no member gave a list; fedhub's applications are on the hub, so use \
                 `fedhub status`"
            );
        }
        ensure!(
            !listing.answers.is_empty(),
            "no member gave a list; see the warnings"
        );
        let mut absent = None;
        if let Some(name) = keep_named(&mut listing, &names) {
            let is_config_map = members.hub.catalog().await.is_ok_and(|catalog| {
                let found = catalog.find(&type_name, None);
                found.is_ok_and(|it| it.resource.qualified_name() == "configmaps")
            });
            absent = Some(members.absent(&self.cluster, &type_name, name, is_config_map));
        }
        let is_empty = listing.answers.iter().all(|answer| answer.items.is_empty());
        match &self.output {
            _ if is_empty && absent.is_some() => {}
            Some(GetFormat::Data(format)) => format.value(&document(&listing))?,
            Some(GetFormat::JsonPath(template)) => {
                output::document(&fill_in(template, &document(&listing)))?;
            }
            Some(GetFormat::Name) => output::document(&titles(&listing))?,
            _ if is_empty && self.no_headers => {}
            _ if is_empty => output::document(&match &filter.namespace {
                Some(namespace) => format!("No objects found in namespace {namespace}.\n"),
                None => "No objects found.\n".to_owned(),
            })?,
            _ => {
                let is_wide = matches!(self.output, Some(GetFormat::Wide));
                let rows = rows(&listing.answers, filter.namespace.is_none(), is_wide);
                let shown = &rows[usize::from(self.no_headers)..];
                output::document(&Screen::default().grid(shown))?;
            }
        }
        absent.map_or(Ok(()), Err)
    }
}

/// Of `TYPE NAME…` or `TYPE/NAME…`.
fn names(first: &Subject, rest: &[String]) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::from_iter(first.clone().named(None)?.name);
    for word in rest {
        let subject = if word.contains('/') {
            let parsed = word.parse::<Subject>().map_err(anyhow::Error::msg)?;
            parsed.named(None)?
        } else {
            first.clone().named(Some(word.clone()))?
        };
        ensure!(
            subject.type_name == first.type_name,
            "name one type at a time"
        );
        names.extend(subject.name);
    }
    Ok(names)
}

/// Drops the objects of other names, if there are `names`. Returns one that no member has.
fn keep_named<'a>(listing: &mut Listing, names: &'a BTreeSet<String>) -> Option<&'a str> {
    if names.is_empty() {
        return None;
    }
    let mut absent = BTreeSet::from_iter(names.iter().map(String::as_str));
    for answer in &mut listing.answers {
        answer.items.retain(|item| {
            let name = text(&metadata(item)["name"]);
            absent.remove(name);
            names.contains(name)
        });
    }
    absent.pop_first()
}

/// A line such as `deployment.apps/web` for each name, however many members have it.
fn titles(listing: &Listing) -> String {
    let mut lines = BTreeSet::new();
    for object in listing.answers.iter().flat_map(|answer| &answer.items) {
        let mut type_name = text(&object["kind"]).to_lowercase();
        if let Some((group, _)) = text(&object["apiVersion"]).split_once('/') {
            type_name += &format!(".{group}");
        }
        let name = text(&object["metadata"]["name"]);
        lines.insert(output::printable(format!("{type_name}/{name}")) + "\n");
    }
    String::from_iter(lines)
}

fn document(listing: &Listing) -> Value {
    let items = listing.answers.iter().flat_map(|answer| {
        (answer.items.iter()).map(|object| json!({"cluster": answer.cluster, "object": object}))
    });
    json!({"items": Vec::from_iter(items), "failures": listing.failures})
}

/// Members of different versions may have different columns, so they are matched by name.
fn rows(answers: &[MemberList], all_namespaces: bool, is_wide: bool) -> Vec<Vec<Cell>> {
    let items = || (answers.iter()).flat_map(|it| it.items.iter().map(move |item| (it, item)));
    let mut headings = vec!["Cluster"];
    if all_namespaces && items().any(|(_, item)| metadata(item)["namespace"].is_string()) {
        headings.push("Namespace");
    }
    let ours = headings.len();
    let columns = (answers.iter().flat_map(|answer| &answer.columns))
        .filter(|column| is_wide || column["priority"].as_i64().unwrap_or(0) == 0);
    for name in columns.filter_map(|column| column["name"].as_str()) {
        if !headings.iter().skip(ours).any(|known| *known == name) {
            headings.push(name);
        }
    }
    if headings.len() == ours {
        headings.push("Name");
    }
    let row = |(answer, item): (&MemberList, &Value)| {
        let cell = |(index, heading): (usize, &&str)| match index {
            0 => Cell::plain(&answer.cluster),
            _ if index < ours => cell(&metadata(item)["namespace"]),
            _ => match answer.columns.iter().position(|it| it["name"] == *heading) {
                Some(position) => cell(&item["cells"][position]),
                None if *heading == "Name" => cell(&metadata(item)["name"]),
                None => cell(&Value::Null),
            },
        };
        headings.iter().enumerate().map(cell).collect()
    };
    let titles = headings.iter().map(|it| Cell::plain(it.to_uppercase()));
    [titles.collect()]
        .into_iter()
        .chain(items().map(row))
        .collect()
}

/// A server that makes no tables sends objects in place of rows.
fn metadata(item: &Value) -> &Value {
    item.get("metadata").unwrap_or(&item["object"]["metadata"])
}

fn cell(value: &Value) -> Cell {
    match value {
        Value::Null => Cell::plain("<none>"),
        Value::String(text) => Cell::plain(text),
        other => Cell::plain(other),
    }
}
