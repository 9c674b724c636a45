//! Places tasks by a strategy other than Sage's. It knows of every change at once and sends no message, which
//! favours it.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use sage_qos::{Class, Weights};

use super::Scenario;
use crate::placement::{Agent, Strategy};
use crate::{DeviceId, World};

pub(super) struct Planner {
    strategy: Strategy,
    idle_host: bool,
    /// Each task's app, and the index of its group.
    tasks: Vec<(String, usize)>,
    weights: Vec<Weights>,
    placed: Vec<(DeviceId, Agent)>,
    rng: Rng,
}

impl Planner {
    pub fn new(scenario: &Scenario) -> Self {
        let apps = scenario.crowds.iter().map(|crowd| &crowd.app);
        let (tasks, weights) = apps
            .flat_map(|app| app.weights().enumerate().map(|(group, weights)| ((app.name().into(), group), weights)))
            .unzip();
        let (strategy, idle_host, rng) = (scenario.strategy, scenario.idle_host, Rng::seed_from_u64(scenario.seed));
        Self { strategy, idle_host, tasks, weights, placed: Vec::new(), rng }
    }

    /// Places the tasks again if an agent has come or gone.
    pub fn place(&mut self, world: &mut World, agents: &[(DeviceId, Class)]) {
        if self.strategy == Strategy::Sage {
            return;
        }
        let mut present: Vec<_> =
            agents[usize::from(self.idle_host)..].iter().filter(|agent| world.is_online(agent.0)).collect();
        present.sort_by_key(|agent| agent.1);
        if !present.iter().map(|agent| agent.0).eq(self.placed.iter().map(|placed| placed.0)) {
            let held =
                |device| self.placed.iter().find(|placed| placed.0 == device).map(|placed| placed.1.held.clone());
            let mut next: Vec<_> = present
                .iter()
                .map(|&&(device, class)| Agent { class, held: held(device).unwrap_or_default() })
                .collect();
            self.strategy.place(&self.weights, &mut next, &mut self.rng);
            self.placed = present.iter().map(|agent| agent.0).zip(next).collect();
        }
        // Tasks are pinned at every call, since an agent that has just started may not have known the apps yet.
        for (device, agent) in &self.placed {
            let tasks = agent.held.iter().map(|&task| (self.tasks[task].0.as_str(), self.tasks[task].1));
            world.pin(*device, &Vec::from_iter(tasks));
        }
    }
}
