//! One folder of programs for the reader's `PATH`, so that nothing has to be installed.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use fedhub_sandbox::Sandbox;

use crate::{output, plugin};

/// Makes a folder with links to this executable, kubectl and Helm. It goes with the sandbox.
pub async fn link_all(sandbox: &Sandbox) -> Result<PathBuf> {
    let folder = sandbox.folder().join("bin");
    fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let itself = env::current_exe().context("cannot find fedhub itself")?;
    for name in ["fedhub", plugin::FILE_NAME, plugin::COMPLETER_FILE_NAME] {
        link(&itself, &folder.join(name))?;
    }
    for (name, found) in [
        ("kubectl", fedhub_sandbox::kubectl().await),
        ("helm", fedhub_sandbox::helm().await),
    ] {
        match found {
            Ok(program) => link(&program, &folder.join(name))?,
            Err(error) => output::warning(format!("you need a {name} of your own: {error}")),
        }
    }
    Ok(folder)
}

fn link(program: &Path, name: &Path) -> Result<()> {
    symlink(program, name).with_context(|| format!("cannot create {}", name.display()))
}
