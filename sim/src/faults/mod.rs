//! A show that goes wrong in ways that a seed chooses, and a checker for each of Sage's nine promises.
//!
//! Every run has the same acts: a calm spell, the death of one server, chaos, and calm again. What the crowd
//! really did is written in a [`History`], and the checkers hold each frame against that.

mod chaos;
pub mod checks;
mod history;
mod show;

pub use self::history::{Death, History, Person, Shown, seconds};
pub use self::show::perform;

/// A promise that a run broke.
#[derive(Debug, thiserror::Error)]
#[error(
    "seed {seed} broke promise {number}, {name}: {how}\n  replay it with: sim faults --seed {seed} --seeds 1 --trace"
)]
pub struct Violation {
    /// Replays the run.
    pub seed: u64,
    /// From 1.
    pub number: usize,
    /// The promise's name.
    pub name: &'static str,
    /// What the checker saw.
    pub how: String,
}

/// Holds a run against every promise.
pub fn judge(history: &History) -> Result<(), Violation> {
    (1..).zip(checks::ALL).try_for_each(|(number, (name, check))| {
        check(history).map_err(|how| Violation { seed: history.seed, number, name, how })
    })
}
