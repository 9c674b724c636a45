//! The test fixture: a host, some servers and a crowd.

use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Datum, Frame, Time};
use sage_overlay::{App, Command, Hosting, Order, TaskStatus};
use sage_qos::Class;
use sage_sim::{DeviceId, World};
use serde_json::{Value as Json, json};

pub const CHOICES: [&str; 3] = ["left", "middle", "right"];

/// One group with every kind of action. `top` is TOML for the top of the file.
pub fn game(top: &str) -> App {
    let actions = r#"
        [[action]]
        name = "move"
        choices = ["left", "middle", "right"]
        rest = "middle"
        ttl_ms = 350
        [[action]]
        name = "tilt"
        range = [-45, 45]
        [[action]]
        name = "fire"
        kind = "discrete"
        [[action]]
        name = "poll"
        kind = "ballot"
        choices = ["yes", "no"]
    "#;
    App::from_toml(format!("name = 'game'\n{top}\n{actions}")).unwrap()
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub struct Room {
    pub world: World,
    pub host: DeviceId,
    pub servers: Vec<DeviceId>,
    pub crowd: Vec<DeviceId>,
}

impl Room {
    /// A host at capacity 0, and so many medium servers, which have had time to settle.
    pub fn new(seed: u64, app: App, servers: usize) -> Self {
        Self::with(World::new(seed), app, &vec![Class::Medium; servers])
    }

    /// As [`Room::new`], with servers that have `--no-standby`. The show then stops while its host is away.
    pub fn without_standby(seed: u64, app: App, servers: usize) -> Self {
        Self::build(World::new(seed), app, &vec![Class::Medium; servers], false)
    }

    pub fn with(world: World, app: App, servers: &[Class]) -> Self {
        Self::build(world, app, servers, true)
    }

    fn build(mut world: World, app: App, servers: &[Class], carries: bool) -> Self {
        let host = world.add_server(Class::Medium, |config| {
            config.capacity = 0;
            config.hosting = vec![Hosting::new(app)];
        });
        let servers = servers.iter().map(|&class| world.add_server(class, |config| config.carries = carries)).collect();
        world.run_for(secs(2) + world.delay.base * 40);
        Self { world, host, servers, crowd: Vec::new() }
    }

    /// Adds native sources and lets them join.
    pub fn admit(&mut self, count: usize) {
        for _ in 0..count {
            self.crowd.push(self.world.add_source(&format!("source {}", self.crowd.len()), |_| {}));
        }
        self.world.run_for(secs(1) + self.world.delay.base * 40);
    }

    /// Has every source hold "left" until that is in the frames.
    pub fn all_hold_left(&mut self) {
        for &source in &self.crowd {
            self.world.act(source, "move", Some("left".into())).unwrap();
        }
        self.world.run_for(secs(1));
        assert_eq!(weight(&self.frame(), "move"), self.crowd.len());
    }

    /// A socket on `server` that has sent a join with these keys beside the app's name.
    pub fn socket(&mut self, server: DeviceId, mut join: Json) -> DeviceId {
        let socket = self.world.add_socket(server);
        join["join"] = json!("game");
        self.world.send_text(socket, join);
        socket
    }

    /// Voids all ballots, and says how many there were.
    pub fn reset(&mut self) -> usize {
        self.world.command(self.host, Command::new(Order::Reset)).unwrap().cleared
    }

    /// Lets time pass, and returns the frames that the host emitted meanwhile.
    pub fn run(&mut self, duration: Duration) -> Vec<(Time, Arc<Frame>)> {
        let before = self.world.log(self.host).frames.len();
        self.world.run_for(duration);
        self.world.log(self.host).frames[before..].to_vec()
    }

    pub fn frame(&self) -> Arc<Frame> {
        self.world.log(self.host).frames.last().unwrap().1.clone()
    }

    /// The first task, as the host sees it.
    pub fn task(&self) -> TaskStatus {
        self.world.status(self.host).tasks.remove(0)
    }

    /// The levels of the first task's tree, the host's included.
    pub fn levels(&self) -> usize {
        let tree = self.task().tree;
        let above = |id| tree.iter().find(|seat| seat.id == id).and_then(|seat| seat.parent);
        let below_host = tree.iter().filter(|seat| seat.id != self.world.node(self.host));
        1 + below_host.map(|seat| std::iter::successors(Some(seat.id), |&id| above(id)).count()).max().unwrap_or(0)
    }

    pub fn clients(&self) -> Vec<u32> {
        [self.host].iter().chain(&self.servers).map(|&server| self.world.status(server).clients).collect()
    }

    /// The values under `key` in the messages that a socket has received.
    pub fn received(&self, socket: DeviceId, key: &str) -> Vec<Json> {
        self.world.log(socket).messages.iter().filter_map(|message| message.get(key).cloned()).collect()
    }

    pub fn has_logged(&self, device: DeviceId, words: &str) -> bool {
        self.world.log(device).notices.iter().any(|notice| notice.contains(words))
    }
}

/// The weight of `action` over all groups.
pub fn weight(frame: &Frame, action: &str) -> usize {
    frame.groups.values().filter_map(|group| group.actions.get(action)).map(|outcome| outcome.weight as usize).sum()
}

pub fn population(frame: &Frame) -> usize {
    frame.groups.values().map(|group| group.population as usize).sum()
}

pub fn value(frame: &Frame, action: &str) -> Datum {
    frame.outcome("all", action).unwrap().value.clone()
}

pub fn presses(frames: &[(Time, Arc<Frame>)]) -> u64 {
    frames.iter().filter_map(|(_, frame)| frame.outcome("all", "fire")?.value.as_f64()).sum::<f64>() as u64
}
