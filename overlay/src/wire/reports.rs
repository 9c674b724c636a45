//! Summaries, on their way from the holders to the host.

use sage_aggregation::GroupSummary;
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::settings::AppTag;
use super::table::{self, Cells};
use crate::identity::NodeId;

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
    pub fn by_cell(self) -> impl Iterator<Item = Self> {
        let Self { tag, group, slices, mut fold_ms } = self;
        let parts = slices.into_iter().flat_map(|Slice { tick, validity, cells, mut summaries }| {
            table::each(cells).map(move |cell| {
                let summaries = summaries.extract_if(.., |(own, _)| usize::from(*own) == cell).collect();
                Slice { tick, validity, cells: 1 << cell, summaries }
            })
        });
        parts.map(move |slice| Self { tag, group, slices: vec![slice], fold_ms: std::mem::take(&mut fold_ms) })
    }
}
