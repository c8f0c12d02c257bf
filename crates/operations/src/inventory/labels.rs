//! Copying labels between a member and an inventory, beside labels that others have set.

use std::collections::BTreeMap;

use fedhub_api::keys::{COPIED_LABELS_ANNOTATION, MANAGED_LABEL};
use fedhub_core::Meta;
use serde_json::{Value, json};

pub(super) type Labels = BTreeMap<String, String>;

/// By these, Argo CD, kubectl and the hub would take the other object for theirs, and may prune it.
const NEVER_COPIED: [&str; 4] = [
    "app.kubernetes.io/instance",
    "applyset.kubernetes.io/part-of",
    "argocd.argoproj.io/instance",
    MANAGED_LABEL,
];

/// What becomes of a copied label that the original no longer has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Removed {
    Stays,
    Goes,
}

/// The labels and annotations to merge into `target`, so that it has the labels of `original`. A
/// label whose value the hub did not write is left as it is.
pub(super) fn copy(original: &Labels, target: &Meta, removed: Removed) -> Value {
    let record = target.annotation(COPIED_LABELS_ANNOTATION);
    let mut copied: Labels = record
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default();
    copied.retain(|key, value| target.labels.get(key) == Some(&*value));

    let mut patch: BTreeMap<String, Option<String>> = BTreeMap::new();
    if removed == Removed::Goes {
        let gone = copied.keys().filter(|key| !original.contains_key(*key));
        patch.extend(gone.map(|key| (key.clone(), None)));
        copied.retain(|key, _| original.contains_key(key));
    }
    for (key, value) in original {
        let is_free = copied.contains_key(key) || !target.labels.contains_key(key);
        if is_free && !NEVER_COPIED.contains(&key.as_str()) {
            patch.insert(key.clone(), Some(value.clone()));
            copied.insert(key.clone(), value.clone());
        }
    }
    json!({
        "labels": patch,
        "annotations": {COPIED_LABELS_ANNOTATION: json!(copied).to_string()},
    })
}

#[cfg(test)]
mod tests {
    use super::Removed::{Goes, Stays};
    use super::*;

    fn labels(text: &str) -> Labels {
        let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
        pairs
            .map(|(key, value)| (key.into(), value.into()))
            .collect()
    }

    #[test]
    fn only_the_labels_that_the_hub_wrote_follow_the_original() {
        // The original's, the target's, those copied before; then the last two afterwards.
        for (original, target, copied, removed, then, then_copied) in [
            ("a=1", "b=1", "", Stays, "a=1 b=1", "a=1"),
            ("a=2", "a=1", "a=1", Stays, "a=2", "a=2"),
            ("a=1", "", "a=1", Stays, "a=1", "a=1"),
            ("a=2", "a=1", "", Stays, "a=1", ""),
            ("a=2", "a=3", "a=1", Stays, "a=3", ""),
            ("", "a=1", "a=1", Stays, "a=1", "a=1"),
            ("", "a=1 b=1", "a=1", Goes, "b=1", ""),
            ("", "a=3", "a=1", Goes, "a=3", ""),
            ("app.kubernetes.io/instance=fleet", "", "", Stays, "", ""),
        ] {
            let metadata = |own, copied| {
                let record = json!(labels(copied)).to_string();
                json!({"labels": labels(own), "annotations": {COPIED_LABELS_ANNOTATION: record}})
            };
            let mut stored = metadata(target, copied);
            let meta: Meta = serde_json::from_value(stored.clone()).unwrap();
            json_patch::merge(&mut stored, &copy(&labels(original), &meta, removed));
            assert_eq!(
                stored,
                metadata(then, then_copied),
                "{original} on {target}"
            );
        }
    }
}
