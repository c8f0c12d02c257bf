//! Bad input fails one object, keeps its last good copies and delays nothing else.

use std::collections::HashMap;

use serde_json::value::RawValue;

use crate::copies::{assert_goes_quiet, author, override_in, revise, send_text, set};
use crate::harness::*;
use crate::stock::{CustomType, Federated, PRICE, assert_says, price_list};

#[test]
fn a_value_of_the_wrong_type_fails_the_object_and_keeps_its_copies() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash", "birch"]).landed();
    let copy = prices.copy_at(&t.ash);
    let good = copy.get();
    let cases = [
        ("metadata: oops", "ComputeResourceFailed", "metadata"),
        ("metadata: {labels: [a]}", "ComputeResourceFailed", "labels"),
        (
            "metadata: {annotations: 7}",
            "ComputeResourceFailed",
            "annotations",
        ),
        ("apiVersion: 1", "ComputeResourceFailed", "apiVersion"),
        ("data: {apple: 4}", "UpdateFailed", "data"),
        ("data: [apple]", "UpdateFailed", "data"),
    ];

    for (template, code, field) in cases {
        set(&prices, "/spec/template", template.into_value());
        assert_says(&prices.wait_code("ash", code), field);
        price_list(&t.hub, &unique("bystander"), &["ash"]).propagated();
        assert_eq!(copy.get(), good);
    }

    revise(&prices, "/metadata", "oops").move_to(&["birch"]);
    prices.wait_code("birch", "ComputeResourceFailed");
    assert_goes_quiet(&t);
    assert_eq!(copy.get(), good, "a broken template holds removals");

    set(
        &prices,
        "/spec/template",
        json!({ "data": { "apple": "4" } }),
    )
    .propagated();
    assert_eq!(prices.copy_at(&t.birch).get().pointer(PRICE).unwrap(), "4");
    assert!(!copy.exists());
}

#[test]
fn the_largest_config_map_lands_and_a_rendering_past_the_limit_fails() {
    let t = shared();
    let largest = json!({ "template": { "data": { "blob": "x".repeat(1_040_000) } } });
    author(&t, "ConfigMap", "largest", largest).propagated();
    let secret = author(&t, "Secret", "pins", "template: {stringData: {pin: '1'}}").landed();
    let audit = t.ash.audit();

    // The hub's API server stores this, but base64 makes it a third larger.
    revise(&secret, "/stringData/pin", "x".repeat(1_250_000));

    let failed = secret.wait(|it| {
        entry(it, "ash")["status"]
            .as_str()
            .is_some_and(|code| code.ends_with("Failed"))
    });
    assert_says(entry(&failed, "ash"), "limit");
    t.barrier();
    audit.assert_quiet();
}

#[test]
fn overrides_are_taken_up_to_their_limits_and_rejected_past_them() {
    let t = shared();
    let prices = price_list(&t.hub, "prices", &["ash"]);
    let operations = |count| -> Value {
        let operation = |index| json!({ "path": format!("/data/key-{index}"), "value": "x" });
        (0..count).map(operation).collect()
    };
    let entries = |count| -> Value {
        (0..count)
            .map(|index| json!({ "clusterName": format!("far-{index}") }))
            .collect()
    };

    set(&prices, "/spec/overrides", entries(5000)).propagated();
    override_in(&prices, "ash", operations(1000)).propagated();
    assert_eq!(prices.copy_at(&t.ash).get()["data"]["key-999"], "x");

    let too_long = json!([{ "clusterName": "ash", "clusterOverrides": operations(1001) }]);
    for overrides in [entries(5001), too_long] {
        let refusal = prices.try_patch(json!({ "spec": { "overrides": overrides } }));
        assert_eq!(refusal.unwrap_err().code, 422);
    }
}

/// An object with a field that may be too deep for the harness to read. Dropping this removes it.
struct Deep<'a> {
    object: &'a Object,
    /// A merge patch with `VALUE` in place of the field's value.
    patch: &'a str,
}

impl Deep<'_> {
    fn write(&self, value: &str) {
        let Object { kube, .. } = self.object;
        send_text(
            kube,
            "PATCH",
            &self.object.path(),
            self.patch.replace("VALUE", value),
        );
    }

    fn nest(&self, levels: usize) {
        self.write(&format!(
            "{}1{}",
            r#"{"a":"#.repeat(levels),
            "}".repeat(levels)
        ));
    }

    #[track_caller]
    fn wait_code(&self, cluster: &str, code: &str) -> Value {
        let look = || {
            let text = send_text(&self.object.kube, "GET", &self.object.path(), String::new());
            let parts: HashMap<&str, &RawValue> = serde_json::from_str(&text).unwrap();
            let status: Value = serde_json::from_str(parts["status"].get()).unwrap();
            entry(&json!({ "status": status }), cluster).clone()
        };
        eventually(code, look, |entry| {
            entry["status"].as_str().unwrap_or_default() == code
        })
    }
}

impl Drop for Deep<'_> {
    fn drop(&mut self) {
        self.write("null");
    }
}

#[test]
fn nesting_past_the_limit_fails_only_that_object_even_over_a_restart() {
    let t = exclusive();
    let sprockets = CustomType::sprockets();
    sprockets.serve_in(&t.ash);
    sprockets.serve_in(&t.birch);
    sprockets.define_on(&t.hub);
    sprockets.enable_on(&t.hub);
    let sprocket = |name: &str| author(&t, "Sprocket", name, "template: {teeth: 12}").landed();
    let others_go_on = || {
        sprocket(&unique("bystander"));
        t.process.restart(&[]);
        sprocket(&unique("bystander"));
    };
    let cog = sprocket("cog");
    let copy = cog.copy_at(&t.ash);
    let template = Deep {
        object: &cog,
        patch: r#"{"spec":{"template":{"deep":VALUE}}}"#,
    };

    template.nest(95);
    cog.propagated();
    assert!(copy.get()["deep"].is_object());
    template.write("null");
    cog.propagated();

    let audit = t.ash.audit();
    for levels in [101, 500] {
        template.nest(levels);
        assert_says(
            &template.wait_code("ash", "ComputeResourceFailed"),
            "100 levels",
        );
        others_go_on();
        template.write("null");
        cog.propagated();
    }

    let patch = r#"{"spec":{"overrides":VALUE}}"#;
    let overrides = Deep {
        object: &cog,
        patch,
    };
    let value = format!("{}{}", "[".repeat(500), "]".repeat(500));
    overrides.write(&format!(
        r#"[{{"clusterName":"ash","clusterOverrides":[{{"path":"/deep","value":{value}}}]}}]"#
    ));
    assert_says(
        &overrides.wait_code("ash", "ApplyOverridesFailed"),
        "100 levels",
    );
    overrides.wait_code("birch", "");
    drop(overrides);
    cog.propagated();
    assert!(audit.writes_to("sprockets", "cog").is_empty());

    let in_member = Deep {
        object: &copy,
        patch: r#"{"deep":VALUE}"#,
    };
    in_member.nest(500);
    others_go_on();
    drop(in_member);
    revise(&cog, "/teeth", 13).propagated();
    assert_eq!(copy.get()["teeth"], 13);
}
