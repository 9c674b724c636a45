//! Plays a scenario.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};
use sage_aggregation::Time;
use sage_overlay::{Hosting, Status};
use sage_qos::Class;

use super::audience::{Audience, instrument};
use super::report::{AgentReport, Report, Seat, Second, SourceReport, TaskReport, TaskSecond};
use super::{Event, Scenario};
use crate::stats::{Percentiles, round};
use crate::{DeviceId, World};

/// It divides no usual period, so people act at every phase of a tick.
const STEP: Duration = Duration::from_millis(7);
/// For the agents to find each other, before the scenario's clock starts.
const SETUP: Duration = Duration::from_secs(3);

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
    timeline: Vec<Second>,
    /// At the last second: each agent's busy time, and the channel's.
    used: (Vec<Duration>, Duration),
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

impl<'a> Play<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        let mut play = Self {
            scenario,
            world: World::new(scenario.seed),
            rng: Rng::seed_from_u64(!scenario.seed),
            start: Time::ZERO + SETUP,
            agents: Vec::new(),
            audiences: scenario.crowds.iter().cloned().map(Audience::new).collect(),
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
        play.world.run_for(SETUP);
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
                let hosted = self.scenario.crowds.iter().filter(|_| self.agents.is_empty());
                let device = world.add_server(class, |config| {
                    config.hosting = hosted.map(|crowd| Hosting::new(instrument(&crowd.app))).collect()
                });
                world.set_costs(device, (self.scenario.costs)(class));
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
        let (before, air) = std::mem::replace(&mut self.used, (busy.clone(), self.world.airtime_used()));
        let load = |(index, busy): (usize, &Duration)| {
            round((*busy - before.get(index).copied().unwrap_or_default()).as_secs_f64())
        };
        let task = |(_, _, group): (_, _, &super::audience::Group)| TaskSecond {
            counted: share(&group.counts, since),
            latency_p50_ms: latencies(&group.latencies, since).map(|times| times.p50),
        };
        let tasks = self.tasks().map(task).collect();
        self.timeline.push(Second {
            second,
            tasks,
            load: busy.iter().enumerate().map(load).collect(),
            airtime: round((self.used.1 - air).as_secs_f64()),
        });
    }

    fn report(mut self) -> Report {
        let (now, seconds) = (self.world.now(), f64::from(self.scenario.seconds));
        self.audiences.iter_mut().for_each(|audience| audience.close(now));
        // Joining is on the plots. The sums are of what comes after, unless there is hardly any.
        let joining =
            self.scenario.crowds.iter().map(|crowd| crowd.join_seconds + 1.0).fold(0.0, f64::max).min(seconds / 2.0);
        let from = self.start + Duration::from_secs_f64(joining);
        let statuses: Vec<Option<Status>> = self
            .agents
            .iter()
            .map(|&(device, _)| self.world.is_running(device).then(|| self.world.status(device)))
            .collect();
        let number =
            |id| self.agents.iter().position(|&(device, _)| self.world.node(device) == id).map(|index| index + 1);

        let task = |(index, name, group): (usize, &str, &super::audience::Group)| {
            let app = &self.scenario.crowds[index].app;
            let seen = statuses
                .iter()
                .flatten()
                .flat_map(|status| &status.tasks)
                .find(|task| task.app == app.name() && task.group == name);
            let holders: Vec<Class> = seen
                .iter()
                .flat_map(|task| &task.holders)
                .filter_map(|&id| Some(self.agents[number(id)? - 1].1))
                .collect();
            let seat = |seat: &sage_overlay::SeatStatus| {
                Some(Seat {
                    agent: number(seat.id)?,
                    parent: seat.parent.map_or(Some(1), number)?,
                    copy: seat.copy,
                    cells: seat.cells,
                    sources: seat.aggregating,
                })
            };
            let came = &self.on_time[index][self.on_time[index].partition_point(|&due| due <= from)..];
            // The last frame still has its period of grace.
            let marks: Vec<Time> = [from].into_iter().chain(came.iter().copied()).chain([now]).collect();
            let missed =
                |gap: &[Time]| ((gap[1] - gap[0]).as_micros() / app.period().as_micros()).saturating_sub(1) as usize;
            TaskReport {
                app: app.name().into(),
                group: name.into(),
                needed: seen.map_or(0, |task| task.needed),
                held: holders.len(),
                holders: Class::ALL.map(|class| holders.iter().filter(|&&holder| holder == class).count()).into(),
                sources: group.counts.last().map_or(0, |count| count.2),
                counted: share(&group.counts, from),
                latency_ms: latencies(&group.latencies, from),
                frames: came.len(),
                frames_missed: marks.windows(2).map(missed).sum(),
                tree: seen.iter().flat_map(|task| &task.tree).filter_map(seat).collect(),
            }
        };
        let agent = |(index, (&(device, class), status)): (usize, (&(DeviceId, Class), &Option<Status>))| {
            let (log, per_second) = (self.world.log(device), |count: u64| round(count as f64 / seconds));
            AgentReport {
                agent: index + 1,
                class,
                running: status.is_some(),
                tasks: status
                    .iter()
                    .flat_map(|status| status.tasks.iter().filter(|task| task.holders.contains(&status.id)))
                    .count(),
                clients: status.as_ref().map_or(0, |status| status.clients),
                load: round(log.busy.as_secs_f64() / seconds),
                peak_load: self
                    .timeline
                    .iter()
                    .filter_map(|second| second.load.get(index).copied())
                    .fold(0.0, f64::max),
                messages_per_second: per_second(log.messages_received + log.messages_sent),
                bytes_in_per_second: per_second(log.bytes_received),
                bytes_out_per_second: per_second(log.bytes_sent),
                gossip_bytes_per_second: per_second(log.gossip_bytes),
            }
        };
        let people = || {
            self.audiences
                .iter()
                .flat_map(|audience| &audience.everybody)
                .map(|&(device, since)| (self.world.log(device), since))
        };
        let lived: f64 = people().map(|(log, since)| (log.ended.unwrap_or(now) - since).as_secs_f64()).sum();
        let each = |count: fn(&crate::Log) -> u64| {
            round(people().map(|(log, _)| count(log)).sum::<u64>() as f64 / lived.max(1e-9))
        };
        Report {
            version: 1,
            simulated: true,
            seed: self.scenario.seed,
            seconds: self.scenario.seconds,
            network: super::Network::WORDS[self.scenario.network as usize].0,
            measured_from: round(joining),
            tasks: self.tasks().map(task).collect(),
            agents: self.agents.iter().zip(&statuses).enumerate().map(agent).collect(),
            source: SourceReport {
                messages_sent_per_second: each(|log| log.messages_sent),
                messages_received_per_second: each(|log| log.messages_received),
                bytes_per_second: each(|log| log.bytes_sent + log.bytes_received),
                wakes_per_second: each(|log| log.wakes + log.messages_received),
            },
            airtime: self.world.airtime.map(|_| round(self.world.airtime_used().as_secs_f64() / seconds)),
            timeline: self.timeline,
        }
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
