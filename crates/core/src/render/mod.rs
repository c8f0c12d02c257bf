//! From a template to the object that one member should hold.

pub(crate) mod apply_body;
pub(crate) mod cluster_overrides;
pub(crate) mod export;
pub(crate) mod overrides;
pub(crate) mod renderer;

pub(crate) mod value_template;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fedhub_api::federated::DriftPolicy;
use fedhub_api::keys;
use json_patch::jsonptr::PointerBuf;
use serde_json::{Map, Value, json};

use self::apply_body::LastBody;
use crate::field_path::FieldPath;
use crate::json_text::JsonText;
use crate::limits::{COPY_BYTES, IGNORED_ITEMS, NESTING, depth, too_deep};
use crate::observe::facts::UsualFacts;
use crate::observe::health_rule::HealthRule;
use crate::ownership::conventions::{Convention, UNRENDERED_ANNOTATIONS};
use crate::ownership::{self, REPLICAS, Request};
use crate::{Digest, Kind, Name, ObjectKey};

/// Metadata that only an API server may set, which exported objects bring along.
pub const SERVER_METADATA: [&str; 9] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generateName",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The annotations that the hub puts on a copy.
pub const MARK_ANNOTATIONS: [&str; 10] = [
    keys::JOB_SPEC_ANNOTATION,
    keys::SCHEMA_ANNOTATION,
    keys::SENT_ANNOTATION,
    keys::GENERATION_ANNOTATION,
    keys::CREATED_ANNOTATION,
    keys::SPLIT_ANNOTATION,
    keys::HUB_ANNOTATION,
    keys::OWNER_ANNOTATION,
    keys::HASH_ANNOTATION,
    keys::ACCEPTED_ANNOTATION,
];

/// Who a copy belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marks {
    /// The hub's identity.
    pub hub: Name,
    /// The UID of the hub object.
    pub owner: Name,
    /// Its generation, by which a restored hub knows the copies that are newer than it.
    pub generation: i64,
    /// For a Namespace or a CRD, whether the hub created the copy.
    pub is_created: bool,
    /// For the first write of an adoption. It leaves the hash out, so that another follows and makes
    /// the fields the hub's alone, whatever stops in between.
    pub is_adopting: bool,
    /// For a copy that its member does not store in full, a hash of the member's schema.
    pub schema: Option<Name>,
}

impl Marks {
    /// The marks of a hub object at this generation.
    pub fn new(hub: &Name, owner: &Name, generation: i64) -> Self {
        Self {
            hub: hub.clone(),
            owner: owner.clone(),
            generation,
            is_created: false,
            is_adopting: false,
            schema: None,
        }
    }
}

/// What every cluster's rendering of one object has in common.
#[derive(Debug)]
pub(crate) struct RenderOptions {
    pub target: Arc<Kind>,
    pub key: ObjectKey,
    /// The key of the Namespace that the copies are in.
    pub namespace: Option<ObjectKey>,
    pub policy: DriftPolicy,
    pub retain_replicas: bool,
    /// Whether it is a Job that is created anew when its spec changes.
    pub replaces_job: bool,
    /// The object's own, beside its type's.
    ignore_fields: Vec<FieldPath>,
    pub health_rule: Option<HealthRule>,
    /// Changes with whatever a copy is judged by, beside its rendering.
    pub basis: u64,
}

impl RenderOptions {
    pub fn new(
        target: &Arc<Kind>,
        key: ObjectKey,
        policy: DriftPolicy,
        retain_replicas: bool,
        ignore_fields: Vec<FieldPath>,
        health_rule: Option<HealthRule>,
    ) -> Self {
        let judged_by = (
            policy == DriftPolicy::Overwrite,
            &ignore_fields,
            &health_rule,
        );
        let mut options = Self {
            basis: BuildHasherDefault::<DefaultHasher>::default().hash_one(judged_by),
            target: target.clone(),
            namespace: key.namespace.as_deref().map(ObjectKey::of_namespace),
            key,
            policy,
            retain_replicas,
            replaces_job: false,
            ignore_fields,
            health_rule,
        };
        options.retain_replicas |= options.ignores_replicas();
        options
    }

    /// The fields that are left to the member, but for the count, which scheduling may set.
    pub fn ignored_fields(&self) -> impl Iterator<Item = &FieldPath> {
        let all = self.ignore_fields.iter().chain(&self.target.ignore_fields);
        all.filter(|path| path.as_str() != REPLICAS)
    }

    fn ignores_replicas(&self) -> bool {
        let mut all = self.ignore_fields.iter().chain(&self.target.ignore_fields);
        all.any(|path| path.as_str() == REPLICAS)
    }
}

/// What the record changes in a rendering.
#[derive(Clone, PartialEq)]
pub(crate) struct SchedulingPatch {
    pub replicas: Option<i64>,
    /// Whether that count beats the member's under `retainReplicas`.
    pub enforced: bool,
    /// The basis of the split that the count is from.
    pub split: Option<Name>,
    pub node: Option<String>,
}

/// The object that one member should hold. It does not depend on what the member has.
pub struct Rendering {
    pub(crate) options: Arc<RenderOptions>,
    /// As text, which takes a tenth of the room. Most plans go by the hash alone.
    pub(crate) json: JsonText,
    replicas: Option<i64>,
    /// Whether it is a workload that gives no count, and lets the member have its own.
    pub(crate) omits_replicas: bool,
    pub(crate) overridden: Vec<PointerBuf>,
    /// Whether its count beats the member's under `retainReplicas`.
    pub(crate) enforces_replicas: bool,
    pub(crate) conventions: Box<[&'static Convention]>,
    pub(crate) usual_facts: UsualFacts,
    last_body: LastBody,
    hash: Digest,
    version: String,
}

impl Rendering {
    fn new(
        options: &Arc<RenderOptions>,
        body: &Value,
        overridden: Vec<PointerBuf>,
        enforces_replicas: bool,
        version: String,
    ) -> Self {
        let json = body.to_string();
        let mut rendering = Self {
            options: options.clone(),
            replicas: body["spec"]["replicas"].as_i64(),
            omits_replicas: options.target.may_have_replicas()
                && body["spec"]["template"].is_object()
                && body["spec"]["replicas"].is_null(),
            hash: Digest::of_json(json.as_bytes()),
            json: JsonText::new(&json),
            usual_facts: UsualFacts::default(),
            last_body: LastBody::default(),
            conventions: ownership::conventions_in(&options.target, body),
            enforces_replicas,
            overridden,
            version,
        };
        // A value that the member keeps matters only at creation, so editing it is no reason to write.
        if rendering.keeps_replicas() || options.ignored_fields().next().is_some() {
            rendering.hash = Digest::of(&rendering.enforced_body());
        }
        rendering
    }

    /// The kind of the copy.
    pub fn target(&self) -> &Kind {
        &self.options.target
    }

    /// The name of the copy.
    pub fn key(&self) -> &ObjectKey {
        &self.options.key
    }

    /// The API version to write, which a template or an override may choose.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The object, without the annotations that mark it.
    pub fn body(&self) -> Value {
        // It parses, since the limit on nesting is below the parser's.
        serde_json::from_str(&self.json.text()).unwrap_or_default()
    }

    /// The hash that a copy carries once this rendering has been written to it.
    pub fn hash(&self) -> Digest {
        self.hash
    }

    /// The body of a create or an apply. `live` supplies the values that a member keeps.
    pub fn manifest(&self, marks: &Marks, live: Option<&Value>) -> Value {
        let mut body = match live {
            Some(live) => self.content(live, Request::Apply),
            None => self.content(&Value::Null, Request::Create),
        };
        self.mark(&mut body, marks);
        body
    }

    /// The size of its JSON.
    pub fn bytes(&self) -> usize {
        self.json.bytes()
    }

    /// Its `spec.replicas`.
    pub fn replicas(&self) -> Option<i64> {
        self.replicas
    }

    pub(crate) fn patched(&self, scheduling_patch: &SchedulingPatch) -> Self {
        let mut body = self.body();
        if scheduling_patch.replicas != self.replicas() {
            json_patch::merge(
                &mut body,
                &json!({"spec": {"replicas": scheduling_patch.replicas}}),
            );
        }
        if let Some(basis) = &scheduling_patch.split {
            let annotations = json!({keys::SPLIT_ANNOTATION: basis});
            json_patch::merge(
                &mut body,
                &json!({"metadata": {"annotations": annotations}}),
            );
        }
        if let Some(hostname) = &scheduling_patch.node {
            crate::pods::pin_to_host(&mut body, hostname);
        }
        let mut patched = Self::new(
            &self.options,
            &body,
            self.overridden.clone(),
            scheduling_patch.enforced,
            self.version.clone(),
        );
        patched.json.share_with(&self.json);
        patched
    }

    pub(crate) fn mark(&self, body: &mut Value, marks: &Marks) {
        let annotations = json!({
            keys::HUB_ANNOTATION: marks.hub,
            keys::OWNER_ANNOTATION: marks.owner,
            keys::GENERATION_ANNOTATION: marks.generation.to_string(),
            keys::CREATED_ANNOTATION: marks.is_created.then_some("true"),
            keys::HASH_ANNOTATION: (!marks.is_adopting).then(|| self.hash.to_string()),
            keys::SCHEMA_ANNOTATION: marks.schema,
            keys::SENT_ANNOTATION: self.sent(),
        });
        json_patch::merge(body, &json!({"metadata": {"annotations": annotations}}));
    }
}

// The body may be a Secret's, and its hash would let a guess be tested.
impl std::fmt::Debug for Rendering {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Rendering({})", self.options.key)
    }
}

/// Gives the template its identity and takes out what must not travel.
pub(crate) fn prepare(options: &RenderOptions, template: Value) -> Result<Value, String> {
    if depth(&template) > NESTING {
        return Err(too_deep("spec.template"));
    }
    let mut object = match template {
        Value::Object(object) => object,
        Value::Null => Map::new(),
        _ => return Err("spec.template must be a map".to_owned()),
    };
    object.insert("kind".to_owned(), options.target.kind.as_str().into());
    if (object.get("apiVersion")).is_none_or(|given| given.is_null() || given == "") {
        object.insert("apiVersion".to_owned(), options.target.api_version().into());
    }
    let metadata = map_at(&mut object, "metadata")?;
    metadata.insert("name".to_owned(), json!(options.key.name));
    match &options.key.namespace {
        Some(namespace) => metadata.insert("namespace".to_owned(), json!(namespace)),
        None => metadata.remove("namespace"),
    };
    metadata.remove("finalizers");
    metadata.remove("generateName");
    // Both maps always exist, so that an override can set a single key in either.
    map_at(metadata, "labels")?;
    map_at(metadata, "annotations")?
        .retain(|key, _| !UNRENDERED_ANNOTATIONS.contains(&key.as_str()));
    Ok(Value::Object(object))
}

/// Checks and tidies a prepared template, to which overrides have been applied at `overridden`.
pub(crate) fn finish(
    options: &Arc<RenderOptions>,
    mut body: Value,
    overridden: Vec<PointerBuf>,
) -> Result<Rendering, String> {
    let version = check_identity(options, &body)?;
    if let Value::Object(object) = &mut body {
        tidy_metadata(map_at(object, "metadata")?)?;
        tidy_content(&options.target, object)?;
    }
    if options.replaces_job {
        mark_job(&mut body);
    }
    if options
        .ignored_fields()
        .map(|path| path.items_passed(&body))
        .sum::<usize>()
        > IGNORED_ITEMS
    {
        return Err(format!(
            "spec.ignoreFields leads through more list items than the limit of {IGNORED_ITEMS}"
        ));
    }
    let enforces_replicas =
        ownership::is_overridden(&overridden, REPLICAS) && !options.ignores_replicas();
    let rendering = Rendering::new(options, &body, overridden, enforces_replicas, version);
    match rendering.bytes() {
        bytes if bytes > COPY_BYTES => Err(format!(
            "the copy would be {bytes} bytes, more than the limit of {COPY_BYTES}"
        )),
        _ => Ok(rendering),
    }
}

/// The hub lends nobody its rights: a copy stays the object that its owner is named for.
/// Returns the API version, which is the only part that may vary.
fn check_identity(options: &RenderOptions, body: &Value) -> Result<String, String> {
    let identity = [
        ("/kind", Some(options.target.kind.as_str())),
        ("/metadata/name", Some(&*options.key.name)),
        ("/metadata/namespace", options.key.namespace.as_deref()),
        ("/metadata/generateName", None),
    ];
    for (path, expected) in identity {
        if body.pointer(path).and_then(Value::as_str) != expected {
            return Err(format!("overrides may not change {path}"));
        }
    }
    let api_version = body["apiVersion"].as_str().unwrap_or_default();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let is_word = !version.is_empty()
        && (version.chars()).all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if group != options.target.group || !is_word {
        return Err(format!(
            "apiVersion must be {} or another version of the same group",
            options.target.api_version()
        ));
    }
    Ok(version.to_owned())
}

fn tidy_metadata(metadata: &mut Map<String, Value>) -> Result<(), String> {
    metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    let labels = map_at(metadata, "labels")?;
    labels.insert(keys::MANAGED_LABEL.to_owned(), "true".into());
    check_strings(labels, "metadata.labels")?;
    let annotations = map_at(metadata, "annotations")?;
    annotations.retain(|key, _| !MARK_ANNOTATIONS.contains(&key.as_str()));
    check_strings(annotations, "metadata.annotations")?;
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    Ok(())
}

fn tidy_content(target: &Kind, object: &mut Map<String, Value>) -> Result<(), String> {
    object.remove("status");
    if target.is_secret() {
        // A copy with this label would pass for a source, which the hub never writes.
        map_at(map_at(object, "metadata")?, "labels")?.remove(keys::SOURCE_LABEL);
    }
    let is_set = |key| object.get(key).is_some_and(|value| !value.is_null());
    if target.is_secret() && is_set("stringData") {
        fold_string_data(object)?;
    } else if target.is("clusterroles.rbac.authorization.k8s.io") && is_set("aggregationRule") {
        // Each member's controller fills these in.
        object.remove("rules");
    } else if target.is("serviceaccounts") && object.get("secrets") == Some(&json!([])) {
        object.remove("secrets");
    }
    Ok(())
}

/// A finished Job has to stay, since it is the proof that it ran which a crash or a restore cannot lose.
fn mark_job(job: &mut Value) {
    json_patch::merge(job, &json!({"spec": {"ttlSecondsAfterFinished": null}}));
    let annotations = json!({keys::JOB_SPEC_ANNOTATION: Digest::of(&job["spec"]).to_string()});
    json_patch::merge(job, &json!({"metadata": {"annotations": annotations}}));
}

/// An apply owns `stringData` but stores `data`, so a key dropped from the former would stay.
fn fold_string_data(secret: &mut Map<String, Value>) -> Result<(), String> {
    let plain = std::mem::take(map_at(secret, "stringData")?);
    secret.remove("stringData");
    check_strings(&plain, "stringData")?;
    let data = map_at(secret, "data")?;
    for (key, text) in plain {
        let encoded = BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
        data.insert(key, encoded.into());
    }
    Ok(())
}

fn check_strings(map: &Map<String, Value>, field: &str) -> Result<(), String> {
    match (map.iter()).find(|(_, value)| !value.is_string() && !value.is_null()) {
        Some((key, _)) => Err(format!(
            "{field}: the value of {key:?} must be a string; put it in quotes"
        )),
        None => Ok(()),
    }
}

/// The map under `key`, made if it is missing or null.
pub(crate) fn map_at<'a>(
    parent: &'a mut Map<String, Value>,
    key: &str,
) -> Result<&'a mut Map<String, Value>, String> {
    let value = parent.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    (value.as_object_mut()).ok_or_else(|| format!("{key} must be a map"))
}
