//! One participant: joins an app, sends its input, and reports the answers.

use std::cmp::Reverse;
use std::time::Duration;

use litemap::LiteMap;
use rand::{RngExt, SeedableRng};
use sage_aggregation::{Datum, Named, Time, plain_line, quoted};
use smallvec::SmallVec;

use super::ClientConfig;
use super::connections::ConnectionEvent;
use super::inputs::{Inputs, Recipients};
use super::parents::Parents;
use crate::app::Cue;
use crate::identity::LinkId;
use crate::machine::{Input, Machine, Outbox, Output, UserInput};
use crate::source_protocol::{ErrorCode, Join, Joined, Refusal, Reply, Request};
use crate::wire::Message;
use crate::{Rng, millis};

/// How long a source that is finishing waits for an answer that does not come.
const LAST_WAIT: Duration = Duration::from_secs(10);

/// How a [`Source`] starts.
#[derive(Clone)]
#[non_exhaustive]
pub struct SourceConfig {
    /// How the source finds its app.
    pub client: ClientConfig,
    /// The source's secret name for itself.
    pub id: String,
    /// The group that the source wants.
    pub group: Option<String>,
    /// The app's join code.
    pub code: Option<String>,
    /// Whether the source asks for its group's results, as a phone does.
    pub results: bool,
}

impl SourceConfig {
    /// A source that takes the group that it is given.
    pub fn new(client: ClientConfig, id: String) -> Self {
        Self { client, id, group: None, code: None, results: false }
    }
}

/// The state machine of a native source.
///
/// It holds and renews values, repeats presses and ballots until they are answered, keeps two links
/// where the app is replicated, and moves when its server fails or is crowded.
pub struct Source {
    parents: Parents,
    inputs: Inputs,
    terms: Option<Joined>,
    /// What each parent last said.
    offered: LiteMap<LinkId, Box<Joined>>,
    /// The ballots that the host holds, as each parent last said and as the user has been told.
    held: LiteMap<LinkId, Named<Datum>>,
    shown: Named<Datum>,
    /// The cue that the user was last told of.
    cue: Option<Box<Cue>>,
    /// The parent that presses and ballots go to.
    primary: Option<LinkId>,
    /// Whether any parent works; unknown before the first does.
    connected: Option<bool>,
    /// Set once the source is finishing: when it gives up unless something is answered first.
    give_up_at: Option<Time>,
    /// The parents that have accepted the source, best first.
    joined: SmallVec<[JoinedParent; 2]>,
    /// Until this time, and until something happens, the parents are as they were.
    next_review: Time,
    /// Whether the last review found nothing to do.
    settled: bool,
    deadline: Time,
    out: Outbox,
}

#[derive(Clone, Copy)]
struct JoinedParent {
    link: LinkId,
    /// How much longer than the source's period the parent's is.
    slower: Duration,
    /// When the parent was last sent the values.
    renewed: Time,
}

impl Source {
    /// A source that has yet to find a server.
    pub fn new(now: Time, config: SourceConfig) -> Self {
        let SourceConfig { client, id, group, code, results } = config;
        let join = Join {
            id,
            group,
            code,
            results,
            quiet: true,
            rounds: true,
            scenes: true,
            run: format!("{:x}", client.seed),
            ..Join::default()
        };
        Self {
            inputs: Inputs::new(Rng::seed_from_u64(client.seed.rotate_left(32)).random()),
            parents: Parents::new(now, client, join),
            terms: None,
            offered: LiteMap::new(),
            held: LiteMap::new(),
            shown: Named::default(),
            cue: None,
            primary: None,
            connected: None,
            give_up_at: None,
            joined: SmallVec::new(),
            next_review: now,
            settled: false,
            deadline: now,
            out: Outbox::default(),
        }
    }

    /// Whether the source can take [`Input::User`] now: it has joined, and is not behind.
    pub fn is_ready(&self) -> bool {
        self.terms.is_some() && self.inputs.has_room()
    }

    /// Takes the input at once. The wake that follows sends it, so that inputs of one instant share a message.
    fn on_user_input(&mut self, now: Time, input: &UserInput) -> Result<(), Refusal> {
        self.deadline = now;
        match input {
            UserInput::Act { action, value, number } => self.inputs.act(now, action, value.clone(), *number),
            UserInput::Nickname { nickname, number } => self.inputs.set_nickname(now, nickname, *number),
        }
    }

    fn on_event(&mut self, now: Time, event: ConnectionEvent) -> Result<(), String> {
        match event {
            ConnectionEvent::Established(link) => self.parents.on_established(now, link, &mut self.out),
            ConnectionEvent::Lost(link, connection) => self.parents.on_dropped(now, link, connection.node),
            ConnectionEvent::Message(link, Message::Reply(reply)) => return self.on_reply(now, link, reply),
            ConnectionEvent::Message(..) => {}
        }
        Ok(())
    }

    fn on_reply(&mut self, now: Time, link: LinkId, reply: Reply) -> Result<(), String> {
        let outstanding = self.inputs.outstanding();
        match reply {
            Reply::Offer(offer) => self.parents.on_offer(now, link, *offer)?,
            Reply::Joined(terms) => self.accept(now, link, terms),
            Reply::Acked(numbers) => {
                let numbers: Vec<u64> = numbers.into_iter().filter_map(|seq| self.inputs.acked(seq)).collect();
                self.out.outputs.extend((!numbers.is_empty()).then_some(Output::Reply(Reply::Acked(numbers))));
            }
            Reply::Confirmed { action, value, seq: Some(seq) } => {
                let number = self.inputs.acked(seq);
                for ballots in self.held.get_mut(&link).into_iter().chain(number.map(|_| &mut self.shown)) {
                    match value {
                        Datum::Null => ballots.shift_remove(&action),
                        _ => ballots.insert(action.clone(), value.clone()),
                    };
                }
                self.out
                    .outputs
                    .extend(number.map(|seq| Output::Reply(Reply::Confirmed { action, value, seq: Some(seq) })));
            }
            Reply::Ballots(ballots) => drop(self.held.insert(link, ballots)),
            Reply::Cue(cue) => self.show_cue(cue),
            Reply::Standing(_) => self.out.push(Output::Reply(reply)),
            Reply::Error(refusal @ Refusal { seq: Some(seq), .. }) => {
                // The source sends again what a parent has no room for, or gets after it has dropped the source.
                let is_final = !refusal.code.is_temporary() && self.parents.has_joined(link);
                if let Some(number) = is_final.then(|| self.inputs.acked(seq)).flatten() {
                    self.inputs.lost += usize::from(refusal.code != ErrorCode::Superseded);
                    self.out.push(Output::Reply(Reply::Error(refusal.numbered(Some(number)))));
                }
            }
            Reply::Error(refusal) => match refusal.code {
                // The app has been edited since the source was given that group.
                ErrorCode::UnknownGroup if self.terms.is_some() => {
                    self.parents.join.group = None;
                    self.parents.on_established(now, link, &mut self.out);
                }
                ErrorCode::UnknownGroup | ErrorCode::BadCode => return Err(plain_line(&refusal.message)),
                ErrorCode::Locked if self.terms.is_none() => return Err(plain_line(&refusal.message)),
                ErrorCode::Full | ErrorCode::UnknownApp | ErrorCode::Locked => {
                    let node = self.parents.connection(link).and_then(|connection| connection.node);
                    self.parents.on_dropped(now, link, node);
                }
                _ if self.terms.is_none() && refusal.code == ErrorCode::BadMessage => {
                    return Err(plain_line(&refusal.message));
                }
                _ => {}
            },
            _ => {}
        }
        if self.inputs.outstanding() < outstanding && self.give_up_at.is_some() {
            self.give_up_at = Some(now + LAST_WAIT);
        }
        Ok(())
    }

    fn accept(&mut self, now: Time, link: LinkId, terms: Box<Joined>) {
        if self.parents.on_joined(now, link, &terms) {
            self.inputs.repeat_values(now);
        }
        if !terms.cued && terms.live && !self.parents.is_spare(link) {
            self.show_cue(Box::default());
        }
        self.offered.insert(link, terms);
    }

    /// Tells the user of a cue, unless a new link or a better clock has only brought it again.
    fn show_cue(&mut self, mut cue: Box<Cue>) {
        cue.started_ms = None;
        let (shown, new) = (cue.without_timing(), Some(cue).filter(|cue| !cue.is_empty()));
        if std::mem::replace(&mut self.cue, new) != self.cue {
            self.out.push(Output::Reply(Reply::Cue(Box::new(shown))));
        }
    }

    /// Follows the parent with the shortest period. An overloaded parent is sent only some of the values.
    fn follow_terms(&mut self, now: Time) {
        self.offered.retain(|&link, _| self.parents.connection(link).is_some());
        // A parent that has lost the host may be behind the other.
        // On a full channel the source will keep only its primary, and longer terms are safe only where they were given.
        let is_congested = self.offered.values().any(|terms| terms.congested);
        let best = self.offered.iter().max_by_key(|&(&link, terms)| {
            let is_kept = is_congested && self.primary == Some(link);
            (self.parents.is_working(now, link), terms.epoch, is_kept, terms.scene_since, Reverse(terms.period_ms))
        });
        let Some((_, terms)) = best else { return };
        let is_same = |old: &Joined| {
            (old.epoch, &old.group, old.period_ms, &old.actions, &old.rounds, &old.closed)
                == (terms.epoch, &terms.group, terms.period_ms, &terms.actions, &terms.rounds, &terms.closed)
                && (old.links, old.presence_ms) == (terms.links, terms.presence_ms)
                && (&old.scene, old.scene_since, &old.correct) == (&terms.scene, terms.scene_since, &terms.correct)
        };
        if self.terms.as_ref().is_some_and(|old| is_same(old) || (terms.epoch < old.epoch && !terms.live)) {
            return;
        }
        let terms = Joined::clone(terms);
        let lost = self.inputs.lost;
        if self.terms.as_ref().is_some_and(|old| old.epoch != terms.epoch) {
            self.inputs.void_presses();
            self.inputs.repeat_requests();
        }
        if self.terms.as_ref().is_none_or(|old| old.group != terms.group) {
            self.out.info(format!("joined {} in group {}", quoted(&terms.app), quoted(&terms.group)));
        }
        let refusals = self.inputs.adopt(now, &terms);
        self.out.outputs.extend(refusals.into_iter().map(|refusal| Output::Reply(Reply::Error(refusal))));
        if let count @ 1.. = self.inputs.lost - lost {
            self.out.warn(format!(
                "the host has restarted, or changed its terms; {count} unanswered presses or ballots may not have counted"
            ));
        }
        self.parents.join.resume = true;
        (self.parents.join.group, self.parents.wanted) =
            (Some(terms.group.clone()), usize::from(terms.links).clamp(1, 2));
        self.out.push(Output::Reply(Reply::Joined(Box::new(terms.clone()))));
        self.terms = Some(terms);
    }

    /// Works towards the parents that the source should have, and notes which it has.
    fn review(&mut self, now: Time) {
        self.follow_terms(now);
        self.parents.maintain(now, &mut self.out);
        self.report_connection(now);
        let period_ms = self.terms.as_ref().map_or(0, |terms| terms.period_ms);
        let slower = |link| JoinedParent {
            link,
            slower: millis(self.offered.get(&link).map_or(0, |own| own.period_ms.saturating_sub(period_ms))),
            renewed: self.joined.iter().find(|old| old.link == link).map_or(Time::LONG_AGO, |old| old.renewed),
        };
        self.joined = self.parents.joined(now).into_iter().map(slower).collect();
        let is_prompt = |parent: &JoinedParent| parent.slower.is_zero() && self.parents.is_working(now, parent.link);
        self.inputs.set_two_parents(self.joined.len() == 2 && self.joined.iter().all(is_prompt));
        if let Some(&JoinedParent { link: best, .. }) = self.joined.first()
            && self.primary != Some(best)
            && !self.primary.is_some_and(|link| self.parents.is_working(now, link))
        {
            self.primary = Some(best);
            self.inputs.repeat_requests();
        }
        self.follow_primary();
        self.settled = self.parents.is_settled(now);
        self.next_review = if self.settled { self.parents.settled_until() } else { self.parents.deadline(now) };
    }

    /// Takes the epoch for presses from the primary, and tells the user if the host holds other ballots than they know of.
    fn follow_primary(&mut self) {
        self.held.retain(|&link, _| self.parents.has_joined(link));
        let Some(primary) = self.primary else { return };
        self.inputs.epoch = self.offered.get(&primary).map_or(self.inputs.epoch, |terms| terms.epoch);
        // A spare link is not told of ballots, and can become the primary while both are silent.
        let mut links = [primary].into_iter().chain(self.joined.iter().map(|parent| parent.link));
        let told = links.find(|&link| !self.parents.is_spare(link));
        if let Some(held) = told.and_then(|link| self.held.get(&link)).filter(|&held| *held != self.shown) {
            self.shown.clone_from(held);
            self.out.push(Output::Reply(Reply::Ballots(held.clone())));
        }
    }

    /// Sends what is due, and returns when more will be.
    fn send_due(&mut self, now: Time) -> Time {
        let Some(terms) = self.terms.as_ref().filter(|_| !self.joined.is_empty()) else { return Time::NEVER };
        let connections = &mut self.parents.connections;
        while let Some((recipients, request)) = self.inputs.next(now) {
            let next = self.joined.iter().min_by_key(|parent| parent.renewed).map(|parent| parent.link);
            let withdraws = request.withdraws();
            let takes = |parent: &&mut JoinedParent| match recipients {
                Recipients::Primary => Some(parent.link) == self.primary,
                Recipients::Next => Some(parent.link) == next,
                Recipients::All => now - parent.renewed >= parent.slower || now == parent.renewed || withdraws,
            };
            let mut links = self.joined.iter_mut().filter(takes).map(|parent| {
                if recipients != Recipients::Primary && (!withdraws || parent.slower.is_zero()) {
                    parent.renewed = now;
                }
                parent.link
            });
            // A source has two parents at most.
            let links = [links.next(), links.next()];
            connections.request(now, links.into_iter().flatten(), request, &mut self.out);
        }
        let (mut deadline, every) = (self.inputs.deadline(), millis(terms.presence_ms.max(10)) / 3);
        for &JoinedParent { link, .. } in &self.joined {
            let Some(mut spoke) = connections.links.get(&link).map(|connection| connection.spoke) else { continue };
            if now - spoke >= every {
                connections.request(now, [link], Request::Here, &mut self.out);
                spoke = now;
            }
            deadline = deadline.min(spoke + every);
        }
        deadline
    }

    fn report_connection(&mut self, now: Time) {
        let joined = self.parents.joined(now);
        let connected = joined.iter().any(|&link| self.parents.is_working(now, link));
        match (self.connected, connected) {
            (None, false) => return,
            (Some(true), false) => self.out.warn("lost the way to the host; looking for another".into()),
            (Some(false), true) => self.out.info("connected again".into()),
            _ => {}
        }
        self.connected = Some(connected);
    }

    /// How the source ends, if it is time.
    fn verdict(&self, now: Time) -> Option<Result<(), String>> {
        let give_up_at = self.give_up_at?;
        match self.inputs.outstanding() {
            0 => (now >= self.inputs.seen_by()).then(|| match self.inputs.lost {
                0 => Ok(()),
                count => Err(format!("{count} presses or ballots were refused, or never acknowledged")),
            }),
            count => (now >= give_up_at)
                .then(|| Err(format!("gave up: the host has not answered {count} presses or ballots"))),
        }
    }

    fn leave(&mut self, now: Time, verdict: Result<(), String>) {
        let leave = Request::Leave(Some(self.inputs.next_seq()));
        let established = self
            .parents
            .connections
            .links
            .iter()
            .filter(|(_, connection)| connection.established)
            .map(|(&link, _)| link);
        let established = Vec::from_iter(established);
        self.parents.connections.request(now, established, leave, &mut self.out);
        self.out.outputs.extend(self.parents.connections.links.keys().map(|&link| Output::Close(link)));
        self.out.push(Output::Done(verdict));
        self.deadline = Time::NEVER;
    }
}

impl Machine for Source {
    fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>) {
        match input {
            Input::UserIfReady(_) if !self.is_ready() => return out.push(Output::NotReady),
            Input::User(input) | Input::UserIfReady(input) => {
                return out.push(Output::Acted(self.on_user_input(now, input)));
            }
            Input::Finish => {
                self.give_up_at = Some(now + LAST_WAIT);
                self.deadline = now;
                self.next_review = now;
                return;
            }
            _ => {}
        }
        // Straight into the driver's buffer, which is in the cache however many sources it runs.
        std::mem::swap(out, &mut self.out.outputs);
        let event = self.parents.connections.handle(now, input, &mut self.out);
        let is_routine = now < self.next_review
            && matches!(
                (input, &event),
                (Input::Wake, _)
                    | (_, Some(ConnectionEvent::Message(_, Message::Heard(_) | Message::Reply(Reply::Result(_)))))
            );
        let event = event.or_else(|| (!is_routine).then(|| self.parents.connections.maintain(now, &mut self.out))?);
        let failure = event.and_then(|event| self.on_event(now, event).err());
        match failure.map(Err).or(matches!(input, Input::Stop).then_some(Ok(()))).or_else(|| self.verdict(now)) {
            Some(verdict) => self.leave(now, verdict),
            None => {
                if !is_routine {
                    self.review(now);
                } else if self.settled && !matches!(input, Input::Wake) {
                    self.next_review = self.parents.settled_until();
                }
                let finishing = self.give_up_at.map(|_| self.inputs.seen_by()).filter(|&at| at > now);
                self.deadline = self.send_due(now).min(self.next_review).min(finishing.unwrap_or(Time::NEVER));
            }
        }
        std::mem::swap(out, &mut self.out.outputs);
    }

    fn deadline(&self) -> Time {
        self.deadline
    }
}
