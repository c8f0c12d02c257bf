//! A value together with the positions of its parts.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::place::Fault;
use crate::{Position, limits};

#[derive(Clone)]
pub(crate) struct Node {
    pub value: Value,
    pub spot: Spot,
}

/// Where a value was written. For an entry of a map, that is where its key is.
#[derive(Clone)]
pub(crate) struct Spot {
    pub at: Position,
    /// By key, or by index in a list.
    pub parts: BTreeMap<String, Spot>,
    /// Whether it replaced an entry with the same key.
    pub repeats: bool,
}

impl Node {
    pub fn new(value: Value, at: Position) -> Self {
        let spot = Spot {
            at,
            parts: BTreeMap::new(),
            repeats: false,
        };
        Self { value, spot }
    }

    pub fn map(at: Position) -> Self {
        Self::new(Value::Object(Map::new()), at)
    }

    pub fn list(at: Position) -> Self {
        Self::new(Value::Array(Vec::new()), at)
    }

    pub fn push(&mut self, item: Self) {
        if let Value::Array(items) = &mut self.value {
            self.spot.parts.insert(items.len().to_string(), item.spot);
            items.push(item.value);
        }
    }

    /// As in kubectl, the last entry with a key wins.
    pub fn insert(&mut self, key: String, entry: Self) {
        if let Value::Object(entries) = &mut self.value {
            self.spot.parts.insert(key.clone(), entry.spot);
            entries.insert(key, entry.value);
        }
    }

    /// The entries of a map, or the items of a list under their indexes.
    pub fn into_parts(self) -> Vec<(String, Self)> {
        let Self { value, mut spot } = self;
        let values: Vec<_> = match value {
            Value::Object(entries) => entries.into_iter().collect(),
            Value::Array(items) => (0_usize..).map(|n| n.to_string()).zip(items).collect(),
            _ => Vec::new(),
        };
        let with_spot = |(key, value)| {
            let spot = spot.parts.remove(&key)?;
            Some((key, Self { value, spot }))
        };
        values.into_iter().filter_map(with_spot).collect()
    }
}

pub(crate) fn check_depth(depth: usize, at: Position) -> Result<(), Fault> {
    let limit = limits::NESTING;
    match depth > limit {
        true => Err(at.fault(format!("this nests more than {limit} levels; flatten it"))),
        false => Ok(()),
    }
}
