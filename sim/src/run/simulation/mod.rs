//! Runs a scenario.

mod frame_maker;
mod totals;

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::IndexedRandom;
use sage_aggregation::Time;
use sage_overlay::Hosting;
use sage_qos::Class;

use self::frame_maker::FrameMaker;
use super::crowd::{FrameCount, Group, SimulatedCrowd, instrument};
use super::planner::Planner;
use super::report::{Report, Second, TaskSecond};
use super::{Event, Scenario, SourceKind};
use crate::stats::{Percentiles, round};
use crate::{AccessPointId, Airtime, DeviceId, Islands, World};

/// A step that divides no usual period, so people act at every phase of a tick.
const STEP: Duration = Duration::from_millis(7);

struct Simulation<'a> {
    scenario: &'a Scenario,
    world: World,
    rng: Rng,
    start: Time,
    agents: Vec<(DeviceId, Class)>,
    /// Each access point, with the people on it.
    access_points: Vec<(AccessPointId, u64)>,
    crowds: Vec<SimulatedCrowd>,
    /// For each app, the due time of every frame that was no more than a period late.
    on_time: Vec<Vec<Time>>,
    /// Where the frames of each crowd come from.
    makers: Vec<FrameMaker>,
    planner: Planner,
    timeline: Vec<Second>,
    /// The totals at the end of the last second.
    used: Usage,
}

/// What the agents have used since the start.
#[derive(Default)]
struct Usage {
    /// Each agent's processor time.
    busy: Vec<Duration>,
    airtime: Duration,
    messages_received: u64,
    script_folds: u64,
}

/// One task: a group of one app.
struct Task<'a> {
    /// The index of the app's crowd.
    crowd: usize,
    name: &'a str,
    group: &'a Group,
}

/// Runs a scenario. `progress` is told the share that is done.
pub fn simulate(scenario: &Scenario, mut progress: impl FnMut(f64)) -> Report {
    let mut simulation = Simulation::new(scenario);
    let (mut events, mut come) = (scenario.events.iter().peekable(), vec![0; scenario.crowds.len()]);
    for second in 1..=scenario.seconds {
        let end = simulation.start + Duration::from_secs(second.into());
        for step in 0.. {
            let elapsed = simulation.world.now() - simulation.start;
            while let Some(&(_, event)) = events.next_if(|(at, _)| *at <= elapsed) {
                simulation.apply(event);
            }
            for (index, come) in come.iter_mut().enumerate() {
                let due = simulation.crowds[index].due(elapsed);
                simulation.apply(Event::Join(index, due - std::mem::replace(come, due)));
            }
            simulation.step(STEP.min(end - simulation.world.now()), step % 8 == 0);
            progress(elapsed.as_secs_f64() / f64::from(scenario.seconds));
            if simulation.world.now() >= end {
                break;
            }
        }
        simulation.sample(second);
    }
    simulation.report()
}

/// [`simulate`], for a run that has the machine to itself. It runs inside the thread pool, so no thread has to be woken
/// to go on after each parallel span.
pub fn simulate_in_pool(scenario: &Scenario, progress: impl FnMut(f64) + Send) -> Report {
    rayon::scope(|_| simulate(scenario, progress))
}

impl<'a> Simulation<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        let mut simulation = Self {
            scenario,
            world: World::new(scenario.seed),
            rng: Rng::seed_from_u64(!scenario.seed),
            start: Time::ZERO + scenario.setup,
            agents: Vec::new(),
            access_points: Vec::new(),
            crowds: scenario.crowds.iter().map(|crowd| SimulatedCrowd::new(crowd.clone(), scenario)).collect(),
            planner: Planner::new(scenario),
            on_time: vec![Vec::new(); scenario.crowds.len()],
            makers: vec![FrameMaker::HOST; scenario.crowds.len()],
            timeline: Vec::new(),
            used: Default::default(),
        };
        scenario.network.configure(&mut simulation.world);
        simulation.world.airtime.iter_mut().for_each(|airtime| airtime.cabled_servers = scenario.cabled);
        simulation.world.loss.stalls = scenario.loss.unwrap_or(simulation.world.loss.stalls);
        for plan in &scenario.access_points {
            simulation.world.airtime = None;
            simulation.access_points.push((simulation.world.add_access_point(plan.busy), 0));
        }
        scenario.packets.into_iter().for_each(|packets| simulation.apply(Event::Channel(packets)));
        Class::ALL
            .into_iter()
            .zip(scenario.agents)
            .for_each(|(class, count)| (0..count).for_each(|_| simulation.apply(Event::Add(class))));
        simulation.world.run_for(scenario.setup / 2);
        simulation.planner.place(&mut simulation.world, &simulation.agents);
        simulation.world.run_for(scenario.setup / 2);
        simulation.world.clear_counters();
        simulation.world.take_frames(simulation.agents[0].0);
        simulation
    }

    fn apply(&mut self, event: Event) {
        // Flags may have left fewer agents than the file had.
        let (world, agent) = (&mut self.world, |index: usize| self.agents.get(index).map(|agent| agent.0).into_iter());
        match event {
            Event::Join(crowd, count) => (0..count).for_each(|_| self.add_source(crowd)),
            Event::Leave(crowd, count) => {
                (0..count).for_each(|_| self.crowds[crowd].remove_source(world, &mut self.rng))
            }
            Event::Add(class) => {
                let (scenario, is_host) = (self.scenario, self.agents.is_empty());
                world.islands = scenario.islands_of(self.agents.len());
                world.access_point = self.access_points.first().filter(|_| !scenario.cabled).map(|&(id, _)| id);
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
                self.makers.iter_mut().for_each(|maker| maker.on_restart(index));
            }
            Event::Unplug(index) => agent(index).for_each(|device| world.unplug(device)),
            Event::Plug(index) => agent(index).for_each(|device| world.plug_in(device)),
            Event::Channel(packets) => {
                world.airtime = Some(Airtime { cabled_servers: self.scenario.cabled, ..Airtime::of_packets(packets) })
            }
            Event::Slow(index, factor) => agent(index).for_each(|device| world.slow_down(device, factor)),
        }
    }

    /// Adds a person on some island, who scans the QR code of an agent there.
    fn add_source(&mut self, crowd: usize) {
        let (scenario, islands) = (self.scenario, Vec::from_iter((0..).zip(&self.scenario.islands)));
        let island = islands.choose_weighted(&mut self.rng, |(_, island)| island.share);
        let own = island.map_or(Islands::FIRST, |(bit, _)| Islands(1 << bit));
        // Flags may have left an island with no agent.
        let near = (0..self.agents.len()).filter(|&agent| !scenario.islands_of(agent).shared(own).is_empty());
        let near = Vec::from_iter(near);
        // The code on the projector leads to the host.
        let is_native = scenario.crowds[crowd].device == SourceKind::Native;
        let agent = if is_native { near.choose(&mut self.rng) } else { near.first() }.copied().unwrap_or(0);
        self.world.islands = own;
        self.world.access_point = self.next_access_point();
        self.crowds[crowd].add_source(&mut self.world, self.agents[agent].0);
    }

    /// The access point that is furthest below its share of the people, which takes the next.
    fn next_access_point(&mut self) -> Option<AccessPointId> {
        let open = self.access_points.iter_mut().zip(&self.scenario.access_points).filter(|(_, plan)| plan.share > 0);
        let ((id, people), _) = open.min_by_key(|((_, people), plan)| (*people << 32) / u64::from(plan.share))?;
        *people += 1;
        Some(*id)
    }

    /// With `polls`, the step first looks for agents that have come or gone, and for sources that have joined.
    fn step(&mut self, step: Duration, polls: bool) {
        if polls {
            self.planner.place(&mut self.world, &self.agents);
        }
        for crowd in &mut self.crowds {
            if polls {
                crowd.start_joined(&mut self.world, &mut self.rng);
            }
            crowd.act(&mut self.world, step, &mut self.rng);
        }
        self.world.run_for(step);
        for (agent, &(device, _)) in self.agents.iter().enumerate() {
            for (at, frame) in self.world.take_frames(device) {
                let Some(index) = self.crowds.iter().position(|crowd| crowd.outline.name == frame.app) else {
                    continue;
                };
                let period = self.scenario.crowds[index].app.period();
                let Some(due) = self.makers[index].due(agent, at, frame.tick, period) else { continue };
                self.crowds[index].record_frame(at, &frame, &mut self.rng);
                self.on_time[index].extend((at <= due + period).then_some(due));
            }
        }
    }

    /// One task for each group, in the scenario's order.
    fn tasks(&self) -> impl Iterator<Item = Task<'_>> {
        self.crowds.iter().enumerate().flat_map(|(index, crowd)| {
            crowd.outline.groups.iter().zip(&crowd.groups).map(move |(outline, group)| Task {
                crowd: index,
                name: &outline.look.name,
                group,
            })
        })
    }

    fn sample(&mut self, second: u32) {
        let since = self.world.now() - Duration::from_secs(1);
        let logs = || self.agents.iter().map(|agent| self.world.log(agent.0));
        let used = Usage {
            busy: logs().map(|log| log.busy).collect(),
            airtime: self.world.airtime_used(),
            messages_received: logs().map(|log| log.messages_received).sum(),
            script_folds: logs().map(|log| log.script_folds).sum(),
        };
        let before = std::mem::replace(&mut self.used, used);
        let apps = self.world.server(self.agents[0].0).app_statuses();
        let load = |(index, busy): (usize, &Duration)| {
            round((*busy - before.busy.get(index).copied().unwrap_or_default()).as_secs_f64())
        };
        let app = |name: &str| apps.iter().find(|app| app.name == name);
        let task = |Task { crowd, group, .. }: Task<'_>| TaskSecond {
            counted: share(&group.counts, since),
            latency_p50_ms: latencies(&group.latencies, since).map(|times| times.p50),
            frames: group.counts.len() - group.counts.partition_point(|count| count.at <= since),
            period_ms: app(&self.crowds[crowd].outline.name).map(|app| app.period_in_force_ms),
        };
        let tasks = self.tasks().map(task).collect();
        self.timeline.push(Second {
            second,
            tasks,
            load: self.used.busy.iter().enumerate().map(load).collect(),
            airtime: round((self.used.airtime - before.airtime).as_secs_f64()),
            air_level: apps.iter().map(|app| app.air.level).max().unwrap_or(0),
            messages: self.used.messages_received - before.messages_received,
            script_folds: self.used.script_folds - before.script_folds,
        });
    }
}

/// The share of the expected sources that the frames after `from` counted.
fn share(counts: &[FrameCount], from: Time) -> Option<f64> {
    let recent = &counts[counts.partition_point(|count| count.at <= from)..];
    let counted: f64 = recent.iter().map(|count| f64::from(count.counted.min(count.expected))).sum();
    let expected: f64 = recent.iter().map(|count| f64::from(count.expected)).sum();
    (expected > 0.0).then(|| round(counted / expected))
}

fn latencies(all: &[(Time, f64)], from: Time) -> Option<Percentiles> {
    Percentiles::of(all[all.partition_point(|latency| latency.0 <= from)..].iter().map(|latency| latency.1).collect())
}
