//! The rules of a show: which commands are refused, and which records the others make.

mod ballots;
mod devices;
mod edits;
mod merge;
mod orders;
mod overrides;
mod people;
mod removals;
mod scenes;
mod sessions;
mod undo;

use sage_aggregation::{Datum, Frame, SourceKey, Stamp};
use serde::{Deserialize, Serialize};

pub(crate) use self::ballots::{Arrival, Cast};
pub(crate) use self::devices::FileNews;
pub(crate) use self::merge::SessionTag;
pub(crate) use self::people::Admission;
use super::controls::SwitchKey;
use super::notices::{EDIT, ORDER};
use super::{Command, CrewMember, Game, Record, Removal, Run, Secrets, Show, Switch, Undoable};
use crate::app::App;

/// Everything that can be asked of a show.
pub(crate) enum ShowCommand<'a> {
    /// A host becomes active.
    Start {
        /// The id for the journal, if it has none yet.
        journal: u64,
        /// Whether the show has been running on another host until now.
        is_takeover: bool,
        /// Whether the app that the host starts with has scenes.
        has_scenes: bool,
    },
    /// Records what the app and the clock imply: the first scene, the end of a question's time, the end of a fade.
    Tick {
        /// Whether a host is making the show's frames.
        is_running: bool,
    },
    Cast(Cast),
    Join(Admission),
    Nickname {
        source: SourceKey,
        nickname: &'a str,
        stamp: Option<Stamp>,
        /// When a server was given the nickname.
        at: u64,
    },
    Order {
        command: &'a Command,
        /// The last frame, with nothing hidden or forced. None unless a host is making the show's frames.
        crowd: Option<&'a Frame>,
        /// The highest [`super::Controls::featured`] of any app on the network.
        featured: u64,
    },
    File(FileNews<'a>),
    /// Saves the game.
    Game(Game),
    /// Accepts or expels a device.
    Crew(CrewMember),
    /// Says whether a standby may go on with the show.
    Share(bool),
    /// A host that shares the log has these secrets.
    Secrets(Secrets),
    /// Another host has this record, perhaps from a time when both were active.
    Merge {
        record: Record,
        session: SessionTag,
    },
}

/// What a command comes to.
#[derive(Debug, Default)]
pub(crate) struct Decision {
    pub records: Vec<Record>,
    /// How many ballots the records void, move and bring back.
    pub cleared: usize,
    pub moved: usize,
    pub restored: usize,
    /// The presses for the next frame. No press is ever in the log.
    pub presses: Vec<OperatorPress>,
    /// The group that a join has led to, and whether it was given that for being the smallest.
    pub group: u8,
    pub is_balanced: bool,
}

/// A press that the operator fires.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OperatorPress {
    pub group: String,
    pub action: String,
    /// The choice, if the action has any.
    pub value: Datum,
}

/// Why a command is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Rejection {
    #[error("the app has no place for that")]
    Unfit,
    #[error("the ballot's round, or the nickname's session, is over")]
    Reset,
    #[error("the ballot is closed, or the operator has removed the nickname")]
    Closed,
    #[error("a later ballot of the same source stands")]
    Superseded,
    #[error("joins are locked")]
    Locked,
    #[error("the show is at one of its limits")]
    Full,
    /// An order makes no sense, for this reason.
    #[error("{0}")]
    BadOrder(String),
}

/// A decision that is being made.
struct Draft<'a> {
    show: &'a Show,
    app: &'a App,
    now: u64,
    /// The time for the records of an order, which must follow all earlier orders and not precede any record.
    /// Timers go by `now`, so a flood of orders does not stretch one.
    order_time: u64,
    /// Whether a host is making frames, without which no timer starts and no press fires.
    is_running: bool,
    decision: Decision,
}

impl Show {
    /// Works out what `command` does at the time `now`. The caller applies the records, in order.
    pub(crate) fn decide(&self, now: u64, command: ShowCommand<'_>) -> Result<Decision, Rejection> {
        let last_order = self.last_order.max(self.run().map_or(0, |run| run.created));
        let order_time = now.max(self.latest).max(last_order.saturating_add(1));
        let is_running =
            !matches!(command, ShowCommand::Tick { is_running: false } | ShowCommand::Order { crowd: None, .. });
        let mut draft =
            Draft { show: self, app: &self.stage.app, now, order_time, is_running, decision: Decision::default() };
        match command {
            ShowCommand::Start { journal, is_takeover, has_scenes } => {
                start(&mut draft, journal, is_takeover, has_scenes)
            }
            ShowCommand::Tick { .. } => {
                scenes::follow_clock(&mut draft);
                overrides::end_fades(&mut draft);
            }
            ShowCommand::Cast(cast) => ballots::cast(&mut draft, cast)?,
            ShowCommand::Join(admission) => people::join(&mut draft, admission)?,
            ShowCommand::Nickname { at, .. } if Some(at) < self.session_start => return Err(Rejection::Reset),
            ShowCommand::Nickname { source, nickname, stamp, .. } => people::name(&mut draft, source, nickname, stamp)?,
            ShowCommand::Order { command, crowd, featured } => {
                orders::decide(&mut draft, command, crowd, featured).map_err(Rejection::BadOrder)?
            }
            ShowCommand::File(news) => devices::follow_file(&mut draft, news, order_time),
            ShowCommand::Game(game) => draft.set(Switch::Game(game)),
            ShowCommand::Crew(member) => devices::set_crew(&mut draft, member),
            ShowCommand::Share(is_shared) => {
                if let Some(run) = self.run().filter(|run| run.is_shared != is_shared) {
                    draft.push(Record::Run(Run { is_shared, ..run }));
                }
            }
            ShowCommand::Secrets(secrets) => devices::share_secrets(&mut draft, secrets),
            ShowCommand::Merge { record, session } => merge::merge(&mut draft, record, session),
        }
        Ok(draft.decision)
    }
}

impl Draft<'_> {
    fn push(&mut self, record: Record) {
        self.decision.records.push(record);
    }

    fn set(&mut self, switch: Switch) {
        self.push(Record::Switch { switch, at: self.order_time });
    }

    fn switch(&self, key: SwitchKey) -> Option<&Switch> {
        Some(&self.show.stage.setting(&key)?.switch)
    }

    /// Enters the order in the history, before it removes anything. No `actions` stand for all.
    fn begin_removal(&mut self, removal: Removal, actions: Vec<String>, text: &str) {
        let order = Undoable {
            id: self.order_time,
            removal,
            actions,
            session: self.show.session,
            text: text.into(),
            undone: None,
        };
        self.push(Record::Undoable(order));
    }

    /// Keeps a record that the order is about to replace.
    fn keep(&mut self, record: Record) {
        self.push(Record::Removed { removed_by: self.order_time, record: Box::new(record) });
    }

    /// Has the desk say what the order did, and offer to undo it.
    fn report(&mut self, subject: &str, text: String) {
        self.set(Switch::News { subject: subject.into(), text: Some(text), undo: Some(self.order_time) });
    }

    /// The time for a record that replaces one of the time `held`. It is later, if the clock allows.
    fn time_after(&self, held: u64) -> u64 {
        held.saturating_add(1).min(self.now).max(held)
    }
}

fn start(draft: &mut Draft<'_>, journal: u64, is_takeover: bool, has_scenes: bool) {
    // Round 0 stands for a round that the voter was not told.
    let run = draft.show.run().unwrap_or(Run { journal, created: draft.now.max(1), epoch: 0, is_shared: false });
    draft.push(Record::Run(Run { epoch: draft.now, ..run }));
    if is_takeover {
        return;
    }
    let is_idle = sessions::is_idle(draft.show, draft.now);
    if is_idle && has_scenes && draft.show.is_used() {
        return sessions::end_idle_session(draft);
    }
    // Whatever has the focus now is unknown, so only a takeover keeps the keys as the operator left them.
    if draft.show.controls().armed.is_some() {
        draft.set(Switch::Armed(None));
    }
    for subject in [EDIT].into_iter().chain(is_idle.then_some(ORDER)) {
        if let Some(Switch::News { text: Some(_), .. }) = draft.switch(SwitchKey::News(subject.into())) {
            draft.set(Switch::News { subject: subject.into(), text: None, undo: None });
        }
    }
}
