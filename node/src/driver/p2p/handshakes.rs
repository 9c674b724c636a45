//! Handshakes, which tell servers from clients: sources and observers.
//!
//! Clients never gossip, so they need one stream only. After Noise they name the link's protocol where a server
//! names yamux, and the secure connection is the link. It then needs no muxer and no place in the swarm, which
//! together cost more than all the rest of a source.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use libp2p::core::muxing::StreamMuxerBox;
use libp2p::core::upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade};
use libp2p::{PeerId, noise, yamux};
use multistream_select::{Negotiated, Version, dialer_select_proto, listener_select_proto};
use parking_lot::Mutex;
use sage_overlay::{Identity, LinkId, NodeId};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};
use tokio_util::task::TaskTracker;

use super::link::{self, CloseGuard};
use crate::driver::inbox::{Event, Inbox};
use crate::system::runtime::{self, Task};

const NOISE: &str = "/noise";
const YAMUX: &str = "/yamux/1.0.0";
const TIMEOUT: Duration = Duration::from_secs(10);

type Secure = noise::Output<Negotiated<Compat<tokio::net::TcpStream>>>;

/// Makes connections secure. It keeps clients' connections, and gives those between servers to the swarm.
#[derive(Clone)]
pub(super) struct Handshakes {
    noise: noise::Config,
    inbox: Inbox,
    /// A client's dials that are under way.
    dials: Arc<Mutex<HashMap<LinkId, AbortHandle>>>,
    /// The tasks that carry clients' links.
    pub links: TaskTracker,
}

impl Handshakes {
    pub fn new(identity: &Identity, inbox: Inbox) -> Self {
        let noise = noise::Config::new(&identity.keypair()).expect("an Ed25519 key can sign");
        Self { noise, inbox, dials: Arc::default(), links: TaskTracker::new() }
    }

    /// Secures an inbound connection. To the swarm, a client's connection is one that has failed.
    pub async fn accept(self, stream: tokio::net::TcpStream, from: SocketAddr) -> io::Result<(PeerId, StreamMuxerBox)> {
        Task::new(runtime::handshakes().spawn(self.accept_stream(stream.into_std()?, from))).await?
    }

    async fn accept_stream(
        self,
        stream: std::net::TcpStream,
        from: SocketAddr,
    ) -> io::Result<(PeerId, StreamMuxerBox)> {
        // A socket is watched for life by the runtime that it is made in.
        let stream = {
            let _context = runtime::sources().enter();
            tokio::net::TcpStream::from_std(stream)?
        };
        let handshake = async {
            let (_, stream) = listener_select_proto(stream.compat(), [NOISE]).await?;
            let (peer, stream) = self.noise.clone().upgrade_inbound(stream, NOISE).await.map_err(io::Error::other)?;
            io::Result::Ok((peer, listener_select_proto(stream, [YAMUX, link::PROTOCOL]).await?))
        };
        let (peer, (protocol, stream)) = timeout(TIMEOUT, handshake).await??;
        if protocol == YAMUX {
            return Ok((peer, StreamMuxerBox::new(muxer().upgrade_inbound(stream, YAMUX).await?)));
        }
        if let Some(node) = sage_overlay::from_peer_id(&peer) {
            let guard = CloseGuard { inbox: self.inbox.clone(), link: self.inbox.next_link(), foreign: false };
            self.run_link(stream, node, from, guard);
        }
        Err(io::Error::other("it is a client"))
    }

    /// Dials from one server to another.
    pub async fn dial(self, address: SocketAddr) -> io::Result<(PeerId, StreamMuxerBox)> {
        let handshake = async {
            let (peer, stream) = self.secure(address, None).await?;
            let (_, stream) = dialer_select_proto(stream, [YAMUX], Version::V1).await?;
            Ok((peer, StreamMuxerBox::new(muxer().upgrade_outbound(stream, YAMUX).await?)))
        };
        timeout(TIMEOUT, handshake).await?
    }

    /// Dials from a client to the first of `addresses` that answers, as the node `wanted` if that is given.
    pub fn dial_as_client(&self, link: LinkId, wanted: Option<NodeId>, addresses: Vec<SocketAddr>) {
        let own = self.clone();
        let carrier = self.clone();
        let mut guard = CloseGuard { inbox: self.inbox.clone(), link, foreign: false };
        let attempt = move |address| {
            let found = own.clone().secure(address, Some(link)).map(move |secured| {
                let (peer, stream) = secured?;
                let node = sage_overlay::from_peer_id(&peer);
                if wanted.is_none_or(|wanted| node == Some(wanted)) {
                    Ok((node, address, stream))
                } else {
                    Err(io::Error::other("another node is there"))
                }
            });
            timeout(TIMEOUT, found).map(|result| result?).boxed()
        };
        let task = async move {
            let first =
                (!addresses.is_empty()).then(|| futures::future::select_ok(addresses.into_iter().map(attempt)))?;
            let ((node, address, stream), _) =
                first.await.inspect_err(|error| tracing::debug!("a dial failed: {error}")).ok()?;
            let agreed = timeout(TIMEOUT, dialer_select_proto(stream, [link::PROTOCOL], Version::V1)).await.ok()?;
            guard.foreign = node.is_none() || matches!(agreed, Err(multistream_select::NegotiationError::Failed));
            carrier.run_link(agreed.ok()?.1, node?, address, guard);
            Some(())
        };
        let mut dials = self.dials.lock();
        // Finished dials are swept out before the table would grow.
        if dials.len() == dials.capacity() {
            dials.retain(|_, dial| !dial.is_finished());
        }
        dials.insert(link, self.links.spawn_on(task, runtime::handshakes().handle()).abort_handle());
    }

    /// Ends a client's dial, if it is still under way.
    pub fn abandon(&self, link: LinkId) {
        self.dials.lock().remove(&link).into_iter().for_each(|dial| dial.abort());
    }

    fn run_link(&self, stream: Negotiated<Secure>, node: NodeId, address: SocketAddr, guard: CloseGuard) {
        let task = async move {
            link::run(stream, guard.link, node, address, &guard.inbox).await;
            drop(guard);
        };
        self.links.spawn_on(task, runtime::sources().handle());
    }

    /// Connects and runs Noise. A client gives its `link`, and is told as soon as the address has answered.
    async fn secure(self, address: SocketAddr, link: Option<LinkId>) -> io::Result<(PeerId, Secure)> {
        let executor = if link.is_some() { runtime::sources() } else { runtime::runtime() };
        let stream = Task::new(executor.spawn(tokio::net::TcpStream::connect(address))).await??;
        stream.set_nodelay(true)?;
        link.into_iter().for_each(|link| self.inbox.post(Event::Reached(link)));
        let (_, stream) = dialer_select_proto(stream.compat(), [NOISE], Version::V1).await?;
        self.noise.upgrade_outbound(stream, NOISE).await.map_err(io::Error::other)
    }
}

fn muxer() -> yamux::Config {
    let mut muxer = yamux::Config::default();
    // The link and gossip each way, with room to spare. Each stream may buffer 256 kB.
    muxer.set_max_num_streams(8);
    muxer
}
