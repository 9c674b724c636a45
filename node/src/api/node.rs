//! A server, which may host apps.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sage_aggregation::quoted;
use sage_overlay::{Edit, Identity, LocalSetup, Mandate, Output, Server, ServerConfig, Status, limits};
use socket2::SockRef;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use super::battery;
use super::endpoints::follow_addresses;
use crate::app::Registry;
use crate::driver::discovery::Discovery;
use crate::driver::inbox::{Inbox, Request};
use crate::driver::p2p::Network;
use crate::driver::{Driver, NetworkStack};
use crate::editing::Editor;
use crate::inputs::Inputs;
use crate::network::addresses;
use crate::network::ports::Port;
use crate::operator::Operator;
use crate::outputs::{Outputs, Permits};
use crate::recording::RecordingFile;
use crate::state::{self, DeskAccess, State};
use crate::system::runtime::{self, Task};
use crate::system::warnings::Warnings;
use crate::system::{clock, descriptors, speed};
use crate::web::{Desk, DeskToken, Frontend, Pages, Passes, Tls, Web, page_bundle};
use crate::{App, Applied, Command, Error, Frames, NodeBuilder, Options, Recording};

/// How long a node that stops waits for its port to be free.
const PORT_TIMEOUT: Duration = Duration::from_secs(1);

/// A running server. Dropping it says goodbye to the other nodes and stops it.
pub struct Node {
    // Fields are dropped in order: the goodbyes need the sockets.
    pub(crate) driver: Driver<Server>,
    pub(crate) frontend: Arc<Frontend>,
    pub(crate) operator: Operator,
    pub(crate) apps: Registry,
    pub(crate) warnings: Warnings,
    pub(crate) token: DeskToken,
    /// The id under which this node runs games.
    pub(super) runner: String,
    pub(crate) passes: Passes,
    /// Has the node look at its addresses at once.
    pub(crate) network_change: Arc<Notify>,
    editor: Editor,
    /// The apps that have a journal.
    journaled: BTreeMap<String, PathBuf>,
    web: Web,
    inputs: Inputs,
    outputs: Outputs,
    pub(crate) state_dir: Option<PathBuf>,
    _tasks: [Task; 2],
    listen: SocketAddr,
    http: SocketAddr,
    /// Holds the frames from the start on, for the first reader.
    first: Mutex<Option<Frames>>,
    /// The reader that later ones are forked from. It is never read.
    frames: Frames,
}

impl Node {
    /// Joins whatever is on the network, and serves it.
    pub fn serve(options: &Options) -> Result<Self, Error> {
        Self::host(options, [])
    }

    /// Serves, and publishes these apps.
    pub fn host(options: &Options, apps: impl IntoIterator<Item = App>) -> Result<Self, Error> {
        apps.into_iter().fold(Self::builder().options(options.clone()), NodeBuilder::app).start()
    }

    /// A builder, for a node with algorithms or a period adapter of its own.
    pub fn builder() -> NodeBuilder {
        NodeBuilder::default()
    }

    pub(crate) fn start(builder: NodeBuilder) -> Result<Self, Error> {
        let NodeBuilder { ref options, apps, algorithms, adapter, embedded, replayed, has_watchdog, scratch } = builder;
        let state_dir = scratch.or(options.state_dir.clone());
        let tls = Tls::new(options)?;
        let inbox = Inbox::default();
        let warnings = Warnings::default();
        let published = apps.iter().map(|app| app.published.clone()).collect();
        let state = State::open(state_dir.as_deref(), published, &inbox, &warnings)?;
        let State { identity, epoch, mut hosting, journals, journaled, server_folder, token, .. } = state;
        let apps = Registry::new(apps);
        let frontend = Arc::new(Frontend::new(options, Pages::new(apps.clone(), embedded)));
        for hosted in &mut hosting {
            if let Some(app) = apps.get(hosted.app.name()) {
                hosted.local = local_setup(&app, &frontend.pages);
            }
            hosted.algorithms = algorithms.clone();
            hosted.replayed = replayed;
        }
        let (nodes, listen) = Port::NODES.bind(options.listen)?;
        let (browsers, http) = Port::HTTP.bind(options.http)?;

        let id = identity.id();
        let mut config = server_config(options, identity, epoch, &browsers);
        let founder = state.mandate.as_ref().map_or(state.device.id(), Mandate::founder);
        config.device = Some(state.device);
        config.user_secret = state.user_secret;
        config.mandate = state.mandate;
        config.carries = options.standby && server_folder.is_some();
        config.kept = state.kept;
        config.hosting = hosting;
        config.adapter = adapter;
        config.desk_token = token.clone();
        let network_change = Arc::new(Notify::new());
        let addresses =
            follow_addresses(listen, http, options, frontend.clone(), inbox.clone(), network_change.clone());
        let lag = Task::new(runtime::sources().spawn(inbox.clone().watch_lag()));
        let stack = NetworkStack {
            network: Network::for_server(&config.identity, nodes, config.key.as_ref(), inbox.clone()),
            discovery: Discovery::start(options, id, Some(listen), &inbox)?,
            inbox,
            quiet: options.quiet,
        };

        journals.write_desk_access(&DeskAccess { http: addresses::local(http), token: token.clone() });
        let (hosted, frames) = Frames::channel();
        let (seen, seen_frames) = Frames::channel();
        let (driven, driven_frames) = Frames::channel();
        let permits = Permits::default();
        permits.set_sender(config.key.as_ref().map_or(founder.to_string(), |key| key.label().to_string()));
        let outputs = Outputs::new(driven_frames, permits.clone(), has_watchdog, warnings.clone());
        for app in apps.all() {
            outputs.follow(&app.published, &app.local.outputs);
        }
        let driver = Driver::start(Server::new(clock::now(), config), stack, move |output| match output {
            Output::Frame(frame) => hosted.send(frame),
            Output::Drive(frame) => driven.send(frame),
            Output::Lease(app, lease) => permits.set_lease(app, lease),
            Output::Keys(app, controls) => permits.set_key_controls(app, controls),
            Output::Relayed(frame, origin) => seen.relay(frame, origin),
            Output::Store(id, write) => journals.store(id, write),
            Output::Discard(id) => journals.discard(id),
            Output::Mandate(mandate) => {
                permits.set_sender(mandate.founder().to_string());
                journals.store_mandate(mandate);
            }
            _ => {}
        })?;
        if options.capacity.is_none() {
            battery::watch(driver.handle.clone())?;
        }
        if !apps.all().is_empty() {
            page_bundle::watch(frontend.clone(), driver.handle.inbox.clone(), warnings.clone())?;
        }
        let operator = Operator(driver.handle.clone());
        let token = DeskToken(token);
        let editor = Editor::default();
        let passes = Passes::default();
        let desk = Desk {
            editor: editor.clone(),
            passes: passes.clone(),
            token: token.clone(),
            apps: apps.clone(),
            journals: journaled.clone(),
            server_folder,
            warnings: warnings.clone(),
        };
        let server = driver.handle.clone();
        let web = Web::start(browsers, tls, server.clone(), operator.clone(), seen_frames, frontend.clone(), desk)?;
        let inputs = Inputs::new(server, apps.clone(), warnings.clone());
        inputs.follow();
        Ok(Self {
            driver,
            frontend,
            operator,
            apps,
            warnings,
            token,
            runner: uuid::Uuid::new_v4().simple().to_string(),
            passes,
            network_change,
            editor,
            journaled,
            web,
            inputs,
            outputs,
            state_dir,
            _tasks: [addresses, lag],
            listen,
            http,
            frames: frames.fork(),
            first: Mutex::new(Some(frames)),
        })
    }

    /// The frames of the apps that this node hosts. The first call gets them from the start, and a later one from
    /// then on. While another host of an app is active, they are that one's. A plain server has frames while it carries a show.
    pub fn frames(&self) -> Frames {
        self.first.lock().take().unwrap_or_else(|| self.frames.fork())
    }

    /// The frames from now on. It leaves those from the start to [`Node::frames`].
    pub(crate) fn later_frames(&self) -> Frames {
        self.frames.fork()
    }

    /// Goes on with a new version of an app that this node hosts. Sources stay, and so do the values and
    /// ballots that the app still has a place for.
    pub fn update(&self, app: App) -> Result<(), Error> {
        if app.has_ballots() && !self.journaled.contains_key(app.name()) {
            return Err(Error::Usage(format!("{} has no state folder here to keep ballots in", quoted(app.name()))));
        }
        let ticket_secret = app.tickets().map(|_| state::ticket_secret(self.state_dir.as_deref())).transpose()?;
        let edit = Edit { app: app.published.clone(), ticket_secret, local: local_setup(&app, &self.frontend.pages) };
        self.driver.handle.request(Request::Edit(Box::new(edit)))?;
        self.outputs.follow(&app.published, &app.local.outputs);
        self.apps.replace(app);
        self.inputs.follow();
        Ok(())
    }

    /// Applies each app's file whenever it is saved, and lets the desk edit it.
    pub(crate) fn follow_files(self: &Arc<Self>, paths: &[PathBuf], apps: &[App]) -> Result<(), Error> {
        let node = Arc::downgrade(self);
        self.editor
            .watch(paths, apps, self.warnings.clone(), move |app| node.upgrade().ok_or(Error::Stopped)?.update(app))
    }

    /// Gives one of the desk's orders, and waits until it is in force and in the state folder.
    ///
    /// [`Error::Usage`] means that nothing has changed. After [`Error::Unsaved`] the order is in force until a restart.
    /// [`Error::Network`] means that another node is the active host, and has not answered.
    ///
    /// ```no_run
    /// use sage_node::{Command, Node, Options, Order};
    ///
    /// let host = Node::host(&Options::default(), [sage_node::load("poll.toml")?])?;
    /// host.command(Command::new(Order::Close).action("answer"))?;
    /// println!("{} ballots are void", host.command(Command::new(Order::Reset))?.cleared);
    /// # Ok::<(), sage_node::Error>(())
    /// ```
    pub fn command(&self, command: Command) -> Result<Applied, Error> {
        self.operator.command(command)
    }

    /// Records this node's frames and edits from now on, for `sage-node replay`. The file must be new or empty.
    pub fn record(&self, path: impl AsRef<Path>) -> Result<Recording, Error> {
        self.record_in(RecordingFile::create(path.as_ref())?)
    }

    pub(crate) fn record_in(&self, file: RecordingFile) -> Result<Recording, Error> {
        Recording::start(file, self.frames.fork(), self.apps.clone(), self.warnings.clone())
    }

    /// What this node is doing, and what it knows of the other nodes.
    pub fn status(&self) -> Result<Status, Error> {
        self.driver.handle.ask(|server, _| server.status()).ok_or(Error::Stopped)
    }

    /// Hands its apps to another device that hosts them, or else ends them. Says goodbye to the other nodes, and closes every link. This node's frames end.
    pub fn stop(&self) -> Result<(), Error> {
        self.driver.stop();
        let result = self.driver.wait();
        self.web.stop();
        self.inputs.stop();
        self.outputs.stop();
        let start = Instant::now();
        while !self.web.has_stopped() && start.elapsed() < PORT_TIMEOUT {
            std::thread::sleep(PORT_TIMEOUT / 200);
        }
        result
    }

    /// The URL that a phone should open.
    pub fn url(&self) -> String {
        self.frontend.url()
    }

    /// The URL of the operator's desk. It holds the token, so it is not for the room.
    pub fn desk_url(&self) -> String {
        format!("{}/desk?token={}", self.frontend.own_url(), self.token.0)
    }

    /// Where a browser on this machine reaches the node, whatever becomes of the network.
    pub(crate) fn local_url(&self) -> String {
        format!("http://{}", addresses::local(self.http))
    }

    /// The address that this node listens on for other nodes.
    pub fn listen_address(&self) -> SocketAddr {
        self.listen
    }

    /// The address that this node listens on for browsers and programs.
    pub fn http_address(&self) -> SocketAddr {
        self.http
    }
}

fn local_setup(app: &App, pages: &Pages) -> LocalSetup {
    let presses_keys = app.local.presses_keys();
    LocalSetup { outputs: app.local.describe_outputs(), rig: app.local.rig(), presses_keys, pages: pages.paths(app) }
}

fn server_config(options: &Options, identity: Identity, epoch: u64, browsers: &TcpListener) -> ServerConfig {
    let class = options.class.unwrap_or_else(speed::measure);
    let mut config = ServerConfig::new(identity, epoch, rand::random(), class);
    config.name = Some(options.device_name());
    config.key = options.network_key();
    config.capacity = options.capacity.unwrap_or(config.capacity);
    config.rules = options.replication_limit.map_or(config.rules, sage_qos::Rules::new);
    config.link_limit = descriptors::link_limit(&SockRef::from(browsers));
    if config.link_limit < limits::clients(class) {
        let cure = "raise `ulimit -n`, or start another node";
        tracing::warn!("the limit on open files leaves room for {} sources here; {cure}", config.link_limit);
    }
    tracing::info!("this is {}: class {class}, capacity {}", options.device_name(), config.capacity);
    config
}
