//! Nodes that use servers without being one. They never gossip, and they stop browsing once they
//! have a server.

mod contacts;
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
use crate::{NetworkKey, NodeId};

/// What a [`Source`] and an [`Observer`] both need.
#[derive(Clone)]
#[non_exhaustive]
pub struct VisitorConfig {
    /// The id of its transport. It need not last: a source is known by its secret id.
    pub id: NodeId,
    /// For all its random choices.
    pub seed: u64,
    /// If given, it uses only servers that hold this key.
    pub key: Option<NetworkKey>,
    /// The app that it wants; or else the only one that is running.
    pub app: Option<String>,
}

impl VisitorConfig {
    /// A visitor that takes any server and the only app.
    pub fn new(id: NodeId, seed: u64) -> Self {
        Self { id, seed, key: None, app: None }
    }
}
