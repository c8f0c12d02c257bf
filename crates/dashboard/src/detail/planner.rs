//! All that the dashboard asks of the planner.

use fedhub_plan::{Blueprint, Cluster, Kind, NamespaceRule, ObjectKey};
use fedhub_view::{FederatedObject, Ignored, View};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::model::Choice;

/// The other hub objects that a plan of `object` rests on.
pub(super) fn grounds(view: &View, object: &FederatedObject) -> Vec<(Kind, ObjectKey)> {
    let mut grounds = Vec::new();
    let mut add = |kind: &Kind, namespace: Option<&str>, name: &str| {
        grounds.push((
            kind.clone(),
            ObjectKey::new(&kind.resource, namespace, name),
        ));
    };
    let namespace = object.blueprint.key().namespace.as_ref();
    if let Some((type_, name)) = view.namespace_type().zip(namespace) {
        add(&type_.federated, Some(name), name);
    }
    grounds
}

/// The choice for each cluster, and notes on what bears on all of them.
pub(super) fn explain(view: &View, object: &FederatedObject) -> (Vec<Choice>, Vec<String>) {
    let mut notes = Vec::new();
    if let Some(Ignored::Invalid(_, cause)) = view.ignores(object) {
        notes.push(format!("the hub ignores it: {cause}"));
    }
    let Some(input) = view.input(object) else {
        return (Vec::new(), notes);
    };
    let choices = view.fleet.values().map(|cluster| {
        let choice = input.choice(cluster);
        let placement = match (choice, input.namespace) {
            (fedhub_plan::Choice::OutsideNamespace, NamespaceRule::Within(limit)) => limit,
            _ => input.blueprint,
        };
        Choice {
            cluster: cluster.name.clone(),
            selected: (choice != fedhub_plan::Choice::Undecided).then_some(choice.is_selected()),
            reason: format!("{choice:?}"),
            message: (placement.placement()).map_or_else(str::to_owned, |it| it.explain(cluster)),
            overrides: match choice.is_selected() {
                true => object.blueprint.describe_overrides(cluster),
                false => Vec::new(),
            },
        }
    });
    (choices.collect(), notes)
}

/// What `cluster` would hold by the template alone, and what it is to hold.
pub(super) fn renderings(
    _view: &View,
    object: &FederatedObject,
    template: &Value,
    cluster: &Cluster,
) -> Result<(Value, Value), String> {
    let own = &object.blueprint;
    let spec = to_raw_value(&json!({"template": template})).ok();
    let plain = Blueprint::new(own.target(), own.key().clone(), spec.as_deref());
    let rendering = own.rendering(cluster).map_err(|it| it.message)?;
    // Overrides can mend a template that is unusable by itself.
    let plain = (plain.rendering(cluster)).map_or(json!({}), |it| it.body().clone());
    Ok((plain, rendering.body().clone()))
}
