//! What to say where `fedhub demo` cannot run.

pub const ALTERNATIVE: &str = "Use kind or k3d clusters instead. The section \"With kind or k3d\" \
    of docs/tutorial.md has the commands, and the rest of the tutorial is the same.";

/// Say how to try fedhub, since this build has no demo
#[cfg(not(feature = "sandbox"))]
#[derive(clap::Args)]
#[command(hide = true, disable_help_flag = true)]
pub struct Args {
    /// The demo's flags, which all get the same answer
    #[arg(hide = true, allow_hyphen_values = true)]
    _flags: Vec<String>,
}

#[cfg(not(feature = "sandbox"))]
impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        anyhow::bail!(
            "this build of fedhub has no demo, because it was made without the feature \
             \"sandbox\"\n{ALTERNATIVE}"
        )
    }
}
