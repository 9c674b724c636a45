//! The `sim` command. It is in the library, so that a program can add its own strategies and adapters to it.

mod bench;
mod compare;
mod crowd;
mod faults;
mod output;
mod progress;
mod request;
mod run;
mod studies;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::output::{is_closed_pipe, print, print_json};
use crate::lab::Lab;

const START: &str = "To begin:
  sim run --app APP.toml --sources 400 --high 1 --medium 2 --low 0
  sim compare --app APP.toml --sources 400 --high 1 --medium 2 --low 0 --html weights.html";

/// Plans a show: runs Sage's own protocol code on simulated nodes, or a live crowd against real ones.
#[derive(Parser)]
#[command(name = "sim", bin_name = "sim", version, after_help = START)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate your show: will these nodes carry this crowd?
    Run(Box<run::Run>),
    /// Try several QoS weightings on your show, and say which to choose
    Compare(Box<compare::Compare>),
    /// Rehearse with a live crowd, against real nodes
    Crowd(Box<crowd::Crowd>),
    /// Study: ways of placing tasks, as the QoS paper compares them
    Qos(Box<studies::Qos>),
    /// Study: what each way of placing tasks is worth in the full protocol
    Worth(Box<studies::Worth>),
    /// Study: the Sage paper's questions
    Sage(Box<studies::Sage>),
    /// Study: how the host's work and control traffic grow with the number of nodes
    Growth(Box<studies::Growth>),
    /// Study: every figure of both papers that can be simulated
    Papers(studies::Papers),
    /// For developers: check Sage's promises under seeded faults
    Faults(faults::Faults),
    /// For developers: measure real nodes on loopback, beside Mosquitto, NATS and a Node server
    Bench(bench::Bench),
    #[command(flatten)]
    Manual(sage_node::cli::Manual),
}

/// What every study is run with.
#[derive(Clone, Copy)]
struct Context<'a> {
    lab: &'a Lab,
    /// The command line, as a shell would take it.
    command: &'a str,
}

impl Lab {
    /// Runs `sim` with this process's command line.
    pub fn main(&self) -> ExitCode {
        self.run(std::env::args_os())
    }

    /// Runs `sim` with these words, of which the first is the program's name. It prints its report, and any error.
    pub fn run(&self, words: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        let words = Vec::<OsString>::from_iter(words.into_iter().map(Into::into));
        let command = match Cli::try_parse_from(&words) {
            Ok(cli) => cli.command.unwrap_or_else(|| Command::Run(Box::default())),
            Err(error) => {
                let _ = error.print();
                return ExitCode::from(error.exit_code() as u8);
            }
        };
        match command.run(Context { lab: self, command: &command_line(&words) }) {
            Err(error) if !is_closed_pipe(&error) => {
                let _ = writeln!(io::stderr(), "{}", sage_node::unstable::printable(&format!("{error:#}")));
                ExitCode::from(if matches!(error.downcast_ref(), Some(sage_node::Error::Usage(_))) { 2 } else { 1 })
            }
            _ => ExitCode::SUCCESS,
        }
    }
}

impl Command {
    fn run(self, cx: Context<'_>) -> anyhow::Result<()> {
        cx.lab.check().map_err(sage_node::Error::Usage)?;
        match self {
            Self::Run(run) => run.run(cx),
            Self::Compare(compare) => compare.run(cx),
            Self::Qos(qos) => qos.run(cx),
            Self::Worth(worth) => worth.run(cx),
            Self::Sage(sage) => sage.run(cx),
            Self::Growth(growth) => growth.run(cx),
            Self::Papers(papers) => papers.run(cx),
            Self::Crowd(crowd) => crowd.run(),
            Self::Faults(faults) => faults.run(),
            Self::Bench(bench) => bench.run(cx),
            Self::Manual(manual) => manual.print(Cli::command()),
        }
    }
}

/// The program is named without its folder.
fn command_line(words: &[OsString]) -> String {
    let program = words.first().and_then(|path| Path::new(path).file_stem());
    let words = program.into_iter().chain(words.iter().skip(1).map(OsString::as_os_str));
    Vec::from_iter(words.map(|word| shell_escape::escape(word.to_string_lossy()))).join(" ")
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1e6).contains(number)).ok_or("use a number from 0 to 1000000")
}
