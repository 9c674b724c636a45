//! The questions of the Sage paper. As there, an app has two teams, each with a continuous action and a press.

use std::time::Duration;

use sage_aggregation::Kind;
use serde_json::json;

use super::app;
use super::measures::{
    busiest_load, counted, counted_in, frames_missed, input_rate, once_steady, period_in, rates, tail_latency,
};
use crate::experiment::{Axis, Measure, Parameter, Progress, Section, Study, Trial};
use crate::lab::Lab;
use crate::run::{Crowd, Event, Network, Report, Scenario, Second, edit_app, simulate};
use crate::stats::mean;

const PERIODS: [u32; 3] = [1000, 200, 50];
const CROWDS: [u32; 2] = [500, 4000];

/// One high server on a wire. The TTL is the paper's 1.75 periods, so every source sends once a period.
fn setup(seconds: u32) -> Scenario {
    let file = "name = 'game'\nqos = { availability = 1 }\ngroup = [{ name = 'a' }, { name = 'b' }]
        action = [{ name = 'move', choices = ['left', 'middle', 'right'], ttl_ms = 350 }, { name = 'power' }]";
    let crowds = vec![Crowd { join_seconds: 4.0, ..Crowd::new(app(file.into())) }];
    Scenario { seconds, agents: [1, 0, 0], network: Network::Wired, crowds, ..Scenario::default() }
}

/// The second at which so many hundredths of a run are over.
fn second_at(seconds: u32, percent: u32) -> usize {
    (seconds * percent / 100) as usize
}

fn at(scenario: &Scenario, percent: u32) -> Duration {
    Duration::from_secs(second_at(scenario.seconds, percent) as u64)
}

fn add_events(scenario: &mut Scenario, events: impl IntoIterator<Item = (Duration, Event)>) {
    scenario.events.extend(events);
    scenario.events.sort_by_key(|&(at, _)| at);
}

pub(crate) fn scalability() -> Study<Report> {
    let method = "High nodes on a wire. The paper's one node missed frames above 2,000 sources at 200 ms, failed at 5,500, and \
        struggled with 4,000 at 50 ms.";
    let measures = [busiest_load(), counted(), tail_latency().unplotted(), frames_missed().unplotted()];
    Study {
        axes: vec![
            Axis::of("adaptation", ["none"]),
            Axis::of("period_ms", PERIODS),
            Axis::of("high", [1, 2]),
            Axis::of("sources", [1000, 2000, 4000, 5500, 7000]),
        ],
        sections: vec![Section::new("Scalability", method, measures)],
        ..Study::playing("scalability", setup(15))
    }
}

/// The paper's figures 5 to 7, each of which is one case of [`scalability`] over time.
pub(crate) fn rates_over_time() -> [Study<Report>; 3] {
    let figures = [("figure-5", 1, 7000, 1000), ("figure-6", 1, 5500, 200), ("figure-7", 2, 5500, 200)];
    figures.map(|(name, servers, sources, period_ms)| {
        let mut study = Study { name, base: setup(60), series: rates(), ..scalability() };
        study.axes.splice(
            1..,
            [("high", servers), ("sources", sources), ("period_ms", period_ms)]
                .map(|(key, value)| Axis::of(key, [value])),
        );
        study.sections[0].title = format!("Rates over time, as in {}", name.replace('-', " "));
        study
    })
}

/// The hundredths of a run between which the server is slow.
const SLOW_SPELL: [u32; 2] = [15, 40];

pub(crate) fn adaptation(lab: &Lab) -> Study<Report> {
    let mut base = setup(120);
    base.crowds[0].pauses_per_minute = 1.0;
    let [from, to] = SLOW_SPELL;
    let method = format!(
        "Each source pauses for 1 to 4 s about once a minute, as in the paper. That is no overload here, so from {from} to {to} % \
         of the run the node is also so slow that it is asked for up to twice what it can do."
    );
    let spell = |report: &Report| SLOW_SPELL.map(|percent| second_at(report.seconds, percent));
    let longest = |seconds: &[Second]| seconds.iter().filter_map(period_in).reduce(f64::max);
    let to_return = move |report: &Report| {
        let after = &report.timeline[spell(report)[1]..];
        let is_back = |second: &Second| second.tasks[0].period_ms == Some(report.tasks[0].period_ms);
        after
            .last()
            .is_some_and(is_back)
            .then(|| after.iter().rposition(|second| !is_back(second)).map_or(0, |last| last + 1) as f64)
    };
    let when_slow = move |report: &Report| {
        let [from, to] = spell(report);
        mean(report.timeline[from..to].iter().filter_map(counted_in))
    };
    let measures = [
        Measure::new("longest period under pauses", 0, move |report: &Report| {
            longest(&report.timeline[..spell(report)[0]])
        }),
        Measure::new("longest period when slow", 0, move |report: &Report| {
            longest(&report.timeline[spell(report)[0]..])
        }),
        Measure::new("counted % when slow", 1, when_slow),
        Measure::new("seconds to return", 0, to_return),
        frames_missed(),
    ];
    let mut series = rates();
    series.push(Measure::new("period in force ms", 0, period_in));
    Study {
        axes: vec![
            Axis::of("sources", CROWDS),
            Axis::of("period_ms", PERIODS),
            Axis::of("adaptation", lab.adapter_names()),
        ],
        prepare: add_slow_spell,
        sections: vec![Section::new("Adaptation", &method, measures.map(Measure::unplotted))],
        series,
        ..Study::playing("adaptation", base)
    }
}

fn add_slow_spell(scenario: &mut Scenario) {
    /// However long its period, a source costs about so many messages a second, with its heartbeats and results.
    const LEAST_RATE: f64 = 3.0;
    let rate =
        |crowd: &Crowd| f64::from(crowd.sources.max(1)) * crowd.app.period().as_secs_f64().recip().max(LEAST_RATE);
    let load = scenario.crowds.iter().map(rate).sum::<f64>() * scenario.costs[0].message.as_secs_f64();
    let [from, to] = SLOW_SPELL.map(|percent| at(scenario, percent));
    add_events(scenario, [(from, Event::Slow(0, (1.5 / load).max(1.0))), (to, Event::Slow(0, 1.0))]);
}

/// The share of the period that scripts may take.
pub(crate) struct Tolerated {
    percent: Option<f64>,
    in_paper: Option<f64>,
    frames_missed: usize,
}

impl Trial for Tolerated {}

/// The overheads that are tried, until one is tolerated.
const OVERHEADS: [u32; 8] = [110, 99, 97, 95, 90, 85, 80, 50];

pub(crate) fn overhead() -> Study<Tolerated> {
    let method = format!(
        "Scripts take {OVERHEADS:?} % of the period in turn, on a second core. An overhead is tolerated if 98 % of ticks get a new \
         result. Beyond that, frames repeat the last one."
    );
    let measures = [
        Measure::new("tolerated %", 0, |run: &Tolerated| run.percent),
        Measure::new("the paper's %", 0, |run: &Tolerated| run.in_paper).unplotted(),
        Measure::new("frames missed at any", 0, |run: &Tolerated| Some(run.frames_missed as f64)).unplotted(),
    ];
    Study {
        axes: vec![Axis::of("sources", CROWDS), Axis::of("period_ms", PERIODS)],
        reserved: &["processing_ms"],
        sections: vec![Section::new("Algorithm overhead", &method, measures)],
        ..Study::new("overhead", Scenario { scripted: true, ..setup(30) }, tolerate)
    }
}

fn tolerate(scenario: &Scenario, _: Progress<'_>) -> Result<Tolerated, String> {
    const PAPER: [[u32; 3]; 2] = [[99, 97, 87], [90, 85, 80]];
    let period = scenario.crowds[0].app.period();
    let crowd = CROWDS.iter().position(|&sources| sources == scenario.crowds[0].sources);
    let pace = PERIODS.iter().position(|&ms| u128::from(ms) == period.as_millis());
    let in_paper = crowd.zip(pace).map(|(crowd, pace)| PAPER[crowd][pace].into());
    let tasks = scenario.weights().len() as u32;
    let mut scenario = scenario.clone();
    let mut frames_missed = 0;
    for percent in OVERHEADS {
        for costs in &mut scenario.costs {
            // The overhead is that of all tasks' folds, with all that they do.
            costs.script = period * percent / 100 / tasks;
            costs.scripted_source = Duration::ZERO;
        }
        let report = simulate(&scenario, drop)?;
        frames_missed += report.tasks[0].frames_missed;
        let folds = once_steady(&report, |second| second.script_folds as f64).unwrap_or(0.0);
        if folds * period.as_secs_f64() / f64::from(tasks) >= 0.98 {
            return Ok(Tolerated { percent: Some(percent.into()), in_paper, frames_missed });
        }
    }
    Ok(Tolerated { percent: None, in_paper, frames_missed })
}

pub(crate) fn churn() -> Study<Report> {
    let method = "Half of the crowd is there from the start. The other half joins at once after 30 % of the run, and half leaves \
        after 70 %: by default at 90 and 210 s.";
    let short = |report: &Report| {
        let seconds = report.timeline[second_at(report.seconds, 30)..].iter();
        Some(seconds.filter(|second| counted_in(second) < Some(99.9)).count() as f64)
    };
    let measures = [
        Measure::new("seconds with anybody missing", 0, short),
        Measure::new("peak load %", 0, |report: &Report| Some(100.0 * report.agents[0].peak_load)).bent_by_shrink(),
        tail_latency(),
        frames_missed(),
    ];
    let mut series = rates();
    series.push(Measure::new("period in force ms", 0, period_in));
    let prepare = |scenario: &mut Scenario| {
        let half = scenario.crowds[0].sources / 2;
        scenario.crowds[0].sources -= half;
        add_events(scenario, [(at(scenario, 30), Event::Join(0, half)), (at(scenario, 70), Event::Leave(0, half))]);
    };
    Study {
        axes: vec![Axis::of("sources", CROWDS)],
        prepare,
        sections: vec![Section::new("Churn", method, measures.map(Measure::unplotted))],
        series,
        ..Study::playing("churn", setup(300))
    }
}

pub(crate) fn phone() -> Study<Report> {
    let method =
        "By default one low node on good Wi-Fi. Its messages and bytes a second are a proxy for its energy, no more.";
    let bytes = |report: &Report| Some(report.agents[0].bytes_in_per_second + report.agents[0].bytes_out_per_second);
    let measures = [
        busiest_load(),
        counted().unplotted(),
        tail_latency().unplotted(),
        frames_missed().unplotted(),
        Measure::new("messages", 0, |report: &Report| Some(report.agents[0].messages_per_second)).bent_by_shrink(),
        Measure::new("bytes", 0, bytes).bent_by_shrink(),
    ];
    Study {
        axes: vec![Axis::of("period_ms", [200, 50]), Axis::of("sources", [20, 50])],
        sections: vec![Section::new("A phone as the node", method, measures)],
        series: rates(),
        ..Study::playing("phone", Scenario { agents: [0, 0, 1], network: Network::GoodWifi, ..setup(60) })
    }
}

const GRANULARITY: Parameter = Parameter::new("granularity", "DEGREES", "The step of a tilt", |scenario, value| {
    let degrees = value.amount(0.0..=45.0)?;
    let step = if degrees > 0.0 { json!(degrees) } else { json!(null) };
    let app = &scenario.crowds[0].app;
    let tilt = app.actions().find(|action| action.kind() == Kind::Continuous && action.spec().range.is_some());
    let tilt = tilt.ok_or("the app needs a continuous action with a `range`")?.name();
    let app = edit_app(app, |app| {
        for action in app["actions"].as_array_mut().into_iter().flatten().filter(|action| action["name"] == tilt) {
            action["granularity"] = step.clone();
        }
    })?;
    scenario.crowds[0].app = app;
    Ok(())
});

pub(crate) fn granularity() -> Study<Report> {
    let file =
        "name = 'game'\nqos = { availability = 1 }\naction = [{ name = 'tilt', range = [-45, 45], ttl_ms = 5000 }]";
    let crowd = Crowd {
        sources: 45,
        join_seconds: 1.0,
        changes_per_second: 60.0,
        moves_smoothly: true,
        ..Crowd::new(app(file.into()))
    };
    let base = Scenario { seconds: 60, agents: [1, 0, 0], probes: false, crowds: vec![crowd], ..Scenario::default() };
    let method = "Hands swing through 60° every 4 to 12 s and tremble by 1°, with a TTL of 25 periods. The figures are for one source \
        and one second. Wake-ups count its 60 sensor readings. They are a proxy for energy, no more.";
    let measures = [
        Measure::new("messages sent", 2, |report: &Report| Some(report.source.messages_sent_per_second)),
        Measure::new("received", 2, |report: &Report| Some(report.source.messages_received_per_second)).unplotted(),
        Measure::new("bytes", 0, |report: &Report| Some(report.source.bytes_per_second)).unplotted(),
        Measure::new("wake-ups", 1, |report: &Report| Some(report.source.wakes_per_second)).unplotted(),
    ];
    Study {
        axes: vec![Axis::own(GRANULARITY, [0, 5, 10])],
        sections: vec![Section::new("Granularity, and a proxy for energy", method, measures)],
        series: vec![input_rate()],
        ..Study::playing("granularity", base)
    }
}
