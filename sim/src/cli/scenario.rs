//! The arguments that describe a deployment.

use std::path::PathBuf;

use clap::{Args, value_parser};
use sage_node::Error;

use crate::run::{
    self, AccessPointPlan, Event, MAX_AGENTS, MAX_BUSY, MAX_PACKETS, MAX_SECONDS, MAX_SOURCES, Network, Scenario,
    SourceKind,
};

#[derive(Args, Default)]
pub(super) struct ScenarioArgs {
    /// Flags override it [default: Pong for 400 people on five devices]
    #[arg(value_name = "SCENARIO.toml")]
    scenario: Option<PathBuf>,
    /// The app file, in place of the first crowd's
    #[arg(long, value_name = "APP.toml")]
    app: Option<PathBuf>,
    /// High agents
    #[arg(long, value_name = "N")]
    high: Option<u32>,
    /// Medium agents
    #[arg(long, value_name = "N")]
    medium: Option<u32>,
    /// Low agents
    #[arg(long, value_name = "N")]
    low: Option<u32>,
    /// People, shared evenly among the apps
    #[arg(long, value_name = "N")]
    sources: Option<u32>,
    /// Simulated time
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_SECONDS)))]
    seconds: Option<u32>,
    /// The same seed gives the same report
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// What lies between the devices [default: good-wifi]
    #[arg(long, ignore_case = true)]
    network: Option<Network>,
    /// One channel that all devices share, which carries so many packets a second
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_PACKETS)))]
    packets: Option<u32>,
    /// One access point, whose stations contend for the air as in 802.11
    #[arg(long, conflicts_with = "packets")]
    radio: bool,
    /// The share of the first access point's time that neighbouring networks take
    #[arg(long, value_name = "SHARE", value_parser = |text: &str| between(text, MAX_BUSY))]
    busy: Option<f64>,
    /// The chance that a message is lost and sent again
    #[arg(long, value_name = "SHARE", value_parser = |text: &str| between(text, 1.0))]
    loss: Option<f64>,
    /// What people take part with [default: native]
    #[arg(long, ignore_case = true)]
    device: Option<SourceKind>,
    /// Over how long the people come
    #[arg(long, value_name = "SECONDS", value_parser = |text: &str| between(text, MAX_SECONDS.into()))]
    join_seconds: Option<f64>,
    /// How often each person picks a value at random
    #[arg(long, value_name = "N", value_parser = |text: &str| between(text, 100.0))]
    changes_per_second: Option<f64>,
    /// The agents are on a cable, so only the crowd uses the channel
    #[arg(long)]
    cabled: bool,
}

impl ScenarioArgs {
    pub fn load(&self) -> Result<Scenario, Error> {
        let mut scenario = self.scenario.as_deref().map_or_else(|| Ok(Scenario::default()), run::load)?;
        for (given, count) in [self.high, self.medium, self.low].into_iter().zip(&mut scenario.agents) {
            *count = given.unwrap_or(*count);
        }
        if let Some(path) = &self.app {
            scenario.crowds[0].app = sage_node::unstable::published(sage_node::load(path)?);
        }
        let apps = scenario.crowds.len() as u32;
        for (index, crowd) in (0..).zip(&mut scenario.crowds) {
            crowd.sources = self.sources.map_or(crowd.sources, |all| all / apps + u32::from(index < all % apps));
            crowd.device = self.device.unwrap_or(crowd.device);
            crowd.join_seconds = self.join_seconds.unwrap_or(crowd.join_seconds);
            crowd.changes_per_second = self.changes_per_second.unwrap_or(crowd.changes_per_second);
        }
        scenario.seconds = self.seconds.unwrap_or(scenario.seconds);
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        scenario.network = self.network.unwrap_or(scenario.network);
        scenario.packets = self.packets.or(scenario.packets);
        scenario.loss = self.loss.or(scenario.loss);
        scenario.cabled |= self.cabled;
        if self.radio {
            scenario.packets = None;
            scenario.access_points = vec![AccessPointPlan { busy: 0.0, share: 1 }];
        }
        if let Some(busy) = self.busy {
            let first = scenario.access_points.first_mut();
            first.ok_or_else(|| Error::Usage("--busy needs an access point; give --radio".into()))?.busy = busy;
        }
        check(&scenario).map_err(Error::Usage)?;
        Ok(scenario)
    }
}

/// Reads a number from 0 to `most`.
fn between(text: &str, most: f64) -> Result<f64, String> {
    text.parse().ok().filter(|number| (0.0..=most).contains(number)).ok_or(format!("use a number from 0 to {most}"))
}

fn check(scenario: &Scenario) -> Result<(), String> {
    let mut agents: u64 = scenario.agents.iter().map(|&count| u64::from(count)).sum();
    let mut sources: u64 = scenario.crowds.iter().map(|crowd| u64::from(crowd.sources)).sum();
    if agents == 0 {
        return Err("there is no agent; give --high 1".into());
    }
    let has_channel = scenario.events.iter().any(|(_, event)| matches!(event, Event::Channel(_)));
    if !scenario.access_points.is_empty() && (has_channel || scenario.packets.is_some()) {
        return Err("the scenario has both access points and a channel of `packets`; give only one of them".into());
    }
    for (_, event) in &scenario.events {
        match *event {
            Event::Add(_) => agents += 1,
            Event::Join(_, count) => sources += u64::from(count),
            _ => {}
        }
    }
    if agents > MAX_AGENTS.into() {
        Err(format!("there are {agents} agents; the limit is {MAX_AGENTS}"))
    } else if sources > MAX_SOURCES.into() {
        Err(format!("there are {sources} sources; the limit is {MAX_SOURCES}"))
    } else if scenario.crowds[1..].iter().any(|other| other.app.name() == scenario.crowds[0].app.name()) {
        Err("the scenario has another app with the name of --app".into())
    } else {
        Ok(())
    }
}
