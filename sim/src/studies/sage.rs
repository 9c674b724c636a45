//! The questions of the Sage paper. As there, an app has two teams, each with a continuous action and a press.

use std::time::Duration;

use sage_qos::Class;

use super::{Finding, Runner, app, mean};
use crate::Costs;
use crate::plot::{Line, Plot};
use crate::run::{Crowd, Event, Network, Report, Scenario, Second};
use crate::table::{Table, fixed, row};

const PERIODS: [u32; 3] = [1000, 200, 50];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Question {
    Scalability,
    Adaptation,
    Overhead,
    Churn,
    Phone,
    Granularity,
}

impl Question {
    pub fn answer(self, runner: &Runner<'_>) -> Finding {
        [scalability, adaptation, overhead, churn, phone, granularity][self as usize](runner)
    }
}

/// One high server on a wire. The TTL is the paper's 1.75 periods, so every source sends once a period.
fn setup(sources: u32, period_ms: u32, adaptation: &str, seconds: u32) -> Scenario {
    let file = format!(
        "name = 'game'\nperiod_ms = {period_ms}\nadaptation = '{adaptation}'\nqos = {{ availability = 1 }}
        group = [{{ name = 'a' }}, {{ name = 'b' }}]
        action = [{{ name = 'move', choices = ['left', 'middle', 'right'], ttl_ms = {} }}, {{ name = 'power' }}]",
        period_ms * 7 / 4
    );
    let crowds = vec![Crowd { sources, join_seconds: 4.0, ..Crowd::new(app(file)) }];
    Scenario { seconds, agents: [1, 0, 0], network: Network::Wired, crowds, ..Scenario::default() }
}

fn counted(report: &Report) -> f64 {
    100.0 * mean(&report.tasks, |task| task.counted)
}

fn latency(report: &Report) -> f64 {
    mean(&report.tasks, |task| Some(task.latency_ms?.p99))
}

/// The load of the busiest agent, in percent, once the crowd is in.
fn load(report: &Report) -> f64 {
    100.0 * steady_mean(report, |second| second.load.iter().copied().fold(0.0, f64::max))
}

/// The mean over the seconds after the crowd has come.
fn steady_mean(report: &Report, of: impl Fn(&Second) -> f64) -> f64 {
    let seconds = &report.timeline[report.measured_from.ceil() as usize..];
    seconds.iter().map(of).sum::<f64>() / seconds.len() as f64
}

fn over_time(title: &str, runs: &[(String, Report)], of: fn(&Second) -> Option<f64>) -> Plot {
    let lines = runs.iter().map(|(name, report)| (name.clone(), report.series(&of))).collect();
    Plot::Lines { title: title.into(), unit: "s", lines }
}

/// Input, output and who is counted, as the paper plots them.
fn rates(runs: &[(String, Report)]) -> Vec<Plot> {
    vec![
        over_time("Messages a second into the server", runs, |second| Some(second.messages as f64)),
        over_time("Frames a second", runs, |second| Some(second.tasks[0].frames as f64)),
        over_time("The crowd counted, %", runs, |second| Some(100.0 * second.tasks[0].counted?)),
    ]
}

fn scalability(runner: &Runner<'_>) -> Finding {
    const CROWDS: [u32; 5] = [1000, 2000, 4000, 5500, 7000];
    struct Case {
        period: u32,
        servers: u32,
        sources: u32,
    }
    let cases: Vec<_> = PERIODS
        .into_iter()
        .flat_map(|period| [1, 2].map(|servers| CROWDS.map(|sources| Case { period, servers, sources })))
        .flatten()
        .collect();
    let scenario = |&Case { period, servers, sources }: &Case| Scenario {
        agents: [servers, 0, 0],
        ..setup(sources, period, "none", 10 + period / 100)
    };
    let runs: Vec<_> = cases.iter().zip(runner.run(cases.iter().map(scenario))).collect();
    let plot = |title: &str, of: fn(&Report) -> f64| {
        let line = |runs: &[(&Case, Report)]| -> Line {
            let name = format!("{} ms on {}", runs[0].0.period, ["one server", "two"][runs[0].0.servers as usize - 1]);
            let finite = |report: &Report| Some(of(report)).filter(|value| value.is_finite());
            (name, runs.iter().map(|(case, report)| (case.sources.into(), finite(report))).collect())
        };
        Plot::Lines { title: title.into(), unit: "", lines: runs.chunks(CROWDS.len()).map(line).collect() }
    };
    let rows = runs.iter().map(|(Case { period, servers, sources }, report)| {
        row![
            period,
            servers,
            sources,
            fixed(load(report), 0),
            fixed(counted(report), 2),
            fixed(latency(report), 0),
            report.tasks[0].frames_missed
        ]
    });
    Finding {
        title: "Scalability",
        method: "High servers, adaptation off. The paper's one server missed frames above 2,000 sources at 200 ms, failed at \
                 5,500, and struggled with 4,000 at 50 ms."
            .into(),
        table: Table::new("period ms|servers|sources|load %|counted %|p99 ms|frames missed", rows),
        plots: vec![plot("Load of the busiest server by sources, %", load), plot("The crowd counted by sources, %", counted)],
    }
}

fn adaptation(runner: &Runner<'_>) -> Finding {
    const ADAPTERS: [&str; 5] = ["aiad", "aimd", "cimd", "rubic", "none"];
    let (from, to) = (20, 60);
    // The slowed server is asked for about half as much again as it can do.
    let slowness = 1.5 / (20_000.0 * Costs::measured(Class::High).message.as_secs_f64());
    let scenario = |adapter| {
        let mut scenario = setup(4000, 200, adapter, 200);
        scenario.crowds[0].pauses_per_minute = 1.0;
        scenario.events =
            [(from, slowness), (to, 1.0)].map(|(at, factor)| (Duration::from_secs(at), Event::Slow(0, factor))).into();
        scenario
    };
    let runs: Vec<_> = ADAPTERS.map(String::from).into_iter().zip(runner.run(ADAPTERS.map(scenario))).collect();
    let rows = runs.iter().map(|(adapter, report)| {
        let share = |seconds: &[Second]| {
            100.0 * seconds.iter().filter_map(|second| second.tasks[0].counted).sum::<f64>() / seconds.len() as f64
        };
        let period = |second: &Second| second.tasks[0].period_ms.unwrap_or(0);
        let (before, rest) = report.timeline.split_at(from as usize);
        let (during, after) = rest.split_at((to - from) as usize);
        let back = after.iter().rposition(|second| period(second) != 200).map_or(0, |last| last + 1);
        let longest = |seconds: &[Second]| seconds.iter().map(period).max().unwrap_or(0);
        row![
            adapter,
            longest(before),
            fixed(share(&before[6..]), 1),
            longest(during),
            fixed(share(during), 1),
            if back == after.len() { format!("over {back}") } else { back.to_string() },
            report.tasks[0].frames_missed
        ]
    });
    let mut plots =
        vec![over_time("The period in force, ms", &runs, |second| second.tasks[0].period_ms.map(f64::from))];
    plots.extend(rates(&runs));
    Finding {
        title: "Adaptation",
        method: format!(
            "4,000 sources at 200 ms, each of which pauses for 1 to 4 s about once a minute. Pauses are no overload here, so \
             from {from} to {to} s the server is also {slowness:.0} times slower."
        ),
        table: Table::new(
            "adapter|period under pauses|counted %|longest when slow|counted %|seconds to return|frames missed",
            rows,
        ),
        plots,
    }
}

fn overhead(runner: &Runner<'_>) -> Finding {
    const PERCENTS: [u32; 7] = [80, 90, 95, 97, 99, 110, 150];
    const PAPER: [[u32; 3]; 2] = [[99, 97, 87], [90, 85, 80]];
    let cases: Vec<_> = [500, 4000].into_iter().flat_map(|sources| PERIODS.map(|period| (sources, period))).collect();
    let scenario = |(sources, period): (u32, u32), percent: u32| {
        let mut scenario = Scenario { scripted: true, ..setup(sources, period, "rubic", (5 + period / 10).max(10)) };
        // The overhead is that of both teams' folds, with all that they do.
        (scenario.costs[0].script, scenario.costs[0].scripted_source) =
            (Duration::from_millis(period.into()) * percent / 200, Duration::ZERO);
        scenario
    };
    let reports = runner.run(cases.iter().flat_map(|&case| PERCENTS.map(|percent| scenario(case, percent))));
    let fresh = |period: u32, report: &Report| {
        steady_mean(report, |second| second.script_folds as f64) * f64::from(period) / 20.0
    };
    let runs = || cases.iter().zip(reports.chunks(PERCENTS.len()));
    let rows = runs().zip(PAPER.as_flattened()).map(|((&(sources, period), reports), paper)| {
        let kept_up = PERCENTS.iter().zip(reports).take_while(|(_, report)| fresh(period, report) >= 98.0).last();
        let missed: usize = reports.iter().map(|report| report.tasks[0].frames_missed).sum();
        row![sources, period, kept_up.map_or("less".into(), |(percent, _)| percent.to_string()), paper, missed]
    });
    let line = |(&(sources, period), reports): (&(u32, u32), &[Report])| {
        let points =
            PERCENTS.iter().zip(reports).map(|(&percent, report)| (percent.into(), Some(fresh(period, report))));
        (format!("{sources} at {period} ms"), points.collect())
    };
    Finding {
        title: "Algorithm overhead",
        method: format!(
            "Scripts take {PERCENTS:?} % of the period, on a second core. An overhead is tolerated if 98 % of ticks get a new \
             result. Beyond that, frames repeat the last one."
        ),
        table: Table::new("sources|period ms|tolerated %|the paper's|frames missed at any", rows),
        plots: vec![Plot::Lines {
            title: "Ticks with a new result by overhead, %".into(),
            unit: "%",
            lines: runs().map(line).collect(),
        }],
    }
}

fn churn(runner: &Runner<'_>) -> Finding {
    const CROWDS: [u32; 2] = [500, 4000];
    let scenario = |sources: u32| {
        let join = (Duration::from_secs(90), Event::Join(0, sources / 2));
        let leave = (Duration::from_secs(210), Event::Leave(0, sources / 2));
        Scenario { events: vec![join, leave], ..setup(sources / 2, 200, "rubic", 300) }
    };
    let runs: Vec<_> =
        CROWDS.map(|sources| format!("{sources} sources")).into_iter().zip(runner.run(CROWDS.map(scenario))).collect();
    let rows = runs.iter().map(|(name, report)| {
        let short = report.timeline[90..].iter().filter(|second| second.tasks[0].counted < Some(0.999)).count();
        let peak_load = fixed(100.0 * report.agents[0].peak_load, 0);
        row![name, short, peak_load, fixed(latency(report), 0), report.tasks[0].frames_missed]
    });
    Finding {
        title: "Churn",
        method: "One server at 200 ms. Half of the crowd joins at once at 90 s, and half leaves at 210 s.".into(),
        table: Table::new("crowd|seconds with anybody missing|peak load %|p99 ms|frames missed", rows),
        plots: rates(&runs),
    }
}

fn phone(runner: &Runner<'_>) -> Finding {
    const CASES: [(u32, u32); 4] = [(20, 200), (50, 200), (20, 50), (50, 50)];
    let scenario = |(sources, period)| Scenario {
        agents: [0, 0, 1],
        network: Network::GoodWifi,
        ..setup(sources, period, "rubic", 60)
    };
    let names = CASES.map(|(sources, period)| format!("{sources} at {period} ms"));
    let runs: Vec<_> = names.into_iter().zip(runner.run(CASES.map(scenario))).collect();
    let rows = runs.iter().map(|(name, report)| {
        let server = &report.agents[0];
        let bytes = server.bytes_in_per_second + server.bytes_out_per_second;
        row![
            name,
            fixed(load(report), 1),
            fixed(counted(report), 2),
            fixed(latency(report), 0),
            report.tasks[0].frames_missed,
            fixed(server.messages_per_second, 0),
            fixed(bytes, 0)
        ]
    });
    Finding {
        title: "A phone as the server",
        method: "One low server on good Wi-Fi. Its messages and bytes a second are a proxy for its energy, no more."
            .into(),
        table: Table::new("sources|load %|counted %|p99 ms|frames missed|messages|bytes", rows),
        plots: rates(&runs),
    }
}

fn granularity(runner: &Runner<'_>) -> Finding {
    const DEGREES: [u32; 3] = [0, 5, 10];
    let scenario = |degrees: u32| {
        let file = format!(
            "name = 'game'\naction = [{{ name = 'tilt', range = [-45, 45], granularity = {degrees}, ttl_ms = 5000 }}]\nqos = {{ availability = 1 }}"
        );
        let crowds = vec![Crowd {
            sources: 45,
            join_seconds: 1.0,
            changes_per_second: 60.0,
            moves_smoothly: true,
            ..Crowd::new(app(file))
        }];
        Scenario { seconds: 60, agents: [1, 0, 0], probes: false, crowds, ..Scenario::default() }
    };
    let runs: Vec<_> =
        DEGREES.map(|degrees| format!("{degrees}°")).into_iter().zip(runner.run(DEGREES.map(scenario))).collect();
    let rows = runs.iter().map(|(name, Report { source, .. })| {
        row![
            name,
            fixed(source.messages_sent_per_second, 2),
            fixed(source.messages_received_per_second, 2),
            fixed(source.bytes_per_second, 0),
            fixed(source.wakes_per_second, 1)
        ]
    });
    Finding {
        title: "Granularity, and a proxy for energy",
        method: "45 hands swing through 60° every 4 to 12 s and tremble by 1°, at 200 ms with a TTL of 5 s. The figures are for one \
                 source and one second. Wake-ups count its 60 sensor readings. They are a proxy for energy, no more."
            .into(),
        table: Table::new("granularity|messages sent|received|bytes|wake-ups", rows),
        plots: vec![over_time("Messages a second from all sources", &runs, |second| Some(second.messages as f64))],
    }
}
