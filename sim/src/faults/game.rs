//! Two runners that play one game through any node, and the checker of what becomes of its state.
//!
//! The game only counts its steps, so a frame shows how old its state is.

use std::time::Duration;

use sage_aggregation::{Frame, GameState, Time};
use sage_overlay::{Command, Order, OrderError};

use super::History;
use super::checks::ensure;
use super::history::seconds;
use super::workload::FaultRun;
use crate::DeviceId;

const STEP_INTERVAL: Duration = Duration::from_millis(100);
/// Each runner in turn sleeps through the first part of this time, as a hidden page does.
const TURN: Duration = Duration::from_secs(9);
const SLEEP: Duration = Duration::from_secs(3);
/// How much of the game a new host may have lost.
const MOST_AGE: Duration = Duration::from_secs(1);

/// The game's state in one frame.
#[derive(Clone, Copy, Debug)]
pub struct GameStep {
    /// When the frame was made.
    pub at: Time,
    /// The index of the frame's host, and when that had last started.
    pub run: (usize, Time),
    /// How many steps the game has made.
    pub step: u64,
}

/// A page or a program that runs the game whenever it can.
pub(super) struct Runner {
    index: usize,
    /// How often the runner has lost its node. It then goes on at the next, under a new id.
    moves: usize,
    /// The step that the runner has got to, while it believes that it has the game.
    step: Option<u64>,
    /// The node that has yet to answer, and the number of the request.
    asked: Option<(DeviceId, u64)>,
    next_request: Time,
}

impl Runner {
    pub fn new(index: usize) -> Self {
        Self { index, moves: index, step: None, asked: None, next_request: Time::ZERO }
    }

    fn is_asleep(&self, now: Time) -> bool {
        let elapsed = (now - Time::ZERO).as_millis();
        (elapsed / TURN.as_millis()) as usize % 2 == self.index && elapsed % TURN.as_millis() < SLEEP.as_millis()
    }
}

impl GameStep {
    pub(super) fn of(at: Time, run: (usize, Time), frame: &Frame) -> Self {
        Self { at, run, step: step_of(frame.game.as_ref()) }
    }
}

impl FaultRun {
    /// Has each runner read its answer, and claim the game or make a step.
    pub(super) fn play_game(&mut self) {
        let now = self.world.now();
        for runner in &mut self.runners {
            if let Some((node, request)) = runner.asked {
                match self.world.take_game_answer(node, request) {
                    Some(Ok(applied)) => runner.step = runner.step.or(Some(step_of(applied.game.as_ref()))),
                    Some(Err(OrderError::NotRunner)) => runner.step = None,
                    None if self.world.is_awaiting_game(node, request) => continue,
                    _ => {
                        runner.step = None;
                        runner.moves += 1;
                    }
                }
                runner.asked = None;
            }
            let node = self.servers[runner.moves % self.servers.len()];
            if !self.world.is_running(node) {
                runner.step = None;
                runner.moves += 1;
            } else if now >= runner.next_request && !runner.is_asleep(now) {
                runner.step = runner.step.map(|step| step + 1);
                let state = runner.step.map(|step| GameState::new(&step).expect("a number is JSON"));
                let id = format!("runner {} {}", runner.index, runner.moves);
                let request = self.world.post_game(node, Command::game(state, Some(id)).of_show(self.show));
                runner.asked = Some((node, request));
                runner.next_request = now + STEP_INTERVAL;
            }
        }
    }
}

/// No runner sets the game back, a new host has it as it was a second before at most, and it runs again after the faults.
pub(super) fn the_game_goes_on(history: &History) -> Result<(), String> {
    let Some(last) = history.game.last() else { return Ok(()) };
    for (index, pair) in history.game.windows(2).enumerate() {
        let (before, now) = (pair[0], pair[1]);
        let is_about_sessions = |order| matches!(order, Order::Afresh | Order::Undo | Order::Resume);
        let mut orders = history.orders.iter().filter(|given| is_about_sessions(given.order));
        let has_new_session = orders.any(|given| given.during.start <= now.at && before.at <= given.during.end);
        // Two active hosts have a game each, and a stalled host's disk is as slow as the rest of it.
        let mut excused = history.divided.iter().chain(&history.host_stalls);
        if has_new_session || excused.any(|span| span.start <= now.at && before.at <= span.end) {
            continue;
        }
        let least = if now.run == before.run {
            before.step
        } else {
            let recent = history.game[..=index].iter().rev().take_while(|own| before.at - own.at <= MOST_AGE);
            recent.map(|own| own.step).min().unwrap_or(0)
        };
        ensure!(now.step >= least, now.at, "the game has gone back from step {} to {}", before.step, now.step);
    }
    let mut settled = history.game.iter().filter(|own| own.at >= history.settled);
    ensure!(settled.any(|own| own.step != last.step), last.at, "the game stands still at step {}", last.step);
    Ok(())
}

fn step_of(state: Option<&GameState>) -> u64 {
    state.map_or(0, |state| state.parse().expect("the runners set only numbers"))
}
