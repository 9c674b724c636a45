//! A link between two servers that a third carries.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::identity::NodeId;

/// A message about one circuit. Its number is known only to the two ends of the link that it is sent on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Relay {
    /// From `from` to its relay, and from the relay to `to`.
    Open {
        circuit: u64,
        from: NodeId,
        to: NodeId,
    },
    Data(u64, ByteBuf),
    Close(u64),
}
