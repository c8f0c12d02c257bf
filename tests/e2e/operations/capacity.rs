//! The replicas that an evacuation takes along, and gives back.

use super::evacuation::plan;
use super::fleet::{PodHistory, moves_of, replicas, workload};
use super::{deployment, ends};
use crate::harness::*;

/// A FederatedDeployment with no `replicas`, which its members then scale to these counts.
pub fn autoscaled(t: &Test, name: &str, counts: [Option<i64>; 3]) -> Object {
    let mut spec = deployment(name, 1);
    spec.as_object_mut().unwrap().remove("replicas");
    let holders = || (t.members().into_iter().zip(counts)).filter(|(_, count)| count.is_some());
    let clusters = Vec::from_iter(holders().map(|(member, _)| json!({"name": member.name()})));
    let spec = json!({"placement": {"clusters": clusters}, "template": {"spec": spec}});
    let object = (t.hub)
        .apply(json!({"kind": "FederatedDeployment", "metadata": {"name": name}, "spec": spec}));
    object.propagated();
    for (member, count) in holders() {
        let copy = member.object("Deployment", name);
        copy.patch(json!({"spec": {"replicas": count}}));
    }
    replicas(t, name, counts);
    object
}

#[test]
fn members_counts_and_splits_move_whole_and_are_restored() {
    let t = shared_with_pods();
    let web = autoscaled(&t, "web", [Some(10), Some(8), None]);
    t.hub.apply(
        "
        kind: ReplicaSchedulingPreference
        metadata: {name: split}
        spec: {targetKind: FederatedDeployment, totalReplicas: 12}",
    );
    workload(&t, "split", "clusterSelector: {}", json!({}));
    replicas(&t, "split", [Some(4); 3]);
    let history = PodHistory::start(&t);

    let moves = [("web", "ash"), ("split", "cedar")];
    ends(&plan(&t, "away", &moves, "from: birch"), "Completed");
    replicas(&t, "web", [Some(18), None, None]);
    replicas(&t, "split", [Some(4), None, Some(8)]);

    let moves = [("web", "birch"), ("split", "birch")];
    ends(&plan(&t, "back", &moves, "undo: true"), "Completed");
    replicas(&t, "web", [Some(10), Some(8), None]);
    replicas(&t, "split", [Some(4); 3]);
    assert!(moves_of(&web).is_empty());
    assert_eq!(
        ["web", "split"].map(|it| history.fewest_ready(it)),
        [18, 12]
    );
}

#[test]
fn a_count_is_the_members_again_and_moves_are_undone_in_any_order() {
    let t = shared_with_pods();
    let web = autoscaled(&t, "web", [Some(2), Some(3), Some(1)]);
    for from in ["birch", "cedar"] {
        let away = plan(&t, from, &[("web", "ash")], json!({ "from": from }));
        ends(&away, "Completed");
    }
    replicas(&t, "web", [Some(6), None, None]);
    let copy = t.ash.object("Deployment", "web");
    copy.patch("spec: {replicas: 7}");
    web.patch("spec: {template: {metadata: {labels: {edited: 'yes'}}}}");
    copy.wait_for("/metadata/labels/edited", "yes");
    replicas(&t, "web", [Some(7), None, None]);

    for (home, counts) in [
        ("birch", [Some(4), Some(3), None]),
        ("cedar", [Some(3), Some(3), Some(1)]),
    ] {
        let back = plan(&t, &format!("to-{home}"), &[("web", home)], "undo: true");
        ends(&back, "Completed");
        replicas(&t, "web", counts);
    }
}
