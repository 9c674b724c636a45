//! Orders that reach a host through another node of its crew.

use sage_aggregation::Time;
use serde::{Deserialize, Serialize};

use crate::identity::ShowId;
use crate::show::Command;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ForwardedOrder {
    pub show: ShowId,
    /// The sender's number for the order.
    pub request: u64,
    pub command: Command,
    /// When the order was given, by the sender's clock.
    pub given: Time,
}

/// What a node recognises one of a host's tokens by. The token cannot be worked out from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TokenCheck {
    pub check: [u8; 32],
    /// Whether it is the projector's token, which can only send cues and run the game.
    pub is_for_cues: bool,
}
