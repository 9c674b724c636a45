//! `sim qos`.

use clap::{Args, value_parser};
use serde_json::json;

use super::{Output, progress};
use crate::parallel;
use crate::placement::{Score, Setup, Strategy};
use crate::plot::page;
use crate::studies::Finding;
use crate::studies::qos::findings;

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
    #[command(flatten)]
    output: Output,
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
        let jobs_of = |strategy| (0..self.runs).map(move |run| (strategy, self.seed.wrapping_add(run.into())));
        let jobs = Vec::from_iter(Strategy::ALL.into_iter().flat_map(jobs_of));
        let runs = parallel::map(&jobs, |&(strategy, seed)| setup.run(strategy, seed), progress::bar());
        let by_strategy = Strategy::ALL.into_iter().zip(runs.chunks(self.runs as usize));
        let scores = Vec::from_iter(by_strategy.filter_map(|(strategy, runs)| Score::of(strategy, runs)));
        let [high, medium, low] = setup.agents;
        let tasks: u32 = setup.tasks.iter().sum();
        let weights = if setup.mixed { "mixed" } else { "pure" };
        let heading = format!(
            "Simulated: {high} high, {medium} medium and {low} low agents; {tasks} tasks with {weights} weights. Mean (range) of {} runs.",
            self.runs
        );
        let findings = findings(&scores);
        let json = json!({"version": 1, "simulated": true, "setup": setup, "runs": self.runs, "strategies": scores});
        let text = format!("{heading}\n\n{}", findings.each_ref().map(Finding::text).join("\n\n"));
        let body = format!("<p>{heading}</p>\n{}", findings.each_ref().map(Finding::html).concat());
        self.output.present(&json, &text, || page("The QoS paper's experiment", &body))
    }
}
