//! Sage as users run it: real processes, on loopback or in network namespaces.

#[cfg(target_os = "linux")]
mod browser;
mod commands;
#[cfg(target_os = "linux")]
mod faults;
mod folding;
mod harness;
#[cfg(target_os = "linux")]
mod lan;
mod pages;
mod sim;
#[cfg(target_os = "linux")]
mod terminal;
mod web;
