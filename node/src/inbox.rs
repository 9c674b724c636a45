//! How everything reaches the thread that runs a machine.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use sage_aggregation::Time;
use sage_overlay::{Finished, LinkId, NodeId};

/// Past either limit, connections are not read until the machine has caught up.
const MOST_EVENTS: usize = 32_768;
const MOST_BYTES: usize = 4 << 20;

pub(crate) const NOTABLE_LAG: Duration = Duration::from_millis(20);

/// The sending half of a link. Dropping it closes the link, once its messages are sent.
pub(crate) trait Outlet: Send {
    /// Never blocks. A link that is too far behind closes itself.
    fn send(&mut self, message: Vec<u8>);
}

/// A [`sage_overlay::Input`] that owns its parts.
pub(crate) enum Event {
    Found(SocketAddr, Option<NodeId>),
    /// A link to a node; or, with no node, to a source that speaks JSON.
    Opened(LinkId, Option<NodeId>, SocketAddr, Box<dyn Outlet>),
    /// A part of [`Mail::bytes`].
    Received(LinkId, Range<usize>),
    Reached(LinkId),
    Closed(LinkId),
    Foreign(LinkId),
    Gossip(NodeId, Vec<u8>),
    Addresses {
        listen: Vec<SocketAddr>,
        http: Vec<SocketAddr>,
    },
    Behind(Duration),
    Reading(bool),
    Stored(String),
    Computed(Box<Finished>),
    /// A call is waiting.
    Called,
    Stop,
}

/// Events in order. Messages share one buffer, so none is allocated.
#[derive(Default)]
pub(crate) struct Mail {
    pub events: Vec<Event>,
    pub bytes: Vec<u8>,
    /// When the first event came.
    pub since: Option<Time>,
}

impl Mail {
    pub fn push_message(&mut self, link: LinkId, message: &[u8]) {
        self.events.push(Event::Received(link, self.bytes.len()..self.bytes.len() + message.len()));
        self.bytes.extend_from_slice(message);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Inbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// With whether the machine has finished.
    mail: Mutex<(Mail, bool)>,
    arrived: Condvar,
    accepted: AtomicU64,
}

impl Inbox {
    /// Native sources wait for the threads that carry connections. How late a task runs there shows how long.
    pub async fn watch_lag(self) {
        const EVERY: Duration = Duration::from_millis(100);
        loop {
            let start = std::time::Instant::now();
            tokio::time::sleep(EVERY).await;
            self.behind(start.elapsed().saturating_sub(EVERY));
        }
    }

    /// How long a reader of connections waits before it asks [`Inbox::is_full`] again.
    pub const PAUSE: Duration = Duration::from_millis(2);

    pub fn post(&self, event: Event) {
        self.write(|mail| mail.events.push(event));
    }

    /// Adds any number of events under one lock.
    pub fn write(&self, add: impl FnOnce(&mut Mail)) {
        let mut guard = self.0.mail.lock();
        match &mut *guard {
            (mail, false) => {
                mail.since.get_or_insert_with(crate::clock::now);
                add(mail);
            }
            (_, true) => add(&mut Mail::default()),
        }
        drop(guard);
        self.0.arrived.notify_one();
    }

    /// Moves all of `batch` here, and leaves it empty.
    pub fn append(&self, batch: &mut Mail) {
        self.write(|mail| {
            for event in batch.events.drain(..) {
                match event {
                    Event::Received(link, part) => mail.push_message(link, &batch.bytes[part]),
                    event => mail.events.push(event),
                }
            }
        });
        batch.bytes.clear();
    }

    /// Tells the machine how long input has waited for some thread, unless that is next to nothing.
    pub fn behind(&self, lag: Duration) {
        if lag > NOTABLE_LAG {
            self.post(Event::Behind(lag));
        }
    }

    pub fn is_full(&self) -> bool {
        let (mail, _) = &*self.0.mail.lock();
        mail.events.len() >= MOST_EVENTS || mail.bytes.len() >= MOST_BYTES
    }

    pub async fn room(&self) {
        while self.is_full() {
            tokio::time::sleep(Self::PAUSE).await;
        }
    }

    /// The id for a link that the other side opened.
    pub fn next_link(&self) -> LinkId {
        LinkId::inbound(self.0.accepted.fetch_add(1, Ordering::Relaxed))
    }

    /// Exchanges `empty` for all that has arrived, after waiting up to `patience` for anything.
    pub fn take(&self, empty: &mut Mail, patience: Duration) {
        let mut guard = self.0.mail.lock();
        if guard.0.events.is_empty() && !patience.is_zero() {
            self.0.arrived.wait_for(&mut guard, patience);
        }
        std::mem::swap(&mut guard.0, empty);
    }

    /// From now on, whatever arrives is dropped.
    pub fn close(&self) {
        let unread = std::mem::replace(&mut *self.0.mail.lock(), (Mail::default(), true));
        drop(unread);
    }
}
