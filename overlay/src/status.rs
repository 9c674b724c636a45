//! One node's view of the network, as `/status` and `sage-node status` show it.

use std::net::SocketAddr;

use sage_qos::Class;
use serde::{Deserialize, Serialize};

use crate::NodeId;

/// What a node is doing, and what it knows of the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// This node.
    pub id: NodeId,
    /// Its class.
    pub class: Class,
    /// The most tasks that it will hold.
    pub capacity: u32,
    /// Source links to it.
    pub clients: u32,
    /// Every task that it knows.
    pub tasks: Vec<TaskStatus>,
    /// Every server that it knows, itself included.
    pub nodes: Vec<NodeStatus>,
    /// Every app that it knows.
    pub apps: Vec<AppStatus>,
    /// How full its tables are.
    pub tables: Vec<TableStatus>,
}

/// One of a server's tables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TableStatus {
    /// What it holds.
    pub name: String,
    /// How many.
    pub used: usize,
    /// The most that it will.
    pub limit: usize,
}

/// Aggregating one group of one app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskStatus {
    /// The app's name.
    pub app: String,
    /// The group's name.
    pub group: String,
    /// The copies that its reliability weight asks for.
    pub needed: u32,
    /// The servers that selected it; not a host that only fills in.
    pub holders: Vec<NodeId>,
    /// The sources whose values this node folds for it.
    pub aggregating: u32,
    /// Who folds its cells and whom they report to, parents before their children.
    pub tree: Vec<SeatStatus>,
}

/// One server in a task's tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SeatStatus {
    /// The server.
    pub id: NodeId,
    /// Whom it reports to; the host if nobody.
    pub parent: Option<NodeId>,
    /// Which copy of the task it works on, from 1.
    pub copy: u32,
    /// How many of the 64 cells it folds.
    pub cells: u32,
    /// The sources in those cells, as it last said.
    pub aggregating: u32,
}

/// One server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeStatus {
    /// Its id.
    pub id: NodeId,
    /// Its class.
    pub class: Class,
    /// The most tasks that it will hold.
    pub capacity: u32,
    /// The tasks that it holds.
    pub held: u32,
    /// The worth of those tasks in its own view.
    pub score: i64,
    /// Source links to it.
    pub clients: u32,
    /// Its M, which should be the same everywhere.
    pub replication_limit: u32,
    /// Its addresses for nodes.
    pub listen: Vec<SocketAddr>,
    /// Its addresses for browsers and programs.
    pub http: Vec<SocketAddr>,
    /// The longest period that it asks for, while it is overloaded.
    pub longest_period_ms: Option<u32>,
}

/// One app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AppStatus {
    /// Its name.
    pub name: String,
    /// The node that runs it.
    pub host: NodeId,
    /// The host's run.
    pub epoch: u64,
    /// The time between frames.
    pub period_ms: u32,
    /// The period that this node asks of its sources.
    pub period_in_force_ms: u32,
    /// The time that each level of the tree is given.
    pub hop_budget_ms: Option<u32>,
    /// The time that its scripts are given, to fold and to decide.
    pub script_budget_ms: u32,
    /// Whether this node hears the host.
    pub live: bool,
}
