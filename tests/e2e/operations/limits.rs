//! Where no move leads.

use super::fleet::workload;
use crate::harness::*;
use crate::stock::price_list;

#[test]
fn no_annotation_reaches_a_cluster_outside_the_namespace() {
    let t = shared();
    let name = format!("{}-limited", t.ns);
    let hub = t.hub.create_namespace(&name);
    let theirs = t.birch.create_namespace(&name);
    let namespace = hub.apply(json!({
        "kind": "FederatedNamespace",
        "metadata": {"name": name},
        "spec": {"placement": {"clusters": [{"name": "ash"}]}},
    }));
    namespace.propagated();
    let prices = price_list(&hub, "prices", &["ash"]);
    prices.propagated();
    let copy = t.ash.within(&name).object("ConfigMap", "prices");
    let uid = copy.uid();

    for (arrived, price) in [(false, "4"), (true, "5")] {
        let moves = json!([
            {"from": "ash", "to": "birch", "arrived": arrived},
            {"from": "birch", "to": "nowhere", "arrived": true},
        ]);
        prices.annotate("fedhub.io/moves", moves.to_string());
        prices.patch(json!({"spec": {"template": {"data": {"apple": price}}}}));
        copy.wait_for("/data/apple", price);
        assert_eq!(*entry(&prices.propagated(), "birch"), Value::Null);
    }
    t.barrier();
    assert!(!theirs.object("ConfigMap", "prices").exists());
    assert_eq!(copy.uid(), uid);
    prices.delete().disappears();
    namespace.delete();
}

#[test]
fn an_evacuation_stays_inside_the_selector_and_names_what_it_leaves() {
    let t = shared_with_pods();
    let selecting = |name, labels| {
        let placement = format!("clusterSelector: {{matchLabels: {{{labels}}}}}");
        workload(&t, name, &placement, json!({})).propagated();
    };
    let evacuate = |more: &[&str]| {
        let args = ["evacuate", "birch", "-n", &t.ns, "--dry-run", "-o", "json"];
        t.hub.fedhub(&[&args, more].concat())
    };
    let destinations = |more: &[&str]| {
        let plan: Value = serde_json::from_str(&evacuate(more).success()).unwrap();
        let map = &plan["spec"]["sequential-juggle-map"];
        json!(["early", "listed", "us"].map(|name| &map[format!("Deployment/{}/{name}", t.ns)]))
    };
    selecting("early", "ring: early");
    selecting("us", "region: us");
    workload(&t, "listed", "clusters: [{name: birch}]", json!({})).propagated();
    price_list(&t.hub, "prices", &["birch"]).propagated();
    price_list(&t.hub, "elsewhere", &["ash"]).propagated();

    let refusal = evacuate(&[]).failure();
    for words in [
        "us cannot be moved",
        "its labels do not meet region=us, so only --to sends it there",
        &format!("ConfigMap/{}/prices stays", t.ns),
    ] {
        assert!(refusal.contains(words), "{refusal}");
    }
    assert!(!refusal.contains("elsewhere"), "{refusal}");
    assert_eq!(destinations(&["--partial"])[0], "ash");
    assert_eq!(destinations(&["--partial"])[2], Value::Null);
    assert_eq!(destinations(&["--to", "ash"]), json!(["ash", "ash", "ash"]));
}

#[test]
fn an_evacuation_leaves_a_workload_that_is_not_the_hubs() {
    let t = shared_with_pods();
    let mut own = crate::copies::deployment();
    (own["kind"], own["metadata"]) = ("Deployment".into(), json!({"name": "envd"}));
    t.birch.create(own);
    workload(&t, "envd", "clusters: [{name: birch}]", json!({}))
        .wait_code("birch", "AlreadyExists");

    let args = ["evacuate", "birch", "-n", &t.ns, "--to", "ash", "--dry-run"];
    let said = t.hub.fedhub(&args);

    let said = said.stdout + &said.stderr;
    assert!(said.contains("is not the hub's"), "{said}");
}
