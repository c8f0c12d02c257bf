use super::*;

#[test]
fn every_cluster_has_its_reason_and_no_value_shows() {
    let t = shared();
    let early = "spec: {placement: {clusterSelector: {matchLabels: {ring: early}}}}";
    let namespace = t.federated_namespace();
    namespace.patch(early);
    let key = t.hub.apply(
        "
        kind: FederatedSecret
        metadata: {name: key}
        spec:
          placement: {clusterSelector: {matchLabels: {region: eu}}}
          template: {stringData: {pin: hush-1}}
          overrides:
          - {clusterName: oak, clusterOverrides: []}
          - clusterSelector: {matchLabels: {ring: early}}
            clusterOverrides: [{path: /stringData/pin, value: hush-2}]",
    );
    key.wait_condition("Ready", "True");

    let text = ask(&t, "explain secret/key").success();
    assert_shows(
        &text,
        "ash: selected
placement its labels meet region=eu
namespace its FederatedNamespace allows it: its labels meet ring=early
override overrides[1] (its labels meet ring=early): replace /stringData/pin
status Healthy

birch: not selected
placement its labels do not meet region=eu

cedar: not selected
placement its labels meet region=eu
namespace its FederatedNamespace rules it out: its labels do not meet ring=early
",
    );
    assert_shows(&text, "oak: the spec names it, but no KubeFedCluster");

    let data = parsed(ask(&t, "explain federatedsecrets/key -o json"));
    let reasons = [0, 1, 2].map(|index| &data["clusters"][index]["reason"]);
    assert_eq!(reasons, ["Matched", "NotMatched", "OutsideNamespace"]);
    assert_eq!(data["unknownClusters"], json!(["oak"]));
    assert!(!format!("{text}{data}").contains("hush"));

    let text = ask(&t, &format!("explain ns/{}", t.ns)).success();
    assert_shows(
        &text,
        "cedar: not selected\nplacement its labels do not meet ring=early",
    );
}

#[test]
fn a_broken_override_and_a_missing_federated_namespace_are_named() {
    let t = shared();
    stalled(&t);
    let data = parsed(ask(&t, "explain fcm/wrong -o json"));
    let birch = &data["clusters"][1];
    assert_shows(birch["problem"].as_str().unwrap(), "/no/such");
    assert_eq!(birch["reported"]["code"], "ApplyOverridesFailed");

    let plain = t.hub.create_namespace(&format!("{}-plain", t.ns));
    price_list(&plain, "prices", &["ash"]);
    let text = t
        .hub
        .fedhub(&["explain", "cm/prices", "-n", &plain.ns])
        .success();
    assert_shows(&text, "is not federated; create a FederatedNamespace");
    assert_shows(&text, "ash: undecided");
}
