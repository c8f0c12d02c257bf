//! Which clusters an object selects.

use crate::copies::{author, listed, set};
use crate::harness::*;
use crate::stock::{Federated, PRICE, assert_says, on, price_list};

const MALFORMED: &str = "clusterSelector: {matchExpressions: [{key: ring, operator: In}]}";

fn placed(t: &Test, name: &str, placement: &str) -> Object {
    let spec = format!("{{placement: {{{placement}}}, template: {{data: {{apple: '3'}}}}}}");
    author(t, "ConfigMap", name, spec)
}

/// Waits until status lists exactly these clusters, and checks that exactly they hold a copy.
#[track_caller]
fn assert_placed(t: &Test, federated: &Object, expected: &[&str]) {
    federated.wait(|it| listed(it) == expected);
    assert_eq!(listed(&federated.propagated()), expected);
    let holders = t.members().into_iter();
    let holders = holders.filter(|member| federated.copy_at(member).exists());
    assert_eq!(
        holders.map(Kube::name).collect::<Vec<_>>(),
        expected,
        "{federated:?}"
    );
}

#[test]
fn a_list_or_else_a_selector_picks_the_clusters() {
    let t = shared();
    let term = |term| format!("clusterSelector: {{matchExpressions: [{{{term}}}]}}");
    let all = ["ash", "birch", "cedar"];
    let cases: [(&str, &[&str]); 13] = [
        ("", &[]),
        ("clusterSelector: {}", &all),
        ("clusterSelector: {matchLabels: {}}", &all),
        (
            "clusterSelector: {matchLabels: {region: eu, ring: early}}",
            &["ash"],
        ),
        (
            &term("key: region, operator: In, values: [us, asia]"),
            &["birch"],
        ),
        (
            &term("key: region, operator: NotIn, values: [us]"),
            &["ash", "cedar"],
        ),
        (&term("key: ring, operator: Exists"), &all),
        (&term("key: ring, operator: DoesNotExist"), &[]),
        (
            "clusterSelector: {matchLabels: {region: eu}, \
             matchExpressions: [{key: ring, operator: NotIn, values: [early]}]}",
            &["cedar"],
        ),
        ("clusters: [], clusterSelector: {}", &[]),
        (
            "clusters: [{name: birch}], clusterSelector: {matchLabels: {region: eu}}",
            &["birch"],
        ),
        (&format!("clusters: [{{name: ash}}], {MALFORMED}"), &["ash"]),
        (
            "clusters: [{name: cedar}, {name: ash}, {name: cedar}]",
            &["ash", "cedar"],
        ),
    ];

    let objects: Vec<_> = (cases.iter().enumerate())
        .map(|(index, (placement, _))| placed(&t, &format!("case-{index}"), placement))
        .collect();

    for (federated, (_, expected)) in objects.iter().zip(cases) {
        assert_placed(&t, federated, expected);
    }
}

#[test]
fn an_unknown_cluster_is_skipped_and_mentioned() {
    let t = shared();

    let prices = price_list(&t.hub, "prices", &["ash", "brich"]);

    assert_placed(&t, &prices, &["ash"]);
    assert_says(condition(&prices.get(), "Propagation"), "brich");
}

#[test]
fn a_malformed_selector_touches_no_member() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let audits = t.members().map(Kube::audit);

    let spec =
        json!({ "placement": MALFORMED.into_value(), "template": { "data": { "apple": "4" } } });
    set(&prices, "/spec", spec);

    assert_says(&prices.wait_reason("ComputePlacementFailed"), "ring");
    prices.wait_code("ash", "PlacementUnknown");
    t.barrier();
    audits.iter().for_each(Audit::assert_quiet);

    prices.move_to(&["ash"]).propagated();
    assert_eq!(prices.copy_at(&t.ash).get().pointer(PRICE).unwrap(), "4");
}

#[test]
fn the_federated_namespace_limits_its_objects_and_follows_edits() {
    let t = shared();
    let narrow = t.hub.create_namespace(&format!("{}-narrow", t.ns));
    let namespace = narrow.apply(json!({
        "kind": "FederatedNamespace",
        "metadata": { "name": narrow.ns },
        "spec": { "placement": on(&["ash", "cedar"]) },
    }));

    let prices = price_list(&narrow, "prices", &["ash", "birch"]);
    assert_placed(&t, &prices, &["ash"]);

    namespace.move_to(&["ash", "birch", "cedar"]);
    assert_placed(&t, &prices, &["ash", "birch"]);
}

#[test]
fn copies_follow_the_labels_of_clusters() {
    let t = exclusive();
    let prices = placed(
        &t,
        "prices",
        "clusterSelector: {matchLabels: {ring: early}}",
    );
    assert_placed(&t, &prices, &["ash", "birch"]);

    t.cluster("ash").label("ring", "late");
    t.cluster("birch").label("ring", Value::Null);
    t.cluster("cedar").label("ring", "early");

    assert_placed(&t, &prices, &["cedar"]);
}
