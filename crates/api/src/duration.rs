use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use jiff::fmt::friendly::{Spacing, SpanParser, SpanPrinter};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::rules::rule;

/// What both Go and [`GoDuration`] can read.
const PATTERN: &str = r"^([0-9]+ns|[0-9]+(\.[0-9]{1,9})?(us|µs|ms|s|m|h))+$";
const UNITS: [&str; 7] = ["ns", "us", "µs", "ms", "s", "m", "h"];

/// A length of time in Go's notation, such as `500ms`, `1m0s` or `1.5h`. It is never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoDuration(SignedDuration);

/// Text that is not a [`GoDuration`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration; write one such as 500ms, 30s, 5m or 1h30m")]
pub struct InvalidDuration(String);

impl GoDuration {
    /// A whole number of seconds.
    pub const fn from_secs(seconds: u32) -> Self {
        Self(SignedDuration::from_secs(seconds as i64))
    }

    /// The length of time.
    pub fn get(&self) -> Duration {
        self.0.unsigned_abs()
    }
}

impl FromStr for GoDuration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text {
            "" => None,
            "0" => Some(SignedDuration::ZERO),
            _ => sum_terms(text),
        };
        parsed
            .map(Self)
            .ok_or_else(|| InvalidDuration(text.to_owned()))
    }
}

/// Go allows units in any order and a fraction on each, so jiff is given one term at a time.
fn sum_terms(mut text: &str) -> Option<SignedDuration> {
    let mut total = SignedDuration::ZERO;
    while !text.is_empty() {
        let from_unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let rest = from_unit.trim_start_matches(char::is_alphabetic);
        if !UNITS.contains(&from_unit.strip_suffix(rest)?) {
            return None;
        }
        let term = SpanParser::new().parse_duration(text.strip_suffix(rest)?);
        total = total.checked_add(term.ok()?)?;
        text = rest;
    }
    Some(total)
}

impl fmt::Display for GoDuration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printer = SpanPrinter::new().spacing(Spacing::None);
        out.write_str(&printer.duration_to_string(&self.0))
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?
            .parse()
            .map_err(de::Error::custom)
    }
}

impl JsonSchema for GoDuration {
    fn schema_name() -> Cow<'static, str> {
        "GoDuration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 64,
            "x-kubernetes-validations": [rule(
                &format!("self.matches(r'{PATTERN}') && duration(self) > duration('0s')"),
                "must be a duration above zero, such as 500ms, 30s or 1m30s",
            )],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_go_notation() {
        for (text, millis, written) in [
            ("1m0s", 60_000, "1m"),
            ("500ms", 500, "500ms"),
            ("1.5h", 5_400_000, "1h30m"),
            ("30s1.5m", 120_000, "2m"),
            ("2000µs", 2, "2ms"),
            ("48h", 172_800_000, "48h"),
            ("0", 0, "0s"),
        ] {
            let duration: GoDuration = text.parse().unwrap();
            assert_eq!(duration.get(), Duration::from_millis(millis), "{text}");
            assert_eq!(duration.to_string(), written);
        }
    }

    #[test]
    fn refuses_other_notations() {
        let huge = "9".repeat(30) + "h";
        for text in [
            "", "5", "s", "-1s", "1d", "1 s", "1min", "PT1S", "1s ago", &huge,
        ] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
    }
}
