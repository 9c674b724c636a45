//! The root of an app's trees: it seats the holders, runs errands, and emits a frame every period.

mod balance;
mod ballots;
mod budget;
mod controls;
mod decisions;
mod edits;
mod errands;
mod presses;
mod record;
mod seating;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, GroupFrame, Kind, Named, Situation, SourceKey, Time};

use self::balance::Balance;
use self::ballots::Ballots;
use self::budget::Budget;
pub use self::controls::{Controls, Coverage, Forced, HostView};
pub use self::decisions::AlgorithmMaker;
use self::decisions::Decisions;
use self::presses::Presses;
pub use self::record::{Ballot, Ledger, Record};
use crate::outbox::Outbox;
use crate::picks::Picks;
use crate::recent::Recent;
use crate::settings::{AppTag, Settings};
use crate::table::{Seat, Table};
use crate::wire::{Message, Report};
use crate::{App, Finished, LinkId, NodeId, Output, millis};

/// An app for a server to host.
#[derive(Clone)]
#[non_exhaustive]
pub struct Hosting {
    /// The app.
    pub app: App,
    /// What earlier runs stored.
    pub ledger: Ledger,
    /// What its tickets are made from, if it asks for them.
    pub ticket_secret: [u8; 32],
    /// How the operator left it.
    pub controls: Controls,
    /// The algorithms that its actions may name.
    pub algorithms: BTreeMap<String, AlgorithmMaker>,
    /// Its frames come from a recording, through [`crate::Server::replay`].
    pub replayed: bool,
}

impl Hosting {
    /// Hosts `app` with no ballots yet.
    pub fn new(app: App) -> Self {
        let (ledger, ticket_secret, controls, algorithms) = Default::default();
        Self { app, ledger, ticket_secret, controls, algorithms, replayed: false }
    }
}

pub(crate) struct Host {
    pub settings: Arc<Settings>,
    pub tag: AppTag,
    table: Arc<Table>,
    budget: Budget,
    /// For scripts to fold in, and the longest that a report has named since it was last set.
    fold_budget: (Budget, Option<u32>),
    decide_budget: Budget,
    /// The last tick emitted.
    tick: u64,
    /// The last tick for which scripts were asked to decide.
    prepared: u64,
    /// The last frame, before the controls were applied to it, and how late it was.
    last: (Arc<Frame>, Duration),
    /// Servers that have the settings and get the table.
    ready: BTreeMap<LinkId, NodeId>,
    subscribers: BTreeSet<LinkId>,
    picks: Vec<Picks>,
    presses: Presses,
    ballots: Ballots,
    balance: Balance,
    decisions: Decisions,
    pub controls: Controls,
    /// Those who may come back although joins are locked.
    vouched: Recent<SourceKey, ()>,
    pub ticket_secret: [u8; 32],
    replayed: bool,
}

impl Host {
    pub fn new(now: Time, settings: Arc<Settings>, hosting: Hosting) -> Self {
        let (app, budget) = (&settings.app, Budget::default());
        let groups = app.groups().len();
        let ballots = Ballots::resume(now, settings.epoch, app, hosting.ledger);
        let alone = vec![Seat::alone(settings.host)];
        Self {
            tag: settings.tag(),
            table: Arc::new(Table {
                origin: now,
                budget_ms: budget.millis(),
                groups: vec![alone; groups],
                rounds: ballots.rounds(app),
                switches: hosting.controls.switches(app),
                ..Table::default()
            }),
            budget,
            fold_budget: Default::default(),
            decide_budget: Budget::default(),
            tick: 0,
            prepared: 0,
            last: Default::default(),
            ready: BTreeMap::new(),
            subscribers: BTreeSet::new(),
            picks: (0..groups).map(|_| Picks::default()).collect(),
            presses: Presses::default(),
            ballots,
            balance: Balance::new(now, app),
            decisions: Decisions::new(&settings, hosting.algorithms),
            controls: hosting.controls,
            vouched: Recent::default(),
            ticket_secret: hosting.ticket_secret,
            replayed: hosting.replayed,
            settings,
        }
    }

    pub fn deadline(&self) -> Time {
        self.frame_time().min(self.decide_time())
    }

    pub fn wake(&mut self, now: Time, out: &mut Outbox) {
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

    /// Sends a frame out, as the operator wants it seen.
    pub fn emit(&mut self, frame: Arc<Frame>, late: Duration, out: &mut Outbox) {
        let shown = self.controls.apply(&self.settings.app, frame.clone());
        self.last = (frame, late);
        out.push(Output::Frame(shown.clone()));
        out.send_all(self.subscribers.iter().copied(), &Message::Frame(shown));
    }

    pub fn computed(&mut self, now: Time, finished: &Finished, out: &mut Outbox) {
        self.decisions.finish(now, &self.settings.app, finished, out);
        self.decide(now, out);
    }

    pub fn view(&self) -> HostView {
        let coverage = self.settings.app.groups().iter().zip(&self.picks);
        HostView {
            app: self.settings.app.name().into(),
            controls: self.controls.clone(),
            frame: self.last.0.clone(),
            late_ms: self.last.1.as_secs_f64() * 1000.0,
            coverage: coverage.map(|(group, picks)| (group.name.clone(), picks.coverage(self.tick))).collect(),
            faults: self.decisions.faults(&self.settings.app).collect(),
        }
    }

    pub fn ready(&mut self, link: LinkId, node: NodeId, out: &mut Outbox) {
        self.ready.insert(link, node);
        out.send(link, Message::Table(self.tag, self.table.clone()));
    }

    pub fn subscribe(&mut self, link: LinkId, wanted: bool) {
        match wanted {
            true => self.subscribers.insert(link),
            false => self.subscribers.remove(&link),
        };
    }

    pub fn closed(&mut self, link: LinkId) {
        self.ready.remove(&link);
        self.subscribers.remove(&link);
    }

    pub fn report(&mut self, now: Time, report: Report) {
        let latest = self.latest_tick(now);
        self.fold_budget.1 = self.fold_budget.1.max(report.fold_ms);
        if let Some(picks) = self.picks.get_mut(usize::from(report.group)) {
            picks.absorb(report.slices, latest);
        }
    }

    /// Voids the ballots of `action`, and says how many there were.
    pub fn reset(&mut self, action: &str, round: u64, out: &mut Outbox) -> usize {
        let count = self.ballots.reset(action, round);
        self.ballots.store(&self.settings.app, self.tag, out);
        count
    }

    pub fn ballots(&self) -> &Ballots {
        &self.ballots
    }

    pub fn stored(&mut self, out: &mut Outbox) {
        self.ballots.stored(&self.settings.app, self.tag, out);
    }

    fn frame(&mut self, now: Time) -> Frame {
        let app = &self.settings.app;
        let mut groups = Named::default();
        for ((index, group), picks) in (0..).zip(app.groups()).zip(&mut self.picks) {
            let merged = picks.merge(self.tick, &group.continuous);
            let population = merged.0;
            self.balance.observe(index, population);
            let outcomes = (0..).zip(&group.actions).filter_map(|(slot, action)| {
                let outcome = match action.kind() {
                    _ if action.is_scripted() => self.decisions.outcome(action, (index, slot)),
                    Kind::Continuous => merged.1[group.continuous_index(slot)].outcome(action, population),
                    Kind::Discrete => self.presses.close(now, action, (index, slot), population),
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
        for (index, slot) in self.decisions.starting(now) {
            let group = &app.groups()[usize::from(index)];
            let action = &group.actions[usize::from(slot)];
            let mut merged = self.picks[usize::from(index)].merge(self.tick + 1, &group.continuous);
            let summary = match action.kind() {
                Kind::Continuous => merged.1.swap_remove(group.continuous_index(slot)),
                Kind::Discrete => self.presses.take(action, (index, slot)),
                _ => self.ballots.summary(action, index).clone(),
            };
            let results = self.last.0.groups.get(&group.name).cloned().unwrap_or_default();
            let situation = Situation { tick: self.tick + 1, population: merged.0, results };
            out.outputs.extend(self.decisions.job((index, slot), action, summary, situation));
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

    /// The highest that a holder may have closed. Deep ones do that well before it is due here.
    fn latest_tick(&self, now: Time) -> u64 {
        self.tick_at(now + millis(self.table.budget_ms) * self.table.height() + millis(self.table.decide_ms)) + 1
    }

    fn tick_at(&self, time: Time) -> u64 {
        ((time - self.table.origin).as_micros() / self.period_micros() as u128) as u64
    }

    fn period_micros(&self) -> i64 {
        i64::from(self.settings.app.spec().period_ms) * 1000
    }
}
