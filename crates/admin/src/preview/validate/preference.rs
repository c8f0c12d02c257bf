//! What a ReplicaSchedulingPreference names.

use fedhub_api::ReplicaSchedulingPreference;
use fedhub_manifest::Object;
use fedhub_view::View;
use json_patch::jsonptr::Token;
use kube::Resource;

use super::{Note, unknown_cluster};
use crate::preview::types::Types;
use crate::schema::closest;

/// Nothing, for an object of any other kind.
pub(super) fn check(object: &Object, view: &View, types: &Types) -> Vec<Note> {
    if object.kind() != ReplicaSchedulingPreference::kind(&()) {
        return Vec::new();
    }
    let spec = &object.value()["spec"];
    let clusters = spec["clusters"].as_object().into_iter().flatten();
    let clusters = (clusters.filter(|(name, _)| *name != "*")).filter_map(|(name, _)| {
        let pointer = format!("/spec/clusters/{}", Token::new(name).encoded());
        unknown_cluster(view, pointer, name)
    });
    let target = spec["targetKind"].as_str();
    (clusters.chain(target.and_then(|given| wrong_target(given, types)))).collect()
}

/// A kind that is like none here may be one that the files do not mention.
fn wrong_target(given: &str, types: &Types) -> Option<Note> {
    let kinds = || types.federated_kinds().map(|kind| &*kind.kind);
    let meant =
        closest(given, kinds()).or_else(|| closest(&format!("Federated{given}"), kinds()))?;
    let message =
        format!("spec.targetKind: {given:?} is not a federated kind; did you mean {meant:?}?");
    (meant != given).then(|| Note::error("/spec/targetKind", message))
}
