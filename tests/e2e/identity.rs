//! The hub knows which cluster each member is, and when its KubeFedConfig has been replaced.

use fedhub_api::keys::{
    CLUSTER_UID_ANNOTATION, HUB_ANNOTATION, PAUSE_NOTE_ANNOTATION, PAUSED_ANNOTATION,
    SECOND_NAME_ANNOTATION,
};
use fedhub_sandbox::Login;

use crate::harness::*;
use crate::stock::{Federated, PRICE, assert_nothing_deleted, assert_says, price_list};

fn cluster_uid(member: &Kube) -> Value {
    member.object("Namespace", "kube-system").uid()
}

fn annotation(object: &Value, key: &str) -> Value {
    object["metadata"]["annotations"][key].clone()
}

/// The `Ready` condition, once it has this reason.
#[track_caller]
fn wait_reason(cluster: &Object, reason: &str) -> Value {
    let found = cluster.wait(|it| condition(it, "Ready")["reason"] == reason);
    condition(&found, "Ready").clone()
}

#[test]
fn members_whose_secrets_are_swapped_are_neither_written_to_nor_read() {
    let t = exclusive();
    let system = t.hub.system();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let audits = [t.ash.audit(), t.birch.audit()];

    system.join("ash", &t.birch);
    wait_reason(&t.cluster("ash"), "ClusterIdentityMismatch");
    system.join("birch", &t.ash);
    for is_restarted in [false, true] {
        if is_restarted {
            t.process.restart(&[]);
        }
        for (name, other) in [("ash", "birch"), ("birch", "ash")] {
            let ready = wait_reason(&t.cluster(name), "ClusterIdentityMismatch");
            assert_eq!(ready["status"], "False");
            assert_says(&ready, &format!("lead to the member {other}"));
        }
        prices.wait_code("ash", "ClusterNotReady");
        t.barrier_on(&[&t.cedar]);
    }
    assert!(entry(&prices.get(), "birch").is_null());
    let listed = t.hub.fedhub(&["get", "configmaps", "-n", &t.ns]);
    assert!(!listed.stdout.contains("prices"), "{listed:#?}");
    assert!(listed.stderr.contains("lead to the cluster"), "{listed:#?}");
    let refusal = t.hub.fedhub(&["join", "ash", "--rebuilt"]).failure();
    assert!(refusal.contains("lead to the member birch"), "{refusal}");
    for audit in &audits {
        let mut requests = audit.requests();
        requests.retain(|it| it.user == HUB_USER && it.is_write());
        assert!(requests.is_empty(), "{requests:#?}");
    }

    system.join("ash", &t.ash);
    system.join("birch", &t.birch);
    prices.reprice("4").copy_at(&t.ash).wait_for(PRICE, "4");
}

#[test]
fn an_address_that_leads_to_another_member_gets_no_write() {
    let t = exclusive();
    let cedar = t.cluster("cedar");
    price_list(&t.hub, "prices", &["cedar"]).landed();
    // As `kubectl replace` would, this also drops the annotation.
    let access = t.ash.server.access();
    t.hub.system().apply(json!({
        "kind": "Secret",
        "metadata": {"name": "other"},
        "stringData": {"token": access.token(HUB_USER).unwrap()},
    }));
    let audit = t.ash.audit();
    cedar.patch(json!({
        "metadata": {"annotations": null},
        "spec": {"apiEndpoint": access.url(), "disabledTLSValidations": ["*"], "secretRef": {"name": "other"}},
    }));

    assert_says(
        &wait_reason(&cedar, "ClusterIdentityMismatch"),
        "the member ash",
    );
    assert_eq!(
        annotation(&cedar.get(), CLUSTER_UID_ANNOTATION),
        cluster_uid(&t.cedar)
    );
    t.barrier_on(&[&t.ash, &t.birch]);
    audit.assert_quiet();
}

#[test]
fn a_second_name_takes_no_write_until_the_first_is_gone() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let (uid, audit) = (prices.copy_at(&t.ash).uid(), t.ash.audit());
    let alder = t.hub.system().join("alder", &t.ash);
    let ready = wait_reason(&alder, "ClusterAlreadyJoined");
    assert_eq!(ready["status"], "False");
    assert_says(&ready, "already the member ash");

    let later = price_list(&t.hub, "later", &["alder"]);
    prices.move_to(&["alder"]).propagated();
    t.process.restart(&[]);
    assert_says(&later.wait_code("alder", "Paused"), "second name");
    t.barrier();
    audit.assert_quiet();

    t.cluster("ash").delete();
    later.propagated();
    prices.reprice("4").copy_at(&t.ash).wait_for(PRICE, "4");
    assert_eq!(prices.copy_at(&t.ash).uid(), uid);
    alder.wait_condition("Ready", "True");
    assert!(annotation(&alder.get(), SECOND_NAME_ANNOTATION).is_null());
    assert_nothing_deleted(&[audit]);
}

#[test]
fn a_member_registered_by_hand_is_accepted_as_rebuilt_only_on_request() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["birch"]).landed();
    let (birch, rebuilt) = (t.cluster("birch"), fresh_cluster());
    // A new member whose first address was another's needs no such request.
    let damson = t.hub.system().join("damson", &t.ash);
    wait_reason(&damson, "ClusterAlreadyJoined");
    t.hub.system().join("damson", &rebuilt);
    wait_reason(&damson, "ClusterReady");
    t.barrier_on(&[&t.ash]);
    t.federated_namespace().wait_code("damson", "");
    damson.delete();
    (t.federated_namespace()).wait(|it| entry(it, "damson").is_null());

    let audit = rebuilt.audit();
    t.hub.system().join("birch", &rebuilt);
    let ready = wait_reason(&birch, "ClusterIdentityMismatch");
    assert_says(&ready, "fedhub join birch --rebuilt");
    t.barrier_on(&[&t.ash]);
    assert!(audit.all_writes().is_empty());

    // The context `birch` is still the old cluster.
    let refusal = t.hub.fedhub(&["join", "birch", "--rebuilt"]).failure();
    assert!(
        refusal.contains("another cluster than the context"),
        "{refusal}"
    );
    let hub_only = scratch_file(t.hub.hub_kubeconfig(Login::Token));
    let mut join = fedhub();
    join.args(["join", "birch", "--rebuilt", "--kubeconfig", &hub_only]);
    run(join, "").success();

    prices.copy_at(&rebuilt).appears();
    assert_eq!(birch.get()["status"]["clusterUID"], cluster_uid(&rebuilt));
}

#[test]
fn a_config_that_replaces_another_starts_paused() {
    let t = exclusive();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let config = t.config();
    let by_hand = || {
        let text = "{kind: KubeFedConfig, metadata: {name: kubefed}, spec: {scope: Cluster}}";
        t.hub.system().create(text);
    };
    let ways: [(&str, &dyn Fn()); 3] = [
        ("4", &|| {
            let said = t.hub.fedhub(&["install"]).success();
            assert!(
                said.contains("annotate kubefedconfig kubefed fedhub.io/paused-"),
                "{said}"
            );
        }),
        ("5", &by_hand),
        ("6", &|| {
            t.process.kill();
            by_hand();
            t.process.restart(&[]);
        }),
    ];
    for (price, create) in ways {
        config.annotate(PAUSED_ANNOTATION, "true");
        t.cluster("ash").wait_condition("Paused", "True");
        prices.reprice(price).wait_code("ash", "Paused");
        let audit = t.ash.audit();
        config.delete();
        create();

        let stored = config.wait(|it| annotation(it, HUB_ANNOTATION).is_string());
        assert_eq!(annotation(&stored, PAUSED_ANNOTATION), "true");
        assert!(annotation(&stored, PAUSE_NOTE_ANNOTATION).is_string());
        let waiting = price_list(&t.hub, &unique("waiting"), &["ash"]);
        waiting.wait_code("ash", "Paused");
        audit.assert_quiet();

        config.annotate(PAUSED_ANNOTATION, Value::Null);
        prices.copy_at(&t.ash).wait_for(PRICE, price);
        waiting.propagated();
        config.wait(|it| annotation(it, PAUSE_NOTE_ANNOTATION).is_null());
        (t.cluster("ash")).wait(|it| condition(it, "Paused").is_null());
    }
}
