//! Checking stored objects against one of our CRDs before the server has it.

use std::collections::HashMap;
use std::time::Duration;

use fedhub_api::GoDuration;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use regex::Regex;
use serde_json::{Value, json};

const IDENTITY: [&str; 4] = [
    "/kind",
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/generateName",
];

pub(super) struct Schema {
    root: Value,
    patterns: Patterns,
}

#[derive(Default)]
struct Patterns(HashMap<String, Option<Regex>>);

impl Schema {
    /// The schema of `crd`, but for the status, which the hub writes anew.
    pub fn of(crd: &Crd) -> Self {
        let mut root = json!(crd.spec.versions.first())["schema"]["openAPIV3Schema"].clone();
        json_patch::merge(&mut root, &json!({"properties": {"status": null}}));
        let patterns = Patterns::default();
        Self { root, patterns }
    }

    /// Each as `path: what is asked`. None quotes a value, which may be a Secret's.
    pub fn violations(&mut self, object: &Value) -> Vec<String> {
        let mut found = Vec::new();
        self.patterns.check("", &self.root, object, &mut found);
        found
    }
}

impl Patterns {
    fn check(&mut self, path: &str, schema: &Value, value: &Value, found: &mut Vec<String>) {
        if value.is_null() {
            return;
        }
        let mut unmet = unmet_keywords(schema, value);
        if let Some(pattern) = schema["pattern"].as_str()
            && !self.matches(pattern, value)
        {
            unmet.push(format!("must match {pattern}"));
        }
        for rule in list(&schema["x-kubernetes-validations"]) {
            if self.holds(text(&rule["rule"]), value) == Some(false) {
                unmet.push(text(&rule["message"]).to_owned());
            }
        }
        let place = path.strip_prefix('.').unwrap_or("the object");
        found.extend(unmet.iter().map(|demand| format!("{place}: {demand}")));
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            self.check(&format!("{path}.{name}"), field, &value[name], found);
        }
        for (index, item) in list(value).iter().enumerate() {
            self.check(&format!("{path}[{index}]"), &schema["items"], item, found);
        }
    }

    /// What one of our CEL rules says of `value`; `None` for a rule that is not known here.
    /// There are too few of them to justify an interpreter.
    fn holds(&mut self, rule: &str, value: &Value) -> Option<bool> {
        if let Some(rest) = rule.strip_prefix("self.matches(r'") {
            let (pattern, rest) = rest.split_once("')")?;
            let is_positive = || duration(value).is_none_or(|length| !length.is_zero());
            return match rest {
                "" => Some(self.matches(pattern, value)),
                " && duration(self) > duration('0s')" => {
                    Some(self.matches(pattern, value) && is_positive())
                }
                _ => None,
            };
        }
        let begins = |start: &str| rule.starts_with(start);
        let exceeds = |long: &str, short: &str, factor: f64| {
            (duration(&value[long]).zip(duration(&value[short])))
                .is_none_or(|(long, short)| long.as_secs_f64() > short.as_secs_f64() * factor)
        };
        Some(match rule.strip_prefix("size(self) <= ") {
            Some(limit) => list(value).len() <= limit.parse().ok()?,
            None if rule == "self == oldSelf" => true,
            None if begins("!(self.path in") => !IDENTITY.contains(&text(&value["path"])),
            None if begins("size(self) == 1 ||") => {
                list(value).len() == 1 || !list(value).contains(&json!("*"))
            }
            None if begins("!has(self.clusterName) ||") => {
                value["clusterName"].is_null() || value["clusterSelector"].is_null()
            }
            None if begins("has(self.group) &&") => text(&value["group"]).contains('.'),
            None if begins("self.metadata.name ==") => {
                let target = &value["spec"]["targetType"];
                let name = format!("{}.{}", text(&target["pluralName"]), text(&target["group"]));
                value["metadata"]["name"] == name.trim_end_matches('.')
            }
            None if begins("duration(self.leaseDuration) >") => {
                exceeds("leaseDuration", "renewDeadline", 1.0)
            }
            None if begins("duration(self.renewDeadline) +") => {
                exceeds("renewDeadline", "retryPeriod", 1.2)
            }
            None => return None,
        })
    }

    fn matches(&mut self, pattern: &str, value: &Value) -> bool {
        let regex = (self.0.entry(pattern.to_owned())).or_insert_with(|| Regex::new(pattern).ok());
        (regex.as_ref()).is_none_or(|regex| regex.is_match(text(value)))
    }
}

fn unmet_keywords(schema: &Value, value: &Value) -> Vec<String> {
    let has_type = match text(&schema["type"]) {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "integer" => value.is_i64(),
        "boolean" => value.is_boolean(),
        _ => true,
    };
    let is_over = |keyword, size: usize| {
        schema[keyword]
            .as_u64()
            .is_some_and(|most| size as u64 > most)
    };
    let choices = list(&schema["enum"]);
    let bounds = schema["minimum"].as_f64().zip(value.as_f64());
    let broken = [
        ("type", !has_type),
        ("enum", !choices.is_empty() && !choices.contains(value)),
        ("maxItems", is_over("maxItems", list(value).len())),
        (
            "maxLength",
            is_over("maxLength", text(value).chars().count()),
        ),
        (
            "minimum",
            bounds.is_some_and(|(least, given)| given < least),
        ),
    ];
    let broken = (broken.iter().filter(|(_, is_broken)| *is_broken))
        .map(|(keyword, _)| format!("must keep to {keyword} {}", schema[keyword]));
    let missing = (list(&schema["required"]).iter().map(text))
        .filter(|name| value[name].is_null() && schema["properties"][name]["default"].is_null())
        .map(|name| format!("must have {name}"));
    broken.chain(missing).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn duration(value: &Value) -> Option<Duration> {
    Some(text(value).parse::<GoDuration>().ok()?.get())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Install;

    fn nodes(schema: &Value) -> Vec<&Value> {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let children = fields.map(|(_, field)| field).chain(schema.get("items"));
        children.flat_map(nodes).chain([schema]).collect()
    }

    fn violations(kind: &str, object: Value) -> Vec<String> {
        let mut crds = Install::crds().into_iter();
        Schema::of(&crds.find(|crd| crd.spec.names.kind == kind).unwrap()).violations(&object)
    }

    #[test]
    fn every_rule_and_pattern_of_our_crds_is_understood() {
        for crd in Install::crds() {
            let Schema { root, mut patterns } = Schema::of(&crd);
            for node in nodes(&root) {
                patterns.matches(text(&node["pattern"]), &Value::Null);
                for rule in list(&node["x-kubernetes-validations"]) {
                    let verdict = patterns.holds(text(&rule["rule"]), &Value::Null);
                    assert!(verdict.is_some(), "add {rule} to Patterns::holds");
                }
            }
            assert!(patterns.0.values().all(Option::is_some));
        }
    }

    #[test]
    fn each_broken_demand_is_named_with_its_path() {
        let config = json!({"spec": {
            "leaderElect": {"leaseDuration": "5s", "renewDeadline": "6s", "retryPeriod": "5s"},
            "clusterHealthCheck": {"period": "0s", "failureThreshold": 0, "timeout": "3s"},
        }});
        assert_eq!(
            violations("KubeFedConfig", config),
            [
                "spec: must have scope",
                "spec.clusterHealthCheck.failureThreshold: must keep to minimum 1.0",
                "spec.clusterHealthCheck.period: must be a duration above zero, such as 500ms, \
                 30s or 1m30s",
                "spec.leaderElect: leaseDuration must be longer than renewDeadline",
                "spec.leaderElect: renewDeadline must be longer than 1.2 times retryPeriod",
            ]
        );
        let cluster = json!({"spec": {
            "secretRef": {"name": "ash"},
            "proxyURL": "",
            "disabledTLSValidations": ["*", "SubjectName"],
        }});
        assert_eq!(
            violations("KubeFedCluster", cluster),
            ["spec.disabledTLSValidations: * must be the only entry"]
        );
    }
}
