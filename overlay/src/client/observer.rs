//! Reads an app's frames, or a server's status, from anywhere on the network.

use std::ops::ControlFlow::{self, Break, Continue};

use sage_aggregation::{Time, quoted};

use super::ClientConfig;
use super::connections::{ConnectionEvent, Connections};
use crate::identity::LinkId;
use crate::machine::{Input, Machine, Outbox, Output};
use crate::source_protocol::Reply;
use crate::timeouts::{JOIN_STAGGER, SERVER_SILENCE, STATUS_TIMEOUT, WATCH_CHECK_INTERVAL};
use crate::wire::Message;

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
    /// The link that frames come on.
    watched: Option<LinkId>,
    /// When a frame last came, or the watched server was last checked.
    checked: Time,
    started: Time,
    deadline: Time,
    out: Outbox,
}

/// Breaks with the observer's result when it ends.
type Step = ControlFlow<Result<(), String>>;

impl Observer {
    /// An observer that has yet to find a server.
    pub fn new(now: Time, config: ClientConfig, interest: Interest) -> Self {
        let connections = Connections::new(config);
        Self { connections, interest, watched: None, checked: now, started: now, deadline: now, out: Outbox::default() }
    }

    fn advance(&mut self, now: Time, input: Input<'_>) -> Step {
        let event = self.connections.handle(now, input, &mut self.out);
        if let Some(event) = event.or_else(|| self.connections.maintain(now, &mut self.out)) {
            self.on_event(now, event)?;
        }
        match self.watched {
            _ if matches!(input, Input::Stop) => return Break(Ok(())),
            Some(link) => self.maintain_watch(now, link),
            None if self.interest == Interest::Status && now - self.started >= STATUS_TIMEOUT => {
                return Break(Err(self.connections.why_no_server()));
            }
            None => self.connections.search(now, |_| self.interest == Interest::Frames, &mut self.out),
        }
        Continue(())
    }

    fn on_event(&mut self, now: Time, event: ConnectionEvent) -> Step {
        let out = &mut self.out;
        let wants_frames = self.interest == Interest::Frames;
        match event {
            ConnectionEvent::Established(link) if wants_frames => self.connections.look(now, link, false, out),
            ConnectionEvent::Established(link) => self.connections.send(now, &[link], &Message::AskStatus, out),
            ConnectionEvent::Message(_, Message::Status(status)) if !wants_frames => {
                out.push(Output::Status(status));
                return Break(Ok(()));
            }
            ConnectionEvent::Message(link, Message::Reply(Reply::Offer(offer))) if wants_frames => {
                let show = self.connections.wish.show;
                match self.connections.on_offer(now, &offer) {
                    Err(ambiguous) => return Break(Err(ambiguous)),
                    Ok(true) if self.watched.is_none() || offer.show != show => {
                        let app = offer.app.unwrap_or_default();
                        out.info(format!("watching {}", quoted(&app)));
                        self.connections.send(now, &[link], &Message::Watch(offer.show.unwrap_or_default(), app), out);
                        self.watched = Some(link);
                        self.checked = now;
                    }
                    Ok(false) if self.watched == Some(link) => self.lose("the host is gone"),
                    Ok(_) => {}
                }
            }
            ConnectionEvent::Message(link, Message::Frame(frame)) if self.watched == Some(link) => {
                self.checked = now;
                self.connections.wish.live_at = now;
                out.push(Output::Seen(frame));
            }
            ConnectionEvent::Lost(link, _) if self.watched == Some(link) => self.lose("the node is gone"),
            _ => {}
        }
        Continue(())
    }

    fn maintain_watch(&mut self, now: Time, link: LinkId) {
        if self.connections.links.get(&link).is_none_or(|connection| now - connection.heard >= SERVER_SILENCE) {
            return self.lose("the node has gone silent");
        }
        self.connections.end_search(&mut self.out);
        for other in self.connections.links_where(|other, _| other != link) {
            self.connections.close(other, &mut self.out);
        }
        if now - self.checked >= WATCH_CHECK_INTERVAL {
            self.checked = now;
            self.connections.look(now, link, false, &mut self.out);
        }
    }

    fn lose(&mut self, why: &str) {
        self.watched = None;
        self.out.warn(format!("no frames: {why}"));
    }
}

impl Machine for Observer {
    fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>) {
        self.deadline = now + JOIN_STAGGER / 4;
        if let Break(result) = self.advance(now, input) {
            self.connections.finish(result, &mut self.out);
            self.deadline = Time::NEVER;
        }
        out.append(&mut self.out.outputs);
    }

    fn deadline(&self) -> Time {
        self.deadline
    }
}
