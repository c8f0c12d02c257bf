//! Choosing some of the selected clusters, with `maxClusters`.

use super::kit::*;
use crate::harness::*;
use crate::stock::{Federated, assert_nothing_deleted};

#[test]
fn a_choice_is_spread_and_sticks_through_a_new_member_a_restart_and_a_restore() {
    let t = exclusive_with_pods();
    let among_early = "placement: {maxClusters: 1, clusterSelector: {matchLabels: {ring: early}}}";
    let make = |index| config_map(&t.hub, &format!("list-{index}"), among_early);
    let lists: Vec<_> = (0..24).map(make).collect();
    let choices = || -> Vec<String> {
        let holders = lists.iter().map(|list| list.clone().landed().holders(&t));
        holders.map(|names| names.join("+")).collect()
    };
    let first = choices();
    let counts = ["ash", "birch"].map(|name| first.iter().filter(|it| *it == name).count());
    assert!(
        counts[0] + counts[1] == 24 && counts.iter().all(|it| *it >= 6),
        "{first:?}"
    );
    assert_has(&lists[0].verb("explain").success(), "maxClusters");

    let audits = t.members().map(Kube::audit);
    t.cluster("cedar").label("ring", "early");
    assert_settled(&t);
    t.process.kill();
    lists[..8].iter().for_each(Object::restore);
    t.process.restart(&[]);
    outwait_removals(&t);
    assert_eq!(choices(), first);
    assert_nothing_deleted(&audits);

    // Raising the number keeps the first choice; a cluster that is ruled out is replaced.
    let (list, home) = (&lists[23], first[23].as_str());
    list.edit("placement: {maxClusters: 2}").propagated();
    let both = list.holders(&t);
    assert!(
        both.len() == 2 && both.iter().any(|it| it == home),
        "{both:?}"
    );
    list.edit(json!({ "placement": { "excludeClusters": [{ "name": home }] } }));
    let mut others = vec!["ash", "birch", "cedar"];
    others.retain(|name| *name != home);
    list.wait_holders(&t, &others);
    list.edit("placement: {maxClusters: 1}");
    eventually(
        "one copy",
        || list.holders(&t),
        |holders| holders.len() == 1,
    );
}

#[test]
fn a_choice_covers_the_values_of_the_spread_label() {
    let t = shared();
    for index in 0..6 {
        let spread = "placement: {maxClusters: 2, spreadBy: region}";
        let holders = config_map(&t.hub, &format!("list-{index}"), spread)
            .landed()
            .holders(&t);
        assert!(
            holders == ["ash", "birch"] || holders == ["birch", "cedar"],
            "{holders:?}"
        );
    }
    let all = config_map(&t.hub, "all", "placement: {maxClusters: 9}").landed();
    assert_eq!(all.holders(&t).len(), 3);
}

#[test]
fn a_choice_prefers_free_capacity() {
    let t = exclusive_with_pods();
    let requesting = |cpu: &str| {
        let resources = json!({ "requests": { "cpu": cpu } });
        let container = json!({ "name": "main", "image": "kiosk:1", "resources": resources });
        json!({ "template": { "spec": { "template": { "spec": { "containers": [container] } } } } })
    };
    deployment(
        &t.hub,
        "hog",
        merged(requesting("31500m"), placed(&["ash", "cedar"])),
    )
    .ready();
    // A hub measures when it starts, and then only now and then.
    t.process.restart(&[]);
    for name in ["ash", "cedar"] {
        (t.cluster(name)).wait_for("/status/capacity/freeCpuMillis", 1000);
    }
    (t.cluster("birch")).wait_for("/status/capacity/freeCpuMillis", 64_000);

    for index in 0..4 {
        let spec = merged(requesting("2"), "placement: {maxClusters: 1}");
        let kiosk = deployment(&t.hub, &format!("kiosk-{index}"), spec).landed();
        assert_eq!(kiosk.holders(&t), ["birch"]);
    }
}

#[test]
fn a_restore_that_lowers_max_clusters_deletes_nothing_and_settles() {
    let t = exclusive();
    let prices = config_map(&t.hub, "prices", "placement: {maxClusters: 2}").landed();
    let holders = prices.holders(&t);
    let audits = t.members().map(Kube::audit);

    t.process.kill();
    prices.edit("placement: {maxClusters: 1}").restore();
    t.process.restart(&[]);

    let is_held = |it: &Value, name: &String| entry(it, name)["status"] == "RemovalHeld";
    let held = prices.wait(|it| holders.iter().any(|name| is_held(it, name)));
    assert_settled(&t);
    assert_eq!(
        prices.get()["status"]["schedule"],
        held["status"]["schedule"]
    );
    assert_nothing_deleted(&audits);
}
