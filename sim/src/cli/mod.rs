//! The `sim` command. It is here so that tests can build the same binary.

mod crowd;
mod faults;
mod progress;
mod qos;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs Sage's own protocol code on simulated devices, or a live crowd against real ones.
#[derive(Parser)]
#[command(name = "sim", bin_name = "sim", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate a deployment: will these devices carry this crowd?
    Run(Box<run::Run>),
    /// Compare ways of placing tasks, as the QoS paper does
    Qos(qos::Qos),
    /// Rehearse with a live crowd, against real nodes
    Crowd(Box<crowd::Crowd>),
    /// Check Sage's nine promises under seeded faults
    Faults(faults::Faults),
}

/// Runs the command on this process's command line.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command.unwrap_or_else(|| Command::Run(Box::default())) {
        Command::Run(run) => run.run(),
        Command::Qos(qos) => qos.run(),
        Command::Crowd(crowd) => crowd.run(),
        Command::Faults(faults) => faults.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error:#}");
            ExitCode::from(if matches!(error.downcast_ref(), Some(sage_node::Error::Usage(_))) { 2 } else { 1 })
        }
    }
}

fn print(text: &str) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn print_json(report: &impl serde::Serialize) -> anyhow::Result<()> {
    print(&serde_json::to_string(report)?)
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1e6).contains(number)).ok_or("use a number from 0 to 1000000")
}
