//! The same changes, as the members' own dry runs show them.

use std::collections::{BTreeMap, BTreeSet};

use fedhub_client::MEMBER_CONCURRENCY;
use fedhub_core::{Action, CRDS, CacheState, Name, ObjectKey, Step};
use futures::future::join_all;
use futures::{StreamExt, stream};

use super::change::{CopyAction, CopyChange};
use super::compare::Diff;
use crate::snapshot::Snapshot;

impl Diff {
    /// Replaces what was assumed of the `concerned` bindings and copies, or of all, wherever their
    /// member can be seen.
    pub async fn check_live(
        &mut self,
        snapshot: &Snapshot,
        concerned: Option<&BTreeSet<ObjectKey>>,
    ) {
        let mut by_member: BTreeMap<Name, Vec<(Step, CopyChange)>> = BTreeMap::new();
        let mut unread: BTreeMap<Name, BTreeSet<ObjectKey>> = BTreeMap::new();
        for (object, mut plan, holds) in snapshot.plans() {
            let is_whole = concerned.is_none_or(|keys| keys.contains(&object.key()));
            if let Some(no_room) = self.no_room.get_mut(&object.key()) {
                no_room.clone_from(&plan.no_room);
            }
            let new_crds = plan
                .steps
                .iter()
                .filter(|it| *it.object.resource == *CRDS && it.writes());
            let new_crds = BTreeSet::from_iter(
                new_crds.map(|it| (it.cluster.clone(), it.object.name.clone())),
            );
            for (step, hold) in std::mem::take(&mut plan.steps).into_iter().zip(holds) {
                if !is_whole && concerned.is_some_and(|keys| !keys.contains(&step.object)) {
                    continue;
                }
                let is_enabled = snapshot
                    .view
                    .type_of_copies(&step.object.resource)
                    .is_some()
                    || object.spec.acts_as_one();
                if is_enabled
                    && matches!(
                        snapshot.cache_state(&step),
                        CacheState::Unreadable(_) | CacheState::Syncing
                    )
                {
                    unread.entry(step.cluster).or_default().insert(step.object);
                } else if let Some(mut change) = CopyChange::of(object, &step, hold) {
                    if matches!(snapshot.cache_state(&step), CacheState::NotServed)
                        && step.choice.is_selected()
                        && new_crds.contains(&(step.cluster.clone(), step.object.resource.clone()))
                    {
                        (change.action, change.code) = (CopyAction::Create, None);
                        change.message =
                            Some("not tried, since its CRD is not there yet".to_owned());
                    }
                    // A member cannot try a new Job while the old one has its name.
                    let is_same =
                        |it: &&CopyChange| it.cluster == step.cluster && it.key == step.object;
                    if step.is_replaced
                        && let Some(assumed) = self.changes.iter().find(is_same)
                    {
                        change.differences.clone_from(&assumed.differences);
                    }
                    let change = change.paced_by(object, &step, &plan);
                    let changes = by_member.entry(step.cluster.clone()).or_default();
                    changes.push((step, change));
                }
            }
        }
        (self.changes)
            .retain(|it| (unread.get(&it.cluster)).is_some_and(|keys| keys.contains(&it.key)));
        let causes: BTreeMap<_, _> = snapshot.read_failures().collect();
        self.errors.extend(unread.keys().map(|cluster| {
            let unjoined = "it has not joined at this address yet";
            let cause = causes.get(cluster).map_or(unjoined, String::as_str);
            format!(
                "cannot check cluster {cluster}, so its changes come only from the status on the \
                 hub: {cause}"
            )
        }));
        let members = by_member.into_values().map(|it| try_all(snapshot, it));
        let tried = join_all(members).await;
        self.changes.extend(tried.into_iter().flatten().flatten());
    }
}

async fn try_all(snapshot: &Snapshot, steps: Vec<(Step, CopyChange)>) -> Vec<Option<CopyChange>> {
    let created = steps
        .iter()
        .filter(|(_, it)| it.action == CopyAction::Create);
    let created: BTreeSet<_> = created.map(|(step, _)| step.object.clone()).collect();
    let trials =
        stream::iter(steps).map(|(step, change)| try_one(snapshot, step, change, &created));
    trials.buffered(MEMBER_CONCURRENCY).collect().await
}

async fn try_one(
    snapshot: &Snapshot,
    step: Step,
    mut change: CopyChange,
    created: &BTreeSet<ObjectKey>,
) -> Option<CopyChange> {
    let Some(Action::Write(write)) = &step.action else {
        return Some(change);
    };
    if change.action == CopyAction::Create {
        change.compare(None, &write.rendering);
    }
    if step.after.iter().any(|first| created.contains(first)) {
        let untried = "not tried, since its Namespace is not there yet";
        change.message.get_or_insert_with(|| untried.to_owned());
        return Some(change);
    }
    let adopts = snapshot.adopts(&step);
    match snapshot.dry_run(&step, write).await {
        Err(refusal) => change.fail(&refusal),
        Ok(_) if change.action == CopyAction::Create => {}
        Ok(differences) if differences.is_empty() && !adopts => return None,
        Ok(differences) => change.differences = differences,
    }
    if adopts {
        (change.message).get_or_insert_with(|| "the cluster's own object is adopted".to_owned());
    }
    Some(change)
}
