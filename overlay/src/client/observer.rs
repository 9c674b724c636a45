//! Reads an app's frames, or a server's status, from anywhere on the network.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use super::ClientConfig;
use super::connections::{ConnectionEvent, Connections, SILENCE_TIMEOUT, STAGGER};
use crate::identity::LinkId;
use crate::machine::{Input, Machine, Outbox, Output};
use crate::source_protocol::Reply;
use crate::wire::Message;

/// How long `status` looks for a server.
const STATUS_WAIT: Duration = Duration::from_millis(2900);
/// How often a watcher checks that its server still hears the host.
const CHECK_EVERY: Duration = Duration::from_secs(2);

/// What an [`Observer`] wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Every frame, as [`Output::Seen`], until it is stopped.
    Frames,
    /// One [`Output::Status`].
    Status,
}

/// The state machine of `watch` and `status`.
pub struct Observer {
    connections: Connections,
    interest: Interest,
    /// The link that frames come on, and when the last came or the server was last checked.
    watching: Option<(LinkId, Time)>,
    started: Time,
    deadline: Time,
    out: Outbox,
}

impl Observer {
    /// An observer that has yet to find a server.
    pub fn new(now: Time, config: ClientConfig, interest: Interest) -> Self {
        Self {
            connections: Connections::new(config),
            interest,
            watching: None,
            started: now,
            deadline: now,
            out: Outbox::default(),
        }
    }

    /// Returns how the observer ends, if it does.
    fn on_event(&mut self, now: Time, event: ConnectionEvent) -> Option<Result<(), String>> {
        let out = &mut self.out;
        let watched = self.watching.map(|(link, _)| link);
        match (event, self.interest) {
            (ConnectionEvent::Established(link), Interest::Status) => {
                self.connections.send(now, link, Message::AskStatus, out)
            }
            (ConnectionEvent::Established(link), Interest::Frames) => self.connections.look(now, link, false, out),
            (ConnectionEvent::Message(_, Message::Status(status)), Interest::Status) => {
                out.push(Output::Status(status));
                return Some(Ok(()));
            }
            (ConnectionEvent::Message(link, Message::Reply(Reply::Offer(offer))), Interest::Frames) => {
                match self.connections.on_offer(&offer) {
                    Err(ambiguous) => return Some(Err(ambiguous)),
                    Ok(true) if watched.is_none() => {
                        let app = offer.app.unwrap_or_default();
                        out.info(format!("watching {}", quoted(&app)));
                        self.connections.send(now, link, Message::Watch(app), out);
                        self.watching = Some((link, now));
                    }
                    Ok(false) if watched == Some(link) => self.lose("the host is gone"),
                    Ok(_) => {}
                }
            }
            (ConnectionEvent::Message(link, Message::Frame(frame)), _) if watched == Some(link) => {
                self.watching = Some((link, now));
                out.push(Output::Seen(frame));
            }
            (ConnectionEvent::Lost(link, _), _) if watched == Some(link) => self.lose("the server is gone"),
            _ => {}
        }
        None
    }

    fn maintain(&mut self, now: Time) -> Option<Result<(), String>> {
        match self.watching {
            None if self.interest == Interest::Status && now - self.started >= STATUS_WAIT => {
                return Some(Err(self.connections.why_no_server()));
            }
            None => self.connections.search(now, |_| self.interest == Interest::Frames, &mut self.out),
            Some((link, _))
                if self
                    .connections
                    .links
                    .get(&link)
                    .is_none_or(|connection| now - connection.heard >= SILENCE_TIMEOUT) =>
            {
                self.lose("the server has gone silent");
            }
            Some((link, last)) => {
                self.connections.end_search(&mut self.out);
                for other in self.connections.links.keys().copied().filter(|&other| other != link).collect::<Vec<_>>() {
                    self.connections.close(other, &mut self.out);
                }
                if now - last >= CHECK_EVERY {
                    self.watching = Some((link, now));
                    self.connections.look(now, link, false, &mut self.out);
                }
            }
        }
        None
    }

    fn lose(&mut self, why: &str) {
        self.watching = None;
        self.out.warn(format!("no frames: {why}"));
    }
}

impl Machine for Observer {
    fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>) {
        let event = self
            .connections
            .handle(now, input, &mut self.out)
            .or_else(|| self.connections.maintain(now, &mut self.out));
        let stopped = matches!(input, Input::Stop).then_some(Ok(()));
        match event.and_then(|event| self.on_event(now, event)).or(stopped).or_else(|| self.maintain(now)) {
            Some(verdict) => {
                self.out.outputs.extend(self.connections.links.keys().map(|&link| Output::Close(link)));
                self.out.push(Output::Done(verdict));
                self.deadline = Time::NEVER;
            }
            None => self.deadline = now + STAGGER / 4,
        }
        out.append(&mut self.out.outputs);
    }

    fn deadline(&self) -> Time {
        self.deadline
    }
}
