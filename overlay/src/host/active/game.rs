//! The game's state while it changes, and who may change it.
//!
//! A game sets its state many times a second, and the next frame has it at once. The journal gets only the latest state,
//! twice a second, and takes it to the disk and the standby like any other switch.

use std::sync::Arc;

use sage_aggregation::{Frame, Time};

use crate::host::journal::Journal;
use crate::limits;
use crate::show::{Applied, Game, GameUpdate, OrderError, Show, ShowCommand};
use crate::timeouts::{GAME_SAVE_INTERVAL, RUNNER_SILENCE};

pub(super) struct LiveGame {
    /// The game as it was last set here. While it is running, a merge cannot replace it with another host's.
    latest: Option<Game>,
    /// When the game was last set or claimed.
    updated: Time,
    next_save: Time,
}

impl LiveGame {
    /// Goes on from the game in the journal. Its runner may go on too, unless another claims the game first.
    pub fn new() -> Self {
        Self { latest: None, updated: Time::LONG_AGO, next_save: Time::LONG_AGO }
    }

    pub fn update(&mut self, now: Time, journal: &mut Journal, update: &GameUpdate) -> Result<Applied, OrderError> {
        if update.runner.as_ref().is_some_and(|runner| runner.is_empty() || runner.len() > limits::ID_BYTES) {
            return Err(OrderError::Invalid(format!("`runner` must have 1 to {} bytes", limits::ID_BYTES)));
        }
        let current = self.current(journal.show());
        let is_runner = update.runner == current.runner;
        let state = match (&update.state, &update.runner) {
            (None, None) => {
                return Err(OrderError::Invalid("send the game's state as JSON in the body of POST /desk/game".into()));
            }
            (None, Some(_)) if is_runner || !self.is_running(now) => current.state,
            (Some(state), runner) if is_runner || runner.is_none() => Some(state.clone()).filter(|own| !own.is_null()),
            _ => return Err(OrderError::NotRunner),
        };
        let claimed = state.clone().filter(|_| update.state.is_none());
        self.latest = Some(Game { state, runner: update.runner.clone() });
        self.updated = now;
        // A new runner is saved at once, or a takeover could give the game back to the one before.
        if !is_runner || now >= self.next_save {
            self.save(now, journal);
        }
        Ok(Applied { game: claimed, ..Applied::default() })
    }

    pub fn upkeep(&mut self, now: Time, journal: &mut Journal) {
        if now >= self.next_save {
            self.save(now, journal);
            if !self.is_running(now) {
                self.latest = None;
            }
        }
    }

    /// Puts the latest state in the journal, unless it is there.
    pub fn save(&mut self, now: Time, journal: &mut Journal) {
        if let Some(game) = self.latest.as_ref().filter(|&game| *game != journal.show().stage.game()) {
            journal.record(now, ShowCommand::Game(game.clone()));
            self.next_save = now + GAME_SAVE_INTERVAL;
        }
    }

    /// `frame` with the game in it; or none if there is no game.
    pub fn add_to(&self, now: Time, show: &Show, frame: &Frame) -> Option<Arc<Frame>> {
        let state = self.current(show).state;
        if state.is_none() && !self.is_running(now) {
            return None;
        }
        let mut frame = frame.clone();
        frame.game = state;
        frame.game_running = self.is_running(now);
        Some(Arc::new(frame))
    }

    fn current(&self, show: &Show) -> Game {
        self.latest.clone().unwrap_or_else(|| show.stage.game())
    }

    fn is_running(&self, now: Time) -> bool {
        now - self.updated < RUNNER_SILENCE
    }
}
