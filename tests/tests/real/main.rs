//! Sage as users run it: real processes, on loopback or in network namespaces.

mod commands;
mod folding;
mod harness;
#[cfg(target_os = "linux")]
mod lan;
mod web;
