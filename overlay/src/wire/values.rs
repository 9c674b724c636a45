//! Continuous values and presence, on their way from a parent to the holders.

use sage_aggregation::{SourceKey, Stamp, Time, Value};
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::settings::AppTag;
use crate::identity::NodeId;

/// Events of one group, from a parent to a holder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub tag: AppTag,
    pub group: u8,
    /// Names the parent.
    pub via: u32,
    /// The holder, if the parent cannot reach it and asks the host to pass the batch on.
    pub to: Option<NodeId>,
    /// When the batch was sent, by the host's clock.
    pub sent: Time,
    /// How long a presence lasts that an event renews beside its value.
    pub presence_ms: u32,
    pub events: Vec<Event>,
}

/// What one source last said in one slot.
#[derive(Clone, Debug, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct Event {
    pub source: SourceKey,
    /// Slot 0 is presence, and the continuous actions follow. [`Event::PRESENT`] may be added.
    pub slot: u8,
    pub value: Option<Value>,
    pub stamp: Option<Stamp>,
    /// How long before the batch was sent the source spoke.
    pub age_ms: u32,
    /// How long the value lasts from when the source spoke.
    pub lifetime_ms: u32,
}

impl Event {
    /// Says that the same message also renewed the source's presence.
    pub const PRESENT: u8 = 64;
}
