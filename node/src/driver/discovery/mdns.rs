//! Finds servers on the LAN by multicast.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use libp2p::core::transport::ListenerId;
use libp2p::mdns;
use libp2p::swarm::{FromSwarm, NetworkBehaviour, NewListenAddr, ToSwarm};
use sage_overlay::NodeId;
use tokio::sync::watch;

use super::SearchConfig;
use crate::driver::inbox::{Event, Inbox};
use crate::network::addresses::{multiaddr, socket_address};

/// libp2p reports a node once, however long it goes on answering. The protocol forgets an address that it cannot reach
/// and is not told of again, so it is reminded at this interval.
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

/// Searches as configured, until the sender of `configs` is dropped.
///
/// libp2p's mDNS can neither change its interval nor stop: its tasks outlive it. So each configuration
/// gets a runtime of its own, and the tasks end with that.
pub(super) fn browse(me: NodeId, mut configs: watch::Receiver<SearchConfig>, inbox: &Inbox) {
    loop {
        let config = configs.borrow_and_update().clone();
        let until_changed = async {
            tokio::select! {
                failure = follow(me, &config, inbox) => failure,
                changed = configs.changed() => Ok(changed.is_ok()),
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        match runtime.and_then(|runtime| runtime.block_on(until_changed)) {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => {
                return tracing::warn!(
                    "cannot look for nodes by multicast: {error}; give --peer the address from the QR code"
                );
            }
        }
    }
}

/// Searches with one configuration, and returns only on failure.
async fn follow(me: NodeId, config: &SearchConfig, inbox: &Inbox) -> io::Result<bool> {
    let Some(query_interval) = config.interval else { return std::future::pending().await };
    // libp2p would go on without a word.
    let joined = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?
        .join_multicast_v4(&mdns::IPV4_MDNS_MULTICAST_ADDRESS, &Ipv4Addr::LOCALHOST);
    joined.or_else(|error| if error.kind() == io::ErrorKind::PermissionDenied { Err(error) } else { Ok(()) })?;
    let settings = mdns::Config { query_interval, ..Default::default() };
    let mut mdns = mdns::tokio::Behaviour::new(settings, sage_overlay::to_peer_id(me))?;
    // Before the first poll, or the first answers would name no address.
    for &address in config.listen.iter().filter(|address| !address.ip().is_loopback()) {
        let listening = NewListenAddr { listener_id: ListenerId::next(), addr: &multiaddr(address) };
        mdns.on_swarm_event(FromSwarm::NewListenAddr(listening));
    }
    let (mut known, mut reminders) = (BTreeSet::new(), tokio::time::interval(REMINDER_INTERVAL));
    let hint = |(peer, address)| socket_address(&address).zip(sage_overlay::from_peer_id(&peer));
    loop {
        let found = tokio::select! {
            event = poll_fn(|cx| mdns.poll(cx)) => match event {
                ToSwarm::GenerateEvent(mdns::Event::Discovered(new)) => new.into_iter().filter_map(hint).collect(),
                ToSwarm::GenerateEvent(mdns::Event::Expired(gone)) => {
                    gone.into_iter().filter_map(hint).for_each(|gone| _ = known.remove(&gone));
                    continue;
                }
                _ => continue,
            },
            _ = reminders.tick() => known.clone(),
        };
        for (address, node) in found {
            known.insert((address, node));
            inbox.post(Event::Found(address, Some(node)));
        }
    }
}
