//! Plays a scenario.

mod summing;

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};
use sage_aggregation::Time;
use sage_overlay::Hosting;
use sage_qos::Class;

use super::audience::{Audience, instrument};
use super::planner::Planner;
use super::report::{Report, Second, TaskSecond};
use super::{Event, Scenario};
use crate::stats::{Percentiles, round};
use crate::{DeviceId, World};

/// It divides no usual period, so people act at every phase of a tick.
const STEP: Duration = Duration::from_millis(7);

struct Play<'a> {
    scenario: &'a Scenario,
    world: World,
    rng: Rng,
    start: Time,
    agents: Vec<(DeviceId, Class)>,
    audiences: Vec<Audience>,
    /// For each app, when its frames were due that were no more than a period late.
    on_time: Vec<Vec<Time>>,
    host_started: Time,
    planner: Planner,
    timeline: Vec<Second>,
    /// At the last second: each agent's busy time, the channel's, the messages received and the scripts' folds.
    used: (Vec<Duration>, Duration, [u64; 2]),
}

/// Runs a scenario. `progress` is told the share that is done.
pub fn play(scenario: &Scenario, mut progress: impl FnMut(f64)) -> Report {
    let mut play = Play::new(scenario);
    let (mut events, mut come) = (scenario.events.iter().peekable(), vec![0; scenario.crowds.len()]);
    for second in 1..=scenario.seconds {
        let end = play.start + Duration::from_secs(second.into());
        for step in 0.. {
            let elapsed = play.world.now() - play.start;
            while let Some(&(_, event)) = events.next_if(|(at, _)| *at <= elapsed) {
                play.apply(event);
            }
            for (index, come) in come.iter_mut().enumerate() {
                let due = play.audiences[index].due(elapsed);
                play.apply(Event::Join(index, due - std::mem::replace(come, due)));
            }
            play.step(STEP.min(end - play.world.now()), step % 8 == 0);
            progress(elapsed.as_secs_f64() / f64::from(scenario.seconds));
            if play.world.now() >= end {
                break;
            }
        }
        play.sample(second);
    }
    play.report()
}

/// The same, for a run that has the machine to itself. From inside the pool of threads, none has to be woken to go on.
pub fn play_alone(scenario: &Scenario, progress: impl FnMut(f64) + Send) -> Report {
    rayon::scope(|_| play(scenario, progress))
}

impl<'a> Play<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        let mut play = Self {
            scenario,
            world: World::new(scenario.seed),
            rng: Rng::seed_from_u64(!scenario.seed),
            start: Time::ZERO + scenario.setup,
            agents: Vec::new(),
            audiences: scenario.crowds.iter().map(|crowd| Audience::new(crowd.clone(), scenario)).collect(),
            planner: Planner::new(scenario),
            on_time: vec![Vec::new(); scenario.crowds.len()],
            host_started: Time::ZERO,
            timeline: Vec::new(),
            used: Default::default(),
        };
        (play.world.delay, play.world.loss, play.world.airtime) = scenario.network.conditions();
        Class::ALL
            .into_iter()
            .zip(scenario.agents)
            .for_each(|(class, count)| (0..count).for_each(|_| play.apply(Event::Add(class))));
        play.world.run_for(scenario.setup / 2);
        play.planner.place(&mut play.world, &play.agents);
        play.world.run_for(scenario.setup / 2);
        play.world.clear_counters();
        play.world.take_frames(play.agents[0].0);
        play
    }

    fn apply(&mut self, event: Event) {
        // Flags may have left fewer agents than the file had.
        let (world, agent) = (&mut self.world, |index: usize| self.agents.get(index).map(|agent| agent.0).into_iter());
        match event {
            Event::Join(crowd, count) => {
                (0..count).for_each(|_| {
                    self.audiences[crowd].admit(world, self.agents[self.rng.random_range(0..self.agents.len())].0)
                });
            }
            Event::Leave(crowd, count) => (0..count).for_each(|_| self.audiences[crowd].dismiss(world, &mut self.rng)),
            Event::Add(class) => {
                let (scenario, is_host) = (self.scenario, self.agents.is_empty());
                let device = world.add_server(class, |config| {
                    let hosted = scenario.crowds.iter().filter(|_| is_host);
                    config.hosting =
                        hosted.map(|crowd| Hosting::new(instrument(&crowd.app, scenario.scripted))).collect();
                    config.capacity *= u32::from(!(is_host && scenario.idle_host));
                });
                world.set_costs(device, scenario.costs[class as usize]);
                self.agents.push((device, class));
            }
            Event::Crash(index) => agent(index).for_each(|device| world.kill(device)),
            Event::Restart(index) => {
                agent(index).for_each(|device| world.restart(device, |_| {}));
                self.host_started = if index == 0 { world.now() } else { self.host_started };
            }
            Event::Unplug(index) => agent(index).for_each(|device| world.unplug(device)),
            Event::Plug(index) => agent(index).for_each(|device| world.plug_in(device)),
            Event::Slow(index, factor) => agent(index).for_each(|device| world.slow_down(device, factor)),
        }
    }

    fn step(&mut self, step: Duration, seats: bool) {
        if seats {
            self.planner.place(&mut self.world, &self.agents);
        }
        for audience in &mut self.audiences {
            if seats {
                audience.seat(&mut self.world, &mut self.rng);
            }
            audience.act(&mut self.world, step, &mut self.rng);
        }
        self.world.run_for(step);
        for (at, frame) in self.world.take_frames(self.agents[0].0) {
            let Some(index) = self.audiences.iter().position(|audience| audience.outline.name == frame.app) else {
                continue;
            };
            self.audiences[index].watch(at, &frame, &mut self.rng);
            let period = self.scenario.crowds[index].app.period();
            let due = self.host_started + period * frame.tick as u32;
            self.on_time[index].extend((at <= due + period).then_some(due));
        }
    }

    /// One task for each group, in the scenario's order.
    fn tasks(&self) -> impl Iterator<Item = (usize, &str, &super::audience::Group)> {
        self.audiences.iter().enumerate().flat_map(|(index, audience)| {
            audience
                .outline
                .groups
                .iter()
                .zip(&audience.groups)
                .map(move |(outline, group)| (index, outline.look.name.as_str(), group))
        })
    }

    fn sample(&mut self, second: u32) {
        let since = self.world.now() - Duration::from_secs(1);
        let busy: Vec<Duration> = self.agents.iter().map(|agent| self.world.log(agent.0).busy).collect();
        let counts = [|log: &crate::Log| log.messages_received, |log: &crate::Log| log.script_folds]
            .map(|count| self.agents.iter().map(|agent| count(self.world.log(agent.0))).sum());
        let (before, air, counted) =
            std::mem::replace(&mut self.used, (busy.clone(), self.world.airtime_used(), counts));
        let apps = self.world.status(self.agents[0].0).apps;
        let load = |(index, busy): (usize, &Duration)| {
            round((*busy - before.get(index).copied().unwrap_or_default()).as_secs_f64())
        };
        let task = |(index, _, group): (usize, _, &super::audience::Group)| TaskSecond {
            counted: share(&group.counts, since),
            latency_p50_ms: latencies(&group.latencies, since).map(|times| times.p50),
            frames: group.counts.len() - group.counts.partition_point(|count| count.0 <= since),
            period_ms: apps
                .iter()
                .find(|app| app.name == self.audiences[index].outline.name)
                .map(|app| app.period_in_force_ms),
        };
        let tasks = self.tasks().map(task).collect();
        self.timeline.push(Second {
            second,
            tasks,
            load: busy.iter().enumerate().map(load).collect(),
            airtime: round((self.used.1 - air).as_secs_f64()),
            messages: counts[0] - counted[0],
            script_folds: counts[1] - counted[1],
        });
    }
}

fn share(counts: &[(Time, u32, u32)], from: Time) -> Option<f64> {
    let recent = &counts[counts.partition_point(|count| count.0 <= from)..];
    let (counted, present) = recent.iter().fold((0.0, 0.0), |sums, &(_, counted, present)| {
        (sums.0 + f64::from(counted.min(present)), sums.1 + f64::from(present))
    });
    (present > 0.0).then(|| round(counted / present))
}

fn latencies(all: &[(Time, f64)], from: Time) -> Option<Percentiles> {
    Percentiles::of(all[all.partition_point(|latency| latency.0 <= from)..].iter().map(|latency| latency.1).collect())
}
