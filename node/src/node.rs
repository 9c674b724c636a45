//! A server, which may host apps.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sage_aggregation::quoted;
use sage_overlay::{App, Output, Server, ServerConfig, Status, limits};

use crate::addresses::{self, Interface};
use crate::discovery::Discovery;
use crate::driver::{Driver, Event, Inbox, Wiring, clock};
use crate::p2p::Network;
use crate::ports::Port;
use crate::runtime::{self, Task};
use crate::state::{Note, State};
use crate::web::{Pages, Show, Tls, Web};
use crate::{Error, Frames, Options, speed};

/// Between looks at the device's addresses.
const ADDRESS_CHECK: Duration = Duration::from_secs(1);

/// A running server. Dropping it says goodbye to the others and stops it.
pub struct Node {
    // Fields are dropped in order: the goodbyes need the sockets.
    pub(crate) driver: Driver<Server>,
    pub(crate) show: Arc<Show>,
    web: Web,
    _tasks: [Task; 2],
    listen: SocketAddr,
    http: SocketAddr,
    /// Holds the frames from the start on, for the first reader.
    frames: Mutex<Frames>,
}

impl Node {
    /// Joins whatever is on the network, and serves it.
    pub fn serve(options: &Options) -> Result<Self, Error> {
        Self::host(options, [])
    }

    /// Serves, and publishes these apps.
    pub fn host(options: &Options, apps: impl IntoIterator<Item = App>) -> Result<Self, Error> {
        let apps: Vec<App> = apps.into_iter().collect();
        Self::start(options, options.state_dir.as_deref(), Pages::on_disk(&apps), apps)
    }

    pub(crate) fn start(
        options: &Options,
        state_dir: Option<&Path>,
        pages: Pages,
        apps: Vec<App>,
    ) -> Result<Self, Error> {
        check(options, &apps)?;
        let (tls, show) = (Tls::new(options)?, Arc::new(Show::new(options.url.clone(), pages)));
        let inbox = Inbox::default();
        let State { identity, epoch, hosting, journals } = State::open(state_dir, apps, &inbox)?;
        let (nodes, listen) = Port::NODES.bind(options.listen)?;
        let (browsers, http) = Port::HTTP.bind(options.http)?;

        let mut config =
            ServerConfig::new(identity, epoch, rand::random(), options.class.unwrap_or_else(speed::measure));
        config.capacity = options.capacity.unwrap_or(config.capacity);
        config.replication_limit = options.replication_limit.unwrap_or(config.replication_limit);
        (config.key, config.hosting) = (options.network_key(), hosting);
        let (id, class, capacity) = (config.identity.id(), config.class, config.capacity);
        tracing::info!("this is {}: class {class}, capacity {capacity}", id.short());
        let addresses = follow_addresses(listen, http, options, show.clone(), inbox.clone());
        let lag = runtime::spawn(watch_lag(inbox.clone()));
        let wiring = Wiring {
            network: Network::serve(&config.identity, nodes, config.key.as_ref(), inbox.clone()),
            discovery: Discovery::start(options, id, Some(listen), &inbox)?,
            inbox,
            quiet: options.quiet,
        };

        journals.leave_note(&Note { http: addresses::local(http), token: show.token.clone() });
        let ((hosted, frames), (seen, seen_frames)) = (Frames::channel(), Frames::channel());
        let driver = Driver::start(Server::new(clock::now(), config), wiring, move |output| match output {
            Output::Frame(frame) => drop(hosted.send(frame)),
            Output::Seen(frame) => drop(seen.send(frame)),
            Output::Store(app, records) => journals.store(&app, records),
            _ => {}
        })?;
        let web = Web::start(browsers, tls, driver.handle.clone(), seen_frames, show.clone())?;
        Ok(Self { driver, show, web, _tasks: [addresses, lag], listen, http, frames: Mutex::new(frames) })
    }

    /// The frames of the apps that it hosts. The first call gets them from the start.
    pub fn frames(&self) -> Frames {
        let mut kept = self.frames.lock();
        let next = kept.fork();
        std::mem::replace(&mut kept, next)
    }

    /// What it is doing, and what it knows of the others.
    pub fn status(&self) -> Result<Status, Error> {
        self.driver.handle.ask(|server, _| server.status()).ok_or_else(|| Error::Network("the node has stopped".into()))
    }

    /// Says goodbye to the others, and closes its links. Its frames end.
    pub fn stop(&self) -> Result<(), Error> {
        self.driver.stop();
        let verdict = self.driver.wait();
        self.web.stop();
        verdict
    }

    /// What a phone should open.
    pub fn url(&self) -> String {
        self.show.url()
    }

    /// The address that it listens on for other nodes.
    pub fn listen_address(&self) -> SocketAddr {
        self.listen
    }

    /// The address that it listens on for browsers and programs.
    pub fn http_address(&self) -> SocketAddr {
        self.http
    }
}

fn check(options: &Options, apps: &[App]) -> Result<(), Error> {
    let twin =
        (1..apps.len().min(limits::HOSTED)).find(|&at| apps[..at].iter().any(|app| app.name() == apps[at].name()));
    let fault = if let Some(twin) = twin {
        format!("two apps are named {}; rename one", quoted(apps[twin].name()))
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

/// Tells the machine and the user where the node can be reached, now and whenever that changes.
fn follow_addresses(listen: SocketAddr, http: SocketAddr, options: &Options, show: Arc<Show>, inbox: Inbox) -> Task {
    let (advertise, mut known) = (options.advertise, None);
    let mut check = move || {
        let interfaces = Interface::all();
        let now = [listen, http].map(|bound| addresses::reachable(bound, advertise, &interfaces));
        if known.replace(now.clone()).is_none_or(|before| before != now) {
            let [listen, http] = now;
            tracing::info!("listening on {} for nodes, and on http://{} for browsers", listen[0], http[0]);
            if http.len() > 1 {
                let others: Vec<String> = http[1..].iter().map(|address| address.ip().to_string()).collect();
                tracing::info!("this device is also at {}; --advertise IP picks another", others.join(", "));
            }
            show.move_to(&http);
            inbox.post(Event::Addresses { listen, http });
        }
    };
    check();
    runtime::spawn(async move {
        loop {
            tokio::time::sleep(ADDRESS_CHECK).await;
            check();
        }
    })
}

/// Native sources wait for the threads that carry connections. How late a task runs there shows how long.
async fn watch_lag(inbox: Inbox) {
    const EVERY: Duration = Duration::from_millis(100);
    loop {
        let start = std::time::Instant::now();
        tokio::time::sleep(EVERY).await;
        inbox.behind(start.elapsed().saturating_sub(EVERY));
    }
}
