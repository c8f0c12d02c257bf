use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A mark on a member that keeps away the objects which do not tolerate it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Taint {
    /// The taint's name.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// A value that a toleration can ask for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// `NoSchedule` keeps new copies away; `NoExecute` also removes those that are there.
    pub effect: TaintEffect,
    /// When it was added, which is when a toleration's `tolerationSeconds` begin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Time>,
}

/// What a taint does to the objects that do not tolerate it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum TaintEffect {
    /// No new copy is placed.
    #[default]
    NoSchedule,
    /// No new copy is placed, and those that are there are removed.
    NoExecute,
}

/// Permission to be placed on members with certain taints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Toleration {
    /// The taint's key. Without one, `Exists` matches every taint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// `Equal`, the default, also compares the value; `Exists` does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "TolerationOperator")]
    pub operator: Option<TolerationOperator>,
    /// The taint's value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The taint's effect. Without one, both match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "TaintEffect")]
    pub effect: Option<TaintEffect>,
    /// How long a copy stays after a `NoExecute` taint's `timeAdded`. The default is for ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}

/// How a toleration is compared with a taint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum TolerationOperator {
    /// By key and value.
    #[default]
    Equal,
    /// By key alone.
    Exists,
}

impl Toleration {
    /// Whether it is for `taint`, for however long.
    pub fn matches(&self, taint: &Taint) -> bool {
        let key = self.key.as_deref().unwrap_or_default();
        let value = self.value.as_deref().unwrap_or_default();
        self.effect.is_none_or(|effect| effect == taint.effect)
            && match self.operator.unwrap_or_default() {
                TolerationOperator::Exists => key.is_empty() || key == taint.key,
                TolerationOperator::Equal => {
                    key == taint.key && value == taint.value.as_deref().unwrap_or_default()
                }
            }
    }
}

/// As kubectl writes it: `key=value:Effect`.
impl std::fmt::Display for Taint {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.value.as_deref().unwrap_or_default() {
            "" => write!(out, "{}:{:?}", self.key, self.effect),
            value => write!(out, "{}={value}:{:?}", self.key, self.effect),
        }
    }
}
