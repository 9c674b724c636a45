//! Reads an app's frames, or a server's status, from anywhere on the network.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use super::VisitorConfig;
use super::contacts::{Contacts, News, QUIET, STAGGER};
use crate::outbox::Outbox;
use crate::wire::Message;
use crate::{Input, LinkId, Machine, Output, Reply};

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
    contacts: Contacts,
    interest: Interest,
    /// The link that frames come on, and when the last came or the server was last checked.
    watching: Option<(LinkId, Time)>,
    started: Time,
    deadline: Time,
    out: Outbox,
}

impl Observer {
    /// An observer that has yet to find a server.
    pub fn new(now: Time, config: VisitorConfig, interest: Interest) -> Self {
        Self {
            contacts: Contacts::new(config),
            interest,
            watching: None,
            started: now,
            deadline: now,
            out: Outbox::default(),
        }
    }

    /// Returns how the observer ends, if it does.
    fn hear(&mut self, now: Time, news: News) -> Option<Result<(), String>> {
        let out = &mut self.out;
        let watched = self.watching.map(|(link, _)| link);
        match (news, self.interest) {
            (News::Greeted(link), Interest::Status) => self.contacts.send(now, link, Message::AskStatus, out),
            (News::Greeted(link), Interest::Frames) => self.contacts.look(now, link, false, out),
            (News::Message(_, Message::Status(status)), Interest::Status) => {
                out.push(Output::Status(status));
                return Some(Ok(()));
            }
            (News::Message(link, Message::Reply(Reply::Offer(offer))), Interest::Frames) => {
                match self.contacts.consider(&offer) {
                    Err(ambiguous) => return Some(Err(ambiguous)),
                    Ok(true) if watched.is_none() => {
                        let app = offer.app.unwrap_or_default();
                        out.tell(format!("watching {}", quoted(&app)));
                        self.contacts.send(now, link, Message::Watch(app), out);
                        self.watching = Some((link, now));
                    }
                    Ok(false) if watched == Some(link) => self.lose("the host is gone"),
                    Ok(_) => {}
                }
            }
            (News::Message(link, Message::Frame(frame)), _) if watched == Some(link) => {
                self.watching = Some((link, now));
                out.push(Output::Seen(frame));
            }
            (News::Lost(link, _), _) if watched == Some(link) => self.lose("the server is gone"),
            _ => {}
        }
        None
    }

    fn tend(&mut self, now: Time) -> Option<Result<(), String>> {
        match self.watching {
            None if self.interest == Interest::Status && now - self.started >= STATUS_WAIT => {
                return Some(Err(self.contacts.silence()));
            }
            None => self.contacts.seek(now, |_| self.interest == Interest::Frames, &mut self.out),
            Some((link, _)) if self.contacts.links.get(&link).is_none_or(|contact| now - contact.heard >= QUIET) => {
                self.lose("the server has gone silent");
            }
            Some((link, last)) => {
                self.contacts.settle(&mut self.out);
                for other in self.contacts.links.keys().copied().filter(|&other| other != link).collect::<Vec<_>>() {
                    self.contacts.close(other, &mut self.out);
                }
                if now - last >= CHECK_EVERY {
                    self.watching = Some((link, now));
                    self.contacts.look(now, link, false, &mut self.out);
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
        let news = self.contacts.handle(now, input, &mut self.out).or_else(|| self.contacts.tend(now, &mut self.out));
        let stopped = matches!(input, Input::Stop).then_some(Ok(()));
        match news.and_then(|news| self.hear(now, news)).or(stopped).or_else(|| self.tend(now)) {
            Some(verdict) => {
                self.out.outputs.extend(self.contacts.links.keys().map(|&link| Output::Close(link)));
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
