//! One link from a source or an observer.

use std::net::IpAddr;
use std::time::Duration;

use sage_aggregation::{Keyed, SourceKey, Stamp, Time};

use super::cues::SentCue;
use super::holdings::Held;
use super::link_pace::LinkPace;
use super::results::SentResult;
use super::shows::LapsedApp;
use crate::collections::TokenBucket;
use crate::identity::{AppId, LinkId, hash};
use crate::machine::{Outbox, Output};
use crate::source_protocol::{ErrorCode, Join, Refusal, Reply, Request, Timing, check_size};
use crate::timeouts::{
    HEARTBEAT_ANSWER_WAIT, LONGEST_LINK_BACKLOG, SESSION_HEARTBEAT, SESSION_IDLE_TIMEOUT, SPARE_QUIET,
};
use crate::wire::{self, Message};
use crate::{limits, millis};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// Over HTTP.
    Json,
    /// Over libp2p.
    Cbor,
}

/// What a client may send.
pub(super) enum Incoming {
    Request(Request, Timing),
    AskStatus,
    Watch(AppId),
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
    pub lapsed_app: Option<Box<LapsedApp>>,
    pub join_rate: TokenBucket,
    pub pace: LinkPace,
    /// The cue that the source shows, as far as this link has told it.
    pub cue: Option<SentCue>,
    spoke: Time,
    received: u64,
    message_rate: TokenBucket,
    /// Errors about the rate are limited too, or a flood would be answered by one.
    error_rate: TokenBucket,
    /// Whether a message has been dropped as too fast since the last such error.
    owes_refusal: bool,
}

/// A session that has joined an app.
pub(super) struct Participant {
    pub join: Box<Join>,
    pub app: AppId,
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
            lapsed_app: None,
            join_rate: TokenBucket::new(Duration::from_secs(1) / limits::JOIN_RATE, 20),
            pace: LinkPace::default(),
            cue: None,
            spoke: now,
            received: 0,
            // The burst has room for the join, on top of a full second's messages.
            message_rate: TokenBucket::new(Duration::from_secs(1) / limits::SOURCE_RATE, limits::SOURCE_RATE + 1),
            error_rate: TokenBucket::new(SESSION_HEARTBEAT / 10, 10),
            owes_refusal: false,
        }
    }

    /// Notes that a message arrived, and says whether it is within the rate. It may have been waiting for this server
    /// `since` an earlier time.
    pub fn is_within_rate(&mut self, since: Time, now: Time) -> bool {
        // A stalled link delivers its backlog at once. Only a source that stamps its messages shows that it is one.
        let held_up = (now - self.heard).max(millis(self.pace.held_up_ms)).min(LONGEST_LINK_BACKLOG);
        let since = if self.pace.delay.is_some() { since.min(now - held_up) } else { since };
        self.heard = now;
        self.received += 1;
        self.message_rate.take_for(since, now)
    }

    /// As an answer, a heartbeat travels with TCP's acknowledgement. So it goes now if the next message, another `gap`
    /// from now, may be too late.
    pub fn answer_with_heartbeat(&mut self, now: Time, gap: Duration, out: &mut Outbox) {
        let silent = now - self.spoke;
        if silent >= SESSION_HEARTBEAT / 2
            && self.is_quiet()
            && self.heartbeat().is_some_and(|due| silent >= due / 2 && silent + gap > due + HEARTBEAT_ANSWER_WAIT / 2)
        {
            self.reply(now, Reply::Here, out);
        }
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<Incoming, Refusal> {
        if self.encoding == Encoding::Json {
            return Request::timed_from_json(bytes).map(|(request, timing)| Incoming::Request(request, timing));
        }
        check_size(bytes)?;
        match wire::decode(bytes).map_err(|error| Refusal::bad_message(error.to_string()))? {
            Message::Request(request, sent_ms, wants_echo, pace) => {
                Ok(Incoming::Request(request, Timing { sent_ms: Some(sent_ms), wants_echo, pace }))
            }
            Message::AskStatus => Ok(Incoming::AskStatus),
            Message::Watch(show, app) => Ok(Incoming::Watch(show.app(&app))),
            _ => Err(Refusal::bad_message("only nodes may send that")),
        }
    }

    /// Answers a message that is past the rate, unless those answers are past theirs.
    pub fn refuse_as_too_fast(&mut self, now: Time, bytes: &[u8], out: &mut Outbox) {
        self.owes_refusal = true;
        if self.error_rate.take(now) {
            let seq = match self.decode(bytes) {
                Ok(Incoming::Request(request, _)) => request.seq(),
                Ok(_) => None,
                Err(refusal) => refusal.seq,
            };
            self.say_too_fast(now, seq, out);
        }
    }

    /// Tells of messages that were dropped without a word. The source may be waiting for the echo of one.
    pub fn send_owed_refusal(&mut self, now: Time, out: &mut Outbox) {
        if self.owes_refusal && self.error_rate.take(now) {
            self.say_too_fast(now, None, out);
        }
    }

    fn say_too_fast(&mut self, now: Time, seq: Option<u64>, out: &mut Outbox) {
        self.owes_refusal = false;
        let message = format!("a source may send {} messages a second", limits::SOURCE_RATE);
        self.reply(now, Reply::Error(Refusal::new(ErrorCode::TooFast, message).numbered(seq)), out);
    }

    pub fn reply(&mut self, now: Time, reply: Reply, out: &mut Outbox) {
        self.spoke = now;
        match (self.encoding, reply) {
            (Encoding::Cbor, Reply::Here) => out.send(self.link, Message::Heard(self.received, None)),
            (Encoding::Cbor, Reply::Echo(echo)) => out.send(self.link, Message::Heard(self.received, Some(echo))),
            (Encoding::Cbor, reply) => out.send(self.link, Message::Reply(reply)),
            (Encoding::Json, reply) => out.push(Output::Send(self.link, reply.to_json().into_bytes())),
        }
    }

    /// Sends a heartbeat if one is due, and says whether the link should stay. A joined JSON source
    /// stays however long it is silent: a locked phone wakes, and an interval ends.
    pub fn keep_alive(&mut self, now: Time, out: &mut Outbox) -> bool {
        let wait = if self.is_quiet() { HEARTBEAT_ANSWER_WAIT } else { Duration::ZERO };
        if self.heartbeat().is_some_and(|due| now - self.spoke >= due + wait) && now - self.heard < SESSION_IDLE_TIMEOUT
        {
            self.reply(now, Reply::Here, out);
        }
        match self.participant {
            Some(_) => now - self.heard < SESSION_IDLE_TIMEOUT || self.encoding == Encoding::Json,
            None => now - self.heard < SESSION_IDLE_TIMEOUT && now < self.close_at,
        }
    }

    /// Whether results wait for an echo, with which they share a packet.
    pub fn gets_results_with_echoes(&self) -> bool {
        self.pace.is_own() && self.pace.current().hold_ms > 0
    }

    /// Whether the link may be sent a result in its turn. A slowed link that asks for no echoes gets one in place of a
    /// heartbeat.
    pub fn takes_paced_result(&self, now: Time) -> bool {
        let pace = self.pace.current();
        pace.hold_ms == 0 || (!self.pace.is_own() && now - self.spoke >= pace.heartbeat() / 2)
    }

    /// The time between the link's heartbeats, if it has any.
    fn heartbeat(&self) -> Option<Duration> {
        let join = self.participant.as_ref().map(|participant| &participant.join);
        let interval = match join.filter(|join| join.quiet) {
            Some(join) => self.pace.current().heartbeat() * if join.spare { SPARE_QUIET } else { 1 },
            None => SESSION_HEARTBEAT,
        };
        (self.encoding == Encoding::Cbor || join.is_some_and(|join| join.heartbeat)).then_some(interval)
    }

    fn is_quiet(&self) -> bool {
        self.participant.as_ref().is_some_and(|participant| participant.join.quiet)
    }
}

impl Participant {
    pub fn new(source: SourceKey, join: Join, app: AppId) -> Self {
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
