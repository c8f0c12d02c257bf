mod assumed;
mod change;
mod compare;
mod comparison;
mod immutable;
mod live;
mod text;

use anyhow::Result;
use fedhub_core::{Brake, ObjectKey};
use fedhub_core::{Problem, View};

pub use self::compare::Diff;
use self::comparison::{Comparison, Request};
use crate::connection::Connection;
use crate::flags::{Files, Plugins, namespace_name};
use crate::hub::Hub;
use crate::output::{self, Exit, Format};
use crate::preview::Preview;
use crate::snapshot::Snapshot;

/// Show what applying files to the hub would create, change and remove in each cluster
///
/// With --live and no files, it shows all that is waiting to change, such as what `fedhub approve`
/// would let through. It writes nothing, and hides the values of Secrets. It exits with 0 if nothing would change,
/// with 1 if something would, and with 2 on any error, such as a copy that could not be written.
#[derive(clap::Args)]
#[command(mut_arg("filename", |arg| arg.required_unless_present("live")))]
#[command(mut_arg("allow_credential_plugin", |arg| arg.requires("live")))]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The namespace of objects that name none [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Also try the writes on the members as dry runs, to show their drift and refusals
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    plugins: Plugins,
    /// The hub's --removal-limit, to show which removals it would hold for approval
    #[arg(long, value_name = "COPIES", default_value_t = Brake::DEFAULT_LIMIT)]
    removal_limit: usize,
    /// Print the changes in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        match self.show(connection).await {
            Ok(diff) if diff.has_failures() => Err(Exit(2).into()),
            Ok(diff) if diff.changes.is_empty() => Ok(()),
            Ok(_) => Err(Exit(1).into()),
            Err(error) => {
                output::error(&error);
                Err(Exit(2).into())
            }
        }
    }

    async fn show(self, connection: &Connection) -> Result<Diff> {
        let objects = self.files.read()?.unwrap_or_default();
        let hub = connection.hub().await?;
        let preview = Preview {
            objects: &objects,
            namespace: &connection.namespace_or_default(&self.namespace).await?,
            system_namespace: &hub.namespace,
        };
        let diff = self.diff(&hub, &preview).await?;
        diff.print(self.output)?;
        Ok(diff)
    }

    /// Writes nothing. With `--live` it also reads the members, and has them try each write.
    async fn diff(&self, hub: &Hub, preview: &Preview<'_>) -> Result<Diff> {
        let request = Request {
            hub,
            preview,
            is_live: self.live,
            removal_limit: self.removal_limit,
        };
        let Comparison {
            before,
            after,
            in_files,
            mut diff,
        } = request.compare().await?;
        let has_files = !preview.objects.is_empty();
        let known = problems_of(&before.view);
        let mut problems = problems_of(&after.view);
        if self.live {
            let edited = in_files
                .iter()
                .filter(|key| after.view.object(key).is_some());
            let concerned = edited.chain(diff.changes.iter().map(|change| &change.key));
            let concerned = has_files.then(|| concerned.cloned().collect());
            let plugins = self.plugins.policy();
            let snapshot =
                Snapshot::foresee(hub, before, after, &plugins, self.removal_limit).await;
            diff.check_live(&snapshot, concerned.as_ref()).await;
            problems = problems_of(&snapshot.view);
        }
        for found @ (key, problem) in &problems {
            let (is_in_files, message) = (in_files.contains(key), &problem.message);
            if !problem.may_pass && (is_in_files || !known.contains(found)) {
                diff.errors.push(format!("{key}: {message}"));
            } else if is_in_files || !has_files {
                output::warning(format!(
                    "{key}: {message}; some changes may be missing, or come later"
                ));
            }
        }
        for (key, cause) in &diff.no_room {
            if let Some(cause) = cause {
                output::warning(format!("{key}: {cause}"));
            }
        }
        diff.tidy();
        Ok(diff)
    }
}

/// What keeps each binding from having all its templates.
fn problems_of(view: &View) -> Vec<(ObjectKey, Problem)> {
    let mut problems = Vec::new();
    for binding in view.active_bindings().filter(|it| !it.meta.is_deleting()) {
        problems.extend(
            binding
                .compile_problems()
                .into_iter()
                .map(|it| (binding.key(), it)),
        );
    }
    problems
}
