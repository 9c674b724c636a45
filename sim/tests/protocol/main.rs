//! The protocol, tested on the simulator's clock.

mod air;
mod apps;
mod attachment;
mod ballots;
mod budget;
mod claimed_age;
mod cues;
mod faults;
mod holdings;
mod host_requests;
mod islands;
mod model;
mod one_log;
mod operator;
mod overload;
mod promises;
mod quiz;
mod room;
mod scale;
mod scenes;
mod scripts;
mod selection;
mod sources;
mod standby;
mod trust;
mod venue;
