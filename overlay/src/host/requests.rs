//! Presses, ballots and requests for a group, as they arrive from parents.

use sage_aggregation::Time;

use super::HostedApp;
use super::ballots::{self, Waiter};
use crate::id::ActionId;
use crate::outbox::Outbox;
use crate::wire::{HostRequest, Message, Receipt};
use crate::{LinkId, NodeId};

impl HostedApp {
    pub fn on_requests(
        &mut self,
        now: Time,
        link: LinkId,
        from: NodeId,
        requests: Vec<(u64, HostRequest)>,
        out: &mut Outbox,
    ) {
        let app = &self.settings.app;
        let mut receipts = Vec::new();
        for (number, request) in requests {
            let receipt = match request {
                // No frame would ever take the press.
                HostRequest::Press { .. } if self.replayed => Some(Receipt::Done),
                HostRequest::Press { source, group, action, number, value } => {
                    Some(self.presses.press(now, app, ActionId { group, action }, source, number, value))
                }
                HostRequest::Ballot { group, action, round, .. }
                    if self.ballots.is_late(app, ActionId { group, action }, round) =>
                {
                    Some(Receipt::Superseded)
                }
                HostRequest::Ballot { source, group, action, value, .. }
                    if self.controls.is_closed(app, ActionId { group, action })
                        && !self.ballots.holds(app, ActionId { group, action }, source, value) =>
                {
                    Some(Receipt::Closed)
                }
                HostRequest::Ballot { source, group, action, stamp, age_ms, value, .. } => {
                    let mark = ballots::mark(now, from, stamp, age_ms);
                    self.ballots.cast(app, ActionId { group, action }, source, mark, value, Waiter { link, number })
                }
                HostRequest::Assign { source, .. }
                    if self.controls.locked && !self.readmitted.contains(&source) && !self.ballots.knows(source) =>
                {
                    Some(Receipt::Locked)
                }
                HostRequest::Assign { source, had, chosen } => {
                    Some(Receipt::Group(chosen.unwrap_or_else(|| self.balance.assign(now, source, had))))
                }
                HostRequest::Readmit(source) => {
                    self.readmitted.get_or_insert_with(source, || ());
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
