//! The kinds that bindings need watched in one member, whether or not they are enabled.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fedhub_core::{Kind, Name, ObjectKey, Summariser};
use foldhash::HashMap;
use tokio::time::Instant;

use super::type_cache::TypeCache;

/// How long a version that is not served makes way for another of its resource.
const UNSERVED_FOR: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct NeededKinds {
    by_owner: HashMap<ObjectKey, Box<[Arc<Kind>]>>,
    /// Each of those kinds once, with the number of its owners.
    kinds: Vec<(Arc<Kind>, usize)>,
    /// When each resource was last found not to be served in a version.
    unserved_at: BTreeMap<(Name, String), Instant>,
}

impl NeededKinds {
    /// Notes the kinds that `owner` needs watched. Returns whether that is news.
    pub fn set(&mut self, owner: &ObjectKey, kinds: &[Arc<Kind>]) -> bool {
        if self.by_owner.get(owner).map_or(&[][..], Box::as_ref) == kinds {
            return false;
        }
        let earlier = match kinds.is_empty() {
            true => self.by_owner.remove(owner),
            false => self.by_owner.insert(owner.clone(), kinds.into()),
        };
        let known = self.kinds.len();
        for kind in kinds {
            match self.kinds.iter_mut().find(|(it, _)| it == kind) {
                Some((_, owners)) => *owners += 1,
                None => self.kinds.push((kind.clone(), 1)),
            }
        }
        let all = self.kinds.len();
        self.kinds.retain_mut(|(kind, owners)| {
            *owners -= earlier.iter().flatten().filter(|it| *it == kind).count();
            *owners > 0
        });
        known != all || self.kinds.len() != all
    }

    /// One version of each needed resource. The one that is watched stays, unless it is not served:
    /// one application's old manifest must not hide a kind from the others.
    pub fn choose_versions(
        &mut self,
        caches: &BTreeMap<Name, TypeCache>,
    ) -> BTreeMap<Name, (Summariser, bool)> {
        let now = Instant::now();
        self.unserved_at.retain(|_, at| now - *at < UNSERVED_FOR);
        for (resource, cache) in caches.iter().filter(|(_, it)| it.is_unserved()) {
            self.unserved_at.insert(
                (resource.clone(), cache.summariser.target.version.clone()),
                now,
            );
        }
        let mut needed = Vec::from_iter(self.kinds.iter().map(|(kind, _)| kind));
        needed.sort_by_key(|kind| {
            let is_watched = caches
                .get(&kind.resource)
                .is_some_and(|it| it.summariser.target == **kind);
            (
                !self
                    .unserved_at
                    .contains_key(&(kind.resource.clone(), kind.version.clone())),
                is_watched,
                &kind.version,
            )
        });
        // Of each resource, the last counts.
        let summariser = |kind: &Arc<Kind>| Summariser {
            target: kind.clone(),
            collects_status: false,
            health_rule: None,
        };
        BTreeMap::from_iter(
            needed
                .into_iter()
                .map(|kind| (kind.resource.clone(), (summariser(kind), false))),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kind_s_first_and_last_owner_are_news() {
        let [role, job] = ["Role", "Job"].map(|it| Arc::new(Kind::new("", "v1", it, it, true)));
        let mut needed = NeededKinds::default();
        for (owner, kinds, is_news) in [
            ("a", vec![role.clone()], true),
            ("b", vec![role.clone()], false),
            ("a", vec![job.clone()], true),
            ("b", vec![role, job], false),
            ("a", vec![], false),
            ("b", vec![], true),
        ] {
            assert_eq!(needed.set(&ObjectKey::of_namespace(owner), &kinds), is_news);
        }
        assert!(needed.choose_versions(&BTreeMap::new()).is_empty());
    }
}
