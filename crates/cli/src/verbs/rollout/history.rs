//! An object's stored revisions, and going back to one.

use anyhow::{Context, Result, bail};
use fedhub_api::application::AppliedRevision;
use fedhub_api::federated::RolloutStatus;
use fedhub_api::keys::{REVISION_LABEL, REVISION_NUMBER_ANNOTATION, REVISION_OF_LABEL};
use fedhub_client::api::Api;
use fedhub_core::revisions::owner_label;
use fedhub_core::{ObjectKey, revision_of, with_replica_counts_of};
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::application::{Revision, check_undoable};
use super::object::RolloutTarget;
use crate::application::ApplicationApi;
use crate::connection::Connection;
use crate::output::{self, Format};
use crate::request::{During, retry_conflicts};
use crate::screen;
use crate::selecting::One;
use crate::types::config_federated_as;

/// The JSON output of `fedhub rollout history`, to which fields may only be added.
#[derive(Serialize)]
pub struct History {
    /// The oldest first.
    revisions: Vec<StoredRevision>,
    #[serde(skip)]
    is_secret: bool,
    #[serde(skip)]
    application: Option<ApplicationApi>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StoredRevision {
    number: u64,
    /// The name that the status has for it.
    revision: String,
    created: Option<Time>,
    /// For an application, who last applied it, as their client reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    applied_by: Option<String>,
    /// When that was.
    #[serde(skip_serializing_if = "Option::is_none")]
    applied_at: Option<Time>,
    /// Whether it is the one that the spec describes.
    current: bool,
    /// Whether it is the last that was healthy everywhere.
    stable: bool,
    /// The clusters that are given it.
    clusters: Vec<String>,
    #[serde(skip)]
    content: Value,
}

impl History {
    /// A FederatedSecret's revisions need the right to list the hub's own Secrets.
    pub async fn of(rollout: &RolloutTarget) -> Result<Self> {
        let RolloutTarget { hub, object, .. } = rollout;
        let namespace = object.metadata.namespace.as_deref();
        let resource = rollout.type_.qualified_name().into();
        let key = ObjectKey::new(&resource, namespace, &object.name_any());
        let ours = format!("{REVISION_OF_LABEL}={}", owner_label(&key));
        let action = format!("list the revisions of {}", rollout.title());
        let status = rollout.status().unwrap_or_default();
        let application = rollout.application();
        let is_secret = application.is_none() && is_secret(rollout).await;

        let mut revisions: Vec<_> = if let Some(api) = &application {
            let applied = Vec::<AppliedRevision>::deserialize(&object.data["status"]["revisions"]);
            let applied = applied.unwrap_or_default();
            let read = |it: Value| {
                let meta = ObjectMeta::deserialize(&it["metadata"]).ok()?;
                let mut read = StoredRevision::read(&meta, it["spec"].clone(), &status)?;
                if let Some(last) = applied.iter().find(|it| it.name == read.revision) {
                    (read.applied_by, read.applied_at) =
                        (last.applied_by.clone(), last.applied_at.clone());
                }
                Some(read)
            };
            api.revisions()
                .await?
                .into_iter()
                .filter_map(read)
                .collect()
        } else if is_secret {
            let stored = hub.api().labelled(&ours).list().await.during(action)?;
            let read = |it: Secret| {
                let content = serde_json::from_slice(&it.data?.get("revision")?.0).ok()?;
                StoredRevision::read(&it.metadata, content, &status)
            };
            stored.into_iter().filter_map(read).collect()
        } else {
            let api = Api::of(&hub.client, namespace.or(Some(&hub.namespace)));
            let stored = api.labelled(&ours).list().await.during(action)?;
            let read =
                |it: ControllerRevision| StoredRevision::read(&it.metadata, it.data?.0, &status);
            stored.into_iter().filter_map(read).collect()
        };
        revisions.sort_by_key(|revision| revision.number);
        Ok(Self {
            revisions,
            is_secret,
            application,
        })
    }

    /// Prints the list, or with a `number` that revision's part of the spec.
    pub async fn print(&self, number: Option<u64>, format: Option<Format>) -> Result<()> {
        match (number, format) {
            (Some(_), _) if self.is_secret => bail!(
                "a FederatedSecret's revisions hold its values, which are never printed; leave \
                 out --revision"
            ),
            (Some(number), _) => {
                let (format, content) = (
                    format.unwrap_or(Format::Yaml),
                    &self.numbered(number)?.content,
                );
                match &self.application {
                    Some(api) => format.value(&Revision::read(api, content).await?.shown()?),
                    None => format.value(content),
                }
            }
            (None, Some(format)) => format.value(self),
            (None, None) if self.application.is_some() => {
                let headings = ["NUMBER", "APPLIED", "BY", "ROLE", "CLUSTERS"];
                let rows = self.revisions.iter().map(StoredRevision::application_row);
                output::document(&screen::table("", headings, rows))
            }
            (None, None) => {
                let headings = ["NUMBER", "REVISION", "CREATED", "ROLE", "CLUSTERS"];
                let rows = self.revisions.iter().map(StoredRevision::row);
                output::document(&screen::table("", headings, rows))
            }
        }
    }

    fn numbered(&self, number: u64) -> Result<&StoredRevision> {
        let mut found = self.revisions.iter().filter(|it| it.number == number);
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (None, _) => {
                bail!("no revision {number} is stored; list them with `fedhub rollout history`")
            }
            // A restore can bring old revisions back after the hub has begun to count anew.
            (Some(_), Some(_)) => bail!(
                "several revisions have the number {number}; give one another number in its \
                 annotation {REVISION_NUMBER_ANNOTATION}"
            ),
        }
    }
}

impl StoredRevision {
    fn read(meta: &ObjectMeta, content: Value, status: &RolloutStatus) -> Option<Self> {
        let revision = meta.labels.as_ref()?.get(REVISION_LABEL)?;
        let number = meta.annotations.as_ref()?.get(REVISION_NUMBER_ANNOTATION)?;
        let given = (status.clusters()).filter(|it| it.revision.as_ref() == Some(revision));
        let mut clusters: Vec<_> = given.map(|it| it.name.clone()).collect();
        clusters.sort();
        Some(Self {
            number: number.parse().ok()?,
            revision: revision.clone(),
            created: meta.creation_timestamp.clone(),
            applied_by: None,
            applied_at: None,
            current: status.revision == *revision,
            stable: status.stable_revision.as_ref() == Some(revision),
            clusters,
            content: content.is_object().then_some(content)?,
        })
    }

    fn row(&self) -> [String; 5] {
        let roles = [(self.current, "current"), (self.stable, "stable")];
        let roles = roles.iter().filter(|(has, _)| *has).map(|(_, role)| *role);
        [
            self.number.to_string(),
            self.revision.clone(),
            (self.created.as_ref()).map_or_else(String::new, |time| time.0.to_string()),
            Vec::from_iter(roles).join(","),
            self.clusters.join(","),
        ]
        .map(screen::or_dash)
    }

    /// An application's revision has no other name than its number.
    fn application_row(&self) -> [String; 5] {
        let [number, _, created, role, clusters] = self.row();
        let applied = (self.applied_at.as_ref()).map_or(created, |time| time.0.to_string());
        let by = screen::or_dash(self.applied_by.clone().unwrap_or_default());
        [number, applied, by, role, clusters]
    }
}

/// Gives the spec the content and overrides of a revision, by default the last good one before
/// the current. Returns what it did, in words.
pub async fn undo(
    connection: &Connection,
    rollout: &mut RolloutTarget,
    number: Option<u64>,
) -> Result<String> {
    let title = rollout.title();
    check_undoable(rollout)?;
    let mut last_good = None;
    if number.is_none() {
        let status = rollout.caught_up().await?;
        // Content that the hub has refused is no revision, so the one before it is the one that runs.
        let is_stable = status.stable_revision.as_ref() == Some(&status.revision);
        last_good = match is_stable && !rollout.has_refused_content() {
            true => status.previous_revision,
            false => status.stable_revision,
        };
    }
    let history = History::of(rollout).await?;
    let is_last_good = |it: &&StoredRevision| Some(&it.revision) == last_good.as_ref();
    let revision = match number {
        Some(number) => history.numbered(number)?,
        None => history
            .revisions
            .iter()
            .find(is_last_good)
            .context(format!(
                "{title} has no earlier revision that was healthy everywhere; choose one from \
             `fedhub rollout history` with --to-revision"
            ))?,
    };
    if let Some(api) = &history.application {
        let stored = Revision::read(api, &revision.content).await?;
        return Ok(match stored.restore(api, rollout).await? {
            true => format!("returned to revision {}", revision.number),
            false => format!("has revision {} already", revision.number),
        });
    }
    let dependencies = changed_dependencies(connection, rollout, &history, revision).await?;
    let mut has_changed = restore(rollout, &revision.content).await?;
    let mut done = format!("returned to revision {}", revision.number);
    for (dependency, content) in &dependencies {
        if restore(dependency, content).await? {
            has_changed = true;
            done.push_str(&format!(", with {}", dependency.title()));
        }
    }
    Ok(if has_changed {
        done
    } else {
        format!("has revision {} already", revision.number)
    })
}

/// The dependencies that a workload's `revision` had other revisions of, with the content of those.
async fn changed_dependencies(
    connection: &Connection,
    workload: &RolloutTarget,
    history: &History,
    revision: &StoredRevision,
) -> Result<Vec<(RolloutTarget, Value)>> {
    let current = history.revisions.iter().find(|it| it.current);
    let mut changed = Vec::new();
    for (name, wanted) in revision.content["dependencies"]
        .as_object()
        .into_iter()
        .flatten()
    {
        let has = current.and_then(|it| it.content["dependencies"].get(name));
        let Some((type_name, name)) = name
            .split_once('/')
            .filter(|_| has.is_some_and(|it| it != wanted))
        else {
            continue;
        };
        let one = One {
            type_name: type_name.to_owned(),
            name: name.to_owned(),
            namespace: workload.object.namespace(),
        };
        let dependency = RolloutTarget::open(connection, &one).await?;
        let mut stored = History::of(&dependency).await?.revisions.into_iter();
        let found = stored
            .find(|it| *wanted == it.revision.as_str())
            .with_context(|| {
                format!(
                    "revision {} needs a revision of {} that is no longer stored, so nothing was \
                     undone",
                    revision.number,
                    dependency.title()
                )
            })?;
        changed.push((dependency, found.content));
    }
    Ok(changed)
}

/// Gives a federated object this template and these overrides. Returns whether it had others.
async fn restore(rollout: &RolloutTarget, content: &Value) -> Result<bool> {
    let (RolloutTarget { api, object, .. }, title) = (rollout, rollout.title());
    let own_part =
        serde_json::json!({"template": content["template"], "overrides": content["overrides"]});
    if revision_of(&object.data["spec"]) == revision_of(&own_part) {
        return Ok(false);
    }

    let attempt = async || {
        let mut now = api.get(&object.name_any()).await?;
        let is_same =
            now.uid() == object.uid() && now.metadata.generation == object.metadata.generation;
        let (true, Some(Value::Object(spec))) = (is_same, now.data.get_mut("spec")) else {
            bail!(
                "{title} was edited meanwhile, so nothing was undone; see \
                 `fedhub rollout history`, and try again"
            );
        };
        let wanted = with_replica_counts_of(content, &Value::Object(spec.clone()));
        for part in ["template", "overrides"] {
            match &wanted[part] {
                Value::Null => spec.remove(part),
                Value::Array(entries) if entries.is_empty() => spec.remove(part),
                value => spec.insert(part.to_owned(), value.clone()),
            };
        }
        Ok(api.replace(&object.name_any(), &now).await?)
    };
    (retry_conflicts(attempt).await).during(format!("edit {title}"))?;
    Ok(true)
}

/// A tenant may not read the types, and then the conventional name has to do.
async fn is_secret(rollout: &RolloutTarget) -> bool {
    let configs = rollout.hub.type_configs().await.unwrap_or_default();
    match config_federated_as(&configs, &rollout.type_) {
        Some(config) => config.spec.target_type.qualified_name() == "secrets",
        None => rollout.type_.kind == "FederatedSecret",
    }
}
