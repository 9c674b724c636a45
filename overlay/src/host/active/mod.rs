//! The active host: decides every command, publishes the app, places its cells and emits its frames.

mod balance;
mod bridge;
mod congestion;
mod distant;
mod election;
mod followers;
mod frames;
mod game;
mod handover;
mod holdings;
mod hop_budget;
mod line;
mod placement;
mod presses;
mod publication;
mod replicas;
mod replication;
mod requests;
mod reweighting;
mod script_results;
mod shortfalls;
mod speeds;
mod succession;
mod timing;
mod totals;

use std::sync::Arc;

use sage_aggregation::{Frame, Time};

use self::balance::Balance;
use self::congestion::Congestion;
use self::election::Election;
use self::followers::Followers;
use self::frames::FrameMaker;
use self::game::LiveGame;
use self::holdings::Holdings;
use self::line::Line;
use self::placement::Placement;
use self::publication::Publication;
use self::replication::Replication;
pub(super) use self::requests::Requests;
use self::requests::{Arrivals, Postponed};
use self::reweighting::Reweighting;
use self::shortfalls::Shortfalls;
use self::timing::Timing;
pub use self::timing::{TimingSample, TimingView};
use super::common::Common;
use super::crew;
use super::journal::Clock;
use super::{Context, HostHealth, Requester};
use crate::air::{Census, Room};
use crate::identity::{LinkId, NodeId, hash};
use crate::machine::{Finished, Outbox, Output};
use crate::membership::Members;
use crate::show::{Applied, Change, Command, Order, OrderError, ShowCommand};
use crate::wire::settings::{AppTag, Tenure};
use crate::wire::{Message, Report, Subscription};

pub(crate) struct Active {
    publication: Publication,
    followers: Followers,
    placement: Placement,
    congestion: Congestion,
    pub(super) shortfalls: Shortfalls,
    frames: FrameMaker,
    game: LiveGame,
    timing: Timing,
    reweighting: Reweighting,
    pub(super) balance: Balance,
    arrivals: Arrivals,
    postponed: Postponed,
    holdings: Holdings,
    pub(super) replication: Replication,
    pub(super) election: Election,
    pub(super) line: Line,
    /// When the app last had anybody in it.
    peopled_at: Time,
    /// When this host's own desk last gave an order.
    own_order_at: Time,
}

impl Active {
    /// Begins a run with the journal as it is, and with any edit of this device's file. It knows no server yet. `tenure`
    /// is for a plain server.
    pub(super) fn begin(cx: &mut Context<'_>, common: &mut Common, tenure: Tenure) -> Box<Self> {
        let now = cx.now;
        let others = cx.membership.catalog.of_app(common.id());
        let believed = others.filter(|other| !other.is_from_guest() || common.is_plausible(now, other.epoch));
        let above_others = believed.map(|other| other.epoch.saturating_add(1)).max().unwrap_or(0);
        let epoch = common.journal.clock.millis_at(now).max(above_others).max(common.show().latest);
        common.journal.clock = Clock { epoch, started: now };
        let journal = hash(&[common.config.identity.id().bytes(), &common.config.incarnation.to_be_bytes()]);
        let is_takeover = common.last_tick.is_some() || !common.is_own();
        let file = common.file.as_ref().map(|file| &file.app);
        common.journal.start(now, journal, Some(common.config.identity.id()), file, is_takeover);
        common.suspicion = None;
        common.has_unique_records = true;
        tick(now, common);

        let publication = Publication::new(common, epoch, if common.is_own() { Tenure::Own } else { tenure });
        let settings = &publication.settings;
        let frames = FrameMaker::new(now, settings, common);
        publication.publish(cx, common);
        Box::new(Self {
            followers: Followers::new(common),
            placement: Placement::new(settings, frames.origin, common),
            congestion: Congestion::default(),
            shortfalls: Shortfalls::default(),
            frames,
            game: LiveGame::new(),
            timing: Timing::default(),
            reweighting: Reweighting::default(),
            balance: Balance::new(now, &settings.app),
            arrivals: Arrivals::default(),
            postponed: Postponed::default(),
            holdings: Holdings::default(),
            replication: Replication::default(),
            election: Election::new(now),
            line: Line::default(),
            peopled_at: now,
            own_order_at: Time::LONG_AGO,
            publication,
        })
    }

    pub fn tag(&self) -> AppTag {
        self.publication.tag
    }

    pub(super) fn deadline(&self, common: &Common) -> Time {
        self.frames.deadline(&self.placement.table, common.is_replayed())
    }

    pub(super) fn health(&self) -> HostHealth {
        HostHealth {
            full_channel: self.congestion.warning.clone(),
            input_to_frame_ms: self.timing.latest_ms(),
            edits: self.timing.edits,
            weights_effect: self.reweighting.report.clone(),
            ..self.frames.health()
        }
    }

    pub(super) fn timing(&self, now: Time, members: &Members) -> TimingView {
        self.timing.view(now, members)
    }

    pub(super) fn room(&self) -> Room {
        self.congestion.room
    }

    /// A server has the settings and this host's clock, and wants the table.
    pub fn on_ready(&mut self, link: LinkId, node: NodeId, out: &mut Outbox) {
        self.followers.add(self.tag(), link, node, out);
        out.send(link, Message::Table(self.tag(), self.placement.table.clone()));
    }

    pub fn on_subscribe(&mut self, link: LinkId, wanted: Subscription) {
        self.followers.subscribe(link, wanted);
    }

    pub fn on_report(&mut self, now: Time, report: Report) {
        self.placement.on_fold_times(now, &report);
        self.frames.on_report(now, &self.placement.table, report);
    }

    pub fn on_census(&mut self, now: Time, from: NodeId, census: Census) {
        self.congestion.on_census(now, from, census);
    }

    pub(super) fn on_closed(&mut self, link: LinkId) {
        self.followers.remove(link);
        self.replication.on_closed(link);
    }

    pub(super) fn on_wake(&mut self, now: Time, common: &mut Common, out: &mut Outbox) {
        tick(now, common);
        if let Some(frame) = self.frames.make_if_due(now, common) {
            self.balance.observe(&frame);
            self.timing.on_frame(self.frames.delay(&self.placement.table));
            self.emit(now, common, Arc::new(frame), out);
        }
        self.frames.prepare_if_due(now, &self.placement.table, common, out);
    }

    /// A recording says which scene is on. Its game is shown until somebody plays one with its input.
    pub(super) fn replay(&mut self, now: Time, common: &mut Common, mut frame: Arc<Frame>, out: &mut Outbox) {
        if frame.game_running {
            Arc::make_mut(&mut frame).game_running = false;
        }
        if let Some(scene) = &frame.scene {
            let command = &Command::new(Order::Go).scene(scene);
            // An edit in the recording may bring the scene only after its first frame.
            let _ = common.journal.execute(now, ShowCommand::Order { command, crowd: Some(&frame), featured: 0 });
        }
        self.emit(now, common, frame, out);
    }

    pub(super) fn on_computed(&mut self, now: Time, common: &Common, finished: &Finished, out: &mut Outbox) {
        self.frames.on_computed(now, common, finished, out);
        self.replication.on_computed(finished, out);
    }

    pub(super) fn on_command(
        &mut self,
        cx: &mut Context<'_>,
        common: &mut Common,
        requester: Requester,
        command: &Command,
        featured: u64,
    ) {
        if command.order == Order::Game {
            let result = self.game.update(cx.now, &mut common.journal, &command.game);
            return common.answer_unsaved(cx, requester, result);
        }
        if matches!(command.order, Order::Afresh | Order::Resume) {
            self.game.save(cx.now, &mut common.journal);
        }
        if requester.link == LinkId::LOCAL {
            self.own_order_at = cx.now;
        }
        let result = if matches!(command.order, Order::Accept | Order::Expel) {
            let member = crew::decide_order(cx, common, command);
            member.map(|member| common.journal.record(cx.now, ShowCommand::Crew(member))).map(|()| Applied::default())
        } else {
            let result = common.journal.execute_order(cx.now, command, featured, true);
            let app = &self.publication.settings.app;
            result.and_then(|(applied, presses)| self.frames.presses.fire(cx.now, app, presses).map(|()| applied))
        };
        // A standby that keeps up has the order's records before the answer.
        self.follow_changes(common, cx.out);
        self.replication.send(common, cx.out);
        common.answer(cx, requester, result.map_err(OrderError::Invalid));
        cx.out.request_upkeep();
    }

    /// Takes an edit of this device's file.
    pub(super) fn on_edit(&mut self, cx: &mut Context<'_>, common: &mut Common) {
        if let Some(file) = &common.file {
            common.journal.follow_file(cx.now, Some(common.config.identity.id()), &file.app, false);
        }
        self.follow_app(cx, common);
        self.publication.follow_setup(cx, common);
    }

    /// Goes on with the show's app, if an edit has changed that, without a break in the frames.
    fn follow_app(&mut self, cx: &mut Context<'_>, common: &mut Common) {
        if self.publication.is_of(&common.show().stage.app) {
            return;
        }
        self.followers.drop_guests(cx.membership, common);
        tick(cx.now, common);
        let older = self.publication.edit(common);
        let settings = &self.publication.settings;
        self.timing.on_edit(cx.now);
        self.reweighting.on_edit(cx.now, [&older, settings], &self.placement.table, &self.timing);
        self.frames.adopt(cx.now, settings);
        if settings.layout != older.layout {
            self.placement.adopt(&older.app, settings, self.frames.origin, common);
            self.followers.follow_layout(common);
            if !settings.app.looks().map(|group| group.name).eq(older.app.looks().map(|group| group.name)) {
                self.balance = Balance::new(cx.now, &settings.app);
            }
        }
        self.publication.publish(cx, common);
    }

    pub(super) fn upkeep(&mut self, cx: &mut Context<'_>, common: &mut Common) {
        tick(cx.now, common);
        self.game.upkeep(cx.now, &mut common.journal);
        self.answer_requests(cx, common);
        self.followers.drop_guests(cx.membership, common);
        self.followers.publish_tokens(self.tag(), cx.membership, common, cx.out);
        let settings = &self.publication.settings;
        self.followers.publish_cues(self.tag(), common, cx.out);
        self.congestion.follow(cx.now, &settings.app, &common.journal.frame, cx.out);
        let conditions = placement::Conditions {
            origin: self.frames.origin,
            is_channel_full: self.congestion.room.is_full && settings.app.adapts(),
            slowest_script: self.frames.slowest_script(),
            standby: self.standby(common),
        };
        if let Some(amendment) = self.placement.update(cx, settings, &self.followers, conditions, common) {
            self.frames.on_table(cx.now, &self.placement.table);
            cx.out.send_all(self.followers.links(), &Message::Amendment(self.tag(), amendment));
        }
        self.timing.follow(cx, &self.placement.table, timing::held_back(cx, settings, self.congestion.room));
        self.reweighting.follow(cx, settings, &self.placement.table, &self.timing);
        let covered = if common.is_replayed() { 1.0 } else { self.frames.least_coverage() };
        self.shortfalls.follow(cx, settings, covered, self.congestion.room.is_full);
    }

    /// Mirrors the new records, sends the answers that are due, and returns the sequence number that is durable.
    pub(super) fn flush(&mut self, common: &mut Common, out: &mut Outbox) -> u64 {
        self.follow_changes(common, out);
        self.replication.send(common, out);
        if !common.journal.is_writing() {
            self.holdings.seal(&common.journal, &self.followers, out);
        }
        let durable = self.replication.durable(&common.journal);
        self.holdings.release(self.tag(), durable, out);
        durable
    }

    /// Passes the journal's new records on to the standby, and notes which phones they concern.
    fn follow_changes(&mut self, common: &mut Common, out: &mut Outbox) {
        for (record, change) in std::mem::take(&mut common.journal.recent) {
            self.replication.push(record);
            let show = common.show();
            match &change {
                Change::Ballot { source, action, replaced } => {
                    self.arrivals.note_loser(show, action, *source, *replaced)
                }
                &Change::Group(source) => {
                    let Some(group) = show.group_of(source) else { continue };
                    let links = self.holdings.parents_of(source).flat_map(|node| self.followers.links_to(node));
                    out.send_all(links, &Message::Moved { tag: self.tag(), source, group });
                }
                Change::Session => self.game = LiveGame::new(),
                _ => {}
            }
            self.holdings.on_change(change);
        }
    }

    /// Sends a frame out, as the operator wants it seen.
    fn emit(&mut self, now: Time, common: &mut Common, frame: Arc<Frame>, out: &mut Outbox) {
        let (shown, driven) = self.frames.finish(now, common, &frame);
        self.replication.on_frame(common, &frame, &self.frames.presses.take_recent(), out);
        common.last_tick = Some((self.frames.last_tick_time(), frame.tick));
        common.journal.frame = frame;
        let with_game = self.game.add_to(now, common.show(), &shown);
        out.push(Output::Frame(with_game.as_ref().unwrap_or(&shown).clone()));
        if common.is_own() {
            out.push(Output::Drive(driven));
        }
        self.followers.send_frame(shown, with_game, out);
    }

    /// Puts the game's latest state in the journal, for whoever runs the app next.
    pub(super) fn save_game(&mut self, now: Time, common: &mut Common, out: &mut Outbox) {
        self.game.save(now, &mut common.journal);
        self.follow_changes(common, out);
    }

    /// The standby, if there is one.
    fn standby(&self, common: &Common) -> Option<NodeId> {
        self.replication.link().and(common.partner.as_ref()).map(|partner| partner.node)
    }
}

/// Records what the clock implies. A recording has its own scenes and timers.
fn tick(now: Time, common: &mut Common) {
    if !common.is_replayed() {
        common.journal.record(now, ShowCommand::Tick { is_running: true });
    }
}
