//! What the hub's API server would have against an object.

use fedhub_manifest::Object;
use fedhub_plan::Kind;

use super::Note;
use crate::preview::Preview;
use crate::preview::types::{Role, Types};
use crate::schema::Flaw;

impl Preview<'_> {
    pub(super) fn refusals(
        &self,
        object: &Object,
        role: &Role,
        types: &mut Types,
    ) -> Vec<(Flaw, Note)> {
        let identity = match role {
            Role::Misspelt(version, kind) => {
                let at = if object.kind() == kind {
                    "/apiVersion"
                } else {
                    "/kind"
                };
                let message = format!("there is no such type; did you mean {kind} in {version}?");
                return vec![(Flaw::Misspelt, Note::error(at, message))];
            }
            Role::Configuration(kind) => {
                wrong_version(object, kind).or_else(|| self.astray(object))
            }
            Role::Federated(pair) => wrong_version(object, &pair.federated),
            Role::Untold | Role::Other => None,
        };
        let mut found = Vec::from_iter(identity.map(|note| (Flaw::Rule, note)));
        if object.name().is_none() {
            found.push((
                Flaw::Missing,
                Note::error("/metadata", "metadata: must have name"),
            ));
        }
        for it in types.metadata.violations(&object.value()["metadata"]) {
            let place = format!("metadata.{}", it.place);
            let place = place.strip_suffix(".the object").unwrap_or(&place);
            let message = format!("{place}: {}", it.demand);
            found.push((
                it.flaw,
                Note::error(format!("/metadata{}", it.pointer), message),
            ));
        }
        let own = types.check_own(object).into_iter();
        found.extend(own.map(|it| (it.flaw, Note::error(&it.pointer, it.to_string()))));
        found
    }

    fn astray(&self, object: &Object) -> Option<Note> {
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
