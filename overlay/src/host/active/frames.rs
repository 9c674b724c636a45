//! Makes the app's frame every period, from the holders' summaries, the presses and the show.

use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Action, Control, Frame, GroupFrame, GroupSummary, Kind, Named, Outcome, Situation, Time};

use super::bridge::Bridge;
use super::presses::Presses;
use super::script_results::ScriptResults;
use super::totals;
use crate::app::{ActionId, Group};
use crate::host::HostHealth;
use crate::host::common::Common;
use crate::machine::{Finished, Outbox};
use crate::membership::Offset;
use crate::millis;
use crate::serving::holder::CellSummaries;
use crate::serving::host_link::Schedule;
use crate::show::Show;
use crate::timeouts::HOLDER_SWITCH;
use crate::wire::settings::{AppTag, Settings};
use crate::wire::table::{CELLS, Table};
use crate::wire::{Report, SavedScript, StandbyMessage};

pub(super) struct FrameMaker {
    settings: Arc<Settings>,
    /// When tick 0 was. Ticks are counted from one origin, so the schedule cannot drift.
    pub origin: Time,
    /// The last tick emitted, and how long after its time that was.
    tick: u64,
    lateness: Duration,
    /// The last tick for which scripts were asked to decide.
    prepared: u64,
    /// By the index of the group.
    summaries: Vec<CellSummaries>,
    pub presses: Presses,
    scripts: ScriptResults,
    bridge: Option<Bridge>,
}

impl FrameMaker {
    pub fn new(now: Time, settings: &Arc<Settings>, common: &Common) -> Self {
        let algorithms = common.file.as_ref().map(|file| file.algorithms.clone()).unwrap_or_default();
        let mut maker = Self {
            settings: settings.clone(),
            origin: now,
            tick: 0,
            lateness: Duration::ZERO,
            prepared: 0,
            summaries: settings.app.groups().iter().map(|_| CellSummaries::default()).collect(),
            presses: Presses::default(),
            scripts: ScriptResults::new(settings, algorithms, &common.scripts),
            bridge: None,
        };
        maker.continue_ticks(now, common);
        maker
    }

    /// Goes on from the last frame that this host has passed on, if there was one.
    fn continue_ticks(&mut self, now: Time, common: &Common) {
        let Some((at, tick)) = common.last_tick.filter(|&(_, tick)| tick <= u64::from(u32::MAX)) else { return };
        self.tick = tick;
        self.prepared = tick;
        self.set_last_tick_time(at);
        self.bridge = Some(Bridge::new(now, &self.settings.app, &common.journal.frame));
    }

    /// Goes on with an edited app. What holders last reported stands in until they have the new settings.
    pub fn adopt(&mut self, now: Time, settings: &Arc<Settings>) {
        let last_tick_time = self.last_tick_time();
        let older = std::mem::replace(&mut self.settings, settings.clone());
        self.scripts.adopt(&older.app, settings);
        if settings.layout == older.layout {
            return;
        }
        self.presses.translate(&older.app, &settings.app);
        let mut summaries = std::mem::take(&mut self.summaries);
        let carry_over = |group: &Group| {
            let was = usize::from(older.app.group_named(&group.name)?);
            let origin = |action| older.app.groups()[was].continuous.iter().position(|old| sums_alike(old, action));
            summaries[was].translate(&Vec::from_iter(group.continuous.iter().map(origin)));
            Some(std::mem::take(&mut summaries[was]))
        };
        self.summaries = settings.app.groups().iter().map(carry_over).map(Option::unwrap_or_default).collect();
        self.set_last_tick_time(if settings.app.period() == older.app.period() { last_tick_time } else { now });
    }

    /// The messages that give a standby the summaries and presses for the next frame.
    pub fn hand_over(&mut self, tag: AppTag, is_chosen: bool) -> Vec<StandbyMessage> {
        let ticks = HOLDER_SWITCH.div_duration_f64(self.settings.app.period()).ceil() as u8;
        let mut messages = Vec::new();
        for (group, summaries) in (0..).zip(&mut self.summaries) {
            let mut slices = summaries.drain();
            slices.iter_mut().for_each(|slice| slice.validity.ticks = slice.validity.ticks.max(ticks));
            messages.push(StandbyMessage::Summaries(Report { tag, group, slices, fold_ms: Vec::new() }));
        }
        messages.push(self.presses.hand_over(self.tick, is_chosen));
        messages
    }

    pub fn deadline(&self, table: &Table, is_replayed: bool) -> Time {
        if is_replayed { self.frame_time() } else { self.frame_time().min(self.decide_time(table)) }
    }

    pub fn last_tick_time(&self) -> Time {
        Time::from_micros(self.origin.micros() + self.tick as i64 * self.period_micros())
    }

    pub fn on_report(&mut self, now: Time, table: &Table, report: Report) {
        let latest = self.latest_tick(now, table);
        if let Some(summaries) = self.summaries.get_mut(usize::from(report.group)) {
            summaries.absorb(report.slices, latest);
        }
    }

    pub fn on_table(&mut self, now: Time, table: &Table) {
        let latest = self.latest_tick(now, table);
        self.summaries.iter_mut().for_each(|summaries| summaries.clamp_ticks(latest));
    }

    pub fn on_computed(&mut self, now: Time, common: &Common, finished: &Finished, out: &mut Outbox) {
        self.scripts.finish(now, &self.settings.app, finished, out);
        self.start_scripts(now, common, out);
    }

    /// The crowd's frame for the tick that is due. A recording brings its own frames.
    pub fn make_if_due(&mut self, now: Time, common: &Common) -> Option<Frame> {
        if now < self.frame_time() {
            return None;
        }
        self.lateness = now - self.frame_time();
        self.tick = self.tick_at(now);
        if common.is_replayed() {
            return None;
        }
        let show = common.show();
        let stage = &show.stage;
        let mut groups = Named::default();
        for (index, group) in (0..).zip(stage.app.groups()) {
            groups.insert(group.name.clone(), self.group_frame(now, show, index, group));
        }
        let mut frame = Frame::new(stage.app.name().into(), self.tick, groups);
        frame.scene = stage.scene_name().map(Into::into);
        frame.closed = stage.closed_ballots();
        frame.remaining_ms = stage.closing_time().map(|time| common.journal.clock.time_of(time).millis_since(now));
        frame.leaderboard = stage.scene().filter(|scene| scene.leaderboard).map(|_| show.leaders());
        frame.totals = totals::add_presses(&stage.app, &stage.controls, &common.journal.frame, &frame);
        Some(frame)
    }

    /// Asks the scripts for the next tick, if that is due.
    pub fn prepare_if_due(&mut self, now: Time, table: &Table, common: &Common, out: &mut Outbox) {
        if now >= self.decide_time(table) && !common.is_replayed() {
            self.prepared = self.tick + 1;
            self.scripts.want_all();
            self.start_scripts(now, common, out);
        }
    }

    /// `frame` as the operator wants it seen: for readers, and for outputs.
    pub fn finish(&mut self, now: Time, common: &Common, frame: &Arc<Frame>) -> (Arc<Frame>, Arc<Frame>) {
        let stage = &common.show().stage;
        let millis = common.journal.clock.millis_at(now);
        let bridged = self.bridge.as_mut().and_then(|bridge| bridge.span(now, frame));
        self.bridge.take_if(|_| bridged.is_none());
        let fired = self.presses.take_fired();
        let present =
            |frame| super::presses::add_fired(now, stage, &fired, stage.controls.filter(millis, &stage.app, frame));
        let shown = present(frame.clone());
        let driven = bridged.map_or(shown.clone(), present);
        (shown, driven)
    }

    pub fn script_states(&self) -> impl Iterator<Item = &SavedScript> {
        self.scripts.states()
    }

    /// None if the app has no script.
    pub fn slowest_script(&self) -> Option<Duration> {
        self.scripts.slowest()
    }

    /// The share of its cells that the worst covered group had in the last frame.
    pub fn least_coverage(&self) -> f64 {
        self.summaries.iter().map(|summaries| summaries.coverage(self.tick).covered).fold(1.0, f64::min)
    }

    /// The mean time that a change which came to its parent at a random moment took to reach the last frame.
    pub fn delay(&self, table: &Arc<Table>) -> Duration {
        let period = self.settings.app.period();
        let schedule = Schedule::new(table.clone(), Offset::default(), period);
        let groups = self.settings.app.groups().iter().zip(&self.summaries).zip(&table.groups);
        // Ballots and presses go straight to the host.
        let folded = groups.filter(|((group, _), _)| !group.continuous.is_empty());
        let climbs = Vec::from_iter(folded.map(|((_, summaries), assignments)| {
            let own = assignments.iter().find(|own| own.node == self.settings.host);
            let at_host = own.map_or(0, |own| own.cells.count_ones());
            let leads = schedule.lead(true) * at_host + schedule.lead(false) * (CELLS as u32 - at_host);
            leads / CELLS as u32 + period.mul_f64(summaries.mean_age(self.tick))
        }));
        period / 2 + climbs.iter().sum::<Duration>() / climbs.len().max(1) as u32 + self.lateness
    }

    pub fn health(&self) -> HostHealth {
        let groups = self.settings.app.groups().iter().zip(&self.summaries);
        HostHealth {
            late_ms: self.lateness.as_secs_f64() * 1000.0,
            coverage: groups.map(|(group, summaries)| (group.name.clone(), summaries.coverage(self.tick))).collect(),
            faults: self.scripts.faults(&self.settings.app).collect(),
            ..HostHealth::default()
        }
    }

    fn group_frame(&mut self, now: Time, show: &Show, index: u8, group: &Group) -> GroupFrame {
        let stage = &show.stage;
        let merged = self.summaries[usize::from(index)].merge(self.tick, &group.continuous);
        let mut frame = GroupFrame::new(merged.population, Named::default());
        for (slot, action) in (0..).zip(&group.actions) {
            let id = ActionId { group: index, action: slot };
            if !stage.is_current(action.name()) {
                self.presses.discard(id);
                continue;
            }
            let outcome = self.outcome(now, show, &merged, group, id);
            if let Some(progress) = self.presses.progress(action, id, merged.population, outcome.as_ref()) {
                frame.quorums.insert(action.name().to_owned(), progress);
            }
            if let Some(mut outcome) = outcome {
                let is_question = stage.scene().is_some_and(|scene| scene.question && scene.name == action.name());
                if is_question || action.spec().control == Some(Control::Number) {
                    outcome.histogram = show.histogram(action, index);
                }
                outcome.correct = stage.revealed_answer().filter(|_| is_question).cloned();
                frame.actions.insert(action.name().to_owned(), outcome);
            }
        }
        frame.actions.extend(self.scripts.events(index, group, stage));
        frame
    }

    fn outcome(
        &mut self,
        now: Time,
        show: &Show,
        merged: &GroupSummary,
        group: &Group,
        id: ActionId,
    ) -> Option<Outcome> {
        let action = &group.actions[usize::from(id.action)];
        match action.kind() {
            _ if action.is_scripted() => self.scripts.outcome(action, id),
            Kind::Continuous => merged.actions[group.continuous_index(id.action)].outcome(action, merged.population),
            Kind::Discrete => self.presses.close(now, action, id, merged.population),
            _ => show.summary(action, id.group).outcome(action, merged.population),
        }
    }

    /// Starts each script that has a tick to decide, and is not still busy with the last.
    fn start_scripts(&mut self, now: Time, common: &Common, out: &mut Outbox) {
        for id in self.scripts.starting(now) {
            let group = &self.settings.app.groups()[usize::from(id.group)];
            let action = &group.actions[usize::from(id.action)];
            let mut merged = self.summaries[usize::from(id.group)].merge(self.tick + 1, &group.continuous);
            let summary = match action.kind() {
                Kind::Continuous => merged.actions.swap_remove(group.continuous_index(id.action)).into(),
                Kind::Discrete => self.presses.take(action, id).into(),
                _ => common.show().summary(action, id.group),
            };
            let results = common.journal.frame.groups.get(&group.name).cloned().unwrap_or_default();
            let situation = Situation { tick: self.tick + 1, population: merged.population, results };
            out.outputs.extend(self.scripts.job(id, action, summary, situation));
        }
    }

    fn set_last_tick_time(&mut self, time: Time) {
        self.origin = Time::from_micros(time.micros() - self.tick as i64 * self.period_micros());
    }

    fn frame_time(&self) -> Time {
        self.last_tick_time() + self.settings.app.period()
    }

    fn decide_time(&self, table: &Table) -> Time {
        let is_done = self.scripts.is_empty() || self.prepared > self.tick;
        if is_done { Time::NEVER } else { self.frame_time() - millis(table.decide_ms) }
    }

    /// The highest tick that a holder may have closed. Deep holders close a tick well before it is due here.
    fn latest_tick(&self, now: Time, table: &Table) -> u64 {
        self.tick_at(now + millis(table.budget_ms) * table.height() + millis(table.decide_ms)) + 1
    }

    fn tick_at(&self, time: Time) -> u64 {
        ((time - self.origin).as_micros() / self.period_micros() as u128) as u64
    }

    fn period_micros(&self) -> i64 {
        i64::from(self.settings.app.spec().period_ms) * 1000
    }
}

/// Whether a summary of one action is a summary of the other.
fn sums_alike(a: &Action, b: &Action) -> bool {
    let shape = |action: &Action| {
        let spec = action.spec().clone();
        (spec.name, spec.aggregate, spec.choices, spec.range, spec.axes, spec.granularity)
    };
    shape(a) == shape(b)
}
