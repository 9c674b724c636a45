//! One link from a source or an observer.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Keyed, SourceKey, Stamp, Time};

use super::cues::SentCue;
use super::holdings::Held;
use super::results::SentResult;
use crate::air::{DelayMeter, Level, LinkDelay};
use crate::collections::TokenBucket;
use crate::identity::{LinkId, hash};
use crate::limits;
use crate::machine::{Outbox, Output};
use crate::source_protocol::{Act, ErrorCode, Join, Refusal, Reply, Request, check_size};
use crate::timeouts::{
    HEARTBEAT_ANSWER_WAIT, LONGEST_CREDITED_DELAY, SESSION_HEARTBEAT, SESSION_IDLE_TIMEOUT, SPARE_QUIET,
};
use crate::wire::{self, Message};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// Over HTTP.
    Json,
    /// Over libp2p.
    Cbor,
}

/// What a client may send.
pub(super) enum Incoming {
    /// A source's request, and its `sent_ms`.
    Request(Request, Option<u32>),
    AskStatus,
    Watch(String),
}

pub(super) type SessionMap = Keyed<LinkId, Session>;

pub(super) struct Session {
    pub link: LinkId,
    pub ip: IpAddr,
    pub encoding: Encoding,
    pub heard: Time,
    /// When the link is closed unless it has joined. It is set while the server is short of descriptors.
    pub close_at: Time,
    pub participant: Option<Participant>,
    pub join_rate: TokenBucket,
    pub delay: Option<LinkDelay>,
    /// How long the last message is believed to have been held up on this link.
    pub credited_delay_ms: u32,
    /// When a source that has yet to join was last sent an offer.
    pub offered: Option<Time>,
    /// The level of the terms that the source was last sent.
    pub level: Level,
    /// The cue that the source shows, as far as this link has told it.
    pub cue: Option<SentCue>,
    spoke: Time,
    received: u64,
    /// The messages a second of late.
    rate: f32,
    /// The messages since `rate` was worked out.
    unrated: u32,
    message_rate: TokenBucket,
    /// Errors about the rate are limited too, or a flood would be answered by one.
    error_rate: TokenBucket,
}

/// A session that has joined an app.
pub(super) struct Participant {
    pub join: Box<Join>,
    /// The app's name. All its sources share this copy, so looking up the app for each event stays in the cache.
    pub app: Arc<str>,
    pub source: SourceKey,
    run: u32,
    /// None until the host has assigned a group.
    pub group: Option<u8>,
    /// What the source has sent while it had no group.
    pub backlog: Vec<Request>,
    pub result: Option<SentResult>,
    /// The number of the last join that was sent to the host for this session, until its receipt.
    pub join_request: Option<u64>,
    /// What the host last said it holds, if the source wants to know.
    pub held: Option<Box<Held>>,
}

impl Session {
    pub fn new(now: Time, link: LinkId, ip: IpAddr, encoding: Encoding) -> Self {
        Self {
            link,
            ip,
            encoding,
            heard: now,
            close_at: Time::NEVER,
            participant: None,
            join_rate: TokenBucket::new(Duration::from_secs(1) / limits::JOIN_RATE, 20),
            delay: None,
            credited_delay_ms: 0,
            offered: None,
            level: Level::CALM,
            cue: None,
            rate: 0.0,
            unrated: 0,
            spoke: now,
            received: 0,
            // The burst has room for the join, on top of a full second's messages.
            message_rate: TokenBucket::new(Duration::from_secs(1) / limits::SOURCE_RATE, limits::SOURCE_RATE + 1),
            error_rate: TokenBucket::new(SESSION_HEARTBEAT / 10, 10),
        }
    }

    /// Notes that a message arrived, and says whether it is within the rate. It may have been waiting for this server
    /// `since` an earlier time.
    pub fn is_within_rate(&mut self, since: Time, now: Time, out: &mut Outbox) -> bool {
        let gap = now - self.heard;
        self.heard = now;
        self.received += 1;
        self.unrated = self.unrated.saturating_add(1);
        // As an answer, a heartbeat travels with TCP's acknowledgement. So it goes now if the next message may be too late.
        let silent = now - self.spoke;
        if silent >= SESSION_HEARTBEAT / 2
            && self.is_quiet()
            && self
                .heartbeat(self.level)
                .is_some_and(|due| silent >= due / 2 && silent + gap > due + HEARTBEAT_ANSWER_WAIT / 2)
        {
            self.reply(now, Reply::Here, out);
        }
        self.message_rate.take_for(since, now)
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<Incoming, Refusal> {
        if self.encoding == Encoding::Json {
            return Request::timed_from_json(bytes).map(|(request, sent_ms)| Incoming::Request(request, sent_ms));
        }
        check_size(bytes)?;
        match wire::decode(bytes).map_err(|error| Refusal::bad_message(error.to_string()))? {
            Message::Request(request, sent_ms) => Ok(Incoming::Request(request, Some(sent_ms))),
            Message::AskStatus => Ok(Incoming::AskStatus),
            Message::Watch(app) => Ok(Incoming::Watch(app)),
            _ => Err(Refusal::bad_message("only servers may send that")),
        }
    }

    /// Adds the time that a request was held up on the link to the age that it claims, and decides how much of that to
    /// believe. `sent_ms` is the source's own word too, so the credit has a limit, and never reaches back past the
    /// link's previous message, which came `gap` earlier.
    pub fn measure_delay(&mut self, meter: &mut DelayMeter, request: &mut Request, sent_ms: u32, gap: Duration) {
        let held_up_ms = meter.sample(self.heard, &mut self.delay, sent_ms);
        let longest = (gap + crate::millis(self.credited_delay_ms)).min(LONGEST_CREDITED_DELAY);
        self.credited_delay_ms = held_up_ms.min(longest.as_millis() as u32);
        if let Request::Act(Act { occasion: Some(occasion), .. }) = request {
            occasion.age_ms = occasion.age_ms.saturating_add(held_up_ms);
        }
    }

    /// Answers a message that is past the rate, unless those answers are past theirs.
    pub fn refuse_as_too_fast(&mut self, now: Time, bytes: &[u8], out: &mut Outbox) {
        if self.error_rate.take(now) {
            let seq = match self.decode(bytes) {
                Ok(Incoming::Request(request, _)) => request.seq(),
                Ok(_) => None,
                Err(refusal) => refusal.seq,
            };
            let message = format!("a source may send {} messages a second", limits::SOURCE_RATE);
            self.reply(now, Reply::Error(Refusal::new(ErrorCode::TooFast, message).numbered(seq)), out);
        }
    }

    pub fn reply(&mut self, now: Time, reply: Reply, out: &mut Outbox) {
        self.spoke = now;
        match self.encoding {
            Encoding::Cbor if reply == Reply::Here => out.send(self.link, Message::Heard(self.received)),
            Encoding::Cbor => out.send(self.link, Message::Reply(reply)),
            Encoding::Json => out.push(Output::Send(self.link, reply.to_json().into_bytes())),
        }
    }

    /// Sends a heartbeat if one is due, and says whether the link should stay. A joined JSON source
    /// stays however long it is silent: a locked phone wakes, and an interval ends.
    pub fn keep_alive(&mut self, now: Time, out: &mut Outbox) -> bool {
        let wait = if self.is_quiet() { HEARTBEAT_ANSWER_WAIT } else { Duration::ZERO };
        if self.heartbeat(self.level).is_some_and(|due| now - self.spoke >= due + wait)
            && now - self.heard < SESSION_IDLE_TIMEOUT
        {
            self.reply(now, Reply::Here, out);
        }
        match self.participant {
            Some(_) => now - self.heard < SESSION_IDLE_TIMEOUT || self.encoding == Encoding::Json,
            None => now - self.heard < SESSION_IDLE_TIMEOUT && now < self.close_at,
        }
    }

    /// The time between the link's heartbeats at `level`, if it has any.
    pub fn heartbeat(&self, level: Level) -> Option<Duration> {
        let join = self.participant.as_ref().map(|participant| &participant.join);
        let interval = match join.filter(|join| join.quiet) {
            Some(join) => level.heartbeat() * if join.spare { SPARE_QUIET } else { 1 },
            None => SESSION_HEARTBEAT,
        };
        (self.encoding == Encoding::Cbor || join.is_some_and(|join| join.heartbeat)).then_some(interval)
    }

    /// The source is being sent the terms of `level`. What it sent under other terms says nothing of what it will send.
    pub fn set_level(&mut self, level: Level) {
        if self.level != level {
            self.level = level;
            self.rate = 0.0;
            self.unrated = 0;
        }
    }

    /// Whether the source is awake, and expects heartbeats.
    pub fn takes_probes(&self, now: Time) -> bool {
        self.heartbeat(self.level).is_some() && now - self.heard < self.level.silence()
    }

    /// Updates and returns the messages a second, `elapsed` after the last call. After more than `longest`, the past
    /// counts for nothing.
    pub fn update_rate(&mut self, elapsed: Duration, longest: Duration) -> f64 {
        let count = std::mem::take(&mut self.unrated) as f32;
        self.rate = if elapsed > longest { 0.0 } else { 0.8 * self.rate + 0.2 * count / elapsed.as_secs_f32() };
        self.rate.into()
    }

    fn is_quiet(&self) -> bool {
        self.participant.as_ref().is_some_and(|participant| participant.join.quiet)
    }
}

impl Participant {
    pub fn new(source: SourceKey, join: Join, app: Arc<str>) -> Self {
        let run = hash(&[join.run.as_bytes()]) as u32;
        Self {
            source,
            run,
            join: Box::new(join),
            app,
            group: None,
            backlog: Vec::new(),
            result: None,
            join_request: None,
            held: None,
        }
    }

    pub fn stamp(&self, seq: Option<u64>) -> Option<Stamp> {
        seq.map(|seq| Stamp { run: self.run, seq })
    }
}

pub(super) fn participant_mut(sessions: &mut SessionMap, link: LinkId) -> Option<&mut Participant> {
    sessions.get_mut(&link)?.participant.as_mut()
}
