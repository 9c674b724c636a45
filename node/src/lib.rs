//! Lets a crowd steer one thing together, over a network that builds itself.
//!
//! A [`Node`] serves the crowd and may host apps, a [`Player`] is one member of the crowd, and
//! [`watch`] reads an app's frames from any device. Each runs on threads of its own, so the caller
//! needs no async runtime. An app comes from an [`AppBuilder`] or from a file by [`load`], and a
//! [`NodeBuilder`] registers an [`Algorithm`] or a [`PeriodAdapter`]. [`Node::command`] gives the desk's orders.
//!
//! Only the `sage-node` command needs the default feature `cli`.
//!
//! ```
//! use sage_node::{Action, AppBuilder, Node, Options, Player};
//!
//! // `Options::default()` uses the LAN. These keep to this machine.
//! let mut options = Options::loopback();
//! # let folder = tempfile::tempdir()?;
//! # options.state_dir = Some(folder.path().into());
//! let pong = AppBuilder::new("pong")
//!     .groups(["Racket 1", "Racket 2"])
//!     .action(Action::vote("move", ["left", "middle", "right"]).rest("middle"))
//!     .build()?;
//! let host = Node::host(&options, [pong])?;
//!
//! // On any device. It joins the smallest group.
//! options.peers.push(host.listen_address().into());
//! let player = Player::join(&options, "pong")?;
//! player.set("move", "left")?;
//!
//! for frame in host.frames() {
//!     if frame.groups["Racket 1"].actions["move"].value == "left".into() {
//!         break;
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Some of what is inside serves the command alone.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod api;
mod app;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod driver;
mod editing;
mod error;
mod inputs;
mod network;
mod operator;
mod outputs;
mod recording;
mod state;
mod system;
mod text;
mod web;

pub use sage_aggregation::{
    Algorithm, Datum, Frame, GameState, GameStateError, GroupFrame, Histogram, Leader, Named, Outcome, QuorumProgress,
    Tick,
};
pub use sage_overlay::{
    AirStatus, AppStatus, Command, Cue, ErrorCode, FileError, HostRole, HostingStatus, Joined, NodeId, NodeStatus,
    Order, PeriodAdapter, ProposalStatus, QosStatus, Refusal, Reply, SeatStatus, ShowId, ShowOffer, Standing, Status,
    TableStatus, TaskStatus, WaitingStatus,
};
pub use sage_qos::Class;

pub use self::api::builder::NodeBuilder;
pub use self::api::node::Node;
pub use self::api::observer::{status, watch};
pub use self::api::player::{Player, Seat};
pub use self::app::file::load;
pub use self::app::{Action, App, AppBuilder};
pub use self::driver::frames::Frames;
pub use self::error::Error;
pub use self::network::options::Options;
pub use self::network::peer::Peer;
pub use self::operator::Applied;
pub use self::recording::Recording;

/// What the simulator needs of this crate. It is no part of the stable API.
#[doc(hidden)]
pub mod unstable {
    pub use crate::api::crowd::NativeCrowd;
    pub use crate::app::file::read as read_file;
    pub use crate::network::channel::{QUIET_ROOM, measure as measure_channel};
    pub use crate::network::http::{HttpError, get as http_get};
    pub use crate::text::{csv, escape, printable};
    pub use crate::web::{PAGE_TIMEOUT, PAGE_WINDOW, controller_bytes};

    /// The part of `app` that its host publishes.
    pub fn published(app: crate::App) -> sage_overlay::App {
        app.published
    }
}
