//! Why something could not start, or could not go on.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use sage_overlay::{OrderError, Refusal};

/// Why something could not start, or could not go on. The text names the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option or argument makes no sense.
    #[error("{0}")]
    Usage(String),
    /// An address cannot be listened on.
    #[error(
        "cannot listen on {address}: {cause}\n  give another address with {flag}, or leave it out to take a free port"
    )]
    #[non_exhaustive]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// The command-line flag that sets the address. It is no part of the stable API.
        #[doc(hidden)]
        flag: &'static str,
        /// What the system said.
        cause: io::Error,
    },
    /// Another node has the state folder.
    #[error("{} is in use by another node on this machine\n  stop that one, or give this one its own --state-dir", .0.display())]
    Locked(PathBuf),
    /// A file cannot be read or written. It is left as it was.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with the file.
        cause: io::Error,
    },
    /// An action or its value was refused. Nothing has changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A command is in force, but could not be written to the state folder.
    #[error("that is done, but a restart would undo it: {0}")]
    Unsaved(String),
    /// The network cannot give what was asked for.
    #[error("{0}")]
    Network(String),
    /// The node has stopped, or the player has left.
    #[error("the node or player has stopped")]
    Stopped,
    /// The system has no thread or socket to spare.
    #[error("the system refused a thread or a socket: {0}")]
    System(io::Error),
}

impl Error {
    pub(crate) fn of_order(error: OrderError) -> Self {
        match error {
            OrderError::NoHost(cause) => Self::Network(cause),
            refusal => Self::Usage(refusal.to_string()),
        }
    }

    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }
}
