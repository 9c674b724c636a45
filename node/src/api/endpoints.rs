//! Follows a node's addresses, which change as its device moves between networks.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crate::Options;
use crate::driver::inbox::{Event, Inbox};
use crate::network::addresses::{self, Interface};
use crate::system::runtime::{self, Task};
use crate::web::Frontend;

/// The interval between checks of the device's addresses.
const ADDRESS_CHECK: Duration = Duration::from_secs(1);

/// Tells the machine and the user where the node can be reached, now and whenever that changes.
pub(crate) fn follow_addresses(
    listen: SocketAddr,
    http: SocketAddr,
    options: &Options,
    frontend: Arc<Frontend>,
    inbox: Inbox,
) -> Task {
    let options = options.clone();
    let mut known = None;
    let mut check = move || {
        let interfaces = options.interfaces();
        let [listen, http] = [listen, http].map(|bound| addresses::reachable(bound, options.advertise, &interfaces));
        let networks = Vec::from_iter(interfaces.iter().filter_map(Interface::network));
        let current = Some((listen.clone(), http.clone(), networks.clone()));
        if known != current {
            known = current;
            tracing::info!("listening on {} for nodes, and on http://{} for browsers", listen[0], http[0]);
            if http.len() > 1 {
                let others: Vec<String> = http[1..].iter().map(|address| address.ip().to_string()).collect();
                tracing::info!("this device is also at {}; --advertise IP picks another", others.join(", "));
            }
            frontend.set_addresses(&http);
            inbox.post(Event::Addresses { listen, http, networks });
        }
    };
    check();
    runtime::spawn(async move {
        loop {
            tokio::time::sleep(ADDRESS_CHECK).await;
            check();
        }
    })
}
