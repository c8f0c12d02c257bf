//! Deleting and orphaning federated objects.

use fedhub_api::keys::{
    DELETE_OPTION_ANNOTATION, DELETION_TIMEOUT_ANNOTATION, MANAGED_LABEL, ORPHAN_ANNOTATION,
    SYNC_FINALIZER,
};

use crate::harness::*;
use crate::stock::{
    Federated, assert_nothing_deleted, assert_says, is_labelled, price_list, reroute,
};

#[test]
fn every_delete_names_the_version_that_was_seen() {
    let t = shared();
    let theirs = t
        .cedar
        .create("{kind: ConfigMap, metadata: {name: prices}}");
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    assert_eq!(
        prices.get()["metadata"]["finalizers"],
        json!([SYNC_FINALIZER])
    );
    let members = [&t.ash, &t.birch];
    let seen = members.map(|member| (member.audit(), prices.copy_at(member).get()));

    prices.move_to(&["ash"]).propagated();
    prices.delete().disappears();

    for (member, (audit, copy)) in members.into_iter().zip(seen) {
        assert!(!prices.copy_at(member).exists());
        let [delete] = &audit.deletions()[..] else {
            panic!("not one deletion: {:#?}", audit.writes());
        };
        let [uid, version] = ["uid", "resourceVersion"].map(|key| &copy["metadata"][key]);
        assert_eq!(
            delete.delete_options["preconditions"],
            json!({ "uid": uid, "resourceVersion": version })
        );
    }
    assert!(theirs.exists());
}

#[test]
fn a_copy_that_opts_out_just_before_the_delete_arrives_survives() {
    let t = exclusive();
    let proxy = reroute(&t, &t.ash);
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let (copy, audit) = (prices.copy_at(&t.ash), t.ash.audit());
    let racer = copy.clone();
    proxy.intercept(move |method, _| {
        if method == "DELETE" {
            racer.label(MANAGED_LABEL, "false");
        }
        None
    });

    prices.delete().disappears();

    assert_eq!(copy.get()["metadata"]["labels"][MANAGED_LABEL], "false");
    let codes: Vec<_> = audit.writes().iter().map(|write| write.code).collect();
    assert_eq!(codes, [Some(409)]);
}

#[test]
fn delete_options_apply_to_deletion_and_not_to_deselection() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    let (ash, birch) = (t.ash.audit(), t.birch.audit());
    let options = json!({ "propagationPolicy": "Foreground", "gracePeriodSeconds": 7 });
    prices.annotate(DELETE_OPTION_ANNOTATION, options.to_string());

    prices.move_to(&["ash"]).propagated();
    prices.delete();

    // Nothing collects garbage in ash, so a foreground deletion waits for the test.
    let copy = prices.copy_at(&t.ash);
    copy.wait_for("/metadata/finalizers/0", "foregroundDeletion");
    prices.wait_code("ash", "WaitingForRemoval");
    assert_says(&prices.wait_reason("CheckClusters"), "waiting for ash");
    t.barrier();
    assert!(prices.exists());
    copy.patch("metadata: {finalizers: null}");
    prices.disappears();

    assert_eq!(ash.deletions().len(), 1);
    let sent = |audit: &Audit| audit.deletions().remove(0).delete_options;
    assert_eq!(sent(&ash)["gracePeriodSeconds"], 7);
    assert!(sent(&ash)["preconditions"]["uid"].is_string());
    assert_eq!(sent(&birch)["propagationPolicy"], "Background");
}

#[test]
fn unusable_delete_options_block_the_deletion_until_they_are_removed() {
    let t = shared();
    for options in ["{not json", r#"{"preconditions": {"uid": "another"}}"#] {
        let prices = price_list(&t.hub, "prices", &["ash"]).landed();
        prices.annotate(DELETE_OPTION_ANNOTATION, options).delete();

        assert_says(
            &prices.wait_code("ash", "DeletionFailed"),
            DELETE_OPTION_ANNOTATION,
        );
        assert!(prices.copy_at(&t.ash).exists());

        prices
            .annotate(DELETE_OPTION_ANNOTATION, Value::Null)
            .disappears();
        assert!(!prices.copy_at(&t.ash).exists());
    }
}

#[test]
fn orphaning_needs_the_exact_value_and_does_not_cover_deselection() {
    let t = shared();
    let [kept, lost] = [("kept", "true"), ("lost", "True")].map(|(name, value)| {
        let object = price_list(&t.hub, name, &["ash", "birch"]).landed();
        object
            .annotate(ORPHAN_ANNOTATION, value)
            .move_to(&["ash"])
            .propagated();
        assert!(!object.copy_at(&t.birch).exists());
        object.delete().disappears();
        object.copy_at(&t.ash)
    });

    assert!(!is_labelled(&kept.get()));
    assert_eq!(kept.get()["data"], json!({ "apple": "3" }));
    assert!(!lost.exists());
}

#[test]
fn orphaning_ends_although_a_copy_is_already_gone() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    let uid = prices.copy_at(&t.birch).uid();
    prices.annotate(ORPHAN_ANNOTATION, "true");

    t.process.kill();
    prices.copy_at(&t.ash).delete();
    prices.delete();
    t.process.restart(&[]);

    prices.disappears();
    t.barrier();
    assert!(!prices.copy_at(&t.ash).exists());
    let kept = prices.copy_at(&t.birch).get();
    assert_eq!(kept["metadata"]["uid"], uid);
    assert!(!is_labelled(&kept));
}

/// Stops a member and deletes three objects. Returns the two that it holds, which wait for it.
fn delete_while_down(t: &Exclusive, down: &Kube, name: &str) -> [Object; 2] {
    let near = price_list(&t.hub, "near", &["ash"]).landed();
    let [wide, moved] = ["wide", "moved"].map(|it| price_list(&t.hub, it, &["ash", name]).landed());
    down.stop();
    t.cluster(name).wait_condition("Ready", "False");
    moved.move_to(&["ash"]).wait_code(name, "ClusterNotReady");

    near.delete().disappears();
    for object in [&wide, &moved] {
        object.delete().copy_at(&t.ash).disappears();
        object.wait_code(name, "ClusterNotReady");
        let waits = object.wait(|it| entry(it, "ash").is_null());
        assert_says(
            condition(&waits, "Propagation"),
            &format!("waiting for {name}"),
        );
    }
    [wide, moved]
}

#[test]
fn a_down_cluster_blocks_only_deletions_of_what_it_holds_until_it_returns() {
    let t = exclusive();
    let [orphaned, hasty, patient, garbled] = [
        ("orphaned", ORPHAN_ANNOTATION, "true"),
        ("hasty", DELETION_TIMEOUT_ANNOTATION, "2s"),
        ("patient", DELETION_TIMEOUT_ANNOTATION, "1h"),
        ("garbled", DELETION_TIMEOUT_ANNOTATION, "soon"),
    ]
    .map(|(name, key, value)| {
        let object = price_list(&t.hub, name, &["ash", "birch"]).landed();
        object.annotate(key, value);
        object
    });
    let [wide, moved] = delete_while_down(&t, &t.birch, "birch");

    patient.delete().wait_code("birch", "ClusterNotReady");
    garbled.delete();
    orphaned.delete().disappears();
    hasty.delete().disappears();
    assert!(!hasty.copy_at(&t.ash).exists());
    assert_says(
        &garbled.wait_code("birch", "ClusterNotReady"),
        DELETION_TIMEOUT_ANNOTATION,
    );
    let waiting = [wide, moved, patient, garbled];
    assert!(waiting.iter().all(Object::exists));

    t.birch.resume();
    for object in waiting {
        object.disappears();
        assert!(!object.copy_at(&t.birch).exists(), "{object:?}");
    }
    t.barrier();
    assert!(orphaned.copy_at(&t.birch).exists() && hasty.copy_at(&t.birch).exists());
}

#[test]
fn unjoining_ends_the_wait_and_what_is_left_is_counted_but_never_touched() {
    let t = exclusive();
    // A member of its own, so that no other test's leftovers are counted.
    let damson = fresh_cluster();
    let cluster = t.hub.system().join("damson", &damson);
    let stays = price_list(&t.hub, "stays", &["damson"]).landed();
    let uid = stays.copy_at(&damson).uid();
    let waiting = delete_while_down(&t, &damson, "damson");

    cluster.delete();
    waiting.iter().for_each(Object::disappears);
    stays.wait(|it| entry(it, "damson").is_null());

    let audits = [damson.audit()];
    damson.resume();
    t.hub.system().join("damson", &damson);
    cluster.wait_for("/status/strayCopies", 2);
    stays.wait_code("damson", "");
    assert_eq!(stays.copy_at(&damson).uid(), uid);

    // Unjoining a cluster that answers takes nothing from it either.
    cluster.delete();
    stays.wait(|it| entry(it, "damson").is_null());
    stays.delete().disappears();
    t.hub.system().join("damson", &damson);
    cluster.wait_for("/status/strayCopies", 3);
    stays.copy_at(&damson).delete();
    cluster.wait_for("/status/strayCopies", 2);

    t.barrier();
    assert_nothing_deleted(&audits);
    assert!(
        waiting
            .iter()
            .all(|it| is_labelled(&it.copy_at(&damson).get()))
    );
}
