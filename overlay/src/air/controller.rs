//! Chooses an app's level, at its host.
//!
//! The app's period adapter says how far to go in each direction. Going up needs only a queue. Going down needs proof
//! that the channel has room, because new terms cost a message to everybody and a wrong guess jams the room.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::Time;
use serde::{Deserialize, Serialize};

use super::level::{Level, Loads};
use crate::adapt::{AdapterMaker, PeriodAdapter, Tuning};
use crate::app::App;
use crate::identity::NodeId;
use crate::millis;
use crate::timeouts::AIR_REPORT_TTL;

/// Delay above this is a queue.
pub(crate) const QUEUE_DELAY: Duration = Duration::from_millis(30);
/// Delay above this is a queue that no passing burst explains.
pub(crate) const JAM_DELAY: Duration = Duration::from_millis(150);
/// A server ends a probe by itself after this long.
pub(crate) const LONGEST_PROBE: Duration = Duration::from_secs(8);
/// A level is returned to only if the channel has carried this many times its load.
pub(super) const MARGIN: f64 = 1.2;
/// The time that a step is given to work. Once the level is congested and the jam is over, it is given longer.
const STEP_INTERVAL: Duration = Duration::from_millis(400);
const SLOW_STEP_INTERVAL: Duration = Duration::from_millis(1200);
/// A decision takes one step of the adapter for so much delay. Each new level costs a message to everybody, so it is
/// better to go too far at once than to get there in stages.
const DELAY_PER_STEP: Duration = Duration::from_millis(30);
/// The time without a queue before a probe.
const PROBE_WAIT: Duration = Duration::from_secs(2);
/// The time from a probe that has filled the channel to the next.
const FAILED_PROBE_WAIT: Duration = Duration::from_secs(10);
/// From the moment that a probe fills the channel until the host knows, besides two windows of its meter.
const PROBE_LAG: Duration = Duration::from_millis(500);
/// The time that a probe's own queue is given to drain.
const DRAIN_TIME: Duration = Duration::from_millis(1500);
/// A queue this soon after a return shows that the return went too far.
const PROBATION: Duration = Duration::from_secs(20);
/// A margin that a failed return has raised falls back after this long.
const MARGIN_MEMORY: Duration = Duration::from_secs(120);

/// The host's decision about the channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Air {
    pub level: Level,
    /// When the probe that is under way began, by the host's clock.
    pub probe: Option<Time>,
}

/// What one server sees of the channel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AirReport {
    /// How long the server's sources' messages are queueing.
    pub delay_ms: u32,
    /// How long the delay took to measure.
    pub window_ms: u32,
    /// Whether some of the server's sources have yet to be sent the terms of the level.
    pub sending_terms: bool,
    /// What the server would exchange with its sources at each level.
    pub loads: Loads,
}

pub(crate) struct AirController {
    adapter: Option<Box<dyn PeriodAdapter>>,
    tuning: Tuning,
    /// The adapter's position, from which the level follows.
    stretch: f64,
    probe: Option<Time>,
    /// Each server's last report, and when it came.
    reports: BTreeMap<NodeId, (Time, AirReport)>,
    delay: Duration,
    /// The delay that remains when the app sends little: other people's traffic, or a poor radio.
    floor: Duration,
    /// Since when there has been a queue.
    queue_since: Option<Time>,
    /// When the level last rose, and the delay then.
    stepped_at: Time,
    delay_at_step: Duration,
    /// When a server last had terms to send.
    terms_sent_at: Time,
    next_probe: Time,
    /// When the queue of the last probe will have drained.
    drained_at: Time,
    /// When the level last fell.
    returned_at: Time,
    /// The margin that a failed return has left, and when.
    raised_margin: f64,
    margin_raised_at: Time,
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
            stepped_at: Time::LONG_AGO,
            delay_at_step: Duration::ZERO,
            terms_sent_at: Time::LONG_AGO,
            next_probe: Time::LONG_AGO,
            drained_at: Time::LONG_AGO,
            returned_at: Time::LONG_AGO,
            raised_margin: MARGIN,
            margin_raised_at: Time::LONG_AGO,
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

    /// Whether there has been a queue for a second. An app that does not adapt shows no other sign of a full channel.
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
        let bearable = if level >= Level::SPARSEST {
            JAM_DELAY
        } else if level.is_congested() {
            QUEUE_DELAY * 2
        } else {
            QUEUE_DELAY
        };
        if self.delay > bearable + self.floor * 3 / 2 {
            let since = *self.queue_since.get_or_insert(now.max(self.drained_at));
            self.next_probe = now + PROBE_WAIT;
            if now >= since {
                self.back_off(now, since);
            }
            return;
        }
        self.queue_since = None;
        if self.is_sending_terms() || now < self.drained_at {
            return;
        }
        if self.delay < self.floor {
            self.floor = (self.floor * 7 + self.delay) / 8;
        } else if level.is_congested() {
            // The floor rises slowly, or the end of a jam would pass for it. While the app still sends much, it
            // stays low.
            let most = if level >= Level::SPARSEST { JAM_DELAY } else { self.floor.max(QUEUE_DELAY * 4 / 3) };
            self.floor = (self.floor * 63 + self.delay.min(most)) / 64;
        }
        // After a jam the meter is slow until links have been calibrated, and would let a probe go too far.
        let is_quick = self.reports.get(&host).is_some_and(|(_, report)| millis(report.window_ms) < PROBE_LAG / 2);
        let due = if is_quick { self.next_probe } else { self.next_probe + 2 * PROBE_WAIT };
        if level > Level::CALM && now >= due && self.delay < self.probe_limit() {
            self.probe = Some(now);
        }
    }

    /// The delay at the host, or that which most source links have. One laptop with a bad link does not count.
    fn shared_delay(&self, host: NodeId, servers: impl Iterator<Item = (NodeId, u32)>) -> Duration {
        let delay_ms = |node| self.reports.get(&node).map_or(0, |(_, report)| report.delay_ms);
        let mut delays = Vec::from_iter(servers.map(|(node, links)| (delay_ms(node), u64::from(links))));
        delays.sort_unstable();
        let all: u64 = delays.iter().map(|&(_, links)| links).sum();
        let mut passed = 0;
        for (median_ms, links) in delays {
            passed += links;
            if 2 * passed >= all {
                return millis(median_ms.max(delay_ms(host)));
            }
        }
        millis(delay_ms(host))
    }

    /// Whether the last step has had its time to work.
    fn is_step_due(&self, now: Time, queue_since: Time) -> bool {
        let level = self.air().level;
        // The period goes last, once longer lifetimes have reached everybody and have not been enough.
        if level >= Level::SPARSEST {
            // A longer period does nothing for a queue that a rush of joins or other people's traffic has made.
            let loads = self.loads();
            let would_help = loads[Level::COUNT - 1] < 0.7 * loads[level.index()];
            would_help
                && now - self.terms_sent_at.max(self.stepped_at).max(queue_since) >= millis(self.tuning.decide_ms)
        } else if level.is_congested() && self.delay < JAM_DELAY {
            now - self.stepped_at >= SLOW_STEP_INTERVAL && !self.is_sending_terms()
        } else {
            now - self.stepped_at >= STEP_INTERVAL
        }
    }

    fn back_off(&mut self, now: Time, queue_since: Time) {
        if !self.is_step_due(now, queue_since) {
            return;
        }
        let is_draining = self.stepped_at >= queue_since && self.delay < self.delay_at_step * 3 / 4;
        self.stepped_at = now;
        self.delay_at_step = self.delay;
        let Some(adapter) = self.adapter.as_mut().filter(|_| !is_draining) else { return };
        let level = Level::nearest(self.stretch);
        let most_steps = if level < Level::SPARSEST { 8.0 } else { 1.0 };
        let steps = self.delay.div_duration_f64(DELAY_PER_STEP).clamp(1.0, most_steps) as u32;
        for _ in 0..steps {
            self.stretch = adapter.increase(self.stretch).max(self.stretch);
        }
        // In a jam a small step must reach the next level. A large one must not pass over the last before the period.
        let next = Level::from(level.index() as u8 + 1);
        let least = if self.delay >= JAM_DELAY { next.stretch() } else { 1.0 };
        self.stretch = self.stretch.max(least).min(next.max(Level::SPARSEST).stretch());
        if now - self.returned_at < PROBATION {
            self.raised_margin = (self.margin(now) * MARGIN).min(2.0);
            self.margin_raised_at = now;
        }
        self.returned_at = Time::LONG_AGO;
    }

    /// Ends the probe once it has shown what it can, and returns to the lowest level whose load the channel has carried.
    fn follow_probe(&mut self, now: Time, start: Time, host: NodeId) {
        let level = self.air().level;
        let loads = self.loads();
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
        self.next_probe = now + if is_full { FAILED_PROBE_WAIT } else { PROBE_WAIT };
        self.drained_at = if is_full { now + DRAIN_TIME } else { now };
        if let Some(adapter) = self.adapter.as_mut().filter(|_| lowest < level) {
            // The limit is for an adapter that never comes down.
            for _ in 0..256 {
                if self.stretch > lowest.stretch() {
                    self.stretch = adapter.decrease(self.stretch).min(self.stretch).max(lowest.stretch());
                }
            }
            self.returned_at = now;
        }
    }

    /// What all servers together would exchange with their sources at each level.
    fn loads(&self) -> Loads {
        std::array::from_fn(|level| self.reports.values().map(|(_, report)| report.loads[level].max(0.0)).sum())
    }

    /// The delay at which a probe has filled the channel.
    fn probe_limit(&self) -> Duration {
        QUEUE_DELAY * 2 / 3 + self.floor * 3 / 2
    }

    fn margin(&self, now: Time) -> f64 {
        if now - self.margin_raised_at < MARGIN_MEMORY { self.raised_margin } else { MARGIN }
    }

    fn is_sending_terms(&self) -> bool {
        self.reports.values().any(|(_, report)| report.sending_terms)
    }
}

/// By how much a probe has multiplied the traffic after `elapsed`. It rises slowly enough that a full channel shows
/// before its queue reaches a tenth of a second.
pub(crate) fn probe_gain(elapsed: Duration) -> f64 {
    // About e^(0.6 t). A power of whole numbers is the same on every platform, which `exp` is not.
    let root = 1.0 + 0.6 * elapsed.min(LONGEST_PROBE).as_secs_f64() / 64.0;
    (0..6).fold(root, |power, _| power * power)
}
