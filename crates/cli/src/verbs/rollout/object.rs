//! Reading one federated object's rollout, and telling it to stop or go on.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use fedhub_api::ApiResource;
use fedhub_api::federated::RolloutPhase::{
    AwaitingPromotion, Complete, Halted, Paused, RolledBack, Soaking,
};
use fedhub_api::federated::{READY, RolloutStatus, STALLED, reasons};
use fedhub_api::keys::{ROLLOUT_PASS_ANNOTATION, ROLLOUT_PAUSED_ANNOTATION};
use fedhub_client::api::Api;
use fedhub_core::json::{items, text};
use fedhub_core::kinds;
use futures::StreamExt;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::application::ApplicationApi;
use crate::connection::Connection;
use crate::hub::Hub;
use crate::live::reader::StatusReader;
use crate::request::During;
use crate::selecting::One;

/// GitOps tools keep the fields of a manager whose name does not begin with `kubectl`.
pub const FIELD_MANAGER: &str = "fedhub-rollout";
/// How long a verb waits for the hub to see an edit that was made just before it.
const CATCH_UP: Duration = Duration::from_secs(10);

/// An application, or a federated object that has `spec.rollout`.
pub struct RolloutTarget {
    pub hub: Hub,
    pub type_: ApiResource,
    pub api: Api<DynamicObject>,
    /// As it was last read.
    pub object: DynamicObject,
}

/// The JSON output of `fedhub rollout status`, to which fields may only be added.
#[derive(PartialEq, Serialize)]
pub struct RolloutReport {
    kind: String,
    namespace: Option<String>,
    name: String,
    /// Whether the hub has yet to report on the current generation.
    pub stale: bool,
    /// Why its spec is not rolled out, so that `rollout` is about an earlier one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The object's `status.rollout`.
    pub rollout: Option<RolloutStatus>,
}

impl RolloutTarget {
    pub async fn open(connection: &Connection, one: &One) -> Result<Self> {
        let filter = one.filter(connection).await?;
        let reader = StatusReader::open(connection.hub().await?).await?;
        let found = reader.status(&filter).await?.resources.pop();
        let found = found.ok_or_else(|| reader.absent(&filter))?;
        let type_ = reader.find(&one.type_name)?.clone();
        let namespace = found.namespace.as_deref().unwrap_or_default();
        let api = (reader.hub.objects(&type_, namespace)).managed_by(FIELD_MANAGER);
        let object = api.get(&found.name).await;
        let rollout = Self {
            object: object.during(format!("read {}", found.title()))?,
            hub: reader.hub,
            type_,
            api,
        };
        rollout.check_staged()?;
        Ok(rollout)
    }

    /// `TYPE/NAME`, as the verbs and kubectl accept it.
    pub fn title(&self) -> String {
        let kind = self.type_.kind.to_lowercase();
        format!("{kind}/{}", self.object.name_any())
    }

    /// How it stood when it was last read.
    pub fn report(&self) -> RolloutReport {
        RolloutReport {
            kind: self.type_.kind.clone(),
            namespace: self.object.namespace(),
            name: self.object.name_any(),
            stale: self.current().is_none(),
            problem: self.problem(),
            rollout: self.status(),
        }
    }

    /// Shows each change until the current revision is everywhere, or has failed.
    pub async fn follow(&mut self, mut show: impl FnMut(&RolloutReport)) -> Result<()> {
        let mut shown = None;
        let has_ended = |it: &Self| {
            let report = it.report();
            if shown.as_ref() != Some(&report) {
                show(shown.insert(report));
            }
            if let Some(problem) = it.problem() {
                return it.is_stalled().then_some(Err(problem));
            }
            let ended = it.current().filter(|status| !it.is_passing(status));
            let ended =
                ended.filter(|status| matches!(status.phase, Complete | Halted | RolledBack));
            ended.map(Ok)
        };
        let ended = self.watch(has_ended).await?;
        let status =
            ended.map_err(|problem| anyhow!("{} is not rolled out: {problem}", self.title()))?;
        match status.phase {
            Complete => Ok(()),
            _ => Err(self.refusal(&status, "has not succeeded")),
        }
    }

    /// Keeps it from changing further clusters. Like the next two, it returns what it did, in words.
    pub async fn pause(&self) -> Result<&'static str> {
        self.annotate(json!({ROLLOUT_PAUSED_ANNOTATION: "true"}))
            .await?;
        match self.is_paused() {
            true => Ok("was paused already"),
            false => Ok("paused"),
        }
    }

    /// Lifts a pause, and gives the clusters of a halted rollout their time again.
    pub async fn resume(&mut self) -> Result<&'static str> {
        if !self.is_paused() {
            self.caught_up().await?;
        }
        let status = self.current().unwrap_or_default();
        let mut annotations = json!({ROLLOUT_PAUSED_ANNOTATION: null});
        let done = match (status.phase, &status.gate) {
            (Halted, Some(gate)) => {
                annotations[ROLLOUT_PASS_ANNOTATION] = json!(gate);
                "is trying again"
            }
            _ if self.is_paused() => "resumed",
            (Halted | RolledBack | AwaitingPromotion, _) => {
                return Err(self.refusal(&status, "cannot be resumed"));
            }
            _ => return Ok("was not paused"),
        };
        self.annotate(annotations).await?;
        Ok(done)
    }

    /// Starts the manual stage, or ends the soak, that it waits at.
    pub async fn promote(&mut self) -> Result<String> {
        let status = self.caught_up().await?;
        let (AwaitingPromotion | Soaking, Some(gate)) = (status.phase, &status.gate) else {
            return Err(self.refusal(&status, "is not waiting at a manual stage or in a soak"));
        };
        self.annotate(json!({ROLLOUT_PASS_ANNOTATION: gate}))
            .await?;
        let stage = status.stage.unwrap_or_default();
        match status.phase {
            Soaking => Ok(format!("promoted past the soak of stage {stage}")),
            _ => Ok(format!("promoted to stage {stage}")),
        }
    }

    pub fn status(&self) -> Option<RolloutStatus> {
        RolloutStatus::deserialize(&self.object.data["status"]["rollout"]).ok()
    }

    /// The way to its content and history, if it is an application.
    pub fn application(&self) -> Option<ApplicationApi> {
        let namespace = self.object.metadata.namespace.as_deref()?;
        (*self.type_.qualified_name() == *kinds::APPLICATION.resource)
            .then(|| ApplicationApi::new(&self.hub, namespace, &self.object.name_any()))
    }

    /// Why the hub cannot act on the spec. The stored rollout is then an earlier spec's.
    pub fn problem(&self) -> Option<String> {
        let ready = self.condition(READY)?;
        let unplaced = [
            reasons::NAMESPACE_NOT_FEDERATED,
            reasons::COMPUTE_PLACEMENT_FAILED,
        ];
        (self.has_refused_content() || unplaced.contains(&text(&ready["reason"])))
            .then(|| text(&ready["message"]).to_owned())
    }

    /// Whether the spec has content that the hub has made no revision of.
    pub fn has_refused_content(&self) -> bool {
        let refusals = [reasons::INVALID_CONTENT, reasons::WAITING_FOR_CONTENT];
        self.condition(READY)
            .is_some_and(|it| refusals.contains(&text(&it["reason"])))
    }

    fn is_stalled(&self) -> bool {
        self.condition(STALLED)
            .is_some_and(|it| it["status"] == "True")
    }

    /// A condition of the current generation.
    fn condition(&self, type_: &str) -> Option<&Value> {
        let status = &self.object.data["status"];
        let is_current = status["observedGeneration"].as_i64() == self.object.metadata.generation;
        items(&status["conditions"]).find(|it| is_current && it["type"] == type_)
    }

    /// The status, once it is about the current generation.
    pub async fn caught_up(&mut self) -> Result<RolloutStatus> {
        // One whose first spec has a problem has no rollout at all.
        let look = |it: &Self| {
            it.current()
                .or(it.problem().map(|_| RolloutStatus::default()))
        };
        match timeout(CATCH_UP, self.watch(look)).await {
            Ok(outcome) => outcome,
            Err(_) => bail!(
                "the hub has not reported on this edit of {}; see `fedhub explain`, and check \
                 that the hub runs",
                self.title()
            ),
        }
    }

    fn current(&self) -> Option<RolloutStatus> {
        let seen = self.object.data["status"]["observedGeneration"].as_i64();
        (self.status()).filter(|_| seen == self.object.metadata.generation)
    }

    fn is_paused(&self) -> bool {
        let value = self.object.annotations().get(ROLLOUT_PAUSED_ANNOTATION);
        value.is_some_and(|value| fedhub_core::pauses(value))
    }

    /// Whether its gate has been opened, and the hub has yet to say so.
    fn is_passing(&self, status: &RolloutStatus) -> bool {
        let pass = self.object.annotations().get(ROLLOUT_PASS_ANNOTATION);
        pass.is_some() && pass == status.gate.as_ref()
    }

    /// Keeps the object fresh until `look` finds something in it.
    async fn watch<T>(&mut self, mut look: impl FnMut(&Self) -> Option<T>) -> Result<T> {
        let (title, mut changes) = (self.title(), self.api.watch(&self.object.name_any()));
        loop {
            if let Some(found) = look(self) {
                return Ok(found);
            }
            match changes.next().await {
                Some(Ok(Some(now))) if now.uid() == self.object.uid() => self.object = now,
                // The watch opens itself again.
                Some(Err(_)) => {}
                _ => bail!("{title} was deleted; apply it again if that was a mistake"),
            }
            self.check_staged()?;
        }
    }

    fn check_staged(&self) -> Result<()> {
        ensure!(
            // A dependency follows its workloads' rollouts without one of its own.
            self.object.data["spec"]["rollout"].is_object()
                || self.application().is_some()
                || self.current().is_some(),
            "{} has no spec.rollout, so it has no stages or history; add one, or use `fedhub \
             wait`. If the hub still has KubeFed's own CRDs, they drop that field until you run \
             `fedhub install`",
            self.title()
        );
        Ok(())
    }

    async fn annotate(&self, annotations: Value) -> Result<()> {
        let change = json!({"metadata": {"uid": self.object.uid(), "annotations": annotations}});
        let patched = self.api.merge(&self.object.name_any(), &change).await;
        (patched.map(drop)).during(format!("annotate {}", self.title()))
    }

    /// Says how it stands, and what would move it on.
    fn refusal(&self, status: &RolloutStatus, complaint: &str) -> anyhow::Error {
        let advice = match status.phase {
            Paused => "run `fedhub rollout resume`",
            AwaitingPromotion => "run `fedhub rollout promote`",
            Halted if status.gate.is_some() => {
                "correct the spec, or run `fedhub rollout undo` or `fedhub rollout resume`"
            }
            Halted | RolledBack => "correct the spec, or run `fedhub rollout undo`",
            _ => "see `fedhub rollout status`",
        };
        let detail = (status.message.as_ref()).map_or_else(String::new, |it| format!(" ({it})"));
        let (title, phase) = (self.title(), status.phase);
        anyhow!("the rollout of {title} {complaint}: it is {phase:?}{detail}; {advice}")
    }
}
