//! Short-lived tokens of a ServiceAccount.

use std::time::Duration;

use fedhub_api::GoDuration;
use fedhub_api::keys::{TOKEN_EXPIRES_ANNOTATION, TOKEN_LIFE_ANNOTATION};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::clock;

/// Less than this short of the life asked for is put down to rounding and clocks.
const SLACK: Duration = Duration::from_secs(60);

/// What a cluster granted for a TokenRequest. It has no `Debug`, since it holds the token.
pub struct GrantedToken {
    /// The token itself.
    pub text: String,
    /// How long it lasts in all, which a server may cap.
    pub life: Duration,
    expires: Timestamp,
}

impl GrantedToken {
    /// The TokenRequest for a token of this life.
    pub fn request(ttl: GoDuration) -> Value {
        json!({"spec": {"expirationSeconds": ttl.get().as_secs()}})
    }

    /// Reads the answer, if it holds a token.
    pub fn read(answer: &Value) -> Option<Self> {
        let time = |field: &Value| field.as_str()?.parse::<Timestamp>().ok();
        let expires = time(&answer["status"]["expirationTimestamp"])?;
        // By the server's own clock, where it shows that.
        let issued = time(&answer["metadata"]["creationTimestamp"]).unwrap_or_else(clock::now);
        let seconds = u64::try_from(expires.duration_since(issued).as_secs());
        Some(Self {
            text: answer["status"]["token"].as_str()?.to_owned(),
            life: Duration::from_secs(seconds.unwrap_or_default()),
            expires,
        })
    }

    /// The annotations by which the hub knows when to renew it.
    pub fn annotations(&self) -> Value {
        json!({
            TOKEN_EXPIRES_ANNOTATION: self.expires,
            TOKEN_LIFE_ANNOTATION: format!("{}s", self.life.as_secs()),
        })
    }

    /// The warning to give if its life is shorter than the one asked for.
    pub fn shortfall(&self, ttl: GoDuration) -> Option<String> {
        (self.life.saturating_add(SLACK) < ttl.get()).then(|| {
            let minutes = (self.life.as_secs() + 30) / 60;
            let life = match (minutes / 60, minutes % 60) {
                (hours @ 1.., 0) => format!("{hours}h"),
                _ => format!("{minutes}m"),
            };
            format!(
                "the cluster grants tokens of {life}, not {ttl}; the hub renews each halfway \
                 through its life, and loses access if it is down until the token expires"
            )
        })
    }
}
