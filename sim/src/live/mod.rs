//! A live crowd against real nodes.

mod native;
pub(crate) mod sockets;
pub(crate) mod watch;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sage_aggregation::{ActionSpec, Datum, Kind, listed, quoted};
use sage_node::Options;
use sage_overlay::Joined;
use serde::Serialize;

use self::watch::Watch;
use crate::stats::{Percentiles, round};
use crate::whim::whim;

/// How long the crowd is given to join before measuring starts without all of it.
const JOIN_PATIENCE: Duration = Duration::from_secs(20);

/// What a crowd should do.
pub struct Plan {
    /// The app's name.
    pub app: String,
    /// How many.
    pub sources: usize,
    /// Over libp2p, rather than WebSocket.
    pub native: bool,
    /// For how long to measure, once all have joined.
    pub duration: Duration,
    /// People who leave, and are replaced by new ones, each second.
    pub churn: f64,
    /// By each source.
    pub presses_per_minute: f64,
    /// The app's join code.
    pub code: Option<String>,
    /// The servers' `--http` addresses; or else all that the network knows.
    pub servers: Vec<SocketAddr>,
}

/// What a crowd saw.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The app's name.
    pub app: String,
    /// Asked for.
    pub sources: usize,
    /// At the end.
    pub joined: usize,
    /// Joins and messages.
    pub refused: u64,
    /// The last reason given.
    pub refusal: Option<String>,
    /// Links that closed or could not be opened.
    pub lost: u64,
    /// Until a frame counted them all.
    pub all_counted_ms: Option<f64>,
    /// The fewest of the crowd in any measured frame.
    pub least_counted: Option<u32>,
    /// The longest that the crowd's own program stood still meanwhile. Values run out in such a pause, through no fault of a server.
    pub longest_pause_ms: f64,
    /// For how long it measured.
    pub seconds: f64,
    /// Values, presses and ballots sent in that time.
    pub inputs: u64,
    /// From an input after a quiet moment to the frame that shows it, as a reader of `/frames` sees that.
    pub latency_ms: Option<Percentiles>,
    /// Received, while joining too.
    pub frames: u64,
    /// Those that came more than a period late, or not at all.
    pub missed_frames: u64,
    /// How late frames came.
    pub jitter_ms: Option<Percentiles>,
}

/// One way to be many sources. They are known by their slots.
pub(crate) trait Sources {
    /// One that is in the slot leaves first.
    fn join(&mut self, slot: usize, id: String);
    fn act(&mut self, slot: usize, action: &str, value: Option<Datum>);
    /// Says that it is still here, if it would not by itself.
    fn stay(&mut self, slot: usize);
    /// Lets a millisecond or so pass.
    fn poll(&mut self) -> Vec<(usize, News)>;
}

pub(crate) enum News {
    Joined(Box<Joined>),
    Refused(String),
    Lost,
}

#[derive(Clone, Default)]
struct Slot {
    terms: Option<Arc<Joined>>,
    /// Whether it has a join under way, or has joined.
    active: bool,
    voted: bool,
    /// Turns to sit out, because its period has been stretched or it has just been refused.
    idle: u32,
}

struct Rehearsal {
    plan: Plan,
    sources: Box<dyn Sources>,
    /// The crowd, and after it the probe.
    slots: Vec<Slot>,
    /// In which each source has one turn.
    round: Duration,
    rng: Xoshiro256PlusPlus,
    report: Report,
}

/// Runs the crowd. `progress` is told how much of the measuring is done, from 0 to 1, and says whether to go on.
pub fn rehearse(mut plan: Plan, options: &Options, progress: impl FnMut(f64) -> bool) -> anyhow::Result<Report> {
    let status = match plan.servers.first() {
        Some(&server) => watch::status(server)?,
        None => sage_node::status(options)?,
    };
    let Some(app) = status.apps.iter().find(|app| app.name == plan.app) else {
        let running = listed(status.apps.iter().map(|app| &app.name));
        bail!(
            "no app {} is running; running: {}",
            quoted(&plan.app),
            if running.is_empty() { "none" } else { &running }
        );
    };
    if plan.servers.is_empty() {
        let mut nodes: Vec<_> = status.nodes.iter().collect();
        nodes.sort_by_key(|node| node.id != app.host);
        plan.servers = nodes.into_iter().filter_map(|node| node.http.first().copied()).collect();
    }
    let round = Duration::from_millis(app.period_ms.into());
    let watch = Watch::start(*plan.servers.first().context("no server has an address")?, &plan.app, round)?;
    let sources: Box<dyn Sources> = match plan.native {
        true => Box::new(native::Native::start(&plan, options, &status)?),
        false => Box::new(sockets::Sockets::new(&plan)?),
    };
    Ok(drive(plan, sources, watch, progress))
}

/// Has `sources` play, and `watch` time what comes of it.
pub(crate) fn drive(
    plan: Plan,
    sources: Box<dyn Sources>,
    mut watch: Watch,
    mut progress: impl FnMut(f64) -> bool,
) -> Report {
    let round = watch.period;
    let report = Report { app: plan.app.clone(), sources: plan.sources, ..Report::default() };
    let rng = Xoshiro256PlusPlus::seed_from_u64(rand::random());
    let mut rehearsal = Rehearsal { slots: vec![Slot::default(); plan.sources + 1], plan, sources, round, rng, report };

    let (start, mut turns, mut measuring) = (Instant::now(), 0, None::<Instant>);
    (0..rehearsal.slots.len()).for_each(|slot| rehearsal.join(slot));
    let mut last = start;
    while measuring.is_none_or(|since| since.elapsed() < rehearsal.plan.duration) {
        rehearsal.hear();
        // Turns are spread evenly over the round. Those that a stall has missed are not made up.
        let (count, due) = (
            rehearsal.plan.sources as u64,
            (start.elapsed().div_duration_f64(round) * rehearsal.plan.sources as f64) as u64,
        );
        (turns.max(due.saturating_sub(count))..due).for_each(|turn| rehearsal.turn((turn % count) as usize));
        turns = due;
        rehearsal.probe(&mut watch, measuring.is_some());
        let pause = round_ms(std::mem::replace(&mut last, Instant::now()).elapsed());
        if measuring.is_some() {
            rehearsal.report.longest_pause_ms = rehearsal.report.longest_pause_ms.max(pause);
        }

        let all = watch.counted() as usize >= rehearsal.plan.sources;
        if measuring.is_none() && (all || start.elapsed() > JOIN_PATIENCE || rehearsal.report.refused > 2 * count) {
            rehearsal.report.all_counted_ms = all.then(|| round_ms(start.elapsed()));
            (rehearsal.report.inputs, measuring) = (0, Some(Instant::now()));
            watch.begin();
        }
        if !progress(measuring.map_or(0.0, |since| since.elapsed().div_duration_f64(rehearsal.plan.duration))) {
            break;
        }
    }
    let joined = rehearsal.slots[..rehearsal.plan.sources].iter().filter(|slot| slot.terms.is_some()).count();
    let seconds = measuring.map_or(0.0, |since| crate::stats::round(since.elapsed().as_secs_f64()));
    watch.finish(Report { joined, seconds, ..rehearsal.report })
}

fn round_ms(duration: Duration) -> f64 {
    round(duration.as_secs_f64() * 1000.0)
}

impl Rehearsal {
    fn join(&mut self, slot: usize) {
        self.slots[slot] = Slot { active: true, ..Slot::default() };
        self.sources.join(slot, format!("simulated {:016x}", self.rng.random::<u64>()));
    }

    fn hear(&mut self) {
        for (slot, news) in self.sources.poll() {
            let retry = Slot { idle: Duration::from_secs(1).div_duration_f64(self.round) as u32, ..Slot::default() };
            match news {
                News::Joined(terms) => {
                    let is_new = self.slots[slot].terms.replace(terms.into()).is_none();
                    self.slots[slot].idle = 0;
                    if is_new && slot < self.plan.sources {
                        self.speak(slot);
                    }
                }
                News::Refused(why) => {
                    (self.report.refused, self.report.refusal) = (self.report.refused + 1, Some(why));
                    if self.slots[slot].terms.is_none() {
                        self.slots[slot] = retry;
                    }
                }
                News::Lost => (self.report.lost, self.slots[slot]) = (self.report.lost + 1, retry),
            }
        }
    }

    fn turn(&mut self, slot: usize) {
        let leaves = self.plan.churn * self.round.as_secs_f64() / self.plan.sources as f64;
        if self.slots[slot].idle > 0 {
            self.slots[slot].idle -= 1;
        } else if !self.slots[slot].active || self.rng.random_bool(leaves.min(1.0)) {
            self.join(slot);
        } else {
            self.speak(slot);
        }
    }

    /// A new value of every continuous action, which is the most that a careful source would send.
    fn speak(&mut self, slot: usize) {
        let Some(terms) = self.slots[slot].terms.clone() else { return };
        let (period, before) = (Duration::from_millis(terms.period_ms.into()), self.report.inputs);
        for action in &terms.actions {
            let acts = match action.kind {
                Kind::Continuous => true,
                Kind::Discrete => {
                    self.rng.random_bool((self.plan.presses_per_minute * period.as_secs_f64() / 60.0).min(1.0))
                }
                _ => !self.slots[slot].voted,
            };
            if acts {
                self.sources.act(slot, &action.name, whim(action, &mut self.rng));
                self.report.inputs += 1;
            }
        }
        if self.report.inputs == before
            && self.rng.random_bool((8.0 * f64::from(terms.period_ms) / f64::from(terms.presence_ms)).min(1.0))
        {
            self.sources.stay(slot);
        }
        (self.slots[slot].voted, self.slots[slot].idle) =
            (true, (period.div_duration_f64(self.round) as u32).saturating_sub(1));
    }

    /// One more source holds a value and withdraws it in turn. Everybody else holds theirs, so a frame shows which.
    fn probe(&mut self, watch: &mut Watch, measuring: bool) {
        let slot = self.plan.sources;
        if !self.slots[slot].active && self.rng.random_bool(0.001) {
            self.join(slot);
        }
        let Some(terms) = self.slots[slot].terms.clone() else { return watch.read(None) };
        let lasting = |kind| terms.actions.iter().find(move |action: &&ActionSpec| action.kind == kind);
        let action = lasting(Kind::Continuous).or(lasting(Kind::Ballot));
        watch.read(action.map(|action| (terms.group.as_str(), action)));
        match (action, watch.next_move(&mut self.rng, measuring)) {
            (_, None) => {}
            (Some(action), Some(holds)) => {
                let value = if holds { whim(action, &mut self.rng) } else { Some(Datum::Null) };
                self.sources.act(slot, &action.name, value);
            }
            (None, Some(_)) => self.sources.stay(slot),
        }
    }
}
