//! A show with its clock, and its records on their way to the disk. Every command of every role goes through here.

use std::sync::Arc;

use sage_aggregation::{Frame, Time};

use crate::app::App;
use crate::identity::NodeId;
use crate::limits;
use crate::machine::JournalWrite;
use crate::show::{
    Applied, Change, Command, Decision, FileNews, OperatorPress, Record, Rejection, Show, ShowCommand, Snapshot,
};

/// The file is written anew when it has this many lines more than twice the lines that it needs.
const SPARE_LINES: u64 = 4096;

pub(super) struct Journal {
    show: Show,
    pub clock: Clock,
    /// The last frame that this host has made or passed on, with nothing hidden or forced. A freeze and an archive
    /// take from it the results that are in no record.
    pub frame: Arc<Frame>,
    /// The sequence number of the last record, and of the last that is on this device's disk.
    pub appended: u64,
    pub stored: u64,
    /// The sequence number up to which the write that is under way reaches, and when it began.
    writing: Option<(u64, Time)>,
    next_write: JournalWrite,
    /// Whether the next write is the whole show, and not the records since the last.
    must_replace: bool,
    /// The [`Record::lines`] that the file has once all is written, and once the write that is under way is.
    lines: u64,
    written_lines: u64,
    /// The records that the role has yet to follow, and what each has changed.
    pub recent: Vec<(Record, Change)>,
}

/// The times that records have: milliseconds since 1970, which outlast the run and the host.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    /// The clock showed `epoch` at the time `started`.
    pub epoch: u64,
    pub started: Time,
}

impl Clock {
    pub fn millis_at(self, time: Time) -> u64 {
        self.epoch.saturating_add_signed(time.micros().saturating_sub(self.started.micros()) / 1000)
    }

    /// The reverse of [`Clock::millis_at`].
    pub fn time_of(self, millis: u64) -> Time {
        let since_start = (i128::from(millis) - i128::from(self.epoch)).clamp(-(1 << 50), 1 << 50) as i64;
        Time::from_micros(self.started.micros().saturating_add(since_start * 1000))
    }
}

/// Gives an order to the `show` of a host that is not running, by the same path as to one that is. `wall_clock` is in
/// milliseconds since 1970. The order takes effect with the write.
pub fn command_stopped_host(show: Show, wall_clock: u64, command: &Command) -> Result<(Applied, JournalWrite), String> {
    let mut journal = Journal::new(Time::ZERO, show, wall_clock);
    let (applied, _) = journal.execute_order(Time::ZERO, command, 0, false)?;
    Ok((applied, journal.start_write(Time::ZERO).unwrap_or_default()))
}

/// The `show` that a host of `app` would go on with, if it started at the time `wall_clock`.
pub fn show_at_start(show: Show, wall_clock: u64, app: &App) -> Show {
    let app = Arc::new(app.clone());
    let mut journal = Journal::new(Time::ZERO, show, wall_clock);
    if journal.show.app().is_none() {
        journal.follow_file(Time::ZERO, None, &app, true);
    }
    journal.start(Time::ZERO, 0, None, Some(&app), false);
    journal.show
}

/// `show` as an edit to this version of its app would leave it.
pub fn show_with_app(show: Show, app: &App) -> Show {
    let mut journal = Journal::new(Time::ZERO, show, 0);
    journal.follow_file(Time::ZERO, None, &Arc::new(app.clone()), false);
    journal.show
}

impl Journal {
    /// The clock starts at `wall_clock`, or else after every record.
    pub fn new(now: Time, show: Show, wall_clock: u64) -> Self {
        let epoch = if show.latest == 0 { wall_clock } else { wall_clock.max(show.latest.saturating_add(1)) };
        Self {
            lines: show.lines,
            written_lines: show.lines,
            show,
            clock: Clock { epoch, started: now },
            frame: Arc::default(),
            appended: 0,
            stored: 0,
            writing: None,
            next_write: JournalWrite::default(),
            must_replace: false,
            recent: Vec::new(),
        }
    }

    pub fn show(&self) -> &Show {
        &self.show
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot { show: self.show.clone(), frame: self.frame.clone() }
    }

    /// Decides a command and appends its records. The rest of the decision is the caller's to act on.
    pub fn execute(&mut self, now: Time, command: ShowCommand<'_>) -> Result<Decision, Rejection> {
        let mut decision = self.show.decide(self.clock.millis_at(now), command)?;
        for record in std::mem::take(&mut decision.records) {
            self.append(record);
        }
        Ok(decision)
    }

    /// [`Journal::execute`], for a command that the show never refuses.
    pub fn record(&mut self, now: Time, command: ShowCommand<'_>) {
        let result = self.execute(now, command);
        debug_assert!(result.is_ok());
    }

    /// A host becomes active with its own `file`, if it has one. `id` names the journal, if it has no name yet.
    pub fn start(&mut self, now: Time, id: u64, host: Option<NodeId>, file: Option<&Arc<App>>, is_takeover: bool) {
        let has_scenes = file.is_some_and(|app| !app.scenes().is_empty());
        self.record(now, ShowCommand::Start { journal: id, is_takeover, has_scenes });
        if let Some(app) = file {
            self.follow_file(now, host, app, !is_takeover);
        }
    }

    /// Edits the show, as far as the file of `host` has changed.
    pub fn follow_file(&mut self, now: Time, host: Option<NodeId>, app: &Arc<App>, was_stopped: bool) {
        // A journal of format 1 or 2 may have had its session ended, and archived without any wording.
        if self.show.app().is_none() {
            self.archive(self.show.ended_session().map(|ended| show_with_app(ended.clone(), app)));
        }
        self.record(now, ShowCommand::File(FileNews { host, app, was_stopped, leads: true }));
    }

    /// Executes an order of the operator's, with what the clock implies before it and what the order implies after.
    /// `featured` is the highest that any app has, and `is_running` says whether this host makes the show's frames.
    pub fn execute_order(
        &mut self,
        now: Time,
        command: &Command,
        featured: u64,
        is_running: bool,
    ) -> Result<(Applied, Vec<OperatorPress>), String> {
        self.record(now, ShowCommand::Tick { is_running });
        let crowd = is_running.then(|| self.frame.clone());
        let decision = self.execute(now, ShowCommand::Order { command, crowd: crowd.as_deref(), featured });
        let Decision { cleared, moved, restored, presses, .. } = decision.map_err(|rejection| rejection.to_string())?;
        self.record(now, ShowCommand::Tick { is_running });
        let controls = [(self.show.stage.app.name().to_owned(), self.show.controls().clone())].into();
        Ok((Applied { controls, cleared, moved, restored, game: None }, presses))
    }

    /// Adds a record that has been decided, here or by the active host.
    pub fn append(&mut self, record: Record) {
        self.archive(self.show.archived_by(&record));
        self.appended += 1;
        self.lines += record.lines();
        // While the disk fails the show goes on, and what waits must not grow with it.
        if self.lines - self.written_lines > limits::UNWRITTEN as u64 {
            self.write_whole();
        }
        if !self.must_replace {
            self.next_write.records.push(record.clone());
        }
        let change = self.show.apply(record.clone());
        match &change {
            Change::Round { action, .. } => {
                for totals in Arc::make_mut(&mut self.frame).totals.values_mut() {
                    totals.shift_remove(action);
                }
            }
            Change::Session => Arc::make_mut(&mut self.frame).totals.clear(),
            _ => {}
        }
        self.recent.push((record, change));
    }

    /// Goes on with the active host's `show`. If a session has ended there that this host still had, it is archived.
    pub fn replace(&mut self, show: Show) {
        self.archive(self.show.archived_for(&show).cloned());
        self.show = show;
        self.appended += 1;
        self.write_whole();
    }

    /// Has the next write be the whole show.
    pub fn write_whole(&mut self) {
        self.next_write.records.clear();
        self.must_replace = true;
    }

    pub fn is_writing(&self) -> bool {
        self.writing.is_some()
    }

    pub fn is_stored(&self) -> bool {
        self.stored >= self.appended
    }

    pub fn writing_since(&self) -> Option<Time> {
        self.writing.map(|(_, since)| since)
    }

    /// All that waits for the disk, unless a write is under way. So a slow disk means larger writes.
    pub fn start_write(&mut self, now: Time) -> Option<JournalWrite> {
        if self.is_writing() || (self.stored == self.appended && !self.must_replace) {
            return None;
        }
        self.writing = Some((self.appended, now));
        let mut write = std::mem::take(&mut self.next_write);
        let needed = self.show.record_count() as u64;
        if self.must_replace {
            write.replacement = Some(self.show.clone());
        } else if self.lines > 2 * needed + SPARE_LINES {
            write.compacted = Some(self.show.clone());
        }
        if write.replacement.is_some() || write.compacted.is_some() {
            self.lines = needed;
        }
        self.must_replace = false;
        self.written_lines = self.lines;
        Some(write)
    }

    pub fn on_stored(&mut self) {
        self.stored = self.writing.take().map_or(self.stored, |(sequence, _)| sequence);
    }

    /// Archives the last session once more, since a merge has added to it.
    pub fn archive_ended_session(&mut self) {
        let ended = self.show.ended_session().filter(|ended| ended.cast_count() > 0).cloned();
        self.next_write.archives.extend(ended.map(|show| Snapshot { show, frame: Arc::default() }));
    }

    fn archive(&mut self, session: Option<Show>) {
        let session = session.filter(|session| session.cast_count() > 0);
        self.next_write.archives.extend(session.map(|show| Snapshot { show, frame: self.frame.clone() }));
    }
}

#[cfg(test)]
mod tests {
    use sage_aggregation::GameState;

    use super::*;
    use crate::show::{Game, Switch};

    fn toggle(journal: &mut Journal) {
        journal.append(Record::Switch { switch: Switch::Locked(journal.appended.is_multiple_of(2)), at: 1 });
        journal.recent.clear();
    }

    #[test]
    fn changed_minds_do_not_grow_the_file() {
        let mut journal = Journal::new(Time::ZERO, Show::default(), 0);
        let mut lines = 0;
        for _ in 0..3 * SPARE_LINES {
            toggle(&mut journal);
            let write = journal.start_write(Time::ZERO).unwrap();
            lines = write.compacted.map_or(lines + write.records.len(), |show| show.into_records().count());
            journal.on_stored();
            assert!(lines as u64 <= SPARE_LINES + 2);
        }
    }

    #[test]
    fn a_large_game_grows_neither_the_file_nor_what_waits_for_the_disk() {
        let state = GameState::new(&"x".repeat(16_000)).unwrap();
        let game = Game { state: Some(state), runner: None };
        let mut journal = Journal::new(Time::ZERO, Show::default(), 0);
        let mut states_in_file = 0;
        for _ in 0..1000 {
            journal.record(Time::ZERO, ShowCommand::Game(game.clone()));
            let write = journal.start_write(Time::ZERO).unwrap();
            states_in_file = if write.compacted.is_some() { 1 } else { states_in_file + write.records.len() };
            journal.on_stored();
            assert!(states_in_file * 16_000 < 600_000);
        }
        for _ in 0..1000 {
            journal.record(Time::ZERO, ShowCommand::Game(game.clone()));
            assert!(journal.next_write.records.len() * 16_000 < 9_000_000);
        }
    }

    #[test]
    fn a_disk_that_does_not_answer_costs_bounded_memory_and_no_record() {
        let mut journal = Journal::new(Time::ZERO, Show::default(), 0);
        for _ in 0..2 * limits::UNWRITTEN + 1 {
            toggle(&mut journal);
            assert!(journal.next_write.records.len() <= limits::UNWRITTEN);
        }
        let write = journal.start_write(Time::ZERO).unwrap();
        assert!(write.records.is_empty() && write.replacement.unwrap().controls().locked);
    }
}
