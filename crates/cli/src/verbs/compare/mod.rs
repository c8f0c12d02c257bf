mod owners;
mod report;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail, ensure};
use fedhub_api::GoDuration;
use fedhub_client::{ApiError, Client, api, paths};
use fedhub_core::compare::{Cause, Comparison, Reason};
use fedhub_core::{Binding, ObjectKey};
use futures::{StreamExt, stream};
use serde_json::Value;

use self::owners::{Owners, Subject as Compared};
use self::report::{Entry, Report};
use crate::connection::Connection;
use crate::flags::{Plugins, at_least_a_second};
use crate::inspect::target::READS;
use crate::inspect::{client_in_time, in_time};
use crate::live::follow::ObjectFilter;
use crate::live::reader::StatusReader;
use crate::loader::read;
use crate::masking::{mask, may_hold_secrets};
use crate::members::Members;
use crate::output::{self, Exit, Format};
use crate::screen::Screen;
use crate::selecting::{Many, Subject};

/// Show what differs between two members' live copies, and the override or drift behind it
///
/// It hides the values of Secrets. It exits with 0 if nothing differs, with 1 if something does, and
/// with 2 on any error.
#[derive(clap::Args)]
pub struct Args {
    /// One member
    first: String,
    /// The other
    second: String,
    /// Only this type or object, such as deployments, deployment/web or application/shop
    #[arg(value_name = "TYPE[/NAME]")]
    subject: Option<Subject>,
    /// Its name, if that is not given with the type
    name: Option<String>,
    #[command(flatten)]
    many: Many,
    /// Print the result in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// How long a member has for each answer
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = at_least_a_second)]
    timeout: GoDuration,
    #[command(flatten)]
    plugins: Plugins,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        match self.show(connection).await {
            Ok(report) if report.objects.is_empty() => Ok(()),
            Ok(_) => Err(Exit(1).into()),
            Err(error) => {
                output::error(&error);
                Err(Exit(2).into())
            }
        }
    }

    async fn show(mut self, connection: &Connection) -> Result<Report> {
        ensure!(self.first != self.second, "name two different members");
        let subject = self.subject.take().map(|it| it.named(self.name.take()));
        let subject = subject.transpose()?;
        self.many
            .default_to(subject.as_ref().and_then(Subject::own_namespace));
        let (type_name, name) = subject.map(|it| (it.type_name, it.name)).unzip();
        let filter = ObjectFilter {
            type_name,
            name: name.flatten(),
            namespace: self.many.namespace(connection).await?,
            labels: self.many.selector.clone(),
        };
        let namespace = filter.namespace.as_deref();
        let members = Members::connect(connection, &self.plugins, namespace, self.timeout).await?;
        let clusters = [self.first, self.second];
        members.select(&clusters)?;
        let names = clusters.each_ref().map(String::as_str);
        let reader = StatusReader::open(members.hub.clone()).await?;
        let owners = Owners::load(&reader, filter.clone(), names).await?;
        if filter.name.is_some() && owners.subjects().is_empty() {
            return Err(reader.absent(&filter));
        }

        let report = compare(&members, names, &owners).await?;
        ensure!(
            report.compared > 0,
            "found no copy to compare; check the name, -n and -l, and see any warning"
        );
        match self.output {
            Some(format) => format.value(&report)?,
            None => output::document(&report.text(&Screen::stdout(), namespace))?,
        }
        Ok(report)
    }
}

async fn compare(members: &Members, names: [&str; 2], owners: &Owners) -> Result<Report> {
    let enter = async |name| {
        let client = client_in_time(members, name).await;
        client.map_err(|error| anyhow!("{name}: {error}"))
    };
    let (left, right) = tokio::try_join!(enter(names[0]), enter(names[1]))?;
    let mut subjects = owners.subjects();
    for (name, client) in names.into_iter().zip([&left, &right]) {
        let listed = in_time(members, owners.unlisted_in(client)).await;
        for (key, subject) in listed.map_err(|error| anyhow!("{name}: {error:#}"))? {
            subjects.entry(key).or_insert(subject);
        }
    }
    let reads = stream::iter(&subjects).map(async |(key, subject)| {
        let path = paths::object(&subject.kind, key);
        let get = async |client: &Client| {
            in_time(members, async { Ok(api::get(client, &path).await?) }).await
        };
        (
            key,
            subject,
            <[Result<Option<Value>>; 2]>::from(tokio::join!(get(&left), get(&right))),
        )
    });
    let (mut reads, mut report) = (reads.buffered(READS), Report::new(names));
    let mut forbidden = BTreeSet::new();
    'objects: while let Some((key, subject, answers)) = reads.next().await {
        let mut copies = [None, None];
        for ((name, answer), copy) in names.iter().zip(answers).zip(&mut copies) {
            match answer.map_err(anyhow::Error::downcast::<ApiError>) {
                Ok(found) => *copy = found,
                Err(Ok(error)) if error.code() == Some(403) => {
                    forbidden.insert(&*key.resource);
                    report.skipped.push(key.to_string());
                    continue 'objects;
                }
                Err(Ok(error)) => bail!(
                    "{name}: cannot read {key}: {}",
                    read::cause(&subject.kind, &error)
                ),
                Err(Err(error)) => bail!("{name}: {error}"),
            }
        }
        if copies.iter().any(Option::is_some) {
            report.compared += 1;
            report
                .objects
                .extend(entry(owners, names, key, subject, &copies));
        }
    }
    if !forbidden.is_empty() {
        let resources = Vec::from_iter(forbidden).join(", ");
        output::warning(format!(
            "left out, since you may not read them in the members: {resources}"
        ));
    }
    Ok(report)
}

/// `None` if the two are alike.
fn entry(
    owners: &Owners,
    names: [&str; 2],
    key: &ObjectKey,
    subject: &Compared<'_>,
    copies: &[Option<Value>; 2],
) -> Option<Entry> {
    let mut entry = Entry::new(&subject.kind, key, subject.owner);
    let [Some(left), Some(right)] = copies else {
        let lacking = names[usize::from(copies[0].is_some())];
        entry.missing = Some(Cause {
            cluster: lacking.to_owned(),
            reason: Reason::Missing,
            message: why_missing(subject.owner, lacking),
        });
        return Some(entry);
    };
    let fleet = &owners.view.fleet;
    let comparison = Comparison {
        kind: &subject.kind,
        copy: key,
        owner: subject.owner.map(|it| (&it.spec, &*it.status)),
        fleet,
        knows_labels: owners.knows_labels,
    };
    entry.differences =
        comparison.differences([(fleet.get(names[0])?, left), (fleet.get(names[1])?, right)]);
    if may_hold_secrets(&subject.kind.kind) {
        let values = entry.differences.iter_mut().flat_map(|it| &mut it.values);
        values.filter(|it| !it.is_null()).for_each(mask);
    }
    (!entry.differences.is_empty()).then_some(entry)
}

fn why_missing(owner: Option<&Binding>, cluster: &str) -> String {
    let Some(owner) = owner else {
        return "it has no such object".to_owned();
    };
    let Some(recorded) = owner.status.cluster(cluster) else {
        return "it is not placed there; see `fedhub explain`".to_owned();
    };
    match (&recorded.status, &recorded.message) {
        (Some(code), Some(message)) => format!("{code}: {message}"),
        (Some(code), None) => code.to_string(),
        (None, Some(message)) => message.clone(),
        (None, None) => {
            "it is placed there, and the hub has not yet reported that it is missing".to_owned()
        }
    }
}
