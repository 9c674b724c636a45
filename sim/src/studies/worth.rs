//! What selection is worth end to end: each strategy places the QoS paper's tasks in the full protocol.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::SliceRandom;
use sage_qos::Class;

use super::{Finding, Runner, app, mean};
use crate::Costs;
use crate::placement::Strategy;
use crate::run::{Crowd, Event, Report, Scenario, TaskReport};
use crate::stats::Spread;
use crate::table::{Table, fixed, row};

const KINDS: [&str; 3] = ["efficiency", "reliability", "availability"];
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

pub(crate) fn findings(runner: &Runner<'_>, runs: u32) -> Vec<Finding> {
    let cases = || Strategy::ALL.into_iter().flat_map(|strategy| (0..runs).map(move |seed| (strategy, seed)));
    let show = |reports: &[Report], decimals, of: &dyn Fn(&Report) -> f64| {
        Spread::of(reports.iter().map(of).filter(|value| value.is_finite()))
            .map_or("-".into(), |spread| spread.show(decimals))
    };
    let by_kind = |reports: Vec<Report>, decimals, of: fn(&TaskReport) -> Option<f64>| {
        let row = |(strategy, reports): (Strategy, &[Report])| {
            let kinds = (0..KINDS.len()).map(|kind| show(reports, decimals, &|report| mean(of_kind(report, kind), of)));
            [strategy.name().to_owned()].into_iter().chain(kinds).collect()
        };
        Table::new(
            "strategy|efficiency tasks|reliability task|availability tasks",
            Strategy::ALL.into_iter().zip(reports.chunks(runs as usize)).map(row),
        )
    };
    let healthy = runner.run(cases().map(|(strategy, seed)| setup(strategy, seed, 30)));
    let with_outages =
        runner.run(cases().map(|(strategy, seed)| Scenario { events: outages(seed), ..setup(strategy, seed, 50) }));
    let loaded = runner.run(
        cases().flat_map(|(strategy, seed)| CROWD_SIZES.map(|sources| crowded(setup(strategy, seed, 12), sources))),
    );
    let carried = |reports: &[Report]| {
        let is_fresh = |task: &TaskReport| task.latency_ms.is_some_and(|times| times.p90 <= FRESH_MS);
        let steps = CROWD_SIZES.into_iter().zip(reports);
        let most = |task: usize| {
            steps.clone().take_while(|(_, report)| of_kind(report, 2).skip(task).take(1).all(is_fresh)).last()
        };
        (0..3).filter_map(most).map(|(sources, _)| f64::from(sources)).sum::<f64>()
    };
    let rows =
        Strategy::ALL.into_iter().zip(loaded.chunks(runs as usize * CROWD_SIZES.len())).map(|(strategy, reports)| {
            let holders = mean(reports.iter().flat_map(|report| of_kind(report, 2)), |task| Some(task.held as f64));
            let spread = Spread::of(reports.chunks(CROWD_SIZES.len()).map(carried));
            row![strategy.name(), spread.map(|spread| spread.show(0)).unwrap_or_default(), fixed(holders, 1)]
        });
    let finding = |title, method: String, table| Finding { title, method, table, plots: Vec::new() };
    vec![
        finding(
            "Input to frame, median ms",
            format!(
                "The paper's agents and tasks on good Wi-Fi, with {SOURCES} sources each. A fold takes 20, 50 or 100 ms by class. \
                 Mean (range) of {runs} runs."
            ),
            by_kind(healthy, 0, |task| Some(task.latency_ms?.p50)),
        ),
        finding(
            "Sources missing from frames, %",
            format!(
                "The same, but every 10 s {DEATHS} of the {AGENTS} agents vanish without a word, and start again 5 s later."
            ),
            by_kind(with_outages, 1, |task| Some(100.0 - 100.0 * task.counted?)),
        ),
        finding(
            "The crowd that the availability tasks carry",
            format!(
                "Each source adds {PER_SOURCE:?} to a fold on a high agent, and more by class. The crowd of those three tasks grows \
                 until a tenth of changes take over {FRESH_MS} ms."
            ),
            Table::new("strategy|sources in all|holders of each", rows),
        ),
    ]
}

fn outages(seed: u32) -> Vec<(Duration, Event)> {
    let (mut rng, mut agents, mut events) = (Rng::seed_from_u64(seed.into()), Vec::from_iter(1..=AGENTS), Vec::new());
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
