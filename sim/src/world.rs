//! The devices, and what can be done to them.

mod driver;

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sage_aggregation::{Datum, Time};
use sage_overlay::{
    Identity, Input, Interest, LinkId, NodeId, Observer, Refusal, Server, ServerConfig, Source, SourceConfig, Status,
    VisitorConfig,
};
use sage_qos::Class;

use self::driver::Event;
use crate::device::{Device, Role};
use crate::network::{Network, Packet};
use crate::{Delay, DeviceId, Log};

/// A simulated room.
///
/// Methods that name a device panic if it is not of the kind that they say.
pub struct World {
    /// Applies to messages sent from now on.
    pub delay: Delay,
    /// Whether devices can discover each other.
    pub multicast: bool,
    now: Time,
    rng: Xoshiro256PlusPlus,
    devices: Vec<Device>,
    servers: Vec<DeviceId>,
    network: Network,
    /// By time, then in the order that they were queued.
    events: BTreeMap<(Time, u64), Event>,
    queued: u64,
}

impl World {
    /// An empty room with a quiet LAN.
    pub fn new(seed: u64) -> Self {
        Self {
            delay: Delay::LAN,
            multicast: true,
            now: Time::ZERO,
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            devices: Vec::new(),
            servers: Vec::new(),
            network: Network::default(),
            events: BTreeMap::new(),
            queued: 0,
        }
    }

    /// The world's time, from zero.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Lets time pass.
    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        while let Some(entry) = self.events.first_entry().filter(|entry| entry.key().0 <= end) {
            self.now = entry.key().0;
            let event = entry.remove();
            self.happen(event);
        }
        self.now = end;
    }

    /// Starts a server, after `configure` has had its say.
    pub fn add_server(&mut self, class: Class, configure: impl FnOnce(&mut ServerConfig)) -> DeviceId {
        let identity = Identity::from_secret(self.rng.random());
        let mut config = ServerConfig::new(identity, self.incarnation(), self.rng.random(), class);
        configure(&mut config);
        let id = self.add(config.identity.id(), |now| {
            Role::Server(Box::new(Server::new(now, config.clone())), Box::new(config))
        });
        self.servers.push(id);
        self.boot(id);
        id
    }

    /// Starts a native source with this secret id.
    pub fn add_source(&mut self, id: &str, configure: impl FnOnce(&mut SourceConfig)) -> DeviceId {
        let mut config = SourceConfig::new(self.visitor(), id.into());
        configure(&mut config);
        self.add(config.visitor.id, |now| Role::Source(Box::new(Source::new(now, config))))
    }

    /// Starts a watcher of `app`.
    pub fn add_watcher(&mut self, app: &str) -> DeviceId {
        let mut config = self.visitor();
        config.app = Some(app.into());
        self.add(config.id, |now| Role::Observer(Box::new(Observer::new(now, config, Interest::Frames))))
    }

    /// Opens a WebSocket to the `/play` of `server`.
    pub fn add_socket(&mut self, server: DeviceId) -> DeviceId {
        let node = self.visitor().id;
        let (socket, link) = (self.add(node, |_| Role::Socket), LinkId::inbound(0));
        let end = self.network.add(socket, link, server);
        self.devices[socket.0].links.insert(link, end);
        self.post(end.other(), Packet::Open, 1);
        socket
    }

    /// Gives `device` the address of `server`, as `--peer` does.
    pub fn give_peer(&mut self, device: DeviceId, server: DeviceId) {
        self.devices[device.0].peers.push(server);
        self.queue(self.now, device, Event::Peers);
    }

    /// Sends one message on a socket.
    pub fn say(&mut self, socket: DeviceId, message: impl ToString) {
        self.send(socket, LinkId::inbound(0), message.to_string().into_bytes());
    }

    /// Has a native source hold a value, vote or press.
    pub fn act(&mut self, source: DeviceId, action: &str, value: Option<Datum>) -> Result<(), Refusal> {
        self.with_source(source, |source, now| source.act(now, action, value))
    }

    /// Has a native source leave once it has its answers.
    pub fn finish(&mut self, source: DeviceId) {
        self.with_source(source, Source::finish);
    }

    /// Stops a device as Ctrl-C does.
    pub fn stop(&mut self, device: DeviceId) {
        self.feed(device, Input::Stop);
    }

    /// Kills a device's process. Its system resets its links, unless it is also unplugged.
    pub fn kill(&mut self, device: DeviceId) {
        for link in self.devices[device.0].links.keys().copied().collect::<Vec<_>>() {
            self.close(device, link);
        }
        let device = &mut self.devices[device.0];
        (device.running, device.browsing, device.alarm) = (false, None, Time::NEVER);
        device.life += 1;
    }

    /// Starts a server again with the same state folder, after `configure` has had its say.
    pub fn restart(&mut self, server: DeviceId, configure: impl FnOnce(&mut ServerConfig)) {
        self.kill(server);
        let (incarnation, seed, now) = (self.incarnation(), self.rng.random(), self.devices[server.0].local(self.now));
        let Device { role: Role::Server(machine, config), disk, running, node, .. } = &mut self.devices[server.0]
        else {
            panic!("{server:?} is not a server");
        };
        (config.incarnation, config.seed) = (incarnation.max(config.incarnation + 1), seed);
        configure(config);
        for hosting in &mut config.hosting {
            hosting.ballots = disk.get(hosting.app.name()).cloned().unwrap_or_default();
        }
        (**machine, *running, *node) = (Server::new(now, (**config).clone()), true, config.identity.id());
        self.boot(server);
    }

    /// Cuts a device off from all others, silently.
    pub fn unplug(&mut self, device: DeviceId) {
        self.network.unplug(device);
    }

    /// Cuts two devices off from each other, silently.
    pub fn cut(&mut self, a: DeviceId, b: DeviceId) {
        self.network.cut(a, b);
        self.network.cut(b, a);
    }

    /// Ends every cut. What was held up is delivered, on links that both sides still have.
    pub fn heal(&mut self) {
        self.network.heal();
        for end in self.network.stalled() {
            let at = self.now + self.delay.draw(&mut self.rng);
            self.queue_arrival(at, end);
        }
    }

    /// What a device has put out.
    pub fn log(&self, device: DeviceId) -> &Log {
        &self.devices[device.0].log
    }

    /// A server's `/status`.
    pub fn status(&self, server: DeviceId) -> Status {
        match &self.devices[server.0].role {
            Role::Server(machine, _) => machine.status(),
            _ => panic!("{server:?} is not a server"),
        }
    }

    /// A device's node id.
    pub fn node(&self, device: DeviceId) -> NodeId {
        self.devices[device.0].node
    }

    /// The servers that `device` has links to.
    pub fn linked(&self, device: DeviceId) -> Vec<DeviceId> {
        let ends = self.devices[device.0].links.values().filter(|&&end| self.network.is_open(end));
        ends.map(|end| self.network.device(end.other())).filter(|other| self.devices[other.0].serves()).collect()
    }

    fn add(&mut self, node: NodeId, role: impl FnOnce(Time) -> Role) -> DeviceId {
        let clock_offset = Duration::from_micros(self.rng.random_range(0..1_000_000_000_000));
        self.devices.push(Device::new(node, role(self.now + clock_offset), clock_offset));
        let id = DeviceId(self.devices.len() - 1);
        self.set_alarm(id);
        id
    }

    fn boot(&mut self, server: DeviceId) {
        self.feed(server, Input::Addresses { listen: &[server.address()], http: &[server.http()] });
        if !self.devices[server.0].peers.is_empty() {
            self.queue(self.now, server, Event::Peers);
        }
    }

    fn with_source<T>(&mut self, id: DeviceId, apply: impl FnOnce(&mut Source, Time) -> T) -> T {
        let now = self.devices[id.0].local(self.now);
        let Role::Source(source) = &mut self.devices[id.0].role else { panic!("{id:?} is not a native source") };
        let result = apply(source, now);
        self.set_alarm(id);
        result
    }

    fn visitor(&mut self) -> VisitorConfig {
        VisitorConfig::new(Identity::from_secret(self.rng.random()).id(), self.rng.random())
    }

    fn incarnation(&self) -> u64 {
        self.now.millis_since(Time::ZERO).into()
    }
}
