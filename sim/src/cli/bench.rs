//! `sim bench`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::{Args, ValueEnum, value_parser};

use super::print;
use crate::bench::{self, Case};

#[derive(Args)]
pub(super) struct Bench {
    /// [default: all of them, which takes half an hour]
    #[arg(ignore_case = true)]
    cases: Vec<Case>,
    /// Runs of each short measurement
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..=100))]
    runs: u32,
    /// The length of one
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// The length of each run of `endurance`
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = value_parser!(u64).range(1..=86_400))]
    endurance: u64,
    /// For a quick look: divide every crowd, and the quiz's questions, by this
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    shrink: u32,
    /// The program to measure [default: the one beside this]
    #[arg(long, value_name = "FILE")]
    sage_node: Option<PathBuf>,
}

impl Bench {
    pub fn run(self) -> anyhow::Result<()> {
        ensure!(cfg!(target_os = "linux"), "the benchmarks read /proc, so they need Linux");
        let sage_node =
            self.sage_node.map_or_else(|| std::env::current_exe().map(|own| own.with_file_name("sage-node")), Ok)?;
        ensure!(sage_node.is_file(), "there is no {sage_node:?}; run `cargo build --release`, or give --sage-node");
        let _ = rlimit::increase_nofile_limit(1 << 20);
        let bench = bench::Bench {
            runs: self.runs,
            seconds: Duration::from_secs(self.seconds),
            endurance: Duration::from_secs(self.endurance),
            shrink: self.shrink as usize,
            sage_node,
            scratch: tempfile::tempdir()?,
        };
        print(&format!(
            "Measured on loopback, which is not Wi-Fi. A figure with a range is the median of {} runs.",
            self.runs
        ))?;
        for case in if self.cases.is_empty() { Case::value_variants() } else { &self.cases } {
            let about = case.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string));
            print(&format!("\n{}", about.unwrap_or_default()))?;
            print(&case.run(&bench, &|line| drop(print(line)))?.text())?;
        }
        Ok(())
    }
}
