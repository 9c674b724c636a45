//! `sim faults`.

use clap::{Args, value_parser};

use super::{print, progress};
use crate::{faults, parallel};

#[derive(Args)]
pub(super) struct Faults {
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// How many seeds
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=10_000_000))]
    seeds: u32,
    /// Only each seed's run with this many hosts and no plain successor: 1, or 2 [default: all three runs]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=2))]
    hosts: Option<u8>,
    /// Only each seed's run with nodes without an app file as successors, guests and a second show
    #[arg(long, conflicts_with = "hosts")]
    successors: bool,
    /// Print the first seed's faults, and what each node logged
    #[arg(long)]
    trace: bool,
}

impl Faults {
    pub fn run(self) -> anyhow::Result<()> {
        let runs = |seed| {
            let only = self.hosts.or(self.successors.then_some(3));
            let kinds = (1..).zip([faults::run_seed, faults::run_seed_with_standby, faults::run_seed_with_successors]);
            kinds.filter(move |&(kind, _)| only.is_none_or(|only| only == kind)).map(move |(_, run)| run(seed))
        };
        if self.trace {
            let mut lines = runs(self.seed.into()).flat_map(|history| history.trace);
            lines.try_for_each(|(at, line)| print(&format!("{} {line}", faults::seconds(at))))?;
        }
        let seeds = Vec::from_iter((0..self.seeds).map(|count| u64::from(self.seed) + u64::from(count)));
        let run = |&seed: &u64| {
            runs(seed).fold((0, None), |(frames, violation), history| {
                (frames + history.frames.len(), violation.or(faults::check_all(&history).err()))
            })
        };
        let (frames, violations): (Vec<_>, Vec<_>) = parallel::map(&seeds, run, progress::bar()).into_iter().unzip();
        let broken: Vec<_> = violations.into_iter().flatten().collect();
        broken.iter().try_for_each(|violation| print(&violation.to_string()))?;
        anyhow::ensure!(broken.is_empty(), "{} of {} seeds broke a promise", broken.len(), seeds.len());
        let frames: usize = frames.iter().sum();
        print(&format!("{} seeds kept every promise, over {frames} simulated frames", seeds.len()))
    }
}
