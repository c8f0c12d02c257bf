use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use fedhub_api::application::FederatedApplication;
use fedhub_api::federated::{ClusterCode, FederatedStatus, READY};
use fedhub_api::keys::ORPHAN_ANNOTATION;
use fedhub_api::{GoDuration, KubeFedCluster};
use fedhub_client::api::Object;
use fedhub_core::json::text;
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use crate::connection::Connection;
use crate::flags::{at_least_a_second, namespace_name, object_name};
use crate::membership::item::Item;
use crate::membership::liveness::until;
use crate::membership::remote::{ObjectEdit, Remote};
use crate::output;

/// Stop managing an application, and leave all of it running in the members
///
/// It deletes the FederatedApplication and its history, and waits until the copies have lost the
/// hub's label and annotations. Helm or kubectl can then manage them again. It is safe to interrupt
/// and run again.
#[derive(clap::Args)]
pub struct Args {
    /// The application's name
    #[arg(value_parser = object_name)]
    name: String,
    /// Its namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Go ahead although the hub cannot reach a member, whose copies then keep the hub's label and
    /// annotations
    #[arg(long)]
    force: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = at_least_a_second)]
    timeout: GoDuration,
    /// Only say what would be released
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let (name, namespace) = (
            &self.name,
            connection.namespace_or_default(&self.namespace).await?,
        );
        let hub = Remote {
            is_quiet: true,
            ..Remote::hub(&connection.hub().await?, self.dry_run)
        };
        let Some(application) = hub
            .get::<FederatedApplication>(Some(&namespace), name)
            .await?
        else {
            bail!("there is no application {name} in namespace {namespace}; check the name and -n");
        };
        let status = status_of(&application);
        let mut missed = unreachable(&hub, connection.namespace(), &status).await;
        // Once the application has gone, nothing leads the hub to those copies.
        if !missed.is_empty() && !self.force && !application.is_terminating() {
            let causes = Vec::from_iter(missed.iter().map(|(name, why)| format!("{name} ({why})")));
            bail!(
                "the hub cannot reach {}, so nothing was released; try again once it can, or add \
                 --force to leave the copies there marked as the hub's",
                causes.join(", ")
            );
        }
        if application.is_terminating() && !orphans(&application) {
            output::warning(format!(
                "{name} was already being deleted, so some copies may be gone"
            ));
        }
        if !self.dry_run {
            self.release(&hub, &application).await?;
            missed.extend(unreachable(&hub, connection.namespace(), &status).await);
        }

        for cluster in status.clusters.iter().map(|entry| &entry.name) {
            match missed.get(cluster) {
                Some(why) => output::warning(format!(
                    "{cluster}: the copies may keep the hub's marks: {why}"
                )),
                None => output::change(self.dry_run, format!("{cluster}: released")),
            }
        }
        output::change(
            self.dry_run,
            format!("federatedapplication/{name} released"),
        );
        ensure!(
            missed.is_empty() || self.force,
            "not every member was reached; to finish, apply the application again when they are \
             back, and release it"
        );
        Ok(())
    }

    async fn release(&self, hub: &Remote, application: &Item) -> Result<()> {
        let name = &self.name;
        let patch = json!({"metadata": {"annotations": {ORPHAN_ANNOTATION: "true"}}});
        hub.edit(application, |_| {
            Some(ObjectEdit::Patch(patch.clone(), "annotated"))
        })
        .await?;
        let current = async || {
            let found = hub.current(application).await?;
            anyhow::Ok(found.filter(|it| it.uid() == application.uid()))
        };
        // The deletion names a version that has the annotation, so it cannot take the copies along.
        if let Some(annotated) = current().await? {
            hub.delete_if(&annotated, orphans).await?;
        }
        ensure!(
            current()
                .await?
                .is_none_or(|it| it.is_terminating() && orphans(&it)),
            "something has taken the annotation {ORPHAN_ANNOTATION} off {name}; stop the tool that \
             manages it, and try again"
        );
        let (limit, is_gone) = (self.timeout.get(), |now: Option<&Item>| {
            now.is_none_or(|it| it.uid() != application.uid())
        });
        match timeout(limit, until(hub, application, is_gone)).await {
            Ok(outcome) => outcome.map(drop),
            Err(_) => current().await?.map_or(Ok(()), |left| {
                Err(anyhow!(
                    "timed out after {limit:?}: {}; the release goes on, so run this again to wait for it",
                    obstacle(&left)
                ))
            }),
        }
    }
}

fn orphans(application: &Item) -> bool {
    application.annotation(ORPHAN_ANNOTATION) == Some("true")
}

fn status_of(application: &Item) -> FederatedStatus {
    FederatedStatus::deserialize(&application.body["status"]).unwrap_or_default()
}

/// The members that may have copies and that the hub cannot see, and why.
async fn unreachable(
    hub: &Remote,
    system_namespace: &str,
    status: &FederatedStatus,
) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for entry in &status.clusters {
        if let Some(ClusterCode::ClusterNotReady | ClusterCode::CachedRetrievalFailed) =
            entry.status
        {
            found.insert(
                entry.name.clone(),
                entry.message.clone().unwrap_or_default(),
            );
        }
    }
    // These are more recent, but a tenant may not read them.
    let members = hub
        .list(KubeFedCluster::resource(), Some(system_namespace), "")
        .await;
    for member in members.unwrap_or_default() {
        let ready = member.condition(READY);
        if ready["status"] != "True" && status.cluster(member.name()).is_some() {
            found.insert(member.name().to_owned(), text(&ready["message"]).to_owned());
        }
    }
    found
}

/// What keeps an application that is being deleted.
fn obstacle(application: &Item) -> String {
    let status = status_of(application);
    let awaited = status
        .clusters
        .iter()
        .filter_map(|entry| Some(format!("{}: {}", entry.name, entry.message.as_ref()?)));
    let awaited = Vec::from_iter(awaited);
    if awaited.is_empty() {
        return "the hub has not answered; check that it is running".to_owned();
    }
    awaited.join("; ")
}
