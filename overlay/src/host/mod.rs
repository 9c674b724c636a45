//! The root of an app's trees: it seats the holders, runs errands, and emits a frame every period.

mod balance;
mod ballots;
mod budget;
mod presses;
mod recent;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sage_aggregation::{Frame, GroupFrame, Kind, Named, Time};
use sage_qos::Rules;

use self::balance::Balance;
use self::ballots::Ballots;
use self::budget::Budget;
use self::presses::Presses;
pub use self::record::{Ballot, Ledger, Record};
use crate::outbox::Outbox;
use crate::picks::Picks;
use crate::server::{Links, Members};
use crate::settings::{AppTag, Settings};
use crate::table::{self, Candidate, Table};
use crate::wire::{Errand, Message, Receipt, Report};
use crate::{App, LinkId, NodeId, Output};

/// An app for a server to host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hosting {
    /// The app.
    pub app: App,
    /// What earlier runs stored.
    pub ledger: Ledger,
    /// What its tickets are made from, if it asks for them.
    pub ticket_secret: [u8; 32],
}

impl Hosting {
    /// Hosts `app` with no ballots yet.
    pub fn new(app: App) -> Self {
        Self { app, ledger: Ledger::default(), ticket_secret: [0; 32] }
    }
}

pub(crate) struct Host {
    pub settings: Arc<Settings>,
    pub tag: AppTag,
    table: Arc<Table>,
    budget: Budget,
    /// The last tick emitted.
    tick: u64,
    /// Servers that have the settings and get the table.
    ready: BTreeMap<LinkId, NodeId>,
    subscribers: BTreeSet<LinkId>,
    picks: Vec<Picks>,
    presses: Presses,
    ballots: Ballots,
    balance: Balance,
}

impl Host {
    pub fn new(now: Time, settings: Arc<Settings>, ledger: Ledger) -> Self {
        let (app, budget) = (&settings.app, Budget::default());
        let groups = app.groups().len();
        let ballots = Ballots::resume(now, settings.epoch, app, ledger);
        let alone = table::spread(&[], &[], 1, 1, settings.host);
        Self {
            tag: settings.tag(),
            table: Arc::new(Table {
                origin: now,
                budget_ms: budget.millis(),
                groups: vec![alone; groups],
                rounds: ballots.rounds.clone(),
            }),
            budget,
            tick: 0,
            ready: BTreeMap::new(),
            subscribers: BTreeSet::new(),
            picks: (0..groups).map(|_| Picks::default()).collect(),
            presses: Presses::default(),
            ballots,
            balance: Balance::new(now, app),
            settings,
        }
    }

    /// Ticks are counted from one origin, so the schedule cannot drift.
    pub fn deadline(&self) -> Time {
        Time::from_micros(self.table.origin.micros() + (self.tick as i64 + 1) * self.period_micros())
    }

    pub fn wake(&mut self, now: Time, out: &mut Outbox) {
        if now < self.deadline() {
            return;
        }
        self.tick = self.tick_at(now);
        let frame = Arc::new(self.frame(now));
        out.push(Output::Frame(frame.clone()));
        out.send_all(self.subscribers.iter().copied(), &Message::Frame(frame));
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
        // Deep holders close a tick before it is due here, and by more if the budget has just shrunk.
        let latest = self.tick_at(now + Budget::MAX * self.table.height()) + 2;
        if let Some(picks) = self.picks.get_mut(usize::from(report.group)) {
            picks.absorb(report.slices, latest);
        }
    }

    pub fn errands(&mut self, now: Time, link: LinkId, from: NodeId, errands: Vec<(u64, Errand)>, out: &mut Outbox) {
        let app = &self.settings.app;
        let mut receipts = Vec::new();
        for (number, errand) in errands {
            let receipt = match errand {
                Errand::Press { source, group, action, number, value } => {
                    Some(self.presses.press(now, app, (group, action), source, number, value))
                }
                Errand::Ballot { group, action, round, .. } if self.ballots.is_late(app, (group, action), round) => {
                    Some(Receipt::Superseded)
                }
                Errand::Ballot { source, group, action, stamp, age_ms, value, .. } => {
                    let mark = ballots::mark(now, from, stamp, age_ms);
                    self.ballots.cast(app, (group, action), source, mark, value, (link, number))
                }
                Errand::Assign { source, had } => Some(Receipt::Group(self.balance.assign(now, source, had))),
            };
            receipts.extend(receipt.map(|receipt| (number, receipt)));
        }
        if !receipts.is_empty() {
            out.send(link, Message::Receipts(self.tag, receipts));
        }
        self.ballots.store(app, self.tag, out);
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

    /// Seats the holders that the host can hear, and publishes the table if that changed it.
    pub fn reseat(&mut self, now: Time, rules: Rules, links: &Links, members: &Members, out: &mut Outbox) {
        let audible = self.ready.iter().filter(|&(&link, _)| links.is_audible(now, link));
        let audible: BTreeMap<NodeId, LinkId> = audible.map(|(&link, &node)| (node, link)).collect();
        let seats = |(task, current): (sage_qos::Task, &Vec<table::Seat>)| {
            let candidate = |&node: &NodeId| {
                let proposal = &members.beacon(node)?.proposal;
                // A device's speed, divided among the tasks that it holds.
                let share = || (proposal.class.capacity() * 60 / proposal.tasks.len() as u32).max(1);
                proposal.tasks.contains(&task.id).then(|| Candidate { node, share: share() })
            };
            let candidates: Vec<Candidate> = audible.keys().filter_map(candidate).collect();
            let max_children = self.settings.app.spec().max_children;
            table::spread(current, &candidates, rules.need(task.weights), max_children, self.settings.host)
        };
        let groups: Vec<_> = self.settings.tasks().zip(&self.table.groups).map(seats).collect();
        let delays = groups.iter().flatten().filter_map(|seat| links.delay(*audible.get(&seat.node)?));
        self.budget.follow(now, delays.max().unwrap_or_default());

        let table = Table {
            origin: self.table.origin,
            budget_ms: self.budget.millis(),
            groups,
            rounds: self.ballots.rounds.clone(),
        };
        if table != *self.table {
            self.table = Arc::new(table);
            out.send_all(self.ready.keys().copied(), &Message::Table(self.tag, self.table.clone()));
        }
    }

    fn frame(&mut self, now: Time) -> Frame {
        let app = &self.settings.app;
        let mut groups = Named::default();
        for ((index, group), picks) in (0..).zip(app.groups()).zip(&mut self.picks) {
            let merged = picks.merge(self.tick, &group.continuous);
            let (population, mut summaries) = (merged.0, merged.1.iter());
            self.balance.observe(index, population);
            let outcomes = (0..).zip(&group.actions).filter_map(|(slot, action)| {
                let outcome = match action.kind() {
                    Kind::Continuous => summaries.next()?.outcome(action, population),
                    Kind::Discrete => self.presses.close(now, action, (index, slot), population),
                    _ => self.ballots.summary(action, index).outcome(action, population),
                };
                Some((action.name().to_owned(), outcome?))
            });
            groups.insert(group.name.clone(), GroupFrame::new(population, outcomes.collect()));
        }
        Frame::new(app.name().into(), self.tick, groups)
    }

    fn tick_at(&self, time: Time) -> u64 {
        ((time - self.table.origin).as_micros() / self.period_micros() as u128) as u64
    }

    fn period_micros(&self) -> i64 {
        i64::from(self.settings.app.spec().period_ms) * 1000
    }
}
