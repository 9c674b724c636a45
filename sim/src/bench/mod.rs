//! Benchmarks of real processes on loopback, beside what people use instead. They read `/proc`, so they need Linux.

mod brokers;
mod cases;
mod overhead;
mod process;
mod simulator;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use sage_node::Options;

pub(crate) use self::cases::Case;
use self::process::{Process, Usage, free_address, loopback_traffic};
use crate::live::{self, Plan, Report};

const APP: &str = "bench";

/// What all cases share.
pub(crate) struct Bench {
    pub runs: u32,
    /// Of one measurement.
    pub seconds: Duration,
    pub endurance: Duration,
    /// Crowds are divided by this.
    pub shrink: usize,
    pub sage_node: PathBuf,
    pub scratch: tempfile::TempDir,
}

/// A running `sage-node`.
struct Sage {
    process: Process,
    listen: SocketAddr,
    http: SocketAddr,
}

/// What a load did to some servers.
struct Measured {
    report: Report,
    /// For each server: the share of a core that it used, and the bytes that its memory grew by.
    servers: Vec<(f64, f64)>,
    /// Packets and bytes on loopback, for each source and second.
    traffic: [f64; 2],
}

/// One vote among three, held for five periods.
fn app_file(period_ms: u32, top: &str, action: &str) -> String {
    format!(
        "name = '{APP}'\nperiod_ms = {period_ms}\nadaptation = 'none'\nqos = {{ availability = 1 }}\n{top}
        [[action]]\nname = 'move'\nchoices = ['left', 'middle', 'right']\n{action}"
    )
}

impl Bench {
    fn plan(&self, sources: usize, servers: &[SocketAddr], duration: Duration) -> Plan {
        let sources = sources.div_ceil(self.shrink);
        Plan {
            app: APP.into(),
            sources,
            native: false,
            duration,
            churn: 0.0,
            presses_per_minute: 0.0,
            code: None,
            servers: servers.into(),
        }
    }

    /// Starts `sage-node` with these words, and waits until it answers.
    fn sage(&self, words: &[&str]) -> anyhow::Result<Sage> {
        let (listen, http) = (free_address()?, free_address()?);
        let mut command = std::process::Command::new(&self.sage_node);
        command.args(words).args([
            "--quiet",
            "--no-mdns",
            "--listen",
            &listen.to_string(),
            "--http",
            &http.to_string(),
        ]);
        command.env_remove("SAGE_KEY").env("SAGE_STATE_DIR", self.scratch.path().join(listen.port().to_string()));
        let process = Process::start(&mut command, || live::watch::status(http).is_ok())?;
        Ok(Sage { process, listen, http })
    }

    fn host(&self, file: String, flags: &[&str]) -> anyhow::Result<Sage> {
        let path = self.scratch.path().join("app.toml");
        std::fs::write(&path, file)?;
        let host = self.sage(&[&["host", &path.to_string_lossy(), "--class", "high"], flags].concat())?;
        host.wait_for_holders(usize::from(!flags.contains(&"--capacity"))).map(|()| host)
    }

    fn server(&self, host: &Sage) -> anyhow::Result<Sage> {
        self.sage(&["--class", "high", "--peer", &host.listen.to_string()])
    }
}

impl Sage {
    fn wait_for_holders(&self, count: usize) -> anyhow::Result<()> {
        let is_ready = || {
            live::watch::status(self.http).is_ok_and(|status| {
                status.apps.iter().any(|app| app.live)
                    && status.tasks.iter().any(|task| task.holders.len().min(task.tree.len()) >= count)
            })
        };
        process::wait(is_ready).context("the nodes did not take up the task")
    }
}

/// Runs `load`, which must report its progress, and reads what the `servers` use while it measures.
fn measure(
    servers: &[&Process],
    load: impl FnOnce(&mut dyn FnMut(f64) -> bool) -> anyhow::Result<Report>,
) -> anyhow::Result<Measured> {
    let read = || (Instant::now(), Vec::from_iter(servers.iter().map(|server| server.usage())), loopback_traffic());
    let (empty, mut first, mut last) = (read().1, None, None);
    let report = load(&mut |done| {
        if done > 0.0 && first.is_none() {
            first = Some(read());
        } else if done > 0.98 && last.is_none() {
            last = Some(read());
        }
        true
    })?;
    let (first, last) = first.zip(last).context("the load ended early")?;
    let (seconds, sources) = ((last.0 - first.0).as_secs_f64(), report.sources as f64);
    ensure!(report.all_counted_ms.is_some(), "no frame counted all {sources} sources");
    let used = |((empty, first), last): ((&Usage, &Usage), &Usage)| {
        (last.cpu.saturating_sub(first.cpu).as_secs_f64() / seconds, last.memory as f64 - empty.memory as f64)
    };
    let servers = empty.iter().zip(&first.1).zip(&last.1).map(used).collect();
    Ok(Measured {
        report,
        servers,
        traffic: [0, 1].map(|kind| last.2[kind].saturating_sub(first.2[kind]) as f64 / seconds / sources),
    })
}

/// Sage's own crowd against Sage's servers.
fn crowd(plan: Plan, servers: &[&Sage]) -> anyhow::Result<Measured> {
    let processes: Vec<&Process> = servers.iter().map(|server| &server.process).collect();
    measure(&processes, |progress| live::rehearse(plan, &Options::loopback(), progress))
}

impl Measured {
    /// Of the first server.
    fn micros_per_message(&self) -> f64 {
        1e6 * self.servers[0].0 * self.report.seconds / self.report.inputs as f64
    }

    fn kilobytes_per_source(&self) -> f64 {
        self.servers[0].1 / 1000.0 / self.report.sources as f64
    }

    /// The fewest in any frame, in percent.
    fn counted(&self) -> f64 {
        100.0 * f64::from(self.report.least_counted.unwrap_or(0)) / self.report.sources as f64
    }

    fn latency(&self) -> f64 {
        self.report.latency_ms.map_or(f64::NAN, |times| times.p99)
    }

    fn jitter(&self) -> f64 {
        self.report.jitter_ms.map_or(f64::NAN, |times| times.p99)
    }
}
