//! `sim sage`, `sim worth` and `sim growth`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};

use super::{print, print_json, progress, write};
use crate::studies::sage::Question;
use crate::studies::{self, Finding, Runner, growth, worth};

#[derive(Args)]
pub(super) struct Sage {
    /// [default: all of them]
    #[arg(ignore_case = true)]
    questions: Vec<Question>,
    #[command(flatten)]
    study: Study,
}

#[derive(Args)]
pub(super) struct Worth {
    /// Runs of each strategy
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=1000))]
    runs: u32,
    #[command(flatten)]
    study: Study,
}

#[derive(Args)]
pub(super) struct Growth {
    /// The most agents
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(3..=2000))]
    agents: u32,
    #[command(flatten)]
    study: Study,
}

#[derive(Args)]
struct Study {
    /// For a quick look: each simulated source stands for so many, and costs as much
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    shrink: u32,
    /// The same seed gives the same report
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write a page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Sage {
    pub fn run(self) -> anyhow::Result<()> {
        let questions = if self.questions.is_empty() { Question::value_variants() } else { &self.questions };
        self.study.present("The Sage paper's questions", questions, |question, runner| vec![question.answer(runner)])
    }
}

impl Worth {
    pub fn run(self) -> anyhow::Result<()> {
        self.study.present("What selection is worth", &[self.runs], |&runs, runner| worth::findings(runner, runs))
    }
}

impl Growth {
    pub fn run(self) -> anyhow::Result<()> {
        self.study.present("Growth", &[self.agents], |&agents, runner| vec![growth::finding(runner, agents)])
    }
}

impl Study {
    /// Runs `find` on each of `parts`, and prints its findings as soon as it has them.
    fn present<T>(
        &self,
        title: &str,
        parts: &[T],
        find: impl Fn(&T, &Runner<'_>) -> Vec<Finding>,
    ) -> anyhow::Result<()> {
        let mut findings = Vec::new();
        for part in parts {
            let mut found = find(part, &Runner { seed: self.seed, shrink: self.shrink, progress: &progress::bar() });
            for finding in &mut found {
                if self.shrink > 1 {
                    finding.method += &format!(" Each simulated source stands for {}.", self.shrink);
                }
                if !self.json {
                    print(&(finding.text() + "\n"))?;
                }
            }
            findings.extend(found);
        }
        if self.json {
            print_json(&serde_json::json!({"version": 1, "simulated": true, "findings": findings}))?;
        }
        self.html.iter().try_for_each(|path| write(path, &studies::html(title, &findings)))
    }
}
