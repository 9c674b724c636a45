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
mod user_view;
mod wish;

pub use self::crowd::Crowd;
pub use self::observer::{Interest, Observer};
pub use self::source::Source;
use crate::identity::{NetworkKey, NodeId, ShowId};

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
    /// The show that the app must be in; or else the only one that has it.
    pub show: Option<ShowId>,
}

impl ClientConfig {
    /// A client that takes any server and the only app.
    pub fn new(id: NodeId, seed: u64) -> Self {
        Self { id, seed, key: None, app: None, show: None }
    }
}

/// How a [`Source`] starts.
#[derive(Clone)]
#[non_exhaustive]
pub struct SourceConfig {
    /// How the source finds its app.
    pub client: ClientConfig,
    /// The source's secret name for itself.
    pub id: String,
    /// The group that the source wants.
    pub group: Option<String>,
    /// The app's join code.
    pub code: Option<String>,
    /// Whether the source asks for its group's results, as a phone does.
    pub results: bool,
}

impl SourceConfig {
    /// A source that takes the group that it is given.
    pub fn new(client: ClientConfig, id: String) -> Self {
        Self { client, id, group: None, code: None, results: false }
    }
}
