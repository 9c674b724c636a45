//! Thousands of native sources in one process, for `sim crowd`.

use std::sync::mpsc;

use sage_overlay::{Crowd, Output, Reply, SlotInput};

use crate::driver::Driver;
use crate::driver::inbox::Event;
use crate::{Error, Options, driver};

/// Many native sources on one thread. Dropping it makes them all leave.
pub struct NativeCrowd {
    driver: Driver<Crowd>,
    replies: mpsc::Receiver<(usize, Result<Reply, String>)>,
}

impl NativeCrowd {
    /// Starts a crowd for `app`, which looks for servers at the peers of `options`.
    pub fn start(options: &Options, app: &str) -> Result<Self, Error> {
        let (config, stack) = driver::client_network(options, Some(app))?;
        let (sender, replies) = mpsc::channel();
        let driver = Driver::start(Crowd::new(config), stack, move |output| {
            if let Output::Slot(slot, reply) = output {
                let _ = sender.send((slot, *reply));
            }
        })?;
        Ok(Self { driver, replies })
    }

    /// Gives slots their inputs, and waits until the crowd has taken them. Returns what each slot has been told since the
    /// last call, or why it has failed.
    pub fn exchange(&self, inputs: Vec<(usize, SlotInput)>) -> Vec<(usize, Result<Reply, String>)> {
        let events = inputs.into_iter().map(|(slot, input)| Event::Slot(slot, Box::new(input)));
        self.driver.handle.inbox.write(|batch| batch.events.extend(events));
        // The call runs after the events above.
        self.driver.handle.ask(|_, _| ());
        self.replies.try_iter().collect()
    }
}
