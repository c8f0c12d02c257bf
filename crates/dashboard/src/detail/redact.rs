//! Taking Secrets' values out of a rendering.

use serde_json::{Map, Value};

const HIDDEN: &str = "(hidden)";
const CHANGED: &str = "(hidden, changed)";

/// `shown` with the keys of every Secret in it, and none of their values. A value that differs from
/// the one in `template` is marked so. `other` is the other side of the diff.
pub(super) fn redact(shown: &Value, template: &Value, other: &Value) -> Value {
    match shown {
        // Either side's word is enough, since an override can change an embedded object's kind.
        Value::Object(fields) if [shown, other].iter().any(|it| it["kind"] == "Secret") => {
            map(fields, |key, value| match key {
                "apiVersion" | "kind" | "type" if value.is_string() => value.clone(),
                "immutable" if value.is_boolean() => value.clone(),
                "metadata" => metadata(value, &template[key]),
                _ => keys_only(value, &template[key]),
            })
        }
        Value::Object(fields) => map(fields, |key, it| redact(it, &template[key], &other[key])),
        Value::Array(items) => {
            let item = |(at, it)| redact(it, &template[at], &other[at]);
            items.iter().enumerate().map(item).collect()
        }
        plain => plain.clone(),
    }
}

fn map(fields: &Map<String, Value>, show: impl Fn(&str, &Value) -> Value) -> Value {
    let shown = fields.iter().map(|(key, it)| (key.clone(), show(key, it)));
    Value::Object(shown.collect())
}

fn metadata(shown: &Value, template: &Value) -> Value {
    let Value::Object(fields) = shown else {
        return hidden(shown, template);
    };
    map(fields, |key, value| match key {
        "name" | "namespace" if value.is_string() => value.clone(),
        _ => keys_only(value, &template[key]),
    })
}

fn keys_only(shown: &Value, template: &Value) -> Value {
    match shown {
        Value::Object(fields) => map(fields, |key, value| hidden(value, &template[key])),
        _ => hidden(shown, template),
    }
}

fn hidden(shown: &Value, template: &Value) -> Value {
    let is_changed = shown != template && !template.is_null();
    if is_changed { CHANGED } else { HIDDEN }.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_value_is_left_wherever_a_secret_lies_and_whatever_its_shape() {
        let secret = json!({
            "kind": "Secret",
            "type": ["hunter2"],
            "metadata": {"name": "db", "annotations": {"copy": "hunter2"}, "uid": "hunter2"},
            "data": {"nested": {"hunter2": "hunter2"}},
            "stringData": ["hunter2"],
        });
        let wrapped = json!({"kind": "Bundle", "note": "open", "items": [secret]});
        let shown = redact(&wrapped, &wrapped, &wrapped).to_string();
        assert!(!shown.contains("hunter2"), "{shown}");
        for kept in ["db", "copy", "nested", "open"] {
            assert!(shown.contains(kept), "{shown}");
        }
    }

    #[test]
    fn a_change_shows_without_its_value() {
        let template = json!({"kind": "Secret", "data": {"a": "1", "b": "2"}});
        let rendering = json!({"kind": "Other", "data": {"a": "1", "b": "3"}});
        let shown = redact(&rendering, &template, &template);
        assert_eq!(shown["data"], json!({"a": HIDDEN, "b": CHANGED}));
    }
}
