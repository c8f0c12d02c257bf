//! Reading, changing and waiting for one object of any kind.

use std::fmt;

use serde_json::{Value, json};

use super::{Kube, eventually, or_explain};

/// JSON, or YAML text with any indentation.
pub trait Document {
    fn into_value(self) -> Value;
}

impl Document for Value {
    fn into_value(self) -> Value {
        self
    }
}

impl Document for &str {
    #[track_caller]
    fn into_value(self) -> Value {
        or_explain(serde_saphyr::from_str(self))
    }
}

impl Document for String {
    #[track_caller]
    fn into_value(self) -> Value {
        self.as_str().into_value()
    }
}

/// Why a request failed. The code is 0 if there was no answer.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

impl From<kube::Error> for Refusal {
    fn from(error: kube::Error) -> Self {
        let (code, message) = match error {
            kube::Error::Api(status) => (status.code, status.message),
            other => (0, format!("{other:?}")),
        };
        Self { code, message }
    }
}

/// The condition of this type in an object's status, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    find_by(&object["status"]["conditions"], "type", kind)
}

/// A cluster's entry in a federated object's status, or null.
pub fn entry<'a>(object: &'a Value, cluster: &str) -> &'a Value {
    find_by(&object["status"]["clusters"], "name", cluster)
}

/// What a backup tool keeps of an object: no UID and no status.
pub fn backup_of(mut object: Value) -> Value {
    object.as_object_mut().unwrap().remove("status");
    let kept = ["name", "namespace", "labels", "annotations", "finalizers"];
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| kept.contains(&key.as_str()));
    object
}

fn find_by<'a>(list: &'a Value, key: &str, wanted: &str) -> &'a Value {
    let mut items = list.as_array().into_iter().flatten();
    items
        .find(|item| item[key] == wanted)
        .unwrap_or(&Value::Null)
}

/// A kind and a name in one cluster. Every method asks the API server anew.
#[derive(Clone)]
pub struct Object {
    pub kube: Kube,
    pub kind: String,
    pub name: String,
}

impl Object {
    /// Its URL path, for [`Kube::request`].
    #[track_caller]
    pub fn path(&self) -> String {
        let collection = self.kube.kind(&self.kind).path(Some(&self.kube.ns));
        format!("{collection}/{}", self.name)
    }

    /// The object, if it exists.
    #[track_caller]
    pub fn find(&self) -> Option<Value> {
        match self.kube.request("GET", &self.path(), Value::Null) {
            Err(Refusal { code: 404, .. }) => None,
            answer => Some(answer.unwrap()),
        }
    }

    #[track_caller]
    pub fn exists(&self) -> bool {
        self.find().is_some()
    }

    /// The object, which must exist now.
    #[track_caller]
    pub fn get(&self) -> Value {
        let Some(object) = self.find() else {
            panic!("{self:?} does not exist");
        };
        object
    }

    #[track_caller]
    pub fn uid(&self) -> Value {
        self.get()["metadata"]["uid"].take()
    }

    /// Sends a merge patch, where null removes a key; or a JSON Patch, if it is a list.
    #[track_caller]
    pub fn patch(&self, patch: impl Document) -> &Self {
        self.try_patch(patch).unwrap();
        self
    }

    /// Like [`Self::patch`], for when the API server may refuse.
    #[track_caller]
    pub fn try_patch(&self, patch: impl Document) -> Result<Value, Refusal> {
        self.send_patch("", &patch.into_value())
    }

    /// Merges these fields into `status`, as a controller would.
    #[track_caller]
    pub fn patch_status(&self, status: impl Document) -> &Self {
        let patch = json!({ "status": status.into_value() });
        self.send_patch("/status", &patch).unwrap();
        self
    }

    /// Sets an annotation, or removes it for `Value::Null`.
    #[track_caller]
    pub fn annotate(&self, key: &str, value: impl Into<Value>) -> &Self {
        self.patch(json!({ "metadata": { "annotations": { key: value.into() } } }))
    }

    /// Sets a label, or removes it for `Value::Null`.
    #[track_caller]
    pub fn label(&self, key: &str, value: impl Into<Value>) -> &Self {
        self.patch(json!({ "metadata": { "labels": { key: value.into() } } }))
    }

    /// Asks for deletion in the background, as kubectl does, without waiting for it.
    #[track_caller]
    pub fn delete(&self) -> &Self {
        self.try_delete().unwrap();
        self
    }

    /// Ends the deletion of a Namespace in a cluster without controllers. Its contents stay.
    #[track_caller]
    pub fn finalize_namespace(&self) -> &Self {
        let mut namespace = self.wait_for("/status/phase", "Terminating");
        namespace["spec"] = json!({});
        let path = format!("{}/finalize", self.path());
        self.kube.request("PUT", &path, namespace).unwrap();
        self
    }

    /// Waits until the object exists and is accepted, and returns it.
    #[track_caller]
    pub fn wait(&self, accept: impl Fn(&Value) -> bool) -> Value {
        self.wait_until("is as expected", accept)
    }

    /// Waits until the value at a JSON pointer is `expected`. Null stands for an absent one.
    #[track_caller]
    pub fn wait_for(&self, pointer: &str, expected: impl Into<Value>) -> Value {
        let expected = expected.into();
        self.wait_until(&format!("has {expected} at {pointer}"), |object| {
            *object.pointer(pointer).unwrap_or(&Value::Null) == expected
        })
    }

    /// Waits until a condition has this status, and returns the object.
    #[track_caller]
    pub fn wait_condition(&self, kind: &str, status: &str) -> Value {
        self.wait_until(&format!("has {kind}={status}"), |object| {
            condition(object, kind)["status"] == status
        })
    }

    /// Waits until the object exists, and returns it.
    #[track_caller]
    pub fn appears(&self) -> Value {
        self.wait_until("exists", |_| true)
    }

    /// Waits until the object does not exist.
    #[track_caller]
    pub fn disappears(&self) {
        eventually(
            &format!("{self:?} to go"),
            || self.look(),
            |seen| seen.0.is_null(),
        );
    }

    /// Waits until a federated object's current generation is propagated, and returns the object.
    #[track_caller]
    pub fn propagated(&self) -> Value {
        self.wait_until("is propagated", |object| {
            is_current(object) && condition(object, "Propagation")["status"] == "True"
        })
    }

    /// Waits until the current generation has this code for a cluster, and returns that entry.
    /// The empty code means that the cluster is listed and all is well there.
    #[track_caller]
    pub fn wait_code(&self, cluster: &str, code: &str) -> Value {
        let object = self.wait_until(&format!("has {code:?} for {cluster}"), |object| {
            let entry = entry(object, cluster);
            let found = entry["status"].as_str().unwrap_or_default();
            is_current(object) && entry.is_object() && found == code
        });
        entry(&object, cluster).clone()
    }

    /// Waits until the current generation is not propagated for this reason, and returns the
    /// condition.
    #[track_caller]
    pub fn wait_reason(&self, reason: &str) -> Value {
        let object = self.wait_until(&format!("has the reason {reason}"), |object| {
            is_current(object) && condition(object, "Propagation")["reason"] == reason
        });
        condition(&object, "Propagation").clone()
    }

    pub(super) fn try_delete(&self) -> Result<Value, Refusal> {
        let options = json!({ "propagationPolicy": "Background" });
        self.kube.request("DELETE", &self.path(), options)
    }

    #[track_caller]
    fn wait_until(&self, state: &str, accept: impl Fn(&Value) -> bool) -> Value {
        let what = format!("a time when {self:?} {state}");
        eventually(
            &what,
            || self.look(),
            |seen| !seen.0.is_null() && accept(&seen.0),
        )
        .0
    }

    fn look(&self) -> Seen {
        Seen(self.find().unwrap_or_default())
    }

    #[track_caller]
    fn send_patch(&self, subresource: &str, patch: &Value) -> Result<Value, Refusal> {
        let content_type = match patch {
            Value::Array(_) => "application/json-patch+json",
            _ => "application/merge-patch+json",
        };
        let path = format!("{}{subresource}?fieldManager=test-edit", self.path());
        self.kube.send("PATCH", &path, content_type, patch)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kube, kind, name } = self;
        write!(out, "{kind} {}/{name} in {}", kube.ns, kube.name())
    }
}

fn is_current(object: &Value) -> bool {
    object["status"]["observedGeneration"] == object["metadata"]["generation"]
}

/// An object or null, which prints readably when a wait fails.
struct Seen(Value);

impl fmt::Debug for Seen {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut object = self.0.clone();
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        write!(out, "{object:#}")
    }
}
