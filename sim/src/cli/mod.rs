//! The `sim` command. It is in the library so that tests can build the same binary.

mod bench;
mod compare;
mod crowd;
mod faults;
mod progress;
mod qos;
mod run;
mod scenario;
mod studies;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, Parser, Subcommand};

const START: &str = "To begin:
  sim run --app APP.toml --sources 400 --high 1 --medium 2 --low 0
  sim compare --app APP.toml --sources 400 --high 1 --medium 2 --low 0 --html weights.html";

/// Plans a show: runs Sage's own protocol code on simulated devices, or a live crowd against real ones.
#[derive(Parser)]
#[command(name = "sim", bin_name = "sim", version, after_help = START)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate your show: will these devices carry this crowd?
    Run(Box<run::Run>),
    /// Try several QoS weightings on your show, and say which to choose
    Compare(Box<compare::Compare>),
    /// Rehearse with a live crowd, against real nodes
    Crowd(Box<crowd::Crowd>),
    /// Study: ways of placing tasks, as the QoS paper compares them
    Qos(qos::Qos),
    /// Study: what each way of placing tasks is worth in the full protocol
    Worth(studies::Worth),
    /// Study: the Sage paper's questions
    Sage(studies::Sage),
    /// Study: how the host's work and control traffic grow with the number of agents
    Growth(studies::Growth),
    /// For developers: check Sage's promises under seeded faults
    Faults(faults::Faults),
    /// For developers: measure real nodes on loopback, beside Mosquitto, NATS and a Node server
    Bench(bench::Bench),
    #[command(flatten)]
    Manual(sage_node::cli::Manual),
}

/// The flags that say where a report goes.
#[derive(Args, Default)]
struct Output {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write a page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Output {
    /// Prints the report, and writes its page. A failure of one does not lose the other, since a run may be long.
    fn present(&self, json: &impl serde::Serialize, text: &str, page: impl FnOnce() -> String) -> anyhow::Result<()> {
        let printed = if self.json { print_json(json) } else { print(text) };
        if let Some(path) = &self.html {
            write(path, &page())?;
        }
        printed
    }
}

/// Runs the command on this process's command line.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command.unwrap_or_else(|| Command::Run(Box::default())) {
        Command::Run(run) => run.run(),
        Command::Compare(compare) => compare.run(),
        Command::Qos(qos) => qos.run(),
        Command::Worth(worth) => worth.run(),
        Command::Sage(sage) => sage.run(),
        Command::Growth(growth) => growth.run(),
        Command::Crowd(crowd) => crowd.run(),
        Command::Faults(faults) => faults.run(),
        Command::Bench(bench) => bench.run(),
        Command::Manual(manual) => manual.print(<Cli as clap::CommandFactory>::command()),
    };
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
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

fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| std::fs::write(path, text)).with_context(|| format!("cannot write {path:?}"))
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1e6).contains(number)).ok_or("use a number from 0 to 1000000")
}
