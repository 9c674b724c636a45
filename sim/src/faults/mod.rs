//! Runs with faults that a seed chooses, and a checker for each of Sage's promises.
//!
//! Every run has the same phases: a healthy network, the death of one server, random faults, and recovery. In a run
//! with two hosts or with successors, the server that dies is the active host. What the crowd really did is recorded in a
//! [`History`], and the checkers compare each frame with that. Some seeds also play a quiz, and some put part of the
//! room behind a relay.

mod chaos;
pub mod checks;
mod game;
mod history;
mod hosts;
mod model;
mod operator;
mod people;
mod quiz;
#[cfg(feature = "cli")]
mod second_device;
mod setup;
mod show_checks;
mod standby_check;
mod stranger_check;
mod successors;
mod workload;

pub use self::game::GameStep;
pub use self::history::{
    Answer, Cast, ChosenNickname, Comparison, Death, EmittedFrame, GivenOrder, HeldValue, History, HostLoss, OtherShow,
    Person, RunKind, Tab, Takeover, Trial, seconds,
};
pub use self::hosts::run_seed_with_standby;
pub use self::setup::{FINDINGS, STANDBY_FINDINGS};
pub use self::show_checks::SHOW_CHECKS;
pub use self::successors::run_seed_with_successors;
pub use self::workload::run_seed;

/// A promise that a run broke.
#[derive(Debug, thiserror::Error)]
#[error(
    "seed {seed} broke {promise}: {how}\n  replay it with: sim faults --seed {seed} --seeds 1 {} --trace", kind.flag()
)]
pub struct Violation {
    /// The seed that replays the run.
    pub seed: u64,
    /// Which of the seed's runs it was.
    pub kind: RunKind,
    /// The promise's number and name, or the name of a rule of the show.
    pub promise: String,
    /// What the checker saw.
    pub how: String,
}

/// Checks a run against every promise, and every rule of the show.
pub fn check_all(history: &History) -> Result<(), Violation> {
    let violation = |promise, how| Violation { seed: history.seed, kind: history.kind, promise, how };
    for (number, name, check) in checks::ALL {
        check(history).map_err(|how| violation(format!("promise {number}, {name}"), how))?;
    }
    for (name, check) in SHOW_CHECKS {
        check(history).map_err(|how| violation(format!("the rule that {name}"), how))?;
    }
    Ok(())
}
