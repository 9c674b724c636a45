//! Runs Sage's real state machines, through the real codec, on a virtual clock and network.
//!
//! A [`World`] stands in for the driver in `sage-node` and for nothing else. Its seed decides every
//! delay, key and random choice, so a seed replays a run.

mod device;
mod network;
mod world;

pub use device::{DeviceId, Log};
pub use network::Delay;
pub use world::World;
