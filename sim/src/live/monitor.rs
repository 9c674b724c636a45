//! Reads an app's frames, and times them.

use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::Context;
use rand::RngExt;
use sage_aggregation::{ActionSpec, Frame, Kind};
use sage_overlay::{ShowId, Status};

use super::{Report, round_ms};
use crate::stats::Percentiles;

const TIMEOUT: Duration = Duration::from_secs(3);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

pub(crate) fn status(server: SocketAddr) -> anyhow::Result<Status> {
    let ask = || anyhow::Ok(serde_json::from_str(&sage_node::unstable::http_get(server, "/status")?)?);
    ask().with_context(|| format!("{server} is not the --http address of a running node"))
}

/// How a frame ends that only says that its host has gone.
const HOSTLESS: &[u8] = br#""live":false}"#;

pub(super) fn add_servers(known: &mut Vec<SocketAddr>, named: &[SocketAddr]) {
    for &server in named {
        if !known.contains(&server) {
            known.push(server);
        }
    }
}

pub(crate) struct FrameMonitor {
    /// A thread of its own notes when each frame came, so a busy crowd does not make frames look late.
    frames: mpsc::Receiver<(Instant, Frame)>,
    /// The servers that the thread tries in turn. It stops once this is dropped.
    servers: Arc<Mutex<Vec<SocketAddr>>>,
    pub period: Duration,
    arrivals: Vec<(Instant, u64)>,
    counted: u32,
    least_counted: Option<Option<u32>>,
    probe: Probe,
    latencies: Vec<f64>,
}

struct Probe {
    holds: bool,
    /// The weight of the probed action, less the weight that it would have if the whole group held a value.
    level: Option<i64>,
    /// For how many frames `level` has stayed the same. Somebody who has just joined lowers the level for one frame.
    steady: u32,
    /// When the probe last changed, and the level that will show the change.
    waiting: Option<(Instant, i64)>,
    next_change: Instant,
    next_renewal: Instant,
}

impl FrameMonitor {
    /// Reads frames from the first of `servers`, and from the next whenever one fails or falls silent.
    pub fn start(servers: &[SocketAddr], show: Option<ShowId>, app: &str, period: Duration) -> anyhow::Result<Self> {
        let query = show.map(|show| format!("?show={show}")).unwrap_or_default();
        let connect = move |server: SocketAddr| {
            let stream = TcpStream::connect_timeout(&server, TIMEOUT)?;
            stream.set_read_timeout(Some(TIMEOUT + period))?;
            anyhow::Ok(tungstenite::client(format!("ws://{server}/frames{query}"), stream)?.0)
        };
        let first = connect(servers[0]).with_context(|| format!("cannot read frames from {}", servers[0]))?;
        let ((sender, frames), app) = (mpsc::channel(), app.to_owned());
        let monitor = Self::new(frames, period);
        monitor.learn_of(servers);
        let servers = Arc::downgrade(&monitor.servers);
        std::thread::spawn(move || {
            let later = (1..).map_while(|turn: usize| {
                let servers = servers.upgrade()?.lock().ok()?.clone();
                servers.get(turn % servers.len()).copied()
            });
            let later = later.filter_map(|server| {
                std::thread::sleep(RECONNECT_PAUSE);
                connect(server).ok()
            });
            for mut socket in std::iter::once(first).chain(later) {
                while let Ok(message) = socket.read() {
                    let (at, json) = (Instant::now(), message.into_data());
                    let frame = serde_json::from_slice::<Frame>(&json).ok().filter(|_| !json.ends_with(HOSTLESS));
                    if frame.filter(|frame| frame.app == app).is_some_and(|frame| sender.send((at, frame)).is_err()) {
                        return;
                    }
                }
            }
        });
        Ok(monitor)
    }

    /// Monitors `frames`, which come with when each arrived.
    pub fn new(frames: mpsc::Receiver<(Instant, Frame)>, period: Duration) -> Self {
        let now = Instant::now();
        let probe = Probe { holds: false, level: None, steady: 0, waiting: None, next_change: now, next_renewal: now };
        Self {
            frames,
            servers: Arc::default(),
            period,
            arrivals: Vec::new(),
            counted: 0,
            least_counted: None,
            probe,
            latencies: Vec::new(),
        }
    }

    /// Adds servers to turn to when this one fails.
    pub fn learn_of(&self, servers: &[SocketAddr]) {
        if let Ok(mut known) = self.servers.lock() {
            add_servers(&mut known, servers);
        }
    }

    /// How many of the crowd the last frame counted.
    pub fn counted(&self) -> u32 {
        self.counted
    }

    /// Takes the frames that have come, with their times, for a caller that does its own counting.
    pub fn take_frames(&self) -> Vec<(Instant, Frame)> {
        self.frames.try_iter().collect()
    }

    pub fn begin(&mut self) {
        self.least_counted = Some(None);
    }

    /// Times the frames that have come, and counts nobody in them.
    pub fn note_arrivals(&mut self) {
        self.arrivals.extend(self.frames.try_iter().map(|(at, frame)| (at, frame.tick)));
    }

    /// Takes in the frames that have come. `probed` is the probe's group and action, once it has joined.
    pub fn read(&mut self, probed: Option<(&str, &ActionSpec)>) {
        for (at, frame) in self.frames.try_iter() {
            self.arrivals.push((at, frame.tick));
            let continuous = probed.map(|(_, action)| action).filter(|action| action.kind == Kind::Continuous);
            let counted = frame.groups.values().map(|group| {
                continuous
                    .and_then(|action| group.actions.get(&action.name))
                    .map_or(group.population, |outcome| outcome.weight)
            });
            // A population includes the probe.
            self.counted = counted.sum::<u32>().saturating_sub(u32::from(continuous.is_none()));
            if let Some(least) = &mut self.least_counted {
                *least = Some(least.map_or(self.counted, |least| least.min(self.counted)));
            }
            let before = self.probe.level;
            self.probe.level = probed.and_then(|(group, action)| {
                let present = continuous.and(frame.groups.get(group)).map_or(0, |group| group.population);
                Some(i64::from(frame.outcome(group, &action.name)?.weight) - i64::from(present))
            });
            self.probe.steady = if self.probe.level == before { self.probe.steady + 1 } else { 0 };
            if let Some((since, _)) =
                self.probe.waiting.take_if(|&mut (since, level)| at > since && self.probe.level == Some(level))
            {
                self.latencies.push(round_ms(at - since));
                self.probe.next_change = at;
            }
        }
    }

    /// The probe's next message, if one is due: whether it holds a value or withdraws it.
    pub fn next_probe_message(&mut self, rng: &mut impl RngExt, measuring: bool) -> Option<bool> {
        let (probe, now) = (&mut self.probe, Instant::now());
        // A change that never shows counts as what it has taken so far.
        if let Some((since, _)) = probe.waiting.take_if(|(since, _)| now - *since > TIMEOUT + 10 * self.period) {
            self.latencies.push(round_ms(now - since));
        }
        // The probe changes after a quiet period, at a random moment within the next period.
        let changes =
            now > probe.next_change + self.period && rng.random_bool((0.001 / self.period.as_secs_f64()).min(1.0));
        if let Some(level) =
            probe.level.filter(|_| measuring && changes && probe.steady >= 2 && probe.waiting.is_none())
        {
            probe.holds = !probe.holds;
            probe.waiting = Some((now, level + if probe.holds { 1 } else { -1 }));
        } else if now < probe.next_renewal {
            return None;
        }
        probe.next_renewal = now + self.period;
        Some(probe.holds)
    }

    pub fn finish(self, report: Report) -> Report {
        let (mut missed, mut lateness) = (0, Vec::new());
        // The host's ticks start again when it does. Its clock is not ours, so the schedule is taken from the
        // earliest frame of each minute.
        let minute = (Duration::from_secs(60).div_duration_f64(self.period) as usize).max(2);
        for run in self.arrivals.chunk_by(|a, b| a.1 < b.1) {
            missed += run[run.len() - 1].1 - run[0].1 + 1 - run.len() as u64;
            for part in run.chunks(minute) {
                let behind = |&(at, tick): &(Instant, u64)| {
                    round_ms(at - part[0].0) - round_ms(self.period) * (tick - part[0].1) as f64
                };
                let earliest = part.iter().map(behind).fold(0.0, f64::min);
                lateness.extend(part.iter().map(|arrival| behind(arrival) - earliest));
            }
        }
        missed += lateness.iter().filter(|&&late| late > round_ms(self.period)).count() as u64;
        // Frames that never came at the end are missed too.
        missed += self
            .arrivals
            .last()
            .map_or(0, |last| (last.0.elapsed().div_duration_f64(self.period) as u64).saturating_sub(1));
        Report {
            least_counted: self.least_counted.flatten().map(|least| least.min(report.sources as u32)),
            latency_ms: Percentiles::of(self.latencies.clone()),
            latencies: self.latencies,
            frames: self.arrivals.len() as u64,
            missed_frames: missed,
            jitter_ms: Percentiles::of(lateness),
            ..report
        }
    }
}
