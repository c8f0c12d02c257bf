//! Where one cluster stands in a rollout.

use fedhub_api::federated::{Health, StagedCluster};

use crate::decide::Case;
use crate::{Action, Tailor};

pub(super) struct Member<'a> {
    pub case: &'a Case<'a>,
    pub stage: usize,
    pub record: StagedCluster,
    /// Why it is not healthy on the revision that is being rolled out.
    pub cause: Option<String>,
    /// Whether the revision has had its chance there: a hub that was down has not sent it yet.
    pub was_tried: bool,
    /// Whether it is to run no replicas, so that its health proves nothing.
    pub is_empty: bool,
}

impl<'a> Member<'a> {
    /// Takes the cluster's revision from the record, or else finds it out from its copy.
    pub fn new(
        case: &'a Case<'a>,
        stage: usize,
        stored: Option<&StagedCluster>,
        tailor: &Tailor<'_>,
    ) -> Self {
        let (blueprint, cluster) = (case.input.blueprint, case.cluster);
        let mut record = stored.cloned().unwrap_or_default();
        record.name = cluster.name.to_string();
        record.revision =
            (record.revision.filter(|name| blueprint.at(name).is_some())).or_else(|| {
                let (copy, mut revisions) = (case.copy()?, blueprint.revisions());
                let found = revisions.find(|(_, revision)| tailor.wrote(revision, cluster, copy));
                found.map(|(name, _)| name.to_owned())
            });
        Self {
            case,
            stage,
            record,
            cause: None,
            was_tried: false,
            is_empty: tailor
                .current(cluster)
                .is_ok_and(|it| it.replicas() == Some(0)),
        }
    }

    pub fn name(&self) -> &str {
        &self.record.name
    }

    pub fn has(&self, revision: &str) -> bool {
        self.record.revision.as_deref() == Some(revision)
    }

    pub fn give(&mut self, revision: &str) {
        if !self.has(revision) {
            self.record.revision = Some(revision.to_owned());
            self.forget_progress();
        }
    }

    pub fn forget_progress(&mut self) {
        (self.record.healthy, self.record.awaited_since) = (false, None);
    }

    /// Whether it is in sight, and has neither a revision nor a copy.
    pub fn is_newcomer(&self) -> bool {
        self.record.revision.is_none() && self.case.is_in_sight() && self.case.copy().is_none()
    }

    /// Looks at how the spec's revision is doing there. A short break in the watch changes nothing.
    pub fn examine(&mut self, tailor: &Tailor<'_>) {
        if self.case.is_lost() {
            return self.forget_progress();
        }
        if !self.case.is_in_sight() {
            return;
        }
        let mut case = self.case.clone();
        case.tailored = Some(tailor.current(case.cluster));
        let Some(step) = case.decide() else {
            return;
        };
        self.record.healthy = step.health() == Health::Healthy && step.action.is_none();
        self.was_tried = case.seen.written || !step.action.as_ref().is_some_and(Action::is_write);
        self.cause = step.trouble().map(str::to_owned);
    }
}
