//! What selection is worth end to end: each strategy places the QoS paper's tasks in the full protocol.

use std::time::Duration;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use sage_qos::Class;

use super::app;
use super::measures::{counted_in, over_tasks};
use crate::Costs;
use crate::experiment::{Axis, Measure, Progress, Section, Study, Trial};
use crate::lab::Lab;
use crate::placement::{KINDS, Rng, wants_most};
use crate::run::{Crowd, Event, Report, Scenario, Second, TaskReport, simulate};
use crate::stats::mean;

/// The kind of each task.
const TASKS: [usize; 7] = [0, 0, 0, 1, 2, 2, 2];
const AVAILABILITY: usize = 2;
/// The crowd sizes that are tried on each availability task.
const CROWD_SIZES: [u32; 9] = [50, 100, 150, 200, 250, 300, 400, 500, 600];
/// What a high agent's script takes for each source, in the runs that try `CROWD_SIZES`.
const PER_SOURCE: Duration = Duration::from_micros(500);
/// Results are fresh while nine changes in ten show within this time.
const FRESH_MS: f64 = 600.0;

/// The paper's agents and tasks, and a host beside them that holds nothing.
fn setup(seconds: u32) -> Scenario {
    let crowd = |(index, kind): (usize, usize)| {
        let file = format!(
            "name = '{index}'\nqos = {{ {} = 1 }}\naction = [{{ name = 'move', choices = ['left', 'right'] }}]",
            KINDS[kind]
        );
        Crowd { sources: 40, join_seconds: 3.0, ..Crowd::new(app(file)) }
    };
    Scenario {
        seconds,
        agents: [3, 5, 10],
        costs: Class::ALL.map(Costs::paper),
        scripted: true,
        idle_host: true,
        crowds: TASKS.into_iter().enumerate().map(crowd).collect(),
        ..Scenario::default()
    }
}

fn by_strategy<T>(lab: &Lab, section: Section<T>, study: Study<T>) -> Study<T> {
    Study { axes: vec![Axis::of("strategy", lab.strategy_names())], runs: 5, sections: vec![section], ..study }
}

/// A measure for the tasks that want each quality most.
fn by_kind(unit: &str, decimals: usize, of: fn(&TaskReport) -> Option<f64>) -> [Measure<Report>; 3] {
    [0, 1, 2].map(|kind| {
        let of_kind = move |task: &TaskReport| of(task).filter(|_| wants_most(task.weights, kind));
        Measure::new(format!("{} tasks, {unit}", KINDS[kind]), decimals, move |report| over_tasks(report, of_kind))
    })
}

/// From input to frame, which efficiency should shorten.
pub(crate) fn latency(lab: &Lab) -> Study<Report> {
    let method =
        "By default the paper's nodes, tasks and processing times on good Wi-Fi, with 40 sources for each task.";
    let measures = by_kind("ms", 0, |task| Some(task.latency_ms?.p50));
    let median = |second: &Second| mean(second.tasks.iter().filter_map(|task| task.latency_p50_ms));
    let study = Study { series: vec![Measure::new("p50 ms", 0, median)], ..Study::playing("latency", setup(30)) };
    by_strategy(lab, Section::new("Input to frame, median", method, measures), study)
}

/// The sources that frames lack while agents fail, which reliability should lessen.
pub(crate) fn missing(lab: &Lab) -> Study<Report> {
    let method = "Every 10 s, a third of the nodes vanish without a word, and start again 5 s later. With up_seconds they fail at \
        random instead.";
    let measures = by_kind("missing %", 1, |task| Some(100.0 - 100.0 * task.counted?));
    let series = vec![Measure::new("counted %", 1, counted_in)];
    let study = Study { prepare: add_outages, series, ..Study::new("missing", setup(50), play_with_faults) };
    by_strategy(lab, Section::new("Sources missing from frames", method, measures), study)
}

fn play_with_faults(scenario: &Scenario, progress: Progress<'_>) -> Result<Report, String> {
    if scenario.up_seconds.is_none() && !scenario.events.iter().any(|(_, event)| event.is_fault()) {
        return Err("no node would fail; that takes over 15 seconds, and a node beside the host".into());
    }
    simulate(scenario, progress)
}

fn add_outages(scenario: &mut Scenario) {
    if scenario.up_seconds.is_some() {
        return;
    }
    let mut rng = Rng::seed_from_u64(scenario.seed);
    let mut agents = Vec::from_iter(1..scenario.agents.iter().sum::<u32>() as usize);
    let deaths = agents.len().div_ceil(3);
    for second in (10..u64::from(scenario.seconds).saturating_sub(5)).step_by(10) {
        let [at, back] = [second, second + 5].map(Duration::from_secs);
        for &agent in agents.partial_shuffle(&mut rng, deaths).0.iter() {
            scenario.events.extend([(at, Event::Unplug(agent)), (at, Event::Crash(agent))]);
            scenario.events.extend([(back, Event::Plug(agent)), (back, Event::Restart(agent))]);
        }
    }
    scenario.events.sort_by_key(|&(at, _)| at);
}

/// What one placement's availability tasks carry.
pub(crate) struct Carried {
    sources: f64,
    holders: Option<f64>,
}

impl Trial for Carried {}

/// The largest crowd whose results stay fresh, which availability should raise.
pub(crate) fn carried(lab: &Lab) -> Study<Carried> {
    let method = format!(
        "Each source adds {PER_SOURCE:?} to a fold on a high node, and more by class. The crowd of the availability tasks grows \
         until a tenth of changes take over {FRESH_MS} ms."
    );
    let measures = [
        Measure::new("sources in all", 0, |run: &Carried| Some(run.sources)),
        Measure::new("holders of each", 1, |run: &Carried| run.holders),
    ];
    let section = Section::new("The crowd that the availability tasks carry", &method, measures);
    by_strategy(lab, section, Study::new("carried", setup(12), carry))
}

/// Tries larger crowds until each availability task has been stale once.
fn carry(scenario: &Scenario, progress: Progress<'_>) -> Result<Carried, String> {
    let mut scenario = scenario.clone();
    for (costs, class) in scenario.costs.iter_mut().zip(Class::ALL) {
        costs.scripted_source = PER_SOURCE * Class::High.capacity() / class.capacity();
    }
    let is_grown = |crowd: &Crowd| crowd.app.weights().all(|weights| wants_most(weights, AVAILABILITY));
    let grown =
        Vec::from_iter(scenario.crowds.iter().filter(|crowd| is_grown(crowd)).map(|crowd| crowd.app.name().to_owned()));
    if grown.is_empty() {
        return Err("no app wants availability most, so there is no crowd to grow".into());
    }
    let mut fresh = grown.clone();
    let mut carried = Carried { sources: 0.0, holders: None };
    let mut before = 0;
    for (tried, sources) in CROWD_SIZES.into_iter().enumerate() {
        progress(tried as f64 / CROWD_SIZES.len() as f64);
        scenario.crowds.iter_mut().filter(|crowd| is_grown(crowd)).for_each(|crowd| crowd.sources = sources);
        let report = simulate(&scenario, drop)?;
        carried.holders = over_tasks(&report, |task| grown.contains(&task.app).then_some(task.held as f64));
        let is_fresh = |task: &TaskReport| task.latency_ms.is_some_and(|times| times.p90 <= FRESH_MS);
        fresh.retain(|app| report.tasks.iter().filter(|task| task.app == *app).all(is_fresh));
        carried.sources += f64::from(sources - before) * fresh.len() as f64;
        before = sources;
        if fresh.is_empty() {
            break;
        }
    }
    Ok(carried)
}
