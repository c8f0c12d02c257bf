//! A FederatedSecret that takes its data from a Secret on the hub.

use crate::harness::*;
use crate::stock::{Federated, assert_says, on};

const LABEL: &str = "fedhub.io/federate";
/// `first` and `second`.
const VALUES: [&str; 2] = ["Zmlyc3Q=", "c2Vjb25k"];

fn source(hub: &Kube, name: &str) -> Object {
    hub.apply(json!({
        "kind": "Secret",
        "type": "example.test/pin",
        "metadata": {"name": name},
        "data": {"pin": VALUES[0], "old": VALUES[0]},
    }))
}

fn reader(hub: &Kube, name: &str, source: &str, clusters: &[&str]) -> Object {
    hub.apply(json!({
        "kind": "FederatedSecret",
        "metadata": {"name": name},
        "spec": {"source": {"name": source}, "placement": on(clusters)},
    }))
}

#[test]
fn copies_follow_a_labelled_source_in_the_same_namespace_and_outlive_it() {
    let t = shared();
    let elsewhere = t.hub.create_namespace(&format!("{}-other", t.ns));
    source(&elsewhere, "vault").label(LABEL, "true");
    let vault = source(&t.hub, "vault");
    let pin = reader(&t.hub, "pin", "vault", &["ash"]);
    let copy = pin.copy_at(&t.ash);
    assert_says(&pin.wait_code("ash", "SourceUnavailable"), LABEL);
    assert!(!copy.exists());

    vault.label(LABEL, "true");
    assert_eq!(
        copy.wait_for("/data/pin", VALUES[0])["type"],
        "example.test/pin"
    );
    vault.patch(json!({"data": {"pin": VALUES[1], "old": null}}));
    let rotated = copy.wait_for("/data", json!({"pin": VALUES[1]}));
    let on_hub = pin.propagated().to_string() + &t.hub_log();
    assert!(VALUES.iter().all(|value| !on_hub.contains(value)));

    vault.delete();
    pin.wait_code("ash", "SourceUnavailable");
    t.barrier();
    assert_eq!(copy.get(), rotated);
    pin.delete().disappears();
    assert!(!copy.exists());
}

#[test]
fn a_hub_that_is_its_own_member_never_writes_or_deletes_a_source() {
    let t = exclusive();
    t.hub
        .system()
        .join("home", &t.hub)
        .wait_condition("Ready", "True");
    let vault = source(&t.hub, "vault");
    let before = vault.label(LABEL, "true").get();
    let same_name = reader(&t.hub, "vault", "vault", &["home", "ash"]).landed();
    assert_eq!(same_name.copy_at(&t.ash).get()["data"], before["data"]);

    t.process.restart(&[]);
    let audit = t.ash.audit();
    t.barrier();
    audit.assert_quiet();

    same_name.patch("spec: {source: null, template: {stringData: {pin: other}}}");
    same_name.wait_code("home", "AlreadyExists");
    same_name.delete().disappears();
    assert_eq!(vault.get(), before);
}
