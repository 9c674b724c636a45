//! Links and gossip between nodes, over libp2p: TCP, Noise and yamux.

mod link;
mod links;
mod tcp;

use std::net::SocketAddr;
use std::time::Duration;

use futures::StreamExt;
use libp2p::core::upgrade::Version;
use libp2p::swarm::behaviour::toggle::Toggle;
use libp2p::swarm::dial_opts::{DialOpts, PeerCondition};
use libp2p::swarm::{NetworkBehaviour, SwarmEvent};
use libp2p::{Swarm, Transport, connection_limits, gossipsub, noise, yamux};
use sage_overlay::{Identity, LinkId, NetworkKey, NodeId, limits};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use self::links::Links;
use self::tcp::Tcp;
pub(crate) use self::tcp::{multiaddr, socket_address};
use crate::driver::{Event, Inbox};
use crate::runtime::{self, Task};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Connections that have yet to finish their handshake. A full room may come at once.
const HANDSHAKES: u32 = 8192;
const CONNECTIONS: u32 = 65_536;
/// Dials and rumours that wait for the swarm.
const COMMANDS: usize = 16_384;

/// The running swarm.
pub(crate) struct Network {
    commands: mpsc::Sender<Command>,
    inbox: Inbox,
    task: Task,
}

enum Command {
    Dial(LinkId, Option<NodeId>, Vec<SocketAddr>),
    Gossip(Vec<u8>),
}

#[derive(NetworkBehaviour)]
struct Behaviour {
    limits: connection_limits::Behaviour,
    links: Links,
    gossip: Toggle<gossipsub::Behaviour>,
}

impl Network {
    /// For a server: it listens and gossips.
    pub fn serve(identity: &Identity, listener: TcpListener, key: Option<&NetworkKey>, inbox: Inbox) -> Self {
        // Networks with different keys do not even relay each other's gossip.
        let topic = gossipsub::IdentTopic::new(format!("sage/{:x}", key.map_or(0, NetworkKey::label)));
        Self::start(identity, Some((listener, topic)), inbox)
    }

    /// For a source or an observer: it only dials.
    pub fn visit(identity: &Identity, inbox: Inbox) -> Self {
        Self::start(identity, None, inbox)
    }

    pub fn dial(&self, link: LinkId, node: Option<NodeId>, addresses: Vec<SocketAddr>) {
        if self.commands.try_send(Command::Dial(link, node, addresses)).is_err() {
            self.inbox.post(Event::Closed(link));
        }
    }

    /// Gossip may be lost: all of it is repeated.
    pub fn gossip(&self, bytes: Vec<u8>) {
        let _ = self.commands.try_send(Command::Gossip(bytes));
    }

    /// Waits a moment for closed links to deliver their last messages.
    pub fn close(self) {
        drop(self.commands);
        let _ = futures::executor::block_on(self.task);
    }

    fn start(identity: &Identity, serving: Option<(TcpListener, gossipsub::IdentTopic)>, inbox: Inbox) -> Self {
        let _context = runtime::runtime().enter();
        let (keypair, (listener, topic)) = (identity.keypair(), serving.unzip());
        let mut muxer = yamux::Config::default();
        // The link and gossip each way, with room to spare. Each stream may buffer 256 kB.
        muxer.set_max_num_streams(8);
        let transport = Tcp::new(listener)
            .upgrade(Version::V1)
            .authenticate(noise::Config::new(&keypair).expect("an Ed25519 key can sign"))
            .multiplex(muxer)
            .timeout(HANDSHAKE_TIMEOUT)
            .boxed();
        let limits = connection_limits::ConnectionLimits::default()
            .with_max_pending_incoming(Some(HANDSHAKES))
            .with_max_established_incoming(Some(CONNECTIONS));
        let behaviour = Behaviour {
            limits: connection_limits::Behaviour::new(limits),
            links: Links::new(inbox.clone()),
            gossip: topic.as_ref().map(|topic| gossip(identity, topic)).into(),
        };
        let config = libp2p::swarm::Config::with_tokio_executor();
        let swarm = Swarm::new(transport, behaviour, identity.id().peer_id(), config);
        let (commands, receiver) = mpsc::channel(COMMANDS);
        Self { commands, task: runtime::spawn(run(swarm, topic, receiver, inbox.clone())), inbox }
    }
}

fn gossip(identity: &Identity, topic: &gossipsub::IdentTopic) -> gossipsub::Behaviour {
    let config = gossipsub::ConfigBuilder::default()
        // Every copy of a beacon costs airtime, so the mesh is smaller than on the internet.
        .mesh_n_low(3)
        .mesh_n(4)
        .mesh_n_high(8)
        .mesh_outbound_min(1)
        .gossip_lazy(2)
        .heartbeat_initial_delay(Duration::from_millis(100))
        .prune_backoff(Duration::from_secs(5))
        .duplicate_cache_time(Duration::from_secs(15))
        .connection_handler_queue_len(512)
        .max_transmit_size(limits::MESSAGE_BYTES)
        .build()
        .expect("the sizes of the mesh are in order");
    let signed = gossipsub::MessageAuthenticity::Signed(identity.keypair());
    let mut gossip = gossipsub::Behaviour::new(signed, config).expect("messages are signed, as validation needs");
    gossip.subscribe(topic).expect("no filter is set");
    gossip
}

async fn run(
    mut swarm: Swarm<Behaviour>,
    topic: Option<gossipsub::IdentTopic>,
    mut commands: mpsc::Receiver<Command>,
    inbox: Inbox,
) {
    loop {
        tokio::select! {
            biased;
            command = commands.recv() => match command {
                Some(Command::Dial(link, node, addresses)) => dial(&mut swarm, link, node, &addresses),
                Some(Command::Gossip(bytes)) => {
                    if let Some((gossip, topic)) = swarm.behaviour_mut().gossip.as_mut().zip(topic.as_ref()) {
                        // It fails while the node is alone. A first link brings all that was missed.
                        let _ = gossip.publish(topic.hash(), bytes);
                    }
                }
                None => break,
            },
            event = swarm.select_next_some() => {
                if let SwarmEvent::Behaviour(BehaviourEvent::Gossip(gossipsub::Event::Message { message, .. })) = event
                    && let Some(author) = message.source.as_ref().and_then(NodeId::from_peer_id)
                    && !inbox.is_full()
                {
                    inbox.post(Event::Gossip(author, message.data));
                }
            }
        }
    }
    let drained = async {
        while swarm.network_info().num_peers() > 0 {
            swarm.select_next_some().await;
        }
    };
    let _ = tokio::time::timeout(link::LINGER, drained).await;
}

fn dial(swarm: &mut Swarm<Behaviour>, link: LinkId, node: Option<NodeId>, addresses: &[SocketAddr]) {
    let mut addresses = addresses.iter().copied().map(multiaddr);
    let options = match node {
        // An older connection may be dead without anyone knowing yet.
        Some(node) => {
            DialOpts::peer_id(node.peer_id()).condition(PeerCondition::Always).addresses(addresses.collect()).build()
        }
        None => DialOpts::unknown_peer_id().address(addresses.next().unwrap_or_else(libp2p::Multiaddr::empty)).build(),
    };
    swarm.behaviour_mut().links.expect(options.connection_id(), link);
    // A failure reaches `Links` as well.
    let _ = swarm.dial(options);
}
