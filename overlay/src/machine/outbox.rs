//! Collects what a machine's parts want done.

use std::collections::VecDeque;
use std::net::SocketAddr;

use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::{Notice, Output};
use crate::wire::{self, Message, Report};

#[derive(Default)]
pub(crate) struct Outbox {
    pub outputs: Vec<Output>,
    /// Messages from this node to itself.
    pub local: VecDeque<Message>,
    links: u64,
    upkeep_requested: bool,
}

impl Outbox {
    pub fn push(&mut self, output: Output) {
        self.outputs.push(output);
    }

    pub fn send(&mut self, link: LinkId, message: Message) {
        match link {
            LinkId::LOCAL => self.local.push_back(message),
            _ => self.send_all([link], &message),
        }
    }

    /// Encodes once, however many links there are.
    pub fn send_all(&mut self, links: impl IntoIterator<Item = LinkId>, message: &Message) {
        let mut encoded = None;
        let mut links = links.into_iter().peekable();
        while let Some(link) = links.next() {
            if link == LinkId::LOCAL {
                self.local.push_back(message.clone());
                continue;
            }
            let bytes = encoded.take().unwrap_or_else(|| wire::encode(message));
            if bytes.len() > limits::MESSAGE_BYTES {
                return self.warn(format!(
                    "left out a message of {} bytes; the limit is {}",
                    bytes.len(),
                    limits::MESSAGE_BYTES
                ));
            }
            encoded = links.peek().map(|_| bytes.clone());
            self.outputs.push(Output::Send(link, bytes));
        }
    }

    /// A report that is too large for a message goes cell by cell. Its receiver keeps summaries by cell in any case.
    pub fn send_report(&mut self, link: LinkId, report: Report) {
        let message = Message::Report(report);
        if link == LinkId::LOCAL {
            return self.send(link, message);
        }
        let bytes = wire::encode(&message);
        if bytes.len() <= limits::MESSAGE_BYTES {
            self.push(Output::Send(link, bytes));
        } else if let Message::Report(report) = message {
            report.by_cell().for_each(|part| self.send(link, Message::Report(part)));
        }
    }

    pub fn dial(&mut self, node: Option<NodeId>, addresses: Vec<SocketAddr>) -> LinkId {
        let link = self.next_link();
        self.push(Output::Dial(link, node, addresses));
        link
    }

    /// An id that no other link has.
    pub fn next_link(&mut self) -> LinkId {
        self.links += 1;
        LinkId::outbound(self.links - 1)
    }

    /// Something has changed that should not wait for the server's regular upkeep.
    pub fn request_upkeep(&mut self) {
        self.upkeep_requested = true;
    }

    pub fn take_upkeep_request(&mut self) -> bool {
        std::mem::take(&mut self.upkeep_requested)
    }

    pub fn info(&mut self, text: String) {
        self.push(Output::Notice(Notice { warning: false, text }));
    }

    pub fn warn(&mut self, text: String) {
        self.push(Output::Notice(Notice { warning: true, text }));
    }
}

#[cfg(test)]
mod tests {
    use sage_aggregation::{GroupSummary, Summary};

    use super::*;
    use crate::app::App;
    use crate::wire::settings::AppTag;
    use crate::wire::table::{CELLS, Cells};
    use crate::wire::{Slice, Validity};

    #[test]
    fn a_report_past_the_size_of_a_message_arrives_whole() {
        let file = "name = 'a'\naction = [{ name = 'at', range = [0, 4000], axes = 3, aggregate = 'median', granularity = 1 }]";
        let app = App::from_toml(file).unwrap();
        let actions = &app.groups()[0].continuous;
        let mut summary = Summary::default();
        for point in 0..1000 {
            summary.add(&actions[0], actions[0].read(&[f64::from(4 * point); 3].into()).unwrap().unwrap());
        }
        let summaries = (0..CELLS as u8)
            .map(|cell| (cell, GroupSummary { population: 1000, actions: vec![summary.clone()] }))
            .collect();
        let validity = Validity { ticks: 1, provisional: false, script_age: 0 };
        let slices = vec![Slice { tick: 1, validity, cells: Cells::MAX, summaries }];
        let mut out = Outbox::default();
        out.send_report(LinkId::inbound(0), Report { tag: AppTag(0), group: 0, slices, fold_ms: Vec::new() });

        assert_eq!(out.outputs.len(), CELLS);
        let mut weight = 0;
        for output in out.outputs {
            let Output::Send(_, bytes) = output else { panic!("{output:?}") };
            let Ok(Message::Report(part)) = wire::decode(&bytes) else { panic!("not a report") };
            let [(cell, summary)] = &part.slices[0].summaries[..] else { panic!("{part:?}") };
            assert_eq!(part.slices[0].cells, 1 << cell);
            weight += summary.actions[0].weight();
        }
        assert_eq!(weight, 64_000);
    }
}
