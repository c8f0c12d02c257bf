//! Trying an object's overrides on the clusters that the files have, name or describe.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use fedhub_api::federated::ClusterCode;
use fedhub_core::json::{items, text};
use fedhub_core::{Cluster, Kind, Name, ObjectKey, ParsedSpec, Problem, SourceSecret, View};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::preview::for_clusters;
use crate::preview::note::Note;
use crate::preview::types::FileTypes;
use crate::schema::{Flaw, Violation};
use crate::types::built_in::RELEASE;

/// How many failing operations are found for one cluster. Each takes a rendering of its own.
const ROUNDS: usize = 32;

/// A spec whose failing operations are set aside one by one, to find those behind them.
pub struct OverrideTrial<'a> {
    target: &'a Arc<Kind>,
    key: ObjectKey,
    spec: Value,
}

impl<'a> OverrideTrial<'a> {
    pub fn new(target: &'a Arc<Kind>, key: ObjectKey, spec: &Value) -> Self {
        let spec = spec.clone();
        Self { target, key, spec }
    }

    pub fn parse_spec(&self) -> ParsedSpec {
        let raw_spec = to_raw_value(&self.spec).ok();
        let mut spec = ParsedSpec::new(self.target, self.key.clone(), raw_spec.as_deref());
        spec.set_source(Ok(SourceSecret {
            uid: Name::default(),
            type_: Value::Null,
            data: Default::default(),
        }));
        spec
    }

    /// Empties the entries and operations at fault, keeping the others' indexes. Returns whether
    /// there were any.
    pub fn set_aside(&mut self, problems: &[Problem]) -> bool {
        let places = (problems.iter()).filter_map(|it| it.at.as_deref()?.strip_prefix("/spec"));
        let mut found = false;
        for place in places.filter(|place| place.starts_with("/overrides/")) {
            if let Some(part) = self.spec.pointer_mut(place) {
                found = true;
                *part = match place.contains("/clusterOverrides/") {
                    true => json!({"op": "merge", "path": "/", "value": {}}),
                    false => json!({}),
                };
            }
        }
        found
    }

    /// The operations that fail, and the faults of the copies that are not `told` of the template.
    pub fn run(&mut self, view: &View, types: &mut FileTypes, told: &HashSet<String>) -> Vec<Note> {
        let mut found: BTreeMap<Note, Vec<Name>> = BTreeMap::new();
        let mut spec = self.parse_spec();
        let mut candidates = self.candidates(&spec, view);
        let mut checked = HashMap::new();
        for _ in 0..ROUNDS {
            let mut failures = Vec::new();
            candidates.retain(|cluster| {
                let entries = spec.main.override_entries(cluster);
                let (notes, failed) = match spec.rendering(cluster) {
                    Ok(copy) => {
                        let faults = (checked.entry(copy.hash()))
                            .or_insert_with(|| types.check_built_in(self.target, &copy.body()));
                        let new = faults.iter().filter(|it| !told.contains(&gist(it)));
                        let notes = new.map(|it| {
                            let in_template = || format!("/spec/template{}", it.pointer);
                            about_copy(self.blame(it, &entries).unwrap_or_else(in_template), it)
                        });
                        (notes.collect(), false)
                    }
                    Err(problem) => {
                        let is_known = view.fleet.contains_key(&cluster.name);
                        let note = self.failure(&problem, is_known, &entries);
                        failures.push(problem);
                        (Vec::from_iter(note), true)
                    }
                };
                for note in notes {
                    let is_its_own = note.pointer.starts_with("/spec/overrides");
                    let clusters = found.entry(note).or_default();
                    if is_its_own && !cluster.name.is_empty() {
                        clusters.push(cluster.name.clone());
                    }
                }
                failed
            });
            if !self.set_aside(&failures) {
                break;
            }
            spec = self.parse_spec();
        }
        let notes = found.into_iter().map(|(mut note, clusters)| {
            if !clusters.is_empty() {
                note.message = format!("{} ({})", note.message, for_clusters(&clusters));
            }
            note
        });
        notes.collect()
    }

    /// The known clusters that are selected, and every cluster that an entry names. With none
    /// known, also one that meets each selector.
    pub fn candidates<'v>(&self, spec: &ParsedSpec, view: &'v View) -> Vec<Cow<'v, Cluster>> {
        let namespace = (self.key.namespace.as_deref()).and_then(|it| view.federated_namespace(it));
        let limits = [Some(spec), namespace.map(|found| &found.spec)];
        let is_selected = |cluster: &Cluster| {
            let mut placements = limits.iter().flatten().flat_map(|it| it.placement());
            placements.all(|placement| placement.choose(cluster).is_selected())
        };
        let entries = items(&self.spec["overrides"]).as_slice();
        let named = entries.iter().filter_map(|it| it["clusterName"].as_str());
        let named: HashSet<_> = named.collect();
        let known = (view.fleet.values()).filter(|it| named.contains(&*it.name) || is_selected(it));
        let mut candidates = Vec::from_iter(known.map(Cow::Borrowed));
        for entry in entries {
            match entry["clusterName"].as_str() {
                Some(name) if !view.fleet.contains_key(name) => {
                    candidates.push(Cow::Owned(Cluster::named(name)));
                }
                None if view.fleet.is_empty() => {
                    candidates.push(Cow::Owned(meeting(&entry["clusterSelector"])));
                }
                _ => {}
            }
        }
        if entries.is_empty() && view.fleet.is_empty() {
            candidates.push(Cow::Owned(Cluster::named("")));
        }
        candidates
    }

    /// The problem, unless it may come only of what the files do not say. A cluster `is_known` if
    /// they give its labels, and so which entries it gets and what templates give.
    pub fn failure(&self, problem: &Problem, is_known: bool, entries: &[usize]) -> Option<Note> {
        let at = (problem.at.as_deref())
            .filter(|_| problem.code == ClusterCode::ApplyOverridesFailed)?;
        let operation = self.spec.pointer(at.strip_prefix("/spec")?)?;
        let path = text(&operation["path"]);
        let needs_source = !self.spec["source"].is_null() && path.starts_with("/data/");
        let could_prepare = |(index, entry): (usize, &Value)| {
            let helps =
                |it: &Value| it["op"] == "merge" || beyond(text(&it["path"]), path).is_some();
            !entry["clusterSelector"].is_null()
                && !entries.contains(&index)
                && items(&entry["clusterOverrides"]).any(helps)
        };
        let mut all_entries = items(&self.spec["overrides"]).enumerate();
        let needs_labels = !is_known
            && (problem.message.contains("valueTemplate:") || all_entries.any(could_prepare));
        (!needs_source && !needs_labels).then(|| Note::error(at, &problem.message))
    }

    /// Where a fault of a copy was written, if an operation reaches it: in the last that does.
    pub fn blame(&self, violation: &Violation, entries: &[usize]) -> Option<String> {
        let operations = entries.iter().flat_map(|entry| {
            let operations = items(&self.spec["overrides"][entry]["clusterOverrides"]);
            (operations.enumerate()).map(move |(index, it)| (entry, index, it))
        });
        operations.rev().find_map(|(entry, index, operation)| {
            let rest = beyond(text(&operation["path"]), &violation.pointer)?;
            let at = format!("/spec/overrides/{entry}/clusterOverrides/{index}");
            match rest.as_str() {
                "" => Some(at),
                _ if operation["op"] == "merge" && operation["value"].pointer(&rest).is_none() => {
                    None
                }
                _ => Some(format!("{at}/value{rest}")),
            }
        })
    }
}

/// What `pointer` has past an operation's `path`, if one may lead to the other.
fn beyond(path: &str, pointer: &str) -> Option<String> {
    let is_any_item = |segment: &str| segment.starts_with(['-', '[']);
    let mut rest = pointer.split('/').skip(1);
    let mut pairs = path.split('/').filter(|it| !it.is_empty()).zip(&mut rest);
    let agree =
        pairs.all(|(ours, theirs)| ours == theirs || is_any_item(ours) || is_any_item(theirs));
    agree.then(|| rest.map(|segment| format!("/{segment}")).collect())
}

/// A nameless cluster with the labels that `selector` asks for.
fn meeting(selector: &Value) -> Cluster {
    let equal = selector["matchLabels"].as_object().into_iter().flatten();
    let equal = equal.map(|(key, value)| (key.as_str(), value));
    let terms = items(&selector["matchExpressions"]);
    let terms = terms.filter(|term| matches!(text(&term["operator"]), "In" | "Exists"));
    let labels = equal.chain(terms.map(|term| (text(&term["key"]), &term["values"][0])));
    let labels = labels.map(|(key, value)| (key.to_owned(), text(value).to_owned()));
    Cluster {
        labels: labels.collect(),
        ..Cluster::named("")
    }
}

/// What stays the same about a violation when an override shifts the items of a list.
pub fn gist(violation: &Violation) -> String {
    violation
        .to_string()
        .replace(|c: char| c.is_ascii_digit(), "")
}

/// Members may run another Kubernetes, with more fields or fewer demands.
pub fn about_copy(pointer: String, violation: &Violation) -> Note {
    match violation.flaw {
        Flaw::Unknown | Flaw::Missing => Note::warning(
            pointer,
            format!("{violation}, according to Kubernetes {RELEASE}"),
        ),
        Flaw::Form | Flaw::Rule | Flaw::Misspelt => Note::error(pointer, violation.to_string()),
    }
}
