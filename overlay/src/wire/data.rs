//! Data on its way up: batches from a parent to the holders, and reports from the holders to the host.

use sage_aggregation::{GroupSummary, Slot, SourceKey, Stamp, Time, Value};
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::settings::AppTag;
use super::table::{self, Cells};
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
    /// How long a presence lasts that an event renews beside its value, unless the value lasts longer.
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

    pub fn number_of(slot: Slot) -> u8 {
        match slot {
            Slot::Presence => 0,
            Slot::Action(index) => index as u8 + 1,
        }
    }

    pub fn slot(&self) -> Slot {
        usize::from(self.slot & !Self::PRESENT).checked_sub(1).map_or(Slot::Presence, Slot::Action)
    }
}

/// Summaries of one group's cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub tag: AppTag,
    pub group: u8,
    pub slices: Vec<Slice>,
    /// How long scripts have last taken to fold, at the sender and at each holder below it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fold_ms: Vec<(NodeId, u32)>,
}

/// The cells of a report that share a tick and a validity.
#[derive(Clone, Debug, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct Slice {
    pub tick: u64,
    pub validity: Validity,
    pub cells: Cells,
    /// The summary of each of `cells` that is not empty.
    pub summaries: Vec<(u8, GroupSummary)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct Validity {
    /// Ticks until the holder's next report.
    pub ticks: u8,
    /// The holder has only just been given the cells, and may not have every parent's replay.
    pub provisional: bool,
    /// By how many ticks the scripts' part of the summaries is older than the rest.
    pub script_age: u8,
}

impl Report {
    /// Splits the report into one for each cell.
    pub fn by_cell(mut self) -> impl Iterator<Item = Self> {
        let mut parts = Vec::new();
        for Slice { tick, validity, cells, mut summaries } in self.slices {
            for cell in table::each(cells) {
                let summaries = summaries.extract_if(.., |(own, _)| usize::from(*own) == cell).collect();
                let slices = vec![Slice { tick, validity, cells: 1 << cell, summaries }];
                parts.push(Self { slices, fold_ms: std::mem::take(&mut self.fold_ms), ..self });
            }
        }
        parts.into_iter()
    }
}
