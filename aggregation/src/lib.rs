//! What a crowd can do, and how many inputs become one result.
//!
//! An [`Action`] turns what a source says (a [`Datum`]) into a compact [`Value`]. A
//! [`History`] keeps each source's latest values until their TTL and folds them into one
//! [`Summary`] per action. Summaries merge in any order with the same result, and only the last
//! one, which covers a whole group, is turned into the [`Outcome`] that a [`Frame`] shows.
//!
//! A [`Script`] or an [`Algorithm`] can take the place of the built-in aggregates.
//!
//! This crate does no I/O and reads no clock.
//!
//! It is a part of `sage-node`, and is released in step with it. Only what that crate re-exports is stable.

mod action;
mod aggregate;
mod algorithm;
mod appearance;
mod datum;
mod exact;
mod frame;
mod game;
mod histogram;
mod history;
mod name;
mod pacing;
mod presses;
mod scale;
mod script;
mod spec;
mod summary;
mod time;
mod unicode;

pub use action::{Action, Value, ValueError};
pub use algorithm::{Algorithm, Decider, Decision, Situation, Tick};
pub use appearance::{Control, Tilt, check_color, check_label, check_title};
pub use datum::Datum;
pub use frame::{Frame, GroupFrame, Leader, Named, Outcome, QuorumProgress};
pub use game::{GameState, GameStateError, MAX_GAME_BYTES};
pub use histogram::Histogram;
pub use history::{GroupSummary, History, Mark, Record, Slot, SourceKey, Stamp, Update};
pub use name::{MAX_CHOICE_BYTES, MAX_NAME_BYTES, check_name, listed, plain_line, quoted, steers_text};
pub use pacing::{Gate, renewal_interval};
pub use presses::PressWindow;
pub use script::{Script, ScriptSpec, ScriptState};
pub use spec::{ActionSpec, AggregateKind, Kind, MAX_AXES, MAX_CHOICES, MAX_WINDOW_MS, SpecError, Values};
pub use summary::Summary;
pub use time::Time;
pub use unicode::{find_text, normalized, position_of_text, respell, same_text};

/// A map for what is looked up for every event. Its order is that of its insertions, so a seed replays a run.
/// Its keys must be ones that a stranger cannot choose freely, such as hashes and counters.
pub type Keyed<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
