//! What only the host can do for a source.

use sage_aggregation::Time;

use super::{Host, ballots};
use crate::outbox::Outbox;
use crate::wire::{Errand, Message, Receipt};
use crate::{LinkId, NodeId};

impl Host {
    pub fn errands(&mut self, now: Time, link: LinkId, from: NodeId, errands: Vec<(u64, Errand)>, out: &mut Outbox) {
        let app = &self.settings.app;
        let mut receipts = Vec::new();
        for (number, errand) in errands {
            let receipt = match errand {
                // No frame would ever take it.
                Errand::Press { .. } if self.replayed => Some(Receipt::Done),
                Errand::Press { source, group, action, number, value } => {
                    Some(self.presses.press(now, app, (group, action), source, number, value))
                }
                Errand::Ballot { group, action, round, .. } if self.ballots.is_late(app, (group, action), round) => {
                    Some(Receipt::Superseded)
                }
                Errand::Ballot { source, group, action, value, .. }
                    if self.controls.is_closed(app, (group, action))
                        && !self.ballots.holds(app, (group, action), source, value) =>
                {
                    Some(Receipt::Closed)
                }
                Errand::Ballot { source, group, action, stamp, age_ms, value, .. } => {
                    let mark = ballots::mark(now, from, stamp, age_ms);
                    self.ballots.cast(app, (group, action), source, mark, value, (link, number))
                }
                Errand::Assign { source, .. }
                    if self.controls.locked && !self.vouched.contains(&source) && !self.ballots.knows(source) =>
                {
                    Some(Receipt::Locked)
                }
                Errand::Assign { source, had, chosen } => {
                    Some(Receipt::Group(chosen.unwrap_or_else(|| self.balance.assign(now, source, had))))
                }
                Errand::Vouch(source) => {
                    self.vouched.get_or_insert_with(source, || ());
                    Some(Receipt::Done)
                }
            };
            receipts.extend(receipt.map(|receipt| (number, receipt)));
        }
        if !receipts.is_empty() {
            out.send(link, Message::Receipts(self.tag, receipts));
        }
        self.ballots.store(app, self.tag, out);
    }
}
