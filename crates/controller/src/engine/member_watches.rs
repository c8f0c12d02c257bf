//! Which types are watched in the members, and when each is listed.

use std::cell::LazyCell;
use std::collections::HashMap;

use fedhub_core::Name;

use super::Engine;
use crate::informer::InformerState;

impl Engine {
    /// Starts the watches that one member, or each, lacks. A type is watched only once its hub
    /// objects are known, so that each copy is judged as it is first listed.
    pub(super) fn watch_members(&mut self, only: Option<&Name>) {
        let types: Vec<_> = (self.view.types())
            .filter(|found| {
                found.idle.is_none() && self.type_state(found) == InformerState::Current
            })
            .map(|found| &**found)
            .collect();
        let confined_to = self
            .view
            .settings()
            .filter(|it| it.is_namespaced())
            .map(|_| &*self.view.system_namespace);
        let resources = types.iter().map(|found| &found.target.resource);
        let unused = Vec::from_iter(resources.filter(|it| self.is_unused(it)));

        let (members, page) = (self.members.by_name.len(), self.members.page());
        let recorded = LazyCell::new(|| {
            let mut copies = HashMap::<&Name, usize>::new();
            // Not by `owners`, whose first entry is what starts the watches.
            for binding in self.view.active_bindings() {
                let clusters = binding.status.outcomes_by_cluster().len();
                for copy in binding.spec.copies() {
                    *copies.entry(&copy.resource).or_default() += clusters;
                }
            }
            copies
        });
        let lists = &mut self.members.lists;
        let mut turn = |resource: &Name| {
            let all = (members >= self.large_fleet).then(|| recorded.get(resource))??;
            let copies = u32::try_from(all / members).ok().filter(|it| *it > 0)?;
            Some(lists.ask(copies))
        };
        let chosen = match only {
            Some(name) => Vec::from_iter(self.members.by_name.get_mut(name)),
            None => self.members.by_name.values_mut().collect(),
        };
        for member in chosen {
            member.watch(
                &types,
                &unused,
                confined_to,
                page,
                &mut turn,
                &mut self.inbox,
            );
        }
    }

    /// Whether a watch on `resource` in each member costs more than it gives.
    pub(super) fn is_unused(&self, resource: &str) -> bool {
        self.members.by_name.len() >= self.large_fleet && !self.owner_index.has_any(resource)
    }
}
