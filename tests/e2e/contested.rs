//! Copies that a member replaces, fights over or cannot store in full.

use crate::copies::author;
use crate::harness::*;
use crate::stock::{Federated, PRICE, assert_says, price_list};

#[test]
fn report_leaves_a_replaced_copy_until_the_next_edit() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash"]);
    let copy = prices
        .patch("spec: {drift: Report}")
        .clone()
        .landed()
        .copy_at(&t.ash);
    let hotfix = json!({"metadata": {"name": "prices"}, "data": {"apple": "9"}});
    t.ash.request("PUT", &copy.path(), hotfix).unwrap();
    assert_says(&prices.wait_code("ash", "Drifted"), "lost the label");
    t.barrier();
    assert_eq!(copy.get()["data"]["apple"], "9");
    prices.reprice("4").propagated();
    assert_eq!(copy.get()["data"]["apple"], "4");
}

#[test]
fn a_fight_over_a_copy_is_reported_and_ends_with_the_fight() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let copy = prices.copy_at(&t.ash);
    let rounds = || {
        for _ in 0..10 {
            copy.patch("data: {apple: mine}").wait_for(PRICE, "3");
        }
        entry(&prices.get(), "ash").clone()
    };
    let fought = eventually("the fight to show", rounds, |it| it["status"] == "Drifted");
    assert_says(&fought, "keeps changing");
    prices.wait_code("ash", "");
}

#[test]
fn overwrite_leaves_a_token_to_its_controller() {
    let t = shared();
    t.cedar
        .apply("{kind: ServiceAccount, metadata: {name: robot}}");
    let spec = "
        drift: Overwrite
        placement: {clusters: [{name: cedar}]}
        template:
          type: kubernetes.io/service-account-token
          metadata: {annotations: {kubernetes.io/service-account.name: robot}}";
    let copy = author(&t, "Secret", "robot", spec)
        .landed()
        .copy_at(&t.cedar);
    let filled = copy.wait(|it| it["data"]["token"].is_string());
    t.barrier();
    assert_eq!(copy.get()["data"], filled["data"]);
    let audit = t.cedar.audit();
    t.barrier();
    audit.assert_quiet();
}

#[test]
fn a_field_that_the_member_does_not_store_is_named() {
    let t = shared();
    let prices = author(&t, "ConfigMap", "prices", "template: {colour: red}");
    let propagated = prices.propagated();
    assert_says(entry(&propagated, "ash"), "does not store /colour");
    assert_says(
        condition(&propagated, "Ready"),
        "ash does not store /colour",
    );
}
