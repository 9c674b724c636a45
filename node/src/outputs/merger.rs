//! Merges the outputs that write one DMX universe, channel by channel. Each would otherwise zero the others' channels.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use sage_aggregation::quoted;

use super::OutputKey;
use crate::app::outputs::Output;
use crate::system::warnings::Warnings;

/// An output's levels, by the numbers of the channels that it has.
pub(super) type Levels = BTreeMap<u16, u8>;

/// The latest part of each DMX output of a host.
#[derive(Clone)]
pub(super) struct Merger {
    pub parts: Arc<Mutex<BTreeMap<OutputKey, Part>>>,
    pub warnings: Warnings,
}

pub(super) struct Part {
    pub destination: Destination,
    /// Empty before the first frame.
    pub levels: Levels,
    /// Whether the output may send.
    pub is_sending: bool,
    pub has_ended: bool,
}

/// Which receivers get an output's packets as which universe.
#[derive(Clone, PartialEq)]
pub(super) struct Destination {
    /// Only sACN has one. Its receivers choose between priorities by themselves.
    priority: Option<u8>,
    universe: u16,
    interface: Option<String>,
    /// The address, once it is known.
    receiver: Option<SocketAddr>,
}

pub(super) struct Merged {
    pub slots: [u8; 512],
    /// Whether this output sends them. Of several to the very same place, one does.
    pub is_sender: bool,
    /// Whether every output that will send has had its first frame.
    pub is_whole: bool,
}

impl Destination {
    pub fn of(output: &Output, receiver: Option<SocketAddr>) -> Option<Self> {
        let dmx = output.dmx()?;
        let priority = matches!(output, Output::Sacn(_)).then_some(dmx.priority);
        let receiver = receiver.or(dmx.to.parse().ok());
        Some(Self { priority, universe: dmx.universe, interface: dmx.interface.clone(), receiver })
    }

    fn overlaps(&self, other: &Self) -> bool {
        let is_many = |address: SocketAddr| match address.ip() {
            IpAddr::V4(ip) => ip.is_multicast() || ip.octets()[3] == 255,
            ip => ip.is_multicast(),
        };
        let is_shared = |(own, other): (SocketAddr, SocketAddr)| {
            own == other || (own.port() == other.port() && (is_many(own) || is_many(other)))
        };
        (self.priority, self.universe) == (other.priority, other.universe)
            && self.interface.as_ref().zip(other.interface.as_ref()).is_none_or(|(own, other)| own == other)
            && self.receiver.zip(other.receiver).is_some_and(is_shared)
    }
}

impl Merger {
    /// Takes the latest `part` of an output, and merges its universe. The highest level of a channel wins. A part that has
    /// ended holds the channels that no other has.
    pub fn merge(&self, key: &OutputKey, part: Part) -> Merged {
        let (name, mut parts) = (&key.name, self.parts.lock());
        parts.insert(key.clone(), part);
        let own = &parts[key];
        let mut sharing = Vec::from_iter(
            parts.iter().filter(|&(other, part)| other == key || part.destination.overlaps(&own.destination)),
        );
        sharing.sort_by_key(|(_, part)| part.has_ended);
        let (mut slots, mut writers, mut conflicts) = ([0; 512], BTreeMap::new(), BTreeSet::new());
        for (OutputKey { app, .. }, part) in &sharing {
            for (&number, &level) in &part.levels {
                let writer = writers.insert(number, app);
                conflicts.extend(writer.filter(|_| !part.has_ended).map(|first| (number, first, app)));
                if writer.is_none() || !part.has_ended {
                    slots[usize::from(number) - 1] = level.max(slots[usize::from(number) - 1]);
                }
            }
        }
        let sends_here =
            |(_, part): &&(_, &Part)| part.is_sending && !part.levels.is_empty() && part.destination == own.destination;
        let is_sender = sharing.iter().find(sends_here).is_none_or(|(first, _)| *first == key);
        let is_whole = sharing.iter().all(|(_, part)| !part.is_sending || !part.levels.is_empty());
        let warning =
            conflicts.first().filter(|_| sharing[0].0 == key && !own.has_ended).map(|(number, first, second)| {
                let apps = if first == second {
                    format!("two outputs of {}", quoted(first))
                } else {
                    format!("{} and {}", quoted(first), quoted(second))
                };
                format!(
                    "{apps} both write channel {number} of {name}, so the higher level wins; give each its own channels"
                )
            });
        self.warnings.set(&format!("merging {key:?}"), warning);
        if sharing.iter().all(|(_, part)| part.has_ended) {
            let over = Vec::from_iter(sharing.into_iter().map(|(key, _)| key.clone()));
            parts.retain(|key, _| !over.contains(key));
        }
        Merged { slots, is_sender, is_whole }
    }
}
