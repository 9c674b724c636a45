//! `sim qos`, `sim worth`, `sim sage`, `sim growth` and `sim papers`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use sage_node::Error;

use super::output::Output;
use super::request::StudyArgs;
use super::{Context, progress};
use crate::experiment::{Parameter, Publication, Request, Study, Trial};
use crate::lab::Lab;
use crate::studies::{growth, qos, sage, worth};

#[derive(Args)]
pub(super) struct Qos {
    /// Flags override it [default: the paper's set-up]
    #[arg(value_name = "SCENARIO.toml", conflicts_with = "scenario")]
    file: Option<PathBuf>,
    #[command(flatten)]
    study: StudyArgs<false>,
}

#[derive(Args)]
pub(super) struct Sage {
    /// [default: all of them]
    #[arg(ignore_case = true)]
    questions: Vec<Question>,
    #[command(flatten)]
    shrink: Shrink,
    #[command(flatten)]
    study: StudyArgs<true>,
}

#[derive(Args)]
pub(super) struct Worth {
    /// [default: all of them]
    #[arg(ignore_case = true)]
    measures: Vec<Benefit>,
    #[command(flatten)]
    shrink: Shrink,
    #[command(flatten)]
    study: StudyArgs<true>,
}

#[derive(Args)]
pub(super) struct Growth {
    /// The most nodes
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(3..=2000))]
    agents: u32,
    #[command(flatten)]
    shrink: Shrink,
    #[command(flatten)]
    study: StudyArgs<true>,
}

#[derive(Args)]
pub(super) struct Papers {
    /// The first run's seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Seeds for each setting [default: 10 for the QoS paper, and 1 for the other]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    runs: Option<u32>,
    #[command(flatten)]
    shrink: Shrink,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
struct Shrink {
    /// For a quick look: divide every crowd by this. Loads and traffic are then left out
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    shrink: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Question {
    /// Who is counted as the crowd grows
    Scalability,
    /// Input and output over time: figures 5 to 7
    Rates,
    /// Each adapter in six scenarios: figures 8 to 10
    Adaptation,
    /// How slow an algorithm may be: figure 11
    Overhead,
    /// Half of the crowd joins, and half leaves: figure 12
    Churn,
    /// A phone as the node: figure 13, by a proxy
    Phone,
    /// What a coarser tilt saves: figure 14
    Granularity,
}

/// What a weight should buy.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Benefit {
    /// From input to frame, which efficiency should shorten
    Latency,
    /// The sources that frames lack while nodes fail, which reliability should lessen
    Missing,
    /// The largest crowd whose results stay fresh, which availability should raise
    Carried,
}

/// Studies that have all been checked, so that no error in the last is found after the first has run.
struct Programme<'a> {
    request: Request,
    lab: &'a Lab,
    studies: Vec<Box<Planned<'a>>>,
}

type Planned<'a> = dyn FnOnce() -> Result<Publication, Error> + 'a;

impl<'a> Programme<'a> {
    fn new(request: Request, lab: &'a Lab) -> Self {
        Self { request, lab, studies: Vec::new() }
    }

    fn add<T: Trial + 'a>(&mut self, study: Study<T>) -> Result<(), Error> {
        let grid = study.plan(&self.request, self.lab)?;
        self.studies.push(Box::new(move || Ok(grid.run(&progress::bar())?.publish())));
        Ok(())
    }

    fn ask(&mut self, question: Question) -> Result<(), Error> {
        match question {
            Question::Scalability => self.add(sage::scalability()),
            Question::Rates => sage::rates_over_time().into_iter().try_for_each(|study| self.add(study)),
            Question::Adaptation => self.add(sage::adaptation(self.lab)),
            Question::Overhead => self.add(sage::overhead()),
            Question::Churn => self.add(sage::churn()),
            Question::Phone => self.add(sage::phone()),
            Question::Granularity => self.add(sage::granularity()),
        }
    }

    fn run(self, title: &str, output: &Output, command: &str) -> anyhow::Result<()> {
        let mut reporter = output.reporter(command)?;
        for study in self.studies {
            reporter.add(study()?);
        }
        reporter.finish(title)
    }
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}

impl Qos {
    pub fn run(self, cx: Context<'_>) -> anyhow::Result<()> {
        let mut programme = Programme::new(self.study.request(self.file, None), cx.lab);
        programme.add(qos::study(cx.lab))?;
        programme.run("The QoS paper's experiment", &self.study.output, cx.command)
    }
}

impl Sage {
    pub fn run(self, cx: Context<'_>) -> anyhow::Result<()> {
        let mut programme = Programme::new(self.study.request(None, self.shrink.shrink), cx.lab);
        or_all(&self.questions).iter().try_for_each(|&question| programme.ask(question))?;
        programme.run("The Sage paper's questions", &self.study.output, cx.command)
    }
}

impl Worth {
    pub fn run(self, cx: Context<'_>) -> anyhow::Result<()> {
        let mut programme = Programme::new(self.study.request(None, self.shrink.shrink), cx.lab);
        for benefit in or_all(&self.measures) {
            match benefit {
                Benefit::Latency => programme.add(worth::latency(cx.lab))?,
                Benefit::Missing => programme.add(worth::missing(cx.lab))?,
                Benefit::Carried => programme.add(worth::carried(cx.lab))?,
            }
        }
        programme.run("What selection is worth", &self.study.output, cx.command)
    }
}

impl Growth {
    pub fn run(self, cx: Context<'_>) -> anyhow::Result<()> {
        let mut programme = Programme::new(self.study.request(None, self.shrink.shrink), cx.lab);
        programme.add(growth::study(self.agents))?;
        programme.run("Growth", &self.study.output, cx.command)
    }
}

impl Papers {
    pub fn run(self, cx: Context<'_>) -> anyhow::Result<()> {
        let flags = vec![(Parameter::named("seed"), vec![self.seed.to_string()])];
        let mut programme = Programme::new(Request { flags, runs: self.runs, ..Request::default() }, cx.lab);
        programme.add(qos::study(cx.lab))?;
        programme.add(qos::load_study(cx.lab))?;
        programme.request.shrink = self.shrink.shrink;
        // The paper has no figure of its whole study of scalability.
        let mut figures = Question::value_variants().iter().filter(|&&question| question != Question::Scalability);
        figures.try_for_each(|&question| programme.ask(question))?;
        programme.run("The figures of both papers", &self.output, cx.command)
    }
}
