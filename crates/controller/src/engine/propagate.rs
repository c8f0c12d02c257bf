//! The one path to members: plan, gate, queue, report.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fedhub_api::keys::{APPROVAL_ANNOTATION, CONFIG_NAME, SYNC_FINALIZER};
use fedhub_client::clock;
use fedhub_core::{
    Binding, CheckResult, Gate, Ignored, Kind, Meta, Name, ObjectKey, Plan, Settled, State,
    Template, Wants, kinds,
};
use jiff::Timestamp;
use tokio::time::Instant;

use super::Engine;
use super::owner::{Owner, StoredReady};
use crate::confirm::Confirmation;
use crate::informer::{InformerId, InformerState};
use crate::queue::Priority;
use crate::reconcile_queue::Topic;
use crate::report::HubWrite;

const POD_WATCH_RETRY: Duration = Duration::from_secs(30);

impl Engine {
    /// Looks at one binding, and returns the write that its hub object needs, if any.
    pub(super) fn propagate(
        &mut self,
        key: &ObjectKey,
        priority: Priority,
        now: Instant,
    ) -> Option<HubWrite> {
        self.expire_tombstone(key);
        self.sync_owners(key);
        // Any preference in its namespace may be for a workload of an application.
        let name = if key.resource == kinds::APPLICATION.resource {
            ""
        } else {
            &key.name
        };
        self.queue.notify(
            Topic::Namesakes(key.namespace.as_deref(), name),
            Priority::Bulk,
        );
        let binding = self.view.object(key)?;
        let meta = &binding.meta;
        let has_finalizer = meta.has_finalizer(SYNC_FINALIZER);
        let finalizer = |wanted| HubWrite::finalizer(binding.kind(), meta, SYNC_FINALIZER, wanted);

        let Some(owner) = self.owners.get_mut(key) else {
            let is_idle = binding.federated_type().is_some_and(|it| it.idle.is_some());
            return match (is_idle, meta.is_deleting()) {
                (false, true) => has_finalizer.then(|| finalizer(false)),
                (false, false) => self.acknowledge(binding),
                (true, _) => None,
            };
        };
        owner.saw(
            meta.generation,
            binding.status.head().observed_generation,
            now,
        );
        if matches!(owner.check_result, Some(CheckResult::CrdDeleted)) {
            owner
                .copies
                .iter()
                .for_each(|copy| self.members.forget(copy));
            return Some(finalizer(false));
        }
        let is_early = self.awaits_lists(binding);
        if is_early || !binding.is_claimed() {
            let write = (!is_early).then(|| HubWrite::claim(binding));
            self.queue.read(Topic::AllLists);
            self.suspend(key);
            return write;
        }
        let (store_revision, is_quiet) = self.prepare_history(key).unzip();
        if is_quiet == Some(true) {
            self.suspend(key);
            return store_revision;
        }

        self.view.update_total(key, &self.members);
        let plan = self.plan_and_queue(key, priority, now)?;
        if plan.is_premature() {
            return None;
        }
        let write = self.hub_write_for(key, &plan, now);
        let write = write
            .or(store_revision)
            .or_else(|| self.prune_history(key, false));
        if write.is_none() {
            self.owners.get_mut(key)?.settled = Settled::of(&plan);
        }
        write
    }

    pub(super) fn awaits_lists(&self, binding: &Binding) -> bool {
        let is_listed = match binding.federated_type() {
            Some(found) => self.type_state(found) == InformerState::Current,
            None => self.can_compile(binding),
        };
        // A staged workload and its dependencies are of different types, and go by each other.
        let is_staged = binding.stages_dependencies() || binding.status.head().rollout.is_some();
        !is_listed
            || (is_staged && self.is_loading)
            || self.awaits_source(binding)
            || self.awaits_history(binding)
            || self.awaits_preference(binding)
    }

    /// Whether the view has all that a binding depends on whose templates may be of any type.
    fn can_compile(&self, binding: &Binding) -> bool {
        let namespaces = self.view.namespace_type().map(|found| &found.federated);
        let is_current =
            |kind: &Kind| *self.informers.state(&InformerId::all(kind)) == InformerState::Current;
        // `fedhub uninstall` pauses the hub, and then takes the finalizers off.
        let is_let_go = !binding.meta.has_finalizer(SYNC_FINALIZER)
            && self
                .view
                .record(&kinds::CONFIG, CONFIG_NAME)
                .is_some_and(|it| it.meta.is_paused());
        !self.is_loading
            && !is_let_go
            && is_current(binding.kind())
            && namespaces.is_none_or(is_current)
            && binding.input_kinds().into_iter().all(is_current)
    }

    fn suspend(&mut self, key: &ObjectKey) {
        self.view.outdate_needs(key);
        let copies = self
            .owners
            .get(key)
            .into_iter()
            .flat_map(|owner| &owner.copies);
        copies.for_each(|copy| {
            self.members
                .suspend(copy, self.owner_index.sharer(copy, key))
        });
    }

    /// A FederatedNamespace that is there for its placement alone gets no conditions, but tools
    /// that wait for an object to have been seen must not wait for ever.
    fn acknowledge(&self, object: &Binding) -> Option<HubWrite> {
        let generation = object.meta.generation;
        let is_due = matches!(self.view.ignores(object), Some(Ignored::PlacementOnly))
            && object
                .status
                .head()
                .observed_generation
                .is_some_and(|seen| seen != generation);
        let status = serde_json::json!({"observedGeneration": generation});
        is_due.then(|| HubWrite::status(object.kind(), &object.meta, status, Vec::new()))
    }

    /// Makes `owners` and `owner_index` match what the view holds under `key`.
    pub(super) fn sync_owners(&mut self, key: &ObjectKey) {
        let wanted = self.view.active(key).map(|binding| {
            let copies = binding.spec.copies().into_iter().cloned();
            (binding.meta.uid.clone(), Vec::from_iter(copies))
        });
        let held = self
            .owners
            .get(key)
            .map(|owner| (&owner.uid, &owner.copies));
        if held == wanted.as_ref().map(|(uid, copies)| (uid, copies)) {
            return;
        }
        let mut touched = Vec::new();
        if let Some((uid, copies)) = &wanted
            && let Some(owner) = self.owners.get_mut(key).filter(|it| it.uid == *uid)
        {
            // What is known of the copies that stay, such as that a Job was seen to go, stays too.
            let before = std::mem::replace(&mut owner.copies, copies.clone());
            let only_in = |these: &[ObjectKey], those: &[ObjectKey]| {
                Vec::from_iter(
                    these
                        .iter()
                        .filter(|it| those.binary_search(it).is_err())
                        .cloned(),
                )
            };
            let (left, came) = (only_in(&before, copies), only_in(copies, &before));
            self.disown(key, &left);
            self.own(key, &came);
            return self.recount_strays_of(&[left, came].concat());
        }
        self.promise(key, &[]);
        if let Some(gone) = self.owners.remove(key) {
            self.confirmer.request(key, None, Priority::Bulk);
            self.braking.brake.note(key, None);
            self.disown(key, &gone.copies);
            if self
                .other_sources
                .iter()
                .any(|kind| kind.resource == key.resource)
            {
                self.need_kinds(key, &[]);
            }
            touched = gone.copies;
        }
        if let Some((uid, copies)) = wanted {
            self.own(key, &copies);
            touched.extend(copies.clone());
            self.owners
                .insert(key.clone(), Box::new(Owner::new(uid, copies)));
        }
        self.recount_strays_of(&touched);
    }

    fn own(&mut self, key: &ObjectKey, copies: &[ObjectKey]) {
        let mut has_new_resource = false;
        for copy in copies {
            self.queue
                .add_all(self.owner_index.owners(copy), Priority::Bulk);
            has_new_resource |= !self.owner_index.has_any(&copy.resource);
            self.owner_index.add(copy, key);
        }
        if has_new_resource {
            self.watch_members(None);
        }
    }

    fn disown(&mut self, key: &ObjectKey, copies: &[ObjectKey]) {
        for copy in copies {
            self.owner_index.remove(copy, key);
            self.members.forget(copy);
            self.queue
                .add_all(self.owner_index.owners(copy), Priority::Bulk);
        }
        self.notify_of_plan(key, copies, None, Priority::Bulk);
    }

    fn recount_strays_of(&mut self, copies: &[ObjectKey]) {
        for cluster in
            BTreeSet::from_iter(copies.iter().flat_map(|copy| self.members.holders(copy)))
        {
            self.recount_strays(&cluster);
        }
    }

    fn need_kinds(&mut self, key: &ObjectKey, needed: &[(Name, Vec<Arc<Kind>>)]) {
        for cluster in self.members.need_kinds(key, needed) {
            self.watch_members(Some(&cluster));
        }
    }

    pub(super) fn gated_plan(
        &self,
        key: &ObjectKey,
        clock: Timestamp,
        now: Instant,
    ) -> Option<(Plan, Wants)> {
        let is_awaited = |object: &ObjectKey, cluster: &str| {
            let mut owners = self.owner_index.owners(object).iter();
            owners.any(|key| {
                // An application writes its own Namespaces first.
                (self.owners.get(key)).is_some_and(|owner| owner.is_due_in(cluster))
                    && self.view.object(key).is_some_and(Binding::is_namespace)
            })
        };
        let gate = Gate {
            view: &self.view,
            seen: &self.members,
            is_awaited: &is_awaited,
            brake: &self.braking.brake,
            holds_are_stored: self.braking.is_stored,
            is_gathering: self.braking.gathers_until.is_some_and(|until| until > now),
            is_loading: self.is_loading,
            list_failure: self.list_failure.as_deref(),
            is_tombstone: self.tombstones.contains_key(key),
            check_result: self.owners.get(key)?.check_result.as_ref(),
        };
        gate.plan(self.view.object(key)?, clock)
    }

    fn plan_and_queue(
        &mut self,
        key: &ObjectKey,
        priority: Priority,
        now: Instant,
    ) -> Option<Plan> {
        let (clock, started) = (clock::now(), Instant::now());
        let planned = self.gated_plan(key, clock, now);
        let Some((plan, wants)) =
            planned.filter(|(it, _)| !self.awaits_surveys(key, &it.room, now))
        else {
            self.suspend(key);
            return None;
        };
        self.read_plan(&plan, &wants);
        self.use_room(key, &plan.room, now);
        self.braking.note(key, &plan, now);

        let gathered_at = self.braking.gathers_until.filter(|_| wants.gathering);
        let planned_at = plan
            .wake_at
            .and_then(|at| now.checked_add(at.duration_since(clock).unsigned_abs()));
        let owner = self.owners.get_mut(key)?;
        owner.planned(&plan, &wants);
        let reconfirm_at = owner.reconfirm_at.filter(|at| *at > now);
        self.confirmer.request(
            key,
            wants.confirmation.filter(|_| reconfirm_at.is_none()),
            priority,
        );

        let copies = owner.copies.clone();
        let by_cluster = Vec::from_iter(plan.steps.chunk_by(|a, b| a.cluster == b.cluster));
        let retries = copies.iter().filter_map(|copy| {
            self.members.submit(
                copy,
                self.owner_index.sharer(copy, key),
                &by_cluster,
                priority,
                now,
            )
        });
        if let Some(at) = retries
            .chain(reconfirm_at)
            .chain(planned_at)
            .chain(gathered_at)
            .min()
        {
            self.queue.add_at(key, at);
        }
        self.notify_of_plan(key, &copies, Some(&plan), priority);
        if self.view.object(key)?.spec.acts_as_one() {
            self.need_kinds(key, &plan.member_watches);
        }

        let binding = self.view.object(key)?;
        self.members.look_up(&plan, &mut self.inbox);
        let workloads = binding
            .spec
            .templates()
            .filter(|it| it.target().may_have_pods());
        for copy in BTreeSet::from_iter(workloads.map(Template::key)) {
            let for_split = if copy == binding.spec.key() {
                &plan.pod_watches[..]
            } else {
                &[]
            };
            if !self.members.watch_pods(copy, for_split, &mut self.inbox) {
                self.queue.add_at(key, now + POD_WATCH_RETRY);
            }
        }
        self.metrics
            .reconciled(binding.kind(), result_of(&plan), started.elapsed());
        Some(plan)
    }

    fn hub_write_for(&mut self, key: &ObjectKey, plan: &Plan, now: Instant) -> Option<HubWrite> {
        let binding = self.view.object(key)?;
        let (kind, meta) = (binding.kind(), &binding.meta);
        if plan.is_finished() {
            let release = HubWrite::finalizer(kind, meta, SYNC_FINALIZER, false);
            return Some(self.prune_history(key, true).unwrap_or(release));
        }
        // It goes first, so that a status which shows a change as undone means that it has lapsed.
        if let Some(write) = trim_approval(kind, meta, plan) {
            return Some(write);
        }
        let owner = self.owners.get_mut(key)?;
        let ready = StoredReady::of(plan, binding);
        if let Some(until) = owner.status_waits(plan, meta.generation, ready, &self.members, now) {
            match ready {
                StoredReady::Disproved => self.queue.add_at(key, until),
                _ => self.queue.add_for_status(key, until, Priority::Bulk),
            }
            return None;
        }
        let pruned = self.types.is_pruned(&key.resource) == Some(true);
        let mut report = self.view.report(binding, plan, pruned, clock::now())?;
        if self
            .queue
            .delays_status(key, &mut owner.pace, report.weight, now)
        {
            return None;
        }
        let events = owner.events(&mut report);
        // Written after an edit, it would show a later relabelling as known to the edit's author.
        // An application's counts the steps of its rollout, which an earlier leader must not set back.
        if plan.records_cluster_labels() || binding.spec.acts_as_one() {
            return Some(HubWrite::status_of_version(
                kind,
                meta,
                report.status,
                events,
            ));
        }
        Some(HubWrite::status(kind, meta, report.status, events))
    }

    pub(super) fn on_confirmed(&mut self, confirmations: Vec<Confirmation>) {
        self.confirmer.finish();
        for confirmation in confirmations {
            let meta = self.view.meta(&confirmation.owner);
            // The name may have passed to a new object meanwhile.
            let is_stale = matches!(confirmation.check_result, CheckResult::CrdDeleted)
                && !meta.is_some_and(Meta::is_deleting);
            if let Some(owner) = self
                .owners
                .get_mut(&confirmation.owner)
                .filter(|_| !is_stale)
            {
                owner.confirmed(confirmation.check_result, Instant::now());
            }
            self.queue.add(&confirmation.owner, confirmation.priority);
        }
    }
}

/// In the words of KubeFed's `result` label.
fn result_of(plan: &Plan) -> &'static str {
    let any = |test: fn(&State) -> bool| plan.steps.iter().any(|step| test(&step.state));
    if plan.halted.is_some() || any(|state| matches!(state, State::Blocked(_))) {
        "error"
    } else if any(|state| matches!(state, State::Unknown(_))) {
        "not_synced"
    } else if any(State::is_unsettled) {
        "needs_recheck"
    } else {
        "success"
    }
}

/// Takes each cluster off the approval once its removal is done or undone, so that the approval
/// cannot cover a later hold.
fn trim_approval(kind: &Kind, meta: &Meta, plan: &Plan) -> Option<HubWrite> {
    meta.annotation(APPROVAL_ANNOTATION)?;
    let leaving = plan.still_approved();
    let mut approval = meta.approval();
    let before = approval.clusters.len();
    approval
        .clusters
        .retain(|cluster| leaving.contains(cluster.as_str()));
    (approval.basis).retain(|cluster, _| leaving.contains(cluster.as_str()));
    let rest = (!approval.clusters.is_empty()).then(|| approval.to_annotation());
    (rest.is_none() || approval.clusters.len() < before)
        .then(|| HubWrite::annotation(kind, meta, APPROVAL_ANNOTATION, rest.as_deref()))
}
