use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether something is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Switch {
    /// On.
    #[default]
    Enabled,
    /// Off.
    Disabled,
}

impl Switch {
    /// Whether this is `Enabled`.
    pub fn is_enabled(self) -> bool {
        self == Self::Enabled
    }
}
