//! Changes what the process does. Each role is a node with a state folder of its own, which takes over the last one's ports.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::api::battery;
use crate::cli::demo::{self, Demo};
use crate::cli::{awake, desk, host, present};
use crate::driver::inbox::Event;
use crate::{App, Command, Error, HostRole, Node, NodeId, Options, Order, Peer};

const DESK_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(2);
const ON_START_PAGE: &str = "open the start page";
/// The most addresses that the start page adds to `--peer`. A further one takes the place of the oldest.
const ADDED_PEERS: usize = 8;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Role {
    Serving,
    /// The device does nothing on the network.
    Paused,
    Hosting(PathBuf),
    Demo(Demo),
}

pub(super) struct Launcher {
    state: Mutex<State>,
    /// Ends the process.
    end: mpsc::Sender<anyhow::Result<()>>,
}

struct State {
    options: Options,
    added_peers: Vec<Peer>,
    role: Role,
    /// What the device does when it has no show of its own.
    idle_role: Role,
    node: Option<Arc<Node>>,
    /// A demo's state folder.
    scratch: Option<TempDir>,
    /// Where the last node listened, for nodes and for browsers.
    last_addresses: Option<[SocketAddr; 2]>,
    is_battery_low: bool,
    has_stopped: bool,
}

impl Role {
    pub fn has_own_show(&self) -> bool {
        matches!(self, Self::Hosting(_) | Self::Demo(_))
    }
}

impl Launcher {
    pub fn start(options: Options, end: mpsc::Sender<anyhow::Result<()>>) -> Result<Self, Error> {
        let state = State {
            options,
            added_peers: Vec::new(),
            role: Role::Paused,
            idle_role: Role::Serving,
            node: None,
            scratch: None,
            last_addresses: None,
            is_battery_low: false,
            has_stopped: false,
        };
        let launcher = Self { state: Mutex::new(state), end };
        launcher.enter(&mut launcher.state.lock(), Role::Serving, None)?;
        Ok(launcher)
    }

    /// It waits while the role changes.
    pub fn current(&self) -> (Role, Option<Arc<Node>>) {
        let state = self.state.lock();
        (state.role.clone(), state.node.clone())
    }

    /// Begins the show whose role `prepare` gives. That is not called while another runs, so a double tap makes one file.
    pub fn begin_show(&self, prepare: impl FnOnce() -> Result<Role, Error>) -> Result<(), Error> {
        let mut state = self.state.lock();
        if state.role.has_own_show() {
            return Err(Error::Usage("this node has a show already; end that first".into()));
        }
        let role = prepare()?;
        // A broken file must not interrupt what the device does for others.
        let app = if let Role::Hosting(path) = &role { Some(crate::load(path)?) } else { None };
        self.switch(&mut state, role, app)
    }

    /// Ends the device's own show, if that is still the one on the node with this id.
    pub fn end_show(&self, id: NodeId) -> Result<(), Error> {
        let mut state = self.state.lock();
        let node = state.node.clone().filter(|node| node.status().is_ok_and(|status| status.id == id));
        let Some(node) = node.filter(|_| state.role.has_own_show()) else { return Ok(()) };
        take_show_back(&node);
        let role = state.idle_role.clone();
        self.switch(&mut state, role, None)
    }

    /// A show of the device's own goes on, and the choice holds from its end.
    pub fn set_helping(&self, is_helping: bool) -> Result<(), Error> {
        let mut state = self.state.lock();
        let role = if is_helping { Role::Serving } else { Role::Paused };
        state.idle_role = role.clone();
        if state.role.has_own_show() || state.role == role { Ok(()) } else { self.switch(&mut state, role, None) }
    }

    /// Serves with one more `--peer`, for a network that drops multicast.
    pub fn help_at(&self, peer: Peer) -> Result<(), Error> {
        let mut state = self.state.lock();
        if state.role.has_own_show() {
            return Err(Error::Usage("this node has a show of its own; end that first".into()));
        }
        state.added_peers.truncate(ADDED_PEERS - 1);
        state.added_peers.insert(0, peer);
        state.idle_role = Role::Serving;
        self.switch(&mut state, Role::Serving, None)
    }

    pub fn on_battery(&self, percentage: u8, is_charging: bool) {
        let mut state = self.state.lock();
        state.is_battery_low = battery::is_low(state.is_battery_low, percentage, !is_charging);
        state.report_battery();
    }

    pub fn stop(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        state.has_stopped = true;
        state.leave()
    }

    /// If the new role cannot start, the device goes back to its idle one.
    fn switch(&self, state: &mut State, role: Role, app: Option<App>) -> Result<(), Error> {
        if state.has_stopped {
            return Err(Error::Stopped);
        }
        state.leave()?;
        let result = self.enter(state, role, app);
        if result.is_err() {
            self.enter(state, state.idle_role.clone(), None)?;
        }
        result
    }

    fn enter(&self, state: &mut State, role: Role, app: Option<App>) -> Result<(), Error> {
        if role == Role::Paused {
            tracing::info!("this node has stopped helping");
            return Ok(());
        }
        let mut options = state.options.clone();
        options.peers.extend(state.added_peers.iter().cloned());
        let last_addresses = state.last_addresses;
        let mut start = |options: &Options| match &role {
            Role::Hosting(path) => host::start(options, std::slice::from_ref(path), app.as_slice()),
            Role::Demo(demo) => demo.host(options, state.scratch.insert(TempDir::new().map_err(Error::System)?).path()),
            _ => Node::serve(options).map(Arc::new),
        };
        let mut in_place = options.clone();
        if let Some([listen, http]) = last_addresses {
            in_place.listen = Some(listen);
            in_place.http = Some(http);
        }
        let node = match start(&in_place) {
            // Another program has taken a port meanwhile.
            Err(Error::Listen { .. }) if last_addresses.is_some() => start(&options),
            started => started,
        }?;
        self.attend(&node, &role, &options)?;
        state.last_addresses = Some([node.listen_address(), node.http_address()]);
        state.node = Some(node);
        state.role = role;
        if state.is_battery_low {
            state.report_battery();
        }
        Ok(())
    }

    /// Starts the threads that go with a node. They end when it stops.
    fn attend(&self, node: &Arc<Node>, role: &Role, options: &Options) -> Result<(), Error> {
        awake::follow(node)?;
        let watched = node.clone();
        let end = self.end.clone();
        std::thread::spawn(move || watched.driver.wait().map_err(|error| end.send(Err(error.into()))));
        if role.has_own_show() {
            present::log_hosting(node, ON_START_PAGE);
        } else {
            let carrier = node.clone();
            std::thread::spawn(move || announce_carried_shows(&carrier));
        }
        if let Role::Demo(_) = role {
            demo::simulate(node, options, |error| tracing::warn!("the simulated people have stopped: {error}"));
        }
        Ok(())
    }
}

impl State {
    fn leave(&mut self) -> Result<(), Error> {
        self.role = Role::Paused;
        let result = self.node.take().map_or(Ok(()), |node| node.stop());
        self.scratch = None;
        result
    }

    /// `--capacity` holds whatever the battery says.
    fn report_battery(&self) {
        if let Some(node) = self.node.as_ref().filter(|_| self.options.capacity.is_none()) {
            node.driver.handle.inbox.post(Event::LowBattery(self.is_battery_low));
        }
    }
}

/// A show that has been handed to another device would otherwise go on there.
fn take_show_back(node: &Node) {
    let stands_by = || node.status().is_ok_and(|status| status.hosting.iter().any(|app| app.role == HostRole::Standby));
    let start = Instant::now();
    if stands_by() && node.command(Command::new(Order::HandOver)).is_ok() {
        while stands_by() && start.elapsed() < HANDOVER_TIMEOUT {
            std::thread::sleep(HANDOVER_TIMEOUT / 100);
        }
    }
}

/// Logs the desk of each show that this server comes to carry as crew. The operator's own device may be the one that has died.
fn announce_carried_shows(node: &Node) {
    let mut announced = Vec::new();
    let mut asked: Option<Instant> = None;
    for _ in node.frames() {
        if asked.is_some_and(|asked| asked.elapsed() < DESK_CHECK_INTERVAL) {
            continue;
        }
        asked = Some(Instant::now());
        let desks = node.driver.handle.ask(|server, _| server.carried_desks()).unwrap_or_default();
        for (show, token) in desks.iter().filter(|desk| !announced.contains(*desk)) {
            let url = node.frontend.own_url();
            tracing::info!("people join at {url}/?show={show}");
            desk::log_link(node, token, ON_START_PAGE);
        }
        announced = desks;
    }
}
