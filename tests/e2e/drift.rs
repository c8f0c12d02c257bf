//! What happens when someone edits a copy in a member.

use crate::copies::{
    CONTAINER, IMAGE, assert_goes_quiet, assert_restart_is_silent, author, kiosk, revise, set,
};
use crate::harness::*;
use crate::stock::{CustomType, Federated, assert_says};

const POLICIES: [&str; 3] = ["Correct", "Overwrite", "Report"];
const SERVICE: &str = "spec: {selector: {app: kiosk}, ports: [{port: 80}]}";

fn with_policy(t: &Test, kind: &str, drift: &str, template: &str) -> Object {
    let spec = json!({ "drift": drift, "template": template.into_value() });
    author(t, kind, &drift.to_lowercase(), spec).landed()
}

/// Puts `value` at `pointer` in ash's copy, or removes what is there for null, and checks that
/// the policy is followed. The copy is as it was afterwards.
#[track_caller]
fn assert_noticed(t: &Test, federated: &Object, pointer: &str, value: Value) {
    let copy = federated.copy_at(&t.ash);
    let original = copy.get().pointer(pointer).unwrap().clone();
    let op = if value.is_null() { "remove" } else { "replace" };
    let audit = t.ash.audit();
    copy.patch(json!([{ "op": op, "path": pointer, "value": value }]));

    if federated.get()["spec"]["drift"] == "Report" {
        let field = pointer.rsplit('/').next().unwrap();
        assert_says(&federated.wait_code("ash", "Drifted"), field);
        federated.wait_reason("CheckClusters");
        federated.wait_code("birch", "");
        t.barrier();
        audit.assert_quiet();
        let label = json!({ "labels": { "edit": unique("edit") } });
        revise(federated, "/metadata", label);
    }
    copy.wait_for(pointer, original);
    federated.propagated();
}

fn edits_of_what_the_hub_sets_are_noticed(drift: &str) {
    let t = shared();
    let prices = with_policy(&t, "ConfigMap", drift, "data: {apple: '3', pear: '4'}");
    let service = with_policy(&t, "Service", drift, SERVICE);
    let kiosk = kiosk(&t, "kiosk", drift);
    let args = format!("{CONTAINER}/args");

    assert_noticed(&t, &prices, "/data/apple", json!("0"));
    assert_noticed(&t, &prices, "/data/pear", Value::Null);
    assert_noticed(&t, &kiosk, IMAGE, json!("kiosk:evil"));
    assert_noticed(&t, &kiosk, "/spec/replicas", json!(9));
    // These two are atomic: an addition changes the whole.
    assert_noticed(&t, &kiosk, &args, json!(["a", "b", "c", "d"]));
    assert_noticed(
        &t,
        &service,
        "/spec/selector",
        json!({ "app": "kiosk", "ring": "late" }),
    );

    for federated in [&prices, &service, &kiosk] {
        federated.copy_at(&t.ash).delete().appears();
        federated.propagated();
    }
    assert_goes_quiet(&t);
}

#[test]
fn correct_restores_edited_removed_and_deleted_content() {
    edits_of_what_the_hub_sets_are_noticed("Correct");
}

#[test]
fn overwrite_restores_edited_removed_and_deleted_content() {
    edits_of_what_the_hub_sets_are_noticed("Overwrite");
}

#[test]
fn report_leaves_an_edit_until_the_next_edit_on_the_hub() {
    edits_of_what_the_hub_sets_are_noticed("Report");
}

#[test]
fn reported_drift_ends_when_the_edit_is_taken_back_or_the_policy_changes() {
    let t = shared();
    let prices = with_policy(&t, "ConfigMap", "Report", "data: {apple: '3'}");
    let copy = prices.copy_at(&t.ash);

    copy.patch("data: {apple: '0'}");
    prices.wait_code("ash", "Drifted");
    copy.patch("data: {apple: '3'}");
    prices.propagated();

    copy.patch("data: {apple: '1'}");
    prices.wait_code("ash", "Drifted");
    prices.patch("spec: {drift: Correct}").propagated();
    assert_eq!(copy.get()["data"]["apple"], "3");
}

#[test]
fn only_overwrite_removes_what_others_add_and_all_remove_what_the_template_drops() {
    let t = shared();
    for drift in POLICIES {
        let prices = with_policy(&t, "ConfigMap", drift, "data: {apple: '3', pear: '4'}");
        let copy = prices.copy_at(&t.ash);
        copy.patch(
            "
            metadata: {labels: {local: x}, annotations: {local: x}, finalizers: [example.test/hold]}
            data: {local: x}",
        );
        let mut data = json!({ "apple": "3", "local": "x" });
        if drift == "Overwrite" {
            copy.wait_for("/data/local", Value::Null);
            data = json!({ "apple": "3" });
        }

        prices
            .patch("spec: {template: {data: {pear: null}}}")
            .propagated();

        let copy = copy.get();
        assert_eq!(copy["data"], data, "{drift}");
        let metadata = &copy["metadata"];
        assert_eq!(metadata["labels"]["local"], data["local"], "{drift}");
        assert_eq!(metadata["annotations"]["local"], "x", "{drift}");
        assert_eq!(
            metadata["finalizers"],
            json!(["example.test/hold"]),
            "{drift}"
        );
    }
    assert_goes_quiet(&t);
}

#[test]
fn a_custom_resource_without_a_schema_follows_each_policy() {
    let t = exclusive();
    let sprockets = CustomType::sprockets();
    sprockets.serve_in(&t.ash);
    sprockets.serve_in(&t.birch);
    sprockets.define_on(&t.hub);
    sprockets.enable_on(&t.hub);
    let template = "spec: {teeth: 12, ratio: 0.5, spare: {}, hub: {bore: 8}, pins: [{name: a}]}";

    for drift in POLICIES {
        let cog = with_policy(&t, "Sprocket", drift, template);
        assert_noticed(&t, &cog, "/spec/teeth", json!(13));
        assert_noticed(&t, &cog, "/spec/hub/bore", Value::Null);
        assert_noticed(
            &t,
            &cog,
            "/spec/pins",
            json!([{ "name": "a", "bent": true }]),
        );

        let copy = cog.copy_at(&t.ash);
        set(&copy, "/spec/hub/grease", true);
        t.barrier();
        copy.wait_for("/spec/hub/grease", (drift != "Overwrite").then_some(true));
        cog.propagated();
    }
    assert_restart_is_silent(&t);
}
