//! From documents to Kubernetes objects.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::node::{Node, Spot};
use crate::{Location, Manifests, Position};

/// A map with an `apiVersion` and a `kind`, and where it was written.
#[derive(Clone)]
pub struct Object {
    node: Node,
    file: Arc<str>,
}

impl Object {
    /// Its content.
    pub fn value(&self) -> &Value {
        &self.node.value
    }

    /// Its `apiVersion`.
    pub fn api_version(&self) -> &str {
        text(self.value(), "/apiVersion").unwrap_or_default()
    }

    /// The group of its `apiVersion`, which is empty for the core group.
    pub fn group(&self) -> &str {
        let parts = self.api_version().split_once('/');
        parts.map_or("", |(group, _)| group)
    }

    /// Its `kind`.
    pub fn kind(&self) -> &str {
        text(self.value(), "/kind").unwrap_or_default()
    }

    /// Its name, if it has one.
    pub fn name(&self) -> Option<&str> {
        text(self.value(), "/metadata/name")
    }

    /// Its namespace, if it names one.
    pub fn namespace(&self) -> Option<&str> {
        text(self.value(), "/metadata/namespace")
    }

    /// Where it starts.
    pub fn location(&self) -> Location {
        self.at(self.node.spot.at)
    }

    /// Where the key or list item at a JSON Pointer is, or else its nearest parent that exists.
    pub fn locate(&self, pointer: &str) -> Location {
        let mut spot = &self.node.spot;
        for token in pointer.split('/').skip(1) {
            match spot.parts.get(&token.replace("~1", "/").replace("~0", "~")) {
                Some(part) => spot = part,
                None => break,
            }
        }
        self.at(spot.at)
    }

    /// The keys that replaced an earlier one in the same map, which kubectl allows in silence.
    pub fn repeated_keys(&self) -> Vec<Location> {
        let mut found = Vec::new();
        let mut pending: Vec<&Spot> = vec![&self.node.spot];
        while let Some(spot) = pending.pop() {
            found.extend(spot.repeats.then_some(spot.at));
            pending.extend(spot.parts.values());
        }
        found.sort();
        found.dedup();
        found.into_iter().map(|at| self.at(at)).collect()
    }

    fn at(&self, position: Position) -> Location {
        Location {
            file: self.file.clone(),
            position: Some(position),
        }
    }
}

// It may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} at {}", self.kind(), self.location())
    }
}

impl Manifests {
    pub(crate) fn add_objects(&mut self, file: &Arc<str>, node: Node) {
        let file = file.clone();
        let object = Object { node, file };
        if let Some((pointer, message)) = flaw(object.value()) {
            return self.problems.push(object.locate(pointer).problem(message));
        }
        // kubectl goes by the field, whatever the kind.
        if object.value().get("items").is_none() {
            return self.objects.push(object);
        }
        let api_version = object.api_version().to_owned();
        let kind = object.kind();
        let kind = kind.strip_suffix("List").unwrap_or(kind).to_owned();
        let lists = object.node.into_parts().into_iter();
        let lists = lists.filter(|(key, _)| key == "items");
        for (_, mut item) in lists.flat_map(|(_, items)| items.into_parts()) {
            // A server leaves these out of the items of a typed list.
            if let Value::Object(fields) = &mut item.value
                && !fields.contains_key("kind")
                && !fields.contains_key("apiVersion")
            {
                fields.insert("kind".to_owned(), kind.as_str().into());
                fields.insert("apiVersion".to_owned(), api_version.as_str().into());
            }
            self.add_objects(&object.file, item);
        }
    }
}

/// Why a document is no object, and the path of the part that is to blame.
fn flaw(value: &Value) -> Option<(&'static str, String)> {
    if !value.is_object() {
        let message = "this is not a Kubernetes object; write a map with apiVersion and kind";
        return Some(("", message.to_owned()));
    }
    let required = ["/kind", "/apiVersion"];
    if let Some(path) = required.into_iter().find(|at| text(value, at).is_none()) {
        let field = path.trim_start_matches('/');
        return Some((path, format!("this object has no {field}; add one")));
    }
    type Check = fn(&Value) -> bool;
    let shapes: [(_, Check, _); 5] = [
        ("/kind", is_word, "one word, such as ConfigMap"),
        ("/items", Value::is_array, "a list"),
        ("/metadata", Value::is_object, "a map"),
        ("/metadata/name", Value::is_string, "in quotes"),
        ("/metadata/namespace", Value::is_string, "in quotes"),
    ];
    shapes.into_iter().find_map(|(path, fits, shape)| {
        let found = value.pointer(path)?;
        let field = path.trim_start_matches('/').replace('/', ".");
        (!found.is_null() && !fits(found)).then(|| (path, format!("{field} must be {shape}")))
    })
}

fn is_word(value: &Value) -> bool {
    let mut letters = value.as_str().unwrap_or_default().chars();
    letters.all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
}

fn text<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    let found = value.pointer(pointer)?.as_str();
    found.filter(|text| !text.is_empty())
}
