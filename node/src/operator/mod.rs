//! Gives the operator's commands to the host, and waits until they are saved. The desk and [`crate::Node`] both use it.

pub(crate) mod export;
pub(crate) mod order_keys;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use sage_overlay::{Command, Controls, Order, Server};

use crate::Error;
use crate::driver::Handle;
use crate::driver::inbox::Request;

/// How long an order may take to reach the disk.
const SAVE_TIMEOUT: Duration = Duration::from_secs(5);
const SAVE_POLL: Duration = Duration::from_millis(2);

/// What a [`Command`] has changed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Applied {
    /// How many ballots a reset has voided.
    pub cleared: usize,
    /// How many votes a move has moved.
    pub moved: usize,
    /// The new controls of each app that the command has set them for.
    pub(crate) controls: BTreeMap<String, Controls>,
}

#[derive(Clone)]
pub(crate) struct Operator(pub Handle<Server>);

impl Operator {
    /// Blocks until the command is in force and on disk.
    pub fn command(&self, command: Command) -> Result<Applied, Error> {
        let (order, start) = (command.order(), Instant::now());
        let sage_overlay::Applied { controls, cleared, moved, .. } =
            self.0.request(Request::Command(Box::new(command)))?;
        while self.0.ask(|server, _| server.is_saving_order()).ok_or(Error::Stopped)? {
            if start.elapsed() > SAVE_TIMEOUT {
                return Err(Error::Unsaved("the host cannot write to its disk".into()));
            }
            std::thread::sleep(SAVE_POLL);
        }
        if order == Order::Reset {
            tracing::info!("the operator has cleared {cleared} ballots");
        }
        Ok(Applied { cleared, moved, controls })
    }
}
