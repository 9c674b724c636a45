//! What really happened in a fault run. Times are by the world's clock.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, Time};
use sage_overlay::{App, NodeId, Order, SessionResults, Standing, TableStatus};

use super::GameStep;

/// Each person has two choices of their own in every action, so a frame's tallies show exactly who was
/// counted, how often, and with which value.
pub const MAX_PEOPLE: usize = 32;

/// The time in which an app is back on its own terms after a full channel.
pub const RECOVERY: Duration = Duration::from_secs(30);

/// Two tabs' ballots that are closer than the network's longest delays may stand in either order.
pub const CONCURRENT: Duration = Duration::from_secs(1);

/// A message that takes longer than this has been held up by a fault.
const LAN_DELAY: Duration = Duration::from_millis(50);

/// All that the checkers know about a run.
#[derive(Clone, Debug)]
pub struct History {
    /// The seed that replays the run.
    pub seed: u64,
    /// Which of the seed's runs this is.
    pub kind: RunKind,
    /// The hosted app.
    pub app: App,
    /// The TTL of the app's continuous actions.
    pub ttl: Duration,
    /// The frames that hosts have sent to outputs, while on the network.
    pub frames: Vec<EmittedFrame>,
    /// The game in each of those frames, if the run has one.
    pub game: Vec<GameStep>,
    /// The crowd.
    pub people: Vec<Person>,
    /// When the network was healthy, and had been for 5 s.
    pub healthy: Vec<Range<Time>>,
    /// The death of one server while the network was healthy.
    pub death: Option<Death>,
    /// With a standby, each loss of the active host while the network was healthy.
    pub takeovers: Vec<Takeover>,
    /// With plain servers as successors, from the host's return until it had had the show back for half a second.
    pub host_return: Option<Range<Time>>,
    /// How many frames plain servers have sent to outputs.
    pub stray_outputs: usize,
    /// Every message and all gossip that has reached a guest.
    pub guests_heard: Vec<(Time, Vec<u8>)>,
    /// The bytes that no guest may be sent, by what they are.
    pub secrets: BTreeMap<String, Vec<u8>>,
    /// The second show on the network, if there is one.
    pub other_show: Option<OtherShow>,
    /// With a standby, each wait until it was in step.
    pub pairings: Vec<Range<Time>>,
    /// When both hosts may have been active.
    pub divided: Vec<Range<Time>>,
    /// Whether the hosts ended with the same ballots and switches on disk.
    pub disks_agree: bool,
    /// The operator's orders, but for those that an active host refused.
    pub orders: Vec<GivenOrder>,
    /// The sessions that either host has archived, and when.
    pub archives: Vec<(Time, SessionResults)>,
    /// When an edit had made the poll a continuous action.
    pub without_poll: Vec<Range<Time>>,
    /// When the host was frozen or short of processor.
    pub host_stalls: Vec<Range<Time>>,
    /// When the last fault ended.
    pub faults_ended: Time,
    /// Five seconds after the last fault, and the longest hold of a link that was slowed; or thirty after a full channel.
    pub settled: Time,
    /// Each server's view of who holds each task, from time to time.
    pub placements: Vec<(Time, Vec<Vec<NodeId>>)>,
    /// The capacity of all servers together, from time to time once the show has settled.
    pub capacities: Vec<(Time, u32)>,
    /// Each server's tables, from time to time.
    pub tables: Vec<(Time, TableStatus)>,
    /// How much the host had given up for the channel, from time to time.
    pub air_levels: Vec<(Time, u32)>,
    /// For some seeds, another crowd on a channel with and without more servers.
    pub comparison: Option<Comparison>,
    /// What went wrong when, and what devices logged.
    pub trace: Vec<(Time, String)>,
}

/// The runs that each seed has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    /// One host, whose servers have `--no-standby`.
    OneHost,
    /// Two hosts with a key, whose servers have `--no-standby`.
    TwoHosts,
    /// One host and accepted servers that carry its show, beside guests and a second show.
    Successors,
}

/// Another room's show, whose app has the same name.
#[derive(Clone, Debug)]
pub struct OtherShow {
    /// How many people it has.
    pub people: u32,
    /// The frames of its host.
    pub frames: Vec<(Time, Arc<Frame>)>,
}

impl RunKind {
    /// The flag of `sim faults` that chooses the run.
    pub fn flag(self) -> &'static str {
        match self {
            Self::OneHost => "--hosts 1",
            Self::TwoHosts => "--hosts 2",
            Self::Successors => "--successors",
        }
    }
}

/// An order of the operator's.
#[derive(Clone, Debug)]
pub struct GivenOrder {
    /// What was ordered.
    pub order: Order,
    /// The scene, ballot or nickname that the order names, the text of its cue, or the id of the order that it undoes.
    pub subject: String,
    /// The group that a cue is for, if it is not for all.
    pub group: Option<String>,
    /// From the order until it had done all that it would.
    pub during: Range<Time>,
    /// Whether the desk said that the order was taken. If not, it may have been.
    pub is_saved: bool,
    /// The id under which the desk offered to undo the order.
    pub undo_id: Option<String>,
    /// From when the order may have been undone.
    pub undo_began: Option<Time>,
    /// From when the order is known to be undone.
    pub undo_saved: Option<Time>,
}

/// A frame of the host, with the timing that was in force for it.
#[derive(Clone, Debug)]
pub struct EmittedFrame {
    /// When the host emitted the frame.
    pub at: Time,
    /// The index of the host.
    pub host: usize,
    /// When the host had last started.
    pub run: Time,
    /// The frame.
    pub frame: Arc<Frame>,
    /// The hop budgets of the whole tree.
    pub budgets: Duration,
    /// The longest period that was recently in force, as a multiple of the app's.
    pub stretch: u32,
    /// The longest that a value from a calm link could recently last without renewal.
    pub ttl: Duration,
    /// How much longer a value lasts because its server has sent nothing, on a full channel.
    pub outlasts: Duration,
}

/// One crowd on one channel, with the host alone and with more servers.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The size of the crowd.
    pub people: u32,
    /// The packets that the channel carries each second.
    pub packets: u32,
    /// Whether the channel is an access point with contention, and not one queue.
    pub is_radio: bool,
    /// The run with the host alone.
    pub alone: Trial,
    /// The run with more servers.
    pub together: Trial,
}

/// How a crowd fared once it had settled.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The servers, the host included.
    pub servers: u32,
    /// The share of the crowd that frames counted.
    pub counted: f64,
    /// From a change to its frame.
    pub median_ms: f64,
}

/// What one source id did. An id may be on several devices.
#[derive(Clone, Debug, Default)]
pub struct Person {
    /// When the person's source started.
    pub arrived: Option<Time>,
    /// When the source stopped, with a goodbye or without one.
    pub left: Option<Time>,
    /// When messages that the source sent before it left reached a server. A fault can delay them by seconds.
    pub late_deliveries: Vec<Time>,
    /// Each group that the source was assigned, and from when.
    pub groups: Vec<(Time, String)>,
    /// The hold that the source's last values asked for, because its link was slow.
    pub hold: Duration,
    /// The longest hold that the source has asked for. Any message may be the last to get through a fault.
    pub longest_hold: Duration,
    /// When the source was last seen to be slowed by a congested link.
    pub slowed_at: Option<Time>,
    /// The values that the person held, in order.
    pub held: Vec<HeldValue>,
    /// When the person pressed.
    pub pressed: Vec<Time>,
    /// How many presses were acknowledged.
    pub acked: usize,
    /// The person's ballots, in order.
    pub cast: Vec<Cast>,
    /// The person's devices.
    pub tabs: Vec<Tab>,
    /// When the source learnt that the ballot with this index in `cast` was on disk.
    pub confirmed: Vec<(Time, usize)>,
    /// Whether the person is on the island that the first host reaches only through a relay.
    pub is_far: bool,
    /// The person's answers to questions, in order.
    pub answers: Vec<Answer>,
    /// The nicknames that the person chose, in order.
    pub nicknames: Vec<ChosenNickname>,
    /// When a tab was told a question's correct answer or its own verdict, and the question's name.
    pub told_answers: Vec<(Time, String)>,
}

/// One answer to a question.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// When the person answered.
    pub at: Time,
    /// The question's name.
    pub question: &'static str,
    /// Whether the answer is the person's second choice, which is the correct one.
    pub is_right: bool,
    /// When the source learnt that the answer was on disk.
    pub confirmed: Option<Time>,
}

/// One choice of a nickname.
#[derive(Clone, Debug)]
pub struct ChosenNickname {
    /// When the person chose.
    pub at: Time,
    /// The nickname. No two choices have the same.
    pub text: String,
    /// When the source learnt that the nickname was taken, or refused.
    pub answered: Option<Time>,
    /// Whether the nickname was taken.
    pub is_confirmed: bool,
}

/// One ballot in the poll.
#[derive(Clone, Copy, Debug)]
pub struct Cast {
    /// When the person voted.
    pub at: Time,
    /// Which of the person's two choices.
    pub side: bool,
    /// The index of the tab.
    pub tab: usize,
    /// Whether the tab has been told that it is confirmed, or refused.
    pub is_answered: bool,
}

/// One device of a person, as it was when the run ended.
#[derive(Clone, Debug, Default)]
pub struct Tab {
    /// When the device started.
    pub opened: Time,
    /// The group in its terms.
    pub group: Option<String>,
    /// Whether its terms have the poll as a ballot.
    pub has_poll: bool,
    /// The choice that it shows as counted.
    pub shown: Option<bool>,
    /// Whether it was refused because joins were locked.
    pub is_locked_out: bool,
    /// The scene in its terms.
    pub scene: Option<String>,
    /// The text of its cue.
    pub cue: Option<String>,
    /// The score and the nickname that it shows.
    pub standing: Standing,
}

/// What a person held from one change until the next.
#[derive(Clone, Copy, Debug)]
pub struct HeldValue {
    /// When the person changed to these values.
    pub since: Time,
    /// Which of the person's two choices of `pick`.
    pub side: bool,
    /// The value of `tilt`.
    pub tilt: f64,
}

/// One server dies, and nothing else happens for a while.
#[derive(Clone, Debug)]
pub struct Death {
    /// From the death until the next fault.
    pub during: Range<Time>,
    /// For each person, whether replicas should have hidden the death.
    pub hidden: Vec<bool>,
}

/// The active host is lost, and nothing else happens for a while.
#[derive(Clone, Debug)]
pub struct Takeover {
    /// How it was lost.
    pub loss: HostLoss,
    /// From the loss until the host returned.
    pub during: Range<Time>,
    /// When the next fault came.
    pub ended: Time,
    /// Whether the standby had the operator's last order.
    pub kept_order: bool,
}

/// How a host is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostLoss {
    /// The process dies, and its links are reset.
    Crash,
    /// The device dies silently.
    PowerCut,
    /// The process stops, and later goes on.
    Freeze,
    /// The host runs on, cut off from everybody.
    Cable,
    /// Ctrl-C.
    Stop,
    /// The operator's order.
    HandOver,
}

impl History {
    pub(super) fn new(seed: u64, kind: RunKind, app: App, ttl: Duration) -> Self {
        Self {
            seed,
            kind,
            app,
            ttl,
            frames: Vec::new(),
            game: Vec::new(),
            people: Vec::new(),
            healthy: Vec::new(),
            death: None,
            takeovers: Vec::new(),
            host_return: None,
            stray_outputs: 0,
            guests_heard: Vec::new(),
            secrets: BTreeMap::new(),
            other_show: None,
            pairings: Vec::new(),
            divided: Vec::new(),
            disks_agree: true,
            orders: Vec::new(),
            archives: Vec::new(),
            without_poll: Vec::new(),
            host_stalls: Vec::new(),
            faults_ended: Time::NEVER,
            settled: Time::NEVER,
            air_levels: Vec::new(),
            comparison: None,
            placements: Vec::new(),
            capacities: Vec::new(),
            tables: Vec::new(),
            trace: Vec::new(),
        }
    }

    /// Whether the app has a quiz.
    pub fn has_scenes(&self) -> bool {
        self.app.scene_names().next().is_some()
    }

    /// Whether the poll was a ballot at `time`.
    pub fn has_poll_at(&self, time: Time) -> bool {
        !self.without_poll.iter().any(|span| span.contains(&time))
    }

    /// The span around `time` in which both hosts may have been active, if there is one.
    pub fn division_at(&self, time: Time) -> Option<&Range<Time>> {
        self.divided.iter().find(|span| span.contains(&time))
    }

    /// The orders of one kind.
    pub fn given(&self, order: Order) -> impl Iterator<Item = &GivenOrder> {
        self.orders.iter().filter(move |given| given.order == order)
    }
}

impl GivenOrder {
    /// An order that has yet to be given.
    pub fn new(order: Order) -> Self {
        Self::about(order, "")
    }

    /// An order that names something, and has yet to be given.
    pub fn about(order: Order, subject: &str) -> Self {
        Self {
            order,
            subject: subject.into(),
            group: None,
            during: Time::NEVER..Time::NEVER,
            is_saved: false,
            undo_id: None,
            undo_began: None,
            undo_saved: None,
        }
    }
}

impl EmittedFrame {
    /// The longest that the last value of a person who has gone can count.
    pub fn lifetime_for(&self, person: &Person) -> Duration {
        let was_held_up = person.gone_since(self.at) > person.left.map(|left| left + LAN_DELAY);
        self.ttl.max(if was_held_up { person.longest_hold } else { person.hold }) + self.outlasts
    }

    /// Whether the frame says that a ballot takes no votes.
    pub fn is_closed(&self, action: &str) -> bool {
        self.frame.closed.iter().any(|closed| closed == action)
    }

    /// How often each group counted a person's two choices of `action`.
    pub fn counts(&self, action: &str, person: usize) -> impl Iterator<Item = [u64; 2]> {
        let tallies = self.frame.groups.values().filter_map(move |group| group.actions.get(action)?.tally.as_ref());
        tallies.map(move |tally| [tally[2 * person], tally[2 * person + 1]])
    }

    /// The choices of a person that are counted, in any group.
    pub fn values(&self, action: &str, person: usize) -> Vec<bool> {
        self.counts(action, person)
            .flat_map(|counts| [false, true].into_iter().filter(move |&side| counts[usize::from(side)] > 0))
            .collect()
    }
}

impl Person {
    /// When a server last heard the person before `time`, if they had left by then.
    pub fn gone_since(&self, time: Time) -> Option<Time> {
        self.late_deliveries
            .iter()
            .rfind(|&&delivery| delivery <= time)
            .copied()
            .or(self.left.filter(|&left| left <= time))
    }

    /// When the source learnt that the ballot with this index in `cast` was on disk.
    pub fn confirmed_at(&self, ballot: usize) -> Option<Time> {
        self.confirmed.iter().find(|&&(_, confirmed)| confirmed == ballot).map(|&(at, _)| at)
    }

    /// The person's group at `time`.
    pub fn group_at(&self, time: Time) -> Option<&String> {
        self.groups.iter().rfind(|(since, _)| *since <= time).map(|(_, group)| group)
    }

    /// Whether the person was holding a value throughout `span`.
    pub fn holds_throughout(&self, span: Range<Time>) -> bool {
        self.held.first().is_some_and(|first| first.since <= span.start)
            && self.left.is_none_or(|left| left >= span.end)
    }
}

/// Formats a time for traces and violations.
pub fn seconds(time: Time) -> String {
    format!("{:.3} s", (time - Time::ZERO).as_secs_f64())
}
