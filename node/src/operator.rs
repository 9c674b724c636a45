//! Gives the operator's commands to the host, and saves what they change. The desk and [`crate::Node`] both use it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sage_overlay::{Command, Controls, Order, Server};

use crate::driver::Handle;
use crate::inbox::Request;
use crate::{Error, state};

/// How long a reset may take to reach the disk.
const RESET_TIMEOUT: Duration = Duration::from_secs(5);
const RESET_POLL: Duration = Duration::from_millis(10);

/// What a [`Command`] has changed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Applied {
    /// How many ballots a reset has voided.
    pub cleared: usize,
    /// The new controls of each app that the command has set them for.
    pub(crate) controls: BTreeMap<String, Controls>,
}

pub(crate) struct Operator {
    server: Handle<Server>,
    /// Where each app's controls are kept.
    folders: BTreeMap<String, PathBuf>,
    /// Commands are carried out one at a time, so the disk has the last one's controls.
    turn: Mutex<()>,
}

impl Operator {
    pub fn new(server: Handle<Server>, folders: BTreeMap<String, PathBuf>) -> Self {
        Self { server, folders, turn: Mutex::default() }
    }

    pub fn has_folder(&self, app: &str) -> bool {
        self.folders.contains_key(app)
    }

    /// Blocks until the command is in force and on disk.
    pub fn command(&self, command: Command) -> Result<Applied, Error> {
        let (_turn, order) = (self.turn.lock(), command.order());
        let sage_overlay::Applied { controls, cleared, .. } = self.server.request(Request::Command(command))?;
        if order == Order::Reset {
            self.await_stored_reset()?;
            tracing::info!("the operator has cleared {cleared} ballots");
        }
        for (app, controls) in &controls {
            if let Some(folder) = self.folders.get(app) {
                state::controls::keep(folder, app, controls).map_err(|error| Error::Unsaved(error.to_string()))?;
            }
        }
        Ok(Applied { cleared, controls })
    }

    fn await_stored_reset(&self) -> Result<(), Error> {
        let start = Instant::now();
        while self.server.ask(|server, _| server.is_resetting()).ok_or(Error::Stopped)? {
            if start.elapsed() > RESET_TIMEOUT {
                return Err(Error::Unsaved("the host cannot write to its disk".into()));
            }
            std::thread::sleep(RESET_POLL);
        }
        Ok(())
    }
}
