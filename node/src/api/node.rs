//! A server, which may host apps.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sage_aggregation::quoted;
use sage_overlay::{LocalSetup, Output, Server, ServerConfig, Status, limits};
use socket2::SockRef;

use crate::api::endpoints::follow_addresses;
use crate::driver::discovery::Discovery;
use crate::driver::inbox::{Inbox, Request};
use crate::driver::p2p::Network;
use crate::driver::{Driver, NetworkStack};
use crate::inputs::Inputs;
use crate::network::addresses;
use crate::network::ports::Port;
use crate::operator::Operator;
use crate::outputs::{Outputs, Permits};
use crate::recording::RecordingFile;
use crate::state::{self, DeskAccess, State};
use crate::system::descriptors;
use crate::system::runtime::{self, Task};
use crate::system::warnings::Warnings;
use crate::system::{clock, speed};
use crate::web::{Desk, Frontend, Pages, Tls, Web};
use crate::{App, Applied, Command, Error, Frames, NodeBuilder, Options, Recording};

/// A running server. Dropping it says goodbye to the other nodes and stops it.
pub struct Node {
    // Fields are dropped in order: the goodbyes need the sockets.
    pub(crate) driver: Driver<Server>,
    pub(crate) frontend: Arc<Frontend>,
    pub(crate) operator: Operator,
    /// The apps that have a journal.
    journaled: BTreeSet<String>,
    web: Web,
    inputs: Inputs,
    outputs: Outputs,
    state_dir: Option<PathBuf>,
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
        check(&builder)?;
        let NodeBuilder { ref options, apps, algorithms, adapter, embedded, replayed, has_watchdog, scratch } = builder;
        let state_dir = scratch.or(options.state_dir.clone());
        let (tls, inbox, warnings) = (Tls::new(options)?, Inbox::default(), Warnings::default());
        let State { identity, epoch, mut hosting, journals, journaled, token } = State::open(
            state_dir.as_deref(),
            apps.iter().map(|app| app.published.clone()).collect(),
            &inbox,
            &warnings,
        )?;
        let pages = Pages::new(embedded);
        for hosted in &mut hosting {
            let own = apps.iter().find(|app| app.name() == hosted.app.name());
            hosted.local = own.map(|app| local_setup(app, &pages)).unwrap_or_default();
            (hosted.algorithms, hosted.replayed) = (algorithms.clone(), replayed);
        }
        let desk = Desk { token, warnings: warnings.clone() };
        let frontend = Arc::new(Frontend::new(options, &apps, pages, desk));
        let (nodes, listen) = Port::NODES.bind(options.listen)?;
        let (browsers, http) = Port::HTTP.bind(options.http)?;

        let mut config =
            ServerConfig::new(identity, epoch, rand::random(), options.class.unwrap_or_else(speed::measure));
        config.capacity = options.capacity.unwrap_or(config.capacity);
        config.replication_limit = options.replication_limit.unwrap_or(config.replication_limit);
        (config.key, config.hosting, config.adapter) = (options.network_key(), hosting, adapter);
        (config.name, config.link_limit) =
            (Some(options.device_name()), descriptors::link_limit(&SockRef::from(&browsers)));
        if config.link_limit < limits::clients(config.class) {
            let limit = config.link_limit;
            tracing::warn!(
                "the limit on open files leaves room for {limit} sources here; raise `ulimit -n`, or start another node"
            );
        }
        (config.desk_token, config.is_discovering) =
            (frontend.desk.token.clone(), options.mdns || !options.peers.is_empty());
        let (id, class, capacity) = (config.identity.id(), config.class, config.capacity);
        tracing::info!("this is {}: class {class}, capacity {capacity}", options.device_name());
        let addresses = follow_addresses(listen, http, options, frontend.clone(), inbox.clone());
        let lag = Task::new(runtime::sources().spawn(inbox.clone().watch_lag()));
        let stack = NetworkStack {
            network: Network::for_server(&config.identity, nodes, config.key.as_ref(), inbox.clone()),
            discovery: Discovery::start(options, id, Some(listen), &inbox)?,
            inbox,
            quiet: options.quiet,
        };

        journals.write_desk_access(&DeskAccess { http: addresses::local(http), token: frontend.desk.token.clone() });
        let ((hosted, frames), (seen, seen_frames)) = (Frames::channel(), Frames::channel());
        // Receivers see one source, through a restart and through a takeover.
        let sender = config.key.as_ref().map_or(id.to_string(), |key| key.label().to_string());
        let ((driven, driven_frames), permits) = (Frames::channel(), Permits::default());
        let outputs = Outputs::new(driven_frames, permits.clone(), sender, has_watchdog, warnings);
        for app in &apps {
            outputs.follow(&app.published, &app.local.outputs);
            frontend.pages.follow(app);
        }
        let driver = Driver::start(Server::new(clock::now(), config), stack, move |output| match output {
            Output::Frame(frame) => drop(hosted.send(frame)),
            Output::Drive(frame) => drop(driven.send(frame)),
            Output::Lease(app, lease) => permits.set_lease(app, lease),
            Output::Keys(app, controls) => permits.set_key_controls(app, controls),
            Output::Seen(frame) => drop(seen.send(frame)),
            Output::Archive(results) => journals.archive(results),
            Output::Store(app, records) => journals.store(&app, records),
            _ => {}
        })?;
        if options.capacity.is_none() {
            crate::api::battery::watch(driver.handle.clone())?;
        }
        let operator = Operator(driver.handle.clone());
        let web = Web::start(browsers, tls, driver.handle.clone(), operator.clone(), seen_frames, frontend.clone())?;
        let inputs = Inputs::new(driver.handle.clone(), frontend.clone());
        inputs.follow();
        Ok(Self {
            driver,
            frontend,
            operator,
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
    /// then on. While another host of an app is active, they are that one's.
    pub fn frames(&self) -> Frames {
        self.first.lock().take().unwrap_or_else(|| self.frames.fork())
    }

    /// The apps that this node hosts, as they were last edited.
    pub(crate) fn apps(&self) -> Vec<Arc<App>> {
        self.frontend.apps.lock().clone()
    }

    /// Goes on with a new version of an app that this node hosts. Sources stay, and so do the values and
    /// ballots that the app still has a place for.
    pub fn update(&self, app: App) -> Result<(), Error> {
        if app.has_ballots() && !self.journaled.contains(app.name()) {
            return Err(Error::Usage(format!("{} has no state folder here to keep ballots in", quoted(app.name()))));
        }
        let ticket_secret = app.tickets().map(|_| state::ticket_secret(self.state_dir.as_deref())).transpose()?;
        self.driver.handle.request(Request::Edit {
            app: Box::new(app.published.clone()),
            ticket_secret,
            local: local_setup(&app, &self.frontend.pages),
        })?;
        self.outputs.follow(&app.published, &app.local.outputs);
        self.frontend.pages.follow(&app);
        if let Some(hosted) = self.frontend.apps.lock().iter_mut().find(|hosted| hosted.name() == app.name()) {
            *hosted = Arc::new(app);
        }
        self.inputs.follow();
        Ok(())
    }

    /// Gives one of the desk's orders, and waits until it is in force and in the state folder.
    ///
    /// [`Error::Usage`] means that nothing has changed. After [`Error::Unsaved`] the order is in force until a restart.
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
        Recording::start(file, self.frames.fork(), self.frontend.clone())
    }

    /// What this node is doing, and what it knows of the other nodes.
    pub fn status(&self) -> Result<Status, Error> {
        self.driver.handle.ask(|server, _| server.status()).ok_or(Error::Stopped)
    }

    /// Hands its apps to their standby, says goodbye to the other nodes, and closes every link. This node's frames end.
    pub fn stop(&self) -> Result<(), Error> {
        self.driver.stop();
        let result = self.driver.wait();
        self.web.stop();
        self.inputs.stop();
        self.outputs.stop();
        result
    }

    /// The URL that a phone should open.
    pub fn url(&self) -> String {
        self.frontend.url()
    }

    /// The URL of the operator's desk. It holds the token, so it is not for the room.
    pub fn desk_url(&self) -> String {
        format!("{}/desk?token={}", self.frontend.own_url(), self.frontend.desk.token)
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
    LocalSetup { outputs: app.local.describe_outputs(), pages: pages.paths(app) }
}

fn check(NodeBuilder { options, apps, algorithms, replayed, .. }: &NodeBuilder) -> Result<(), Error> {
    let unknown = apps
        .iter()
        .flat_map(|app| app.published.algorithms())
        .find(|&name| !replayed && !algorithms.contains_key(name));
    let twin =
        (1..apps.len().min(limits::HOSTED)).find(|&at| apps[..at].iter().any(|app| app.name() == apps[at].name()));
    let fault = if let Some(twin) = twin {
        format!("two apps are named {}; rename one", quoted(apps[twin].name()))
    } else if let Some(name) = unknown {
        format!(
            "this program has registered no algorithm {}\n  use `script` instead, or host the app from Rust",
            quoted(name)
        )
    } else if apps.len() > limits::HOSTED {
        format!("a node can host up to {} apps", limits::HOSTED)
    } else if options.advertise.is_some_and(|ip| ip.is_unspecified() || ip.is_multicast()) {
        "--advertise needs one of this device's own addresses".into()
    } else if options.capacity > Some(limits::CAPACITY) {
        format!("--capacity can be 0 to {}", limits::CAPACITY)
    } else if options.replication_limit.is_some_and(|limit| !(1..=sage_qos::Rules::MAX_LIMIT).contains(&limit)) {
        format!("--replication-limit can be 1 to {}", sage_qos::Rules::MAX_LIMIT)
    } else {
        return Ok(());
    };
    Err(Error::Usage(fault))
}
