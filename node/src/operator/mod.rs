//! Gives the operator's commands to the host, and waits until they are saved. The desk and [`crate::Node`] both use it.

pub(crate) mod export;
pub(crate) mod order_keys;

use std::collections::BTreeMap;

use sage_overlay::{Command, Controls, Order, OrderError, Server};

use crate::Error;
use crate::driver::Handle;
use crate::driver::inbox::{Answer, Request};

/// What a [`Command`] has changed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Applied {
    /// How many ballots a reset has voided.
    pub cleared: usize,
    /// How many votes a move has moved.
    pub moved: usize,
    /// How many votes an undo or a resumed session has brought back.
    pub restored: usize,
    /// The new controls of each app that the command has set them for.
    pub(crate) controls: BTreeMap<String, Controls>,
}

#[derive(Clone)]
pub(crate) struct Operator(pub Handle<Server>);

impl Operator {
    /// Blocks until the command is in force and on disk.
    pub fn command(&self, command: Command) -> Result<Applied, Error> {
        let order = command.order();
        let (applied, answers) = self.0.request(Request::Command(Box::new(command)))?;
        if !matches!(answers.recv().map_err(|_| Error::Stopped)?, Answer::Saved(true)) {
            return Err(Error::Unsaved("the active host cannot write to its disk, or has failed".into()));
        }
        let sage_overlay::Applied { controls, cleared, moved, restored, .. } = applied;
        let ballots = |count: usize| format!("{count} ballot{}", if count == 1 { "" } else { "s" });
        match order {
            Order::Reset => tracing::info!("the operator has cleared {}", ballots(cleared)),
            Order::Afresh => tracing::info!("the operator has begun a new session, and archived {}", ballots(cleared)),
            Order::Undo | Order::Resume => tracing::info!("the operator has brought back {}", ballots(restored)),
            _ => {}
        }
        Ok(Applied { cleared, moved, restored, controls })
    }

    /// Sets or claims a game, and blocks until the active host has answered. Gives none if another runner has the game.
    pub fn update_game(&self, command: Command) -> Result<Option<sage_overlay::Applied>, Error> {
        match self.0.decide(Request::Command(Box::new(command)))?.0 {
            Err(OrderError::NotRunner) => Ok(None),
            result => result.map(Some).map_err(Error::of_order),
        }
    }
}
