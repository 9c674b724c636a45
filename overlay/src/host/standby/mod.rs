//! Several hosts of one app. One is active, one stands by with a copy of the journal, and any others wait.
//!
//! Two machines cannot form a majority and a show must go on, so there is no consensus. In a partition both may be
//! active. When they meet one stands down, and every record has a time by which their journals merge.

mod bridge;
mod contest;
mod handover;
mod merge;
mod mirror;
mod pairing;
mod takeover;
mod view;
mod waking;

use std::net::SocketAddr;
use std::time::Duration;

use sage_aggregation::Time;

pub(super) use self::bridge::Bridge;
pub(super) use self::mirror::Mirror;
use self::waking::Doubt;
use super::HostedApp;
use crate::identity::{LinkId, NodeId};
use crate::machine::{Lease, Outbox, Output};
use crate::membership::Membership;
use crate::serving::host_link::HostLink;
use crate::wire::{HostRole, Message, Pairing, StandbyMessage};

/// How long a host may drive outputs after its last upkeep, if another could take over. The other waits longer than this
/// and a ping's interval together, so a host that was frozen drives nothing when it wakes.
const LEASE: Duration = Duration::from_millis(700);
/// How long a host without a key looks for another of its app, before it drives outputs.
const DISCOVERY_TIME: Duration = Duration::from_secs(1);

pub(super) struct Succession {
    pub role: HostRole,
    /// Whether the app can have a standby. That takes a key, since the journal has ballots and secrets.
    pub can_pair: bool,
    /// The other host of the pair, or the last that there was.
    partner: Option<Partner>,
    /// How many pairings this host has offered, and the latest that it has been offered.
    pairings: u64,
    offered: Option<Pairing>,
    /// When another host was last known to be active.
    host_heard: Time,
    /// When this host last became active, or stopped being so.
    since: Time,
    /// When a frame was last made or passed on, and its tick.
    pub last_tick: Option<(Time, u64)>,
    doubt: Option<Doubt>,
    /// Until this time the host counts as having had nobody around, which suggests that it was the one cut off.
    alone_until: Time,
    /// The epoch of the last rival that was told to stand down.
    beaten: Option<u64>,
    /// When a request or a claim may next be repeated.
    next_message: Time,
    drives_from: Time,
    lease: Lease,
}

struct Partner {
    node: NodeId,
    name: String,
    listen: Vec<SocketAddr>,
    /// Whether the journal is mirrored through a relay.
    is_relayed: bool,
    /// When the mirroring of the journal last began, and was last going on.
    paired: Time,
    linked: Time,
    /// Its last [`StandbyMessage::State`], and the last that it was sent.
    theirs: Option<(u64, bool)>,
    ours: Option<(u64, bool)>,
}

/// The other parts of the server that succession involves.
pub(crate) struct Surroundings<'a> {
    pub now: Time,
    pub membership: &'a mut Membership,
    /// The link to the host that this server follows for the app.
    pub host_link: Option<&'a HostLink>,
    /// When any source last sent this server a message.
    pub source_heard: Time,
    pub out: &'a mut Outbox,
}

impl Succession {
    /// `is_discovering` if other nodes may yet be found.
    pub fn new(now: Time, can_pair: bool, is_discovering: bool) -> Self {
        Self {
            role: if can_pair { HostRole::Waiting } else { HostRole::Active },
            can_pair,
            partner: None,
            pairings: 0,
            offered: None,
            host_heard: Time::LONG_AGO,
            since: now,
            last_tick: None,
            doubt: None,
            alone_until: Time::LONG_AGO,
            beaten: None,
            next_message: now,
            drives_from: if is_discovering && !can_pair { now + DISCOVERY_TIME } else { now },
            lease: Lease::NONE,
        }
    }

    /// Whether this host's frames are the app's.
    pub fn makes_frames(&self) -> bool {
        self.role == HostRole::Active && self.doubt.is_none()
    }
}

impl HostedApp {
    /// Whether the app's settings are published. A host without a key publishes them while it waits for the name.
    pub fn is_published(&self) -> bool {
        self.succession.role == HostRole::Active || !self.succession.can_pair
    }

    /// The standby, if this host is active and has one.
    pub(crate) fn standby(&self) -> Option<NodeId> {
        self.journal.mirror().and(self.succession.partner.as_ref()).map(|partner| partner.node)
    }

    /// Compares this host's role with what it should be.
    pub fn follow_role(&mut self, cx: &mut Surroundings<'_>) {
        self.end_doubt(cx);
        match (self.succession.can_pair, self.succession.role) {
            (false, _) => self.follow_name(cx),
            (true, HostRole::Active) => {
                self.note_company(cx);
                self.press_claim(cx);
            }
            (true, _) => {
                self.ask_to_follow(cx);
                self.take_over_if_due(cx);
            }
        }
        if self.succession.can_pair {
            self.keep_pair(cx);
        }
        self.renew_lease(cx.now, cx.out);
    }

    pub fn on_standby_message(
        &mut self,
        cx: &mut Surroundings<'_>,
        link: LinkId,
        from: NodeId,
        message: StandbyMessage,
    ) {
        let (is_active, is_pair) = (self.succession.role == HostRole::Active, self.journal.mirror() == Some(link));
        match message {
            _ if !self.succession.can_pair => return,
            StandbyMessage::Follow(offered) if is_active => self.on_follow(cx, link, from, offered),
            StandbyMessage::Accept { run, started, number } => {
                // Answers on two links may overtake each other, even from one run of a host to the next.
                let followed = cx.host_link.map(|host_link| host_link.settings().epoch);
                let is_old = self.succession.offered.is_some_and(|(epoch, last)| {
                    (run.epoch, number) < (epoch, last) && (epoch == run.epoch || followed == Some(epoch))
                });
                if !is_old {
                    self.succession.offered = Some((run.epoch, number));
                }
                if !is_old && !is_active {
                    self.on_accept(cx, link, from, run, started);
                }
            }
            StandbyMessage::Records(records) if is_pair => self.merge(records, cx.out),
            StandbyMessage::Stored(count) if is_pair => self.journal.on_mirrored(count),
            StandbyMessage::State { app_file, in_step } if is_pair => {
                self.succession.partner.iter_mut().for_each(|partner| partner.theirs = Some((app_file, in_step)))
            }
            StandbyMessage::Counted(presses) if is_pair && !is_active => self.presses.remember(presses),
            StandbyMessage::Unfiltered(frame) if is_pair && !is_active => self.last_frame = frame,
            StandbyMessage::Fire(presses) if is_pair && is_active => drop(self.queue_presses(cx.now, presses)),
            StandbyMessage::Probe(sent) if !is_active => {
                self.succession.host_heard = cx.now;
                self.tell(link, StandbyMessage::Echo(sent), cx.out)
            }
            StandbyMessage::Echo(sent) => drop(self.succession.doubt.take_if(|doubt| sent >= doubt.woke)),
            StandbyMessage::Summaries(report) if is_pair && !is_active => self.on_summaries(report),
            StandbyMessage::HandOver { tick, presses } if is_pair && !is_active => self.on_handover(cx, tick, presses),
            StandbyMessage::Rival(claim) if is_active => self.on_rival(cx, link, from, claim),
            StandbyMessage::StandDown { epoch } if is_active && epoch == self.settings.epoch => {
                self.stand_down(cx, from)
            }
            _ => return,
        }
        self.store(cx.out);
        self.renew_lease(cx.now, cx.out);
    }

    /// The server is stopping. Its last word on the outputs must hold while they fade.
    pub fn end_lease(&mut self, out: &mut Outbox) {
        if self.succession.makes_frames() {
            out.push(Output::Lease(self.app().name().into(), Lease { until: Time::NEVER, ..self.succession.lease }));
        }
    }

    pub(crate) fn tell(&self, link: LinkId, message: StandbyMessage, out: &mut Outbox) {
        out.send(link, Message::Standby(self.app().name().into(), Box::new(message)));
    }

    fn renew_lease(&mut self, now: Time, out: &mut Outbox) {
        let own = &mut self.succession;
        let lease = match own.partner.is_some() {
            _ if !own.makes_frames() || now < own.drives_from => Lease::NONE,
            true => Lease { until: now + LEASE, is_shared: true },
            false => Lease { until: Time::NEVER, is_shared: false },
        };
        if std::mem::replace(&mut own.lease, lease) != lease {
            out.push(Output::Lease(self.app().name().into(), lease));
        }
    }
}
