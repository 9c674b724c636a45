//! `sim qos`.

use clap::{Args, value_parser};

use super::{print, print_json, progress};
use crate::parallel;
use crate::placement::{Score, Setup, Strategy};
use crate::stats::Spread;
use crate::table::Table;

/// The paper's gains in throughput, in percent.
const PAPER_GAINS: [(Strategy, f64); 3] =
    [(Strategy::Random, 29.4), (Strategy::RoundRobin, 17.6), (Strategy::Qoc, 31.3)];

#[derive(Args)]
pub(super) struct Qos {
    /// High agents, which hold 5 tasks and take 0.02 s a sample
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(..=2000))]
    high: u32,
    /// Medium agents: 2 tasks, 0.05 s
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(..=2000))]
    medium: u32,
    /// Low agents: 1 task, 0.1 s
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(..=2000))]
    low: u32,
    /// Tasks that want efficiency
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(..=500))]
    efficiency: u32,
    /// Tasks that want reliability
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(..=500))]
    reliability: u32,
    /// Tasks that want availability
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(..=500))]
    availability: u32,
    /// Give every task random weights instead
    #[arg(long)]
    mixed: bool,
    /// Runs of each strategy
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=10_000))]
    runs: u32,
    /// The first run's seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Qos {
    pub fn run(self) -> anyhow::Result<()> {
        let setup = Setup {
            agents: [self.high, self.medium, self.low],
            tasks: [self.efficiency, self.reliability, self.availability],
            mixed: self.mixed,
        };
        if setup.agents == [0; 3] || setup.tasks == [0; 3] {
            return Err(sage_node::Error::Usage("it takes at least one agent and one task".into()).into());
        }
        let jobs: Vec<_> = Strategy::ALL
            .into_iter()
            .flat_map(|strategy| (0..self.runs).map(move |run| (strategy, self.seed.wrapping_add(run.into()))))
            .collect();
        let runs = parallel::map(&jobs, |&(strategy, seed)| setup.run(strategy, seed), progress::bar());
        let scores: Vec<Score> = Strategy::ALL
            .into_iter()
            .zip(runs.chunks(self.runs as usize))
            .filter_map(|(strategy, runs)| Score::of(strategy, runs))
            .collect();
        if self.json {
            return print_json(
                &serde_json::json!({"version": 1, "simulated": true, "setup": setup, "runs": self.runs, "strategies": scores}),
            );
        }
        let ([high, medium, low], tasks) = (setup.agents, setup.tasks.iter().sum::<u32>());
        let weights = if setup.mixed { "mixed" } else { "pure" };
        print(&format!(
            "Simulated: {high} high, {medium} medium and {low} low agents; {tasks} tasks with {weights} weights. Mean (range) of {} runs.",
            self.runs
        ))?;
        tables(&scores).iter().try_for_each(|table| print(&format!("\n{}", table.text())))?;
        print(
            "\nsamples run: by all copies, in 60 s at one every 0.2 s. distinct: by at least one copy.\n\
             efficient rate: samples a second that the copies could run, weighted by efficiency; efficient ms: their time for one.\n\
             The optimum has the highest Σu of the placements that meet most needs; one that neglects needs can pass it.\n\
             The paper does not define throughput, and its gains are for its own set-up, the default here.",
        )
    }
}

fn tables(scores: &[Score]) -> [Table; 3] {
    let maybe = |spread: Option<Spread>, decimals| spread.map_or("-".into(), |spread| spread.show(decimals));
    let placement = scores.iter().map(|score| {
        let unsettled =
            if score.unsettled > 0 { format!("; {} never settled", score.unsettled) } else { String::new() };
        let sums = [score.covered, score.need_met, score.utility_ratio].map(|spread| spread.show(2));
        [
            [score.strategy.into()].as_slice(),
            &sums,
            &[maybe(score.moves, 1), maybe(score.messages, 0) + unsettled.as_str()],
        ]
        .concat()
    });
    let rates = |score: &Score| [score.samples_run, score.distinct_samples, score.efficient_rate];
    let throughput = scores.iter().map(|score| {
        [
            [score.strategy.into(), score.utility.show(1)].as_slice(),
            &rates(score).map(|spread| spread.show(0)),
            &[score.efficient_ms.show(0)],
        ]
        .concat()
    });
    let gains = PAPER_GAINS.map(|(baseline, paper)| {
        let gain = |(ours, theirs): (Spread, Spread)| {
            if theirs.mean > 0.0 { format!("{:+.1} %", 100.0 * (ours.mean / theirs.mean - 1.0)) } else { "-".into() }
        };
        let ours = rates(&scores[0]).into_iter().zip(rates(&scores[baseline as usize])).map(gain);
        [baseline.name().into(), format!("{paper:+.1} %")].into_iter().chain(ours).collect()
    });
    [
        Table::new("strategy|covered|need met|Σu / optimum|moves|messages to settle", placement),
        Table::new("strategy|Σu|samples run|distinct|efficient rate|efficient ms", throughput),
        Table::new("sage's gain over|the paper's|samples run|distinct|efficient rate", gains),
    ]
}
