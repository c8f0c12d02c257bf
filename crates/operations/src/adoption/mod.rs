//! ClusterAdoption: labelling the objects of a kind that nobody has claimed.

mod labeller;
mod rule;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fedhub_api::operations::{
    ACTIVE, AdoptionCounts, AdoptionPhase, ClusterAdoption, ClusterAdoptionStatus,
};
use fedhub_fleet::Client;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;

use self::labeller::Labeller;
use self::rule::Rule;
use crate::Sight;
use crate::api::{self, Problem};
use crate::mirror::Mirror;
use crate::report::{Event, Saying};
use crate::supervise::{Task, spawn, supervise};

/// The original controller's, which an adoption that it has served still has.
const OLD_FINALIZER: &str = "coordination.ensure-stack.org/cache";
/// The least time between two writes of one status, since some kinds come and go all the time.
const PACE: Duration = Duration::from_secs(1);
const STARTING: &str = "Starting";

/// A member by name, or the hub.
type Site = Option<String>;
/// The latest word from each site.
type Tallies = BTreeMap<Site, AdoptionCounts>;

pub(crate) async fn serve(sight: Sight) {
    let errand = |adoption: &ClusterAdoption| {
        let meta = &adoption.metadata;
        Some((meta.generation, meta.deletion_timestamp.is_some()))
    };
    supervise(&sight, errand, |adoption, mirror| {
        attend(adoption, sight.clone(), mirror)
    })
    .await;
}

/// Serves one generation of one adoption.
async fn attend(
    first: Arc<ClusterAdoption>,
    mut sight: Sight,
    mut mirror: Mirror<ClusterAdoption>,
) {
    let hub = sight.borrow().hub.clone();
    let uid = first.metadata.uid.clone().unwrap_or_default();
    let rule = Rule::check(&first.spec).map(Arc::new);
    let (report, mut tallies) = watch::channel(Tallies::new());
    let mut labellers: BTreeMap<Site, Task> = BTreeMap::new();
    loop {
        let outlook = sight.borrow_and_update().clone();
        let latest = mirror.borrow_and_update().get(&uid).cloned();
        let Some(adoption) =
            latest.filter(|it| it.metadata.generation == first.metadata.generation)
        else {
            return;
        };
        let wrote = if adoption.metadata.deletion_timestamp.is_some() {
            release(&hub, &adoption).await
        } else {
            if let Ok(rule) = &rule {
                let sites = rule.sites(&outlook);
                labellers.retain(|site, _| sites.contains(site));
                report.send_if_modified(|all| {
                    all.retain(|site, _| sites.contains(site));
                    false
                });
                for site in sites {
                    labellers.entry(site).or_insert_with_key(|site| {
                        spawn(Labeller::new(site, rule, &sight, &report).run())
                    });
                }
            }
            let heard = tallies.borrow_and_update().clone();
            let status = status_of(&adoption, rule.as_ref().err(), labellers.keys(), &heard);
            publish(&hub, &adoption, status).await
        };
        if wrote {
            sleep(PACE).await;
            continue;
        }
        tokio::select! {
            Ok(()) = sight.changed() => {}
            Ok(()) = mirror.changed() => {}
            Ok(()) = tallies.changed() => {}
            else => return,
        }
    }
}

/// Says whether it tried a write.
async fn release(hub: &Client, adoption: &ClusterAdoption) -> bool {
    let is_held = api::has_finalizer(&adoption.metadata, OLD_FINALIZER);
    if is_held {
        let finalizers = api::finalizers(&adoption.metadata, OLD_FINALIZER, false);
        let change = json!({"metadata": {"finalizers": finalizers}});
        if let Err(error) = api::amend(hub, adoption, change).await {
            tracing::debug!(%error, "cannot release a ClusterAdoption");
        }
    }
    is_held
}

/// Says whether it tried a write.
async fn publish(hub: &Client, adoption: &ClusterAdoption, status: ClusterAdoptionStatus) -> bool {
    let before = adoption.status.clone().unwrap_or_default();
    if before == status {
        return false;
    }
    let said = |status: &ClusterAdoptionStatus| {
        let active = status.conditions.first().cloned().unwrap_or_default();
        (
            active.reason.unwrap_or_default(),
            active.message.unwrap_or_default(),
        )
    };
    let (reason, message) = said(&status);
    match api::set_status(hub, adoption, &status).await {
        Ok(()) if reason == said(&before).0 || reason == STARTING => {}
        Ok(()) => match status.phase {
            Some(AdoptionPhase::Active) => Event::normal(&reason, message).publish(hub, adoption),
            _ => Event::warning(&reason, message).publish(hub, adoption),
        },
        Err(error) => tracing::debug!(%error, "cannot write a ClusterAdoption's status"),
    }
    true
}

fn status_of<'a>(
    adoption: &ClusterAdoption,
    flaw: Option<&Problem>,
    sites: impl Iterator<Item = &'a Site>,
    heard: &Tallies,
) -> ClusterAdoptionStatus {
    let generation = adoption.metadata.generation;
    let before = adoption.status.clone().unwrap_or_default();
    let mut status = ClusterAdoptionStatus::default();
    let mut trouble = flaw.map(|flaw| (flaw.reason.to_owned(), flaw.message.clone()));
    let (mut adopted, mut places) = (0, 0);
    for site in sites {
        // What was stored stands until the site is heard from, so that a restart writes nothing.
        let stored = match site {
            _ if before.observed_generation != generation => None,
            Some(name) => before.clusters.get(name),
            None => before.hub.as_ref(),
        };
        let counts = heard.get(site).or(stored).cloned();
        let counts =
            counts.unwrap_or_else(|| troubled(Problem::new(STARTING, "it has not answered yet")));
        let outranks = |(reason, _): &(String, String)| reason == STARTING;
        if let (Some(reason), true) = (&counts.reason, trouble.as_ref().is_none_or(outranks)) {
            let place = site.as_deref().unwrap_or("the hub");
            let cause = counts.message.as_deref().unwrap_or_default();
            trouble = Some((reason.clone(), format!("{place}: {cause}")));
        }
        (adopted, places) = (adopted + counts.adopted, places + 1);
        match site {
            Some(name) => status.clusters.insert(name.clone(), counts),
            None => status.hub.replace(counts),
        };
    }
    if places == 0 && trouble.is_none() {
        trouble = Some((
            "NoClustersSelected".to_owned(),
            "spec.placement selects no cluster".to_owned(),
        ));
    }
    let is_active = trouble.is_none();
    let clusters = if places == 1 { "cluster" } else { "clusters" };
    let (reason, message) = &trouble.unwrap_or_else(|| {
        (
            "Setup".to_owned(),
            format!("{adopted} adopted in {places} {clusters}"),
        )
    });
    let saying = Saying {
        reason,
        message,
        generation,
    };
    status.conditions = vec![saying.condition(ACTIVE, is_active, &before.conditions)];
    status.phase = Some(if is_active {
        AdoptionPhase::Active
    } else {
        AdoptionPhase::Pending
    });
    status.observed_generation = generation;
    status
}

fn troubled(problem: Problem) -> AdoptionCounts {
    let mut counts = AdoptionCounts::default();
    (counts.reason, counts.message) = (Some(problem.reason.to_owned()), Some(problem.message));
    counts
}
