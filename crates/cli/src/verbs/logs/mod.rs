mod lines;
mod member;
mod options;
mod reading;

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use self::member::{LOOK_EVERY, Member};
use self::options::Options;
use crate::connection::Connection;
use crate::flags::namespace_name;
use crate::inspect::Asking;
use crate::inspect::target::{Live, Target};
use crate::live::follow::ObjectFilter;
use crate::live::reader::StatusReader;
use crate::members::Members;
use crate::output;
use crate::screen::Screen;
use crate::selecting::Subject;

/// How many pieces of text may wait for a slow reader, before the members have to.
const BACKLOG: usize = 16;
/// kubectl's default for a selector.
const TAIL_BY_LABEL: i64 = 10;

/// Print the logs of a workload's or an application's Pods, from all members at once
///
/// Each line begins with its cluster and Pod. If a member is down, it warns and goes on. Control
/// characters are taken out.
#[derive(clap::Args)]
pub struct Args {
    /// A Pod's name, or an object that has Pods, such as deployment/web, service/web or
    /// application/shop
    #[arg(value_name = "POD|TYPE/NAME", required_unless_present = "selector")]
    subject: Option<Subject>,
    /// The container, as for -c
    #[arg(value_name = "CONTAINER", conflicts_with_all = ["container", "all_containers"])]
    named_container: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// The Pods with these labels, such as app=web,tier!=test
    #[arg(short = 'l', long, value_name = "SELECTOR", conflicts_with = "subject")]
    selector: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    asking: Asking,
}

/// What the members' readers share.
struct Session<'a> {
    members: &'a Members,
    /// The members that were named, if any.
    asked: &'a [String],
    options: &'a Options,
    target: RefCell<Target>,
    printer: Sender<String>,
    has_colour: bool,
    tally: RefCell<Tally>,
    /// The members that are read no more.
    ended: RefCell<BTreeSet<String>>,
}

/// What has been found in all members, which tells why there is no log if there is none.
#[derive(Default)]
struct Tally {
    /// How many members have yet to be looked at once.
    awaited: usize,
    answers: usize,
    objects: usize,
    pods: usize,
    containers: usize,
    logs: usize,
}

impl Tally {
    fn count(&mut self, objects: usize, pods: usize) {
        self.answers += 1;
        self.objects += objects;
        self.pods += pods;
    }
}

impl Args {
    pub async fn run(mut self, connection: &Connection) -> Result<()> {
        let (type_name, name) = match self.subject {
            Some(Subject {
                type_name,
                name: None,
            }) => ("pods".to_owned(), Some(type_name)),
            Some(Subject { type_name, name }) => (type_name, name),
            None => ("pods".to_owned(), None),
        };
        if name.is_none() {
            self.options.tail.get_or_insert(TAIL_BY_LABEL);
        }
        self.options.container = self.options.container.or(self.named_container);
        let filter = ObjectFilter {
            type_name: Some(type_name),
            name,
            namespace: Some(connection.namespace_or_default(&self.namespace).await?),
            labels: self.selector,
        };
        let members = self
            .asking
            .connect(connection, filter.namespace.as_deref())
            .await?;
        let reader = StatusReader::open(members.hub.clone()).await?;
        let target = Target::resolve(&reader, filter).await?;
        ensure!(
            target.may_have_pods() || target.is_of("pods") || target.is_of("services"),
            "that type selects no Pods; name a Pod, a workload, a Job, a Service or an application, \
             or use -l"
        );

        let (printer, texts) = mpsc::channel(BACKLOG);
        // A pager that waits must not use up the members' time.
        let printing = spawn_blocking(move || print(texts));
        let session = Session {
            members: &members,
            asked: &self.asking.cluster,
            options: &self.options,
            target: RefCell::new(target),
            printer,
            has_colour: Screen::stdout().has_colour(),
            tally: RefCell::default(),
            ended: RefCell::default(),
        };
        let outcome = tokio::select! {
            biased;
            () = session.printer.closed() => Ok(()),
            outcome = session.run() => outcome,
        };
        drop(session);
        printing.await?.and(outcome)
    }
}

fn print(mut texts: Receiver<String>) -> Result<()> {
    while let Some(text) = texts.blocking_recv() {
        if !output::is_read(&text)? {
            break;
        }
    }
    Ok(())
}

impl<'a> Session<'a> {
    async fn run(&'a self) -> Result<()> {
        let first = self.target.borrow().clusters(self.members, self.asked)?;
        ensure!(
            !first.is_empty(),
            "it is in no member that you can reach; see `fedhub explain`"
        );
        self.tally.borrow_mut().awaited = first.len();
        let known = BTreeSet::from_iter(first.iter().copied());
        let later = stream::unfold(known, async |mut known| {
            let mut joined = self.placed_next().await?;
            joined.retain(|name| known.insert(*name));
            Some((stream::iter(joined), known))
        });
        let clusters = stream::iter(first).chain(later.flatten()).map(Ok);
        clusters
            .try_for_each_concurrent(None, |name| Member::new(self, name).run())
            .await?;

        let tally = self.tally.borrow();
        ensure!(
            tally.pods > 0,
            "no member that answered has such a Pod; see `fedhub describe`"
        );
        ensure!(
            tally.containers > 0,
            "no such container has restarted, so none has a previous log"
        );
        ensure!(tally.logs > 0, "no log could be read; see the warnings");
        Ok(())
    }

    /// The members that the hub has it in after a while, since it can move while it is followed.
    async fn placed_next(&self) -> Option<Vec<&'a str>> {
        let mut target = self.target.borrow().clone();
        if !self.options.follows() || target.owner.is_none() || !self.expects_more() {
            return None;
        }
        sleep(LOOK_EVERY).await;
        let _ = timeout(self.members.timeout, target.refresh(&self.members.hub)).await;
        let clusters = target.clusters(self.members, self.asked).ok();
        self.target.replace(target);
        clusters
    }

    /// Whether it is one Pod or Job, whose log has an end.
    fn can_end(&self) -> bool {
        let target = self.target.borrow();
        target.is_named() && (target.is_of("pods") || target.is_of("jobs.batch"))
    }

    /// Whether a member that has no log now may have one later. A Job can move between members, so
    /// that holds for all of them while the hub has it unfinished in one that is still read.
    fn expects_more(&self) -> bool {
        if !self.can_end() {
            return true;
        }
        let (target, ended) = (self.target.borrow(), self.ended.borrow());
        let Some(owner) = &target.owner else {
            return false;
        };
        let clusters = target.clusters(self.members, self.asked);
        let mut clusters = clusters.unwrap_or_default().into_iter();
        clusters.any(|name| !ended.contains(name) && owner.is_unfinished_in(name))
    }

    /// Whether a member that has these objects will have no further log to read.
    fn is_over(&self, objects: &[Live]) -> bool {
        if !self.options.follows() {
            return true;
        }
        if objects.is_empty() {
            return !self.expects_more();
        }
        self.can_end() && objects.iter().all(Live::has_finished)
    }

    /// Whether a member that fails is asked again.
    fn tries_again(&self, was_seen: bool) -> bool {
        // Without an owner, only the member has said that the Pod or the Job is unfinished.
        let was_running = was_seen && self.target.borrow().owner.is_none();
        self.options.follows() && (was_running || self.expects_more())
    }

    /// Once every member has had its turn, fails if there is nothing to wait for.
    fn note_first_look(&self) -> Result<()> {
        let (mut tally, target) = (self.tally.borrow_mut(), self.target.borrow());
        let is_last = tally.awaited == 1;
        tally.awaited = tally.awaited.saturating_sub(1);
        if !is_last {
            return Ok(());
        }
        ensure!(tally.answers > 0, "no member answered; see the warnings");
        if tally.objects == 0 && target.is_named() && target.owner.is_none() {
            return Err(target.absent(self.members, self.asked));
        }
        ensure!(
            tally.pods == 0 || tally.containers > 0 || self.options.previous,
            "no Pod has that container; try --all-containers"
        );
        Ok(())
    }
}
