//! The stop button, in each of its scopes.

use fedhub_api::keys::{ORPHAN_ANNOTATION, PAUSED_ANNOTATION};

use crate::harness::*;
use crate::stock::{Federated, PRICE, assert_says, is_labelled, price_list};

/// One object for each kind of write that ash can be due.
struct Workload([Object; 8]);

impl Workload {
    fn new(t: &Test) -> Self {
        let names = [
            "new", "edited", "drifted", "lost", "moved", "deleted", "orphaned", "canary",
        ];
        let objects = names.map(|name| {
            let clusters: &[&str] = if name == "new" { &[] } else { &["ash"] };
            price_list(&t.hub, name, clusters)
        });
        Self(objects.map(Object::landed))
    }

    /// Pauses `scopes`, makes every write due, and checks that each waits until the pause is lifted.
    fn check(&self, t: &Test, scopes: &[Object], meanwhile: impl FnOnce()) {
        let [new, edited, drifted, lost, moved, deleted, orphaned, canary] = &self.0;
        for scope in scopes {
            scope.annotate(PAUSED_ANNOTATION, "true");
        }
        wait_until_held(canary);
        let audit = t.ash.audit();

        new.move_to(&["ash"]);
        edited.reprice("4");
        drifted.copy_at(&t.ash).patch("data: {apple: free}");
        lost.copy_at(&t.ash).delete();
        moved.move_to(&[]);
        deleted.delete();
        orphaned.annotate(ORPHAN_ANNOTATION, "true").delete();
        for object in &self.0 {
            let entry = object.wait_code("ash", "Paused");
            assert_says(&entry, PAUSED_ANNOTATION);
            assert_says(&entry, &scopes[0].kind);
            object.wait_condition("Propagation", "False");
        }
        meanwhile();
        audit.assert_quiet();

        for scope in scopes {
            scope.annotate(PAUSED_ANNOTATION, Value::Null);
        }
        for (object, price) in [(new, "3"), (edited, "4"), (drifted, "3"), (lost, "3")] {
            object.copy_at(&t.ash).wait_for(PRICE, price);
            object.propagated();
        }
        moved.copy_at(&t.ash).disappears();
        deleted.disappears();
        orphaned.disappears();
        assert!(!deleted.copy_at(&t.ash).exists());
        assert!(!is_labelled(&orphaned.copy_at(&t.ash).get()));
    }
}

/// A pause reaches the hub by a watch of its own, so edits are tried until one is held.
fn wait_until_held(canary: &Object) {
    let try_edit = || {
        let answered = canary.reprice(&unique("price")).wait(|it| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && entry(it, "ash")["status"] != "Pending"
        });
        entry(&answered, "ash")["status"].clone()
    };
    eventually("the pause to take hold", try_edit, |code| code == "Paused");
}

#[test]
fn a_paused_object_is_not_written() {
    let t = shared();
    let workload = Workload::new(&t);
    workload.check(&t, &workload.0, || t.barrier());
}

#[test]
fn a_paused_federated_namespace_stops_writes_to_it_and_in_it() {
    let t = shared();
    let namespace = t.federated_namespace();
    Workload::new(&t).check(&t, std::slice::from_ref(&namespace), || {
        namespace.patch("spec: {template: {metadata: {labels: {team: fruit}}}}");
        namespace.wait_code("ash", "Paused");
        t.barrier();
    });
    namespace
        .copy_at(&t.ash)
        .wait_for("/metadata/labels/team", "fruit");
}

#[test]
fn a_paused_cluster_is_not_written_while_the_others_are() {
    let t = exclusive();
    Workload::new(&t).check(&t, &[t.cluster("ash")], || {
        t.barrier_on(&[&t.birch, &t.cedar]);
    });
}

#[test]
fn a_paused_hub_writes_to_no_member_even_after_a_restart() {
    let t = exclusive();
    Workload::new(&t).check(&t, &[t.config()], || {
        let audits = t.members().map(Kube::audit);
        t.process.restart(&[]);
        let later = price_list(&t.hub, "later", &["ash", "birch", "cedar"]);
        for member in t.members() {
            later.wait_code(member.name(), "Paused");
        }
        audits.iter().for_each(Audit::assert_quiet);
    });
}

#[test]
fn a_paused_object_keeps_its_namespace_where_it_has_a_copy() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    wait_until_held(prices.annotate(PAUSED_ANNOTATION, "true"));
    let (namespace, audit) = (t.federated_namespace(), t.ash.audit());

    namespace.move_to(&["cedar"]);

    assert_says(&namespace.wait_code("ash", "Paused"), "prices");
    namespace.copy_at(&t.birch).finalize_namespace();
    t.barrier();
    audit.assert_quiet();

    prices.annotate(PAUSED_ANNOTATION, "false");
    prices.copy_at(&t.ash).disappears();
    namespace.copy_at(&t.ash).finalize_namespace();
    namespace.propagated();
}
