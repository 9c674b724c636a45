//! TCP for the swarm.
//!
//! libp2p's own transport sets `SO_REUSEPORT`, so a second node would share a port without an error
//! and take some of its calls. It also dials from the listening port, which fails when two nodes dial
//! each other at once, and it needs netlink, which Android refuses.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, stream};
use libp2p::core::muxing::StreamMuxerBox;
use libp2p::core::transport::{DialOpts, ListenerId, TransportError, TransportEvent};
use libp2p::{Multiaddr, PeerId, Transport};
use tokio::net::TcpListener;

use super::handshakes::Handshakes;
use crate::network::addresses::{multiaddr, socket_address};
use crate::network::ports;

/// Takes the connections of one listener that is already bound.
pub(super) struct Tcp {
    id: ListenerId,
    handshakes: Handshakes,
    incoming: BoxStream<'static, (tokio::net::TcpStream, SocketAddr)>,
}

impl Tcp {
    pub fn new(listener: TcpListener, handshakes: Handshakes) -> Self {
        let incoming = stream::unfold(listener, async |listener| Some((ports::accept(&listener).await, listener)));
        Self { id: ListenerId::next(), handshakes, incoming: incoming.boxed() }
    }
}

impl Transport for Tcp {
    type Output = (PeerId, StreamMuxerBox);
    type Error = io::Error;
    type ListenerUpgrade = BoxFuture<'static, io::Result<Self::Output>>;
    type Dial = Self::ListenerUpgrade;

    fn listen_on(&mut self, _: ListenerId, address: Multiaddr) -> Result<(), TransportError<io::Error>> {
        Err(TransportError::MultiaddrNotSupported(address))
    }

    fn remove_listener(&mut self, _: ListenerId) -> bool {
        false
    }

    fn dial(&mut self, address: Multiaddr, _: DialOpts) -> Result<Self::Dial, TransportError<io::Error>> {
        let address = socket_address(&address).ok_or(TransportError::MultiaddrNotSupported(address))?;
        Ok(self.handshakes.clone().dial(address).boxed())
    }

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<TransportEvent<Self::ListenerUpgrade, io::Error>> {
        let Poll::Ready(Some((stream, from))) = self.incoming.poll_next_unpin(cx) else { return Poll::Pending };
        Poll::Ready(TransportEvent::Incoming {
            listener_id: self.id,
            local_addr: stream.local_addr().map_or(Multiaddr::empty(), multiaddr),
            send_back_addr: multiaddr(from),
            upgrade: self.handshakes.clone().accept(stream, from).boxed(),
        })
    }
}
