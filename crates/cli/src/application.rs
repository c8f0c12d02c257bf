//! One FederatedApplication on the hub: reading it with its content and history, and editing it.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use fedhub_api::application::{ApplicationContent, ContentReference, FederatedApplication};
use fedhub_api::keys::{APPLIED_BY_ANNOTATION, APPLIED_GENERATION_ANNOTATION, REVISION_OF_LABEL};
use fedhub_client::api::{self, Api, Object, found};
use fedhub_client::{Resource, paths};
use fedhub_core::revisions::owner_label;
use fedhub_core::{ObjectKey, kinds};
use futures::StreamExt;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::hub::Hub;
use crate::request::{During, retry_conflicts, status_code};

const FIELD_MANAGER: &str = "fedhub-apply";
/// How long to wait for the hub to see an edit, before making sure of its content again.
const CATCH_UP: Duration = Duration::from_secs(5);

/// The place of one application on the hub, whether or not it exists.
pub struct ApplicationApi {
    hub: Hub,
    pub key: ObjectKey,
    api: Api<Value>,
    parts: Api<ApplicationContent>,
}

/// A new spec for an application.
pub struct Edit {
    /// The application that it was made from; `None` creates one.
    pub stored: Option<Value>,
    /// The whole spec.
    pub spec: Value,
    /// A merge patch for the metadata.
    pub metadata: Value,
    /// The content that the spec refers to, unless that is known to be on the hub.
    pub parts: Vec<ApplicationContent>,
}

impl Edit {
    /// `base` with the edit made, or else a new application of this name.
    pub fn applied_to(&self, base: Option<&Value>, key: &ObjectKey) -> Value {
        let mut object = base.cloned().unwrap_or_else(|| {
            json!({
                "apiVersion": kinds::APPLICATION.api_version(),
                "kind": kinds::APPLICATION.kind,
                "metadata": {"name": key.name, "namespace": key.namespace},
            })
        });
        json_patch::merge(&mut object, &json!({"metadata": self.metadata}));
        object["spec"] = self.spec.clone();
        object
    }
}

impl ApplicationApi {
    pub fn new(hub: &Hub, namespace: &str, name: &str) -> Self {
        let (client, within) = (&hub.client, Some(namespace));
        Self {
            key: ObjectKey::new(&kinds::APPLICATION.resource, within, name),
            api: Api::new(client, FederatedApplication::resource(), within)
                .managed_by(FIELD_MANAGER),
            parts: Api::of(client, within).managed_by(FIELD_MANAGER),
            hub: hub.clone(),
        }
    }

    /// `TYPE/NAME`, as the verbs and kubectl accept it.
    pub fn title(&self) -> String {
        format!("federatedapplication/{}", self.key.name)
    }

    pub fn already_exists(&self) -> anyhow::Error {
        let title = self.title();
        anyhow!("{title} already exists; choose another name, or update it with `fedhub apply`")
    }

    pub async fn get(&self) -> Result<Option<Value>> {
        let action = || format!("read {}", self.title());
        let stored = self.api.get_opt(&self.key.name).await.during(action())?;
        if stored.is_none() {
            let group = format!("/apis/{}", kinds::APPLICATION.api_version());
            let served = found(self.hub.client.get(&group).await).during(action())?;
            ensure!(
                served.is_some(),
                "the cluster does not serve FederatedApplications; check --context, or run \
                 `fedhub install`"
            );
        }
        Ok(stored)
    }

    /// Its ApplicationRevisions, in no order.
    pub async fn revisions(&self) -> Result<Vec<Value>> {
        let kind = &*kinds::APPLICATION_REVISION;
        let resource = paths::resource(kind, &kind.version);
        let api = Api::new(&self.hub.client, resource, self.key.namespace.as_deref());
        let ours = format!("{REVISION_OF_LABEL}={}", owner_label(&self.key));
        let listed = api.labelled(&ours).list().await;
        listed.during(format!("list the revisions of {}", self.title()))
    }

    /// Those of the parts that exist.
    pub async fn parts(&self, content: &ContentReference) -> Result<Vec<ApplicationContent>> {
        let mut parts = Vec::new();
        for name in &content.parts {
            let part = self.parts.get_opt(name).await;
            parts.extend(part.during(format!("read the ApplicationContent {name}"))?);
        }
        Ok(parts)
    }

    pub async fn has_parts(&self, content: &ContentReference) -> Result<bool> {
        for name in &content.parts {
            if !self.has_part(name).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Has the server check `edit`, and store nothing. Returns the generation that the application
    /// would have, or `None` if it would be as it is.
    pub async fn try_out(&self, edit: &Edit) -> Result<Option<i64>> {
        let Some(stored) = &edit.stored else {
            return match self.send(edit, &json!({}), true).await {
                // Its namespace has yet to be created.
                Err(error) if status_code(&error) == Some(404) => Ok(Some(1)),
                answer => answer.map(|_| Some(1)).during(self.writing()),
            };
        };
        let is_same = |new: &Value| {
            let parts = ["/spec", "/metadata/labels", "/metadata/annotations"];
            parts.iter().all(|at| new.pointer(at) == stored.pointer(at))
        };
        if is_same(&edit.applied_to(Some(stored), &self.key)) {
            return Ok(None);
        }
        // Only the server knows its defaults.
        let tried = self.send(edit, &json!({}), true).await;
        let tried = tried.during(self.writing())?;
        Ok((!is_same(&tried)).then(|| generation_of(&tried)))
    }

    /// Makes an edit that [`Self::try_out`] has given this `generation`.
    pub async fn write(&self, edit: &Edit, generation: i64) -> Result<()> {
        let mut annotations = json!({});
        if edit.stored.as_ref().map(generation_of) != Some(generation) {
            annotations = json!({
                APPLIED_BY_ANNOTATION: self.user().await,
                APPLIED_GENERATION_ANNOTATION: generation.to_string(),
            });
        }
        let created = self.create_missing(&edit.parts).await?;
        let sent = self.send(edit, &annotations, false).await;
        sent.during(self.writing())?;
        // The hub may be collecting a part that was there before, until it has seen the edit.
        if created < edit.parts.len() {
            let _ = timeout(CATCH_UP, self.observed(generation)).await;
        }
        self.create_missing(&edit.parts).await.map(drop)
    }

    /// Returns how many it has created.
    pub async fn create_missing(&self, parts: &[ApplicationContent]) -> Result<usize> {
        let mut created = 0;
        for part in parts {
            if self.has_part(&part.name_any()).await? {
                continue;
            }
            match self.parts.create(part).await {
                Ok(_) => created += 1,
                Err(error) if error.is_conflict() => {}
                Err(error) => {
                    return Err(error).during(format!("store the content of {}", self.title()));
                }
            }
        }
        Ok(created)
    }

    /// Deletes `parts` unless the application exists, since the hub would never find them.
    pub async fn discard(&self, parts: &[ApplicationContent]) -> Result<()> {
        if self.get().await?.is_some() {
            return Ok(());
        }
        for name in parts.iter().map(ResourceExt::name_any) {
            let action = || format!("delete the ApplicationContent {name}");
            if let Some(stored) = self.parts.get_opt(&name).await.during(action())? {
                self.parts.delete(&stored).await.during(action())?;
            }
        }
        // Another run may have created it meanwhile, with the same content.
        if self.get().await?.is_some() {
            self.create_missing(parts).await?;
        }
        Ok(())
    }

    async fn has_part(&self, name: &str) -> Result<bool> {
        let exists = self.parts.exists(name).await;
        exists.during(format!("read the ApplicationContent {name}"))
    }

    /// The hub's own writes are no reason to give up, but an edit of the spec is.
    async fn send(&self, edit: &Edit, annotations: &Value, is_dry_run: bool) -> Result<Value> {
        let (api, name) = (self.api.clone().dry_run(is_dry_run), &self.key.name);
        let identity = |it: &Value| (it["metadata"]["uid"].clone(), generation_of(it));
        let attempt = async || {
            let now = api.get_opt(name).await?;
            if now.as_ref().map(identity) != edit.stored.as_ref().map(identity) {
                bail!(
                    "{} was edited meanwhile, so this change was not stored; see `fedhub rollout \
                     history`, and try again",
                    self.title()
                );
            }
            let mut object = edit.applied_to(now.as_ref(), &self.key);
            let metadata = json!({"annotations": annotations, "managedFields": null});
            json_patch::merge(&mut object, &json!({"metadata": metadata, "status": null}));
            Ok(match now {
                Some(_) => api.replace(name, &object).await?,
                None => api.create(&object).await?,
            })
        };
        retry_conflicts(attempt).await
    }

    async fn observed(&self, generation: i64) {
        let mut states = self.api.watch(&self.key.name);
        while let Some(Ok(Some(now))) = states.next().await {
            if now["status"]["observedGeneration"].as_i64() >= Some(generation) {
                return;
            }
        }
    }

    /// `None` if the server does not say, as before Kubernetes 1.28.
    async fn user(&self) -> Option<String> {
        let reviews = Resource::new("authentication.k8s.io", "v1", "selfsubjectreviews");
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let (path, body) = (reviews.collection(None), review.to_string().into_bytes());
        let answer: Value = api::decode(&self.hub.client.post(&path, body).await.ok()?).ok()?;
        Some(
            answer["status"]["userInfo"]["username"]
                .as_str()?
                .to_owned(),
        )
    }

    fn writing(&self) -> String {
        format!("write {}", self.title())
    }
}

pub fn generation_of(object: &Value) -> i64 {
    object["metadata"]["generation"].as_i64().unwrap_or(0)
}
