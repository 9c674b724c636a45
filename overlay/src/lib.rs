//! Sage's protocol, as state machines with no I/O.
//!
//! There are three [`Machine`]s. A [`Server`] takes sources, folds their values and may host apps. A
//! [`Source`] is one participant. An [`Observer`] reads frames or a server's status. Each is given
//! the time and an [`Input`], and answers with [`Output`]s; the real node and the simulator call
//! nothing else, and both move only bytes.
//!
//! ```text
//! value   client → sessions → serving::parent → serving::holder → host::active::frames → Frame
//! ballot  client → sessions → serving::parent → host::active::requests → show → host::journal
//! order   Input::Command → host::orders → show → host::journal
//! table   host::active::placement → serving::host_link → parent, holder and sessions
//! ```
//!
//! This crate is a part of `sage-node`, and is released in step with it. Only what that crate re-exports is stable.

mod adapt;
mod air;
mod app;
mod client;
mod collections;
mod host;
mod identity;
pub mod limits;
mod machine;
mod membership;
mod server;
mod serving;
mod sessions;
mod show;
mod source_protocol;
mod timeouts;
mod wire;

pub use adapt::{AdapterMaker, PeriodAdapter};
pub use air::ChannelCapacity;
pub use app::{
    ActionDraft, App, AppDraft, AppFiles, Cue, FileError, GroupDraft, GroupLook, GroupOutline, HostKeys, NoFiles,
    Outline, SceneOutline, portable_path,
};
pub use client::{ClientConfig, Crowd, Interest, Observer, Source, SourceConfig};
pub use host::{
    AlgorithmMaker, CrewView, DeskGrant, DeviceView, HostHealth, HostView, Hosting, OtherDesk, TimingSample,
    TimingView, command_stopped_host, show_at_start, show_with_app,
};
pub use identity::tickets::tickets;
pub use identity::{
    Identity, LinkId, Mandate, NetworkKey, NodeId, NotAShowId, ShowId, cue_token, from_peer_id, to_peer_id,
};
pub use machine::{
    Edit, Finished, FrameOrigin, Input, Job, JournalId, JournalWrite, Lease, LocalSetup, Machine, Notice, Output,
    PageFiles, SlotInput, UserInput,
};
pub use server::{Server, ServerConfig};
pub use serving::ShowQuery;
pub use serving::holder::{Coverage, Work};
pub use show::{
    ActionResults, AnswerCount, Applied, Ballot, Command, Controls, DeskNotice, GivenAnswer, KeyControls, NamedPlayer,
    Order, OrderError, PlayerAnswers, PlayerScore, Record, Run, SessionResults, Show, Snapshot, Standing, Switch,
    UndoView,
};
pub use source_protocol::{
    Act, EchoReply, ErrorCode, Join, Joined, Look, Occasion, Offer, Refusal, Reply, Request, ServerOffer, ShowOffer,
    Values,
};
pub use wire::settings::OwnPages;
pub use wire::{
    AirStatus, AppStatus, HostRole, HostingStatus, NodeStatus, ProposalStatus, QosStatus, SeatStatus, Status,
    TableStatus, TaskStatus, WaitingStatus,
};

/// Reading TOML with the same care as app files, for a host's own keys and for scenario files.
pub mod toml_file {
    pub use crate::app::fields::{Fields, is_same_word, parse, suggest};
    pub use crate::app::spelling::repeated_texts;
    pub use crate::app::text::decode;
}

/// Whether `bytes` are a message or gossip of this release. Fuzzers use it to reach further.
#[doc(hidden)]
pub fn is_readable(bytes: &[u8]) -> bool {
    wire::decode::<wire::Message>(bytes).is_ok() || wire::Gossip::open(bytes, None, NodeId::NOBODY).is_some()
}

/// A seeded generator that is the same on every platform.
type Rng = rand::rngs::Xoshiro256PlusPlus;

/// Messages and app files count in milliseconds.
const fn millis(count: u32) -> std::time::Duration {
    std::time::Duration::from_millis(count as u64)
}

/// Whether a field can be left out of a message.
fn is_default<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}
