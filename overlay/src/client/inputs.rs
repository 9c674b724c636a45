//! What a source holds, presses and votes, and when each is sent.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use sage_aggregation::{Action, Datum, Gate, Kind, Time, listed, position_of_text, quoted, renewal_interval};
use smallvec::SmallVec;

use crate::air::CongestionController;
use crate::collections::TokenBucket;
use crate::source_protocol::{
    Act, ErrorCode, Joined, Occasion, Pace, Refusal, Request, Values, read_nickname, read_value,
};
use crate::timeouts::SOURCE_RESEND;
use crate::{limits, millis};

/// Presses and ballots that may wait to be sent. As many again may wait for an answer.
const QUEUE: usize = 256;
/// Messages a second: a little under the server's limit, which leaves room for joins and for bunching on the way.
const RATE: u32 = limits::SOURCE_RATE * 4 / 5;
/// Bytes of names and choices in one message. Numbers and framing take less than as much again.
const MESSAGE_TEXT: usize = limits::SOURCE_MESSAGE_BYTES / 4;

pub(super) struct Inputs {
    period: Duration,
    /// Whether the source has two parents that can take its renewals in turn.
    has_two_parents: bool,
    /// The link's pace now.
    link_pace: Pace,
    /// The hold with which the values were last sent. They must be renewed within that, however the pace has grown.
    sent_hold: Duration,
    /// The share of that hold by which the next renewal is timed.
    renewal_share: f64,
    controls: Vec<Control>,
    /// The ballots that take no votes.
    closed: Vec<String>,
    rounds: BTreeMap<String, u64>,
    has_scenes: bool,
    /// The epoch in the terms of the parent that presses go to.
    pub epoch: u64,
    queued: VecDeque<Unanswered>,
    /// Presses and ballots that the host has not answered, by `seq`.
    unanswered: BTreeMap<u64, Unanswered>,
    nickname: Option<UnansweredNickname>,
    seq: u64,
    pace: TokenBucket,
    /// When a held value last changed.
    changed_at: Time,
    /// Presses and ballots that were given up on.
    pub lost: usize,
}

struct Control {
    action: Action,
    gate: Gate,
    /// When the gate is next due. It is asked at every wake, and changes far less often.
    due: Time,
    /// The highest number that the user has given to a value. A value with a lower number is out of date.
    highest_number: Option<u64>,
}

/// A press or a ballot.
struct Unanswered {
    action: String,
    value: Option<Datum>,
    /// The round that the person saw, if this is a ballot. It is 0 if the terms named none.
    round: Option<u64>,
    /// The epoch in which the request was first sent.
    epoch: Option<u64>,
    acted_at: Time,
    /// The user's own number for the request.
    number: Option<u64>,
    due: Time,
}

struct UnansweredNickname {
    text: String,
    seq: u64,
    number: Option<u64>,
    due: Time,
}

#[derive(PartialEq, Eq)]
pub(super) enum Recipients {
    /// Changes go to every parent.
    All,
    /// A renewal goes to the parent that has waited longest for one.
    Next,
    /// Presses and ballots go to the parent that answers for them.
    Primary,
}

/// What decides how often a value is sent.
#[derive(Clone, Copy)]
struct Cadence {
    period: Duration,
    hold: Duration,
    has_two_parents: bool,
}

impl Control {
    /// The time between renewals, and whether two parents get them in turn.
    fn renewal(&self, Cadence { period, hold, has_two_parents }: Cadence) -> (Duration, bool) {
        let ttl = self.action.ttl().max(hold);
        let alone = renewal_interval(ttl, period, false);
        let in_turn = renewal_interval(ttl, period, has_two_parents);
        if in_turn > alone { (in_turn / 2, true) } else { (alone, false) }
    }
}

impl Unanswered {
    fn kind(&self) -> Kind {
        if self.round.is_some() { Kind::Ballot } else { Kind::Discrete }
    }

    /// Why new `terms`, whose actions are `controls`, no longer allow the request.
    fn refusal(&self, terms: &Joined, controls: &[Control]) -> Option<Refusal> {
        let name = &self.action;
        let value = self.value.clone().unwrap_or_default();
        let mut named = controls.iter().map(|control| &control.action).filter(|action| action.name() == name);
        if terms.scene.is_some() && named.clone().next().is_none() {
            // Only the host knows whether what has been sent was in time.
            self.epoch.is_none().then(|| Refusal::other_scene(name))
        } else if !named.any(|action| action.kind() == self.kind() && action.read(&value).is_ok()) {
            Some(Refusal::new(ErrorCode::UnknownAction, format!("an edit has changed {}", quoted(name))))
        } else if self.round.zip(terms.rounds.get(name)).is_some_and(|(seen, &round)| seen != 0 && seen != round) {
            Some(Refusal::reset(name))
        } else {
            terms.closed.contains(name).then(|| Refusal::closed(name))
        }
    }
}

impl Inputs {
    pub fn new() -> Self {
        Self {
            period: Duration::ZERO,
            has_two_parents: false,
            link_pace: Pace::default(),
            sent_hold: Duration::ZERO,
            renewal_share: 1.0,
            controls: Vec::new(),
            closed: Vec::new(),
            rounds: BTreeMap::new(),
            has_scenes: false,
            epoch: 0,
            queued: VecDeque::new(),
            unanswered: BTreeMap::new(),
            nickname: None,
            seq: 0,
            pace: TokenBucket::new(Duration::from_secs(1) / RATE, RATE / 4),
            changed_at: Time::LONG_AGO,
            lost: 0,
        }
    }

    /// Takes on new terms, and keeps the input that they still allow. Returns the answers for what they do not.
    ///
    /// Held values are due at once. If the terms are only of a `new_stage` of the show, a slowed link spares the channel that.
    pub fn adopt(&mut self, now: Time, terms: &Joined, new_stage: bool) -> Vec<Refusal> {
        self.period = millis(terms.period_ms);
        self.rounds.clone_from(&terms.rounds);
        self.closed.clone_from(&terms.closed);
        self.has_scenes = terms.scene.is_some();
        let old = std::mem::take(&mut self.controls);
        for spec in terms.actions.iter().take(limits::CURRENT_ACTIONS) {
            let Ok(action) = Action::new(spec.clone()) else { continue };
            let old = old.iter().find(|old| old.action.name() == action.name() && action.kind() == Kind::Continuous);
            let held = old.and_then(|old| action.read(&old.action.write(old.gate.held()?)).ok()?);
            let gate = match old {
                Some(old) if new_stage && self.link_pace.is_slowed() && old.action == action => old.gate.clone(),
                Some(old) => old.gate.repeating(now, old.action.ttl().max(self.sent_hold), held),
                None => Gate::default(),
            };
            self.controls.push(Control { due: Time::NEVER, action, gate, highest_number: None });
        }
        self.controls.shrink_to_fit();
        self.plan();
        let mut refusals = Vec::new();
        let mut is_kept = |request: &Unanswered, seq: Option<u64>| {
            let Some(refusal) = request.refusal(terms, &self.controls) else { return true };
            refusals.push(refusal.numbered(request.number.or(seq)));
            false
        };
        self.unanswered.retain(|&seq, request| is_kept(request, Some(seq)));
        self.queued.retain(|request| is_kept(request, None));
        self.lost += refusals.len();
        refusals
    }

    pub fn act(&mut self, now: Time, name: &str, datum: Option<Datum>, number: Option<u64>) -> Result<(), Refusal> {
        let names = self.controls.iter().map(|control| control.action.name());
        let Some(index) = position_of_text(names.clone(), name) else {
            if self.has_scenes {
                return Err(Refusal::other_scene(name));
            }
            let known = listed(names);
            let message = format!("there is no action {}; there is: {known}", quoted(name));
            return Err(Refusal::new(ErrorCode::UnknownAction, message));
        };
        let control = &mut self.controls[index];
        let value = read_value(&control.action, datum.as_ref())?;
        let kind = control.action.kind();
        if kind != Kind::Discrete && number.is_some() {
            if number < control.highest_number {
                return Ok(());
            }
            control.highest_number = number;
        }
        if kind == Kind::Continuous {
            control.gate.hold(value);
            self.changed_at = now;
            self.plan();
            return Ok(());
        }
        let action = control.action.name().to_owned();
        if self.closed.contains(&action) {
            return Err(Refusal::closed(name));
        } else if !self.has_room() {
            return Err(Refusal::new(ErrorCode::TooFast, "too many presses are waiting to be sent"));
        }
        let round = (kind == Kind::Ballot).then(|| self.rounds.get(&action).copied().unwrap_or(0));
        let request = Unanswered { action, value: datum, round, epoch: None, acted_at: now, number, due: now };
        self.queued.push_back(request);
        Ok(())
    }

    pub fn set_nickname(&mut self, now: Time, text: &str, number: Option<u64>) -> Result<(), Refusal> {
        let text = read_nickname(text)?;
        self.nickname = Some(UnansweredNickname { text, seq: self.next_seq(), number, due: now });
        Ok(())
    }

    pub fn has_room(&self) -> bool {
        self.queued.len() < QUEUE
    }

    /// Takes a request off those to repeat. Returns the number to tell the user, if it was still unanswered.
    pub fn on_answered(&mut self, seq: u64) -> Option<u64> {
        let number = match self.nickname.take_if(|nickname| nickname.seq == seq) {
            Some(nickname) => nickname.number,
            None => self.unanswered.remove(&seq)?.number,
        };
        number.or(Some(seq))
    }

    /// Gives up on the unanswered presses, which the host may have counted in its last run, and repeats the ballots.
    pub fn on_host_restart(&mut self) {
        self.lost += self.unanswered.extract_if(.., |_, request| request.kind() == Kind::Discrete).count();
        self.repeat_requests();
    }

    /// Makes the held values due, for a parent that has yet to hear them.
    pub fn repeat_values(&mut self, now: Time) {
        for control in &mut self.controls {
            control.gate = control.gate.repeating(now, control.action.ttl().max(self.sent_hold), control.gate.held());
        }
        self.plan();
    }

    /// Makes the unanswered presses and ballots due, as when the parent that was to answer is gone.
    pub fn repeat_requests(&mut self) {
        for request in self.unanswered.values_mut() {
            request.due = Time::LONG_AGO;
        }
    }

    pub fn set_two_parents(&mut self, has_two: bool) {
        if self.has_two_parents != has_two {
            self.has_two_parents = has_two;
            self.plan();
        }
    }

    pub fn follow_pace(&mut self, pace: Pace) {
        if self.link_pace != pace {
            self.link_pace = pace;
            self.plan();
        }
    }

    pub fn sent_hold(&self) -> Duration {
        self.sent_hold
    }

    pub fn deadline(&self) -> Time {
        let values = self.controls.iter().map(|control| control.due);
        let requests = self.unanswered.values().map(|request| request.due);
        let queued = (!self.queued.is_empty() && self.unanswered.len() < QUEUE).then_some(Time::LONG_AGO);
        let nickname = self.nickname.as_ref().map(|nickname| nickname.due);
        values.chain(requests).chain(queued).chain(nickname).min().unwrap_or(Time::NEVER).max(self.pace.next())
    }

    /// The next message that is due.
    pub fn next(&mut self, now: Time, controller: &mut CongestionController) -> Option<(Recipients, Request)> {
        if self.deadline() > now || !self.pace.take(now) {
            return None;
        }
        if let Some(UnansweredNickname { text, seq, due, .. }) = &mut self.nickname
            && *due <= now
        {
            *due = now + SOURCE_RESEND;
            return Some((Recipients::Primary, Request::Nickname { nickname: text.clone(), seq: Some(*seq) }));
        }
        // When the pace cannot carry everything, values and requests take turns.
        if self.seq.is_multiple_of(2) {
            self.next_values(now, controller).or_else(|| self.next_request(now))
        } else {
            self.next_request(now).or_else(|| self.next_values(now, controller))
        }
    }

    pub fn next_seq(&mut self) -> u64 {
        self.seq += 1;
        self.seq
    }

    /// Presses and ballots that the host has yet to answer.
    pub fn outstanding(&self) -> usize {
        self.queued.len() + self.unanswered.len() + usize::from(self.nickname.is_some())
    }

    /// When the last change of a value will have been in a frame: one period to be sent, one to be folded.
    pub fn seen_by(&self) -> Time {
        self.changed_at + (self.period * 2).min(Duration::from_secs(2)) + Duration::from_millis(100)
    }

    /// Works out when each value is next due.
    fn plan(&mut self) {
        let cadence = self.cadence();
        for control in &mut self.controls {
            let (renewal, _) = control.renewal(cadence);
            control.due = control.gate.due(&control.action, cadence.period, renewal);
        }
    }

    fn cadence(&self) -> Cadence {
        Cadence {
            period: self.period.max(millis(self.link_pace.period_ms)),
            hold: self.sent_hold.min(self.link_pace.hold()).mul_f64(self.renewal_share),
            has_two_parents: self.has_two_parents,
        }
    }

    /// If any value is due, one message takes them all, or as many as fit.
    fn next_values(&mut self, now: Time, controller: &mut CongestionController) -> Option<(Recipients, Request)> {
        let cadence = self.cadence();
        let held = self.controls.iter_mut().filter(|control| control.gate.has_value_to_send());
        let mut held = SmallVec::<[_; 4]>::from_iter(held);
        held.sort_by_key(|control| control.due);
        if held.first()?.due > now {
            return None;
        }
        let count = held.len();
        let mut values = SmallVec::<[_; 1]>::new();
        let mut bytes = 0;
        let mut has_change = false;
        // Each parent must hear of a new hold with the values that it is for.
        let mut recipients = if self.sent_hold == self.link_pace.hold() { Recipients::Next } else { Recipients::All };
        for control in held {
            if bytes >= MESSAGE_TEXT {
                recipients = Recipients::All;
                continue;
            }
            let (_, is_in_turn) = control.renewal(cadence);
            let Control { action, gate, .. } = control;
            has_change |= gate.is_news(action);
            if !is_in_turn || gate.is_news(action) {
                recipients = Recipients::All;
            }
            let value = gate.send(now, action).map(|value| action.write(value)).unwrap_or_default();
            bytes += action.name().len() + value.as_str().map_or(0, str::len);
            values.push((action.name().to_owned(), value));
        }
        if has_change {
            controller.on_change();
        }
        // Values that did not fit must still be renewed within their own hold.
        let is_whole = values.len() == count;
        self.sent_hold = if is_whole { self.link_pace.hold() } else { self.sent_hold.min(self.link_pace.hold()) };
        self.renewal_share = controller.renewal_share();
        self.plan();
        let seq = Some(self.next_seq());
        let request = match values.into_inner() {
            Ok([(action, value)]) => Request::Act(Act { action, value: Some(value), seq, occasion: None }),
            Err(values) => Request::Values(Values { values: values.into_vec(), seq }),
        };
        Some((recipients, request))
    }

    fn next_request(&mut self, now: Time) -> Option<(Recipients, Request)> {
        if self.unanswered.len() < QUEUE && self.unanswered.values().all(|request| request.due > now) {
            let mut request = self.queued.pop_front()?;
            if request.kind() == Kind::Ballot {
                self.unanswered.retain(|_, earlier| earlier.action != request.action);
            }
            request.epoch = Some(self.epoch);
            let seq = self.next_seq();
            self.unanswered.insert(seq, request);
        }
        let (&seq, request) = self.unanswered.iter_mut().find(|(_, request)| request.due <= now)?;
        request.due = now + SOURCE_RESEND;
        let occasion = Some(match request.kind() {
            Kind::Ballot => Occasion { round: request.round, epoch: None, age_ms: now.millis_since(request.acted_at) },
            _ => Occasion { round: None, epoch: request.epoch, age_ms: 0 },
        });
        let act = Act { action: request.action.clone(), value: request.value.clone(), seq: Some(seq), occasion };
        Some((Recipients::Primary, Request::Act(act)))
    }
}
