//! Writing YAML that kubectl reads back as it was meant.

use serde_json::Value;

/// One document, without a separator.
pub fn to_yaml(value: &Value) -> Result<String, serde_saphyr::ser_error::Error> {
    serde_saphyr::to_string(value)
}
