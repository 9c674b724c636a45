//! A show as the fewest records that add up to it. A journal is rewritten from them, and a standby gets them as its copy.

use std::sync::Arc;

use super::history::Entry;
use super::{Record, Show, Undoable};

/// How long after their last join somebody is forgotten, in milliseconds.
const MEMBER_TTL: u64 = 7 * 24 * 3_600_000;

impl Show {
    /// The fewest records that add up to the show, less the members who have not been seen for a week. Switches come
    /// last, so that each revealed question is scored once.
    pub fn into_records(self) -> Box<dyn Iterator<Item = Record> + Send> {
        let (mut head, crowd) = self.split();
        let switches = Vec::from_iter(head.extract_if(.., |record| matches!(record, Record::Switch { .. })));
        Box::new(head.into_iter().chain(crowd).chain(switches))
    }

    /// The same records in two parts: the few of the hosts and the operator, and those that grow with the crowd.
    pub(crate) fn split(self) -> (Vec<Record>, impl Iterator<Item = Record> + Send) {
        let mut head = Vec::from_iter(self.run().map(Record::Run));
        head.extend(self.app().map(|app| Record::App { app: app.clone(), edits: self.stage.edits }));
        // The start of a session takes all earlier orders out of the history, so only its own order may precede it.
        let orders =
            self.history.entries().map(|entry| Undoable { session: entry.removed.session, ..entry.order.clone() });
        let (first, others): (Vec<_>, Vec<_>) = orders.partition(|order| Some(order.id) == self.session_start);
        head.extend(first.into_iter().map(Record::Undoable));
        let session = Some(self.session).filter(|&id| Some(id) != self.session_start);
        head.extend(self.session_start.map(|afresh| Record::Afresh { afresh, session }));
        head.extend(others.into_iter().map(Record::Undoable));
        head.extend(self.rounds.iter().map(|(action, &round)| Record::Reset { reset: action.clone(), round }));
        head.extend(self.devices.records());
        let wordings = Vec::from_iter(self.ballots.iter().flat_map(|(name, ballots)| ballots.wording_records(name)));
        let ballots = self.ballots().map(Record::Cast);
        head.extend(self.stage.into_records());

        let latest = self.latest;
        let members = Arc::unwrap_or_clone(self.members).by_source.into_values();
        let members = members.filter(move |member| latest - member.at < MEMBER_TTL).map(Record::Member);
        let nicknames = Arc::unwrap_or_clone(self.nicknames).by_source.into_values().map(Record::Nickname);
        let removed = self.history.into_entries().flat_map(|Entry { order, removed }| {
            removed.into_records().map(move |record| Record::Removed { removed_by: order.id, record: Box::new(record) })
        });
        (head, members.chain(nicknames).chain(wordings).chain(ballots).chain(removed))
    }

    /// About how many records [`Show::into_records`] gives.
    pub(crate) fn record_count(&self) -> usize {
        let people = self.members.by_source.len() + self.nicknames.by_source.len();
        let removed: usize = self.history.entries().map(|entry| 1 + entry.removed.record_count()).sum();
        self.ballot_count()
            + people
            + self.devices.crew.len()
            + self.rounds.len()
            + self.stage.switches().len()
            + removed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::show::Switch;

    #[test]
    fn overrides_keep_their_order_through_compaction() {
        let forced = |action| {
            let forced = serde_json::json!({"group": "all", "action": action, "value": 1});
            Record::Switch { switch: Switch::Forced(serde_json::from_value(forced).unwrap()), at: 1 }
        };
        let show = Show::from_iter([forced("tilt"), forced("level")]);
        assert_eq!(Show::from_iter(show.clone().into_records()).controls(), show.controls());
    }
}
