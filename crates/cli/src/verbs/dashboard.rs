//! `fedhub dashboard`.

use std::net::SocketAddr;

use anyhow::Result;
use fedhub_api::GoDuration;
use fedhub_dashboard::{Authentication, Dashboard, Options};

use crate::connection::Connection;
use crate::logging::Logging;
use crate::{output, signals};

/// Serve a read-only dashboard of what is wrong, where and why, until SIGTERM or Ctrl-C
///
/// It talks only to the hub's cluster, with your kubeconfig, and needs no credentials for members.
/// It prints an address with a token, which is new for each run. Scripts send that as a bearer
/// token to the JSON API, which is described at /api/v1/openapi.json.
#[derive(clap::Args)]
pub struct Args {
    /// Where to serve it. Any address other than loopback needs --auth token
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8090")]
    listen: SocketAddr,
    /// Who may see what
    #[arg(long, value_name = "MODE", default_value = "local")]
    auth: Auth,
    /// With --auth token, how long a token and its rights are trusted before they are checked again
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    recheck_after: GoDuration,
    #[command(flatten)]
    logging: Logging,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Auth {
    /// Whoever has the printed address, with its token, sees what you can
    #[value(alias = "none")]
    Local,
    /// Each viewer presents a Kubernetes token, and sees what that may list
    Token,
}

impl Args {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        self.logging.init()?;
        let authentication = match self.auth {
            Auth::Local => Authentication::Local,
            Auth::Token => Authentication::Token {
                recheck_after: self.recheck_after.get(),
            },
        };
        authentication.suffices_for(self.listen)?;
        // A wrong context is better reported here than on a page.
        connection.hub().await?;
        let told_to_stop = signals::stop()?;
        let dashboard = Dashboard::bind(Options {
            access: connection.access()?,
            namespace: connection.namespace().to_owned(),
            listen: self.listen,
            authentication,
        })
        .await?;
        output::line(format!("The dashboard is at {}", dashboard.url()));
        tokio::select! {
            ended = dashboard.serve() => Ok(ended?),
            () = told_to_stop => Ok(()),
        }
    }
}
