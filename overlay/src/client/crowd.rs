//! Many sources in one machine, for rehearsals.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use sage_aggregation::Time;

use super::{ClientConfig, Source, SourceConfig};
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::{Input, Machine, Output, SlotInput};

/// Sources that share one transport. Each has links of its own, as it would on its own device.
pub struct Crowd {
    config: ClientConfig,
    /// The sources by slot.
    sources: BTreeMap<usize, Source>,
    /// The deadline of each source, with its slot.
    timers: BTreeSet<(Time, usize)>,
    links: LinkTable,
    hints: BTreeMap<SocketAddr, Option<NodeId>>,
}

/// Each source numbers its own links, so they are numbered anew for the driver.
#[derive(Default)]
struct LinkTable {
    /// The driver's id, by slot and the source's id.
    outer: BTreeMap<(usize, LinkId), LinkId>,
    /// The slot and the source's id, by the driver's id.
    inner: BTreeMap<LinkId, (usize, LinkId)>,
    dials: u64,
}

impl Crowd {
    /// A crowd of none.
    pub fn new(config: ClientConfig) -> Self {
        let links = LinkTable::default();
        Self { config, sources: BTreeMap::new(), timers: BTreeSet::new(), links, hints: BTreeMap::new() }
    }

    fn add(&mut self, now: Time, slot: usize, id: String, code: Option<String>, out: &mut Vec<Output>) {
        self.feed(now, slot, Input::Stop, out);
        self.config.seed = self.config.seed.wrapping_add(1);
        let config = SourceConfig { code, ..SourceConfig::new(self.config.clone(), id) };
        self.sources.insert(slot, Source::new(now, config));
        for (address, node) in self.hints.clone() {
            self.feed(now, slot, Input::Found(address, node), out);
        }
    }

    fn feed_all(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>) {
        for slot in Vec::from_iter(self.sources.keys().copied()) {
            self.feed(now, slot, input, out);
        }
    }

    fn feed(&mut self, now: Time, slot: usize, input: Input<'_>, out: &mut Vec<Output>) {
        let Some(source) = self.sources.get_mut(&slot) else { return };
        let mut outputs = Vec::new();
        self.timers.remove(&(source.deadline(), slot));
        source.handle(now, input, &mut outputs);
        let timer = (source.deadline(), slot);
        self.timers.insert(timer);
        for output in outputs {
            match output {
                Output::Dial(link, node, addresses) => {
                    out.push(Output::Dial(self.links.insert(slot, link), node, addresses));
                }
                Output::Send(link, bytes) => {
                    if let Some(&outer) = self.links.outer.get(&(slot, link)) {
                        out.push(Output::Send(outer, bytes));
                    }
                }
                Output::Close(link) => out.extend(self.links.remove(slot, link).map(Output::Close)),
                Output::Reply(reply) => out.push(Output::Slot(slot, Box::new(Ok(reply)))),
                Output::Done(result) => {
                    self.sources.remove(&slot);
                    self.timers.remove(&timer);
                    if let Err(why) = result {
                        out.push(Output::Slot(slot, Box::new(Err(why))));
                    }
                }
                _ => {}
            }
        }
    }
}

impl LinkTable {
    /// Returns the driver's id for a new link.
    fn insert(&mut self, slot: usize, link: LinkId) -> LinkId {
        let outer = LinkId::outbound(self.dials);
        self.dials += 1;
        self.outer.insert((slot, link), outer);
        self.inner.insert(outer, (slot, link));
        outer
    }

    /// Returns the driver's id for the link, if it was known.
    fn remove(&mut self, slot: usize, link: LinkId) -> Option<LinkId> {
        let outer = self.outer.remove(&(slot, link))?;
        self.inner.remove(&outer);
        Some(outer)
    }
}

impl Machine for Crowd {
    fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>) {
        match input {
            Input::Wake => {
                for (_, slot) in Vec::from_iter(self.timers.range(..=(now, usize::MAX)).copied()) {
                    self.feed(now, slot, input, out);
                }
            }
            Input::Slot(slot, SlotInput::Join { id, code }) => self.add(now, slot, id.clone(), code.clone(), out),
            Input::Slot(slot, SlotInput::User(input)) => {
                self.feed(now, slot, Input::User(input), out);
                self.feed(now, slot, Input::Wake, out);
            }
            Input::Found(address, node) if self.hints.len() < limits::HINTS => {
                let is_new = self.hints.insert(address, node).is_none();
                if is_new {
                    self.feed_all(now, input, out);
                }
            }
            Input::Opened(outer, node, address) => match self.links.inner.get(&outer) {
                Some(&(slot, link)) => self.feed(now, slot, Input::Opened(link, node, address), out),
                None => out.push(Output::Close(outer)),
            },
            Input::Received(outer, bytes) => {
                if let Some(&(slot, link)) = self.links.inner.get(&outer) {
                    self.feed(now, slot, Input::Received(link, bytes), out);
                }
            }
            Input::Reached(outer) => {
                if let Some(&(slot, link)) = self.links.inner.get(&outer) {
                    self.feed(now, slot, Input::Reached(link), out);
                }
            }
            Input::Closed(outer) | Input::Foreign(outer) => {
                if let Some(&(slot, link)) = self.links.inner.get(&outer) {
                    self.links.remove(slot, link);
                    self.feed(now, slot, Input::Closed(link), out);
                }
            }
            Input::Stop => {
                self.feed_all(now, input, out);
                out.push(Output::Done(Ok(())));
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Time {
        self.timers.first().map_or(Time::NEVER, |&(at, _)| at)
    }
}
