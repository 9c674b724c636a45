//! Sources that speak JSON over WebSocket, as phones do. Each has one link.

use std::collections::BTreeSet;
use std::io::ErrorKind::{NotConnected, WouldBlock};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use sage_aggregation::Datum;
use sage_overlay::{ErrorCode, Reply};
use serde_json::json;
use tungstenite::handshake::{HandshakeError, MidHandshake};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{ClientHandshake, Message, WebSocket};

use super::monitor::add_servers;
use super::{Plan, SourceEvent, Sources};

pub(crate) struct Sockets {
    poll: Poll,
    events: Events,
    servers: Vec<SocketAddr>,
    /// The other servers that terms have named, and the slots that have lost a link and may go to those.
    named: Vec<SocketAddr>,
    lost: BTreeSet<usize>,
    start: Instant,
    joins: usize,
    /// The join message, without its id.
    pub join: serde_json::Value,
    slots: Vec<State>,
    pending: Vec<(usize, SourceEvent)>,
}

/// The state of one socket. Until the socket is open, it keeps the join message that it will send.
#[derive(Default)]
enum State {
    #[default]
    Closed,
    Connecting {
        stream: TcpStream,
        server: SocketAddr,
        join: String,
    },
    Handshaking {
        handshake: Box<MidHandshake<ClientHandshake<TcpStream>>>,
        join: String,
    },
    Open(Box<WebSocket<TcpStream>>),
}

impl Sockets {
    pub fn new(plan: &Plan) -> std::io::Result<Self> {
        Ok(Self {
            poll: Poll::new()?,
            events: Events::with_capacity(256),
            servers: plan.servers.clone(),
            named: Vec::new(),
            lost: BTreeSet::new(),
            start: Instant::now(),
            joins: 0,
            join: json!({"join": plan.app, "show": plan.show, "code": plan.code}),
            slots: (0..=plan.sources).map(|_| State::Closed).collect(),
            pending: Vec::new(),
        })
    }

    pub fn send(&mut self, slot: usize, text: String) {
        if let State::Open(socket) = &mut self.slots[slot]
            && socket.send(Message::text(text)).is_err_and(|error| !would_block(&error))
        {
            self.lose(slot);
        }
    }

    fn lose(&mut self, slot: usize) {
        self.slots[slot] = State::Closed;
        self.lost.insert(slot);
        self.pending.push((slot, SourceEvent::Lost));
    }

    /// Takes a socket as far as it can go now.
    fn advance(&mut self, slot: usize) {
        let (handshake, join) = match std::mem::take(&mut self.slots[slot]) {
            State::Closed => return,
            State::Open(socket) => return self.read(slot, socket),
            State::Connecting { stream, server, join } => match (stream.take_error(), stream.peer_addr()) {
                (Ok(None), Err(error)) if error.kind() == NotConnected => {
                    return self.slots[slot] = State::Connecting { stream, server, join };
                }
                (Ok(None), Ok(_)) => {
                    let _ = stream.set_nodelay(true);
                    let config = WebSocketConfig::default()
                        .read_buffer_size(512)
                        .write_buffer_size(0)
                        .max_write_buffer_size(64 * 1024);
                    (tungstenite::client::client_with_config(format!("ws://{server}/play"), stream, Some(config)), join)
                }
                _ => return self.lose(slot),
            },
            State::Handshaking { handshake, join } => (handshake.handshake(), join),
        };
        match handshake {
            Ok((socket, _)) => {
                self.slots[slot] = State::Open(Box::new(socket));
                self.send(slot, join);
            }
            Err(HandshakeError::Interrupted(handshake)) => {
                self.slots[slot] = State::Handshaking { handshake: Box::new(handshake), join }
            }
            Err(HandshakeError::Failure(_)) => self.lose(slot),
        }
    }

    fn read(&mut self, slot: usize, mut socket: Box<WebSocket<TcpStream>>) {
        loop {
            match socket.read().map(|message| parse(&message.into_data())) {
                Ok(Some(Reply::Joined(terms))) => {
                    add_servers(&mut self.named, &terms.servers);
                    self.pending.push((slot, SourceEvent::Joined(terms)));
                }
                Ok(Some(Reply::Error(refusal))) if refusal.code == ErrorCode::UnknownApp => {
                    self.pending.push((slot, SourceEvent::Ended(refusal.message)))
                }
                Ok(Some(Reply::Error(refusal))) => self.pending.push((slot, SourceEvent::Refused(refusal.message))),
                Ok(Some(reply)) => self.pending.push((slot, SourceEvent::Other(reply))),
                Ok(None) => {}
                Err(error) if would_block(&error) => return self.slots[slot] = State::Open(socket),
                Err(_) => return self.lose(slot),
            }
        }
    }
}

/// The answer to a numbered message repeats the number as a second key, which [`Reply`] has no place for.
fn parse(message: &[u8]) -> Option<Reply> {
    serde_json::from_slice(message).ok().or_else(|| {
        let mut keys: serde_json::Map<_, _> = serde_json::from_slice(message).ok()?;
        keys.remove("seq");
        serde_json::from_value(keys.into()).ok()
    })
}

fn would_block(error: &tungstenite::Error) -> bool {
    matches!(error, tungstenite::Error::Io(error) if error.kind() == WouldBlock)
}

impl Sources for Sockets {
    fn join(&mut self, slot: usize, id: String) {
        self.send(slot, r#"{"leave":true}"#.into());
        self.pending.retain(|(other, _)| *other != slot);
        let named = self.named.iter().filter(|server| self.lost.contains(&slot) && !self.servers.contains(server));
        let servers = Vec::from_iter(self.servers.iter().chain(named));
        let server = *servers[self.joins % servers.len()];
        self.lost.remove(&slot);
        (self.joins, self.join["id"]) = (self.joins + 1, id.into());
        let connected = TcpStream::connect(server).and_then(|mut stream| {
            self.poll
                .registry()
                .register(&mut stream, Token(slot), Interest::READABLE | Interest::WRITABLE)
                .map(|()| stream)
        });
        match connected {
            Ok(stream) => self.slots[slot] = State::Connecting { stream, server, join: self.join.to_string() },
            Err(error) => self
                .pending
                .push((slot, SourceEvent::Refused(format!("this machine cannot open another socket: {error}")))),
        }
    }

    fn act(&mut self, slot: usize, action: &str, value: Option<Datum>) {
        #[derive(serde::Serialize)]
        struct Act<'a> {
            action: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            value: Option<Datum>,
            sent_ms: u32,
        }
        let sent_ms = self.start.elapsed().as_millis() as u32;
        self.send(slot, serde_json::to_string(&Act { action, value, sent_ms }).expect("its keys are text"));
    }

    fn set_nickname(&mut self, slot: usize, nickname: String) {
        self.send(slot, json!({"nickname": nickname}).to_string());
    }

    fn keep_alive(&mut self, slot: usize) {
        self.send(slot, "{}".into());
    }

    fn poll(&mut self) -> Vec<(usize, SourceEvent)> {
        let _ = self.poll.poll(&mut self.events, Some(Duration::from_millis(1)));
        let ready: Vec<usize> = self.events.iter().map(|event| event.token().0).collect();
        ready.into_iter().for_each(|slot| self.advance(slot));
        std::mem::take(&mut self.pending)
    }
}

impl Drop for Sockets {
    fn drop(&mut self) {
        (0..self.slots.len()).for_each(|slot| self.send(slot, r#"{"leave":true}"#.into()));
    }
}
