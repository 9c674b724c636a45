//! Reads frames or a status from anywhere on the network.

use std::sync::{Arc, mpsc};

use sage_overlay::{Interest, Observer, Output, Status};

use crate::driver::{Driver, client_network};
use crate::system::clock;
use crate::{Error, Frames, Options};

/// The frames of `app`, or of the only app that is running. They pause while its host is away, and
/// end if no app was named and there are several.
pub fn watch(options: &Options, app: Option<&str>) -> Result<Frames, Error> {
    let (config, stack) = client_network(options, app)?;
    let (feed, mut frames) = Frames::channel();
    let driver = Driver::start(Observer::new(clock::now(), config, Interest::Frames), stack, move |output| {
        if let Output::Seen(frame) = output {
            feed.send(frame);
        }
    })?;
    frames.watcher = Some(Arc::new(driver));
    Ok(frames)
}

/// The view of the first server that answers, within 3 s.
pub fn status(options: &Options) -> Result<Status, Error> {
    let (config, stack) = client_network(options, None)?;
    let (answer, answered) = mpsc::channel();
    let driver = Driver::start(Observer::new(clock::now(), config, Interest::Status), stack, move |output| {
        if let Output::Status(status) = output {
            let _ = answer.send(*status);
        }
    })?;
    driver.wait()?;
    answered.try_recv().map_err(|_| Error::Network("no node answered".into()))
}
