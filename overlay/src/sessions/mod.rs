//! A server's sessions with its clients: its side of the source protocol.
//!
//! Answers to a source's own messages leave at once. All else is its [`view`], which leaves through the one [`pacer`].

mod admission;
mod census;
mod cues;
mod groups;
mod holdings;
mod inputs;
mod join;
mod join_throttle;
mod link_pace;
mod offers;
mod pacer;
mod results;
mod session;
mod shows;
mod terms;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, SourceKey, Time};
use sage_qos::Rules;

use self::census::LocalCensus;
use self::holdings::BallotIndex;
use self::join_throttle::JoinThrottle;
use self::link_pace::Arrival;
pub(crate) use self::offers::host_url;
use self::pacer::{Pacer, Part};
use self::results::Results;
pub(crate) use self::session::Encoding;
use self::session::{Incoming, Participant, Session, SessionMap};
use self::terms::{Postponed, Terms};
use crate::collections::{RecentMap, RecentPeak};
use crate::identity::{AppId, LinkId};
use crate::machine::{Outbox, Output};
use crate::membership::Members;
use crate::serving::{ServedApp, ServedApps};
use crate::source_protocol::{Act, EchoReply, Reply, Request};
use crate::timeouts::{STALL_BACKLOG_TIME, SURPLUS_LINK_TIMEOUT};
use crate::wire::settings::AppTag;
use crate::wire::{Message, Subscription};
use crate::{limits, millis};

#[derive(Default)]
pub(crate) struct Sessions {
    sessions: SessionMap,
    /// One for each app that is served.
    rosters: BTreeMap<AppId, Roster>,
    throttle: JoinThrottle,
    /// The observers that want frames, and of which app.
    watchers: BTreeMap<LinkId, AppId>,
    /// Whether this node's own program wants frames.
    has_local_reader: bool,
    /// How long messages and timers have lately waited for this server.
    lag: RecentPeak,
    /// The round trip of this server's own poor link, if it has one. Its sources should move, and not slow down.
    distance: Duration,
    /// When the last census was taken, and the delay of most links then.
    counted_at: Time,
    queue: Duration,
    peak_queue: RecentPeak,
    /// When a census last showed a jam, until that is over.
    jammed_at: Option<Time>,
    /// Whether the channel is full, by this server's census or by a host's.
    is_crowded: bool,
    pacer: Pacer,
    /// The most sessions that the process has descriptors for. Further ones are kept just long enough to be refused.
    link_limit: u32,
    /// After a stall, the time at which it began, and until when its backlog may still be coming in.
    backlog: Option<Range<Time>>,
    /// When any client last sent a message.
    pub heard: Option<Time>,
}

/// The sources of one app at this server.
#[derive(Default)]
struct Roster {
    links: BTreeSet<LinkId>,
    /// The links that are not spare.
    primary_links: BTreeSet<LinkId>,
    /// The links that want results.
    result_links: BTreeSet<LinkId>,
    /// All the links, by their source.
    by_source: BTreeSet<(SourceKey, LinkId)>,
    /// The link to the host, and the tag, on which the host has been told of these sources.
    introduced: Option<(LinkId, AppTag)>,
    ballot_index: Arc<BallotIndex>,
    results: Results,
    terms: Terms,
    postponed: Postponed,
    census: LocalCensus,
    /// Sources that have joined here, and may come back when joins are locked.
    admitted: RecentMap<SourceKey, (), { limits::ADMITTED }>,
}

/// The other parts of the server that answering a client involves.
pub(crate) struct Context<'a> {
    pub now: Time,
    pub rules: Rules,
    pub apps: &'a mut ServedApps,
    pub members: &'a mut Members,
    pub out: &'a mut Outbox,
}

/// What became of a message.
pub(crate) enum Received {
    Handled,
    /// The link has no session.
    NotAClient,
    /// The client asks for the server's status, which the caller must send.
    AsksStatus,
}

impl Roster {
    fn links_of(&self, source: SourceKey) -> impl Iterator<Item = LinkId> {
        let onwards = self.by_source.range((source, LinkId::LOCAL)..);
        onwards.take_while(move |&&(own, _)| own == source).map(|&(_, link)| link)
    }
}

impl Sessions {
    pub fn new(link_limit: u32) -> Self {
        Self { link_limit, ..Self::default() }
    }

    pub fn open(&mut self, cx: &mut Context<'_>, link: LinkId, address: SocketAddr, encoding: Encoding) {
        if self.idle(cx.members) >= limits::IDLE_LINKS {
            return cx.out.push(Output::Close(link));
        }
        let mut session = Session::new(cx.now, link, address.ip(), encoding);
        if self.sessions.len() >= self.link_limit as usize {
            session.close_at = cx.now + SURPLUS_LINK_TIMEOUT;
        }
        self.sessions.insert(link, session);
    }

    pub fn on_closed(&mut self, cx: &mut Context<'_>, link: LinkId) {
        self.remove_from_app(cx, link);
        self.sessions.swap_remove(&link);
        self.watchers.remove(&link);
    }

    /// Takes a message that has spent `wait` in this server's queue.
    pub fn on_message(&mut self, cx: &mut Context<'_>, link: LinkId, bytes: &[u8], wait: Duration) -> Received {
        let lag = self.lag(cx.now);
        let Some(session) = self.sessions.get_mut(&link) else { return Received::NotAClient };
        self.heard = Some(cx.now);
        let gap = cx.now - session.heard;
        let backlog = self.backlog.as_ref().filter(|backlog| cx.now < backlog.end);
        if !session.is_within_rate(backlog.map_or(cx.now, |backlog| backlog.start), cx.now) {
            session.refuse_as_too_fast(cx.now, bytes, cx.out);
            return Received::Handled;
        }
        let (mut request, timing) = match session.decode(bytes) {
            Ok(Incoming::Request(request, timing)) => (request, timing),
            Ok(Incoming::AskStatus) => return Received::AsksStatus,
            Ok(Incoming::Watch(app)) => {
                self.watchers.insert(link, app);
                cx.out.request_upkeep();
                return Received::Handled;
            }
            Err(refusal) => {
                session.reply(cx.now, Reply::Error(refusal), cx.out);
                return Received::Handled;
            }
        };
        if matches!(request, Request::Join(_)) && session.participant.is_none() {
            session.pace.delay = None;
        }
        // A source would take the error for the answer to its join.
        if !matches!(request, Request::Join(_)) {
            session.send_owed_refusal(cx.now, cx.out);
        }
        let is_spare = session.participant.as_ref().is_some_and(|participant| participant.join.spare);
        let arrival = Arrival { now: cx.now, gap, wait, lag, is_crowded: self.is_crowded, is_spare };
        session.pace.on_message(arrival, &request, timing);
        if let Request::Act(Act { occasion: Some(occasion), .. }) = &mut request {
            occasion.age_ms = occasion.age_ms.saturating_add(session.pace.held_up_ms);
        }
        match timing.sent_ms.filter(|_| timing.wants_echo) {
            Some(sent_ms) => {
                let lag_ms = (lag + self.distance).as_millis() as u32;
                self.echo(cx, link, EchoReply { sent_ms, lag_ms, crowded: self.is_crowded });
            }
            None => session.answer_with_heartbeat(cx.now, gap, cx.out),
        }
        self.on_request(cx, link, request);
        // As an answer, terms share their turn on the air with TCP's acknowledgement.
        if self.is_crowded && self.pacer.has_stale_terms(link) {
            self.pacer.mark(cx.now, Part::FirstTerms, [link]);
            self.send_first_terms(cx);
        }
        Received::Handled
    }

    /// How much of a round trip this server's own work may take. A message can wait on its way in and on its way out.
    fn lag(&self, now: Time) -> Duration {
        2 * self.lag.get(now)
    }

    /// A message or a timer has waited this long for the server.
    pub fn note_lag(&mut self, now: Time, lag: Duration) {
        self.lag.note(now, lag);
        if lag >= STALL_BACKLOG_TIME / 4 {
            self.note_backlog(now, lag);
        }
    }

    /// The server has not read its links for this long, so what now comes at once is no flood.
    pub fn note_backlog(&mut self, now: Time, stall: Duration) {
        self.lag.note(now, stall);
        let mut backlog = now - stall..now + stall.min(10 * STALL_BACKLOG_TIME) + STALL_BACKLOG_TIME;
        if let Some(open) =
            self.backlog.take().filter(|open| now < open.end && now - open.start < 60 * STALL_BACKLOG_TIME)
        {
            backlog = open.start.min(backlog.start)..open.end.max(backlog.end);
        }
        self.backlog = Some(backlog);
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty()
    }

    pub fn deadline(&self) -> Time {
        self.pacer.deadline()
    }

    pub fn set_local_reader(&mut self, exists: bool, out: &mut Outbox) {
        self.has_local_reader = exists;
        out.request_upkeep();
    }

    /// What the readers and the sources here need of the frames of `app`.
    pub fn subscription(&self, app: AppId) -> Subscription {
        if self.has_local_reader || self.watchers.values().any(|&watched| watched == app) {
            Subscription::Frames
        } else if self.rosters.get(&app).is_some_and(|roster| !roster.result_links.is_empty()) {
            Subscription::Results
        } else {
            Subscription::Nothing
        }
    }

    /// Passes the results in a frame of `app` on to its sources.
    pub fn on_results(&mut self, now: Time, app: &ServedApp, frame: &Frame) {
        if let Some(Roster { result_links, results, .. }) = self.rosters.get_mut(&app.id())
            && !result_links.is_empty()
        {
            results.absorb(app.host_link.app(), frame);
            if !self.pacer.is_stale(Part::Result, result_links) && results.begin_round(now) {
                self.pacer.mark(now, Part::Result, result_links.iter().copied());
            }
        }
    }

    /// Passes a frame of `app` on to observers, and to this node's own readers.
    pub fn send_to_readers(&self, now: Time, apps: &ServedApps, app: &ServedApp, frame: Arc<Frame>, out: &mut Outbox) {
        let watchers = self.watchers.iter().filter(|&(_, &watched)| watched == app.id()).map(|(&link, _)| link);
        out.send_all(watchers, &Message::Frame(frame.clone()));
        if self.has_local_reader {
            out.push(Output::Relayed(frame, apps.origin(now, app)));
        }
    }

    /// Sends the heartbeats that are due, and returns the links to close.
    pub fn keep_alive(&mut self, now: Time, out: &mut Outbox) -> impl Iterator<Item = LinkId> {
        self.sessions.values_mut().filter_map(move |session| (!session.keep_alive(now, out)).then_some(session.link))
    }

    pub fn sweep(&mut self, now: Time) {
        self.throttle.sweep(now, |link| self.sessions.contains_key(&link));
    }

    pub fn close_all(&self, out: &mut Outbox) {
        out.outputs.extend(self.sessions.keys().copied().map(Output::Close));
    }

    /// Sessions that are in no app.
    pub fn idle(&self, members: &Members) -> usize {
        self.sessions.len().saturating_sub(members.own().clients as usize)
    }

    /// Does what a client asks, or tells it why not.
    fn on_request(&mut self, cx: &mut Context<'_>, link: LinkId, request: Request) {
        let seq = request.seq();
        let result = match request {
            Request::Join(join) => self.on_join(cx, link, *join),
            Request::Look(look) => self.on_look(cx, link, *look),
            input => self.on_input(cx, link, input).map_err(|refusal| refusal.numbered(seq)),
        };
        if let Err(refusal) = result {
            self.reply(cx, link, Reply::Error(refusal));
        }
    }

    /// The session's source counts until its presence runs out: it may have another link, or be back in a moment.
    fn remove_from_app(&mut self, cx: &mut Context<'_>, link: LinkId) -> Option<Participant> {
        let participant = self.sessions.get_mut(&link)?.participant.take()?;
        if let Some(roster) = self.rosters.get_mut(&participant.app) {
            roster.links.remove(&link);
            roster.by_source.remove(&(participant.source, link));
            roster.primary_links.remove(&link);
            roster.result_links.remove(&link);
        }
        self.pacer.forget(link);
        self.advertise_count(cx);
        Some(participant)
    }

    fn advertise_count(&self, cx: &mut Context<'_>) {
        cx.members.own_mut().clients = self.rosters.values().map(|roster| roster.links.len() as u32).sum();
    }

    fn participant(&self, link: LinkId) -> Option<&Participant> {
        self.sessions.get(&link)?.participant.as_ref()
    }

    fn ip(&self, link: LinkId) -> IpAddr {
        self.sessions.get(&link).map_or(IpAddr::from([0; 4]), |session| session.ip)
    }

    fn reply(&mut self, cx: &mut Context<'_>, link: LinkId, reply: Reply) {
        if let Some(session) = self.sessions.get_mut(&link) {
            session.reply(cx.now, reply, cx.out);
        }
    }
}

/// How long a source of `app` may now be silent and stay in the population.
fn presence(app: &ServedApp) -> Duration {
    app.parent.period().stretched(millis(app.host_link.app().spec().presence_ms))
}
