//! Many sources in one machine, for rehearsals.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use sage_aggregation::Time;

use super::{ClientConfig, Source, SourceConfig};
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::{Input, Machine, Output};
use crate::source_protocol::Reply;

/// Sources that share one transport. Each has links of its own, as it would on its own device.
pub struct Crowd {
    config: ClientConfig,
    /// The sources by slot, each with when it is next to be woken.
    sources: BTreeMap<usize, (Source, Time)>,
    timers: BTreeSet<(Time, usize)>,
    /// Each source numbers its own links, so they are numbered anew for the driver.
    outer: BTreeMap<(usize, LinkId), LinkId>,
    inner: BTreeMap<LinkId, (usize, LinkId)>,
    dials: u64,
    hints: BTreeMap<SocketAddr, Option<NodeId>>,
    /// What each slot has been told, or why it has ended. The caller takes these.
    pub replies: Vec<(usize, Result<Reply, String>)>,
    pending: Vec<Output>,
}

impl Crowd {
    /// A crowd of none.
    pub fn new(config: ClientConfig) -> Self {
        let (sources, timers, outer, inner, hints) = Default::default();
        Self { config, sources, timers, outer, inner, dials: 0, hints, replies: Vec::new(), pending: Vec::new() }
    }

    /// Puts a new source in `slot`. A source that was there leaves.
    pub fn add(&mut self, now: Time, slot: usize, id: String, code: Option<String>) {
        self.feed(now, slot, Input::Stop);
        self.config.seed = self.config.seed.wrapping_add(1);
        let config = SourceConfig { code, ..SourceConfig::new(self.config.clone(), id) };
        self.sources.insert(slot, (Source::new(now, config), Time::NEVER));
        self.hints.clone().into_iter().for_each(|(address, node)| self.feed(now, slot, Input::Found(address, node)));
    }

    /// Has the source in `slot` do something.
    pub fn with(&mut self, now: Time, slot: usize, act: impl FnOnce(&mut Source)) {
        if let Some((source, _)) = self.sources.get_mut(&slot) {
            act(source);
        }
        self.feed(now, slot, Input::Wake);
    }

    fn feed(&mut self, now: Time, slot: usize, input: Input<'_>) {
        let (Some((source, timer)), mut outputs) = (self.sources.get_mut(&slot), Vec::new()) else { return };
        source.handle(now, input, &mut outputs);
        self.timers.remove(&(std::mem::replace(timer, source.deadline()), slot));
        self.timers.insert((*timer, slot));
        for output in outputs {
            match output {
                Output::Dial(link, node, addresses) => {
                    let outer = LinkId::outbound(self.dials);
                    self.dials += 1;
                    self.outer.insert((slot, link), outer);
                    self.inner.insert(outer, (slot, link));
                    self.pending.push(Output::Dial(outer, node, addresses));
                }
                Output::Send(link, bytes) => {
                    self.pending.extend(self.outer.get(&(slot, link)).map(|&outer| Output::Send(outer, bytes)))
                }
                Output::Close(link) => {
                    let outer = self.outer.remove(&(slot, link)).inspect(|outer| _ = self.inner.remove(outer));
                    self.pending.extend(outer.map(Output::Close));
                }
                Output::Reply(reply) => self.replies.push((slot, Ok(reply))),
                Output::Done(verdict) => {
                    self.timers.remove(&(self.sources.remove(&slot).map_or(now, |(_, timer)| timer), slot));
                    self.replies.extend(verdict.err().map(|why| (slot, Err(why))));
                }
                _ => {}
            }
        }
    }
}

impl Machine for Crowd {
    fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>) {
        let everybody = |crowd: &Self| Vec::from_iter(crowd.sources.keys().copied());
        match input {
            Input::Wake => {
                let due: Vec<usize> = self.timers.range(..=(now, usize::MAX)).map(|&(_, slot)| slot).collect();
                due.into_iter().for_each(|slot| self.feed(now, slot, input));
            }
            Input::Found(address, node)
                if self.hints.len() < limits::HINTS && self.hints.insert(address, node).is_none() =>
            {
                everybody(self).into_iter().for_each(|slot| self.feed(now, slot, input));
            }
            Input::Opened(link, node, address) => match self.inner.get(&link) {
                Some(&(slot, link)) => self.feed(now, slot, Input::Opened(link, node, address)),
                None => self.pending.push(Output::Close(link)),
            },
            Input::Received(link, bytes) => {
                self.inner
                    .get(&link)
                    .copied()
                    .into_iter()
                    .for_each(|(slot, link)| self.feed(now, slot, Input::Received(link, bytes)));
            }
            Input::Reached(link) => {
                self.inner
                    .get(&link)
                    .copied()
                    .into_iter()
                    .for_each(|(slot, link)| self.feed(now, slot, Input::Reached(link)));
            }
            Input::Closed(link) | Input::Foreign(link) => {
                if let Some((slot, link)) = self.inner.remove(&link) {
                    self.outer.remove(&(slot, link));
                    self.feed(now, slot, Input::Closed(link));
                }
            }
            Input::Stop => {
                everybody(self).into_iter().for_each(|slot| self.feed(now, slot, input));
                self.pending.push(Output::Done(Ok(())));
            }
            _ => {}
        }
        out.append(&mut self.pending);
    }

    fn deadline(&self) -> Time {
        if self.pending.is_empty() { self.timers.first().map_or(Time::NEVER, |&(at, _)| at) } else { Time::LONG_AGO }
    }
}
