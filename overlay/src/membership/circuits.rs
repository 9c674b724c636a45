//! Circuits: links that a relay carries between a server and a host that it cannot dial.
//!
//! A relay joins a circuit to the link that it has to the host. That link may be a circuit too, so a path of any length
//! needs no routing, and cannot loop: each link is older than the circuits on it. To the rest of the protocol a circuit
//! is a link like any other.

use std::collections::BTreeMap;

use sage_aggregation::Time;

use super::links::Links;
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::{Outbox, Output};
use crate::wire::{Message, Relay};

pub(crate) struct Circuits {
    me: NodeId,
    /// How many circuits this server has asked for.
    opened: u64,
    uses: BTreeMap<Circuit, Use>,
    /// The links of this server that are circuits.
    links: BTreeMap<LinkId, RelayedLink>,
}

/// A circuit, by the link that carries it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Circuit {
    carrier: LinkId,
    number: u64,
}

#[derive(Clone, Copy)]
enum Use {
    /// The circuit ends here, as this link.
    Link(LinkId),
    /// This server is the relay, and the circuit goes on as another.
    Spliced(Circuit),
}

struct RelayedLink {
    circuit: Circuit,
    relay: NodeId,
    /// How many circuits the link is inside of, counting itself.
    depth: usize,
    /// The devices that relay it beyond `relay`. Only the end that has opened a circuit cannot see them for itself.
    onward: Vec<Option<NodeId>>,
}

/// A message about a circuit, and where it came from.
pub(super) struct Incoming {
    pub carrier: LinkId,
    pub sender: NodeId,
    pub message: Relay,
}

/// What a relay's message does to a link of this server.
pub(crate) enum LinkEvent {
    Opened(LinkId, NodeId),
    Received(LinkId, Vec<u8>),
    Closed(LinkId),
}

impl Circuits {
    pub fn new(me: NodeId) -> Self {
        Self { me, opened: 0, uses: BTreeMap::new(), links: BTreeMap::new() }
    }

    pub fn len(&self) -> usize {
        self.uses.len()
    }

    /// The server that carries `link`, if that is a circuit.
    pub fn relay_of(&self, link: LinkId) -> Option<NodeId> {
        self.links.get(&link).map(|link| link.relay)
    }

    /// The device at the other end of `link`, and then those that relay it. None stands for one that is not known.
    pub(super) fn devices_on<'a>(&'a self, link: LinkId, links: &'a Links) -> impl Iterator<Item = Option<NodeId>> {
        let path = std::iter::successors(Some(link), |link| Some(self.links.get(link)?.circuit.carrier));
        path.flat_map(|link| {
            let device = links.get(link).and_then(|link| Some(link.device?.id));
            let onward = self.links.get(&link).into_iter().flat_map(|link| link.onward.iter().copied());
            std::iter::once(device).chain(onward)
        })
    }

    /// Asks `relay`, at the other end of `carrier`, for a link to `host`.
    pub fn open(&mut self, carrier: LinkId, relay: NodeId, host: NodeId, out: &mut Outbox) -> LinkId {
        let circuit = self.request(carrier, relay, self.me, host, out);
        self.add_link(circuit, relay, out)
    }

    /// Only a server that `is_host` accepts a circuit.
    pub(super) fn on_message(
        &mut self,
        now: Time,
        Incoming { carrier, sender, message }: Incoming,
        is_host: bool,
        links: &Links,
        out: &mut Outbox,
    ) -> Option<LinkEvent> {
        match message {
            Relay::Open { circuit: number, from, to } => {
                let circuit = Circuit { carrier, number };
                if self.uses.contains_key(&circuit) {
                    return None;
                }
                let has_room = |link| self.len() + 2 <= limits::CIRCUITS && self.depth(link) < limits::RELAYS;
                // Only the relay vouches for `from`, so a circuit never competes with a link that the transport has checked.
                let is_unheard = links.direct_to(now, from).is_none();
                if to == self.me && is_host && is_unheard && has_room(carrier) {
                    return Some(LinkEvent::Opened(self.add_link(circuit, sender, out), from));
                }
                let may_relay = from == sender && to != sender && to != self.me;
                if let Some(onward) = links.responsive_to(now, to).filter(|&link| may_relay && has_room(link)) {
                    if links.is_relayed(onward) {
                        let relays = self.devices_on(onward, links).skip(1).collect();
                        out.send(carrier, Message::Relay(Relay::Onward(number, relays)));
                    }
                    let next = self.request(onward, to, from, to, out);
                    self.uses.insert(circuit, Use::Spliced(next));
                    self.uses.insert(next, Use::Spliced(circuit));
                } else {
                    out.send(carrier, Message::Relay(Relay::Close(number)));
                }
                None
            }
            Relay::Onward(number, relays) => {
                let &Use::Link(link) = self.uses.get(&Circuit { carrier, number })? else { return None };
                self.links.get_mut(&link)?.onward = if relays.len() <= limits::RELAYS { relays } else { vec![None] };
                None
            }
            Relay::Data(number, bytes) => match *self.uses.get(&Circuit { carrier, number })? {
                Use::Link(link) => Some(LinkEvent::Received(link, bytes.into_vec())),
                Use::Spliced(next) => {
                    out.send(next.carrier, Message::Relay(Relay::Data(next.number, bytes)));
                    None
                }
            },
            Relay::Close(number) => self.end(Circuit { carrier, number }, out).map(LinkEvent::Closed),
        }
    }

    /// Ends the circuits on a link that has closed, and returns the links of this server that were among them.
    pub fn on_closed(&mut self, carrier: LinkId, out: &mut Outbox) -> Vec<LinkId> {
        let carried = self.uses.range(Circuit { carrier, number: 0 }..=Circuit { carrier, number: u64::MAX });
        let carried = Vec::from_iter(carried.map(|(&circuit, _)| circuit));
        carried.into_iter().filter_map(|circuit| self.end(circuit, out)).collect()
    }

    /// Turns the outputs for circuits, which a driver does not know, into messages on their carriers.
    pub fn wrap(&mut self, out: &mut Outbox) {
        if self.links.is_empty() {
            return;
        }
        for output in std::mem::take(&mut out.outputs) {
            self.push_wrapped(output, out);
        }
    }

    fn push_wrapped(&mut self, output: Output, out: &mut Outbox) {
        let (Output::Send(link, _) | Output::Close(link)) = output else { return out.push(output) };
        let Some(&RelayedLink { circuit, .. }) = self.links.get(&link) else { return out.push(output) };
        let message = match output {
            Output::Send(_, bytes) => Relay::Data(circuit.number, bytes.into()),
            _ => {
                self.end(circuit, out);
                Relay::Close(circuit.number)
            }
        };
        out.send(circuit.carrier, Message::Relay(message));
        // The carrier may be a circuit too.
        if let Some(wrapped) = out.outputs.pop() {
            self.push_wrapped(wrapped, out);
        }
    }

    fn request(&mut self, carrier: LinkId, peer: NodeId, from: NodeId, to: NodeId, out: &mut Outbox) -> Circuit {
        // One end of a link takes the odd numbers.
        let number = 2 * self.opened + u64::from(self.me < peer);
        self.opened += 1;
        out.send(carrier, Message::Relay(Relay::Open { circuit: number, from, to }));
        Circuit { carrier, number }
    }

    fn add_link(&mut self, circuit: Circuit, relay: NodeId, out: &mut Outbox) -> LinkId {
        let link = out.next_link();
        let depth = self.depth(circuit.carrier) + 1;
        self.uses.insert(circuit, Use::Link(link));
        self.links.insert(link, RelayedLink { circuit, relay, depth, onward: Vec::new() });
        link
    }

    fn depth(&self, link: LinkId) -> usize {
        self.links.get(&link).map_or(0, |link| link.depth)
    }

    /// Forgets a circuit, and returns the link that it was.
    fn end(&mut self, circuit: Circuit, out: &mut Outbox) -> Option<LinkId> {
        match self.uses.remove(&circuit)? {
            Use::Link(link) => self.links.remove(&link).map(|_| link),
            Use::Spliced(next) => {
                self.uses.remove(&next);
                out.send(next.carrier, Message::Relay(Relay::Close(next.number)));
                None
            }
        }
    }
}
