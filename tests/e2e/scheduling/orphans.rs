//! Copies that are left behind, with `onDeselect: Orphan`.

use super::kit::*;
use crate::harness::*;
use crate::stock::{Federated, is_labelled};

fn is_active(t: &Test, member: &Kube) -> bool {
    member.object("Namespace", &t.ns).get()["status"]["phase"] == "Active"
}

#[test]
fn an_orphaned_copy_keeps_its_namespace() {
    let t = exclusive();
    let kept = config_map(&t.hub, "kept", "onDeselect: Orphan").landed();
    let plain = config_map(&t.hub, "plain", "{}").landed();

    t.federated_namespace().move_to(&["birch", "cedar"]);
    kept.copy_at(&t.ash).wait(|copy| !is_labelled(copy));
    plain.wait_holders(&t, &["birch", "cedar"]);
    t.federated_namespace().propagated();
    t.process.restart(&[]);
    outwait_removals(&t);
    assert!(is_active(&t, &t.ash));

    // One that was left behind earlier counts too.
    kept.move_to(&["cedar"]);
    kept.copy_at(&t.birch).wait(|copy| !is_labelled(copy));
    kept.propagated();
    t.process.restart(&[]);
    t.federated_namespace().move_to(&["cedar"]);
    plain.wait_holders(&t, &["cedar"]);
    outwait_removals(&t);
    assert!(is_active(&t, &t.birch));
    assert_eq!(kept.holders(&t), ["ash", "birch", "cedar"]);
}
