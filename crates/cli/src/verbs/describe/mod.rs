mod page;

use anyhow::{Result, anyhow, ensure};
use fedhub_client::{Client, api};
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use self::page::Page;
use crate::connection::Connection;
use crate::inspect::events::{self, Involved};
use crate::inspect::target::{Live, Owner, READS, Target};
use crate::inspect::{Asking, in_time, warn_about};
use crate::live::follow::ObjectFilter;
use crate::live::reader::StatusReader;
use crate::members::Members;
use crate::output;
use crate::selecting::{Many, Subject};

/// Show an object as the hub and each member have it, with its Pods and events
///
/// If a member is down, it warns and goes on. Secret values are masked.
#[derive(clap::Args)]
pub struct Args {
    /// The object, such as deployment/web, pod/web-0 or application/shop, or all of a type
    #[arg(value_name = "TYPE[/NAME]")]
    subject: Subject,
    /// Its name, if that is not given with the type
    name: Option<String>,
    #[command(flatten)]
    many: Many,
    /// Show the events
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    show_events: bool,
    #[command(flatten)]
    asking: Asking,
}

/// One object in a member, and what goes with it.
struct Described {
    live: Live,
    pods: Vec<Value>,
    involved: Involved,
}

impl Args {
    pub async fn run(mut self, connection: &Connection) -> Result<()> {
        let subject = self.subject.clone().named(self.name.take())?;
        self.many.default_to(subject.own_namespace());
        let filter = ObjectFilter {
            type_name: Some(subject.type_name),
            name: subject.name,
            namespace: self.many.namespace(connection).await?,
            labels: self.many.selector.clone(),
        };
        let members = self
            .asking
            .connect(connection, filter.namespace.as_deref())
            .await?;
        let reader = StatusReader::open(members.hub.clone()).await?;
        let target = Target::resolve(&reader, filter.clone()).await?;
        let clusters = target.clusters(&members, &self.asking.cluster)?;
        if let Some(owner) = &target.owner {
            output::document(&self.on_hub(&reader, owner, filter).await?)?;
        }

        let asked = clusters
            .iter()
            .map(|it| in_time(&members, self.in_member(&members, it, &target)));
        let (mut pages, mut answers) = (Vec::new(), 0);
        for (cluster, answer) in clusters.iter().zip(join_all(asked).await) {
            match answer {
                Ok(found) => {
                    pages.extend(found);
                    answers += 1;
                }
                Err(error) => warn_about(cluster, error),
            }
        }
        ensure!(
            answers > 0 || clusters.is_empty(),
            "no member answered; see the warnings"
        );
        if target.owner.is_some() {
            pages.insert(0, String::new());
        } else if pages.is_empty() && target.is_named() {
            return Err(target.absent(&members, &self.asking.cluster));
        } else if pages.is_empty() {
            return output::document("No objects found.\n");
        }
        output::document(&pages.join("\n"))
    }

    async fn on_hub(
        &self,
        reader: &StatusReader,
        owner: &Owner,
        filter: ObjectFilter,
    ) -> Result<String> {
        // Only this knows whether a hub is keeping the status up.
        let report = reader.status(&filter).await?;
        let mut page = Page::new();
        page.owner(
            report.resources.first().unwrap_or(&owner.resource),
            &owner.status,
        );
        if self.show_events {
            let namespace = owner.resource.namespace.as_deref().unwrap_or("default");
            let listed = list_events(&reader.hub.client, &[Some(namespace.to_owned())]).await;
            page.events(&listed, |it| owner.has(it));
        }
        Ok(page.into())
    }

    /// A page for each object, or one for all of an application.
    async fn in_member(
        &self,
        members: &Members,
        cluster: &str,
        target: &Target,
    ) -> Result<Vec<String>> {
        let client = &members.client(cluster).await?;
        let described = stream::iter(target.read(client).await?).map(async |live| {
            let (pods, mut involved) = (live.pods(client).await?, Involved::default());
            if self.show_events {
                involved.add_with_pods(&live, &pods, client).await;
            }
            anyhow::Ok(Described {
                live,
                pods,
                involved,
            })
        });
        let described: Vec<_> = described.buffered(READS).try_collect().await?;
        let mut events = None;
        if self.show_events && (target.is_application() || !described.is_empty()) {
            events = Some(list_events(client, &target.event_namespaces()).await);
        }

        if target.is_application() {
            let (mut page, listed) = (Page::new(), Involved::listed_by(target));
            page.field("Cluster", cluster);
            page.pods(described.iter().flat_map(|it| &it.pods));
            if let Some(events) = &events {
                page.events(events, |event| {
                    listed.has(event) || described.iter().any(|it| it.involved.has(event))
                });
            }
            return Ok(vec![page.into()]);
        }
        let page = |it: &Described| {
            let mut page = Page::new();
            page.field("Cluster", cluster);
            page.object(&it.live);
            if it.live.pod_selector().is_some() {
                page.pods(&it.pods);
            }
            if let Some(events) = &events {
                page.events(events, |event| it.involved.has(event));
            }
            page.into()
        };
        Ok(described.iter().map(page).collect())
    }
}

/// The oldest first.
async fn list_events(client: &Client, namespaces: &[Option<String>]) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for namespace in namespaces {
        let listed = api::list::<Value>(client, events::request(namespace.as_deref())).await;
        all.extend(listed.map_err(|error| anyhow!("cannot list them: {error}"))?);
    }
    all.sort_by_cached_key(events::order);
    Ok(all)
}
