//! A server's sessions with its clients: its side of the source protocol.

mod admission;
mod cues;
mod groups;
mod holdings;
mod inputs;
mod join;
mod join_throttle;
mod offers;
mod results;
mod rollout;
mod session;
mod terms;
mod traffic;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, Keyed, SourceKey, Time};
use sage_qos::Rules;

use self::cues::CueRounds;
use self::join_throttle::JoinThrottle;
use self::offers::Ranking;
pub(crate) use self::offers::host_url;
use self::results::Results;
use self::rollout::{Pace, Rollout};
pub(crate) use self::session::Encoding;
use self::session::{Participant, Session};
use self::terms::Terms;
use self::traffic::Traffic;
use crate::air::DelayMeter;
use crate::app::App;
use crate::collections::RecentMap;
use crate::identity::LinkId;
use crate::limits;
use crate::machine::{Outbox, Output};
use crate::membership::Members;
use crate::serving::ServedApps;
use crate::source_protocol::{Act, ErrorCode, Refusal, Reply, Request, check_size};
use crate::timeouts::{PACE_INTERVAL, STALL_BACKLOG_TIME, SURPLUS_LINK_TIMEOUT};
use crate::wire::settings::AppTag;
use crate::wire::{self, Message};

#[derive(Default)]
pub(crate) struct Sessions {
    sessions: Keyed<LinkId, Session>,
    /// One for each app that is served.
    rosters: BTreeMap<Arc<str>, Roster>,
    throttle: JoinThrottle,
    /// The observers that want frames, and of which app.
    watchers: BTreeMap<LinkId, String>,
    /// Whether this node's own program wants frames.
    has_local_reader: bool,
    meter: DelayMeter,
    /// When paced messages were last sent, while there are more.
    paced_at: Option<Time>,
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
    /// The same links, by their source.
    by_source: BTreeSet<(SourceKey, LinkId)>,
    /// The link to the host, and the tag, on which the host has been told of these sources.
    introduced: Option<(LinkId, AppTag)>,
    /// The links that have yet to be sent what the host holds for them.
    holdings: Rollout,
    /// The links that want results.
    result_links: BTreeSet<LinkId>,
    results: Results,
    cues: CueRounds,
    terms: Terms,
    rollout: Rollout,
    traffic: Traffic,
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

    /// The pace of messages to all of the roster, on a full channel.
    fn full_pace(&self, members: &Members) -> Pace {
        Pace::Full { share: self.share_of_links(members) }
    }

    /// The roster's part of the source links to all servers.
    fn share_of_links(&self, members: &Members) -> f64 {
        let all: u64 = members.all().map(|(_, beacon)| u64::from(beacon.clients)).sum();
        self.links.len() as f64 / all.max(1) as f64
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

    pub fn on_message(&mut self, cx: &mut Context<'_>, link: LinkId, bytes: &[u8]) -> Received {
        let Some(session) = self.sessions.get_mut(&link) else { return Received::NotAClient };
        self.heard = Some(cx.now);
        let unreadable = |cause: String| Refusal::new(ErrorCode::BadMessage, cause);
        let since =
            self.backlog.as_ref().filter(|backlog| cx.now < backlog.end).map_or(cx.now, |backlog| backlog.start);
        let mut request = match (session.is_within_rate(since, cx.now, cx.out), session.encoding) {
            (false, _) => {
                session.refuse_as_too_fast(cx.now, bytes, cx.out);
                return Received::Handled;
            }
            (true, Encoding::Json) => Request::timed_from_json(bytes),
            (true, Encoding::Cbor) => match check_size(bytes).map(|()| wire::decode(bytes)) {
                Ok(Ok(Message::Request(request, sent_ms))) => Ok((request, Some(sent_ms))),
                Ok(Ok(Message::AskStatus)) => return Received::AsksStatus,
                Ok(Ok(Message::Watch(app))) => {
                    self.watchers.insert(link, app);
                    cx.out.request_upkeep();
                    return Received::Handled;
                }
                Ok(Ok(_)) => Err(unreadable("only servers may send that".into())),
                Ok(Err(error)) => Err(unreadable(error.to_string())),
                Err(refusal) => Err(refusal),
            },
        };
        // Only those who have been let in have a say in how full the channel is.
        let mut join_took = None;
        match (&mut request, session.participant.is_some()) {
            (Ok((request, Some(sent_ms))), true) => {
                let held_up = self.meter.sample(cx.now, &mut session.delay, *sent_ms);
                if let Request::Act(Act { occasion: Some(occasion), .. }) = request {
                    occasion.age_ms = occasion.age_ms.saturating_add(held_up);
                }
            }
            (Ok((Request::Look { .. }, Some(_))), false) => session.offered = Some(cx.now),
            (Ok((Request::Join(_), Some(sent_ms))), false) => {
                join_took = session.offered.take().map(|at| cx.now - at);
                session.delay = None;
                self.meter.sample(cx.now, &mut session.delay, *sent_ms);
            }
            _ => {}
        }
        self.on_request(cx, link, request.map(|(request, _)| request));
        if let Some(took) = join_took.filter(|_| self.participant(link).is_some()) {
            self.meter.sample_join(took);
        }
        Received::Handled
    }

    /// A message or a timer has waited this long for the server.
    pub fn note_lag(&mut self, now: Time, lag: Duration) {
        self.meter.note_lag(lag);
        if lag >= STALL_BACKLOG_TIME / 4 {
            self.note_backlog(now, lag);
        }
    }

    /// The server has not read its links for this long, so what now comes at once is no flood.
    pub fn note_backlog(&mut self, now: Time, stall: Duration) {
        let fresh = now - stall..now + stall.min(10 * STALL_BACKLOG_TIME) + STALL_BACKLOG_TIME;
        let open = self.backlog.take().filter(|open| now < open.end && now - open.start < 60 * STALL_BACKLOG_TIME);
        self.backlog = Some(open.map_or(fresh.clone(), |open| open.start.min(fresh.start)..open.end.max(fresh.end)));
    }

    /// How long the sources' messages are queueing on their way here.
    pub fn queue_delay(&self) -> Duration {
        self.meter.delay()
    }

    /// The longest that the sources' messages have lately queued.
    pub fn peak_queue_delay(&self, now: Time) -> Duration {
        self.meter.peak_delay(now)
    }

    pub fn deadline(&self) -> Time {
        self.paced_at.map_or(Time::NEVER, |at| at + PACE_INTERVAL)
    }

    /// Sends the next few terms, holdings, cues, results and heartbeats of a probe.
    pub fn send_paced(&mut self, cx: &mut Context<'_>) {
        let (now, delay, mut has_more) = (cx.now, self.meter.delay(), false);
        let elapsed = self.paced_at.map_or(PACE_INTERVAL, |at| (now - at).min(5 * PACE_INTERVAL));
        for app in cx.apps.iter() {
            let Some(roster) = self.rosters.get_mut(app.host_link.app().name()) else { continue };
            let due = roster.rollout.take_due(elapsed, delay);
            if !due.is_empty() {
                let ranking = Ranking::new(cx.members, &app.host_link);
                for link in due.into_iter().filter(|link| roster.links.contains(link)) {
                    if let Some(session) = self.sessions.get_mut(&link) {
                        roster.terms.send(now, session, app, cx.rules, &ranking, cx.out);
                    }
                }
            }
            has_more |= !roster.rollout.is_done();
            has_more |= roster.send_holdings((now, elapsed), delay, &app.host_link, &mut self.sessions, cx.out);
            has_more |=
                roster.send_cues((now, elapsed), delay, (&app.host_link, cx.members), &mut self.sessions, cx.out);
            has_more |= roster.results.send_due((now, elapsed), app, &mut self.sessions, cx.out);
            has_more |= roster.send_probe((now, elapsed), app, delay, &mut self.sessions, cx.out);
        }
        self.paced_at = has_more.then_some(now);
    }

    /// Has [`Sessions::send_paced`] run at once, unless it is running already.
    fn start_pacing(&mut self, now: Time) {
        self.paced_at.get_or_insert(now - PACE_INTERVAL);
    }

    pub fn set_local_reader(&mut self, exists: bool, out: &mut Outbox) {
        self.has_local_reader = exists;
        out.request_upkeep();
    }

    pub fn wants_frames(&self, app: &str) -> bool {
        self.has_local_reader
            || self.watchers.values().any(|watched| watched == app)
            || self.rosters.get(app).is_some_and(|roster| !roster.result_links.is_empty())
    }

    /// Passes a frame of `app` on to sources as results, to observers, and to this node's own readers.
    pub fn on_frame(&mut self, now: Time, app: &App, frame: Arc<Frame>, out: &mut Outbox) {
        if let Some(Roster { result_links, results, .. }) = self.rosters.get_mut(app.name())
            && !result_links.is_empty()
            && results.absorb(now, app, &frame)
        {
            results.start_round(result_links);
            self.start_pacing(now);
        }
        let watchers = self.watchers.iter().filter(|(_, app)| **app == frame.app).map(|(&link, _)| link);
        out.send_all(watchers, &Message::Frame(frame.clone()));
        out.outputs.extend(self.has_local_reader.then_some(Output::Seen(frame)));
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
    fn on_request(&mut self, cx: &mut Context<'_>, link: LinkId, request: Result<Request, Refusal>) {
        let result = request.and_then(|request| match (request.seq(), request) {
            (_, Request::Join(join)) => self.on_join(cx, link, *join),
            (_, Request::Look { app, placing }) => self.on_look(cx, link, app, placing),
            (seq, request) => self.on_input(cx, link, request).map_err(|refusal| refusal.numbered(seq)),
        });
        if let Err(refusal) = result {
            self.reply(cx, link, Reply::Error(refusal));
        }
    }

    /// The session's source stays present until that runs out: it may have another link, or be back in a moment.
    fn remove_from_app(&mut self, cx: &mut Context<'_>, link: LinkId) -> Option<Participant> {
        let participant = self.sessions.get_mut(&link)?.participant.take()?;
        if let Some(roster) = self.rosters.get_mut(&participant.app) {
            roster.links.remove(&link);
            roster.by_source.remove(&(participant.source, link));
            roster.result_links.remove(&link);
        }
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
