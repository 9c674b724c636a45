//! A live crowd against real nodes.

pub(crate) mod monitor;
mod native;
pub(crate) mod sockets;

use std::io::Write;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sage_aggregation::{ActionSpec, Datum, Kind, listed, plain_line, quoted};
use sage_node::unstable::{QUIET_ROOM, measure_channel};
use sage_node::{AppStatus, Options, ShowId, Status};
use sage_overlay::{ChannelCapacity, Joined, Reply};
use serde::Serialize;

use self::monitor::FrameMonitor;
use crate::random_input::random_value;
use crate::stats::{Percentiles, round};

/// How long the crowd is given to join before measuring starts without all of it.
const JOIN_TIMEOUT: Duration = Duration::from_secs(20);

/// How long people take to answer a scene's question.
const THINKING_MS: std::ops::Range<u64> = 500..4000;

/// What a crowd should do.
pub struct Plan {
    /// The app's name.
    pub app: String,
    /// The size of the crowd.
    pub sources: usize,
    /// The app's show; or else the only one that has the app.
    pub show: Option<ShowId>,
    /// Whether sources speak libp2p, rather than WebSocket.
    pub native: bool,
    /// For how long to measure, once all have joined.
    pub duration: Duration,
    /// People who leave, and are replaced by new ones, each second.
    pub churn: f64,
    /// The presses of each source.
    pub presses_per_minute: f64,
    /// The app's join code.
    pub code: Option<String>,
    /// The servers' `--http` addresses. If it is empty, the crowd uses every server in the network.
    pub servers: Vec<SocketAddr>,
}

/// What a crowd saw.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The app's name.
    pub app: String,
    /// The size of the crowd that was asked for.
    pub sources: usize,
    /// The sources that had joined at the end.
    pub joined: usize,
    /// Joins and messages that servers refused.
    pub refused: u64,
    /// The reason for the last refusal.
    pub refusal: Option<String>,
    /// Links that closed or could not be opened.
    pub lost: u64,
    /// The time until a frame counted the whole crowd.
    pub all_counted_ms: Option<f64>,
    /// The fewest of the crowd in any measured frame.
    pub least_counted: Option<u32>,
    /// The longest that the crowd's own program stood still while it measured. Values run out in such a pause, through
    /// no fault of a server.
    pub longest_pause_ms: f64,
    /// How far the crowd's own program was behind its schedule, each time that it looked.
    pub load_late_ms: Option<Percentiles>,
    /// The length of the measurement.
    pub seconds: f64,
    /// Values, presses and ballots sent during the measurement.
    pub inputs: u64,
    /// From an input after a quiet moment to the frame that shows it, as a reader of `/frames` sees that.
    pub latency_ms: Option<Percentiles>,
    /// The samples of `latency_ms`.
    #[serde(skip)]
    pub latencies: Vec<f64>,
    /// Frames received, including those during joining.
    pub frames: u64,
    /// Frames that came more than a period late, or not at all.
    pub missed_frames: u64,
    /// How late frames came.
    pub jitter_ms: Option<Percentiles>,
    /// What the network to the first server carried before the crowd joined, unless that is on this machine.
    pub channel: Option<ChannelCapacity>,
    /// What the app had given up at the end, because the channel was full.
    pub given_up: Vec<String>,
}

/// A transport for many sources, each of which is known by its slot.
pub(crate) trait Sources {
    /// Joins with a new source in `slot`. A source that is already there leaves first.
    fn join(&mut self, slot: usize, id: String);
    fn act(&mut self, slot: usize, action: &str, value: Option<Datum>);
    fn set_nickname(&mut self, _slot: usize, _nickname: String) {}
    /// Renews a source's presence, if the transport does not do that by itself.
    fn keep_alive(&mut self, slot: usize);
    /// Waits for a millisecond or so, and returns what has happened to each slot.
    fn poll(&mut self) -> Vec<(usize, SourceEvent)>;
}

pub(crate) enum SourceEvent {
    Joined(Box<Joined>),
    Refused(String),
    /// The app has ended, or its host has been away for so long that the server has dropped its sources.
    Ended(String),
    Lost,
    /// Any other reply on a WebSocket.
    Other(Reply),
}

#[derive(Clone, Default)]
struct Slot {
    id: Option<u64>,
    terms: Option<Arc<Joined>>,
    /// Whether the source has a join under way, or has joined.
    active: bool,
    /// When the source casts its ballots, unless it has.
    votes_at: Option<Instant>,
    /// Rounds to skip, because the source's period has been stretched or it has just been refused.
    idle: u32,
}

struct LoadGenerator {
    plan: Plan,
    sources: Box<dyn Sources>,
    /// The crowd, and after it the probe.
    slots: Vec<Slot>,
    /// The time in which each source takes one step.
    round: Duration,
    rng: Xoshiro256PlusPlus,
    /// Whether the user has been told that the app has gone.
    has_ended: bool,
    report: Report,
}

/// Runs the crowd. `progress` is told how much of the measuring is done, from 0 to 1, and returns whether to go on.
pub fn run(mut plan: Plan, options: &Options, progress: impl FnMut(f64) -> bool) -> anyhow::Result<Report> {
    let status = match plan.servers.first() {
        Some(&server) => monitor::status(server)?,
        None => sage_node::status(options)?,
    };
    let app = find_app(&plan, &status)?;
    // A crowd that names no show follows one that takes its place, as a phone does.
    if status.is_name_shared(&app.name) {
        plan.show = Some(app.show);
    }
    if plan.servers.is_empty() {
        let mut nodes: Vec<_> = status.nodes.iter().collect();
        nodes.sort_by_key(|node| node.id != app.host);
        plan.servers = nodes.into_iter().filter_map(|node| node.http.first().copied()).collect();
    }
    let round = Duration::from_millis(app.period_ms.into());
    let first = *plan.servers.first().context("no node has an address")?;
    let is_quiet = status.nodes.iter().map(|node| u64::from(node.clients)).sum::<u64>() <= QUIET_ROOM.into();
    // Only this machine's own addresses can be bound.
    let is_remote = UdpSocket::bind((first.ip(), 0)).is_err();
    let channel = (is_quiet && is_remote).then(|| measure_channel(first, round).ok()).flatten();
    let monitor = FrameMonitor::start(&plan.servers, plan.show, &plan.app, round)?;
    let sources: Box<dyn Sources> = match plan.native {
        true => Box::new(native::Native::start(&plan, options, &status)?),
        false => Box::new(sockets::Sockets::new(&plan)?),
    };
    let show = plan.show;
    let report = drive(plan, sources, monitor, progress);
    let mut latest = monitor::status(first).into_iter().flat_map(|status| status.apps);
    let app = latest.find(|own| own.live && own.name == app.name && show.is_none_or(|show| show == own.show));
    Ok(Report { channel, given_up: app.map(|app| app.air.given_up).unwrap_or_default(), ..report })
}

fn find_app<'a>(plan: &Plan, status: &'a Status) -> anyhow::Result<&'a AppStatus> {
    let of_show = Vec::from_iter(status.apps.iter().filter(|app| plan.show.is_none_or(|show| show == app.show)));
    let mut named = Vec::from_iter(of_show.iter().copied().filter(|app| app.name == plan.app));
    if named.iter().any(|app| app.live) {
        named.retain(|app| app.live);
    }
    let name = quoted(&plan.app);
    match named[..] {
        [app] => Ok(app),
        [] if of_show.is_empty() => bail!("no app {name} is running; running: none"),
        [] => bail!("no app {name} is running; running: {}", listed(of_show.iter().map(|app| &app.name))),
        _ => {
            let shows = Vec::from_iter(named.iter().map(|app| app.show.to_string())).join(", ");
            bail!("several shows have an app {name}; name one with --show: {shows}")
        }
    }
}

/// Sends input from `sources`, and has `monitor` time the frames that result.
pub(crate) fn drive(
    plan: Plan,
    sources: Box<dyn Sources>,
    mut monitor: FrameMonitor,
    mut progress: impl FnMut(f64) -> bool,
) -> Report {
    let round = monitor.period;
    let report = Report { app: plan.app.clone(), sources: plan.sources, ..Report::default() };
    let rng = Xoshiro256PlusPlus::seed_from_u64(rand::random());
    let mut generator = LoadGenerator {
        slots: vec![Slot::default(); plan.sources + 1],
        plan,
        sources,
        round,
        rng,
        has_ended: false,
        report,
    };

    let (start, mut steps, mut measuring) = (Instant::now(), 0, None::<Instant>);
    (0..generator.slots.len()).for_each(|slot| generator.join(slot));
    let (mut last, mut lateness) = (start, Vec::new());
    while measuring.is_none_or(|since| since.elapsed() < generator.plan.duration) {
        generator.poll_sources();
        // Steps are spread evenly over the round. Steps that a stall has missed are not made up.
        let (count, due) = (
            generator.plan.sources as u64,
            (start.elapsed().div_duration_f64(round) * generator.plan.sources as f64) as u64,
        );
        (steps.max(due.saturating_sub(count))..due).for_each(|step| generator.step((step % count) as usize));
        if measuring.is_some() {
            lateness.push(round_ms(start.elapsed().saturating_sub(round.mul_f64((steps + 1) as f64 / count as f64))));
        }
        steps = due;
        generator.probe(&mut monitor, measuring.is_some());
        let pause = round_ms(std::mem::replace(&mut last, Instant::now()).elapsed());
        if measuring.is_some() {
            generator.report.longest_pause_ms = generator.report.longest_pause_ms.max(pause);
        }

        let all = monitor.counted() as usize >= generator.plan.sources;
        if measuring.is_none() && (all || start.elapsed() > JOIN_TIMEOUT || generator.report.refused > 2 * count) {
            generator.report.all_counted_ms = all.then(|| round_ms(start.elapsed()));
            (generator.report.inputs, measuring) = (0, Some(Instant::now()));
            monitor.begin();
        }
        if !progress(measuring.map_or(0.0, |since| since.elapsed().div_duration_f64(generator.plan.duration))) {
            break;
        }
    }
    let joined = generator.slots[..generator.plan.sources].iter().filter(|slot| slot.terms.is_some()).count();
    let seconds = measuring.map_or(0.0, |since| crate::stats::round(since.elapsed().as_secs_f64()));
    monitor.finish(Report { joined, seconds, load_late_ms: Percentiles::of(lateness), ..generator.report })
}

fn round_ms(duration: Duration) -> f64 {
    round(duration.as_secs_f64() * 1000.0)
}

impl LoadGenerator {
    fn join(&mut self, slot: usize) {
        // Somebody who has lost their link comes back as the same person.
        let id = Some(&self.slots[slot])
            .filter(|old| !old.active)
            .and_then(|old| old.id)
            .unwrap_or_else(|| self.rng.random());
        self.slots[slot] = Slot { active: true, id: Some(id), ..Slot::default() };
        self.sources.join(slot, format!("simulated {id:016x}"));
    }

    fn poll_sources(&mut self) {
        for (slot, event) in self.sources.poll() {
            let idle = Duration::from_secs(1).div_duration_f64(self.round) as u32;
            let retry = Slot { idle, id: self.slots[slot].id, ..Slot::default() };
            match event {
                SourceEvent::Joined(terms) => {
                    let old = self.slots[slot].terms.take();
                    let is_new = old.is_none();
                    if old.is_none_or(|old| {
                        terms.scene.is_some() && (&old.scene, &old.rounds) != (&terms.scene, &terms.rounds)
                    }) {
                        self.begin_scene(slot, &terms);
                    }
                    self.slots[slot].terms = Some(terms.into());
                    (self.slots[slot].idle, self.has_ended) = (0, self.has_ended && !is_new);
                    if is_new && slot < self.plan.sources {
                        self.send_inputs(slot);
                    }
                }
                SourceEvent::Refused(why) => {
                    (self.report.refused, self.report.refusal) = (self.report.refused + 1, Some(why));
                    if self.slots[slot].terms.is_none() {
                        self.slots[slot] = retry;
                    }
                }
                SourceEvent::Ended(why) => {
                    if self.slots[slot].terms.is_some() && !std::mem::replace(&mut self.has_ended, true) {
                        let _ = writeln!(
                            std::io::stderr(),
                            "{}; the crowd joins again when the app is back",
                            plain_line(&why)
                        );
                    }
                    (self.report.refused, self.report.refusal, self.slots[slot]) =
                        (self.report.refused + 1, Some(why), retry);
                }
                SourceEvent::Lost => (self.report.lost, self.slots[slot]) = (self.report.lost + 1, retry),
                SourceEvent::Other(_) => {}
            }
        }
    }

    /// People read a question before they answer it. They give their nicknames again, since a new session has none.
    fn begin_scene(&mut self, slot: usize, terms: &Joined) {
        let thinking = terms.scene.as_ref().map_or(0, |_| self.rng.random_range(THINKING_MS));
        self.slots[slot].votes_at = Some(Instant::now() + Duration::from_millis(thinking));
        if terms.nicknames && slot < self.plan.sources {
            self.sources.set_nickname(slot, format!("Robot {}", slot + 1));
        }
    }

    fn step(&mut self, slot: usize) {
        let leaves = self.plan.churn * self.round.as_secs_f64() / self.plan.sources as f64;
        if self.slots[slot].idle > 0 {
            self.slots[slot].idle -= 1;
        } else if !self.slots[slot].active || self.rng.random_bool(leaves.min(1.0)) {
            self.join(slot);
        } else {
            self.send_inputs(slot);
        }
    }

    /// Sends a new value of every continuous action, which is the most that a careful source would send.
    fn send_inputs(&mut self, slot: usize) {
        let Some(terms) = self.slots[slot].terms.clone() else { return };
        let (period, before) = (Duration::from_millis(terms.period_ms.into()), self.report.inputs);
        let votes = self.slots[slot].votes_at.take_if(|at| Instant::now() >= *at).is_some();
        for action in &terms.actions {
            let acts = match action.kind {
                Kind::Continuous => true,
                Kind::Discrete => {
                    self.rng.random_bool((self.plan.presses_per_minute * period.as_secs_f64() / 60.0).min(1.0))
                }
                _ => votes && !terms.closed.contains(&action.name),
            };
            if acts {
                self.sources.act(slot, &action.name, random_value(action, &mut self.rng));
                self.report.inputs += 1;
            }
        }
        if self.report.inputs == before
            && self.rng.random_bool((8.0 * f64::from(terms.period_ms) / f64::from(terms.presence_ms)).min(1.0))
        {
            self.sources.keep_alive(slot);
        }
        self.slots[slot].idle = (period.div_duration_f64(self.round) as u32).saturating_sub(1);
    }

    /// One more source holds a value and withdraws it in turn. Everybody else holds theirs, so a frame's weight shows
    /// the probe's state.
    fn probe(&mut self, monitor: &mut FrameMonitor, measuring: bool) {
        let slot = self.plan.sources;
        if !self.slots[slot].active && self.rng.random_bool(0.001) {
            self.join(slot);
        }
        let Some(terms) = self.slots[slot].terms.clone() else {
            // The probe's terms name the action to count. Without them a frame gives only who is present, and that
            // would start the measuring before everybody holds a value.
            return if measuring { monitor.read(None) } else { monitor.note_arrivals() };
        };
        monitor.learn_of(&terms.servers);
        let lasting = |kind| terms.actions.iter().find(move |action: &&ActionSpec| action.kind == kind);
        // With scenes the weights move all the time, and a probe's ballot could be left behind.
        let action = lasting(Kind::Continuous).or(lasting(Kind::Ballot)).filter(|_| terms.scene.is_none());
        monitor.read(action.map(|action| (terms.group.as_str(), action)));
        match (action, monitor.next_probe_message(&mut self.rng, measuring)) {
            (_, None) => {}
            (Some(action), Some(holds)) => {
                let value = if holds { random_value(action, &mut self.rng) } else { Some(Datum::Null) };
                self.sources.act(slot, &action.name, value);
            }
            (None, Some(_)) => self.sources.keep_alive(slot),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use sage_aggregation::{Frame, GroupFrame, Outcome};
    use sage_overlay::App;

    use super::*;

    /// Two people and the probe, who are in the first frame before they hear that they have joined.
    struct LateWelcome {
        frames: mpsc::Sender<(Instant, Frame)>,
        tick: u64,
    }

    impl Sources for LateWelcome {
        fn join(&mut self, _: usize, _: String) {}
        fn act(&mut self, _: usize, _: &str, _: Option<Datum>) {}
        fn keep_alive(&mut self, _: usize) {}

        fn poll(&mut self) -> Vec<(usize, SourceEvent)> {
            let mut outcome = Outcome::default();
            outcome.weight = self.tick.min(2) as u32;
            let group = GroupFrame::new(3, [("move".into(), outcome)].into_iter().collect());
            let frame = Frame::new("game".into(), self.tick, [("all".into(), group)].into_iter().collect());
            self.frames.send((Instant::now(), frame)).unwrap();
            self.tick += 1;
            let app = App::from_toml("name = 'game'\naction = [{ name = 'move', choices = ['a', 'b'] }]").unwrap();
            let mut terms = Joined::default();
            (terms.group, terms.period_ms, terms.presence_ms) = ("all".into(), 200, 5000);
            terms.actions = app.outline().groups.remove(0).actions;
            let welcomed = if self.tick == 2 { 0..3 } else { 0..0 };
            welcomed.map(|slot| (slot, SourceEvent::Joined(Box::new(terms.clone())))).collect()
        }
    }

    #[test]
    fn measuring_starts_when_everybody_holds_a_value_and_not_when_everybody_is_present() {
        let plan = Plan {
            app: "game".into(),
            sources: 2,
            show: None,
            native: false,
            duration: Duration::MAX,
            churn: 0.0,
            presses_per_minute: 0.0,
            code: None,
            servers: Vec::new(),
        };
        let (sender, frames) = mpsc::channel();
        let sources = Box::new(LateWelcome { frames: sender, tick: 0 });
        let mut polls = 0..4;
        let report =
            drive(plan, sources, FrameMonitor::new(frames, Duration::from_millis(200)), |_| polls.next().is_some());
        assert_eq!((report.least_counted, report.frames), (Some(2), 5));
    }
}
