//! Listening sockets.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, Type};
use tokio::net::TcpListener;

use crate::Error;
use crate::system::descriptors;
use crate::system::runtime::runtime;

/// One of the two ports of a node.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    flag: &'static str,
    pub default: u16,
}

impl Port {
    pub const NODES: Self = Self { flag: "--listen", default: 7400 };
    pub const HTTP: Self = Self { flag: "--http", default: 8400 };
    /// How many ports are tried from the default on, before the system is left to choose.
    const TRIES: u16 = 500;

    /// Listens on the address that was `asked` for, or else on the first free default.
    pub fn bind(self, asked: Option<SocketAddr>) -> Result<(TcpListener, SocketAddr), Error> {
        let anywhere = |port| SocketAddr::from((Ipv4Addr::UNSPECIFIED, port));
        let mut defaults = (self.default..self.default + Self::TRIES).map(anywhere).filter(|_| asked.is_none());
        // macOS would share a port with a program that has it on loopback alone, and give that the local calls.
        let is_free =
            |address: SocketAddr| !cfg!(target_os = "macos") || bind(crate::network::addresses::local(address)).is_ok();
        if let Some(bound) = defaults.find_map(|address| is_free(address).then(|| bind(address).ok())?) {
            return Ok(bound);
        }
        let address = asked.unwrap_or(anywhere(0));
        bind(address).map_err(|cause| Error::Listen { address, flag: self.flag, cause })
    }
}

fn bind(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    /// A whole room may connect in the same instant. The system lowers this to its own limit.
    const BACKLOG: i32 = 8192;
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // Lets a restarted node have its port back at once. On Windows it would let a second node share it.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    let _context = runtime().enter();
    let listener = TcpListener::from_std(socket.into())?;
    let bound = listener.local_addr()?;
    Ok((listener, bound))
}

/// The next connection. While descriptors are short, it waits in the system's queue.
pub(crate) async fn accept(listener: &TcpListener) -> (tokio::net::TcpStream, SocketAddr) {
    static REPORT: std::sync::Once = std::sync::Once::new();
    loop {
        while !descriptors::can_accept(&SockRef::from(listener)) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        match listener.accept().await {
            Ok((stream, address)) => {
                // It fails only on a connection that is already gone, which the first read finds out.
                let _ = stream.set_nodelay(true);
                return (stream, SocketAddr::new(address.ip().to_canonical(), address.port()));
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset) => {
            }
            Err(error) => {
                REPORT.call_once(|| {
                    tracing::warn!("cannot take more connections: {error}; raise `ulimit -n`, or start another node")
                });
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
