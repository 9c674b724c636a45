//! `sim run`.

use std::path::PathBuf;

use clap::Args;

use super::scenario::ScenarioArgs;
use super::{Output, progress, write};
use crate::placement::Strategy;
use crate::run::{self, Scenario};

#[derive(Args, Default)]
pub(super) struct Run {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Who places the tasks [default: sage]
    #[arg(long, ignore_case = true)]
    strategy: Option<Strategy>,
    #[command(flatten)]
    output: Output,
    /// Also write tasks.csv and agents.csv in this folder
    #[arg(long, value_name = "DIR")]
    csv: Option<PathBuf>,
}

impl Run {
    pub fn run(self) -> anyhow::Result<()> {
        let scenario = Scenario { strategy: self.strategy.unwrap_or(Strategy::Sage), ..self.scenario.load()? };
        let report = run::simulate_in_pool(&scenario, progress::bar());
        let sections = [
            report.heading(),
            report.task_summaries().join("\n"),
            report.task_table().text(),
            report.holding_table().text(),
            report.agent_table().text(),
            report.remarks().join("\n"),
        ];
        let presented = self.output.present(&report, &sections.join("\n\n"), || report.html());
        if let Some(folder) = &self.csv {
            write(&folder.join("tasks.csv"), &report.task_table().csv())?;
            write(&folder.join("agents.csv"), &report.agent_table().csv())?;
        }
        presented
    }
}
