//! What the hub's API server would have against the files' objects.

use std::collections::HashMap;

use anyhow::Result;
use fedhub_core::Kind;
use fedhub_core::names::is_dns_label;
use fedhub_manifest::{Object, Problem, Problems};
use json_patch::jsonptr::Token;

use super::Preview;
use super::note::{Note, Severity};
use super::types::{FileTypes, ObjectRole};
use crate::flags::check_label;
use crate::output;
use crate::schema::Flaw;
use crate::types::check_name;

impl<'a> Preview<'a> {
    /// Fails with all that would be refused, and warns of what is doubtful.
    pub fn admit(&self, types: &mut FileTypes) -> Result<(), Problems> {
        self.duplicates(types).iter().for_each(output::warning);
        let mut refused = Vec::new();
        for (object, role) in self.own_objects(types) {
            for (_, note) in self.refusals(object, &role, types) {
                let problem = object.locate(&note.pointer).problem(note.message);
                match note.severity {
                    Severity::Error => refused.push(problem),
                    Severity::Warning => output::warning(problem),
                }
            }
        }
        Problems::check(refused)
    }

    /// The objects that are for the hub.
    pub fn own_objects(&self, types: &FileTypes) -> Vec<(&'a Object, ObjectRole)> {
        let roles = self.objects.iter().map(|it| (it, types.role(it)));
        (roles.filter(|(_, role)| !matches!(role, ObjectRole::Other))).collect()
    }

    pub fn duplicates(&self, types: &FileTypes) -> Vec<Problem> {
        let (mut seen, mut problems) = (HashMap::new(), Vec::new());
        for (object, role) in self.own_objects(types) {
            let is_global =
                matches!(role, ObjectRole::Federated(pair) if !pair.federated.namespaced);
            let (kind, namespace) = (
                object.kind(),
                (!is_global).then(|| self.namespace_of(object)),
            );
            if let Some(name) = object.name()
                && let Some(earlier) = seen.insert((object.group(), kind, namespace, name), object)
            {
                let at = earlier.location();
                let message =
                    format!("{kind} {name:?} replaces the one at {at}; remove or rename one");
                problems.push(object.locate("/metadata/name").problem(message));
            }
        }
        problems
    }

    pub fn refusals(
        &self,
        object: &Object,
        role: &ObjectRole,
        types: &mut FileTypes,
    ) -> Vec<(Flaw, Note)> {
        let identity = match role {
            ObjectRole::Misspelt(version, kind) => {
                let at = match object.kind() == kind {
                    true => "/apiVersion",
                    false => "/kind",
                };
                let message = format!("there is no such type; did you mean {kind} in {version}?");
                return vec![(Flaw::Misspelt, Note::error(at, message))];
            }
            ObjectRole::Configuration(kind) => {
                wrong_version(object, kind).or(self.wrong_namespace(object))
            }
            ObjectRole::Companion(kind) => wrong_version(object, kind),
            ObjectRole::Federated(pair) => wrong_version(object, &pair.federated),
            ObjectRole::Untold | ObjectRole::Other => None,
        };
        let mut found = Vec::from_iter(identity.map(|note| (Flaw::Rule, note)));
        if object.name().is_none() {
            let note = Note::error("/metadata", "metadata: must have name");
            found.push((Flaw::Missing, note));
        }
        found.extend(bad_names(object).map(|note| (Flaw::Rule, note)));
        for it in types.metadata.violations(&object.value()["metadata"]) {
            let place = format!("metadata.{}", it.place);
            let place = place.strip_suffix(".the object").unwrap_or(&place);
            let (pointer, message) = (
                format!("/metadata{}", it.pointer),
                format!("{place}: {}", it.demand),
            );
            found.push((it.flaw, Note::error(pointer, message)));
        }
        let own = types.check_own(object).into_iter();
        found.extend(own.map(|it| (it.flaw, Note::error(&it.pointer, it.to_string()))));
        found
    }

    fn wrong_namespace(&self, object: &Object) -> Option<Note> {
        let message = format!(
            "the hub reads a {} only in its own namespace, {}; see --kubefed-namespace",
            object.kind(),
            self.system_namespace
        );
        (self.namespace_of(object) != self.system_namespace)
            .then(|| Note::warning("/metadata/namespace", message))
    }
}

fn wrong_version(object: &Object, kind: &Kind) -> Option<Note> {
    let served = kind.api_version();
    (object.api_version() != served)
        .then(|| Note::error("/apiVersion", format!("apiVersion: must be {served}")))
}

/// The name, namespace and labels that no API server accepts.
fn bad_names(object: &Object) -> impl Iterator<Item = Note> {
    let name = object.name().and_then(|name| check_name(name).err());
    let name = name.map(|error| Note::error("/metadata/name", error.to_string()));
    let is_bad = |name: &&str| !is_dns_label(name);
    let namespace = object.namespace().filter(is_bad).map(|name| {
        let rule =
            "use up to 63 lower-case letters, digits and hyphens, with no hyphen at either end";
        let message = format!("a namespace cannot be named {name:?}; {rule}");
        Note::error("/metadata/namespace", message)
    });
    let labels = object.value()["metadata"]["labels"].as_object();
    let labels = labels.into_iter().flatten().filter_map(|(key, value)| {
        let cause = check_label(key, value.as_str().unwrap_or_default()).err()?;
        let pointer = format!("/metadata/labels/{}", Token::new(key).encoded());
        Some(Note::error(pointer, cause))
    });
    name.into_iter().chain(namespace).chain(labels)
}
