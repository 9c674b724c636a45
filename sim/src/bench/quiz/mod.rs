//! A long quiz on one host, with its desk open.

mod desk;
mod players;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sage_aggregation::Frame;
use serde_json::json;

use self::desk::{Desk, Pollers};
use self::players::{Player, Players};
use super::{APP, Bench, Sage, process};
use crate::live::monitor::FrameMonitor;
use crate::stats::Percentiles;
use crate::table::{Table, fixed, row};

const PLAYERS: usize = 5000;
/// An app may have 200 scenes, and nicknames need one of them for the leaderboard.
const QUESTIONS: usize = 199;
/// The first choice is the right one.
const CHOICES: [&str; 4] = ["A", "B", "C", "D"];
const PERIOD: Duration = Duration::from_millis(200);
const POLL_PAUSE: Duration = Duration::from_millis(500);
const FLOOD_CLIENTS: usize = 32;
/// How long any one thing may take.
const PATIENCE: Duration = Duration::from_secs(120);

struct Quiz {
    desk: Desk,
    players: Players,
    monitor: FrameMonitor,
    /// The latest frame, and when it came.
    last: Option<(Instant, Frame)>,
    /// The cadence since the last phase ended.
    cadence: Cadence,
    phases: BTreeMap<&'static str, Cadence>,
    rng: Xoshiro256PlusPlus,
}

#[derive(Default)]
struct Cadence {
    frames: u64,
    missed: u64,
    worst_gap: Duration,
}

pub(super) fn run(bench: &Bench) -> anyhow::Result<Table> {
    let questions = QUESTIONS.div_ceil(bench.shrink).max(2);
    let host = bench.host(app_file(questions), &[])?;
    let mut quiz = Quiz::start(bench, &host)?;
    let players = quiz.players.all.len();

    let [desk_polls, metrics] = quiz.open_desk();
    let mut poll_times = Vec::new();
    for question in 1..=questions {
        quiz.ask(&format!("q{question}")).with_context(|| format!("at question {question}"))?;
        poll_times.push(desk_polls.take_times()?);
    }
    let flood_times = quiz.flood(bench.seconds)?;
    let export_time = quiz.export(questions)?;
    metrics.take_times()?;
    drop([desk_polls, metrics]);

    let peak = host.process.peak_memory();
    let (host, restart_time) = quiz.restart(bench, host)?;
    let pollers = quiz.open_desk();
    let ballots = players * questions;
    quiz.clear("reset", "a reset of every question", ballots)?;
    quiz.undo("undoing that reset", ballots)?;
    let afresh_time = quiz.clear("afresh", "Start afresh", ballots)?;
    quiz.undo("undoing Start afresh", ballots)?;
    drop(pollers);

    let mut rows = vec![row!["ballots counted", format!("{players} players x {questions} questions")]];
    for (phase, Cadence { frames, missed, worst_gap }) in &quiz.phases {
        rows.push(row![phase, format!("ticks missed {missed}, frames {frames}, worst gap {}", millis(*worst_gap))]);
    }
    let tenth = questions.div_ceil(10);
    rows.extend([
        row!["a desk poll, first tenth", summary(poll_times[..tenth].concat())],
        row!["a desk poll, last tenth", summary(poll_times[questions - tenth..].concat())],
        row!["/metrics in the flood", summary(flood_times)],
        row!["the export takes", millis(export_time)],
        row!["Start afresh takes", millis(afresh_time)],
        row!["restart to results", millis(restart_time)],
        row!["peak memory", megabytes(peak)],
        row!["peak memory after the restart", megabytes(host.process.peak_memory())],
    ]);
    Ok(Table::new("what|result", rows))
}

fn app_file(questions: usize) -> String {
    let mut file = format!("name = '{APP}'\nperiod_ms = {}\n[[scene]]\nleaderboard = true\n", PERIOD.as_millis());
    for number in 1..=questions {
        file += &format!("[[scene]]\nquestion = 'q{number}'\nchoices = {CHOICES:?}\ncorrect = '{}'\n", CHOICES[0]);
    }
    file
}

fn millis(duration: Duration) -> String {
    format!("{} ms", duration.as_millis())
}

fn megabytes(bytes: u64) -> String {
    fixed(bytes as f64 / 1e6, 0) + " MB"
}

fn summary(times: Vec<f64>) -> String {
    let describe =
        |times: Percentiles| format!("median {:.1} ms, worst {:.1} ms, of {}", times.p50, times.max, times.samples);
    Percentiles::of(times).map_or("-".into(), describe)
}

impl Quiz {
    /// Has everybody join, and choose a nickname.
    fn start(bench: &Bench, host: &Sage) -> anyhow::Result<Self> {
        process::wait(|| Desk::of(&host.state_dir).is_ok()).context("the host has not saved its token")?;
        let mut quiz = Self {
            desk: Desk::of(&host.state_dir)?,
            players: Players::new(&bench.plan(PLAYERS, &[host.http], Duration::ZERO))?,
            monitor: FrameMonitor::start(&[host.http], None, APP, PERIOD)?,
            last: None,
            cadence: Cadence::default(),
            phases: BTreeMap::new(),
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
        };
        quiz.players.join_all();
        quiz.wait_for_players("has joined", |player| player.terms.is_some())?;
        for slot in 0..quiz.players.all.len() {
            quiz.players.send(slot, json!({"nickname": format!("Player {slot}")}));
        }
        quiz.wait_for_players("has a nickname", |player| player.unanswered.is_none())?;
        quiz.end_phase("joining")?;
        Ok(quiz)
    }

    fn open_desk(&self) -> [Pollers; 2] {
        ["GET /desk/state", "GET /metrics"].map(|request| self.desk.poll(request, 1, POLL_PAUSE))
    }

    fn go(&mut self, scene: &str) -> anyhow::Result<()> {
        self.request(&format!("POST /desk/go?scene={scene}"))?;
        self.wait_for_players("has the scene", |player| player.scene() == Some(scene))?;
        self.end_phase("changes of scene")
    }

    /// Has everybody answer at once, reveals the answer, and checks the tally.
    fn ask(&mut self, question: &str) -> anyhow::Result<()> {
        self.go(question)?;
        let mut expected = [0; CHOICES.len()];
        for slot in 0..self.players.all.len() {
            let choice = self.rng.random_range(0..CHOICES.len());
            expected[choice] += 1;
            let player = &mut self.players.all[slot];
            player.right_answers += u32::from(choice == 0);
            let round = player.terms.as_ref().and_then(|terms| terms.rounds.get(question).copied());
            self.players.send(slot, json!({"action": question, "value": CHOICES[choice], "round": round}));
        }
        self.wait_for_players("has a confirmation", |player| player.unanswered.is_none())?;
        self.end_phase("answers")?;

        self.request("POST /desk/reveal")?;
        self.wait("a frame has the tally", |quiz| quiz.tally(question).is_some())?;
        let tally = self.tally(question).unwrap_or_default();
        ensure!(tally == expected, "the tally is {tally:?}, but the players chose {expected:?}");
        self.end_phase("reveals")
    }

    fn flood(&mut self, duration: Duration) -> anyhow::Result<Vec<f64>> {
        let end = Instant::now() + duration;
        let clients = self.desk.poll("GET /metrics", FLOOD_CLIENTS, Duration::ZERO);
        self.wait("the flood is over", |_| Instant::now() >= end)?;
        self.end_phase("the /metrics flood")?;
        clients.take_times()
    }

    fn export(&mut self, questions: usize) -> anyhow::Result<Duration> {
        let start = Instant::now();
        let rows = self.request("GET /desk/results.csv")?.lines().count() - 1;
        let time = start.elapsed();
        let expected = questions * CHOICES.len() + self.players.all.len();
        ensure!(rows == expected, "the export has {rows} rows, but there are {expected} choices and players");
        self.end_phase("the export")?;
        Ok(time)
    }

    /// Kills the host while it shows the leaderboard, and times it from its new start until it shows the same.
    fn restart(&mut self, bench: &Bench, host: Sage) -> anyhow::Result<(Sage, Duration)> {
        self.go("leaderboard")?;
        self.wait_for_scores()?;
        self.end_phase("changes of scene")?;
        let leaders = self.last.take().and_then(|(_, frame)| frame.leaderboard).context("there is no leaderboard")?;

        let Sage { process, listen, http, .. } = host;
        drop(process);
        let start = Instant::now();
        let host = bench.sage_at(listen, http, &["host", &bench.app_path(), "--class", "high"])?;
        self.monitor = FrameMonitor::start(&[http], None, APP, PERIOD)?;
        self.players.join_all();
        let mut shown_at = None;
        self.wait("a frame has the same leaderboard", |quiz| {
            let shown = quiz.last.as_ref().filter(|(_, frame)| frame.leaderboard.as_ref() == Some(&leaders));
            shown_at = shown.map(|(at, _)| *at);
            shown.is_some()
        })?;
        self.wait_for_scores()?;
        self.end_phase("players coming back")?;
        Ok((host, shown_at.unwrap_or(start) - start))
    }

    /// Gives an `order` that clears all the `ballots`, and times it.
    fn clear(&mut self, order: &str, phase: &'static str, ballots: usize) -> anyhow::Result<Duration> {
        let start = Instant::now();
        self.order(order, "cleared", ballots)?;
        let time = start.elapsed();
        self.wait_for_players("has lost its score", |player| player.score == Some(0))?;
        self.end_phase(phase)?;
        Ok(time)
    }

    fn undo(&mut self, phase: &'static str, ballots: usize) -> anyhow::Result<()> {
        self.order("undo", "restored", ballots)?;
        self.wait_for_scores()?;
        self.end_phase(phase)
    }

    /// Checks that the answer to `order` has the number of `ballots` under `key`.
    fn order(&mut self, order: &str, key: &str, ballots: usize) -> anyhow::Result<()> {
        let answer: serde_json::Value = serde_json::from_str(&self.request(&format!("POST /desk/{order}"))?)?;
        ensure!(answer[key] == ballots, "{order} answered {answer}, but {ballots} ballots were confirmed");
        Ok(())
    }

    fn tally(&self, question: &str) -> Option<Vec<u64>> {
        let (_, frame) = self.last.as_ref()?;
        Some(frame.outcome("all", question)?.tally.as_ref()?.values().copied().collect())
    }

    /// The players go on while the host answers.
    fn request(&mut self, request: &str) -> anyhow::Result<String> {
        let desk = self.desk.clone();
        let line = request.to_owned();
        let thread = std::thread::spawn(move || desk.request(&line));
        self.wait(&format!("{request} is answered"), |_| thread.is_finished())?;
        thread.join().expect("a request does not panic")
    }

    /// Waits for one more frame, so that a stall which the phase has caused is counted against it.
    fn end_phase(&mut self, name: &'static str) -> anyhow::Result<()> {
        let now = Instant::now();
        self.wait("a frame comes", |quiz| quiz.last.as_ref().is_some_and(|(at, _)| *at > now))?;
        let cadence = std::mem::take(&mut self.cadence);
        self.phases.entry(name).or_default().add(cadence);
        Ok(())
    }

    fn wait_for_scores(&mut self) -> anyhow::Result<()> {
        self.wait_for_players("has its score", |player| player.score == Some(player.right_answers))
    }

    fn wait_for_players(&mut self, what: &str, is_done: impl Fn(&Player) -> bool) -> anyhow::Result<()> {
        self.wait(&format!("every player {what}"), |quiz| quiz.players.all.iter().all(&is_done))
    }

    fn wait(&mut self, what: &str, mut is_done: impl FnMut(&Self) -> bool) -> anyhow::Result<()> {
        let start = Instant::now();
        while !is_done(self) {
            ensure!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
            self.players.poll();
            for (at, frame) in self.monitor.take_frames() {
                if let Some((last_at, last)) = &self.last {
                    self.cadence.add(Cadence::of_gap(at - *last_at, frame.tick.saturating_sub(last.tick)));
                }
                self.last = Some((at, frame));
            }
        }
        Ok(())
    }
}

impl Cadence {
    /// A tick is missed if its frame never comes, or comes more than a period late.
    fn of_gap(gap: Duration, ticks: u64) -> Self {
        let periods = gap.div_duration_f64(PERIOD) as u64;
        Self { frames: 1, missed: ticks.max(periods).saturating_sub(1), worst_gap: gap }
    }

    fn add(&mut self, other: Self) {
        self.frames += other.frames;
        self.missed += other.missed;
        self.worst_gap = self.worst_gap.max(other.worst_gap);
    }
}
