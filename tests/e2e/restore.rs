//! Starting again from the API objects alone: after a restore from backup, and after a crash.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fedhub_api::keys::{APPROVAL_ANNOTATION, MANAGED_LABEL, OWNER_ANNOTATION};

use crate::harness::*;
use crate::stock::{Federated, PRICE, assert_nothing_deleted, assert_says, price_list, reroute};

fn back_up(object: &Object) -> Value {
    backup_of(object.get())
}

/// Replaces an object by its backup while the hub is down.
fn restore(t: &Exclusive, object: &Object, backup: &Value) {
    t.process.kill();
    object.erase();
    t.hub.create(backup.clone());
    t.process.restart(&[]);
}

#[test]
fn a_restore_in_any_order_deletes_nothing_and_marks_the_copies_again() {
    let t = exclusive();
    let named = price_list(&t.hub, "named", &["ash", "birch"]).landed();
    let selected = price_list(&t.hub, "selected", &[]);
    selected.patch(
        "spec: {placement: {clusters: null, clusterSelector: {matchLabels: {ring: early}}}}",
    );
    selected.propagated();
    let federated = [named, selected, t.federated_namespace()];
    let uids = || federated.each_ref().map(|it| it.copy_at(&t.ash).uid());
    let mut objects = Vec::from(["namespaces", "configmaps"].map(|name| t.type_config(name)));
    for name in ["ash", "birch", "cedar"] {
        objects.extend([t.cluster(name), t.hub.system().object("Secret", name)]);
    }
    objects.extend(federated.clone());
    let mut backup: Vec<_> = objects.iter().map(back_up).collect();
    backup.push(back_up(&t.config()));
    let (before, audits) = (uids(), t.members().map(Kube::audit));

    // Each stride is coprime to the twelve objects, and so gives another order.
    for stride in [1, 5, 11] {
        t.process.kill();
        objects.iter().for_each(Object::erase);
        t.process.restart(&[]);
        t.config().delete();
        for step in 0..backup.len() {
            t.hub
                .create(backup[(3 + step * stride) % backup.len()].clone());
        }

        for object in &federated {
            for member in [&t.ash, &t.birch] {
                let owner = object.uid();
                let copy = object.copy_at(member);
                copy.wait(|it| it["metadata"]["annotations"][OWNER_ANNOTATION] == owner);
            }
            object.propagated();
        }
        t.barrier();
        assert_nothing_deleted(&audits);
        assert_eq!(uids(), before);
    }
}

#[test]
fn a_removal_after_a_restore_waits_for_an_approval_that_is_good_once() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let old = back_up(&prices);
    prices
        .reprice("4")
        .move_to(&["ash", "birch", "cedar"])
        .propagated();
    let audits = t.members().map(Kube::audit);

    restore(&t, &prices, &old);

    prices.wait_code("ash", "UpdateHeld");
    assert_eq!(prices.copy_at(&t.ash).get()["data"]["apple"], "4");
    let approved = t.hub.fedhub(&["approve", "ash"]).success();
    assert!(approved.contains("approved update in ash"), "{approved}");
    prices.copy_at(&t.ash).wait_for(PRICE, "3");
    prices.wait(|it| it["metadata"]["annotations"][APPROVAL_ANNOTATION].is_null());
    assert_says(
        &prices.wait_code("birch", "RemovalHeld"),
        "fedhub approve birch",
    );
    let preview = t.hub.fedhub(&["approve", "birch", "--dry-run"]).success();
    assert!(preview.contains(&format!("{}/prices", t.ns)), "{preview}");
    let approval = || prices.get()["metadata"]["annotations"][APPROVAL_ANNOTATION].take();
    assert!(approval().is_null());

    // This backup is taken between an approval and its use.
    t.process.kill();
    t.hub.fedhub(&["approve", "birch"]).success();
    assert!(approval().is_string());
    restore(&t, &prices, &back_up(&prices));
    prices.wait_code("birch", "RemovalHeld");
    t.barrier();
    assert_nothing_deleted(&audits);

    t.hub.fedhub(&["approve", "birch"]).success();
    prices.copy_at(&t.birch).disappears();
    eventually("the approval to be removed", approval, Value::is_null);
    prices.wait_code("cedar", "RemovalHeld");
    assert!(prices.copy_at(&t.cedar).exists());
}

#[test]
fn an_object_that_is_made_anew_updates_the_copies_that_another_left() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash"]);
    prices.reprice("4").propagated();
    t.process.kill();
    prices.erase();
    t.process.restart(&[]);

    price_list(&t.hub, "prices", &["ash"]).propagated();

    assert_eq!(prices.copy_at(&t.ash).get()["data"]["apple"], "3");
}

#[test]
fn a_restored_federated_namespace_does_not_delete_a_namespace_unasked() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let namespace = t.federated_namespace();
    let mut old = back_up(&namespace);
    old["spec"]["placement"] = json!({ "clusters": [{ "name": "ash" }, { "name": "cedar" }] });
    let audits = t.members().map(Kube::audit);

    restore(&t, &namespace, &old);

    namespace.wait_code("birch", "RemovalHeld");
    prices.propagated();
    t.barrier();
    assert_nothing_deleted(&audits);
    t.hub.fedhub(&["approve", "birch"]).success();
    namespace.copy_at(&t.birch).finalize_namespace();
    namespace.propagated();
}

#[test]
fn a_labelled_copy_with_no_mark_is_held_until_its_cluster_is_selected() {
    let t = shared();
    let metadata = json!({ "name": "prices", "labels": { MANAGED_LABEL: "true" } });
    let copy = t
        .birch
        .create(json!({ "kind": "ConfigMap", "metadata": metadata }));
    let uid = copy.uid();

    let prices = price_list(&t.hub, "prices", &["ash"]);
    prices.wait_code("birch", "RemovalHeld");
    prices.move_to(&["ash", "birch"]).propagated();
    assert_eq!(copy.uid(), uid);

    prices.move_to(&["ash"]).propagated();
    assert!(!copy.exists());
}

#[test]
fn a_hub_killed_amid_creations_and_deletions_carries_on() {
    let t = exclusive();
    let proxy = reroute(&t, &t.birch);
    let create = |_| price_list(&t.hub, &unique("prices"), &["ash", "birch"]);
    let mut live: Vec<_> = (0..6).map(create).map(Object::landed).collect();

    for let_through in [0, 3, 7] {
        let writes = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&writes);
        proxy.intercept(move |method, _| {
            let is_late = method != "GET" && counter.fetch_add(1, Ordering::SeqCst) >= let_through;
            is_late.then_some(Fault::Hang)
        });
        let mut doomed: Vec<_> = live.drain(..4).collect();
        for (index, old) in doomed.iter().enumerate() {
            old.delete();
            live.extend([index, index].map(create));
        }
        let count = || writes.load(Ordering::SeqCst);
        eventually("a write to be under way", count, |count| {
            *count > let_through
        });
        t.process.kill();
        // Two are deleted whose creation the hub may have begun and not recorded.
        doomed.extend(live.drain(live.len() - 2..).inspect(|it| _ = it.delete()));
        proxy.intercept(|_, _| None);
        t.process.restart(&[]);

        doomed.iter().for_each(Object::disappears);
        live = live.into_iter().map(Object::landed).collect();
        let wanted: BTreeSet<_> = live.iter().map(|it| it.name.clone()).collect();
        for member in [&t.ash, &t.birch] {
            let name = |copy: Value| copy["metadata"]["name"].as_str().unwrap().to_owned();
            assert_eq!(
                BTreeSet::from_iter(member.list("ConfigMap").into_iter().map(name)),
                wanted
            );
        }
    }
}
