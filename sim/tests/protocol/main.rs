//! The protocol, tested on the simulator's clock.

mod apps;
mod attachment;
mod errands;
mod promises;
mod room;
mod selection;
mod sources;
