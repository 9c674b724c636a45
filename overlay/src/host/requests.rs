//! Presses, ballots, nicknames and joins, as they arrive from parents.

use sage_aggregation::{Kind, Time};

use super::{Host, HostedApp};
use crate::app::ActionId;
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::wire::settings::AppTag;
use crate::wire::{HostRequest, Message, PressRequest, Receipt};

impl Host {
    pub fn on_requests(
        &mut self,
        now: Time,
        (link, from): (LinkId, NodeId),
        tag: AppTag,
        requests: Vec<(u64, HostRequest)>,
        out: &mut Outbox,
    ) {
        let Some(index) = self.apps.iter().position(|hosted| hosted.is_published() && hosted.tag == tag) else {
            return;
        };
        let mut receipts = Vec::new();
        self.apps[index].follow_scene(now);
        for (number, request) in requests {
            let is_known = matches!(&request, HostRequest::Join(join)
                if self.iter().any(|hosted| hosted.journal.ledger().has_admitted(&join.credentials)));
            let (hosted, is_stored) = (&mut self.apps[index], !matches!(request, HostRequest::Press(_)));
            let receipt = match request {
                // No frame would ever take the press.
                HostRequest::Press(_) if hosted.replayed => Receipt::Done,
                HostRequest::Press(press) => hosted.press(now, press),
                HostRequest::Join(join) => hosted.join(now, from, join, is_known, out),
                _ if hosted.journal.is_full() => Receipt::Busy,
                HostRequest::Ballot(ballot) => hosted.cast(now, from, ballot).err().unwrap_or(Receipt::Done),
                HostRequest::Nickname { source, nickname } => {
                    hosted.name(now, source, &nickname).err().unwrap_or(Receipt::Done)
                }
            };
            match receipt {
                Receipt::Done if is_stored => hosted.journal.answer_when_durable(link, number, receipt),
                _ => receipts.push((number, receipt)),
            }
        }
        if !receipts.is_empty() {
            out.send(link, Message::Receipts(tag, receipts));
        }
        self.apps[index].store(out);
    }
}

impl HostedApp {
    fn press(&mut self, now: Time, press: PressRequest) -> Receipt {
        let action = self.app().action(ActionId { group: press.group, action: press.action }, Kind::Discrete);
        match action.is_none_or(|action| self.is_current(action.name())) {
            true => self.presses.press(now, &self.settings.app, press),
            false => Receipt::Closed,
        }
    }
}
