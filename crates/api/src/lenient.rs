//! Readers for what Go clients store in place of an absent value: null, or an empty one.

use serde::{Deserialize, Deserializer};

/// Reads null as the default value.
pub(crate) fn or_default<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// Reads null and an empty value as `None`.
pub(crate) fn non_empty<'de, D, T>(input: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default + PartialEq,
{
    Ok(Option::deserialize(input)?.filter(|value| *value != T::default()))
}
