//! The files of one run: the application's resources, and perhaps the rest of its spec.

use anyhow::{Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use fedhub_core::{content, is_left_out, kinds};
use fedhub_manifest::{Location, Object, Problem, Problems};
use serde_json::{Value, json};

use crate::output;
use crate::preview::Preview;
use crate::preview::note::Note;
use crate::preview::types::{FileTypes, ObjectRole};
use crate::types::files::is_a;
use crate::types::is_hub_kind;
use crate::verbs::validate::application::{CONTENT_FIELDS, is_about_content};

const DEFAULT: &str = "default";

pub struct Input {
    pub resources: Vec<Object>,
    /// The same, as they are stored.
    pub json: String,
    /// The FederatedApplication among the files.
    pub header: Option<Object>,
}

impl Input {
    /// Fails on all that can be told without the hub's rules.
    pub fn of(objects: Vec<Object>, name: &str, system_namespace: &str) -> Result<Self> {
        let preview = Preview {
            objects: &[],
            namespace: system_namespace,
            system_namespace,
        };
        let mut types = FileTypes::in_files(&[]);
        let (mut resources, mut header, mut problems) = (Vec::new(), None::<Object>, Vec::new());
        for object in objects {
            if object.kind() == kinds::APPLICATION.kind {
                problems.extend(check_header(&object, name, &preview, &mut types));
                if let Some(first) = header.replace(object.clone()) {
                    let at = first.location();
                    let message = format!("there is a FederatedApplication at {at} too; keep one");
                    problems.push(object.location().problem(message));
                }
            } else if is_hub_kind(object.group(), object.kind()) {
                let message = match types.role(&object) {
                    ObjectRole::Misspelt(_, meant) => {
                        format!("there is no such kind; did you mean {meant}?")
                    }
                    _ => format!(
                        "a {} is for the hub, and not for the clusters; apply it with kubectl",
                        object.kind()
                    ),
                };
                problems.push(object.locate("/kind").problem(message));
            } else if !is_left_out(object.value()) {
                // Charts give their tests random names, so storing those would make each run an edit.
                resources.push(object);
            }
        }
        Problems::check(problems)?;
        ensure!(
            !resources.is_empty() || header.is_none(),
            "the input holds no resource for the clusters, only the application's settings; each \
             run replaces all the resources, so pass the manifests too, with another -f"
        );
        ensure!(
            !resources.is_empty(),
            "the input holds no resource for the clusters; check the files, or the command that \
             feeds -f -; to remove them all, delete the application"
        );
        let too_much = |cause| anyhow!("{cause}; split them into several applications");
        content::check_count(resources.len()).map_err(too_much)?;
        let json = serde_json::to_string(&Vec::from_iter(resources.iter().map(Object::value)))?;
        content::check_bytes(json.len()).map_err(too_much)?;
        for at in resources.iter().flat_map(Object::repeated_keys) {
            output::warning(at.problem("this key is repeated, and only its last value counts"));
        }
        Ok(Self {
            resources,
            json,
            header,
        })
    }

    /// `helm template` without `-n` renders for `default`. Such resources go to the application's
    /// namespace, unless something else in them may name that one, as an address does.
    pub fn leave_default_namespace(&mut self) -> Result<()> {
        let in_default = |it: &Object| it.namespace() == Some(DEFAULT);
        let is_helms = |it: &Object| {
            it.value()["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "Helm"
        };
        if !self.resources.iter().any(in_default) || !self.resources.iter().any(is_helms) {
            return Ok(());
        }
        let mut manifests = Vec::new();
        for resource in &self.resources {
            let mut manifest = resource.value().clone();
            if in_default(resource) {
                json_patch::merge(&mut manifest, &json!({"metadata": {"namespace": null}}));
            }

            if may_name_default(&manifest) || encodes_default(&manifest) {
                return Ok(());
            }
            manifests.push(manifest);
        }
        self.json = serde_json::to_string(&manifests)?;
        Ok(())
    }

    /// A part of the FederatedApplication among the files, which may be null.
    pub fn given(&self, pointer: &str) -> Option<&Value> {
        self.header.as_ref()?.value().pointer(pointer)
    }

    /// Puts a note on the application where its cause was written, or else under `title`.
    pub fn locate(&self, note: Note, title: &str) -> Problem {
        let mut segments = note.pointer.splitn(5, '/').skip(2);
        let (field, index) = (segments.next().unwrap_or_default(), segments.next());
        let resource = index.and_then(|it| self.resources.get(it.parse::<usize>().ok()?));
        let location = match (resource, &self.header) {
            (Some(resource), _) if field == "resources" => {
                resource.locate(&String::from_iter(segments.map(|rest| format!("/{rest}"))))
            }
            (_, Some(header)) if !header.value()["spec"][field].is_null() => {
                header.locate(&note.pointer)
            }
            _ => Location {
                file: title.into(),
                position: None,
            },
        };
        location.problem(note.message)
    }
}

fn has_default(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| word == DEFAULT)
}

fn may_name_default(value: &Value) -> bool {
    match value {
        Value::String(text) => has_default(text),
        Value::Array(items) => items.iter().any(may_name_default),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, it)| key != "serviceAccountName" && may_name_default(it)),
        _ => false,
    }
}

fn encodes_default(manifest: &Value) -> bool {
    let values = ["data", "binaryData"]
        .into_iter()
        .filter_map(|it| manifest[it].as_object())
        .flat_map(|it| it.values());
    let mut decoded = values.filter_map(|it| BASE64_STANDARD.decode(it.as_str()?).ok());
    decoded.any(|bytes| has_default(&String::from_utf8_lossy(&bytes)))
}

fn check_header(
    header: &Object,
    name: &str,
    preview: &Preview<'_>,
    types: &mut FileTypes,
) -> Vec<Problem> {
    if !is_a(header, &kinds::APPLICATION) {
        let message = format!("apiVersion: must be {}", kinds::APPLICATION.api_version());
        return vec![header.locate("/apiVersion").problem(message)];
    }
    let refusals = preview.refusals(header, &types.role(header), types);
    let mut notes = Vec::from_iter(refusals.into_iter().map(|(_, note)| note));
    notes.retain(|note| !is_about_content(note));
    if let Some(other) = header.name().filter(|it| *it != name) {
        let message = format!("this application is named {other:?}, and not {name:?}; correct one");
        notes.push(Note::error("/metadata/name", message));
    }
    for field in CONTENT_FIELDS {
        if !header.value()["spec"][field].is_null() {
            let message = format!(
                "the other files supply the resources, so leave spec.{field} out, or apply this \
                 application as it is with kubectl"
            );
            notes.push(Note::error(format!("/spec/{field}"), message));
        }
    }
    let located = |note: Note| header.locate(&note.pointer).problem(note.message);
    let repeated = header.repeated_keys().into_iter();
    let repeated = repeated.map(|at| at.problem("this key is repeated; remove one"));
    notes.into_iter().map(located).chain(repeated).collect()
}
