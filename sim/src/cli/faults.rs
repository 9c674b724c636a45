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
    /// Print the first seed's faults, and what each device logged
    #[arg(long)]
    trace: bool,
}

impl Faults {
    pub fn run(self) -> anyhow::Result<()> {
        if self.trace {
            faults::run_seed(self.seed.into())
                .trace
                .iter()
                .try_for_each(|(at, line)| print(&format!("{} {line}", faults::seconds(*at))))?;
        }
        let seeds = Vec::from_iter((0..self.seeds).map(|count| u64::from(self.seed) + u64::from(count)));
        let run = |&seed: &u64| {
            let history = faults::run_seed(seed);
            (history.frames.len(), faults::check_all(&history).err())
        };
        let (frames, violations): (Vec<_>, Vec<_>) = parallel::map(&seeds, run, progress::bar()).into_iter().unzip();
        let broken: Vec<_> = violations.into_iter().flatten().collect();
        broken.iter().try_for_each(|violation| print(&violation.to_string()))?;
        anyhow::ensure!(broken.is_empty(), "{} of {} seeds broke a promise", broken.len(), seeds.len());
        print(&format!(
            "{} seeds kept all ten promises, over {} simulated frames",
            seeds.len(),
            frames.iter().sum::<usize>()
        ))
    }
}
