//! Runs one seed's servers and crowd, and records what happens.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use sage_aggregation::Time;
use sage_overlay::{HostRole, ShowId};

use super::game::Runner;
use super::history::{MAX_PEOPLE, RECOVERY};
use super::{Death, EmittedFrame, GameStep, History, Person, RunKind};
use crate::{DeviceId, World};

pub(super) const STEP: Duration = Duration::from_millis(50);
const SETTLING: Duration = Duration::from_secs(5);
/// How long a server's values outlast its last batch on a full channel. One whose last source has gone sends none.
const SILENT_PARENT: Duration = Duration::from_secs(3);

pub(super) struct FaultRun {
    pub world: World,
    pub rng: Xoshiro256PlusPlus,
    pub history: History,
    pub show: ShowId,
    /// The servers, with the hosts first.
    pub servers: Vec<DeviceId>,
    /// The servers that are on both islands, if there are two.
    pub relays: Vec<DeviceId>,
    /// Each person's devices. The first holds values and presses, and any of them votes.
    pub devices: Vec<Vec<DeviceId>>,
    /// Those who play the game, if the run has one.
    pub runners: Vec<Runner>,
    /// When each host last started.
    pub host_starts: Vec<Time>,
    /// Whether the channel has been full.
    pub jammed: bool,
    /// Whether a full channel is an access point that only some devices are on, and not one queue for all.
    pub has_radio: bool,
    /// Whether the operator has done anything.
    pub is_operated: bool,
    /// Whether the operator takes orders back.
    pub undoes: bool,
    /// The timing that servers have reported in the last few seconds.
    pub timings: Vec<Timing>,
    /// How many lines of each device's log are in the trace.
    pub logged: BTreeMap<DeviceId, usize>,
    /// How many of each host's archives are in the history.
    pub archived: BTreeMap<DeviceId, usize>,
    pub steps: u64,
}

/// The timing in one server's status.
pub(super) struct Timing {
    at: Time,
    /// The hop budgets of the whole tree.
    budgets: Duration,
    /// The period in force, as a multiple of the app's.
    stretch: u32,
    /// Whether the server took the channel to be full.
    is_channel_full: bool,
}

/// Simulates the run with one host that `seed` chooses.
pub fn run_seed(seed: u64) -> History {
    let mut run = FaultRun::new(seed, RunKind::OneHost);
    run.advance(Duration::from_secs(2), true);
    let early = run.rng.random_range(4..=MAX_PEOPLE * 3 / 4);
    run.add_people(early);
    run.advance(Duration::from_secs(2), true);
    run.begin_quiz();

    let start = run.world.now();
    run.advance(Duration::from_secs(1), true);
    run.remove_people(1);
    run.advance(run.history.ttl + 4 * run.history.app.period(), false);
    run.history.healthy.push(start..run.world.now());

    run.present();
    run.kill_one();
    run.chaos();
    run.restore_show();
    run.settle();
    #[cfg(feature = "cli")]
    if seed % 32 == 31 {
        run.history.comparison = Some(super::second_device::compare(&mut run.rng));
    }
    run.history
}

impl FaultRun {
    /// Lets the show recover from its faults, and then run healthy for a while.
    pub fn settle(&mut self) {
        let ended = self.world.now();
        // A source that is slowed bears a silent server for about its hold longer.
        let mut patience = Duration::ZERO;
        while self.world.now() - ended < SETTLING {
            let slowed = self.history.people.iter().filter(|person| person.slowed_at == Some(self.world.now()));
            patience = slowed.map(|person| person.hold).fold(patience, Duration::max);
            self.advance(STEP, true);
        }
        let settling = if self.jammed { RECOVERY } else { SETTLING + patience };
        self.history.faults_ended = ended;
        self.history.settled = ended + settling;
        self.advance(settling - SETTLING + Duration::from_secs(1), true);
        // A sudden delay looks like a full channel too.
        while !self.is_on_own_terms() && self.world.now() - ended <= RECOVERY {
            self.advance(Duration::from_secs(1), false);
        }
        // Runs until input has been steady for a while, however the period is stretched and whatever TCP still delivers.
        for _ in 0..20 {
            let start = self.world.now();
            let stretch = self.stretch();
            self.advance(Duration::from_secs(1) + (self.history.ttl + 3 * self.history.app.period()) * stretch, false);
            let is_quiet = |person: &Person| {
                let last_word = person.late_deliveries.last().copied().or(person.left);
                last_word.is_none_or(|at| at + person.longest_hold < start)
            };
            let budgets = self.history.frames.last().map_or(Duration::ZERO, |emitted| emitted.budgets);
            if self.stretch() <= stretch && budgets < Duration::from_secs(1) && self.history.people.iter().all(is_quiet)
            {
                break;
            }
        }
        // A press that a server has refused as too fast after a stall waits 3 s for its next try.
        let awaits_ack = |person: &Person| person.left.is_none() && person.acked < person.pressed.len();
        if self.host_starts == [Time::ZERO] && self.history.people.iter().any(awaits_ack) {
            self.advance(Duration::from_secs(4), false);
        }
        self.poll_statuses();
        self.history.healthy.push(self.history.settled..self.world.now());
    }

    /// Whether no link is slowed, and the host says so.
    fn is_on_own_terms(&self) -> bool {
        self.history.air_levels.last().is_none_or(|&(_, level)| level == 0)
            && self.history.people.iter().all(|person| person.slowed_at != Some(self.world.now()))
    }

    pub fn trace(&mut self, line: String) {
        self.history.trace.push((self.world.now(), line));
    }

    /// Kills a server other than the host or a relay, whose deaths no replica hides.
    fn kill_one(&mut self) {
        let victims = Vec::from_iter(self.servers[1..].iter().filter(|server| !self.relays.contains(server)));
        let Some(&&victim) = victims.choose(&mut self.rng) else { return };
        let tasks = self.world.server(self.servers[0]).task_statuses();
        let is_hidden = |(person, devices): (&Person, &Vec<DeviceId>)| {
            let task = tasks.iter().find(|task| Some(&task.group) == person.group_at(self.world.now()));
            task.is_some_and(|task| task.needed.min(task.holders.len() as u32) >= 2)
                && self.world.linked(devices[0]).len() >= 2
        };
        let hidden = self.history.people.iter().zip(&self.devices).map(is_hidden).collect();
        let start = self.world.now();
        let silent = self.rng.random_bool(0.5);
        self.trace(format!("{victim:?} dies{}", if silent { " silently" } else { "" }));
        if silent {
            self.world.unplug(victim);
        }
        self.world.kill(victim);
        self.advance(Duration::from_millis(3500), true);
        self.history.death = Some(Death { during: start..self.world.now(), hidden });
    }

    /// Lets time pass. People hold their values throughout. If they are `active`, they also change them, press and
    /// vote.
    pub fn advance(&mut self, duration: Duration, active: bool) {
        for _ in 0..duration.div_duration_f64(STEP).ceil() as u32 {
            for index in 0..self.devices.len() {
                self.act(index, active);
            }
            self.play_game();
            self.world.run_for(STEP);
            self.steps += 1;
            if self.steps.is_multiple_of(5) {
                self.poll_statuses();
            }
            self.record();
        }
    }

    /// Asks every running server for its status.
    fn poll_statuses(&mut self) {
        let now = self.world.now();
        // Long lifetimes hold until every source has the shorter terms, and for a grace after that.
        let grace = Duration::from_secs(7);
        let stretched = self.history.ttl * 10;
        self.timings.retain(|timing| now - timing.at < grace + stretched);
        let active = self.hosts_that_are(HostRole::Active);
        let running = self.servers.iter().filter(|&&server| self.world.is_running(server));
        if now >= self.history.settled {
            let capacity = running.clone().map(|&server| self.world.server(server).status().capacity).sum();
            self.history.capacities.push((now, capacity));
        }
        for &server in running {
            let machine = self.world.server(server);
            let tasks = Vec::from_iter(machine.task_statuses().into_iter().filter(|task| task.show == self.show));
            if let Some(app) = machine.app_statuses().iter().find(|app| app.show == self.show) {
                // A hop from the source, one from its parent, and one for each holder on the way.
                let depth = |task: &sage_overlay::TaskStatus| {
                    let parent = |id: &_| task.tree.iter().find(|seat| seat.id == *id)?.parent;
                    task.tree.iter().map(|seat| std::iter::successors(Some(seat.id), parent).count()).max()
                };
                let hops = 2 + tasks.iter().filter_map(depth).max().unwrap_or(0) as u32;
                let budgets = Duration::from_millis(app.hop_budget_ms.unwrap_or(0).into()) * hops;
                let stretch = app.period_in_force_ms.div_ceil(app.period_ms);
                self.timings.push(Timing { at: now, budgets, stretch, is_channel_full: app.air.level > 0 });
                if active.first() == Some(&server) {
                    self.history.air_levels.push((now, app.air.level));
                }
            }
            self.history.placements.push((now, tasks.into_iter().map(|task| task.holders).collect()));
            self.history.tables.extend(machine.tables().into_iter().map(|table| (now, table)));
        }
    }

    fn stretch(&self) -> u32 {
        self.timings.iter().map(|timing| timing.stretch).max().unwrap_or(1)
    }

    pub fn record(&mut self) {
        let now = self.world.now();
        let recent = self.timings.iter().filter(|timing| now - timing.at < Duration::from_secs(1) + timing.budgets);
        let budgets = recent.map(|timing| timing.budgets).max().unwrap_or_default();
        let stretch = self.stretch();
        let ttl = self.history.ttl * stretch;
        let is_channel_full = self.timings.iter().any(|timing| timing.is_channel_full);
        let outlasts = if is_channel_full { SILENT_PARENT } else { Duration::ZERO };
        let known = self.history.frames.len();
        let known_steps = self.history.game.len();
        for (host, (&device, &run)) in self.servers.iter().zip(&self.host_starts).enumerate() {
            let archived = self.archived.entry(device).or_default();
            for archive in &self.world.log(device).archives[*archived..] {
                self.history.archives.push((now, archive.clone()));
                *archived += 1;
            }
            let mut driven = self.world.take_driven(device);
            let mut made = self.world.take_frames(device);
            // A plain server drives nothing, and may carry the other show too.
            if self.history.kind == RunKind::Successors && host > 0 {
                self.history.stray_outputs += driven.len();
                made.retain(|(_, frame)| frame.groups.values().any(|group| group.actions.contains_key("pick")));
                driven = made.clone();
            }
            // A lone host's cadence holds off the network too. Of two, the one that is cut off reaches no rig.
            if self.host_starts.len() == 1 || self.world.is_plugged_in(device) {
                // Outputs are not given the game.
                made.retain(|(at, _)| !self.runners.is_empty() && driven.iter().any(|(then, _)| then == at));
                self.history.game.extend(made.iter().map(|(at, frame)| GameStep::of(*at, (host, run), frame)));
                let emitted = |(at, frame)| EmittedFrame { at, host, run, frame, budgets, stretch, ttl, outlasts };
                self.history.frames.extend(driven.into_iter().map(emitted));
            }
        }
        self.history.frames[known..].sort_by_key(|shown| shown.at);
        self.history.game[known_steps..].sort_by_key(|step| step.at);

        for index in 0..self.devices.len() {
            self.record_person(index);
        }
        for &device in self.servers.iter().chain(self.devices.iter().flatten()) {
            let logged = self.logged.entry(device).or_default();
            for line in &self.world.log(device).notices[*logged..] {
                self.history.trace.push((now, format!("    {device:?} {:?}: {line}", self.world.node(device))));
                *logged += 1;
            }
        }
    }
}
