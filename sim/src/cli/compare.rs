//! `sim compare`.

use clap::{Args, value_parser};
use sage_qos::Weights;

use super::scenario::ScenarioArgs;
use super::{Output, progress};
use crate::plot::page;
use crate::run::{Event, Scenario};
use crate::studies::Runner;
use crate::studies::compare::{USUAL, compare};
use crate::table::escape;

#[derive(Args)]
pub(super) struct Compare {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Weights to try beside the app's own, as efficiency/reliability/availability. Repeatable [default: five usual ones]
    #[arg(long, value_name = "E/R/A", value_parser = weights)]
    weights: Vec<Weights>,
    /// Runs of each weighting
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=1000))]
    runs: u32,
    /// Add no fault. Otherwise one agent vanishes in each run, unless the scenario has faults of its own
    #[arg(long)]
    no_fault: bool,
    #[command(flatten)]
    output: Output,
}

impl Compare {
    pub fn run(mut self) -> anyhow::Result<()> {
        let scenario = self.scenario.load()?;
        if self.weights.is_empty() {
            self.weights.extend(USUAL.into_iter().filter_map(|[e, r, a]| Weights::new(e, r, a).ok()));
        }
        let adds_fault = !(has_fault(&scenario) || self.no_fault);
        let found = {
            // The bar is cleared before the report is printed.
            let runner = Runner { seed: 0, shrink: 1, progress: &progress::bar() };
            compare(&runner, &scenario, &self.weights, self.runs, adds_fault)?
        };
        let json = serde_json::json!({"version": 1, "simulated": true, "comparison": found});
        let text = format!("{}\n\n{}", found.finding.text(), found.verdict);
        let body = format!("<p><b>{}</b></p>\n{}", escape(&found.verdict), found.finding.html());
        self.output.present(&json, &text, || page("Which weights?", &body))
    }
}

/// Whether any agent fails. Flags may have cut the scenario short, or taken away the agents that its events name.
fn has_fault(scenario: &Scenario) -> bool {
    let mut agents = scenario.agents.iter().sum::<u32>() as usize;
    scenario.events.iter().filter(|(at, _)| at.as_secs() < scenario.seconds.into()).any(|(_, event)| {
        agents += usize::from(matches!(event, Event::Add(_)));
        matches!(*event, Event::Crash(agent) | Event::Restart(agent) | Event::Unplug(agent) if agent < agents)
    })
}

fn weights(text: &str) -> Result<Weights, String> {
    let numbers: Result<Vec<f64>, _> = text.split(['/', ':', ',']).map(|number| number.trim().parse()).collect();
    let Ok(&[e, r, a]) = numbers.as_deref() else { return Err("give three numbers, as in 5/2/3".into()) };
    Weights::new(e, r, a).map_err(|error| error.to_string())
}
