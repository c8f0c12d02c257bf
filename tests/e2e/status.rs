//! What a federated object's status and events say.

use std::sync::{Arc, Mutex};

use crate::copies::{
    assert_goes_quiet, assert_restart_is_silent, author, events, history, kiosk, listed,
    override_in, revise, wait_event,
};
use crate::harness::*;
use crate::stock::{Federated, assert_says, price_list, reroute, wait_controller};

const BAD_KEY: &str = "[{path: '/data/no spaces', value: x}]";

#[test]
fn status_is_sorted_and_gives_each_failure_in_the_servers_words() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["cedar", "ash", "birch"]);

    let mut done = prices.propagated();
    for entry in done["status"]["clusters"].as_array_mut().unwrap() {
        assert!(
            entry
                .as_object_mut()
                .unwrap()
                .remove("fingerprint")
                .is_some()
        );
    }
    assert_eq!(
        done["status"]["clusters"],
        json!(["ash", "birch", "cedar"].map(|name| json!({"name": name, "health": "Healthy"})))
    );
    assert_eq!(done["status"]["conditions"].as_array().unwrap().len(), 2);
    let propagation = condition(&done, "Propagation");
    assert_eq!(propagation["reason"], Value::Null);
    assert_says(propagation, "3");
    for time in ["lastTransitionTime", "lastUpdateTime"] {
        let time = propagation[time].as_str().unwrap();
        assert_eq!((time.len(), &time[19..]), (20, "Z"));
    }

    override_in(&prices, "birch", BAD_KEY);
    assert_says(
        &prices.wait_code("birch", "UpdateFailed"),
        "a valid config key",
    );
    let propagation = prices.wait_reason("CheckClusters");
    assert_eq!(propagation["status"], "False");
    assert_says(&propagation, "birch");
    assert_eq!(listed(&prices.get()), ["ash", "birch", "cedar"]);

    prices.copy_at(&t.birch).delete();
    assert_says(&prices.wait_code("birch", "CreationFailed"), "no spaces");

    let nowhere = prices.move_to(&[]).propagated();
    assert_eq!(nowhere["status"]["clusters"], Value::Null);
}

#[test]
fn a_long_cause_is_shortened_in_the_middle() {
    let t = shared();
    let data = json!({ format!("start{}", "é".repeat(400)): "x" });

    let prices = author(
        &t,
        "ConfigMap",
        "prices",
        json!({ "template": { "data": data } }),
    );

    let entry = prices.wait_code("ash", "CreationFailed");
    assert!(entry["message"].as_str().unwrap().chars().count() <= 512);
    for part in ["is invalid", "start", " ... ", "regex used for validation"] {
        assert_says(&entry, part);
    }
}

#[test]
fn times_move_only_when_there_is_news() {
    const LONG_AGO: &str = "2020-01-01T00:00:00Z";
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]);
    let fail = |path| override_in(&prices, "ash", json!([{ "path": path }]));
    // Whether the transition time and the update time move, from the last state of a status.
    let moves = |change: &dyn Fn()| {
        let mut conditions = prices.get()["status"]["conditions"].take();
        conditions[0]["lastTransitionTime"] = LONG_AGO.into();
        conditions[0]["lastUpdateTime"] = LONG_AGO.into();
        prices.patch_status(json!({ "conditions": conditions }));
        change();
        let now = prices.get()["status"]["conditions"][0].take();
        ["lastTransitionTime", "lastUpdateTime"].map(|time| now[time] != LONG_AGO)
    };
    prices.propagated();

    // No member is written, so none can be slow enough to show as pending.
    let harmless = || drop(override_in(&prices, "cedar", "[]").propagated());
    assert_eq!(moves(&harmless), [false, false]);
    let failure = || drop(fail("/no/such").wait_code("ash", "ApplyOverridesFailed"));
    assert_eq!(moves(&failure), [true, true]);
    let another = || drop(fail("/nor/this").wait_code("ash", "ApplyOverridesFailed"));
    assert_eq!(moves(&another), [false, true]);
    assert_eq!(moves(&harmless), [true, true]);
}

#[test]
fn events_mark_only_a_failure_and_the_recovery() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash", "cedar"]).landed();
    prices.reprice("4").move_to(&["ash"]).propagated();
    let audit = t.ash.audit();

    override_in(&prices, "ash", BAD_KEY);
    let failure = wait_event(&prices, "UpdateInClusterFailed");
    assert_eq!(failure["type"], "Warning");
    assert_eq!(
        failure["source"]["component"],
        "federatedconfigmap-controller"
    );
    assert_says(&failure, "ash");
    assert_says(&failure, "a valid config key");
    // Each attempt is an apply and then a replace.
    eventually("a retry", || audit.writes().len(), |count| *count > 2);

    override_in(&prices, "ash", "[]").propagated();
    assert_eq!(wait_event(&prices, "Recovered")["type"], "Normal");
    prices.reprice("5").propagated();
    t.barrier();
    let events = events(&prices);
    assert_eq!(events.len(), 2, "{events:#?}");
}

#[test]
fn the_condition_is_never_true_for_an_older_spec_or_a_stale_copy() {
    let t = exclusive();
    let proxy = reroute(&t, &t.birch);
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]);
    let before = prices.propagated();
    let path = prices.copy_at(&t.birch).path();
    let door = Arc::new(Mutex::new(()));
    let (closed, held_path, held) = (door.lock().unwrap(), path.clone(), door.clone());
    proxy.intercept(move |method, uri| {
        if method != "GET" && uri.starts_with(&held_path) {
            drop(held.lock());
        }
        None
    });

    prices.reprice("4").wait_code("birch", "Pending");
    prices.reprice("5").wait_code("birch", "Pending");
    prices.wait_code("ash", "");
    for state in history(&prices, &before) {
        let is_old = state["status"] == before["status"];
        assert!(
            is_old || condition(&state, "Propagation")["status"] == "False",
            "{state:#}"
        );
    }
    drop(closed);
    prices.propagated();
    assert_eq!(prices.copy_at(&t.birch).get()["data"]["apple"], "5");

    proxy.intercept(move |method, uri| {
        (method != "GET" && uri.starts_with(&path)).then_some(Fault::Status(403))
    });
    prices.copy_at(&t.birch).patch("data: {apple: '0'}");
    prices.wait_code("birch", "UpdateFailed");
    assert_eq!(prices.wait_reason("CheckClusters")["status"], "False");
    proxy.intercept(|_, _| None);
    prices.propagated();
}

#[test]
fn remote_status_follows_the_copy_and_does_not_feed_itself() {
    let t = exclusive();
    let kiosk = kiosk(&t, "kiosk", "Correct");
    let copy = kiosk.copy_at(&t.ash);
    copy.patch_status("{replicas: 2, readyReplicas: 1}");
    for name in ["deployments.apps", "configmaps"] {
        let type_config = t.type_config(name);
        wait_controller(
            type_config.patch("spec: {statusCollection: Enabled}"),
            "Running",
        );
    }
    t.barrier();
    assert_eq!(entry(&kiosk.propagated(), "ash").get("remoteStatus"), None);

    t.config().patch(
        "spec: {featureGates: [{name: RawResourceStatusCollection, configuration: Enabled}]}",
    );
    let remote = "/status/clusters/0/remoteStatus";
    kiosk.wait_for(remote, json!({ "replicas": 2, "readyReplicas": 1 }));
    copy.patch_status("{readyReplicas: null}");
    kiosk.wait_for(remote, json!({ "replicas": 2 }));

    let huge = json!([{ "type": "Available", "status": "True", "message": "x".repeat(400 << 10) }]);
    copy.patch_status(json!({ "conditions": huge }));
    assert_says(
        entry(&kiosk.wait_for(remote, Value::Null), "ash"),
        "remoteStatus",
    );

    let burst: Vec<_> = (0..200)
        .map(|index| price_list(&t.hub, &format!("prices-{index}"), &["ash", "birch"]))
        .collect();
    for prices in &burst {
        prices.propagated();
    }
    assert_goes_quiet(&t);
    let settled = t.hub.list("FederatedConfigMap");
    assert_restart_is_silent(&t);
    assert_eq!(t.hub.list("FederatedConfigMap"), settled);
    price_list(&t.hub, "last", &["ash", "birch"]).propagated();
}

#[test]
fn a_secrets_values_reach_no_status_event_or_log() {
    // The second is the first in base64.
    const VALUES: [&str; 3] = ["hunter2hunter2", "aHVudGVyMmh1bnRlcjI", "9081726354"];
    let t = exclusive();
    t.process.restart(&["--log-level", "trace"]);
    let [text, _, number] = VALUES;
    let template = json!({ "stringData": { "pin": text } });
    let secret = author(
        &t,
        "Secret",
        "pins",
        json!({ "drift": "Report", "template": template }),
    );
    let before = secret.propagated();
    let number: u64 = number.parse().unwrap();
    let failures = [
        json!([{ "path": "/data", "value": { "other": number } }]),
        json!([{ "path": "/data", "value": { "other": format!("{text}!") } }]),
        json!([{ "path": "/data", "value": text }]),
        json!([{ "path": "/stringData/pin", "value": number }]),
        json!([{ "path": "/stringData/pin/deeper", "value": text }]),
        json!([{ "path": "/immutable", "value": text }]),
        json!([{ "path": "/metadata/labels/pin", "value": format!("{text}!") }]),
        json!([{ "path": "/type", "value": text }]),
    ];

    secret
        .copy_at(&t.ash)
        .patch(json!({ "stringData": { "pin": format!("{text}2") } }));
    assert_says(&secret.wait_code("ash", "Drifted"), "pin");
    for operations in failures {
        override_in(&secret, "birch", operations).wait(|it| {
            let code = entry(it, "birch")["status"].as_str().unwrap_or_default();
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && code.ends_with("Failed")
        });
    }
    let immutable = secret.wait_code("birch", "UpdateFailed");
    assert_says(&immutable, "422");
    assert_says(&immutable, "type");
    revise(&secret, "/metadata", text).wait_code("ash", "ComputeResourceFailed");
    wait_event(&secret, "ComputeResourceFailed");

    let states = history(&secret, &before);
    let statuses: Vec<_> = states.iter().map(|it| &it["status"]).collect();
    let told = format!(
        "{}\n{}\n{}",
        json!(statuses),
        json!(events(&secret)),
        t.hub_log()
    );
    for value in VALUES {
        assert_eq!(told.lines().find(|line| line.contains(value)), None);
    }
}
