//! The paper's History: each source's latest values, until their TTL.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};
use smallvec::SmallVec;

use crate::{Action, Keyed, Summary, Time, Value};

/// A hash of a source's secret id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceKey(pub u64);

/// A careful source's number for a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Stamp {
    /// A hash of the source's `run`.
    pub run: u32,
    /// The message's `seq`.
    pub seq: u64,
}

impl Stamp {
    /// Whether `other` is this number, or an earlier one of the same run.
    pub fn covers(self, other: Self) -> bool {
        self.run == other.run && self.seq >= other.seq
    }
}

/// All that is known about when a source said something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// The source's own numbering, if it gave one.
    pub stamp: Option<Stamp>,
    /// Names the parent that passed the message on.
    pub via: u32,
    /// When the parent received the message, as nearly as this device can tell.
    pub at: Time,
}

impl Mark {
    /// Whether what has just arrived with this mark replaces what is `held`.
    pub fn replaces(&self, held: &Self) -> bool {
        match (self.stamp, held.stamp) {
            (Some(new), Some(held)) if new.run == held.run => new.seq >= held.seq,
            // One parent's messages arrive in order, while estimates of time carry the link's jitter.
            _ => self.via == held.via || self.at >= held.at,
        }
    }
}

/// What an [`Update`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// Membership of the population. Any value means present, and none means left.
    Presence,
    /// The continuous action with this index in the group.
    Action(usize),
}

/// One thing that a source said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    /// The value, or `None` for a withdrawal.
    pub value: Option<Value>,
    /// When the source said it, and by which parent it came.
    pub mark: Mark,
    /// When the value stops counting.
    pub until: Time,
}

/// The latest that one source said in each slot.
///
/// Withdrawn and expired values stay as long as the record, so that an older value which took a
/// slower path cannot bring them back.
#[derive(Clone, Debug, Default)]
pub struct Record {
    presence: Option<Update>,
    /// Most groups have one continuous action. Keeping it inline saves a cache miss for each event.
    actions: SmallVec<[Option<Update>; 1]>,
}

impl Record {
    /// Applies `update` unless something later is held, and says whether it did.
    pub fn apply(&mut self, slot: Slot, mut update: Update) -> bool {
        let held = match slot {
            Slot::Presence => &mut self.presence,
            Slot::Action(index) => {
                if index >= self.actions.len() {
                    self.actions.resize(index + 1, None);
                }
                &mut self.actions[index]
            }
        };
        if let Some(held) = held {
            let both_present = slot == Slot::Presence && held.value.and(update.value).is_some();
            let same_message = held.mark.stamp.is_some() && held.mark.stamp == update.mark.stamp;
            if both_present || same_message {
                // An old or repeated message is still a sign of life.
                update.until = update.until.max(held.until);
            }
            if !update.mark.replaces(&held.mark) {
                if !both_present {
                    return false;
                }
                update.mark = held.mark;
            }
        }
        *held = Some(update);
        if slot == Slot::Presence && update.value.is_none() {
            self.actions.iter_mut().flatten().for_each(|action| action.value = None);
        }
        true
    }

    /// Gives what still counts at `now` the `lifetime` of its slot, from when it was said.
    pub fn prolong(&mut self, now: Time, lifetime: impl Fn(Slot) -> Duration) {
        let actions = self.actions.iter_mut().enumerate().map(|(index, update)| (Slot::Action(index), update));
        for (slot, update) in std::iter::once((Slot::Presence, &mut self.presence)).chain(actions) {
            if let Some(update) = update.as_mut().filter(|update| update.until > now) {
                update.until = update.until.max(update.mark.at + lifetime(slot));
            }
        }
    }

    /// The last thing said about the continuous action with this index.
    pub fn action(&self, index: usize) -> Option<&Update> {
        self.actions.get(index)?.as_ref()
    }

    /// Every slot that has been used, presence first.
    pub fn updates(&self) -> impl Iterator<Item = (Slot, &Update)> {
        let actions = self.actions.iter().enumerate().map(|(index, update)| (Slot::Action(index), update));
        std::iter::once((Slot::Presence, &self.presence))
            .chain(actions)
            .filter_map(|(slot, update)| Some((slot, update.as_ref()?)))
    }

    /// Whether the source is in the population at `now`.
    pub fn is_present(&self, now: Time) -> bool {
        live(self.presence.as_ref(), now).is_some()
    }

    /// Whether everything in the record ran out so long ago that no older message can still be on its way.
    fn can_be_forgotten(&self, now: Time) -> bool {
        const GRACE: Duration = Duration::from_secs(2);
        self.updates().all(|(_, update)| update.until + GRACE <= now)
    }
}

fn live(update: Option<&Update>, now: Time) -> Option<Value> {
    update.filter(|update| update.until > now)?.value
}

/// The records of some sources of one group.
#[derive(Clone, Debug, Default)]
pub struct History {
    records: Keyed<SourceKey, Record>,
}

/// What some sources of one group contribute.
#[derive(Clone, Debug, Default, PartialEq, Serialize_tuple, Deserialize_tuple)]
pub struct GroupSummary {
    /// How many of the sources are present.
    pub population: u32,
    /// A summary for each continuous action.
    pub actions: Vec<Summary>,
}

impl History {
    /// The record of `source`, which is made if need be.
    pub fn record(&mut self, source: SourceKey) -> &mut Record {
        self.records.entry(source).or_default()
    }

    /// Makes a record for `source` unless there are `most` already, and says whether it has one.
    pub fn admit(&mut self, source: SourceKey, most: usize) -> bool {
        if self.records.len() < most {
            self.record(source);
            return true;
        }
        self.records.contains_key(&source)
    }

    /// The record of `source`, if there is one.
    pub fn get(&self, source: SourceKey) -> Option<&Record> {
        self.records.get(&source)
    }

    /// Every record, in the order in which they were made.
    pub fn records(&self) -> impl Iterator<Item = (SourceKey, &Record)> {
        self.records.iter().map(|(&source, record)| (source, record))
    }

    /// The sources that have a record.
    pub fn sources(&self) -> impl ExactSizeIterator<Item = SourceKey> {
        self.records.keys().copied()
    }

    /// Has what came by the parent `via`, and still counted at `since`, count at `now` too.
    pub fn outlast(&mut self, via: u32, since: Time, now: Time) {
        let updates =
            self.records.values_mut().flat_map(|record| [&mut record.presence].into_iter().chain(&mut record.actions));
        for update in updates.flatten().filter(|update| update.mark.via == via && update.until > since) {
            update.until = update.until.max(now + Duration::from_millis(1));
        }
    }

    /// Folds all that counts at `now`. `actions` are the group's continuous actions; scripted ones are left empty.
    pub fn fold(&self, now: Time, actions: &[Action]) -> GroupSummary {
        let mut folded = GroupSummary::default();
        for record in self.records.values().filter(|record| record.is_present(now)) {
            folded.population += 1;
            folded.actions.resize_with(actions.len(), Summary::default);
            for ((action, summary), update) in actions.iter().zip(&mut folded.actions).zip(&record.actions) {
                if let Some(value) = live(update.as_ref(), now).filter(|_| !action.is_scripted()) {
                    summary.add(action, value);
                }
            }
        }
        folded
    }

    /// Folds the continuous action with this index alone, in an order that is the same on every holder.
    pub fn fold_action(&self, now: Time, index: usize, action: &Action) -> Summary {
        let present = self.records().filter(|(_, record)| record.is_present(now));
        let mut held: Vec<_> =
            present.filter_map(|(source, record)| Some((source, live(record.action(index), now)?))).collect();
        held.sort_unstable_by_key(|&(source, _)| source);
        let mut summary = Summary::default();
        held.into_iter().for_each(|(_, value)| summary.add(action, value));
        summary
    }

    /// Forgets the sources that are long gone.
    pub fn sweep(&mut self, now: Time) {
        self.records.retain(|_, record| !record.can_be_forgotten(now));
    }
}

impl GroupSummary {
    /// Adds a summary of other sources.
    pub fn merge(&mut self, actions: &[Action], other: &Self) {
        self.population = self.population.saturating_add(other.population);
        self.actions.resize_with(actions.len(), Summary::default);
        for ((action, summary), other) in actions.iter().zip(&mut self.actions).zip(&other.actions) {
            summary.merge(action, other);
        }
    }

    /// How many values the actions without a script have, in all.
    pub fn unscripted_weight(&self) -> u64 {
        let unscripted = self.actions.iter().filter(|summary| summary.scripted.is_none());
        unscripted.map(|summary| u64::from(summary.weight())).sum()
    }

    /// Orders copies of the same summary by how much they have seen.
    pub fn completeness(&self) -> (u32, u64) {
        (self.population, self.actions.iter().map(|summary| u64::from(summary.weight())).sum())
    }
}
