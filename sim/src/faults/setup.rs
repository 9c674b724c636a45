//! What a seed chooses before its run begins: the app, the servers, and the islands that they are on.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sage_aggregation::Time;
use sage_overlay::{App, Hosting, Identity, NetworkKey, ShowId};
use sage_qos::Class;

use super::game::Runner;
use super::history::MAX_PEOPLE;
use super::workload::FaultRun;
use super::{History, RunKind, quiz};
use crate::{Costs, DeviceId, Islands, World};

/// Seeds that once broke a promise with one host. Scenes or relays would give them other runs, so they get neither.
pub const FINDINGS: [u64; 33] = [
    204, 1025, 2425, 4162, 4712, 9869, 6543, 1338, 4085, 5873, 7577, 8226, 9427, 1, 34, 44, 59, 64, 100, 219, 281, 380,
    397, 444, 755, 996, 132, 773, 1190, 3883, 5074, 5126, 6125,
];
/// As [`FINDINGS`], with two hosts.
pub const STANDBY_FINDINGS: [u64; 7] = [159, 247, 332, 374, 501, 1714, 5731];

/// The island that the first host is not on.
pub(super) const FAR: Islands = Islands(0b10);
/// Where a relay is.
const BOTH: Islands = Islands(0b11);
/// With successors, the app has this code and the host this token.
pub(super) const JOIN_CODE: &str = "open sesame";
pub(super) const DESK_TOKEN: &str = "the operator's token";
/// A key is slow to derive.
static KEY: LazyLock<NetworkKey> = LazyLock::new(|| NetworkKey::new("faults"));

impl FaultRun {
    pub fn new(seed: u64, kind: RunKind) -> Self {
        let hosts = if kind == RunKind::TwoHosts { 2 } else { 1 };
        // A generator of its own leaves every other draw of a plain seed as it is.
        let mut extras = Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) + kind as u64 + 1);
        let is_finding = match kind {
            RunKind::OneHost => FINDINGS.contains(&seed),
            RunKind::TwoHosts => STANDBY_FINDINGS.contains(&seed),
            RunKind::Successors => false,
        };
        let has_scenes = extras.random_bool(0.5) && !is_finding;
        let has_relays = extras.random_bool(0.25) && !is_finding;
        let undoes = extras.random_bool(0.5) && !is_finding;
        let has_radio = extras.random_bool(0.5) && !is_finding;
        let runners = if extras.random_bool(0.5) && !is_finding { 2 } else { 0 };

        let mut rng = Xoshiro256PlusPlus::seed_from_u64(!seed);
        let (app, ttl) = app(&mut rng, has_scenes, kind == RunKind::Successors);
        let mut run = Self {
            world: World::new(seed),
            rng,
            undoes,
            history: History::new(seed, kind, app, ttl),
            show: ShowId::default(),
            servers: Vec::new(),
            relays: Vec::new(),
            devices: Vec::new(),
            runners: (0..runners).map(Runner::new).collect(),
            host_starts: vec![Time::ZERO; hosts],
            jammed: false,
            has_radio,
            is_operated: false,
            timings: Vec::new(),
            logged: BTreeMap::new(),
            archived: BTreeMap::new(),
            steps: 0,
        };
        let sizes = match kind {
            RunKind::OneHost => 1..=7,
            RunKind::TwoHosts => 2..=5,
            RunKind::Successors => 3..=5,
        };
        let mut layout = vec![Islands::FIRST; run.rng.random_range(sizes)];
        if has_relays {
            layout.truncate(hosts + 1);
            if hosts > 1 && run.rng.random_bool(0.3) {
                layout[1] = FAR;
            }
            layout.extend(vec![BOTH; run.rng.random_range(1..=2)]);
            layout.extend(vec![FAR; run.rng.random_range(1..=2)]);
        }
        for &islands in &layout {
            run.add_server(islands);
        }
        run.show = run.world.server(run.servers[0]).own_show();
        if kind == RunKind::Successors {
            run.host_starts = vec![Time::ZERO; run.servers.len()];
        }
        run.world.multicast = run.rng.random_bool(0.8);

        let mut settings = serde_json::to_value(&run.history.app).unwrap_or_default();
        settings["actions"].take();
        settings["scenes"] = has_scenes.into();
        run.trace(format!("nodes on {layout:?}; TTL {ttl:?}, multicast {}, {settings}", run.world.multicast));
        for index in 1..run.servers.len() {
            run.give_peers(run.servers[index]);
        }
        run
    }

    /// Where multicast is dropped, a device is given the first server on its island, one more, and the relays.
    pub fn give_peers(&mut self, device: DeviceId) {
        if self.world.multicast {
            return;
        }
        let islands = self.world.islands_of(device);
        let mut near = self.servers.clone();
        near.retain(|&server| !self.world.islands_of(server).shared(islands).is_empty());
        let other = *near.choose(&mut self.rng).expect("every island has a node");
        for &peer in [near[0], other].iter().chain(&self.relays) {
            if peer != device {
                self.world.give_peer(device, peer);
            }
        }
    }

    fn add_server(&mut self, islands: Islands) {
        let hosts = self.host_starts.len();
        let class = *Class::ALL.choose(&mut self.rng).expect("there are some");
        let is_idle = self.rng.random_bool(0.5);
        self.world.islands = islands;
        let server = self.world.add_server(class, |config| {
            config.key = (hosts > 1).then(|| KEY.clone());
            config.carries = self.history.kind == RunKind::Successors;
            if config.carries {
                config.user_secret = None;
                config.device = Some(Identity::from_secret(self.rng.random()));
                config.desk_token = format!("{DESK_TOKEN} {}", self.servers.len());
            }
            if self.servers.len() < hosts {
                config.hosting = vec![Hosting::new(self.history.app.clone())];
                config.capacity *= u32::from(!is_idle);
            }
        });
        self.world.set_costs(server, Costs::for_faults(class));
        self.world.drift(server, self.rng.random_range(-300..=300));
        self.servers.push(server);
        if islands == BOTH {
            self.relays.push(server);
        }
    }
}

/// An app, and the TTL of its continuous actions. Its actions are in no scene, so they are on all the time.
fn app(rng: &mut Xoshiro256PlusPlus, has_scenes: bool, has_code: bool) -> (App, Duration) {
    const QOS: [&str; 4] = [
        "availability = 1",
        "efficiency = 5, reliability = 2, availability = 3",
        "reliability = 2, availability = 8",
        "reliability = 3, efficiency = 7",
    ];
    const GROUPS: [&str; 3] = [
        "",
        "group = [{ name = 'a' }, { name = 'b' }]",
        "assign = 'balance'\ngroup = [{ name = 'a' }, { name = 'b' }]",
    ];
    let period = *[50, 100, 200, 200].choose(rng).expect("there are some");
    let ttl = *[period * 7 / 4, period * 3, 1000].choose(rng).expect("there are some");
    let qos = QOS.choose(rng).expect("there are some");
    let groups = GROUPS.choose(rng).expect("there are some");
    let adaptation = ["rubic", "aiad", "aimd", "cimd", "none"].choose(rng).expect("there are some");
    let children = rng.random_range(1..=3);
    let choices = Vec::from_iter((0..2 * MAX_PEOPLE).map(|choice| choice.to_string()));
    let scenes = if has_scenes { quiz::scenes(&choices) } else { String::new() };
    let code = if has_code { format!("join_code = '{JOIN_CODE}'") } else { String::new() };
    let file = format!(
        "name = 'show'\n{code}\nperiod_ms = {period}\nmax_children = {children}\nadaptation = '{adaptation}'\nqos = {{ {qos} }}\n{groups}
        action = [
            {{ name = 'pick', choices = {choices:?}, ttl_ms = {ttl} }},
            {{ name = 'tilt', range = [-45, 45], granularity = 0, ttl_ms = {ttl} }},
            {{ name = 'press', kind = 'discrete', choices = {choices:?} }},
            {{ name = 'poll', kind = 'ballot', choices = {choices:?} }},
        ]
        {scenes}"
    );
    (App::from_toml(file).expect("the file is valid"), Duration::from_millis(ttl))
}
