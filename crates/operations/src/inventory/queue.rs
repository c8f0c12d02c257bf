//! What a controller has yet to look at.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use fedhub_client::Backoff;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::supervise::{Task, spawn};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(120));

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Work {
    /// A list has arrived, so any name may have changed.
    Everything,
    Name(String),
}

/// First in, first out, with nothing waiting twice.
pub(super) struct Queue {
    sender: UnboundedSender<Work>,
    arrivals: UnboundedReceiver<Work>,
    order: VecDeque<Work>,
    waiting: BTreeSet<Work>,
    /// For each name that has failed, how often in a row, and the timer that brings it back.
    retries: BTreeMap<String, (u32, Task)>,
}

impl Queue {
    pub fn new() -> Self {
        let (sender, arrivals) = unbounded_channel();
        Self {
            sender,
            arrivals,
            order: VecDeque::new(),
            waiting: BTreeSet::new(),
            retries: BTreeMap::new(),
        }
    }

    pub fn sender(&self) -> UnboundedSender<Work> {
        self.sender.clone()
    }

    pub fn add_names(&mut self, names: Vec<String>) {
        for name in names {
            self.add(Work::Name(name));
        }
    }

    /// Loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Work {
        // Most names need no request, and a large fleet's would otherwise keep the thread.
        tokio::task::yield_now().await;
        loop {
            while let Ok(work) = self.arrivals.try_recv() {
                self.add(work);
            }
            if let Some(work) = self.order.pop_front() {
                self.waiting.remove(&work);
                return work;
            }
            if let Some(work) = self.arrivals.recv().await {
                self.add(work);
            }
        }
    }

    /// Brings a name back later, unless its turn has succeeded.
    pub fn finish(&mut self, name: String, has_succeeded: bool) {
        let failures = self.retries.remove(&name).map_or(0, |(count, _)| count);
        if has_succeeded {
            return;
        }
        let (sender, work) = (self.sender(), Work::Name(name.clone()));
        let timer = spawn(async move {
            tokio::time::sleep(BACKOFF.after(failures)).await;
            let _ = sender.send(work);
        });
        self.retries
            .insert(name, (failures.saturating_add(1), timer));
    }

    fn add(&mut self, work: Work) {
        if self.waiting.insert(work.clone()) {
            self.order.push_back(work);
        }
    }
}
