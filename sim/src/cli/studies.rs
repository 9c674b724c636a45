//! `sim sage`, `sim worth` and `sim growth`.

use clap::{Args, ValueEnum, value_parser};

use super::{Output, print, print_json, progress, write};
use crate::placement::Strategy;
use crate::plot::page;
use crate::studies::sage::Question;
use crate::studies::worth::Measure;
use crate::studies::{Finding, Runner, growth};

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
    /// [default: all of them]
    #[arg(ignore_case = true)]
    measures: Vec<Measure>,
    /// Only this strategy. Repeatable [default: all of them]
    #[arg(long, ignore_case = true)]
    strategy: Vec<Strategy>,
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
    #[command(flatten)]
    output: Output,
}

impl Sage {
    pub fn run(self) -> anyhow::Result<()> {
        let questions = if self.questions.is_empty() { Question::value_variants() } else { &self.questions };
        self.study.present("The Sage paper's questions", questions, |question, runner| question.answer(runner))
    }
}

impl Worth {
    pub fn run(self) -> anyhow::Result<()> {
        let measures = if self.measures.is_empty() { Measure::value_variants() } else { &self.measures };
        let strategies = if self.strategy.is_empty() { Strategy::value_variants() } else { &self.strategy };
        self.study
            .present("What selection is worth", measures, |measure, runner| measure.find(runner, strategies, self.runs))
    }
}

impl Growth {
    pub fn run(self) -> anyhow::Result<()> {
        self.study.present("Growth", &[self.agents], |&agents, runner| growth::finding(runner, agents))
    }
}

impl Study {
    /// Runs `find` on each of `parts`, and prints each finding as soon as it has it.
    fn present<T>(&self, title: &str, parts: &[T], find: impl Fn(&T, &Runner<'_>) -> Finding) -> anyhow::Result<()> {
        let mut findings = Vec::new();
        for part in parts {
            let mut finding = find(part, &Runner { seed: self.seed, shrink: self.shrink, progress: &progress::bar() });
            if self.shrink > 1 {
                finding.method += &format!(" Each simulated source stands for {}.", self.shrink);
            }
            if !self.output.json {
                print(&(finding.text() + "\n"))?;
            }
            findings.push(finding);
        }
        if self.output.json {
            print_json(&serde_json::json!({"version": 1, "simulated": true, "findings": findings}))?;
        }
        let body = String::from_iter(findings.iter().map(Finding::html));
        self.output.html.iter().try_for_each(|path| write(path, &page(title, &body)))
    }
}
