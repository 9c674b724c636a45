//! Lets a crowd steer one thing together, over a network that builds itself.
//!
//! A [`Node`] serves the crowd and may host apps, a [`Player`] is one member of the crowd, and
//! [`watch`] reads an app's frames from any device. Each runs on threads of its own, so the caller
//! needs no async runtime.
//!
//! ```
//! use sage_node::{App, Node, Options, Player, Seat};
//!
//! # let folder = tempfile::tempdir()?;
//! let app = App::from_toml("name = 'lights'\n[[action]]\nname = 'level'\nrange = [0, 100]")?;
//! // `Options::default()` uses the LAN. These keep to this machine.
//! let mut options = Options::loopback();
//! # options.state_dir = Some(folder.path().into());
//! let host = Node::host(&options, [app])?;
//!
//! options.peers.push(host.listen_address().into());
//! let player = Player::join(&options, Seat::default())?;
//! player.set("level", 80.0)?;
//!
//! let lit = host.frames().find_map(|frame| frame.outcome("all", "level")?.value.as_f64());
//! assert_eq!(lit, Some(80.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod addresses;
mod app_file;
#[doc(hidden)]
pub mod cli;
mod crowd;
mod discovery;
mod driver;
mod error;
mod frames;
mod node;
mod observer;
mod options;
mod p2p;
mod player;
mod ports;
mod qr;
mod runtime;
mod speed;
mod state;
mod web;

pub use sage_aggregation::{Datum, Frame, GroupFrame, Outcome};
pub use sage_overlay::{App, FileError, Refusal, Reply, Status};
pub use sage_qos::Class;

pub use self::app_file::load;
#[doc(hidden)]
pub use self::app_file::read as read_file;
#[doc(hidden)]
pub use self::crowd::NativeCrowd;
pub use self::discovery::Peer;
pub use self::error::Error;
pub use self::frames::Frames;
pub use self::node::Node;
pub use self::observer::{status, watch};
pub use self::options::Options;
pub use self::player::{Player, Seat};
