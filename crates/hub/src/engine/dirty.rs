//! The hub objects to look at next.

use std::collections::BTreeMap;

use fedhub_plan::ObjectKey;

use crate::queue::Priority;

#[derive(Default)]
pub(super) struct Dirty(BTreeMap<ObjectKey, Priority>);

impl Dirty {
    pub fn mark(&mut self, key: &ObjectKey, priority: Priority) {
        let marked = self.0.entry(key.clone()).or_insert(priority);
        *marked = priority.max(*marked);
    }

    pub fn mark_all<'a>(
        &mut self,
        keys: impl IntoIterator<Item = &'a ObjectKey>,
        priority: Priority,
    ) {
        keys.into_iter().for_each(|key| self.mark(key, priority));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self) -> impl Iterator<Item = (ObjectKey, Priority)> + use<> {
        std::mem::take(&mut self.0).into_iter()
    }
}
