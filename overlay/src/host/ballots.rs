//! Ballots: held by the host, and confirmed only once they are on its disk.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sage_aggregation::{Action, Kind, Mark, SourceKey, Stamp, Summary, Time, Value};

use crate::id::{ActionId, hash};
use crate::outbox::Outbox;
use crate::wire::settings::AppTag;
use crate::wire::{Message, Receipt};
use crate::{App, Ballot, Ledger, LinkId, NodeId, Output, Record, limits, millis};

impl Ballot {
    /// Whether the app still has the ballot's group, action and value.
    pub fn fits(&self, app: &App) -> bool {
        self.cast_in(app).is_some()
    }

    fn cast_in(&self, app: &App) -> Option<Cast> {
        let group = app.group_named(&self.group)?;
        let mut actions = (0..).zip(&app.groups()[usize::from(group)].actions);
        let (slot, action) =
            actions.find(|(_, action)| action.name() == self.action && action.kind() == Kind::Ballot)?;
        let mark = Mark { stamp: self.stamp, via: 0, at: Time::LONG_AGO };
        Some(Cast { id: ActionId { group, action: slot }, value: action.read(&self.value).ok()?, mark })
    }
}

/// A request that waits for its receipt.
#[derive(Debug)]
pub(crate) struct Waiter {
    pub link: LinkId,
    pub number: u64,
}

/// Turns the host's time into milliseconds since 1970, which outlast the run. The epoch is the start in those.
#[derive(Clone, Copy, Debug, Default)]
struct WallClock {
    started: Time,
    epoch: u64,
}

impl WallClock {
    fn millis_at(self, time: Time) -> u64 {
        self.epoch.saturating_add_signed(time.micros().saturating_sub(self.started.micros()) / 1000)
    }

    fn time_at(self, millis: u64) -> Time {
        self.started + Duration::from_millis(millis.saturating_sub(self.epoch))
            - Duration::from_millis(self.epoch.saturating_sub(millis))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Ballots {
    /// By the action's name, so that a source's ballot counts in one group only.
    boxes: BTreeMap<String, BallotBox>,
    pub count: usize,
    clock: WallClock,
    rounds: BTreeMap<String, u64>,
    /// Ballots that the app has no place for. An edit may give them one again.
    unfit: Vec<Ballot>,
    /// Resets for the next write, and ballots from before an edit. They go before the write's own ballots.
    resets: Vec<Record>,
    /// Requests that wait for the next write.
    waiting: Vec<Waiter>,
    /// Requests that wait for the write that is under way, if there is one.
    writing: Option<Vec<Waiter>>,
    writing_reset: bool,
}

#[derive(Debug, Default)]
struct BallotBox {
    cast: BTreeMap<SourceKey, Cast>,
    unwritten: BTreeSet<SourceKey>,
    /// Each group's summary, until a ballot in it is replaced.
    summaries: BTreeMap<u8, Summary>,
}

#[derive(Clone, Copy, Debug)]
struct Cast {
    id: ActionId,
    value: Option<Value>,
    mark: Mark,
}

impl Cast {
    fn as_stored(&self, app: &App, action: &str, source: SourceKey, clock: WallClock) -> Ballot {
        let group = &app.groups()[usize::from(self.id.group)];
        Ballot {
            action: action.into(),
            source,
            group: group.name.clone(),
            value: self.value.map(|value| group.actions[usize::from(self.id.action)].write(value)).unwrap_or_default(),
            stamp: self.mark.stamp,
            at: clock.millis_at(self.mark.at),
        }
    }
}

pub(super) fn mark(now: Time, parent: NodeId, stamp: Option<Stamp>, age_ms: u32) -> Mark {
    Mark { stamp, via: hash(&[parent.bytes()]) as u32, at: now - millis(age_ms) }
}

impl Ballots {
    /// Ballots that the app no longer has a place for are not counted; the journal keeps them.
    pub fn resume(now: Time, epoch: u64, app: &App, ledger: Ledger) -> Self {
        let rounds = ledger.rounds.into_iter().filter(|(action, _)| app.ballots().any(|name| name == action)).collect();
        let mut ballots = Self { rounds, clock: WallClock { started: now, epoch }, ..Self::default() };
        ballots.restore(app, ledger.ballots.into_values().flat_map(BTreeMap::into_values));
        ballots
    }

    /// The app has been edited.
    pub fn translate(&mut self, older: &App, app: &App) {
        let mut all = std::mem::take(&mut self.unfit);
        for (name, held) in std::mem::take(&mut self.boxes) {
            for (source, cast) in held.cast {
                let ballot = cast.as_stored(older, &name, source, self.clock);
                self.resets.extend(held.unwritten.contains(&source).then(|| Record::Cast(ballot.clone())));
                all.push(ballot);
            }
        }
        self.restore(app, all.into_iter());
    }

    /// Of two ballots of one source and action, the later in `stored` stands.
    fn restore(&mut self, app: &App, stored: impl Iterator<Item = Ballot>) {
        for ballot in stored {
            let held = self.boxes.entry(ballot.action.clone()).or_default();
            let Some(mut cast) = ballot.cast_in(app) else {
                held.cast.remove(&ballot.source);
                self.unfit.push(ballot);
                continue;
            };
            // An older ballot may still be on its way from a server, and must not replace a stored one.
            cast.mark.at = self.clock.time_at(ballot.at);
            held.cast.insert(ballot.source, cast);
        }
        self.count = self.boxes.values().map(|held| held.cast.len()).sum();
    }

    /// Milliseconds since 1970. They name rounds, and order the operator's choices of app.
    pub fn wall_clock_ms(&self, now: Time) -> u64 {
        self.clock.millis_at(now)
    }

    /// The round of each ballot that the app has now.
    pub fn rounds(&self, app: &App) -> BTreeMap<String, u64> {
        app.ballots().filter_map(|name| Some((name.into(), *self.rounds.get(name)?))).collect()
    }

    /// Whether `source` has voted.
    pub fn knows(&self, source: SourceKey) -> bool {
        self.boxes.values().any(|held| held.cast.contains_key(&source))
    }

    /// Whether this is the ballot that `source` has already.
    pub fn holds(&self, app: &App, id: ActionId, source: SourceKey, value: Option<Value>) -> bool {
        let held = app.action(id, Kind::Ballot).and_then(|action| self.boxes.get(action.name())?.cast.get(&source));
        held.is_some_and(|held| (held.id, held.value) == (id, value))
    }

    pub fn reset(&mut self, action: &str, round: u64) -> usize {
        let held = self.boxes.entry(action.into()).or_default();
        // The ballots' numbers are kept, so that a repeat on a slow link cannot bring one back.
        let voided = held.cast.values_mut().filter_map(|cast| cast.value.take()).count();
        held.unwritten.clear();
        held.summaries.clear();
        self.unfit.retain(|ballot| ballot.action != action);
        let known = self.rounds.entry(action.into()).or_default();
        *known = if *known == round { round + 1 } else { round };
        self.resets.retain(|record| !matches!(record, Record::Reset { reset, .. } if reset == action));
        self.resets.push(Record::Reset { reset: action.into(), round: *known });
        voided
    }

    /// The actions that have ballots stored, even if the app no longer has them.
    pub fn actions(&self) -> impl Iterator<Item = &str> {
        self.boxes.keys().map(String::as_str)
    }

    /// Whether a ballot was cast in a round that is over. Round 0 is one that the parent did not know.
    pub fn is_late(&self, app: &App, id: ActionId, round: u64) -> bool {
        let current = app.action(id, Kind::Ballot).and_then(|action| self.rounds.get(action.name()));
        round != 0 && current.is_some_and(|&current| current != round)
    }

    /// Whether a reset has yet to reach the disk.
    pub fn is_resetting(&self) -> bool {
        !self.resets.is_empty() || self.writing_reset
    }

    /// Counts a ballot from now on. The receipt is returned unless it has to wait for the disk.
    pub fn cast(
        &mut self,
        app: &App,
        id: ActionId,
        source: SourceKey,
        mark: Mark,
        value: Option<Value>,
        waiter: Waiter,
    ) -> Option<Receipt> {
        let action = app.action(id, Kind::Ballot).filter(|action| value.is_none_or(|value| action.admits(value)));
        let Some(action) = action.filter(|_| self.waiting.len() < limits::HOST_REQUESTS) else {
            return Some(Receipt::Refused);
        };
        let ballots = self.boxes.entry(action.name().into()).or_default();
        match ballots.cast.get(&source) {
            Some(held) if !mark.replaces(&held.mark) => return Some(Receipt::Superseded),
            Some(held)
                if mark.stamp.is_some() && (held.mark.stamp, held.value) == (mark.stamp, None) && value.is_some() =>
            {
                return Some(Receipt::Superseded);
            }
            Some(held) => {
                if (held.id, held.value, held.mark.stamp) != (id, value, mark.stamp) {
                    ballots.summaries.retain(|&group, _| group != held.id.group && group != id.group);
                    ballots.unwritten.insert(source);
                }
            }
            None if self.count >= limits::BALLOTS => return Some(Receipt::Refused),
            None => {
                self.count += 1;
                ballots.unwritten.insert(source);
                if let Some((summary, value)) = ballots.summaries.get_mut(&id.group).zip(value) {
                    summary.add(action, value);
                }
            }
        }
        ballots.cast.insert(source, Cast { id, value, mark });
        self.waiting.push(waiter);
        None
    }

    /// Starts a write unless one is under way, so that a slow disk means larger batches.
    pub fn store(&mut self, app: &App, tag: AppTag, out: &mut Outbox) {
        if self.writing.is_some() || (self.waiting.is_empty() && self.resets.is_empty()) {
            return;
        }
        let mut batch = std::mem::take(&mut self.resets);
        self.writing_reset = !batch.is_empty();
        for (name, ballots) in &mut self.boxes {
            for source in std::mem::take(&mut ballots.unwritten) {
                batch.push(Record::Cast(ballots.cast[&source].as_stored(app, name, source, self.clock)));
            }
        }
        self.writing = Some(std::mem::take(&mut self.waiting));
        match batch.is_empty() {
            true => self.stored(app, tag, out),
            false => out.push(Output::Store(app.name().into(), batch)),
        }
    }

    pub fn stored(&mut self, app: &App, tag: AppTag, out: &mut Outbox) {
        let mut receipts = BTreeMap::<LinkId, Vec<_>>::new();
        self.writing_reset = false;
        for Waiter { link, number } in self.writing.take().unwrap_or_default() {
            receipts.entry(link).or_default().push((number, Receipt::Done));
        }
        receipts.into_iter().for_each(|(link, receipts)| out.send(link, Message::Receipts(tag, receipts)));
        self.store(app, tag, out);
    }

    pub fn summary(&mut self, action: &Action, group: u8) -> &Summary {
        let ballots = self.boxes.entry(action.name().into()).or_default();
        ballots.summaries.entry(group).or_insert_with(|| {
            let mut summary = Summary::default();
            let values = ballots.cast.values().filter(|cast| cast.id.group == group).filter_map(|cast| cast.value);
            values.for_each(|value| summary.add(action, value));
            summary
        })
    }
}
