//! A template's renderings, each made once and shared by the clusters that get the same.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fedhub_api::federated::ClusterCode;
use fedhub_api::keys;
use serde_json::Value;

use super::Template;
use super::cache::{Basis, Slot};
use crate::binding::Rendered;
use crate::render::overrides::Patching;
use crate::render::{self, SchedulingPatch};
use crate::{Cluster, Fleet, Problem, Rendering, pods};

impl Template {
    /// What `cluster` should hold, were it selected.
    pub fn rendering(&self, cluster: &Cluster) -> Result<Arc<Rendering>, Problem> {
        let chosen = self.cluster_overrides.choose(cluster)?;
        if chosen.is_empty() {
            return self.plain().clone();
        }
        let is_own = self.cluster_overrides.any_is_templated(&chosen);
        let slot = if is_own {
            Slot::Own(cluster.name.clone())
        } else {
            Slot::Shared(chosen.clone())
        };
        let make = || {
            let basis = is_own.then(|| Basis::of(cluster));
            let mut work = 0;
            (basis, self.render(&chosen, cluster, &mut work), work)
        };
        locked(&self.cache.others).get(slot, |basis| basis.is(cluster), make)
    }

    /// Whether its renderings have cost more than an object may, so that none is given.
    pub(crate) fn is_over_budget(&self) -> bool {
        locked(&self.cache.others).is_over_budget()
    }

    pub(crate) fn forget_all_but(&self, fleet: &Fleet) {
        locked(&self.cache.others).forget_all_but(fleet);
    }

    /// What it gives before any override.
    pub fn without_overrides(&self) -> Result<Arc<Rendering>, Problem> {
        self.plain().clone()
    }

    /// Its manifest, if it is a HorizontalPodAutoscaler that scales `workload`.
    pub(crate) fn aimed_at(&self, workload: &Self) -> Option<Value> {
        if !self.target().is(pods::AUTOSCALERS) {
            return None;
        }
        let manifest = self.without_overrides().ok()?.body();
        let (target, key) = (&manifest["spec"]["scaleTargetRef"], workload.key());
        let is_aimed = self.key().namespace == key.namespace
            && target["kind"] == *workload.target().kind
            && target["name"] == *key.name;
        is_aimed.then_some(manifest)
    }

    /// The object before any override, and after each entry that `cluster` gets.
    pub(crate) fn override_steps(&self, cluster: &Cluster) -> Result<Vec<Value>, Problem> {
        let mut steps = vec![self.without_overrides()?.body()];
        let mut patching = Patching::new(self.sourced()?, cluster);
        for index in self.cluster_overrides.choose(cluster)? {
            self.cluster_overrides.apply(index, &mut patching)?;
            // A later entry may mend what this one leaves invalid.
            let finished = render::finish(&self.options, patching.object.clone(), Vec::new());
            steps.push(finished.map_or_else(|_| patching.object.clone(), |it| it.body()));
        }
        Ok(steps)
    }

    pub(crate) fn patched(
        &self,
        cluster: &Cluster,
        plain: &Rendering,
        scheduling_patch: SchedulingPatch,
    ) -> Rendered {
        let is_current = |basis: &Basis| matches!(basis, Basis::Patch(hash, patch) if *hash == plain.hash() && *patch == scheduling_patch);
        let make = || {
            let patched = Arc::new(plain.patched(&scheduling_patch));
            (
                Some(Basis::Patch(plain.hash(), scheduling_patch.clone())),
                Ok(patched),
                0,
            )
        };
        locked(&self.cache.others).get(Slot::Patched(cluster.name.clone()), is_current, make)
    }

    pub(super) fn prepared(&self) -> Result<Value, Problem> {
        let prepared = self
            .parsed()
            .and_then(|template| render::prepare(&self.options, template));
        let mut body = prepared.map_err(in_template)?;
        if let Some(restart) = &self.restart {
            pods::note_config_revision(&mut body, restart);
        }
        Ok(body)
    }

    /// The prepared template over its source's content, so that the template's own keys win.
    fn sourced(&self) -> Result<Value, Problem> {
        let mut body = self.prepared()?;
        let (Some(name), Value::Object(secret)) = (&self.source_name, &mut body) else {
            return Ok(body);
        };
        let source = self.source.as_ref().map_err(|cause| {
            let label = keys::SOURCE_LABEL;
            let absent = format!("the namespace has none of that name with the label {label}=true");
            let cause = cause.as_ref().unwrap_or(&absent);
            let message = format!("cannot take the data from Secret {name:?}: {cause}");
            (Problem::new(ClusterCode::SourceUnavailable, message).passing(true)).at("/spec/source")
        })?;
        if !source.type_.is_null() {
            secret.entry("type").or_insert_with(|| source.type_.clone());
        }
        let data = render::map_at(secret, "data").map_err(in_template)?;
        for (key, value) in &source.data {
            data.entry(key).or_insert_with(|| value.clone());
        }
        Ok(body)
    }

    pub(super) fn plain(&self) -> &Rendered {
        (self.cache.plain).get_or_init(|| self.finish_plain(self.sourced()?))
    }

    pub(super) fn finish_plain(&self, body: Value) -> Rendered {
        let finished = render::finish(&self.options, body, Vec::new());
        finished.map(|it| self.share(it)).map_err(in_template)
    }

    fn share(&self, mut rendering: Rendering) -> Arc<Rendering> {
        if let Ok(body) = &self.body {
            rendering.json.share_with(body);
        }
        Arc::new(rendering)
    }

    fn render(&self, chosen: &[usize], cluster: &Cluster, work: &mut usize) -> Rendered {
        let mut patching = Patching::new(self.sourced()?, cluster);
        let restarts = pods::Restarts::of(&patching.object);
        let applied = chosen
            .iter()
            .try_for_each(|index| self.cluster_overrides.apply(*index, &mut patching));
        *work = patching.work + self.cluster_overrides.bytes(chosen);
        // A rendering counts its own bytes, but one that fails has been parsed too.
        applied.inspect_err(|_| *work += self.bytes())?;
        // An override that replaces the Pods' annotations must not cancel a restart.
        restarts.restore(&mut patching.object);
        let finished = render::finish(&self.options, patching.object, patching.touched);
        finished
            .map(|it| self.share(it))
            .map_err(|cause| match self.problem() {
                Some(problem) if problem.message == cause => problem,
                _ => Problem::new(ClusterCode::ApplyOverridesFailed, cause).at("/spec/overrides"),
            })
    }
}

fn in_template(cause: String) -> Problem {
    let field = ["ignoreFields", "health"]
        .into_iter()
        .find(|it| cause.starts_with(&format!("spec.{it}")));
    Problem::new(ClusterCode::ComputeResourceFailed, &cause)
        .at(format!("/spec/{}", field.unwrap_or("template")))
}

fn locked<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}
