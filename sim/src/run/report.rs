//! What a run found. `docs/simulator.md` says what each figure means.

#![expect(missing_docs, reason = "the fields are the JSON report's, which the manual defines")]

use sage_overlay::QosStatus;
use sage_qos::Class;
use serde::Serialize;

use crate::stats::Percentiles;
use crate::table::{Table, fixed, row};

#[derive(Debug, Serialize)]
pub struct Report {
    pub version: u32,
    pub simulated: bool,
    pub seed: u64,
    pub seconds: u32,
    pub network: &'static str,
    pub measured_from: f64,
    pub tasks: Vec<TaskReport>,
    pub agents: Vec<AgentReport>,
    pub source: SourceReport,
    pub messages_per_second: f64,
    pub airtime: Option<f64>,
    pub given_up: Vec<String>,
    pub timeline: Vec<Second>,
}

#[derive(Debug, Serialize)]
pub struct TaskReport {
    pub app: String,
    pub group: String,
    pub qos: QosStatus,
    pub survival: String,
    pub needed: u32,
    pub held: usize,
    pub holders: ByClass,
    pub sources: u32,
    pub counted: Option<f64>,
    pub latency_ms: Option<Percentiles>,
    pub frames: usize,
    pub frames_missed: usize,
    pub tree: Vec<Seat>,
}

#[derive(Debug, Serialize)]
pub struct ByClass {
    pub high: usize,
    pub medium: usize,
    pub low: usize,
}

/// A holder's place in a task's tree. Agents are numbered from 1, which is the host.
#[derive(Debug, Serialize)]
pub struct Seat {
    pub agent: usize,
    pub parent: usize,
    pub copy: u32,
    pub cells: u32,
    pub sources: u32,
}

#[derive(Debug, Serialize)]
pub struct AgentReport {
    pub agent: usize,
    pub class: Class,
    pub running: bool,
    pub tasks: usize,
    pub holds: Vec<String>,
    pub utility: f64,
    pub why: String,
    pub relay: Option<usize>,
    pub clients: u32,
    pub load: f64,
    pub script_load: f64,
    pub peak_load: f64,
    pub messages_per_second: f64,
    pub bytes_in_per_second: f64,
    pub bytes_out_per_second: f64,
    pub gossip_bytes_per_second: f64,
}

#[derive(Debug, Serialize)]
pub struct SourceReport {
    pub messages_sent_per_second: f64,
    pub messages_received_per_second: f64,
    pub bytes_per_second: f64,
    pub wakes_per_second: f64,
}

#[derive(Debug, Serialize)]
pub struct Second {
    pub second: u32,
    pub tasks: Vec<TaskSecond>,
    pub load: Vec<f64>,
    pub airtime: f64,
    pub air_level: u32,
    pub messages: u64,
    pub script_folds: u64,
}

#[derive(Debug, Serialize)]
pub struct TaskSecond {
    pub counted: Option<f64>,
    pub latency_p50_ms: Option<f64>,
    pub frames: usize,
    pub period_ms: Option<u32>,
}

impl From<[usize; 3]> for ByClass {
    fn from([high, medium, low]: [usize; 3]) -> Self {
        Self { high, medium, low }
    }
}

impl TaskReport {
    pub(crate) fn name(&self) -> String {
        task_name(&self.app, &self.group)
    }
}

pub(super) fn task_name(app: &str, group: &str) -> String {
    format!("{app} / {group}")
}

impl Report {
    pub(crate) fn task_table(&self) -> Table {
        let row = |task: &TaskReport| {
            row![
                task.app,
                task.group,
                task.sources,
                task.held,
                task.needed,
                task.holders.high,
                task.holders.medium,
                task.holders.low,
                task.counted.map_or(String::new(), |share| format!("{:.2}", 100.0 * share)),
                task.latency_ms.map_or(String::new(), |times| format!("{:.0}", times.p50)),
                task.latency_ms.map_or(String::new(), |times| format!("{:.0}", times.p99)),
                task.frames_missed,
            ]
        };
        let heading = "app|group|sources|held|needed|high|medium|low|counted %|p50 ms|p99 ms|frames missed";
        Table::new(heading, self.tasks.iter().map(row))
    }

    pub(crate) fn agent_table(&self) -> Table {
        let row = |agent: &AgentReport| {
            let role = if agent.agent == 1 { "host" } else { "server" };
            row![
                agent.agent,
                if agent.running { role } else { "down" },
                agent.class,
                agent.tasks,
                agent.clients,
                fixed(100.0 * agent.load, 1),
                fixed(100.0 * agent.peak_load, 1),
                fixed(100.0 * agent.script_load, 1),
                fixed(agent.bytes_in_per_second / 1e3, 1),
                fixed(agent.bytes_out_per_second / 1e3, 1),
                fixed(agent.gossip_bytes_per_second / 1e3, 1),
            ]
        };
        let heading = "agent|role|class|tasks|links|load %|peak %|scripts %|in kB/s|out kB/s|gossip kB/s";
        Table::new(heading, self.agents.iter().map(row))
    }

    /// What each task asks for, and what it would survive at the end.
    pub(crate) fn task_summaries(&self) -> Vec<String> {
        self.tasks.iter().map(|task| format!("{} {}. Weights: {}.", task.name(), task.survival, task.qos)).collect()
    }

    pub(crate) fn holding_table(&self) -> Table {
        let row = |agent: &AgentReport| {
            let relay = agent.relay.map(|relay| format!("; reaches the host through agent {relay}"));
            let why = [agent.why.clone(), relay.unwrap_or_default()].concat();
            row![agent.agent, agent.class, fixed(agent.utility, 2), agent.holds.join(", "), why]
        };
        Table::new("agent|class|utility|holds|why", self.agents.iter().map(row))
    }

    pub(crate) fn heading(&self) -> String {
        format!(
            "Simulated: {} s on {}, seed {}. Task figures are from {} s on.",
            self.seconds, self.network, self.seed, self.measured_from
        )
    }

    /// What the tables leave out, and what to do about the worst of it.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let mut remarks = vec![format!(
            "Each second a source sends {:.1} messages and receives {:.1}, {:.0} bytes in all.",
            self.source.messages_sent_per_second,
            self.source.messages_received_per_second,
            self.source.bytes_per_second
        )];
        if let Some(share) = self.airtime {
            remarks.push(format!("It takes {:.0} % of the channel's airtime.", 100.0 * share));
        }
        if !self.given_up.is_empty() {
            let cure = "A cable for the agents (--cabled) or more access points would help.";
            remarks.push(format!(
                "The Wi-Fi is full for some or all of the people. For them, {}. {cure}",
                self.given_up.join("; ")
            ));
        }
        let busy = self.agents.iter().filter(|agent| agent.load.max(agent.script_load) > 0.7);
        if let Some(busiest) = busy.max_by(|a, b| a.load.total_cmp(&b.load)) {
            remarks.push(format!("Agent {} is close to its limit: add agents, or faster ones.", busiest.agent));
        }
        let short = self.tasks.iter().filter(|task| task.held < task.needed as usize).count();
        if short > 0 {
            let cure = "add agents, or lower `reliability`";
            remarks.push(format!("{short} of the tasks have fewer copies than they need: {cure}."));
        }
        remarks
    }
}
