//! Wires up a source or an observer.

use sage_overlay::{Identity, VisitorConfig};

use super::Wiring;
use crate::discovery::Discovery;
use crate::inbox::Inbox;
use crate::p2p::Network;
use crate::{Error, Options};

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
