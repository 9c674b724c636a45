//! Sage as users run it: real processes, on loopback or in network namespaces.

#[cfg(target_os = "linux")]
mod air;
#[cfg(target_os = "linux")]
mod android;
#[cfg(target_os = "linux")]
mod browser;
mod commands;
mod cues;
mod demo;
mod desk;
#[cfg(target_os = "linux")]
mod doctor;
mod editing;
#[cfg(target_os = "linux")]
mod faults;
mod folding;
mod game;
mod harness;
#[cfg(target_os = "linux")]
mod keys;
#[cfg(target_os = "linux")]
mod lan;
mod layers;
mod library;
#[cfg(unix)]
mod manual;
mod osc_input;
mod outputs;
mod pages;
#[cfg(target_os = "linux")]
mod peers;
mod platforms;
mod recordings;
mod released;
#[cfg(target_os = "linux")]
mod rigs;
mod scenes;
mod scripts;
mod sessions;
mod shows;
mod sim;
#[cfg(target_os = "linux")]
mod standby;
mod start;
#[cfg(target_os = "linux")]
mod studies;
mod successors;
#[cfg(target_os = "linux")]
mod terminal;
mod text;
mod typed;
mod web;
