//! The event loop: take in what has happened, look at what it affects, start what is due.

mod braking;
mod cluster_status;
mod clusters;
mod config;
mod deployables;
mod dispatch;
mod history;
mod leadership;
mod outlook;
mod owner;
mod pacing;
mod preferences;
mod propagate;
mod questions;
mod source_secrets;
mod surveys;
mod tokens;
mod types;
mod waking;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use fedhub_fleet::{Client, Fleet, PluginPolicy, WatchEvent};
use fedhub_plan::{Kind, Name, ObjectKey, Outages};
use fedhub_view::{Change, Meta, View, kinds};
use futures::StreamExt;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(crate) use self::leadership::Leadership;
pub(crate) use self::outlook::Publisher;
use self::owner::Owner;
use crate::Error;
use crate::confirm::Confirmer;
use crate::feed::{self, FeedId, Feeds};
use crate::http::Question;
use crate::inbox::{Event, Inbox};
use crate::ledger::Ledger;
use crate::metrics::Metrics;
use crate::notice::{Notice, Notices};
use crate::queue::Priority;
use crate::report::{HubWrite, Reporter, Written};
use crate::source::Claims;
use crate::timers::Timers;

/// Events taken in before planning, so that an object hit many times is planned once.
const BATCH: usize = 4096;
/// How long requests under way may take to end after the order to stop.
const LAST_REQUESTS: Duration = Duration::from_millis(500);

pub(crate) struct Engine {
    hub: Client,
    plugins: PluginPolicy,
    leadership: Leadership,
    metrics: Metrics,
    outlook: Publisher,
    inbox: Inbox,
    timers: Timers,
    /// The hub objects to look at next.
    dirty: Dirty,
    /// Whether some list of the hub's objects has yet to arrive, and those that wait for it.
    is_loading: bool,
    postponed: BTreeSet<ObjectKey>,
    /// The objects whose choice of clusters waits for their capacity to be measured.
    choosers: BTreeSet<ObjectKey>,

    feeds: Feeds,
    view: View,
    config: config::ConfigState,
    types: types::TypeStates,
    deployables: deployables::Deployables,

    fleet: Fleet,
    clusters: HashMap<Name, clusters::ClusterState>,
    outages: Outages,
    ledger: Ledger,

    braking: braking::Braking,
    owners: HashMap<ObjectKey, Owner>,
    claims: Claims,
    confirmer: Confirmer,
    reporter: Reporter,
    pacer: pacing::Pacer,
    notices: Notices,
}

#[derive(Default)]
struct Dirty(BTreeMap<ObjectKey, Priority>);

impl Dirty {
    fn mark(&mut self, key: &ObjectKey, priority: Priority) {
        let marked = self.0.entry(key.clone()).or_insert(priority);
        *marked = priority.max(*marked);
    }

    fn mark_all<'a>(&mut self, keys: impl IntoIterator<Item = &'a ObjectKey>, priority: Priority) {
        keys.into_iter().for_each(|key| self.mark(key, priority));
    }
}

impl Engine {
    pub fn new(
        hub: Client,
        namespace: &str,
        plugins: PluginPolicy,
        leadership: Leadership,
        outlook: Publisher,
        removal_limit: usize,
        serves_deployables: bool,
    ) -> Self {
        let mut deployables = deployables::Deployables::default();
        deployables.is_served = serves_deployables;
        Self {
            notices: Notices::start(hub.clone()),
            hub,
            plugins,
            leadership,
            outlook,
            metrics: Metrics::new(),
            inbox: Inbox::default(),
            timers: Timers::default(),
            dirty: Dirty::default(),
            is_loading: true,
            postponed: BTreeSet::new(),
            choosers: BTreeSet::new(),
            outages: Outages::default(),
            braking: braking::Braking::new(removal_limit),
            feeds: Feeds::default(),
            view: View::new(namespace),
            config: config::ConfigState::default(),
            types: types::TypeStates::default(),
            deployables,
            fleet: Fleet::default(),
            clusters: HashMap::new(),
            ledger: Ledger::default(),
            owners: HashMap::new(),
            claims: Claims::default(),
            confirmer: Confirmer::default(),
            reporter: Reporter::default(),
            pacer: pacing::Pacer::default(),
        }
    }

    pub async fn run(
        mut self,
        mut questions: mpsc::Receiver<Question>,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        let questions = futures::stream::poll_fn(move |cx| questions.poll_recv(cx));
        let _questions = self.inbox.subscribe(questions.map(Event::Asked));
        let terms = self.leadership.mandate.changes();
        let _terms = self.inbox.subscribe(terms.map(|()| Event::Mandate));
        self.watch_kubefed();
        self.watch_configuration();
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                event = self.inbox.next() => self.handle(event)?,
                () = self.timers.elapsed() => {}
                () = self.leadership.kubefed_lapsed() => {}
            }
            for _ in 1..BATCH {
                match self.inbox.next_if_ready() {
                    Some(event) => self.handle(event)?,
                    None => break,
                }
            }
            self.advance();
        }
        tracing::info!("stopping");
        self.leadership.mandate.set_yielding(true);
        self.inbox.drain(LAST_REQUESTS).await;
        Ok(())
    }

    fn handle(&mut self, event: Event) -> Result<(), Error> {
        match event {
            Event::Hub(id, event) => self.on_hub_event(&id, event),
            Event::Member {
                cluster,
                resource,
                event,
            } => self.on_member_event(&cluster, &resource, event),
            Event::Pods(cluster, workload, event) => self.on_pod_event(&cluster, &workload, event),
            Event::Sighted(lookout, event) => self.on_sighted(lookout, event),
            Event::Surveyed(cluster, found) => self.on_surveyed(&cluster, found),
            Event::Health(cluster, health) => self.on_health(&cluster, health),
            Event::Executed(finished) => self.on_executed(*finished),
            Event::Written(written) => self.on_written(*written),
            Event::Confirmed(confirmations) => self.on_confirmed(confirmations),
            Event::NamespaceUid(uid) => self.on_namespace_uid(uid),
            Event::Renewed(cluster, granted) => self.on_renewed(&cluster, granted),
            Event::Mandate => {}
            Event::Asked(question) => self.answer(question),
            Event::Crashed(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Requests start only once every plan is up to date, so none can be one that a pause, or
    /// any other change already seen, has called off.
    fn advance(&mut self) {
        let now = Instant::now();
        while let Some(key) = self.timers.pop_due(now) {
            self.dirty.mark(&key, Priority::Bulk);
        }
        self.follow_mandate(now);
        self.log_readiness();
        self.publish_outlook();
        if !self.sees_configuration() {
            return;
        }
        self.note_loading();
        self.review_brake_if_idle();
        while !self.dirty.0.is_empty() {
            // Namespaces go first, since what is in them waits on their plans.
            let namespaces = (self.view.namespace_type()).map(|found| &found.federated.resource);
            let (first, rest): (Vec<_>, Vec<_>) = std::mem::take(&mut self.dirty.0)
                .into_iter()
                .partition(|(key, _)| Some(&key.resource) == namespaces);
            for (key, priority) in first.into_iter().chain(rest) {
                self.reconcile(&key, priority, now);
            }
            self.review_brake_if_idle();
        }
        if self.leadership.acting {
            self.dispatch_to_members(now);
            self.confirmer.dispatch(&self.hub, &mut self.inbox);
            self.reporter.dispatch(&self.hub, &mut self.inbox);
        }
    }

    fn review_brake_if_idle(&mut self) {
        if self.dirty.0.is_empty() {
            self.review_brake();
        }
    }

    fn note_loading(&mut self) {
        self.is_loading = self.feeds.is_loading();
        if !self.is_loading {
            (self.dirty).mark_all(&std::mem::take(&mut self.postponed), Priority::Bulk);
        }
    }

    fn reconcile(&mut self, key: &ObjectKey, priority: Priority, now: Instant) {
        self.timers.cancel(key);
        self.read_sources_for(key);
        self.read_history_for(key);
        if is(key, &kinds::DEPLOYABLE) {
            self.lay_out(key);
        }
        if !self.leadership.acting {
            // A standby only keeps its sight of the members, for which it must know what is whose.
            return self.sync_claims(key);
        }
        let write = if is(key, &kinds::CONFIG) {
            self.reconcile_identity()
        } else if is(key, &kinds::TYPE_CONFIG) {
            self.reconcile_type_config(&key.name)
        } else if is(key, &kinds::CLUSTER) {
            self.renew_token(key, now);
            self.survey_routinely(&key.name, now);
            self.reconcile_cluster(key, now)
        } else if is(key, &kinds::PREFERENCE) {
            self.reconcile_preference(key)
        } else {
            self.propagate(key, priority, now)
        };
        self.submit(key, write, priority, now);
    }

    fn submit(&mut self, key: &ObjectKey, write: Option<HubWrite>, rank: Priority, now: Instant) {
        if let Some(retry_at) = self.reporter.submit(key, write, rank, now) {
            self.timers.wake(key, retry_at);
        }
    }

    fn on_hub_event(&mut self, id: &FeedId, event: WatchEvent) {
        let update = self.feeds.apply(id, event, &mut self.view);
        if leadership::is_lock_feed(id) {
            return self.on_lock_event();
        }
        self.dirty.mark_all(&update.lapsed, Priority::Bulk);
        if update.state_changed {
            self.on_feed_state(id);
        }
        for change in update.changes {
            self.on_change(&change, Priority::Fresh);
        }
    }

    fn on_change(&mut self, Change { key, edited }: &Change, priority: Priority) {
        if self.view.federated_type(&key.resource).is_some() {
            return self.on_object_change(key, *edited, priority);
        }
        if deployables::is_hybrid(&key.resource) {
            return self.on_hybrid_change(key, *edited, priority);
        }
        if is(key, &kinds::PREFERENCE) {
            return self.on_preference_change(key, *edited, priority);
        }
        match self.view.owner_of_revision(key) {
            Some(owner) => return self.dirty.mark(owner, priority),
            None if is(key, &kinds::REVISION) => return,
            None => {}
        }
        if is(key, &kinds::SOURCE) {
            return (self.view.readers_of(key))
                .for_each(|reader| self.dirty.mark(&reader, priority));
        }
        // A list is under way, and everything is looked at when it ends.
        if !self.sees_configuration() {
            return;
        }
        if is(key, &kinds::SECRET) {
            self.on_secret_change(&key.name);
        } else if is(key, &kinds::CRD) {
            self.sync_types();
        } else if is(key, &kinds::NAMESPACE) {
            let found = self.view.federated_namespace(&key.name);
            (self.dirty).mark_all(&found.map(|object| object.key()), priority);
        } else if is(key, &kinds::CLUSTER) {
            if *edited {
                self.sync_cluster(&key.name);
            }
        } else {
            self.dirty.mark(key, priority);
            match (edited, is(key, &kinds::CONFIG)) {
                (true, true) => self.sync_configuration(),
                (true, false) => self.sync_types(),
                (false, _) => {}
            }
        }
    }

    fn on_written(&mut self, mut written: Written) {
        self.reporter.finish(&written, Instant::now());
        let key = &written.key;
        self.dirty.mark(key, written.priority);
        if let Some(revision) = &written.write.revision {
            return self.on_revision_written(revision, &written);
        }
        // The answer about an object that has since gone must not bring it back.
        let (Ok(answer), Some(known)) = (&written.answer, self.view.meta(key)) else {
            return;
        };
        // The write that lets a deletion through is never stored, so it keeps the old version.
        let is_last = Meta::of(answer.get().as_bytes())
            .is_ok_and(|answered| answered.resource_version == known.resource_version);
        if let Some(change) = feed::store(&mut self.view, &key.resource, answer, is_last) {
            self.on_change(&change, written.priority);
        }
        let notices = std::mem::take(&mut written.write.notices);
        if let Some(owner) = self.owners.get_mut(key)
            && let Some(Ok(status)) = written.write.take_status().map(serde_json::from_value)
        {
            // For a moment after a CRD's upgrade the server still prunes by the old one. What it
            // dropped then has to be written again, not taken as stored.
            let was_pruned = (self.view.object(key))
                .and_then(|object| object.status.conditions.first())
                .is_some_and(|condition| condition.message.is_none());
            if !was_pruned || self.types.is_pruned(&key.resource) != Some(false) {
                self.view.remember_status(key, answer, status);
            }
            owner.reported(&notices, Instant::now());
        }
        notices.iter().for_each(|notice| self.publish(key, notice));
    }

    /// Records an event on a federated object, a Deployable or a KubeFedCluster.
    fn publish(&self, key: &ObjectKey, notice: &Notice) {
        let federated = self.view.federated_type(&key.resource);
        let other = if is(key, &kinds::DEPLOYABLE) {
            &*kinds::DEPLOYABLE
        } else {
            &*kinds::CLUSTER
        };
        let kind = federated.map_or(other, |found| &found.federated);
        if let Some(meta) = self.view.meta(key) {
            self.notices.publish(kind, meta, notice);
        }
    }
}

fn is(key: &ObjectKey, kind: &Kind) -> bool {
    key.resource == kind.resource
}
