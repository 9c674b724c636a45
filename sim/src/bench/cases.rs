//! The benchmark cases.

use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use sage_overlay::{App, Joined};

use super::brokers::{Broker, Publishers};
use super::process::{Process, free_address};
use super::{APP, Bench, Measured, app_file, crowd, measure, overhead, quiz, simulator};
use crate::live::monitor::FrameMonitor;
use crate::live::sockets::Sockets;
use crate::live::{self, Plan, Sources};
use crate::stats::Percentiles;
use crate::table::{Table, fixed, row};

/// Where Debian puts Node's packages.
const NODE_PATH: &str = "/usr/share/nodejs";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Case {
    /// 4,000 sources at 200 ms, on Sage and on each peer in turn
    Peers,
    /// 15,000 sources at 200 ms and 4,000 at 50 ms, on one node
    Endurance,
    /// Input to frame through three levels, with 1,000 sources at 200 ms
    Depth,
    /// 2,000 sources join at once
    Rush,
    /// 1,000 and 10,000 sources on a holder, and a host that holds nothing
    Growth,
    /// An algorithm that keeps a core busy for a share of each period
    Overhead,
    /// 5,000 players answer 199 questions, with the desk open
    Quiz,
    /// 100 sources at 200 ms, on Sage and on each peer, held to a fifth of a core
    Phone,
    /// A node with nothing to do
    Idle,
    /// The simulator itself: Pong for 100,000 sources on 100 nodes, for 60 simulated seconds
    Simulator,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Server {
    Sage { native: bool },
    Mosquitto,
    Nats,
    Node,
}

/// What a server is measured under.
#[derive(Clone, Copy)]
struct Load {
    sources: usize,
    is_throttled: bool,
}

impl Load {
    const HALL: Self = Self { sources: 4000, is_throttled: false };
    const PHONE: Self = Self { sources: 100, is_throttled: true };
}

impl Case {
    /// `warn` is called for each peer that is not installed.
    pub fn run(self, bench: &Bench, warn: &dyn Fn(&str)) -> anyhow::Result<Table> {
        match self {
            Self::Peers => peers(bench, warn),
            Self::Endurance => endurance(bench),
            Self::Depth => depth(bench),
            Self::Rush => rush(bench),
            Self::Growth => growth(bench),
            Self::Overhead => overhead::run(bench),
            Self::Quiz => quiz::run(bench),
            Self::Phone => phone(bench, warn),
            Self::Idle => idle(bench),
            Self::Simulator => simulator::run(bench),
        }
    }
}

/// Formats the median of a measure over `runs`, and its range if the runs differ.
fn spread<T>(runs: &[T], decimals: usize, of: impl Fn(&T) -> f64) -> String {
    let [least, median, most] = min_median_max(runs, of).map(|number| fixed(number, decimals));
    if least == most { median } else { format!("{median} ({least}–{most})") }
}

fn min_median_max<T>(runs: &[T], of: impl Fn(&T) -> f64) -> [f64; 3] {
    let mut numbers: Vec<f64> = runs.iter().map(of).collect();
    numbers.sort_by(f64::total_cmp);
    [numbers[0], numbers[numbers.len() / 2].midpoint(numbers[(numbers.len() - 1) / 2]), numbers[numbers.len() - 1]]
}

/// Runs each of `cases` once, and then each again, so that a slow spell of the machine affects them all.
fn interleave<C: Copy, T>(
    bench: &Bench,
    cases: &[C],
    run: impl Fn(C) -> anyhow::Result<T>,
) -> anyhow::Result<Vec<Vec<T>>> {
    let mut results = Vec::from_iter(cases.iter().map(|_| Vec::new()));
    for _ in 0..bench.runs {
        for (results, &case) in results.iter_mut().zip(cases) {
            results.push(run(case)?);
        }
    }
    Ok(results)
}

fn installed_peers(warn: &dyn Fn(&str)) -> Vec<(Server, &'static str)> {
    let mut servers = Vec::new();
    for (server, name, package, args) in [
        (Server::Mosquitto, "Mosquitto", "mosquitto", &["mosquitto", "-h"][..]),
        (Server::Nats, "NATS", "nats-server", &["nats-server", "-v"]),
        (Server::Node, "Node ws", "node-ws", &["node", "-e", "require('ws')"]),
    ] {
        let ran = peer(args[0]).args(&args[1..]).stdout(Stdio::null()).stderr(Stdio::null()).status();
        match ran.is_ok_and(|status| status.success() || server == Server::Mosquitto) {
            true => servers.push((server, name)),
            false => warn(&format!("{name} is missing; Debian's package is {package}")),
        }
    }
    servers
}

fn peers(bench: &Bench, warn: &dyn Fn(&str)) -> anyhow::Result<Table> {
    let mut servers =
        vec![(Server::Sage { native: false }, "Sage, WebSocket"), (Server::Sage { native: true }, "Sage, native")];
    servers.extend(installed_peers(warn));
    let results = interleave(bench, &servers, |(server, _)| measure_server(bench, server, Load::HALL))?;
    let best =
        results[2..].iter().map(|runs| min_median_max(runs, Measured::micros_per_message)[1]).fold(f64::NAN, f64::min);
    let rows = servers.iter().zip(&results).map(|((_, name), runs)| {
        let times = Percentiles::of(runs.iter().flat_map(|run| run.report.latencies.clone()).collect());
        row![
            name,
            spread(runs, 2, Measured::micros_per_message),
            fixed(min_median_max(runs, Measured::micros_per_message)[1] / best, 2),
            spread(runs, 1, Measured::kilobytes_per_source),
            fixed(times.map_or(f64::NAN, |times| times.p50), 0),
            fixed(times.map_or(f64::NAN, |times| times.p90), 0),
            times.map_or(0, |times| times.samples),
            spread(runs, 0, |run| run.report.missed_frames as f64),
            spread(runs, 1, Measured::counted),
            fixed(min_median_max(runs, |run| run.packets_per_source)[1], 1),
            fixed(min_median_max(runs, |run| run.bytes_per_source)[1], 0),
        ]
    });
    Ok(Table::new(
        "server|µs a message|of the best peer|kB a source|p50 ms|p90 ms|changes|frames missed|least counted %|packets|bytes",
        rows,
    ))
}

/// Debian has the brokers in a folder that is not on a user's path.
fn peer(program: &str) -> Command {
    let (system, node_path) = (format!("/usr/sbin/{program}"), std::env::var_os("NODE_PATH"));
    let mut command = Command::new(if std::fs::exists(&system).is_ok_and(|exists| exists) { &system } else { program });
    command.env("NODE_PATH", node_path.unwrap_or(NODE_PATH.into()));
    command
}

fn measure_server(bench: &Bench, server: Server, load: Load) -> anyhow::Result<Measured> {
    // A change is timed about once a second, and percentiles need a hundred.
    let (file, address, duration) = (app_file(200, "", ""), free_address()?, 4 * bench.seconds);
    let (app, port, written) =
        (App::from_toml(&file)?, address.port().to_string(), bench.scratch.path().join("peer.cjs"));
    let mut terms = Joined::default();
    (terms.app, terms.group, terms.period_ms, terms.presence_ms) = (APP.into(), "all".into(), 200, 5000);
    terms.actions = app.outline().groups.remove(0).actions;
    let (mut command, broker) = match server {
        Server::Sage { native } => {
            let host = bench.host(file, &[])?;
            let _throttle = load.is_throttled.then(|| host.process.throttle()).transpose()?;
            return crowd(Plan { native, ..bench.plan(load.sources, &[host.http], duration) }, &[&host]);
        }
        Server::Mosquitto => (peer("mosquitto"), Some(Broker::Mqtt)),
        Server::Nats => (peer("nats-server"), Some(Broker::Nats)),
        Server::Node => (peer("node"), None),
    };
    match broker {
        Some(Broker::Mqtt) => {
            std::fs::write(&written, format!("listener {port} 127.0.0.1\nallow_anonymous true\nlog_type none\n"))?;
            command.arg("-c").arg(&written)
        }
        Some(Broker::Nats) => command.args(["-a", "127.0.0.1", "-p", &port]),
        None => {
            std::fs::write(&written, include_str!("votes.cjs"))?;
            command.arg(&written).args([port, serde_json::to_string(&terms)?])
        }
    };
    let (process, plan) = (
        Process::start(&mut command, || TcpStream::connect(address).is_ok())?,
        bench.plan(load.sources, &[address], duration),
    );
    let _throttle = load.is_throttled.then(|| process.throttle()).transpose()?;
    let (sources, monitor): (Box<dyn Sources>, _) = match broker {
        Some(broker) => (
            Box::new(Publishers::new(broker, address, terms)),
            broker.monitor(address, app.period(), 5 * app.period())?,
        ),
        None => (Box::new(Sockets::new(&plan)?), FrameMonitor::start(&[address], None, APP, app.period())?),
    };
    measure(&[&process], |progress| Ok(live::drive(plan, sources, monitor, progress)))
}

fn endurance(bench: &Bench) -> anyhow::Result<Table> {
    let run = |(sources, period_ms)| {
        let host = bench.host(app_file(period_ms, "", ""), &[])?;
        let run = crowd(bench.plan(sources, &[host.http], bench.endurance), &[&host])?;
        let report = &run.report;
        let (rate, core) = (report.inputs as f64 / report.seconds, 100.0 * run.servers[0].cores);
        Ok(row![
            report.sources,
            period_ms,
            fixed(report.seconds, 0),
            fixed(rate, 0),
            fixed(core, 0),
            report.frames,
            report.missed_frames,
            fixed(run.jitter(), 1),
            fixed(run.counted(), 1),
            fixed(report.load_late_ms.map_or(f64::NAN, |late| late.p99), 0),
            fixed(report.load_late_ms.map_or(f64::NAN, |late| late.max), 0),
        ])
    };
    let rows = [(15_000, 200), (4000, 50)].into_iter().map(run).collect::<anyhow::Result<Vec<_>>>()?;
    Ok(Table::new(
        "sources|period ms|seconds|messages a second|% of a core|frames|missed|jitter p99 ms|least counted %|the load's lateness p99 ms|its most",
        rows,
    ))
}

fn depth(bench: &Bench) -> anyhow::Result<Table> {
    let host = bench.host(app_file(200, "max_children = 1", ""), &["--capacity", "0"])?;
    let servers = [bench.server(&host)?, bench.server(&host)?];
    host.wait_for_holders(2)?;
    let run = crowd(bench.plan(1000, &[host.http, servers[0].http, servers[1].http], 8 * bench.seconds), &[])?;
    let rows = run
        .report
        .latency_ms
        .map(|times| row![times.samples, fixed(times.p50, 0), fixed(times.p99, 0), run.report.missed_frames]);
    Ok(Table::new("changes|p50 ms|p99 ms|frames missed", rows))
}

fn rush(bench: &Bench) -> anyhow::Result<Table> {
    let results = interleave(bench, &[false, true], |native| {
        let host = bench.host(app_file(200, "", ""), &[])?;
        crowd(Plan { native, ..bench.plan(2000, &[host.http], Duration::from_secs(1)) }, &[])
    })?;
    let rows = ["WebSocket", "native"].iter().zip(&results).map(|(name, runs)| {
        row![
            name,
            spread(runs, 0, |run| run.report.all_counted_ms.unwrap_or(f64::NAN)),
            spread(runs, 0, |run| run.report.missed_frames as f64)
        ]
    });
    Ok(Table::new("sources|all counted after ms|frames missed", rows))
}

fn growth(bench: &Bench) -> anyhow::Result<Table> {
    let results = interleave(bench, &[1000, 10_000], |sources| {
        let host = bench.host(app_file(200, "", ""), &["--capacity", "0"])?;
        let server = bench.server(&host)?;
        host.wait_for_holders(1)?;
        crowd(bench.plan(sources, &[server.http], bench.seconds), &[&server, &host])
    })?;
    let rows = results.iter().map(|runs| {
        let [server, host] = [0, 1].map(|node| {
            [
                spread(runs, 2, |run| 100.0 * run.servers[node].cores),
                spread(runs, 1, |run| run.servers[node].added_bytes / 1e6),
            ]
        });
        [&[runs[0].report.sources.to_string()][..], &server, &host].concat()
    });
    Ok(Table::new("sources|server % of a core|its added MB|host % of a core|its added MB", rows))
}

fn phone(bench: &Bench, warn: &dyn Fn(&str)) -> anyhow::Result<Table> {
    let mut servers = vec![(Server::Sage { native: false }, "Sage")];
    servers.extend(installed_peers(warn));
    let results = interleave(bench, &servers, |(server, _)| measure_server(bench, server, Load::PHONE))?;
    let rows = servers.iter().zip(&results).map(|((_, name), runs)| {
        row![
            name,
            spread(runs, 0, |run| run.report.frames as f64),
            spread(runs, 0, |run| run.report.missed_frames as f64),
            spread(runs, 1, Measured::counted),
            spread(runs, 1, |run| 100.0 * run.servers[0].cores),
            spread(runs, 1, |run| run.servers[0].peak_bytes / 1e6),
        ]
    });
    Ok(Table::new("server|frames|missed|least counted %|% of a core|peak MB", rows))
}

fn idle(bench: &Bench) -> anyhow::Result<Table> {
    /// Nodes have met and begun to rest after this long.
    const SETTLING: Duration = Duration::from_secs(20);
    let results = interleave(bench, &[false, true], |has_company| {
        let node = bench.sage(&[])?;
        let _other = has_company.then(|| bench.server(&node)).transpose()?;
        std::thread::sleep(SETTLING);
        let before = node.process.usage();
        std::thread::sleep(bench.seconds);
        let after = node.process.usage();
        let core = after.cpu.saturating_sub(before.cpu).div_duration_f64(bench.seconds);
        let wakeups = after.wakeups.saturating_sub(before.wakeups) as f64 / bench.seconds.as_secs_f64();
        Ok([100.0 * core, wakeups, after.memory as f64 / 1e6, node.process.ready_after.as_secs_f64() * 1000.0])
    })?;
    let rows = ["alone", "beside another"].iter().zip(&results).map(|(name, runs)| {
        let column = |index: usize, decimals| spread(runs, decimals, |run| run[index]);
        row![name, column(0, 2), column(1, 1), column(2, 1), column(3, 0)]
    });
    Ok(Table::new("node|% of a core|wake-ups a second|MB|ready after ms", rows))
}
