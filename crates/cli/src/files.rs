//! The flags that name users' manifests.

use std::path::PathBuf;

use anyhow::ensure;
use fedhub_manifest::{Manifests, Object};

#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input. Takes several, and may be repeated
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// Read subfolders too
    #[arg(short = 'R', long, requires = "filename")]
    recursive: bool,
}

impl Files {
    /// Their objects and all that could not be read, provided that there is either.
    pub fn manifests(&self) -> anyhow::Result<Manifests> {
        let manifests = Manifests::read(&self.filename, self.recursive);
        ensure!(
            !manifests.objects.is_empty() || !manifests.problems.is_empty(),
            "the input holds no object; check the files, or the command that feeds -f -"
        );
        Ok(manifests)
    }

    /// Their objects, or `None` if no file was named.
    pub fn read(&self) -> anyhow::Result<Option<Vec<Object>>> {
        if self.filename.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.manifests()?.complete()?))
    }
}
