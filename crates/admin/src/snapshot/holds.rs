//! The writes that the hub's gate holds until a person acts.

use fedhub_api::federated::ClusterCode;
use fedhub_api::keys::{CONFIG_NAME, PAUSED_ANNOTATION};
use fedhub_plan::{Action, Observations, Problem, Sight, Step};
use fedhub_view::{FederatedObject, View, kinds};

/// Why the write of `step`, which is from the plan of `object`, would not go.
pub(crate) fn hold(
    view: &View,
    seen: &dyn Observations,
    object: &FederatedObject,
    step: &Step,
) -> Option<Problem> {
    step.action.as_ref().filter(|action| action.is_write())?;
    pause(view, object, step).or_else(|| contents(view, seen, object, step))
}

fn pause(view: &View, object: &FederatedObject, step: &Step) -> Option<Problem> {
    let namespace = (step.object.namespace.as_deref()).and_then(|it| view.federated_namespace(it));
    let owners = [Some(object), namespace].into_iter().flatten();
    let owners = owners.map(|found| (&found.federated_type.federated, &found.meta));
    let records = [
        (&*kinds::TYPE_CONFIG, &*step.object.resource),
        (&*kinds::CONFIG, CONFIG_NAME),
        (&*kinds::CLUSTER, &*step.cluster),
    ];
    let records = (records.into_iter())
        .filter_map(|(kind, name)| Some((kind, &view.record(kind, name)?.meta)));
    let (kind, meta) = owners.chain(records).find(|(_, meta)| meta.is_paused())?;
    let message = format!(
        "{} {:?} has the annotation {PAUSED_ANNOTATION}",
        kind.kind, meta.name
    );
    Some(Problem::new(ClusterCode::Paused, message))
}

/// Deleting a Namespace would delete the copies in it, past any hold on them.
fn contents(
    view: &View,
    seen: &dyn Observations,
    object: &FederatedObject,
    step: &Step,
) -> Option<Problem> {
    if !matches!(step.action, Some(Action::Delete(_))) || !object.blueprint.target().is_namespace()
    {
        return None;
    }
    let hub = &view.settings()?.identity;
    let approved = object.meta.approval().clusters.contains(&*step.cluster);
    view.contents(&step.object.name).find_map(|inside| {
        let key = inside.blueprint.key();
        let (code, why) = match seen.observe(&step.cluster, key).sight {
            Sight::Present(copy) if !copy.is_managed_by(hub) => return None,
            Sight::Present(_) if inside.meta.is_paused() => (ClusterCode::Paused, "is paused"),
            Sight::Present(copy) if !approved && !copy.is_owned_by(&inside.meta.uid) => (
                ClusterCode::RemovalHeld,
                "was made for an earlier object of its name",
            ),
            _ => return None,
        };
        Some(Problem::new(
            code,
            format!("the Namespace holds {key}, which {why}"),
        ))
    })
}
