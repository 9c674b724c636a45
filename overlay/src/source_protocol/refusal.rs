//! The errors that a source is sent.

use std::net::SocketAddr;

use sage_aggregation::quoted;
use serde::{Deserialize, Serialize};

use super::ShowOffer;

/// Why a source's message was refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Refusal {
    /// The cause, for programs.
    pub code: ErrorCode,
    /// The cause, for people.
    pub message: String,
    /// With `full`: the `--http` addresses of other servers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<SocketAddr>,
    /// With `ambiguous_app`: the shows that have an app of that name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shows: Vec<ShowOffer>,
    /// With `bad_code`: whether the app asks for a ticket, and not for a join code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ticket: bool,
    /// The number of the message that is refused, if it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
}

/// The kinds of [`Refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// No such app is running, or it has ended.
    UnknownApp,
    /// Several shows have an app of that name, and the source has not said which it means.
    AmbiguousApp,
    /// The app has no such group.
    UnknownGroup,
    /// The source's group has no such action.
    UnknownAction,
    /// The action does not take that value.
    BadValue,
    /// Not a message of this protocol, or one that is out of place.
    BadMessage,
    /// The join code is missing or wrong.
    BadCode,
    /// The server has no room.
    Full,
    /// The source sends too many messages.
    TooFast,
    /// Too much is waiting for the host. The message may be sent again later.
    Busy,
    /// The ballot is closed or reset, the action is of another scene, or the press is from before the host's last start.
    Closed,
    /// The operator lets nobody new in.
    Locked,
    /// A later ballot of the same source stands.
    Superseded,
    /// A code from a later release.
    #[serde(other)]
    Other,
}

impl ErrorCode {
    /// Whether the same message may be taken later.
    pub(crate) fn is_temporary(self) -> bool {
        matches!(self, Self::Busy | Self::TooFast)
    }
}

impl Refusal {
    pub(crate) fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), servers: Vec::new(), shows: Vec::new(), ticket: false, seq: None }
    }

    pub(crate) fn bad_message(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::BadMessage, message)
    }

    pub(crate) fn numbered(self, seq: Option<u64>) -> Self {
        Self { seq, ..self }
    }

    pub(crate) fn reset(action: &str) -> Self {
        Self::new(ErrorCode::Closed, format!("{} has been reset since that vote was cast", quoted(action)))
    }

    pub(crate) fn other_scene(action: &str) -> Self {
        Self::new(ErrorCode::Closed, format!("the current scene has no action {}", quoted(action)))
    }

    pub(crate) fn busy() -> Self {
        Self::new(ErrorCode::Busy, "too much is waiting for the host; try again shortly")
    }

    pub(crate) fn closed(action: &str) -> Self {
        Self::new(ErrorCode::Closed, format!("voting on {} is closed", quoted(action)))
    }
}
