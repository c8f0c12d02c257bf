//! `fedhub federate`: wrapping ordinary objects in federated ones.

mod contents;
mod files;
mod kinds;
mod live;
mod members;
mod placement;

#[cfg(test)]
mod tests;

use fedhub_api::{ApiResource, Scope, federated::Placement};
pub use files::{FederateFiles, HelmHooks};
pub use live::Federate;
pub use placement::{by_names, by_selector, check_label, everywhere};
use serde_json::{Value, json};

use crate::types::{Progress, Report, is_namespace};

/// A type and the federated kind that wraps it.
#[derive(Clone, Debug)]
struct Wrapper {
    target: ApiResource,
    federated: ApiResource,
    /// Whether the target's version is known to be the one that the hub writes.
    is_enabled: bool,
}

impl Wrapper {
    /// The federated object for `source`. Without a namespace, whoever applies it chooses one.
    fn wrap(
        &self,
        source: &Value,
        namespace: Option<&str>,
        placement: &Placement,
        report: Report<'_>,
    ) -> Value {
        let name = source["metadata"]["name"].as_str();
        let mut metadata = json!({"name": name});
        let namespace = match self.target.scope {
            _ if is_namespace(&self.target) => name,
            Scope::Namespaced => namespace,
            _ => None,
        };
        if let Some(namespace) = namespace {
            metadata["namespace"] = namespace.into();
        }
        let (mut template, losses) =
            fedhub_plan::template_of(source, &self.target.group, &self.target.kind);
        // Read as another version, the same fields could mean something else, or nothing.
        if !self.is_enabled || source["apiVersion"] != self.target.api_version() {
            template.insert("apiVersion".to_owned(), source["apiVersion"].clone());
        }
        if !losses.is_empty() {
            let (object, losses) = (describe(source), losses.join(", "));
            report(Progress::Warning(format!("{object}: left out {losses}")));
        }
        json!({
            "apiVersion": self.federated.api_version(),
            "kind": self.federated.kind,
            "metadata": metadata,
            "spec": {"template": template, "placement": placement},
        })
    }
}

fn describe(object: &Value) -> String {
    let parts = [&object["kind"], &object["metadata"]["name"]];
    Vec::from_iter(parts.into_iter().filter_map(Value::as_str)).join(" ")
}

fn skipped(object: &Value, cause: &str) -> Progress {
    Progress::Warning(format!("skipped {}: {cause}", describe(object)))
}

/// Why an object is not its user's to federate, if a controller owns it.
fn controller(object: &Value) -> Option<String> {
    let mut owners = object["metadata"]["ownerReferences"].as_array()?.iter();
    let owner = owners.find(|owner| owner["controller"] == true)?;
    let [kind, name] = ["kind", "name"].map(|key| owner[key].as_str().unwrap_or_default());
    Some(format!("{kind} {name} controls it"))
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}
