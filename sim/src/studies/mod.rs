//! Experiments that are made of many simulated runs.

pub(crate) mod compare;
pub(crate) mod growth;
pub(crate) mod qos;
pub(crate) mod sage;
pub(crate) mod worth;

use sage_overlay::App;
use serde::Serialize;

use crate::parallel;
use crate::plot::Plot;
use crate::run::{self, Report, Scenario, TaskReport};
use crate::table::{Table, escape};

/// The answer to one question.
#[derive(Debug, Serialize)]
pub(crate) struct Finding {
    pub title: &'static str,
    /// What was run, and what the columns mean.
    pub method: String,
    pub table: Table,
    pub plots: Vec<Plot>,
}

/// Runs scenarios on every core.
pub(crate) struct Runner<'a> {
    pub seed: u64,
    /// Crowd sizes are divided by this, and every cost of a source is multiplied by it, for a quick run.
    pub shrink: u32,
    pub progress: &'a (dyn Fn(f64) + Sync),
}

impl Runner<'_> {
    fn run(&self, scenarios: impl IntoIterator<Item = Scenario>) -> Vec<Report> {
        let scenarios: Vec<Scenario> = scenarios.into_iter().map(|scenario| self.prepare(scenario)).collect();
        parallel::map(&scenarios, |scenario| run::simulate(scenario, drop), self.progress)
    }

    fn prepare(&self, mut scenario: Scenario) -> Scenario {
        scenario.seed = scenario.seed.wrapping_add(self.seed);
        scenario.crowds.iter_mut().for_each(|crowd| crowd.sources = crowd.sources.div_ceil(self.shrink));
        for (_, event) in &mut scenario.events {
            if let run::Event::Join(_, count) | run::Event::Leave(_, count) = event {
                *count = count.div_ceil(self.shrink);
            }
        }
        for costs in &mut scenario.costs {
            [&mut costs.message, &mut costs.event, &mut costs.source, &mut costs.scripted_source]
                .into_iter()
                .for_each(|cost| *cost *= self.shrink);
        }
        scenario
    }
}

impl Finding {
    pub fn text(&self) -> String {
        format!("{} (simulated)\n{}\n\n{}", self.title, self.method, self.table.text())
    }

    pub fn html(&self) -> String {
        let plots = String::from_iter(self.plots.iter().map(Plot::html));
        let method = escape(&self.method);
        let table = self.table.html();
        format!("<h2>{} (simulated)</h2>\n<p>{method}</p>\n<div class=\"plots\">\n{plots}</div>\n{table}", self.title)
    }
}

fn app(file: String) -> App {
    App::from_toml(file).expect("the studies' own files are valid")
}

/// The mean of a measure, over the tasks that have it.
fn mean<'a>(tasks: impl IntoIterator<Item = &'a TaskReport>, of: impl Fn(&TaskReport) -> Option<f64>) -> f64 {
    let values: Vec<f64> = tasks.into_iter().filter_map(of).collect();
    values.iter().sum::<f64>() / values.len() as f64
}
