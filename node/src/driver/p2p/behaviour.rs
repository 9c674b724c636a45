//! Makes each connection between servers one link, on a stream that the dialler opens.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::BoxFuture;
use libp2p::core::transport::PortUse;
use libp2p::core::upgrade::ReadyUpgrade;
use libp2p::core::{Endpoint, Multiaddr};
use libp2p::swarm::handler::{ConnectionEvent, DialUpgradeError, FullyNegotiatedInbound, FullyNegotiatedOutbound};
use libp2p::swarm::{
    CloseConnection, ConnectionDenied, ConnectionHandler, ConnectionHandlerEvent, ConnectionId, FromSwarm,
    NetworkBehaviour, StreamUpgradeError, SubstreamProtocol, ToSwarm,
};
use libp2p::{PeerId, Stream, StreamProtocol};
use sage_overlay::LinkId;

use super::link::{self, CloseGuard};
use crate::driver::inbox::{Event, Inbox};
use crate::network::addresses::socket_address;

/// How long a connection may take to open its stream.
const STREAM_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Links {
    inbox: Inbox,
    pub dialling: HashMap<ConnectionId, LinkId>,
    finished: VecDeque<(PeerId, ConnectionId)>,
}

impl Links {
    pub fn new(inbox: Inbox) -> Self {
        Self { inbox, dialling: HashMap::new(), finished: VecDeque::new() }
    }

    fn handler(
        &self,
        link: LinkId,
        peer: PeerId,
        address: &Multiaddr,
        dialled: bool,
    ) -> Result<Handler, ConnectionDenied> {
        let mut guard = CloseGuard { inbox: self.inbox.clone(), link, foreign: true };
        let not_sage = || ConnectionDenied::new(io::Error::other("not a Sage node"));
        let (node, address) = sage_overlay::from_peer_id(&peer).zip(socket_address(address)).ok_or_else(not_sage)?;
        guard.foreign = false;
        let (opened, stream) = oneshot::channel();
        let task = async move {
            match Box::pin(tokio::time::timeout(STREAM_TIMEOUT, stream)).await {
                Ok(Ok(Ok(stream))) => link::run(stream, link, node, address, &guard.inbox).await,
                Ok(Ok(Err(StreamUpgradeError::NegotiationFailed))) => guard.foreign = true,
                _ => {}
            }
            drop(guard);
        };
        Ok(Handler { must_open: dialled, opened: Some(opened), task: Some(task.boxed()) })
    }
}

impl NetworkBehaviour for Links {
    type ConnectionHandler = Handler;
    type ToSwarm = Infallible;

    fn handle_established_inbound_connection(
        &mut self,
        _: ConnectionId,
        peer: PeerId,
        _: &Multiaddr,
        address: &Multiaddr,
    ) -> Result<Handler, ConnectionDenied> {
        self.handler(self.inbox.next_link(), peer, address, false)
    }

    fn handle_established_outbound_connection(
        &mut self,
        connection: ConnectionId,
        peer: PeerId,
        address: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<Handler, ConnectionDenied> {
        let unasked = || ConnectionDenied::new(io::Error::other("only the protocol makes connections"));
        let link = self.dialling.remove(&connection).ok_or_else(unasked)?;
        self.handler(link, peer, address, true)
    }

    fn on_swarm_event(&mut self, event: FromSwarm<'_>) {
        if let FromSwarm::DialFailure(failure) = event
            && let Some(link) = self.dialling.remove(&failure.connection_id)
        {
            tracing::debug!("a dial failed: {}", failure.error);
            self.inbox.post(Event::Closed(link));
        }
    }

    fn on_connection_handler_event(&mut self, peer: PeerId, connection: ConnectionId, (): ()) {
        self.finished.push_back((peer, connection));
    }

    fn poll(&mut self, _: &mut Context<'_>) -> Poll<ToSwarm<Infallible, Infallible>> {
        let Some((peer_id, connection)) = self.finished.pop_front() else { return Poll::Pending };
        Poll::Ready(ToSwarm::CloseConnection { peer_id, connection: CloseConnection::One(connection) })
    }
}

/// Runs a link inside its connection's task, so that a message does not pass through the swarm.
pub(super) struct Handler {
    must_open: bool,
    opened: Option<oneshot::Sender<Result<Stream, StreamUpgradeError<Infallible>>>>,
    task: Option<BoxFuture<'static, ()>>,
}

type Upgrade = ReadyUpgrade<StreamProtocol>;

impl ConnectionHandler for Handler {
    type FromBehaviour = Infallible;
    /// The handler's one message says that the link has ended.
    type ToBehaviour = ();
    type InboundProtocol = Upgrade;
    type OutboundProtocol = Upgrade;
    type InboundOpenInfo = ();
    type OutboundOpenInfo = ();

    fn listen_protocol(&self) -> SubstreamProtocol<Upgrade> {
        SubstreamProtocol::new(ReadyUpgrade::new(StreamProtocol::new(link::PROTOCOL)), ())
    }

    fn connection_keep_alive(&self) -> bool {
        self.task.is_some()
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<ConnectionHandlerEvent<Upgrade, (), ()>> {
        if std::mem::take(&mut self.must_open) {
            return Poll::Ready(ConnectionHandlerEvent::OutboundSubstreamRequest { protocol: self.listen_protocol() });
        }
        match self.task.take_if(|task| task.poll_unpin(cx).is_ready()) {
            Some(_) => Poll::Ready(ConnectionHandlerEvent::NotifyBehaviour(())),
            None => Poll::Pending,
        }
    }

    /// What arrived just before the connection closed, a goodbye above all, is still read.
    fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        let _ = self.task.take().map(|mut task| task.poll_unpin(cx));
        Poll::Ready(None)
    }

    fn on_behaviour_event(&mut self, event: Infallible) {
        match event {}
    }

    fn on_connection_event(&mut self, event: ConnectionEvent<'_, Upgrade, Upgrade>) {
        let stream = match event {
            ConnectionEvent::FullyNegotiatedInbound(FullyNegotiatedInbound { protocol, .. })
            | ConnectionEvent::FullyNegotiatedOutbound(FullyNegotiatedOutbound { protocol, .. }) => Ok(protocol),
            ConnectionEvent::DialUpgradeError(DialUpgradeError { error, .. }) => Err(error),
            _ => return,
        };
        if let Some(opened) = self.opened.take() {
            let _ = opened.send(stream);
        }
    }
}
