//! The protocol, tested on the simulator's clock.

mod apps;
mod attachment;
mod errands;
mod faults;
mod field;
mod operator;
mod overload;
mod promises;
mod room;
mod scale;
mod scripts;
mod selection;
mod sources;
mod trust;
