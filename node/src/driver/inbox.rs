//! How everything reaches the thread that runs a machine.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use sage_aggregation::{Frame, Time};
use sage_overlay::{
    Applied, Command, Edit, Finished, JournalId, LinkId, NodeId, OrderError, PageFiles, SlotInput, UserInput,
};
use tokio::sync::watch;

/// Past either limit, connections are not read until the machine has caught up.
const MOST_EVENTS: usize = 32_768;
const MOST_BYTES: usize = 4 << 20;

pub(crate) const NOTABLE_LAG: Duration = Duration::from_millis(20);

/// The sending half of a link. Dropping it closes the link, once its messages are sent.
pub(crate) trait LinkSender: Send {
    /// Queues a message, and never blocks. A link that is too far behind closes itself.
    fn send(&mut self, message: Vec<u8>);
}

/// A [`sage_overlay::Input`] that owns its parts.
pub(crate) enum Event {
    Found(SocketAddr, Option<NodeId>),
    Opened {
        link: LinkId,
        /// The node at the other end; or none for a source that speaks JSON.
        node: Option<NodeId>,
        address: SocketAddr,
        sender: Box<dyn LinkSender>,
    },
    /// A message, as a range of [`EventBatch::bytes`], and when it was put into its batch.
    Received(LinkId, Range<usize>, Time),
    Reached(LinkId),
    Closed(LinkId),
    Foreign(LinkId),
    Gossip(NodeId, Vec<u8>),
    Addresses {
        listen: Vec<SocketAddr>,
        http: Vec<SocketAddr>,
        networks: Vec<ipnet::IpNet>,
    },
    Behind(Duration),
    Reading(bool),
    Stored(JournalId),
    /// This journal has been removed or shortened.
    JournalLost(JournalId),
    /// The own pages of the app with this name have these files.
    Pages(String, Box<PageFiles>),
    Computed(Box<Finished>),
    Replay(Arc<Frame>),
    LowBattery(bool),
    Headcounts {
        app: String,
        headcounts: Vec<u32>,
    },
    User(Box<UserInput>),
    UserIfReady(Box<UserInput>),
    Finish,
    Slot(usize, Box<SlotInput>),
    /// A request, and where its answer goes.
    Request(Request, mpsc::Sender<Answer>),
    /// A call from another thread is waiting to run on the machine.
    Called,
    Stop,
}

/// An input that a server answers.
pub(crate) enum Request {
    Command(Box<Command>),
    Edit(Box<Edit>),
}

/// What comes back for a [`Request`]: the decision, and then for one that was not refused, whether it is on disk.
pub(crate) enum Answer {
    Decided(Result<Applied, OrderError>),
    Saved(bool),
}

/// Events in order. Messages share one buffer, so none is allocated.
#[derive(Default)]
pub(crate) struct EventBatch {
    pub events: Vec<Event>,
    pub bytes: Vec<u8>,
    /// When the batch was last opened for writing.
    written_at: Time,
}

impl EventBatch {
    pub fn push_message(&mut self, link: LinkId, message: &[u8]) {
        let part = self.bytes.len()..self.bytes.len() + message.len();
        self.events.push(Event::Received(link, part, self.written_at));
        self.bytes.extend_from_slice(message);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Inbox(Arc<Shared>);

struct Shared {
    /// The events that have arrived; or none once the machine has finished.
    batch: Mutex<Option<EventBatch>>,
    arrived: Condvar,
    accepted: AtomicU64,
    /// Whether the machine has nothing to do. The tasks that serve it then wake rarely too.
    is_resting: watch::Sender<bool>,
}

impl Default for Shared {
    fn default() -> Self {
        Self {
            batch: Mutex::new(Some(EventBatch::default())),
            arrived: Condvar::new(),
            accepted: AtomicU64::new(0),
            is_resting: watch::Sender::new(false),
        }
    }
}

impl Inbox {
    /// Reports how late a task runs on its runtime, which is how long native sources' messages wait there.
    pub async fn watch_lag(self) {
        const EVERY: Duration = Duration::from_millis(100);
        loop {
            self.activity().await;
            let start = std::time::Instant::now();
            tokio::time::sleep(EVERY).await;
            self.behind(start.elapsed().saturating_sub(EVERY));
        }
    }

    pub fn set_resting(&self, is_resting: bool) {
        self.0.is_resting.send_if_modified(|was_resting| std::mem::replace(was_resting, is_resting) != is_resting);
    }

    pub fn is_resting(&self) -> bool {
        *self.0.is_resting.borrow()
    }

    /// Waits for as long as the machine rests.
    async fn activity(&self) {
        let _ = self.0.is_resting.subscribe().wait_for(|&is_resting| !is_resting).await;
    }

    /// How long a reader of connections waits before it asks [`Inbox::is_full`] again.
    pub const PAUSE: Duration = Duration::from_millis(2);

    pub fn post(&self, event: Event) {
        self.write(|batch| batch.events.push(event));
    }

    /// Adds any number of events under one lock.
    pub fn write(&self, add: impl FnOnce(&mut EventBatch)) {
        let mut guard = self.0.batch.lock();
        match &mut *guard {
            Some(batch) => {
                batch.written_at = crate::system::clock::now();
                add(batch);
            }
            None => add(&mut EventBatch::default()),
        }
        drop(guard);
        self.0.arrived.notify_one();
    }

    /// Moves all of `other` here, and leaves it empty.
    pub fn append(&self, other: &mut EventBatch) {
        self.write(|batch| {
            for event in other.events.drain(..) {
                match event {
                    Event::Received(link, part, _) => batch.push_message(link, &other.bytes[part]),
                    event => batch.events.push(event),
                }
            }
        });
        other.bytes.clear();
    }

    /// Tells the machine how long input has waited for some thread, unless that is next to nothing.
    pub fn behind(&self, lag: Duration) {
        if lag > NOTABLE_LAG {
            self.post(Event::Behind(lag));
        }
    }

    pub fn is_closed(&self) -> bool {
        self.0.batch.lock().is_none()
    }

    pub fn is_full(&self) -> bool {
        self.0
            .batch
            .lock()
            .as_ref()
            .is_some_and(|batch| batch.events.len() >= MOST_EVENTS || batch.bytes.len() >= MOST_BYTES)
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

    /// Exchanges `empty` for all that has arrived, after waiting up to `timeout` for anything.
    pub fn take(&self, empty: &mut EventBatch, timeout: Duration) {
        let mut guard = self.0.batch.lock();
        if guard.as_ref().is_none_or(|batch| batch.events.is_empty()) && !timeout.is_zero() {
            self.0.arrived.wait_for(&mut guard, timeout);
        }
        if let Some(batch) = &mut *guard {
            std::mem::swap(batch, empty);
        }
    }

    /// Closes the inbox: from now on, whatever arrives is dropped.
    pub fn close(&self) {
        let unread = self.0.batch.lock().take();
        drop(unread);
    }
}
