//! Collects what a machine's parts want done.

use std::collections::VecDeque;
use std::net::SocketAddr;

use crate::wire::{self, Message};
use crate::{LinkId, NodeId, Notice, Output, limits};

#[derive(Default)]
pub(crate) struct Outbox {
    pub outputs: Vec<Output>,
    /// Messages from this node to itself.
    pub local: VecDeque<Message>,
    dials: u64,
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
        let (mut encoded, mut links) = (None, links.into_iter().peekable());
        while let Some(link) = links.next() {
            if link == LinkId::LOCAL {
                self.local.push_back(message.clone());
                continue;
            }
            let bytes = encoded.take().unwrap_or_else(|| wire::encode(message));
            if bytes.len() > limits::MESSAGE_BYTES {
                let (size, limit) = (bytes.len(), limits::MESSAGE_BYTES);
                return self.warn(format!("left out a message of {size} bytes; the limit is {limit}"));
            }
            encoded = links.peek().map(|_| bytes.clone());
            self.outputs.push(Output::Send(link, bytes));
        }
    }

    pub fn dial(&mut self, node: Option<NodeId>, addresses: Vec<SocketAddr>) -> LinkId {
        let link = LinkId::outbound(self.dials);
        self.dials += 1;
        self.push(Output::Dial(link, node, addresses));
        link
    }

    pub fn tell(&mut self, text: String) {
        self.push(Output::Notice(Notice { warning: false, text }));
    }

    pub fn warn(&mut self, text: String) {
        self.push(Output::Notice(Notice { warning: true, text }));
    }
}
