//! Which server works on which task, after *On the Quality of Service for Fully-distributed Event
//! Processing System* by Sunyanan Choochootkaew, Hirozumi Yamaguchi and Teruo Higashino.
//!
//! A [`Task`] has [`Weights`]; a server has a [`Class`] and a capacity, and tells the others what it
//! holds in a [`Proposal`]. From its [`View`] of the tasks and proposals, each server works out its
//! own next proposal. No server assigns anything to another.
//!
//! Selection is a pure function of integers. This crate does no I/O and reads no clock.
//!
//! It is a part of `sage-node`, and is released in step with it. Only what that crate re-exports is stable.

mod class;
mod plan;
mod quota;
mod utility;
mod view;
mod weights;

pub use class::{Class, UnknownClass};
pub use plan::Move;
pub use utility::{Pool, Rules};
pub use view::{Proposal, Task, TaskId, View};
pub use weights::{Weights, WeightsError};
