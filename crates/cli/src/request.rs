//! Putting failed requests into words, and repeating those that lose a race.

use std::fmt::{Debug, Display};

use anyhow::{Result, anyhow};
use fedhub_client::ApiError;

/// How often a conditional write is tried before its conflict is reported.
const ATTEMPTS: usize = 20;

pub trait During<T> {
    /// Names the `action` that a failed request was part of. Any other error stays as it is.
    fn during(self, action: impl Display) -> Result<T>;
}

impl<T, E: Into<anyhow::Error>> During<T> for Result<T, E> {
    fn during(self, action: impl Display) -> Result<T> {
        self.map_err(|error| match error.into().downcast() {
            Ok(ApiError::Refused(refusal)) => {
                let advice = match refusal.code {
                    401 => "renew the credentials in your kubeconfig",
                    403 => "use a --context that has this permission",
                    400 | 422 => "correct the object and try again",
                    _ => "try again",
                };
                anyhow!("cannot {action}: {}; {advice}", refusal.message.trim())
            }
            // As text, so that an outer action does not replace this one.
            Ok(cause) => anyhow!(cause.to_string()).context(format!(
                "cannot {action}; check the connection to the cluster and try again"
            )),
            Err(other) => other,
        })
    }
}

/// A failed request of a verb that talks to several clusters.
#[derive(Debug, thiserror::Error)]
#[error("{cluster}: cannot {action}: {cause}; {advice}")]
pub struct RemoteError {
    cluster: String,
    action: String,
    /// Text, since the error itself may quote a Secret.
    pub cause: String,
    advice: &'static str,
    code: Option<u16>,
}

impl RemoteError {
    pub fn new(cluster: &str, action: impl Display, cause: String, error: &ApiError) -> Self {
        Self {
            cluster: cluster.to_owned(),
            action: action.to_string(),
            cause,
            advice: match error.code() {
                None => "check that the cluster is running and reachable from here",
                Some(401) => "renew the credentials",
                Some(403) => "use credentials that have this permission",
                Some(400 | 422) => "correct that and try again",
                Some(_) => "try again",
            },
            code: error.code(),
        }
    }
}

/// The HTTP status, if a server refused.
pub fn status_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref::<RemoteError>() {
        Some(error) => error.code,
        None => error.downcast_ref::<ApiError>()?.code(),
    }
}

/// Repeats a read followed by a conditional write for as long as another writer gets in between.
pub async fn retry_conflicts<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if status_code(&error) == Some(409) => {}
            other => return other,
        }
    }
    attempt().await
}
