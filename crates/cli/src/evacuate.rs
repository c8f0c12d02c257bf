//! `fedhub evacuate`.

use crate::connection::Connection;

/// Not built yet
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub async fn run(self, _: &Connection) -> anyhow::Result<()> {
        anyhow::bail!("not built yet")
    }
}
