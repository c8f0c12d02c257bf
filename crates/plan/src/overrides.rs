//! KubeFed's lenient JSON Patch, translated step by step into the strict one.

use std::collections::HashSet;

use fedhub_api::federated::{ClusterOverride, MAX_OVERRIDE_OPERATIONS};
use json_patch::jsonptr::{Pointer, PointerBuf};
use json_patch::{AddOperation, PatchOperation, RemoveOperation, ReplaceOperation};
use serde_json::Value;

use crate::limits::{NESTING, depth, too_deep};

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Add,
    Remove,
    Replace,
}

/// Applies one cluster's operations in order, and returns the paths that they touched.
/// Errors quote paths but never values, which may be secret.
pub(crate) fn apply(
    object: &mut Value,
    operations: Vec<ClusterOverride>,
) -> Result<Vec<PointerBuf>, String> {
    if operations.len() > MAX_OVERRIDE_OPERATIONS {
        return Err(format!(
            "{} overrides for one cluster are more than the limit of {MAX_OVERRIDE_OPERATIONS}",
            operations.len()
        ));
    }
    let mut seen = HashSet::new();
    let mut touched = Vec::with_capacity(operations.len());
    for (index, operation) in operations.into_iter().enumerate() {
        let verb = operation.op.as_deref().filter(|verb| !verb.is_empty());
        let verb = verb.unwrap_or("replace");
        let path = &operation.path;
        let failed = |cause| format!("override {} ({verb} {path}): {cause}", index + 1);
        if !seen.insert(path.clone()) && !path.ends_with("/-") {
            return Err(failed("an earlier override has the same path".to_owned()));
        }
        touched.push(apply_one(object, verb, path, operation.value).map_err(failed)?);
    }
    Ok(touched)
}

fn apply_one(
    object: &mut Value,
    verb: &str,
    path: &str,
    value: Value,
) -> Result<PointerBuf, String> {
    let verb = match verb {
        "add" => Verb::Add,
        "remove" => Verb::Remove,
        "replace" => Verb::Replace,
        _ => return Err("op must be add, remove or replace".to_owned()),
    };
    if !path.starts_with('/') {
        return Err("the path must start with /".to_owned());
    }
    let pointer = Pointer::parse(path).map_err(|_| "write ~ as ~0 and / in a key as ~1")?;
    if pointer.count() + depth(&value) > NESTING {
        return Err(too_deep("the result"));
    }
    let (verb, resolved) = resolve(object, verb, pointer)?;
    let path = resolved.clone();
    let strict = match verb {
        Verb::Add => PatchOperation::Add(AddOperation { path, value }),
        Verb::Remove => PatchOperation::Remove(RemoveOperation { path }),
        Verb::Replace => PatchOperation::Replace(ReplaceOperation { path, value }),
    };
    json_patch::patch_unsafe(object, &[strict]).map_err(|error| error.kind.to_string())?;
    Ok(resolved)
}

/// Walks `path` through `object`, to give the strict operation or name the segment that fails.
fn resolve(object: &Value, mut verb: Verb, path: &Pointer) -> Result<(Verb, PointerBuf), String> {
    let mut resolved = PointerBuf::new();
    let mut current = object;
    let mut tokens = path.tokens().peekable();
    while let Some(token) = tokens.next() {
        let is_last = tokens.peek().is_none();
        let segment = token.decoded();
        let place = || match resolved.as_str() {
            "" => "the object".to_owned(),
            parent => parent.to_owned(),
        };
        let child = match current {
            Value::Object(map) => {
                let child = map.get(&*segment);
                if is_last && verb == Verb::Replace {
                    verb = Verb::Add;
                }
                if child.is_none() && !(is_last && verb == Verb::Add) {
                    return Err(format!("{} has no key {segment:?}", place()));
                }
                resolved.push_back(&*segment);
                child
            }
            Value::Array(items) => {
                let inserts = is_last && verb == Verb::Add;
                let index = position(&segment, items.len(), inserts).ok_or_else(|| {
                    let length = items.len();
                    format!(
                        "{} is a list of {length}, with no item {segment:?}",
                        place()
                    )
                })?;
                resolved.push_back(index);
                items.get(index)
            }
            Value::Null => return Err(format!("{} is null, so it has no {segment:?}", place())),
            _ => {
                let place = place();
                return Err(format!(
                    "{place} is not a map or a list, so it has no {segment:?}"
                ));
            }
        };
        current = child.unwrap_or(&Value::Null);
    }
    Ok((verb, resolved))
}

/// An insertion has one more place to aim at than the list has items, so `-1` appends.
fn position(segment: &str, length: usize, inserts: bool) -> Option<usize> {
    if segment == "-" {
        return inserts.then_some(length);
    }
    let places = length + usize::from(inserts);
    let index: isize = segment.parse().ok()?;
    match usize::try_from(index) {
        Ok(index) => (index < places).then_some(index),
        Err(_) => places.checked_add_signed(index),
    }
}
