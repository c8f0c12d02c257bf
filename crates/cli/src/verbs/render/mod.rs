pub mod copies;
mod folder;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use fedhub_core::kinds;
use serde_json::json;

use self::copies::{RenderedCopies, RenderedCopy};
use self::folder::Folder;
use crate::connection::Connection;
use crate::flags::{Files, namespace_name};
use crate::masking::mask_secrets;
use crate::output::{self, Format};
use crate::preview::Preview;
use crate::types::files::is_a;

/// Print the manifests that each cluster would get
///
/// If the files include KubeFedClusters, no cluster is needed. Otherwise the clusters, types and
/// FederatedNamespaces are read from the hub. The output includes the values of FederatedSecrets.
/// An application's Secrets are masked unless you give --show-secrets.
#[derive(clap::Args)]
#[command(mut_arg("filename", |arg| arg.required(true)))]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The namespace of objects that name none [default: the context's, or with no hub "default"]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Only for this cluster. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    cluster: Vec<String>,
    /// Write CLUSTER/NAMESPACE/TYPE/NAME.yaml files in this new or empty folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "output")]
    output_dir: Option<PathBuf>,
    /// Include the values of applications' Secrets too
    #[arg(long)]
    show_secrets: bool,
    /// Print YAML documents, or a line of JSON for each copy [default: yaml]
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let objects = self.files.read()?.unwrap_or_default();
        let (mut hub, mut namespace) = (None, self.namespace.clone().unwrap_or("default".into()));
        if !objects.iter().any(|object| is_a(object, &kinds::CLUSTER)) {
            let need = "the files have no KubeFedCluster, so the hub is needed; add KubeFedClusters to \
                 them to render without a hub";
            hub = Some(connection.hub().await.context(need)?);
            namespace = connection.namespace_or_default(&self.namespace).await?;
        }
        let preview = Preview {
            objects: &objects,
            namespace: &namespace,
            system_namespace: connection.namespace(),
        };
        let all = RenderedCopies::of(&preview, hub.as_ref(), &self.cluster).await?;
        drop(objects);
        let failures = match &self.output_dir {
            Some(path) => Folder::create(path)
                .and_then(|folder| {
                    emit(all, Format::Yaml, self.show_secrets, |copy, text| {
                        folder.write(copy, text)
                    })
                })
                .with_context(|| format!("cannot write to {}", path.display()))?,
            None => match print(all, self.output.unwrap_or(Format::Yaml), self.show_secrets) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => 0,
                other => other.context("cannot write to standard output")?,
            },
        };
        ensure!(
            failures == 0,
            "some copies are missing; correct the errors above"
        );
        Ok(())
    }
}

fn print(all: RenderedCopies, format: Format, shows_secrets: bool) -> io::Result<usize> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let failures = emit(
        all,
        format,
        shows_secrets,
        |RenderedCopy { cluster, .. }, text| match format {
            Format::Yaml => write!(out, "---\n# cluster: {}\n{text}", cluster.escape_debug()),
            Format::Json => writeln!(out, r#"{{"cluster":{},"object":{text}}}"#, json!(cluster)),
        },
    )?;
    out.flush().map(|()| failures)
}

/// Gives `write` each copy and its text, and returns the number of failures.
fn emit(
    all: RenderedCopies,
    format: Format,
    shows_secrets: bool,
    mut write: impl FnMut(&RenderedCopy, &str) -> io::Result<()>,
) -> io::Result<usize> {
    let (mut failed, mut has_masked) = (0, false);
    for (copies, failures) in all {
        // Most clusters get the same text.
        let mut texts = HashMap::new();
        for copy in &copies {
            let is_masked =
                copy.is_resource && copy.rendering.target().is_secret() && !shows_secrets;
            has_masked |= is_masked;
            let body = || {
                let mut body = copy.rendering.body();
                if is_masked {
                    mask_secrets(&mut body);
                }
                body
            };
            let text = match (texts.entry(std::sync::Arc::as_ptr(&copy.rendering)), format) {
                (Entry::Occupied(known), _) => known.into_mut(),
                (Entry::Vacant(new), Format::Json) => new.insert(body().to_string()),
                (Entry::Vacant(new), Format::Yaml) => {
                    new.insert(fedhub_manifest::to_yaml(&body()).map_err(io::Error::other)?)
                }
            };
            write(copy, text)?;
        }
        failed += failures.len();
        for failure in failures {
            output::error(&anyhow!(output::printable(failure)));
        }
    }
    if has_masked {
        output::warning(
            "the values of applications' Secrets are masked; --show-secrets includes them",
        );
    }
    Ok(failed)
}
