//! The paper's test of a slow algorithm: it waits, busily, for a share of the period before it decides.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Context;
use sage_node::{App, Node, Options, Tick};

use super::{APP, Bench, app_file};
use crate::table::{Table, fixed, row};

/// Each crowd size, with the highest overhead in percent that the paper's server tolerated at each of `PERIODS_MS`.
const CASES: [(usize, [u32; 3]); 2] = [(500, [87, 97, 99]), (4000, [80, 85, 90])];
const PERIODS_MS: [u32; 3] = [50, 200, 1000];

pub(super) fn run(bench: &Bench) -> anyhow::Result<Table> {
    let mut rows = Vec::new();
    for (sources, percents) in CASES {
        for (period_ms, percent) in PERIODS_MS.into_iter().zip(percents) {
            rows.push(run_one(bench, sources, period_ms, percent)?);
        }
    }
    Ok(Table::new("sources|period ms|overhead %|ticks|decided|frames missed|least counted", rows))
}

/// An algorithm in Rust needs a program of its own, so this process is the host and the crowd is another.
fn run_one(bench: &Bench, sources: usize, period_ms: u32, percent: u32) -> anyhow::Result<Vec<String>> {
    let (sources, app) =
        (sources.div_ceil(bench.shrink), App::from_toml(app_file(period_ms, "", "algorithm = 'busy'"))?);
    let (overhead, decided) = (app.period() * percent / 100, Arc::new(Mutex::new(Vec::new())));
    let noted = decided.clone();
    let busy = move |tick: &mut Tick<'_>| {
        let start = Instant::now();
        while start.elapsed() < overhead {
            std::hint::spin_loop();
        }
        noted.lock().ok()?.extend((tick.weight() as usize >= sources).then(|| tick.number()));
        tick.values().max_by_key(|value| value.as_str().map(str::len))
    };
    let mut options = Options::loopback();
    options.state_dir = Some(bench.scratch.path().join("overhead"));
    let seconds = (bench.seconds + app.period() * bench.seconds.as_secs() as u32 * 2).max(Duration::from_secs(1));
    let node = Node::builder().options(options).app(app).algorithm("busy", busy).start()?;
    super::process::wait(|| node.status().is_ok_and(|status| status.apps.iter().any(|app| app.live)))?;
    let [sources, seconds, server] =
        [sources.to_string(), seconds.as_secs().to_string(), node.http_address().to_string()];
    let args = ["crowd", APP, "--json", "--sources", &sources, "--seconds", &seconds, "--server", &server];
    let report: serde_json::Value =
        serde_json::from_slice(&Command::new(std::env::current_exe()?).args(args).output()?.stdout)?;
    let decided = decided.lock().map(|ticks| ticks.clone()).unwrap_or_default();
    let (first, last) = decided.first().zip(decided.last()).context("the algorithm never saw the whole crowd")?;
    let share = 100.0 * decided.len() as f64 / (last - first + 1) as f64;
    Ok(row![
        sources,
        period_ms,
        percent,
        last - first + 1,
        fixed(share, 1) + " %",
        report["missed_frames"],
        report["least_counted"]
    ])
}
