//! Why a step stops short, and whether waiting may help.

use std::fmt::Display;

use fedhub_fleet::{ApiError, Client};
use fedhub_hub::{MemberOutlook, Outlook};
use fedhub_plan::Readiness;

/// Why something cannot be done: a reason of one word, and a message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub reason: &'static str,
    pub message: String,
}

impl Problem {
    pub fn new(reason: &'static str, message: impl Display) -> Self {
        let message = fedhub_plan::shorten(&message.to_string());
        Self { reason, message }
    }
}

/// Why a step did not get what it wanted.
#[derive(Debug)]
pub(crate) enum Snag {
    /// Waiting will not help.
    Refused(Problem),
    /// It may pass before the time is up.
    Unsure(String),
    /// The hub has yet to find out, or to look again, so no time can be up.
    Early,
}

impl Snag {
    pub fn refused(reason: &'static str, message: impl Display) -> Self {
        Self::Refused(Problem::new(reason, message))
    }

    /// The same, with what the wait is for.
    pub fn while_waiting_to(self, aim: impl Display) -> Self {
        match self {
            Self::Unsure(cause) => Self::Unsure(format!("waiting to {aim}: {cause}")),
            other => other,
        }
    }
}

impl From<ApiError> for Snag {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Withheld => Self::Early,
            ApiError::InvalidPath(_) => Self::refused("InvalidName", error),
            _ if error.is_conflict() => Self::Early,
            _ => Self::Unsure(error.to_string()),
        }
    }
}

/// The way into a member.
pub(crate) fn client_of(member: &MemberOutlook) -> Result<&Client, Snag> {
    let name = &member.cluster.name;
    match (&member.client, &member.cluster.readiness) {
        (Some(client), _) => Ok(client),
        (None, Readiness::NotReady(cause)) => {
            Err(Snag::Unsure(format!("{name} is not ready: {cause}")))
        }
        (None, _) => Err(Snag::Early),
    }
}

pub(crate) fn member<'a>(outlook: &'a Outlook, name: &str) -> Result<&'a MemberOutlook, Snag> {
    let missing = || {
        Snag::refused(
            "UnknownCluster",
            format!("there is no member named {name:?}"),
        )
    };
    outlook.members.get(name).ok_or_else(missing)
}
