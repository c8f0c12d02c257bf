//! The life of an operation that runs once: its finalizer, its status and the record that it has
//! finished.
//!
//! A step acts only on what the stored status says, and changes that status by at most one
//! transition, which is stored before the next step. So any step may be the last.

mod record;

use std::sync::Arc;
use std::time::Duration;

use fedhub_api::GoDuration;
use fedhub_api::federated::{Condition, READY, RECONCILING, STALLED};
use fedhub_api::operations::{FINISHED_ANNOTATION, OPERATION_FINALIZER, Phase};
use fedhub_fleet::ApiError;
use fedhub_hub::Outlook;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::{Instant, sleep};

pub(crate) use self::record::has_finished;
use self::record::{is_concluded, record_of, record_text};
use crate::Sight;
use crate::api::{self, Object};
use crate::bells::Bells;
use crate::mirror::{Mirror, Objects};
use crate::report::{Event, Saying};
use crate::supervise::supervise;

/// How often a step is repeated when nothing rings: for deadlines, and for refused evictions.
const TICK: Duration = Duration::from_secs(2);
/// The least time between steps that change nothing, however often a bell rings.
const REST: Duration = Duration::from_millis(50);

/// A kind whose objects each run once.
pub(crate) trait Operation: Send + Sized + 'static {
    type Object: Object;
    type Status: Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync;

    fn spec(object: &Self::Object) -> &impl Serialize;
    fn status(object: &Self::Object) -> Option<&Self::Status>;
    fn summary(status: &mut Self::Status) -> Summary<'_>;

    /// Whether a finished one has left something for its deletion to put right.
    fn has_leftovers(status: &Self::Status) -> bool;

    /// Prepares the status of a finished one whose spec has been edited.
    fn reopen(status: &mut Self::Status);

    fn step(&mut self, turn: &mut Turn<'_, Self>) -> impl Future<Output = Verdict> + Send;

    /// Takes back what is half done, or says what that is waiting for.
    fn abandon(
        &mut self,
        turn: &mut Turn<'_, Self>,
    ) -> impl Future<Output = Result<(), String>> + Send;
}

/// The part of a status that all operations have.
pub(crate) struct Summary<'a> {
    pub phase: &'a mut Option<Phase>,
    pub observed_generation: &'a mut Option<i64>,
    pub conditions: &'a mut Vec<Condition>,
}

/// What one step works with.
pub(crate) struct Turn<'a, O: Operation> {
    pub outlook: &'a Outlook,
    pub object: &'a O::Object,
    /// All objects of the kind, as they were before this step.
    pub peers: &'a Objects<O::Object>,
    pub status: O::Status,
    pub bells: &'a mut Bells,
    /// To be published once the status is stored.
    pub events: Vec<Event>,
}

/// Where a step leaves the operation.
pub(crate) enum Verdict {
    /// In this phase, with a reason and a message.
    Is(Phase, &'static str, String),
    /// Where it was.
    Unchanged,
}

/// Whether more than `timeout` has passed. A stored time is up to a second early.
pub(crate) fn is_overdue(since: &Time, timeout: GoDuration) -> bool {
    let passed = Duration::try_from(Timestamp::now().duration_since(since.0));
    passed.is_ok_and(|passed| passed >= timeout.get().saturating_add(Duration::from_secs(1)))
}

/// How long something has been in doubt, for waits that have no place in a status.
#[derive(Default)]
pub(crate) struct Patience(Option<Instant>);

impl Patience {
    pub fn has_run_out(&mut self, timeout: GoDuration) -> bool {
        self.0.get_or_insert_with(Instant::now).elapsed() >= timeout.get()
    }

    pub fn renew(&mut self) {
        self.0 = None;
    }
}

fn needs_work<O: Operation>(object: &O::Object) -> bool {
    let meta = object.meta();
    let is_guarded = api::has_finalizer(meta, OPERATION_FINALIZER);
    let is_settled = || {
        is_concluded::<O>(object)
            && record_of::<O>(object).is_some()
            && has_finished::<O>(object)
            && is_guarded == O::status(object).is_some_and(O::has_leftovers)
    };
    match meta.deletion_timestamp {
        Some(_) => is_guarded,
        None => !is_settled(),
    }
}

/// Drives every object of the kind, for ever.
pub(crate) async fn serve<O: Operation>(sight: Sight, new: impl Fn() -> O) {
    let errand = |object: &O::Object| needs_work::<O>(object).then_some(());
    let work = |object, mirror| drive(new(), object, sight.clone(), mirror);
    supervise(&sight, errand, work).await;
}

async fn drive<O: Operation>(
    mut operation: O,
    first: Arc<O::Object>,
    mut sight: Sight,
    mut mirror: Mirror<O::Object>,
) {
    let (mut bells, mut complaint) = (Bells::default(), None);
    loop {
        let outlook = sight.borrow_and_update().clone();
        let peers = mirror.borrow_and_update().clone();
        let stepped = advance(&mut operation, &outlook, &first, &peers, &mut bells).await;
        bells.end_step();
        match stepped {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) if error.is_conflict() || error == ApiError::Withheld => {}
            Err(error) => {
                if complaint.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::warn!(%error, object = first.title(), "cannot read or write an operation");
                }
            }
        }
        sleep(REST).await;
        tokio::select! {
            Ok(()) = sight.changed() => {}
            Ok(()) = mirror.changed() => {}
            () = bells.rung() => {}
            () = sleep(TICK) => {}
        }
    }
}

/// Takes one step, and says whether the next can follow at once.
async fn advance<O: Operation>(
    operation: &mut O,
    outlook: &Outlook,
    first: &O::Object,
    peers: &Objects<O::Object>,
    bells: &mut Bells,
) -> Result<bool, ApiError> {
    let hub = &outlook.hub;
    let object = api::get::<O::Object>(hub, &first.path()).await?;
    let is_wanted = |it: &O::Object| it.meta().uid == first.meta().uid && needs_work::<O>(it);
    let Some(object) = object.filter(is_wanted) else {
        return Ok(false);
    };
    let meta = object.meta();
    let stored = O::status(&object).cloned().unwrap_or_default();
    let record = record_of::<O>(&object);
    let mut status = stored.clone();
    if let (Some(record), None) = (&record, *O::summary(&mut status).phase) {
        status = record.status.clone();
    }
    let phase = O::summary(&mut status).phase.unwrap_or_default();
    let events = Vec::new();
    let mut turn = Turn::<O> {
        outlook,
        object: &object,
        peers,
        status,
        bells,
        events,
    };
    let guard = |is_wanted| json!({"metadata": {"finalizers": api::finalizers(meta, OPERATION_FINALIZER, is_wanted)}});

    // `fedhub uninstall` pauses the hub and then takes the finalizers off.
    let is_frozen = !outlook.members.is_empty() && outlook.members.values().all(|it| it.paused);
    let needs_guard = phase == Phase::InProgress || O::has_leftovers(&turn.status);
    if is_frozen && needs_guard && !api::has_finalizer(meta, OPERATION_FINALIZER) {
        return Ok(false);
    }

    let verdict = if meta.deletion_timestamp.is_some() {
        match operation.abandon(&mut turn).await {
            Ok(()) => return api::amend(hub, &object, guard(false)).await.map(|()| false),
            Err(awaited) if awaited.is_empty() => Verdict::Unchanged,
            Err(awaited) => Verdict::Is(phase, "Deleting", awaited),
        }
    } else if has_finished::<O>(&object) && phase.is_final() {
        if is_concluded::<O>(&object) {
            let mut change = guard(O::has_leftovers(&turn.status));
            let record = record_text::<O>(&object, turn.status);
            change["metadata"]["annotations"] = json!({FINISHED_ANNOTATION: record});
            return api::amend(hub, &object, change).await.map(|()| false);
        }
        let summary = O::summary(&mut turn.status);
        *summary.observed_generation = meta.generation;
        (summary.conditions.iter_mut()).for_each(|it| it.observed_generation = meta.generation);
        Verdict::Unchanged
    } else if phase.is_final() {
        O::reopen(&mut turn.status);
        Verdict::Is(
            Phase::Pending,
            "Edited",
            "the spec has changed, so it runs again".to_owned(),
        )
    } else if record.is_some() {
        let change = json!({"metadata": {"annotations": {FINISHED_ANNOTATION: null}}});
        return api::amend(hub, &object, change).await.map(|()| true);
    } else if phase == Phase::InProgress && !api::has_finalizer(meta, OPERATION_FINALIZER) {
        return api::amend(hub, &object, guard(true)).await.map(|()| true);
    } else {
        operation.step(&mut turn).await
    };

    let Turn {
        mut status,
        mut events,
        ..
    } = turn;
    if let Verdict::Is(next, reason, message) = &verdict {
        let generation = meta.generation;
        describe(
            O::summary(&mut status),
            *next,
            Saying {
                reason,
                message,
                generation,
            },
        );
        events.extend(match next {
            _ if *next == phase => None,
            Phase::Completed => Some(Event::normal(reason, message)),
            Phase::Failed => Some(Event::warning(reason, message)),
            _ => None,
        });
    }
    if status == stored {
        return Ok(false);
    }
    api::set_status(hub, &object, &status).await?;
    events
        .into_iter()
        .for_each(|event| event.publish(hub, &object));
    // A server that does not keep all of a status must not make this spin.
    sleep(REST).await;
    Ok(true)
}

fn describe(summary: Summary<'_>, phase: Phase, saying: Saying<'_>) {
    let before = &*summary.conditions;
    let beside = match phase {
        Phase::Completed => None,
        Phase::Failed => Some(STALLED),
        _ => Some(RECONCILING),
    };
    let ready = saying.condition(READY, phase == Phase::Completed, before);
    let beside = beside.map(|type_| saying.condition(type_, true, before));
    *summary.conditions = [ready].into_iter().chain(beside).collect();
    *summary.phase = Some(phase);
    *summary.observed_generation = saying.generation;
}
