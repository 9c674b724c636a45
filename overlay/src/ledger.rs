//! What a host stores. Records use names, so they outlast edits to the app file.

use std::collections::BTreeMap;

use sage_aggregation::{Datum, SourceKey, Stamp};
use serde::{Deserialize, Serialize};

/// One line of a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Record {
    /// A ballot was cast or withdrawn.
    Cast(Ballot),
    /// All ballots of an action so far are void.
    Reset {
        /// The action's name.
        reset: String,
        /// Names the round that begins. A phone shows its ballot only while that round lasts.
        round: u64,
    },
}

/// A ballot as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    /// The action's name.
    pub action: String,
    /// Who cast the ballot. A later ballot of the same source and action replaces this one.
    pub source: SourceKey,
    /// The group that the ballot counts in.
    pub group: String,
    /// Null if the ballot was withdrawn.
    pub value: Datum,
    /// The source's number for the ballot.
    pub stamp: Option<Stamp>,
    /// When the ballot was cast: the host's epoch, which is its start in milliseconds, plus the time since.
    #[serde(default)]
    pub at: u64,
}

/// What some records add up to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub(crate) ballots: BTreeMap<String, BTreeMap<SourceKey, Ballot>>,
    pub(crate) rounds: BTreeMap<String, u64>,
}

impl Ledger {
    /// Adds the next record.
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Cast(ballot) => {
                drop(self.ballots.entry(ballot.action.clone()).or_default().insert(ballot.source, ballot))
            }
            Record::Reset { reset, round } => {
                self.ballots.remove(&reset);
                self.rounds.insert(reset, round);
            }
        }
    }

    /// The last ballot of each source and action, withdrawals included.
    pub fn ballots(&self) -> impl Iterator<Item = &Ballot> {
        self.ballots.values().flat_map(BTreeMap::values)
    }

    /// The fewest records that add up to the ledger.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let resets = self.rounds.iter().map(|(action, &round)| Record::Reset { reset: action.clone(), round });
        resets.chain(self.ballots().cloned().map(Record::Cast))
    }

    /// Gives `action` a round if nothing is known of it yet, and returns the record of that.
    pub fn begin(&mut self, action: &str, round: u64) -> Option<Record> {
        let is_new = !self.ballots.contains_key(action) && !self.rounds.contains_key(action);
        is_new.then(|| Record::Reset { reset: action.into(), round }).inspect(|record| self.apply(record.clone()))
    }
}
