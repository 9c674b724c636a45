//! How ballots and whole sessions leave the show's state for its history, and come back.
//!
//! Each step moves whole ballot boxes. It walks only the ballots whose scores change, and those of two boxes that it joins.

use std::sync::Arc;

use super::ballot_box::BallotBox;
use super::controls::SwitchKey;
use super::stage::Setting;
use super::{Change, Nickname, Record, Removal, Show, Switch, Undoable};

/// A runner begins a game as soon as a session has begun. For this long that game does not make the session worth keeping,
/// so a double tap on *Start afresh* does not push the real one out of the history.
const NEW_GAME_MS: u64 = 10_000;

impl Show {
    /// What must be archived before `record` is applied.
    pub(crate) fn archived_by(&self, record: &Record) -> Option<Self> {
        match record {
            Record::Afresh { afresh: time, .. } | Record::Resume { resume: time } => Some(self.session_until(*time)),
            Record::Undoable(order) if order.removal == Removal::SetAside => Some(self.clone()),
            // The ballots since then are about to join another session's.
            Record::Undo { undo, .. } if self.history.get(*undo)?.order.removal.ends_session() => Some(self.clone()),
            _ => None,
        }
    }

    /// What must be archived before the `newer` show of another host replaces this one. That host has merged this one's
    /// records, so if it has ended this session it has the whole of it.
    pub(crate) fn archived_for<'a>(&'a self, newer: &'a Self) -> Option<&'a Self> {
        let is_new = |order: &Undoable| order.removal == Removal::SetAside && self.history.get(order.id).is_none();
        if newer.run.map(|run| run.journal) != self.run.map(|run| run.journal) {
            Some(self)
        } else if newer.session != self.session {
            Some(newer.ended_session().filter(|ended| ended.session == self.session).unwrap_or(self))
        } else if newer.ended_session().map(Self::cast_count) > self.ended_session().map(Self::cast_count) {
            newer.ended_session()
        } else {
            newer.history.entries().any(|entry| is_new(&entry.order)).then_some(self)
        }
    }

    /// Whether `record` adds a ballot or a nickname to the session before this one, or voids any.
    pub(crate) fn changes_last_archive(&self, record: &Record) -> bool {
        let Record::Removed { removed_by, record } = record else { return false };
        self.history.session().is_some_and(|entry| entry.order.id == *removed_by)
            && matches!(**record, Record::Cast(_) | Record::Nickname(_) | Record::Reset { .. })
    }

    /// The session before this one, unless the order that ended it has been undone.
    pub(crate) fn ended_session(&self) -> Option<&Self> {
        Some(&self.history.session()?.removed)
    }

    /// Whether `named` is a late copy of a message that the session before this one has taken. A source sends a nickname
    /// again by another node, and the first copy may then arrive after *Start afresh*.
    pub(super) fn is_late_copy(&self, named: &Nickname) -> bool {
        let ended = self.ended_session().and_then(|ended| ended.nicknames.by_source.get(&named.source));
        ended.is_some_and(|ended| self.is_late_copy_of(named, ended))
    }

    /// Whether `named` is of this session only because it came late, and `ended` has its message from before.
    pub(super) fn is_late_copy_of(&self, named: &Nickname, ended: &Nickname) -> bool {
        // A resumed session is older than the one that made way for it, and so are its numbers.
        let order = self.history.session().map(|entry| &entry.order).filter(|order| order.removal != Removal::Resume);
        let Some(start) = order.map(|order| order.id) else { return false };
        let is_repeat = ended.stamp.zip(named.stamp).is_some_and(|(ended, named)| ended.covers(named));
        is_repeat && named.nickname.is_some() && ended.at <= start && start < named.at
    }

    /// Adds `record` to what an order has removed. A nickname there takes its late copy out of this session.
    pub(super) fn add_removed(&mut self, order: u64, record: Record) -> Change {
        let named = if let Record::Nickname(named) = &record { Some(named.source) } else { None };
        if let Some(removed) = self.history.removed_mut(order) {
            removed.apply(record);
        }
        match named.and_then(|source| self.nicknames.by_source.get(&source)) {
            Some(held @ &Nickname { source, .. }) if self.is_late_copy(held) => {
                Arc::make_mut(&mut self.nicknames).remove(source);
                Change::Nickname(source)
            }
            _ => Change::None,
        }
    }

    /// Whether the session differs from a new one in a way that the room would notice.
    pub(super) fn is_used(&self) -> bool {
        let controls = self.controls();
        let has_people = self.cast_count() > 0 || !self.nicknames.by_source.is_empty();
        let has_switches = controls.locked || !controls.closed.is_empty() || !controls.forced.is_empty();
        let can_undo = self.history.entries().any(|own| own.can_be_undone() && !own.order.removal.ends_session());
        let began = self.history.session().map_or(0, |entry| entry.order.id);
        let saved = self.stage.setting(&SwitchKey::Game).map_or(0, |setting| setting.at);
        let has_game = self.stage.game().state.is_some() && saved.saturating_sub(began) >= NEW_GAME_MS;
        has_people || has_switches || has_game || can_undo || self.stage.scene_index > Some(0)
    }

    /// Begins a round. Ballots that are later than it stay: they can only be from another host, in a partition.
    pub(super) fn reset(&mut self, action: String, round: u64) -> Change {
        self.rounds.insert(action.clone(), round);
        let ballots = if self.history.is_undone(round) { None } else { self.take_box(&action) };
        let had_ballots = ballots.is_some();
        if let Some(ballots) = ballots {
            let app = self.stage.app.clone();
            // A reset of format 1 or 2 is in no history, and voids all that came before it in the journal.
            let time = if self.history.get(round).is_some() { round } else { u64::MAX };
            let (mut voided, later) = ballots.split_at(&app, &action, time);
            self.voided.insert(action.clone(), voided.stamps().collect());
            self.put_box(&action, later);
            if let Some(removed) = self.history.removed_mut(round) {
                voided.keep_wording(&self.stage, &action, round);
                // A box is always counted by the app of the show that it is in.
                voided.recount(&removed.stage.app, &action);
                if let Some(later) = removed.ballots.remove(action.as_str()) {
                    voided.overlay(&removed.stage.app, &action, later);
                }
                removed.ballots.insert(action.as_str().into(), voided);
            }
        }
        Change::Round { action, had_ballots }
    }

    /// Begins the session with this id. What is later than `time` stays, as in a reset.
    pub(super) fn start_afresh(&mut self, time: u64, session: u64) -> Change {
        let mut ended = self.session_until(time);
        ended.history = self.history.take_before(time);
        // The order may be another host's, and have ended a session that this one never had.
        if let Some(removed) = self.history.removed_mut(time).filter(|removed| removed.session == ended.session) {
            *removed = ended.without_older_sessions();
        }
        self.session = session;
        self.session_start = Some(time);
        self.rounds.retain(|_, round| *round > time);
        self.stage.start_afresh(time);
        self.nicknames = Arc::new(self.nicknames.after(time));
        self.voided.clear();
        self.scoreboard = Arc::default();
        for (name, ballots) in std::mem::take(&mut self.ballots) {
            self.put_box(&name, ballots.split_at(&self.stage.app, &name, time).1);
        }
        self.score_disclosed_questions();
        Change::Session
    }

    /// The session without the ballots from after `time`. Its history comes along only so that the older sessions in it
    /// are freed by whoever archives this one.
    fn session_until(&self, time: u64) -> Self {
        let mut session = Self {
            stage: self.stage.clone(),
            session: self.session,
            nicknames: self.nicknames.clone(),
            scoreboard: self.scoreboard.clone(),
            ballots: self.ballots.clone(),
            rounds: self.rounds.clone(),
            history: self.history.clone(),
            ..Self::default()
        };
        session.rounds.retain(|_, round| *round <= time);
        for (name, ballots) in self.ballots.iter().filter(|(_, ballots)| ballots.latest > time) {
            session.take_box(name);
            session.put_box(name, Some(ballots.clone().split_at(&self.stage.app, name, time).0));
        }
        session
    }

    /// Ends this session, and goes on with the last.
    pub(super) fn resume(&mut self, time: u64) -> Change {
        let mut earlier = self.history.take_before(time);
        let last = earlier.last_session().cloned();
        if let Some(entry) = earlier.session() {
            earlier.forget(entry.order.id);
        }
        self.history.extend(earlier);
        let lock = self.stage.setting(&SwitchKey::Locked).cloned();
        self.start_afresh(time, time);
        // The lock is the whole show's, and stays as it is.
        let Setting { switch, at } = lock.unwrap_or(Setting { switch: Switch::Locked(false), at: time });
        self.stage.set(switch, at);
        if let Some(last) = last {
            self.restore_session(last, time);
        }
        Change::Session
    }

    /// Brings back the ballots or the session that an order has removed. Smaller things have records of their own.
    pub(super) fn undo(&mut self, id: u64, at: u64) -> Change {
        let Some(entry) = self.history.take(id, at, self.session) else { return Change::None };
        let change = if entry.order.removal.ends_session() {
            self.restore_session(entry.removed, at);
            Change::Session
        } else if entry.order.removal.begins_round() {
            self.restore_ballots(entry.removed);
            Change::Restored
        } else {
            return Change::None;
        };
        // The undo may be another host's, from before a reset on this one.
        for (action, round) in self.rounds.clone().into_iter().filter(|&(_, round)| round > at) {
            self.reset(action, round);
        }
        change
    }

    fn restore_ballots(&mut self, removed: Show) {
        for (name, mut ballots) in removed.ballots {
            ballots.recount(&self.stage.app, &name);
            if let Some(later) = self.take_box(&name) {
                ballots.overlay(&self.stage.app, &name, later);
            }
            self.put_box(&name, Some(ballots));
            self.voided.remove(&*name);
        }
    }

    /// Goes on with the `earlier` session. The ballots and nicknames of this one stand.
    fn restore_session(&mut self, mut earlier: Show, at: u64) {
        let app = self.stage.app.clone();
        earlier.set_app(app.clone(), self.stage.edits);
        for (name, later) in std::mem::take(&mut self.ballots) {
            let mut ballots = earlier.take_box(&name).unwrap_or_default();
            ballots.overlay(&app, &name, later);
            earlier.put_box(&name, Some(ballots));
        }
        for nickname in self.nicknames.by_source.values() {
            Arc::make_mut(&mut earlier.nicknames).insert(nickname.clone());
        }
        self.stage.restore(earlier.stage, at);
        self.session = earlier.session;
        self.ballots = earlier.ballots;
        self.nicknames = earlier.nicknames;
        self.scoreboard = earlier.scoreboard;
        self.history.extend(earlier.history);
        // The undo may be another host's, from before a reveal on this one.
        self.score_disclosed_questions();
    }

    /// An ended session as the history keeps it. Of the sessions before it, only the last with votes may still be needed.
    fn without_older_sessions(mut self) -> Self {
        let Some(entry) = self.history.session() else { return self };
        if !self.is_used() {
            return entry.removed.clone();
        }
        let id = entry.order.id;
        let last = self.history.last_session().filter(|last| self.cast_count() == 0 && last.cast_count() > 0).cloned();
        match (last, self.history.removed_mut(id)) {
            (Some(last), Some(removed)) => *removed = last,
            _ => self.history.forget(id),
        }
        self
    }

    fn take_box(&mut self, name: &str) -> Option<BallotBox> {
        self.ballots.get(name)?;
        self.set_scored(name, false);
        self.ballots.remove(name)
    }

    /// Puts `ballots` where an action has none.
    fn put_box(&mut self, name: &str, ballots: Option<BallotBox>) {
        self.set_scored(name, false);
        self.ballots.extend(ballots.map(|ballots| (name.into(), ballots)));
        self.set_scored(name, self.stage.is_disclosed(name));
    }
}
