//! The verbs that edit a member's taints.

use crate::harness::*;

#[test]
fn taints_are_edited_as_kubectl_edits_a_nodes() {
    let t = exclusive_with_pods();
    let says = |args: &[&str]| t.hub.fedhub(args).success();
    let refuses = |args: &[&str], words: &str| {
        let error = t.hub.fedhub(args).failure();
        assert!(error.contains(words), "{error}");
    };
    let taints = || t.cluster("ash").get()["spec"]["taints"].take();

    assert_eq!(says(&["taint", "ash", "gpu=a:NoSchedule"]), "ash tainted\n");
    let first = taints();
    assert!(first[0]["timeAdded"].is_string(), "{first}");
    assert_eq!(
        says(&["taint", "ash", "gpu=a:NoSchedule"]),
        "ash unchanged\n"
    );
    refuses(
        &["taint", "ash", "old:NoExecute", "gpu=b:NoSchedule"],
        "--overwrite",
    );
    refuses(&["taint", "ash", "gpo-"], "no such taint");
    refuses(&["taint", "ash", "gpu"], "add an effect");
    refuses(&["cordon", "oak"], "no cluster named");
    refuses(&["cordon", "../secrets/ash"], "no cluster named");
    refuses(&["failover", "ash"], "ash is Ready");
    assert_eq!(taints(), first);

    says(&["taint", "ash", "gpu=b:NoSchedule", "--overwrite"]);
    assert_eq!(says(&["cordon", "ash"]), "ash cordoned\n");
    assert_eq!(says(&["cordon", "ash"]), "ash was cordoned already\n");
    assert_eq!(taints()[0]["value"], "b");
    assert_eq!(taints()[1]["key"], "fedhub.io/unschedulable");
    assert_eq!(says(&["uncordon", "ash"]), "ash uncordoned\n");
    assert_eq!(says(&["uncordon", "ash"]), "ash was not cordoned\n");
    assert_eq!(says(&["taint", "ash", "gpu-"]), "ash untainted\n");
    assert_eq!(taints(), Value::Null);
}
