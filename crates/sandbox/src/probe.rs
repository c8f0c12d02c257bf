//! Waiting for a server to come up.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::error::{Error, Result};
use crate::process::Process;

/// Generous, because many servers may be starting on few cores.
const START_LIMIT: Duration = Duration::from_secs(180);
const ATTEMPT_LIMIT: Duration = Duration::from_secs(5);
const INTERVAL: Duration = Duration::from_millis(100);

/// A client for readiness checks. Unlike kube's, it does not log each failure as an error.
#[derive(Clone, Default)]
pub(crate) struct Probe {
    pub authority: Vec<Certificate<'static>>,
    pub token: String,
}

impl Probe {
    /// Returns once `url` answers with success, or fails with the log of the server at fault.
    pub async fn wait(&self, url: &str, server: &Process) -> Result<()> {
        let deadline = Instant::now() + START_LIMIT;
        loop {
            ensure_running(server)?;
            let (probe, target) = (self.clone(), url.to_owned());
            match tokio::task::spawn_blocking(move || probe.get(&target)).await? {
                Ok(()) => return Ok(()),
                Err(error) if Instant::now() > deadline => {
                    let problem = format!("was not ready after {START_LIMIT:?} ({url}: {error})");
                    return Err(failure(server, problem));
                }
                Err(_) => sleep(INTERVAL).await,
            }
        }
    }

    fn get(&self, url: &str) -> std::result::Result<(), ureq::Error> {
        let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&self.authority));
        let agent = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .timeout_global(Some(ATTEMPT_LIMIT))
            .build()
            .new_agent();
        let bearer = format!("Bearer {}", self.token);
        let request = agent.get(url).header("authorization", bearer);
        request.call().map(drop)
    }
}

pub(crate) fn ensure_running(server: &Process) -> Result<()> {
    match server.exit_status() {
        Some(status) => Err(failure(server, format!("ended while starting ({status})"))),
        None => Ok(()),
    }
}

fn failure(server: &Process, problem: String) -> Error {
    Error::Start {
        server: server.name().to_owned(),
        problem,
        log_tail: server.log_tail(),
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::port::Port;
    use crate::process::Supervisor;

    #[tokio::test]
    async fn a_server_that_fails_to_start_is_reported_with_its_log() {
        let supervisor = Supervisor::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "echo unknown flag >&2; exit 3"]);
        let server = supervisor.spawn("server", &mut command).unwrap();
        let port = Port::reserve().unwrap();

        let url = format!("http://{}/", port.address);
        let error = Probe::default().wait(&url, &server).await.unwrap_err();

        assert_eq!(
            error.to_string(),
            "server ended while starting (exit status: 3); its log ends with:\nunknown flag"
        );
    }
}
