//! `sim compare`.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::request::StudyArgs;
use super::{Context, progress};
use crate::experiment::Finding;
use crate::studies::compare::{self, USUAL, Verdict};
use crate::studies::deployment;
use crate::table::escape;

#[derive(Args)]
pub(super) struct Compare {
    /// Flags override it [default: Pong for 400 people on five nodes]
    #[arg(value_name = "SCENARIO.toml", conflicts_with = "scenario")]
    file: Option<PathBuf>,
    /// Weights to try beside the app's own, as efficiency/reliability/availability. Repeatable [default: five usual ones]
    #[arg(long, value_name = "E/R/A")]
    weights: Vec<String>,
    /// Add no fault. Otherwise one node vanishes in each run, unless the scenario has faults of its own
    #[arg(long)]
    no_fault: bool,
    #[command(flatten)]
    study: StudyArgs<true>,
}

#[derive(Serialize)]
struct Comparison<'a> {
    #[serde(flatten)]
    verdict: &'a Verdict,
    #[serde(flatten)]
    finding: &'a Finding,
}

impl Compare {
    pub fn run(mut self, cx: Context<'_>) -> anyhow::Result<()> {
        let mut request = self.study.request(self.file, None);
        // The app's own weights stay among those that are swept.
        self.weights
            .extend(request.sweeps.extract_if(.., |(flag, _)| flag == "weights").flat_map(|(_, values)| values));
        if self.weights.is_empty() {
            self.weights.extend(USUAL.map(String::from));
        }
        let first = deployment::study().plan(&request, cx.lab)?.first()?;
        let grid = compare::study(&first, &self.weights, !self.no_fault, !request.sweeps.is_empty(), cx.lab)?
            .plan(&request, cx.lab)?;
        let mut reporter = self.study.output.reporter(cx.command)?;
        let results = grid.run(&progress::bar())?;
        let verdict = compare::verdict(&results, cx.lab)?;
        reporter.add(results.publish());
        reporter.say(&verdict.verdict);
        let comparison = Comparison { verdict: &verdict, finding: &reporter.findings[0] };
        let json = json!({"version": 1, "simulated": true, "comparison": comparison});
        let lead = String::from_iter(verdict.verdict.lines().map(|line| format!("<p><b>{}</b></p>\n", escape(line))));
        reporter.finish_with("Which weights?", &json, &lead)
    }
}
