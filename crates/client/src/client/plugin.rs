//! Runs a credential plugin and caches what it gives.
//!
//! The user's own plugin has the terminal and all the time that it needs, and may give a client
//! certificate. A member's has none of that.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::tls::ClientKey;
use crate::access::{Access, Identity, Origin, PluginCommand, PluginOutput, bearer, certificates};
use crate::{ApiError, clock};

/// How long before its expiry a token is replaced, so that it does not expire on its way.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);
/// How long a failure stands, so that waiting calls do not each run the program again.
const FAILURE_LIFE: Duration = Duration::from_secs(1);

/// One client's plugin.
pub(super) struct Plugin {
    command: PluginCommand,
    pub is_trusted: bool,
    exec_info: String,
    timeout: Duration,
    key: Arc<ClientKey>,
    cache: Arc<Mutex<Option<Outcome>>>,
}

struct Outcome {
    /// `None` if it gave only a client certificate.
    header: Result<Option<HeaderValue>, ApiError>,
    until: Option<Instant>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Plugin {
    pub fn new(
        command: &PluginCommand,
        access: &Access,
        key: &Arc<ClientKey>,
        timeout: Duration,
    ) -> Arc<Self> {
        let is_trusted = access.origin != Origin::Member;
        let mut spec = json!({ "interactive": is_trusted && command.wants_input });
        if command.wants_cluster_info {
            spec["cluster"] = cluster_info(access);
        }
        let exec_info =
            json!({ "apiVersion": command.api_version, "kind": "ExecCredential", "spec": spec });
        Arc::new(Self {
            command: command.clone(),
            is_trusted,
            exec_info: exec_info.to_string(),
            timeout,
            key: key.clone(),
            cache: Arc::default(),
        })
    }

    /// Drops credentials that the server has rejected, unless they have been replaced already.
    pub async fn forget(&self, rejected: &Option<HeaderValue>) {
        let mut cache = self.cache.lock().await;
        cache.take_if(|cached| cached.header.as_ref() == Ok(rejected));
    }

    /// The `Authorization` header, from the cache or a new run.
    pub async fn header(self: Arc<Self>) -> Result<Option<HeaderValue>, ApiError> {
        let mut cache = self.cache.clone().lock_owned().await;
        if let Some(cached) = &*cache
            && cached.until.is_none_or(|until| Instant::now() < until)
        {
            return cached.header.clone();
        }
        // A task of its own, so that the run serves the next call even if this one gives up.
        let run = tokio::spawn(async move {
            let outcome = self.run().await.and_then(|printed| self.take(&printed));
            let outcome = outcome.unwrap_or_else(|problem| Outcome {
                header: Err(ApiError::Plugin(format!(
                    "{:?} {problem}",
                    self.command.program
                ))),
                until: Some(Instant::now() + FAILURE_LIFE),
            });
            cache.insert(outcome).header.clone()
        });
        run.await
            .map_err(|_| ApiError::Plugin("was interrupted".into()))?
    }

    /// What it prints, if it succeeds.
    async fn run(&self) -> Result<Vec<u8>, String> {
        let terminal_if = |wanted| match wanted {
            true => Stdio::inherit(),
            false => Stdio::null(),
        };
        let child = Command::new(&self.command.program)
            .args(&self.command.arguments)
            .envs(&self.command.environment)
            .env("KUBERNETES_EXEC_INFO", &self.exec_info)
            .stdin(terminal_if(self.is_trusted && self.command.wants_input))
            .stdout(Stdio::piped())
            // It may hold credentials, which must not reach the hub's log on a Secret's word.
            .stderr(terminal_if(self.is_trusted))
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| format!("could not be started: {error}"))?;
        let output = if self.is_trusted {
            child.wait_with_output().await
        } else {
            tokio::time::timeout(self.timeout, child.wait_with_output())
                .await
                .map_err(|_| format!("did not finish within {:?}", self.timeout))?
        };
        let output = output.map_err(|error| format!("could not be read: {error}"))?;
        match (output.status, self.is_trusted) {
            (status, _) if status.success() => Ok(output.stdout),
            (status, true) => Err(format!("failed ({status})")),
            (status, false) => Err(format!("failed ({status}); run it on the hub to see why")),
        }
    }

    fn take(&self, printed: &[u8]) -> Result<Outcome, String> {
        let credential = Credential::read(printed, &self.command.output).unwrap_or_default();
        let given = |field: Option<String>| field.filter(|text| !text.is_empty());
        let header = given(credential.token)
            .map(|token| bearer(token.as_bytes()))
            .transpose()
            .map_err(|problem| format!("printed a bad token: it {problem}"))?;
        let pair = given(credential.client_certificate_data).zip(given(credential.client_key_data));
        if let Some((chain, key)) = pair.filter(|_| self.is_trusted) {
            let identity = certificates(chain.as_bytes()).ok().map(|chain| Identity {
                chain,
                key_pem: key.into(),
            });
            if identity.is_none_or(|identity| self.key.set(&identity).is_err()) {
                return Err("printed a client certificate or key that cannot be used".into());
            }
        } else if header.is_none() {
            return Err("did not print an ExecCredential with a status.token".into());
        }
        Ok(Outcome {
            header: Ok(header),
            until: credential.expiration_timestamp.and_then(renewal_time),
        })
    }
}

impl Credential {
    fn read(printed: &[u8], form: &PluginOutput) -> Option<Self> {
        match form {
            PluginOutput::ExecCredential => {
                let parsed = serde_json::from_slice::<ExecCredential>(printed).ok();
                Some((parsed.or_else(|| serde_saphyr::from_slice(printed).ok())?).status)
            }
            PluginOutput::Token => Some(Self {
                token: String::from_utf8(printed.to_vec()).ok(),
                ..Self::default()
            }),
            PluginOutput::Json { token, expiry } => {
                let json: Value = serde_json::from_slice(printed).ok()?;
                let at = |pointer: &String| json.pointer(pointer).and_then(Value::as_str);
                Some(Self {
                    token: at(token).map(str::to_owned),
                    expiration_timestamp: expiry.as_ref().and_then(|it| at(it)?.parse().ok()),
                    ..Self::default()
                })
            }
        }
    }
}

fn renewal_time(expiry: Timestamp) -> Option<Instant> {
    let life = Duration::try_from(expiry.duration_since(clock::now())).unwrap_or_default();
    Instant::now().checked_add(life - EXPIRY_MARGIN.min(life / 2))
}

fn cluster_info(access: &Access) -> Value {
    let mut info = access.server_and_authorities();
    json_patch::merge(&mut info, &json!({"config": access.plugin_config}));
    // No rule limits these, so a member's Secret does not get to tell them to a plugin.
    if access.origin != Origin::Member {
        let rest = json!({
            "tls-server-name": access.server_name.as_ref().map(|name| name.to_str()),
            "insecure-skip-tls-verify": (!access.checks.issuer).then_some(true),
            "proxy-url": access.proxy,
        });
        json_patch::merge(&mut info, &rest);
    }
    info
}
