//! The `[[input]]` tables of an app file.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use sage_aggregation::quoted;
use sage_overlay::FileError;
use sage_overlay::toml_file::Fields;
use serde::Serialize;

/// Show software on the same machine has ports of its own, such as QLab's 53000, 53001 and 53535. The system may hand any
/// port from 32768 up to another program.
const DEFAULT_PORT: u16 = 9100;
const MOST_INPUTS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "osc")]
pub struct OscInput {
    pub listen: SocketAddr,
    /// The senders that are obeyed. If it is empty, `listen` is on loopback and all are.
    pub from: Vec<IpAddr>,
}

impl OscInput {
    pub fn admits(&self, sender: IpAddr) -> bool {
        self.from.is_empty() || self.from.contains(&sender.to_canonical())
    }
}

/// Reads the inputs from the `top` table of a file, which may have `top_keys`.
pub fn read(top: Fields<'_>, top_keys: &[&str]) -> Result<Vec<OscInput>, FileError> {
    let tables = top.tables("input")?;
    match tables.get(MOST_INPUTS) {
        Some(extra) => Err(extra.error("type", "there are too many inputs", format!("the limit is {MOST_INPUTS}"))),
        None => tables.into_iter().map(|table| read_osc(table, top_keys)).collect(),
    }
}

fn read_osc(table: Fields<'_>, top_keys: &[&str]) -> Result<OscInput, FileError> {
    table.allow(&["type", "listen", "from"], top_keys)?;
    let untyped = || table.error("type", "the input has no type", "add `type = \"osc\"`");
    table.keyword("type", &[("osc", ())])?.ok_or_else(untyped)?;
    let sender = |text: String| {
        let refuse = || {
            table.error("from", format!("{} is not a sender's address", quoted(&text)), "write it like \"192.168.1.5\"")
        };
        parse_ip(&text).filter(|ip| !ip.is_unspecified()).ok_or_else(refuse)
    };
    let from: Vec<IpAddr> = table.texts("from")?.into_iter().flatten().map(sender).collect::<Result<_, _>>()?;
    let default_ip = if from.is_empty() { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED }.into();
    let listen = match table.text("listen")? {
        None => SocketAddr::new(default_ip, DEFAULT_PORT),
        Some(given) => {
            let (host, port) = given.trim().rsplit_once(':').unwrap_or(("", given.trim()));
            let ip = if host.is_empty() { Some(default_ip) } else { parse_ip(host) };
            let cause = format!("{} is not an address with a port", quoted(&given));
            let refuse = || table.error("listen", cause, format!("write it like \"127.0.0.1:{DEFAULT_PORT}\""));
            ip.zip(port.parse().ok()).map(|(ip, port)| SocketAddr::new(ip, port)).ok_or_else(refuse)?
        }
    };
    if from.is_empty() && !listen.ip().is_loopback() {
        let cure = "add `from = [\"192.168.1.5\"]`, with the address of each sender";
        return Err(table.error("listen", "anybody in the room could give orders at this address", cure));
    }
    Ok(OscInput { listen, from })
}

fn parse_ip(text: &str) -> Option<IpAddr> {
    match text.trim().trim_matches(['[', ']']) {
        "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
        digits => digits.parse().ok(),
    }
}
