//! Ways of placing tasks on agents, and how good a placement is.

mod builtin;
mod measures;
mod optimum;

use sage_qos::{Class, Rules, Weights};

pub use self::builtin::Builtin;
pub use self::measures::{KINDS, Load, Measures, wants_most};

/// The generator of a run's random choices. It gives the same numbers on every platform.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// A way of placing tasks on agents.
pub trait Strategy: Send + Sync {
    /// The strategy's name in `--strategy`, and in tables and plots.
    fn name(&self) -> &str;

    /// Sets what each of `agents` holds. They come fastest first, with what they held before. It is called again whenever
    /// an agent comes or goes, or a weight changes.
    fn place(&self, problem: &Problem<'_>, agents: &mut [Agent], rng: &mut Rng) -> Settling;
}

/// What a [`Strategy`] is asked to place.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Problem<'a> {
    /// The QoS paper's formulas, with the run's M and p.
    pub rules: Rules,
    /// The weights of each task.
    pub tasks: &'a [Weights],
}

/// One agent, and the tasks that it holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Agent {
    /// How fast the agent is.
    pub class: Class,
    /// The most tasks that the agent may hold.
    pub capacity: usize,
    /// The tasks that the agent holds, each once, as indexes of [`Problem::tasks`].
    pub held: Vec<usize>,
}

/// How a [`Strategy`] came to its placement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settling {
    /// One planner decided for all, and no proposal was sent.
    Central,
    /// The agents came to rest after so many proposals.
    After(u32),
    /// The agents were still moving when the strategy gave up.
    Never,
}

impl Agent {
    pub(crate) fn new(class: Class, capacity: u32) -> Self {
        Self { class, capacity: capacity as usize, held: Vec::new() }
    }
}

impl Problem<'_> {
    /// Has `strategy` place the tasks, and refuses a placement that no agent could hold.
    pub(crate) fn solve(
        &self,
        strategy: &dyn Strategy,
        agents: &mut [Agent],
        rng: &mut Rng,
    ) -> Result<Settling, String> {
        let offers = Vec::from_iter(agents.iter().map(|agent| (agent.class, agent.capacity)));
        let settling = strategy.place(self, agents, rng);
        for (agent, (class, capacity)) in agents.iter().zip(offers) {
            let held = &agent.held;
            let fault = if (agent.class, agent.capacity) != (class, capacity) {
                "changed or reordered the nodes".into()
            } else if held.len() > capacity {
                format!("gave {} tasks to a {class} node, whose capacity is {capacity}", held.len())
            } else if let Some(task) = held.iter().find(|&&task| task >= self.tasks.len()) {
                format!("placed task {task}, but the last is {}", self.tasks.len() - 1)
            } else if let Some((_, task)) = held.iter().enumerate().find(|&(slot, task)| held[..slot].contains(task)) {
                format!("gave task {task} to one node twice")
            } else {
                continue;
            };
            return Err(format!("the strategy {} {fault}", strategy.name()));
        }
        Ok(settling)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    struct Fixed(Vec<usize>);

    impl Strategy for Fixed {
        fn name(&self) -> &str {
            "fixed"
        }

        fn place(&self, _: &Problem<'_>, agents: &mut [Agent], _: &mut Rng) -> Settling {
            agents[0].held.clone_from(&self.0);
            Settling::Central
        }
    }

    #[test]
    fn a_placement_that_no_agent_could_hold_is_refused() {
        let problem = Problem { rules: Rules::default(), tasks: &[Weights::default(); 3] };
        let solve = |held: &[usize]| {
            problem.solve(&Fixed(held.into()), &mut [Agent::new(Class::Medium, 2)], &mut Rng::seed_from_u64(0))
        };
        assert_eq!(solve(&[2, 0]), Ok(Settling::Central));
        for (held, fault) in [(&[0, 1, 2][..], "capacity is 2"), (&[3], "the last is 2"), (&[1, 1], "twice")] {
            assert!(solve(held).unwrap_err().contains(fault));
        }
    }
}
