//! What the records of a log add up to.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::{SourceKey, Stamp};

use super::ballot_box::BallotBox;
use super::devices::Devices;
use super::history::History;
use super::members::{Members, Nicknames};
use super::scoreboard::{Question, Scoreboard};
use super::stage::Stage;
use super::{Ballot, Controls, Record, Run, Switch};
use crate::app::App;

/// The state of one app's show.
///
/// A clone shares all that grows with the crowd, so it costs next to nothing. That is how the work that reads a whole
/// show leaves the thread that emits frames.
#[derive(Clone, Debug, Default)]
pub struct Show {
    pub(crate) stage: Stage,
    pub(super) run: Option<Run>,
    /// Names the session. The first is 0, and one that comes back has its old name.
    pub(super) session: u64,
    /// When the session began or was resumed, unless it is the journal's first.
    pub(super) session_start: Option<u64>,
    /// By the name of the action, which the app may no longer have.
    pub(super) ballots: BTreeMap<Arc<str>, BallotBox>,
    /// The numbers of the ballots that each action's last reset has voided, in the order of their sources. A source that
    /// names no round may send one again.
    pub(super) voided: BTreeMap<String, Arc<[(SourceKey, Stamp)]>>,
    pub(super) rounds: BTreeMap<String, u64>,
    pub(super) members: Arc<Members>,
    pub(super) nicknames: Arc<Nicknames>,
    /// Over the revealed questions alone, or a score would give an answer away.
    pub(super) scoreboard: Arc<Scoreboard>,
    pub(super) history: History,
    pub(crate) devices: Devices,
    /// The [`Record::lines`] of all records that have been applied.
    pub(crate) lines: u64,
    /// The time of the latest record.
    pub(crate) latest: u64,
    /// The time of the latest record of an order.
    pub(super) last_order: u64,
    /// When somebody last joined or voted, or the operator gave an order.
    pub(crate) last_act: u64,
}

/// What a record has changed for the sources.
#[derive(Clone, Debug)]
pub enum Change {
    /// Nothing that is any one source's own.
    None,
    /// A source has another ballot.
    Ballot {
        /// The voter.
        source: SourceKey,
        /// The action's name.
        action: Arc<str>,
        /// The number of the ballot that has been replaced.
        replaced: Option<Stamp>,
    },
    /// A member is in another group.
    Group(SourceKey),
    /// A source has another nickname.
    Nickname(SourceKey),
    /// An action has begun a round.
    Round {
        /// The action's name.
        action: String,
        /// Whether that has voided any ballots.
        had_ballots: bool,
    },
    /// The ballots that a reset had voided are back.
    Restored,
    /// A session has begun, or has come back.
    Session,
}

impl Show {
    /// Adds the next record.
    pub fn apply(&mut self, record: Record) -> Change {
        if matches!((&record, self.run), (Record::Run(new), Some(old)) if new.journal != old.journal) {
            *self = Self::default();
        }
        self.note_time(&record);
        match record {
            Record::Cast(ballot) => return self.cast(ballot),
            Record::Reset { reset, round } => return self.reset(reset, round),
            Record::Afresh { afresh, session } => return self.start_afresh(afresh, session.unwrap_or(afresh)),
            Record::Resume { resume } => return self.resume(resume),
            Record::Undo { undo, at } => return self.undo(undo, at),
            Record::Undoable(order) => self.history.insert(order),
            Record::Removed { removed_by, record } => return self.add_removed(removed_by, *record),
            Record::Wording { ballot, version, wording } => {
                self.ballots.entry(ballot.into()).or_default().wordings.insert(version, wording);
            }
            Record::Member(member) => {
                let source = member.source;
                let members = Arc::make_mut(&mut self.members);
                if members.insert(member).is_some_and(|old| old.group != members.by_source[&source].group) {
                    return Change::Group(source);
                }
            }
            Record::Nickname(nickname) => {
                let source = nickname.source;
                if let Some(member) = Arc::make_mut(&mut self.members).by_source.get_mut(&source) {
                    member.nickname_stamp = nickname.stamp;
                }
                Arc::make_mut(&mut self.nicknames).insert(nickname);
                return Change::Nickname(source);
            }
            Record::Switch { switch, at } => self.set(switch, at),
            Record::App { app, edits } => self.set_app(app, edits),
            Record::Run(run) => self.run = Some(run),
            Record::Secrets(secrets) => self.devices.insert_secrets(secrets),
            Record::File(file) => self.devices.insert_file(file),
            Record::Crew(member) => self.devices.insert_crew(member),
        }
        Change::None
    }

    /// The app, with its correct answers. A journal of format 1 or 2 has none.
    pub fn app(&self) -> Option<&Arc<App>> {
        Some(&self.stage.app).filter(|app| !app.name().is_empty())
    }

    /// The record that names the journal. One of format 1 has none.
    pub fn run(&self) -> Option<Run> {
        self.run
    }

    /// The operator's switches.
    pub fn controls(&self) -> &Controls {
        &self.stage.controls
    }

    /// The last ballot of each source and action, withdrawals included.
    pub fn ballots(&self) -> impl Iterator<Item = Ballot> + Send + use<> {
        let boxes = self.ballots.iter().map(|(name, ballots)| (name.clone(), ballots.clone(), self.round(name)));
        Vec::from_iter(boxes).into_iter().flat_map(|(name, ballots, round)| ballots.into_ballots(name, round))
    }

    /// How many ballots count.
    pub fn votes(&self) -> usize {
        self.ballots.values().map(|ballots| ballots.tally().votes).sum()
    }

    /// How many ballots are not withdrawn, whether the app has a place for them or not.
    pub fn cast_count(&self) -> usize {
        self.ballots.values().map(|ballots| ballots.tally().cast()).sum()
    }

    /// One of the ballots that the app has no place for, if there are any.
    pub fn first_stranded(&self) -> Option<Ballot> {
        let (name, ballots) =
            self.ballots.iter().find(|(_, ballots)| ballots.tally().cast() > ballots.tally().votes)?;
        let (source, _) = ballots.cast().find(|(_, entry)| ballots.tally().vote(&entry.answer).is_none())?;
        self.ballot(name, source)
    }

    /// How many ballots there are, withdrawals included.
    pub(crate) fn ballot_count(&self) -> usize {
        self.ballots.values().map(BallotBox::len).sum()
    }

    /// When the last ballot was cast on any action that has votes.
    pub(crate) fn last_vote(&self) -> Option<u64> {
        self.ballots.values().filter(|ballots| ballots.tally().cast() > 0).map(|ballots| ballots.latest).max()
    }

    /// A round is named by the time at which it began.
    pub(crate) fn round(&self, action: &str) -> u64 {
        self.rounds.get(action).copied().or(self.session_start).or(self.run.map(|run| run.created)).unwrap_or(0)
    }

    pub(crate) fn ballot(&self, action: &str, source: SourceKey) -> Option<Ballot> {
        Some(self.ballots.get(action)?.get(source)?.to_ballot(action, source, self.round(action)))
    }

    /// The source's number for its ballot on an action.
    pub(crate) fn stamp(&self, action: &str, source: SourceKey) -> Option<Stamp> {
        self.ballots.get(action)?.get(source)?.stamp
    }

    /// Whether the last reset of an action has voided the ballot with this number, or a later one of its run.
    pub(super) fn is_voided(&self, action: &str, source: SourceKey, stamp: Stamp) -> bool {
        let Some(voided) = self.voided.get(action) else { return false };
        let found = voided.binary_search_by_key(&source, |&(source, _)| source).map(|index| voided[index].1);
        found.is_ok_and(|old| old.covers(stamp))
    }

    fn note_time(&mut self, record: &Record) {
        self.lines += record.lines();
        self.latest = self.latest.max(record.time());
        if !matches!(record, Record::Run(_) | Record::Secrets(_) | Record::File(_) | Record::Crew(_)) {
            self.last_act = self.last_act.max(record.time());
        }
        if matches!(record, Record::Switch { .. } | Record::Reset { .. } | Record::Afresh { .. } | Record::Undoable(_))
        {
            self.last_order = self.last_order.max(record.time());
        }
    }

    fn cast(&mut self, ballot: Ballot) -> Change {
        let source = ballot.source;
        let known = self.ballots.get_key_value(ballot.action.as_str());
        let action = known.map_or_else(|| ballot.action.as_str().into(), |(name, _)| name.clone());
        let ballots = self.ballots.entry(action.clone()).or_default();
        let replaced = ballots.insert(&self.stage.app, &action, ballot);
        if self.scoreboard.counts(&action)
            && let Some(question) = Question::named(&self.stage.app, &action)
        {
            Arc::make_mut(&mut self.scoreboard).on_ballot(question, ballots, source, replaced.as_ref());
        }
        Change::Ballot { source, action, replaced: replaced.and_then(|entry| entry.stamp) }
    }

    fn set(&mut self, switch: Switch, at: u64) {
        let question = match &switch {
            Switch::Hidden(action) | Switch::Revealed(action) | Switch::Disclosed { action, .. } => {
                Some(action.clone())
            }
            _ => None,
        };
        self.stage.set(switch, at);
        if let Some(question) = question {
            self.set_scored(&question, self.stage.is_disclosed(&question));
        }
    }

    pub(super) fn set_app(&mut self, app: Arc<App>, edits: u32) {
        let is_unchanged = |name: &&str| {
            let versions = Question::named(&self.stage.app, name).zip(Question::named(&app, name));
            versions.is_some_and(|(old, new)| old.is_judged_as(new))
        };
        let changed = self.scoreboard.questions().filter(|name| !is_unchanged(name)).map(str::to_owned);
        for name in Vec::from_iter(changed) {
            self.set_scored(&name, false);
        }
        if !app.has_layout_of(&self.stage.app) {
            for (name, ballots) in &mut self.ballots {
                ballots.follow_edit(&self.stage, &app, name, self.latest);
            }
        }
        self.stage.set_app(app, edits);
        self.score_disclosed_questions();
    }

    pub(super) fn score_disclosed_questions(&mut self) {
        for name in Vec::from_iter(self.stage.controls.disclosed.keys().cloned()) {
            self.set_scored(&name, self.stage.is_disclosed(&name));
        }
    }

    /// Makes a question count towards the scores, or stop counting.
    pub(super) fn set_scored(&mut self, name: &str, is_scored: bool) {
        if is_scored != self.scoreboard.counts(name)
            && let Some(question) = Question::named(&self.stage.app, name)
        {
            let ballots = self.ballots.get(name).cloned().unwrap_or_default();
            let scoreboard = Arc::make_mut(&mut self.scoreboard);
            if is_scored {
                scoreboard.add_question(question, &ballots);
            } else {
                scoreboard.remove_question(question, &ballots);
            }
        }
    }
}

/// Applies the records to an empty show.
impl FromIterator<Record> for Show {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        let mut show = Self::default();
        for record in records {
            show.apply(record);
        }
        show
    }
}
