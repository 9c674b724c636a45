//! One link from a source or an observer.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Datum, Kind, SourceKey, Stamp, Time, listed, quoted};

use super::courier::Pending;
use super::service::Service;
use crate::id::hash;
use crate::outbox::Outbox;
use crate::rate::Rate;
use crate::wire::{Errand, Message, PressNumber};
use crate::{ErrorCode, Join, LinkId, Output, Refusal, Reply, Request, limits, speech};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// A link that has joined nothing, or that should send heartbeats, is closed after this much silence.
const ABANDONED: Duration = Duration::from_secs(60);

pub(super) struct Client {
    pub link: LinkId,
    pub ip: IpAddr,
    /// It speaks CBOR over libp2p, rather than JSON.
    pub native: bool,
    pub heard: Time,
    pub place: Option<Place>,
    pub joins: Rate,
    spoke: Time,
    received: u64,
    allowance: Rate,
    /// Errors about the rate are limited too, or a flood would be answered by one.
    scolding: Rate,
}

/// A client's place in an app.
pub(super) struct Place {
    pub join: Box<Join>,
    /// The name in that. All its sources share this copy, so looking up the app for each event stays in the cache.
    pub app: Arc<str>,
    pub source: SourceKey,
    run: u32,
    /// None until the host has assigned one.
    pub group: Option<u8>,
    /// What it has said meanwhile.
    pub backlog: Vec<Request>,
    /// The group and number of the last result that it was sent.
    pub result: Option<(u8, u64)>,
}

impl Client {
    pub fn new(now: Time, link: LinkId, ip: IpAddr, native: bool) -> Self {
        // The burst has room for the join, on top of a full second's messages.
        let allowance = Rate::new(Duration::from_secs(1) / limits::SOURCE_RATE, limits::SOURCE_RATE + 1);
        Self {
            link,
            ip,
            native,
            heard: now,
            place: None,
            joins: Rate::new(Duration::from_secs(1) / limits::JOIN_RATE, 20),
            spoke: now,
            received: 0,
            allowance,
            scolding: Rate::new(HEARTBEAT / 10, 10),
        }
    }

    /// Notes that a message arrived, and says whether it is within the rate.
    pub fn admit(&mut self, now: Time, out: &mut Outbox) -> bool {
        (self.heard, self.received) = (now, self.received + 1);
        let within = self.allowance.take(now);
        if !within && self.scolding.take(now) {
            let message = format!("a source may send {} messages a second", limits::SOURCE_RATE);
            self.reply(now, Reply::Error(Refusal::new(ErrorCode::TooFast, message)), out);
        }
        within
    }

    pub fn reply(&mut self, now: Time, reply: Reply, out: &mut Outbox) {
        self.spoke = now;
        match self.native {
            true if reply == Reply::Here => out.send(self.link, Message::Heard(self.received)),
            true => out.send(self.link, Message::Reply(reply)),
            false => out.push(Output::Send(self.link, reply.to_json().into_bytes())),
        }
    }

    /// Sends a heartbeat if one is due, and says whether the link should stay. A joined JSON source
    /// stays however long it is silent: a locked phone wakes, and an interval ends.
    pub fn tend(&mut self, now: Time, out: &mut Outbox) -> bool {
        let listens = self.native || self.place.as_ref().is_some_and(|place| place.join.heartbeat);
        if listens && now - self.spoke >= HEARTBEAT && now - self.heard < ABANDONED {
            self.reply(now, Reply::Here, out);
        }
        now - self.heard < ABANDONED || (!self.native && self.place.is_some())
    }
}

impl Place {
    pub fn new(source: SourceKey, join: Join, app: Arc<str>) -> Self {
        Self {
            source,
            run: hash(&[join.run.as_bytes()]) as u32,
            join: Box::new(join),
            app,
            group: None,
            backlog: Vec::new(),
            result: None,
        }
    }

    pub fn stamp(&self, seq: Option<u64>) -> Option<Stamp> {
        seq.map(|seq| Stamp(self.run, seq))
    }

    /// Passes on a value, a ballot or a press. If it is refused, nothing has changed.
    pub fn act(
        &self,
        now: Time,
        link: LinkId,
        group: u8,
        (name, datum, seq): (String, Option<Datum>, Option<u64>),
        service: &mut Service,
    ) -> Result<(), Refusal> {
        let (source, stamp, own) = (self.source, self.stamp(seq), &service.app().groups()[usize::from(group)]);
        let Some((index, action)) = (0..).zip(&own.actions).find(|(_, action)| action.name() == name) else {
            let known = listed(own.actions.iter().map(|action| action.name()));
            let message = format!("group {} has no action {}; it has: {known}", quoted(&own.name), quoted(&name));
            return Err(Refusal::new(ErrorCode::UnknownAction, message));
        };
        let value = speech::read_value(action, datum.as_ref())?;
        let (errand, echo) = match action.kind() {
            Kind::Continuous => {
                let (slot, ttl, mut stamp) = (own.continuous_index(index), action.ttl(), stamp);
                if action.takes_all() {
                    // A number tells a holder a further value from a replay of the last.
                    stamp = stamp.or_else(|| Some(service.courier.take_stamp()));
                    service.pass((group, source), slot);
                }
                service.hold(now, (group, source), stamp, (slot, ttl), value);
                return Ok(());
            }
            Kind::Discrete => {
                let number = stamp.map_or(PressNumber::Parent(service.courier.take_stamp()), PressNumber::Source);
                (Errand::Press { source, group, action: index, number, value: value.unwrap_or_default() }, None)
            }
            _ => (
                Errand::Ballot {
                    source,
                    group,
                    action: index,
                    stamp,
                    age_ms: 0,
                    round: service.told.rounds.get(&name).copied().unwrap_or(0),
                    value,
                },
                Some((name, datum.unwrap_or_default())),
            ),
        };
        let carried = service.courier.carry(Pending { errand, client: link, stamp, echo, at: now });
        carried.then(|| service.attend(now, (group, source), stamp, true)).ok_or_else(busy)
    }
}

pub(super) fn busy() -> Refusal {
    Refusal::new(ErrorCode::Busy, "too much is waiting for the host; try again shortly")
}
