//! Sets up the network of a client, which is a source or an observer.

use sage_overlay::{ClientConfig, Identity};

use super::NetworkStack;
use crate::driver::discovery::Discovery;
use crate::driver::inbox::Inbox;
use crate::driver::p2p::Network;
use crate::{Error, Options};

/// The configuration and the network of a client of `app`.
pub(crate) fn client_network(options: &Options, app: Option<&str>) -> Result<(ClientConfig, NetworkStack), Error> {
    if !options.mdns && options.peers.is_empty() {
        return Err(Error::Usage("with --no-mdns and no --peer, there is no way to find a node".into()));
    }
    let (identity, inbox) = (Identity::from_secret(rand::random()), Inbox::default());
    let mut config = ClientConfig::new(identity.id(), rand::random());
    (config.key, config.app) = (options.network_key(), app.map(Into::into));
    config.show = options.show;
    let discovery = Discovery::start(options, identity.id(), None, &inbox)?;
    Ok((
        config,
        NetworkStack { network: Network::for_client(&identity, inbox.clone()), discovery, inbox, quiet: options.quiet },
    ))
}
