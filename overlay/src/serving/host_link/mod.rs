//! A server's link to the host of one app, and what comes down it: the table and the host's clock.

mod schedule;

use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Time, quoted};

pub(crate) use self::schedule::Schedule;
use crate::app::App;
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::Outbox;
use crate::membership::{Links, Membership, Offset, no_way_warning};
use crate::timeouts::{CUT_OFF_DELAY, EDIT_TIMEOUT, GOSSIP_DELAY};
use crate::wire::settings::{AppTag, RunState, Settings};
use crate::wire::table::{PublishedControls, Table};
use crate::wire::{CueChange, GroupCues, Message, Subscription, TimedCue, TokenCheck};

/// Two measurements of the host's clock that are closer than this count as the same.
const CLOCK_JITTER: Duration = Duration::from_millis(500);

pub(crate) struct HostLink {
    me: NodeId,
    settings: Arc<Settings>,
    tag: AppTag,
    link: Option<LinkId>,
    /// The host's clock, as it was last measured on `link`.
    pub(super) offset: Offset,
    /// The quickest round trip to the host, while the table has this server as distant.
    pub distance: Duration,
    /// The offset without its jitter, which would have every phone sent its pattern again.
    steady_offset: Offset,
    /// What the host has been asked to send of the frames, on `link`.
    subscribed: Subscription,
    /// The tokens for which this server passes orders on. They stand while the host changes.
    tokens: Vec<TokenCheck>,
    schedule: Option<Schedule>,
    /// The controls, the cues, the state of the channel and the standby stand while there is no table.
    controls: PublishedControls,
    cues: GroupCues,
    is_channel_full: bool,
    standby: Option<NodeId>,
    /// The last table, for its crew.
    last_table: Arc<Table>,
    /// Whether the host is heard; unknown until it first is.
    live: Option<bool>,
    outage: Option<Outage>,
    /// Until when the lack of a table is put down to an edit of the app, or a handover.
    editing_until: Option<Time>,
}

/// A time in which the host is not heard.
struct Outage {
    since: Time,
    is_cut_off: bool,
    has_warned: bool,
}

pub(crate) enum LinkChange {
    /// The link to the host is a new one. What was sent on the last may not have arrived.
    Attached,
    /// There is no link to the host any more, and so no table.
    Detached,
}

impl HostLink {
    pub fn new(me: NodeId, settings: Arc<Settings>) -> Self {
        Self {
            me,
            tag: settings.tag(),
            settings,
            link: None,
            offset: Offset::default(),
            distance: Duration::ZERO,
            steady_offset: Offset::default(),
            subscribed: Subscription::Nothing,
            tokens: Vec::new(),
            schedule: None,
            controls: PublishedControls::default(),
            cues: GroupCues::new(),
            is_channel_full: false,
            standby: None,
            last_table: Arc::default(),
            live: None,
            outage: None,
            editing_until: None,
        }
    }

    pub fn me(&self) -> NodeId {
        self.me
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub fn app(&self) -> &App {
        &self.settings.app
    }

    pub fn tag(&self) -> AppTag {
        self.tag
    }

    pub fn link(&self) -> Option<LinkId> {
        self.link
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        self.schedule.as_ref()
    }

    pub fn table(&self) -> Option<&Table> {
        self.schedule().map(|schedule| &*schedule.table)
    }

    pub fn controls(&self) -> &PublishedControls {
        &self.controls
    }

    /// The name of the current scene, once the host has said.
    pub fn scene(&self) -> Option<&str> {
        self.controls.scene.as_ref().map(|scene| scene.name.as_str())
    }

    pub fn cue(&self, group: u8) -> Option<&Arc<TimedCue>> {
        self.cues.get(usize::from(group))?.as_ref()
    }

    pub fn has_pattern(&self) -> bool {
        self.cues.iter().flatten().any(|timed| !timed.cue.pattern.is_empty())
    }

    /// A time of the host's, by this server's clock.
    pub fn to_local(&self, time: Time) -> Time {
        self.steady_offset.to_local(time)
    }

    pub fn tokens(&self) -> &[TokenCheck] {
        &self.tokens
    }

    pub fn standby(&self) -> Option<NodeId> {
        self.standby
    }

    /// Whether `node` may serve the app, as far as the host has said.
    pub fn admits(&self, node: NodeId) -> bool {
        !self.settings.is_guarded
            || [self.me, self.settings.host].contains(&node)
            || self.last_table.crew.contains(&node)
    }

    pub fn is_channel_full(&self) -> bool {
        self.is_channel_full
    }

    /// Whether the host has found this server's link to it slow.
    pub fn is_distant(&self) -> bool {
        self.table().is_some_and(|table| table.distant.contains(&self.me))
    }

    pub fn is_live(&self) -> bool {
        self.live == Some(true)
    }

    /// Whether the host has been out of reach for longer than a fault or a takeover explains.
    pub fn is_cut_off(&self) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.is_cut_off)
    }

    /// Whether any table has come, so that the controls are known.
    pub fn has_been_live(&self) -> bool {
        self.live.is_some()
    }

    /// Takes the best link to the host, and its clock.
    pub fn follow_links(&mut self, now: Time, links: &Links, out: &mut Outbox) -> Option<LinkChange> {
        // A guest that relays a circuit could read it, or answer in the host's place.
        let is_safe = |link: &LinkId| {
            let circuit = links.get(*link).filter(|link| link.is_relayed && self.settings.is_guarded);
            circuit.is_none_or(|circuit| circuit.proven_shows.contains(&self.settings.show))
        };
        if self.link.is_some_and(|link| !is_safe(&link)) {
            return Some(LinkChange::Detached);
        }
        let best = links.to(now, self.settings.host).filter(is_safe);
        let Some((link, offset)) = best.and_then(|link| Some((link, links.offset(link)?))) else {
            // The link in use serves until a better one has been measured.
            return links.offset(self.link?).is_none().then_some(LinkChange::Detached);
        };
        self.offset = offset;
        self.distance = links.quickest_round_trip(link).filter(|_| self.is_distant()).unwrap_or_default();
        if let Some(schedule) = &mut self.schedule {
            schedule.offset = offset;
        }
        if self.link == Some(link) {
            self.steady_offset = self.steady_offset.towards(offset);
            return None;
        }
        self.link = Some(link);
        self.steady_offset = offset;
        self.subscribed = Subscription::Nothing;
        out.send(link, Message::Ready(self.tag));
        Some(LinkChange::Attached)
    }

    /// Notes whether the host is heard, and tells the user when that changes.
    pub fn update_liveness(&mut self, now: Time, Membership { links, members, .. }: &Membership, out: &mut Outbox) {
        let host = self.settings.host;
        let is_current = self.settings.is_running() && !members.has_restarted(host, self.settings.incarnation);
        let has_table = (self.schedule.is_some() && is_current) || self.editing_until.is_some();
        let live = has_table && self.link.is_some_and(|link| links.is_responsive(now, link));
        let was_live = self.live;
        if live || was_live.is_some() {
            self.live = Some(live);
        }
        if host == self.me || live {
            self.outage = None;
        }
        if host == self.me {
            return;
        }
        let name = quoted(self.app().name());
        if !live {
            let outage = self.outage.get_or_insert(Outage { since: now, is_cut_off: false, has_warned: false });
            outage.is_cut_off = now - outage.since >= CUT_OFF_DELAY + links.slack;
            let is_running = members.heard(host) >= outage.since + GOSSIP_DELAY;
            if outage.is_cut_off && is_running && !outage.has_warned {
                outage.has_warned = true;
                out.warn(no_way_warning(&members.name(host), &name));
            }
        }
        match (was_live, live) {
            (None, true) => out.info(format!("serving {name}, hosted by {}", members.name(host))),
            (Some(true), false) => out.warn(format!("lost the host of {name}; keeping its sources until it is back")),
            (Some(false), true) => out.info(format!("the host of {name} is back")),
            _ => {}
        }
    }

    /// Takes a table that has come on `link`, and says whether it was valid.
    pub fn adopt_table(&mut self, link: LinkId, table: Arc<Table>, links: &Links) -> bool {
        let fits = table.groups.len() == self.app().groups().len() && table.is_within_limits();
        let Some(offset) = links.offset(link).filter(|_| fits && self.link == Some(link)) else { return false };
        let known = self.controls.scene.as_ref().and_then(|scene| scene.closes_at);
        self.controls = table.controls.clone();
        if let Some(closes_at) = self.controls.scene.as_mut().and_then(|scene| scene.closes_at.as_mut()) {
            // Each measurement of the host's clock differs a little, and that is no news to sources.
            let local = offset.to_local(*closes_at);
            *closes_at = known.filter(|&known| known.max(local) - known.min(local) < CLOCK_JITTER).unwrap_or(local);
        }
        self.is_channel_full = table.is_channel_full;
        self.standby = table.standby;
        self.last_table = table.clone();
        self.schedule = Some(Schedule::new(table, offset, self.app().period()));
        true
    }

    /// Takes the host's changes to the cues, but for any that no host could have checked.
    pub fn adopt_cues(&mut self, changes: Vec<CueChange>) {
        self.cues.resize(self.app().groups().len(), None);
        for CueChange { groups, cue } in changes {
            let cue = cue.filter(|timed| timed.cue.check().is_ok());
            for group in groups {
                if let Some(own) = self.cues.get_mut(usize::from(group)) {
                    own.clone_from(&cue);
                }
            }
        }
    }

    /// Takes the tokens that have come on `link`. With a guest's, this server would give the guest's orders to the next host.
    pub fn adopt_tokens(&mut self, link: LinkId, mut tokens: Vec<TokenCheck>) {
        if self.link == Some(link) && !self.settings.is_from_guest() {
            tokens.truncate(2 * (limits::HOSTS + 1));
            self.tokens = tokens;
        }
    }

    /// Takes the settings of a new run or a new host, or of an edit that has kept the layout.
    pub fn adopt_settings(&mut self, now: Time, settings: Arc<Settings>) {
        // Sources need not hear of the moment that a handover takes.
        let has_withdrawn = matches!(settings.state, RunState::Withdrawn { .. });
        if self.is_live() && (has_withdrawn || settings.host != self.settings.host) {
            self.editing_until = Some(now + EDIT_TIMEOUT);
        }
        self.tag = settings.tag();
        self.settings = settings;
    }

    /// Takes over from the host link of the layout before an edit.
    pub fn inherit(&mut self, now: Time, old: &Self) {
        self.live = old.live;
        self.tokens = old.tokens.clone();
        self.controls = old.controls.clone();
        self.editing_until = Some(now + EDIT_TIMEOUT);
        self.is_channel_full = old.is_channel_full;
        self.standby = old.standby;
        self.last_table = old.last_table.clone();
        let cue_of = |name| old.cue(old.app().group_named(name)?).cloned();
        self.cues = self.settings.app.groups().iter().map(|group| cue_of(&group.name)).collect();
    }

    /// Says, once, that every server has had time to hear of the last edit.
    pub fn take_edit_settled(&mut self, now: Time) -> bool {
        self.editing_until.take_if(|until| now >= *until).is_some()
    }

    pub fn detach(&mut self) {
        self.link = None;
        self.schedule = None;
    }

    /// Tells the host what this server wants of the frames, if that has changed.
    pub fn subscribe(&mut self, wanted: Subscription, out: &mut Outbox) {
        if let Some(link) = self.link.filter(|_| self.subscribed != wanted) {
            self.subscribed = wanted;
            out.send(link, Message::Subscribe { tag: self.tag, wanted });
        }
    }
}
