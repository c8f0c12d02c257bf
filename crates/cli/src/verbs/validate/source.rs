//! The spec and the templates of a source that is not a federated object.

use fedhub_core::json::text;
use fedhub_core::{Kind, ObjectKey, View, other_source_kinds};
use fedhub_manifest::Object;
use serde_json::{Value, json};

use super::overrides::about_copy;
use super::spec::is_within;
use crate::loader::store_value;
use crate::preview::Preview;
use crate::preview::note::Note;
use crate::preview::types::FileTypes;
use crate::schema::{Flaw, Violation};
use crate::types::files::is_a;

/// What its `refusals` do not say already; nothing, for an object of any other kind.
pub fn check(
    object: &Object,
    preview: &Preview<'_>,
    refusals: &[(Flaw, Note)],
    view: &mut View,
    types: &mut FileTypes,
) -> Vec<Note> {
    let Some(kind) = other_source_kinds().into_iter().find(|it| is_a(object, it)) else {
        return Vec::new();
    };
    let key = store(object, kind, preview, view);
    let Some(binding) = view.object(&key) else {
        return Vec::new();
    };

    let mut notes = Vec::new();
    for pointer in binding.template_pointers() {
        let Some(template) = object.value().pointer(&pointer) else {
            continue;
        };
        for violation in violations(template, types) {
            let pointer = format!("{pointer}{}", violation.pointer);
            notes.push(about_copy(pointer, &violation));
        }
    }
    for problem in view.problems(binding) {
        let at = problem.at.unwrap_or_default();
        let is_cause =
            |(flaw, note): &(Flaw, Note)| *flaw != Flaw::Unknown && is_within(&note.pointer, &at);
        if refusals.iter().any(is_cause) {
            continue;
        }
        notes.push(match problem.may_pass {
            true => Note::warning(at, format!("according to the files, {}", problem.message)),
            false => Note::error(at, problem.message),
        });
    }
    notes
}

/// Gives `view` the object's name and spec, which is all that is sure to be readable.
pub fn store(object: &Object, kind: &Kind, preview: &Preview<'_>, view: &mut View) -> ObjectKey {
    let key = preview.key(object, kind);
    let metadata = json!({"name": key.name, "namespace": key.namespace});
    let stored = json!({"metadata": metadata, "spec": object.value()["spec"]});
    view.remove(&key);
    let _ = store_value(view, kind, &stored);
    key
}

/// What Kubernetes' schema has against a manifest that names its own kind.
pub fn violations(manifest: &Value, types: &mut FileTypes) -> Vec<Violation> {
    let target = Kind::new("", "v1", text(&manifest["kind"]), "", true);
    // The hub supplies the metadata, and drops the status.
    let mut copy = json!({"metadata": {}});
    json_patch::merge(&mut copy, manifest);
    let mut found = types.check_built_in(&target, &copy);
    found.retain(|it| !it.pointer.starts_with("/status/"));
    found
}
