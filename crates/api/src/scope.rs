use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether something belongs to a whole cluster or to one namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Scope {
    /// The whole cluster.
    #[default]
    Cluster,
    /// One namespace.
    Namespaced,
}

impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{self:?}")
    }
}
