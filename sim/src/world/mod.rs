//! The devices, and what can be done to them.

mod driver;
mod faults;
mod game;
mod links;
mod pages;
mod queue;
mod wifi;

use std::sync::Arc;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sage_aggregation::{Datum, Frame, Time};
use sage_overlay::{
    App, Applied, ClientConfig, Command, Edit, Identity, Input, Interest, JournalId, LinkId, LocalSetup, Machine,
    NodeId, Observer, Output, PageFiles, Refusal, Reply, Server, ServerConfig, Show, ShowId, Source, SourceConfig,
    Status, UserInput, command_stopped_host,
};
use sage_qos::Class;

use self::driver::{Activation, DeviceEvent, Event};
pub use self::pages::Page;
use self::pages::Pages;
use self::queue::Queue;
pub use self::wifi::AccessPointId;
use self::wifi::Wifi;
use crate::channel::Channel;
use crate::device::{Clock, Device, Effects, OwnedInput, Role, http_beside};
use crate::network::{Network, Packet};
use crate::{Airtime, Costs, Delay, DeviceId, Islands, Log, Loss};

/// A simulated room.
///
/// Methods that name a device panic if it is not of the kind that they say.
pub struct World {
    /// The delay of messages sent from now on.
    pub delay: Delay,
    /// The loss of messages sent from now on.
    pub loss: Loss,
    /// The radio channel that all devices share, if they do.
    pub airtime: Option<Airtime>,
    /// How long a write to any disk takes.
    pub disk_sync: Duration,
    /// How far the wall clock that a server reads at its start is ahead of the world's. Raising it skips time.
    pub wall_clock_lead: Duration,
    /// Where the devices are that are added from now on. There must be at least one.
    pub islands: Islands,
    /// The access point of the devices that are added from now on. Their links do not use `airtime`.
    pub access_point: Option<AccessPointId>,
    /// Whether devices can discover each other.
    pub multicast: bool,
    /// While this is set, every message that is sent is added to it.
    pub captured: Option<Vec<Vec<u8>>>,
    now: Time,
    rng: Xoshiro256PlusPlus,
    devices: Vec<Device>,
    servers: Vec<DeviceId>,
    network: Network,
    channel: Channel,
    wifi: Wifi,
    pages: Pages,
    events: Queue<Event>,
    /// The activations of the span that is under way.
    activations: Vec<Activation>,
    effects: Effects,
    /// How many requests about a game there have been.
    game_requests: u64,
}

impl World {
    /// An empty room with a quiet LAN.
    pub fn new(seed: u64) -> Self {
        Self {
            delay: Delay::LAN,
            disk_sync: Duration::from_millis(5),
            wall_clock_lead: Duration::ZERO,
            islands: Islands::FIRST,
            multicast: true,
            captured: None,
            now: Time::ZERO,
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            devices: Vec::new(),
            servers: Vec::new(),
            network: Network::default(),
            loss: Loss::NONE,
            airtime: None,
            channel: Channel::default(),
            access_point: None,
            wifi: Wifi::default(),
            pages: Pages::default(),
            events: Queue::default(),
            activations: Vec::new(),
            effects: Effects::default(),
            game_requests: 0,
        }
    }

    /// The world's time, from zero.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The time by a device's own clock.
    pub fn local_time(&self, device: DeviceId) -> Time {
        self.devices[device.0].local(self.now)
    }

    /// Starts a server. `configure` may change its configuration first. By default all servers are each other's crew.
    pub fn add_server(&mut self, class: Class, configure: impl FnOnce(&mut ServerConfig)) -> DeviceId {
        let identity = Identity::from_secret(self.rng.random());
        let mut config = ServerConfig::new(identity, self.incarnation(), self.rng.random(), class);
        config.user_secret = Some([0; 32]);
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
        let mut config = SourceConfig::new(self.client_config(), id.into());
        configure(&mut config);
        self.add(config.client.id, |now| Role::Source(Box::new(Source::new(now, config))))
    }

    /// Starts a source that costs the network what a page does. It does nothing until it is given a server.
    pub fn add_browser(&mut self, id: &str, configure: impl FnOnce(&mut SourceConfig)) -> DeviceId {
        let device = self.add_source(id, |config| {
            config.results = true;
            configure(config);
        });
        self.devices[device.0].is_browser = true;
        device
    }

    /// Starts a watcher of `app`.
    pub fn add_watcher(&mut self, app: &str) -> DeviceId {
        let mut config = self.client_config();
        config.app = Some(app.into());
        self.add(config.id, |now| Role::Observer(Box::new(Observer::new(now, config, Interest::Frames))))
    }

    /// Opens a WebSocket to the `/play` of `server`.
    pub fn add_socket(&mut self, server: DeviceId) -> DeviceId {
        let node = self.client_config().id;
        let (socket, link) = (self.add(node, |_| Role::Socket), LinkId::inbound(0));
        let end = self.network.add(socket, link, server);
        self.network.side(end.other()).generation = self.devices[server.0].generation;
        self.devices[socket.0].links.insert(link, end);
        self.post(end.other(), Packet::Open, 1);
        self.network.side(end).opened = true;
        socket
    }

    /// Puts a device on other islands. Its links to devices that it no longer reaches fall silent.
    pub fn move_to(&mut self, device: DeviceId, islands: Islands) {
        self.network.islands.insert(device, islands);
        self.retransmit();
        if self.devices[device.0].serves() {
            self.boot(device);
        }
    }

    /// Gives `device` the address of `server`, as `--peer` does.
    pub fn give_peer(&mut self, device: DeviceId, server: DeviceId) {
        self.devices[device.0].peers.push(server);
        self.schedule(self.now, device, DeviceEvent::Peers);
    }

    /// Gives `device` the address of `server` once, as a QR code does.
    pub fn scan_qr_code(&mut self, device: DeviceId, server: DeviceId) {
        self.run_now(device, Some(OwnedInput::found(self.network.address(server, device), None)));
    }

    /// Has `listener` hear of `server` once by multicast, whatever is cut.
    pub fn announce(&mut self, server: DeviceId, listener: DeviceId) {
        self.run_now(
            listener,
            Some(OwnedInput::found(self.network.address(server, listener), Some(self.node(server)))),
        );
    }

    /// Counts work and traffic from now on.
    pub fn clear_counters(&mut self) {
        self.channel.used = Duration::ZERO;
        self.wifi.clear_counters();
        self.devices.iter_mut().for_each(|device| device.log = Log::default());
    }

    /// Sends one message on a socket.
    pub fn send_text(&mut self, socket: DeviceId, message: impl ToString) {
        self.send_on(socket, LinkId::inbound(0), message.to_string().into_bytes());
    }

    /// Has a native source hold a value, vote or press.
    pub fn act(&mut self, source: DeviceId, action: &str, value: Option<Datum>) -> Result<(), Refusal> {
        self.tell_source(source, Input::User(&UserInput::Act { action: action.into(), value, number: None }))
    }

    /// [`World::act`], with a number for replies to echo.
    pub fn act_numbered(
        &mut self,
        source: DeviceId,
        action: &str,
        value: Option<Datum>,
        number: u64,
    ) -> Result<(), Refusal> {
        self.tell_source(source, Input::User(&UserInput::Act { action: action.into(), value, number: Some(number) }))
    }

    /// Has a native source choose a nickname, with a number for replies to echo.
    pub fn set_nickname(&mut self, source: DeviceId, nickname: &str, number: u64) -> Result<(), Refusal> {
        self.tell_source(source, Input::User(&UserInput::Nickname { nickname: nickname.into(), number: Some(number) }))
    }

    /// Has a native source leave once it has its answers.
    pub fn finish(&mut self, source: DeviceId) {
        self.tell_source(source, Input::Finish).expect("a source never refuses to finish");
    }

    /// Stops a device as Ctrl-C does.
    pub fn stop(&mut self, device: DeviceId) {
        self.run_now(device, Some(OwnedInput::Stop));
    }

    /// Has a server's work take time.
    pub fn set_costs(&mut self, server: DeviceId, costs: Costs) {
        self.devices[server.0].processor.costs = Some(Box::new(costs));
    }

    /// Gives a host the operator's order, and lets time pass until it has answered. If the host is not running, the
    /// order goes to its disk, as that of `sage-node reset` does; it must then host one app.
    pub fn command(&mut self, host: DeviceId, command: Command) -> Result<Applied, String> {
        if !self.is_running(host) {
            let wall_clock = self.incarnation();
            let device = &mut self.devices[host.0];
            let (journal, show) = device.disk.first_key_value().ok_or("the host has stored nothing")?;
            let (applied, write) = command_stopped_host(show.clone(), wall_clock, &command)?;
            device.write(journal.clone(), write);
            return Ok(applied);
        }
        self.post_command(host, command);
        for _ in 0..10_000 {
            match self.take_answer(host) {
                Some(answer) => return answer,
                None => self.run_for(Duration::from_millis(1)),
            }
        }
        panic!("{host:?} does not answer");
    }

    /// Gives a host the operator's order. [`World::take_answer`] has the answer once the host has got to it.
    pub fn post_command(&mut self, host: DeviceId, command: Command) {
        let request = self.next_request(host);
        self.run_now(host, Some(OwnedInput::Command(request, Box::new(command))));
    }

    /// Whether a host's last order or edit has been refused, or is on every disk that it waits for.
    pub fn is_saved(&self, host: DeviceId) -> bool {
        self.last_saved(host) == self.last_request(host)
    }

    /// The number of a host's last order or edit.
    pub fn last_request(&self, host: DeviceId) -> u64 {
        self.devices[host.0].requests
    }

    /// The number of a host's last order or edit that has been saved or refused.
    pub fn last_saved(&self, host: DeviceId) -> u64 {
        self.devices[host.0].finished
    }

    /// Saves a new version of a host's app, which it will also have after a restart. [`World::take_answer`] follows.
    pub fn post_edit(&mut self, host: DeviceId, app: App) {
        let mut local = LocalSetup::default();
        if let Role::Server(_, config) = &mut self.devices[host.0].role
            && let Some(hosting) = config.hosting.iter_mut().find(|hosting| hosting.app.name() == app.name())
        {
            hosting.app = app.clone();
            local = hosting.local.clone();
        }
        let request = self.next_request(host);
        let edit = Edit { app, ticket_secret: None, local };
        self.run_now(host, Some(OwnedInput::Edit(request, Box::new(edit))));
    }

    /// Gives a host the files of an app's own pages.
    pub fn set_pages(&mut self, host: DeviceId, app: &str, files: PageFiles) {
        self.run_now(host, Some(OwnedInput::Pages(Box::new((app.into(), files)))));
    }

    /// Keeps all that reaches a device from now on, in [`Log::heard`].
    pub fn tap(&mut self, device: DeviceId) {
        self.devices[device.0].log.heard = Some(Vec::new());
    }

    /// Takes a host's answer to its last order or edit.
    pub fn take_answer(&mut self, host: DeviceId) -> Option<Result<Applied, String>> {
        self.devices[host.0].answer.take().map(|answer| answer.map_err(|error| error.to_string()))
    }

    /// Gives a host a new version of its app. The host must be running, and have no work waiting.
    pub fn edit(&mut self, host: DeviceId, app: App) -> Result<(), String> {
        self.post_edit(host, app);
        self.take_answer(host).expect("the host is running and idle").map(drop)
    }

    /// Has a server hold these tasks, as (app, index of the group), whatever it would choose. That costs it no time.
    pub fn pin(&mut self, id: DeviceId, tasks: &[(&str, usize)]) {
        let now = self.devices[id.0].local(self.now);
        let Role::Server(server, _) = &mut self.devices[id.0].role else { panic!("{id:?} is not a server") };
        server.handle(now, Input::Pin(tasks), &mut Vec::new());
    }

    /// Whether a device is running and on the network.
    pub fn is_online(&self, device: DeviceId) -> bool {
        self.is_running(device) && self.is_plugged_in(device)
    }

    pub(crate) fn islands_of(&self, device: DeviceId) -> Islands {
        self.network.islands_of(device)
    }

    pub(crate) fn is_plugged_in(&self, device: DeviceId) -> bool {
        self.network.passes(device, device)
    }

    /// When the last messages of these devices arrived, on each of their links.
    pub(crate) fn last_deliveries(&self, from: &[DeviceId]) -> impl Iterator<Item = Time> {
        self.network.last_deliveries(from)
    }

    /// For how long the shared channel, or the busiest access point, has been in use.
    pub fn airtime_used(&self) -> Duration {
        self.channel.used.max(self.wifi.most_used())
    }

    pub(crate) fn is_frozen(&self, device: DeviceId) -> bool {
        self.devices[device.0].frozen
    }

    /// Whether a device's process is running.
    pub fn is_running(&self, device: DeviceId) -> bool {
        self.devices[device.0].running
    }

    /// Takes the frames that a device has emitted or watched so far, and drops those that it has driven.
    pub fn take_frames(&mut self, device: DeviceId) -> Vec<(Time, Arc<Frame>)> {
        self.devices[device.0].log.driven.clear();
        std::mem::take(&mut self.devices[device.0].log.frames)
    }

    /// Takes the frames that a host has sent to its outputs so far.
    pub fn take_driven(&mut self, host: DeviceId) -> Vec<(Time, Arc<Frame>)> {
        std::mem::take(&mut self.devices[host.0].log.driven)
    }

    /// What a server has on its disk for an app.
    pub fn show(&self, host: DeviceId, app: &str) -> Option<&Show> {
        self.devices[host.0].disk.iter().find(|(id, _)| id.app == app).map(|(_, show)| show)
    }

    /// What a server has on its disk for the only app of a show.
    pub fn journal(&self, server: DeviceId, show: ShowId) -> Option<&Show> {
        let is_of_show = |id: &JournalId| id.carried.unwrap_or_else(|| self.server(server).own_show()) == show;
        self.devices[server.0].disk.iter().find(|(id, _)| is_of_show(id)).map(|(_, journal)| journal)
    }

    /// Takes the replies that a native source has received so far.
    pub fn take_replies(&mut self, source: DeviceId) -> Vec<Reply> {
        std::mem::take(&mut self.devices[source.0].log.replies)
    }

    /// A device's outputs and counters.
    pub fn log(&self, device: DeviceId) -> &Log {
        &self.devices[device.0].log
    }

    /// A server's `/status`.
    pub fn status(&self, server: DeviceId) -> Status {
        self.server(server).status()
    }

    /// A server's machine.
    pub fn server(&self, server: DeviceId) -> &Server {
        match &self.devices[server.0].role {
            Role::Server(machine, _) => machine,
            _ => panic!("{server:?} is not a server"),
        }
    }

    /// A native source's machine.
    pub fn source(&self, source: DeviceId) -> &Source {
        match &self.devices[source.0].role {
            Role::Source(machine) => machine,
            _ => panic!("{source:?} is not a native source"),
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
        let clock = Clock::new(Duration::from_micros(self.rng.random_range(0..1_000_000_000_000)));
        self.devices.push(Device::new(node, role(clock.local(self.now)), clock));
        let id = DeviceId(self.devices.len() - 1);
        self.network.islands.extend((self.islands != Islands::FIRST).then_some((id, self.islands)));
        self.associate(id, self.access_point);
        self.set_alarm(id);
        id
    }

    fn next_request(&mut self, host: DeviceId) -> u64 {
        let device = &mut self.devices[host.0];
        device.answer = None;
        device.requests += 1;
        device.requests
    }

    fn boot(&mut self, server: DeviceId) {
        let islands = self.network.islands_of(server);
        let listen = Vec::from_iter(islands.addresses(server));
        let http = listen.iter().copied().map(http_beside).collect();
        self.run_now(server, Some(OwnedInput::Addresses(Box::new((listen, http, islands.networks().collect())))));
        if !self.devices[server.0].peers.is_empty() {
            self.schedule(self.now, server, DeviceEvent::Peers);
        }
    }

    /// Gives a source an input from its user, at no cost in time. The source's next wake sends what that causes.
    fn tell_source(&mut self, id: DeviceId, input: Input<'_>) -> Result<(), Refusal> {
        let now = self.devices[id.0].local(self.now);
        let Role::Source(source) = &mut self.devices[id.0].role else { panic!("{id:?} is not a native source") };
        let mut outputs = Vec::new();
        source.handle(now, input, &mut outputs);
        self.set_alarm(id);
        match outputs.pop() {
            Some(Output::Acted(answer)) => answer,
            _ => Ok(()),
        }
    }

    fn client_config(&mut self) -> ClientConfig {
        ClientConfig::new(Identity::from_secret(self.rng.random()).id(), self.rng.random())
    }

    fn incarnation(&self) -> u64 {
        u64::from(self.now.millis_since(Time::ZERO)) + self.wall_clock_lead.as_millis() as u64
    }
}
