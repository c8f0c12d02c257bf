//! Taints, tolerations and exclusions.

use super::kit::*;
use crate::harness::*;
use crate::stock::{Federated, PRICE};

#[test]
fn taints_are_edited_as_kubectl_edits_a_nodes() {
    let t = exclusive();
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
    assert_has(
        &says(&["clusters"]),
        "ash: tainted gpu=b:NoSchedule, fedhub.io/unschedulable:NoSchedule",
    );
    assert_eq!(taints()[1]["key"], "fedhub.io/unschedulable");
    assert_eq!(says(&["uncordon", "ash"]), "ash uncordoned\n");
    assert_eq!(says(&["uncordon", "ash"]), "ash was not cordoned\n");
    assert_eq!(says(&["taint", "ash", "gpu-"]), "ash untainted\n");
    assert_eq!(taints(), Value::Null);
}

#[test]
fn a_cordon_keeps_new_copies_away_and_no_execute_removes_the_rest() {
    let t = exclusive();
    let old = config_map(&t.hub, "old", "{}").landed();
    let tolerating = |name, toleration: &str| {
        config_map(
            &t.hub,
            name,
            format!("placement: {{tolerations: [{toleration}]}}"),
        )
        .landed()
    };
    let patient = tolerating(
        "patient",
        "{key: gpu, operator: Exists, tolerationSeconds: 3600}",
    );
    let brief = tolerating(
        "brief",
        "{key: gpu, operator: Exists, tolerationSeconds: 3}",
    );
    let other = tolerating("other", "{key: gpu, value: b}");

    say(&t, "cordon ash");
    t.barrier_on(&[&t.birch]);
    let new = config_map(&t.hub, "new", "{}").landed();
    let named = config_map(&t.hub, "named", placed(&["ash", "birch"])).landed();
    let bold = tolerating("bold", "{operator: Exists}");
    assert_eq!(new.holders(&t), ["birch", "cedar"]);
    assert_eq!(named.holders(&t), ["birch"]);
    assert_eq!(bold.holders(&t), ["ash", "birch", "cedar"]);
    assert_has(&new.verb("explain").success(), "fedhub.io/unschedulable");

    // What is there is still looked after, also by a hub that has lost its records.
    old.reprice("4")
        .wait_across(&t, PRICE, json!(["4", "4", "4"]));
    old.copy_at(&t.ash).delete();
    old.copy_at(&t.ash).appears();
    t.process.kill();
    old.restore();
    t.process.restart(&[]);
    old.reprice("5").propagated();
    assert_eq!(old.across(&t, PRICE), json!(["5", "5", "5"]));
    assert_eq!(new.holders(&t), ["birch", "cedar"]);

    say(&t, "uncordon ash");
    named.wait_holders(&t, &["ash", "birch"]);

    say(&t, "taint ash gpu=a:NoExecute");
    for evicted in [&old, &new, &other, &brief] {
        evicted.wait_holders(&t, &["birch", "cedar"]);
    }
    for kept in [&bold, &patient] {
        assert_eq!(kept.holders(&t), ["ash", "birch", "cedar"]);
    }
    let namespace = t.ash.object("Namespace", &t.ns).get();
    assert_eq!(namespace["status"]["phase"], "Active");

    say(&t, "taint ash gpu-");
    brief.wait_holders(&t, &["ash", "birch", "cedar"]);
}

#[test]
fn an_excluded_cluster_loses_its_copy_or_keeps_it_unlabelled() {
    let t = shared();
    let exclusion = "placement: {excludeClusters: [{name: birch}]}";
    let plain = config_map(&t.hub, "plain", "{}").landed();
    let kept = config_map(&t.hub, "kept", "onDeselect: Orphan").landed();
    let orphan = kept.copy_at(&t.birch);
    let uid = orphan.uid();

    plain.edit(exclusion).wait_holders(&t, &["ash", "cedar"]);
    assert_has(&plain.verb("explain").success(), "excludeClusters");
    kept.edit(exclusion).reprice("4").propagated();
    orphan.wait(|copy| !crate::stock::is_labelled(copy));
    kept.delete().disappears();

    assert_eq!(kept.holders(&t), ["birch"]);
    assert_eq!(orphan.uid(), uid);
}
