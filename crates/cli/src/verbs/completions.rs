use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use crate::output;

/// Print a shell's completion script
///
/// For bash, add `source <(fedhub completions bash)` to ~/.bashrc.
///
/// To run this program as `kubectl fedhub`, put a link to it named kubectl-fedhub on your PATH. With
/// a second link, named kubectl_complete-fedhub, kubectl completes its verbs and flags.
#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub fn run(self, mut command: Command) -> Result<()> {
        // Into memory first, since the generator panics when a pipe closes.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "fedhub", &mut script);
        output::document(&String::from_utf8_lossy(&script))
    }
}
