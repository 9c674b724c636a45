//! `sage-node doctor`: what would go wrong at this venue, and the cure.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use sage_overlay::{Identity, NodeId};

use super::print;
use crate::driver::discovery::Discovery;
use crate::driver::inbox::{Event, EventBatch, Inbox};
use crate::network::addresses::Interface;
use crate::network::channel;
use crate::network::ports::Port;
use crate::system::runtime::runtime;
use crate::{Options, Peer, Status};

const LISTEN: Duration = Duration::from_secs(3);
const CONNECT: Duration = Duration::from_secs(2);
/// The most addresses that are tried, each on a thread.
const MOST_TRIED: usize = 128;

enum Finding {
    Fine(String),
    /// Nothing is known to be wrong, but the operator should know this.
    Note(String),
    /// A cause, and its cure.
    Problem(String, String),
}

use Finding::{Fine, Note, Problem};

pub(super) fn doctor(options: &Options, people: u32) -> anyhow::Result<()> {
    let interfaces = options.interfaces();
    let mut problems = 0;
    let mut say = |subject: &str, finding: Finding| {
        problems += usize::from(matches!(finding, Problem(..)));
        print::line(&match finding {
            Fine(text) => format!("ok       {subject}: {text}"),
            Note(text) => format!("note     {subject}: {text}"),
            Problem(cause, cure) => format!("PROBLEM  {subject}: {cause}\n         {cure}"),
        })
    };
    say("network", network(&interfaces, people))?;
    say("port for nodes", port(Port::NODES, options.listen))?;
    say("port for phones", port(Port::HTTP, options.http))?;
    say("open files", open_files(people))?;
    say("neighbours", arp_table(people))?;
    for (subject, finding) in others(options, &interfaces, people)? {
        say(subject, finding)?;
    }
    anyhow::ensure!(problems == 0, "found {problems} {}", if problems == 1 { "problem" } else { "problems" });
    Ok(())
}

fn network(interfaces: &[Interface], people: u32) -> Finding {
    let Some(lan) = interfaces.first() else {
        let cure = "Join the venue's Wi-Fi, plug in a cable, or start a hotspot.";
        return Problem("this device is on no network".into(), cure.into());
    };
    let name = format!("{} on {}", lan.ip, lan.name);
    let room = (1_u64 << (32 - lan.prefix.min(32))).saturating_sub(2);
    if lan.prefix == 0 {
        Note(format!("this device is at {}; the system does not say how large that network is", lan.ip))
    } else if lan.ip.is_link_local() {
        let cure = "Check the cable, and turn on the router's DHCP server.";
        Problem(format!("{name} is self-assigned, so no router has answered"), cure.into())
    } else if room < people.into() {
        let prefix = 32 - (people + 32).next_power_of_two().ilog2();
        let cure = format!("Widen the router's subnet and its DHCP range to /{prefix}.");
        Problem(format!("the network of {name} has room for {room} devices, and {people} are expected"), cure)
    } else if interfaces.len() > 1 {
        Note(format!(
            "the QR code will have {name}; if phones are on another of this device's networks, give --advertise IP"
        ))
    } else {
        Fine(format!("{name}, with room for {room} devices if the router's DHCP range is as wide"))
    }
}

fn port(port: Port, asked: Option<SocketAddr>) -> Finding {
    match port.bind(asked) {
        Ok((_, bound)) if asked.is_some() || bound.port() == port.default => {
            Fine(format!("{} is free; a firewall must let TCP in there", bound.port()))
        }
        Ok((_, bound)) => {
            Note(format!("{} is taken, perhaps by a running node; another would use {}", port.default, bound.port()))
        }
        Err(error) => {
            let text = error.to_string();
            let (cause, cure) = text.split_once("\n  ").unwrap_or((&text, ""));
            Problem(cause.into(), cure.into())
        }
    }
}

fn open_files(people: u32) -> Finding {
    // A phone may have its page and its socket open at once.
    let needed = 2 * u64::from(people) + 100;
    match rlimit::increase_nofile_limit(1 << 20) {
        Ok(limit) if limit < needed => {
            let cure =
                format!("Raise the hard limit, as with `sudo prlimit --nofile={needed} --pid $$`, or add nodes.");
            Problem(format!("a node may have {limit}, and {people} people need {needed}"), cure)
        }
        Ok(limit) => Fine(format!("a node may have {limit}")),
        Err(error) => Note(format!("the limit cannot be read: {error}")),
    }
}

/// Checks the size of the ARP table. Linux forgets how to reach some phones once that is full.
fn arp_table(people: u32) -> Finding {
    let setting = std::fs::read_to_string("/proc/sys/net/ipv4/neigh/default/gc_thresh3");
    match setting.ok().and_then(|digits| digits.trim().parse::<u32>().ok()) {
        Some(limit) if limit < people + 50 => {
            let cure = format!("Run `sudo sysctl net.ipv4.neigh.default.gc_thresh3={}`.", 2 * people);
            Problem(format!("the system remembers {limit} devices, and {people} are expected"), cure)
        }
        Some(limit) => Fine(format!("the system remembers {limit} devices")),
        None => Note("this system does not say how many devices it remembers".into()),
    }
}

/// Hears nodes by multicast, and tries to reach them and all that they know. One without the other tells the
/// two faults apart.
fn others(options: &Options, interfaces: &[Interface], people: u32) -> anyhow::Result<Vec<(&'static str, Finding)>> {
    let is_far =
        |address: &SocketAddr| !address.ip().is_loopback() && interfaces.iter().all(|own| own.ip != address.ip());
    let found = discover(options)?;
    let mut addresses: BTreeSet<SocketAddr> = found.iter().map(|&(address, _)| address).collect();
    let peers = addresses.iter().copied().map(Peer::from).collect();
    let status = crate::status(&Options { peers, mdns: false, quiet: true, ..options.clone() }).ok();
    // A node names its likeliest address first, and is in order if that answers.
    for node in status.iter().flat_map(|status| &status.nodes) {
        addresses.retain(|&address| !found.contains(&(address, Some(node.id))));
        addresses.extend([node.listen.first(), node.http.first()].into_iter().flatten());
    }
    let mut unknown = Vec::new();
    for peer in &options.peers {
        match runtime().block_on(peer.look_up()).unwrap_or_default().first() {
            Some(&address) => _ = addresses.insert(address),
            None => unknown.push(peer),
        }
    }
    let tried: Vec<(SocketAddr, Option<ErrorKind>)> = std::thread::scope(|scope| {
        let failure = |address| TcpStream::connect_timeout(&address, CONNECT).err().map(|error| error.kind());
        let attempt = |address| scope.spawn(move || (address, failure(address)));
        let attempts: Vec<_> = addresses.into_iter().take(MOST_TRIED).map(attempt).collect();
        attempts.into_iter().filter_map(|attempt| attempt.join().ok()).collect()
    });
    let heard = found.iter().any(|(address, node)| node.is_some() && is_far(address));
    let reached = tried.iter().any(|(address, failure)| failure.is_none() && is_far(address));
    let multicast = match (heard, reached) {
        _ if !options.mdns => Note("not tried, because of --no-mdns".into()),
        (true, _) => Fine("another node was heard".into()),
        (_, true) => Problem(
            "there is no multicast: another node can be reached, but was not heard".into(),
            "Give each node --peer with one other's address. Phones need no multicast.".into(),
        ),
        _ => Note("nobody was heard; start sage-node on a second device, and give its address here with --peer".into()),
    };
    let answers = |address: &&SocketAddr| is_far(address) && tried.contains(&(**address, None));
    let far = status.iter().flat_map(|status| &status.nodes).filter_map(|node| node.http.first()).find(answers);
    let air = match far.zip(status.as_ref()) {
        Some((&http, status)) => air(http, status, people),
        None => {
            Note("to see how many people it carries, run this on a second device, across the Wi-Fi from a node".into())
        }
    };
    let mut findings = vec![("multicast", multicast)];
    for (address, failure) in tried {
        findings.push(("other nodes", reach(address, failure)));
    }
    for peer in unknown {
        let cure = "Give --peer its IP address.";
        findings.push(("other nodes", Problem(format!("no device has the name in {peer}"), cure.into())));
    }
    findings.push(("Wi-Fi", air));
    Ok(findings)
}

fn reach(address: SocketAddr, failure: Option<ErrorKind>) -> Finding {
    let (cause, cure) = match failure {
        None => return Fine(format!("{address} answers")),
        Some(ErrorKind::ConnectionRefused) => ("refuses connections", "Check that a node runs there with this address"),
        Some(_) => ("is unreachable", "Turn off client isolation (AP isolation, guest mode) on the router"),
    };
    Problem(format!("{address} {cause}"), format!("{cure}, and let sage-node through that device's firewall."))
}

/// Measures the channel to the node at `http`.
fn air(http: SocketAddr, status: &Status, people: u32) -> Finding {
    if status.nodes.iter().map(|node| u64::from(node.clients)).sum::<u64>() > channel::QUIET_ROOM.into() {
        return Note("not measured, because people are playing and the test fills the channel".into());
    }
    let period_ms = status.apps.iter().map(|app| app.period_ms).min().unwrap_or(200);
    match channel::measure(http, Duration::from_millis(period_ms.into())) {
        Err(error) => Note(format!("the channel to {http} could not be measured: {error}")),
        Ok(capacity) if capacity.people_at_most < people => Problem(
            format!("the channel to {http} carries {capacity}; {people} are expected"),
            "Cable the host to the router, use 5 GHz, or add access points on other channels. More laptops do not help.".into(),
        ),
        Ok(capacity) if capacity.people_moving < people => Note(format!(
            "the channel to {http} carries {capacity}; if all {people} keep moving, Sage will lengthen the period"
        )),
        Ok(capacity) => Fine(format!("the channel to {http} carries {capacity}")),
    }
}

/// Each address with the node that announced it, or with none if it is a `--peer`.
fn discover(options: &Options) -> anyhow::Result<BTreeSet<(SocketAddr, Option<NodeId>)>> {
    let inbox = Inbox::default();
    let start = Instant::now();
    let mut found = BTreeSet::new();
    let discovery = Discovery::start(options, Identity::from_secret(rand::random()).id(), None, &inbox)?;
    discovery.browse(Some(LISTEN / 4));
    while start.elapsed() < LISTEN && (options.mdns || found.len() < options.peers.len()) {
        let mut batch = EventBatch::default();
        inbox.take(&mut batch, LISTEN / 30);
        for event in batch.events {
            if let Event::Found(address, node) = event {
                found.insert((address, node));
            }
        }
    }
    Ok(found)
}
