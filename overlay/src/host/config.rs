//! What a host is started with.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::Algorithm;

use crate::app::App;
use crate::identity::{Credential, Identity, ShowId};
use crate::machine::LocalSetup;
use crate::show::Show;

/// Makes an algorithm for one action of one group.
pub type AlgorithmMaker = Arc<dyn Fn() -> Box<dyn Algorithm> + Send + Sync>;

/// An app for a server to host.
#[derive(Clone)]
#[non_exhaustive]
pub struct Hosting {
    /// The app, as this device's file has it.
    pub app: App,
    /// What earlier runs stored.
    pub show: Show,
    /// What the app's tickets are made from, if it asks for them.
    pub ticket_secret: [u8; 32],
    /// The host's own part of the app file.
    pub local: LocalSetup,
    /// The algorithms that the app's actions may name.
    pub algorithms: BTreeMap<String, AlgorithmMaker>,
    /// The app's frames come from a recording, through [`crate::Input::Replay`].
    pub replayed: bool,
}

impl Hosting {
    /// Hosts `app` with no ballots yet.
    pub fn new(app: App) -> Self {
        Self {
            app,
            show: Show::default(),
            ticket_secret: [0; 32],
            local: LocalSetup::default(),
            algorithms: BTreeMap::new(),
            replayed: false,
        }
    }
}

/// What all the apps of a host share.
pub(crate) struct HostConfig {
    pub identity: Identity,
    /// The key that lasts through restarts, and its word for `identity`.
    pub device: Identity,
    pub credential: Credential,
    /// The one show of a network that has a key.
    pub key_show: Option<ShowId>,
    /// The wall clock at the start, in milliseconds since 1970.
    pub incarnation: u64,
    /// A hash of the desk's token.
    pub token_hash: [u8; 32],
    /// Whether a plain server stands by for others' shows.
    pub carries: bool,
}
