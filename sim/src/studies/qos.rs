//! The QoS paper's experiment: ways of placing tasks on agents, compared. It has rounds and no network.

use rand::{RngExt, SeedableRng};
use sage_qos::{Class, Weights};

use crate::Costs;
use crate::experiment::{Axis, Measure, Progress, Scope, Section, Study, Trial};
use crate::lab::Lab;
use crate::placement::{Agent, Builtin, KINDS, Load, Measures, Problem, Rng, Settling, Strategy};
use crate::run::{Mix, Scenario};
use crate::stats::mean;

/// The paper's gains in throughput, in percent.
const PAPER_GAINS: [(Builtin, f64); 3] = [(Builtin::Random, 29.4), (Builtin::RoundRobin, 17.6), (Builtin::Qoc, 31.3)];

/// The ways of counting throughput, since the paper names none.
const THROUGHPUTS: [(&str, Throughput); 4] = [
    ("samples run", |all| all.samples_run),
    ("distinct", |all| all.distinct_samples),
    ("shared", |all| all.shared_samples),
    ("efficient rate", |all| all.efficient_rate),
];

type Throughput = fn(&Measures) -> f64;

/// What one strategy has made of one set of tasks.
pub(crate) struct Placed {
    own: Measures,
    /// What Sage and the optimum make of the same tasks.
    sage: Measures,
    optimum: Measures,
    settling: Settling,
    /// The mean copies that are taken after one agent of each class has left, and after it has come back.
    moves: Option<f64>,
    paper_gain: Option<f64>,
}

impl Trial for Placed {}

/// The paper's figure 1.
pub(crate) fn study(lab: &Lab) -> Study<Placed> {
    let base = Scenario {
        seconds: 60,
        agents: [2, 5, 10],
        costs: Class::ALL.map(Costs::paper),
        mix: Some(Mix::Kinds { counts: Mix::PAPER_COUNTS, is_mixed: false }),
        ..Scenario::default()
    };
    Study {
        scope: Scope::Rounds,
        axes: vec![Axis::of("strategy", lab.strategy_names())],
        runs: 10,
        prepare: |scenario| (scenario.events, scenario.islands) = (Vec::new(), Vec::new()),
        sections: vec![placement(), by_kind(), throughput(), gains()],
        ..Study::new("qos", base, place)
    }
}

/// The gains again, with samples that come ever faster. At 100 ms every agent is fully busy.
pub(crate) fn load_study(lab: &Lab) -> Study<Placed> {
    let axes = vec![Axis::of("strategy", lab.strategy_names()), Axis::of("period_ms", [200, 100, 50, 20, 10])];
    Study { name: "qos-load", axes, sections: vec![Section { title: "Gains by load".into(), ..gains() }], ..study(lab) }
}

fn placement() -> Section<Placed> {
    let ratio =
        |run: &Placed| Some(if run.optimum.utility > 0.0 { run.own.utility / run.optimum.utility } else { 1.0 });
    let messages = |run: &Placed| match run.settling {
        Settling::After(messages) => Some(messages.into()),
        _ => None,
    };
    let settled =
        |run: &Placed| (run.settling != Settling::Central).then(|| f64::from(run.settling != Settling::Never));
    let measures = [
        Measure::new("covered", 2, |run: &Placed| Some(run.own.covered)).unplotted(),
        Measure::new("need met", 2, |run: &Placed| Some(run.own.need_met)),
        Measure::new("sum of u", 1, |run: &Placed| Some(run.own.utility)).unplotted(),
        Measure::new("sum of u over the optimum", 2, ratio),
        Measure::new("moves", 1, |run: &Placed| run.moves).unplotted(),
        Measure::new("settled", 1, settled).unplotted(),
        Measure::new("messages to settle", 0, messages).unplotted(),
    ];
    let method = "There are rounds, and no network or events. The optimum has the highest sum of u of the placements that meet most needs; one that neglects needs can pass it.";
    Section::new("Placement", method, measures)
}

fn by_kind() -> Section<Placed> {
    let each = |what: &str, decimals, of: fn(&Measures) -> [Option<f64>; 3]| {
        [0, 1, 2].map(|kind| {
            Measure::new(format!("{what}, {}", KINDS[kind]), decimals, move |run: &Placed| of(&run.own)[kind])
        })
    };
    let measures = [each("holders", 1, |all| all.holders_by_kind), each("samples", 0, |all| all.samples_by_kind)];
    let method = "The holders of the average task that wants a quality most, and the samples that they run.";
    Section::new("By kind of task", method, measures.into_iter().flatten())
}

fn throughput() -> Section<Placed> {
    let counts = THROUGHPUTS.map(|(name, of)| Measure::new(name, 0, move |run: &Placed| Some(of(&run.own))));
    let time = Measure::new("efficient ms", 0, |run: &Placed| run.own.efficient_ms);
    let method = "Samples run: by all copies. Distinct: by each task's quickest copy. Shared: if a task's holders took different \
        samples. Efficient rate: samples a second that the copies could run, weighted by efficiency. Efficient ms: their time for one.";
    Section::new("Throughput, as in the paper's figure 1", method, counts.into_iter().chain([time]))
}

fn gains() -> Section<Placed> {
    let ours = THROUGHPUTS.map(|(name, of)| {
        let gain = move |run: &Placed| (of(&run.own) > 0.0).then(|| 100.0 * (of(&run.sage) / of(&run.own) - 1.0));
        Measure::new(format!("gain in {name} %"), 1, gain)
    });
    let papers = Measure::new("the paper's gain %", 1, |run: &Placed| run.paper_gain).unplotted();
    let method = "Sage's gain over each strategy, on the same tasks. The paper does not define throughput, and its gains are for its \
        own set-up, the default here.";
    Section::new("Gains", method, ours.into_iter().chain([papers]))
}

/// The same seed gives every strategy the same tasks.
fn tasks(scenario: &Scenario, rng: &mut Rng) -> Vec<Weights> {
    match &scenario.mix {
        None => scenario.weights(),
        Some(Mix::Given(weights)) => weights.clone(),
        &Some(Mix::Kinds { counts, is_mixed }) => {
            let kinds = (0..3).flat_map(|kind| (0..counts[kind]).map(move |_| kind));
            let draw = |kind| {
                [0, 1, 2]
                    .map(|own| if is_mixed { -rng.random_range(1e-9..1.0_f64).ln() } else { f64::from(own == kind) })
            };
            kinds.map(draw).filter_map(|[e, r, a]| Weights::new(e, r, a).ok()).collect()
        }
    }
}

fn place(scenario: &Scenario, _: Progress<'_>) -> Result<Placed, String> {
    let mut rng = Rng::seed_from_u64(scenario.seed);
    let tasks = tasks(scenario, &mut rng);
    if tasks.is_empty() {
        return Err("it takes at least one node and one task".into());
    }
    let problem = Problem { rules: scenario.rules, tasks: &tasks };
    let load = Load {
        period: scenario.crowds[0].app.period(),
        processing: scenario.costs.map(|costs| costs.script),
        seconds: scenario.seconds,
    };
    let idle = |class: Class| Agent::new(class, scenario.capacity[class as usize]);
    let mut from_nothing = |strategy: &dyn Strategy| {
        let mut agents = Vec::from_iter(scenario.classes().map(idle));
        let settling = problem.solve(strategy, &mut agents, &mut rng)?;
        Ok::<_, String>((Measures::of(&problem, &agents, load), agents, settling))
    };
    let strategy = scenario.strategy.as_deref().unwrap_or(&Builtin::Sage);
    let [optimum, sage] = [from_nothing(&Builtin::Optimum)?.0, from_nothing(&Builtin::Sage)?.0];
    let (own, agents, settling) = from_nothing(strategy)?;
    let moves = count_moves(&problem, strategy, agents, &mut rng)?;
    let paper_gain = PAPER_GAINS.iter().find(|(baseline, _)| baseline.name() == strategy.name()).map(|&(_, gain)| gain);
    Ok(Placed { own, sage, optimum, settling, moves, paper_gain })
}

fn count_moves(
    problem: &Problem<'_>,
    strategy: &dyn Strategy,
    mut agents: Vec<Agent>,
    rng: &mut Rng,
) -> Result<Option<f64>, String> {
    let mut moves = Vec::new();
    for class in Class::ALL {
        let Some(at) = agents.iter().position(|agent| agent.class == class).filter(|_| agents.len() > 1) else {
            continue;
        };
        let returning = Agent { held: Vec::new(), ..agents.remove(at) };
        for newcomer in [None, Some(returning)] {
            agents.splice(at..at, newcomer);
            let before = agents.clone();
            problem.solve(strategy, &mut agents, rng)?;
            let pairs = agents.iter().zip(&before);
            let taken = pairs.flat_map(|(now, then)| now.held.iter().filter(|task| !then.held.contains(task)));
            moves.push(taken.count() as f64);
        }
    }
    Ok(mean(moves))
}

#[cfg(test)]
mod tests {
    use sage_qos::Rules;

    use super::*;
    use crate::stats::round;

    fn paper() -> Scenario {
        study(&Lab::new()).base
    }

    #[test]
    fn the_papers_setup_has_the_known_sums() {
        let Placed { own, optimum, .. } = place(&paper(), &drop).unwrap();
        assert_eq!([own.utility, optimum.utility, own.samples_run].map(round), [32.5, 33.9, 9000.0]);
    }

    #[test]
    fn selection_is_within_a_tenth_of_the_optimum() {
        for (scale, is_mixed, seed) in [(1, true, 0), (1, true, 1), (6, false, 0), (6, true, 0), (6, true, 1)] {
            let mix = Some(Mix::Kinds { counts: [3, 1, 3].map(|count| count * scale), is_mixed });
            let scenario = Scenario { agents: paper().agents.map(|count| count * scale), mix, seed, ..paper() };
            let Placed { own, optimum, .. } = place(&scenario, &drop).unwrap();
            assert!(own.utility >= 0.9 * optimum.utility, "{scale} times, seed {seed}: {own:?}");
        }
    }

    #[test]
    fn first_copies_come_first_at_the_highest_preference() {
        let rules = Rules::new(Rules::MAX_LIMIT).with_preference([Rules::MAX_PREFERENCE; 3]);
        let mix = Some(Mix::Kinds { counts: [1, 0, 2], is_mixed: false });
        let Placed { own, .. } = place(&Scenario { rules, mix, agents: [0, 0, 3], ..paper() }, &drop).unwrap();
        assert_eq!(own.covered, 1.0);
    }
}
