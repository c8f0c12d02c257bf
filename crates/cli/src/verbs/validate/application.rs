//! An application's resources and overrides, wherever its content is stored.

use std::collections::{BTreeMap, HashMap, HashSet};

use fedhub_api::application::ContentReference;
use fedhub_core::json::text;
use fedhub_core::{Binding, Kind, Name, ObjectKey, Problem, View};
use fedhub_manifest::Object;
use json_patch::jsonptr::Token;
use serde::Deserialize;
use serde_json::Value;

use super::overrides::{OverrideTrial, about_copy, gist};
use super::source::violations;
use super::spec::{is_within, names, unreachable_stages};
use crate::flags::check_label;
use crate::preview::for_clusters;
use crate::preview::note::{Note, Severity};
use crate::preview::types::FileTypes;
use crate::schema::Flaw;
use crate::types::check_copy_name;

const SELECTORS: &str = "/spec/resourceSelectors";

/// The fields of the spec that the content can come from.
pub const CONTENT_FIELDS: [&str; 3] = ["resources", "content", "resourceSelectors"];

/// Whether this is the CRD's rule that there is exactly one of those.
pub fn is_about_content(note: &Note) -> bool {
    note.pointer == "/spec" && CONTENT_FIELDS.iter().all(|it| note.message.contains(it))
}

/// The problems of an application in a file, which `view` has as `key`. Its `refusals` are among them.
pub fn check(
    object: &Object,
    key: &ObjectKey,
    refusals: Vec<(Flaw, Note)>,
    view: &mut View,
    types: &mut FileTypes,
) -> Vec<Note> {
    let spec = &object.value()["spec"];
    let stored = ContentReference::deserialize(&spec["content"]).ok();
    let stored = stored.zip(view.object(key)).and_then(|(content, it)| {
        serde_json::from_str::<Value>(&view.stored_manifests(&it.meta, &content).ok()?).ok()
    });
    let manifests = stored.as_ref().unwrap_or(&spec["resources"]).as_array();
    let check = Check {
        key,
        spec,
        manifests: &Vec::from_iter(manifests.into_iter().flatten()),
        uses_schemas: true,
    };
    view.assumes_namespaces = true;
    let mut notes = check.run(view, types);
    view.assumes_namespaces = false;
    notes.retain(|note| {
        let is_cause = |(flaw, told): &(Flaw, Note)| {
            *flaw != Flaw::Unknown && is_within(&told.pointer, &note.pointer)
        };
        !refusals.iter().any(is_cause)
    });
    for note in notes.iter_mut().filter(|_| stored.is_some()) {
        if is_within(&note.pointer, "/spec/resources") {
            "/spec/content".clone_into(&mut note.pointer);
        }
    }
    let has_content = CONTENT_FIELDS.iter().any(|it| !spec[*it].is_null());
    for (_, note) in refusals {
        if is_about_content(&note) && !has_content {
            let message = "it has no content, so give it to `fedhub apply` together with the files of its \
                 resources";
            notes.push(Note::warning("/spec", message));
        } else {
            notes.push(note);
        }
    }
    notes.extend(names(spec, view));
    notes
}

/// One application that a view has.
pub struct Check<'a> {
    pub key: &'a ObjectKey,
    pub spec: &'a Value,
    /// Notes on them are at `/spec/resources`, even if they are stored.
    pub manifests: &'a [&'a Value],
    /// Whether to hold them to Kubernetes' schemas.
    pub uses_schemas: bool,
}

impl Check<'_> {
    pub fn run(&self, view: &mut View, types: &mut FileTypes) -> Vec<Note> {
        let mut notes = self.by_hubs_rules(view);
        let mut told = HashSet::new();
        for (index, manifest) in self.manifests.iter().enumerate() {
            if !self.uses_schemas {
                break;
            }
            let title = title(text(&manifest["kind"]), text(&manifest["metadata"]["name"]));
            let mut own = bad_names(manifest);
            for violation in violations(manifest, types) {
                told.insert((title.clone(), gist(&violation)));
                own.push(about_copy(violation.pointer.clone(), &violation));
            }
            notes.extend(own.into_iter().map(|note| Note {
                pointer: format!("/spec/resources/{index}{}", note.pointer),
                message: format!("{title}: {}", note.message),
                ..note
            }));
        }
        if let Some(binding) = view.object(self.key) {
            notes.extend(self.try_overrides(view, binding, types, &told));
        }
        notes.extend(unreachable_stages(self.spec));
        notes
    }

    /// What only a FederatedNamespace that is not at hand could allow is a warning.
    fn by_hubs_rules(&self, view: &mut View) -> Vec<Note> {
        let problems = |view: &mut View, assumes_namespaces| {
            view.assumes_namespaces = assumes_namespaces;
            view.compile(self.key);
            let binding = view.object(self.key);
            binding.map(|it| view.problems(it)).unwrap_or_default()
        };
        let is_assumed = view.assumes_namespaces;
        let strict = problems(view, false);
        let certain = problems(view, is_assumed);
        let note = |problem: &Problem, severity| Note {
            pointer: problem.at.clone().unwrap_or_default(),
            message: problem.message.clone(),
            severity,
        };
        let places: HashSet<_> = certain.iter().map(|it| &it.at).collect();
        let doubtful = strict.iter().filter(|it| !places.contains(&it.at));
        // What selectors find is for the hub to say, and no fault of the file.
        let awaits_hub = |it: &Problem| it.may_pass && it.at.as_deref() == Some(SELECTORS);
        let notes = certain.iter().filter(|it| !awaits_hub(it));
        let notes = notes.map(|it| match it.may_pass {
            true => note(it, Severity::Warning),
            false => note(it, Severity::Error),
        });
        notes
            .chain(doubtful.map(|it| note(it, Severity::Warning)))
            .collect()
    }

    /// The operations that fail, and the faults of the copies that are not `told` of the manifests.
    fn try_overrides(
        &self,
        view: &View,
        binding: &Binding,
        types: &mut FileTypes,
        told: &HashSet<(String, String)>,
    ) -> Vec<Note> {
        let limited = (self.key.namespace.clone()).filter(|it| *it != view.system_namespace);
        let key = ObjectKey::new(&self.key.resource, limited.as_deref(), &self.key.name);
        let trial = OverrideTrial::new(binding.spec.target(), key, self.spec);
        let mut found: BTreeMap<Note, Vec<Name>> = BTreeMap::new();
        let mut checked = HashMap::new();
        for cluster in trial.candidates(&binding.spec, view) {
            for template in binding.spec.wanted_in(&cluster.name) {
                let (kind, entries): (&Kind, _) =
                    (template.target(), template.override_entries(&cluster));
                let title = title(&kind.kind, &template.key().name);
                let notes = match template.rendering(&cluster) {
                    Ok(_) if entries.is_empty() || !self.uses_schemas => continue,
                    Ok(copy) => {
                        let faults = (checked.entry(copy.hash()))
                            .or_insert_with(|| types.check_built_in(kind, &copy.body()));
                        let new = faults
                            .iter()
                            .filter(|it| !told.contains(&(title.clone(), gist(it))));
                        let blame = |it| {
                            trial
                                .blame(it, &entries)
                                .unwrap_or("/spec/overrides".into())
                        };
                        Vec::from_iter(new.map(|it| about_copy(blame(it), it)))
                    }
                    Err(problem) => {
                        let is_known = view.fleet.contains_key(&cluster.name);
                        Vec::from_iter(trial.failure(&problem, is_known, &entries))
                    }
                };
                for mut note in notes {
                    note.message = format!("{title}: {}", note.message);
                    let named = Some(cluster.name.clone()).filter(|it| !it.is_empty());
                    found.entry(note).or_default().extend(named);
                }
            }
        }
        let notes = found.into_iter().map(|(mut note, mut clusters)| {
            clusters.dedup();
            if !clusters.is_empty() {
                note.message = format!("{} ({})", note.message, for_clusters(&clusters));
            }
            note
        });
        notes.collect()
    }
}

fn title(kind: &str, name: &str) -> String {
    format!("{kind} {name:?}")
}

/// The name and the labels that no member accepts.
fn bad_names(manifest: &Value) -> Vec<Note> {
    let (metadata, mut notes) = (&manifest["metadata"], Vec::new());
    let group = text(&manifest["apiVersion"]).rsplit_once('/');
    let name = text(&metadata["name"]);
    if !name.is_empty() && check_copy_name(group.unwrap_or_default().0, name).is_err() {
        let rule = "a name may have up to 253 lower-case letters, digits, hyphens and dots, and must \
             begin and end with a letter or digit";
        notes.push(Note::error("/metadata/name", rule));
    }
    for (key, value) in metadata["labels"].as_object().into_iter().flatten() {
        if let Err(cause) = check_label(key, text(value)) {
            let pointer = format!("/metadata/labels/{}", Token::new(key).encoded());
            notes.push(Note::error(pointer, cause));
        }
    }
    notes
}
