//! One participant, as a careful source.

use std::cmp::Reverse;
use std::time::Duration;

use litemap::LiteMap;
use sage_aggregation::{Datum, Time, plain_line, quoted};
use smallvec::SmallVec;

use super::VisitorConfig;
use super::contacts::News;
use super::inputs::{Audience, Inputs};
use super::parents::Parents;
use crate::outbox::Outbox;
use crate::wire::Message;
use crate::{ErrorCode, Input, Join, Joined, LinkId, Machine, Output, Refusal, Reply, Request, millis};

/// How long a source that is finishing waits for an answer that does not come.
const LAST_WAIT: Duration = Duration::from_secs(10);

/// How a [`Source`] starts.
#[derive(Clone)]
#[non_exhaustive]
pub struct SourceConfig {
    /// How it finds its app.
    pub visitor: VisitorConfig,
    /// Its secret name for itself.
    pub id: String,
    /// The group that it wants.
    pub group: Option<String>,
    /// The app's join code.
    pub code: Option<String>,
}

impl SourceConfig {
    /// A source that takes the group that it is given.
    pub fn new(visitor: VisitorConfig, id: String) -> Self {
        Self { visitor, id, group: None, code: None }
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
    /// When each overloaded parent was last sent each action's value.
    thinned: LiteMap<(LinkId, String), Time>,
    /// The parent that presses and ballots go to.
    carrier: Option<LinkId>,
    /// Whether any parent works; unknown before the first does.
    connected: Option<bool>,
    /// Set once the source is finishing: when it gives up unless something is answered first.
    give_up_at: Option<Time>,
    /// The parents that have joined, best first, and how much longer than the source's each one's period is.
    joined: SmallVec<[(LinkId, Duration); 2]>,
    /// Until then, and until there is news, the parents are as they were.
    next_review: Time,
    /// Whether the last review found nothing to do.
    content: bool,
    deadline: Time,
    out: Outbox,
}

impl Source {
    /// A source that has yet to find a server.
    pub fn new(now: Time, config: SourceConfig) -> Self {
        let SourceConfig { visitor, id, group, code } = config;
        let join = Join { id, group, code, run: format!("{:x}", visitor.seed), ..Join::default() };
        Self {
            parents: Parents::new(now, visitor, join),
            inputs: Inputs::new(),
            terms: None,
            offered: LiteMap::new(),
            thinned: LiteMap::new(),
            carrier: None,
            connected: None,
            give_up_at: None,
            joined: SmallVec::new(),
            next_review: now,
            content: false,
            deadline: now,
            out: Outbox::default(),
        }
    }

    /// Whether [`Source::act`] can take something now: the source has joined, and is not behind.
    pub fn is_ready(&self) -> bool {
        self.terms.is_some() && self.inputs.has_room()
    }

    /// Holds a value, casts a ballot or presses. [`Datum::Null`] withdraws; a plain press has no value.
    pub fn act(&mut self, now: Time, action: &str, value: Option<Datum>) -> Result<(), Refusal> {
        self.act_numbered(now, action, value, None)
    }

    /// The same, with a number of the caller's for replies to echo. The highest value wins.
    pub fn act_numbered(
        &mut self,
        now: Time,
        action: &str,
        value: Option<Datum>,
        number: Option<u64>,
    ) -> Result<(), Refusal> {
        self.deadline = now;
        self.inputs.act(now, action, value, number)
    }

    /// Leaves once everything is answered and the last values have been in a frame.
    /// [`Output::Done`] follows.
    pub fn finish(&mut self, now: Time) {
        (self.give_up_at, self.deadline, self.next_review) = (Some(now + LAST_WAIT), now, now);
    }

    fn hear(&mut self, now: Time, news: News) -> Result<(), String> {
        match news {
            News::Greeted(link) => self.parents.greeted(now, link, &mut self.out),
            News::Lost(link, contact) => self.parents.dropped(now, link, contact.node),
            News::Message(link, Message::Reply(reply)) => return self.hear_reply(now, link, reply),
            News::Message(..) => {}
        }
        Ok(())
    }

    fn hear_reply(&mut self, now: Time, link: LinkId, reply: Reply) -> Result<(), String> {
        let outstanding = self.inputs.outstanding();
        match reply {
            Reply::Offer(offer) => self.parents.offered(now, link, *offer)?,
            Reply::Joined(terms) => self.accept(now, link, terms),
            Reply::Acked(numbers) => {
                let numbers: Vec<u64> = numbers.into_iter().filter_map(|seq| self.inputs.acked(seq)).collect();
                self.out.outputs.extend((!numbers.is_empty()).then_some(Output::Reply(Reply::Acked(numbers))));
            }
            Reply::Confirmed { action, value, seq: Some(seq) } => {
                let confirmed = |seq| Output::Reply(Reply::Confirmed { action, value, seq: Some(seq) });
                self.out.outputs.extend(self.inputs.acked(seq).map(confirmed));
            }
            Reply::Error(refusal) => match refusal.code {
                // The app has been edited since the source was given that group.
                ErrorCode::UnknownGroup if self.terms.is_some() => {
                    self.parents.join.group = None;
                    self.parents.greeted(now, link, &mut self.out);
                }
                ErrorCode::UnknownGroup | ErrorCode::BadCode => return Err(plain_line(&refusal.message)),
                ErrorCode::Locked if self.terms.is_none() => return Err(plain_line(&refusal.message)),
                ErrorCode::Full | ErrorCode::UnknownApp | ErrorCode::Locked => {
                    let node = self.parents.contact(link).and_then(|contact| contact.node);
                    self.parents.dropped(now, link, node);
                }
                _ if self.terms.is_none() && refusal.code == ErrorCode::BadMessage => {
                    return Err(plain_line(&refusal.message));
                }
                // The source sends again by itself, or has sent to a parent that has just dropped it.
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
        if self.parents.accepted(now, link, terms.live, terms.servers.len()) {
            self.inputs.repeat_values();
        }
        self.offered.insert(link, terms);
    }

    /// Follows the parent with the shortest period. An overloaded one is sent only some of the values.
    fn follow_terms(&mut self, now: Time) {
        self.offered.retain(|&link, _| self.parents.contact(link).is_some());
        self.thinned.retain(|(link, _), _| self.offered.contains_key(link));
        // A parent that has lost the host may be behind the other.
        let best = self
            .offered
            .iter()
            .max_by_key(|&(&link, terms)| (self.parents.is_working(now, link), terms.epoch, Reverse(terms.period_ms)));
        let Some((_, terms)) = best else { return };
        let is_same = |old: &Joined| {
            (old.epoch, &old.group, old.period_ms, &old.actions, &old.rounds, &old.closed)
                == (terms.epoch, &terms.group, terms.period_ms, &terms.actions, &terms.rounds, &terms.closed)
        };
        if self.terms.as_ref().is_some_and(|old| is_same(old) || (terms.epoch < old.epoch && !terms.live)) {
            return;
        }
        let terms = Joined::clone(terms);
        let lost = self.inputs.lost;
        if self.terms.as_ref().is_some_and(|old| old.epoch != terms.epoch) {
            self.inputs.void_presses();
            self.inputs.repeat_errands();
        }
        if self.terms.as_ref().is_none_or(|old| old.group != terms.group) {
            self.out.tell(format!("joined {} in group {}", quoted(&terms.app), quoted(&terms.group)));
        }
        let round = |terms: &Joined, action: &str| terms.rounds.get(action).copied();
        if let Some(old) = &self.terms {
            self.inputs.void_ballots(|action| {
                round(old, action).zip(round(&terms, action)).is_some_and(|(old, new)| old != new)
            });
        }
        self.inputs.adopt(&terms);
        if let count @ 1.. = self.inputs.lost - lost {
            self.out.warn(format!(
                "the host has started afresh, or changed its terms; {count} unanswered presses or ballots may not have counted"
            ));
        }
        self.parents.join.resume = true;
        (self.parents.join.group, self.parents.wanted) =
            (Some(terms.group.clone()), usize::from(terms.links).clamp(1, 2));
        self.out.push(Output::Reply(Reply::Joined(Box::new(terms.clone()))));
        self.terms = Some(terms);
    }

    /// Works towards the parents that it should have, and notes which it has.
    fn review(&mut self, now: Time) {
        self.follow_terms(now);
        self.parents.tend(now, &mut self.out);
        self.report_connection(now);
        let period_ms = self.terms.as_ref().map_or(0, |terms| terms.period_ms);
        let slower =
            |link| (link, millis(self.offered.get(&link).map_or(0, |own| own.period_ms.saturating_sub(period_ms))));
        self.joined.clear();
        self.joined.extend(self.parents.joined(now).into_iter().map(slower));
        if let Some(&(best, _)) = self.joined.first()
            && self.carrier != Some(best)
            && !self.carrier.is_some_and(|link| self.parents.is_working(now, link))
        {
            self.carrier = Some(best);
            self.inputs.repeat_errands();
        }
        self.content = self.parents.is_content(now);
        self.next_review = if self.content { self.parents.rest_until() } else { self.parents.deadline(now) };
    }

    /// Sends what is due, and returns when more will be.
    fn speak(&mut self, now: Time) -> Time {
        let Some(terms) = self.terms.as_ref().filter(|_| !self.joined.is_empty()) else { return Time::NEVER };
        let (contacts, joined) = (&mut self.parents.contacts, || self.joined.iter().copied());
        while let Some((audience, request)) = self.inputs.next(now) {
            let is_for = |&(link, slower): &(LinkId, Duration)| match (&audience, &request) {
                (Audience::One, _) => Some(link) == self.carrier,
                (_, Request::Act(action, Some(value), _)) if !slower.is_zero() && !value.is_null() => {
                    let last = self.thinned.entry((link, action.clone())).or_insert(Time::LONG_AGO);
                    (now - *last >= slower).then(|| *last = now).is_some()
                }
                _ => true,
            };
            let mut links = joined().filter(is_for).map(|(link, _)| link);
            // A source has two parents at most.
            let links = [links.next(), links.next()];
            contacts.send_all(now, links.into_iter().flatten(), &Message::Request(request), &mut self.out);
        }
        let (mut deadline, every) = (self.inputs.deadline(), millis(terms.presence_ms.max(10)) / 3);
        for (link, _) in joined() {
            let Some(mut spoke) = contacts.links.get(&link).map(|contact| contact.spoke) else { continue };
            if now - spoke >= every {
                contacts.send(now, link, Message::Request(Request::Here), &mut self.out);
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
            (Some(false), true) => self.out.tell("connected again".into()),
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
                count => Err(format!("{count} presses or ballots were never acknowledged")),
            }),
            count => (now >= give_up_at)
                .then(|| Err(format!("gave up: the host has not answered {count} presses or ballots"))),
        }
    }

    fn leave(&mut self, verdict: Result<(), String>) {
        let leave = Message::Request(Request::Leave(Some(self.inputs.next_seq())));
        let greeted = self.parents.contacts.links.iter().filter(|(_, contact)| contact.greeted).map(|(&link, _)| link);
        self.out.send_all(greeted, &leave);
        self.out.outputs.extend(self.parents.contacts.links.keys().map(|&link| Output::Close(link)));
        self.out.push(Output::Done(verdict));
        self.deadline = Time::NEVER;
    }
}

impl Machine for Source {
    fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>) {
        // Straight into the driver's buffer, which is in the cache however many sources it runs.
        std::mem::swap(out, &mut self.out.outputs);
        let news = self.parents.contacts.handle(now, input, &mut self.out);
        let is_routine = now < self.next_review
            && matches!((input, &news), (Input::Wake, _) | (_, Some(News::Message(_, Message::Heard(_)))));
        let news = news.or_else(|| (!is_routine).then(|| self.parents.contacts.tend(now, &mut self.out))?);
        let failure = news.and_then(|news| self.hear(now, news).err());
        match failure.map(Err).or(matches!(input, Input::Stop).then_some(Ok(()))).or_else(|| self.verdict(now)) {
            Some(verdict) => self.leave(verdict),
            None => {
                if !is_routine {
                    self.review(now);
                } else if self.content && !matches!(input, Input::Wake) {
                    self.next_review = self.parents.rest_until();
                }
                let finishing = self.give_up_at.map(|_| self.inputs.seen_by()).filter(|&at| at > now);
                self.deadline = self.speak(now).min(self.next_review).min(finishing.unwrap_or(Time::NEVER));
            }
        }
        std::mem::swap(out, &mut self.out.outputs);
    }

    fn deadline(&self) -> Time {
        self.deadline
    }
}
