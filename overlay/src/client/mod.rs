//! The client: sources and observers, which use servers without being one. They never gossip, and they stop
//! browsing once they have a server.

mod connections;
mod crowd;
mod inputs;
mod observer;
mod parents;
mod rebalance;
#[cfg(test)]
mod scenario_tests;
mod source;

pub use self::crowd::Crowd;
pub use self::observer::{Interest, Observer};
pub use self::source::{Source, SourceConfig};
use crate::identity::{NetworkKey, NodeId};

/// What a [`Source`] and an [`Observer`] both need.
#[derive(Clone)]
#[non_exhaustive]
pub struct ClientConfig {
    /// The id of the client's transport. It need not last: a source is known by its secret id.
    pub id: NodeId,
    /// The seed of all the client's random choices.
    pub seed: u64,
    /// If given, the client uses only servers that hold this key.
    pub key: Option<NetworkKey>,
    /// The app that the client wants; or else the only one that is running.
    pub app: Option<String>,
}

impl ClientConfig {
    /// A client that takes any server and the only app.
    pub fn new(id: NodeId, seed: u64) -> Self {
        Self { id, seed, key: None, app: None }
    }
}
