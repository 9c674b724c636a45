//! Makes a hosted app's frame every period, from the holders' summaries, the presses and the ballots.

use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Control, Frame, GroupFrame, Kind, Named, Situation, Time};

use super::standby::Bridge;
use super::{HostedApp, totals};
use crate::app::ActionId;
use crate::machine::{Finished, Outbox, Output};
use crate::millis;
use crate::wire::{HostRole, Message, StandbyMessage};

impl HostedApp {
    pub fn deadline(&self) -> Time {
        if self.succession.makes_frames() { self.frame_time().min(self.decide_time()) } else { Time::NEVER }
    }

    pub fn on_wake(&mut self, now: Time, out: &mut Outbox) {
        if !self.succession.makes_frames() {
            return;
        } else if now >= self.frame_time() {
            self.follow_scene(now);
            self.follow_scores();
            let late = now - self.frame_time();
            self.tick = self.tick_at(now);
            if !self.replayed {
                let frame = Arc::new(self.frame(now));
                self.emit(now, frame, late, out);
            }
        }
        if now >= self.decide_time() {
            self.prepared = self.tick + 1;
            self.script_results.want_all();
            self.decide(now, out);
        }
    }

    pub fn replay(&mut self, now: Time, frame: Arc<Frame>, out: &mut Outbox) {
        self.replay_scene(now, frame.scene.as_deref());
        self.emit(now, frame, Duration::ZERO, out);
    }

    /// Passes on a frame of the active host, if that is another.
    pub fn on_frame(&mut self, now: Time, frame: &Arc<Frame>, out: &mut Outbox) {
        // Two hosts that were both active were a little apart. Ticks go back only if the app has started again.
        let is_repeat = self
            .succession
            .last_tick
            .is_some_and(|(_, last)| (frame.tick..frame.tick.saturating_add(8)).contains(&last));
        if self.succession.role != HostRole::Active && !is_repeat {
            self.succession.last_tick = Some((now, frame.tick));
            if self.journal.mirror().is_none() || !self.controls().alters_frames() {
                self.last_frame = frame.clone();
            }
            out.push(Output::Frame(frame.clone()));
            out.outputs.extend((self.succession.role == HostRole::Standby).then(|| Output::Drive(frame.clone())));
        }
    }

    /// Goes on from the last frame that this host has passed on.
    pub(super) fn continue_ticks(&mut self, now: Time) {
        let Some((at, tick)) = self.succession.last_tick.filter(|&(_, tick)| tick <= u64::from(u32::MAX)) else {
            return;
        };
        let origin = Time::from_micros(at.micros() - tick as i64 * self.period_micros());
        Arc::make_mut(&mut self.table).origin = origin;
        (self.tick, self.prepared, self.bridge) = (tick, tick, Some(Bridge::new(now, self.app(), &self.last_frame)));
    }

    /// Sends a frame out, as the operator wants it seen.
    fn emit(&mut self, now: Time, frame: Arc<Frame>, late: Duration, out: &mut Outbox) {
        let (app, millis) = (&self.settings.app, self.journal.millis_at(now));
        let bridged = self.bridge.as_mut().and_then(|bridge| bridge.span(now, &frame));
        self.bridge.take_if(|_| bridged.is_none());
        let show = |frame| self.add_operator_presses(now, self.controls().apply(millis, app, frame));
        let shown = show(frame.clone());
        let driven = bridged.map_or(shown.clone(), show);
        self.operator_presses.clear();
        self.report_key_controls(out);
        self.mirror_presses(out);
        if let Some(link) = self.journal.mirror().filter(|_| self.controls().alters_frames()) {
            self.tell(link, StandbyMessage::Unfiltered(frame.clone()), out);
        }
        self.succession.last_tick = Some((self.frame_time() - self.app().period(), frame.tick));
        (self.last_frame, self.lateness) = (frame, late);
        out.outputs.extend([Output::Frame(shown.clone()), Output::Drive(driven)]);
        out.send_all(self.subscribers.iter().copied(), &Message::Frame(shown));
    }

    pub fn on_computed(&mut self, now: Time, finished: &Finished, out: &mut Outbox) {
        self.script_results.finish(now, &self.settings.app, finished, out);
        self.decide(now, out);
    }

    fn frame(&mut self, now: Time) -> Frame {
        let (scene, correct) = (self.scene_name().map(str::to_owned), self.revealed_answer().cloned());
        let (app, mut groups) = (&self.settings.app, Named::default());
        let is_current = |action: &str| app.is_current(scene.as_deref(), action);
        for ((index, group), summaries) in (0..).zip(app.groups()).zip(&mut self.summaries) {
            let merged = summaries.merge(self.tick, &group.continuous);
            let population = merged.population;
            self.balance.observe(index, population);
            let outcomes = (0..).zip(&group.actions).filter_map(|(slot, action)| {
                let id = ActionId { group: index, action: slot };
                let mut outcome = match action.kind() {
                    Kind::Discrete if !is_current(action.name()) => {
                        self.presses.discard(id);
                        return None;
                    }
                    _ if !is_current(action.name()) => return None,
                    _ if action.is_scripted() => self.script_results.outcome(action, id),
                    Kind::Continuous => merged.actions[group.continuous_index(slot)].outcome(action, population),
                    Kind::Discrete => self.presses.close(now, action, id, population),
                    _ => self.ballots.tallies.summary(action, index).outcome(action, population),
                }?;
                let is_question = scene.as_deref() == Some(action.name()) && app.question(action.name()).is_some();
                if is_question || action.spec().control == Some(Control::Number) {
                    outcome.histogram = self.ballots.tallies.histogram(action, index);
                }
                outcome.correct = correct.clone().filter(|_| is_question);
                Some((action.name().to_owned(), outcome))
            });
            let mut outcomes: Named<_> = outcomes.collect();
            outcomes.extend(self.script_results.events(index, group, self.journal.ledger().controls(), is_current));
            groups.insert(group.name.clone(), GroupFrame::new(population, outcomes));
        }
        let mut frame = Frame::new(app.name().into(), self.tick, groups);
        (frame.scene, frame.closed) = (scene, self.published_controls().closed);
        frame.remaining_ms = self.closing_time().map(|time| time.millis_since(now));
        frame.leaderboard = self.scene().filter(|scene| scene.leaderboard).map(|_| self.leaders());
        frame.totals = totals::add_presses(app, self.controls(), &self.last_frame, &frame);
        frame
    }

    /// Starts each script that has a tick to decide, and is not still busy with the last.
    fn decide(&mut self, now: Time, out: &mut Outbox) {
        let app = &self.settings.app;
        for id @ ActionId { group: index, action: slot } in self.script_results.starting(now) {
            let group = &app.groups()[usize::from(index)];
            let action = &group.actions[usize::from(slot)];
            let mut merged = self.summaries[usize::from(index)].merge(self.tick + 1, &group.continuous);
            let summary = match action.kind() {
                Kind::Continuous => merged.actions.swap_remove(group.continuous_index(slot)).into(),
                Kind::Discrete => self.presses.take(action, id).into(),
                _ => self.ballots.tallies.summary(action, index).clone(),
            };
            let results = self.last_frame.groups.get(&group.name).cloned().unwrap_or_default();
            let situation = Situation { tick: self.tick + 1, population: merged.population, results };
            out.outputs.extend(self.script_results.job(id, action, summary, situation));
        }
    }

    /// Ticks are counted from one origin, so the schedule cannot drift.
    fn frame_time(&self) -> Time {
        Time::from_micros(self.table.origin.micros() + (self.tick as i64 + 1) * self.period_micros())
    }

    fn decide_time(&self) -> Time {
        let is_done = self.script_results.is_empty() || self.prepared > self.tick || self.replayed;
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
