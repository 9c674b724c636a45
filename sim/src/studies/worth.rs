//! What selection is worth end to end: each strategy places the QoS paper's tasks in the full protocol.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::SliceRandom;
use sage_qos::Class;

use super::{Finding, Runner, app, mean};
use crate::placement::{KINDS, Strategy};
use crate::plot::Plot;
use crate::run::{self, Crowd, Event, Report, Scenario, TaskReport};
use crate::stats::Spread;
use crate::table::{Table, fixed, row};
use crate::{Costs, parallel};

/// The kind of each task.
const TASKS: [usize; 7] = [0, 0, 0, 1, 2, 2, 2];
const AGENTS: usize = 17;
const SOURCES: u32 = 40;
/// How many agents vanish together.
const DEATHS: usize = 6;
/// The crowd sizes that are tried on each availability task.
const CROWD_SIZES: [u32; 9] = [50, 100, 150, 200, 250, 300, 400, 500, 600];
/// What a high agent's script takes for each source, in the runs that try `CROWD_SIZES`.
const PER_SOURCE: Duration = Duration::from_micros(500);
/// Results are fresh while nine changes in ten show within this time.
const FRESH_MS: f64 = 600.0;

/// The paper's agents, and a host beside them that holds nothing.
fn setup(strategy: Strategy, seed: u32, seconds: u32) -> Scenario {
    let crowd = |(index, kind): (usize, usize)| {
        let file = format!(
            "name = '{index}'\nqos = {{ {} = 1 }}\naction = [{{ name = 'move', choices = ['left', 'right'] }}]",
            KINDS[kind]
        );
        Crowd { sources: SOURCES, join_seconds: 3.0, ..Crowd::new(app(file)) }
    };
    Scenario {
        seed: seed.into(),
        seconds,
        agents: [3, 5, 10],
        costs: Class::ALL.map(Costs::paper),
        scripted: true,
        idle_host: true,
        strategy,
        crowds: TASKS.into_iter().enumerate().map(crowd).collect(),
        ..Scenario::default()
    }
}

fn of_kind(report: &Report, kind: usize) -> impl Iterator<Item = &TaskReport> {
    report.tasks.iter().zip(TASKS).filter(move |&(_, own)| own == kind).map(|(task, _)| task)
}

/// What a weight should buy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Measure {
    /// From input to frame, which efficiency should shorten
    Latency,
    /// The sources that frames lack while agents fail, which reliability should lessen
    Missing,
    /// The largest crowd whose results stay fresh, which availability should raise
    Carried,
}

impl Measure {
    /// Runs each of `strategies` so many times.
    pub fn find(self, runner: &Runner<'_>, strategies: &[Strategy], runs: u32) -> Finding {
        let cases = Vec::from_iter(strategies.iter().flat_map(|&strategy| (0..runs).map(move |seed| (strategy, seed))));
        let (title, method, (table, plots)) = match self {
            Self::Latency => {
                let method = format!(
                    "The paper's agents and tasks on good Wi-Fi, with {SOURCES} sources each. A fold takes 20, 50 or 100 ms by class. \
                     Mean (range) of {runs} runs."
                );
                let reports = runner.run(cases.iter().map(|&(strategy, seed)| setup(strategy, seed, 30)));
                let median = |task: &TaskReport| Some(task.latency_ms?.p50);
                ("Input to frame, median ms", method, by_kind(strategies, &reports, 0, median))
            }
            Self::Missing => {
                let method = format!(
                    "Every 10 s, {DEATHS} of the paper's {AGENTS} agents vanish without a word, and start again 5 s later."
                );
                let failing = |&(strategy, seed): &_| Scenario { events: outages(seed), ..setup(strategy, seed, 50) };
                let reports = runner.run(cases.iter().map(failing));
                let missing = |task: &TaskReport| Some(100.0 - 100.0 * task.counted?);
                ("Sources missing from frames, %", method, by_kind(strategies, &reports, 1, missing))
            }
            Self::Carried => {
                let method = format!(
                    "Each source adds {PER_SOURCE:?} to a fold on a high agent, and more by class. The crowd of those three tasks grows \
                     until a tenth of changes take over {FRESH_MS} ms."
                );
                let carried = parallel::map(&cases, |&(strategy, seed)| carry(runner, strategy, seed), runner.progress);
                ("The crowd that the availability tasks carry", method, by_crowd(strategies, &carried))
            }
        };
        Finding { title, method, table, plots }
    }
}

/// Each strategy's name, with its share of the `runs`.
fn named<'a, T>(strategies: &'a [Strategy], runs: &'a [T]) -> impl Iterator<Item = (&'static str, &'a [T])> {
    strategies.iter().map(|strategy| strategy.name()).zip(runs.chunks(runs.len() / strategies.len()))
}

fn by_kind(
    strategies: &[Strategy],
    reports: &[Report],
    decimals: usize,
    of: fn(&TaskReport) -> Option<f64>,
) -> (Table, Vec<Plot>) {
    let spread = |reports: &[Report], kind| {
        Spread::of(reports.iter().map(|report| mean(of_kind(report, kind), of)).filter(|value| value.is_finite()))
    };
    let row = |(name, reports): (&str, &[Report])| {
        let cells = [0, 1, 2].map(|kind| spread(reports, kind).map_or("-".into(), |spread| spread.show(decimals)));
        [name.into()].into_iter().chain(cells).collect()
    };
    let plot = |kind: usize| {
        let bars = named(strategies, reports).map(|(name, own)| (name, spread(own, kind)));
        Plot::bars(format!("Tasks that want {}", KINDS[kind]), bars)
    };
    let heading = "strategy|efficiency tasks|reliability task|availability tasks";
    (Table::new(heading, named(strategies, reports).map(row)), [0, 1, 2].map(plot).into())
}

/// What one placement's availability tasks carry.
struct Carried {
    sources: f64,
    holders: f64,
}

fn by_crowd(strategies: &[Strategy], runs: &[Carried]) -> (Table, Vec<Plot>) {
    let spread = |runs: &[Carried]| Spread::of(runs.iter().map(|run| run.sources));
    let row = |(name, runs): (&str, &[Carried])| {
        let holders = runs.iter().map(|run| run.holders).sum::<f64>() / runs.len() as f64;
        row![name, spread(runs).map(|spread| spread.show(0)).unwrap_or_default(), fixed(holders, 1)]
    };
    let plot = Plot::bars("Sources in all", named(strategies, runs).map(|(name, own)| (name, spread(own))));
    (Table::new("strategy|sources in all|holders of each", named(strategies, runs).map(row)), vec![plot])
}

/// Tries larger crowds until each availability task has been stale once.
fn carry(runner: &Runner<'_>, strategy: Strategy, seed: u32) -> Carried {
    let mut most = [0; 3];
    let mut has_failed = [false; 3];
    let mut holders = 0.0;
    for sources in CROWD_SIZES {
        let report = run::simulate(&runner.prepare(crowded(setup(strategy, seed, 12), sources)), drop);
        holders = mean(of_kind(&report, 2), |task| Some(task.held as f64));
        for (index, task) in of_kind(&report, 2).enumerate() {
            has_failed[index] |= task.latency_ms.is_none_or(|times| times.p90 > FRESH_MS);
            most[index] = if has_failed[index] { most[index] } else { sources };
        }
        if has_failed == [true; 3] {
            break;
        }
    }
    Carried { sources: most.iter().sum::<u32>().into(), holders }
}

fn outages(seed: u32) -> Vec<(Duration, Event)> {
    let mut rng = Rng::seed_from_u64(seed.into());
    let mut agents = Vec::from_iter(1..=AGENTS);
    let mut events = Vec::new();
    for at in [10, 20, 30, 40].map(Duration::from_secs) {
        let victims = agents.partial_shuffle(&mut rng, DEATHS).0;
        events.extend(victims.iter().flat_map(|&agent| [(at, Event::Unplug(agent)), (at, Event::Crash(agent))]));
        let back = at + Duration::from_secs(5);
        events.extend(victims.iter().flat_map(|&agent| [(back, Event::Plug(agent)), (back, Event::Restart(agent))]));
    }
    events
}

fn crowded(mut scenario: Scenario, sources: u32) -> Scenario {
    for (costs, class) in scenario.costs.iter_mut().zip(Class::ALL) {
        costs.scripted_source = PER_SOURCE * Class::High.capacity() / class.capacity();
    }
    scenario.crowds.iter_mut().zip(TASKS).filter(|(_, kind)| *kind == 2).for_each(|(crowd, _)| crowd.sources = sources);
    scenario
}
