//! What a source may add to any message about its link: the time, a request for an echo, and its pace.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::millis;
use crate::timeouts::{CONGESTION_SLACK, LONGEST_HOLD, SERVER_SILENCE, SESSION_HEARTBEAT};

/// The keys of a message that are about its link.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Timing {
    /// When the message was sent, by the source's clock.
    pub sent_ms: Option<u32>,
    /// Whether the source wants an [`EchoReply`].
    pub wants_echo: bool,
    /// The link's pace from this message on.
    pub pace: Option<Pace>,
}

/// What one link has given up to fit its channel. The default is nothing: the app's own terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pace {
    /// The least TTL and presence of what the source sends.
    pub hold_ms: u32,
    /// The link's last delay while it is congested, and 0 while it is not.
    pub queue_ms: u32,
    /// The source's period, if it has made that longer than the terms'.
    pub period_ms: u32,
}

/// The answer to a message that asked for one, from which a source takes its round trip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EchoReply {
    /// The `sent_ms` of that message.
    pub sent_ms: u32,
    /// How much of the round trip the server's own work may have taken.
    pub lag_ms: u32,
    /// Whether the channel is full for many of the room's links.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crowded: bool,
}

impl Pace {
    pub fn hold(self) -> Duration {
        millis(self.hold_ms).min(LONGEST_HOLD)
    }

    pub fn is_congested(self) -> bool {
        self.queue_ms > 0
    }

    /// Whether the link is congested, and sends less because of it. An app may forbid that.
    pub fn is_slowed(self) -> bool {
        self.is_congested() && self.hold_ms > 0
    }

    /// The longest that a server is silent on the link, if the source has joined as `quiet`.
    pub fn heartbeat(self) -> Duration {
        if self.is_slowed() { self.hold().max(SESSION_HEARTBEAT) } else { SESSION_HEARTBEAT }
    }

    /// The silence after which the source seeks another server.
    pub fn silence(self) -> Duration {
        let slack = if self.is_slowed() { CONGESTION_SLACK } else { Duration::ZERO };
        self.heartbeat() + (SERVER_SILENCE - SESSION_HEARTBEAT) + slack
    }
}
