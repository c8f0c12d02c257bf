//! Streams of JSON documents.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::node::{Node, check_depth};
use crate::place::Fault;
use crate::{Position, scalar};

/// The JSON documents that `text` begins with, the rest of it, and where that starts. Like kubectl,
/// this settles on JSON after two documents; until then the rest may be YAML.
pub(crate) fn leading_documents(text: &str) -> (Vec<Result<Node, Fault>>, &str, Position) {
    let mut cursor = Cursor {
        rest: text,
        at: Position::START,
    };
    let mut documents = Vec::new();
    if !text.trim_start().starts_with('{') {
        return (documents, text, cursor.at);
    }
    for raw in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        match raw {
            Ok(raw) => {
                documents.push(cursor.node(raw, 1));
                cursor.advance(raw.get().as_bytes().as_ptr_range().end);
            }
            Err(_) if documents.len() < 2 => return (documents, cursor.rest, cursor.at),
            Err(error) => {
                let (line, column) = (error.line(), error.column().max(1));
                documents.push(Err(invalid(Position { line, column }, &error)));
                break;
            }
        }
    }
    (documents, "", cursor.at)
}

/// Only moves forward, so that a file of one long line costs no more than any other.
struct Cursor<'a> {
    rest: &'a str,
    at: Position,
}

impl Cursor<'_> {
    fn advance(&mut self, to: *const u8) -> Position {
        let distance = to.addr().saturating_sub(self.rest.as_ptr().addr());
        if let Some((passed, rest)) = self.rest.split_at_checked(distance) {
            (self.at, self.rest) = (self.at.after(passed), rest);
        }
        self.at
    }

    fn node(&mut self, raw: &RawValue, depth: usize) -> Result<Node, Fault> {
        let at = self.advance(raw.get().as_ptr());
        if raw.get().starts_with('{') {
            check_depth(depth, at)?;
            let mut map = Node::map(at);
            for (key, value) in parse::<Entries>(raw, at)?.0 {
                let at = self.advance(key.get().as_ptr());
                let key: String = parse(key, at)?;
                let mut entry = self.node(value, depth + 1)?;
                entry.spot.at = at;
                entry.spot.repeats = map.spot.parts.contains_key(&key);
                map.insert(key, entry);
            }
            Ok(map)
        } else if raw.get().starts_with('[') {
            check_depth(depth, at)?;
            let mut list = Node::list(at);
            for item in parse::<Vec<&RawValue>>(raw, at)? {
                list.push(self.node(item, depth + 1)?);
            }
            Ok(list)
        } else {
            let value: Value = parse(raw, at)?;
            let inexact = value.as_f64().filter(|_| !value.is_i64());
            Ok(Node::new(inexact.map_or(value, scalar::number), at))
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(raw: &'a RawValue, at: Position) -> Result<T, Fault> {
    serde_json::from_str(raw.get()).map_err(|error| invalid(at, &error))
}

/// Syntax errors quote nothing.
fn invalid(at: Position, error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    at.fault(format!("invalid JSON: {cause}"))
}

/// A map's keys and values as written, in order.
struct Entries<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for Entries<'a> {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Entries<'a> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a map")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
