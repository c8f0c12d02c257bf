pub mod application;
mod overrides;
mod preference;
mod source;
mod spec;

use std::fmt::Debug;

use anyhow::{Result, ensure};
use fedhub_core::{Ignored, View, kinds};
use fedhub_manifest::Problem;
use serde::Serialize;
use serde_json::json;

use crate::connection::Connection;
use crate::flags::{Files, namespace_name};
use crate::loader::Loader;
use crate::output::{self, Format};
use crate::preview::Preview;
use crate::preview::note::{Note, Severity};
use crate::preview::types::{FileTypes, ObjectRole};
use crate::schema::Flaw;
use crate::types::built_in;
use crate::types::files::is_a;

/// List every problem in federated manifests, without a cluster
///
/// It checks the hub's own kinds, and their templates of Kubernetes' built-in kinds. It also checks
/// the result of the overrides for each cluster that the files mention. It skips other objects. It
/// exits with 1 if there is an error.
#[derive(clap::Args)]
#[command(mut_arg("filename", |arg| arg.required(true)))]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME", default_value = "default", value_parser = namespace_name)]
    namespace: String,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Print the problems in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// One problem in a file, as the JSON output has it. It never quotes a Secret's value.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FileProblem {
    /// The path as it was given, or `<stdin>`.
    file: String,
    /// From 1; none if it is about the whole file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// From 1, in characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    pub severity: Severity,
    pub message: String,
}

impl FileProblem {
    fn new(Problem { location, message }: Problem, severity: Severity) -> Self {
        Self {
            file: location.file.to_string(),
            line: location.position.map(|at| at.line),
            column: location.position.map(|at| at.column),
            severity,
            message,
        }
    }

    fn error(problem: Problem) -> Self {
        Self::new(problem, Severity::Error)
    }

    /// In the form that editors and CI systems take from compilers.
    fn text(&self) -> String {
        let Self { file, message, .. } = self;
        let position = self.line.iter().chain(&self.column);
        let position: String = position.map(|number| format!(":{number}")).collect();
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        output::printable(format!("{file}{position}: {severity}: {message}")) + "\n"
    }
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let manifests = self.files.manifests()?;
        let preview = Preview {
            objects: &manifests.objects,
            namespace: &self.namespace,
            system_namespace: connection.namespace(),
        };
        let mut problems = validate(&preview).await?;
        problems.extend(manifests.problems.into_iter().map(FileProblem::error));
        problems.sort();
        problems.dedup();
        match self.output {
            Some(format) => format.value(&json!({"problems": problems}))?,
            None => output::document(&String::from_iter(problems.iter().map(FileProblem::text)))?,
        }

        let errors = problems.iter().filter(|it| it.severity == Severity::Error);
        let errors = errors.count();
        let warnings = problems.len() - errors;
        let count = |n: usize, what| format!("{n} {what}{}", if n == 1 { "" } else { "s" });
        let summary = format!(
            "{} and {} in {}",
            count(errors, "error"),
            count(warnings, "warning"),
            count(manifests.objects.len(), "object")
        );
        ensure!(errors == 0 && (warnings == 0 || !self.strict), summary);
        if self.output.is_none() {
            output::line(summary);
        }
        Ok(())
    }
}

/// Every problem with the objects that are for the hub. Others are passed over.
pub async fn validate(preview: &Preview<'_>) -> Result<Vec<FileProblem>> {
    let mut types = FileTypes::in_files(preview.objects);
    let mut view = surroundings(preview, &mut types).await?;
    let mut problems = Vec::new();
    for (object, role) in preview.own_objects(&types) {
        let refusals = preview.refusals(object, &role, &mut types);
        let mut notes = preference::check(object, preview, &refusals, &view, &types);
        if let ObjectRole::Federated(pair) = &role {
            let key = preview.key(object, &pair.target);
            notes.extend(spec::check(object, pair, key, refusals, &view, &mut types));
            // With no namespace in the file, whoever applies it chooses one.
            if object.namespace().is_some()
                && let Some(stored) = view.object(&preview.key(object, &pair.federated))
                && let Some(Ignored::Invalid(_, cause)) = view.ignores(stored)
            {
                notes.push(Note::error("/metadata/name", cause));
            }
        } else if is_a(object, &kinds::APPLICATION) {
            let key = source::store(object, &kinds::APPLICATION, preview, &mut view);
            notes.extend(application::check(
                object, &key, refusals, &mut view, &mut types,
            ));
        } else {
            notes.extend(source::check(
                object, preview, &refusals, &mut view, &mut types,
            ));
            notes.extend(refusals.into_iter().map(|(_, note)| note));
        }
        if matches!(role, ObjectRole::Untold) {
            let message = format!(
                "the files do not show which type {} wraps, so its template and overrides are not \
                 checked; add its FederatedTypeConfig to the files, or apiVersion to the template",
                object.kind()
            );
            notes.push(Note::warning("/kind", message));
        }
        for note in notes {
            let problem = object.locate(&note.pointer).problem(note.message);
            problems.push(FileProblem::new(problem, note.severity));
        }
        for at in object.repeated_keys() {
            let message = "this key is repeated, and only its last value counts; remove one";
            problems.push(FileProblem::error(at.problem(message)));
        }
    }
    problems.extend(
        preview
            .duplicates(&types)
            .into_iter()
            .map(FileProblem::error),
    );
    Ok(problems)
}

/// A new hub with the files' clusters and FederatedNamespaces, as far as they can be read.
async fn surroundings(preview: &Preview<'_>, types: &mut FileTypes) -> Result<View> {
    let mut usable = Vec::new();
    for (object, role) in preview.own_objects(types) {
        let is_wanted = match &role {
            ObjectRole::Configuration(_) => is_a(object, &kinds::CLUSTER),
            ObjectRole::Federated(pair) => pair.target.is_namespace(),
            _ => false,
        };
        let spoils = |(flaw, note): &(Flaw, Note)| {
            *flaw == Flaw::Form && note.pointer.starts_with("/metadata")
        };
        if is_wanted && !preview.refusals(object, &role, types).iter().any(spoils) {
            usable.push(object);
        }
    }
    let assumed = types.configuration();
    let files = preview.overlay(&assumed, usable.into_iter());
    let mut loader = Loader::without_hub(preview.system_namespace).with(files);
    let mut view = loader.load().await?.view;
    let content = &*kinds::APPLICATION_CONTENT;
    for part in preview.objects.iter().filter(|it| is_a(it, content)) {
        source::store(part, content, preview, &mut view);
    }
    for cluster in view.fleet.values_mut() {
        // Only a hub knows it, and a template that uses it is not wrong.
        (cluster.kubernetes_version).get_or_insert_with(|| format!("v{}.0", built_in::RELEASE));
    }
    Ok(view)
}
