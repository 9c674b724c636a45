//! `sim crowd`.

use std::fmt::Write;
use std::net::SocketAddr;
use std::time::Duration;

use clap::{Args, value_parser};
use sage_aggregation::plain_line;
use sage_node::{Options, Peer, ShowId};

use super::{amount, print, print_json, progress};
use crate::live::{self, Plan, Report};

#[derive(Args)]
pub(super) struct Crowd {
    /// The name of a running app
    app: String,
    /// How many
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = value_parser!(u32).range(1..=100_000))]
    sources: u32,
    /// Speak libp2p, as `sage-node play` does, instead of WebSocket
    #[arg(long, conflicts_with = "server")]
    native: bool,
    /// How long to measure, once all have joined
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u32).range(1..=86_400))]
    seconds: u32,
    /// People who leave and are replaced, each second
    #[arg(long, value_name = "N", default_value_t = 0.0, value_parser = amount)]
    churn: f64,
    /// Presses a minute by each source
    #[arg(long, value_name = "N", default_value_t = 6.0, value_parser = amount)]
    presses: f64,
    /// The app's join code
    #[arg(long)]
    code: Option<String>,
    /// The app's show, as `sage-node status` prints it [default: the only one that has the app]
    #[arg(long, value_name = "ID")]
    show: Option<ShowId>,
    /// Use only the node with this --http address; repeatable [default: every node]
    #[arg(long, value_name = "IP:PORT")]
    server: Vec<SocketAddr>,
    /// A node's --listen address; repeatable
    #[arg(long, value_name = "IP:PORT")]
    peer: Vec<Peer>,
    /// No multicast and no loopback probe
    #[arg(long)]
    no_mdns: bool,
    /// Use only nodes with this key
    #[arg(long, value_name = "SECRET", env = "SAGE_KEY", hide_env_values = true)]
    key: Option<String>,
    #[command(flatten)]
    unused: Unused,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

/// The other flags of a node, so that one set serves every command. A crowd does not serve.
#[derive(Args)]
struct Unused {
    #[arg(long, hide = true)]
    listen: Option<String>,
    #[arg(long, hide = true)]
    http: Option<String>,
    #[arg(long, hide = true)]
    class: Option<String>,
    #[arg(long, hide = true)]
    capacity: Option<String>,
    #[arg(long, hide = true)]
    replication_limit: Option<String>,
    #[arg(long, hide = true)]
    state_dir: Option<String>,
}

impl Crowd {
    pub fn run(self) -> anyhow::Result<()> {
        let _ = rlimit::increase_nofile_limit(1 << 20);
        let mut options = Options::default();
        options.peers = self.peer;
        options.mdns = !self.no_mdns;
        options.key = self.key;
        let plan = Plan {
            app: self.app,
            show: self.show,
            sources: self.sources as usize,
            native: self.native,
            duration: Duration::from_secs(self.seconds.into()),
            churn: self.churn,
            presses_per_minute: self.presses,
            code: self.code,
            servers: self.server,
        };
        let show_progress = progress::bar();
        let interrupted = sage_node::cli::interruption()?;
        let report = live::run(plan, &options, move |done| {
            show_progress(done);
            !interrupted()
        })?;
        if self.json {
            print_json(&report)?
        } else {
            print(&describe(&report)?)?
        }
        anyhow::ensure!(report.joined > 0, "nobody could join, or the host stopped before the end");
        Ok(())
    }
}

fn describe(report: &Report) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    let all =
        report.all_counted_ms.map_or("never all in one frame".into(), |ms| format!("all counted after {ms:.0} ms"));
    writeln!(text, "joined         {} of {}, {all}", report.joined, report.sources)?;
    let why = report.refusal.as_deref().map(|why| format!(", last because {}", plain_line(why)));
    writeln!(text, "refused        {}{}", report.refused, why.unwrap_or_default())?;
    writeln!(text, "links lost     {}", report.lost)?;
    let rate = report.inputs as f64 / report.seconds.max(1e-3);
    writeln!(text, "inputs         {rate:.0} a second, for {:.0} s", report.seconds)?;
    let least = report.least_counted.map_or("no frame came".into(), |least| least.to_string());
    writeln!(text, "least counted  {least}")?;
    writeln!(text, "longest pause  {:.0} ms, of this program itself", report.longest_pause_ms)?;
    for (name, times) in [
        ("input to frame", report.latency_ms),
        ("frame jitter  ", report.jitter_ms),
        ("own lateness  ", report.load_late_ms),
    ] {
        let shown = |times: crate::stats::Percentiles| {
            format!("p50 {:.1} ms, p99 {:.1} ms, most {:.1} ms, of {}", times.p50, times.p99, times.max, times.samples)
        };
        writeln!(text, "{name} {}", times.map_or("not measured".into(), shown))?;
    }
    if let Some(channel) = report.channel {
        writeln!(text, "channel        {channel}")?;
    }
    if !report.given_up.is_empty() {
        writeln!(text, "Wi-Fi is full  {}", plain_line(&report.given_up.join("; ")))?;
    }
    write!(text, "missed frames  {} ({} came)", report.missed_frames, report.frames)?;
    Ok(text)
}
