//! Simulates a deployment: will these devices carry this crowd?

mod apps;
mod check;
mod crowd;
mod file;
mod planner;
mod report;
mod simulation;
mod summary;
mod tree;

use std::sync::Arc;
use std::time::Duration;

use sage_overlay::{AdapterMaker, App};
use sage_qos::{Class, Rules, Weights};

pub(crate) use self::apps::{edit_app, reweighted, with_period};
pub(crate) use self::file::{FileChoices, FileSetting, load};
pub use self::report::{AgentReport, Report, Second, TaskReport, TaskSecond};
pub use self::simulation::{simulate, simulate_in_pool};
use crate::placement::Strategy;
use crate::{Airtime, Costs, Delay, Islands, Loss, World};

/// The most agents in a scenario, counting those that are added later.
pub const MAX_AGENTS: u32 = 2000;
/// The most sources in a scenario, counting those that join later.
pub const MAX_SOURCES: u32 = 1_000_000;
/// The fastest channel, in packets a second.
pub const MAX_PACKETS: u32 = 10_000_000;
pub const MAX_ACCESS_POINTS: usize = 256;
/// The largest share of an access point's time that its neighbours may take.
pub const MAX_BUSY: f64 = 0.99;
pub const MAX_SECONDS: u32 = 86_400;

/// All that a run depends on.
#[derive(Clone)]
pub struct Scenario {
    /// The seed of every random choice.
    pub seed: u64,
    /// The length of the run in simulated time.
    pub seconds: u32,
    /// The numbers of high, medium and low agents. The first agent hosts every app.
    pub agents: [u32; 3],
    /// The QoS paper's M and p.
    pub rules: Rules,
    /// The most tasks that an agent of each class holds.
    pub capacity: [u32; 3],
    /// The mean time that an agent of each class stays up, or 0 if it never fails. The host never fails by this.
    pub up_seconds: Option<[f64; 3]>,
    /// The mean time that it then stays down.
    pub down_seconds: [f64; 3],
    /// What the work of each class costs.
    pub costs: [Costs; 3],
    /// Whether every task has a script to fold, whatever its app says.
    pub scripted: bool,
    /// Whether the host holds only what nobody else can.
    pub idle_host: bool,
    /// The time that agents get to find each other, before the scenario's clock starts.
    pub setup: Duration,
    /// Who places the tasks, unless the agents choose as real nodes do.
    pub strategy: Option<Arc<dyn Strategy>>,
    /// Takes the place of the adapter that an app names.
    pub adapter: Option<AdapterMaker>,
    /// Tasks that belong to no app. Only the QoS paper's experiment has them, in place of the crowds' tasks.
    pub mix: Option<Mix>,
    /// How long each scene is on. By default an app's scenes share the run evenly.
    pub scene_seconds: Option<f64>,
    /// Whether a few people hold an extra action, by which latency is measured.
    pub probes: bool,
    pub network: Network,
    /// The packets a second of one channel that all devices share, in place of the network's own.
    pub packets: Option<u32>,
    /// The chance that a message is lost and sent again, in place of the network's own.
    pub loss: Option<f64>,
    /// Access points with contention, in place of the network's airtime. Agents are on the first.
    pub access_points: Vec<AccessPointPlan>,
    /// Whether the agents are on a cable.
    pub cabled: bool,
    /// Networks with no route between them. With none, everybody is on one.
    pub islands: Vec<Island>,
    /// One crowd for each app.
    pub crowds: Vec<Crowd>,
    /// The events, in order of time.
    pub events: Vec<(Duration, Event)>,
}

/// The tasks of the QoS paper's experiment.
#[derive(Clone, Debug)]
pub enum Mix {
    /// So many tasks want only efficiency, only reliability and only availability. Or as many have random weights.
    Kinds { counts: [u32; 3], is_mixed: bool },
    /// Each task has these weights.
    Given(Vec<Weights>),
}

impl Mix {
    pub const PAPER_COUNTS: [u32; 3] = [3, 1, 3];
}

/// Where a device moves to, by index.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Island(usize),
    AccessPoint(usize),
}

/// One network, such as a hotspot.
#[derive(Clone, Debug)]
pub struct Island {
    /// The indexes of its agents. An agent that no island names is on the first.
    pub agents: Vec<usize>,
    /// Its share of the people, relative to the other islands'.
    pub share: u32,
}

/// One access point, on a channel of its own.
#[derive(Clone, Copy, Debug)]
pub struct AccessPointPlan {
    /// The share of its time that neighbouring networks take.
    pub busy: f64,
    /// Its share of the people, relative to the other access points'.
    pub share: u32,
}

/// What a person takes part with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// `sage-node play`, or a program that uses the library
    Native,
    /// A browser that has the page already
    Socket,
    /// A browser that first loads the page
    Browser,
}

/// The people of one app.
#[derive(Clone, Debug)]
pub struct Crowd {
    pub app: App,
    pub device: SourceKind,
    /// How many people come at the start.
    pub sources: u32,
    /// Over how long those people come.
    pub join_seconds: f64,
    /// How often each person changes a value or a ballot.
    pub changes_per_second: f64,
    /// How often each person presses.
    pub presses_per_minute: f64,
    /// How often each person falls silent for 1 to 4 s, as a phone on bad Wi-Fi does.
    pub pauses_per_minute: f64,
    /// Whether numbers move as a hand does, rather than jump.
    pub moves_smoothly: bool,
}

/// Something that happens during a run. Crowds and agents are given by index.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// So many more people come to a crowd, at once.
    Join(usize, u32),
    /// So many people leave a crowd.
    Leave(usize, u32),
    /// Another agent starts.
    Add(Class),
    /// An agent's process dies.
    Crash(usize),
    /// An agent starts again.
    Restart(usize),
    /// An agent is cut off, silently.
    Unplug(usize),
    /// An agent is back on the network.
    Plug(usize),
    /// An agent's work takes so many times as long from now on.
    Slow(usize, f64),
    /// The channel carries so many packets a second from now on.
    Channel(u32),
    /// An agent goes to another network.
    MoveAgent(usize, Place),
    /// So many people of a crowd go to another network.
    MovePeople(usize, u32, Place),
    /// The host's user edits the weights of a crowd's app: of the group with this index, or of all.
    Weights(usize, Option<usize>, Weights),
}

/// A kind of network. The figures for Wi-Fi are estimates. They have not been checked against a real access point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    /// A switch
    Wired,
    /// A few access points with room to spare
    GoodWifi,
    /// One busy channel that everybody shares
    CrowdedWifi,
}

impl Network {
    pub(crate) const WORDS: &[(&str, Self)] =
        &[("wired", Self::Wired), ("good-wifi", Self::GoodWifi), ("crowded-wifi", Self::CrowdedWifi)];

    fn configure(self, world: &mut World) {
        let delay = |base, jitter| Delay { base: Duration::from_micros(base), jitter: Duration::from_micros(jitter) };
        let channel = Airtime { per_packet: Duration::from_micros(100), megabits: 60.0, cabled_servers: false };
        (world.delay, world.loss, world.airtime) = match self {
            Self::Wired => (delay(200, 300), Loss::NONE, None),
            Self::GoodWifi => (delay(2000, 6000), Loss { stalls: 0.001, resets: 0.0 }, None),
            Self::CrowdedWifi => (delay(5000, 30_000), Loss { stalls: 0.01, resets: 0.000_01 }, Some(channel)),
        };
    }
}

impl SourceKind {
    pub(crate) const WORDS: &[(&str, Self)] =
        &[("native", Self::Native), ("socket", Self::Socket), ("browser", Self::Browser)];
}

impl Scenario {
    /// The weights of each group of each app.
    pub(crate) fn weights(&self) -> Vec<Weights> {
        self.crowds.iter().flat_map(|crowd| crowd.app.weights()).collect()
    }

    /// Whether the devices share airtime from the start.
    pub(crate) fn has_channel(&self) -> bool {
        self.network == Network::CrowdedWifi || self.packets.is_some() || !self.access_points.is_empty()
    }

    /// The class of each agent that is there from the start.
    pub(crate) fn classes(&self) -> impl Iterator<Item = Class> + use<> {
        Class::ALL.into_iter().zip(self.agents).flat_map(|(class, count)| std::iter::repeat_n(class, count as usize))
    }

    /// Divides every number of people.
    pub(crate) fn shrink(&mut self, divisor: u32) {
        self.crowds.iter_mut().for_each(|crowd| crowd.sources = crowd.sources.div_ceil(divisor));
        for (_, event) in &mut self.events {
            if let Event::Join(_, count) | Event::Leave(_, count) | Event::MovePeople(_, count, _) = event {
                *count = count.div_ceil(divisor);
            }
        }
    }

    /// The islands of the agent with this index.
    fn islands_of(&self, agent: usize) -> Islands {
        let named = (0..).zip(&self.islands).filter(|(_, island)| island.agents.contains(&agent));
        named.map(|(bit, _)| 1 << bit).reduce(|all, bit| all | bit).map_or(Islands::FIRST, Islands)
    }
}

impl Event {
    /// Whether an agent is lost by the event.
    pub(crate) fn is_fault(self) -> bool {
        matches!(self, Self::Crash(_) | Self::Restart(_) | Self::Unplug(_))
    }
}

impl Crowd {
    /// How many of the initial sources should have come by `elapsed` after the start.
    fn due(&self, elapsed: Duration) -> u32 {
        (f64::from(self.sources) * ((elapsed.as_secs_f64() + 1e-9) / self.join_seconds).min(1.0)) as u32
    }

    /// 400 people who are not very busy.
    pub fn new(app: App) -> Self {
        Self {
            app,
            device: SourceKind::Native,
            sources: 400,
            join_seconds: 5.0,
            changes_per_second: 0.5,
            presses_per_minute: 2.0,
            pauses_per_minute: 0.0,
            moves_smoothly: false,
        }
    }
}

impl Default for Scenario {
    /// Pong for 400 people, on three laptops and two small boards.
    fn default() -> Self {
        let pong = "name = 'pong'\ngroup = [{ name = 'Racket 1' }, { name = 'Racket 2' }]
            action = [{ name = 'move', choices = ['left', 'middle', 'right'], rest = 'middle', ttl_ms = 350 }]";
        let crowds = vec![Crowd::new(App::from_toml(pong).expect("the file is valid"))];
        Self {
            seed: 0,
            seconds: 30,
            agents: [1, 2, 2],
            rules: Rules::default(),
            capacity: Class::ALL.map(Class::capacity),
            up_seconds: None,
            down_seconds: [10.0; 3],
            costs: Class::ALL.map(Costs::measured),
            scripted: false,
            idle_host: false,
            setup: Duration::from_secs(3),
            strategy: None,
            adapter: None,
            mix: None,
            scene_seconds: None,
            probes: true,
            network: Network::GoodWifi,
            packets: None,
            loss: None,
            access_points: Vec::new(),
            cabled: false,
            islands: Vec::new(),
            crowds,
            events: Vec::new(),
        }
    }
}
