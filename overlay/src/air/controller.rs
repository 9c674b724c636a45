//! Chooses an app's level, at its host.
//!
//! The app's period adapter says how far to go in each direction. Going up needs only a queue. Going down needs proof
//! that the channel has room, because new terms cost a message to everybody and a wrong guess jams the room.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::Time;

use super::{Air, AirReport, JAM_DELAY, LONGEST_PROBE, Level, Loads, QUEUE_DELAY, probe_gain};
use crate::adapt::{AdapterMaker, PeriodAdapter, Tuning};
use crate::app::App;
use crate::identity::NodeId;
use crate::millis;
use crate::timeouts::AIR_REPORT_TTL;

/// A level is returned to only if the channel has carried this many times its load.
pub(super) const MARGIN: f64 = 1.2;
/// The time that a step is given to work: in a jam, and otherwise.
const STEP_INTERVALS: [Duration; 2] = [Duration::from_millis(400), Duration::from_millis(1200)];
/// A decision takes one step of the adapter for so much delay. Each new level costs a message to everybody, so it is
/// better to go too far at once than to get there in stages.
const DELAY_PER_STEP: Duration = Duration::from_millis(30);
/// The time without a queue before the first probe, and the time between probes.
const PROBE_WAITS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];
/// From the moment that a probe fills the channel until the host knows, besides two windows of its meter.
const PROBE_LAG: Duration = Duration::from_millis(500);
/// The time that a probe's own queue is given to drain.
const DRAIN_TIME: Duration = Duration::from_millis(1500);
/// A queue this soon after a return shows that the return went too far.
const PROBATION: Duration = Duration::from_secs(20);
/// A margin that a failed return has raised falls back after this long.
const MARGIN_MEMORY: Duration = Duration::from_secs(120);

pub(crate) struct AirController {
    adapter: Option<Box<dyn PeriodAdapter>>,
    tuning: Tuning,
    stretch: f64,
    probe: Option<Time>,
    reports: BTreeMap<NodeId, (Time, AirReport)>,
    delay: Duration,
    /// The delay that remains when the app sends little: other people's traffic, or a poor radio.
    floor: Duration,
    /// Since when there has been a queue.
    queue_since: Option<Time>,
    /// When the level last rose, and the delay then.
    last_step: (Time, Duration),
    /// When a server last had terms to send.
    terms_sent_at: Time,
    next_probe: Time,
    drained_at: Time,
    returned_at: Time,
    /// The margin, and when a failed return last raised it.
    margin: (f64, Time),
}

impl AirController {
    pub fn new(app: &App, own: Option<&AdapterMaker>) -> Self {
        Self {
            adapter: app.spec().adaptation.adapter(app.spec().adapt, own),
            tuning: app.spec().adapt,
            stretch: 1.0,
            probe: None,
            reports: BTreeMap::new(),
            delay: Duration::ZERO,
            floor: Duration::ZERO,
            queue_since: None,
            last_step: (Time::LONG_AGO, Duration::ZERO),
            terms_sent_at: Time::LONG_AGO,
            next_probe: Time::LONG_AGO,
            drained_at: Time::LONG_AGO,
            returned_at: Time::LONG_AGO,
            margin: (MARGIN, Time::LONG_AGO),
        }
    }

    /// Takes the rule of an edited app. The level stands, unless the app no longer adapts.
    pub fn retune(&mut self, app: &App, own: Option<&AdapterMaker>) {
        self.tuning = app.spec().adapt;
        self.adapter = app.spec().adaptation.adapter(self.tuning, own);
        self.probe = None;
        if self.adapter.is_none() {
            self.stretch = 1.0;
        }
    }

    pub fn air(&self) -> Air {
        Air { level: Level::nearest(self.stretch), probe: self.probe }
    }

    /// Whether there has been a queue for a second. That is all that an app which does not adapt shows.
    pub fn has_lasting_queue(&self, now: Time) -> bool {
        self.queue_since.is_some_and(|since| now - since >= Duration::from_secs(1))
    }

    pub fn on_report(&mut self, now: Time, from: NodeId, report: AirReport) {
        if report.sending_terms {
            self.terms_sent_at = now;
        }
        self.reports.insert(from, (now, report));
    }

    /// Moves the level. `servers` are the app's, with their source links.
    pub fn decide(&mut self, now: Time, host: NodeId, servers: impl Iterator<Item = (NodeId, u32)>) {
        self.reports.retain(|_, (at, _)| now - *at < AIR_REPORT_TTL);
        self.delay = self.shared_delay(host, servers);
        if let Some(start) = self.probe {
            return self.follow_probe(now, start, host);
        }
        let level = self.air().level;
        // The more that the next step would give up, the more delay it takes.
        let bearable = match level {
            _ if level >= Level::SPARSEST => JAM_DELAY,
            _ if level.is_congested() => QUEUE_DELAY * 2,
            _ => QUEUE_DELAY,
        };
        if self.delay > bearable + self.floor * 3 / 2 {
            let since = *self.queue_since.get_or_insert(now.max(self.drained_at));
            self.next_probe = now + PROBE_WAITS[0];
            if now >= since {
                self.back_off(now, since);
            }
            return;
        }
        self.queue_since = None;
        if self.is_sending_terms() || now < self.drained_at {
            return;
        } else if self.delay < self.floor {
            self.floor = (self.floor * 7 + self.delay) / 8;
        } else if level.is_congested() {
            // The floor rises slowly, or the end of a jam would pass for it. While the app still sends much, it
            // stays low.
            let most = if level >= Level::SPARSEST { JAM_DELAY } else { self.floor.max(QUEUE_DELAY * 4 / 3) };
            self.floor = (self.floor * 63 + self.delay.min(most)) / 64;
        }
        // After a jam the meter is slow until links have been calibrated, and would let a probe go too far.
        let is_quick = self.reports.get(&host).is_some_and(|(_, report)| millis(report.window_ms) < PROBE_LAG / 2);
        let due = if is_quick { self.next_probe } else { self.next_probe + 2 * PROBE_WAITS[0] };
        if level > Level::CALM && now >= due && self.delay < self.probe_limit() {
            self.probe = Some(now);
        }
    }

    /// The delay at the host, or that which most source links have. One laptop with a bad link does not count.
    fn shared_delay(&self, host: NodeId, servers: impl Iterator<Item = (NodeId, u32)>) -> Duration {
        if self.reports.is_empty() {
            return Duration::ZERO;
        }
        let delay_ms = |node| self.reports.get(&node).map_or(0, |(_, report)| report.delay_ms);
        let mut delays = Vec::from_iter(servers.map(|(node, links)| (delay_ms(node), u64::from(links))));
        delays.sort_unstable();
        let (all, mut passed) = (delays.iter().map(|&(_, links)| links).sum::<u64>(), 0);
        let median = delays.into_iter().find(|&(_, links)| {
            passed += links;
            2 * passed >= all
        });
        millis(delay_ms(host).max(median.map_or(0, |(delay_ms, _)| delay_ms)))
    }

    fn back_off(&mut self, now: Time, queue_since: Time) {
        let ((stepped_at, delay_then), is_jam) = (self.last_step, self.delay >= JAM_DELAY);
        let is_due = match self.air().level {
            // The period goes last, once longer lifetimes have reached everybody and have not been enough.
            level if level >= Level::SPARSEST => {
                // It does nothing for a queue that a rush of joins or other people's traffic has made.
                let loads = self.loads();
                let would_help = loads[Level::COUNT - 1] < 0.7 * loads[level.index()];
                would_help && now - self.terms_sent_at.max(stepped_at).max(queue_since) >= millis(self.tuning.decide_ms)
            }
            level if level.is_congested() && !is_jam => {
                now - stepped_at >= STEP_INTERVALS[1] && !self.is_sending_terms()
            }
            _ => now - stepped_at >= STEP_INTERVALS[0],
        };
        let is_draining = stepped_at >= queue_since && self.delay < delay_then * 3 / 4;
        if is_due && is_draining {
            self.last_step = (now, self.delay);
        }
        let Some(adapter) = self.adapter.as_mut().filter(|_| is_due && !is_draining) else { return };
        // An adapter's small step may not reach the next level. A large one may not pass over the last before the period.
        let level = Level::nearest(self.stretch);
        let next = Level::from(level.index() as u8 + 1);
        let most = next.max(Level::SPARSEST).stretch();
        let steps =
            if level < Level::SPARSEST { self.delay.div_duration_f64(DELAY_PER_STEP).clamp(1.0, 8.0) } else { 1.0 };
        let stretch = (0..steps as u32).fold(self.stretch, |stretch, _| adapter.increase(stretch).max(stretch));
        self.stretch = stretch.max(if is_jam { next.stretch() } else { 1.0 }).min(most);
        self.last_step = (now, self.delay);
        if now - std::mem::replace(&mut self.returned_at, Time::LONG_AGO) < PROBATION {
            self.margin = ((self.margin(now) * MARGIN).min(2.0), now);
        }
    }

    fn follow_probe(&mut self, now: Time, start: Time, host: NodeId) {
        let (level, loads) = (self.air().level, self.loads());
        let window_ms = self.reports.get(&host).map_or(0, |(_, report)| report.window_ms);
        let lag = PROBE_LAG + 2 * millis(window_ms).min(Duration::from_secs(1));
        let carried = f64::from(loads[level.index()]) * probe_gain((now - start).saturating_sub(lag));
        let fits = |lower: &Level| f64::from(loads[lower.index()]) * self.margin(now) <= carried;
        let lowest = Level::all().rev().filter(|&lower| lower < level).take_while(fits).last().unwrap_or(level);
        let is_full = self.delay >= self.probe_limit();
        if !is_full && lowest > Level::CALM && now - start < LONGEST_PROBE {
            return;
        }
        self.probe = None;
        self.next_probe = now + PROBE_WAITS[usize::from(is_full)];
        self.drained_at = if is_full { now + DRAIN_TIME } else { now };
        if let Some(adapter) = self.adapter.as_mut().filter(|_| lowest < level) {
            self.stretch = (0..256).fold(self.stretch, |stretch, _| match stretch > lowest.stretch() {
                true => adapter.decrease(stretch).min(stretch).max(lowest.stretch()),
                false => stretch,
            });
            self.returned_at = now;
        }
    }

    fn loads(&self) -> Loads {
        let mut loads = Loads::default();
        for (_, report) in self.reports.values() {
            loads.iter_mut().zip(report.loads).for_each(|(sum, load)| *sum += load.max(0.0));
        }
        loads
    }

    /// The delay at which a probe has filled the channel.
    fn probe_limit(&self) -> Duration {
        QUEUE_DELAY * 2 / 3 + self.floor * 3 / 2
    }

    fn margin(&self, now: Time) -> f64 {
        if now - self.margin.1 < MARGIN_MEMORY { self.margin.0 } else { MARGIN }
    }

    fn is_sending_terms(&self) -> bool {
        self.reports.values().any(|(_, report)| report.sending_terms)
    }
}
