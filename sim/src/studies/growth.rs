//! How the host's work and the control traffic grow with the number of agents.

use std::time::Duration;

use super::measures::counted;
use crate::experiment::{Axis, Measure, Parameter, Section, Study};
use crate::run::{AgentReport, MAX_AGENTS, Network, Report, Scenario};
use crate::stats::mean;

/// The agents are in the QoS paper's proportions.
const AGENTS: Parameter = Parameter::new("agents", "N", "Nodes of all classes", |scenario, value| {
    let agents = value.count(3..=MAX_AGENTS)?;
    let [high, medium] = [(agents * 2).div_ceil(17), agents * 5 / 17];
    scenario.agents = [high, medium, agents - high - medium];
    Ok(())
});

pub(crate) fn study(most: u32) -> Study<Report> {
    let mut base = Scenario {
        seconds: 20,
        // The links that agents make to find each other are closed by then.
        setup: Duration::from_secs(15),
        idle_host: true,
        network: Network::Wired,
        ..Scenario::default()
    };
    base.crowds[0].sources = 1000;
    let kilobytes = |agent: &AgentReport| (agent.bytes_in_per_second + agent.bytes_out_per_second) / 1e3;
    let host = |name: &str, decimals, of: fn(&AgentReport) -> f64| {
        Measure::new(name, decimals, move |report: &Report| Some(of(&report.agents[0]))).bent_by_shrink()
    };
    let other = |name: &str, decimals, of: fn(&AgentReport) -> f64| {
        Measure::new(name, decimals, move |report: &Report| mean(report.agents[1..].iter().map(of))).bent_by_shrink()
    };
    let measures = [
        host("host load %", 2, |agent| 100.0 * agent.load),
        host("host messages", 0, |agent| agent.messages_per_second),
        host("host kB", 1, kilobytes),
        other("an agent's messages", 0, |agent| agent.messages_per_second),
        other("an agent's kB", 1, kilobytes),
        other("an agent's gossip kB", 1, |agent| agent.gossip_bytes_per_second / 1e3),
        counted(),
    ];
    let method = "By default Pong for 1,000 people on a wire, with a host that holds nothing. Rates are for one second, in and out together.";
    let sizes = [10, 30, 100, 300, 1000].into_iter().filter(|&agents| agents < most).chain([most]);
    Study {
        axes: vec![Axis::own(AGENTS, sizes)],
        reserved: &["high", "medium", "low"],
        sections: vec![Section::new("Growth with the number of nodes", method, measures)],
        ..Study::playing("growth", base)
    }
}
