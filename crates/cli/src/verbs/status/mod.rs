pub mod table;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::application_resources::standing_for;
use crate::connection::Connection;
use crate::live::follow::{ObjectFilter, Skipped, StatusReport};
use crate::live::reader::StatusReader;
use crate::output::{self, Format};
use crate::screen::Screen;
use crate::selecting::{Many, Subject};

/// Show the state of applications and federated objects in each cluster, with problems first
///
/// It reads only the hub, and needs no permission in the hub's own namespace.
#[derive(clap::Args)]
pub struct Args {
    /// Only this type or object, such as fdeploy, deployment/web or application/shop
    #[arg(value_name = "TYPE[/NAME]")]
    subject: Option<Subject>,
    /// Only the objects of this name
    name: Option<String>,
    #[command(flatten)]
    many: Many,
    /// Keep showing changes until interrupted
    #[arg(short, long)]
    watch: bool,
    /// Print all the details in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(mut self, connection: &Connection) -> Result<()> {
        let subject = self.subject.take().map(|it| it.named(self.name.take()));
        let subject = subject.transpose()?;
        (self.many).default_to(subject.as_ref().and_then(Subject::own_namespace));
        let (type_name, name) = subject.map(|it| (it.type_name, it.name)).unzip();
        let mut filter = ObjectFilter {
            type_name,
            name: name.flatten(),
            namespace: self.many.namespace(connection).await?,
            labels: self.many.selector.clone(),
        };
        let reader = StatusReader::open(connection.hub().await?).await?;
        if filter.name.is_some() {
            let applications = standing_for(&reader, &filter).await?;
            if let [application] = applications.as_slice() {
                filter = application.clone();
            }
        } else if let Some(word) = &filter.type_name {
            ensure!(
                reader.knows(word),
                "{word:?} is not a federated type on this hub; this takes TYPE or TYPE/NAME, such \
                 as application/{word}"
            );
        }
        if self.watch {
            return self.keep_showing(&reader, &filter).await;
        }
        let report = reader.status(&filter).await?;
        warn_of(&report);
        match self.output {
            Some(format) => format.value(&report),
            None => output::report(&table::text(&Screen::stdout(), &report, &filter)),
        }
    }

    async fn keep_showing(&self, reader: &StatusReader, filter: &ObjectFilter) -> Result<()> {
        let (mut screen, mut last) = (Screen::stdout(), None);
        let mut follower = reader.follow(filter)?;
        let mut report = follower.next().await?;
        warn_of(&report);
        loop {
            let frame = self.frame(&mut screen, &report, filter)?;
            if last.as_ref() != Some(&frame) && !output::is_read(&frame)? {
                return Ok(());
            }
            (last, report) = (Some(frame), follower.next().await?);
        }
    }

    fn frame(
        &self,
        screen: &mut Screen,
        report: &StatusReport,
        filter: &ObjectFilter,
    ) -> Result<String> {
        Ok(match self.output {
            Some(Format::Json) => serde_json::to_string(report)? + "\n",
            Some(Format::Yaml) => {
                let document = fedhub_manifest::to_yaml(&serde_json::to_value(report)?)?;
                format!("---\n{document}")
            }
            None if screen.is_terminal() => screen.redraw(&table::text(screen, report, filter)),
            None => table::text(screen, report, filter) + "\n",
        })
    }
}

fn warn_of(report: &StatusReport) {
    let idle = Vec::from_iter(report.idle_kinds.keys().map(String::as_str));
    let idle = output::printable(idle.join(", "));
    if !idle.is_empty() {
        output::warning(format!(
            "not enabled, so their status may be out of date: {idle}"
        ));
    }
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Skipped { kind, reason } in &report.skipped {
        kinds.entry(reason).or_default().push(kind.as_str());
    }
    for (reason, kinds) in kinds {
        let kinds = output::printable(kinds.join(", "));
        output::warning(format!("left out ({reason}): {kinds}"));
    }
}
