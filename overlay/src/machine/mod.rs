//! The one way in and the one way out of every state machine.

mod copy;
mod job;
mod outbox;
mod page_files;
mod user_input;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use sage_aggregation::{Frame, Time};

pub(crate) use self::copy::CopyJob;
pub use self::job::{Finished, Job};
pub(crate) use self::job::{JobKey, JobPacer, Product};
pub(crate) use self::outbox::Outbox;
pub(crate) use self::page_files::PageFile;
pub use self::page_files::PageFiles;
pub use self::user_input::{SlotInput, UserInput};
use crate::app::App;
use crate::identity::{LinkId, Mandate, NodeId, ShowId};
use crate::show::{Applied, Command, KeyControls, OrderError, Record, Show, Snapshot};
use crate::source_protocol::{Refusal, Reply};
use crate::wire::Status;
use crate::wire::settings::OwnPages;

/// A part of the protocol that a driver runs.
pub trait Machine {
    /// Applies one input and appends all that it causes to `out`. `now` never goes back.
    fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>);

    /// When the machine next needs [`Input::Wake`]. Waking early is harmless.
    fn deadline(&self) -> Time;

    /// Whether the machine has nobody to serve or to hear, so that its driver need not watch the clock either.
    fn is_resting(&self) -> bool {
        false
    }
}

/// Something that happened to a [`Machine`]. Each machine ignores what does not concern it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// Time has passed.
    Wake,
    /// A server may be listening at this address; this node, if the driver knows which.
    Found(SocketAddr, Option<NodeId>),
    /// Something has answered a dial, and the handshake is under way. A driver need not say so.
    Reached(LinkId),
    /// A link to a node at this address is open, whichever side dialled. The transport has
    /// authenticated the node.
    Opened(LinkId, NodeId, SocketAddr),
    /// A source that speaks JSON has connected from this address.
    Accepted(LinkId, SocketAddr),
    /// One whole message arrived.
    Received(LinkId, &'a [u8]),
    /// The link is gone, or its dial failed.
    Closed(LinkId),
    /// The dial reached a libp2p program that is not Sage.
    Foreign(LinkId),
    /// This node published these bytes. The transport has checked its signature.
    Gossip(NodeId, &'a [u8]),
    /// The addresses of this node have changed.
    Addresses {
        /// The addresses for other nodes.
        listen: &'a [SocketAddr],
        /// The addresses for browsers and programs.
        http: &'a [SocketAddr],
        /// The networks that the device is on.
        networks: &'a [IpNet],
    },
    /// The message that is received next has waited this long for the machine.
    Waited(Duration),
    /// Some input has waited this long before it reached the machine's queue.
    Behind(Duration),
    /// The last [`Input::Wake`] took this long to handle. A driver need not say so.
    Took(Duration),
    /// Whether anybody on this node wants [`Output::Relayed`].
    Reading(bool),
    /// The last [`Output::Store`] of this journal is on disk.
    Stored(&'a JournalId),
    /// Something else has removed or shortened this journal, so it must be written whole.
    JournalLost(&'a JournalId),
    /// The own pages of the hosted app with this name now have these files.
    Pages(&'a str, &'a PageFiles),
    /// An [`Output::Compute`] is done.
    Computed(&'a Finished),
    /// The operator gives an order, under a number that no other request has. [`Output::Answer`] follows.
    Command(u64, &'a Command),
    /// A hosted app has been edited. The edit is numbered and answered as an order is.
    Edit(u64, &'a Edit),
    /// A recorded frame of an app that is hosted as [`crate::Hosting::replayed`] is due.
    Replay(&'a Arc<Frame>),
    /// Whether the device's battery is low. While it is, a server offers half its capacity.
    LowBattery(bool),
    /// Hold these tasks, each the name of an app and the index of a group, in place of choosing. The simulator compares
    /// strategies by this.
    Pin(&'a [(&'a str, usize)]),
    /// How many real people each group of a hosted app has, for its host to give newcomers the smallest. Without this
    /// it goes by the frames, which also count a demo's simulated people.
    Headcounts {
        /// The app's name.
        app: &'a str,
        /// The people in each group.
        headcounts: &'a [u32],
    },
    /// A source's user does something. [`Output::Acted`] follows at once.
    User(&'a UserInput),
    /// As [`Input::User`] if the source [is ready](crate::Source::is_ready). Otherwise [`Output::NotReady`] follows.
    UserIfReady(&'a UserInput),
    /// A source is to leave once everything is answered and its last values have been in a frame. [`Output::Done`] follows.
    Finish,
    /// An input for this slot of a crowd.
    Slot(usize, &'a SlotInput),
    /// Say goodbye. [`Output::Done`] follows.
    Stop,
}

/// Something that the driver must do for a [`Machine`].
#[derive(Clone, Debug)]
pub enum Output {
    /// Open a link to the first of these addresses that answers, as this node if one is given.
    /// [`Input::Opened`], [`Input::Closed`] or [`Input::Foreign`] must follow.
    Dial(LinkId, Option<NodeId>, Vec<SocketAddr>),
    /// Send one message. A driver that cannot must close the link: it may never skip a message.
    Send(LinkId, Vec<u8>),
    /// Close the link once its messages are sent. The machine has already forgotten it.
    Close(LinkId),
    /// Publish to all servers, as far as that is possible.
    Gossip(Vec<u8>),
    /// Look for servers at this interval, or stop looking.
    Browse(Option<Duration>),
    /// A frame of an app that this node hosts. While another host is active, it is that one's. A plain server has
    /// only the frames that it makes itself.
    Frame(Arc<Frame>),
    /// The same for the app's outputs. Just after a takeover it has the last results of people who are not back yet.
    Drive(Arc<Frame>),
    /// Whether the outputs of the app with this name may send. Until the first of these they may not.
    Lease(String, Lease),
    /// What the operator allows the keys of the app with this name. It comes before the frames that it concerns.
    Keys(String, KeyControls),
    /// A frame of any app, for this server's readers.
    Relayed(Arc<Frame>, FrameOrigin),
    /// A frame of the app that an observer watches.
    Seen(Arc<Frame>),
    /// Make this change to a journal durable. [`Input::Stored`] must follow.
    Store(JournalId, Box<JournalWrite>),
    /// Delete a journal that a plain server has no more use for. No write to it is under way.
    Discard(JournalId),
    /// This host has joined another's show with this mandate, or is back in its own. It should start with it next time.
    Mandate(Box<Mandate>),
    /// Run this without holding up the machine. [`Input::Computed`] must follow.
    Compute(Box<Job>),
    /// What a server told this source, without repeats.
    Reply(Reply),
    /// Whether a source has taken its user's input.
    Acted(Result<(), Refusal>),
    /// A source has ignored an [`Input::UserIfReady`].
    NotReady,
    /// What a server told the source in this slot of a crowd, or why that source has failed.
    Slot(usize, Box<Result<Reply, String>>),
    /// The status that an observer asked for.
    Status(Box<Status>),
    /// What the order or the edit with this number has changed, or why it was refused. A standby answers when the active
    /// host has. Unless it was refused, [`Output::Saved`] follows.
    Answer(u64, Result<Applied, OrderError>),
    /// Whether the records of the order or the edit with this number have become durable in time.
    Saved(u64, bool),
    /// Something that the user should know.
    Notice(Notice),
    /// The machine has finished, or cannot go on for this reason.
    Done(Result<(), String>),
}

/// A new version of a hosted app.
#[derive(Clone, Debug)]
pub struct Edit {
    /// The app.
    pub app: App,
    /// What the app's tickets are made from, if it asks for them.
    pub ticket_secret: Option<[u8; 32]>,
    /// The host's own part of the app file.
    pub local: LocalSetup,
}

/// What the protocol needs to know of the keys of an app file that only its host reads.
#[derive(Clone, Debug, Default)]
pub struct LocalSetup {
    /// Any text that describes the app's outputs. The desk warns if the standby's differs.
    pub outputs: String,
    /// The names of the app's outputs and inputs. The desk says that they have stopped while a plain server carries the app.
    pub rig: Vec<String>,
    /// Whether an output presses keys on this device.
    pub presses_keys: bool,
    /// Other servers send browsers to these.
    pub pages: OwnPages,
}

/// Names one of a node's journals.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JournalId {
    /// The app's show, if the node has the journal for another device.
    pub carried: Option<ShowId>,
    /// The app's name.
    pub app: String,
}

impl JournalId {
    /// The journal of an app that the node's own user has had it host.
    pub fn own(app: &str) -> Self {
        Self { carried: None, app: app.into() }
    }
}

/// A change to a journal on disk, in the order of its fields.
#[derive(Clone, Debug, Default)]
pub struct JournalWrite {
    /// Sessions that have ended, whose results must be kept before their ballots are void.
    pub archives: Vec<Snapshot>,
    /// The show that the journal holds from now on, in place of all its records.
    pub replacement: Option<Show>,
    /// Records to add.
    pub records: Vec<Record>,
    /// What the journal then adds up to, if most of its records have been replaced. Writing it anew from this is optional.
    pub compacted: Option<Show>,
}

/// Which show a frame is of.
#[derive(Clone, Copy, Debug)]
pub struct FrameOrigin {
    /// The show.
    pub show: ShowId,
    /// When the app began.
    pub since: Time,
    /// Whether the app's name alone means this show at this server.
    pub is_meant_by_name: bool,
    /// Whether another show runs an app of that name.
    pub has_namesake: bool,
}

/// A host's permission to drive outputs. It runs out by itself, so they stop even if the machine is kept from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    /// When the permission ends.
    pub until: Time,
    /// Whether another host may take over. Receivers must then be able to wait for it.
    pub is_shared: bool,
}

impl Lease {
    /// No permission.
    pub const NONE: Self = Self { until: Time::LONG_AGO, is_shared: false };
}

/// A line for the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Whether the user may need to act.
    pub warning: bool,
    /// The line, which is safe to write to a terminal.
    pub text: String,
}
