//! Finds the nodes that the user named.

use std::net::SocketAddr;
use std::time::Duration;

use hyper::Method;
use sage_overlay::Status;

use crate::Peer;
use crate::driver::inbox::{Event, Inbox};

const RETRY: Duration = Duration::from_secs(1);

/// Keeps telling the machine where `peer` is. A name is looked up each time, since it may move.
pub(super) async fn resolve(peer: Peer, inbox: Inbox) {
    let mut reported = false;
    loop {
        match peer.look_up().await {
            Ok(addresses) => {
                for address in addresses.into_iter().take(4) {
                    let address = if peer.is_link { listen_address(address).await } else { Some(address) };
                    address.into_iter().for_each(|address| inbox.post(Event::Found(address, None)));
                }
            }
            Err(error) if !std::mem::replace(&mut reported, true) => {
                tracing::warn!("cannot find --peer {peer}: {error}; still trying");
            }
            Err(_) => {}
        }
        tokio::time::sleep(if peer.is_link { 2 * RETRY } else { RETRY }).await;
    }
}

/// Where the node whose pages are at `http` listens for nodes.
async fn listen_address(http: SocketAddr) -> Option<SocketAddr> {
    let body = crate::network::http::request(http, Method::GET, "/status", None).await.ok()?;
    let status: Status = serde_json::from_str(&body).ok()?;
    Some(SocketAddr::new(http.ip(), status.nodes.iter().find(|node| node.id == status.id)?.listen.first()?.port()))
}
