//! One run's report, for people: its tables, and what they leave out.

use super::report::{AgentReport, Report, SceneReport, Takeover, TaskReport};
use crate::table::{Table, fixed, row};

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
            let role = if self.tasks.iter().any(|task| task.host == Some(agent.agent)) { "host" } else { "server" };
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
            let relay = agent.relay.map(|relay| format!("; reaches the host through node {relay}"));
            let why = [agent.why.clone(), relay.unwrap_or_default()].concat();
            row![agent.agent, agent.class, fixed(agent.utility, 2), agent.holds.join(", "), why]
        };
        Table::new("agent|class|utility|holds|why", self.agents.iter().map(row))
    }

    pub(crate) fn scene_table(&self) -> Option<Table> {
        let row = |scene: &SceneReport| {
            let answered = scene.answered.map_or(String::new(), |share| fixed(100.0 * share, 1));
            row![scene.app, scene.scene, fixed(scene.from, 1), answered]
        };
        (!self.scenes.is_empty()).then(|| Table::new("app|scene|from s|answered %", self.scenes.iter().map(row)))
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
        remarks.extend(self.host_remarks());
        if self.scenes_left > 0 {
            remarks.push(format!("{} of the scenes were not played: raise --seconds.", self.scenes_left));
        }
        if self.yet_to_come > 0 {
            remarks.push(format!("{} of the people had yet to come at the end: raise --seconds.", self.yet_to_come));
        }
        if let Some(share) = self.airtime {
            let caveat = if self.given_up.is_empty() { "" } else { " That is after phones have slowed down." };
            remarks.push(format!("It takes {:.0} % of the channel's airtime.{caveat}", 100.0 * share));
        }
        if !self.given_up.is_empty() {
            let cure = "More access points would help, and so would a cable (--cabled) for nodes that have none.";
            remarks.push(format!(
                "The Wi-Fi is full for some or all of the people. For them, {}. {cure}",
                self.given_up.join("; ")
            ));
        }
        let busy = self.agents.iter().filter(|agent| agent.load.max(agent.script_load) > 0.7);
        if let Some(busiest) = busy.max_by(|a, b| a.load.total_cmp(&b.load)) {
            remarks.push(format!("Node {} is close to its limit: add nodes, or faster ones.", busiest.agent));
        }
        let short = self.tasks.iter().filter(|task| task.host.is_some() && task.held < task.needed as usize).count();
        let down = self.agents.len() - self.timeline.last().map_or(0, |last| last.agents_up);
        if short > 0 && down > 0 {
            remarks.push(format!("At the end {down} of the nodes are down, and {short} of the tasks lack copies."));
        } else if short > 0 {
            let cure = "add nodes or capacity, or lower `reliability`";
            remarks.push(format!("{short} of the tasks have fewer copies than they need: {cure}."));
        }
        remarks
    }

    /// Says who made the frames, if the host did not make them all.
    fn host_remarks(&self) -> Vec<String> {
        const MOST_TAKEOVERS: usize = 5;
        let takeover = |own: &Takeover| format!("Node {} took over the frames at {:.1} s.", own.agent, own.at);
        let mut remarks = Vec::from_iter(self.takeovers.iter().take(MOST_TAKEOVERS).map(takeover));
        if self.takeovers.len() > MOST_TAKEOVERS {
            remarks.push(format!("There were {} takeovers in all.", self.takeovers.len()));
        }
        if self.tasks.iter().any(|task| task.host.is_none()) {
            let last =
                self.timeline.iter().rfind(|second| second.tasks[0].frames > 0).map_or(0, |second| second.second);
            remarks.push(format!("The host was lost, and no node made a frame after {last} s."));
        }
        if self.tasks.iter().any(|task| task.frames_missed > 0) {
            remarks.push("A frame that was missed has counted nobody.".into());
        }
        remarks
    }
}
