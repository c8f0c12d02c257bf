use std::env;
use std::env::consts::{ARCH, OS};

use anyhow::Result;
use serde_json::json;

use crate::output::{self, Format};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Print this program's version, without contacting a cluster
#[derive(clap::Args)]
pub struct Args {
    /// Print the version in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let platform = format!("{OS}/{ARCH}");
        match self.output {
            Some(format) => format.value(&json!({"version": VERSION, "platform": platform})),
            None => output::document(&format!("fedhub version: {VERSION} ({platform})\n")),
        }
    }
}
