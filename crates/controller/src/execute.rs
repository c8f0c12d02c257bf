//! Carries out one action in one member. This is the only code that writes to members.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fedhub_api::federated::ClusterCode;
use fedhub_api::keys;
use fedhub_client::paths;
use fedhub_client::{ApiError, Client, PatchKind};
use fedhub_core::{
    Action, Contents, Method, Name, ObjectKey, Observed, Permit, Problem, Received, Rendering,
    Replacement, Summariser, Version, Write, between, conflicts, conflicts_in_refused,
};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::event::Event;
use crate::queue::Priority;
use crate::work_queue::Work;

pub(crate) struct Job {
    /// The hub's identity.
    pub hub: Name,
    /// The object that is known to be there.
    pub known: Option<Version>,
    pub cluster: Name,
    pub client: Client,
    pub object: ObjectKey,
    pub summariser: Summariser,
    /// What the copy is judged against.
    pub rendering: Option<Arc<Rendering>>,
    pub action: Arc<Action>,
    pub started: Instant,
    pub priority: Priority,
    /// Cancelled when the action is no longer wanted, to stop one that takes several requests.
    pub cancellation: CancellationToken,
}

/// What a job was for.
pub(crate) struct Request {
    pub cluster: Name,
    pub object: ObjectKey,
    pub action: Arc<Action>,
    pub started: Instant,
    pub priority: Priority,
}

pub(crate) struct Finished {
    pub request: Request,
    /// Whether it was a write, and the copy had changed since it was seen.
    pub has_lost_race: bool,
    pub outcome: Outcome,
    pub event: Option<Event>,
}

pub(crate) enum Outcome {
    /// What the member has now, whether or not the action was what brought it about.
    Saw(Option<Observed>),
    /// What would go with the copy.
    Inspected(Contents),
    /// And how long the member asked the hub to wait.
    Failed(Problem, Option<Duration>),
    Withheld,
}

/// Why an action ended early.
enum Stop {
    /// The object is not as the plan saw it.
    Moved,
    /// Nothing was written, and this is what the next plan needs to know.
    Learned(Outcome),
    Withheld,
    Api(ApiError),
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Withheld => Self::Withheld,
            other => Self::Api(other),
        }
    }
}

impl Work for Arc<Action> {
    fn bytes(&self) -> usize {
        match &**self {
            Action::Write(write) => write.rendering.bytes(),
            _ => 0,
        }
    }
}

impl Job {
    /// Whatever takes several requests is boxed, or each job would keep room for it.
    pub async fn run(self) -> Finished {
        let mut event = None;
        let attempt = match &*self.action {
            Action::Write(write) => self.write(write, &mut event).await.map(Some),
            Action::Read | Action::Recheck => self.look().await,
            Action::Inspect => match Box::pin(self.inspect()).await {
                Ok(contents) => Err(Stop::Learned(Outcome::Inspected(contents))),
                Err(stop) => Err(stop),
            },
            Action::Delete(permit) => Box::pin(self.delete(permit)).await,
            Action::Release(seen) => Box::pin(self.release(seen)).await,
        };
        let creates =
            matches!(&*self.action, Action::Write(write) if write.method == Method::Create);
        let has_lost_race = matches!(*self.action, Action::Write(_))
            && match &attempt {
                Err(Stop::Api(error)) => error.is_conflict(),
                other => matches!(other, Err(Stop::Moved)),
            };
        let attempt = match attempt {
            // For a create, "not found" is about its namespace or its type.
            Err(Stop::Api(error)) if error.is_conflict() || (error.is_not_found() && !creates) => {
                Box::pin(self.look_after(error)).await
            }
            Err(Stop::Moved) => self.look().await,
            other => other,
        };
        let outcome = match attempt {
            Ok(seen) => Outcome::Saw(seen),
            Err(Stop::Learned(outcome)) => outcome,
            Err(Stop::Api(error)) => Outcome::Failed(self.problem(&error), error.retry_after()),
            Err(Stop::Moved | Stop::Withheld) => Outcome::Withheld,
        };
        Finished {
            request: Request {
                cluster: self.cluster,
                object: self.object,
                action: self.action,
                started: self.started,
                priority: self.priority,
            },
            has_lost_race,
            outcome,
            event,
        }
    }

    async fn look(&self) -> Result<Option<Observed>, Stop> {
        match self.client.get(&self.path()).await {
            Ok(json) => Ok(Some(self.summarise(&json, self.rendering.as_deref())?)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// If the object has not changed after all, then `error` was no lost race, and stands.
    async fn look_after(&self, error: ApiError) -> Result<Option<Observed>, Stop> {
        let seen = self.look().await?;
        let unchanged = match &*self.action {
            Action::Write(write) => write.method.seen() == seen.as_ref().map(|now| &now.version),
            _ => false,
        };
        match unchanged {
            true => Err(error.into()),
            false => Ok(seen),
        }
    }

    async fn write(&self, write: &Write, event: &mut Option<Event>) -> Result<Observed, Stop> {
        let reads = match write.method {
            Method::Create => false,
            Method::Apply {
                handover,
                is_shared,
                ..
            } => handover || is_shared || write.rendering.needs_live(),
            Method::Replace(..) => true,
        };
        let mut current = write.method.seen().cloned();
        let mut live = match current.as_ref().filter(|_| reads) {
            Some(seen) => Some(Box::pin(self.fetch(seen)).await?),
            None => None,
        };
        if let Some(live) = live.as_ref().filter(|_| write.only_if_unchanged) {
            Box::pin(self.try_adoption(write, live)).await?;
        }
        let replacement = live
            .as_ref()
            .and_then(|it| Some((it, write.replacement_of(it)?)));
        let first_try = match (replacement, &mut current) {
            (Some((live, why)), _) => Ok(Box::pin(self.replace(write, live, why)).await?),
            (None, current) => match (current, &mut live) {
                (Some(current), Some(live)) => Box::pin(self.apply(write, current, live)).await,
                (current, _) => self.apply_whole(write, current.as_ref()).await,
            },
        };
        let stored = match first_try {
            Err(Stop::Api(refusal)) if refusal.is_apply_refused() => {
                let stored = Box::pin(self.write_whole(write, current.as_ref(), live)).await?;
                let (cluster, cause) = (&self.cluster, self.cause(&refusal));
                let message = format!(
                    "cluster {cluster:?} refused a server-side apply, so the whole copy was \
                     written instead: {cause}"
                );
                *event = Some(Event::warning("ApplyRefused", message));
                stored
            }
            other => other?,
        };
        if write.marks.is_adopting {
            tracing::info!(cluster = %self.cluster, object = %self.object, "adopted an existing object");
        }
        if let Some(edit) = &write.undoes {
            let (cluster, paths, author) = (&self.cluster, &edit.paths, edit.author());
            let message = format!(
                "cluster {cluster:?}: restored {paths} of {}, which {author} had changed",
                self.object
            );
            *event = Some(Event::warning("DriftCorrected", message));
        }
        self.accept(write, &stored).await
    }

    /// Applies the rendering over the version `seen`, or creates it, with no regard to what is there.
    async fn apply_whole(&self, write: &Write, seen: Option<&Version>) -> Result<Bytes, Stop> {
        // Held until the answer, so that the other members' requests find it.
        let body = write.rendering.apply_body(&write.marks);
        let (path, request) = (self.path(), self.unless_cancelled(body.over(seen))?);
        Ok(self.client.patch(&path, PatchKind::Apply, request).await?)
    }

    /// For a member that refuses an apply.
    async fn write_whole(
        &self,
        write: &Write,
        seen: Option<&Version>,
        live: Option<Value>,
    ) -> Result<Bytes, Stop> {
        let live = match (live, seen) {
            (Some(live), _) => live,
            (None, Some(seen)) => self.fetch(seen).await?,
            (None, None) => {
                let body = self.body(&write.rendering.manifest(&write.marks, None))?;
                let path = self.resource().collection(self.object.namespace.as_deref());
                return Ok(self.client.post(&path, body).await?);
            }
        };
        self.replace(write, &live, Replacement::Repair).await
    }

    /// `current` and `live` follow the copy through the handover.
    async fn apply(
        &self,
        write: &Write,
        current: &mut Version,
        live: &mut Value,
    ) -> Result<Bytes, Stop> {
        if let Some(patch) = write.handover(live) {
            *live = parse(&self.patch(PatchKind::Merge, &patch).await?)?;
            *current = Version::of(live);
        }
        let mut body = write.rendering.manifest(&write.marks, Some(live));
        pin(&mut body, current);
        self.patch(PatchKind::Apply, &body).await
    }

    async fn replace(&self, write: &Write, live: &Value, why: Replacement) -> Result<Bytes, Stop> {
        let body = write.rendering.replacement(&write.marks, live, why);
        let stored = match self.client.put(&self.path(), self.body(&body)?).await {
            Err(refusal) if refusal.code() == Some(422) && why == Replacement::Repair => {
                let bare = write
                    .rendering
                    .replacement(&write.marks, live, Replacement::Reset);
                if bare == body {
                    return Err(refusal.into());
                }
                self.client.put(&self.path(), self.body(&bare)?).await?
            }
            stored => stored?,
        };
        Ok(stored)
    }

    /// Stops if `live` is more than the rendering. Only the member knows its defaults.
    async fn try_adoption(&self, write: &Write, live: &Value) -> Result<(), Stop> {
        let body = &write.adoption_trial(live);
        let path = format!("{}?dryRun=All", self.path());
        let target = &self.summariser.target;
        let conflicts = match self.client.put(&path, self.body(body)?).await {
            Ok(stored) => conflicts(target, &between(live.clone(), parse(&stored)?, true)),
            Err(error) if error.code() == Some(422) => conflicts_in_refused(target, live, body),
            Err(error) => return Err(error.into()),
        };
        match conflicts {
            Some(message) => {
                let seen = Observed::of(live, &self.summariser, self.rendering.as_deref());
                let seen = seen.conflicting(&write.rendering, message);
                Err(Stop::Learned(Outcome::Saw(Some(seen))))
            }
            None => Ok(()),
        }
    }

    /// Where the server stored something other than the rendering, for instance by dropping a
    /// field that it does not know, writing again would never end. The copy records it instead.
    async fn accept(&self, write: &Write, stored: &[u8]) -> Result<Observed, Stop> {
        let observed = self.summarise(stored, Some(&write.rendering))?;
        let Some(differences) = observed.differences() else {
            return Ok(observed);
        };
        let annotations = json!({keys::ACCEPTED_ANNOTATION: differences.to_string()});
        let mut patch = json!({"metadata": {"annotations": annotations}});
        pin(&mut patch, &observed.version);
        let accepted = Box::pin(self.patch(PatchKind::Merge, &patch)).await?;
        self.summarise(&accepted, self.rendering.as_deref())
    }

    async fn inspect(&self) -> Result<Contents, Stop> {
        let uid = self.known.as_ref().ok_or(Stop::Moved)?.uid();
        Ok(fedhub_client::inspect(&self.client, &self.hub, &self.object, uid).await?)
    }

    async fn delete(&self, permit: &Permit) -> Result<Option<Observed>, Stop> {
        if let Some(earlier) = permit.contents() {
            let contents = self.inspect().await?;
            if !contents.is_within(earlier) {
                return Err(Stop::Learned(Outcome::Inspected(contents)));
            }
        }
        let body = self.body(&json!(permit.options()))?;
        let answer = parse(&self.client.delete(&self.path(), body).await?)?;
        // Some kinds answer with the object whether it is gone or only terminating.
        match answer["kind"] == "Status" && answer["apiVersion"] == "v1" {
            true => Ok(None),
            false => self.look().await,
        }
    }

    async fn release(&self, seen: &Version) -> Result<Option<Observed>, Stop> {
        let mut patch = fedhub_core::release(&self.fetch(seen).await?);
        pin(&mut patch, seen);
        let released = self.patch(PatchKind::Merge, &patch).await?;
        Ok(Some(self.summarise(&released, self.rendering.as_deref())?))
    }

    /// The live object, provided that it is still the one that the plan was made for.
    async fn fetch(&self, seen: &Version) -> Result<Value, Stop> {
        let live = parse(&self.client.get(&self.path()).await?)?;
        match Version::of(&live) == *seen {
            true => Ok(live),
            false => Err(Stop::Moved),
        }
    }

    async fn patch(&self, kind: PatchKind, body: &Value) -> Result<Bytes, Stop> {
        let body = self.body(body)?;
        Ok(self.client.patch(&self.path(), kind, body).await?)
    }

    fn body(&self, body: &Value) -> Result<Vec<u8>, Stop> {
        self.unless_cancelled(serde_json::to_vec(body).unwrap_or_default())
    }

    /// Every write's body passes through here.
    fn unless_cancelled(&self, body: Vec<u8>) -> Result<Vec<u8>, Stop> {
        match self.cancellation.is_cancelled() {
            true => Err(Stop::Withheld),
            false => Ok(body),
        }
    }

    fn summarise(&self, json: &[u8], rendering: Option<&Rendering>) -> Result<Observed, Stop> {
        let received = str::from_utf8(json).ok().and_then(Received::new);
        received
            .and_then(|it| it.summarise(&self.summariser, rendering))
            .ok_or_else(not_an_object)
    }

    fn resource(&self) -> fedhub_client::Resource {
        let version = match &*self.action {
            Action::Write(write) => write.rendering.version(),
            _ => &self.summariser.target.version,
        };
        paths::resource(&self.summariser.target, version)
    }

    fn path(&self) -> String {
        (self.resource()).object(self.object.namespace.as_deref(), &self.object.name)
    }

    fn cause(&self, error: &ApiError) -> String {
        match self.summariser.target.is_secret() {
            true => error.redacted(),
            false => error.to_string(),
        }
    }

    fn problem(&self, error: &ApiError) -> Problem {
        use ClusterCode as Code;
        let (failed, timed_out) = match &*self.action {
            Action::Read | Action::Recheck | Action::Inspect => {
                (Code::RetrievalFailed, Code::RetrievalFailed)
            }
            Action::Write(write) if write.method == Method::Create => {
                (Code::CreationFailed, Code::CreationTimedOut)
            }
            Action::Write(_) => (Code::UpdateFailed, Code::UpdateTimedOut),
            Action::Delete(_) => (Code::DeletionFailed, Code::DeletionTimedOut),
            Action::Release(_) => (Code::LabelRemovalFailed, Code::LabelRemovalTimedOut),
        };
        let code = if error.is_timeout() {
            timed_out
        } else {
            failed
        };
        // A missing namespace or type may be on its way, and a rejected token about to be replaced.
        let may_pass = error.is_transient() || matches!(error.code(), Some(401 | 404 | 409));
        Problem::new(code, self.cause(error)).passing(may_pass)
    }
}

/// Makes a write conditional. The UID alone would let it overwrite a just-set opt-out label.
fn pin(body: &mut Value, seen: &Version) {
    body["metadata"]["uid"] = json!(seen.uid());
    body["metadata"]["resourceVersion"] = json!(seen.resource_version());
}

fn parse(json: &[u8]) -> Result<Value, Stop> {
    fedhub_core::json::parse_member_object(json).ok_or_else(not_an_object)
}

fn not_an_object() -> Stop {
    ApiError::Undecodable("it is not an object".to_owned()).into()
}
