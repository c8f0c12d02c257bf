//! Pieces of validation that several kinds share.

use serde_json::{Value, json};

/// A DNS-1123 subdomain: the name of most objects, and of API groups.
pub(crate) const SUBDOMAIN: &str =
    r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*";

/// One entry of `x-kubernetes-validations`.
pub(crate) fn rule(expression: &str, message: &str) -> Value {
    json!({"rule": expression, "message": message})
}

/// A rule that a string matches `pattern` as a whole. Unlike OpenAPI's `pattern`, it can say in
/// words what is wanted.
pub(crate) fn matches(pattern: &str, message: &str) -> Value {
    rule(&format!("self.matches(r'^({pattern})$')"), message)
}
