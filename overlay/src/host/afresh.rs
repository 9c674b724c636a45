//! Ends a session, so that the same app file serves the next.

use std::sync::Arc;

use sage_aggregation::quoted;

use super::HostedApp;
use super::ballots::Ballots;
use crate::machine::{Outbox, Output};
use crate::show::{Record, SessionResults};

impl HostedApp {
    /// All that the session has come to.
    pub fn session_results(&self) -> SessionResults {
        SessionResults::new(&self.with_answers, self.journal.ledger(), Some(&self.last_frame))
    }

    /// Archives the session if it has any ballots, begins the next at the time `afresh`, and says how many ballots that
    /// has voided. Each host of a pair does this for its own disk.
    pub(super) fn start_afresh(&mut self, afresh: u64, is_shared: bool, out: &mut Outbox) -> usize {
        let (results, ledger) = (self.session_results(), self.journal.ledger());
        let cleared = ledger.ballots().filter(|ballot| !ballot.value.is_null()).count();
        self.notices.on_afresh(quoted(&results.app), results.at.is_some());
        out.outputs.extend(results.at.map(|_| Output::Archive(Box::new(results))));
        let known = ledger.ballots().map(|ballot| ballot.source).chain(ledger.nicknames().map(|named| named.source));
        let mut untold = std::mem::take(&mut self.ballots.untold);
        known.for_each(|source| untold.note_all(source));
        match is_shared {
            true => self.journal.append_order(Record::Afresh { afresh }),
            false => self.journal.absorb(Record::Afresh { afresh }),
        }
        self.ballots = Ballots::new(&self.settings.app, self.journal.ledger());
        self.ballots.untold = untold;
        Arc::make_mut(&mut self.last_frame).totals.clear();
        cleared
    }
}
