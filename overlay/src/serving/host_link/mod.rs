//! A server's link to the host of one app, and what comes down it: the table and the host's clock.

mod schedule;

use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Time, quoted};

pub(crate) use self::schedule::Schedule;
use crate::adapt::Adaptation;
use crate::air::{Air, JAM_DELAY, Level};
use crate::app::App;
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::membership::{Links, Membership, Offset};
use crate::timeouts::{CUT_OFF_DELAY, EDIT_TIMEOUT, GOSSIP_DELAY};
use crate::wire::settings::{AppTag, Settings};
use crate::wire::table::{PublishedControls, Table};
use crate::wire::{CueChange, GroupCues, Message, TimedCue};

/// Two measurements of the host's clock that are closer than this count as the same.
const CLOCK_JITTER: Duration = Duration::from_millis(500);
/// How long after a jam a server goes back to the host's level.
const JAM_MEMORY: Duration = Duration::from_secs(4);

pub(crate) struct HostLink {
    me: NodeId,
    settings: Arc<Settings>,
    tag: AppTag,
    link: Option<LinkId>,
    /// The host's clock, as it was last measured on `link`.
    offset: Offset,
    /// The same without its jitter, which would have every phone sent its pattern again.
    steady_offset: Offset,
    /// Whether the host has been asked for frames on `link`.
    subscribed: bool,
    schedule: Option<Schedule>,
    /// The controls and the level of the last table. They stand while there is no table.
    controls: PublishedControls,
    cues: GroupCues,
    air: Air,
    standby: Option<NodeId>,
    /// When this server last saw a jam, while it acts on that by itself.
    jammed_at: Option<Time>,
    /// Whether the host is heard; unknown until it first is.
    live: Option<bool>,
    unheard_since: Option<Time>,
    is_cut_off: bool,
    has_warned_of_cut: bool,
    /// Until when the lack of a table is put down to an edit of the app, or a handover.
    editing_until: Option<Time>,
}

pub(crate) enum LinkChange {
    /// The link to the host is a new one. What was sent on the last may not have arrived.
    Attached,
    /// There is no link to the host any more, and so no table.
    Detached,
}

impl HostLink {
    pub fn new(me: NodeId, settings: Arc<Settings>) -> Self {
        let (link, subscribed, schedule, controls, air, jammed_at, live, editing_until) = Default::default();
        Self {
            me,
            tag: settings.tag(),
            settings,
            link,
            offset: Offset::default(),
            steady_offset: Offset::default(),
            subscribed,
            schedule,
            controls,
            cues: GroupCues::new(),
            air,
            standby: None,
            jammed_at,
            live,
            unheard_since: None,
            is_cut_off: false,
            has_warned_of_cut: false,
            editing_until,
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

    pub fn link_and_offset(&self) -> Option<(LinkId, Offset)> {
        Some((self.link?, self.offset))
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

    pub fn standby(&self) -> Option<NodeId> {
        self.standby
    }

    pub fn air(&self) -> Air {
        let least = if self.jammed_at.is_some() { Level::SPARSEST } else { Level::CALM };
        Air { level: self.air.level.max(least), ..self.air }
    }

    /// In a jam the host's table may be among what is dropped, so a server that sees one does not wait for it.
    pub fn follow_queue(&mut self, now: Time, delay: Duration) {
        if delay >= 2 * JAM_DELAY && self.settings.host != self.me && self.app().spec().adaptation != Adaptation::None {
            self.jammed_at = Some(now);
        }
        self.jammed_at.take_if(|at| now - *at >= JAM_MEMORY);
    }

    pub fn is_live(&self) -> bool {
        self.live == Some(true)
    }

    /// Whether the host has been out of reach for longer than a fault or a takeover explains.
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }

    /// Whether any table has come, so that the controls are known.
    pub fn has_been_live(&self) -> bool {
        self.live.is_some()
    }

    /// Takes the best link to the host, and its clock.
    pub fn follow_links(
        &mut self,
        now: Time,
        links: &Links,
        wants_frames: bool,
        out: &mut Outbox,
    ) -> Option<LinkChange> {
        let Some((link, offset)) = links.to(now, self.settings.host).and_then(|link| Some((link, links.offset(link)?)))
        else {
            let is_gone = links.offset(self.link?).is_none();
            if is_gone {
                self.detach();
            }
            self.subscribe(wants_frames, out);
            return is_gone.then_some(LinkChange::Detached);
        };
        let is_new = self.link.replace(link) != Some(link);
        if is_new {
            out.send(link, Message::Ready(self.tag));
            self.subscribed = false;
        }
        self.subscribe(wants_frames, out);
        (self.offset, self.steady_offset) = (offset, if is_new { offset } else { self.steady_offset.towards(offset) });
        self.schedule.iter_mut().for_each(|schedule| schedule.offset = offset);
        is_new.then_some(LinkChange::Attached)
    }

    /// Notes whether the host is heard, and tells the user when that changes.
    pub fn update_liveness(&mut self, now: Time, Membership { links, members, .. }: &Membership, out: &mut Outbox) {
        let is_current =
            !self.settings.is_withdrawn && !members.has_restarted(self.settings.host, self.settings.incarnation);
        let live = ((self.schedule.is_some() && is_current) || self.editing_until.is_some())
            && self.link.is_some_and(|link| links.is_responsive(now, link));
        let (name, host) = (quoted(self.app().name()), self.settings.host);
        self.unheard_since = (!live).then(|| self.unheard_since.unwrap_or(now));
        self.is_cut_off =
            host != self.me && self.unheard_since.is_some_and(|since| now - since >= CUT_OFF_DELAY + links.slack);
        self.has_warned_of_cut &= self.is_cut_off;
        let is_running = self.unheard_since.is_some_and(|since| members.heard(host) >= since + GOSSIP_DELAY);
        if self.is_cut_off && is_running && !std::mem::replace(&mut self.has_warned_of_cut, true) {
            let host = members.name(host);
            out.warn(format!(
                "there is no way to {host}, the host of {name}, so this device takes none of its people or work; join the host's network, or run sage-node on a device that is on both"
            ));
        }
        match (self.live, live) {
            (None, false) => return,
            _ if host == self.me => {}
            (None, true) => out.info(format!("serving {name}, hosted by {}", members.name(host))),
            (Some(true), false) => out.warn(format!("lost the host of {name}; keeping its sources until it is back")),
            (Some(false), true) => out.info(format!("the host of {name} is back")),
            _ => {}
        }
        self.live = Some(live);
    }

    /// Takes a table that has come on `link`, and says whether it was valid.
    pub fn adopt_table(&mut self, link: LinkId, table: Arc<Table>, links: &Links) -> bool {
        let fits =
            self.link == Some(link) && table.groups.len() == self.app().groups().len() && table.is_within_limits();
        let Some(offset) = links.offset(link).filter(|_| fits) else { return false };
        let (old, mut controls) = (self.controls.scene.take(), table.controls.clone());
        if let Some(scene) = &mut controls.scene {
            // Each measurement of the host's clock differs a little, and that is no news to sources.
            let known = old.and_then(|old| old.closes_at);
            let is_near = |local: Time, known: Time| (local - known).max(known - local) < CLOCK_JITTER;
            let local = scene.closes_at.map(|time| offset.to_local(time));
            scene.closes_at = local.map(|local| known.filter(|&known| is_near(local, known)).unwrap_or(local));
        }
        self.controls = controls;
        (self.air, self.standby) = (table.air, table.standby);
        self.schedule = Some(Schedule::new(table, offset, self.app().period()));
        true
    }

    /// Takes the host's changes to the cues, but for any that no host could have checked.
    pub fn adopt_cues(&mut self, changes: Vec<CueChange>) {
        self.cues.resize(self.app().groups().len(), None);
        for CueChange { groups, cue } in changes {
            let cue = cue.filter(|timed| timed.cue.check().is_ok());
            for group in groups {
                self.cues.get_mut(usize::from(group)).into_iter().for_each(|own| own.clone_from(&cue));
            }
        }
    }

    /// Takes the settings of a new run or a new host, or of an edit that has kept the layout.
    pub fn adopt_settings(&mut self, now: Time, settings: Arc<Settings>) {
        // Sources need not hear of the moment that a handover takes.
        if self.is_live() && (settings.is_withdrawn || settings.host != self.settings.host) {
            self.editing_until = Some(now + EDIT_TIMEOUT);
        }
        (self.tag, self.settings) = (settings.tag(), settings);
    }

    /// Takes over from the host link of the layout before an edit.
    pub fn inherit(&mut self, now: Time, old: &Self) {
        (self.live, self.controls, self.editing_until) = (old.live, old.controls.clone(), Some(now + EDIT_TIMEOUT));
        (self.air.level, self.standby) = (old.air.level, old.standby);
        self.cues =
            self.app().groups().iter().map(|group| old.cue(old.app().group_named(&group.name)?).cloned()).collect();
    }

    /// Says, once, that every server has had time to hear of the last edit.
    pub fn take_edit_settled(&mut self, now: Time) -> bool {
        self.editing_until.take_if(|until| now >= *until).is_some()
    }

    pub fn detach(&mut self) {
        (self.link, self.schedule, self.air.probe) = (None, None, None);
    }

    fn subscribe(&mut self, wanted: bool, out: &mut Outbox) {
        if let Some(link) = self.link.filter(|_| self.subscribed != wanted) {
            self.subscribed = wanted;
            out.send(link, Message::Subscribe { tag: self.tag, wanted });
        }
    }
}
