//! What `evacuate` and `reload` share: handing an operation to the hub, and following it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use fedhub_api::federated::{Condition, READY};
use fedhub_api::operations::Phase;
use fedhub_client::ApiError;
use fedhub_client::api::{self, Api};
use futures::StreamExt;
use kube::ResourceExt;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use crate::hub::Hub;
use crate::output::{self, Format, printable};
use crate::request::During;

/// Long enough for a standby to take over.
const PICKED_UP_WITHIN: Duration = Duration::from_secs(60);

/// A kind whose objects each run once.
pub trait Operation: api::Object + Serialize {
    /// The phase, the generation that it is about, and the conditions.
    fn summary(&self) -> Option<(Phase, i64, &[Condition])>;

    /// Each subject that has begun, and how it stands.
    fn progress(&self) -> Vec<(String, String)>;
}

#[derive(clap::Args)]
pub struct Launch {
    /// Only show what would be done
    #[arg(long)]
    pub dry_run: bool,
    /// With --dry-run, print the object that would be created
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    pub output: Option<Format>,
    /// Return once it is created. The hub carries it out either way
    #[arg(long, conflicts_with = "dry_run")]
    pub no_wait: bool,
}

impl Launch {
    /// Shows `preview`, starts the operation, and prints its progress.
    pub async fn run<K: Operation>(&self, hub: &Hub, operation: &K, preview: &str) -> Result<()> {
        if let Some(format) = self.output {
            return format.value(operation);
        }
        output::document(preview)?;
        if self.dry_run {
            return Ok(());
        }
        let namespace = operation.namespace().unwrap_or_default();
        let api = Api::of(&hub.client, Some(&namespace)).managed_by("fedhub-operate");
        let stored = submit(&api, operation).await?;
        let title = format!("{}/{}", K::kind(&()).to_lowercase(), stored.name_any());
        output::line(format!(
            "{title} is in namespace {namespace}; deleting it stops it"
        ));
        if self.no_wait {
            return Ok(());
        }
        match follow(&api, &stored, &title).await? {
            (Phase::Completed, message) => output::line(printable(format!("Completed: {message}"))),
            (_, message) => bail!(
                "{title} has failed: {message}; see `kubectl describe -n {namespace} {title}`"
            ),
        }
        Ok(())
    }
}

/// Applies an operation that has a name, or creates one that has a `generateName`.
async fn submit<K: Operation>(api: &Api<K>, operation: &K) -> Result<K> {
    let stored = match &operation.meta().name {
        Some(name) => api.apply(name, operation).await,
        None => api.create(operation).await,
    };
    let kind = K::kind(&());
    if let Err(ApiError::Refused(refusal)) = &stored
        && refusal.code == 404
        && !refusal.message.starts_with("namespaces ")
    {
        bail!("this cluster does not serve {kind}; run `fedhub install`, or check --context");
    }
    stored.during(format!("create the {kind}"))
}

/// Prints each subject's state whenever that changes, and returns how the operation ended.
async fn follow<K: Operation>(api: &Api<K>, stored: &K, title: &str) -> Result<(Phase, String)> {
    let mut states = api.watch(&stored.name_any());
    let mut deadline = Some(Instant::now() + PICKED_UP_WITHIN);
    let mut said = BTreeMap::new();
    loop {
        let state = match deadline {
            Some(deadline) => timeout_at(deadline, states.next()).await,
            None => Ok(states.next().await),
        };
        let operation = match state {
            Ok(Some(Ok(Some(operation)))) if operation.uid() == stored.uid() => operation,
            // The operation goes on whether or not it can be watched.
            Ok(Some(Err(_))) => continue,
            Ok(_) => {
                bail!("{title} has been deleted; the steps that it had finished are not undone")
            }
            Err(_) => bail!(
                "no hub has taken up {title}; it stays on the hub and can still start, so check \
                 that the hub runs with this operation switched on"
            ),
        };
        let Some((phase, message)) = reported(&operation) else {
            continue;
        };
        deadline = None;
        for (subject, text) in operation.progress() {
            let line = printable(format!("{subject}: {text}"));
            if said.insert(subject, text.clone()) != Some(text) {
                output::line(line);
            }
        }
        if matches!(phase, Phase::Completed | Phase::Failed) {
            return Ok((phase, message));
        }
    }
}

/// What the hub says of the present generation, once it says anything.
fn reported(operation: &impl Operation) -> Option<(Phase, String)> {
    let (phase, generation, conditions) = operation.summary()?;
    let ready = conditions.iter().find(|it| it.type_ == READY)?;
    let is_current = Some(generation) == operation.meta().generation;
    is_current.then(|| (phase, ready.message.clone().unwrap_or_default()))
}
