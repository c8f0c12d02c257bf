//! A plan's map, checked and in order.

use std::collections::BTreeSet;

use fedhub_api::operations::{EvacuationPlan, MovePhase, MoveStatus};

use crate::step_error::Problem;

/// A key of the map.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Key {
    pub kind: Option<String>,
    pub namespace: String,
    pub name: String,
}

/// An entry of the map.
#[derive(Debug)]
pub(super) struct Item {
    pub written: String,
    pub key: Key,
    pub destination: String,
}

impl Key {
    /// Reads a key that `plan` may name.
    pub fn read(
        text: &str,
        plan: &EvacuationPlan,
        system_namespace: &str,
    ) -> Result<Self, Problem> {
        let parts: Vec<_> = text.split('/').collect();
        let (kind, namespace, name) = match parts[..] {
            [namespace, name] if !parts.contains(&"") => (None, namespace, name),
            [kind, namespace, name] if !parts.contains(&"") => {
                (Some(kind.to_owned()), namespace, name)
            }
            _ => {
                return Err(invalid(format!(
                    "the key {text:?} is not namespace/name or kind/namespace/name"
                )));
            }
        };
        let own = plan.metadata.namespace.as_deref().unwrap_or_default();
        if namespace != own && own != system_namespace {
            let message = format!(
                "{text} is in another namespace; only a plan in {system_namespace} may name those"
            );
            return Err(Problem::new("OtherNamespace", message));
        }
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Ok(Self {
            kind,
            namespace,
            name,
        })
    }
}

impl Item {
    /// Its entry in the status, which is the one in `stored` unless the map has changed.
    pub fn entry(&self, stored: &[MoveStatus]) -> MoveStatus {
        let is_same =
            |it: &&MoveStatus| it.workload == self.written && it.destination == self.destination;
        stored.iter().find(is_same).cloned().unwrap_or_else(|| {
            let mut entry = MoveStatus::default();
            (entry.workload, entry.destination) = (self.written.clone(), self.destination.clone());
            entry.phase = MovePhase::Pending;
            entry
        })
    }
}

fn invalid(message: String) -> Problem {
    Problem::new("InvalidPlan", message)
}

pub(super) fn read(plan: &EvacuationPlan, system_namespace: &str) -> Result<Vec<Item>, Problem> {
    let map = &plan.spec.sequential_juggle_map;
    let mut seen = BTreeSet::new();
    let keys = plan.spec.order.iter().chain(map.keys());
    let item = |written: &String| {
        let destination = map.get(written).ok_or_else(|| {
            invalid(format!(
                "spec.order has {written:?}, which is not a key of the map"
            ))
        })?;
        if destination.split('/').any(str::is_empty) || destination.matches('/').count() > 1 {
            return Err(invalid(format!(
                "{written}: {destination:?} is not a cluster, cluster/node or a node"
            )));
        }
        Ok(Item {
            key: Key::read(written, plan, system_namespace)?,
            written: written.clone(),
            destination: destination.clone(),
        })
    };
    keys.filter(|key| seen.insert(*key)).map(item).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn plan_items(
        namespace: &str,
        map: Value,
        order: &[&str],
    ) -> Result<Vec<String>, &'static str> {
        let mut plan = EvacuationPlan::default();
        plan.metadata.namespace = Some(namespace.to_owned());
        plan.spec =
            serde_json::from_value(json!({"sequential-juggle-map": map, "order": order})).unwrap();
        let items = read(&plan, "system").map_err(|problem| problem.reason)?;
        Ok(items.into_iter().map(|item| item.key.name).collect())
    }

    #[test]
    fn the_order_comes_first_and_then_the_keys() {
        let map = json!({"shop/a": "x", "shop/b": "x/n", "Job/shop/c": "n"});
        assert_eq!(
            plan_items("shop", map, &["shop/b", "shop/b"]).unwrap(),
            ["b", "c", "a"]
        );
    }

    #[test]
    fn malformed_entries_are_refused() {
        for (key, value) in [
            ("a", "x"),
            ("shop/", "x"),
            ("a/b/c/d", "x"),
            ("shop/a", ""),
            ("shop/a", "x/"),
            ("shop/a", "x/y/z"),
        ] {
            assert_eq!(
                plan_items("shop", json!({key: value}), &[]),
                Err("InvalidPlan"),
                "{key}: {value}"
            );
        }
        assert_eq!(
            plan_items("shop", json!({}), &["shop/a"]),
            Err("InvalidPlan")
        );
    }

    #[test]
    fn only_the_system_namespace_reaches_others() {
        assert_eq!(
            plan_items("shop", json!({"bank/a": "x"}), &[]),
            Err("OtherNamespace")
        );
        assert_eq!(
            plan_items("system", json!({"bank/a": "x"}), &[]).unwrap(),
            ["a"]
        );
    }
}
