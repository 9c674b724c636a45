//! Reads frames or a status from anywhere on the network.

use std::sync::{Arc, mpsc};

use sage_overlay::{Identity, Interest, Observer, Output, Status, VisitorConfig};

use crate::discovery::Discovery;
use crate::driver::{Driver, Inbox, Wiring, clock};
use crate::p2p::Network;
use crate::{Error, Frames, Options};

/// The frames of `app`, or of the only app that is running. They pause while its host is away, and
/// end if no app was named and there are several.
pub fn watch(options: &Options, app: Option<&str>) -> Result<Frames, Error> {
    let ((config, wiring), (feed, mut frames)) = (visit(options, app)?, Frames::channel());
    let driver = Driver::start(Observer::new(clock::now(), config, Interest::Frames), wiring, move |output| {
        if let Output::Seen(frame) = output {
            let _ = feed.send(frame);
        }
    })?;
    frames.watcher = Some(Arc::new(driver));
    Ok(frames)
}

/// The view of the first server that answers, within 3 s.
pub fn status(options: &Options) -> Result<Status, Error> {
    let ((config, wiring), (answer, answered)) = (visit(options, None)?, mpsc::channel());
    let driver = Driver::start(Observer::new(clock::now(), config, Interest::Status), wiring, move |output| {
        if let Output::Status(status) = output {
            let _ = answer.send(*status);
        }
    })?;
    driver.wait()?;
    answered.try_recv().map_err(|_| Error::Network("no node answered".into()))
}

/// The network for something that uses servers without being one.
pub(crate) fn visit(options: &Options, app: Option<&str>) -> Result<(VisitorConfig, Wiring), Error> {
    if !options.mdns && options.peers.is_empty() {
        return Err(Error::Usage("with --no-mdns and no --peer, there is no way to find a server".into()));
    }
    let (identity, inbox) = (Identity::from_secret(rand::random()), Inbox::default());
    let mut config = VisitorConfig::new(identity.id(), rand::random());
    (config.key, config.app) = (options.network_key(), app.map(Into::into));
    let discovery = Discovery::start(options, identity.id(), None, &inbox)?;
    Ok((config, Wiring { network: Network::visit(&identity, inbox.clone()), discovery, inbox, quiet: options.quiet }))
}
