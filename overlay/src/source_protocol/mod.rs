//! The source protocol. Browsers and programs speak it as JSON, and native sources as CBOR.

mod json;
mod refusal;
mod timing;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use sage_aggregation::{Action, ActionSpec, Datum, GroupFrame, Kind, Named, Value, quoted};
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

pub use self::refusal::{ErrorCode, Refusal};
pub use self::timing::EchoReply;
pub(crate) use self::timing::{Pace, Timing};
use crate::adapt::{Adaptation, Tuning};
use crate::app::{Cue, GroupLook};
use crate::identity::{NodeId, ShowId};
use crate::limits;
use crate::show::{Standing, clean_nickname};

/// What a source says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Request {
    /// Joins an app.
    Join(Box<Join>),
    /// A value, a ballot or a press.
    Act(Act),
    /// Several continuous values.
    Values(Values),
    /// Chooses what the leaderboard calls the source.
    Nickname {
        /// The text.
        nickname: String,
        /// The source's number for the message.
        seq: Option<u64>,
    },
    /// Still here.
    Here,
    /// Out at once. The number is the `seq` of the message.
    Leave(Option<u64>),
    /// Asks which apps there are, and which servers have room for one.
    Look(Box<Look>),
}

/// What a source is looking for.
#[derive(Clone, Debug, Default, PartialEq, Serialize_tuple, Deserialize_tuple)]
#[non_exhaustive]
pub struct Look {
    /// The app; or else the one joined, or the only one.
    pub app: Option<String>,
    /// The show; or else the one joined, or the only one that fits.
    pub show: Option<ShowId>,
    /// For how long the show has been silent, if the source would take one that has begun since.
    pub silent_ms: Option<u32>,
    /// Whether the source is about to go to the first server named.
    pub placing: bool,
}

/// A value, a ballot or a press.
#[derive(Clone, Debug, PartialEq, Serialize_tuple, Deserialize_tuple)]
pub struct Act {
    /// The action's name.
    pub action: String,
    /// None for a plain press. A null withdraws.
    #[serde(with = "given")]
    pub value: Option<Datum>,
    /// The source's number for the message.
    pub seq: Option<u64>,
    /// What the person saw, if this is a ballot or a press and the source says.
    pub occasion: Option<Occasion>,
}

/// The terms under which a person cast a ballot or pressed. A message that is held up does not count under later ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize_tuple, Deserialize_tuple)]
pub struct Occasion {
    /// A ballot's round.
    pub round: Option<u64>,
    /// The epoch in which a press was first sent.
    pub epoch: Option<u64>,
    /// How long ago the person cast a ballot.
    pub age_ms: u32,
}

/// Several continuous values. Each is taken or refused as an [`Act`] would be.
#[derive(Clone, Debug, PartialEq, Serialize_tuple, Deserialize_tuple)]
pub struct Values {
    /// Each action's name, and its value. A null withdraws.
    pub values: Vec<(String, Datum)>,
    /// The source's number for the message.
    pub seq: Option<u64>,
}

/// A source's first message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Join {
    /// The app's name.
    pub app: String,
    /// The app's show. It is needed where the name is ambiguous.
    pub show: Option<ShowId>,
    /// The source's secret name for itself.
    pub id: String,
    /// The group that the source wants.
    pub group: Option<String>,
    /// The app's join code.
    pub code: Option<String>,
    /// What the source's `seq` counts within.
    pub run: String,
    /// Whether the source wants to hear from a silent server.
    pub heartbeat: bool,
    /// Whether the source follows [`Joined::silence_ms`] or a pace of its own, so that heartbeats may be rarer.
    pub quiet: bool,
    /// Whether the source has another link, so that a full server may take this one away.
    pub spare: bool,
    /// Whether `group` is the one that the source was given before, which a restarted host gives it again.
    pub resume: bool,
    /// Whether the source wants to hear how its group is doing.
    pub results: bool,
    /// Whether the source wants to hear which ballots the host holds for it.
    pub ballots: bool,
    /// Whether each of the source's ballots has its round. A message without one is then never taken for a ballot,
    /// although an edit has made its action one.
    pub rounds: bool,
    /// Whether `ballots` should have only those of the current scene, so that they do not grow with the show.
    pub scenes: bool,
}

/// What a server says to a source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reply {
    /// Accepted; sent again when any of it changes.
    Joined(Box<Joined>),
    /// The host has the presses with these numbers.
    Acked(Vec<u64>),
    /// A ballot is on the host's disk.
    #[non_exhaustive]
    Confirmed {
        /// The action's name.
        action: String,
        /// The ballot, as it was sent.
        value: Datum,
        /// The ballot's number, if it had one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seq: Option<u64>,
    },
    /// All the ballots that the host holds for the source in this app, by their actions' names.
    Ballots(Named<Datum>),
    /// The source's part in a quiz. It goes to sources that want ballots.
    Standing(Box<Standing>),
    /// Still here.
    Here,
    /// How the source's group is doing, with the presses since the last one.
    Result(Arc<GroupFrame>),
    /// The answer to a look.
    Offer(Box<Offer>),
    /// A message was refused, and changed nothing.
    Error(Refusal),
    /// What the source should show from now on. An empty one clears the last.
    Cue(Box<Cue>),
    /// The answer to a message that asked for one.
    Echo(EchoReply),
}

/// The terms on which a source takes part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Joined {
    /// The app's name.
    pub app: String,
    /// The app's show.
    pub show: ShowId,
    /// The host's run. A new one voids unacknowledged presses.
    pub epoch: u64,
    /// The source's group.
    pub group: String,
    /// The shortest useful time between changes of a value.
    pub period_ms: u32,
    /// How long the source may be silent and stay in the population.
    pub presence_ms: u32,
    /// The silence after which a source that joined as `quiet` should seek another server, unless it sets its own
    /// pace. On a spare link it is three times this.
    pub silence_ms: u32,
    /// Whether the radio channel was full when these terms were sent: for this link, or for many of the server's if the
    /// source chooses its own pace. A careful source then stays with its server, and is slow to dial.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub congested: bool,
    /// What the source's group can do in the current scene.
    pub actions: Vec<ActionSpec>,
    /// The `--http` addresses of other servers, least occupied first.
    pub servers: Vec<SocketAddr>,
    /// How many servers a careful source keeps links to.
    pub links: u8,
    /// Whether this server hears the host.
    pub live: bool,
    /// Shown instead of the app's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The groups that the source may be in: all of them, or only its own if the host assigns them.
    pub groups: Vec<GroupLook>,
    /// The round of each ballot. Ballots of an earlier round have been reset.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rounds: BTreeMap<String, u64>,
    /// The ballots that take no votes at the moment.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub closed: Vec<String>,
    /// The app that the operator wants phones to show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub featured: Option<String>,
    /// The code of the language that pages use, if it is not the browser's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// The current scene. If it is a question, that is the ballot of the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scene: Option<String>,
    /// Rises whenever a scene or its timer starts, so it tells which of two servers is behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scene_since: Option<u64>,
    /// The scene's `label`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The time until the question closes by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remaining_ms: Option<u32>,
    /// The question's `correct`, once it is revealed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correct: Option<Datum>,
    /// Whether the scene shows the leaderboard.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub leaderboard: bool,
    /// Whether the app takes nicknames.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nicknames: bool,
    /// Whether the source's group has a cue. If not, one that the source got on an earlier link is over.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cued: bool,
    /// The path or the URL of the app's own page for phones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<String>,
    /// Whether any node may serve the show, so that the other servers may be strangers'.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub open: bool,
    /// The `--http` addresses of the host and the standby, if the app knows its voters by their ids. A page leaves its id
    /// there, in case its person comes back by that address.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub id_keepers: Vec<SocketAddr>,
    /// Whether the server takes this link for a spare one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) spare: bool,
    /// The rule by which a source moves its pace, and the rule's constants.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub(crate) adaptation: Adaptation,
    #[serde(skip_serializing_if = "crate::is_default")]
    pub(crate) adapt: Tuning,
}

/// What a server knows that helps a source find its place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Offer {
    /// The show that the rest is about, unless there are several or none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub show: Option<ShowId>,
    /// The shows to choose from, if the look was ambiguous.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shows: Vec<ShowOffer>,
    /// The running apps.
    pub apps: Vec<String>,
    /// The apps whose host this server has lost.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
    /// The `--http` address of the app's host, if it is another server and the app knows its voters by their ids. A page
    /// that has no id yet can fetch one from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id_at: Option<SocketAddr>,
    /// Whether any node may serve the app's show.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub open: bool,
    /// The app that `servers` is about.
    pub app: Option<String>,
    /// The app that the operator wants phones to show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub featured: Option<String>,
    /// Servers that hear the app's host, least occupied first. The sender is among them if it does.
    pub servers: Vec<ServerOffer>,
}

/// One of several shows that somebody may mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShowOffer {
    /// The show's id.
    pub id: ShowId,
    /// What people call the device that hosts the show.
    pub host: String,
    /// The names of the show's apps.
    pub apps: Vec<String>,
}

impl ShowOffer {
    /// Lists shows for a person.
    pub fn list(shows: &[Self]) -> String {
        Vec::from_iter(shows.iter().map(|show| format!("{} on {}", show.id, quoted(&show.host)))).join(", ")
    }
}

/// One server in an [`Offer`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServerOffer {
    /// The server's id.
    pub id: NodeId,
    /// Whether the server is the sender of the offer.
    pub here: bool,
    /// The server's addresses for nodes.
    pub listen: Vec<SocketAddr>,
    /// The server's address for browsers and programs.
    pub http: Option<SocketAddr>,
    /// The server's source links.
    pub clients: u32,
    /// The server's fair share of source links, relative to other servers.
    pub share: u32,
    /// Whether the server is at its limit.
    pub full: bool,
}

impl Request {
    pub(crate) fn seq(&self) -> Option<u64> {
        match *self {
            Self::Act(Act { seq, .. }) | Self::Values(Values { seq, .. }) | Self::Leave(seq) => seq,
            Self::Nickname { seq, .. } => seq,
            _ => None,
        }
    }

    /// Whether the message withdraws a value.
    pub(crate) fn withdraws(&self) -> bool {
        match self {
            Self::Act(act) => act.value.as_ref().is_some_and(Datum::is_null),
            Self::Values(Values { values, .. }) => values.iter().any(|(_, value)| value.is_null()),
            _ => false,
        }
    }
}

/// Reads the `value` of a message about `action`.
pub(crate) fn read_value(action: &Action, datum: Option<&Datum>) -> Result<Option<Value>, Refusal> {
    let refuse = |message| Refusal::new(ErrorCode::BadValue, message);
    if datum.is_none() && action.kind() != Kind::Discrete {
        return Err(refuse(format!("action {} needs a `value`; null withdraws it", quoted(action.name()))));
    }
    action.read(datum.unwrap_or(&Datum::Null)).map_err(|error| refuse(error.to_string()))
}

pub(crate) fn read_nickname(given: &str) -> Result<String, Refusal> {
    clean_nickname(given).ok_or_else(|| {
        let message = format!("a nickname has 1 to {} characters, and must show something", limits::NICKNAME_CHARS);
        Refusal::new(ErrorCode::BadValue, message)
    })
}

pub(crate) fn check_size(message: &[u8]) -> Result<(), Refusal> {
    if message.len() > limits::SOURCE_MESSAGE_BYTES {
        return Err(Refusal::bad_message(format!("a message may have up to {} bytes", limits::SOURCE_MESSAGE_BYTES)));
    }
    Ok(())
}

/// A withdrawal is a null value and a plain press has none. CBOR would write both as null, so a value
/// that is given goes in a list of one.
mod given {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Datum;

    pub fn serialize<S: Serializer>(value: &Option<Datum>, to: S) -> Result<S::Ok, S::Error> {
        value.as_ref().map(|datum| [datum]).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Datum>, D::Error> {
        Ok(Option::<[Datum; 1]>::deserialize(from)?.map(|[datum]| datum))
    }
}
