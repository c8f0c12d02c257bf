//! What a YAML scalar means to kubectl, which follows neither YAML 1.1 nor 1.2 to the letter.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

/// The value of a scalar. `tag` is the name after `!!`, or empty for a tag of the user's own.
pub(crate) fn resolve(text: &str, plain: bool, tag: Option<&str>) -> Result<Value, &'static str> {
    let fits: fn(&Value) -> bool = match tag {
        None if plain => return unquoted(text),
        Some("binary") => return binary(text),
        Some("null") => Value::is_null,
        Some("bool") => Value::is_boolean,
        Some("int") => Value::is_i64,
        Some("float") => Value::is_number,
        _ => return Ok(text.into()),
    };
    let value = Some(unquoted(text)?).filter(fits);
    value.ok_or("this value is not of the type that its tag names; correct either")
}

/// A whole number loses its decimal point on its way through kubectl.
pub(crate) fn number(float: f64) -> Value {
    match float.fract() == 0.0 && float.abs() < i64::MAX as f64 {
        true => (float as i64).into(),
        false => float.into(),
    }
}

fn unquoted(text: &str) -> Result<Value, &'static str> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        _ if is_not_finite(text) => return Err("JSON has no such number; put it in quotes"),
        _ => numeric(text).unwrap_or_else(|| text.into()),
    })
}

fn is_not_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN")
}

fn numeric(text: &str) -> Option<Value> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let digits = text.replace('_', "").to_ascii_lowercase();
    let float = || digits.parse().ok().filter(|float: &f64| float.is_finite());
    integer(&digits).or_else(|| float().map(number))
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let (digits, radix) = (prefixes.into_iter())
        .find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)))
        .filter(|(digits, _)| !digits.starts_with('+'))?;
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let signed = if text.starts_with('-') { -size } else { size };
    Some(i64::try_from(signed).map_or_else(|_| number(signed as f64), Value::from))
}

fn binary(text: &str) -> Result<Value, &'static str> {
    let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
    let text = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let text = text.ok_or("this !!binary value is not text in base64; leave out the tag")?;
    Ok(text.into())
}
