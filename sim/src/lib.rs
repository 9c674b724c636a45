//! Runs Sage's own protocol machines, through their own codec, on a virtual clock and network.
//!
//! A [`World`] depends on its seed and on what is done to it, and on nothing else.
//!
//! The `sim` command is the stable way to use this crate. Its Rust items are for Sage's own tests.

#![doc(hidden)]

#[cfg(feature = "cli")]
mod bench;
mod channel;
#[cfg(feature = "cli")]
pub mod cli;
mod device;
pub mod faults;
mod islands;
#[cfg(feature = "cli")]
mod live;
mod network;
pub mod parallel;
pub mod placement;
#[cfg(feature = "cli")]
mod plot;
pub mod radio;
#[cfg(feature = "cli")]
mod random_input;
#[cfg(feature = "cli")]
pub mod run;
pub mod stats;
#[cfg(feature = "cli")]
mod studies;
#[cfg(feature = "cli")]
mod table;
mod tcp;
mod world;

pub use channel::Airtime;
pub use device::{Costs, DeviceId, Log};
pub use islands::Islands;
pub use network::{Delay, Loss};
pub use world::{AccessPointId, Page, World};
