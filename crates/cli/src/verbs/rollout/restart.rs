//! Replacing Pods by an edit of the hub object, which is rolled out like any other.
//!
//! The edit sets a field that the object's manifest does not have, so applying that again keeps it.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use fedhub_api::ApiResource;
use fedhub_api::application::ALL_WORKLOADS;
use fedhub_api::federated::{RolloutPhase, RolloutStatus};
use fedhub_api::keys::{PAUSED_ANNOTATION, ROLLOUT_PAUSED_ANNOTATION};
use fedhub_client::{api, clock};
use fedhub_core::json::text;
use fedhub_core::{kinds, pauses, pods, whole_seconds};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::object::FIELD_MANAGER;
use crate::application_resources::{holders, resources};
use crate::connection::Connection;
use crate::live::follow::ObjectFilter;
use crate::live::reader::StatusReader;
use crate::output::{self, printable};
use crate::request::{During, retry_conflicts};
use crate::selecting::Several;

/// Replace the Pods of Deployments, StatefulSets, DaemonSets or applications, stage by stage
///
/// A restart is a new revision, so it goes through spec.rollout if there is one, and otherwise to
/// all clusters at once. You can name an application's workload, such as deployment/web, but -l
/// does not look inside applications.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    several: Several,
    /// Restart although the last rollout failed, and so try its spec again
    #[arg(long)]
    force: bool,
    /// Only say what would be restarted. With server, which the flag alone means, the API server
    /// also checks each change
    #[arg(long, value_name = "WHERE", default_value = "none", default_missing_value = "server", num_args = 0..=1, require_equals = true)]
    dry_run: DryRun,
}

/// kubectl's values of `--dry-run`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DryRun {
    None,
    Client,
    Server,
}

/// A hub object whose Pods are to be replaced.
struct Restart {
    type_: ApiResource,
    object: DynamicObject,
    /// For an application, the keys in `spec.restartedAt`.
    workloads: BTreeSet<String>,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let filters = self.several.filters(connection).await?;
        let reader = StatusReader::open(connection.hub().await?).await?;
        let mut restarts: Vec<Restart> = Vec::new();
        for filter in &filters {
            for found in find(&reader, filter).await? {
                // One edit for each object, since each is a revision.
                let uid = found.object.uid();
                match restarts.iter_mut().find(|it| it.object.uid() == uid) {
                    Some(known) => known.workloads.extend(found.workloads),
                    None => restarts.push(found),
                }
            }
        }
        ensure!(
            !restarts.is_empty(),
            "there is no such workload to restart; check -n and -l"
        );
        // One refusal leaves them all alone.
        for restart in &restarts {
            restart.check(self.force)?;
        }
        let is_dry_run = self.dry_run != DryRun::None;
        for restart in &restarts {
            let title = restart.title();
            if self.dry_run != DryRun::Client {
                let sent = restart.send(&reader, is_dry_run).await;
                sent.during(format!("restart {title}"))?;
            }
            output::change(is_dry_run, printable(format!("{title} restarted")));
            if let Some(pause) = restart.pause() {
                output::warning(format!(
                    "{title} waits, since it has the annotation {pause}; remove that to let the \
                     restart begin"
                ));
            }
        }
        Ok(())
    }
}

fn is_application(type_: &ApiResource) -> bool {
    *type_.qualified_name() == *kinds::APPLICATION.resource
}

fn can_restart(reader: &StatusReader, type_: &ApiResource) -> bool {
    let target = reader.target_of(type_);
    is_application(type_) || target.is_some_and(|it| pods::can_restart(&it.qualified_name()))
}

async fn find(reader: &StatusReader, filter: &ObjectFilter) -> Result<Vec<Restart>> {
    let mut found = Vec::new();
    // An application's workload need not be of an enabled type.
    let plain = filter.type_name.as_ref().and_then(|it| reader.served(it));
    let plain = plain.map(ApiResource::qualified_name);
    let plain = plain.filter(|it| pods::can_restart(it));
    let types = match reader.selected_types(filter) {
        Err(_) if plain.is_some() => Vec::new(),
        types => types?,
    };
    for type_ in types {
        if !can_restart(reader, type_) {
            ensure!(
                filter.type_name.is_none(),
                "a {} cannot be restarted; name a Deployment, a StatefulSet, a DaemonSet or an \
                 application",
                type_.kind
            );
            continue;
        }
        let listed = api::list::<DynamicObject>(&reader.hub.client, filter.request(type_)).await;
        for object in listed.during(format!("list {}", type_.qualified_name()))? {
            let restart = Restart {
                workloads: BTreeSet::from_iter(
                    is_application(type_).then(|| ALL_WORKLOADS.to_owned()),
                ),
                type_: type_.clone(),
                object,
            };
            if filter.name.is_some() || restart.has_pods() {
                found.push(restart);
            }
        }
    }
    // A name means the federated object, if there is one.
    if let Some(resource) = plain
        && (filter.name.is_none() || found.is_empty())
    {
        found.extend(in_applications(reader, filter, &resource).await?);
    }
    if filter.name.is_some() && found.is_empty() {
        return Err(reader.absent(filter));
    }
    Ok(found)
}

/// The applications' workloads of this resource that the filter means.
async fn in_applications(
    reader: &StatusReader,
    filter: &ObjectFilter,
    resource: &str,
) -> Result<Vec<Restart>> {
    let mut found = Vec::new();
    let Some(type_) = reader.served(&kinds::APPLICATION.resource) else {
        return Ok(found);
    };
    for holder in holders(reader, filter, resource).await? {
        found.push(Restart {
            type_: type_.clone(),
            object: holder.application,
            workloads: holder.resources,
        });
    }
    Ok(found)
}

impl Restart {
    fn title(&self) -> String {
        let own = format!(
            "{}/{}",
            self.type_.kind.to_lowercase(),
            self.object.name_any()
        );
        if self.workloads.is_empty() || self.workloads.contains(ALL_WORKLOADS) {
            return own;
        }
        let workloads = Vec::from_iter(self.workloads.iter().map(String::as_str));
        format!("{} of {own}", workloads.join(", "))
    }

    fn is_reported(&self) -> bool {
        self.object.data["status"]["observedGeneration"].as_i64() == self.object.metadata.generation
    }

    /// A status from before the last edit does not say.
    fn has_pods(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_none()
            && (!is_application(&self.type_)
                || !self.is_reported()
                || resources(&self.object).any(|(resource, _)| pods::can_restart(resource)))
    }

    fn pause(&self) -> Option<&'static str> {
        let is_set = |key: &&str| {
            self.object
                .annotations()
                .get(*key)
                .is_some_and(|it| pauses(it))
        };
        [PAUSED_ANNOTATION, ROLLOUT_PAUSED_ANNOTATION]
            .into_iter()
            .find(is_set)
    }

    fn check(&self, is_forced: bool) -> Result<()> {
        let (title, data) = (self.title(), &self.object.data);
        ensure!(
            self.object.metadata.deletion_timestamp.is_none(),
            "{title} is being deleted, so nothing was restarted"
        );
        ensure!(
            self.has_pods(),
            "{title} has no Deployment, StatefulSet or DaemonSet, so nothing was restarted"
        );
        ensure!(
            data["spec"]["template"]["spec"]["paused"] != true,
            "the template of {title} has spec.paused, so nothing was restarted; take that out first"
        );
        if let Ok(rollout) = RolloutStatus::deserialize(&data["status"]["rollout"])
            && matches!(
                rollout.phase,
                RolloutPhase::Halted | RolloutPhase::RolledBack
            )
            && self.is_reported()
            && !is_forced
        {
            bail!(
                "the rollout of {title} is {:?}, and a restart would try its spec again, so nothing \
                 was restarted; run `fedhub rollout undo` first, or add --force",
                rollout.phase
            );
        }
        Ok(())
    }

    async fn send(&self, reader: &StatusReader, is_dry_run: bool) -> Result<()> {
        let namespace = self.object.namespace().unwrap_or_default();
        let api = reader.hub.objects(&self.type_, &namespace);
        let api = api.managed_by(FIELD_MANAGER).dry_run(is_dry_run);
        let attempt = async || {
            let now = api.get(&self.object.name_any()).await?;
            ensure!(
                now.uid() == self.object.uid(),
                "{} was deleted and created again meanwhile; try again",
                self.title()
            );
            let change = self.change(&now.data["spec"]);
            Ok(api.amend(&now, json!({"spec": change})).await?)
        };
        let stored = retry_conflicts(attempt).await?;
        for workload in &self.workloads {
            ensure!(
                stored.data["spec"]["restartedAt"][workload].is_string(),
                "the hub's CRDs are too old to restart an application; run `fedhub install`"
            );
        }
        Ok(())
    }

    /// A merge patch for `spec`.
    fn change(&self, spec: &Value) -> Value {
        if is_application(&self.type_) {
            let earlier = spec["restartedAt"].as_object().into_iter().flatten();
            let time = later_than(earlier.map(|(_, time)| text(time)), clock::now());
            let times = self.workloads.iter().map(|it| (it.clone(), json!(time)));
            return json!({"restartedAt": Map::from_iter(times)});
        }
        let time = later_than(pods::restarted_at(&spec["template"]), clock::now());
        let mut template = json!({});
        pods::note_restart(&mut template, &time.to_string());
        json!({"template": template})
    }
}

/// `now`, unless a quick second restart or another's clock would make that no news.
fn later_than<'a>(earlier: impl IntoIterator<Item = &'a str>, now: Timestamp) -> Timestamp {
    let second = SignedDuration::from_secs(1);
    let after = |time: &str| time.parse::<Timestamp>().ok()?.checked_add(second).ok();
    whole_seconds(earlier.into_iter().filter_map(after).fold(now, Ord::max))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_restart_is_later_than_all_before_it() {
        let now = "2026-05-01T10:00:00.7Z".parse().unwrap();
        for (earlier, expected) in [
            (vec![], "10:00:00"),
            (vec!["2026-05-01T09:00:00Z", "soon"], "10:00:00"),
            (vec!["2026-05-01T10:00:00Z"], "10:00:01"),
            (
                vec!["2026-05-01T12:30:00+02:00", "2026-05-01T10:05:00Z"],
                "10:30:01",
            ),
        ] {
            let time = later_than(earlier, now).to_string();
            assert_eq!(time, format!("2026-05-01T{expected}Z"));
        }
    }
}
