//! Takes the desk's orders from show software. Apps that listen at one address share its socket.

mod osc;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sage_aggregation::quoted;
use sage_overlay::{HostRole, Server};
use tokio::net::UdpSocket;

use crate::app::{App, Registry};
use crate::driver::Handle;
use crate::driver::inbox::Request;
use crate::system::runtime::{self, Task};
use crate::system::warnings::Warnings;

/// The interval between attempts to listen.
const RETRY: Duration = Duration::from_secs(1);
/// How long the desk shows a refusal. In this time the log has each one once, and no more than [`MOST_WARNINGS`].
const WARNING_TIME: Duration = Duration::from_secs(30);
const MOST_WARNINGS: usize = 32;

/// A host's running inputs. Dropping it ends them.
pub(crate) struct Inputs {
    server: Handle<Server>,
    apps: Registry,
    warnings: Warnings,
    running: Mutex<BTreeMap<SocketAddr, Task>>,
}

struct Listener {
    address: SocketAddr,
    server: Handle<Server>,
    apps: Registry,
    warnings: Warnings,
    /// The refusals that have been logged since `logged_since`.
    logged: BTreeSet<String>,
    logged_since: Instant,
}

impl Inputs {
    pub fn new(server: Handle<Server>, apps: Registry, warnings: Warnings) -> Self {
        Self { server, apps, warnings, running: Mutex::default() }
    }

    /// Listens where the hosted apps now say, and nowhere else.
    pub fn follow(&self) {
        let mut running = self.running.lock();
        let apps = self.apps.all();
        let wanted = BTreeSet::from_iter(apps.iter().flat_map(|app| &app.local.inputs).map(|input| input.listen));
        running.retain(|address, _| wanted.contains(address));
        for address in wanted {
            let listener = || Listener {
                address,
                server: self.server.clone(),
                apps: self.apps.clone(),
                warnings: self.warnings.clone(),
                logged: BTreeSet::new(),
                logged_since: Instant::now(),
            };
            running.entry(address).or_insert_with(|| runtime::spawn(listener().run()));
        }
    }

    pub fn stop(&self) {
        self.running.lock().clear();
    }
}

impl Listener {
    async fn run(mut self) {
        let socket = self.bind().await;
        // One byte more shows that a packet is too long.
        let mut buffer = vec![0; osc::PACKET_BYTES + 1];
        loop {
            match tokio::time::timeout(WARNING_TIME, socket.recv_from(&mut buffer)).await {
                Err(_) => self.set_warning(None),
                // Windows reports a packet that is too long as an error.
                Ok(Err(error)) => self.warn(format!("cannot read OSC at {}: {error}", self.address)),
                Ok(Ok((length, sender))) => match self.obey(&buffer[..length], sender.ip()).await {
                    Ok(()) if self.logged_since.elapsed() >= WARNING_TIME => self.set_warning(None),
                    Ok(()) => {}
                    Err(cause) => self.warn(format!("OSC from {} is refused: {cause}", sender.ip())),
                },
            }
        }
    }

    async fn bind(&self) -> UdpSocket {
        loop {
            match UdpSocket::bind(self.address).await {
                Ok(socket) => {
                    self.set_warning(None);
                    tracing::info!("taking orders by OSC at {}", socket.local_addr().unwrap_or(self.address));
                    return socket;
                }
                Err(error) => self.set_warning(Some(format!(
                    "cannot listen for OSC at {}: {error}; end the program that has it, or change `listen`. It is tried again",
                    self.address
                ))),
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Gives the packet's orders. It does not wait for the disk, which a fader would outrun.
    async fn obey(&self, packet: &[u8], sender: IpAddr) -> Result<(), String> {
        let admits = |app: &App| app.local.inputs.iter().any(|own| own.listen == self.address && own.admits(sender));
        let hosted = self.apps.all();
        let apps = Vec::from_iter(hosted.iter().filter(|app| admits(app)).map(|app| &app.published));
        if apps.is_empty() {
            return Err("that address is not in the input's `from`".into());
        }
        let orders = osc::read(packet, &apps)?;
        for (app, command) in orders.commands {
            // A console sends to both hosts of a pair, and `next` must not count twice.
            let roles = self.server.call(|server, _| server.hosting()).await.unwrap_or_default();
            if roles.iter().any(|own| own.app == app && own.role != HostRole::Active) {
                tracing::debug!("left an OSC order to the active host of {}", quoted(app));
                continue;
            }
            let server = self.server.clone();
            let answer = tokio::task::spawn_blocking(move || server.request(Request::Command(Box::new(command)))).await;
            answer.map_err(|error| error.to_string())?.map_err(|error| error.to_string())?;
        }
        orders.left_out.map_or(Ok(()), Err)
    }

    fn warn(&mut self, warning: String) {
        if self.logged_since.elapsed() >= WARNING_TIME || self.logged.is_empty() {
            self.logged.clear();
            self.logged_since = Instant::now();
        }
        if self.logged.len() < MOST_WARNINGS && self.logged.insert(warning.clone()) {
            self.set_warning(Some(warning));
        }
    }

    fn set_warning(&self, warning: Option<String>) {
        self.warnings.set(&format!("OSC at {}", self.address), warning);
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.set_warning(None);
    }
}
