//! Everything that can wake the engine, as one stream.

use std::collections::BTreeSet;
use std::time::Duration;

use fedhub_client::{ApiError, Health, WatchEvent};

use fedhub_core::{Lookup, Name, Nodes, ObjectKey, WatchKey};
use futures::stream::{self, BoxStream, FuturesUnordered, SelectAll};
use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::mpsc;
use tokio::task::JoinError;
use tokio_util::task::TaskTracker;

use crate::confirm::Confirmation;
use crate::execute::{Finished, Job};
use crate::http::Question;
use crate::informer::InformerId;
use crate::renewal::Renewed;
use crate::report::Written;
use crate::subscription::Subscription;

pub(crate) enum Message {
    /// From a watch on the hub.
    Hub(InformerId, WatchEvent),
    /// From a watch on a member.
    Member {
        cluster: Name,
        resource: Name,
        event: WatchEvent,
    },
    /// From the watch on a workload's Pods in a member.
    Pods(Name, ObjectKey, WatchEvent),
    /// A member has been asked about a type.
    Answered {
        cluster: Name,
        resource: Name,
        lookup: Lookup,
        names: Option<BTreeSet<String>>,
    },
    Health(Name, Health),
    /// From a watch that a source asked for.
    Source(WatchKey, WatchEvent),
    /// A member's free capacity has been measured.
    Surveyed(Name, Result<Box<Nodes>, ApiError>),
    /// Members have said what the Pods of this preference's workload use.
    Measured(ObjectKey, fedhub_core::Readings),
    /// A request to a member has ended.
    Executed(Box<Finished>),
    /// A write to the hub has ended.
    Written(Box<Written>),
    /// A write to the status of a selected object has ended.
    Mirrored(Box<Written>),
    Confirmed(Vec<Confirmation>),
    /// The UID of the system namespace, from which a new hub takes its identity.
    NamespaceUid(Result<Name, ApiError>),
    /// Whether the hub has propagated objects, for the new KubeFedConfig with this UID.
    ObjectsFound(Name, Result<bool, ApiError>),
    /// A member's token has been renewed, for this long.
    Renewed(Name, Result<Renewed, ApiError>),
    /// The right to write has been gained, extended or lost.
    LeaderFence,
    Asked(Question),
    Crashed(JoinError),
}

/// Streams are pulled, so a busy engine slows its watches rather than buffering them.
pub(crate) struct Inbox {
    streams: SelectAll<BoxStream<'static, Message>>,
    /// These come first, so that a write's event finds its answer there and need not be judged.
    /// Only the engine starts requests, so they cannot keep the streams waiting for long.
    answers: mpsc::UnboundedReceiver<Box<Finished>>,
    answer_sender: mpsc::UnboundedSender<Box<Finished>>,
    tasks: TaskTracker,
}

impl Default for Inbox {
    fn default() -> Self {
        let (answer_sender, answers) = mpsc::unbounded_channel();
        Self {
            streams: SelectAll::new(),
            answers,
            answer_sender,
            tasks: TaskTracker::new(),
        }
    }
}

impl Inbox {
    pub fn subscribe(
        &mut self,
        events: impl Stream<Item = Message> + Send + 'static,
    ) -> Subscription {
        let (events, handle) = stream::abortable(events);
        self.streams.push(events.boxed());
        Subscription(handle)
    }

    pub fn spawn(&mut self, task: impl Future<Output = Message> + Send + 'static) {
        let ended = self.tasks.spawn(task);
        let event = ended.map(|ended| ended.unwrap_or_else(Message::Crashed));
        self.streams.push(event.into_stream().boxed());
    }

    /// Runs one member's jobs in one task, so that their requests reach its connection together.
    pub fn execute(&mut self, jobs: Vec<Job>) {
        if jobs.is_empty() {
            return;
        }
        let answers = self.answer_sender.clone();
        let ended = self.tasks.spawn(async move {
            let mut running = FuturesUnordered::from_iter(jobs.into_iter().map(Job::run));
            while let Some(finished) = running.next().await {
                // It fails only once the engine has stopped.
                let _ = answers.send(Box::new(finished));
            }
        });
        let crash = ended.map(|ended| stream::iter(ended.err().map(Message::Crashed)));
        self.streams.push(crash.flatten_stream().boxed());
    }

    pub async fn next(&mut self) -> Message {
        tokio::select! {
            biased;
            Some(finished) = self.answers.recv() => Message::Executed(finished),
            Some(event) = self.streams.next() => event,
        }
    }

    pub fn next_if_ready(&mut self) -> Option<Message> {
        match self.answers.try_recv() {
            Ok(finished) => Some(Message::Executed(finished)),
            Err(_) => self.streams.next().now_or_never()?,
        }
    }

    /// Lets the requests under way end, for at most `limit`.
    pub async fn drain(&mut self, limit: Duration) {
        self.tasks.close();
        let _ = tokio::time::timeout(limit, self.tasks.wait()).await;
    }
}
