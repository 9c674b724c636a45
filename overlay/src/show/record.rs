//! The records of the log. They use names, so they outlast edits to the app.
//!
//! A record's time is in milliseconds since 1970 by the host's clock, which never goes back. Nothing that a phone sends
//! can put a time ahead of that clock. Times decide between two hosts' records when their logs merge.

use std::sync::Arc;

use sage_aggregation::{Datum, SourceKey, Stamp};
use serde::{Deserialize, Serialize};

use super::{Game, Switch, Undoable};
use crate::app::App;
use crate::identity::NodeId;

/// One line of a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Record {
    /// A ballot was cast or withdrawn.
    Cast(Ballot),
    /// All ballots and presses of an action so far are void.
    Reset {
        /// The action's name.
        reset: String,
        /// Names the round that begins. It is higher than the last.
        round: u64,
    },
    /// Somebody was let in, or changed group.
    Member(Member),
    /// A switch was set.
    Switch {
        /// The switch, and its position.
        switch: Switch,
        /// When it was set.
        at: u64,
    },
    /// A host began to run from a journal. If that is another journal than so far, nothing before this record counts.
    Run(Run),
    /// A host that shares the journal has these secrets.
    Secrets(Secrets),
    /// Somebody chose a nickname, or the operator removed it.
    Nickname(Nickname),
    /// A new session began. Earlier ballots, nicknames and switches are void, but for which app phones show.
    Afresh {
        /// When it began. This is the round of every ballot that has not been reset since.
        afresh: u64,
        /// The session's id, if that is not `afresh`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        session: Option<u64>,
    },
    /// The show goes on with this version of its app.
    App {
        /// The app, with its correct answers.
        app: Arc<App>,
        /// How many edits have led to it.
        edits: u32,
    },
    /// An earlier version of a ballot has votes. The records of edits imply this, so only a compacted log has it.
    Wording {
        /// The ballot's name.
        ballot: String,
        /// As in a [`Ballot`].
        version: u32,
        /// What that version's votes are read against.
        wording: Wording,
    },
    /// An order that can be taken back was given.
    Undoable(Undoable),
    /// An order has removed or replaced this record, and would bring it back if it were undone.
    Removed {
        /// The order's id.
        removed_by: u64,
        /// The record.
        record: Box<Record>,
    },
    /// An order was taken back.
    Undo {
        /// The order's id.
        undo: u64,
        /// When it was taken back.
        at: u64,
    },
    /// A session ended as by [`Record::Afresh`], and the one before it came back.
    Resume {
        /// When that was.
        resume: u64,
    },
    /// A host has this app file.
    File(HostFile),
    /// A device was accepted or expelled.
    Crew(CrewMember),
}

/// A ballot as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    /// The action's name.
    pub action: String,
    /// Who cast the ballot. A later ballot of the same source and action replaces this one.
    pub source: SourceKey,
    /// The group that the ballot counts in.
    pub group: String,
    /// Null if the ballot was withdrawn.
    pub value: Datum,
    /// The source's number for the ballot.
    pub stamp: Option<Stamp>,
    /// When the voter first gave this answer, as far as servers have measured it. A quiz ranks by this time.
    #[serde(default)]
    pub at: u64,
    /// When the voter last acted, by their own word, if that is not `at`. It only orders the voter's own ballots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acted: Option<u64>,
    /// The round that the ballot belongs to. Format 1 has none.
    #[serde(default)]
    pub round: u64,
    /// Names the wording that the voter saw.
    #[serde(default)]
    pub version: u32,
}

/// A ballot as an earlier app had it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wording {
    /// An app with only that ballot.
    pub app: Arc<App>,
    /// The time of the last record before an edit changed the ballot.
    pub until: u64,
}

/// A source that has been let in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// The source.
    #[serde(rename = "member")]
    pub source: SourceKey,
    /// The source's group.
    pub group: String,
    /// Hashes of the ids and the ticket that it came with. They are the same in every app, so a person can follow a show.
    pub credentials: Vec<u64>,
    /// When it joined that group.
    pub at: u64,
    /// The source's number for its last nickname, in any session. A copy of that message may still be on its way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nickname_stamp: Option<Stamp>,
}

/// What a leaderboard calls a source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nickname {
    /// The source.
    #[serde(rename = "named")]
    pub source: SourceKey,
    /// None if the operator has removed it.
    pub nickname: Option<String>,
    /// The source's number for its last nickname.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
    /// When it was chosen or removed.
    pub at: u64,
}

/// Names a journal, and the last start of a host from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// The journal's random id.
    pub journal: u64,
    /// When the journal was begun. This is the round of a ballot that has never been reset.
    pub created: u64,
    /// The host's epoch.
    pub epoch: u64,
    /// Whether a standby may have gone on with the show, so that a host must listen for it before it starts.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub is_shared: bool,
}

/// A host's app file, as the show last saw it. The show's own app also has the other hosts' edits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostFile {
    /// The host's id.
    #[serde(rename = "file_of")]
    pub host: NodeId,
    /// The app in the file.
    #[serde(rename = "file")]
    pub app: Arc<App>,
    /// Whether the file is an edit, and not only what the host has come with.
    pub is_edit: bool,
    /// When the show saw it.
    pub at: u64,
}

/// A device that is crew, or has been.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrewMember {
    /// The device's key.
    #[serde(rename = "crew")]
    pub device: NodeId,
    /// What people called the device.
    pub name: String,
    /// Whether the device was accepted, and not expelled.
    pub is_crew: bool,
    /// Whether the device was accepted as a second host.
    pub is_host: bool,
    /// When that was.
    pub at: u64,
}

/// What lets one host's desk link and printed tickets work on another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Secrets {
    /// The host's id.
    pub host: String,
    /// The key of the host's device. The secrets count only while that is crew. Format 3 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<NodeId>,
    /// A hash of the desk's token.
    pub token: [u8; 32],
    /// What the host's tickets are made from, if its app has any.
    pub tickets: Option<[u8; 32]>,
    /// When the secrets were recorded.
    pub at: u64,
}

/// Bytes in the line of a usual record, such as a ballot.
const LINE_BYTES: usize = 128;

impl Record {
    /// How many usual lines the record counts as, in the limits of a journal and its queues.
    pub(crate) fn lines(&self) -> u64 {
        match self {
            Self::Switch { switch: Switch::Game(Game { state: Some(state), .. }), .. } => {
                1 + (state.as_json().len() / LINE_BYTES) as u64
            }
            _ => 1,
        }
    }

    pub(crate) fn time(&self) -> u64 {
        match *self {
            Self::Cast(Ballot { at, acted, .. }) => at.max(acted.unwrap_or(0)),
            Self::Member(Member { at, .. }) | Self::Nickname(Nickname { at, .. }) | Self::Switch { at, .. } => at,
            Self::Reset { round: at, .. } | Self::Afresh { afresh: at, .. } => at,
            Self::Run(Run { epoch: at, .. }) | Self::Secrets(Secrets { at, .. }) => at,
            Self::Undoable(Undoable { id: at, .. }) | Self::Undo { at, .. } | Self::Resume { resume: at } => at,
            Self::File(HostFile { at, .. }) | Self::Crew(CrewMember { at, .. }) => at,
            Self::App { .. } | Self::Wording { .. } | Self::Removed { .. } => 0,
        }
    }
}

impl Ballot {
    /// The version of a ballot of format 1 or 2. It stands for the wording in the first app that the log is given.
    pub(super) const UNKNOWN_VERSION: u32 = 0;

    pub(super) fn acted(&self) -> u64 {
        self.acted.unwrap_or(self.at)
    }

    /// Whether the ballot is a later act of its voter than the one that is `held`, or the same act.
    pub(super) fn follows(&self, held: &Self) -> bool {
        is_later_by_number(self.stamp, held.stamp).unwrap_or(self.acted() >= held.acted())
    }
}

impl Nickname {
    /// Whether the nickname is a later choice of its source than the one that is `held`.
    pub(super) fn follows(&self, held: &Self) -> bool {
        is_later_by_number(self.stamp, held.stamp).unwrap_or(self.at > held.at)
    }
}

/// None if the numbers cannot tell: one is missing, they are of two runs, or they are the same.
fn is_later_by_number(new: Option<Stamp>, old: Option<Stamp>) -> Option<bool> {
    let (new, old) = new.zip(old)?;
    (new.run == old.run && new.seq != old.seq).then_some(new.seq > old.seq)
}
