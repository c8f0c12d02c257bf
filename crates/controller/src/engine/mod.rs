//! The event loop: take in what has happened, look at what it affects, start what is due.

mod agents;
mod autoscaling;
mod braking;
mod changes;
mod cluster_status;
mod clusters;
mod config;

mod discovery;
mod dispatch;
mod fleet_snapshot;
mod history;
mod identities;
mod leadership;
mod member_changes;
mod member_watches;
mod mirroring;
mod new_config;
mod owner;

mod planning;
mod preferences;
mod propagate;
mod questions;
mod reads;
mod selections;
mod source_secrets;
mod source_watches;

mod surveys;
mod tokens;
mod tombstones;
mod types;

mod writing;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use fedhub_client::{Client, MemberClients, PluginPolicy};
use fedhub_core::{Kind, Name, ObjectKey, Outages, View, kinds, other_source_kinds};
use fedhub_tunnel::Tunnels;
use futures::StreamExt;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::fleet_snapshot::Publisher;
use self::owner::Owner;
use crate::confirm::Confirmer;
use crate::event::EventRecorder;
use crate::http::Question;
use crate::inbox::{Inbox, Message};
use crate::informer::{InformerId, InformerState, Informers};
use crate::members::Members;
use crate::metrics::Metrics;
use crate::owners::OwnerIndex;
use crate::queue::Priority;
use crate::reconcile_queue::{ReconcileQueue, Topic};
use crate::report::Reporter;

use crate::{Error, Options, Placements};

pub(crate) use self::leadership::Leadership;

/// How long requests under way may take to end after the order to stop.
const LAST_REQUESTS: Duration = Duration::from_millis(500);
/// How often the statuses that other objects' plans have read are made small again.
const SHRINK_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Engine {
    hub: Client,
    plugins: PluginPolicy,
    leadership: Leadership,
    metrics: Metrics,
    snapshot: Publisher,
    inbox: Inbox,
    queue: ReconcileQueue,
    work_clock: planning::WorkClock,
    verifies_skips: bool,
    shrinks_statuses_at: Instant,

    /// Whether some list of the hub's objects has yet to arrive.
    is_loading: bool,
    /// Why some of the hub's objects that have copies cannot be listed.
    list_failure: Option<String>,
    informers: Informers,
    view: View,
    /// The objects in the view that the API server no longer has.
    tombstones: HashMap<ObjectKey, serde_json::Value>,
    config: config::ConfigState,
    types: types::TypeStates,
    /// The kinds that are served as sources, beside the federated types.
    other_sources: Vec<&'static Kind>,
    source_watches: source_watches::SourceWatches,
    bursts: selections::Bursts,
    mirroring: mirroring::Mirroring,

    fleet: MemberClients,
    tunnels: Option<Arc<Tunnels>>,
    clusters: BTreeMap<Name, clusters::ClusterState>,
    /// The members that lead to each cluster.
    names_by_uid: HashMap<String, Vec<Name>>,
    large_fleet: usize,
    /// Whether there are more members than the hub is known to serve.
    is_beyond_tests: bool,
    outages: Outages,
    members: Members,

    autoscaling: autoscaling::Rounds,
    braking: braking::Braking,
    owners: HashMap<ObjectKey, Box<Owner>>,
    owner_index: OwnerIndex,
    confirmer: Confirmer,
    reporter: Reporter,

    events: EventRecorder,
}

impl Engine {
    pub fn new(
        hub: Client,
        leadership: Leadership,
        tunnels: Option<Arc<Tunnels>>,
        placements: Placements,
        options: &Options,
    ) -> Self {
        Self {
            events: EventRecorder::start(hub.clone()),
            hub,
            plugins: options.plugins.clone(),
            leadership,
            snapshot: Publisher::new(options.snapshot.clone(), placements),
            work_clock: planning::WorkClock::new(options.plan_time),
            verifies_skips: options.verifies_skips,
            shrinks_statuses_at: Instant::now(),
            metrics: Metrics::new(),
            inbox: Inbox::default(),
            queue: ReconcileQueue::default(),

            is_loading: true,
            list_failure: None,

            outages: Outages::default(),
            autoscaling: autoscaling::Rounds::new(options.autoscale_period),
            braking: braking::Braking::new(options.removal_limit),
            informers: Informers::default(),
            view: View::watched(&options.namespace),
            tombstones: HashMap::new(),
            config: config::ConfigState::default(),
            types: types::TypeStates::default(),
            other_sources: other_source_kinds()
                .into_iter()
                .filter(|kind| options.deployables || **kind != *kinds::DEPLOYABLE)
                .collect(),
            source_watches: source_watches::SourceWatches::default(),
            bursts: selections::Bursts::new(),
            mirroring: mirroring::Mirroring::default(),
            fleet: MemberClients::new(options.network.clone()),
            tunnels,
            clusters: BTreeMap::new(),
            names_by_uid: HashMap::new(),
            large_fleet: options.large_fleet,
            is_beyond_tests: false,
            members: Members::new(options.most_new_requests),
            owners: HashMap::new(),
            owner_index: OwnerIndex::default(),
            confirmer: Confirmer::default(),
            reporter: Reporter::default(),
        }
    }

    pub async fn run(
        mut self,
        mut questions: mpsc::Receiver<Question>,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        let questions = futures::stream::poll_fn(move |cx| questions.poll_recv(cx));
        let _questions = self.inbox.subscribe(questions.map(Message::Asked));
        let lease_states = self.leadership.fence.changes();
        let _lease_states = self
            .inbox
            .subscribe(lease_states.map(|()| Message::LeaderFence));
        self.watch_kubefed();
        self.watch_configuration();
        let mut opens_at = None;
        loop {
            // A leader that is cut off from the Lease has to let its agents go to the next.
            let holds_tunnels = self.tunnels.is_some() && self.leadership.acting;
            let alarms = [
                self.leadership.fence.deadline().filter(|_| holds_tunnels),
                self.queue.next_due(self.sees_configuration()),
                self.leadership.kubefed_until,
                self.snapshot_due_at(),
                self.members.lists.next_at(),
                opens_at,
            ];
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                event = self.inbox.next() => self.handle(event)?,
                () = first_of(alarms) => {}
            }
            let events_are_waiting = self.handle_batch()?;
            opens_at = self.advance(events_are_waiting);
            (self.members.lists).start(events_are_waiting, Instant::now());
            self.work_clock.catch_up().await;
        }
        tracing::info!("stopping");
        self.leadership.fence.set_yielding(true);
        self.inbox.drain(LAST_REQUESTS).await;
        Ok(())
    }

    /// Takes in events before planning, so that an object hit many times is planned once. Returns
    /// whether some may be left.
    fn handle_batch(&mut self) -> Result<bool, Error> {
        let until = Instant::now() + self.slice();
        while let Some(event) = self.inbox.next_if_ready() {
            self.handle(event)?;
            if Instant::now() >= until {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn handle(&mut self, event: Message) -> Result<(), Error> {
        match event {
            Message::Hub(id, event) => self.on_hub_event(&id, event),
            Message::Member {
                cluster,
                resource,
                event,
            } => self.on_member_event(&cluster, &resource, event),
            Message::Pods(cluster, workload, event) => {
                self.on_pod_event(&cluster, &workload, event)
            }
            Message::Answered {
                cluster,
                resource,
                lookup,
                names,
            } => self.on_answer(&cluster, &resource, lookup, names),
            Message::Source(watch_key, event) => self.on_source_event(watch_key, event),
            Message::Surveyed(cluster, found) => self.on_surveyed(&cluster, found),
            Message::Health(cluster, health) => self.on_health(&cluster, health),
            Message::Measured(preference, readings) => self.on_measured(&preference, &readings),
            Message::Executed(finished) => self.on_executed(*finished),
            Message::Written(written) => self.on_written(*written),
            Message::Mirrored(written) => self.on_mirrored(&written),
            Message::Confirmed(confirmations) => self.on_confirmed(confirmations),
            Message::NamespaceUid(uid) => self.on_namespace_uid(uid),
            Message::ObjectsFound(config, found) => self.on_objects_found(config, found),
            Message::Renewed(cluster, granted) => self.on_renewed(&cluster, granted),
            Message::LeaderFence => {}
            Message::Asked(question) => self.answer(question),
            Message::Crashed(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Plans, and then starts requests. Returns when more may start unprompted.
    fn advance(&mut self, events_are_waiting: bool) -> Option<Instant> {
        let now = Instant::now();
        self.queue.add_due(now);
        self.follow_fence(now);
        self.log_readiness();
        self.publish_snapshot(now);
        if now >= self.shrinks_statuses_at {
            self.view.shrink_statuses();
            self.shrinks_statuses_at = now + SHRINK_INTERVAL;
        }
        if !self.sees_configuration() {
            return None;
        }
        self.note_loading();
        self.plan_due(events_are_waiting);
        if !self.leadership.acting {
            return None;
        }
        let now = Instant::now();
        let members_open_at = self.dispatch_to_members(now);
        if let Some(reads) = self.confirmer.next_batch(&self.hub) {
            self.inbox.spawn(async { Message::Confirmed(reads.await) });
        }
        let hub_opens_at = self.dispatch_to_hub(now);
        let mirror_opens_at = self.dispatch_mirrored(now);
        [members_open_at, hub_opens_at, mirror_opens_at]
            .into_iter()
            .flatten()
            .min()
    }

    fn note_loading(&mut self) {
        let was_loading = std::mem::replace(&mut self.is_loading, self.informers.is_loading());
        let mut failures = self
            .view
            .source_kinds()
            .filter_map(|kind| self.informers.failure(&InformerId::all(kind)));
        let failure = failures.next().map(str::to_owned);
        drop(failures);
        if std::mem::replace(&mut self.list_failure, failure) != self.list_failure {
            self.queue.notify(Topic::Brake, Priority::Bulk);
        }
        let is_awaited = |kind: &&Kind| {
            let id = InformerId::all(kind);
            self.informers.has(&id) && *self.informers.state(&id) == InformerState::Loading
        };
        let inputs = [&*kinds::APPLICATION_CONTENT, &kinds::APPLICATION_REVISION];
        let lacks_sources = self.other_sources.iter().chain(&inputs).any(is_awaited);
        let lacked_sources = std::mem::replace(&mut self.view.lacks_sources, lacks_sources);
        if (was_loading && !self.is_loading) || (lacked_sources && !lacks_sources) {
            self.queue.notify(Topic::AllLists, Priority::Bulk);
            self.move_edits_ahead();
        }
    }
}

fn is(key: &ObjectKey, kind: &Kind) -> bool {
    key.resource == kind.resource
}

/// Returns at the first of `times`; never, if there is none.
async fn first_of(times: impl IntoIterator<Item = Option<Instant>>) {
    match times.into_iter().flatten().min() {
        Some(at) => tokio::time::sleep_until(at).await,
        None => std::future::pending().await,
    }
}
