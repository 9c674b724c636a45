//! One app at its host: gathers the reports, and emits a frame every period.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, GroupFrame, Kind, Named, Situation, SourceKey, Time};

use serde::Serialize;

use super::balance::Balance;
use super::ballots::Ballots;
use super::decisions::Decisions;
use super::distant::DistantServers;
use super::placement::Budgets;
use super::presses::Presses;
use super::{Controls, Hosting};
use crate::air::AirController;
use crate::holder::CellSummaries;
use crate::id::ActionId;
use crate::outbox::Outbox;
use crate::recent_map::RecentMap;
use crate::wire::settings::{AppTag, Settings};
use crate::wire::table::{Assignment, Table};
use crate::wire::{Message, Report};
use crate::{AdapterMaker, App, Coverage, Finished, LinkId, NodeId, Output, millis};

/// An app as its host alone knows it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HostView {
    /// The app's name.
    pub app: String,
    /// The operator's switches.
    pub controls: Controls,
    /// The last frame, with nothing hidden or forced.
    pub frame: Arc<Frame>,
    /// How long after its time the last frame was made.
    pub late_ms: f64,
    /// The coverage of each group in the last frame.
    pub coverage: Named<Coverage>,
    /// What has lately gone wrong in the app's scripts.
    pub faults: Vec<String>,
    /// What to tell the operator, while the radio channel is full.
    pub full_channel: Option<String>,
}

pub(crate) struct HostedApp {
    pub(super) settings: Arc<Settings>,
    pub(super) tag: AppTag,
    pub(super) ticket_secret: [u8; 32],
    pub(super) replayed: bool,
    pub(super) table: Arc<Table>,
    pub(super) budgets: Budgets,
    pub(super) air: AirController,
    /// What the operator has been told of a full channel, and when that last changed.
    pub(super) air_warning: (Option<String>, Time),
    pub(super) distant: DistantServers,
    /// Servers that have the settings and get the table.
    pub(super) ready: BTreeMap<LinkId, NodeId>,
    subscribers: BTreeSet<LinkId>,
    /// The last tick emitted.
    pub(super) tick: u64,
    /// The last tick for which scripts were asked to decide.
    prepared: u64,
    /// The last frame, before the controls were applied to it.
    pub(super) last_frame: Arc<Frame>,
    lateness: Duration,
    /// One for each group.
    pub(super) summaries: Vec<CellSummaries>,
    pub(super) presses: Presses,
    pub(super) ballots: Ballots,
    pub(super) balance: Balance,
    pub(super) decisions: Decisions,
    pub(super) controls: Controls,
    /// Sources that may come back although joins are locked.
    pub(super) readmitted: RecentMap<SourceKey, ()>,
}

impl HostedApp {
    pub fn new(now: Time, settings: Arc<Settings>, hosting: Hosting, adapter: Option<&AdapterMaker>) -> Self {
        let (app, budgets) = (&settings.app, Budgets::default());
        let groups = app.groups().len();
        let ballots = Ballots::resume(now, settings.epoch, app, hosting.ledger);
        let alone = vec![Assignment::alone(settings.host)];
        Self {
            tag: settings.tag(),
            table: Arc::new(Table {
                origin: now,
                budget_ms: budgets.hop.millis(),
                groups: vec![alone; groups],
                rounds: ballots.rounds(app),
                switches: hosting.controls.switches(app),
                ..Table::default()
            }),
            budgets,
            air: AirController::new(app, adapter),
            air_warning: (None, Time::LONG_AGO),
            distant: DistantServers::default(),
            tick: 0,
            prepared: 0,
            last_frame: Arc::default(),
            lateness: Duration::ZERO,
            ready: BTreeMap::new(),
            subscribers: BTreeSet::new(),
            summaries: (0..groups).map(|_| CellSummaries::default()).collect(),
            presses: Presses::default(),
            ballots,
            balance: Balance::new(now, app),
            decisions: Decisions::new(&settings, hosting.algorithms),
            controls: hosting.controls,
            readmitted: RecentMap::default(),
            ticket_secret: hosting.ticket_secret,
            replayed: hosting.replayed,
            settings,
        }
    }

    pub fn deadline(&self) -> Time {
        self.frame_time().min(self.decide_time())
    }

    pub fn on_wake(&mut self, now: Time, out: &mut Outbox) {
        if now >= self.frame_time() {
            let late = now - self.frame_time();
            self.tick = self.tick_at(now);
            if !self.replayed {
                let frame = Arc::new(self.frame(now));
                self.emit(frame, late, out);
            }
        }
        if now >= self.decide_time() {
            self.prepared = self.tick + 1;
            self.decisions.want_all();
            self.decide(now, out);
        }
    }

    pub fn replay(&mut self, frame: Arc<Frame>, out: &mut Outbox) {
        self.emit(frame, Duration::ZERO, out);
    }

    /// Sends a frame out, as the operator wants it seen.
    fn emit(&mut self, frame: Arc<Frame>, late: Duration, out: &mut Outbox) {
        let shown = self.controls.apply(&self.settings.app, frame.clone());
        (self.last_frame, self.lateness) = (frame, late);
        out.push(Output::Frame(shown.clone()));
        out.send_all(self.subscribers.iter().copied(), &Message::Frame(shown));
    }

    pub fn on_computed(&mut self, now: Time, finished: &Finished, out: &mut Outbox) {
        self.decisions.finish(now, &self.settings.app, finished, out);
        self.decide(now, out);
    }

    pub fn view(&self) -> HostView {
        let coverage = self.settings.app.groups().iter().zip(&self.summaries);
        HostView {
            app: self.settings.app.name().into(),
            controls: self.controls.clone(),
            frame: self.last_frame.clone(),
            late_ms: self.lateness.as_secs_f64() * 1000.0,
            coverage: coverage.map(|(group, summaries)| (group.name.clone(), summaries.coverage(self.tick))).collect(),
            full_channel: self.air_warning.0.clone(),
            faults: self.decisions.faults(&self.settings.app).collect(),
        }
    }

    pub fn on_ready(&mut self, link: LinkId, node: NodeId, out: &mut Outbox) {
        self.ready.insert(link, node);
        out.send(link, Message::Table(self.tag, self.table.clone()));
    }

    pub fn on_subscribe(&mut self, link: LinkId, wanted: bool) {
        match wanted {
            true => self.subscribers.insert(link),
            false => self.subscribers.remove(&link),
        };
    }

    pub fn on_closed(&mut self, link: LinkId) {
        self.ready.remove(&link);
        self.subscribers.remove(&link);
    }

    pub fn on_report(&mut self, now: Time, report: Report) {
        let latest = self.latest_tick(now);
        self.budgets.longest_fold_ms = self.budgets.longest_fold_ms.max(report.fold_ms);
        if let Some(summaries) = self.summaries.get_mut(usize::from(report.group)) {
            summaries.absorb(report.slices, latest);
        }
    }

    pub fn app(&self) -> &App {
        &self.settings.app
    }

    pub fn ballots(&self) -> &Ballots {
        &self.ballots
    }

    pub fn on_stored(&mut self, out: &mut Outbox) {
        self.ballots.stored(&self.settings.app, self.tag, out);
    }

    fn frame(&mut self, now: Time) -> Frame {
        let app = &self.settings.app;
        let mut groups = Named::default();
        for ((index, group), summaries) in (0..).zip(app.groups()).zip(&mut self.summaries) {
            let merged = summaries.merge(self.tick, &group.continuous);
            let population = merged.population;
            self.balance.observe(index, population);
            let outcomes = (0..).zip(&group.actions).filter_map(|(slot, action)| {
                let id = ActionId { group: index, action: slot };
                let outcome = match action.kind() {
                    _ if action.is_scripted() => self.decisions.outcome(action, id),
                    Kind::Continuous => merged.actions[group.continuous_index(slot)].outcome(action, population),
                    Kind::Discrete => self.presses.close(now, action, id, population),
                    _ => self.ballots.summary(action, index).outcome(action, population),
                };
                Some((action.name().to_owned(), outcome?))
            });
            let mut outcomes: Named<_> = outcomes.collect();
            outcomes.extend(self.decisions.events(index, group, &self.controls));
            groups.insert(group.name.clone(), GroupFrame::new(population, outcomes));
        }
        Frame::new(app.name().into(), self.tick, groups)
    }

    /// Starts each script that has a tick to decide, and is not still busy with the last.
    fn decide(&mut self, now: Time, out: &mut Outbox) {
        let app = &self.settings.app;
        for id @ ActionId { group: index, action: slot } in self.decisions.starting(now) {
            let group = &app.groups()[usize::from(index)];
            let action = &group.actions[usize::from(slot)];
            let mut merged = self.summaries[usize::from(index)].merge(self.tick + 1, &group.continuous);
            let summary = match action.kind() {
                Kind::Continuous => merged.actions.swap_remove(group.continuous_index(slot)),
                Kind::Discrete => self.presses.take(action, id),
                _ => self.ballots.summary(action, index).clone(),
            };
            let results = self.last_frame.groups.get(&group.name).cloned().unwrap_or_default();
            let situation = Situation { tick: self.tick + 1, population: merged.population, results };
            out.outputs.extend(self.decisions.job(id, action, summary, situation));
        }
    }

    /// Ticks are counted from one origin, so the schedule cannot drift.
    fn frame_time(&self) -> Time {
        Time::from_micros(self.table.origin.micros() + (self.tick as i64 + 1) * self.period_micros())
    }

    fn decide_time(&self) -> Time {
        let is_done = self.decisions.is_empty() || self.prepared > self.tick || self.replayed;
        if is_done { Time::NEVER } else { self.frame_time() - millis(self.table.decide_ms) }
    }

    /// The highest tick that a holder may have closed. Deep holders close a tick well before it is due here.
    pub(super) fn latest_tick(&self, now: Time) -> u64 {
        self.tick_at(now + millis(self.table.budget_ms) * self.table.height() + millis(self.table.decide_ms)) + 1
    }

    fn tick_at(&self, time: Time) -> u64 {
        ((time - self.table.origin).as_micros() / self.period_micros() as u128) as u64
    }

    pub(super) fn period_micros(&self) -> i64 {
        i64::from(self.settings.app.spec().period_ms) * 1000
    }
}
