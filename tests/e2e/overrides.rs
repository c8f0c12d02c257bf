//! Per-cluster patches.

use fedhub_api::keys::MANAGED_LABEL;

use crate::copies::{CONTAINER, IMAGE, assert_goes_quiet, kiosk, override_in, revise, set};
use crate::harness::*;
use crate::stock::{Federated, PRICE, assert_says, price_list};

#[test]
fn overrides_are_a_lenient_json_patch_for_one_cluster() {
    let t = shared();
    let kiosk = kiosk(&t, "kiosk", "Correct");
    let birch = t.birch.audit();

    let operations = format!(
        "
        - {{path: /spec/replicas, value: 0}}
        - {{op: replace, path: /spec/minReadySeconds, value: 7}}
        - {{op: '', path: /metadata/labels/example.test~1tier, value: ''}}
        - {{op: add, path: /metadata/annotations/note, value: hello}}
        - {{op: add, path: {IMAGE}, value: 'kiosk:2'}}
        - {{op: remove, path: {CONTAINER}/args/1}}
        - {{op: add, path: {CONTAINER}/args/0, value: first}}
        - {{op: add, path: {CONTAINER}/args/-, value: x}}
        - {{op: add, path: {CONTAINER}/args/-, value: w}}
        - {{op: add, path: {CONTAINER}/args/-1, value: last}}"
    );
    override_in(&kiosk, "ash", operations).propagated();

    let copy = kiosk.copy_at(&t.ash).get();
    assert_eq!(copy["spec"]["replicas"], 0);
    assert_eq!(copy["spec"]["minReadySeconds"], 7);
    assert_eq!(copy["metadata"]["labels"]["example.test/tier"], "");
    assert_eq!(copy["metadata"]["annotations"]["note"], "hello");
    let container = copy.pointer(CONTAINER).unwrap();
    assert_eq!(container["image"], "kiosk:2");
    assert_eq!(
        container["args"],
        json!(["first", "a", "c", "x", "w", "last"])
    );

    kiosk.patch("spec: {overrides: null}").propagated();
    let [restored, untouched] = [&t.ash, &t.birch].map(|member| kiosk.copy_at(member).get());
    assert_eq!(restored["spec"], untouched["spec"]);
    assert_eq!(
        restored["metadata"]["labels"],
        untouched["metadata"]["labels"]
    );
    assert_eq!(restored["metadata"]["annotations"]["note"], Value::Null);
    birch.assert_quiet();
}

#[test]
fn a_negative_index_counts_from_the_end_and_a_bad_one_fails_its_cluster() {
    let t = shared();
    let kiosk = kiosk(&t, "kiosk", "Correct");
    let birch = t.birch.audit();
    let entry = |cluster, index| {
        let operation =
            json!({ "op": "replace", "path": format!("{CONTAINER}/args/{index}"), "value": "z" });
        json!({ "clusterName": cluster, "clusterOverrides": [operation] })
    };

    for index in ["-9", "7", "-9223372036854775808"] {
        set(
            &kiosk,
            "/spec/overrides",
            json!([entry("ash", "-1"), entry("birch", index)]),
        );

        assert_says(
            &kiosk.wait_code("birch", "ApplyOverridesFailed"),
            &format!("args/{index}"),
        );
        kiosk.wait_code("ash", "");
        let copy = kiosk.copy_at(&t.ash).get();
        assert_eq!(
            copy.pointer(CONTAINER).unwrap()["args"],
            json!(["a", "b", "z"])
        );
    }
    t.barrier();
    birch.assert_quiet();
}

#[test]
fn a_failing_override_is_named_and_its_cluster_keeps_the_last_good_copy() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash", "birch", "cedar"]).landed();
    let birch = t.birch.audit();
    let cases = [
        ("{op: add, path: /data/pear/size, value: big}", "\"pear\""),
        ("{op: remove, path: /data/plum}", "\"plum\""),
        ("{path: /data/apple/size, value: big}", "\"size\""),
        ("{path: /data/fig, value: '2'}", "same path"),
    ];

    for (failing, cause) in cases {
        override_in(
            &prices,
            "birch",
            format!("[{{path: /data/fig, value: '1'}}, {failing}]"),
        );
        let entry = prices.wait_code("birch", "ApplyOverridesFailed");
        assert_says(&entry, "override 2");
        assert_says(&entry, cause);
    }
    set(
        &prices,
        "/spec/overrides",
        "[{clusterName: birch}, {clusterName: birch}]".into_value(),
    );
    prices.reprice("4").move_to(&["ash", "birch"]);

    prices.wait_code("birch", "ApplyOverridesFailed");
    prices.copy_at(&t.ash).wait_for(PRICE, "4");
    prices.copy_at(&t.cedar).disappears();
    assert_goes_quiet(&t);
    birch.assert_quiet();
}

#[test]
fn an_override_cannot_erase_the_tracking_label() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash"]).landed();
    let copy = prices.copy_at(&t.ash);

    let whole_maps = "
        - {op: add, path: /metadata/labels, value: {site: north}}
        - {op: add, path: /metadata/annotations, value: {note: hello}}";
    override_in(&prices, "ash", whole_maps).propagated();
    assert_eq!(
        copy.get()["metadata"]["labels"],
        json!({ "site": "north", MANAGED_LABEL: "true" })
    );

    copy.patch("data: {apple: '0'}").wait_for(PRICE, "3");
    prices.delete().disappears();
    assert!(!copy.exists());
}

#[test]
fn an_override_cannot_make_the_copy_another_object() {
    let t = shared();
    let other = t.ash.create_namespace(&format!("{}-other", t.ns));
    let audits = [other.audit(), t.ash.audit()];
    let prices = price_list(&t.hub, "prices", &["birch"]);
    for path in ["/metadata/namespace", "/metadata/name", "/kind"] {
        let operations = json!([{ "path": path, "value": "other" }]);
        let overrides = json!([{ "clusterName": "ash", "clusterOverrides": operations }]);
        let refusal = prices.try_patch(json!({ "spec": { "overrides": overrides } }));
        assert_eq!(refusal.unwrap_err().code, 422);
    }
    // These get past the CRD, which can only compare paths.
    let changes = [
        (
            "/metadata",
            json!({ "name": "prices", "namespace": other.ns }),
        ),
        ("/metadata", json!({ "name": "other", "namespace": t.ns })),
        ("/apiVersion", json!("apps/v1")),
        ("/apiVersion", json!(format!("v1/namespaces/{}", other.ns))),
    ];

    for (path, value) in changes {
        override_in(&prices, "ash", json!([{ "path": path, "value": value }]));
        prices.move_to(&["ash", "birch"]);
        prices.wait_code("ash", "ApplyOverridesFailed");
        prices.wait_code("birch", "");
    }
    revise(&prices, "/apiVersion", "apps/v1").wait_code("birch", "ComputeResourceFailed");

    t.barrier();
    audits.iter().for_each(Audit::assert_quiet);
}
