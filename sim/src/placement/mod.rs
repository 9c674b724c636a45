//! The QoS paper's experiment: ways of placing tasks on agents, compared. It has rounds and no network.

mod optimum;
mod strategies;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};
use sage_qos::{Class, Rules, Weights};
use serde::Serialize;

pub use self::strategies::Strategy;
use crate::stats::{Spread, round};

/// What a task may want most.
pub const KINDS: [&str; 3] = ["efficiency", "reliability", "availability"];
/// The paper takes a sample every 0.2 s, for 60 s.
const SAMPLES: f64 = 300.0;
const SECONDS: f64 = 60.0;

/// The agents and tasks of one experiment.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Setup {
    /// The numbers of high, medium and low agents.
    pub agents: [u32; 3],
    /// The numbers of tasks that want only efficiency, only reliability and only availability.
    pub tasks: [u32; 3],
    /// Whether each task has random weights instead.
    pub mixed: bool,
}

/// One agent, and the tasks that it holds.
#[derive(Clone, Debug)]
pub(crate) struct Agent {
    pub class: Class,
    pub held: Vec<usize>,
}

/// The result of one run of one strategy.
pub struct Run {
    measures: Measures,
    /// The copies taken after a leave and then after a join, for each class.
    moves: Vec<f64>,
    /// The proposals sent from an empty start: none if the strategy is central, and infinite if it never settled.
    messages: Option<f64>,
}

/// How good a placement is: as numbers for one run, or as their spreads over several.
#[derive(Debug, Serialize)]
pub struct Measures<T = f64> {
    /// The share of tasks that have a holder.
    pub covered: T,
    /// The share of needed copies that are held.
    pub need_met: T,
    /// Σu, where each copy counts those before it.
    pub utility: T,
    /// Σu over that of the best placement among those that meet most needs.
    pub utility_ratio: T,
    /// Samples run by all copies.
    pub samples_run: T,
    /// Samples run by at least one copy.
    pub distinct_samples: T,
    /// Samples a second that the copies could run, each weighted by its task's efficiency.
    pub efficient_rate: T,
    /// Milliseconds for a sample, over all copies, each weighted by its task's efficiency.
    pub efficient_ms: T,
    /// The holders of the average task that wants each of [`KINDS`] most.
    pub holders_by_kind: [Option<T>; 3],
    /// The samples that all copies of such a task run.
    pub samples_by_kind: [Option<T>; 3],
}

/// One strategy, over all runs.
#[derive(Debug, Serialize)]
pub struct Score {
    pub strategy: &'static str,
    #[serde(flatten)]
    pub measures: Measures<Spread>,
    /// Copies taken by others after a leave, or by anybody after a join.
    pub moves: Option<Spread>,
    /// Proposals sent until all are at rest, in the runs that came to rest.
    pub messages: Option<Spread>,
    /// Runs that never came to rest.
    pub unsettled: usize,
}

impl Setup {
    /// Runs `strategy` once. The same seed gives every strategy the same tasks.
    pub fn run(self, strategy: Strategy, seed: u64) -> Run {
        let mut rng = Rng::seed_from_u64(seed);
        let kinds = (0..3).flat_map(|kind| (0..self.tasks[kind]).map(move |_| kind));
        let mut draw = |kind| {
            [0, 1, 2].map(|own| if self.mixed { -rng.random_range(1e-9..1.0_f64).ln() } else { f64::from(own == kind) })
        };
        let tasks: Vec<Weights> = kinds.map(&mut draw).filter_map(|[e, r, a]| Weights::new(e, r, a).ok()).collect();
        let classes = Class::ALL.into_iter().zip(self.agents).flat_map(|(class, count)| (0..count).map(move |_| class));
        let mut agents: Vec<Agent> = classes.map(|class| Agent { class, held: Vec::new() }).collect();

        let mut best = agents.clone();
        Strategy::Optimum.place(&tasks, &mut best, &mut rng);
        let messages = strategy.place(&tasks, &mut agents, &mut rng);
        let measures = measure(&tasks, &agents, utility(&tasks, &best));

        let mut moves = Vec::new();
        for class in Class::ALL {
            let Some(at) = agents.iter().position(|agent| agent.class == class).filter(|_| agents.len() > 1) else {
                continue;
            };
            agents.remove(at);
            for joins in [false, true] {
                agents.splice(at..at, joins.then_some(Agent { class, held: Vec::new() }));
                let before = agents.clone();
                strategy.place(&tasks, &mut agents, &mut rng);
                let pairs = agents.iter().zip(&before);
                let taken = pairs.flat_map(|(now, then)| now.held.iter().filter(|task| !then.held.contains(task)));
                moves.push(taken.count() as f64);
            }
        }
        Run { measures, moves, messages }
    }
}

impl Score {
    /// Sums up a strategy's runs, if there are any.
    pub fn of(strategy: Strategy, runs: &[Run]) -> Option<Self> {
        let spread = |of: fn(&Measures) -> f64| Spread::of(runs.iter().map(|run| of(&run.measures)));
        let by_kind = |of: fn(&Measures) -> [Option<f64>; 3]| {
            [0, 1, 2].map(|kind| Spread::of(runs.iter().filter_map(|run| of(&run.measures)[kind])))
        };
        let messages = || runs.iter().filter_map(|run| run.messages);
        let measures = Measures {
            covered: spread(|run| run.covered)?,
            need_met: spread(|run| run.need_met)?,
            utility: spread(|run| run.utility)?,
            utility_ratio: spread(|run| run.utility_ratio)?,
            samples_run: spread(|run| run.samples_run)?,
            distinct_samples: spread(|run| run.distinct_samples)?,
            efficient_rate: spread(|run| run.efficient_rate)?,
            efficient_ms: spread(|run| run.efficient_ms)?,
            holders_by_kind: by_kind(|run| run.holders_by_kind),
            samples_by_kind: by_kind(|run| run.samples_by_kind),
        };
        Some(Self {
            strategy: strategy.name(),
            measures,
            moves: Spread::of(runs.iter().flat_map(|run| run.moves.clone())),
            messages: Spread::of(messages().filter(|count| count.is_finite())),
            unsettled: messages().filter(|count| count.is_infinite()).count(),
        })
    }
}

/// Seconds for one sample: 0.02, 0.05 or 0.1.
fn processing(class: Class) -> f64 {
    0.1 / f64::from(class.capacity())
}

fn copies(agents: &[Agent]) -> impl Iterator<Item = (Class, usize)> {
    agents.iter().flat_map(|agent| agent.held.iter().map(|&task| (agent.class, task)))
}

fn utility(tasks: &[Weights], agents: &[Agent]) -> f64 {
    let mut holders = vec![0; tasks.len()];
    let worth = |(class, task): (Class, usize)| {
        holders[task] += 1;
        Rules::default().u(tasks[task], class, holders[task] - 1)
    };
    copies(agents).map(worth).sum()
}

fn measure(tasks: &[Weights], agents: &[Agent], optimum: f64) -> Measures {
    let (mut held, mut best_share) = (vec![0; tasks.len()], vec![0.0_f64; tasks.len()]);
    let mut run = vec![0.0; tasks.len()];
    for agent in agents {
        let share = (SECONDS / (SAMPLES * processing(agent.class) * agent.held.len() as f64)).min(1.0);
        for &task in &agent.held {
            (held[task], best_share[task]) = (held[task] + 1, best_share[task].max(share));
            run[task] += share * SAMPLES;
        }
    }
    let needs = || tasks.iter().map(|&weights| Rules::default().need(weights));
    let met: u32 = needs().zip(&held).map(|(need, &held)| need.min(held)).sum();
    let weighted = |of: fn(f64) -> f64| {
        copies(agents)
            .map(|(class, task)| f64::from(tasks[task].efficiency()) / 1000.0 * of(processing(class)))
            .sum::<f64>()
    };
    let (sum, weight) = (utility(tasks, agents), weighted(|_| 1.0));
    let wants_most = |task: usize, kind: usize| {
        let weights = [tasks[task].efficiency(), tasks[task].reliability(), tasks[task].availability()];
        weights.iter().all(|&weight| weight <= weights[kind])
    };
    let by_kind = |of: &dyn Fn(usize) -> f64| {
        [0, 1, 2].map(|kind| Some(Spread::of((0..tasks.len()).filter(|&task| wants_most(task, kind)).map(of))?.mean))
    };
    Measures {
        holders_by_kind: by_kind(&|task| held[task].into()),
        samples_by_kind: by_kind(&|task| run[task]),
        covered: round(held.iter().filter(|&&held| held > 0).count() as f64 / tasks.len() as f64),
        need_met: round(f64::from(met) / f64::from(needs().sum::<u32>())),
        utility: round(sum),
        utility_ratio: round(if optimum > 0.0 { sum / optimum } else { 1.0 }),
        samples_run: round(run.iter().sum()),
        distinct_samples: round(best_share.iter().sum::<f64>() * SAMPLES),
        efficient_rate: round(weighted(f64::recip)),
        efficient_ms: round(if weight > 0.0 { weighted(|seconds| 1000.0 * seconds) / weight } else { 0.0 }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAPER: Setup = Setup { agents: [2, 5, 10], tasks: [3, 1, 3], mixed: false };

    #[test]
    fn the_papers_setup_has_the_known_sums() {
        let sums = [Strategy::Sage, Strategy::Optimum].map(|strategy| PAPER.run(strategy, 0).measures.utility);
        assert_eq!(sums, [32.5, 33.9]);
        for strategy in Strategy::ALL.into_iter().filter(|&strategy| strategy != Strategy::Qoc) {
            assert!(PAPER.run(strategy, 0).measures.samples_run <= 9000.0);
        }
    }

    #[test]
    fn selection_is_within_a_tenth_of_the_optimum() {
        for (scale, mixed, seed) in [(1, true, 0), (1, true, 1), (6, false, 0), (6, true, 0), (6, true, 1)] {
            let setup = Setup {
                agents: PAPER.agents.map(|count| count * scale),
                tasks: PAPER.tasks.map(|count| count * scale),
                mixed,
            };
            let ratio = setup.run(Strategy::Sage, seed).measures.utility_ratio;
            assert!(ratio >= 0.9, "{setup:?}, seed {seed}: {ratio}");
        }
    }

    #[test]
    fn the_optimum_equals_that_of_trying_everything() {
        for seed in 0..20 {
            let mut rng = Rng::seed_from_u64(seed);
            let tasks = [(); 3].map(|()| Weights::new(rng.random(), rng.random::<f64>() / 3.0, rng.random()).unwrap());
            let mut agents =
                [Class::High, Class::Medium, Class::Medium, Class::Low].map(|class| Agent { class, held: Vec::new() });
            let rank = |agents: &[Agent]| {
                let Measures { covered, need_met, utility, .. } = measure(&tasks, agents, 1.0);
                [covered, need_met, utility]
            };
            let tried = (0..1_u32 << 12).filter_map(|bits| {
                let held = |(index, agent): (usize, &Agent)| Agent {
                    held: (0..3).filter(|task| bits >> (3 * index + task) & 1 == 1).collect(),
                    ..*agent
                };
                let agents: Vec<Agent> = agents.iter().enumerate().map(held).collect();
                agents.iter().all(|agent| agent.held.len() <= agent.class.capacity() as usize).then(|| rank(&agents))
            });
            let best = tried.max_by(|a, b| a.partial_cmp(b).unwrap());
            Strategy::Optimum.place(&tasks, &mut agents, &mut rng);
            assert_eq!(Some(rank(&agents)), best, "seed {seed}");
        }
    }
}
